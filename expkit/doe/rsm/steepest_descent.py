"""Points to run down the slope of a fitted surface."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from expkit._core.arguments import finite, whole
from expkit._core.errors import InputError
from expkit._core.text import listing
from expkit.doe.designs.terms import model_matrix
from expkit.doe.rsm.canonical import origin
from expkit.doe.rsm.least_squares import Fit
from expkit.doe.settings import Settings

Limits = Mapping[str, tuple[float, float]]
_STEP = 2.0**-10
_MOST_STEPS = 100_000


def path(
    fit: Fit, steps: int, adapted: bool, reach: float, limits: Limits | None, fixed: Settings | None
) -> pd.DataFrame:
    if whole("steps", steps) > _MOST_STEPS:
        raise InputError(f"steps= is at most {_MOST_STEPS:,}, not {steps:,}.")
    seen, (start, free) = fit.seen, origin(fit, fixed)
    if adapted:
        start[free] = np.average(seen.points, axis=0, weights=np.bincount(seen.cells))[free]
    axes = _STEP * np.eye(len(start))[free]
    up, down = (model_matrix(seen.factors, start + side * axes, fit.terms)[0][:, 1:] for side in (1, -1))
    derivatives = (up - down) / (2 * _STEP)
    slopes = derivatives @ fit.slopes
    if abs(slopes).max() <= 1e-10 * np.sqrt(fit.total / len(fit.values)):
        raise InputError("The fitted surface is level at the centre, so no direction is steepest.")
    if adapted:
        root = derivatives @ fit.root
        slopes = np.linalg.lstsq(root @ root.T, slopes)[0]
    direction = np.zeros(len(start))
    direction[free] = -fit.sign * slopes / abs(slopes).max()
    moving = abs(direction) > 1e-12
    room = ((np.sign(direction) - start)[moving] / direction[moving]).min()
    if room <= 0:
        raise InputError("The runs' mean lies outside the factors' ranges. Give the ranges that were run.")
    points = start + np.linspace(0, finite("reach", reach, 0) * room, steps + 1)[:, None] * direction
    if seen.region:  # The path ends before it enters a part where runs failed.
        entries = np.flatnonzero(np.diff(seen.region.holds(points).astype(int)) > 0)
        points = points[: entries[0] + 1] if len(entries) else points
    return _clipped(seen.settings(points), fit, limits or {}).rename_axis("step")


def _clipped(table: pd.DataFrame, fit: Fit, limits: Limits) -> pd.DataFrame:
    numeric = [name for name, factor in fit.seen.factors.items() if not factor.levels]
    if not isinstance(limits, Mapping):
        raise InputError(f"limits= maps factors to their legal (low, high), not {limits!r}.")
    for name, ends in limits.items():
        if name not in numeric:
            raise InputError(f"limits= names {name!r}, but the numeric factors are {listing(numeric)}.")
        if np.shape(ends) != (2,) or np.asarray(ends).dtype.kind not in "iuf" or not ends[0] <= ends[1]:
            raise InputError(f"limits= gives {name} {ends!r}, but takes (low, high). An end may be math.inf.")
        low, high = (np.ceil(ends[0]), np.floor(ends[1])) if fit.seen.factors[name].integer else ends
        table[name] = table[name].clip(low, high).astype(table[name].dtype)
    return table
