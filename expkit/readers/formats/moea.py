"""MOEA Framework and Borg: result, runtime and set files, whose entries end at `#`, and metrics files."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from expkit._core.errors import Answer, InputError, Question
from expkit._core.tables import DIRECTION_PREFIX, as_list, measures
from expkit._core.text import count, listing
from expkit._core.vocabulary import is_objective_name, plain
from expkit.readers.options import Options
from expkit.readers.sources import File
from expkit.readers.tabular.cells import CellReader
from expkit.readers.tabular.point_sets import Entries
from expkit.readers.tabular.raw_table import Grid, Remarks, bare_names, name_columns, ragged_row
from expkit.readers.tabular.roles import find_column

_FORMAT = "MOEA Framework or Borg results"
_METRICS = re.compile(r"(# ?)?Hypervolume[ \t]+GenerationalDistance\b", re.IGNORECASE)
_HEADER = re.compile(r"(?mi)^# ?(number ?of ?(variables|objectives) ?[=:]|(variables|objectives) = ) ?\d+[ \t]*$")
_PROPERTY = re.compile(r"(?m)^//(\w[\w+. -]*=\S*)?[ \t]*$")
_NUMBERS = re.compile(r"[-+.\deE\s#]*")
_SETTING = re.compile(r"#\s*([^=:]+)[=:](.*)")
_LIMIT = re.compile(r'\b(\w+)\((?:".*",)?((?:-?\d+\.?\d*(?:E-?\d+)?,?)+)\)')
# For each kind of constraint, the number of its bounds, and by how much a value misses them. A tolerance may follow.
_MISSES: dict[str, tuple[int, Callable[..., np.ndarray]]] = {
    "Equal": (1, lambda value, bound: abs(value - bound)),
    "LessThanOrEqual": (1, lambda value, bound: value - bound),
    "GreaterThanOrEqual": (1, lambda value, bound: bound - value),
    "Between": (2, lambda value, low, high: np.maximum(low - value, value - high)),
}
# Each of these holds where another does not.
_OPPOSITES = {
    "NotEqual": "Equal",
    "GreaterThan": "LessThanOrEqual",
    "LessThan": "GreaterThanOrEqual",
    "Outside": "Between",
}
_TOLERANCE = 1e-10


@dataclass
class _Body:
    settings: dict[str, str] = field(default_factory=dict)
    # By row; an empty entry has one row without text.
    rows: list[str] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)
    entry: list[int] = field(default_factory=list)
    evaluations: dict[int, int] = field(default_factory=dict)
    is_closed: bool = True
    # Blank lines between the rows of an entry that has no count of evaluations.
    blanks: list[int] = field(default_factory=list)


def read(file: File, options: Options) -> Grid | None:
    head = file.head
    if _METRICS.match(head):
        return _metrics(file, options)
    is_signed = _has_header(head) or _has_properties(head)
    if not (is_signed or (_NUMBERS.fullmatch(head) and _ends_entries(file, options))) or not file.text:
        return None
    body = _split(file.name, file.text, is_signed=is_signed)
    if body.blanks and not body.entry[-1] and options.split_runs is not False:  # Only blank lines part the sets.
        body.entry = np.searchsorted(body.blanks, body.lines).tolist()
        body.blanks = []
        body.is_closed = True
    if not any(body.rows) and not (body.rows and _size(body, "objectives")):
        raise InputError(f"{file.name} is a result file of the MOEA Framework or Borg, but holds no points.")
    return _grid(file.name, body, options, is_signed=is_signed)


def _has_header(head: str) -> bool:
    """Anyone's table may have such a comment, but then names follow it."""
    if not (head.startswith("#") and _HEADER.search(head)):
        return False
    first = next((line.split() for line in head.split("\n")[:-1] if line.strip() and line[0] not in "#/"), ["0"])
    return any(map(_NUMBERS.fullmatch, first))


def _has_properties(head: str) -> bool:
    """Source code has lines behind `//` too, but no rows of numbers."""
    if "//" not in head or not _PROPERTY.search(head):
        return False
    rows = [line.split() for line in head.split("\n")[:-1] if line.strip() and not line.startswith(("#", "//"))]
    return head.startswith("//NFE=") or (bool(rows) and all(_NUMBERS.fullmatch(row[-1]) for row in rows[:5]))


def _ends_entries(file: File, options: Options) -> bool:
    """Whether bare `#` lines end entries, some of them empty. In a run set they would only separate runs."""
    if options.split_runs is not None or b"#" not in file.data[-64:] or (text := file.text) is None:
        return False
    if not text.rstrip().endswith("\n#") or not re.search(r"\d", text) or re.search(r"#[ \t]*\S", text):
        return False
    return options.snapshots == "all" or re.search(r"#\s+#", text) is not None


