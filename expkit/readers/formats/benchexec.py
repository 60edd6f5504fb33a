"""BenchExec results, as XML or as table-generator's CSV -> runs, with one algorithm for each run set."""

import math
import posixpath
from collections.abc import Sequence

import numpy as np
import pandas as pd

from expkit._core.errors import InputError
from expkit._core.text import listing, number
from expkit.readers.formats.benchexec_files import RunSet, run_sets
from expkit.readers.formats.benchexec_runs import runs_of
from expkit.readers.options import Options
from expkit.readers.shelf import Shelf
from expkit.readers.sources import File
from expkit.readers.tabular import frames
from expkit.readers.tabular.raw_table import Grid

_FIRST = ["algorithm", "instance", "run", "time", "solved", "status"]
Read = tuple[RunSet, pd.DataFrame]


def read(file: File, options: Options) -> Grid | None:
    """One file, whose names stay whole so that they fit those of any other."""
    found = [(each, runs_of(each, options)) for each in run_sets(file)]
    return _grids(found, options.cutoff, brief=False)[0] if found else None


def read_together(shelf: Shelf, options: Options) -> list[Grid]:
    """All files at once, since BenchExec writes the same runs into several, and names share long parts."""
    found: list[Read] = []
    for file in shelf:
        if own := run_sets(file):
            found += [(each, runs_of(each, options)) for each in own]
            shelf.take(file).release()
    if not found:
        return []
    originals, copies = _without_copies(found)
    grids = _grids(originals, options.cutoff, brief=True)
    if copies:
        grids[0].notes.append(f"runs that {listing(copies)} repeat were read once")
    return grids


def _without_copies(found: Sequence[Read]) -> tuple[list[Read], list[str]]:
    """A run set is a copy if other files have all its tasks with the very same times. XML says most, so it stays."""
    seen: dict[tuple[str, str, float], str] = {}
    kept, copies = [], []
    for i in sorted(range(len(found)), key=lambda i: (not found[i][0].format.endswith("XML"), -len(found[i][1]))):
        run_set, table = found[i]
        timed = table[table["time"].notna()]
        # Rounded times may agree by chance, so then the names must agree too.
        owner = run_set.names[0] if any(round(time, 3) != time for time in timed["time"]) else repr(run_set.names)
        runs = [
            (owner, posixpath.basename(task), time) for task, time in zip(timed["task"], timed["time"], strict=True)
        ]
        if runs and all(seen.get(run, run_set.file) != run_set.file for run in runs):
            copies.append(run_set.file)
        else:
            kept.append(i)
            seen |= dict.fromkeys(runs, run_set.file)
    return [found[i] for i in sorted(kept)], list(dict.fromkeys(copies))


def _grids(found: Sequence[Read], cutoff: float | None, *, brief: bool) -> list[Grid]:
    sets = [run_set for run_set, _ in found]
    labels = _algorithms(sets, brief=brief)
    parts = [part.assign(algorithm=label) for (_, part), label in zip(found, labels, strict=True)]
    table = pd.concat(parts, keys=[each.file for each in sets])
    if table.empty:
        raise InputError(f"No run in {listing(dict.fromkeys(each.file for each in sets))} has a status.")
    files, table = table.index.get_level_values(0), table.reset_index(drop=True)
    table["instance"] = _instances(table, brief=brief)
    table["run"] = table.groupby(["algorithm", "instance"]).cumcount() + 1
    notes: list[str] = []
    table = _censored(table, cutoff, notes)
    idle = ["task", *(name for name in ("property", "expected") if (table[name] == "").all())]
    table = table[[*_FIRST, *(name for name in table if name not in (*_FIRST, *idle))]]
    grids = []
    for name, rows in table.groupby(files, sort=False):
        own = [each for each in sets if each.file == name]
        grids.append(frames.settled(name, own[0].format, "runs", rows.reset_index(drop=True)))
        grids[-1].notes = list(dict.fromkeys(note for each in own for note in each.notes))
    grids[0].warnings = list(dict.fromkeys(warning for each in sets for warning in each.warnings))
    grids[0].notes += notes
    return grids


def _algorithms(sets: Sequence[RunSet], *, brief: bool) -> list[str]:
    """Of tool, benchmark and run definition, those that differ. Namesakes with other options are numbered."""
    differing = [i for i in range(3) if brief and len({each.names[i] for each in sets}) > 1] or range(3)
    variants: dict[str, list[tuple[object, ...]]] = {}
    labels = []
    for each in sets:
        label = " ".join(dict.fromkeys(each.names[i] for i in differing if each.names[i]))
        label = label or " ".join(filter(None, each.names)) or each.file
        known = variants.setdefault(label, [])
        if (variant := (each.names, each.variant)) not in known:
            known.append(variant)
        labels.append(f"{label} #{place + 1}" if (place := known.index(variant)) else label)
    return labels


def _instances(table: pd.DataFrame, *, brief: bool) -> pd.Series:
    """The task's path, and its property if that is needed to tell tasks apart."""
    # Paths are relative to the result file, which may lie at any depth.
    task = table["task"].str.replace(r"^(\.\./)+", "", regex=True)
    stated = table["property"] != ""
    if brief:
        shared = posixpath.commonprefix([task.min(), task.max()])
        task = task.str[shared.rfind("/") + 1 :]
        stated &= table["property"].where(stated).groupby(task).transform("nunique") > 1
    return task.mask(stated, task + " (" + table["property"] + ")")


def _censored(table: pd.DataFrame, cutoff: float | None, notes: list[str]) -> pd.DataFrame:
    """Runs are stopped some time after their limit. They get the limit as their time."""
    time, limit, status = table["time"], table["cutoff"], table["status"]
    longest = time[status == "ok"].to_numpy().max(initial=0)
    stops = time[limit.isna() & (status == "timeout")]
    if cutoff is None and len(stops):
        likely = _likely_limit(stops.to_numpy(), longest)
        notes.append(f"the time limit is {number(likely)} s, going by the times of the runs; cutoff= states another")
        limit = limit.fillna(likely) if likely else limit
    status = status.mask((status == "ok") & (time > limit), "timeout")
    time = time.mask(limit.notna() & ((status == "timeout") | ~time.between(0, limit)), limit)
    time = time.where(time.between(0, np.inf, "left"), cutoff or longest)
    table = table.assign(time=time, solved=status == "ok", status=status, cutoff=limit)
    return table if limit.notna().any() else table.drop(columns="cutoff")


def _likely_limit(stops: np.ndarray, longest: float) -> float:
    """A round number between the longest solved run and the first timeout after it."""
    first = stops[(stops >= longest) & (stops > 0)].min(initial=np.inf)
    if math.isinf(first):
        return longest
    step = 10.0 ** max(math.floor(math.log10(first)) - 1, 0)
    rounded = first // step * step
    return rounded if rounded >= longest and rounded > 0 else first
