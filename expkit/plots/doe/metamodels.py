"""Figures of Kriging models, regression trees and robust settings."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from expkit._core.arguments import whole
from expkit._core.errors import InputError
from expkit._core.text import count, listing, percent, rough
from expkit.doe.metamodels.kriging import Kriging
from expkit.doe.metamodels.regression_tree import RegressionTree
from expkit.doe.robust.settings import RobustSettings
from expkit.doe.robust.taguchi import SignalToNoise
from expkit.doe.settings import setting_at, setting_text
from expkit.plots._base import draw, theme
from expkit.plots._base.axes import axis
from expkit.plots._base.layouts import Panel, figure, grid, row_figure
from expkit.plots._base.registry import plot
from expkit.plots._base.theme import Spec
from expkit.plots.doe.factor_axes import BLUE, ORANGE, dots, factor_axis, positions

_MOST_FRONTS = 50
_MOST_SETTINGS = 30


@plot
def kriging_slices(model: Kriging, *, at: Mapping[str, Any] | None = None) -> Spec:
    """The prediction along each factor, with the others at the best setting or as `at` says."""
    if unknown := [name for name in at or {} if name not in model.factors]:
        raise InputError(f"at= names {listing(unknown)}, but the factors are {listing(model.factors)}.")
    through = model.best | dict(at or {})
    centre, panels = model.predict(through)["predicted"].to_numpy(), []
    for name, factor in model.factors.items():
        if name in model._runs.constant:
            continue
        values = pd.unique(factor._decode(np.linspace(-1, 1, 101)))
        expected = model.predict(through | {name: values})
        middle, margin = expected["predicted"].to_numpy(), 2 * expected["standard_error"].to_numpy()
        x, mark = (positions(factor, factor._code(each)) for each in (values, [through[name]]))
        traces = [
            draw.band(x, middle - margin, middle + margin, BLUE, name="± 2 plug-in standard errors"),
            draw.line(x, middle, BLUE, name="prediction"),
            dots(mark, centre, ORANGE, 9, name="chosen setting" if at else "best setting"),
        ]
        across = factor_axis(name, factor, np.array([-1.0, 1.0]))
        panels.append(Panel(traces, across, axis(theme.label(model.response, 30))))
    return grid(panels, 280, between=0.03, shared="y")


@plot
def kriging_validation(model: Kriging) -> Spec:
    """Each point's mean against what the other points predict for it."""
    observed, (predicted, variances) = model._core.values, model._core.leave_one_out()
    margin, ends = 2 * np.sqrt(variances), np.array([observed.min(), observed.max()])
    bars = draw.error_bars(predicted, predicted - margin, predicted + margin, theme.translucent(BLUE, 0.4))
    name = "design point, ± 2 standard errors"
    points = draw.markers(observed, predicted, BLUE, 7, error_y=bars, name=name, **hover_settings(model._runs.points))
    equal = draw.line(ends, ends, theme.GREY, dash="dash", name="perfect prediction")
    return figure([equal, points], axis(f"mean {theme.label(model.response)}"), axis("predicted when left out"))


