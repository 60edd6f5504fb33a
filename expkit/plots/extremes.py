"""Extreme values: the fitted tail with its endpoint, its quantiles, and how both change with the threshold."""

import math

import numpy as np

from expkit._core.text import interval_name
from expkit.extremes import Endpoint, GevFit
from expkit.plots._base import draw, theme
from expkit.plots._base.axes import ZERO_LINE, axis, log_scale
from expkit.plots._base.draw import thinned
from expkit.plots._base.layouts import Panel, figure, grid
from expkit.plots._base.registry import plot
from expkit.plots._base.theme import Spec

_MOST_DOTS, _CURVE_POINTS = 1000, 200
_RUNS, _FIT, _OTHER = theme.PALETTE[:3]
_DOTS = theme.translucent(_RUNS, 0.65)


@plot
def tail_fit(fit: Endpoint | GevFit) -> Spec:
    """The fitted runs by their rank, on a log scale, with the fitted distribution and the endpoint."""
    sample = fit.sample
    ranks, values, amount = _fitted_runs(fit)
    data = [draw.markers(values, ranks, _DOTS, name="runs", hover="rank %{y}: %{x:.10~g}")]
    bottom, top = 0.1, 1.3 * amount
    end, interval = (fit.estimate, fit.interval) if isinstance(fit, Endpoint) else (fit.endpoint, None)
    if isinstance(fit, GevFit) or interval:
        shares = np.geomspace(bottom / (amount + 1), amount / (amount + 1), _CURVE_POINTS)
        data.append(draw.line(fit.quantiles(shares), shares * (amount + 1), _FIT, name="fit", hoverinfo="skip"))
    # An end that lies far out would squeeze the runs into a corner.
    best = values[0]
    width = abs(values[-1] - values[0]) or abs(values[0]) or 1.0
    beyond = max(abs(each - best) if math.isfinite(each) else width / 2 for each in (end, *(interval or ())))
    edges = sorted([best - sample.sign * (min(beyond, 2 * width) + width / 25), best + sample.sign * 1.04 * width])
    if isinstance(fit, Endpoint) and interval:
        data.insert(0, _band(fit, np.clip(interval, *edges), np.full(2, bottom), np.full(2, top)))
    if math.isfinite(end):
        name = "endpoint" if edges[0] <= end <= edges[1] else "endpoint (off the scale)"
        data.append(draw.line([end, end], [bottom, top], theme.ACCENT, dash="dash", name=name, hoverinfo="x+name"))
    title = f"{theme.label(sample.measure)} ({'maximised' if sample.sign < 0 else 'minimised'})"
    yaxis = axis("runs at least as good", **log_scale(bottom, top))
    return figure(data, axis(title, range=edges, nticks=8), yaxis, 380)


@plot
def tail_quantiles(fit: Endpoint | GevFit) -> Spec:
    """A QQ plot: each fitted run against the value that the fit expects at its rank."""
    ranks, values, amount = _fitted_runs(fit)
    expected = fit.quantiles(ranks / (amount + 1))
    ends = np.array([min(expected.min(), values.min()), max(expected.max(), values.max())])
    data = [
        draw.guide(ends, ends, dash=None, name="perfect fit"),
        draw.markers(expected, values, _DOTS, name="runs", hover="expected %{x:.6~g}, observed %{y:.6~g}"),
    ]
    measure = theme.label(fit.sample.measure, 30)
    return figure(data, axis(f"expected {measure}", nticks=8), axis(f"observed {measure}"), 380, showlegend=False)


@plot
def threshold_stability(fit: Endpoint) -> Spec:
    """The shape and the endpoint against the number of best runs that are fitted, with the present choice marked."""
    table = fit.scan()
    sample = fit.sample
    sizes = table.index.to_numpy(float)

    def curve(name: str, values: np.ndarray, colour: str, dash: str | None = None) -> Spec:
        return draw.line(sizes, values, colour, dash=dash, name=name, hover=f"{name}, best %{{x}} runs: %{{y:.8~g}}")

    moment, smith, estimate, low, high = table[["moment shape", "smith shape", "estimate", "low", "high"]].to_numpy().T
    likeliest = table["likelihood shape"].to_numpy()
    shapes = [curve("moment", moment, _RUNS), curve("Smith", smith, _OTHER, dash="dot")]
    if np.isfinite(likeliest).any():
        shapes.append(curve("likelihood", likeliest, _FIT))
    # Short tails give wild estimates, which must not set the scales.
    lowest = min(np.quantile(moment, 0.25), smith.min(), -0.5) * 1.3
    rooms = np.append(np.maximum(abs(low - fit.best), abs(high - fit.best)), fit.room)
    rooms = rooms[np.isfinite(rooms)]
    reach = 1.5 * np.quantile(rooms, 0.85) if len(rooms) else 0
    reach = reach or sample.costs[-1] - sample.costs[0]
    edges = sorted([fit.best - sample.sign * reach, fit.best + sample.sign * reach / 10])
    outside = edges[0] - reach, edges[1] + reach
    ends = [
        _band(fit, sizes, np.clip(low, *outside), np.clip(high, *outside)),
        curve("endpoint", estimate, theme.ACCENT),
    ]
    highest = max(moment.max(), np.quantile(np.nan_to_num(likeliest), 0.95), 0) - lowest / 12
    xaxis = axis("best runs that are fitted", range=[0, len(sample.costs)])
    panels = [
        Panel(shapes, xaxis, axis("shape", range=[lowest, highest], **ZERO_LINE)),
        Panel(ends, xaxis, axis(theme.label(sample.measure, 24), range=edges, nticks=6)),
    ]
    return grid(panels, 186, columns=1, gap=33, shared="x", shapes=[draw.rule(fit.tail or 0, 1.5, dash="dash")])


def _fitted_runs(fit: Endpoint | GevFit) -> tuple[np.ndarray, np.ndarray, int]:
    """Their ranks, their values and their number. Many are thinned, but not the best."""
    sample = fit.sample
    amount = fit.tail if isinstance(fit, Endpoint) and fit.tail else len(sample.costs)
    places = np.union1d(thinned(amount, _MOST_DOTS), np.arange(min(amount, _MOST_DOTS // 4)))
    return places + 1.0, sample.sign * sample.costs[places], amount


def _band(fit: Endpoint, x: np.ndarray, low: np.ndarray, high: np.ndarray) -> Spec:
    return draw.band(x, low, high, theme.ACCENT, 0.2, name=interval_name(fit.options.alpha), legendrank=2000)
