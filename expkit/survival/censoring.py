"""Each run of a table as a censored time: whether it was solved, and else up to where it was not."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from expkit import tables
from expkit._core.cells import Cells
from expkit._core.outcomes import stated_limits
from expkit._core.status import SLACK, Ending, endings, stated_endings
from expkit.errors import InputError
from expkit.survival.limits import Stops
from expkit.survival.raced import looks_raced
from expkit.text import count, listing, number

_ADVICE = "Read the file with ek.read_runs(..., cutoff=), giving the time limit."
_NOT_RUN = "have no time and no outcome, and are left out as not run"


@dataclass(frozen=True, eq=False)
class Censored:
    """An entry for each row of a table."""

    time: np.ndarray
    solved: np.ndarray
    not_run: np.ndarray
    # Each run's time limit, or one for all. Infinite only if no run is unsolved.
    allowed: np.ndarray | float
    is_raced: bool
    # The rows that were not taken as they stand, by what is said of them.
    changed: dict[str, np.ndarray]
    # The limit, where nothing states or shows one.
    assumed: float | None

    def caveats(self, kept: np.ndarray) -> list[str]:
        amounts = {text: np.count_nonzero(rows & kept) for text, rows in self.changed.items()}
        runs = count(int(np.count_nonzero(kept)), "run")
        found = [f"{amount:,} of {runs} {text}." for text, amount in amounts.items() if amount]
        if self.assumed is not None and (kept & ~self.solved & ~self.not_run).any():
            longest = number(self.assumed)
            found.append(f"No limit is stated, so the longest time, {longest}, is taken. Give it with cutoff=.")
        return found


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


def censored(runs: pd.DataFrame, cells: Cells, cutoff: float | None, are_races: bool) -> Censored:
    """Of the whole table, since limits show only among many runs. A run that fails early is unsolved up to its own."""
    time, stated = runs["time"].to_numpy(float, na_value=np.nan), _stated_limits(runs)
    ending = _endings(runs, time, cutoff)
    not_run = np.isnan(time) & (ending <= Ending.STRANGE)
    solved = (ending < Ending.UNSOLVED) & ~not_run
    if "solved" not in runs:  # A run at the limit is solved only on the table's word.
        limit = stated if cutoff is None else np.fmin(stated, cutoff)
        solved &= np.isfinite(time) & ~((time > limit) | ((time == limit) & (ending < Ending.ANSWERED)))
    if (wrong := solved & ~(np.isfinite(time) & (time >= 0))).any():
        row = wrong.argmax()
        raise InputError(f"Row {runs.index[row]}: the time is {time[row]:g}. A runtime is a number, 0 or more.")
    late = solved & (time > stated)
    solved &= ~late
    unsolved, is_stated = ~solved & ~not_run, ~np.isnan(stated)
    if not unsolved.any():
        allowed = _as_one(np.where(is_stated, stated, np.inf))
        return Censored(time, solved, not_run, allowed, False, {_NOT_RUN: not_run}, None)
    crashed, timed_out = ending >= Ending.MEMOUT, ending == Ending.TIMEOUT
    # Files write -1 or 0 for the time of a timeout.
    untimed = unsolved & (crashed | ~np.isfinite(time) | (time < 0) | (timed_out & (time == 0)))
    longest = float(time.max(where=~untimed & ~not_run, initial=-np.inf))
    is_raced = looks_raced(runs, solved, unsolved & (time < np.where(is_stated, stated, longest) * (1 - SLACK)))
    # The loser of a race is stopped from outside.
    lost = np.isin(time, time[solved]) if are_races or is_raced else np.False_
    from_outside = ~untimed & ~timed_out & (lost | (are_races and len(cells.algorithms) == 1))
    allowed, assumed = stated, None
    if not is_stated[~not_run].all():
        if longest < 0 and cutoff is None:
            raise InputError("No run has a time, and no limit is stated. Give it with cutoff=.")
        rows = unsolved & ~untimed & ~is_stated & ~lost
        gave_up = stated_endings(runs) == Ending.UNSOLVED
        stops = Stops(cells, time, solved, np.flatnonzero(rows), timed_out[rows], gave_up[rows])
        if (evident := stops.limits(cutoff)) is None:
            evident = float(stated.max(where=is_stated, initial=max(longest, cutoff or 0)))
            assumed = evident if cutoff is None and (unsolved & ~is_stated).any() else None
        allowed = np.where(is_stated, stated, evident) if is_stated.any() else np.broadcast_to(evident, len(time))
        if stops.are_a_sample:
            from_outside |= rows & ~gave_up & ~timed_out
    early = unsolved & ~untimed & (time < allowed * (1 - SLACK))
    moved = untimed | (early & ~from_outside) | (unsolved & is_stated & ~early)
    changed = {
        _NOT_RUN: not_run,
        "crashed, gave up or ran out of memory, which counts as unsolved up to the limit": (
            crashed | (early & ~from_outside & ~timed_out)
        ),
        "finished after the limit, which counts as unsolved": late,
        "had no time, which counts as unsolved up to the limit": untimed & ~crashed,
    }
    if not are_races and not is_raced:
        text = "stopped unsolved early, and are censored there. If they gave up, state the limit in a column 'cutoff'"
        changed[text] = early & from_outside
    return Censored(np.where(moved, allowed, time), solved, not_run, _as_one(allowed), is_raced, changed, assumed)


def _endings(runs: pd.DataFrame, time: np.ndarray, cutoff: float | None) -> np.ndarray:
    if "solved" in runs and runs["solved"].dtype != bool:
        is_blank = runs["solved"].isna().to_numpy() & np.isnan(time)
        if (odd := ~runs["solved"].isin([0, 1, False, True]).to_numpy() & ~is_blank).any():
            found = runs["solved"].iloc[odd.argmax()]
            raise InputError(f"Row {runs.index[odd.argmax()]}: 'solved' is {found}. It must be true or false.")
    ending = endings(runs)
    if "solved" not in runs and cutoff is None and "cutoff" not in runs and not (ending > Ending.OK).any():
        raise InputError(
            f"The table has no column 'solved', so timeouts cannot be told from results. {_ADVICE} "
            "If every run finished, use runs.assign(solved=True)."
        )
    return ending


def _stated_limits(runs: pd.DataFrame) -> np.ndarray:
    if "cutoff" in runs and not pd.api.types.is_numeric_dtype(runs["cutoff"]):
        try:
            runs["cutoff"].to_numpy(float, na_value=np.nan)
        except (TypeError, ValueError):
            raise InputError("Column 'cutoff' holds text. It is each run's time limit, a number such as 60.") from None
    return stated_limits(runs)


def _as_one(limits: np.ndarray) -> np.ndarray | float:
    """One number where all agree, which spares large tables the work by instance."""
    least = float(np.nanmin(limits))
    return least if least == np.nanmax(limits) else limits
