"""One run set of BenchExec -> runs: numbers in common units, and whether each answer counts."""

import math
import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

from expkit._core.errors import InputError
from expkit._core.status import STATUSES, Ending, ending_of
from expkit._core.tables import DIRECTION_PREFIX, KEYS, RESERVED
from expkit._core.text import count, listing
from expkit._core.vocabulary import without_unit
from expkit.readers.formats.benchexec_files import TASK, RunSet
from expkit.readers.options import Options
from expkit.readers.tabular.cells import Cells
from expkit.readers.tabular.raw_table import Grid

_SECONDS = {"": 1, "s": 1, "ms": 1e-3, "min": 60, "h": 3600}
_MEGABYTES = {"": 1e-6, "b": 1e-6, "kb": 1e-3, "mb": 1, "gb": 1e3}
_MEASURES = {
    "cputime": ("time", _SECONDS),
    "walltime": ("wall_time", _SECONDS),
    "memory": ("memory (MB)", _MEGABYTES),
    "memusage": ("memory (MB)", _MEGABYTES),
}
_TAKEN = (*KEYS, *RESERVED, *TASK, "time", "answer")
_UNIT = r"^([-+]?[\d.,]*\d(?:[eE][-+]?\d+)?) ?([A-Za-z%]+)$"
# Before task definitions, the expected verdict was part of a file's name, as in `loop_false-unreach-call.c`.
_NAMED_VERDICT = re.compile(r"_(true|false)-([a-z]+(?:-[a-z]+)?)")
_STATUS = {Ending.OK: "ok", Ending.ANSWERED: "ok", Ending.TIMEOUT: "timeout", Ending.MEMOUT: "memout"}


def runs_of(run_set: RunSet, options: Options) -> pd.DataFrame:
    """The task's columns, `time`, `solved`, `status`, the tool's `answer` and the others. Doubts go to `run_set`."""
    grid = Grid(run_set.file, run_set.format, run_set.cells.copy(), lambda row: f"line {run_set.lines[row]}")
    grid.separator = run_set.separator
    columns = _columns(grid, Cells(grid, options.decimal, run_set.warnings))
    if "time" not in columns and "wall_time" in columns:
        columns["time"] = columns.pop("wall_time")
        run_set.notes.append("the time is walltime, as there is no cputime")
    label = " ".join(filter(None, run_set.names))
    if "answer" not in columns or "time" not in columns:
        raise InputError(
            f"{run_set.file}: {label!r} has the columns {listing(run_set.cells)}, but 'status' and 'cputime' or "
            "'walltime' are needed. Read the XML results, or generate the table with them."
        )
    table = run_set.tasks.assign(**columns)
    if (missing := table["answer"].isna()).any():
        run_set.warnings.append(
            f"{grid.where(missing.idxmax())}: {label!r} has no status for {count(missing.sum(), 'task')}, first this "
            "one. They were left out, as missing runs."
        )
        table = table[~missing]
    status = _status(run_set, table, options.statuses or {})
    for wrong, reason in (
        (table["task"] == "", "the task has no name"),
        ((status == "ok") & ~table["time"].between(0, np.inf, "left"), "a solved run needs a time of 0 or more"),
    ):
        if wrong.any():
            raise InputError(f"{grid.where(wrong.idxmax())}: {reason}. Correct or remove the run.")
    return table.assign(status=status, cutoff=_limit(run_set))


def _columns(grid: Grid, cells: Cells) -> dict[str, pd.Series]:
    columns: dict[str, pd.Series] = {}
    for title in list(grid.cells):
        bare = without_unit(title)
        name, factors = _MEASURES.get(bare, ("", {}))
        if bare in ("status", "category") and (text := {"status": "answer"}.get(bare, bare)) not in columns:
            columns[text] = cells.text(title)
        elif name and name not in columns:
            stated = re.search(r"\((\w+)\)$", title)
            units = _take_units(grid, title).fillna(stated[1] if stated else "")
            if (strange := ~units.str.lower().isin(list(factors))).any():
                raise InputError(
                    f"{grid.where(strange.idxmax())}: {title!r} is in {units[strange].iloc[0]!r}, "
                    f"expected one of {listing(filter(None, factors))}."
                )
            columns[name] = cells.numbers(title) * units.str.lower().map(factors)
        elif (grid.cells[title] != "").any():
            name, column = _other(grid, cells, title)
            while name in columns or name in _TAKEN or name.startswith(DIRECTION_PREFIX):
                name = f"tool_{name}"
            columns[name] = column
    return columns


