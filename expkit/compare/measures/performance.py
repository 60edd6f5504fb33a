"""Performance measures: quality at a fixed budget, and success and effort at a fixed target."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from expkit._core import tables
from expkit._core.arguments import check_alpha
from expkit._core.cells import MOST_NAMED
from expkit._core.columns import choose_measure, found_measures
from expkit._core.directions import direction_words
from expkit._core.errors import InputError
from expkit._core.outcomes import Outcomes, cut_to_common_limits, failure_counts
from expkit._core.result import Result
from expkit._core.status import Ending, endings
from expkit._core.text import confidence, count, listing, number, percent
from expkit._stats.arrays import order_within, ratio_or
from expkit._stats.intervals import wilson
from expkit._stats.ranks import TOLERANCE
from expkit.compare.grid import Grid, PerInstance, made_runs, successes

_QUANTILES = {"min": 0.0, "25%": 0.25, "median": 0.5, "75%": 0.75, "max": 1.0}


@dataclass(frozen=True, repr=False, eq=False)
class Performance(Result):
    """The usual measures for each algorithm. Made by `performance`."""

    value: str | None
    effort: str | None
    # What a success is, in words; None if nothing defines one.
    success: str | None
    alpha: float
    per_instance: bool
    _table: pd.DataFrame
    _summary: str
    _caveats: tuple[str, ...]
    # All algorithms of the table, which fix the colours, where some were left out.
    _roster: tuple[str, ...] = ()
    probability_columns = ("SR", "SR low", "SR high")

    @property
    def summary(self) -> str:
        return self._summary

    @property
    def caveats(self) -> tuple[str, ...]:
        return self._caveats

    def to_frame(self) -> pd.DataFrame:
        """By algorithm, best first; with `per_instance`, by instance and algorithm."""
        return self._table.copy()


@dataclass(frozen=True)
class _Pool:
    """How cells become the rows of the table: one each, or one for each algorithm over the `instances` marked."""

    grid: Grid
    instances: np.ndarray | None

    def total(self, cells: np.ndarray) -> np.ndarray:
        return cells.ravel() if self.instances is None else cells[self.instances].sum(axis=0)

    def average(self, cells: np.ndarray) -> np.ndarray:
        return self.total(cells) / (1 if self.instances is None else self.instances.sum())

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
        value = choose_measure(
            runs.drop(columns=[name for name in (effort, target, budget) if isinstance(name, str) and name in runs]),
            None,
        )
    elif len(found := found_measures(runs)) == 1 and (found != ["time"] or "status" in runs or "cutoff" in runs):
        value = found[0]  # A reader adds `solved` to such tables, which must not cost them their measure.
    grid, outcomes, omissions = (Grid.of(runs), None, []) if value is None else made_runs(runs, value, maximize)
    if not per_instance and (sparse := grid.sparse).any():
        omissions.append(grid.sparse_words(sparse))
        kept = ~sparse[grid.algorithm]
        grid, outcomes = Grid.of(grid.runs[kept]), outcomes and outcomes.take(kept)
    outcomes = outcomes and outcomes.at_common_limits(grid.instance)
    reached, rule = successes(grid, value, outcomes, target) or (None, None)
    if reached is None and effort is not None:
        raise InputError(f"effort={effort!r} is measured up to a success. Say what that is with target=.")

    shared, holes = (None, []) if per_instance else grid.shared_instances("Use per_instance=True.")
    pool, caveats = _Pool(grid, shared), list[str]()
    columns = {"runs": pool.total(grid.sizes)}
    maximised = np.zeros(1, dtype=bool) if outcomes is None else outcomes.maximised
    if value is not None and outcomes is not None:
        if outcomes.failed.any():
            columns["failed"] = pool.total(grid.total(outcomes.failed)).astype(int)
        columns |= _quality(pool, value, outcomes, caveats)
    if reached is not None and effort is not None:
        reached, spent, limit = _efforts(grid, reached, effort, budget, caveats)
        common, late = cut_to_common_limits(grid.instance, spent, np.where(reached, np.nan, limit))
        in_time = reached & ~late
        if (in_time != reached).any():
            omissions.append(
                "The algorithms had different budgets, so they are compared at the least on each instance."
            )
            # On one instance the ERT allows for the budget. Over several, a longer one also takes on the harder ones.
            if shared is not None and shared.sum() > 1:
                reached, spent, limit = in_time, np.minimum(spent, common), np.minimum(limit, common)
        columns |= _success_rate(pool, in_time, alpha) | _effort_measures(pool, reached, spent, limit)
        if value is not None and target is not None and value != effort:
            caveats.append(
                f"A success is charged all its {effort}. If runs went on after they reached the target, that is too "
                "much: take the first hits from traces with ek.time_to_target."
            )
    elif reached is not None:
        columns |= _success_rate(pool, reached, alpha)
    elif "MBF" not in columns:
        raise InputError(f"{caveats[-1]} Use per_instance=True.")

    table = _table(grid, columns, per_instance, bool(maximised.any()))
    caveats += _table_caveats(table, 1 if shared is None else int(shared.sum()))
    context = f"success is {rule}" if rule else direction_words(str(value), maximised)
    sentences = [_summary(table, grid, maximised, context, alpha), *holes, *omissions]
    shown = slice(None) if shared is None else shared[grid.instance]
    if outcomes is not None and "MBF" in table and (lost := np.isnan(outcomes.counted[shown])).any():
        failures = f"{failure_counts(grid.algorithms, grid.algorithm[shown], lost)} failed, and MBF leaves them out."
        if "SR" in table:  # A success rate counts them, so it needs no warning first.
            caveats.append(failures)
        else:
            sentences.insert(0, failures)
    return Performance(value, effort, rule, alpha, bool(per_instance), table, " ".join(sentences), tuple(caveats))


def _quality(pool: _Pool, value: str, outcomes: Outcomes, caveats: list[str]) -> dict[str, np.ndarray]:
    grid, maximised = pool.grid, outcomes.maximised
    values = outcomes.counted
    known = np.isfinite(values)
    counts = grid.total(known)
    is_pooled = True if pool.instances is None else pool.instances[grid.instance]
    if unfinished := int((outcomes.failed & known & is_pooled).sum()):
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
        pool, group, known = _Pool(grid, kept), grid.algorithm, known & kept[grid.instance]
    means = pool.average(ratio_or(grid.total(np.where(known, values, 0)), counts))
    weights = counts.max() / counts.ravel()[grid.cell[known]]
    return {"MBF": means, **_quantiles(group[known], values[known], weights, len(means))}


def _quantiles(group: np.ndarray, values: np.ndarray, weights: np.ndarray, groups: int) -> dict[str, np.ndarray]:
    """Of weights that are 1 or more. Where the distribution function is flat at the level, the middle of that step."""
    order = order_within(group, values)
    values, reached = values[order], np.concatenate([[0], np.cumsum(weights[order])])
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
    counts, rate = pool.grid.sizes, pool.mean(reached)
    # Kish's effective number of runs, which is the actual number if all instances have equally many.
    n = pool.total(np.ones(counts.shape)) / pool.average(ratio_or(np.ones(counts.shape), counts))
    low, high = wilson(rate, n, alpha)
    return {"successes": pool.total(pool.grid.total(reached)).astype(int), "SR": rate, "SR low": low, "SR high": high}


def _efforts(
    grid: Grid, reached: np.ndarray, effort: str, budget: PerInstance | None, caveats: list[str]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each run: whether it succeeded within the budget, what it spent, and its budget."""
    runs, ending = grid.runs, endings(grid.runs)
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
        reached, spent = reached & (spent <= limit), np.minimum(spent, limit)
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


