"""Reading a saved design, and a filled-in run sheet as a runs table."""

import os
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from expkit._core.errors import InputError, InputWarning
from expkit._core.tables import UNNAMED
from expkit._core.text import count, listing
from expkit.doe.designs.design import Design, RunSheet, as_read
from expkit.doe.designs.factors import Factor, expected, natural
from expkit.doe.designs.io import read_stored
from expkit.readers.options import Options
from expkit.readers.pipeline import parse
from expkit.readers.tabular.cells import CellReader
from expkit.readers.tabular.raw_table import Grid

# A spreadsheet saves CSV with the digits that it shows, which may be as few as six.
_SHOWN_DIGITS = 1e-5
_PLACES = ("order", "point", "run")


def read_design(path: str | os.PathLike[str]) -> Design:
    """The design that `Design.save` wrote, or that of a saved run sheet, given the sheet's path."""
    return Design(*read_stored(path)[0])


def read_sheet(
    path: str | os.PathLike[str],
    *,
    design: RunSheet | Design | str | os.PathLike[str] | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """A filled-in run sheet as a runs table, in run order. Warnings tell of edited settings and missing results.

    The design is read from beside the sheet, unless `design` gives it or its path.
    """
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"read_sheet takes the path of a CSV or xlsx file, not {type(path).__name__}.")
    parsed = parse([path], Options(decimal=decimal, sheet=sheet, encoding=encoding), hashes=False)
    if len(parsed.grids) > 1:
        raise InputError(f"read_sheet takes one sheet, not {listing(grid.name for grid in parsed.grids)}.")
    plan, responses, replicates = _plan(path if design is None else design)
    doubts = list(parsed.warnings)
    grid = _named(parsed.grids[0], [*_PLACES, *plan.factors], [*responses, "seed", "instance", "algorithm"])
    is_run = (grid.cells[[*_PLACES[1:], *plan.factors]] != "").any(axis=1)
    if not is_run.all():
        doubts.append(f"{grid.name}: passed over {_rows(grid, ~is_run)}, without a point or settings.")
        grid = replace(grid, cells=grid.cells[is_run])
    if grid.cells.empty:
        raise InputError(f"{grid.name} has a header, but no runs.")
    cells = CellReader(grid, decimal, doubts)
    places = _places(grid, cells, len(plan), replicates, doubts)
    settings = _settings(grid, cells, plan, places["point"], doubts)
    measured = {name: cells.numbers(name).astype(float) for name in responses if name in grid.cells}
    doubts += _unfilled(grid, responses, measured)
    keys = {"algorithm": "point " + places["point"].astype("str"), "instance": UNNAMED}
    keys |= {name: cells.labels([name], name) for name in keys if name in grid.cells}
    columns = keys | {"run": places["run"], "order": places["order"]} | settings | measured
    columns |= {name: _added(cells, name) for name in grid.cells if name not in (*columns, "point")}
    for doubt in doubts:
        warnings.warn(doubt, InputWarning, stacklevel=2)
    return pd.DataFrame(columns).sort_values("order", kind="stable", ignore_index=True)


def _plan(source: RunSheet | Design | str | os.PathLike[str]) -> tuple[Design, Sequence[str], int]:
    """The design, its responses and its replicates, as far as they are known."""
    if isinstance(source, RunSheet):
        return source.design, source.responses, source.replicates
    if isinstance(source, Design):
        return source, (), 0
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"design= is a design, a run sheet or the path of a saved one, not {type(source).__name__}.")
    stored, responses, replicates = read_stored(source)
    return Design(*stored), responses, replicates


def _loose(text: str) -> str:
    return as_read(text.removeprefix("'")).casefold().replace("_", " ").replace("−", "-")


def _number(text: str) -> object:
    try:
        return float(_loose(text).replace(",", "."))
    except ValueError:
        return text


def _match(text: str, known: Iterable[str], forms: Sequence[Callable[[str], object]]) -> str | None:
    """The one known text that agrees with this one in the strictest of the forms."""
    for form in forms:
        if alike := [each for each in known if form(each) == form(text)]:
            return alike[0] if len(alike) == 1 else None
    return None


# A CSV sheet has an apostrophe before what a spreadsheet would take for a formula.
_FORMS: tuple[Callable[[str], object], ...] = (as_read, lambda text: as_read(text.removeprefix("'")), _loose)


def _named(grid: Grid, needed: list[str], optional: list[str]) -> Grid:
    """With the plan's spelling of each name."""
    names: dict[str, str] = {}
    for forms in (_FORMS[:1], _FORMS):
        for column in (column for column in grid.cells if column not in names):
            if name := _match(column, [each for each in (*needed, *optional) if each not in names.values()], forms):
                names[column] = name
    if missing := [name for name in needed if name not in names.values()]:
        raise InputError(
            f"{grid.name} has no column {listing(missing)}. Its columns are {listing(grid.cells)}. Restore the "
            "header, or check that the design is this sheet's."
        )
    return replace(grid, cells=grid.cells.rename(columns=names))


