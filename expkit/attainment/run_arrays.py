"""Runs as arrays. Every objective is minimised here; `Space` converts from and to the user's units."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from expkit._core.directions import describe_directions
from expkit._core.errors import InputError
from expkit._core.tables import UNNAMED, measures, names
from expkit._core.text import listing, number

Goal: TypeAlias = Sequence[float] | Mapping[str, float] | pd.Series | np.ndarray
Points: TypeAlias = pd.DataFrame | np.ndarray | Sequence[Sequence[float]]


@dataclass(frozen=True)
class Space:
    """The objectives of one instance."""

    instance: str
    objectives: tuple[str, ...]
    maximize: tuple[bool, ...]
    # The limits on other objectives, in words, if this is a slice.
    limits: tuple[str, ...] = ()
    # Which points count, in words, if only those of a last generation or within a common budget do.
    scope: tuple[str, ...] = ()

    def flip(self, points: Any) -> np.ndarray:
        """Negate the maximised objectives, on the way in and again on the way out."""
        return np.asarray(points, dtype=float) * self.signs + 0.0  # Adding 0 clears a negative zero.

    @property
    def signs(self) -> np.ndarray:
        return np.where(self.maximize, -1.0, 1.0)

    def goal(self, goal: Goal) -> np.ndarray:
        """A user's goal, checked and flipped."""
        try:
            named = isinstance(goal, Mapping) or (isinstance(goal, pd.Series) and goal.index.dtype != int)
            given: Any = goal
            values = np.array([given[name] for name in self.objectives] if named else given, dtype=float, ndmin=1)
        except (KeyError, TypeError, ValueError):
            values = np.empty(0)
        if values.shape != (len(self.objectives),) or np.isnan(values).any():
            raise InputError(f"A goal is one number for each of {listing(self.objectives)}, not {goal!r}.")
        return self.flip(values)

    def points(self, given: Points) -> np.ndarray:
        """A user's set of points, checked. A table gives its columns by name, or else its numeric ones in order."""
        if isinstance(given, pd.DataFrame):
            given = self._own_rows(given)
            given = given[list(self.objectives) if set(self.objectives) <= set(given) else measures(given)]
        try:
            points = np.array(given, dtype=float, ndmin=2)
        except (TypeError, ValueError):
            points = np.empty((0, 0))
        if not len(points) or points.shape[1:] != (len(self.objectives),) or not np.isfinite(points).all():
            raise InputError(
                f"A set of points has a finite number for each of {listing(self.objectives)} in every row."
            )
        return points

    def _own_rows(self, table: pd.DataFrame) -> pd.DataFrame:
        """A table of several instances gives the points of this one."""
        if "instance" not in table or len(found := names(table, "instance")) < 2:
            return table
        if self.instance not in found:
            raise InputError(f"The set of points has rows for {listing(found)}, but not for {self.instance!r}.")
        return table[table["instance"].astype(str) == self.instance]

    def require_plane(self, what: str) -> None:
        if len(self.objectives) != 2:
            raise InputError(
                f"{what} takes two objectives, not {listing(self.objectives)}. "
                "Choose two with objectives=, or slice the others with .within()."
            )

    def bound(self, axis: int, value: float) -> str:
        """`f1 ≤ 12`, for a value in the user's units."""
        return f"{self.objectives[axis]} {'≥' if self.maximize[axis] else '≤'} {number(value)}"

    def describe_goal(self, goal: Sequence[float]) -> str:
        return listing((self.bound(axis, value) for axis, value in enumerate(goal)), quote=False)

    @property
    def context(self) -> str:
        """The instance and directions, which every verdict states."""
        directions = describe_directions(self.objectives, self.maximize)
        return "; ".join([*[self.instance][: self.instance != UNNAMED], *self.scope, *self.limits, directions])


