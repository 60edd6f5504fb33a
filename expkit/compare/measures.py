"""Performance measures: quality at a fixed budget, success and effort at a fixed target, and the best of n runs."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import stats

from expkit import tables
from expkit.arguments import check_alpha, whole
from expkit.compare.ties import TOLERANCE
from expkit.errors import InputError, InputWarning
from expkit.results import Result
from expkit.text import count, listing, natural_order, number, percent

# One number, one for each instance, or the name of a column.
PerInstance = float | Mapping[str, float] | str

MOST_NAMED = 4
_QUANTILES = {"min": 0.0, "25%": 0.25, "median": 0.5, "75%": 0.75, "max": 1.0}


class Grid:
    """The rows of a runs table in their cells of algorithm by instance. Names are sorted, whatever the row order."""

    def __init__(self, runs: pd.DataFrame) -> None:
        tables.require_keys(runs, "read_runs")
        self.runs = runs
        self.algorithm, self.algorithms = _codes(runs["algorithm"])
        self.instance, self.instances = _codes(runs["instance"])
        self.shape = (len(self.algorithms), len(self.instances))
        self.cell = self.algorithm * len(self.instances) + self.instance

    @cached_property
    def counts(self) -> np.ndarray:
        return self.total(np.ones(len(self.cell))).astype(int)

    def total(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.cell, values, self.shape[0] * self.shape[1]).reshape(self.shape)

    def mean(self, values: np.ndarray) -> np.ndarray:
        """By cell; NaN where there is no run."""
        return _ratio(self.total(values), self.counts)

    def values(self, column: str) -> np.ndarray:
        return self.runs[column].to_numpy(float, na_value=np.nan)

    def per_row(self, option: str, given: PerInstance) -> np.ndarray:
        if isinstance(given, str):
            if given not in self.runs or not tables.is_number_column(self.runs[given]):
                raise InputError(
                    f"{option}= is {given!r}, but the numeric columns are {listing(tables.measures(self.runs))}."
                )
            values = self.values(given)
            if (missing := np.isnan(values)).any():
                raise InputError(f"Column {given!r} has no {option} for {self.name_rows(missing)}. Fill it in.")
            return values
        each = [tables.for_instance(option, given, name) for name in self.instances]
        for entry in each:
            if isinstance(entry, bool) or not isinstance(entry, int | float | np.number) or np.isnan(entry):
                raise InputError(f"{option}= is a number, a dict by instance or the name of a column, not {entry!r}.")
        return np.array(each, dtype=float)[self.instance]

    def name_cells(self, chosen: np.ndarray) -> str:
        cells = (f"{self.algorithms[a]} on {self.instances[i]}" for a, i in np.argwhere(chosen))
        return listing(cells, most=MOST_NAMED, quote=False)

    def name_rows(self, chosen: np.ndarray) -> str:
        return self.name_cells(self.total(chosen) > 0)

    def shared_instances(self, advice: str) -> tuple[np.ndarray, list[str]]:
        """Which instances every algorithm ran on, and a caveat if that is not all of them."""
        shared = self.counts.min(axis=0) > 0
        if shared.all():
            return shared, []
        gaps = f"there is no run of {self.name_cells(self.counts == 0)}"
        if not shared.any():
            raise InputError(f"No instance has runs of every algorithm: {gaps}. {advice}")
        return shared, [f"Left out for all algorithms: {(~shared).sum():,} of {len(shared):,} instances, as {gaps}."]


def _codes(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    codes, found = pd.factorize(column)
    if (codes < 0).any():
        raise InputError(f"Row {column.index[np.argmin(codes)]} has no {column.name}. Correct or remove it.")
    names = sorted({str(name) for name in found}, key=lambda name: (natural_order(name), name))
    return pd.Index(names).get_indexer(pd.Index([str(name) for name in found]))[codes], names


def _ratio(above: np.ndarray, below: np.ndarray, otherwise: float = np.nan) -> np.ndarray:
    return np.divide(above, below, out=np.full(np.shape(above), otherwise), where=below > 0)


def order_within(group: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The order by group, then by value."""
    order = np.argsort(values)
    # NumPy sorts short integers in linear time, which makes this three times as fast as lexsort.
    short = group[order].astype(np.min_scalar_type(group.max(initial=0)))
    return order[np.argsort(short, kind="stable")]


