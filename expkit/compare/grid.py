"""Runs in their cells of algorithm by instance, and which of them succeed."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
import pandas as pd

from expkit import tables
from expkit._core.cells import coded
from expkit._core.directions import direction_words, maximised_rows
from expkit._core.failures import failed_rows
from expkit.compare.ties import TOLERANCE, grouped_order
from expkit.errors import InputError
from expkit.text import listing, number

# One number, one for each instance, or the name of a column.
PerInstance = float | Mapping[str, float] | str

MOST_NAMED = 4


class Grid:
    """The rows of a runs table in their cells of algorithm by instance. Names are sorted, whatever the row order."""

    def __init__(self, runs: pd.DataFrame) -> None:
        tables.require_keys(runs, "read_runs")
        self.runs = runs
        self.algorithm, self.algorithms = coded(runs["algorithm"])
        self.instance, self.instances = coded(runs["instance"])
        self.shape = (len(self.algorithms), len(self.instances))
        self.cell = self.algorithm * len(self.instances) + self.instance

    @cached_property
    def counts(self) -> np.ndarray:
        return self.total(np.ones(len(self.cell))).astype(int)

    def total(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.cell, values, self.shape[0] * self.shape[1]).reshape(self.shape)

    def mean(self, values: np.ndarray) -> np.ndarray:
        """By cell; NaN where there is no run."""
        return ratio_or(self.total(values), self.counts)

    def values(self, column: str) -> np.ndarray:
        return self.runs[column].to_numpy(float, na_value=np.nan)

    def per_row(self, option: str, given: PerInstance) -> np.ndarray:
        if isinstance(given, str):
            if given not in self.runs or not tables.is_number_column(self.runs[given]):
                raise InputError(
                    f"{option}= is {given!r}, but the numeric columns are {listing(tables.measures(self.runs))}."
                )
            values = self.values(given)
            if (missing := np.isnan(values)).any():
                raise InputError(f"Column {given!r} has no {option} for {self.name_rows(missing)}. Fill it in.")
            return values
        each = [tables.for_instance(option, given, name) for name in self.instances]
        for entry in each:
            if isinstance(entry, bool) or not isinstance(entry, int | float | np.number) or np.isnan(entry):
                raise InputError(f"{option}= is a number, a dict by instance or the name of a column, not {entry!r}.")
        return np.array(each, dtype=float)[self.instance]

    def name_cells(self, chosen: np.ndarray) -> str:
        cells = (f"{self.algorithms[a]} on {self.instances[i]}" for a, i in np.argwhere(chosen))
        return listing(cells, most=MOST_NAMED, quote=False)

    def name_rows(self, chosen: np.ndarray) -> str:
        return self.name_cells(self.total(chosen) > 0)

    def shared_instances(self, advice: str) -> tuple[np.ndarray, list[str]]:
        """Which instances every algorithm ran on, and a caveat if that is not all of them."""
        shared = self.counts.min(axis=0) > 0
        if shared.all():
            return shared, []
        gaps = f"there is no run of {self.name_cells(self.counts == 0)}"
        if not shared.any():
            raise InputError(f"No instance has runs of every algorithm: {gaps}. {advice}")
        return shared, [f"Left out for all algorithms: {(~shared).sum():,} of {len(shared):,} instances, as {gaps}."]


def ratio_or(above: np.ndarray, below: np.ndarray, otherwise: float = np.nan) -> np.ndarray:
    return np.divide(above, below, out=np.full(np.shape(above), otherwise), where=below > 0)


def order_within(group: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The order by group, then by value."""
    order = np.argsort(values)
    return order[grouped_order(group[order])]


def successes(
    grid: Grid, value: str | None, target: PerInstance | None, maximize: tables.Maximize
) -> tuple[np.ndarray, str] | None:
    """Which runs succeed, and the rule in words. None if there is neither a target nor a column `solved`."""
    runs = grid.runs
    if target is not None and value is not None:
        maximised, goal = maximised_rows(runs, value, maximize), grid.per_row("target", target)
        sign = np.where(maximised, -1.0, 1.0)
        slack = TOLERANCE * np.abs(np.where(np.isinf(goal), 0, goal))
        reached = (sign * grid.values(value) <= sign * goal + slack) & ~failed_rows(runs, value)
        return reached, f"reaching {describe_target(target)}, {direction_words(value, maximised)}"
    if "solved" not in runs:
        return None
    if not pd.api.types.is_numeric_dtype(runs["solved"].infer_objects()):
        raise InputError("Column 'solved' must be true or false. Pass the table through ek.read_runs(...) first.")
    return (grid.values("solved") == 1) & ~failed_rows(runs, "time"), "a solved run"


def describe_target(target: PerInstance) -> str:
    if isinstance(target, Mapping):
        return "each instance's target"
    return target if isinstance(target, str) else number(target)
