"""Sources -> a table, with an account of how it was read."""

import logging
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import pandas as pd

from expkit._core.errors import InputError
from expkit._core.status import with_statuses
from expkit._core.tables import Kind
from expkit._core.text import count, listing
from expkit.readers import registry, side_table
from expkit.readers.combine import combine
from expkit.readers.formats import jmetal, jmetal_indicators, moea
from expkit.readers.names import settle_names
from expkit.readers.options import Options, applies
from expkit.readers.repeats import without_copies
from expkit.readers.shelf import Shelf
from expkit.readers.sources import File, Input, Walk, is_workbook
from expkit.readers.tabular import entries, frames
from expkit.readers.tabular.directions import with_direction, with_former_direction, with_trace_direction
from expkit.readers.tabular.normalize import empty_run, guess_kind, shape
from expkit.readers.tabular.raw_table import Grid
from expkit.readers.tabular.roles import Roles, roles_in_path
from expkit.readers.tabular.runtimes import with_runtimes

Source: TypeAlias = str | os.PathLike[str] | pd.DataFrame

# Each input is logged here, which is how an exported notebook learns what its cells read.
input_log = logging.getLogger("expkit.inputs")
_EMPTY = "empty file"
_MATLAB = (
    "MATLAB's .mat files, such as PlatEMO's, cannot be read. Save each run's objectives as text, as with "
    "writematrix(result{end}.objs, 'FUN1.csv'), in folders data/<algorithm>/<problem>."
)
# Files with the same columns are of one kind, and few folders hold more sorts of table than this.
_MOST_SORTS = 20


@dataclass(frozen=True)
class FileAccount:
    name: str
    format: str
    rows: int
    roles: Roles
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Reading:
    table: pd.DataFrame
    kind: Kind
    options: Options
    inputs: tuple[Input, ...]
    files: tuple[FileAccount, ...]
    warnings: tuple[str, ...]
    # What the files did not state but the reader was sure of, such as a role or a time limit.
    inferences: tuple[str, ...] = ()


@dataclass(frozen=True)
class Parsed:
    """Files split into cells. Their columns can be offered to the user even if their roles are unclear."""

    grids: tuple[Grid, ...]
    inputs: tuple[Input, ...]
    warnings: tuple[str, ...]

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for grid in self.grids for name in grid.cells))


def read(sources: Sequence[Source], kind: Kind | None, options: Options) -> Reading:
    return interpret(parse(sources, options), kind, options)


def parse(sources: Sequence[Source], options: Options, *, hashes: bool = True) -> Parsed:
    """Without `hashes` the files on disk are not recorded, which saves a fifth of the time."""
    sources = [item for source in sources for item in (source if isinstance(source, list | tuple) else [source])]
    if not sources:
        raise InputError("There is nothing to read. Give a file, folder, archive, glob or DataFrame.")
    for source in sources:
        if not isinstance(source, str | os.PathLike | pd.DataFrame):
            raise InputError(f"A source is a path, glob or DataFrame, not {type(source).__name__}.")
    grids: list[Grid] = []
    inputs: list[Input] = []
    passed_over: list[str] = []
    advice = ""
    if paths := [source for source in sources if not isinstance(source, pd.DataFrame)]:
        walk = Walk(paths, options.encoding, hashes=hashes or input_log.isEnabledFor(logging.DEBUG))
        shelf = Shelf(walk)
        # With a pattern, the user says what the layout is.
        grids += [] if options.pattern else registry.read_layouts(shelf, options)
        for file in shelf:
            from_path = roles_in_path(shelf.path(file), options.pattern) if options.pattern else {}
            fits = from_path is not None
            grid = registry.read_file(file, options) if fits else None
            if not grid and "run" in (from_path or {}) and _is_blank(file):
                grid = Grid(file.name, _EMPTY, pd.DataFrame(), str)
            if grid:
                grids.append(replace(grid, from_path=from_path or {}))
            elif file.named:
                raise InputError(_why_not(file) if fits else f"{file.name} does not fit pattern={options.pattern!r}.")
            else:
                passed_over.append(file.name if file.data.strip() else f"{file.name} (empty)")
                advice = _MATLAB if _is_matlab(file) else advice
            file.release()
        inputs += walk.inputs
    for frame in (source for source in sources if isinstance(source, pd.DataFrame)):
        grid, record = frames.read(frame)
        grids.append(grid)
        inputs.append(record)
    grids = [jmetal_indicators.from_summary(grid, options) for grid in grids]
    reason = (
        "in no known format" if options.pattern is None else f"not result files that fit pattern={options.pattern!r}"
    )
    if all(grid.format == _EMPTY for grid in grids):
        passed_over += [f"{grid.name} (empty)" for grid in grids]
        seen = f"Files seen, {reason}: {listing(passed_over)}." if passed_over else "There are no files."
        raise InputError(f"Nothing could be read. {seen} {advice or registry.accepted()}")
    skipped = f"Passed over {count(len(passed_over), 'file')}, {reason}: {listing(passed_over)}. {advice}"
    warnings = [skipped.strip()] * bool(passed_over)
    warnings += [warning for grid in grids for warning in grid.warnings]
    for record in inputs:
        input_log.debug("read %s", record.name, extra={"input": record})
    return Parsed(tuple(grids), tuple(inputs), tuple(warnings))


