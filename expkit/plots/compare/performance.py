"""Success rates, their growth with the budget, and the growth of effort with size."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from expkit._core.arguments import one_of
from expkit._core.errors import InputError
from expkit._core.text import confidence, natural_order, number
from expkit.compare.measures.performance import Performance
from expkit.compare.measures.scaling import MODELS, Scaling
from expkit.compare.measures.success_curves import SuccessCurves
from expkit.plots import series, theme
from expkit.plots.registry import plot
from expkit.plots.theme import Spec

_RATES = {"range": [-0.02, 1.02], "tickformat": ".0%"}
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
    colours = series.colours(result._roster, names, algorithms)
    traces = []
    for place, (name, row) in enumerate(table.iterrows()):
        colour, rate = colours.get(name, theme.GREY), row["SR"]
        traces.append(
            {
                "type": "scatter",
                "mode": "markers",
                "x": np.array([rate]),
                "y": [place],
                "error_x": series.bars(np.array([rate]), row["SR low"], row["SR high"], colour),
                "marker": {"color": colour, "size": 10},
                "name": theme.label(name),
                "hovertemplate": f"%{{x:.1%}} ({row['SR low']:.1%} to {row['SR high']:.1%}) of {row['runs']:,.0f} runs",
            }
        )
    xaxis = theme.axis(f"success rate, with {confidence(result.alpha)} Wilson interval", **_RATES)
    return {"data": traces, "layout": series.rows(names, xaxis)}


def _rate_map(rates: pd.Series, algorithms: Sequence[str] | None) -> Spec:
    """The most successful algorithm on top, and the easiest instance first."""
    cells = rates.unstack("instance")
    if algorithms is not None:
        cells = cells.loc[series.chosen(list(cells.index), algorithms)]
    rows, columns = (
        sorted(means.index, key=lambda name: (-means[name], natural_order(name)))
        for means in (cells.mean(axis=axis).fillna(0).round(9) for axis in (1, 0))
    )
    gap = 1 if len(columns) <= _MOST_TICKS else 0
    heatmap = {
        "type": "heatmap",
        "z": list(cells.loc[rows, columns].to_numpy(float)),
        "zmin": 0,
        "zmax": 1,
        "xgap": gap,
        "ygap": 1,
        "colorscale": "Viridis",
        "colorbar": theme.colour_bar("success rate", tickformat=".0%"),
        "hoverongaps": False,
        "hovertemplate": "%{x}, %{y}: %{z:.0%}<extra></extra>",
    }
    ticks = series.named_ticks(columns, 24) | {"tickangle": -90, "tickfont": {"size": 10}} if gap else {}
    layout = series.rows(rows, theme.axis("instance, from easy to hard", showgrid=False, **ticks))
    layout["yaxis"]["showgrid"] = False
    layout["height"] += 90 * gap
    return {"data": [heatmap], "layout": layout}


@plot
def success_over_time(curves: SuccessCurves, *, algorithms: Sequence[str] | None = None, log_time: bool = True) -> Spec:
    """Success rate against budget, with the budget at which the algorithms differ most."""
    steps = {name: curves.curve(name) for name in curves.algorithms}
    first = min((float(curve.index[0]) for curve in steps.values() if len(curve)), default=0)
    log_time = log_time and first > 0
    start, end = first / 1.5 if log_time else min(first, 0), curves.end or 1
    traces = []
    for name, colour, key in series.drawn(curves._roster, curves.algorithms, algorithms):
        times, rates = steps[name].index.to_numpy(float), steps[name].to_numpy(float)
        if len(times) > _MOST_STEPS:  # Steps of a fraction of a pixel are merged.
            kept = np.diff(np.floor(rates * _MOST_STEPS), append=np.inf) > 0
            times, rates = times[kept], rates[kept]
        rates = np.append(0.0, rates)
        traces.append(
            {
                "type": "scatter",
                "mode": "lines",
                "x": np.concatenate([[start], times, [end]]),
                "y": np.append(rates, rates[-1]),
                "line": {"color": colour, "width": 1 if colour == theme.FAINT else 2.2, "shape": "hv"},
                "hovertemplate": f"{theme.label(name)}: %{{y:.1%}} within %{{x:,}}<extra></extra>",
                **key,
            }
        )
    if curves.budget is not None:
        line = {"color": theme.GREY, "dash": "dash", "width": 1.3}
        name = f"widest gap, at {number(curves.budget)}"
        traces.append(theme.legend_entry(name, x=[curves.budget] * 2, y=_RATES["range"], line=line, hoverinfo="name"))
    scale = series.log_scale(start, end) if log_time else {"range": [start, end]}
    axes = {"xaxis": theme.axis("budget (time)", **scale), "yaxis": theme.axis("success rate", **_RATES)}
    return {"data": traces, "layout": theme.layout(420, **axes)}


@plot
def scaling_fits(result: Scaling, *, algorithms: Sequence[str] | None = None, model: str = "better") -> Spec:
    """The medians against size, with the "power law", the "exponential", or for each algorithm the "better" fit.

    The size axis is linear for the exponential, and logarithmic otherwise, so that the law asked for is straight.
    """
    model = one_of("model", model, ("better", *MODELS))
    used = result.medians[result.medians["used"]].reset_index()
    traces = []
    for name, colour, key in series.drawn(result._roster, list(result.fits.index), algorithms):
        points, fit = used[used["algorithm"] == name], result.fits.loc[name]
        sizes = points["size"].to_numpy(float)
        if len(points) >= 2:
            law = model if model in MODELS else fit["better fit"] if fit["better fit"] in MODELS else MODELS[0]
            between = np.geomspace(sizes[0], sizes[-1], 50)
            line = {"color": colour, "width": 1.6, "dash": "solid" if law == "power law" else "dash"}
            curve = {"x": between, "y": result.predict(between, name, model=law), "line": line, "hoverinfo": "skip"}
            traces.append({"type": "scatter", "mode": "lines", **curve, **key, "showlegend": False})
            formula = (
                f"n<sup>{fit['exponent']:z.2f}</sup>" if law == "power law" else f"e<sup>{fit['rate']:.3g} n</sup>"
            )
            key = key if colour == theme.FAINT else key | {"name": f"{key['name']}: {formula}"}
        traces.append(
            {
                "type": "scatter",
                "mode": "markers",
                "x": sizes,
                "y": points["median"].to_numpy(float),
                "marker": {
                    "color": colour,
                    "symbol": series.SYMBOLS[colour],
                    "size": 5 if colour == theme.FAINT else 8,
                },
                "hovertemplate": f"{theme.label(name)}: %{{y:,.4g}} at %{{x:,}}<extra></extra>",
                **key,
            }
        )
    xaxis = _size_axis(result, np.unique(used["size"]), log=model != "exponential")
    heights = np.concatenate([trace["y"] for trace in traces])
    yaxis = theme.axis(
        f"median {theme.label(result.value)}", **series.log_scale(heights.min(), heights.max(), room=0.05)
    )
    return {"data": traces, "layout": theme.layout(460, xaxis=xaxis, yaxis=yaxis, legend=series.BESIDE)}


@plot
def local_slopes(result: Scaling, *, algorithms: Sequence[str] | None = None) -> Spec:
    """The slopes between neighbouring sizes, with their intervals. Under a power law they are level."""
    slopes = result.local_slopes
    sizes = np.union1d(slopes["from"], slopes["to"])
    drawn = [
        entry for entry in series.drawn(result._roster, list(result.fits.index), algorithms) if entry[0] in slopes.index
    ]
    coloured = [name for name, colour, _ in drawn if colour != theme.FAINT]
    # Side by side, so that intervals do not hide each other.
    step = np.log(sizes[-1] / sizes[0]) / (len(sizes) - 1) * 0.035
    traces = []
    for name, colour, key in drawn:
        own = slopes.loc[[name]]
        y, low, high = (own[column].to_numpy(float) for column in ("slope", "slope low", "slope high"))
        shift = step * (coloured.index(name) - (len(coloured) - 1) / 2) if name in coloured else 0
        trace = {
            "type": "scatter",
            "mode": "lines+markers",
            "x": np.sqrt(own["from"] * own["to"]).to_numpy(float) * np.exp(shift),
            "y": y,
            "customdata": own[["from", "to"]].to_numpy(float),
            "line": {"color": colour, "width": 1.6},
            "marker": {"symbol": series.SYMBOLS[colour], "size": 8 if name in coloured else 4},
            "hovertemplate": theme.label(name) + ": %{y:.2f} from %{customdata[0]} to %{customdata[1]}<extra></extra>",
        }
        traces.append(trace | key | ({"error_y": series.bars(y, low, high, colour)} if name in coloured else {}))
    has_bars = np.isfinite(slopes["slope low"]).any()
    title = f"local exponent, with {confidence(result.alpha)} interval" if has_bars else "local exponent"
    return {
        "data": traces,
        "layout": theme.layout(420, xaxis=_size_axis(result, sizes), yaxis=theme.axis(title), legend=series.BESIDE),
    }


def _size_axis(result: Scaling, sizes: np.ndarray, log: bool = True) -> Spec:
    title = "n" if result.size == "n" else f"n ({theme.label(result.size)})"
    if not log:
        return theme.axis(title)
    scale = series.log_scale(sizes[0], sizes[-1], room=0.04)
    gaps = np.diff(np.log(sizes))
    if len(sizes) <= _MOST_SIZE_TICKS and gaps.min() > gaps.sum() / 15:
        scale |= {"tickvals": sizes.tolist(), "ticktext": [number(size) for size in sizes]}
    return theme.axis(title, **scale)
