"""A parameter as a table shows it: the values that configurations had, and their places on an axis."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from expkit._core import tables
from expkit._core.errors import InputError
from expkit._core.text import natural_order, number

# So few numbers are the levels of a design, and equally far apart.
_MOST_NUMERIC_LEVELS = 6
_LEAST_LOG_RATIO = 10


@dataclass(frozen=True, eq=False)
class Dimension:
    name: str
    # For each configuration: a number, the place of a level, or NaN where the parameter is inactive.
    values: np.ndarray
    levels: tuple[str, ...] = ()
    is_ordered: bool = True
    is_log: bool = False

    @classmethod
    def of(cls, column: pd.Series, log: bool | None, order: Sequence[object] = ()) -> "Dimension":
        """`column` has a row for each configuration, the earliest first. `order` is that of a space's levels."""
        name, column = str(column.name), column.reset_index(drop=True)
        numbers = _numbers(column)
        if numbers is None or order:
            texts = column.astype(object).map(_text, na_action="ignore")
            stated = [_text(level) for level in order]
            levels = sorted(set(texts.dropna()), key=natural_order)
            levels.sort(key=lambda level: stated.index(level) if level in stated else len(stated))
            places = texts.map({level: place for place, level in enumerate(levels)})
            return cls(name, places.to_numpy(float, na_value=np.nan), tuple(levels), is_ordered=False)
        distinct = np.unique(numbers[~np.isnan(numbers)])
        if len(distinct) <= _MOST_NUMERIC_LEVELS or np.isinf(distinct).any():
            places = np.where(np.isnan(numbers), np.nan, np.searchsorted(distinct, numbers))
            return cls(name, places, tuple(map(_text, distinct.tolist())))
        if log and distinct[0] <= 0:
            raise InputError(f"{name!r} has the value {number(distinct[0])}, so its scale cannot be logarithmic.")
        return cls(name, numbers, is_log=_looks_logarithmic(numbers[~np.isnan(numbers)]) if log is None else log)

    @property
    def active(self) -> np.ndarray:
        return ~np.isnan(self.values)

    @property
    def is_constant(self) -> bool:
        """One that has a single value or none is so too: whatever switches it on has the effect."""
        return len(self.levels) < 2 and not (self.active.any() and np.nanmax(self.values) > np.nanmin(self.values))

    def places(self, values: np.ndarray | None = None) -> np.ndarray:
        """From 0 to 1. Each level has the middle of an equal part."""
        values = self.values if values is None else values
        if self.levels:
            return (values + 0.5) / len(self.levels)
        scale = np.log if self.is_log else lambda x: x / 2  # Halves cannot overflow.
        low, high = scale(np.nanmin(self.values)), scale(np.nanmax(self.values))
        return (scale(values) - low) / (high - low)

    def text(self, configuration: int) -> str | None:
        if np.isnan(value := self.values[configuration]):
            return None
        return self.levels[int(value)] if self.levels else number(value)


def _numbers(column: pd.Series) -> np.ndarray | None:
    """Also of a column of objects or categories, if all are numbers."""
    plain = column.astype(object).where(column.notna(), np.nan).infer_objects()
    return plain.to_numpy(float) if tables.is_number_column(plain) else None


def _text(value: object) -> str:
    return f"{value:.12g}" if isinstance(value, float) else str(value)


def _looks_logarithmic(values: np.ndarray) -> bool:
    """Whether the first values, drawn before the tuner knew anything, spread more evenly in logarithms."""
    low, high = values.min(), values.max()
    if low <= 0 or high < _LEAST_LOG_RATIO * low:
        return False
    first = np.sort(values[: max(20, len(values) // 8)])
    even = (np.arange(len(first)) + 0.5) / len(first)
    linear, logarithmic = (first - low) / (high - low), np.log(first / low) / np.log(high / low)
    return bool(np.abs(logarithmic - even).mean() < np.abs(linear - even).mean())
