"""Success rates, their growth with the budget, and the growth of effort with size."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import pandas as pd

from expkit._core.arguments import one_of
from expkit._core.errors import InputError
from expkit._core.text import confidence, natural_order, number
from expkit.compare.measures.performance import Performance
from expkit.compare.measures.scaling import MODELS, Model, Scaling
from expkit.compare.measures.success import SuccessCurves
from expkit.plots._base import draw, series, theme
from expkit.plots._base.axes import SHARE, UPRIGHT_LABELS, axis, colour_bar, log_scale, named_ticks
from expkit.plots._base.layouts import BESIDE, figure, row_figure
from expkit.plots._base.registry import plot
from expkit.plots._base.theme import Spec

_MOST_TICKS = 40
_MOST_SIZE_TICKS = 10
_MOST_STEPS = 2000


@plot
def success_rates(result: Performance, *, algorithms: Sequence[str] | None = None) -> Spec:
    """Each algorithm's success rate with its interval. Per instance, a map with a row for each of `algorithms`."""
    table = result.to_frame()
    if result.success is None:
        raise InputError("There are no success rates to draw. Give target= to performance(...).")
    if result.per_instance:
        if len(table.index.unique("instance")) > 1:
            return _rate_map(table["SR"], algorithms)
        table = table.droplevel("instance").sort_values("SR", ascending=False, kind="stable")
    names = list(table.index)
    colours = series.colours(result.roster, names, algorithms)
    traces = []
    for place, (name, row) in enumerate(table.iterrows()):
        rate, low, high = row["SR"], row["SR low"], row["SR high"]
        hover = f"%{{x:.1%}} ({low:.1%} to {high:.1%}) of {row['runs']:,.0f} runs"
        colour = colours.get(name, theme.GREY)
        traces.append(draw.estimate(place, rate, low, high, colour, 10, name=theme.label(name), hovertemplate=hover))
    return row_figure(traces, names, axis(f"success rate, with {confidence(result.alpha)} Wilson interval", **SHARE))


def _rate_map(rates: pd.Series, algorithms: Sequence[str] | None) -> Spec:
    """The most successful algorithm on top, and the easiest instance first."""
    cells = rates.unstack("instance")
    if algorithms is not None:
        cells = cells.loc[series.chosen(list(cells.index), algorithms)]
    rows, columns = (
        sorted(means.index, key=lambda name: (-means[name], natural_order(name)))
        for means in (cells.mean(axis=axis).fillna(0).round(9) for axis in (1, 0))
    )
    is_named = len(columns) <= _MOST_TICKS
    heatmap = draw.heatmap(
        cells.loc[rows, columns].to_numpy(float),
        ends=(0, 1),
        scale="Viridis",
        gaps=(is_named, 1),
        colorbar=colour_bar("success rate", tickformat=".0%"),
        hoverongaps=False,
        hover="%{x}, %{y}: %{z:.0%}",
    )
    ticks = named_ticks(columns, 24) | UPRIGHT_LABELS if is_named else {}
    xaxis = axis("instance, from easy to hard", showgrid=False, **ticks)
    return row_figure([heatmap], rows, xaxis, row_lines=False, taller=90 if is_named else 0)


@plot
def success_over_time(curves: SuccessCurves, *, algorithms: Sequence[str] | None = None, log_time: bool = True) -> Spec:
    """Success rate against budget, with the budget at which the algorithms differ most."""
    steps = {name: curves.curve(name) for name in curves.algorithms}
    first = min((float(curve.index[0]) for curve in steps.values() if len(curve)), default=0)
    log_time = log_time and first > 0
    start, end = first / 1.5 if log_time else min(first, 0), curves.end or 1
    traces = []
    for name, colour, key in series.drawn(curves.roster, curves.algorithms, algorithms):
        times, rates = steps[name].index.to_numpy(float), steps[name].to_numpy(float)
        if len(times) > _MOST_STEPS:  # Steps of a fraction of a pixel are merged.
            kept = np.diff(np.floor(rates * _MOST_STEPS), append=np.inf) > 0
            times, rates = times[kept], rates[kept]
        rates = np.append(0.0, rates)
        x, y = np.concatenate([[start], times, [end]]), np.append(rates, rates[-1])
        hover = f"{theme.label(name)}: %{{y:.1%}} within %{{x:,}}"
        traces.append(draw.steps(x, y, colour, series.width(colour), hover=hover, **key))
    if curves.budget is not None:
        traces.append(draw.threshold(f"widest gap, at {number(curves.budget)}", [curves.budget] * 2, SHARE["range"]))
    scale = log_scale(start, end) if log_time else {"range": [start, end]}
    return figure(traces, axis("budget (time)", **scale), axis("success rate", **SHARE), 420)