def likely_kind(parsed: Parsed, options: Options) -> Kind:
    if mixture := _mixture(parsed, options):
        raise InputError(mixture)
    # The last snapshot of a single run leaves nothing to analyse.
    if _are_metrics(parsed) and (options.snapshots == "all" or (options.snapshots and len(parsed.grids) == 1)):
        return "traces"
    return guess_kind(next(grid for grid in parsed.grids if grid.format != _EMPTY), options)


def _are_metrics(parsed: Parsed) -> bool:
    return all(isinstance(grid, moea.Metrics) for grid in parsed.grids)


def _mixture(parsed: Parsed, options: Options) -> str | None:
    """What to say of files that hold different kinds of table."""
    sorts: dict[object, list[Grid]] = {}
    for grid in parsed.grids:
        if not grid.cells.empty:
            sorts.setdefault((grid.kind, frozenset(str(name).casefold() for name in grid.cells)), []).append(grid)
    names: dict[Kind, list[str]] = {}
    for grids in list(sorts.values())[:_MOST_SORTS] if len(sorts) > 1 else ():
        names.setdefault(guess_kind(grids[0], options), []).extend(grid.name for grid in grids)
    if len(names) < 2:
        return None
    found = "; ".join(f"{kind} in {listing(files, most=3)}" for kind, files in names.items())
    return f"The files seem to hold different kinds of table: {found}. Read one kind at a time, by name or with a glob."


def interpret(parsed: Parsed, kind: Kind | None, options: Options) -> Reading:
    if kind is None:
        return _interpret(parsed, likely_kind(parsed, options), options)
    if kind == "runs":
        parsed = _with_summaries(parsed, options)
    if not (mixture := _mixture(parsed, options)):
        return _interpret(parsed, kind, options)
    try:
        return _interpret(
            replace(parsed, warnings=(*parsed.warnings, f"{mixture} All were read as {kind}.")), kind, options
        )
    except InputError as error:
        raise InputError(f"{error} {mixture}") from None


def _with_summaries(parsed: Parsed, options: Options) -> Parsed:
    """Each jMetal study gives way to its summary, and so do the doubts about it."""
    grids, warnings = list(parsed.grids), list(parsed.warnings)
    for i, study in enumerate(parsed.grids):
        if (summary := jmetal.as_runs(study, options)) is not study:
            grids[i], warnings = summary, [each for each in warnings if each not in study.warnings] + summary.warnings
    return Parsed(tuple(grids), parsed.inputs, tuple(warnings))


