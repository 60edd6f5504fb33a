"""What a permutation test adds to the picture: significant regions, and the null distribution."""

import numpy as np

from expkit.attainment import PermutationTest
from expkit.plots import theme
from expkit.plots._base import draw
from expkit.plots._base.axes import axis
from expkit.plots._base.layouts import figure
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
        key = {"name": f"{theme.label(name)}, significant", "legendgroup": f"significant {i}"}
        path = space.flip(regions.outline(name, edge))
        outline = plane.line(path, None, colours[name], 1.3, meta={"significant": name}, **key)
        outline["line"]["simplify"] = False
        own = listed[listed["leader"] == name]
        x, y = space.flip(own[["x", "y"]]).T
        numbers: Spec = {
            "mode": "markers+text",
            "text": [f"<b>{position + 1}</b>" for position in own.index],
            "textposition": list(own["side"]),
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


def region_windows(test: PermutationTest, plane: Plane) -> list[Spec]:
    """For each listed region, the axis ranges that show it with some room around."""
    boxes = test.regions.iloc[listed_regions(test), 4:].to_numpy().reshape(-1, 2, 2)
    windows: list[Spec] = [{} for _ in boxes]
    for i, letter in enumerate("xy"):
        for window, box in zip(windows, boxes, strict=True):
            ends = np.clip(box[i], *plane.ranges[i])
            low, high = np.log10(ends) if plane.logs[i] else ends
            window[letter] = [low - (high - low) * 0.3, high + (high - low) * 0.3]
    return windows


@plot
def attainment_null(test: PermutationTest) -> Spec:
    """The statistic under relabelled runs, with the critical value and the observed one."""
    scale = test._relabelled.scale
    merged = -(-scale // _MOST_BARS)  # Each bar holds equally many of the possible values.
    bars, counts = np.unique(test._statistics.astype(np.int64) // merged, return_counts=True)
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
