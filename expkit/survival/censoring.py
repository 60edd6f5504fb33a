"""How each run of a table ended, and the time limit: stated, or evident from where runs stopped."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from expkit import tables
from expkit._core.failures import failed_by_status
from expkit._core.status import SLACK, Ending, endings_of
from expkit.errors import InputError
from expkit.text import count, listing, number

_ADVICE = "Read the file with ek.read_runs(..., cutoff=), giving the time limit."


@dataclass(frozen=True, eq=False)
class Censored:
    """For each row of a table, its time and outcome within its limit."""

    time: np.ndarray
    solved: np.ndarray
    limit: float
    # What was changed.
    caveats: tuple[str, ...]


def require_times(runs: object) -> None:
    if not isinstance(runs, pd.DataFrame):
        raise InputError(f"Expected a DataFrame, got {type(runs).__name__}. Pass it through ek.read_runs(...) first.")
    if runs.empty:
        raise InputError("The table has no rows.")
    if hidden := [key for key in tables.KEYS[:2] if key in runs.index.names and key not in runs]:
        raise InputError(f"The table has {listing(hidden)} in its index. Make columns of it with runs.reset_index().")
    if "time" not in runs or not tables.is_number_column(runs["time"]):
        raise InputError(f"Runtimes need a numeric column 'time', but the columns are {listing(runs)}. {_ADVICE}")
    if "best" in runs and "solved" not in runs:
        raise InputError("These look like traces. Make runtimes of them with ek.time_to_target(traces, target).")


def censored(runs: pd.DataFrame, cutoff: float | None, kept: np.ndarray) -> Censored:
    """The limit is the smallest among the `kept` runs. Crashes stay unsolved up to theirs."""
    time, stated = runs["time"].to_numpy(float, na_value=np.nan), _stated_limits(runs)
    failed, crashed = _failures(runs)
    solved = _solved(runs, time, stated, cutoff) & ~failed
    if (wrong := solved & ~(np.isfinite(time) & (time >= 0))).any():
        row = wrong.argmax()
        raise InputError(f"Row {runs.index[row]}: the time is {time[row]:g}. A runtime is a number, 0 or more.")
    late = solved & (time > stated)
    solved = solved & ~late
    # Files write -1 or 0 for the time of a timeout.
    untimed = ~solved & (crashed | ~np.isfinite(time) | (time < 0) | (failed & (time == 0)))
    is_stated, longest = ~np.isnan(stated), float(time.max(where=~untimed, initial=-np.inf))
    at_stated = ~solved & is_stated & (untimed | failed | (time >= stated * (1 - SLACK)))
    stopped, untimed = ~solved & ~is_stated & ~untimed, untimed & ~is_stated
    own_longest = time.max(where=kept & solved, initial=0)
    evident = _evident_limit(time[kept & stopped], own_longest)
    # Without a stated limit, runs were allowed as long as the longest; or as `cutoff`, unless some met a lower one.
    is_met = evident < np.inf or time.max(where=stopped, initial=-1) >= longest * (1 - SLACK) > 0
    allowed = longest if cutoff is None or is_met else max(longest, cutoff)
    if allowed < 0 and untimed.any():
        raise InputError("No run has a time, and no limit is stated. Give it with cutoff=.")
    limit = float(stated.min(where=kept & ~solved & is_stated, initial=evident))
    limit = min(limit, allowed) if (kept & (stopped | untimed)).any() else limit
    time = time.copy()
    time[at_stated], time[untimed] = stated[at_stated], allowed
    notes = (
        (crashed, "crashed, gave up or ran out of memory, which counts as unsolved up to the limit"),
        (late, "finished after the limit, which counts as unsolved"),
        (untimed & ~crashed, "had no time, which counts as unsolved up to the limit"),
    )
    amounts = {text: np.count_nonzero(rows & kept) for rows, text in notes}
    caveats = [f"{amount:,} of {count(int(kept.sum()), 'run')} {text}." for text, amount in amounts.items() if amount]
    if cutoff is None and not is_met and (kept & (stopped | untimed)).any():
        caveats.append(f"No limit is stated, so the longest time, {number(allowed)}, is taken. Give it with cutoff=.")
    return Censored(time, solved, limit, tuple(caveats))


def _solved(runs: pd.DataFrame, time: np.ndarray, stated: np.ndarray, cutoff: float | None) -> np.ndarray:
    if "solved" not in runs:
        if cutoff is None:
            raise InputError(
                f"The table has no column 'solved', so timeouts cannot be told from results. {_ADVICE} "
                "If every run finished, use runs.assign(solved=True)."
            )
        is_open = endings_of(runs["status"])[0] == Ending.UNSOLVED if "status" in runs else np.False_
        return (time < np.fmin(stated, cutoff)) & ~is_open
    if runs["solved"].dtype != bool and (odd := ~runs["solved"].isin([0, 1, False, True]).to_numpy()).any():
        found = runs["solved"].iloc[odd.argmax()]
        raise InputError(f"Row {runs.index[odd.argmax()]}: 'solved' is {found}. It must be true or false.")
    return runs["solved"].to_numpy(bool)


def _stated_limits(runs: pd.DataFrame) -> np.ndarray:
    """NaN where a run has none."""
    if "cutoff" not in runs:
        return np.broadcast_to(np.nan, len(runs))
    try:
        stated = runs["cutoff"].to_numpy(float, na_value=np.nan)
    except (TypeError, ValueError):
        raise InputError("Column 'cutoff' holds text. It is each run's time limit, a number such as 60.") from None
    return np.where((stated > 0) & np.isfinite(stated), stated, np.nan)


def _failures(runs: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The runs whose status tells of a timeout or worse, and those with worse."""
    if "status" not in runs:
        return np.zeros(len(runs), dtype=bool), np.zeros(len(runs), dtype=bool)
    ending = endings_of(runs["status"])[0]
    failed = (ending > Ending.UNSOLVED) | failed_by_status(runs)
    return failed, failed & (ending != Ending.TIMEOUT)


def _evident_limit(stops: np.ndarray, longest_solved: float) -> float:
    """The first time at which unsolved runs pile up, or else where the last stopped. Infinite if they only gave up."""
    if not len(stops):
        return np.inf
    values, amounts = np.unique(stops, return_counts=True)
    totals = np.cumsum(amounts)
    # Clocks jitter, but times that are merely close are weaker evidence than equal ones.
    near = totals[np.searchsorted(values, values * (1 + SLACK), side="right") - 1] - totals + amounts
    piles = (amounts >= max(3, len(stops) / 10)) | (near >= max(5, len(stops) / 10))
    # Runs that give up at once pile up too, at the clock's first ticks.
    piles &= values >= max(values[-1], longest_solved) / 100
    if piles.any():
        first = int(piles.argmax())
        return float(values[np.searchsorted(totals, totals[first] - amounts[first] + near[first] / 2)])
    middle = values[np.searchsorted(totals, len(stops) / 2)]
    # Some solvers overrun their limit.
    if middle >= max(0.75 * values[-1], longest_solved):
        return float(middle)
    return float(values[-1]) if values[-1] >= longest_solved * (1 - SLACK) else np.inf
