"""Traces, annotations and shapes. Further keywords are plotly's own, and go into the dict as they are.

A trace is in the legend if it has a `name`. `hover=` is a hover template, shown without the name beside it.
"""

import math
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from expkit.plots._base import theme
from expkit.plots._base.theme import Spec

# Where the `text` of bars stands, and that of markers.
LABELS_INSIDE: Spec = {"textposition": "inside", "insidetextanchor": "middle", "textangle": 0}
LABELS_OUTSIDE: Spec = {"textposition": "outside", "cliponaxis": False}
LABELS_BESIDE: Spec = {"mode": "markers+text", "textposition": "middle right", "cliponaxis": False}


def line(
    x: ArrayLike,
    y: ArrayLike,
    colour: str,
    width: float = 2,
    *,
    dash: str | None = None,
    shape: str | None = None,
    marker: Spec | None = None,
    **more: Any,
) -> Spec:
    """With `marker`, its points are marked."""
    stroke = _given(color=colour, width=width, dash=dash, shape=shape)
    mode = "lines" if marker is None else "lines+markers"
    return _trace("scatter", x, y, _given(mode=mode, line=stroke, marker=marker) | more)


def steps(x: ArrayLike, y: ArrayLike, colour: str, width: float = 2, **more: Any) -> Spec:
    """Each height holds until the next x."""
    return line(x, y, colour, width, shape="hv", **more)


def profiles(heights: np.ndarray, colour: str, width: float, **more: Any) -> Spec:
    """Parallel coordinates: a line for each row, across the columns."""
    x = np.tile(np.append(np.arange(heights.shape[1]), np.nan), len(heights))
    return line(x, segments(*heights.T), colour, width, **more)


def guide(x: ArrayLike, y: ArrayLike, width: float = 1.2, *, dash: str | None = "dash", **more: Any) -> Spec:
    """A grey line to compare the data with."""
    return line(x, y, theme.GREY, width, dash=dash, **{"hoverinfo": "skip", **more})


def threshold(name: str, x: ArrayLike, y: ArrayLike, *, dash: str = "dash") -> Spec:
    """A guide at a value that its name tells."""
    return guide(x, y, 1.3, dash=dash, name=name, hoverinfo="name")


def markers(
    x: ArrayLike,
    y: ArrayLike,
    colour: str | ArrayLike,
    size: ArrayLike = 6,
    *,
    symbol: str | None = None,
    outline: Spec | None = None,
    opacity: float | None = None,
    **more: Any,
) -> Spec:
    marker = _given(color=colour, size=size, symbol=symbol, line=outline, opacity=opacity)
    return _trace("scatter", x, y, {"mode": "markers", "marker": marker, **more})


def landmark(name: str, x: float, y: float, symbol: str = "circle") -> Spec:
    """A point on a curve, at a value that its name tells."""
    outline = {"color": "white", "width": 1}
    return markers([x], [y], theme.ACCENT, 10, symbol=symbol, outline=outline, name=name, hoverinfo="name")


def texts(x: ArrayLike, y: ArrayLike, words: list[str], font: Spec) -> Spec:
    return _trace("scatter", x, y, {"mode": "text", "text": words, "textfont": font, "hoverinfo": "skip"})


def estimate(row: int, value: float, low: float, high: float, colour: str, size: int = 9, **more: Any) -> Spec:
    """A value with its interval, in one row of a forest plot."""
    x = np.array([value], dtype=float)
    return markers(x, [row], colour, size, error_x=error_bars(x, low, high, colour), **more)


def error_bars(centres: np.ndarray, low: np.ndarray | float, high: np.ndarray | float, colour: str) -> Spec:
    """For `error_x` or `error_y`. An interval that is unbounded or missing gets no bar."""
    above, below = (np.where(np.isfinite(high - low), length, np.nan) for length in (high - centres, centres - low))
    return {"type": "data", "array": above, "arrayminus": below, "color": colour, "thickness": 1.4, "width": 3}


