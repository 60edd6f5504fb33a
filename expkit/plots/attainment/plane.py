"""The plane of two objectives: its axes, and the staircases and marks drawn on it."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from expkit._core.errors import InputError
from expkit._core.text import number
from expkit.attainment import EAF
from expkit.attainment.run_arrays import Goal, Points, Runs, Space
from expkit.plots import theme
from expkit.plots.theme import Spec

Range = tuple[float, float] | None
Reference: TypeAlias = Points | None

_PADDING = 0.04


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
    return theme.axis(title, type="log" if log else "linear", range=span, minorloglabels="complete", **ticks)


@dataclass(frozen=True)
class Plane:
    space: Space
    ranges: tuple[tuple[float, float], ...]
    logs: tuple[bool, bool]
    reference: np.ndarray | None

    @classmethod
    def of(cls, eaf: EAF, reference: Reference, logs: tuple[bool, bool], ranges: tuple[Range, Range]) -> "Plane":
        """Frame the points of all algorithms, so that figures of one EAF share their axes."""
        eaf._space.require_plane("This figure")
        points = None if reference is None else eaf._space.points(reference)
        extent = eaf._space.flip(eaf._extent)
        if points is not None:
            extent = np.concatenate([extent, points])
        limits = (padded_range(eaf.objectives[i], extent[:, i], logs[i], ranges[i]) for i in range(2))
        return cls(eaf._space, tuple(limits), logs, points)

    def axis(self, i: int) -> Spec:
        return objective_axis(self.space.objectives[i], self.space.maximize[i], self.ranges[i], self.logs[i])

    def layout(self, **settings: Any) -> Spec:
        """`meta.goals` tells the explorer that a click on the plane picks a goal."""
        return theme.layout(xaxis=self.axis(0), yaxis=self.axis(1), meta={"goals": True}, **settings)

    @property
    def worst_corner(self) -> np.ndarray:
        """Of the window, minimised."""
        return self.space.flip(np.transpose(self.ranges)).max(axis=0)

    def envelope(self, runs: Runs, name: str) -> list[Spec]:
        """The best and the worst surface, in grey."""
        line, key = {"color": theme.GREY, "width": 1.2}, {"name": name, "legendgroup": "envelope"}
        return [
            self.line(self.path(runs.surface(level)), title, line, showlegend=title == "best", **key)
            for level, title in ((1, "best"), (len(runs), "worst"))
        ]

    def path(self, corners: np.ndarray, budget: float = np.inf) -> np.ndarray:
        """Minimised corners -> a staircase in the user's units that runs on to the edges, or in time to a budget."""
        edge = self.worst_corner
        if budget < np.inf:
            axis = self.space.objectives.index("time")
            edge[axis] = min(edge[axis], budget)
        if not len(corners):
            return self.space.flip([edge])
        edge = np.maximum(edge, [corners[-1, 0], corners[0, 1]])
        return self.space.flip(np.vstack([[corners[0, 0], edge[1]], corners, [edge[0], corners[-1, 1]]]))

    def line(self, path: np.ndarray, hover: str | None, line: Spec, **style: Any) -> Spec:
        trace = {
            "type": "scatter",
            "mode": "lines",
            "x": path[:, 0],
            "y": path[:, 1],
            "line": {"shape": "hv", **line},
            "showlegend": False,
            **style,
        }
        return trace | ({"hovertemplate": self.hover(hover)} if hover else {"hoverinfo": "skip"})

    def hover(self, title: str) -> str:
        x, y = (theme.label(name) for name in self.space.objectives)
        return f"{title}<br>{x}: %{{x:,.8~r}}<br>{y}: %{{y:,.8~r}}<extra></extra>"

    def marks(self, goal: Goal | None) -> list[Spec]:
        """The reference set and the goal."""
        marks = []
        if self.reference is not None:
            marks.append(
                self._points("reference", self.reference, {"symbol": "diamond-open", "size": 6, "color": theme.GREY})
            )
        if goal is not None:
            outline = {"color": "white", "width": 1.5}
            marker = {"symbol": "x", "size": 13, "color": "#222222", "line": outline}
            marks.append(self._points("goal", self.space.flip([self.space.goal(goal)]), marker))
        return marks

    def _points(self, name: str, points: np.ndarray, marker: Spec) -> Spec:
        return {
            "type": "scatter",
            "mode": "markers",
            "x": points[:, 0],
            "y": points[:, 1],
            "name": name,
            "marker": marker,
            "hovertemplate": self.hover(name),
        }
