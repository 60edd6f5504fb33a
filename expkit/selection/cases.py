"""Instances as arrays, and what a plan of runs costs on each. Smaller is always better here."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

# Algorithms by position, each with its budget.
Schedule = Sequence[tuple[int, float]]


@dataclass(frozen=True, eq=False)
class Outcome:
    """For each instance, the expected loss and the probability of solving it."""

    loss: np.ndarray
    solved: np.ndarray


@dataclass(frozen=True, eq=False)
class Cases:
    # Instances by algorithms by repetitions. An unsolved or failed run is infinite; NaN pads cells with fewer runs.
    runs: np.ndarray
    features: pd.DataFrame
    feature_cost: np.ndarray
    presolved: np.ndarray
    # One for all instances or one for each. None where the measure is a quality; infinite where runs had no limit.
    cutoff: float | np.ndarray | None
    penalty: float
    # Of a quality: what a failed run costs on each instance.
    failure_cost: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.runs)

    def take(self, rows: np.ndarray) -> "Cases":
        fields = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        own: dict[str, Any] = {name: each[rows] for name, each in fields.items() if isinstance(each, np.ndarray)}
        return replace(self, features=self.features.iloc[rows], **own)

    @cached_property
    def limits(self) -> np.ndarray:
        return np.full(len(self), np.inf if self.cutoff is None else self.cutoff, dtype=float)

    @cached_property
    def limit(self) -> float:
        return float(self.limits.max())

    @cached_property
    def forfeit(self) -> np.ndarray:
        """What an unsolved or failed run costs on each instance."""
        return self.penalty * self.limits if self.failure_cost is None else self.failure_cost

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

    def mean(self, values: np.ndarray) -> np.ndarray:
        """Over the repetitions."""
        return np.sum(values, axis=2, where=~np.isnan(self.runs)) / self.counts

    def in_turn(self, schedule: Schedule, chosen: np.ndarray | None = None) -> Outcome:
        """Run the schedule. Where that fails and there is a choice, compute the features and run the chosen one."""
        from expkit.selection.replay_kernel import replay

        members = np.array([member for member, _ in schedule], dtype=np.int64)
        budgets = np.array([budget for _, budget in schedule], dtype=float)
        last = np.full(len(self), -1) if chosen is None else np.ascontiguousarray(chosen)
        spent, unsolved = replay(
            self.runs, self.counts, members, budgets, last, self.feature_cost, self.presolved, self.limits
        )
        return Outcome(spent + unsolved * np.where(unsolved > 0, self.forfeit, 0), 1 - unsolved)

    def at_once(self, members: np.ndarray, *, pays: bool) -> Outcome:
        """Run each instance's row of `members` on a core each, after the features if it `pays` for them."""
        runs = np.take_along_axis(self.runs, members[:, :, None], axis=1)
        if pays and self.cutoff is not None:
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
        return Outcome(loss, 1 - np.sum(chance, axis=1, where=np.isinf(values)))
