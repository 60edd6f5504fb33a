"""Power against sample size, and severity against the size of a difference."""

from collections.abc import Sequence

import numpy as np
from scipy import stats

from expkit._core.errors import InputError
from expkit._core.text import confidence, rough
from expkit.compare.planning.power import Power
from expkit.compare.planning.severity import Severity
from expkit.plots._base import draw, theme
from expkit.plots._base.axes import axis
from expkit.plots._base.layouts import figure
from expkit.plots._base.registry import plot
from expkit.plots._base.theme import Spec

_HEIGHT = 400
_SHARES = [-0.02, 1.02]
_MOST_MARKED = 130


@plot
def power_curve(plan: Power) -> Spec:
    """Power against n, with the plan's own n marked."""
    curve = plan.curve()
    sizes = curve.index.to_numpy(float)
    is_jagged = plan.test == "sign" and len(curve) <= _MOST_MARKED
    width = 1.2 if plan.test == "sign" else 2.5
    marker = {"size": 4} if is_jagged else None
    span = [0, 1.02 * float(sizes[-1])]
    traces = [
        draw.line(sizes, curve, theme.PALETTE[0], width, marker=marker, hover="n = %{x:,}: power %{y:.3f}"),
        draw.landmark(f"n = {plan.n:,}: power {plan.power:.3f}", plan.n, plan.power),
    ]
    if plan.wanted is not None:
        traces.insert(1, draw.threshold(f"wanted: {plan.wanted:g}", span, [plan.wanted] * 2))
        if (steady := plan.holds_from) is not None and steady > plan.n:
            traces.append(draw.landmark(f"holds from {steady:,}", steady, plan.at(steady), "square"))
    return figure(
        traces, axis(plan.unit, range=span), axis(f"power of the {plan.model.test_name}", range=_SHARES), _HEIGHT
    )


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
        look: Spec = {"shape": "linear" if each.standard_error else "vh", "hovertemplate": "δ = %{x:.4g}: %{y:.3f}"}
        key: Spec = {"name": "", "showlegend": False} if each.n is None else {"name": f"n = {each.n:,}"}
        traces.append(draw.line(deltas, height(each, deltas), colour, 3 if each is result else 1.5, **look, **key))
    if result.relevant is not None:
        traces.append(draw.threshold(f"relevant: {rough(result.relevant)}", [result.relevant] * 2, _SHARES))
    traces.append(draw.landmark(f"observed: {rough(centre)}", centre, 0.5))
    if result.standard_error:
        bounds = {"lower": (result.lower_bound, "diamond")}
        if not result.is_significant:
            bounds["upper"] = (result.upper_bound, "square")
        for side, (bound, symbol) in bounds.items():
            name = f"{side} {confidence(result.alpha)} bound: {rough(bound)}"
            traces.append(draw.landmark(name, bound, float(height(result, bound)), symbol))
    title = "observed significance of δ" if observed_significance else "severity of “difference exceeds δ”"
    zero = {"zeroline": True, "zerolinecolor": theme.FAINT}
    xaxis = axis("true difference δ (positive favours the claim)", range=span, **zero)
    return figure(traces, xaxis, axis(title, range=_SHARES), _HEIGHT + 20 * len(others))