def _effort_measures(pool: _Pool, reached: np.ndarray, spent: np.ndarray, limit: np.ndarray) -> dict[str, np.ndarray]:
    rate, on_successes = pool.mean(reached), pool.mean(spent * reached)
    return {
        "AES": ratio_or(on_successes, rate),
        "SP1": ratio_or(on_successes, rate**2, np.inf),
        "SP2": ratio_or(on_successes + pool.mean(limit * ~reached), rate, np.inf),
        "ERT": ratio_or(pool.mean(spent), rate, np.inf),
    }


def _table(grid: Grid, columns: dict[str, np.ndarray], per_instance: bool, maximised: bool) -> pd.DataFrame:
    if per_instance:
        index = pd.MultiIndex.from_product([grid.instances, grid.algorithms], names=["instance", "algorithm"])
        return pd.DataFrame(columns, index=index).query("runs > 0")
    table = pd.DataFrame(columns, index=pd.Index(grid.algorithms, name="algorithm"))
    signs = {"MBF": -1 if maximised else 1, "ERT": 1, "SR": -1}
    # Rounded, so that the order of the rows, and hence of a sum, cannot decide a tie.
    keys = [[float(f"{sign * cell:.12g}") for cell in table[name]] for name, sign in signs.items() if name in table]
    return table.iloc[np.lexsort(keys)]


