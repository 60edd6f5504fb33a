"""jMetal's quality indicators -> a runs table with a column and a direction for each."""

from collections.abc import Callable, Mapping, Sequence

import pandas as pd

from expkit._core.errors import InputError
from expkit._core.tables import DIRECTION_PREFIX, KEYS, RESERVED
from expkit._core.text import count, listing
from expkit._core.vocabulary import plain
from expkit.readers.formats import text
from expkit.readers.options import Options
from expkit.readers.sources import File
from expkit.readers.tabular import frames
from expkit.readers.tabular.cells import Cells
from expkit.readers.tabular.raw_table import Grid

_COLUMNS = ("algorithm", "problem", "executionid", "indicatorname", "indicatorvalue")
# NHV is one less the ratio to the reference front's hypervolume, so smaller is better.
_SMALLER = "ep epsilon gd igd igdplus nhv sp spread gspread gs er errorratio ahd time fitness"
_LARGER = "hv hypervolume"
_MAXIMISED = dict.fromkeys(_SMALLER.split(), False) | dict.fromkeys(_LARGER.split(), True)


def is_indicator(name: str) -> bool:
    return "." not in name and plain(name) in _MAXIMISED


def from_summary(grid: Grid, options: Options) -> Grid:
    """The runs of a QualityIndicatorSummary, in whichever format it was saved. Any other grid stays as it is."""
    if grid.cells.shape[1] < len(_COLUMNS) or grid.typed is not None or grid.cells.empty:
        return grid
    names = {plain(str(name)): name for name in grid.cells}
    if not set(_COLUMNS) <= set(names):
        return grid
    algorithm, problem, run, indicator, value = (names.pop(name) for name in _COLUMNS)
    cells = Cells(grid, options.decimal, grid.warnings)
    values = pd.DataFrame(
        {
            "algorithm": cells.labels([algorithm], "algorithm"),
            "instance": cells.labels([problem], "instance"),
            "run": cells.run_labels([run]),
            "indicator": cells.labels([indicator], "indicator"),
            "value": cells.numbers(value),
        }
    )
    runs = _runs(grid.name, values, grid.where, options)
    runs.notes += grid.notes
    runs.warnings += grid.warnings
    if names:
        runs.warnings.append(
            f"{grid.name}: {listing(names.values())} is no part of jMetal's summary, and was left out."
        )
    runs.from_path = grid.from_path
    return runs


def from_files(name: str, files: Sequence[tuple[File, Mapping[str, str]]], options: Options) -> Grid:
    """Files such as `HV` with a line for each run, each given with its algorithm and instance."""
    parts, places = [], []
    for file, keys in files:
        grid = text.read(file, options)
        if grid is None or grid.has_header or grid.cells.shape[1] != 1:
            raise InputError(f"{file.name} is named like an indicator of jMetal, but does not hold one number a line.")
        values = Cells(grid, options.decimal, []).numbers("f1").to_numpy()
        parts.append(pd.DataFrame({**keys, "run": range(len(values)), "value": values}))
        parts[-1]["indicator"] = file.name.rpartition("/")[2]
        places += [f"{file.name}, line {record + 1}" for record in grid.cells.index]
        file.release()
    return _runs(name, pd.concat(parts, ignore_index=True), places.__getitem__, options)


def _runs(name: str, values: pd.DataFrame, where: Callable[[int], str], options: Options) -> Grid:
    keys = list(KEYS)
    distinct = values.drop_duplicates()
    if (again := distinct.duplicated([*keys, "indicator"])).any():
        row = distinct.loc[again.idxmax()]
        raise InputError(
            f"{where(again.idxmax())}: run {row['run']} of {row['algorithm']!r} on {row['instance']!r} has a second, "
            f"different value of {row['indicator']!r}. Remove one of them."
        )
    indicators = list(distinct["indicator"].unique())
    if taken := [each for each in indicators if each in KEYS + RESERVED or each.startswith(DIRECTION_PREFIX)]:
        raise InputError(f"{name}: an indicator cannot be called {taken[0]!r}. Rename it.")
    by_run = distinct.pivot(index=keys, columns="indicator", values="value")[indicators].rename_axis(columns=None)
    table = distinct[keys].drop_duplicates().join(by_run.astype(float), on=keys).reset_index(drop=True)
    known = {each: _MAXIMISED[plain(each)] for each in indicators if plain(each) in _MAXIMISED}
    flags = {DIRECTION_PREFIX + each: is_up for each, is_up in known.items()}
    grid = frames.settled(name, "jMetal indicators", "runs", table.assign(**flags))
    if repeats := len(values) - len(distinct):
        grid.notes.append(f"{count(repeats, 'repeated row')} counted once")
    if (lacking := table[indicators].isna()).any(axis=None):
        row = table.loc[lacking.any(axis=1).idxmax()]
        grid.warnings.append(
            f"{name} has no {listing(lacking.columns[lacking.any()])} for {count(lacking.any(axis=1).sum(), 'run')}, "
            f"such as run {row['run']} of {row['algorithm']!r} on {row['instance']!r}. Is it incomplete?"
        )
    if options.maximize is None and (unknown := [each for each in indicators if each not in known]):
        grid.notes.append(f"jMetal defines no direction for {listing(unknown)}; maximize= states it")
    return grid
