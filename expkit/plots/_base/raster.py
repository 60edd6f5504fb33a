"""Maps over the plane of goals, kept as the runs they come from.

A field is a weighted count of the runs that attain each goal. A spec carries it in a heat map's
`meta.field`, and it becomes pixels only once the window is known: in the browser at every zoom
(export/assets/raster.js), or here for a plain plotly figure.
"""

from collections.abc import Sequence

import numpy as np

from expkit.attainment.run_arrays import Runs, Space, weighted_counts
from expkit.plots._base.theme import Spec, translucent

_COLUMNS, _ROWS = 600, 360
_BAND_OPACITIES = (0.0, 0.2, 0.38, 0.57, 0.78)
# A value on the edge between two bands, such as 18/90, belongs to the stronger one.
_EDGE = 1e-7


def heatmap(space: Space, groups: Sequence[tuple[Runs, np.ndarray]], scale: int, **style: object) -> Spec:
    """The map of (total weight of the attaining runs) / scale, given whole weights for each group of runs."""
    field = {
        "signs": space.signs.tolist(),
        "scale": scale,
        "groups": [
            {
                "x": runs.points[:, 0],
                "y": runs.points[:, 1],
                "run": runs.run,
                "weights": weights.astype(float),
            }
            for runs, weights in groups
        ],
    }
    return {"type": "heatmap", "zsmooth": False, "meta": {"field": field}, **style}


def bands(colour: str, opposite: str | None = None) -> list[list[object]]:
    """A colour scale of five bands from 0 to 1, the first blank; mirrored down to -1 in `opposite`."""

    def half(colour: str) -> list[tuple[float, str]]:
        edges = [0.0, *(step / 5 - _EDGE for step in range(1, 5)), 1.0]
        return [
            (edges[i + end], translucent(colour, opacity))
            for i, opacity in enumerate(_BAND_OPACITIES)
            for end in (0, 1)
        ]

    if opposite is None:
        return [list(stop) for stop in half(colour)]
    lower = [[(1 - at) / 2, shade] for at, shade in reversed(half(opposite))]
    return [*lower, *([(1 + at) / 2, shade] for at, shade in half(colour))]


def rasterised(spec: Spec) -> Spec:
    """The spec with each field sampled at the centres of a grid over its axes."""
    return spec | {"data": [_sampled(trace, spec["layout"]) for trace in spec["data"]]}


def _sampled(trace: Spec, layout: Spec) -> Spec:
    field = trace.get("meta", {}).get("field")
    if field is None:
        return trace
    edges, centres, steps = [], [], [int(sign) for sign in field["signs"]]
    for name, cells, step in zip("xy", (_COLUMNS, _ROWS), steps, strict=True):
        axis = layout[f"{name}axis{trace.get(f'{name}axis', name)[1:]}"]
        halves = np.linspace(axis["range"][0], axis["range"][1], 2 * cells + 1)
        halves = 10**halves if axis["type"] == "log" else halves
        edges.append(halves[::2])
        centres.append((halves[1::2] * step)[::step])
    sums = sum(
        weighted_counts(np.column_stack([group["x"], group["y"]]), group["run"], group["weights"], *centres)
        for group in field["groups"]
    )
    values = np.asarray(sums)[:: steps[1], :: steps[0]] / field["scale"]
    if field.get("variance"):
        values *= 1 - values
    return trace | {"x": edges[0], "y": edges[1], "z": values.astype(np.float32), "meta": None}