@plot
def scaling_fits(
    result: Scaling,
    *,
    algorithms: Sequence[str] | None = None,
    model: Literal["better"] | Model = "better",
) -> Spec:
    """The medians against size, with the "power law", the "exponential", or for each algorithm the "better" fit.

    The size axis is linear for the exponential, and logarithmic otherwise, so that the law asked for is straight.
    """
    model = one_of("model", model, ("better", *MODELS))
    used = result.medians[result.medians["used"]].reset_index()
    traces = []
    for name, colour, key in series.drawn(result.roster, list(result.fits.index), algorithms):
        points = used[used["algorithm"] == name]
        fit = result.fits.loc[name]
        sizes = points["size"].to_numpy(float)
        if len(points) >= 2:
            better: Model = "exponential" if fit["better fit"] == "exponential" else "power law"
            law = model if model in MODELS else better
            between = np.geomspace(sizes[0], sizes[-1], 50)
            look: Spec = key | {"showlegend": False, "hoverinfo": "skip"}
            look["dash"] = "solid" if law == "power law" else "dash"
            traces.append(draw.line(between, result.predict(between, name, model=law), colour, 1.6, **look))
            formula = (
                f"n<sup>{fit['exponent']:z.2f}</sup>" if law == "power law" else f"e<sup>{fit['rate']:.3g} n</sup>"
            )
            key = key if colour == theme.FAINT else key | {"name": f"{key['name']}: {formula}"}
        size = 5 if colour == theme.FAINT else 8
        look = key | {"symbol": series.SYMBOLS[colour], "hover": f"{theme.label(name)}: %{{y:,.4g}} at %{{x:,}}"}
        traces.append(draw.markers(sizes, points["median"], colour, size, **look))
    xaxis = _size_axis(result, np.unique(used["size"]), log=model != "exponential")
    heights = np.concatenate([trace["y"] for trace in traces])
    yaxis = axis(f"median {theme.label(result.value)}", **log_scale(heights.min(), heights.max(), room=0.05))
    return figure(traces, xaxis, yaxis, 460, legend=BESIDE)


@plot
def local_slopes(result: Scaling, *, algorithms: Sequence[str] | None = None) -> Spec:
    """The slopes between neighbouring sizes, with their intervals. Under a power law they are level."""
    slopes = result.local_slopes
    sizes = np.union1d(slopes["from"], slopes["to"])
    drawn = [
        entry for entry in series.drawn(result.roster, list(result.fits.index), algorithms) if entry[0] in slopes.index
    ]
    coloured = [name for name, colour, _ in drawn if colour != theme.FAINT]
    # Side by side, so that intervals do not hide each other.
    step = np.log(sizes[-1] / sizes[0]) / (len(sizes) - 1) * 0.035
    traces = []
    for name, colour, key in drawn:
        own = slopes.loc[[name]]
        y, low, high = (own[column].to_numpy(float) for column in ("slope", "slope low", "slope high"))
        shift = step * (coloured.index(name) - (len(coloured) - 1) / 2) if name in coloured else 0
        trace = draw.line(
            np.sqrt(own["from"] * own["to"]).to_numpy(float) * np.exp(shift),
            y,
            colour,
            1.6,
            marker={"symbol": series.SYMBOLS[colour], "size": 8 if name in coloured else 4},
            customdata=own[["from", "to"]].to_numpy(float),
            hover=theme.label(name) + ": %{y:.2f} from %{customdata[0]} to %{customdata[1]}",
            **key,
        )
        if name in coloured:
            trace["error_y"] = draw.error_bars(y, low, high, colour)
        traces.append(trace)
    has_bars = np.isfinite(slopes["slope low"]).any()
    title = f"local exponent, with {confidence(result.alpha)} interval" if has_bars else "local exponent"
    return figure(traces, _size_axis(result, sizes), axis(title), 420, legend=BESIDE)


def _size_axis(result: Scaling, sizes: np.ndarray, log: bool = True) -> Spec:
    title = "n" if result.size == "n" else f"n ({theme.label(result.size)})"
    if not log:
        return axis(title)
    scale = log_scale(sizes[0], sizes[-1], room=0.04)
    gaps = np.diff(np.log(sizes))
    if len(sizes) <= _MOST_SIZE_TICKS and gaps.min() > gaps.sum() / 15:
        scale |= {"tickvals": sizes.tolist(), "ticktext": [number(size) for size in sizes]}
    return axis(title, **scale)