def direction_words(value: str, maximised: np.ndarray) -> str:
    if maximised.all() or not maximised.any():
        return tables.describe_directions([value], [bool(maximised.any())])
    return f"{value} maximised on some instances and minimised on others"


def successes(
    grid: Grid, value: str | None, target: PerInstance | None, maximize: tables.Maximize
) -> tuple[np.ndarray, str] | None:
    """Which runs succeed, and the rule in words. None if there is neither a target nor a column `solved`."""
    runs = grid.runs
    if target is not None and value is not None:
        maximised, goal = tables.maximised_rows(runs, value, maximize), grid.per_row("target", target)
        sign = np.where(maximised, -1.0, 1.0)
        slack = TOLERANCE * np.abs(np.where(np.isinf(goal), 0, goal))
        reached = (sign * grid.values(value) <= sign * goal + slack) & ~tables.failed_rows(runs, value)
        return reached, f"reaching {describe_target(target)}, {direction_words(value, maximised)}"
    if "solved" not in runs:
        return None
    if not pd.api.types.is_numeric_dtype(runs["solved"].infer_objects()):
        raise InputError("Column 'solved' must be true or false. Pass the table through ek.read_runs(...) first.")
    return (grid.values("solved") == 1) & ~tables.failed_rows(runs, "time"), "a solved run"


