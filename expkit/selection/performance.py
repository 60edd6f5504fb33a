"""Performance data as arrays, and the exact expected cost of a schedule or a parallel portfolio on them.

Smaller is always better here.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

# Algorithms by position, each with its budget.
Schedule = Sequence[tuple[int, float]]


@dataclass(frozen=True, eq=False)
class Expectation:
    """For each instance, the expected loss and the probability of solving it."""

    loss: np.ndarray
    solved: np.ndarray


@dataclass(frozen=True, eq=False)
class PerformanceData:
    # Instances by algorithms by repetitions. An unsolved or failed run is infinite; NaN pads cells with fewer runs.
    runs: np.ndarray
    features: pd.DataFrame
    feature_cost: np.ndarray
    presolved: np.ndarray
    # Infinite where runs had no limit, and for a quality.
    limits: np.ndarray
    # What an unsolved or failed run costs on each instance.
    forfeit: np.ndarray

    def __len__(self) -> int:
        return len(self.runs)

    def take(self, rows: np.ndarray) -> "PerformanceData":
        arrays = (each[rows] for each in (self.feature_cost, self.presolved, self.limits, self.forfeit))
        return PerformanceData(self.runs[rows], self.features.iloc[rows], *arrays)

    @cached_property
    def limit(self) -> float:
        return float(self.limits.max())

    @cached_property
    def counts(self) -> np.ndarray:
        return np.count_nonzero(~np.isnan(self.runs), axis=2)

    @cached_property
    def loss(self) -> np.ndarray:
        """Instances by algorithms."""
        return self.mean(np.where(np.isinf(self.runs), self.forfeit[:, None, None], self.runs))

    @cached_property
    def solved(self) -> np.ndarray:
        return self.mean(np.isfinite(self.runs))

    @cached_property
    def order(self) -> np.ndarray:
        """The algorithms, from the single best down."""
        return np.argsort(self.loss.mean(axis=0), kind="stable")

    @property
    def single_best(self) -> np.ndarray:
        return self.loss[:, self.order[0]]

    @property
    def virtual_best(self) -> np.ndarray:
        return self.loss.min(axis=1)

    def mean(self, values: np.ndarray) -> np.ndarray:
        """Over the repetitions."""
        return np.sum(values, axis=2, where=~np.isnan(self.runs)) / self.counts

    def in_turn(self, schedule: Schedule, chosen: np.ndarray | None = None) -> Expectation:
        """Run the schedule. Where that fails and there is a choice, compute the features and run the chosen one."""
        from expkit.selection._kernels import replay

        members = np.array([member for member, _ in schedule], dtype=np.int64)
        budgets = np.array([budget for _, budget in schedule], dtype=float)
        last = np.full(len(self), -1) if chosen is None else np.ascontiguousarray(chosen)
        spent, unsolved = replay(
            self.runs, self.counts, members, budgets, last, self.feature_cost, self.presolved, self.limits
        )
        return Expectation(spent + unsolved * np.where(unsolved > 0, self.forfeit, 0), 1 - unsolved)

    def at_once(self, members: np.ndarray, *, pays: bool) -> Expectation:
        """Run each instance's row of `members` on a core each, after the features if it `pays` for them."""
        runs = np.take_along_axis(self.runs, members[:, :, None], axis=1)
        if pays:
            runs = np.where(self.presolved[:, None, None] & ~np.isnan(runs), 0, runs) + self.feature_cost[:, None, None]
            runs[runs > self.limits[:, None, None]] = np.inf
        # Taken from the smallest up, a run is the least if no member's draw came before it.
        runs = np.sort(runs, axis=2)
        left = np.take_along_axis(self.counts, members, axis=1)[:, :, None] - np.arange(runs.shape[2])
        order = np.argsort(runs.reshape(len(self), -1), axis=1, kind="stable")
        values, left = (np.take_along_axis(each.reshape(len(self), -1), order, axis=1) for each in (runs, left))
        later = np.cumprod(1 - 1 / np.maximum(left, 1), axis=1)
        chance = -np.diff(later, axis=1, prepend=1)
        loss = np.sum(chance * np.where(np.isinf(values), self.forfeit[:, None], values), axis=1, where=chance > 0)
        return Expectation(loss, 1 - np.sum(chance, axis=1, where=np.isinf(values)))
