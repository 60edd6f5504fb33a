"""What a permutation test adds to the picture: significant regions, and the null distribution."""

import numpy as np

from expkit.attainment import PermutationTest
from expkit.plots import theme
from expkit.plots.attainment.plane import Plane
from expkit.plots.registry import plot
from expkit.plots.theme import Spec

_MOST_LISTED = 6
_MOST_BARS = 120
_SIDES = {"top right": (1, 1), "bottom right": (1, -1), "top left": (-1, 1), "bottom left": (-1, -1)}
# The room that a region's number takes, as a share of the window's width and height.
_NUMBER = np.array([0.012, 0.04])


def listed_regions(test: PermutationTest) -> list[int]:
    """The positions of the regions that get a number: the strongest of each side."""
    return list(test._regions.table.index[:_MOST_LISTED])


def region_traces(test: PermutationTest, plane: Plane, colours: dict[str, str]) -> list[Spec]:
    """Outlines, and a numbered mark for the strongest regions, since some are thinner than a pixel."""
    regions, space = test._regions, plane.space
    edge = np.maximum(plane.worst_corner, test._eaf._extent.max(axis=0, initial=-np.inf))
    listed = regions.table.loc[listed_regions(test)]
    listed = listed.assign(side=_sides(space.flip(listed[["x", "y"]]), plane))
    traces = []
    for i, name in enumerate(test.winners):
        key = {"name": f"{theme.label(name)}, significant", "legendgroup": f"significant {i}", "showlegend": True}
        path = space.flip(regions.outline(name, edge))
        line = {"color": colours[name], "width": 1.3, "simplify": False}
        traces.append(plane.line(path, None, line, meta={"significant": name}, **key))
        own = listed[listed["leader"] == name]
        peaks = space.flip(own[["x", "y"]])
        traces.append(
            {
                "type": "scatter",
                "mode": "markers+text",
                "x": peaks[:, 0],
                "y": peaks[:, 1],
                "text": [f"<b>{position + 1}</b>" for position in own.index],
                "textposition": list(own["side"]),
                "marker": {"symbol": "circle-open", "size": 11, "color": colours[name], "line": {"width": 2}},
                "legendgroup": key["legendgroup"],
                "showlegend": False,
                "cliponaxis": True,
                "hovertemplate": plane.hover("region %{text}"),
            }
        )
    return traces


def _sides(marks: np.ndarray, plane: Plane) -> list[str]:
    """For each mark, a side on which its number is inside the window and clear of the numbers before it."""
    places = np.vstack([np.transpose(plane.ranges), marks])
    for axis in np.flatnonzero(plane.logs):
        places[:, axis] = np.log10(places[:, axis])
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


def region_windows(test: PermutationTest, plane: Plane) -> list[Spec]:
    """For each listed region, the axis ranges that show it with some room around."""
    boxes = test.regions.iloc[listed_regions(test), 4:].to_numpy().reshape(-1, 2, 2)
    windows: list[Spec] = [{} for _ in boxes]
    for axis, letter in enumerate("xy"):
        for window, box in zip(windows, boxes, strict=True):
            ends = np.clip(box[axis], *plane.ranges[axis])
            low, high = np.log10(ends) if plane.logs[axis] else ends
            window[letter] = [low - (high - low) * 0.3, high + (high - low) * 0.3]
    return windows


@plot
def attainment_null(test: PermutationTest) -> Spec:
    """The statistic under relabelled runs, with the critical value and the observed one."""
    scale = test._relabelled.scale
    merged = -(-scale // _MOST_BARS)  # Each bar holds equally many of the possible values.
    bars, counts = np.unique(test._statistics.astype(np.int64) // merged, return_counts=True)
    shares = counts / counts.sum()
    histogram = {
        "type": "bar",
        "x": (bars * merged + (merged - 1) / 2) / scale,
        "y": shares,
        "width": min(0.03, 0.85 * merged / scale),
        "name": "under relabelled runs",
        "marker": {"color": theme.GREY, "opacity": 0.7},
        "hovertemplate": "%{y:.2%} of labellings give %{x:.3f}<extra></extra>",
    }
    top = 1.1 * float(shares.max())

    def mark(name: str, value: float, line: Spec) -> Spec:
        return theme.legend_entry(f"{name}: {value:.3f}", x=[value, value], y=[0, top], line=line, hoverinfo="name")

    critical = mark(f"critical value at {test.alpha:g}", test.critical_value, {"color": theme.GREY, "dash": "dash"})
    observed = mark("observed", test.statistic, {"color": theme.ACCENT, "width": 3})
    what = "a goal" if test.order == 1 else "a pair of goals"
    return {
        "data": [histogram, critical, observed],
        "layout": theme.layout(
            260,
            xaxis=theme.axis(f"largest difference in attaining {what}", range=[-0.02, 1.02]),
            yaxis=theme.axis("share of labellings", range=[0, top], tickformat=".0%"),
        ),
    }
