"""Columns without a role that sort the runs into groups, so that those runs are no replicates of each other."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from expkit._core.column_names import names_a_result
from expkit._core.crossing import is_dealt_out
from expkit._core.groups import count_of, partition
from expkit._core.status import Ending, endings_of, flags_of, status_column
from expkit._core.vocabulary import is_counter_name, is_remark_name, named_role, plain
from expkit.tables import DIRECTION_PREFIX, KEYS, RESERVED, is_number_column

_SAMPLE = 50_000
_MOST_LEVELS = 12


def even_groupings(table: pd.DataFrame, candidates: Sequence[str]) -> list[str]:
    """The columns whose values share out the rows about equally, alone or together."""
    few = [name for name in candidates if _has_few_values(table[name])]

    def is_even(names: list[str]) -> bool:
        sizes = table.groupby(names, observed=True, dropna=False).size().to_numpy()
        lost = (sizes.max() - sizes).sum()
        # A few lost runs leave most groups full, whereas chance fills those of a measurement unequally.
        is_design = lost <= 2 or (sizes == sizes.max()).mean() > 0.5
        return bool(sizes.max() > 1 and lost <= len(table) / 9 and is_design)

    found = [name for name in few if is_even([name])]
    return [name for name in few if name in found or (found and is_even([*found, name]))]


def free_columns(table: pd.DataFrame, spoken_for: Sequence[str]) -> list[str]:
    """Those that are not plainly a result, a remark or a part of a role."""
    names = [
        name
        for name in table
        if name not in (*KEYS, *RESERVED, *spoken_for, "time", "best", "value")
        and not (name.startswith(DIRECTION_PREFIX) or name.endswith("_in_file") or is_remark_name(name))
        and not (is_number_column(table[name]) and names_a_result(name) and not is_counter_name(name))
        and _has_few_values(table[name])
    ]
    endings = [*flags_of(table[names]), status_column(table, names)]
    return [name for name in names if name not in endings and not _tells_endings(table[name])]


def _tells_endings(column: pd.Series) -> bool:
    if pd.api.types.is_numeric_dtype(column) or (words := column.drop_duplicates()).size > 10:
        return False
    told = endings_of(words)[0]
    return bool(((told == Ending.OK) | (told == Ending.ANSWERED)).any() and (told > Ending.STRANGE).mean() > 0.5)


def _has_few_values(column: pd.Series) -> bool:
    """A column of mostly distinct values is a measurement, which its first rows show cheaply."""
    if len(column) > _SAMPLE and column.dtype.kind == "f" and column.head(_SAMPLE).nunique() > _SAMPLE / 2:
        return False
    return 2 <= column.nunique(dropna=False) <= max(len(column) * 0.75, 2)


def crossings(
    table: pd.DataFrame, names: Sequence[str], keys: Sequence[str], label: str | None, inputs: Sequence[str]
) -> list[str]:
    """Those of `names` that split the cells of `keys` by design, where each row is a run.

    `label` is the column that labels the runs, if any. `inputs` stand before the results in the file.
    """
    cell = partition(table, keys)
    if not names or cell.max() + 1 == len(table):
        return []
    splits = {name: split for name in names if (split := _Split(table[name], cell)).recurs}
    found = [name for name, split in splits.items() if split.is_designed(keys, is_input=name in inputs)]
    if label is not None:
        # Where labels repeat, the columns that tell those runs apart are keys, however uneven.
        tried = list(found)
        for name in [*(name for name in splits if name not in found), None]:
            if not table.duplicated([*keys, label, *tried]).any():
                return [name for name in names if name in tried]
            tried += [name] if name else []
    return found


class _Split:
    """The parts into which one column cuts the cells."""

    def __init__(self, column: pd.Series, cell: np.ndarray) -> None:
        self.column, self.cell, cells = column, cell, count_of(cell)
        self.level, self.levels = pd.factorize(column, use_na_sentinel=False)
        part, pairs = pd.factorize(cell * len(self.levels) + self.level)
        self.sizes = np.bincount(part)
        # The share of all pairs of cell and level that occur.
        self.filled = len(pairs) / (cells * len(self.levels))
        # A level recurs in other cells or, where there is only one, within that.
        seen = np.bincount(pairs % len(self.levels)) if cells > 1 else self.sizes
        is_named = named_role(str(column.name)) == "algorithm" and not is_number_column(column)
        self.recurs = len(pairs) > cells and (is_named or (seen[self.level] > 1).mean() >= 1 / 3)

    @property
    def is_filled(self) -> bool:
        return self.filled >= 2 / 3

    @property
    def is_regular(self) -> bool:
        """Whether most parts have one size, whatever runs were lost."""
        return bool(np.bincount(self.sizes).max() > 0.6 * len(self.sizes))

    def is_designed(self, keys: Sequence[str], *, is_input: bool) -> bool:
        role = named_role(str(self.column.name))
        if role == "dimension" or (role == "instance" and "instance" not in keys):
            return True
        if self.filled > 0.1 and is_dealt_out(self.cell, self.level, None):
            return True
        if is_counter_name(str(self.column.name)):
            return False
        if not pd.api.types.is_numeric_dtype(self.column):
            return not self.column.hasnans and (len(keys) < 2 or (is_input and self.is_filled))
        # A count of something takes every whole number in its range, whereas levels are chosen apart.
        levels = np.sort(np.asarray(self.levels, dtype=float))
        are_apart = np.diff(levels).min() != 1
        return bool(is_input and self.is_filled and self.sizes.mean() >= 2 and are_apart)


def results_start(table: pd.DataFrame, order: Sequence[str]) -> int:
    """The place in `order` of the first column that is plainly a result, or else of the last numeric one."""
    numeric = [name for name in order if name in table and name not in KEYS + RESERVED]
    numeric = [name for name in numeric if is_number_column(table[name])]
    results = [name for name in numeric if names_a_result(name) or not _has_few_values(table[name])]
    return order.index(results[0] if results else numeric[-1]) if numeric else len(order)


def are_runs_of_a_design(cells: pd.DataFrame, keys: Sequence[str], others: Sequence[str]) -> bool:
    """Whether factors or the like explain why rows share these keys, so that the rows are no points of a front."""
    few = [name for name in others if _has_few_values(cells[name]) and named_role(name) != "index"]
    texts = [name for name in few if pd.to_numeric(cells[name].head(1000), errors="coerce").isna().all()]
    texts = [name for name in texts if not cells[name].head(1000).astype("str").str.fullmatch(r"[-+\d.,eE]*").all()]
    # Numbers that count the points of each run are as even as a factor, but have more levels.
    numbers = [name for name in few if name not in texts and cells[name].nunique() <= _MOST_LEVELS]
    numbers = [name for name in numbers if plain(name) != "point" and not is_remark_name(name)]
    cell = partition(cells, keys)
    splits = {name: _Split(cells[name], cell) for name in (*texts, *numbers)}
    found = [name for name, split in splits.items() if split.recurs and (split.is_filled or named_role(name))]
    found = [name for name in found if name in texts or splits[name].is_regular]
    return bool(found) and not cells.duplicated([*keys, *found]).any()