def _take_units(grid: Grid, title: str) -> pd.Series:
    """Leaves the numbers in the grid."""
    column = grid.cells[title]
    grid.cells[title] = column.str.replace(_UNIT, r"\1", regex=True)
    return column.str.replace(_UNIT, r"\2", regex=True).where(grid.cells[title] != column)


def _other(grid: Grid, cells: Cells, title: str) -> tuple[str, pd.Series]:
    """A tool's own column holds whatever its log did, so it is numbers only if all agree in their unit."""
    text = cells.text(title)
    units = _take_units(grid, title).dropna().unique()
    if len(units) < 2:
        try:
            return f"{title} ({units[0]})" if len(units) else title, cells.numbers(title)
        except InputError:
            pass
    return title, text


def _ending(answer: str) -> Ending:
    lower = answer.lower()
    if lower in ("false", "witness confirmed"):
        return Ending.ANSWERED
    if lower.startswith("timeout"):
        return Ending.TIMEOUT
    if re.match(r"out of (\w+ )?memory", lower):
        return Ending.MEMOUT
    return Ending.ERROR if lower.startswith(("error", "killed", "assertion")) else ending_of(answer)


def _status(run_set: RunSet, table: pd.DataFrame, statuses: Mapping[str, str]) -> pd.Series:
    answer = table["answer"]
    told = {word.strip().casefold(): STATUSES[meaning] for word, meaning in statuses.items()}
    ending = answer.map({word: told.get(word.casefold()) or _ending(word) for word in answer.unique()})
    status = ending.map(_STATUS).fillna("error").astype("str")
    category = table.get("category", pd.Series("", table.index)).fillna("").str.lower()
    is_open = category.isin(["", "missing"])
    # A word that is not known stays as the status, for the analyses to ask about.
    status = status.mask(is_open & (ending == Ending.STRANGE), answer)
    expected = _expected(table)
    pairs = zip(answer.str.lower(), expected, strict=True)
    is_wrong = (category == "") & np.array([_contradicts(*pair) for pair in pairs], dtype=bool)
    if is_wrong.any():
        run_set.notes.append("answers that contradict a task's expected verdict are errors")
    if ((category == "") & (expected == "") & (status == "ok")).any():
        run_set.notes.append("answers with neither a category nor an expected verdict are taken as right")
    is_right = category.str.startswith("correct")
    return status.mask((status == "ok") & (is_wrong | ~is_open), "error").mask(is_right, "ok")


def _expected(table: pd.DataFrame) -> pd.Series:
    """A table leaves out the property if all tasks share it, so that is the one that all their names speak of."""
    named = [{about: verdict for verdict, about in _NAMED_VERDICT.findall(t.rpartition("/")[2])} for t in table["task"]]
    shared = set.intersection(*map(set, named)) if named and (table["property"] == "").all() else set()
    usual = shared.pop() if len(shared) == 1 else ""
    in_names = [verdicts.get(about or usual, "") for verdicts, about in zip(named, table["property"], strict=True)]
    return table["expected"].str.lower().where(table["expected"] != "", pd.Series(in_names, table.index, dtype="str"))


def _contradicts(answer: str, expected: str) -> bool:
    """`false(valid-free)` is also wrong where `false(valid-deref)` is expected."""
    (said, _, part), (due, _, due_part) = answer.partition("("), expected.partition("(")
    if {said, due} <= {"true", "false"}:
        return said != due or bool(part and due_part and part != due_part)
    return False


def _limit(run_set: RunSet) -> float:
    if run_set.time_limit in ("", "-", "-1"):
        return math.nan
    found = re.fullmatch(r"(\d{1,12}(?:\.\d+)?) ?([a-z]*)", run_set.time_limit)
    if not found or found[2] not in _SECONDS or not float(found[1]):
        raise InputError(f"{run_set.file}: timelimit is {run_set.time_limit!r}, expected a time such as '900s'.")
    return float(found[1]) * _SECONDS[found[2]]
