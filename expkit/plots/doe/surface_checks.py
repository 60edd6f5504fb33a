"""Whether a response surface can be trusted: its residuals, its scale, and new runs."""

import numpy as np
from scipy import stats

from expkit._core.text import confidence, number
from expkit.doe.rsm.box_cox import BoxCox
from expkit.doe.rsm.confirmation import Confirmation
from expkit.doe.rsm.diagnostics import outlier_limit
from expkit.doe.rsm.surface import ResponseSurface
from expkit.plots import theme
from expkit.plots._base import draw
from expkit.plots._base.axes import axis, value_axis
from expkit.plots._base.draw import thinned
from expkit.plots._base.layouts import Panel, figure, grid
from expkit.plots.doe.factor_axes import BLUE, MOST_POINTS, ORANGE, dots
from expkit.plots.registry import plot
from expkit.plots.theme import Spec


@plot
def surface_diagnostics(surface: ResponseSurface) -> Spec:
    """Normality, spread, drift, fit, leverage and influence. Level dashes mark the usual limits."""
    table, name = surface.diagnostics()[~surface._fit.seen.alone], theme.label(surface._fit.name, 20)
    ranks = table["studentised"].rank(method="first").to_numpy()
    table = table.assign(quantile=stats.norm.ppf((ranks - 0.5) / table["studentised"].count()))
    limit, usual, runs = outlier_limit(surface._fit, surface.alpha), 2 * table["leverage"].mean(), len(table)
    if runs > MOST_POINTS:
        extremes = [np.argsort(-table[column].abs().to_numpy())[:100] for column in ("studentised", "cook", "leverage")]
        table = table.iloc[np.unique(np.concatenate([thinned(runs, MOST_POINTS // 2), *extremes]))]
    titles = {
        "quantile": "normal quantile",
        "studentised": "studentised residual",
        "fitted": f"fitted {name}",
        "observed": f"observed {name}",
        "order": "run order" if "order" in surface._fit.seen.table else "row",
        "leverage": "leverage",
        "cook": "Cook's distance",
    }
    # With the heights of the level lines; without any, the line is the diagonal.
    views: list[tuple[str, str, list[float]]] = [
        ("quantile", "studentised", []),
        ("fitted", "studentised", [-limit, limit]),
        ("order", "studentised", [-limit, limit]),
        ("observed", "fitted", []),
        ("order", "leverage", [min(usual, 1)]),
        ("order", "cook", [1]),
    ]
    flagged, labels = table["outlier"].to_numpy(), np.array([f"row {theme.label(str(row))}" for row in table.index])
    kinds = [
        (~flagged, BLUE, "run" if len(table) == runs else f"{len(table):,} of {runs:,} runs"),
        (flagged, ORANGE, "outlier"),
    ]
    panels = []
    for across, upright, levels in views:
        x, y = (table[column].to_numpy(float, na_value=np.nan) for column in (across, upright))
        ends = [table[across].min(), table[across].max()]
        traces = [draw.guide(ends, [level, level]) for level in levels] or [draw.guide(ends, ends)]
        traces += [
            dots(x[own], y[own], colour, 5 if colour == BLUE else 7, name=kind, text=labels[own].tolist())
            for own, colour, kind in kinds
            if own.any()
        ]
        floor = {"rangemode": "tozero"} if upright in ("leverage", "cook") else {}
        panels.append(Panel(traces, axis(titles[across]), axis(titles[upright], **floor)))
    return grid(panels, 200)


@plot
def box_cox_profile(result: BoxCox) -> Spec:
    """The likelihood of each power of the response, with the interval and the recommended power."""
    profile = result.to_frame()["log likelihood"]
    powers, values = profile.index.to_numpy(), profile.to_numpy()
    cut, advised = -stats.chi2.isf(result.alpha, 1) / 2, np.array([result.recommended])
    floor = float(min(values.min(), 2 * cut))
    (low, high), top = result.interval, -0.06 * floor
    name = f"recommended: {number(result.recommended)}"
    data = [
        draw.band([low, high], [floor] * 2, [top] * 2, BLUE, name=f"{confidence(result.alpha)} interval"),
        draw.guide([-2, 2], [cut, cut]),
        draw.line(powers, values, BLUE),
        dots(advised, np.interp(advised, powers, values), ORANGE, 10, name=name),
    ]
    ticks = {
        "tickvals": [-2, -1, -0.5, 0, 0.5, 1, 2],
        "ticktext": ["-2", "-1<br>inverse", "-0.5", "0<br>log", "0.5<br>root", "1<br>none", "2"],
    }
    xaxis = axis(f"power of {theme.label(result.response, 36)}", range=[-2.05, 2.05], **ticks)
    yaxis = axis("log-likelihood, less the best", range=[floor, top])
    return figure(data, xaxis, yaxis, 380)


@plot
def confirmation_intervals(result: Confirmation) -> Spec:
    """Each new setting's observed response against its prediction, with the prediction interval as a bar."""
    table = result.predictions.iloc[thinned(len(result.predictions), MOST_POINTS)]
    predicted, observed, low, high = (table[name].to_numpy() for name in ("predicted", "observed", "low", "high"))
    everything, covered = np.concatenate([observed, low, high]), table["covered"].to_numpy()
    ends = [function(everything[np.isfinite(everything)]) for function in (np.min, np.max)]
    bars, name = draw.segments(low, np.minimum(high, ends[1])), f"{confidence(result.alpha)} prediction interval"
    data = [
        draw.guide(ends, ends, name="as predicted"),
        draw.line(predicted.repeat(3), bars, theme.translucent(BLUE, 0.35), 4, name=name, hoverinfo="skip"),
        *(
            dots(predicted[own], observed[own], colour, 8, name=name)
            for own, colour, name in ((covered, BLUE, "inside"), (~covered, ORANGE, "outside"))
            if own.any()
        ),
    ]
    xaxis, yaxis = (
        value_axis(f"{kind} {theme.label(result.response, 36)}", everything, result._logarithmic)
        for kind in ("predicted", "observed")
    )
    return figure(data, xaxis, yaxis, 440)
