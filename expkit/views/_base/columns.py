"""What views ask of a table's columns, above all by which of them runs can be sliced without looking at results."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from expkit._core import tables
from expkit._core.columns import ColumnRoles, Role
from expkit._core.text import natural_order
from expkit._core.vocabulary import without_unit
from expkit.compare.slices import MOST_LEVELS
from expkit.readers.pipeline import Reading
from expkit.tuning.analysis import layouts

_MOST_LABELS = 100
_LEAST_FILLED = 0.1


@dataclass(frozen=True)
class Columns:
    # Those with few values, and these values as text.
    labels: dict[str, list[str]]
    # The numeric ones, and their distinct values in order.
    numbers: dict[str, np.ndarray]

    @classmethod
    def of(cls, table: pd.DataFrame, measures: list[str]) -> "Columns":
        """Features of instances, and crossed factors. Only a table with several rows for a run names its `measures`."""
        columns = cls({}, {})
        if measures and len((table := table.drop(columns=measures)).columns) > len(tables.KEYS):
            table = table.drop_duplicates(list(tables.KEYS))
        for name in ColumnRoles(table).having(Role.FEATURE, Role.SETTING):
            if len(found := table[name].dropna().unique()) < 2:
                continue
            values = pd.Series(list(found))
            if is_numeric := tables.is_number_column(values):
                columns.numbers[name] = np.sort(values[np.isfinite(values)].to_numpy(float))
            if len(found) <= (MOST_LEVELS if is_numeric else _MOST_LABELS):
                texts = pd.Series(found).astype(str)
                columns.labels[name] = list(texts[values.argsort()]) if is_numeric else sorted(texts, key=natural_order)
        return columns

    def is_continuous(self, name: str | None) -> bool:
        return name in self.numbers and name not in self.labels


def has_both_directions(table: pd.DataFrame, name: str) -> bool:
    flags = table.get(tables.DIRECTION_PREFIX + name)
    return flags is not None and flags.nunique() > 1


def is_beside_runtimes(table: pd.DataFrame, name: str) -> bool:
    """Whether a measure adds to the runtimes: it is no other clock, such as a verifier's, and not a few runs' alone."""
    is_clock = name in tables.CLOCKS or without_unit(name).endswith("time")
    return not is_clock and bool(table[name].notna().mean() >= _LEAST_FILLED)


def is_tuned(reading: Reading) -> bool:
    return reading.kind == "runs" and layouts.is_tuners(reading.table)
