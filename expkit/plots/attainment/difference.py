"""The difference between two attainment functions, with the regions and null distribution of its permutation test."""

from typing import Literal, get_args

import numpy as np
import pandas as pd

from expkit._core.tables import choose
from expkit.attainment import Difference, PermutationTest
from expkit.attainment.run_arrays import Goal
from expkit.plots._base import draw, raster, theme
from expkit.plots._base.axes import axis, colour_bar
from expkit.plots._base.layouts import Panel, figure, grid
from expkit.plots._base.registry import plot
from expkit.plots._base.series import assign_colours
from expkit.plots._base.theme import Spec
from expkit.plots.attainment.plane import PICKS_GOALS, Plane, Range, Reference

Style = Literal["map", "panels", "full"]
STYLES = get_args(Style)
_TICKS = np.linspace(0, 1, 6)
_BAND_OPACITIES = (0.0, 0.2, 0.38, 0.57, 0.78)
# A value on the edge between two bands, such as 18/90, belongs to the stronger one.
_EDGE = 1e-7
# The regions that get a number: the strongest of each side.
MOST_NUMBERED = 6
_MOST_BARS = 120
_SIDES = {"top right": (1, 1), "bottom right": (1, -1), "top left": (-1, 1), "bottom left": (-1, -1)}
# The room that a region's number takes, as a share of the window's width and height.
_NUMBER = np.array([0.012, 0.04])


@plot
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
    test = None
    if isinstance(difference, PermutationTest):
        test, difference = difference, difference.observed_difference
    data, pair = difference.data, (difference.a, difference.b)
    plane = Plane.of(data, reference, (log_x, log_y), (range_x, range_y))
    colours = assign_colours(data.roster, pair)
    overlay = [
        plane.median(data.run_sets[name], name, colours[name], 1.6, f"{theme.label(name)}: median")
        | {"legendgroup": f"median {i}"}
        for i, name in enumerate(pair)
    ]
    overlay += plane.envelope(difference.pooled, "best and worst of all runs")
    if test:
        overlay += _region_traces(test, plane, colours)
    overlay += plane.marks(goal)
    if style != "map":
        return _side_by_side(difference, style, plane, colours, overlay)
    a, b = (theme.labels(pair, 24)[name] for name in pair)
    bar = _colour_bar(f"← {b} leads   |   {a} leads →", np.r_[-_TICKS[:0:-1], _TICKS[1:]])
    scale = bands(*(colours[name] for name in pair))
    return plane.figure([_lead(difference, plane, 1, zmin=-1, colorscale=scale, colorbar=bar), *overlay], 520)


def bands(colour: str, opposite: str | None = None) -> list[list[object]]:
    """A colour scale of five bands from 0 to 1, the first blank; mirrored down to -1 in `opposite`."""
    edges = [0.0, *(step / 5 - _EDGE for step in range(1, 5)), 1.0]
    stops = [(edges[i + end], opacity) for i, opacity in enumerate(_BAND_OPACITIES) for end in (0, 1)]
    if opposite is None:
        return [[at, theme.translucent(colour, opacity)] for at, opacity in stops]
    lower = [[(1 - at) / 2, theme.translucent(opposite, opacity)] for at, opacity in reversed(stops)]
    return [*lower, *([(1 + at) / 2, theme.translucent(colour, opacity)] for at, opacity in stops)]


def _lead(difference: Difference, plane: Plane, sign: int, **look: object) -> Spec:
    """The map of the first algorithm's lead, or with a `sign` of -1 of the second's."""
    pair = difference.a, difference.b
    runs = [difference.data.run_sets[name] for name in pair]
    groups = list(zip(runs, np.split(sign * difference.weights, [len(runs[0])]), strict=True))
    labels = theme.labels(pair, 24)
    hover = plane.hover(f"{' − '.join(labels[name] for name in pair[::sign])}: %{{z:+.2f}}")
    return raster.heatmap(plane.space, groups, difference.scale, hovertemplate=hover, zmax=1, **look)


def _side_by_side(
    difference: Difference, style: Style, plane: Plane, colours: dict[str, str], overlay: list[Spec]
) -> Spec:
    pair = difference.a, difference.b
    panels = []
    quantity = "share of runs that attain the goal" if style == "full" else "lead in attainment probability"
    for side, name in enumerate(pair):
        bar = _colour_bar(quantity if side else None, _TICKS)
        bar |= {"x": 1.01, "xpad": 6 + 14 * side, "showticklabels": bool(side)}
        look = {"zmin": 0, "colorscale": bands(colours[name]), "colorbar": bar}
        title = theme.labels(pair, 32)[name]
        if style == "panels":
            shading = _lead(difference, plane, 1 - 2 * side, **look)
            title = f"in favour of {title}"
        else:
            runs = difference.data.run_sets[name]
            look |= {"hovertemplate": plane.hover(f"{theme.label(name)}: %{{z:.0%}}"), "zmax": 1}
            shading = raster.heatmap(plane.space, [(runs, np.ones(len(runs)))], len(runs), **look)
        xaxis = plane.axis(0) | {"nticks": 4} | ({"matches": "x"} if side else {})
        panels.append(Panel([shading, *overlay], xaxis, plane.axis(1), f"<b>{title}</b>"))
    return grid(panels, 375, between=0.04, shared="y", meta=PICKS_GOALS)


