"""Words such as TIMEOUT in place of a time, and OOM in place of a cost."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from expkit._core.directions import says_gain, word_for_a_gain
from expkit._core.errors import InputError
from expkit._core.status import STATUSES, Ending, ending_of, endings_of, status_column
from expkit._core.tables import CLOCKS, as_list, is_number_column
from expkit._core.vocabulary import describes_instance, is_measure_name, is_runtime_name, is_status_name
from expkit.readers.options import Options
from expkit.readers.tabular.cells import NO_RESULT
from expkit.readers.tabular.header import is_number
from expkit.readers.tabular.raw_table import Grid
from expkit.readers.tabular.roles import Roles, find_column

_BOUND = r"^(>=?|≥)\s*"
# Column name -> the ending that each of its cells tells.
Marks = dict[str, np.ndarray]
_STATUS = {Ending.UNSOLVED: "unsolved", Ending.TIMEOUT: "timeout", Ending.MEMOUT: "memout", Ending.ERROR: "error"}


def take_marks(grid: Grid, roles: Roles, options: Options) -> Marks:
    """Take words such as TIMEOUT out of the columns that may hold times. `>3600` leaves its number."""
    if options.cutoff and len(grid.cells.columns) == 1 and ending_of(first := grid.cells.columns[0]) > Ending.UNSOLVED:
        raise InputError(f"{grid.name} starts with {first!r}, which may be a run or a header. Add the header 'time'.")
    names, are_times = _candidates(grid, roles, options)
    if not are_times and _are_gains(grid, names, options):
        return {}
    split = {name: each for name in names if (each := _split(grid.cells[name], options))}
    # Costs may have an "error" among them too; only a timeout beside numbers speaks of runtimes.
    if not are_times and not any(
        (marks == Ending.TIMEOUT).any() and (cells != "nan").any() for cells, marks in split.values()
    ):
        return {}
    for name, (cells, _) in split.items():
        grid.cells[name] = cells
    return {name: marks for name, (_, marks) in split.items()}


def _are_gains(grid: Grid, names: Sequence[str], options: Options) -> bool:
    is_stated = options.maximize in (True, ["value"], "value", {"value": True})
    is_headed = any(map(word_for_a_gain, (grid.title, grid.name.rpartition("/")[2])))
    return is_stated or is_headed or all(map(says_gain, names))


def take_failures(grid: Grid, roles: Roles, options: Options) -> Marks:
    """Take words such as OOM out of the other columns of numbers."""
    taken = {name for names in roles.values() for name in names} | grid.text_columns
    failures = {}
    for name in grid.cells:
        if name not in taken and not describes_instance(name) and (split := _split(grid.cells[name], options)):
            cells, told = split
            # `>100` is no failure here. Words alone may be an algorithm that always failed, but with gaps are remarks.
            if (cells[told > 0] == "nan").all() and (told.all() or (cells != "nan").any()):
                grid.cells[name], failures[name] = cells, told
    return failures


def with_failures(table: pd.DataFrame, failures: Marks, is_wide: bool) -> pd.DataFrame:
    """The runs, with a `status` that tells the words taken from their measures."""
    if not failures:
        return table
    told = np.max(list(failures.values()), axis=0)
    words = status_words(told, table.index)
    if is_wide:  # A row's own status describes the instance.
        words = words.where((told > 0) | table["value"].notna().to_numpy())
        return table.rename(columns={"status": "instance_status"}).assign(status=words.array)
    if name := status_column(table):
        stated = endings_of(table[name])[0]
        words = words.where((told > 0) & (stated < Ending.UNSOLVED), table[name].astype("str"))
    return table.assign(status=words)


def status_words(ending: np.ndarray, index: pd.Index) -> pd.Series:
    return pd.Series(pd.array([_STATUS.get(each, "ok") for each in Ending], dtype="str").take(ending), index)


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


def _split(column: pd.Series, options: Options) -> tuple[pd.Series, np.ndarray] | None:
    """The cells without their words, and the endings that these told. None for numbers alone, and for text."""
    if is_number_column(column):
        return None
    # A code such as 9 may be a status, but among numbers it is a number.
    said = {word.strip().lower(): STATUSES[meaning] for word, meaning in (options.statuses or {}).items()}
    said = {word: ending for word, ending in said.items() if not is_number(word)}
    # Letters and `>` sort after digits, and comparing is far quicker than matching.
    worded = (column >= ":").to_numpy()
    if signs := [word for word in said if word < ":"]:
        worded = worded | column.isin(signs).to_numpy()
    if not worded.any():
        return None
    codes, words = pd.factorize(column[worded])
    if len(words) > 100 and not words.str.match(_BOUND).any():
        return None
    bounds = words.str.replace(_BOUND, "", regex=True)
    is_bound = np.array([bound != word and is_number(bound) for word, bound in zip(words, bounds, strict=True)])
    meant = [said.get(word.lower()) or ending_of(word) for word in words]
    told = np.where(is_bound, Ending.TIMEOUT, meant).astype(np.int8)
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
