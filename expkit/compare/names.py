"""Numbers for the names in a column, which do not depend on the order of the rows."""

from functools import lru_cache

import numpy as np
import pandas as pd

from expkit.errors import InputError
from expkit.text import natural_order


def coded(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Each row's place among the names, and the names in their natural order."""
    codes, found = pd.factorize(column)
    if codes.min(initial=0) < 0:
        raise InputError(f"Row {column.index[codes.argmin()]} has no {column.name}. Correct or remove it.")
    places, names = _in_order(tuple(map(str, found.tolist())))
    return places[codes], list(names)


@lru_cache(maxsize=4)  # A slider asks for the same names again and again.
def _in_order(labels: tuple[str, ...]) -> tuple[np.ndarray, list[str]]:
    names = sorted(set(labels), key=natural_order)
    return pd.Index(names).get_indexer(list(labels)), names
