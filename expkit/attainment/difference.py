"""Where one algorithm attains goals more often than another."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from expkit._core.errors import InputError
from expkit._core.result import Result
from expkit.attainment.run_arrays import Goal, Runs, weighted_counts

if TYPE_CHECKING:
    from expkit.attainment.empirical import EAF


@dataclass(frozen=True, repr=False, eq=False)
class Difference(Result):
    """The EAF of `a` minus the EAF of `b`, from -1 to 1. Made by `EAF.difference`."""

    a: str
    b: str
    _eaf: "EAF"
    _pooled: Runs
    # Whole numbers per pooled run. Those of the runs that attain a goal sum to its difference times `_scale`.
    _weights: np.ndarray
    _scale: int
    # Rows of (weight sum, goal) for the largest lead of `a` and of `b`.
    _extremes: np.ndarray
    probability_columns = ("largest lead",)

    @classmethod
    def _between(cls, eaf: "EAF", a: str, b: str) -> "Difference":
        from expkit.attainment.sweep_kernels import extreme_sums

        n, m = len(eaf._runs[a]), len(eaf._runs[b])
        scale = math.lcm(n, m)
        weights = np.repeat([scale // n, -scale // m], [n, m])
        pooled = eaf._runs[a].pooled_with(eaf._runs[b])
        return cls(a, b, eaf, pooled, weights, scale, extreme_sums(pooled.points, pooled.run, weights))

    @property
    def largest(self) -> dict[str, float]:
        """By algorithm, its largest lead in attainment probability over all goals. Exact."""
        leads = np.abs(self._extremes[:, 0]) / self._scale
        return {self.a: float(leads[0]), self.b: float(leads[1])}

    def at(self, goal: Goal) -> float:
        """The difference at one goal."""
        return float(self._weights @ self._pooled.attains(self._eaf._space.goal(goal)) / self._scale)

    def grid(self, xs: Sequence[float] | np.ndarray, ys: Sequence[float] | np.ndarray) -> np.ndarray:
        """The difference at every goal (x, y), with a row for each of `ys`."""
        axes = [
            np.asarray(values, dtype=float) * sign
            for values, sign in zip((xs, ys), self._eaf._space.signs, strict=True)
        ]
        if any(axis.ndim != 1 or np.isnan(axis).any() for axis in axes):
            raise InputError("A grid takes two lists of numbers, one for each objective.")
        (columns, column), (rows, row) = (np.unique(axis, return_inverse=True) for axis in axes)
        sums = weighted_counts(self._pooled.points, self._pooled.run, self._weights, columns, rows)
        return sums.take(row, axis=0).take(column, axis=1) / self._scale

    @property
    def summary(self) -> str:
        (leader, lead), (other, other_lead) = sorted(self.largest.items(), key=lambda item: -item[1])
        context = self._eaf._space.context
        if lead == 0:
            return f"{self.a} and {self.b} attain every goal equally often ({context})."
        first = f"{leader} attains some goals more often than {other}, by up to {points_of(lead)}"
        if other_lead == 0:
            return f"{first}, and no goal less often ({context})."
        return f"{first}; elsewhere {other} leads, by up to {points_of(other_lead)} ({context})."

    @property
    def caveats(self) -> tuple[str, ...]:
        chance = "These are observed differences, and some arise by chance. permutation_test tells which are real."
        return (chance, *self._eaf._caveats([self.a, self.b]))

    def to_frame(self) -> pd.DataFrame:
        """By algorithm: its largest lead, and one goal at which it has it."""
        space = self._eaf._space
        goals = np.where(self._extremes[:, :1] != 0, space.flip(self._extremes[:, 1:]), np.nan)
        frame = pd.DataFrame(goals, columns=[f"at {name}" for name in space.objectives])
        frame.insert(0, "largest lead", list(self.largest.values()))
        return frame.set_axis(pd.Index([self.a, self.b], name="in favour of"))


def points_of(share: float) -> str:
    """A difference of probabilities, in words."""
    points = round(100 * share) if 0.01 <= share <= 0.99 else float(f"{100 * share:.3g}")
    return f"{points:g} percentage point{'' if points == 1 else 's'}"
