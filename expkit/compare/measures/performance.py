"""Performance measures: mean best fitness, success rate, AES, SP1, SP2 and ERT; the best of n runs; profiles."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from expkit._core import tables
from expkit._core.arguments import check_alpha, whole
from expkit._core.columns import choose_measure, found_measures
from expkit._core.directions import direction_words
from expkit._core.errors import InputError
from expkit._core.outcomes import Outcomes, cut_to_common_limits, failure_counts
from expkit._core.result import StoredResult
from expkit._core.status import Ending, endings, flags_of
from expkit._core.text import count, number
from expkit._stats.arrays import order_within, ratio_or
from expkit._stats.intervals import wilson
from expkit._stats.ranks import TOLERANCE
from expkit.compare.costs import Costs
from expkit.compare.measures import PerInstance, RunCells, _text, made_runs, successes

_QUANTILES = {"min": 0.0, "25%": 0.25, "median": 0.5, "75%": 0.75, "max": 1.0}


@dataclass(frozen=True, repr=False, eq=False)
class Performance(StoredResult):
    """The usual measures by algorithm, best first; with `per_instance`, by instance too. Made by `performance`."""

    value: str | None
    effort: str | None
    # What a success is, in words; None if nothing defines one.
    success: str | None
    alpha: float
    per_instance: bool
    # All algorithms of the table, which fix the colours, where some were left out.
    roster: tuple[str, ...] = ()
    probability_columns = ("SR", "SR low", "SR high")


@dataclass(frozen=True)
class _Pool:
    """How cells become the rows of the table: one each, or one for each algorithm over the `instances` marked."""

    grid: RunCells
    instances: np.ndarray | None

    @property
    def size(self) -> int:
        """The instances behind each row."""
        return 1 if self.instances is None else int(self.instances.sum())

    @property
    def rows(self) -> np.ndarray | slice:
        """The runs that count."""
        return slice(None) if self.instances is None else self.instances[self.grid.instance]

    def total(self, cells: np.ndarray) -> np.ndarray:
        return cells.ravel() if self.instances is None else cells[self.instances].sum(axis=0)

    def average(self, cells: np.ndarray) -> np.ndarray:
        return self.total(cells) / self.size

    def mean(self, values: np.ndarray) -> np.ndarray:
        return self.average(self.grid.mean(values))


def performance(
    runs: pd.DataFrame,
    value: str | None = None,
    *,
    target: PerInstance | None = None,
    effort: str | None = None,
    budget: PerInstance | None = None,
    maximize: tables.Maximize = None,
    per_instance: bool = False,
    alpha: float = 0.05,
) -> Performance:
    """The mean best fitness (MBF) with quantiles, the success rate (SR), and the effort to succeed.

    A success is a run whose `value` reaches `target`; without one, a run marked `solved`, whose effort is `time`.
    `effort` names the column of evaluations or seconds, and gives AES, SP1, SP2 and ERT. A run that needed more than
    `budget` is no success. Every instance has the same weight, whatever its number of runs. MBF and the quantiles are
    of the valid runs, and count an unsolved time at its limit.
    """
    tables.require_keys(runs, "read_runs")
    check_alpha(alpha)
    value, effort = _measured_columns(runs, value, effort, target, budget)
    grid, outcomes, omissions = (RunCells.of(runs), None, []) if value is None else made_runs(runs, value, maximize)
    if not per_instance and (sparse := grid.sparse).any():
        omissions.append(grid.sparse_words(sparse))
        kept = ~sparse[grid.algorithm]
        grid, outcomes = RunCells.of(grid.runs[kept]), outcomes and outcomes.take(kept)
    outcomes = outcomes and outcomes.at_common_limits(grid.instance)
    reached, rule = successes(grid, value, outcomes, target) or (None, None)
    if reached is None and effort is not None:
        raise InputError(f"effort={effort!r} is measured up to a success. Say what that is with target=.")
    pool = _Pool(grid, None if per_instance else grid.require_shared("Use per_instance=True."))
    if not per_instance and not grid.shared.all():
        omissions.insert(0, f"This is of the {count(pool.size, 'instance')} that all ran: {grid.holes()}.")

    caveats: list[str] = []
    columns = {"runs": pool.total(grid.sizes)}
    if value is not None and outcomes is not None:
        if outcomes.failed.any():
            columns["failed"] = pool.total(grid.total(outcomes.failed)).astype(int)
        columns |= _quality(pool, value, outcomes, caveats)
    if reached is not None and effort is not None:
        columns |= _at_target(pool, *_efforts(grid, reached, effort, budget, caveats), alpha, omissions)
        if value is not None and target is not None and value != effort:
            caveats.append(
                f"A success is charged all its {effort}. If runs went on after they reached the target, that is too "
                "much: take the first hits from traces with ek.time_to_target."
            )
    elif reached is not None:
        columns |= _success_rate(pool, reached, alpha)
    elif "MBF" not in columns:
        raise InputError(f"{caveats[-1]} Use per_instance=True.")

    maximised = np.zeros(1, dtype=bool) if outcomes is None else outcomes.maximised
    table = _table(grid, columns, per_instance, bool(maximised.any()))
    caveats += _text.performance_caveats(table, pool.size)
    finding = _finding_by_instance(table, grid, maximised) if per_instance else _text.pooled_finding(table, alpha)
    context = f"success is {rule}" if rule else direction_words(str(value), maximised)
    sentences = [f"{finding} ({context}).", *omissions]
    if outcomes is not None and "MBF" in table and (lost := np.isnan(outcomes.counted[pool.rows])).any():
        whose = failure_counts(grid.algorithms, grid.algorithm[pool.rows], lost)
        failures = f"{whose} failed, and MBF leaves them out."
        if "SR" in table:  # A success rate counts them, so it needs no warning first.
            caveats.append(failures)
        else:
            sentences.insert(0, failures)
    return Performance(
        value, effort, rule, alpha, bool(per_instance), table=table, summary=" ".join(sentences), caveats=tuple(caveats)
    )


def _measured_columns(
    runs: pd.DataFrame, value: str | None, effort: str | None, target: PerInstance | None, budget: PerInstance | None
) -> tuple[str | None, str | None]:
    """The columns of value and of effort, where there are such."""
    by_solved = target is None and "solved" in runs
    if effort is None and by_solved and "time" in runs:
        effort = "time"
    if effort is not None:
        effort = choose_measure(runs, effort)
    elif budget is not None:
        raise InputError("budget= limits the effort of a run. Name the column that holds it with effort=.")
    if value is not None:
        value = choose_measure(runs, value)
    elif not by_solved:
        taken = [name for name in (effort, target, budget) if isinstance(name, str) and name in runs]
        value = choose_measure(runs.drop(columns=taken), None)
    elif len(found := found_measures(runs)) == 1 and (found != ["time"] or "status" in runs or "cutoff" in runs):
        value = found[0]  # A reader adds `solved` to such tables, which must not cost them their measure.
    return value, effort


def _quality(pool: _Pool, value: str, outcomes: Outcomes, caveats: list[str]) -> dict[str, np.ndarray]:
    grid = pool.grid
    maximised = outcomes.maximised
    values = outcomes.counted
    known = np.isfinite(values)
    counts = grid.total(known)
    if unfinished := int((outcomes.failed & known)[pool.rows].sum()):
        caveats.append(f"MBF is a lower bound: it takes {count(unfinished, 'unfinished run')} at the limit.")
    group = grid.cell
    if pool.instances is not None:
        kept = pool.instances & (counts[:, counts.any(axis=0)] > 0).all(axis=1) & counts.any(axis=1)
        if maximised.any() != maximised.all() or not kept.any():
            reason = "its direction differs among them" if kept.any() else "none has values of every algorithm"
            caveats.append(f"There is no mean of {value} over the instances, as {reason}.")
            return {}
        if (kept != pool.instances).any():
            caveats.append(
                f"MBF covers only the {count(int(kept.sum()), 'instance')} where all algorithms have values."
            )
        pool = _Pool(grid, kept)
        group = grid.algorithm
        known = known & kept[grid.instance]
    means = pool.average(ratio_or(grid.total(np.where(known, values, 0)), counts))
    weights = counts.max() / counts.ravel()[grid.cell[known]]
    return {"MBF": means, **_quantiles(group[known], values[known], weights, len(means))}


def _quantiles(group: np.ndarray, values: np.ndarray, weights: np.ndarray, groups: int) -> dict[str, np.ndarray]:
    """Of weights that are 1 or more. Where the distribution function is flat at the level, the middle of that step."""
    order = order_within(group, values)
    values = values[order]
    reached = np.concatenate([[0], np.cumsum(weights[order])])
    edges = np.searchsorted(group[order], np.arange(groups + 1))
    filled = np.diff(edges) > 0
    first, end = edges[:-1][filled], edges[1:][filled]
    found = {name: np.full(groups, np.nan) for name in _QUANTILES}
    for name, level in _QUANTILES.items():
        mark = reached[first] + level * (reached[end] - reached[first])
        # The margin is far above the rounding in the sums, and far below one weight.
        low, high = (np.clip(np.searchsorted(reached, mark + margin) - 1, first, end - 1) for margin in (-1e-4, 1e-4))
        found[name][filled] = (values[low] + values[high]) / 2
    return found


def _success_rate(pool: _Pool, reached: np.ndarray, alpha: float) -> dict[str, np.ndarray]:
    counts = pool.grid.sizes
    rate = pool.mean(reached)
    # Kish's effective number of runs, which is the actual number if all instances have equally many.
    n = pool.total(np.ones(counts.shape)) / pool.average(ratio_or(np.ones(counts.shape), counts))
    low, high = wilson(rate, n, alpha)
    return {"successes": pool.total(pool.grid.total(reached)).astype(int), "SR": rate, "SR low": low, "SR high": high}


def _efforts(
    grid: RunCells, reached: np.ndarray, effort: str, budget: PerInstance | None, caveats: list[str]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each run: whether it succeeded within the budget, what it spent, and its budget."""
    runs = grid.runs
    ending = endings(grid.runs)
    # A crash must not look like a cheap failure, whatever it recorded.
    spent = np.where((ending >= Ending.MEMOUT) & ~reached, np.nan, grid.values(effort))
    if (bad := (spent < 0) | (reached & ~np.isfinite(spent))).any():
        raise InputError(
            f"Column {effort!r} holds {spent[bad][0]} for {grid.name_rows(bad)}. Effort is 0 or more, "
            "and a success must have one."
        )
    unknown = ~np.isfinite(spent)
    if budget is not None:
        limit = grid.per_row("budget", budget)
        if (bad := (limit <= 0) | np.isinf(limit)).any():
            raise InputError(f"budget= is {number(limit[bad][0])}, but must be finite and above 0.")
        if late := int((reached & (spent > limit)).sum()):
            caveats.append(f"Not counted as successes: {count(late, 'run')} whose {effort} exceeds the budget.")
        reached = reached & (spent <= limit)
        spent = np.minimum(spent, limit)
    elif effort == "time" and "cutoff" in runs and np.isfinite(grid.values("cutoff")).all():
        limit = grid.values("cutoff")
    else:
        longest = np.full(len(grid.instances), -np.inf)
        np.maximum.at(longest, grid.instance[~unknown], spent[~unknown])
        limit = longest[grid.instance]
        if (bad := np.isinf(limit)).any():
            raise InputError(f"Column {effort!r} is empty for {grid.name_rows(bad)}. Give budget= to charge instead.")
        if not reached.all():
            caveats.append(f"SP2 takes the largest {effort} on each instance as its budget. Give budget= if it is not.")
    if unknown.any():
        caveats.append(
            f"ERT charges the whole budget to {count(int(unknown.sum()), 'run')} that crashed or lack {effort}."
        )
    return reached, np.where(unknown, limit, spent), limit