@dataclass(frozen=True, eq=False)
class Runs:
    """The points of some runs, sorted by the first objective."""

    points: np.ndarray
    # For each point, its run's position in `labels`. An empty run has a label and no point.
    run: np.ndarray
    labels: tuple[Any, ...]
    _surfaces: dict[int, np.ndarray] = field(default_factory=dict)

    @classmethod
    def of(cls, points: np.ndarray, run: np.ndarray, labels: Sequence[Any]) -> "Runs":
        order = np.argsort(points[:, 0])
        return cls(points.take(order, axis=0), run.take(order).astype(np.int32), tuple(labels))

    def __len__(self) -> int:
        return len(self.labels)

    def pooled_with(self, other: "Runs") -> "Runs":
        points = np.concatenate([self.points, other.points])
        order = np.argsort(points[:, 0], kind="stable")  # Merges the two sorted halves in linear time.
        run = np.concatenate([self.run, other.run + len(self)])
        return Runs(points.take(order, axis=0), run.take(order), self.labels + other.labels)

    def only(self, kept: np.ndarray) -> "Runs":
        """The same runs with some of their points."""
        return Runs(self.points[kept], self.run[kept], self.labels)

    def attains(self, goal: np.ndarray) -> np.ndarray:
        """For each run, whether one of its points is at least as good as the goal in every objective."""
        attained = np.zeros(len(self), dtype=bool)
        attained[self.run[(self.points <= goal).all(axis=1)]] = True
        return attained

    def best_within(self, axis: int, limit: float) -> np.ndarray:
        """Each run's best value of the other objective, among its points up to `limit`; inf if none."""
        inside = self.points[:, axis] <= limit
        best = np.full(len(self), np.inf)
        np.minimum.at(best, self.run[inside], self.points[inside, 1 - axis])
        return best

    def surface(self, level: int) -> np.ndarray:
        """The minimal goals that at least `level` runs attain, by rising first objective."""
        if level not in self._surfaces:
            self._surfaces[level] = self._corners(level)
        return self._surfaces[level]

    def _corners(self, level: int) -> np.ndarray:
        objectives = self.points.shape[1]
        if objectives == 2:
            from expkit.attainment.sweep_kernels import level_corners

            return level_corners(self.points, self.run, len(self), level)
        filled = [front for front in self.fronts if len(front)]
        if objectives > 3:
            raise InputError("Surfaces take at most three objectives. Choose some, or slice the others with .within().")
        if level > len(filled):
            return np.empty((0, objectives))
        if objectives == 1:
            return np.sort(np.concatenate(filled), axis=0)[level - 1 : level]
        import moocore

        # It wants the points grouped by run, knows no empty run, and rounds the percentile up.
        sets = np.repeat(np.arange(len(filled)), [len(front) for front in filled]) + 1
        corners = moocore.eaf(np.concatenate(filled), sets, percentiles=[100 * (level - 0.5) / len(filled)])[:, :3]
        return np.unique(moocore.filter_dominated(corners), axis=0)

    @cached_property
    def fronts(self) -> list[np.ndarray]:
        """Each run's own nondominated points, by rising first objective."""
        import moocore

        order = np.argsort(self.run, kind="stable")
        runs = np.split(self.points[order], np.searchsorted(self.run[order], np.arange(1, len(self))))
        if self.points.shape[1] == 1:
            return [points[:1] for points in runs]
        return [moocore.filter_dominated(points) if len(points) else points for points in runs]

    def mean_hypervolume(self, reference: np.ndarray) -> float:
        return float(np.mean([hypervolume(front, reference) for front in self.fronts]))


def hypervolume(points: np.ndarray, reference: np.ndarray) -> float:
    import moocore

    inside = points[(points < reference).all(axis=1)]
    return float(moocore.hypervolume(inside, ref=reference)) if len(inside) else 0.0


def level_of(percentile: float, n_runs: int) -> int:
    """The number of runs that make up `percentile` percent, rounded up; at least one."""
    if not isinstance(percentile, int | float | np.number) or not 0 <= percentile <= 100:
        raise InputError(f"A percentile is a number from 0 to 100, not {percentile!r}.")
    # The tolerance keeps rounding noise, as in 100 * (0.1 + 0.2), from asking for one more run.
    return max(1, math.ceil(Fraction(float(percentile)) * n_runs / 100 - Fraction(1, 10**9)))


def weighted_counts(
    points: np.ndarray, run: np.ndarray, weights: np.ndarray, xs: np.ndarray, ys: np.ndarray
) -> np.ndarray:
    """For each goal of a rising grid, the total weight of the runs that attain it. Rows follow `ys`."""
    lowest = np.full((len(weights), len(xs) + 1), len(ys))
    cell = run.astype(np.intp) * (len(xs) + 1) + np.searchsorted(xs, points[:, 0])
    np.minimum.at(lowest.reshape(-1), cell, np.searchsorted(ys, points[:, 1]))
    lowest = np.minimum.accumulate(lowest, axis=1)[:, :-1]
    starts = np.bincount(
        (lowest * len(xs) + np.arange(len(xs))).ravel(),
        weights=np.repeat(weights, len(xs)),
        minlength=(len(ys) + 1) * len(xs),
    )
    return starts.reshape(len(ys) + 1, len(xs))[:-1].cumsum(axis=0)
