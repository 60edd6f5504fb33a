"""What the figures of experiments share: axes for factors and responses, and the dots of runs."""

from dataclasses import replace
from typing import Any

import numpy as np

from expkit._core.text import rough
from expkit.doe.designs.factors import Factor
from expkit.doe.rsm.least_squares import Fit
from expkit.plots._base import draw, series, theme
from expkit.plots._base.axes import axis, log_scale, named_ticks, value_axis
from expkit.plots._base.theme import Spec

BLUE, ORANGE = theme.PALETTE[:2]
MOST_POINTS = 2000


def positions(factor: Factor, coded: np.ndarray) -> np.ndarray:
    """Where coded values lie on `factor_axis`: in natural units, unrounded, and levels by their place."""
    if factor.levels:
        return (coded + 1) * (len(factor.levels) - 1) / 2
    return replace(factor, integer=False).decode(coded)


def sweep(factor: Factor, run: np.ndarray, amount: int) -> np.ndarray:
    """Coded values across the range and the runs, or the levels."""
    if factor.levels:
        return factor.coded_levels
    return np.linspace(min(-1, run.min()), max(1, run.max()), amount)


def setting(factor: Factor, coded: float) -> str:
    return str(factor.decode([coded])[0]) if factor.levels else rough(positions(factor, np.array([coded]))[0])


def factor_axis(name: str, factor: Factor, coded: np.ndarray, room: float = 0.06) -> Spec:
    title = theme.label(name, 36)
    low, high = map(float, positions(factor, coded[[0, -1]]))
    if factor.levels:
        ticks = named_ticks([str(level) for level in factor.levels], 16)
        return axis(title, range=[low - 0.5, high + 0.5], showgrid=False, **ticks)
    if factor.log:
        return axis(title, **log_scale(low, high, room))
    return axis(title, range=[low - room * (high - low), high + room * (high - low)])


def response_axis(fit: Fit, values: np.ndarray) -> Spec:
    return value_axis(theme.label(fit.seen.response, 36), values, fit.scale.logarithmic)


def dots(x: np.ndarray, y: np.ndarray, colour: str, size: int = 7, **more: Any) -> Spec:
    """Markers whose shape goes with their colour."""
    return draw.markers(x, y, colour, size, symbol=series.SYMBOLS.get(colour), **more)


def runs_name(shown: int, runs: int) -> str:
    return "run" if shown == runs else f"{shown:,} of {runs:,} runs"
