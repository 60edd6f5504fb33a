"""A DataFrame as a source."""

import hashlib
from collections.abc import Callable

import pandas as pd

from expkit._core.errors import InputError
from expkit._core.tables import Kind, is_number_column
from expkit.readers.formats import optuna
from expkit.readers.sources import Input
from expkit.readers.tabular.raw_table import ROW_NAMES, Grid, name_columns

NAME = "DataFrame"


def settled(name: str, format: str, kind: Kind, table: pd.DataFrame) -> Grid:
    """The grid of a format that fixes roles and types itself. `table` is of that kind, with all three keys."""

    def typed(asked: Kind) -> pd.DataFrame:
        if asked != kind:
            raise InputError(f"{name} holds {kind}, not {asked}: it is in the format {format!r}. Read it as {kind}.")
        return table.copy(deep=False)

    return Grid(name, format, table, lambda row: f"row {row + 1}", typed=typed, kind=kind)


def read(frame: pd.DataFrame) -> tuple[Grid, Input]:
    labels = frame.index
    grid, header = _grid(NAME, NAME, frame, lambda record: f"row {labels[record]}")
    digest = hashlib.sha256(repr(header).encode())
    if not grid.cells.empty:
        digest.update(pd.util.hash_pandas_object(grid.cells, index=False).to_numpy().tobytes())
    size = int(grid.cells.memory_usage(index=False).sum())
    return optuna.recognised(grid, is_file=False), Input(NAME, size, digest.hexdigest())


def stored(name: str, format: str, frame: pd.DataFrame) -> Grid:
    """The grid of a file that holds a DataFrame, whose roles are still open."""
    return optuna.recognised(_grid(name, format, frame, lambda record: f"row {record + 1}")[0])


def _grid(source: str, format: str, frame: pd.DataFrame, locate: Callable[[int], str]) -> tuple[Grid, list[str]]:
    """With the header as it was."""
    if frame.columns.nlevels == 2 and ("number", "") in frame.columns:  # Optuna's multi_index=True.
        frame = frame.set_axis(["_".join(filter(None, map(str, parts))) for parts in frame.columns], axis=1)
    labels = frame.index
    has_labels = any(labels.names) or not pd.api.types.is_numeric_dtype(labels.dtype)
    if any(name in frame.columns for name in labels.names):
        others = [name for name in labels.names if name is not None and name not in frame.columns]
        frame = frame.reset_index(others).reset_index(drop=True)
    else:
        frame = frame.reset_index(drop=not has_labels, allow_duplicates=True)
    # "Unnamed: 0" is what pandas.read_csv calls an empty header cell.
    header = ["" if name == "Unnamed: 0" else str(name) for name in frame.columns]
    if has_labels and labels.names == [None]:
        header[0] = ROW_NAMES
    columns = {
        position: column if is_number_column(column) else column.astype("str").fillna("").str.strip()
        for position, (_, column) in enumerate(frame.items())
    }
    cells = name_columns(source, header, pd.DataFrame(columns, copy=False))
    cells = cells[~(cells.isna() | (cells == "")).all(axis=1)]
    grid = Grid(source, format, cells, locate)
    grid.originals = {
        cells.columns.get_loc(name): column
        for name, (_, column) in zip(header, frame.items(), strict=True)
        if name in cells and column.dtype == object
    }
    categories = (name for name, kind in zip(header, frame.dtypes, strict=True) if kind == "category")
    # A parameter's levels may be both words and numbers.
    levels = (name for name in cells if name.startswith("params_") and not is_number_column(cells[name]))
    grid.text_columns = frozenset([*categories, *levels])
    return grid, header
