"""Partitions of rows, as arrays of group numbers from zero without gaps."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from expkit._core.tables import is_number_column
from expkit._core.text import exact_name, natural_order


def levels_of(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Numbers and names of the values that occur, in their own order if they have one. Missing ones get -1."""
    codes, found = pd.factorize(column)
    values = pd.Series(list(found))
    names = [exact_name(value) for value in values] if is_number_column(values) else list(map(str, values))
    if len(set(names)) < len(names):  # As 1 and "1", from files that were read apart.
        return levels_of(column.map(str, na_action="ignore"))
    if isinstance(column.dtype, pd.CategoricalDtype) or is_number_column(values):
        order = found.argsort()
    else:
        order = np.array(sorted(range(len(names)), key=lambda i: natural_order(names[i])), dtype=int)
    return np.append(np.argsort(order), -1)[codes], [names[i] for i in order]


def crossed(parts: Sequence[np.ndarray], length: int) -> np.ndarray:
    """The combinations that occur, in order of appearance."""
    key, size = np.zeros(length, dtype=np.int64), 1
    for part in parts:
        if size * (amount := count_of(part)) > 2**62:
            key = pd.factorize(key)[0]
            size = count_of(key)
        key, size = key * amount + part, size * amount
    return pd.factorize(key)[0]


def partition(table: pd.DataFrame, names: Sequence[str]) -> np.ndarray:
    """By the values in these columns. A missing one is a value like any other."""
    return crossed([pd.factorize(table[name], use_na_sentinel=False)[0] for name in names], len(table))


def count_of(groups: np.ndarray) -> int:
    return int(groups.max(initial=-1)) + 1


def members(groups: np.ndarray) -> np.ndarray:
    """A row of each group."""
    rows = np.empty(count_of(groups), dtype=np.intp)
    rows[groups] = np.arange(len(groups))
    return rows


def is_within(fine: np.ndarray, coarse: np.ndarray) -> bool:
    """Whether each fine group lies in one coarse group."""
    return bool((coarse[members(fine)][fine] == coarse).all())


def varies(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each group, whether it holds different values."""
    return np.bincount(groups, values != values[members(groups)][groups]) > 0


def means(groups: np.ndarray, values: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    return np.bincount(groups, values if weights is None else values * weights) / np.bincount(groups, weights)


def centred(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Each value less the mean of its group."""
    return values - means(groups, values)[groups]
