"""Tables of estimates as they are shown, without digits that mean nothing."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from expkit._core.result import Result
from expkit._core.text import to_digits

_DIGITS = 4


class Estimates(Result):
    def display_frame(self) -> pd.DataFrame:
        return rounded(self.to_frame(), self.probability_columns)


def rounded(table: pd.DataFrame, shares: Sequence[str] = ()) -> pd.DataFrame:
    """Four digits, and more in a column whose values share their first ones. `shares` have a format of their own."""
    shown = table.copy()
    for place, (name, column) in enumerate(table.items()):
        if name in shares or column.dtype.kind != "f" or not len(finite := column[np.isfinite(column)]):
            continue
        size, spread = finite.abs().max(), finite.max() - finite.min()
        digits = max(_DIGITS, 2 + int(np.log10(size / spread))) if spread > 1e-12 * size else _DIGITS
        shown.isetitem(place, np.array([to_digits(value, digits) for value in column]))
    return shown
