"""Extreme values: the fitted tail with its endpoint, its quantiles, and how both change with the threshold."""

import math

import numpy as np

from expkit.extremes import Endpoint, GevFit
from expkit.plots import series, theme
from expkit.plots.registry import plot
from expkit.plots.theme import Spec

_MOST_DOTS, _CURVE_POINTS = 1000, 200
_RUNS, _FIT, _OTHER = theme.PALETTE[:3]
_BAND = theme.translucent(theme.ACCENT, 0.2)
_DOTS = {"mode": "markers", "marker": {"color": theme.translucent(_RUNS, 0.65), "size": 6}}


@plot
def tail_fit(fit: Endpoint | GevFit) -> Spec:
    """The fitted runs by their rank, on a log scale, with the fitted distribution and the endpoint."""
    sample, (ranks, values, amount) = fit._sample, _fitted_runs(fit)
    hover = "rank %{y}: %{x:.10~g}<extra></extra>"
    data = [theme.legend_entry("runs", x=values, y=ranks, hovertemplate=hover, **_DOTS)]
    bottom, top = 0.1, 1.3 * amount
    end, interval = (fit.estimate, fit.interval) if isinstance(fit, Endpoint) else (fit.endpoint, None)
    if isinstance(fit, GevFit) or interval:
        shares = np.geomspace(bottom / (amount + 1), amount / (amount + 1), _CURVE_POINTS)
        curve = {"x": fit._quantiles(shares), "y": shares * (amount + 1), "line": {"color": _FIT, "width": 2}}
        data.append(theme.legend_entry("fit", hoverinfo="skip", **curve))
    # An end that lies far out would squeeze the runs into a corner.
    best, width = values[0], abs(values[-1] - values[0]) or abs(values[0]) or 1.0
    beyond = max(abs(each - best) if math.isfinite(each) else width / 2 for each in (end, *(interval or ())))
    edges = sorted([best - sample.sign * (min(beyond, 2 * width) + width / 25), best + sample.sign * 1.04 * width])
    if isinstance(fit, Endpoint) and interval:
        data.insert(0, _band(fit._interval_name, np.clip(interval, *edges), np.full(2, bottom), np.full(2, top)))
    if math.isfinite(end):
        name = "endpoint" if edges[0] <= end <= edges[1] else "endpoint (off the scale)"
        line = {"color": theme.ACCENT, "width": 2, "dash": "dash"}
        data.append(theme.legend_entry(name, x=[end, end], y=[bottom, top], line=line, hoverinfo="x+name"))
    title = f"{theme.label(sample.measure)} ({'maximised' if sample.sign < 0 else 'minimised'})"
    xaxis = theme.axis(title, range=edges, nticks=8)
    yaxis = theme.axis("runs at least as good", **series.log_scale(bottom, top))
    return {"data": data, "layout": theme.layout(380, xaxis=xaxis, yaxis=yaxis)}


@plot
def tail_quantiles(fit: Endpoint | GevFit) -> Spec:
    """A QQ plot: each fitted run against the value that the fit expects at its rank."""
    ranks, values, amount = _fitted_runs(fit)
    expected = fit._quantiles(ranks / (amount + 1))
    ends = np.array([min(expected.min(), values.min()), max(expected.max(), values.max())])
    hover = "expected %{x:.6~g}, observed %{y:.6~g}<extra></extra>"
    data = [
        theme.legend_entry("perfect fit", x=ends, y=ends, line={"color": theme.GREY, "width": 1.2}, hoverinfo="skip"),
        theme.legend_entry("runs", x=expected, y=values, hovertemplate=hover, **_DOTS),
    ]
    measure = theme.label(fit._sample.measure, 30)
    axes = {"xaxis": theme.axis(f"expected {measure}", nticks=8), "yaxis": theme.axis(f"observed {measure}")}
    return {"data": data, "layout": theme.layout(380, showlegend=False, **axes)}


@plot
def threshold_stability(fit: Endpoint) -> Spec:
    """The shape and the endpoint against the number of best runs that are fitted, with the present choice marked."""
    table, chosen, sample = fit._scanned(), fit._require_fit()[0], fit._sample
    sizes = table.index.to_numpy(float)

    def curve(name: str, values: np.ndarray, colour: str, **line: object) -> Spec:
        hover = f"{name}, best %{{x}} runs: %{{y:.8~g}}<extra></extra>"
        return theme.legend_entry(name, x=sizes, y=values, line={"color": colour, **line}, hovertemplate=hover)

    moment, smith, estimate, low, high = table[["moment shape", "smith shape", "estimate", "low", "high"]].to_numpy().T
    likeliest = table["likelihood shape"].to_numpy()
    shapes = [curve("moment", moment, _RUNS), curve("Smith", smith, _OTHER, dash="dot")]
    shapes += [curve("likelihood", likeliest, _FIT)] * bool(np.isfinite(likeliest).any())
    # Short tails give wild estimates, which must not set the scales.
    lowest = min(np.quantile(moment, 0.25), smith.min(), -0.5) * 1.3
    rooms = np.maximum(abs(low - fit.best), abs(high - fit.best))
    rooms = np.append(rooms[np.isfinite(rooms)], [fit._room] * math.isfinite(fit._room))
    reach = 1.5 * np.quantile(rooms, 0.85) if len(rooms) else 0
    reach = reach or sample.costs[-1] - sample.costs[0]
    edges = sorted([fit.best - sample.sign * reach, fit.best + sample.sign * reach / 10])
    outside = edges[0] - reach, edges[1] + reach
    ends = [
        _band(fit._interval_name, sizes, np.clip(low, *outside), np.clip(high, *outside)),
        curve("endpoint", np.where(np.isfinite(estimate), estimate, np.nan), theme.ACCENT, width=2),
    ]
    mark = {"type": "line", "x0": chosen, "x1": chosen, "yref": "paper", "y0": 0, "y1": 1}
    highest = max(moment.max(), np.quantile(np.nan_to_num(likeliest), 0.95), 0) - lowest / 12
    zero = {"zeroline": True, "zerolinecolor": theme.GREY}
    axes = {
        "xaxis": theme.axis("best runs that are fitted", anchor="y2", range=[0, len(sample.costs)]),
        "yaxis": theme.axis("shape", domain=[0.54, 1], range=[lowest, highest], **zero),
        "yaxis2": theme.axis(theme.label(sample.measure, 24), domain=[0, 0.46], range=edges, nticks=6),
    }
    axes["xaxis"]["mirror"] = "all"
    layout = theme.layout(500, shapes=[mark | {"line": {"color": theme.GREY, "width": 1.5, "dash": "dash"}}], **axes)
    return {"data": [*shapes, *(trace | {"yaxis": "y2"} for trace in ends)], "layout": layout}


def _fitted_runs(fit: Endpoint | GevFit) -> tuple[np.ndarray, np.ndarray, int]:
    """Their ranks, their values and their number. Many are thinned, but not the best."""
    sample = fit._sample
    amount = fit.tail if isinstance(fit, Endpoint) and fit.tail else len(sample.costs)
    places = np.union1d(series.thinned(amount, _MOST_DOTS), np.arange(min(amount, _MOST_DOTS // 4)))
    return places + 1.0, sample.sign * sample.costs[places], amount


def _band(name: str, x: np.ndarray, low: np.ndarray, high: np.ndarray) -> Spec:
    outline = {"x": np.append(x, x[::-1]), "y": np.append(low, high[::-1]), "line": {"width": 0}}
    return theme.legend_entry(name, fill="toself", fillcolor=_BAND, hoverinfo="skip", legendrank=2000, **outline)
