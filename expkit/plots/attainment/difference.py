"""The difference between two attainment functions."""

from typing import Literal, get_args

import numpy as np

from expkit._core.tables import choose
from expkit.attainment import Difference, PermutationTest
from expkit.attainment.run_arrays import Goal
from expkit.plots import raster, theme
from expkit.plots._base.axes import colour_bar
from expkit.plots._base.layouts import Panel, grid
from expkit.plots.attainment import permutation
from expkit.plots.attainment.plane import PICKS_GOALS, Plane, Range, Reference
from expkit.plots.theme import Spec

Style = Literal["map", "panels", "full"]
STYLES = get_args(Style)
_TICKS = np.linspace(0, 1, 6)


@raster.plot
def attainment_difference(
    difference: Difference | PermutationTest,
    *,
    style: Style = "map",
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
    overlay = [
        plane.median(eaf._runs[name], name, colours[name], 1.6, f"{theme.label(name)}: median")
        | {"legendgroup": f"median {i}"}
        for i, name in enumerate(pair)
    ]
    overlay += plane.envelope(difference._pooled, "best and worst of all runs")
    if test:
        overlay += permutation.region_traces(test, plane, colours)
    overlay += plane.marks(goal)
    if style != "map":
        return _side_by_side(difference, style, plane, colours, overlay)
    a, b = (theme.labels(pair, 24)[name] for name in pair)
    bar = _colour_bar(f"← {b} leads   |   {a} leads →", np.r_[-_TICKS[:0:-1], _TICKS[1:]])
    scale = raster.bands(*(colours[name] for name in pair))
    return plane.figure([_lead(difference, plane, 1, zmin=-1, colorscale=scale, colorbar=bar), *overlay], 520)


def _lead(difference: Difference, plane: Plane, sign: int, **look: object) -> Spec:
    """The map of the first algorithm's lead, or with a `sign` of -1 of the second's."""
    pair = difference.a, difference.b
    runs = [difference._eaf._runs[name] for name in pair]
    groups = list(zip(runs, np.split(sign * difference._weights, [len(runs[0])]), strict=True))
    labels = theme.labels(pair, 24)
    hover = plane.hover(f"{' − '.join(labels[name] for name in pair[::sign])}: %{{z:+.2f}}")
    return raster.heatmap(plane.space, groups, difference._scale, hovertemplate=hover, zmax=1, **look)


def _side_by_side(
    difference: Difference, style: Style, plane: Plane, colours: dict[str, str], overlay: list[Spec]
) -> Spec:
    pair, panels = (difference.a, difference.b), []
    quantity = "share of runs that attain the goal" if style == "full" else "lead in attainment probability"
    for side, name in enumerate(pair):
        bar = _colour_bar(quantity if side else None, _TICKS)
        bar |= {"x": 1.01, "xpad": 6 + 14 * side, "showticklabels": bool(side)}
        look = {"zmin": 0, "colorscale": raster.bands(colours[name]), "colorbar": bar}
        title = theme.labels(pair, 32)[name]
        if style == "panels":
            shading = _lead(difference, plane, 1 - 2 * side, **look)
            title = f"in favour of {title}"
        else:
            runs = difference._eaf._runs[name]
            look |= {"hovertemplate": plane.hover(f"{theme.label(name)}: %{{z:.0%}}"), "zmax": 1}
            shading = raster.heatmap(plane.space, [(runs, np.ones(len(runs)))], len(runs), **look)
        xaxis = plane.axis(0) | {"nticks": 4} | ({"matches": "x"} if side else {})
        panels.append(Panel([shading, *overlay], xaxis, plane.axis(1), f"<b>{title}</b>"))
    return grid(panels, 375, between=0.04, shared="y", meta=PICKS_GOALS)


def _colour_bar(title: str | None, ticks: np.ndarray) -> Spec:
    return colour_bar(title, tickvals=ticks.tolist(), ticktext=[f"{abs(tick):.1f}\u2002" for tick in ticks])
