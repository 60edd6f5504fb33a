"""What `expkit run` is given -> configurations, instances and a function."""

import importlib
import re
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from expkit.errors import InputError
from expkit.experiment.calls import describe
from expkit.readers.cells import Cells
from expkit.readers.grid import ROW_NAMES, Grid
from expkit.readers.options import Options
from expkit.readers.reading import parse
from expkit.readers.sources import files_of

_WHOLE = re.compile(r"[-+]?(0|[1-9][0-9]{0,17})")
_DECIMAL = re.compile(r"[-+]?([0-9]+\.[0-9]*|\.[0-9]+|[0-9]+(?=e))(e[-+]?[0-9]+)?", re.IGNORECASE)
_COMMA = r"[-+]?[0-9]*,[0-9]+([eE][-+]?[0-9]+)?"


def read_configurations(path: Path, *, flags: bool) -> pd.DataFrame:
    """Each cell keeps its own type. With `flags`, true and false are booleans; a program gets them as written."""
    grids = parse([path], Options(), hashes=False).grids
    if len(grids) != 1 or not grids[0].has_header:
        raise InputError(f"{path} should be one table: the parameters' names above a row for each configuration.")
    grid = grids[0]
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


def _with_points(grid: Grid, name: str) -> pd.Series:
    cells = grid.cells[name]
    commas = cells.str.fullmatch(_COMMA)
    if grid.separator not in (";", "\t", " ") or not commas.any():
        return cells
    Cells(replace(grid, cells=grid.cells[commas]), None, []).numbers(name)  # Refuses what may be thousands.
    return cells.mask(commas, cells.str.replace(",", "."))


def _value(cell: str, flags: bool) -> object:
    if cell in ("", "NA"):
        return None
    if flags and cell.lower() in ("true", "false"):
        return cell.lower() == "true"
    return int(cell) if _WHOLE.fullmatch(cell) else float(cell) if _DECIMAL.fullmatch(cell) else cell
