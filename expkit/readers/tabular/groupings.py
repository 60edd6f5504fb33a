"""Columns without a role that sort the runs into groups, so that those runs are no replicates of each other."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import special

from expkit._core.column_names import names_a_result
from expkit._core.crossing import is_dealt_out
from expkit._core.groups import count_of, crossed, partition
from expkit._core.status import Ending, endings_of, flags_of, status_column
from expkit._core.tables import DIRECTION_PREFIX, KEYS, RESERVED, is_number_column, measures
from expkit._core.vocabulary import is_counter_name, is_remark_name, named_role, plain

_SAMPLE = 50_000
_MOST_LEVELS = 12
# A factor has few levels as a rule. A column of more names may as well list the instances.
MOST_FACTOR_LEVELS = 6
_CHANCE = 0.01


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
    if len(column) > _SAMPLE and (levels := column.head(_SAMPLE).nunique()) > 1:
        return levels <= _SAMPLE / 2 or column.dtype.kind != "f"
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
    result = next((table[name] for name in measures(table) if name not in (*names, *inputs)), None)
    found = [name for name, split in splits.items() if split.is_designed(keys, result, is_input=name in inputs)]
    results = [table[name] for name in measures(table) if name not in (*names, *inputs)]
    if label is None and len(keys) == 2:
        return [name for name in found if not splits[name].numbers_runs(results)]
    if label is not None and found and len(keys) == 2 and not table.duplicated([*keys, label]).any():
        return [name for name in found if not splits[name].goes_with(table[label], results)]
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

    @property
    def is_count(self) -> bool:
        """A count of something takes every whole number in its range, whereas levels are chosen apart."""
        return bool(np.diff(np.sort(pd.to_numeric(pd.Series(self.levels), errors="coerce"))).min() == 1)

    def is_designed(self, keys: Sequence[str], result: pd.Series | None, *, is_input: bool) -> bool:
        name = str(self.column.name)
        role, is_text = named_role(name), not pd.api.types.is_numeric_dtype(self.column)
        if role == "dimension" or (is_text and role == "algorithm") or (role == "instance" and "instance" not in keys):
            return True
        if self.filled > 0.1 and is_dealt_out(self.cell, self.level, np.arange(len(self.cell))):
            return True
        if is_counter_name(name) or self.column.hasnans:
            return False
        # Holes and lost runs leave a design uneven. Then the column's place, its levels and its effect have to tell.
        if is_text and len(keys) < 2:
            if len(self.levels) > MOST_FACTOR_LEVELS or result is None:
                return True
        elif not self.is_filled or (not is_text and (self.sizes.mean() < 2 or self.is_count)):
            return False
        return is_input and ("algorithm" not in keys or (result is not None and self._moves(result)))

    def numbers_runs(self, results: Sequence[pd.Series]) -> bool:
        """Whether it is a seed under another name: a whole number for each run of a cell, which moves no result."""
        name = str(self.column.name)
        is_label = self.column.dtype.kind in "iu" and len(self.levels) > 2 and self.sizes.max() == 1
        return is_label and not (named_role(name) or is_counter_name(name) or any(map(self._moves, results)))

    def goes_with(self, label: pd.Series, results: Sequence[pd.Series]) -> bool:
        """Whether the run's label tells the level: as another label, or as a cold cache that moves no result."""
        run, runs = pd.factorize(label, use_na_sentinel=False)
        if named_role(str(self.column.name)) == "dimension" or count_of(crossed([run, self.level], len(run))) > len(
            runs
        ):
            return False
        return len(self.levels) == len(runs) or not any(map(self._moves, results))

    def _moves(self, result: pd.Series) -> bool:
        """By the Kruskal-Wallis statistic of ranks within cells. Where nothing moves, pooling does no harm."""
        ranks = result.groupby(self.cell).rank()
        cells = ranks.groupby(self.cell)
        scores = ((ranks - cells.transform("mean")) / cells.transform("std")).fillna(0).to_numpy(float)
        statistic = (np.bincount(self.level, scores) ** 2 / np.bincount(self.level)).sum()
        return bool(special.chdtrc(len(self.levels) - 1, statistic) < _CHANCE)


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
    # One objective of a front may be a small count, such as of vehicles.
    if all(name in numbers and splits[name].is_count and not named_role(name) for name in found):
        return False
    return not cells.duplicated([*keys, *found]).any()