def _places(grid: Grid, cells: CellReader, points: int, replicates: int, doubts: list[str]) -> pd.DataFrame:
    places = pd.DataFrame({name: cells.numbers(name) for name in _PLACES})
    for name, values in places.items():
        most = points if name == "point" else 10**9
        wanted = f"one of the design's points, 1 to {points:,}" if name == "point" else "a whole number, 1 or more"
        cells.refuse(~values.between(1, most) | (values % 1 != 0), str(name), f"expected {wanted}")
    places = places.astype(int)
    # One row may be run on several instances.
    runs = places[["point", "run"]].assign(instance=grid.cells.get("instance", ""))
    if (twice := runs.duplicated()).any():
        point, run, _ = runs[twice].iloc[0]
        raise InputError(
            f"{grid.where(twice.idxmax())}: run {run} of point {point} is there twice. Remove the row, or give it a "
            "new number under run."
        )
    planned = runs[runs["run"] <= replicates].drop_duplicates(["point", "run"])
    if lost := points * replicates - len(planned):
        doubts.append(f"{grid.name} lacks {lost:,} of the {points * replicates:,} planned runs.")
    return places


def _settings(
    grid: Grid, cells: CellReader, design: Design, points: pd.Series, doubts: list[str]
) -> dict[str, pd.Series]:
    """The factors as they were run."""
    rows = points.to_numpy() - 1
    planned = design.to_frame().iloc[rows].set_axis(points.index)
    found = {}
    edits = []
    for name, factor in design.factors.items():
        plan = planned[name]
        if factor.levels:
            codes = _level_codes(grid, cells, name, factor)
            is_edited = ~np.isclose(codes, design.coded[name].to_numpy()[rows])
            values = natural({name: factor}, pd.DataFrame({name: codes}, points.index))[name]
        else:
            values = cells.numbers(name)
            codes = factor.encode(values)
            wanted = f"expected {expected(factor, 'the number')} that was run"
            cells.refuse(pd.Series(~np.isfinite(codes), index=points.index), name, wanted)
            is_near = np.isclose(values, plan, rtol=0 if factor.integer else _SHOWN_DIGITS, atol=0)
            is_edited = ~(is_near & np.isclose(codes, factor.encode(plan), rtol=0, atol=1e-3))
            values = values.astype(float).where(is_edited, plan)
            values = values.astype(np.int64) if factor.integer and (values % 1 == 0).all() else values
        found[name] = values
        edits += [(row, f"{name} is {values[row]}, not {plan[row]}") for row in points.index[is_edited]]
    if edits:
        shown = "; ".join(f"{grid.locate(row)}: {text}" for row, text in sorted(edits)[:5])
        more = f"; and {len(edits) - 5:,} more" if len(edits) > 5 else ""
        doubts.append(f"{grid.name}: kept as really run, {count(len(edits), 'edited setting')} ({shown}{more}).")
    return found


def _level_codes(grid: Grid, cells: CellReader, name: str, factor: Factor) -> np.ndarray:
    codes = dict(zip(map(str, factor.levels), factor.coded_levels, strict=True))
    column = grid.cells[name]
    levels = column.map({text: _match(text, codes, (*_FORMS, _number)) for text in column.unique()})
    cells.refuse(levels.isna(), name, f"expected one of {listing(factor.levels)}")
    return levels.map(codes).to_numpy(float)


def _unfilled(grid: Grid, responses: Sequence[str], measured: dict[str, pd.Series]) -> list[str]:
    doubts = [f"{grid.name} has no column for the response {name!r}." for name in responses if name not in measured]
    for name, values in measured.items():
        if (empty := values.isna()).any():
            rows = _rows(grid, empty)
            doubts.append(
                f"{grid.name}: {name!r} is not filled in for {empty.sum():,} of {len(values):,} runs ({rows})."
            )
    return doubts


def _added(cells: CellReader, name: str) -> pd.Series:
    """A column of remarks may hold a few numbers."""
    try:
        return cells.run_labels([name]) if name == "seed" else cells.inferred(name)
    except InputError as error:
        cells.warnings.append(f"{str(error).partition(', expected')[0].removesuffix('.')}. It was kept as text.")
        return cells.text(name)


def _rows(grid: Grid, chosen: pd.Series) -> str:
    """`line 2, 5 and 7`."""
    first, *others = map(grid.locate, chosen.index[chosen][:6])
    more = [f"{chosen.sum() - 6:,} more"] if chosen.sum() > 6 else []
    return listing([first, *(place.rpartition(" ")[2] for place in others), *more], quote=False)
