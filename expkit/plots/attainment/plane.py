"""The plane of two objectives: its axes, and the staircases and marks drawn on it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from expkit._core.errors import InputError
from expkit._core.text import number
from expkit.attainment.run_arrays import Goal, InstanceRuns, ObjectiveSpace, Points, RunSet, level_of
from expkit.plots._base import draw, theme
from expkit.plots._base.axes import axis
from expkit.plots._base.layouts import figure
from expkit.plots._base.theme import Spec

Range = tuple[float, float] | None
Reference: TypeAlias = Points | None

# As a layout's `meta`, it tells the explorer that a click on the plane picks a goal.
PICKS_GOALS = {"goals": True}
_PADDING = 0.04


def in_colour(data: InstanceRuns, algorithms: Sequence[str] | None) -> list[str]:
    """The algorithms asked for; by default as many as there are colours."""
    return data.choose_some(list(data.run_sets)[: len(theme.PALETTE)] if algorithms is None else algorithms)


def padded_range(name: str, values: np.ndarray, log: bool, wanted: Range = None) -> tuple[float, float]:
    """The range of an axis, in the user's units."""
    low, high = wanted or ((values.min(), values.max()) if len(values) else (1.0, 1.0))
    if wanted and not low < high:
        raise InputError(f"The range of {name!r} must be (low, high), not {wanted!r}.")
    if log and low <= 0:
        raise InputError(f"A log axis needs positive values, but {name!r} goes down to {number(low)}.")
    if max(abs(low), abs(high)) > 1e300:
        raise InputError(
            f"{name!r} reaches beyond ±1e300, which cannot be drawn. Remove the points that mark failures so."
        )
    if wanted:
        return float(low), float(high)
    if log:
        factor = (high / low) ** _PADDING if high > low else 1.1
        return float(low / factor), float(high * factor)
    margin = (high - low) * _PADDING or abs(low) * 0.1 or 1.0
    return float(low - margin), float(high + margin)


def objective_axis(name: str, maximize: bool, limits: tuple[float, float], log: bool) -> Spec:
    title = f"{theme.label(name)} ({'maximised' if maximize else 'minimised'})"
    span = np.log10(limits).tolist() if log else list(limits)
    ticks = {"dtick": "D2"} if log and 1 <= span[1] - span[0] < 3 else {}
    if log and span[0] >= -4 and span[1] <= 6:  # 200, not 2x10².
        ticks["exponentformat"] = "none"
    return axis(title, type="log" if log else "linear", range=span, minorloglabels="complete", **ticks)


@dataclass(frozen=True)
class Plane:
    """A window on two objectives, in the user's units."""

    space: ObjectiveSpace
    ranges: tuple[tuple[float, float], ...]
    logs: tuple[bool, bool]
    reference: np.ndarray | None

    @classmethod
    def of(cls, data: InstanceRuns, reference: Reference, logs: tuple[bool, bool], ranges: Sequence[Range]) -> "Plane":
        """Frame the points of all algorithms, so that figures of one EAF share their axes."""
        space = data.space
        space.require_plane("This figure")
        points = None if reference is None else space.points(reference)
        extent = space.flip(data.extent)
        if points is not None:
            extent = np.concatenate([extent, points])
        return cls(space, tuple(map(padded_range, space.objectives, extent.T, logs, ranges)), logs, points)

    def axis(self, i: int) -> Spec:
        return objective_axis(self.space.objectives[i], self.space.maximize[i], self.ranges[i], self.logs[i])

    def figure(self, traces: list[Spec], height: int = 480) -> Spec:
        return figure(traces, self.axis(0), self.axis(1), height, meta=PICKS_GOALS)

    @property
    def worst_corner(self) -> np.ndarray:
        """Of the window, minimised."""
        return self.space.flip(np.transpose(self.ranges)).max(axis=0)

    def envelope(self, runs: RunSet, name: str) -> list[Spec]:
        """The best and the worst surface, in grey."""
        key = {"name": name, "legendgroup": "envelope"}
        return [
            self.line(self.path(runs.surface(level)), title, theme.GREY, 1.2, showlegend=title == "best", **key)
            for level, title in ((1, "best"), (len(runs), "worst"))
        ]

    def median(self, runs: RunSet, algorithm: str, colour: str, width: float, hover: str) -> Spec:
        path = self.path(runs.surface(level_of(50, len(runs))))
        return self.line(path, hover, colour, width, dash="dash", name=f"{theme.label(algorithm)}, median")

    def path(self, corners: np.ndarray, budget: float = np.inf) -> np.ndarray:
        """Minimised corners -> a staircase in the user's units that runs on to the edges, or in time to a budget."""
        edge = self.worst_corner
        if budget < np.inf:
            time = self.space.objectives.index("time")
            edge[time] = min(edge[time], budget)
        if not len(corners):
            return self.space.flip([edge])
        edge = np.maximum(edge, [corners[-1, 0], corners[0, 1]])
        return self.space.flip(np.vstack([[corners[0, 0], edge[1]], corners, [edge[0], corners[-1, 1]]]))

    def line(self, path: np.ndarray, hover: str | None, colour: str, width: float, **more: Any) -> Spec:
        more |= {"hovertemplate": self.hover(hover)} if hover else {"hoverinfo": "skip"}
        return draw.steps(path[:, 0], path[:, 1], colour, width, **more)

    def hover(self, title: str) -> str:
        x, y = (theme.label(name) for name in self.space.objectives)
        return f"{title}<br>{x}: %{{x:,.8~r}}<br>{y}: %{{y:,.8~r}}<extra></extra>"

    def marks(self, goal: Goal | None) -> list[Spec]:
        """The reference set and the goal."""
        marks = []
        if self.reference is not None:
            marks.append(self._points("reference", self.reference, theme.GREY, 6, symbol="diamond-open"))
        if goal is not None:
            point = self.space.flip([self.space.goal(goal)])
            marks.append(
                self._points("goal", point, "#222222", 13, symbol="x", outline={"color": "white", "width": 1.5})
            )
        return marks

    def _points(self, name: str, points: np.ndarray, colour: str, size: int, **more: Any) -> Spec:
        return draw.markers(points[:, 0], points[:, 1], colour, size, name=name, hovertemplate=self.hover(name), **more)
