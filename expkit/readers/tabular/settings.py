"""The values of a tuner's parameters, which may be numbers, words or both."""

import pandas as pd

from expkit._core.errors import InputError
from expkit.readers.tabular.cells import Cells


def setting(cells: Cells, name: str, inactive: str = "") -> pd.Series:
    """Numbers if all are. A level such as `none` is a word, so only `inactive` and an empty cell are missing."""
    text = cells.text(name)
    text = text.mask(text == inactive)
    try:
        numbers = cells.numbers(name)
    except InputError:
        return text
    return numbers if numbers.isna().equals(text.isna()) else text
