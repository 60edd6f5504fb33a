"""Generalised response surface search: local planes, and steps that stay inside the limits."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.linalg import hadamard

from expkit._core.arguments import Seed, check_alpha, finite
from expkit._core.errors import InputError
from expkit._core.text import listing
from expkit.doe.designs.factors import Factors, FactorSpecs, coded, factors_of
from expkit.doe.sequential.constraints import ConstrainedSearch, Goal, Limits, interior_direction, unexplained_slope
from expkit.doe.sequential.trials import Target, Trials
from expkit.doe.settings import as_table, setting_text

# The first step goes this share of the way to the nearest predicted boundary, and each later one half as far.
_REACH = 0.8
_STEPS = 6
_SHRINKINGS = 2
# Nearer to a boundary than this, in coded units, the direction is lost in rounding.
_NEAREST = 1e-9


def constrained_search(
    target: Target,
    factors: FactorSpecs,
    *,
    limits: Limits,
    budget: int,
    start: Mapping[str, float] | None = None,
    width: float = 0.1,
    response: str = "cost",
    maximize: bool | None = None,
    instances: Any = None,
    runs: int = 5,
    alpha: float = 0.05,
    workers: int = 0,
    rng: Seed = None,
) -> ConstrainedSearch:
    """A local search over real factors for the best mean response, while other means keep their `limits`.

    `start`, by default the centre, must lie strictly inside the limits and ranges. Slopes come from a resolution III
    design that spans `width` of each range. `budget` is a number of runs.
    """
    check_alpha(alpha)
    known = factors_of(factors)
    here, goal = _start(known, start), Goal(response, limits, maximize, known)
    if not 0 < finite("width", width) <= 1:
        raise InputError(f"width= is a share of each range, above 0 and at most 1, not {width!r}.")
    trials = Trials(
        target, known, goal.responses, instances=instances, runs=runs, budget=budget, workers=workers, rng=rng
    )
    design = hadamard(2 ** len(known).bit_length())[:, 1 : len(known) + 1]
    trials.require(1 + len(design))
    values = trials.run(here)[0]
    if not (goal.slacks(means := values.mean(axis=1)) > 0).all():
        seen = setting_text(dict(zip(goal.responses, means, strict=True)))
        cause = "runs failed there" if np.isnan(means).any() else f"it gives {seen}"
        raise InputError(f"The start must lie strictly inside the limits, but {cause}. Give another start=.")

    accepted, steepest, shrinkings, bounds = [0], 0.0, 0, np.vstack([-np.eye(len(known)), np.eye(len(known))])
    while True:
        slopes = _slopes(trials, here.clip(width - 1, 1 - width) + width * design)
        if slopes is None:
            return goal.result(trials, accepted, "too many runs failed around the last point", alpha)
        slope, normals = goal.sign * slopes[0], np.vstack([goal.rows @ slopes, bounds])
        slacks = np.concatenate([goal.slacks(values.mean(axis=1)), 1 - bounds @ here])
        steepest = max(steepest, float(np.linalg.norm(slope)))
        # A boundary binds if it passes through the local design.
        residual = unexplained_slope(slope, normals[slacks <= width * abs(normals).sum(axis=1)]) / (steepest or 1)
        slacks = np.maximum(slacks, _NEAREST * np.linalg.norm(normals, axis=1))
        direction = interior_direction(slope, normals, slacks)
        nearness = (normals @ direction / slacks).max()

        steps, moved = [_REACH / nearness / 2**step * direction for step in range(_STEPS) if nearness > 0], False
        origin, before = here, values
        for step in steps:
            # Keep enough for the slopes at the new point, and so for its KKT residual.
            if not trials.affords(1 + len(design)):
                break
            known_points, new = len(trials.points), trials.run(origin + step)[0]
            inside = len(trials.points) > known_points and (goal.slacks(new.mean(axis=1)) > 0).all()
            is_best = goal.sign * (new[0].mean() - values[0].mean()) < 0
            if inside and is_best and goal.is_better(trials, new, before, alpha / _STEPS):
                here, values, moved = origin + step, new, True
                accepted.append(known_points)
            elif moved:
                break
        if moved:
            continue
        if not trials.affords(1 + len(design)):
            return goal.result(trials, accepted, trials.spent, alpha, residual)
        if shrinkings == _SHRINKINGS:
            return goal.result(trials, accepted, "no step was both feasible and significantly better", alpha, residual)
        width, shrinkings = width / 2, shrinkings + 1


def _start(factors: Factors, start: Mapping[str, float] | None) -> np.ndarray:
    if discrete := [name for name, factor in factors.items() if factor.integer or factor.levels]:
        raise InputError(f"Small steps need real factors, unlike {listing(discrete)}. Use constrained_kriging.")
    point = np.zeros(len(factors)) if start is None else coded(factors, as_table(start)).to_numpy()[0]
    if outside := [name for name, value in zip(factors, point, strict=True) if abs(value) > 1 - _NEAREST]:
        raise InputError(f"The start must lie strictly inside the range of {listing(outside)}.")
    return point


def _slopes(trials: Trials, points: np.ndarray) -> np.ndarray | None:
    """A row for each response, from the replicates that succeeded at every point."""
    values = trials.run(points)
    if not (complete := np.isfinite(values).all(axis=(0, 1))).any():
        return None
    means = values[:, :, complete].mean(axis=2)
    return np.linalg.lstsq(points - points.mean(axis=0), means - means.mean(axis=0))[0].T