def _interpret(parsed: Parsed, kind: Kind, options: Options) -> Reading:
    if kind == "traces" and _are_metrics(parsed) and options.snapshots is not False:
        parsed = replace(parsed, grids=tuple(moea.as_trace(grid, options) for grid in parsed.grids))
        options = replace(options, snapshots=None)
    if idle := [name for name in options.given() if not applies(name, kind)]:
        raise InputError(f"{idle[0]}= does not apply to {kind}. Leave it out, or read the data as another kind.")
    has_sets = any(entries.has_entries(grid, kind) or grid.format == jmetal.STUDY for grid in parsed.grids)
    if options.snapshots is not None and not has_sets:
        raise InputError(
            "snapshots= applies to run sets and to files of jMetal, the MOEA Framework and Borg. Leave it out."
        )
    warnings = list(parsed.warnings)
    grids = [replace(grid, cells=grid.cells.copy(deep=False), notes=list(grid.notes)) for grid in parsed.grids]
    if kind != "fronts" and (blank := [grid.name for grid in grids if grid.format == _EMPTY]):
        warnings.append(f"Passed over {count(len(blank), 'empty file')}: {listing(blank)}.")
        grids = [grid for grid in grids if grid.format != _EMPTY]
    takes_empty_runs = kind == "fronts" and not all(grid.cells.empty for grid in grids)
    shaped = {
        i: shape(grid, kind, options, warnings)
        for i, grid in enumerate(grids)
        if not (grid.cells.empty and (grid.format == _EMPTY or (takes_empty_runs and "run" in grid.from_path)))
    }
    parts = [shaped.get(i) or empty_run(grid, next(iter(shaped.values()))) for i, grid in enumerate(grids)]
    notes: list[str] = []
    parts = without_copies(parts, kind, notes)
    table, marks = combine(parts, kind, options, notes, warnings)
    table = settle_names(with_statuses(table, options.statuses), options.names, notes)
    inputs, own = parsed.inputs, list(table.columns)
    if options.instances is not None:
        table, side_inputs = with_instances(table, kind, options, warnings)
        inputs += side_inputs
    is_settled = all(grid.typed for grid in grids) and options.cutoff is None and not options.columns
    if kind == "traces" and not any(grid.typed for grid in grids):
        table = with_trace_direction(table, parts, notes)
    if kind == "runs" and not is_settled:
        is_wide = all(part.is_wide for part in parts)
        table = with_former_direction(table, parts, "value" if is_wide else "time", notes)
        if not (options.cutoff or marks or any(grid.typed for grid in grids)):
            table = with_direction(table, grids, notes)
        table = with_runtimes(table, own, marks, options, notes, warnings, is_wide=is_wide)
    parts[0].grid.notes += notes
    files = tuple(
        FileAccount(part.grid.name, part.grid.format, len(part.grid.cells), part.roles, tuple(part.grid.notes))
        for part in parts
    )
    return Reading(table, kind, options, inputs, files, tuple(dict.fromkeys(warnings)), tuple(notes))


def with_instances(
    table: pd.DataFrame, kind: Kind, options: Options, warnings: list[str]
) -> tuple[pd.DataFrame, tuple[Input, ...]]:
    """The table with the columns of the side table, and the record of that one."""
    side = parse([options.instances], Options(decimal=options.decimal, encoding=options.encoding))
    if len(side.grids) != 1:
        raise InputError(f"instances= takes one table, not {listing(grid.name for grid in side.grids)}.")
    warnings += side.warnings
    return side_table.join(table, kind, side.grids[0], options, warnings), side.inputs


def _is_blank(file: File) -> bool:
    return not file.data.strip() or (file.text is not None and not re.search(r"(?m)^[ \t]*[^#\s]", file.text))


def _is_matlab(file: File) -> bool:
    return re.match(r"MATLAB \d\.\d MAT-file", file.head) is not None


def _why_not(file: File) -> str:
    if _is_matlab(file):
        return f"{file.name}: {_MATLAB}"
    if not file.data.strip():
        return f"{file.name} is empty."
    if is_workbook(file.data):
        return f"{file.name} is a workbook, but no table was found in it. A table is a header above rows with numbers."
    if file.text is None:
        seen = "is not text in UTF-8, UTF-16 or Windows-1252 (name another with encoding=)"
    else:
        seen = f"starts with {file.text.lstrip()[:60]!r}, and no header row above rows with numbers was found"
    return f"{file.name} is in no known format: it {seen}. {registry.accepted()}"
