"""A status, a cutoff, words among the numbers and penalised times -> `time` and `solved`."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from expkit import tables
from expkit._core.columns import found_measures
from expkit._core.status import SLACK, Ending
from expkit.errors import InputError
from expkit.readers.checks import run_name
from expkit.readers.endings import Marks
from expkit.readers.evidence import Evidence, gather, unverified_answers
from expkit.readers.limits import doubt_cutoff, doubt_penalty, scattered_limit, unmarked_timeouts
from expkit.text import count, listing, number

_STATUS = {Ending.TIMEOUT: "timeout", Ending.MEMOUT: "memout", Ending.ERROR: "error"}


def with_runtimes(
    table: pd.DataFrame, own: Sequence[str], marks: Marks, cutoff: float | None, warnings: list[str], *, is_wide: bool
) -> pd.DataFrame:
    """The table, with `time` and `solved` if it holds runtimes."""
    found = gather(table, own, marks, is_wide=is_wide, is_cut=cutoff is not None)
    if found is None:
        return table
    doubts: list[str] = []
    if stray := [name for name, told in marks.items() if ((told > 0) & (found.ending < Ending.UNSOLVED)).any()]:
        doubts.append(f"Words of failure in {listing(stray)} were read as empty cells: the time is {found.source!r}.")
    if cutoff is not None or found.worded.any():
        table = _rewritten(table, found, cutoff, doubts, is_wide=is_wide)
    elif not (tables.DIRECTION_PREFIX + found.source in table and table[tables.DIRECTION_PREFIX + found.source].any()):
        if _are_runtimes(table, found):
            if "solved" not in table and "cutoff" not in table and (likely := scattered_limit(found, doubts)):
                found = replace(found, limit=np.full(len(table), likely))
            table = _extended(table, found, doubts)
        elif not (found.ending > Ending.STRANGE).any() and np.isnan(found.limit).all():
            unmarked = unmarked_timeouts(table, found, bool(_other_outcomes(table, found)), doubts)
            if unmarked is not None:
                limit, stopped = unmarked
                found = replace(found, ending=np.where(stopped, Ending.TIMEOUT, found.ending))
                table = _rewritten(table, found, limit, doubts, is_wide=is_wide)
    if doubts:
        warnings.append(" ".join(doubts))
    if "solved" in table and not is_wide:
        warnings += unverified_answers(table)
    return table


def _solved(found: Evidence, limit: np.ndarray) -> np.ndarray:
    """A run at the limit is solved only on the file's word."""
    is_late = (found.time > limit) | ((found.time == limit) & (found.ending < Ending.OK))
    return (found.ending < Ending.UNSOLVED) & np.isfinite(found.time) & ~is_late


