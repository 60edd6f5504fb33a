"""The best settings within the factors' ranges."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product
from math import prod
from typing import Any

import numpy as np
import pandas as pd
from scipy import optimize

from expkit._core.errors import InputError
from expkit._core.result import RoundedResult
from expkit._core.text import confidence, listing, rough
from expkit.doe.designs.factors import Factors
from expkit.doe.designs.terms import model_matrix
from expkit.doe.rsm.failures import FailedRegion
from expkit.doe.rsm.least_squares import Fit
from expkit.doe.settings import Settings, setting_at, setting_text

# From coded points, one in each row, to a number for each. Smaller is better.
Loss = Callable[[np.ndarray], np.ndarray]
_MOST_COMBINATIONS = 256
_SAMPLE, _STARTS, _STEP = 1024, 6, 1e-6


@dataclass(frozen=True, eq=False, repr=False)
class SurfaceOptimum(RoundedResult):
    best: dict[str, Any]
    predicted: float
    interval: tuple[float, float] | None  # For one new run. None if the fit has no error estimate.
    _summary: str
    _caveats: tuple[str, ...]

    @property
    def summary(self) -> str:
        return self._summary

    @property
    def caveats(self) -> tuple[str, ...]:
        return self._caveats

    def to_frame(self) -> pd.DataFrame:
        """The settings alone, so that the runner can take them."""
        return pd.DataFrame([self.best])


def optimum(fit: Fit, alpha: float, fixed: Settings | None) -> SurfaceOptimum:
    seen, held = fit.seen, fit.seen.held("fixed", fixed)
    points, detour = _search(fit, held)
    point = points[:1]
    centre, margin = fit.at(point)[0], fit.margin(point, alpha)[0]
    predicted, low, high = map(float, fit.scale.back(centre + np.array([0, -margin, margin])))
    best = setting_at(whole_integers(seen.settings(point, rounded=False), seen.factors))
    reach = f" ({confidence(alpha)} of new runs: {rough(low)} to {rough(high)})" if not fit.exact else ""
    summary = (
        f"{seen.lead}{'Away from those runs, the' if detour else 'The'} {'highest' if seen.maximize else 'lowest'} "
        f"predicted {'median ' * (fit.scale.power != 1)}{seen.response} "
        f"is {rough(predicted)}{reach}, at {setting_text(best, seen.factors)}."
    )
    caveats = [*detour, *point_caveats([fit], point[0], held)]
    if fit.scale.power == 1 and predicted < 0 <= seen.values.min():
        caveats.append(f"No run has a negative {seen.response}. If none can, fit its logarithm.")
    return SurfaceOptimum(best, predicted, None if fit.exact else (low, high), summary, tuple(caveats))


def best_point(fit: Fit, held: dict[str, float]) -> np.ndarray:
    return _search(fit, held)[0][0]


def _search(fit: Fit, held: dict[str, float]) -> tuple[np.ndarray, list[str]]:
    centre, size = fit.coefficients[0], float(np.linalg.norm(fit.slopes)) or 1

    def loss(points: np.ndarray) -> np.ndarray:
        return fit.sign * (fit.at(points) - centre) / size

    return clear_of_failures(loss, local_optima(loss, [fit], held), [fit.seen.region], held)


def clear_of_failures(
    loss: Loss, found: np.ndarray, regions: Sequence[FailedRegion | None], held: dict[str, float]
) -> tuple[np.ndarray, list[str]]:
    """The points that lie clear of failed runs, best first, and what to say if the best of all does not.

    Nothing tells where between a sound design point and a failed one the failures begin. So the search then starts
    from the sound ones, and moves no nearer to a failure than they are.
    """
    known = [region for region in regions if region]

    def clear(points: np.ndarray) -> np.ndarray:
        for region in known:
            points = points[~region.holds(points)]
        return points

    if len(clear(found[:1])):
        return clear(found), []
    starts = np.vstack([region.sound for region in known]).clip(-1, 1)
    for place, name in enumerate(known[0].factors):
        starts[:, place] = held.get(name, starts[:, place])
    starts, kept = clear(starts), list(clear(found))
    for point in starts[np.argsort(loss(starts), kind="stable")[:_STARTS]] if len(starts) else ():
        room = [region.clearance(point[None])[0] - 1e-9 for region in known]
        for place in range(len(point)):
            both = np.array([point, np.where(np.arange(len(point)) == place, found[0], point)])
            if all(region.clearance(both[1:])[0] >= least for region, least in zip(known, room, strict=True)):
                both = clear(both)
                point = both[loss(both).argmin()]
        kept.append(point)
    if not kept:
        raise InputError("Runs failed at or close by every setting that is left to choose. Hold fewer factors still.")
    return np.array(kept)[np.argsort(loss(np.array(kept)), kind="stable")], [known[0].detour(found[0])]


def whole_integers(table: pd.DataFrame, factors: Factors) -> pd.DataFrame:
    """Integer factors as integers, unless one is held between two."""
    whole = [
        name
        for name, each in factors.items()
        if each.integer and np.allclose(table[name], table[name].round(), rtol=1e-12)
    ]
    return table.round(dict.fromkeys(whole, 0)).astype(dict.fromkeys(whole, int))


def point_caveats(fits: list[Fit], point: np.ndarray, held: dict[str, float]) -> list[str]:
    factors, unused, found = fits[0].seen.factors, _unused(fits), []
    ranged = {name: abs(value) for name, value in zip(factors, point, strict=True) if not factors[name].levels}
    if edge := [name for name, value in ranged.items() if name not in (*held, *unused) and value > 1 - 1e-6]:
        found.append(f"At the end of the range: {listing(edge)}. Better settings may lie beyond it.")
    if idle := [name for name in unused if name not in held]:
        found.append(f"In no term, so that any value is predicted to do as well: {listing(idle)}.")
    if any(extrapolated(fit, point[None])[0] for fit in fits):
        found.append("The point lies outside the region that the runs cover, so the prediction is an extrapolation.")
    return [*found, "This is a prediction. Confirm it with new runs."]


def extrapolated(fit: Fit, points: np.ndarray) -> np.ndarray:
    """Beyond a factor's values in the runs, or much less certain than any design point, as in an empty corner."""
    design = fit.seen.points
    beyond = ((points < design.min(axis=0) - 1e-9) | (points > design.max(axis=0) + 1e-9)).any(axis=1)
    known = fit.spread(fit.columns.matrix[:: len(design) // 20_000 + 1]).max()
    return beyond | (fit.spread(model_matrix(fit.seen.factors, points, fit.terms)[0][:, 1:]) > 1.5 * known)


def local_optima(loss: Loss, fits: list[Fit], held: dict[str, float], *, smooth: bool = True) -> np.ndarray:
    """Coded points that can be run, best first: local optima for each combination of levels, and their roundings."""
    factors = fits[0].seen.factors
    resting = {name: float(factors[name]._code(factors[name]._decode([0]))[0]) for name in _unused(fits)} | held
    choices = [
        [resting[name]] if name in resting else np.linspace(-1, 1, len(each.levels)) if each.levels else [0.0]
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
        points = np.where(free, sample, levels)
        points = points[np.argsort(loss(points), kind="stable")]
        starts = distinct(points, 0.7, _STARTS if combinations <= 8 else 2)
        ends = np.array([_descend(loss, start, free, smooth) for start in starts])
        for end in distinct(ends[np.argsort(loss(ends), kind="stable")], 0.01, _STARTS):
            found += _roundings(loss, end, factors, free, smooth)
    return np.array(found)[np.argsort(loss(np.array(found)), kind="stable")]


def distinct(points: np.ndarray, gap: float | np.ndarray, most: int) -> np.ndarray:
    """The first points that differ from all kept before by more than `gap` in some coordinate."""
    kept: list[np.ndarray] = []
    while len(points) and len(kept) < most:
        kept.append(points[0])
        points = points[(abs(points - points[0]) > gap).any(axis=1)]
    return np.array(kept)


def _unused(fits: list[Fit]) -> list[str]:
    return [name for name in fits[0].seen.factors if not any(name in term for fit in fits for term in fit.terms)]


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
        elite = cloud[np.argsort(loss(cloud), kind="stable")[:32]]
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
            nearest = float(factor._decode(each[[place]])[0])
            side = np.sign(np.round(each[place] - factor._code([nearest])[0], 9))
            for value in factor._code(np.unique(np.clip([nearest, nearest + side], factor.low, factor.high))):
                tried.append(_descend(loss, np.where(np.arange(len(each)) == place, value, each), free, smooth))
        kept = [tried[rank] for rank in np.argsort(loss(np.array(tried)), kind="stable")[:3]]
    return kept
