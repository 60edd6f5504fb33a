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
from expkit.plots import series, theme
from expkit.plots.doe.factor_panels import BLUE, ORANGE, band, dots, factor_axis, grid, line, positions
from expkit.plots.registry import plot
from expkit.plots.theme import Spec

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
            band(x, middle - margin, middle + margin, "± 2 plug-in standard errors"),
            line(x, middle, name="prediction"),
            dots(mark, centre, ORANGE, 9, name="chosen setting" if at else "best setting"),
        ]
        across = factor_axis(name, factor, np.array([-1.0, 1.0]))
        panels.append((traces, across, theme.axis(theme.label(model.response, 30))))
    return grid(panels, 2 if len(panels) == 4 else 3, 280, shared=True)


@plot
def kriging_validation(model: Kriging) -> Spec:
    """Each point's mean against what the other points predict for it."""
    observed, (predicted, variances) = model._core.values, model._core.leave_one_out()
    margin, ends = 2 * np.sqrt(variances), np.array([observed.min(), observed.max()])
    points = {
        "type": "scatter",
        "x": observed,
        "y": predicted,
        "mode": "markers",
        "marker": {"color": BLUE, "size": 7},
        "error_y": series.bars(predicted, predicted - margin, predicted + margin, theme.translucent(BLUE, 0.4)),
        "name": "design point, ± 2 standard errors",
        **hover_settings(model._runs.points),
    }
    equal = theme.legend_entry("perfect prediction", x=ends, y=ends, line={"color": theme.GREY, "dash": "dash"})
    xaxis = theme.axis(f"mean {theme.label(model.response)}")
    return {"data": [equal, points], "layout": theme.layout(xaxis=xaxis, yaxis=theme.axis("predicted when left out"))}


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
        more = " …" * (node in ends and not is_leaf)
        # Opaque, so that the branches end at the box.
        shade = np.rint(255 - (255 - np.array([86, 180, 233])) * (0.05 + 0.95 * merit[node])).astype(int)
        text = f"<b>{theme.label(rule, 24)}</b><br>{rough(mean)} ({count(runs, 'run')}){more}"
        look = {"bgcolor": "rgb({},{},{})".format(*shade), "bordercolor": theme.GREY, "borderpad": 4}
        font = {"size": 12, "color": "#111111"}
        boxes.append({"x": level, "y": heights[node], "text": text, "showarrow": False, "font": font, **look})
    stroke = {"color": theme.GREY, "width": 1.3}
    branches = theme.legend_entry("", x=np.array(x, float), y=np.array(y, float), line=stroke, hoverinfo="skip")
    note = f"mean {theme.label(tree.response)}; darker is {'higher' if tree.maximize else 'lower'}"
    note += "; … marks further splits" * (len(nodes) < len(tree.nodes))
    hidden = {"showline": False, "showgrid": False, "showticklabels": False, "ticks": "", "fixedrange": True}
    layout = theme.layout(
        70 + 50 * len(ends),
        xaxis=theme.axis(note, range=[-0.5, int(nodes["depth"].max()) + 0.5], **hidden),
        yaxis=theme.axis(None, range=[len(ends) - 0.5, -0.5], **hidden),
        annotations=boxes,
        showlegend=False,
        margin={"l": 10, "r": 10, "t": 10, "b": 45},
    )
    return {"data": [branches], "layout": layout}


@plot
def tree_importance(tree: RegressionTree) -> Spec:
    """How much worse the tree predicts held-out points when a factor is shuffled."""
    table = tree.importance.head(_MOST_SETTINGS)
    shares = table["importance"].to_numpy()
    words = ["constant" if fixed else percent(round(share, 3) + 0.0) for share, fixed in table.itertuples(index=False)]
    bars = {"type": "bar", "orientation": "h", "x": shares, "y": np.arange(len(table)), "marker": {"color": BLUE}}
    labels = {"text": words, "textposition": "outside", "cliponaxis": False, "hoverinfo": "x"}
    span = [min(0, shares.min() - 0.1 * shares.max()) if shares.min() < 0 else 0, 1.12 * max(shares.max(), 0.1)]
    title = f"rise in squared error when shuffled, as a share of the variance of {theme.label(tree.response, 24)}"
    layout = series.rows(list(table.index), theme.axis(title, tickformat=".0%", range=span))
    return {"data": [bars | labels], "layout": layout}


@plot
def robust_front(robust: RobustSettings) -> Spec:
    """The best mean for each standard deviation, among the fronts of refitted models."""
    front, simulated = robust.front, robust.simulated_fronts
    fronts = [own for _, own in simulated[simulated["simulation"] <= _MOST_FRONTS].groupby("simulation")]
    x, y = (np.concatenate([np.append(own[name], np.nan) for own in fronts]) for name in ("sd", "mean"))
    faint = {"color": "rgba(128,128,128,0.3)"}
    bundle = theme.legend_entry(f"{len(fronts)} simulated refits", x=x, y=y, line=faint | {"width": 1})
    fitted = {
        "type": "scatter",
        "x": front["sd"].to_numpy(),
        "y": front["mean"].to_numpy(),
        "mode": "lines+markers",
        "line": {"color": BLUE, "width": 2.5},
        "marker": {"size": 4 if len(front) > 20 else 9},
        "name": "Pareto front",
        **hover_settings(front[list(robust.factors)]),
    }
    name = theme.label(robust.response, 30)
    xaxis = theme.axis(f"standard deviation of {name} over {theme.label(listing(robust.noise, quote=False))}")
    data = [bundle | {"mode": "lines+markers", "marker": faint | {"size": 2}, "hoverinfo": "skip"}, fitted]
    return {"data": data, "layout": theme.layout(xaxis=xaxis, yaxis=theme.axis(f"mean {name}"))}


@plot
def signal_to_noise_ratios(ratios: SignalToNoise) -> Spec:
    """The settings with the highest finite ratios."""
    whole_table = ratios.to_frame()
    table = whole_table[np.isfinite(whole_table["ratio"])].head(_MOST_SETTINGS)
    names = [setting_text(setting_at(table[list(ratios.factors)], row)) for row in range(len(table))]
    title = "signal-to-noise ratio (dB); higher is better"
    title += f"; the best {len(table)} finite of {len(whole_table):,}" * (len(table) < len(whole_table))
    marks = {"x": table["ratio"].to_numpy(), "y": np.arange(len(table)), "marker": {"color": BLUE, "size": 9}}
    layout = series.rows(names, theme.axis(title))
    layout["yaxis"] |= series.named_ticks(names, 60)
    return {"data": [{"type": "scatter", "mode": "markers", "hoverinfo": "x", **marks}], "layout": layout}


def hover_settings(points: pd.DataFrame) -> Spec:
    texts = [theme.label(setting_text(setting_at(points, row)), 200) for row in range(len(points))]
    return {"text": texts, "hovertemplate": "%{text}<br>%{x:.4g}, %{y:.4g}<extra></extra>"}
