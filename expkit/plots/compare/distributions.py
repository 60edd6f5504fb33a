"""The runs themselves: box plots, distribution functions and performance profiles; and plots of residuals."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from expkit._core import tables
from expkit._core.errors import InputError
from expkit.compare import Assumptions, Comparison
from expkit.compare.costs import Costs
from expkit.compare.measures.performance import profile_gaps
from expkit.plots._base import draw, series, theme
from expkit.plots._base.axes import SHARE, ZERO_LINE, axis, log_scale
from expkit.plots._base.draw import thinned
from expkit.plots._base.layouts import BESIDE, Panel, figure, grid, row_grid
from expkit.plots._base.registry import plot
from expkit.plots._base.theme import Spec
from expkit.plots.compare.rankings import measure_axis

MOST_PANELS = 12
_MOST_POINTS, _MOST_DOTTED = 1500, 40


@plot
def instance_distributions(
    result: Comparison, *, instances: Sequence[str] | None = None, algorithms: Sequence[str] | None = None
) -> Spec:
    """Box plots of the valid runs, in a panel for each of up to 12 instances. By default the best eight algorithms."""
    costs = result.costs
    spread = [costs.instances[i] for i in thinned(len(costs.instances), MOST_PANELS)]
    shown = spread if instances is None else tables.as_list(instances)
    if not 0 < len(shown) <= MOST_PANELS:
        raise InputError(f"instances= takes from 1 to {MOST_PANELS} names, not {len(shown):,}.")
    colours = series.colours(result.roster, result.ranked, algorithms)
    names = [name for name in result.ranked if name in colours]

    def box(instance: str, name: str) -> Spec:
        place = costs.instances.index(tables.choose("instance", instance, costs.instances))
        sample = costs.numbers.samples[place * len(costs.algorithms) + costs.algorithms.index(name)] * costs.sign
        drawn = _box(sample[thinned(len(sample), _MOST_POINTS)], colours[name])
        return drawn | {"y0": names.index(name), "name": theme.label(name)}

    traces = [[box(instance, name) for name in names] for instance in shown]
    titles = [None if instance == tables.UNNAMED else instance for instance in shown]
    return row_grid(traces, titles, names, measure_axis(result), 36 if len(shown) == 1 else 19)


@plot
def ecdfs(result: Comparison, *, algorithms: Sequence[str] | None = None) -> Spec:
    """The share of runs that reach each value, so that higher is better. Every instance has the same weight.

    It is of the instances that all algorithms ran. A failed run reaches no value.
    """
    costs, names = _on_shared_instances(result, algorithms)
    weights = 1 / (costs.sizes.ravel()[costs.cell] * len(costs.instances))
    finished = costs.cost[~costs.failed] if not costs.failed.all() else np.zeros(1)
    low, high = finished.min(), finished.max()
    is_log = costs.sign > 0 and 0 < low < high / 200
    pad = 0.03 * (high - low or abs(high) or 1)
    ends = np.array([low / 1.3, high * 1.3] if is_log else [low - pad, high + pad])
    traces = []
    for name, colour, key in series.drawn(result.roster, names, algorithms):
        own = (costs.algorithm == costs.algorithms.index(name)) & ~costs.failed
        x, y = _steps(costs.cost[own], weights[own], *ends)
        hover = f"{theme.label(name)}: %{{y:.0%}} of runs reach %{{x:,.6~r}}"
        traces.append(draw.steps(x * costs.sign, y, colour, series.width(colour), hover=hover, **key))
    scale = log_scale(*ends) if is_log else {"range": (ends * costs.sign).tolist()}
    return figure(traces, axis(measure_axis(result), **scale), axis("runs that reach it", **SHARE), 400, legend=BESIDE)


@plot
def performance_profiles(result: Comparison, *, algorithms: Sequence[str] | None = None) -> Spec:
    """Dolan and Moré's profiles: the share of instances on which a mean is within a factor of the best one.

    Transformed values, and those that are not all positive, go by their distance from the best. Means are of the
    valid runs, and a cell counts with their share. It is of the instances that all algorithms ran.
    """
    costs, names = _on_shared_instances(result, algorithms)
    gaps, shares, is_ratio = profile_gaps(costs)
    is_finished = shares > 0
    start = float(is_ratio)
    widest = gaps[is_finished].max(initial=start)
    is_log = is_ratio and widest > 10
    end = widest * 1.2 if is_log else widest + 0.04 * (widest - start or 1)
    traces = []
    for name, colour, key in series.drawn(result.roster, names, algorithms):
        j = costs.algorithms.index(name)
        own = gaps[is_finished[:, j], j]
        x, y = _steps(own, shares[is_finished[:, j], j] / len(gaps), start, end)
        y[0] = y[x == start].max()
        hover = f"{theme.label(name)}: within %{{x:,.4~r}} on %{{y:.0%}} of the instances"
        traces.append(draw.steps(x, y, colour, series.width(colour), hover=hover, **key))
    title = measure_axis(result, "factor from the best " if is_ratio else "distance from the best ")
    title = title.replace("the best best", "the best")  # The measure of traces.
    xaxis = axis(title, **(log_scale(start, end) if is_log else {"range": [start, end]}))
    return figure(traces, xaxis, axis("instances within it", **SHARE), 400, legend=BESIDE)


def _on_shared_instances(result: Comparison, algorithms: Sequence[str] | None) -> tuple[Costs, list[str]]:
    """And the algorithms that get a curve, best first. One with very few instances gets one only on request."""
    costs = result.costs.on_shared_instances(tables.as_list(algorithms or []))
    return costs, [name for name in result.ranked if name in costs.algorithms]


@plot
def residuals(checks: Assumptions) -> Spec:
    """The residuals against normal quantiles, and against the fitted values."""
    return residual_panels(checks.residuals, checks.fitted, checks.measure)


def residual_panels(residual: np.ndarray, fitted: np.ndarray, measure: str, kind: str = "residual") -> Spec:
    """Many residuals are thinned, but not the extremes."""
    order = np.argsort(residual)
    n = len(residual)
    tails = np.flatnonzero(np.minimum(np.arange(n), np.arange(n)[::-1]) < 50)
    kept = np.union1d(thinned(n, _MOST_POINTS), tails)
    y, x = residual[order[kept]], special.ndtri((kept + 0.625) / (n + 0.25))
    lower, upper = np.quantile(residual, [0.25, 0.75])
    line = (lower + upper) / 2 + x[[0, -1]] * (upper - lower) / (2 * special.ndtri(0.75))
    colour = theme.translucent(theme.PALETTE[0], 0.55)
    by_quantile, by_fit = (draw.markers(each, y, colour, 5, hoverinfo="x+y") for each in (x, fitted[order[kept]]))
    normal = draw.guide(x[[0, -1]], line, dash=None, name="normal")
    yaxis = axis(kind, fixedrange=True)
    panels = [
        Panel([normal, by_quantile], axis("normal quantile", fixedrange=True), yaxis),
        Panel([by_fit], axis(theme.label(f"fitted {measure}"), fixedrange=True), yaxis | ZERO_LINE),
    ]
    return grid(panels, 265, between=0.04, shared="y", showlegend=False)


def _box(sample: np.ndarray, colour: str) -> Spec:
    return {
        "type": "box",
        "orientation": "h",
        "x": sample,
        "width": 0.62,
        "boxpoints": "all" if len(sample) <= _MOST_DOTTED else "outliers",
        "pointpos": 0,
        "jitter": 0.6,
        "marker": {"color": colour, "size": 3.5, "opacity": 0.7},
        "line": {"color": colour, "width": 1.3},
        "fillcolor": theme.translucent(colour, 0.15),
        "hoverinfo": "x+name",
    }


def _steps(values: np.ndarray, weights: np.ndarray, start: float, end: float) -> tuple[np.ndarray, np.ndarray]:
    distinct, groups = np.unique(values, return_inverse=True)
    shares = np.cumsum(np.bincount(groups, weights))
    # Steps of a fraction of a pixel are merged.
    kept = np.diff(np.floor(shares * _MOST_POINTS), append=np.inf) > 0
    return np.r_[start, distinct[kept], end], np.r_[0, shares[kept], weights.sum()]