def _table_caveats(table: pd.DataFrame, pooled: int) -> list[str]:
    found = []
    if pooled > 1:
        found.append(f"Each of the {pooled:,} instances has the same weight, whatever its number of runs.")
        if "MBF" in table:
            found.append("MBF averages raw values, so instances with large values dominate it. See per_instance=True.")
        if "SR" in table:
            found.append("The interval of SR speaks of new runs on these instances, not of other instances.")
    if "AES" in table:
        if never := [
            name if isinstance(name, str) else " on ".join(name[::-1]) for name in table.index[table["SR"] == 0]
        ]:
            found.append(
                f"There is no success of {listing(never, most=MOST_NAMED, quote=False)}: AES does not exist, and SP1, "
                "SP2 and ERT are infinite."
            )
        if ((table["SR"] > 0) & (table["SR"] < 1)).any():
            found.append("AES ignores failures and so flatters an unreliable algorithm; ERT counts them.")
    return found


def _summary(table: pd.DataFrame, grid: Grid, maximised: np.ndarray, context: str, alpha: float) -> str:
    measure = "SR" if "SR" in table else "MBF"
    if table.index.nlevels > 1:
        scores = table[measure].unstack("algorithm").reindex(index=list(grid.instances), columns=list(grid.algorithms))
        larger = np.full(len(grid.instances), measure == "SR")
        larger[grid.instance[np.broadcast_to(maximised, grid.instance.shape)]] = True
        scores = scores.mul(np.where(larger, 1, -1), axis=0)
        if len(grid.algorithms) > 1:  # Being alone on an instance is no win.
            if not grid.contested.any():
                return f"No instance has runs of two algorithms, so none can be called better ({context})."
            scores = scores[grid.contested]
        top = scores.max(axis=1)
        leads = scores.ge(top - TOLERANCE * top.abs(), axis=0).sum().sort_values(ascending=False, kind="stable")
        ran = dict(zip(grid.algorithms, grid.ran[grid.contested].sum(axis=0), strict=True))
        parts = [
            f"{name} on {amount:,}" if ran[name] in (0, len(scores)) else f"{name} on {amount:,} of its {ran[name]:,}"
            for name, amount in leads.items()
            if amount or ran[name]
        ]
        return (
            f"Of {count(len(scores), 'instance')}, the best {measure}, alone or tied, is that of "
            f"{listing(parts, most=MOST_NAMED, quote=False)} ({context})."
        )
    if measure == "MBF":
        parts = [f"{'none' if np.isnan(mean) else number(mean)} for {name}" for name, mean in table["MBF"].items()]
        return f"The mean best value is {listing(parts, most=MOST_NAMED, quote=False)} ({context})."
    if not table["SR"].any():
        return f"No run succeeds ({context})."
    parts = [f"{percent(rate)} for {name}" for name, rate in table["SR"].items()]
    best = table.iloc[0]
    parts[0] += f" ({confidence(alpha)} interval {percent(best['SR low'])} to {percent(best['SR high'])})"
    sentence = f"The success rate is {listing(parts, most=MOST_NAMED, quote=False)}"
    if "ERT" in table:
        sentence += f"; the lowest ERT is {number(table['ERT'].min())}, for {table['ERT'].idxmin()}"
    return f"{sentence} ({context})."
