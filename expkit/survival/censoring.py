"""Each run of a table as a censored time: whether it was solved, and else up to where it was not."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from expkit._core import tables
from expkit._core.cells import Cells
from expkit._core.errors import InputError
from expkit._core.outcomes import stated_limits
from expkit._core.status import SLACK, Ending, endings, stated_endings
from expkit._core.text import count, listing, number
from expkit.survival.limits import Stops
from expkit.survival.races.detection import looks_raced

_ADVICE = "Read the file with ek.read_runs(..., cutoff=), giving the time limit."
_ASSUMED = "No limit is stated, so the longest time"
_NOT_RUN = "have no time and no outcome, and are left out as not run"


@dataclass(frozen=True, eq=False)
class Records:
    """What a table says of each run, before any limit is inferred."""

    time: np.ndarray
    solved: np.ndarray
    stated: np.ndarray
    # The unsolved runs whose time says nothing.
    untimed: np.ndarray
    # The unsolved runs whose time may show a limit.
    stops: np.ndarray
    timed_out: np.ndarray
    gave_up: np.ndarray
    # The losers of a race, which were stopped from outside.
    lost: np.ndarray

    def take(self, rows: np.ndarray) -> "Records":
        return replace(self, **{name: each[rows] for name, each in vars(self).items()})

    def limited(self, cells: Cells, cutoff: float | None) -> "Limited":
        """With the limits that these runs state or show. A run that fails early is unsolved up to its own."""
        time, is_stated = self.time, ~np.isnan(self.stated)
        unsolved, from_outside = ~self.solved & (self.untimed | ~np.isnan(time)), self.lost
        allowed, assumed, is_firm = self.stated, None, True
        if not is_stated[self.solved | unsolved].all():
            rows = np.flatnonzero(self.stops)
            stops = Stops(cells, time, self.solved, rows, self.timed_out[rows], self.gave_up[rows])
            evident = stops.limits(cutoff)
            is_firm = isinstance(evident, float)
            if evident is None:
                longest = np.nanmax(time, where=~self.untimed, initial=cutoff or 0)
                evident = float(self.stated.max(where=is_stated, initial=longest))
                assumed = evident if cutoff is None and (unsolved & ~is_stated).any() else None
            allowed = np.broadcast_to(evident, len(time))
            allowed = np.where(is_stated, self.stated, allowed) if is_stated.any() else allowed
            if stops.are_a_sample:
                from_outside = from_outside | (self.stops & ~self.gave_up & ~self.timed_out)
        early = unsolved & ~self.untimed & (time < allowed * (1 - SLACK))
        moved = self.untimed | (early & ~from_outside) | (unsolved & is_stated & ~early)
        return Limited(np.where(moved, allowed, time), allowed, early, early & from_outside, assumed, is_firm)


@dataclass(frozen=True, eq=False)
class Limited:
    time: np.ndarray
    allowed: np.ndarray
    # The runs that ended unsolved before their limit, and those of them that are censored there.
    early: np.ndarray
    stay: np.ndarray
    # The limit, where nothing states or shows one.
    assumed: float | None
    # Whether the limits are stated, or one shows for all. Any others are a guess, which depends on the runs at hand.
    is_firm: bool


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
    assumed: float | None = None
    # Where limits are a guess: from these it is made anew for the runs that are compared.
    records: Records | None = None

    def caveats(self, kept: np.ndarray) -> list[str]:
        amounts = {text: np.count_nonzero(rows & kept) for text, rows in self.changed.items()}
        runs = count(int(np.count_nonzero(kept)), "run")
        found = [f"{amount:,} of {runs} {text}." for text, amount in amounts.items() if amount]
        return with_assumed(found, self.assumed if (kept & ~self.solved & ~self.not_run).any() else None)


def with_assumed(caveats: Sequence[str], limit: float | None) -> list[str]:
    """The caveats, naming this assumed limit in place of any other."""
    found = [text for text in caveats if not text.startswith(_ASSUMED)]
    return found if limit is None else [*found, f"{_ASSUMED}, {number(limit)}, is taken. Give it with cutoff=."]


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
    """Of the whole table, since limits show only among many runs."""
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
        allowed = as_one(np.where(is_stated, stated, np.inf))
        return Censored(time, solved, not_run, allowed, False, {_NOT_RUN: not_run})
    crashed, timed_out = ending >= Ending.MEMOUT, ending == Ending.TIMEOUT
    # Files write -1 or 0 for the time of a timeout.
    untimed = unsolved & (crashed | ~np.isfinite(time) | (time < 0) | (timed_out & (time == 0)))
    timed, longest = unsolved & ~untimed, float(time.max(where=~untimed & ~not_run, initial=-np.inf))
    is_inferred = not is_stated[~not_run].all()
    if is_inferred and longest < 0 and cutoff is None:
        raise InputError("No run has a time, and no limit is stated. Give it with cutoff=.")
    is_raced = looks_raced(runs, solved, unsolved & (time < np.where(is_stated, stated, longest) * (1 - SLACK)))
    lost = np.isin(time, time[solved]) if are_races or is_raced else np.False_
    from_outside = timed & ~timed_out & (lost | (are_races and len(cells.algorithms) == 1))
    gave_up = stated_endings(runs) == Ending.UNSOLVED if is_inferred else np.zeros(len(time), dtype=bool)
    records = Records(time, solved, stated, untimed, timed & ~is_stated & ~lost, timed_out, gave_up, from_outside)
    found = _limited(records, cells, not_run, cutoff) if is_inferred else records.limited(cells, cutoff)
    changed = {
        _NOT_RUN: not_run,
        "crashed, gave up or ran out of memory, which counts as unsolved up to the limit": (
            crashed | (found.early & ~found.stay & ~timed_out)
        ),
        "finished after the limit, which counts as unsolved": late,
        "had no time, which counts as unsolved up to the limit": untimed & ~crashed,
    }
    if not are_races and not is_raced:
        text = "stopped unsolved early, and are censored there. If they gave up, state the limit in a column 'cutoff'"
        changed[text] = found.stay
    guessed = None if found.is_firm or is_raced or are_races else records
    return Censored(found.time, solved, not_run, as_one(found.allowed), is_raced, changed, found.assumed, guessed)


def _limited(records: Records, cells: Cells, not_run: np.ndarray, cutoff: float | None) -> Limited:
    """An instance that only one algorithm ran has no say in the limits of those on which algorithms meet."""
    whole = records.limited(cells, cutoff)
    contested = (cells.total(~not_run) > 0).sum(axis=1) > 1 if not_run.any() else cells.contested
    if contested.all() or (records.untimed | not_run)[met := contested[cells.instance]].all():
        return whole
    part, merged = records.take(met).limited(cells.kept(met), cutoff), {}
    for name in ("time", "allowed", "early", "stay"):
        merged[name] = getattr(whole, name).copy()
        merged[name][met] = getattr(part, name)
    return replace(part, **merged)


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


def as_one(limits: np.ndarray) -> np.ndarray | float:
    """One number where all agree, which spares large tables the work by instance."""
    least = float(np.nanmin(limits))
    return least if least == np.nanmax(limits) else limits
