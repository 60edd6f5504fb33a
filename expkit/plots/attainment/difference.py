"""The difference between two attainment functions."""

from typing import Literal

import numpy as np

from expkit._core.tables import choose
from expkit.attainment import Difference, PermutationTest
from expkit.attainment.run_arrays import Goal, level_of
from expkit.plots import raster, theme
from expkit.plots.attainment import permutation
from expkit.plots.attainment.plane import Plane, Range, Reference
from expkit.plots.registry import plot
from expkit.plots.theme import Spec

STYLES = ("map", "panels", "full")
_TICKS = np.linspace(0, 1, 6)


@plot
def attainment_difference(
    difference: Difference | PermutationTest,
    *,
    style: Literal["map", "panels", "full"] = "map",
    reference: Reference = None,
    goal: Goal | None = None,
    log_x: bool = False,
    log_y: bool = False,
    range_x: Range = None,
    range_y: Range = None,
) -> Spec:
    """Where each algorithm attains goals more often, in five bands; a difference below 0.2 is blank.

    On top are the best and worst surface of all runs together, and each algorithm's median, dashed.
    Given a first-order test, it also outlines the significant regions and numbers the strongest.
    The shading is sampled over the window, so to look closer pass `range_x` and `range_y`, or use the explorer.

    style: "map" for one diverging map, "panels" for one panel in favour of each algorithm,
        "full" for the two attainment functions side by side.
    The other options are those of `attainment_surfaces`.
    """
    choose("style", style, STYLES)
    test = difference if isinstance(difference, PermutationTest) else None
    if isinstance(difference, PermutationTest):
        difference = difference._difference
    eaf, pair = difference._eaf, (difference.a, difference.b)
    plane = Plane.of(eaf, reference, (log_x, log_y), (range_x, range_y))
    colours = theme.colours(eaf._roster, pair)
    runs = [eaf._runs[name] for name in pair]
    weights = np.split(difference._weights, [len(runs[0])])
    a, b = (theme.labels(pair, 24)[name] for name in pair)

    def lead(sign: int, **look: object) -> Spec:
        groups = [(own, sign * weight) for own, weight in zip(runs, weights, strict=True)]
        hover = plane.hover(f"{' − '.join((a, b)[::sign])}: %{{z:+.2f}}")
        return raster.heatmap(plane.space, groups, difference._scale, hovertemplate=hover, zmax=1, **look)

    overlay = [
        plane.line(
            plane.path(runs_of.surface(level_of(50, len(runs_of)))),
            f"{theme.label(name)}: median",
            {"color": colours[name], "width": 1.6, "dash": "dash"},
            name=f"{theme.label(name)}, median",
            legendgroup=f"median {i}",
            showlegend=True,
        )
        for i, (name, runs_of) in enumerate(zip(pair, runs, strict=True))
    ]
    overlay += plane.envelope(difference._pooled, "best and worst of all runs")
    if test:
        overlay += permutation.region_traces(test, plane, colours)
    overlay += plane.marks(goal)

    if style == "map":
        ticks = np.r_[-_TICKS[:0:-1], _TICKS[1:]]
        bar = _colour_bar(f"← {b} leads   |   {a} leads →", ticks)
        shading = lead(1, zmin=-1, colorscale=raster.bands(*(colours[name] for name in pair)), colorbar=bar)
        return {"data": [shading, *overlay], "layout": plane.layout(height=520)}

    traces, titles = [], []
    layout = plane.layout(height=500)
    for side, name in enumerate(pair):
        axes = {"xaxis": "x2", "yaxis": "y2"} if side else {}
        quantity = "share of runs that attain the goal" if style == "full" else "lead in attainment probability"
        bar = _colour_bar(quantity if side else None, _TICKS) | {
            "x": 1.01,
            "xpad": 6 + 14 * side,
            "showticklabels": bool(side),
        }
        look = {"zmin": 0, "colorscale": raster.bands(colours[name]), "colorbar": bar, **axes}
        if style == "panels":
            traces.append(lead(1 - 2 * side, **look))
        else:
            hover = plane.hover(f"{theme.label(name)}: %{{z:.0%}}")
            group = (runs[side], np.ones(len(runs[side])))
            traces.append(raster.heatmap(plane.space, [group], len(runs[side]), hovertemplate=hover, zmax=1, **look))
        traces += [trace | axes | ({"showlegend": False} if side else {}) for trace in overlay]
        text = ("in favour of " if style == "panels" else "") + theme.labels(pair, 32)[name]
        place = {
            "xref": "paper",
            "yref": "paper",
            "x": 0.24 + 0.52 * side,
            "y": 1,
            "xanchor": "center",
            "yanchor": "bottom",
        }
        titles.append({"text": f"<b>{text}</b>", "showarrow": False, **place})
    layout["xaxis2"] = plane.axis(0) | {"domain": [0.52, 1], "anchor": "y2", "matches": "x", "nticks": 4}
    layout["yaxis2"] = plane.axis(1) | {"anchor": "x2", "matches": "y", "showticklabels": False, "title": {}}
    layout["xaxis"] |= {"domain": [0, 0.48], "nticks": 4}
    layout["legend"] |= {"y": 1.07}
    return {"data": traces, "layout": layout | {"annotations": titles}}


def _colour_bar(title: str | None, ticks: np.ndarray) -> Spec:
    return theme.colour_bar(title, tickvals=ticks.tolist(), ticktext=[f"{abs(tick):.1f}\u2002" for tick in ticks])