def _split(name: str, text: str, *, is_signed: bool) -> _Body:
    body = _Body()
    entry = 0
    is_open = False

    def close(line: int) -> None:
        nonlocal entry, is_open
        if body.entry[-1:] != [entry]:
            body.rows.append("")
            body.lines.append(line)
            body.entry.append(entry)
        entry = entry + 1
        is_open = False

    lines = [line.strip() for line in text.split("\n")]
    for number, line in enumerate(lines, 1):
        if line.startswith("#"):
            # The framework marks an empty entry with `//`, which only a file that was stripped of those lacks.
            if is_open or not is_signed:
                close(number)
            elif not entry and (setting := _SETTING.match(line)):
                body.settings[plain(setting[1]).removeprefix("numberof")] = setting[2].strip()
        elif line.startswith("//"):
            key, _, value = line[2:].partition("=")
            if key.strip().upper() == "NFE":
                if not re.fullmatch(r"[0-9]{1,15}(\.0*)?", value.strip()):
                    raise InputError(f"{name}, line {number}: {line[:40]!r} is no count of evaluations. Correct it.")
                if entry in body.evaluations:  # Some scripts write no `#` between entries.
                    close(number)
                body.evaluations[entry] = int(float(value))
            is_open = True
        elif line:
            is_next = body.entry[-1:] == [entry] and not body.evaluations
            if is_next and not lines[number - 2]:
                body.blanks.append(number - 1)
            body.rows.append(line)
            body.lines.append(number)
            body.entry.append(entry)
            is_open = True
    if is_open:
        body.is_closed = False
        close(text.rstrip().count("\n") + 1)
    return body


def _size(body: _Body, what: str) -> int:
    text = body.settings.get(what, "")
    return int(text) if re.fullmatch(r"[0-9]{1,4}", text) else 0


def _cells(name: str, body: _Body) -> pd.DataFrame:
    rows = [row.split() for row in body.rows]
    widths = np.array(list(map(len, rows)))
    width = int(np.bincount(widths[widths > 0]).argmax()) if widths.any() else _size(body, "objectives")
    for row in np.flatnonzero((widths > 0) & (widths != width))[:1]:
        raise ragged_row(name, body.lines[row], widths[row], f"the other lines have {width}")
    columns = bare_names(width)
    return pd.DataFrame([row or [""] * width for row in rows], columns=columns, dtype="str")


def _grid(name: str, body: _Body, options: Options, *, is_signed: bool) -> Grid:
    cells = _cells(name, body)
    lines = body.lines
    grid = Entries(
        name,
        _FORMAT,
        cells,
        lambda row: f"line {lines[row]}",
        has_header=False,
        separator=" ",
        gaps=np.array(body.entry),
        kind="fronts",
    )
    if len(body.evaluations) == body.entry[-1] + 1:
        grid.evaluations = list(body.evaluations.values())
    if body.blanks:
        grid.remarks.warn(f"{name}, line {body.blanks[0]}: a blank line was ignored. If it ends a run, write # there.")
    if not body.is_closed:
        grid.remarks.warn(f"{name}, line {lines[-1]}: no # ends the last entry, which may have been cut short.")
    if _size(body, "objectives"):
        _follow_header(grid, body, options)
    elif is_signed and cells.shape[1] > 2:
        grid.has_variables = True
    return grid


def _follow_header(grid: Entries, body: _Body, options: Options) -> None:
    variables, objectives, constraints = (_size(body, what) for what in ("variables", "objectives", "constraints"))
    width = grid.cells.shape[1]
    # Variables may be left out, and only version 5 writes constraints.
    starts = {objectives: 0, objectives + constraints: 0}
    if "version" not in body.settings or variables + objectives not in starts:
        starts[variables + objectives] = variables
    starts[variables + objectives + constraints] = variables
    if width not in starts:
        row = next(i for i, text in enumerate(body.rows) if text)
        raise InputError(
            f"{grid.where(row)}: {count(width, 'value')}, but the header states {count(variables, 'variable')}, "
            f"{count(objectives, 'objective')} and {count(constraints, 'constraint')}. Correct the header."
        )
    start = starts[width]
    end = starts[width] + objectives
    violates = _violations(grid, body, list(grid.cells.columns[end:]), options)
    if width > objectives:
        grid.remarks.note(f"{count(start, 'variable')} and {count(width - end, 'constraint')} left out")
    names = as_list(options.objectives or [])
    if len(set(names)) != objectives or len(names) != objectives or any(map(is_objective_name, names)):
        names = bare_names(objectives)
    grid.cells = grid.cells.iloc[:, start:end].set_axis(names, axis=1)
    grid.has_header = True
    numbers = CellReader(grid, options.decimal)
    grid.cells = pd.DataFrame({name: numbers.numbers(name) for name in names})
    if violates.any():
        _leave_out(grid, violates)
    for i, name in enumerate(names, 1):
        is_used = not options.objectives or name.casefold() in map(str.casefold, as_list(options.objectives))
        if is_used and "Maximize" in body.settings.get(f"objective{i}definition", "").partition("(")[0]:
            grid.cells[DIRECTION_PREFIX + name] = "true"
    if len(set(body.settings.get("directions", "").split()) - {"0"}) and options.maximize is None:
        stated = body.settings["directions"].split()
        gains = [name for name, direction in zip(names, stated, strict=False) if direction != "0"]
        raise Question(
            f"Are the maximised objectives of {grid.name} stored negated? It states the directions {' '.join(stated)}.",
            [Answer("They are negated", {"maximize": False}), Answer("They are as they stand", {"maximize": gains})],
        )
    if (problem := body.settings.get("problem")) and "{instance}" not in (options.pattern or ""):
        grid.cells["instance"] = problem


