"""The EAF difference: where one algorithm attains goals more often than another, and the regions of a large lead.

`moocore.eafdiff` lists every rectangle. The exact largest differences and a map of goals, which are all that is
needed here, take about a thirtieth of its time (docs/performance.md).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from expkit._core.errors import InputError
from expkit._core.result import Result
from expkit.attainment import _text
from expkit.attainment.run_arrays import Goal, InstanceRuns, ObjectiveSpace, RunSet, weighted_counts


@dataclass(frozen=True, repr=False, eq=False)
class Difference(Result):
    """The EAF of `a` minus the EAF of `b`, from -1 to 1. Made by `EAF.difference`."""

    a: str
    b: str
    data: InstanceRuns
    # The runs of `a`, then those of `b`.
    pooled: RunSet
    # Whole numbers per pooled run. Those of the runs that attain a goal sum to its difference times `scale`.
    weights: np.ndarray
    scale: int
    # Rows of (weight sum, goal) for the largest lead of `a` and of `b`.
    extremes: np.ndarray
    probability_columns = ("largest lead",)

    @property
    def largest(self) -> dict[str, float]:
        """By algorithm, its largest lead in attainment probability over all goals. Exact."""
        leads = np.abs(self.extremes[:, 0]) / self.scale
        return {self.a: float(leads[0]), self.b: float(leads[1])}

    def at(self, goal: Goal) -> float:
        """The difference at one goal."""
        return float(self.weights @ self.pooled.attains(self.data.space.goal(goal)) / self.scale)

    def grid(self, xs: Sequence[float] | np.ndarray, ys: Sequence[float] | np.ndarray) -> np.ndarray:
        """The difference at every goal (x, y), with a row for each of `ys`."""
        signs = self.data.space.signs
        axes = [np.asarray(values, dtype=float) * sign for values, sign in zip((xs, ys), signs, strict=True)]
        if any(axis.ndim != 1 or np.isnan(axis).any() for axis in axes):
            raise InputError("A grid takes two lists of numbers, one for each objective.")
        (columns, column), (rows, row) = (np.unique(axis, return_inverse=True) for axis in axes)
        sums = weighted_counts(self.pooled.points, self.pooled.run, self.weights, columns, rows)
        return sums.take(row, axis=0).take(column, axis=1) / self.scale

    @property
    def summary(self) -> str:
        return _text.difference_summary(self.data.space, self.largest)

    @property
    def caveats(self) -> tuple[str, ...]:
        chance = "These are observed differences, and some arise by chance. permutation_test tells which are real."
        return (chance, *_text.run_caveats(self.data, [self.a, self.b]))

    def to_frame(self) -> pd.DataFrame:
        """By algorithm: its largest lead, and one goal at which it has it."""
        columns = {"largest lead": list(self.largest.values()), **goal_columns(self.data.space, self.extremes)}
        return pd.DataFrame(columns, index=pd.Index([self.a, self.b], name="in favour of"))


def difference_of(data: InstanceRuns, a: str | None, b: str | None) -> Difference:
    from expkit.attainment._kernels import extreme_sums

    data.space.require_plane("A difference")
    a, b = data.choose_pair(a, b)
    data = data.at_common_budget([a, b])
    pooled = data.run_sets[a].pooled_with(data.run_sets[b])
    weights, scale = whole_weights(len(data.run_sets[a]), len(data.run_sets[b]))
    return Difference(a, b, data, pooled, weights, scale, extreme_sums(pooled.points, pooled.run, weights))


def whole_weights(n: int, m: int) -> tuple[np.ndarray, int]:
    """1 / n for each of n runs and -1 / m for each of m, times the scale that makes them whole; and that scale."""
    scale = math.lcm(n, m)
    return np.repeat([scale // n, -scale // m], [n, m]), scale


def goal_columns(space: ObjectiveSpace, extremes: np.ndarray) -> dict[str, np.ndarray]:
    """For a table, the goals in rows of (weight sum, goal). A sum of 0 has none."""
    goals = np.where(extremes[:, :1] != 0, space.flip(extremes[:, 1:]), np.nan)
    return {f"at {name}": column for name, column in zip(space.objectives, goals.T, strict=True)}


@dataclass(frozen=True, eq=False)
class Regions:
    """The connected regions of the plane in which a lead is large. An unbounded one ends at infinity."""

    # Rows of left, right, bottom and top, minimised; and for each, the algorithm that leads in it.
    rectangles: np.ndarray
    leaders: np.ndarray
    # A row for each region, in the user's units: who leads, by how much, at which goal, and a bounding box.
    # The two sides take turns, each from its strongest region down.
    table: pd.DataFrame

    def outline(self, leader: str, edge: np.ndarray) -> np.ndarray:
        """Closed paths round one algorithm's regions, cut off at `edge`, with a row of NaN after each.

        Only every other corner is listed: the path goes along x first, then along y.
        """
        own = np.minimum(self.rectangles[self.leaders == leader], np.repeat(edge, 2))
        # Corners that two rectangles share cancel. The others pair off along each row and each column.
        every = (own[:, [0, 0, 1, 1]] + 1j * own[:, [2, 3, 2, 3]]).ravel()
        corners, times = np.unique(every, return_counts=True)
        corners = corners[times % 2 == 1]
        by_row = np.lexsort((corners.real, corners.imag))
        across = np.empty(len(corners), dtype=int)
        across[by_row] = by_row[np.arange(len(corners)) ^ 1]
        sideways, seen, path = across.tolist(), [False] * len(corners), []
        for start in range(len(corners)):
            if not seen[start]:
                corner = start
                while not seen[corner]:
                    path.append(corner)
                    seen[corner] = seen[sideways[corner]] = True
                    corner = sideways[corner] ^ 1
                path += [start, -1]
        points = np.r_[corners, complex(np.nan, np.nan)][np.array(path, dtype=int)]
        return np.column_stack([points.real, points.imag])


def regions_beyond(difference: Difference, threshold: int, leaders: Sequence[str]) -> Regions:
    """Where one of `leaders` is ahead by more than `threshold` of the difference's whole units."""
    from expkit.attainment._kernels import rectangles_beyond

    found = rectangles_beyond(difference.pooled.points, difference.pooled.run, difference.weights, threshold)
    parts = pd.DataFrame(found, columns=["left", "right", "bottom", "top", "peak", "x", "y", "region"])
    parts["leader"] = np.where(parts["peak"] > 0, difference.a, difference.b)
    parts["lead"] = parts["peak"].abs() / difference.scale
    parts = parts[parts["leader"].isin(leaders)].sort_values("lead", ascending=False, kind="stable")
    peak = dict.fromkeys(("leader", "lead", "x", "y"), "first")
    box = {"left": "min", "right": "max", "bottom": "min", "top": "max"}
    regions = parts.groupby("region", sort=False).agg(peak | box)
    regions = regions.iloc[np.argsort(regions.groupby("leader").cumcount().to_numpy(), kind="stable")]

    space = difference.data.space
    table = pd.DataFrame({"in favour of": regions["leader"], "largest lead": regions["lead"]})
    table[[f"at {name}" for name in space.objectives]] = space.flip(regions[["x", "y"]])
    for name, sign, ends in zip(space.objectives, space.signs, (["left", "right"], ["bottom", "top"]), strict=True):
        table[[f"{name} from", f"{name} to"]] = np.sort(regions[ends].to_numpy() * sign + 0.0, axis=1)
    table.index = pd.RangeIndex(1, len(table) + 1, name="region")
    return Regions(parts.iloc[:, :4].to_numpy(), parts["leader"].to_numpy(), table)
