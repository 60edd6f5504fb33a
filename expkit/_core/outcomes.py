"""What each run counts for in one measure: a value, a failure, or nothing. docs/uneven.md gives the rules."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from expkit._core import groups, tables
from expkit._core.columns import is_runtime
from expkit._core.directions import maximised_rows
from expkit._core.groups import count_of
from expkit._core.status import SLACK, Ending, endings, flags_of, stated_endings, status_column
from expkit._core.text import count, listing
from expkit._core.vocabulary import COUNTERS, is_runtime_name, plain, without_unit, words_of

# BBOB and the CEC competitions take smaller errors for the optimum.
SUITE_PRECISION = 1e-8
_SUITE = re.compile(r"(?i)cec|bbob")
_SUITE_FUNCTION = re.compile(r"(?i)cec|bbob|^f[ _]?\d+(?![a-z0-9])")
_DISTANCES = ("gap", "error", "err", "regret", "violations", "conflicts")
# A value that so many other runs have is no placeholder.
_COMMON = 0.05


@dataclass(frozen=True, eq=False)
class Outcomes:
    """An entry for each row of a table. A run is valid, failed or not run."""

    # NaN unless the run is valid, so that nothing can use what a failed run recorded.
    values: np.ndarray
    # Worse than every valid value on the instance.
    failed: np.ndarray
    # Of a time or another effort: up to where a failed run was unsolved. NaN elsewhere, and where nothing tells.
    bounds: np.ndarray
    # The runs that met a limit. Such a run is valid if the measure is a quality and it has an incumbent.
    stopped: np.ndarray
    maximised: np.ndarray

    @property
    def valid(self) -> np.ndarray:
        return ~np.isnan(self.values)

    @property
    def not_run(self) -> np.ndarray:
        return np.isnan(self.values) & ~self.failed

    @property
    def counted(self) -> np.ndarray:
        """What means go by: the valid values, and unsolved times at their limit."""
        return np.where(self.failed, self.bounds, self.values)

    @property
    def costs(self) -> np.ndarray:
        """Smaller is better. Infinite for a failed run, and NaN for one that was not made."""
        return np.where(self.failed, np.inf, np.where(self.maximised, -self.values, self.values))

    def at_common_limits(self, instance: np.ndarray) -> "Outcomes":
        """Where runs on one instance had different limits, as if all had had the least that was met."""
        if np.isnan(self.bounds).all():
            return self
        limit, late = cut_to_common_limits(instance, self.counted, self.bounds)
        values = np.where(late, np.nan, self.values)
        bounds = np.where(late, limit, self.bounds)
        return replace(self, values=values, bounds=bounds, failed=self.failed | late, stopped=self.stopped | late)

    def take(self, rows: np.ndarray | slice) -> "Outcomes":
        return replace(self, **{name: each[rows] for name, each in vars(self).items()})


def outcomes_of(table: pd.DataFrame, value: str, maximize: tables.Maximize = None) -> Outcomes:
    """Judge the whole table and `take` its parts: placeholders and limits show only among many runs."""
    values = table[value].to_numpy(float, na_value=np.nan)
    maximised = maximised_rows(table, value, maximize)
    costs = np.where(maximised, -values, values)
    flags = flags_of(table)
    # A flag that is itself the measure says what the status does not: a run that is not `solved` counts as 0.
    ending = endings(table, but=list(flags) if value in flags else ())
    failed = (ending >= Ending.MEMOUT) | (costs == np.inf)
    failed |= _marked_negative(values, failed)
    stopped = (ending >= Ending.UNSOLVED) & (ending < Ending.MEMOUT)
    bounds = np.full(len(table), np.nan)
    if is_effort(table, value) and not maximised.any():
        limit = stated_limits(table) if is_runtime(table, value) else bounds
        stopped |= ~failed & (values > limit)
        failed |= stopped
        if failed.any():
            bounds = _bounds(table, values, limit, stopped, failed)
    elif value in flags:
        values = np.where(stopped | failed, np.where(maximised, 0.0, 1.0), values)
        failed = np.zeros(len(table), dtype=bool)
    else:
        if stopped.any():
            # A run that says that it found a solution has an incumbent, whatever that looks like.
            doubted = stopped & ~failed & (flags["found"] != Ending.OK if "found" in flags else True)
            failed |= (stopped & np.isnan(values)) | _placeholders(table, value, values, doubted, failed)
            failed |= doubted & _unusable(table, costs, flags, failed)
        values = _at_precision(table, value, values, maximised)
    return Outcomes(np.where(failed, np.nan, values), failed, bounds, stopped, maximised)


def telling_columns(table: pd.DataFrame) -> list[str]:
    """Those that say how runs ended."""
    return [*filter(None, [status_column(table)]), *flags_of(table)]


def judged(table: pd.DataFrame, value: str, factors: Sequence[str], maximize: tables.Maximize) -> Outcomes:
    """A factor was chosen before the run, so it tells nothing of its end, whatever its name."""
    chosen = [name for name in telling_columns(table) if name in factors and name != value]
    return outcomes_of(table.drop(columns=chosen), value, maximize)


def is_effort(table: pd.DataFrame, value: str) -> bool:
    """Whether a measure is spent until the run ends, so that a limit censors it."""
    is_counter = without_unit(value) in ("flips", *COUNTERS.split())
    return is_counter or value in tables.CLOCKS or is_runtime_name(value) or is_runtime(table, value)


def stated_limits(table: pd.DataFrame) -> np.ndarray:
    """Each run's time limit; NaN where it has none."""
    if "cutoff" not in table:
        return np.full(len(table), np.nan)
    stated = pd.to_numeric(table["cutoff"], errors="coerce").to_numpy(float, na_value=np.nan)
    return np.where((stated > 0) & np.isfinite(stated), stated, np.nan)


