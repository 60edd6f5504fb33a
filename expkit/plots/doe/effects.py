"""Which factors and terms of a response surface matter, and how."""

from collections.abc import Collection, Sequence

import numpy as np
from scipy import stats

from expkit._core import tables
from expkit._core.arguments import whole
from expkit._core.errors import InputError
from expkit._core.text import listing, number
from expkit.doe.designs.terms import label, terms_of
from expkit.doe.rsm.anova import averaged_predictions
from expkit.doe.rsm.least_squares import Fit
from expkit.doe.rsm.surface import ResponseSurface
from expkit.plots._base import draw, theme
from expkit.plots._base.axes import axis, named_ticks
from expkit.plots._base.draw import thinned
from expkit.plots._base.layouts import Panel, figure, grid
from expkit.plots._base.registry import plot
from expkit.plots._base.theme import Spec
from expkit.plots.doe.factor_axes import (
    BLUE,
    MOST_POINTS,
    ORANGE,
    dots,
    factor_axis,
    positions,
    response_axis,
    runs_name,
    setting,
    sweep,
)

_MOST_PANELS, _MOST_LEVELS, _MOST_LABELS = 6, 12, 10


@plot
def half_normal(surface: ResponseSurface) -> Spec:
    """Effects (2 × coefficient) by size. Those that are noise lie on a line; those past Lenth's margin are named."""
    table = surface.effects().iloc[::-1]
    sizes, margins = table["effect"].abs().to_numpy(), table["margin"].to_numpy()
    margin = float(margins.min())
    rescaled = margins.max() > margin * (1 + 1e-6)
    sizes = sizes * margin / margins if rescaled else sizes
    quantiles = stats.halfnorm.ppf((np.arange(len(table)) + 0.5) / len(table))
    names = np.array([theme.label(name, 28) for name in table.index])
    top = float(quantiles[-1]) * 1.08
    pseudo_error = margin / stats.t.isf(surface.alpha / 2, len(table) / 3)
    data = [
        draw.line([0, top * pseudo_error], [0, top], theme.FAINT, name="noise alone", hoverinfo="skip"),
        draw.guide([margin, margin], [0, top], name=f"Lenth's margin (α = {number(surface.alpha)})"),
    ]
    from_top = np.arange(len(table))[::-1]
    named = (table["active"].to_numpy() | (from_top < 3)) & (from_top < _MOST_LABELS)
    rising = table["effect"].to_numpy() >= 0
    for own, colour, name in ((rising, ORANGE, "positive effect"), (~rising, BLUE, "negative effect")):
        labels = {"text": np.where(named, names, "")[own].tolist(), **draw.LABELS_BESIDE}
        hover = {"hovertext": names[own].tolist(), "hoverinfo": "text+x"}
        data.append(dots(sizes[own], quantiles[own], colour, 9, name=name, **labels, **hover))
    unit = "2 × coefficient, at equal precision" if rescaled else "2 × coefficient"
    reach = max(float(sizes.max()), margin) or 1
    xaxis = axis(f"|effect| on {theme.label(surface.fit.name, 36)} ({unit})", range=[-0.02 * reach, 1.2 * reach])
    return figure(data, xaxis, axis("half-normal quantile", range=[0, top]), 440)


@plot
def ranked_terms(surface: ResponseSurface, *, most: int = 20) -> Spec:
    """The largest terms by partial sum of squares, as shares of the response's variation."""
    table = surface.anova().head(whole("most", most))
    if table.empty:
        raise InputError("The model has no terms to rank.")
    shares = table["share"].to_numpy()
    level = number(surface.alpha)
    groups = [(np.ones(len(table), dtype=bool), BLUE, "no p-values")]
    if "pvalue" in table:
        clear = table["pvalue"].to_numpy() < surface.alpha
        groups = [(clear, BLUE, f"p < {level}"), (~clear, theme.FAINT, f"p ≥ {level}")]
    look: Spec = {"width": 0.7, "texttemplate": "%{x:.1%}", "textposition": "outside", "hoverinfo": "skip"}
    data = [
        draw.row_bars(shares[own], colour, rows=np.flatnonzero(own), name=name, **look)
        for own, colour, name in groups
        if own.any()
    ]
    title = f"partial sum of squares, as a share of the variation in {theme.label(surface.fit.name, 30)}"
    if len(table) < len(surface.terms):
        title += f"<br>(the largest {len(table)} of {len(surface.terms)} terms)"
    xaxis = axis(title, tickformat=".0%", range=[0, 1.15 * float(shares.max()) or 1])
    yaxis = axis(None, range=[len(table) - 0.4, -0.6], showgrid=False, **named_ticks(list(table.index), 36))
    return figure(data, xaxis, yaxis, 140 + 24 * len(table), barmode="overlay")


