"""The optimum of fitted surfaces within the factors' ranges, by local searches from many starts."""

from dataclasses import dataclass
from itertools import product
from math import prod
from typing import Any

import numpy as np
import pandas as pd
from scipy import optimize

from expkit._core.errors import InputError
from expkit.doe._result import NarratedResult
from expkit.doe.designs.factors import Factors, Setting, setting_at
from expkit.doe.failures import Loss, best_first, clear_of_failures
from expkit.doe.rsm import _text
from expkit.doe.rsm.least_squares import Fit, unused_factors

_MOST_COMBINATIONS = 256
_SAMPLE, _STARTS, _STEP = 1024, 6, 1e-6


@dataclass(frozen=True, eq=False, repr=False)
class SurfaceOptimum(NarratedResult):
    best: dict[str, Any]
    predicted: float
    interval: tuple[float, float] | None  # For one new run. None if the fit has no error estimate.

    def to_frame(self) -> pd.DataFrame:
        """The settings alone, so that the runner can take them."""
        return pd.DataFrame([self.best])


def optimum(fit: Fit, alpha: float, fixed: Setting | None) -> SurfaceOptimum:
    seen, held = fit.seen, fit.seen.held("fixed", fixed)
    points, detour = _search(fit, held)
    point = points[:1]
    centre, margin = fit.at(point)[0], fit.margin(point, alpha)[0]
    predicted, low, high = map(float, fit.scale.back(centre + np.array([0, -margin, margin])))
    best = setting_at(seen.exact_settings(point))
    interval = None if fit.exact else (low, high)
    summary = _text.optimum_summary(fit, best, predicted, interval, alpha, is_detour=bool(detour))
    caveats = (*detour, *_text.point_caveats([fit], point[0], held), *_text.negative_prediction(fit, predicted))
    return SurfaceOptimum(best, predicted, interval, summary=summary, caveats=caveats)


def best_point(fit: Fit, held: dict[str, float]) -> np.ndarray:
    return _search(fit, held)[0][0]


def _search(fit: Fit, held: dict[str, float]) -> tuple[np.ndarray, list[str]]:
    centre, size = fit.coefficients[0], float(np.linalg.norm(fit.slopes)) or 1

    def loss(points: np.ndarray) -> np.ndarray:
        return fit.seen.sign * (fit.at(points) - centre) / size

    return clear_of_failures(loss, local_optima(loss, [fit], held), [fit.seen.region], held)


def local_optima(loss: Loss, fits: list[Fit], held: dict[str, float], *, smooth: bool = True) -> np.ndarray:
    """Coded points that can be run, best first: local optima for each combination of levels, and their roundings."""
    factors = fits[0].seen.factors
    resting = {name: float(factors[name].encode(factors[name].decode([0]))[0]) for name in unused_factors(fits)} | held
    choices = [
        [resting[name]] if name in resting else each.coded_levels if each.levels else [0.0]
        for name, each in factors.items()
    ]
    if (combinations := prod(map(len, choices))) > _MOST_COMBINATIONS:
        raise InputError(
            f"The categories have {combinations:,} combinations, and at most {_MOST_COMBINATIONS} are searched. "
            "Hold some of them with fixed=."
        )
    free = np.array([name not in resting and not each.levels for name, each in factors.items()])
    # A fixed sample: the same surface always gives the same answer. A sixth of each coordinate lies on the bounds.
    sample = np.random.default_rng(0).uniform(-1.2, 1.2, (_SAMPLE, len(factors))).clip(-1, 1)
    found = []
    for levels in product(*choices):
        points = best_first(loss, np.where(free, sample, levels))
        starts = distinct(points, 0.7, _STARTS if combinations <= 8 else 2)
        ends = [_descend(loss, start, free, smooth) for start in starts]
        for end in distinct(best_first(loss, ends), 0.01, _STARTS):
            found += _roundings(loss, end, factors, free, smooth)
    return best_first(loss, found)


def distinct(points: np.ndarray, gap: float | np.ndarray, most: int) -> np.ndarray:
    """The first points that differ from all kept before by more than `gap` in some coordinate."""
    kept: list[np.ndarray] = []
    while len(points) and len(kept) < most:
        kept.append(points[0])
        points = points[(abs(points - points[0]) > gap).any(axis=1)]
    return np.array(kept)


def _descend(loss: Loss, start: np.ndarray, free: np.ndarray, smooth: bool) -> np.ndarray:
    if not free.any():
        return start
    point, axes = start.copy(), np.eye(len(start))[free]

    def with_slope(values: np.ndarray) -> tuple[float, np.ndarray]:
        point[free] = values
        losses = loss(np.vstack([point, point + _STEP * axes, point - _STEP * axes]))
        return losses[0], np.subtract(*losses[1:].reshape(2, -1)) / (2 * _STEP)

    options = {"ftol": 1e-14, "gtol": 1e-9, "maxfun": 200 if smooth else 60}
    point[free] = optimize.minimize(
        with_slope, start[free], jac=True, bounds=[(-1, 1)] * len(axes), method="L-BFGS-B", options=options
    ).x
    if smooth:
        return point
    # Gradients stall on the crease where a response meets its target; a cloud that takes its shape does not.
    rng, shape = np.random.default_rng(0), 0.1 * axes
    for _ in range(40):
        cloud = np.vstack([point, point + rng.normal(size=(255, len(shape))) @ shape / np.sqrt(len(shape))])
        cloud = np.where(free, cloud.clip(-1, 1), point)
        elite = best_first(loss, cloud)[:32]
        point, shape = elite[0], 1.2 * (elite - point)
    return point


def _roundings(loss: Loss, point: np.ndarray, factors: Factors, free: np.ndarray, smooth: bool) -> list[np.ndarray]:
    """Rounds one integer after another both ways, lets the other factors adjust, and keeps the best few."""
    kept, free = [point], free.copy()
    for place, factor in enumerate(factors.values()):
        if not (factor.integer and free[place]):
            continue
        free[place], tried = False, []
        for each in kept:
            nearest = float(factor.decode(each[[place]])[0])
            side = np.sign(np.round(each[place] - factor.encode([nearest])[0], 9))
            for value in factor.encode(np.unique(np.clip([nearest, nearest + side], factor.low, factor.high))):
                tried.append(_descend(loss, np.where(np.arange(len(each)) == place, value, each), free, smooth))
        kept = list(best_first(loss, tried)[:3])
    return kept