def common_limits(instance: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """For each instance, the least limit at which a run was unsolved; infinite if there is none.

    Up to there every run's outcome is known. Limits never carry over from one instance to another.
    """
    limits = np.full(groups.count_of(instance), np.inf)
    known = ~np.isnan(bounds)
    np.minimum.at(limits, instance[known], bounds[known])
    return limits


def exceeds(spent: np.ndarray, limit: np.ndarray | float) -> np.ndarray:
    """Whether runs went on for more than the moment by which a clock may stop late. Either may be negative."""
    return spent > limit * (1 + np.copysign(SLACK, limit))


def cut_to_common_limits(instance: np.ndarray, spent: np.ndarray, bounds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each run: the common limit of its instance, and whether that would have stopped it."""
    limit = common_limits(instance, bounds)[instance]
    return limit, exceeds(spent, limit)


def failure_counts(algorithms: Sequence[str], algorithm: np.ndarray, failed: np.ndarray) -> str:
    """`3 of 40 runs of GA and 1 of 40 of SA`, the most affected first."""
    lost = np.bincount(algorithm[failed], minlength=len(algorithms))
    made = np.bincount(algorithm, minlength=len(algorithms))
    order = [j for j in np.argsort(-lost / np.maximum(made, 1), kind="stable") if lost[j]]
    parts = [
        f"{lost[j]:,} of {count(made[j], 'run') if j == order[0] else f'{made[j]:,}'} of {algorithms[j]}" for j in order
    ]
    return listing(parts, most=4, quote=False)


def _codes(table: pd.DataFrame, key: str) -> np.ndarray:
    return pd.factorize(table[key], use_na_sentinel=False)[0] if key in table else np.zeros(len(table), dtype=np.intp)


def _bounds(
    table: pd.DataFrame, values: np.ndarray, limit: np.ndarray, stopped: np.ndarray, failed: np.ndarray
) -> np.ndarray:
    """The stated limit, or else the longest that a stopped run on the instance took, if no valid run took longer."""
    if not np.isnan(limit[failed]).any():
        return np.where(failed, limit, np.nan)
    instance = _codes(table, "instance")
    stops = pd.Series(np.where(stopped & np.isfinite(values) & (values > 0), values, np.nan))
    longest = pd.Series(np.where(failed, np.nan, values)).groupby(instance).transform("max").fillna(0).to_numpy()
    seen = stops.groupby(instance).transform("max").to_numpy()
    if stops.min() >= stops.max() * (1 - SLACK):  # One limit for all, which holds where only crashes show none.
        seen = np.where(np.isnan(seen), stops.max(), seen)
    seen = np.where(seen >= longest * (1 - SLACK), np.maximum(seen, longest), np.nan)
    return np.where(failed, np.where(np.isnan(limit), seen, limit), np.nan)


def _marked_negative(values: np.ndarray, failed: np.ndarray) -> np.ndarray:
    """The runs with -1 or -999 for "no result", where all other values are positive and most are far from that."""
    marked = (values == -1) | (values == -999)
    if not marked.any():
        return marked
    others = values[~marked & ~failed & ~np.isnan(values)]
    return marked & (len(others) > 0 and others.min() > 0 and np.median(others) > 10)


def _placeholders(
    table: pd.DataFrame, value: str, values: np.ndarray, stopped: np.ndarray, failed: np.ndarray
) -> np.ndarray:
    """The stopped runs of each algorithm that writes one number, such as 0, -1 or 1e9, for all of them."""
    rows = np.flatnonzero(stopped & ~np.isnan(values))
    algorithm = _codes(table, "algorithm")
    by_algorithm = pd.Series(values[rows]).groupby(algorithm[rows])
    is_constant = (by_algorithm.transform("min") == by_algorithm.transform("max")).to_numpy()
    found = np.zeros(len(table), dtype=bool)
    for number in filter(is_sentinel, np.unique(values[rows[is_constant]])):
        suspects = rows[is_constant & (values[rows] == number)]
        others = ~failed & ~np.isnan(values)
        others[suspects] = False
        is_rare = others.any() and np.mean(values[others] == number) < _COMMON
        if number == 0 and any(word in _DISTANCES for word in words_of(value)):
            # A gap of 0 may well be the optimum, unless the algorithm falls short of it whenever it finishes.
            is_rare = is_rare and np.isin(algorithm[suspects], algorithm[others])
        found[suspects] = is_rare
    return found


def is_sentinel(number: float) -> bool:
    size = abs(number)
    is_huge = size >= 1e15 or size == 2**31 - 1
    return number in (0, -1, -999) or is_huge or re.fullmatch(r"9{4,}|10{6,}", f"{size:.15g}") is not None


def _unusable(table: pd.DataFrame, costs: np.ndarray, flags: dict[str, np.ndarray], failed: np.ndarray) -> np.ndarray:
    """The runs without `success`, unless a status of their own says more, or none is ahead of a success.

    In that case they have only missed a target.
    """
    missed = np.zeros(len(table), dtype=bool)
    for name, told in flags.items():
        if plain(name) == "success":
            missed |= told == Ending.UNSOLVED
    if not missed.any():
        return missed
    words = table.get("status_in_file", table.get(status_column(table)))
    if words is not None and not missed.all() and not words[missed].isin(words[~missed].unique()).any():
        return np.zeros(len(table), dtype=bool)
    by_instance = pd.Series(np.where(missed | failed, np.nan, costs)).groupby(_codes(table, "instance"))
    return missed & (missed & ~failed & (costs < by_instance.transform("max").to_numpy())).any()


def precision_of(table: pd.DataFrame, value: str) -> np.ndarray:
    """For each row, the error below which values tie; NaN where there is none.

    A reader that knows the suite states it in `tie_below`. Otherwise the names of the measure and the instances tell.
    """
    if "tie_below" in table:
        return table["tie_below"].to_numpy(float, na_value=np.nan)
    names = _SUITE_FUNCTION if {"error", "err"} & set(words_of(value)) else _SUITE if value == "best" else None
    is_suite = names and "instance" in table and all(names.search(str(name)) for name in table["instance"].unique())
    return np.full(len(table), SUITE_PRECISION if is_suite else np.nan)


def _at_precision(table: pd.DataFrame, value: str, values: np.ndarray, maximised: np.ndarray) -> np.ndarray:
    if "tie_below" not in table and not (abs(values) < SUITE_PRECISION).any():
        return values
    precision = precision_of(table, value)
    return np.where(~maximised & (abs(values) < precision), precision, values)


def without_unmade(table: pd.DataFrame, columns: Sequence[str]) -> pd.DataFrame:
    """Without the rows that have no value and a status such as `skipped`: they are no empty runs, and no losses."""
    if (name := status_column(table)) is None or not (blank := table[list(columns)].isna().all(axis=1)).any():
        return table
    is_unmade = blank & table[name].notna() & (table[name] != "") & (stated_endings(table) == Ending.UNSAID)
    return table if is_unmade.all() or not is_unmade.any() else table[~is_unmade]


def void_rows(ending: np.ndarray, run: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From the ending in each row: the rows whose values do not count, and by run whether it failed.

    A row that tells of a failure speaks for its run, unless another says that all is well: then it is one
    infeasible point or one failed trial.
    """
    void = ending >= Ending.MEMOUT
    failed = np.zeros(count_of(run), dtype=bool)
    if void.any():
        failed[run[void]] = True
        failed[run[(ending >= Ending.OK) & ~void]] = False
        void |= failed[run]
    return void, failed


def failure_remarks(algorithms: Sequence[str], algorithm: np.ndarray, failed: np.ndarray) -> list[str]:
    """A sentence on the failed runs, if there are any. The arrays are by run."""
    if not failed.any():
        return []
    return [
        f"{failure_counts(algorithms, algorithm, failed)} failed. A failed run attains nothing, whatever it recorded."
    ]