def _rewritten(
    table: pd.DataFrame, found: Evidence, cutoff: float | None, doubts: list[str], *, is_wide: bool
) -> pd.DataFrame:
    """The measure becomes `time`, and no run is longer than its limit."""
    time, ending = found.time, found.ending
    if (negative := (time < 0) & (ending < Ending.UNSOLVED)).any():
        raise InputError(
            f"{_first(table, negative)} has the time {number(time[negative][0])}. A runtime is 0 or more; "
            "for a run that did not finish, write TIMEOUT or ERROR."
        )
    limit = _stated_by_bounds(found) if cutoff is None else np.fmin(found.limit, cutoff)
    solved = _solved(found, limit)
    missing = np.isnan(time) & (ending < Ending.UNSOLVED)
    if missing.all():
        raise InputError(f"Column {found.source!r} holds no time. Name another, as in columns={{'time': ...}}.")
    has_time = np.isfinite(time) & (time >= 0)
    at_limit = ~solved & (~has_time | (time >= limit * (1 - SLACK)))
    ending = np.where(at_limit & (ending <= Ending.UNSOLVED), Ending.TIMEOUT, ending)
    if cutoff is None:
        end = np.where(np.isnan(limit), np.where(has_time, time, _longest(found, solved, doubts)), limit)
    else:
        end = limit
        doubt_cutoff(found, cutoff, solved, doubts)
    time = np.where((ending == Ending.TIMEOUT) | ~has_time, end, np.fmin(time, limit))
    _doubt_strange_words(found, doubts)
    if missing.any():
        doubts.append(f"{_without_time(table, missing)} They were left out, as missing runs; for a timeout, write TO.")
    taken = ["time", *(["status", "solved"] if is_wide else [])]
    names = {name: f"instance_{name}" for name in taken if name in table and name != found.source}
    names |= {found.source: "time", tables.DIRECTION_PREFIX + found.source: tables.DIRECTION_PREFIX + "time"}
    table = table.rename(columns=names).assign(time=time, solved=solved)
    if found.status or found.worded.any() or (found.ending == Ending.MEMOUT).any():
        # A status of UNKNOWN well before the limit is a solver that gave up.
        gave_up = (ending == Ending.UNSOLVED) & (found.status is not None) & ("solved" not in found.spent)
        if found.status == "status" and "solved" in found.spent:
            # An optimiser that used all its time without a proof has not failed: its objective counts.
            ending = np.where(table["status"].isin(["ok"]) & (found.limit == limit), Ending.OK, ending)
        table = _with_status(table, np.where(gave_up, Ending.ERROR, ending))
    if not np.isnan(limit).all():
        table["cutoff"] = limit
    numbers = [name for name in found.spent if name in table and table[name].isin([0, 1]).all() and name != "cutoff"]
    table = table.astype(dict.fromkeys(numbers, bool))
    return table[~missing].reset_index(drop=True) if missing.any() else table


def _with_status(table: pd.DataFrame, ending: np.ndarray) -> pd.DataFrame:
    words = pd.Series([_STATUS.get(each, "ok") for each in Ending], dtype="str").array.take(ending)
    if "status" in table and not set(table["status"].dropna().unique()) <= {"ok", *_STATUS.values()}:
        table = table.rename(columns={"status": "status_in_file"}) if "status_in_file" not in table else table
    return table.assign(status=words)


def _stated_by_bounds(found: Evidence) -> np.ndarray:
    """`>3600` states the limit of all runs, unless another is longer."""
    bounds = found.time[found.worded & np.isfinite(found.time)]
    if len(bounds) and bounds.min() >= np.max(found.time, where=np.isfinite(found.time), initial=0) > 0:
        return np.where(np.isnan(found.limit), bounds[0], found.limit)
    return found.limit


def _longest(found: Evidence, solved: np.ndarray, doubts: list[str]) -> float:
    """What a run without a time or a limit is known to have lasted."""
    bounded = found.worded & np.isfinite(found.time)
    longest = float(found.time[solved | bounded].max(initial=0))
    lacking = found.worded & ~bounded & np.isnan(_stated_by_bounds(found))
    if lacking.any() and not (solved | bounded).any():
        raise InputError("Every run has a word such as TIMEOUT in place of a time. Give the time limit with cutoff=.")
    if lacking.any():
        doubts.append(
            f"{lacking.sum():,} of {count(len(solved), 'run')} have a word such as TIMEOUT in place of a time, and no "
            f"limit is stated. They are unsolved at {number(longest)}, the longest time of any other. Give the time "
            "limit with cutoff=" + ("." if found.is_named else "; if the numbers are no times, leave such cells empty.")
        )
    return longest


def _doubt_strange_words(found: Evidence, doubts: list[str]) -> None:
    if (strange := found.ending == Ending.STRANGE).any():
        doubts.append(
            f"The meaning of {listing(found.strange, quote=False)} is not known, so for "
            f"{count(strange.sum(), 'run')} the time alone decides: below the limit is solved. Otherwise write ok, "
            "timeout, memout or error, or add a column 'solved'."
        )


def _other_measures(table: pd.DataFrame, found: Evidence) -> list[str]:
    return [name for name in tables.measures(table) if name not in (found.source, *found.spent)]


