"""Replay a race on results that exist."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from expkit._core import tables
from expkit._core.arguments import optional_flag, whole
from expkit._core.cells import cells_of
from expkit._core.columns import choose_measure, is_runtime
from expkit._core.errors import InputError
from expkit._core.outcomes import Outcomes, outcomes_of, stated_limits
from expkit._core.text import count, listing
from expkit.tuning.racing.elimination_tests import Referee
from expkit.tuning.racing.frace import Course, block_name, few_left
from expkit.tuning.racing.result import Race

MOST_CELLS = 50_000_000
# With holes in more of the blocks than this, the table is no grid with mishaps, and too little would remain.
_MOST_SHARE_SKIPPED = 0.25


class _Results(NamedTuple):
    """A row for each block and a column for each candidate: NaN where there was no run, infinite where it failed."""

    costs: np.ndarray
    blocks: list[str]
    names: list[str]
    sign: int
    caveats: list[str]


def race(
    runs: pd.DataFrame,
    value: str | None = None,
    *,
    maximize: bool | None = None,
    test: str = "friedman",
    alpha: float = 0.05,
    first_test: int = 5,
    each_test: int = 1,
    survivors: int = 1,
    budget: int | None = None,
) -> Race:
    """F-Race (Birattari et al. 2002) on a table: take a block at a time, test, and drop the losers.

    runs: a runs table, whose blocks are its pairs of instance and run, in the order of a `block` column or else of
        appearance. Or a table of numbers with a row for each block and a column for each candidate.
    test: "friedman" (Wilcoxon's for the last two), "t", "t-holm" or "t-bonferroni".
    first_test, each_test: the number of blocks before the first test, and from one test to the next.
    survivors, budget: stop when no more candidates than this are left, or before using more runs than this.
    """
    referee = Referee(test, alpha, first_test, each_test)
    whole("survivors", survivors)
    if not isinstance(runs, pd.DataFrame):
        tables.require_keys(runs, "read_runs")
    if runs.empty:
        raise InputError("The table has no results.")
    maximize = optional_flag("maximize", maximize)
    results = _long(runs, value, maximize) if "algorithm" in runs else _wide(runs, value, maximize)
    costs, blocks, names, sign, caveats = _without_holes(results)
    if len(names) < 2:
        raise InputError(f"A race needs two candidates or more, and the table has only {listing(names)}.")
    most = np.inf if budget is None else whole("budget", budget, len(names))
    course, why, gone = Course(names, referee), "the table has no more blocks", []
    for block, row in zip(blocks, costs, strict=True):
        lacking = course.alive[np.isnan(row[course.alive])].tolist()
        if (present := len(course.alive) - len(lacking)) < 2:
            # A walkover would prove nothing.
            why = "no further block has results for two of the survivors"
            continue
        if course.runs + present > most:
            why = f"the budget of {count(int(most), 'run')} does not cover another block"
            break
        course.dismiss(dict.fromkeys(lacking, f"It has no result on the block {block!r}; no test rejected it."))
        gone += [names[each] for each in lacking]
        course.advance(block, row[course.alive], present)
        why = "the table has no more blocks"
        if course.is_decided(survivors):
            why = few_left(len(course.alive))
            break
    if not course.steps:
        raise InputError("No two candidates ran on the same instance with the same run number, so they cannot race.")
    if gone:
        caveats.append(
            f"{count(len(gone), 'candidate')} ({listing(gone, most=4)}) left for lack of results, not by a test. With "
            "all results the race might end otherwise."
        )
    return course.result(why, sign, caveats)


def _long(runs: pd.DataFrame, value: str | None, maximize: bool | None) -> _Results:
    tables.require_keys(runs, "read_runs")
    value = choose_measure(runs.drop(columns="block", errors="ignore"), value)
    if "block" in runs:
        places = pd.to_numeric(runs["block"].astype(object), errors="coerce")
        order = np.argsort(places.to_numpy(float), kind="stable")
        runs = runs.iloc[order]
    if (twice := runs.duplicated(list(tables.KEYS))).any():
        algorithm, instance, run = runs.loc[twice.to_numpy(), list(tables.KEYS)].iloc[0]
        raise InputError(f"{str(algorithm)!r} has run {run} on {str(instance)!r} twice. Give each run its own number.")
    rows, blocks = pd.MultiIndex.from_frame(runs[["instance", "run"]]).factorize()
    columns, names = pd.factorize(runs["algorithm"].astype(str))
    if len(blocks) * len(names) > MOST_CELLS:
        raise InputError(
            f"{count(len(names), 'candidate')} on {count(len(blocks), 'block')} make more than {MOST_CELLS:,} pairs. "
            "Select those of one race."
        )
    cells_of(runs)  # It asks where two names may be one.
    outcomes = outcomes_of(runs, value, maximize)
    values, caveats = run_costs(runs, value, outcomes)
    sign = -1 if outcomes.maximised.all() else 1
    costs = np.full((len(blocks), len(names)), np.nan)
    costs[rows, columns] = values
    return _Results(costs, [block_name(*each) for each in blocks], list(names), sign, caveats)


def run_costs(runs: pd.DataFrame, value: str, outcomes: Outcomes) -> tuple[np.ndarray, list[str]]:
    """Smaller is better and a failure is infinite; with the caveats."""
    costs, caveats = outcomes.costs, []
    if "incumbent" in runs:  # The tuner made every run, so one without a value gave nothing.
        costs = np.where(outcomes.not_run, np.inf, costs)
    if is_runtime(runs, value) and (unsolved := outcomes.stopped & np.isfinite(outcomes.bounds)).any():
        # Capping gives some runs a shorter limit, at which they would be ahead of slower ones that were not capped.
        known = np.fmax(np.fmax(stated_limits(runs), outcomes.bounds), outcomes.values)
        limits = pd.Series(known).groupby(pd.factorize(runs["instance"], use_na_sentinel=False)[0]).transform("max")
        costs = np.where(unsolved, limits, costs)
        caveats.append(f"Unsolved runs ({unsolved.sum():,}) count as the longest cutoff on their instance.")
    return costs, caveats + _failure_caveats(np.isposinf(costs))


def _wide(table: pd.DataFrame, value: str | None, maximize: bool | None) -> _Results:
    if value is not None:
        raise InputError(
            "value= needs a runs table, with a column 'algorithm'. Pass it through ek.read_runs(...) first."
        )
    if "instance" in table:
        table = table.set_index("instance")
    if other := [
        n for n, column in table.items() if n in (*tables.KEYS, "seed") or not tables.is_number_column(column)
    ]:
        raise InputError(
            f"Without a column 'algorithm', each column holds a candidate's results, but {listing(other)} cannot. "
            "Make it the index, or pass the table through ek.read_runs(...) first."
        )
    if len(set(names := list(map(str, table.columns)))) < len(names):
        raise InputError(f"Two columns are called {max(names, key=names.count)!r}. Give each candidate its own name.")
    sign = -1 if maximize else 1
    values = table.to_numpy(float, na_value=np.nan)
    costs = np.where(np.isinf(values), np.inf, sign * values)
    return _Results(costs, list(map(str, table.index)), names, sign, _failure_caveats(np.isinf(values)))


def _failure_caveats(failed: np.ndarray) -> list[str]:
    if failed.all():
        raise InputError("Every run failed, so there is nothing to race.")
    return [f"Failed runs ({failed.sum():,}) count as worse than any other on their block."] * bool(failed.any())


def _without_holes(results: _Results) -> _Results:
    """Leave out the few blocks that lack a candidate which has later results, rather than lose the candidate."""
    known = ~np.isnan(results.costs)
    holed = (~known & np.logical_or.accumulate(known[::-1])[::-1]).any(axis=1)
    if not 0 < holed.mean() <= _MOST_SHARE_SKIPPED:
        return results
    blocks = np.array(results.blocks, object)
    caveat = f"Blocks on which a result is missing are left out: {listing(blocks[holed], most=4)}."
    return results._replace(
        costs=results.costs[~holed], blocks=list(blocks[~holed]), caveats=[*results.caveats, caveat]
    )
