"""Words such as TIMEOUT in place of a time."""

import numpy as np
import pandas as pd

from expkit._core.status import Ending, ending_of
from expkit._core.vocabulary import is_measure_name, is_runtime_name, is_status_name
from expkit.errors import InputError
from expkit.readers.cells import NO_RESULT
from expkit.readers.grid import Grid
from expkit.readers.header import is_number
from expkit.readers.options import Options
from expkit.readers.roles import Roles, find_column
from expkit.tables import CLOCKS, as_list, is_number_column

_BOUND = r"^(>=?|≥)\s*"
# Column name -> the ending that each of its cells tells.
Marks = dict[str, np.ndarray]


def take_marks(grid: Grid, roles: Roles, options: Options) -> Marks:
    """Take words such as TIMEOUT out of the columns that may hold times. `>3600` leaves its number."""
    if options.cutoff and len(grid.cells.columns) == 1 and ending_of(first := grid.cells.columns[0]) > Ending.UNSOLVED:
        raise InputError(f"{grid.name} starts with {first!r}, which may be a run or a header. Add the header 'time'.")
    names, are_times = _candidates(grid, roles, options)
    found = {name: _split(grid.cells[name]) for name in names if not is_number_column(grid.cells[name])}
    split = {name: each for name, each in found.items() if each is not None}
    # Costs may have an "error" among them too; only a timeout beside numbers speaks of runtimes.
    if not are_times and not any(
        (marks == Ending.TIMEOUT).any() and (cells != "nan").any() for cells, marks in split.values()
    ):
        return {}
    for name, (cells, _) in split.items():
        grid.cells[name] = cells
    return {name: marks for name, (_, marks) in split.items()}


def holds_times(name: str, roles: Roles, options: Options, is_wide: bool) -> bool:
    """Whether a column was rightly searched for words, now that the table's shape is known."""
    if is_wide:
        return name in roles["algorithm"]
    return options.cutoff is not None or is_runtime_name(name) or name in _clocks(roles)


def by_column(marks: Marks, roles: Roles, is_wide: bool) -> Marks:
    """The marks under the names, and in the order, of the long table."""
    if marks and is_wide:
        none = np.zeros_like(next(iter(marks.values())))
        return {"value": np.concatenate([marks.get(name, none) for name in roles["algorithm"]])}
    return {_clocks(roles).get(name, name): told for name, told in marks.items()}


def _clocks(roles: Roles) -> dict[str, str]:
    return {name: role for role in ("time", *CLOCKS) for name in roles.get(role, [])}


def _candidates(grid: Grid, roles: Roles, options: Options) -> tuple[list[str], bool]:
    """The columns that may hold times, and whether times are known to be there."""
    is_cut = options.cutoff is not None
    if options.wide and options.wide is not True:
        return [find_column(grid, name, "wide") for name in as_list(options.wide)], is_cut
    with_role = {name for names in roles.values() for name in names} | grid.text_columns
    free = [name for name in grid.cells if name not in with_role]
    if options.wide:
        return free, is_cut
    if named := [*_clocks(roles), *filter(is_runtime_name, free)]:
        return named, True
    if is_cut:
        return free, True
    is_long = options.wide is False or "algorithm" in roles or "algorithm" in grid.from_path
    return [] if is_long else [name for name in free if not is_measure_name(name)], False


def _split(column: pd.Series) -> tuple[pd.Series, np.ndarray] | None:
    """The cells without their words, and the endings that these told. None for numbers alone, and for text."""
    # Letters and `>` sort after digits, and comparing is far quicker than matching.
    worded = (column >= ":").to_numpy()
    if not worded.any():
        return None
    codes, words = pd.factorize(column[worded])
    if len(words) > 100 and not words.str.match(_BOUND).any():
        return None
    bounds = words.str.replace(_BOUND, "", regex=True)
    is_bound = np.array([bound != word and is_number(bound) for word, bound in zip(words, bounds, strict=True)])
    told = np.where(is_bound, Ending.TIMEOUT, [ending_of(word) for word in words]).astype(np.int8)
    told[told < Ending.UNSOLVED] = Ending.UNSAID
    is_text = (told == Ending.UNSAID) & ~words.str.lower().isin([*NO_RESULT, "inf", "infinity"])
    if not told.any() or 2 * is_text[codes].sum() > len(column):
        return None
    if (worded | (column == "")).all() and (
        is_text.any() or told.max() == Ending.UNSOLVED or is_status_name(str(column.name))
    ):
        return None  # Answers, such as SAT and UNKNOWN.
    marks = np.zeros(len(column), dtype=np.int8)
    marks[worded] = told[codes]
    cells = column.mask((marks > 0) | column.isin(["", "--", "---", "–", "—"]), "nan")
    if is_bound.any():
        cells = cells.mask(column.isin(words[is_bound]), column.str.replace(_BOUND, "", regex=True))
    return cells, marks