def _violations(grid: Grid, body: _Body, columns: list[str], options: Options) -> np.ndarray:
    cells = CellReader(grid, options.decimal)
    violates = np.zeros(len(grid.cells), dtype=bool)
    for i, name in enumerate(columns, 1):
        limit = _LIMIT.search(body.settings.get(f"constraint{i}definition", "Equal(0)"))
        if limit and (kind := _OPPOSITES.get(limit[1], limit[1])) in _MISSES:
            (size, miss) = _MISSES[kind]
            numbers = [*map(float, filter(None, limit[2].split(","))), _TOLERANCE]
            if len(numbers) > size:
                values = cells.numbers(name).to_numpy(float)
                misses = miss(values, *numbers[:size]) > numbers[size]
                violates |= (misses != (limit[1] in _OPPOSITES)) & ~np.isnan(values)
    return violates


def _leave_out(grid: Entries, violates: np.ndarray) -> None:
    """An infeasible point is no result. An entry without any other stays, as an empty one."""
    entry = np.asarray(grid.gaps)
    is_empty = ~np.isin(entry, entry[~violates]) & (np.diff(entry, prepend=-1) > 0)
    kept = ~violates | is_empty
    grid.cells = grid.cells.mask(pd.Series(violates), axis=0)[kept]
    grid.gaps = entry[kept]
    grid.remarks.note(
        f"{count(violates.sum(), 'infeasible point')} left out, first on {grid.locate(int(violates.argmax()))}"
    )


def _metrics(file: File, options: Options) -> Grid | None:
    """A row of indicators for each entry."""
    if file.text is None:
        return None
    first = next(line for line in file.text.split("\n") if line.strip())
    header = first.strip().lstrip("#").split()
    body = _split(file.name, file.text.replace(first, "", 1), is_signed=True)
    rows = [(line, row) for line, row in zip(body.lines, body.rows, strict=True) if row]
    for line, row in rows:
        if len(row.split()) != len(header):
            raise ragged_row(file.name, line, len(row.split()), f"the header has {len(header)}")
    cells = pd.DataFrame([row.split() for _, row in rows], columns=range(len(header)), dtype="str")
    cells = name_columns(file.name, header, cells)
    grid = Entries(file.name, "MOEA Framework metrics", cells, lambda row: f"line {rows[row][0]}", separator=" ")
    numbers = CellReader(grid, options.decimal, grid.remarks.warnings)
    grid.cells = pd.DataFrame({name: numbers.numbers(name) for name in cells})
    grid.cells[DIRECTION_PREFIX + header[0]] = "true"
    grid.gaps = np.arange(len(rows))
    grid.kind = "runs"
    grid.alternatives["traces"] = _as_trace
    return grid


def _as_trace(grid: Grid, options: Options) -> Grid:
    """Asked for traces, the rows of a metrics file are the course of one run."""
    hypervolume = grid.cells.columns[0]
    named = as_list((options.columns or {}).get("best", hypervolume))
    shown = find_column(grid, named[0], "columns") if named else hypervolume
    cells = pd.DataFrame({"time": grid.cells.index + 1, shown: grid.cells[shown]})
    cells[DIRECTION_PREFIX + "best"] = str(shown == hypervolume)
    return Grid(
        grid.name,
        f"{grid.format} ({shown} by snapshot)",
        cells,
        grid.locate,
        remarks=Remarks([f"not read: {listing(name for name in measures(grid.cells) if name != shown)}"]),
        from_path=grid.from_path,
        kind="traces",
    )
