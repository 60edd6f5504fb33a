"""What the figures of runtimes share: axes of time, and step curves whose size does not grow with the runs."""

import numpy as np

from expkit._core.arguments import finite
from expkit._core.text import number
from expkit.plots import series
from expkit.plots.theme import Spec

SHARE: Spec = {"range": [-0.02, 1.02], "tickformat": ".0%"}
# Steps finer than one part in so many of an axis are merged.
PIXELS = 500


def time_scale(times: np.ndarray, log: bool, until: float | None = None) -> tuple[float, float, Spec]:
    """The first and last time to draw, and the axis. On a logarithmic one, a time of 0 is at the left edge."""
    end = float(times.max(initial=0)) if until is None else finite("until", until, 1e-300)
    first = float(times.min(where=times > 0, initial=np.inf))
    if not log or first == np.inf:
        return 0.0, end, {"range": [0, (end or 1) * 1.02]}
    start = min(first / 1.5, end / 10)
    return start, end, series.log_scale(start, end * (end / start) ** 0.02)


def log_axis(low: float, high: float, panels: int = 1) -> Spec:
    """With labels that do not touch, also in one of several narrow panels."""
    scale, decades = series.log_scale(low, high, 0.03), np.log10(high / low)
    if decades >= (3 if panels == 1 else 1.5):
        ticks: Spec = {"dtick": int(decades // 4) + 1, "minexponent": 4}
        return scale if panels == 1 else {"type": "log", "range": scale["range"], **ticks}
    if decades < 0.5:
        return scale | {"nticks": 6 if panels == 1 else 4}
    steps = (1, 3) if panels > 1 else (1, 2, 5) if decades > 1 else (1, 1.5, 2, 3, 5, 7)
    marks = [step * 10.0**power for power in range(int(np.log10(low)) - 1, int(np.log10(high)) + 2) for step in steps]
    short: Spec = {"tickformat": "~s"} if panels > 1 and high >= 1e4 else {"ticktext": list(map(number, marks))}
    return {"type": "log", "range": scale["range"], "tickvals": marks, **short}


def visible(
    times: np.ndarray, heights: np.ndarray, start: float, end: float, log: bool, most: int = PIXELS
) -> np.ndarray:
    """The last step within each pixel, across and up, of a curve that only rises or only falls."""
    if len(times) <= most:
        return np.arange(len(times))
    across = np.log(np.maximum(times, start) / start) / np.log(end / start) if log and start else times / (end or 1)
    pixels = np.floor((across + abs(heights - heights[0]) / (abs(heights[-1] - heights[0]) or 1)) * (most / 2))
    jumps, kept = pixels[1:] - pixels[:-1], np.ones(len(times), dtype=bool)
    kept[1:-1] = (jumps[1:] > 0) | (jumps[:-1] > 1)
    return np.flatnonzero(kept)


def step_line(
    times: np.ndarray, shares: np.ndarray, start: float, end: float, log: bool, most: int = PIXELS
) -> tuple[np.ndarray, np.ndarray]:
    """The corners of a curve that rises from 0 at `start`."""
    kept = visible(times, shares, start, end, log, most)
    return np.append(start, np.maximum(times[kept], start)), np.append(0, shares[kept])
