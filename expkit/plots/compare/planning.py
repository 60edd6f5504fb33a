"""Power against sample size, and severity against the size of a difference."""

from collections.abc import Sequence

import numpy as np
from scipy import stats

from expkit._core.errors import InputError
from expkit._core.text import confidence, rough
from expkit.compare.planning.power import Power
from expkit.compare.planning.severity import Severity
from expkit.plots import theme
from expkit.plots.registry import plot
from expkit.plots.theme import Spec

_HEIGHT = 400
_SHARES = [-0.02, 1.02]
_MOST_MARKED = 130


@plot
def power_curve(plan: Power) -> Spec:
    """Power against n, with the plan's own n marked."""
    curve = plan.curve()
    sizes = curve.index.to_numpy(float)
    is_jagged = plan.test == "sign" and len(curve) <= _MOST_MARKED
    line = {
        "type": "scatter",
        "mode": "lines+markers" if is_jagged else "lines",
        "x": sizes,
        "y": curve.to_numpy(float),
        "line": {"color": theme.PALETTE[0], "width": 1.2 if plan.test == "sign" else 2.5},
        "marker": {"size": 4},
        "showlegend": False,
        "hovertemplate": "n = %{x:,}: power %{y:.3f}<extra></extra>",
    }
    span = [0, 1.02 * float(sizes[-1])]
    traces = [line, _point(f"n = {plan.n:,}: power {plan.power:.3f}", plan.n, plan.power, "circle")]
    if plan.wanted is not None:
        traces.insert(1, _rule(f"wanted: {plan.wanted:g}", span, [plan.wanted] * 2))
        if plan.holds_from is not None and plan.holds_from > plan.n:
            traces.append(
                _point(f"holds from {plan.holds_from:,}", plan.holds_from, plan.at(plan.holds_from), "square")
            )
    axes = {
        "xaxis": theme.axis(plan.unit, range=span),
        "yaxis": theme.axis(f"power of the {plan._test_name}", range=_SHARES),
    }
    return {"data": traces, "layout": theme.layout(_HEIGHT, **axes)}


@plot
def severity_curve(result: Severity, *, sizes: Sequence[int] = (), observed_significance: bool = False) -> Spec:
    """The severity of "the true difference exceeds δ", or its complement, the observed significance.

    `sizes` overlays the curves that the same observed difference would give with other n.
    """
    if isinstance(sizes, str) or not np.iterable(sizes) or len(sizes) >= len(theme.PALETTE):
        raise InputError(f"sizes= is a list of up to {len(theme.PALETTE) - 1} sample sizes, not {sizes!r}.")
    others = {other.n: other for other in map(result.with_size, sizes) if other.n != result.n}
    shown = [result, *sorted(others.values(), key=lambda other: -other.standard_error)]
    centre = result.difference
    reach = max(each.standard_error * min(float(stats.t.isf(0.002, each.df)), 8) for each in shown)
    landmarks = [0, centre - reach, centre + reach, result.lower_bound, result.upper_bound, result.relevant or 0]
    margin = 0.04 * (float(np.ptp(landmarks)) or 25)
    span = [min(landmarks) - margin, max(landmarks) + margin]

    def height(each: Severity, delta: np.ndarray | float) -> np.ndarray:
        return each.observed_significance(delta) if observed_significance else each.at(delta)

    traces = []
    for each, colour in zip(shown, theme.PALETTE, strict=False):
        # Dense where this curve turns, however wide the widest one is.
        near = centre + each.standard_error * np.linspace(-5, 5, 101)
        deltas = np.union1d(np.linspace(span[0], span[1], 201), near.clip(span[0], span[1]))
        traces.append(
            {
                "type": "scatter",
                "mode": "lines",
                "x": deltas,
                "y": height(each, deltas),
                "name": "" if each.n is None else f"n = {each.n:,}",
                "showlegend": each.n is not None,
                "line": {
                    "color": colour,
                    "width": 3 if each is result else 1.5,
                    "shape": "linear" if each.standard_error else "vh",
                },
                "hovertemplate": "δ = %{x:.4g}: %{y:.3f}",
            }
        )
    if result.relevant is not None:
        traces.append(_rule(f"relevant: {rough(result.relevant)}", [result.relevant] * 2, _SHARES))
    traces.append(_point(f"observed: {rough(centre)}", centre, 0.5, "circle"))
    if result.standard_error:
        bounds = {"lower": (result.lower_bound, "diamond")}
        if not result.is_significant:
            bounds["upper"] = (result.upper_bound, "square")
        for side, (bound, symbol) in bounds.items():
            name = f"{side} {confidence(result.alpha)} bound: {rough(bound)}"
            traces.append(_point(name, bound, float(height(result, bound)), symbol))
    title = "observed significance of δ" if observed_significance else "severity of “difference exceeds δ”"
    zero = {"zeroline": True, "zerolinecolor": theme.FAINT}
    xaxis = theme.axis("true difference δ (positive favours the claim)", range=span, **zero)
    return {
        "data": traces,
        "layout": theme.layout(_HEIGHT + 20 * len(others), xaxis=xaxis, yaxis=theme.axis(title, range=_SHARES)),
    }


def _point(name: str, x: float, y: float, symbol: str) -> Spec:
    marker = {"color": theme.ACCENT, "size": 10, "symbol": symbol, "line": {"color": "white", "width": 1}}
    return theme.legend_entry(name, x=[x], y=[y], mode="markers", marker=marker, hoverinfo="name")


def _rule(name: str, x: Sequence[float], y: Sequence[float]) -> Spec:
    line = {"color": theme.GREY, "dash": "dash", "width": 1.3}
    return theme.legend_entry(name, x=list(x), y=list(y), line=line, hoverinfo="name")
