"""What `expkit run` is given -> configurations, instances and a function."""

import csv
import importlib
import io
import re
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from expkit._core.errors import InputError
from expkit._core.text import listing
from expkit.experiment.calls import describe
from expkit.readers.formats.excel import sheets
from expkit.readers.sources import File, Walk, files_of, is_workbook
from expkit.readers.tabular.cells import CellReader
from expkit.readers.tabular.raw_table import ROW_NAMES, Grid, name_columns

_WHOLE = re.compile(r"[-+]?(0|[1-9][0-9]{0,17})")
_DECIMAL = re.compile(r"[-+]?([0-9]+\.[0-9]*|\.[0-9]+|[0-9]+(?=e))(e[-+]?[0-9]+)?", re.IGNORECASE)
_COMMA = r"[-+]?[0-9]*,[0-9]+([eE][-+]?[0-9]+)?"


def read_configurations(path: Path, *, flags: bool) -> pd.DataFrame:
    """Each cell keeps its own type. With `flags`, true and false are booleans; a program gets them as written."""
    grid = _grid(path)
    columns = {}
    for name, cells in grid.cells.items():
        if name.casefold() == "algorithm" or (name == ROW_NAMES and not cells.str.isdigit().all()):
            columns["algorithm"] = cells
        elif name != ROW_NAMES:
            columns[name] = pd.Series([_value(cell, flags) for cell in _with_points(grid, name)], cells.index, object)
    return pd.DataFrame(columns)


def instance_paths(sources: Sequence[str]) -> list[Path]:
    return list(dict.fromkeys(path for source in sources for path in files_of(source)))


def import_function(name: str) -> Any:
    """`module:function`, from the current folder or an installed package; or `path/file.py:function`."""
    module, _, function = name.rpartition(":")
    if not module or not function:
        raise InputError(f"--function is {name!r}. Write it as module:function, such as solver:solve.")
    folder = Path.cwd()
    if module.endswith(".py"):
        folder, module = Path(module).resolve().parent, Path(module).stem
    sys.path.insert(0, str(folder))
    try:
        return getattr(importlib.import_module(module), function)
    except Exception as error:
        raise InputError(f"{name} cannot be imported: {describe(error)}") from None


def _grid(path: Path) -> Grid:
    """The first row is the header. The readers of results look for it above numbers, and here there may be none."""
    file = next(iter(Walk([path], None, hashes=False)), File(str(path), b"", True))
    separator = None
    if is_workbook(file.data):
        table = next(iter(sheets(file, None).values()))
    elif file.text is None:
        raise InputError(f"{path} is neither a text table nor an xlsx workbook.")
    else:
        separator = max(",;\t", key=file.text.lstrip().partition("\n")[0].count)
        try:
            table = list(csv.reader(io.StringIO(file.text), delimiter=separator, skipinitialspace=True, strict=True))
        except csv.Error as error:
            raise InputError(f"{path} cannot be read as CSV: {error}.") from None
    rows = {line: [cell.strip() for cell in row] for line, row in enumerate(table, 1) if "".join(row).strip()}
    advice = "The first row names the parameters, and each row below it is a configuration."
    if len(rows) < 2:
        raise InputError(f"{path} holds no configuration. {advice}")
    header = rows.pop(min(rows))
    for line, row in rows.items():
        if len(row) != len(header) or any(cell and not name for name, cell in zip(header[1:], row[1:], strict=True)):
            raise InputError(f"{path}, row {line} does not match the header {listing(filter(None, header))}. {advice}")
    cells = name_columns(str(path), header, pd.DataFrame(list(rows.values()), list(rows), dtype="str"))
    return Grid(str(path), "configurations", cells, lambda line: f"row {line}", separator=separator)


def _with_points(grid: Grid, name: str) -> pd.Series:
    cells = grid.cells[name]
    commas = cells.str.fullmatch(_COMMA)
    if grid.separator not in (";", "\t") or not commas.any():
        return cells
    CellReader(replace(grid, cells=grid.cells[commas]), None, []).numbers(name)  # Refuses what may be thousands.
    return cells.mask(commas, cells.str.replace(",", "."))


def _value(cell: str, flags: bool) -> object:
    if cell in ("", "NA"):
        return None
    if flags and cell.lower() in ("true", "false"):
        return cell.lower() == "true"
    if _WHOLE.fullmatch(cell):
        return int(cell)
    return float(cell) if _DECIMAL.fullmatch(cell) else cell
