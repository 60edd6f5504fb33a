"""Tables as they are shown: estimates without digits that mean nothing, and words for what is infinite."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

import numpy as np
import pandas as pd

from expkit._core.text import rough, to_digits

# From a column to its cells as they are shown. A result declares these in `column_formats`.
ColumnFormat = Callable[[pd.Series], Iterable[object]]
NOT_REACHED = "not reached"

_DIGITS = 4
_STATISTICS = ("statistic", "den_df", "df", "variance", "sd", "standard_error")
_ESTIMATES = ("estimate", "mean", "difference", "low", "high")


def rounded(values: Iterable[float], digits: int = _DIGITS) -> list[float]:
    """The numbers that `rough` writes, so that a table agrees with its sentence."""
    return [to_digits(value, digits) for value in values]


def worded(values: Iterable[float], infinite: str = NOT_REACHED, digits: int = _DIGITS) -> list[str]:
    return [rough(value, digits) if np.isfinite(value) else infinite for value in values]


def spans(lows: Iterable[float], highs: Iterable[float]) -> list[str]:
    """Intervals of times, each in one cell."""

    def span(low: float, high: float) -> str:
        if not np.isfinite(low):
            return "none" if np.isnan(low) else "past the cutoff"
        return f"{rough(low)} to {rough(high)}" if high < np.inf else f"{rough(low)} or more"

    return list(map(span, lows, highs))


def significant(digits: int) -> ColumnFormat:
    return partial(rounded, digits=digits)


def decimals(places: int) -> ColumnFormat:
    return lambda column: column.round(places)


def rounded_to_spread(table: pd.DataFrame, shares: Sequence[str] = ()) -> pd.DataFrame:
    """Four digits, and more in a column whose values share their first ones. `shares` have a format of their own."""
    shown = table.copy()
    for place, (name, column) in enumerate(table.items()):
        if name in shares or column.dtype.kind != "f" or not len(finite := column[np.isfinite(column)]):
            continue
        size = finite.abs().max()
        spread = finite.max() - finite.min()
        digits = max(_DIGITS, 2 + int(np.log10(size / spread))) if spread > 1e-12 * size else _DIGITS
        shown.isetitem(place, np.array(rounded(column, digits)))
    return shown


def rounded_to_error(table: pd.DataFrame) -> pd.DataFrame:
    """Statistics get four digits, and estimates the decimals that their `standard_error` warrants."""
    shown = table.copy()
    for name in table:
        if name.removesuffix(" if fixed") in _STATISTICS:
            shown[name] = rounded(table[name])
        elif name in _ESTIMATES and (error := table["standard_error"].min()) > 0:
            shown[name] = table[name].round(2 - int(np.floor(np.log10(error))))
    return shown