def describe_target(target: PerInstance) -> str:
    if isinstance(target, Mapping):
        return "each instance's target"
    return target if isinstance(target, str) else number(target)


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
    _shares = ("SR", "SR low", "SR high")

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
        return cells.ravel() if self.instances is None else cells[:, self.instances].sum(axis=1)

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
    `budget` is no success. Every instance has the same weight, whatever its number of runs.
    """
    grid = Grid(runs)
    check_alpha(alpha)
    by_solved = target is None and "solved" in runs
    if effort is None and by_solved and "time" in runs:
        effort = "time"
    if effort is not None:
        effort = tables.choose_measure(runs, effort)
    elif budget is not None:
        raise InputError("budget= limits the effort of a run. Name the column that holds it with effort=.")
    if value is not None:
        value = tables.choose_measure(runs, value)
    elif not by_solved:
        value = tables.choose_measure(
            runs.drop(columns=[name for name in (effort, target, budget) if isinstance(name, str) and name in runs]),
            None,
        )
    reached, rule = successes(grid, value, target, maximize) or (None, None)
    if reached is None and effort is not None:
        raise InputError(f"effort={effort!r} is measured up to a success. Say what that is with target=.")

    shared, caveats = (None, []) if per_instance else grid.shared_instances("Use per_instance=True.")
    pool = _Pool(grid, shared)
    columns = {"runs": pool.total(grid.counts)}
    maximised = np.zeros(1, dtype=bool) if value is None else tables.maximised_rows(runs, value, maximize)
    if value is not None:
        columns |= _quality(pool, value, maximised, caveats)
    if reached is not None and effort is not None:
        reached, spent, limit = _efforts(grid, reached, effort, budget, caveats)
        columns |= _success_rate(pool, reached, alpha) | _effort_measures(pool, reached, spent, limit)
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
    summary = _summary(table, grid, maximised, context, alpha)
    return Performance(
        value, effort, rule, alpha, bool(per_instance), table, summary, (*caveats, *tables.failure_caveats(runs))
    )


def _quality(pool: _Pool, value: str, maximised: np.ndarray, caveats: list[str]) -> dict[str, np.ndarray]:
    grid, values = pool.grid, pool.grid.values(value)
    known = np.isfinite(values)
    counts = grid.total(known)
    if not known.all():
        caveats.append(
            f"MBF and the quantiles leave out {count(int((~known).sum()), 'run')} without a finite {value}, which "
            f"flatters {grid.name_rows(~known)}; where no run has one, they are shown as none."
        )
    if value == "time" and (unfinished := int(tables.failed_rows(grid.runs, value).sum())):
        caveats.append(f"MBF is a lower bound: it takes {count(unfinished, 'unfinished run')} at the time of stopping.")
    group = grid.cell
    if pool.instances is not None:
        kept = pool.instances & (counts > 0).all(axis=0)
        if maximised.any() != maximised.all() or not kept.any():
            reason = "its direction differs among them" if kept.any() else "none has values of every algorithm"
            caveats.append(f"There is no mean of {value} over the instances, as {reason}.")
            return {}
        if (kept != pool.instances).any():
            caveats.append(
                f"MBF covers only the {count(int(kept.sum()), 'instance')} where all algorithms have values."
            )
        pool, group, known = _Pool(grid, kept), grid.algorithm, known & kept[grid.instance]
    means = pool.average(_ratio(grid.total(np.where(known, values, 0)), counts))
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
    counts, rate = pool.grid.counts, pool.mean(reached)
    # Kish's effective number of runs, which is the actual number if all instances have equally many.
    n = pool.total(np.ones(counts.shape)) / pool.average(_ratio(np.ones(counts.shape), counts))
    pull = stats.norm.isf(alpha / 2) ** 2 / n
    centre, half = rate + pull / 2, np.sqrt(pull * rate * (1 - rate) + pull**2 / 4)
    return {
        "successes": pool.total(pool.grid.total(reached)).astype(int),
        "SR": rate,
        "SR low": np.where(rate == 0, 0, (centre - half) / (1 + pull)),
        "SR high": np.where(rate == 1, 1, (centre + half) / (1 + pull)),
    }


def _efforts(
    grid: Grid, reached: np.ndarray, effort: str, budget: PerInstance | None, caveats: list[str]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each run: whether it succeeded within the budget, what it spent, and its budget."""
    runs, spent = grid.runs, grid.values(effort)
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
    if "status" in runs:
        # A crash must not look like a cheap failure.
        crashed = np.flatnonzero(tables.failed_rows(runs[["status"]], effort) & ~reached)
        timed_out = runs["status"].iloc[crashed].astype("str").str.contains("time", case=False).to_numpy(bool)
        unknown[crashed[~timed_out]] = True
    if unknown.any():
        caveats.append(
            f"ERT charges the whole budget to {count(int(unknown.sum()), 'run')} that crashed or lack {effort}."
        )
    return reached, np.where(unknown, limit, spent), limit


def _effort_measures(pool: _Pool, reached: np.ndarray, spent: np.ndarray, limit: np.ndarray) -> dict[str, np.ndarray]:
    rate, on_successes = pool.mean(reached), pool.mean(spent * reached)
    return {
        "AES": _ratio(on_successes, rate),
        "SP1": _ratio(on_successes, rate**2, np.inf),
        "SP2": _ratio(on_successes + pool.mean(limit * ~reached), rate, np.inf),
        "ERT": _ratio(pool.mean(spent), rate, np.inf),
    }


