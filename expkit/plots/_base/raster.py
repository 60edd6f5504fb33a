"""Maps over the plane of goals, kept as the runs they come from.

A field is a weighted count of the runs that attain each goal. A spec carries it in a heat map's
`meta.field`, and it becomes pixels only once the window is known: in the browser at every zoom
(export/assets/raster.js), or here for a plain plotly figure.
"""

from collections.abc import Sequence

import numpy as np

from expkit.attainment.run_arrays import ObjectiveSpace, RunSet, weighted_counts
from expkit.plots._base.theme import Spec

# Sets of runs, each with a whole weight for every run.
Groups = Sequence[tuple[RunSet, np.ndarray]]
_COLUMNS, _ROWS = 600, 360


def heatmap(space: ObjectiveSpace, groups: Groups, scale: int, **style: object) -> Spec:
    """The map of (total weight of the attaining runs) / scale."""
    packed = [
        {"x": runs.points[:, 0], "y": runs.points[:, 1], "run": runs.run, "weights": weights.astype(float)}
        for runs, weights in groups
    ]
    field = {"signs": space.signs.tolist(), "scale": scale, "groups": packed}
    return {"type": "heatmap", "zsmooth": False, "meta": {"field": field}, **style}


def rasterised(spec: Spec) -> Spec:
    """The spec with each field sampled at the centres of a grid over its axes."""
    return spec | {"data": [_sampled(trace, spec["layout"]) for trace in spec["data"]]}


def _sampled(trace: Spec, layout: Spec) -> Spec:
    field = trace.get("meta", {}).get("field")
    if field is None:
        return trace
    steps = [int(sign) for sign in field["signs"]]
    edges, centres = [], []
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