def _at_target(
    pool: _Pool, reached: np.ndarray, spent: np.ndarray, limit: np.ndarray, alpha: float, omissions: list[str]
) -> dict[str, np.ndarray]:
    """The success rate and the measures of effort."""
    common, late = cut_to_common_limits(pool.grid.instance, spent, np.where(reached, np.nan, limit))
    in_time = reached & ~late
    if (in_time != reached).any():
        omissions.append("The algorithms had different budgets, so they are compared at the least on each instance.")
        # On one instance the ERT allows for the budget. Over several, a longer one also takes on the harder ones.
        if pool.size > 1:
            reached = in_time
            spent, limit = np.minimum(spent, common), np.minimum(limit, common)
    rate = pool.mean(reached)
    on_successes = pool.mean(spent * reached)
    return _success_rate(pool, in_time, alpha) | {
        "AES": ratio_or(on_successes, rate),
        "SP1": ratio_or(on_successes, rate**2, np.inf),
        "SP2": ratio_or(on_successes + pool.mean(limit * ~reached), rate, np.inf),
        "ERT": ratio_or(pool.mean(spent), rate, np.inf),
    }


def _table(grid: RunCells, columns: dict[str, np.ndarray], per_instance: bool, maximised: bool) -> pd.DataFrame:
    if per_instance:
        index = pd.MultiIndex.from_product([grid.instances, grid.algorithms], names=["instance", "algorithm"])
        return pd.DataFrame(columns, index=index).query("runs > 0")
    table = pd.DataFrame(columns, index=pd.Index(grid.algorithms, name="algorithm"))
    signs = {"MBF": -1 if maximised else 1, "ERT": 1, "SR": -1}
    # Rounded, so that the order of the rows, and hence of a sum, cannot decide a tie.
    keys = [[float(f"{sign * cell:.12g}") for cell in table[name]] for name, sign in signs.items() if name in table]
    return table.iloc[np.lexsort(keys)]