def _table(grid: Grid, columns: dict[str, np.ndarray], per_instance: bool, maximised: bool) -> pd.DataFrame:
    if per_instance:
        index = pd.MultiIndex.from_product([grid.algorithms, grid.instances], names=["algorithm", "instance"])
        by_instance = np.arange(len(index)).reshape(grid.shape).T.ravel()
        return pd.DataFrame(columns, index=index).iloc[by_instance].swaplevel().query("runs > 0")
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
        scores = table[measure].unstack("algorithm").reindex(index=grid.instances, columns=grid.algorithms)
        larger = np.full(len(grid.instances), measure == "SR")
        larger[grid.instance[np.broadcast_to(maximised, grid.instance.shape)]] = True
        scores = scores.mul(np.where(larger, 1, -1), axis=0)
        top = scores.max(axis=1)
        leads = scores.ge(top - TOLERANCE * top.abs(), axis=0).sum().sort_values(ascending=False, kind="stable")
        parts = [f"{name} on {amount:,}" for name, amount in leads.items()]
        return (
            f"Of {count(len(scores), 'instance')}, the best {measure}, alone or tied, is that of "
            f"{listing(parts, most=MOST_NAMED, quote=False)} ({context})."
        )
    if measure == "MBF":
        parts = [f"{number(mean)} for {name}" for name, mean in table["MBF"].items()]
        return f"The mean best value is {listing(parts, most=MOST_NAMED, quote=False)} ({context})."
    if not table["SR"].any():
        return f"No run succeeds ({context})."
    parts = [f"{percent(rate)} for {name}" for name, rate in table["SR"].items()]
    best = table.iloc[0]
    parts[0] += f" ({100 * (1 - alpha):g}% interval {percent(best['SR low'])} to {percent(best['SR high'])})"
    sentence = f"The success rate is {listing(parts, most=MOST_NAMED, quote=False)}"
    if "ERT" in table:
        sentence += f"; the lowest ERT is {number(table['ERT'].min())}, for {table['ERT'].idxmin()}"
    return f"{sentence} ({context})."


def best_of(runs: pd.DataFrame, value: str | None = None, *, n: int, maximize: tables.Maximize = None) -> pd.DataFrame:
    """A runs table with one row for each algorithm and instance: the expected best `value` of `n` runs.

    It is the mean over all subsets of n runs, and so unbiased. A run without a value is worse than all others.
    Columns that are constant on each instance are carried over.
    """
    grid = Grid(runs)
    value, n = tables.choose_measure(runs, value), whole("n", n)
    maximised = tables.maximised_rows(runs, value, maximize)
    sign = np.where(maximised, -1.0, 1.0)
    costs = sign * grid.values(value)
    known = np.isfinite(costs)
    if (short := (grid.counts > 0) & (grid.counts < n)).any():
        raise InputError(
            f"n={n} is more than the runs of {grid.name_cells(short)}. Take n={grid.counts[short].min()} or less."
        )
    if (empty := grid.total(~known) >= n).any():
        raise InputError(
            f"The best of {count(n, 'run')} has no mean for {grid.name_cells(empty)}, where at least that many lack a "
            f"finite {value}. Give those runs a penalty value, or take a larger n."
        )
    order = order_within(grid.cell, np.where(known, costs, np.inf))
    sizes = grid.counts[grid.counts > 0]
    starts = np.cumsum(sizes) - sizes
    chances = {size: _chance_of_best(size, n) for size in set(sizes)}
    weights = np.concatenate([chances[size] for size in sizes])
    if failed := int((tables.failed_rows(runs, value)[order] & (weights > 0)).sum()):
        message = f"The best of {n} takes {count(failed, 'failed run')} at the {value} recorded for them."
        warnings.warn(message, InputWarning, stacklevel=2)
    first = order[starts]
    # Measured from the best run, equal values stay exactly equal.
    excess = np.where(weights > 0, costs[order] - np.repeat(costs[first], sizes), 0)
    expected = sign[first] * (costs[first] + np.add.reduceat(weights * excess, starts)) + 0.0
    others = [name for name in runs if name not in (*tables.KEYS, *tables.RESERVED, value)]
    constant = runs[others].groupby(grid.instance).nunique(dropna=False).max() <= 1
    table = runs.iloc[first][["algorithm", "instance", *constant.index[constant]]].reset_index(drop=True)
    table.insert(2, "run", 1)
    return table.assign(**{value: expected, tables.DIRECTION_PREFIX + value: maximised[first]})


def _chance_of_best(size: int, n: int) -> np.ndarray:
    """C(size - i, n - 1) / C(size, n) for the i-th best run, as a product that cannot overflow."""
    worse = np.arange(size - 1, 0, -1)
    return np.cumprod(np.concatenate([[n / size], np.maximum(worse - n + 1, 0) / worse]))