@plot
def main_effects(surface: ResponseSurface, *, factors: Sequence[str] | None = None) -> Spec:
    """The model along each factor, averaged over the runs' other settings, and the runs adjusted in the same way."""
    fit, names = surface.fit, list(surface.factors)
    drawn = []
    chosen = names if factors is None else [tables.choose("factor", each, names) for each in tables.as_list(factors)]
    for name in chosen:
        factor, run = surface.factors[name], fit.seen.points[:, names.index(name)]
        coded = sweep(factor, run, 25)
        levels, places = np.unique(run, return_inverse=True)
        curve = averaged_predictions(fit, {name: coded})
        if len(levels) <= _MOST_LEVELS:
            groups = places[fit.seen.cells]
            offsets, kind = np.bincount(groups, fit.residuals) / np.bincount(groups), "adjusted mean of the runs"
        else:
            shown = thinned(len(fit.values), 300)
            levels, offsets, kind = run[fit.seen.cells[shown]], fit.residuals[shown], "adjusted run"
        observed = fit.scale.back(np.interp(levels, coded, curve) + offsets)
        traces = [
            dots(positions(factor, levels), observed, theme.GREY, 8 if len(levels) <= _MOST_LEVELS else 5, name=kind),
            draw.line(positions(factor, coded), fit.scale.back(curve), BLUE, name="model"),
        ]
        drawn.append((traces, factor_axis(name, factor, coded)))
    if not drawn:
        raise InputError("factors= is empty. Name at least one, or leave it out.")
    columns = 3 if len(drawn) in (5, 6, 9) else 4
    return _on_one_scale(fit, drawn, 280 if len(drawn) <= 4 else 180, columns=columns)


@plot
def factor_interactions(surface: ResponseSurface, *, terms: Sequence[str] | None = None) -> Spec:
    """The model along one factor at each end of another, for `terms` such as "a:b"; by default the largest six."""
    fit, names = surface.fit, list(surface.factors)
    pairs = {label(term): term for term in fit.terms if len(term) == len(set(term)) == 2}
    if not pairs:
        raise InputError("The model has no interaction of two factors. Fit one with interactions to see them.")
    wanted = _wanted(surface, terms, pairs)
    if not wanted or not set(wanted) <= set(pairs):
        raise InputError(f"terms= takes some of the model's interactions, {listing(pairs)}, not {terms!r}.")
    drawn = []
    for term in wanted:
        name, other = sorted(pairs[term], key=lambda each: bool(surface.factors[each].levels))
        factor, by = surface.factors[name], surface.factors[other]
        coded = sweep(factor, fit.seen.points[:, names.index(name)], 25)
        traces = []
        for turn, level in enumerate(np.linspace(-1, 1, len(by.levels) or 2)):
            curve = fit.scale.back(averaged_predictions(fit, {name: coded, other: np.full(len(coded), level)}))
            colour, dash = theme.PALETTE[turn % len(theme.PALETTE)], "dash" if turn % 2 else "solid"
            key = f"{theme.label(other, 14)} = {theme.label(setting(by, level), 12)}"
            traces.append(draw.line(positions(factor, coded), curve, colour, dash=dash, name=key))
        drawn.append((traces, factor_axis(name, factor, coded)))
    return _on_one_scale(fit, drawn, 240, has_legends=True)


@plot
def added_variable(surface: ResponseSurface, *, terms: Sequence[str] | None = None) -> Spec:
    """What the other terms leave of the response, against what they leave of a term. The slope is its coefficient."""
    fit = surface.fit
    single = [label(term) for term in fit.terms if len(fit.columns.places([term])) == 1]
    wanted = _wanted(surface, terms, single)
    if not wanted or not set(wanted) <= set(single):
        raise InputError(f"This figure shows terms with one coefficient. The model's are {listing(single)}.")
    shown = thinned(len(fit.values), MOST_POINTS // 2)
    panels = []
    for name in wanted:
        (place,) = fit.columns.places([fit.terms[surface.terms.index(name)]])
        # A row of (X'X)⁻¹X' is the column's own remainder, divided by its squared length.
        own, slope = fit.root[place], fit.slopes[place]
        x = fit.columns.rows(shown) @ (fit.root @ own) / (own @ own)
        ends = np.array([x.min(), x.max()])
        traces = [
            dots(x, slope * x + fit.residuals[shown], theme.GREY, 6, name=runs_name(len(shown), len(fit.values))),
            draw.line(ends, slope * ends, BLUE, name="slope = coefficient"),
        ]
        xaxis = axis(f"{theme.label(name, 24)} | others")
        panels.append(Panel(traces, xaxis, axis(f"{theme.label(fit.name, 22)} | others")))
    return grid(panels, 360 if len(panels) == 1 else 210, between=0.03, shared="y")


def _wanted(surface: ResponseSurface, terms: Sequence[str] | None, suitable: Collection[str]) -> list[str]:
    """The labels of `terms`, or else of the largest suitable ones."""
    if terms is None:
        return [name for name in surface.anova().index if name in suitable][:_MOST_PANELS]
    return [label(term) for term in terms_of(surface.factors, tables.as_list(terms))]


def _on_one_scale(
    fit: Fit,
    drawn: list[tuple[list[Spec], Spec]],
    height: int,
    *,
    columns: int | None = None,
    has_legends: bool = False,
) -> Spec:
    """A panel of the response for each pair of traces and horizontal axis."""
    values = np.concatenate([trace["y"] for traces, _ in drawn for trace in traces])
    yaxis = response_axis(fit, values)
    shown = values[np.isfinite(values)]
    if has_legends and len(shown) and (pad := 0.06 * float(np.ptp(shown))):
        # Each panel's legend stands above its curves.
        room = 0.13 * max(len(traces) for traces, _ in drawn)
        low, high = yaxis.get("range", (float(shown.min()) - pad, float(shown.max()) + pad))
        yaxis["range"] = [low, high + room * (high - low)]
    panels = [Panel(traces, xaxis, yaxis, has_legend=has_legends) for traces, xaxis in drawn]
    return grid(panels, height, columns=columns, between=0.03, shared="y")