def _colour_bar(title: str | None, ticks: np.ndarray) -> Spec:
    return colour_bar(title, tickvals=ticks.tolist(), ticktext=[f"{abs(tick):.1f}\u2002" for tick in ticks])


def _region_traces(test: PermutationTest, plane: Plane, colours: dict[str, str]) -> list[Spec]:
    """Outlines, and a numbered mark for the strongest regions, since some are thinner than a pixel."""
    edge = np.maximum(plane.worst_corner, test.data.extent.max(axis=0, initial=-np.inf))
    listed = test.regions.head(MOST_NUMBERED)
    peaks = listed.iloc[:, 2:4].to_numpy()
    sides = np.array(_sides(peaks, plane))
    traces = []
    for i, name in enumerate(test.winners):
        key = {"name": f"{theme.label(name)}, significant", "legendgroup": f"significant {i}"}
        path = plane.space.flip(test.significant_goals.outline(name, edge))
        outline = plane.line(path, None, colours[name], 1.3, meta={"significant": name}, **key)
        outline["line"]["simplify"] = False
        own = (listed["in favour of"] == name).to_numpy()
        x, y = peaks[own].T
        numbers: Spec = {
            "mode": "markers+text",
            "text": [f"<b>{region}</b>" for region in listed.index[own]],
            "textposition": sides[own].tolist(),
            "legendgroup": key["legendgroup"],
            "hovertemplate": plane.hover("region %{text}"),
        }
        traces += [
            outline,
            draw.markers(x, y, colours[name], 11, symbol="circle-open", outline={"width": 2}, **numbers),
        ]
    return traces


def _sides(marks: np.ndarray, plane: Plane) -> list[str]:
    """For each mark, a side on which its number is inside the window and clear of the numbers before it."""
    places = np.vstack([np.transpose(plane.ranges), marks])
    for i in np.flatnonzero(plane.logs):
        places[:, i] = np.log10(places[:, i])
    sides: list[str] = []
    taken: list[np.ndarray] = []
    for mark in (places[2:] - places[0]) / (places[1] - places[0]):
        spots = {side: mark + _NUMBER * step for side, step in _SIDES.items()}
        free = (
            side
            for side, spot in spots.items()
            if (abs(spot - 0.5) < 0.5 - _NUMBER / 2).all()
            and not any((abs(spot - other) < _NUMBER).all() for other in taken)
        )
        sides.append(next(free, "top right"))
        taken.append(spots[sides[-1]])
    return sides


def region_windows(regions: pd.DataFrame, plane: Plane) -> list[Spec]:
    """For each row of a test's regions, the axis ranges that show it with some room around."""

    def window(i: int, box: np.ndarray) -> list[float]:
        ends = np.clip(box, *plane.ranges[i])
        low, high = np.log10(ends) if plane.logs[i] else ends
        return [low - (high - low) * 0.3, high + (high - low) * 0.3]

    return [{"x": window(0, box[:2]), "y": window(1, box[2:])} for box in regions.iloc[:, 4:].to_numpy()]


@plot
def attainment_null(test: PermutationTest) -> Spec:
    """The statistic under relabelled runs, with the critical value and the observed one."""
    scale = test.scale
    merged = -(-scale // _MOST_BARS)  # Each bar holds equally many of the possible values.
    bars, counts = np.unique(test.whole_statistics.astype(np.int64) // merged, return_counts=True)
    shares = counts / counts.sum()
    histogram = draw.bars(
        (bars * merged + (merged - 1) / 2) / scale,
        shares,
        theme.GREY,
        opacity=0.7,
        width=min(0.03, 0.85 * merged / scale),
        name="under relabelled runs",
        hover="%{y:.2%} of labellings give %{x:.3f}",
    )
    top = 1.1 * float(shares.max())

    def mark(name: str, value: float, colour: str, width: float, dash: str | None = None) -> Spec:
        return draw.line([value] * 2, [0, top], colour, width, dash=dash, name=f"{name}: {value:.3f}", hoverinfo="name")

    critical = mark(f"critical value at {test.alpha:g}", test.critical_value, theme.GREY, 2, "dash")
    observed = mark("observed", test.statistic, theme.ACCENT, 3)
    what = "a goal" if test.order == 1 else "a pair of goals"
    xaxis = axis(f"largest difference in attaining {what}", range=[-0.02, 1.02])
    yaxis = axis("share of labellings", range=[0, top], tickformat=".0%")
    return figure([histogram, critical, observed], xaxis, yaxis, 260)
