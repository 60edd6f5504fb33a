"""Beyond the plane: surfaces in three dimensions, and parallel coordinates."""

from bisect import bisect_left
from collections.abc import Sequence

import numpy as np

from expkit._core.errors import InputError
from expkit._core.text import listing, number
from expkit.attainment import EAF
from expkit.attainment.run_arrays import level_of
from expkit.plots import theme
from expkit.plots._base import draw
from expkit.plots._base.axes import axis
from expkit.plots._base.layouts import figure, spec
from expkit.plots.attainment.plane import padded_range
from expkit.plots.registry import plot
from expkit.plots.theme import Spec

_MOST_LINES = 1500


@plot
def attainment_surface_3d(eaf: EAF, *, percentile: float = 50, algorithms: Sequence[str] | None = None) -> Spec:
    """Each algorithm's surface of three objectives, seen from the good side. The one in front attains more."""
    if len(eaf.objectives) != 3:
        raise InputError(f"A 3-D surface takes three objectives, not {listing(eaf.objectives)}. See objectives=.")
    space, chosen = eaf._space, theme.in_colour(eaf, algorithms)
    ranges = [
        padded_range(name, values, False)
        for name, values in zip(eaf.objectives, space.flip(eaf._extent).T, strict=True)
    ]
    edge = space.flip(np.transpose(ranges)).max(axis=0)
    traces = []
    for name, colour in theme.colours(eaf._roster, chosen).items():
        runs = eaf._runs[name]
        vertices = space.flip(visible_faces(runs.surface(level_of(percentile, len(runs))), edge).reshape(-1, 3))
        first = np.repeat(np.arange(0, len(vertices), 4, dtype=np.int32), 2)
        half = np.tile(np.array([1, 2], dtype=np.int32), len(first) // 2)
        mesh = dict(zip("xyzijk", [*vertices.T, first, first + half, first + half + 1], strict=True))
        lighting = {"ambient": 0.6, "diffuse": 0.6, "specular": 0, "facenormalsepsilon": 0, "vertexnormalsepsilon": 0}
        look = {"color": colour, "flatshading": True, "lighting": lighting, "showlegend": True, "hoverinfo": "x+y+z"}
        traces.append({"type": "mesh3d", "name": theme.label(name), **mesh, **look})
    scene: Spec = {
        f"{letter}axis": {
            "title": {"text": theme.label(name, 24)},
            "range": limits,
            "nticks": 5,
            "gridcolor": theme.FAINT,
        }
        for letter, name, limits in zip("xyz", eaf.objectives, ranges, strict=True)
    }
    # The good end of the vertical axis is up, so that the surface is seen from above.
    scene["zaxis"]["range"] = ranges[2][:: -int(space.signs[2])]
    eye = {"x": -1.5 * space.signs[0], "y": -1.3 * space.signs[1], "z": 0.9}
    scene |= {"aspectmode": "cube", "camera": {"eye": eye, "center": {"z": -0.15}}}
    return spec(traces, 560, scene=scene, margin={"l": 0, "r": 0, "b": 0})


def visible_faces(corners: np.ndarray, edge: np.ndarray) -> np.ndarray:
    """The boundary of the region that nondominated corners attain, as rectangles x 4 vertices x 3 objectives."""
    faces = []
    for normal in range(3):
        axes = [(normal + 1) % 3, (normal + 2) % 3, normal]
        right, top = edge[axes[:2]]
        # The staircase that the corners in front cover, between two sentinels.
        xs, ys = [-np.inf, right], [top, -np.inf]
        rectangles = []
        for x, y, depth in corners[np.argsort(corners[:, normal], kind="stable")][:, axes].tolist():
            start = end = bisect_left(xs, x)
            left = x
            while ys[end - 1] > y:
                if xs[end] > left:
                    above = ys[end - 1]
                    rectangles.append(
                        [(left, y, depth), (xs[end], y, depth), (xs[end], above, depth), (left, above, depth)]
                    )
                if ys[end] < y:
                    break
                left, end = xs[end], end + 1
            xs[start:end], ys[start:end] = [x], [y]
        faces.append(np.reshape(rectangles, (-1, 4, 3))[:, :, np.argsort(axes)])
    return np.concatenate(faces)


@plot
def parallel_coordinates(eaf: EAF, *, algorithms: Sequence[str] | None = None) -> Spec:
    """A line for each point that is nondominated within its run. On every axis, lower is better.

    Of very many points, evenly spaced ones are drawn, and the legend says how many.
    """
    chosen, (low, high) = theme.in_colour(eaf, algorithms), eaf._bounds
    traces = []
    for name, colour in theme.colours(eaf._roster, chosen).items():
        points = np.concatenate(eaf._runs[name].fronts)
        shown = points[:: max(1, -(-len(points) * len(chosen) // _MOST_LINES))]
        heights = (shown - low) / np.where(high > low, high - low, 1)
        faded = theme.translucent(colour, float(np.clip(60 / max(1, len(shown)), 0.15, 0.7)))
        part = f" ({len(shown):,} of {len(points):,} points)" if len(shown) < len(points) else ""
        group = f"algorithm {chosen.index(name)}"
        traces.append(draw.profiles(heights, faded, 1, legendgroup=group, hoverinfo="skip"))
        traces.append(draw.key(theme.label(name) + part, colour, legendgroup=group))
    ends = [
        draw.note(number(value), place, height, xanchor="left", yshift=20 * height - 10, font={"size": 11})
        for height, values in enumerate(eaf._space.flip([low, high]))
        for place, value in enumerate(values)
    ]
    ticks = {"tickvals": list(range(len(low))), "ticktext": [theme.label(name, 16) for name in eaf.objectives]}
    xaxis = axis(None, range=[-0.4, len(low) - 0.6], gridcolor=theme.GREY, **ticks)
    yaxis = axis(None, range=[-0.1, 1.1], tickvals=[0, 1], ticktext=["best", "worst"], showgrid=False)
    return figure(traces, xaxis, yaxis, 420, annotations=ends)
