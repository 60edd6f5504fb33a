"""What the figures of runtimes share: axes of time, and step curves whose size does not grow with the runs."""

import numpy as np

from expkit._core.arguments import finite
from expkit.plots._base import draw
from expkit.plots._base.axes import SHARE, axis, log_scale
from expkit.plots._base.layouts import ABOVE, BESIDE, figure
from expkit.plots._base.theme import Spec

# Steps finer than one part in so many of an axis are merged.
PIXELS = 500


def time_scale(times: np.ndarray, log: bool, until: float | None = None) -> tuple[float, float, Spec]:
    """The first and last time to draw, and the axis. On a logarithmic one, a time of 0 is at the left edge."""
    end = float(times.max(initial=0)) if until is None else finite("until", until, 1e-300)
    first = float(times.min(where=times > 0, initial=np.inf))
    if not log or first == np.inf:
        return 0.0, end, {"range": [0, (end or 1) * 1.02]}
    start = min(first / 1.5, end / 10)
    return start, end, log_scale(start, end * (end / start) ** 0.02)


def visible(
    times: np.ndarray, heights: np.ndarray, start: float, end: float, log: bool, most: int = PIXELS
) -> np.ndarray:
    """The last step within each pixel, across and up, of a curve that only rises or only falls."""
    if len(times) <= most:
        return np.arange(len(times))
    across = np.log(np.maximum(times, start) / start) / np.log(end / start) if log and start else times / (end or 1)
    pixels = np.floor((across + abs(heights - heights[0]) / (abs(heights[-1] - heights[0]) or 1)) * (most / 2))
    jumps = pixels[1:] - pixels[:-1]
    kept = np.ones(len(times), dtype=bool)
    kept[1:-1] = (jumps[1:] > 0) | (jumps[:-1] > 1)
    return np.flatnonzero(kept)


def step_line(
    times: np.ndarray, shares: np.ndarray, start: float, end: float, log: bool, most: int = PIXELS
) -> tuple[np.ndarray, np.ndarray]:
    """The corners of a curve that rises from 0 at `start`."""
    kept = visible(times, shares, start, end, log, most)
    return np.append(start, np.maximum(times[kept], start)), np.append(0, shares[kept])


def step_times(
    times: np.ndarray, solved: np.ndarray, start: float, end: float, log: bool, most: int = PIXELS
) -> np.ndarray:
    """The ends of a curve, and its visible steps between them."""
    inside = (times > start) & (times < end)
    times = times[inside][visible(times[inside], solved[inside], start, end, log, most)]
    return np.unique(np.concatenate([[start], times, [max(start, end)]]))


def solved_steps(
    times: np.ndarray, solved: np.ndarray, name: str, colour: str, width: float, dash: str | None = None
) -> Spec:
    hover = f"{name}: %{{y:.1%}} within %{{x:,.4~r}}"
    return draw.steps(times, solved, colour, width, dash=dash, name=name, hover=hover)


def marked_point(x: float, y: float, name: str, colour: str, hover: str, symbol: str = "circle") -> Spec:
    """An open symbol is larger, to ring a filled one."""
    size, outline = (16, {"width": 2.5}) if symbol.endswith("open") else (12, {"color": "white", "width": 1})
    return draw.markers([x], [y], colour, size, symbol=symbol, outline=outline, name=name, hover=hover)


def solved_over_time(traces: list[Spec], scale: Spec) -> Spec:
    legend = BESIDE if len(traces) > 5 else ABOVE
    return figure(traces, axis("time", **scale), axis("share solved", **SHARE), 420, legend=legend)
