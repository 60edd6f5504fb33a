"""What the figures of response surfaces share: axes for factors and responses, and a grid of panels."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from expkit._core.text import rough
from expkit.doe.designs.factors import Factor
from expkit.doe.rsm.least_squares import Fit
from expkit.plots import series, theme
from expkit.plots.theme import Spec

BLUE, ORANGE = theme.PALETTE[:2]
MOST_POINTS = 2000
# The traces, the horizontal axis and the vertical one.
Panel = tuple[list[Spec], Spec, Spec]


def positions(factor: Factor, coded: np.ndarray) -> np.ndarray:
    """Where coded values lie on `factor_axis`: in natural units, unrounded, and levels by their place."""
    if factor.levels:
        return (coded + 1) * (len(factor.levels) - 1) / 2
    return replace(factor, integer=False)._decode(coded)


def sweep(factor: Factor, run: np.ndarray, amount: int) -> np.ndarray:
    """Coded values across the range and the runs, or the levels."""
    if factor.levels:
        return np.linspace(-1, 1, len(factor.levels))
    return np.linspace(min(-1, run.min()), max(1, run.max()), amount)


def setting(factor: Factor, coded: float) -> str:
    return str(factor._decode([coded])[0]) if factor.levels else rough(positions(factor, np.array([coded]))[0])


def factor_axis(name: str, factor: Factor, coded: np.ndarray, room: float = 0.06) -> Spec:
    title, (low, high) = theme.label(name, 36), map(float, positions(factor, coded[[0, -1]]))
    if factor.levels:
        ticks = series.named_ticks([str(level) for level in factor.levels], 16)
        return theme.axis(title, range=[low - 0.5, high + 0.5], showgrid=False, **ticks)
    if factor.log:
        return theme.axis(title, **series.log_scale(low, high, room))
    return theme.axis(title, range=[low - room * (high - low), high + room * (high - low)])


def value_axis(title: str, values: np.ndarray, logarithmic: bool) -> Spec:
    shown = values[np.isfinite(values)]
    if logarithmic and len(shown) and shown.min() > 0:
        return theme.axis(title, **series.log_scale(shown.min(), shown.max(), 0.06))
    return theme.axis(title)


def response_axis(fit: Fit, values: np.ndarray) -> Spec:
    return value_axis(theme.label(fit.seen.response, 36), values, fit.scale.logarithmic)


def line(x: Sequence[float] | np.ndarray, y: Sequence[float] | np.ndarray, colour: str = BLUE, **style: Any) -> Spec:
    points = {"x": np.asarray(x, dtype=float), "y": drawable(y)}
    return {
        "type": "scatter",
        "mode": "lines",
        **points,
        "line": {"color": colour, "width": 2},
        "showlegend": "name" in style,
        **style,
    }


def guide(x: Sequence[float] | np.ndarray, y: Sequence[float] | np.ndarray, **style: Any) -> Spec:
    return line(x, y, line={"color": theme.GREY, "width": 1.2, "dash": "dash"}, hoverinfo="skip", **style)


def dots(x: np.ndarray, y: np.ndarray, colour: str = BLUE, size: int = 7, **style: Any) -> Spec:
    marker = {"color": colour, "size": size, "symbol": series.SYMBOLS.get(colour, "circle")}
    return line(x, y, colour, mode="markers", marker=marker, **style)


def band(x: np.ndarray, low: np.ndarray, high: np.ndarray, name: str) -> Spec:
    look = {"fill": "toself", "fillcolor": theme.translucent(BLUE, 0.15), "line": {"width": 0}, "hoverinfo": "skip"}
    return line(np.append(x, x[::-1]), np.append(low, high[::-1]), BLUE, name=name, **look)


def drawable(values: Sequence[float] | np.ndarray) -> np.ndarray:
    numbers = np.asarray(values, dtype=float)
    return np.where(np.isfinite(numbers), numbers, np.nan)


def grid(panels: Sequence[Panel], columns: int, height: int, *, shared: bool = False) -> Spec:
    """Panels of `height` pixels. With `shared` they have one vertical scale. A name enters the legend once."""
    columns, gap = min(columns, len(panels)), 70
    total, between = -(-len(panels) // columns) * (height + gap) - gap, 0.03 if shared else 0.1
    data, axes, named = [], {}, set()
    for place, (traces, xaxis, yaxis) in enumerate(panels):
        (row, column), suffix = divmod(place, columns), str(place + 1) if place else ""
        for trace in traces:
            key = (
                {"legendgroup": trace["name"], "showlegend": trace["name"] not in named} if trace["showlegend"] else {}
            )
            named.add(trace.get("name"))
            data.append(trace | key | {"xaxis": f"x{suffix}", "yaxis": f"y{suffix}"})
        width, top = (1 + between) / columns, 1 - row * (height + gap) / total
        across = [column * width, min(1, (column + 1) * width - between)]
        axes[f"xaxis{suffix}"] = xaxis | {"domain": across, "anchor": f"y{suffix}"}
        upright = yaxis | {"domain": [max(0, top - height / total), top], "anchor": f"x{suffix}"}
        if shared and place:
            upright |= {"matches": "y"} | ({"title": {"text": None}, "showticklabels": False} if column else {})
        axes[f"yaxis{suffix}"] = upright
    return {"data": data, "layout": theme.layout(total + 95, **axes)}