def band(x: ArrayLike, low: ArrayLike, high: ArrayLike, colour: str, opacity: float = 0.15, **more: Any) -> Spec:
    look: Spec = {"fill": "toself", "fillcolor": theme.translucent(colour, opacity), "hoverinfo": "skip"}
    return line(np.append(x, np.flip(x)), np.append(low, np.flip(high)), colour, 0, **look | more)


def bars(x: ArrayLike, y: ArrayLike, colour: str | list[str], *, outline: Spec | None = None, **more: Any) -> Spec:
    """Upright bars at numeric places, which `axes.named_ticks` can name."""
    return _trace("bar", x, y, {"marker": _given(color=colour, line=outline), **more})


def row_bars(lengths: ArrayLike, colour: str | list[str], *, rows: ArrayLike | None = None, **more: Any) -> Spec:
    """Horizontal bars, by default in the rows from 0 on."""
    return bars(lengths, np.arange(np.size(lengths)) if rows is None else rows, colour, orientation="h", **more)


def heatmap(cells: np.ndarray, ends: tuple[float, float], scale: object, gaps: tuple[int, int], **more: Any) -> Spec:
    """The colour `scale` spans the `ends`. `gaps` are the pixels between columns and between rows."""
    look = {"zmin": ends[0], "zmax": ends[1], "colorscale": scale, "xgap": int(gaps[0]), "ygap": int(gaps[1])}
    return _with_hover({"type": "heatmap", "z": list(cells), **look, **more})


def key(name: str, colour: str = theme.GREY, width: float = 2, **more: Any) -> Spec:
    """A line that is only in the legend."""
    return line([], [], colour, width, name=name, **more) | {"x": [None], "y": [None]}


def note(text: str, x: float, y: float, **more: Any) -> Spec:
    """An annotation."""
    return {"text": text, "x": x, "y": y, "showarrow": False, **more}


def note_above(text: str, x: float, **more: Any) -> Spec:
    """An annotation on top of the frame."""
    return note(text, x, 1, yref="paper", yanchor="bottom", **more)


def rule(x: float, width: float = 2, *, dash: str | None = None, **more: Any) -> Spec:
    """A shape: a grey vertical line over the whole height."""
    return _span("x", x, x) | {"type": "line", "line": _given(color=theme.GREY, width=width, dash=dash), **more}


def shade(low: float, high: float, colour: str, along: Literal["x", "y"] = "x") -> Spec:
    """A shape: a stripe behind the data, between two values of one axis."""
    return _span(along, low, high) | {"type": "rect", "fillcolor": colour, "line": {"width": 0}, "layer": "below"}


def segments(*corners: ArrayLike) -> np.ndarray:
    """One coordinate of many separate lines in one trace, given that of their first corners, their second, ..."""
    return np.column_stack(np.broadcast_arrays(*corners, np.nan)).ravel()


def thinned(amount: int, most: int) -> np.ndarray:
    """Evenly spaced positions, the first and the last among them."""
    return np.linspace(0, amount - 1, min(amount, most)).round().astype(int)


def drawable(values: ArrayLike) -> ArrayLike:
    """What is infinite becomes a gap."""
    if isinstance(values, list) and all(map(math.isfinite, values)):
        return values
    numbers = np.asarray(values)
    if numbers.dtype.kind in "iu":
        return numbers
    numbers = numbers.astype(float, copy=False)
    return np.where(np.isinf(numbers), np.nan, numbers)


def _trace(kind: str, x: ArrayLike, y: ArrayLike, settings: Spec) -> Spec:
    if "name" not in settings:
        settings.setdefault("showlegend", False)
    return _with_hover({"type": kind, "x": drawable(x), "y": drawable(y), **settings})


def _with_hover(trace: Spec) -> Spec:
    if "hover" in trace:
        trace["hovertemplate"] = f"{trace.pop('hover')}<extra></extra>"
    return trace


def _span(along: str, low: float, high: float) -> Spec:
    other = "y" if along == "x" else "x"
    return {f"{along}0": low, f"{along}1": high, f"{other}ref": "paper", f"{other}0": 0, f"{other}1": 1}


def _given(**settings: object) -> Spec:
    return {name: value for name, value in settings.items() if value is not None}
