"""The columns by which runs can be sliced without looking at their results."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from expkit import tables
from expkit._core.groups import is_within
from expkit._core.vocabulary import is_measure_name, is_status_name, without_unit
from expkit.compare.slices import MOST_LEVELS
from expkit.readers.aslib_description import FEATURE_COST, FEATURE_STATUS, FOLD, OUTLINE
from expkit.text import natural_order

_MOST_LABELS = 100
_LEAST_FILLED = 0.1
# The record that `indicators` and `transform` leave.
_NOTES = ("reference",)
# What a run leaves behind, besides the measures that the readers know by name.
_OF_A_RUN = re.compile(r"(?i)(^|[\W_])(energy|host|status|exit|returnvalue|mem|rss|conflicts|decisions|propagations)")


@dataclass(frozen=True)
class Columns:
    # Those with few values, and these values as text.
    labels: dict[str, list[str]]
    # The numeric ones, and their distinct values in order.
    numbers: dict[str, np.ndarray]

    @classmethod
    def of(cls, table: pd.DataFrame, measures: list[str]) -> "Columns":
        """Features of instances, and factors whose levels every algorithm met equally often."""
        instance, algorithm = (pd.factorize(table[key])[0] for key in ("instance", "algorithm"))
        columns = cls({}, {})
        taken = {*tables.KEYS, *tables.RESERVED, *_NOTES, *measures, *bookkeeping(table)}
        for name in table.columns:
            if name in taken or name.startswith(tables.DIRECTION_PREFIX):
                continue
            codes, found = pd.factorize(table[name])
            is_feature = is_within(instance, codes)
            if len(found) < 2 or not (is_feature or (len(found) <= MOST_LEVELS and _is_crossed(algorithm, codes))):
                continue
            # With one run on each instance, or one algorithm, any column passes these tests.
            is_untested = instance.max() + 1 == len(table) if is_feature else algorithm.max() == 0
            if is_untested and OUTLINE not in table and _is_outcome(table, name, codes):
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


def bookkeeping(table: pd.DataFrame) -> list[str]:
    """The columns of an ASlib scenario that serve selection, and describe neither instances nor runs."""
    steps = (f"{FEATURE_COST}_", f"{FEATURE_STATUS}_")
    return [name for name in table if name in (OUTLINE, FOLD) or name.startswith(steps)] if OUTLINE in table else []


def has_both_directions(table: pd.DataFrame, name: str) -> bool:
    flags = table.get(tables.DIRECTION_PREFIX + name)
    return flags is not None and flags.nunique() > 1


def is_beside_runtimes(table: pd.DataFrame, name: str) -> bool:
    """Whether a measure adds to the runtimes: it is no other clock, such as a verifier's, and not a few runs' alone."""
    is_clock = name in tables.CLOCKS or without_unit(name).endswith("time")
    return not is_clock and bool(table[name].notna().mean() >= _LEAST_FILLED)


def _is_outcome(table: pd.DataFrame, name: str, codes: np.ndarray) -> bool:
    """Whether a column is named like a result, or is a word that tells how a run ended."""
    if is_measure_name(name) or is_status_name(name) or _OF_A_RUN.search(name):
        return True
    if "solved" not in table or tables.is_number_column(table[name]):
        return False
    solved = pd.factorize(table["solved"])[0]
    return bool(solved.max() > 0) and is_within(pd.factorize(codes)[0], solved)


def is_setting(table: pd.DataFrame, name: str) -> bool:
    """Whether a column looks chosen, not measured: all algorithms met its values alike, or each has a single one."""
    algorithm, codes = (pd.factorize(table[key])[0] for key in ("algorithm", name))
    return _is_crossed(algorithm, codes) or is_within(algorithm, codes)


def _is_crossed(algorithm: np.ndarray, codes: np.ndarray) -> bool:
    k, levels = algorithm.max() + 1, codes.max() + 2  # One level is for empty cells.
    if k * (levels - 1) > len(codes):
        return False
    counts = np.bincount(algorithm * levels + codes + 1, minlength=k * levels).reshape(k, levels)
    return bool((counts == counts[0]).all())