def _finding_by_instance(table: pd.DataFrame, grid: RunCells, maximised: np.ndarray) -> str:
    measure = "SR" if "SR" in table else "MBF"
    scores = table[measure].unstack("algorithm").reindex(index=list(grid.instances), columns=list(grid.algorithms))
    larger = np.full(len(grid.instances), measure == "SR")
    larger[grid.instance[np.broadcast_to(maximised, grid.instance.shape)]] = True
    scores = scores.mul(np.where(larger, 1, -1), axis=0)
    if len(grid.algorithms) > 1:  # Being alone on an instance is no win.
        scores = scores[grid.contested]
    top = scores.max(axis=1)
    return _text.finding_by_instance(scores.ge(top - TOLERANCE * top.abs(), axis=0), measure, grid)


def best_of(runs: pd.DataFrame, value: str | None = None, *, n: int, maximize: tables.Maximize = None) -> pd.DataFrame:
    """A runs table with one row for each algorithm and instance: the expected best `value` of `n` runs.

    It is the mean over all subsets of n runs, and so unbiased. It is of the valid runs, or of all of them where
    fewer than n are valid; an unsolved time counts at its limit. Where runs failed, `failures` says how many, and
    the status is `error` if n runs more often than not hold no valid one.
    Columns that are constant on each instance are carried over.
    """
    tables.require_keys(runs, "read_runs")
    value = choose_measure(runs, value)
    n = whole("n", n)
    grid, outcomes, _ = made_runs(runs, value, maximize)
    outcomes = outcomes.at_common_limits(grid.instance)
    runs = grid.runs
    values = outcomes.counted
    if (short := grid.ran & (grid.sizes < n)).any():
        raise InputError(
            f"n={n} is more than the runs of {grid.name_cells(short)}. Take n={grid.sizes[short].min()} or less."
        )
    by_algorithm = grid.algorithm * len(grid.instances) + grid.instance
    order = order_within(by_algorithm, np.where(outcomes.maximised, -values, values))
    sizes, counted, valid = (
        grid.total(rows).T[grid.ran.T].astype(int) for rows in (np.ones(len(runs)), ~np.isnan(values), outcomes.valid)
    )
    starts = np.cumsum(sizes) - sizes
    chances = {size: _chance_of_best(size, min(n, size)) for size in set(counted.tolist()) - {0}}
    weights = np.zeros(len(order))
    weights[~np.isnan(values[order])] = np.concatenate([[], *(chances[size] for size in counted if size)])
    first = order[starts]
    values = values[order]
    # Measured from the best run, equal values stay exactly equal.
    excess = np.where(weights > 0, values - np.repeat(values[starts], sizes), 0)
    expected = values[starts] + np.add.reduceat(weights * excess, starts) + 0.0
    others = [name for name in runs if name not in (*tables.KEYS, *tables.RESERVED, value, *flags_of(runs))]
    others = [name for name in others if runs[name].dtype != object or runs[name].map(pd.api.types.is_hashable).all()]
    constant = runs[others].groupby(grid.instance).nunique(dropna=False).max() <= 1
    table = runs.iloc[first][["algorithm", "instance", *constant.index[constant]]].reset_index(drop=True)
    table.insert(2, "run", 1)
    table = table.assign(**{value: expected, tables.DIRECTION_PREFIX + value: outcomes.maximised[first]})
    if not outcomes.failed.any():
        return table
    failures = [f"{size - own} of {size}" for own, size in zip(valid, sizes, strict=True)]
    all_fail = stats.hypergeom.pmf(0, sizes, valid, n).round(9)
    return table.assign(status=np.where(all_fail > 0.5, "error", "ok"), failures=failures)


def _chance_of_best(size: int, n: int) -> np.ndarray:
    """C(size - i, n - 1) / C(size, n) for the i-th best run, as a product that cannot overflow."""
    worse = np.arange(size - 1, 0, -1)
    return np.cumprod(np.concatenate([[n / size], np.maximum(worse - n + 1, 0) / worse]))


def profile_gaps(costs: Costs) -> tuple[np.ndarray, np.ndarray, bool]:
    """For Dolan and Moré's performance profiles: how far each cell's mean is from the best on its instance.

    Also the share of valid runs in each cell, and whether the gaps are ratios or else differences.
    """
    valid = costs.take(~costs.failed)
    means = valid.means.table
    best = np.fmin.reduce(means, axis=1, keepdims=True)
    is_ratio = not costs.is_transformed and bool((means * costs.sign > 0)[valid.ran].all())
    with np.errstate(divide="ignore", invalid="ignore"):
        return (means / best) ** costs.sign if is_ratio else means - best, valid.sizes / costs.sizes, is_ratio