@plot
def tree_diagram(tree: RegressionTree, *, depth: int = 4) -> Spec:
    """The tree from left to right, down to `depth` splits. A darker box has a better mean."""
    nodes = tree.nodes[tree.nodes["depth"] <= whole("depth", depth)]
    ends = nodes.index[~nodes.index.isin(nodes["parent"])]
    heights = {node: float(place) for place, node in enumerate(ends)}
    for node in nodes.index.difference(ends)[::-1]:
        heights[node] = float(np.mean([heights[child] for child in nodes.index[nodes["parent"] == node]]))
    means = nodes["mean"] * (1 if tree.maximize else -1)
    merit = (means - means.min()) / (np.ptp(means) or 1)
    boxes, x, y = [], [], []
    for node, parent, level, rule, runs, mean, is_leaf in nodes.itertuples(name=None):
        if parent >= 0:
            x += [level - 1, level - 0.5, level - 0.5, level, np.nan]
            y += [heights[parent], heights[parent], heights[node], heights[node], np.nan]
        more = " …" if node in ends and not is_leaf else ""
        # Opaque, so that the branches end at the box.
        shade = np.rint(255 - (255 - np.array([86, 180, 233])) * (0.05 + 0.95 * merit[node])).astype(int)
        text = f"<b>{theme.label(rule, 24)}</b><br>{rough(mean)} ({count(runs, 'run')}){more}"
        look = {"bgcolor": "rgb({},{},{})".format(*shade), "bordercolor": theme.GREY, "borderpad": 4}
        font = {"size": 12, "color": "#111111"}
        boxes.append(draw.note(text, level, heights[node], font=font, **look))
    branches = draw.guide(np.array(x, float), np.array(y, float), 1.3, dash=None)
    note = f"mean {theme.label(tree.response)}; darker is {'higher' if tree.maximize else 'lower'}"
    if len(nodes) < len(tree.nodes):
        note += "; … marks further splits"
    hidden = {"showline": False, "showgrid": False, "showticklabels": False, "ticks": "", "fixedrange": True}
    xaxis = axis(note, range=[-0.5, int(nodes["depth"].max()) + 0.5], **hidden)
    yaxis = axis(None, range=[len(ends) - 0.5, -0.5], **hidden)
    margin = {"l": 10, "r": 10, "t": 10, "b": 45}
    return figure([branches], xaxis, yaxis, 70 + 50 * len(ends), annotations=boxes, showlegend=False, margin=margin)


@plot
def tree_importance(tree: RegressionTree) -> Spec:
    """How much worse the tree predicts held-out points when a factor is shuffled."""
    table = tree.importance.head(_MOST_SETTINGS)
    shares = table["importance"].to_numpy()
    words = ["constant" if fixed else percent(round(share, 3) + 0.0) for share, fixed in table.itertuples(index=False)]
    bars = draw.row_bars(shares, BLUE, text=words, hoverinfo="x", **draw.LABELS_OUTSIDE)
    span = [min(0, shares.min() - 0.1 * shares.max()) if shares.min() < 0 else 0, 1.12 * max(shares.max(), 0.1)]
    title = f"rise in squared error when shuffled, as a share of the variance of {theme.label(tree.response, 24)}"
    return row_figure([bars], list(table.index), axis(title, tickformat=".0%", range=span))


@plot
def robust_front(robust: RobustSettings) -> Spec:
    """The best mean for each standard deviation, among the fronts of refitted models."""
    front, simulated = robust.front, robust.simulated_fronts
    fronts = [own for _, own in simulated[simulated["simulation"] <= _MOST_FRONTS].groupby("simulation")]
    x, y = (np.concatenate([np.append(own[name], np.nan) for own in fronts]) for name in ("sd", "mean"))
    faint, name = "rgba(128,128,128,0.3)", f"{len(fronts)} simulated refits"
    bundle = draw.line(x, y, faint, 1, marker={"color": faint, "size": 2}, name=name, hoverinfo="skip")
    marker, hover = {"size": 4 if len(front) > 20 else 9}, hover_settings(front[list(robust.factors)])
    fitted = draw.line(front["sd"], front["mean"], BLUE, 2.5, marker=marker, name="Pareto front", **hover)
    name = theme.label(robust.response, 30)
    xaxis = axis(f"standard deviation of {name} over {theme.label(listing(robust.noise, quote=False))}")
    return figure([bundle, fitted], xaxis, axis(f"mean {name}"))


@plot
def signal_to_noise_ratios(ratios: SignalToNoise) -> Spec:
    """The settings with the highest finite ratios."""
    whole_table = ratios.to_frame()
    table = whole_table[np.isfinite(whole_table["ratio"])].head(_MOST_SETTINGS)
    names = [setting_text(setting_at(table[list(ratios.factors)], row)) for row in range(len(table))]
    title = "signal-to-noise ratio (dB); higher is better"
    if len(table) < len(whole_table):
        title += f"; the best {len(table)} finite of {len(whole_table):,}"
    marks = draw.markers(table["ratio"], np.arange(len(table)), BLUE, 9, hoverinfo="x")
    return row_figure([marks], names, axis(title), longest=60)


def hover_settings(points: pd.DataFrame) -> Spec:
    texts = [theme.label(setting_text(setting_at(points, row)), 200) for row in range(len(points))]
    return {"text": texts, "hover": "%{text}<br>%{x:.4g}, %{y:.4g}"}