def _other_outcomes(table: pd.DataFrame, found: Evidence) -> list[str]:
    others = _other_measures(table, found)
    return others and [name for name in found_measures(table) if name in others]


def _are_runtimes(table: pd.DataFrame, found: Evidence) -> bool:
    """Whether runs went on until they were done, and not for a fixed budget."""
    time, ending, limit = found.time, found.ending, found.limit
    if found.source == "time" and "solved" in table:
        return True
    if not found.is_named:
        # Such numbers are times only if some sit at the stated limit, or at a penalty.
        return bool((time < limit).any() and any((time == factor * limit).any() for factor in (1, 2, 10)))
    if not ending.any() and np.isnan(limit).all():
        return False
    if not _other_measures(table, found):
        return True
    early = _solved(found, limit * 0.9)
    timed_out = (ending == Ending.TIMEOUT) | (ending == Ending.UNSOLVED) | (time >= limit)
    is_contest = early.any() and (timed_out.any() or (ending == Ending.ANSWERED).any())
    return bool(is_contest and found.source not in tables.CLOCKS) or not _other_outcomes(table, found)


def _extended(table: pd.DataFrame, found: Evidence, doubts: list[str]) -> pd.DataFrame:
    """The file's columns stay as they are, but for a penalty in `time`; what they lack is added."""
    time, ending, limit = found.time, found.ending, found.limit
    is_stated = "solved" in table
    if is_stated and "solved" not in found.spent:  # It describes the rows of a wide table.
        return table
    solved = table["solved"].fillna(False).to_numpy(bool) if is_stated else _solved(found, limit)
    if not (is_stated and found.source == "time"):
        if (missing := np.isnan(time) & (ending < Ending.UNSOLVED)).any():
            doubts.append(f"{_without_time(table, missing)} Give cutoff= to read the others as runtimes.")
            return table
        if ((ending == Ending.STRANGE) & np.isnan(limit)).any():
            doubts.append(
                f"The meaning of {listing(found.strange, quote=False)} is not known, so no run is marked as "
                "solved. For runtimes, give the time limit with cutoff=, or add a column 'solved'."
            )
            return table
        if (time[solved] < 0).any() or (found.source != "time" and ("time" in table or not solved.any())):
            return table
        _doubt_strange_words(found, doubts)
    if (solved_late := (ending >= Ending.OK) & (ending < Ending.UNSOLVED) & (time > 2 * limit)).any():
        doubts.append(
            f"{count(solved_late.sum(), 'run')} finished after more than twice the stated limit, which counts as "
            "unsolved. Check that the time and the limit have the same unit."
        )
    doubt_penalty(found, solved, doubts)
    if found.source != "time":
        at_limit = ~solved & ~np.isnan(limit) & ((ending == Ending.TIMEOUT) | ~(time < limit))
        table = table.assign(time=np.where(at_limit, limit, time))
    elif (penalised := _penalised(found, solved)).any():
        table = table.assign(time=np.where(penalised, limit, time))
    if "cutoff" not in table and not np.isnan(limit).all():
        table = table.assign(cutoff=limit)
    return table if is_stated else table.assign(solved=solved)


def _penalised(found: Evidence, solved: np.ndarray) -> np.ndarray:
    """The unsolved runs whose time is a multiple of their limit, or infinite."""
    rows = ~solved & (found.time > found.limit)
    factor = np.minimum(found.time[rows] / found.limit[rows], 1e9)
    rows[rows] = (factor > 1.5) & np.isclose(factor, factor.round())
    return rows


def _without_time(table: pd.DataFrame, missing: np.ndarray) -> str:
    verb = "has" if missing.sum() == 1 else "have"
    return (
        f"{missing.sum():,} of {count(len(missing), 'run')} {verb} neither a time nor a mark of failure, "
        f"first {_first(table, missing)}."
    )


def _first(table: pd.DataFrame, rows: np.ndarray) -> str:
    return run_name(*table[list(tables.KEYS)].iloc[rows.argmax()])
