"""Desirability functions: settings that do well on several responses at once (Derringer and Suich 1980)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from expkit._core.arguments import finite
from expkit._core.errors import InputError
from expkit._core.result import RoundedResult
from expkit._core.text import listing, number
from expkit.doe.designs.factors import Factors, Points, Setting, setting_at
from expkit.doe.failures import clear_of_failures
from expkit.doe.rsm import _text
from expkit.doe.rsm.least_squares import Fit
from expkit.doe.rsm.optimize import distinct, local_optima
from expkit.doe.rsm.surface import ResponseSurface

_MOST_TIES = 10


@dataclass(frozen=True, eq=False)
class _ResponseGoal:
    """The target and the limits are on the fit's scale."""

    fit: Fit
    target: float
    limits: tuple[float, ...]
    weight: float
    exponent: float

    def progress(self, points: np.ndarray) -> np.ndarray:
        """1 at the target, 0 at a limit, and negative beyond it."""
        values = self.fit.at(points)
        return np.min([(values - limit) / (self.target - limit) for limit in self.limits], axis=0)


def _predictions(goals: Sequence[_ResponseGoal], points: np.ndarray) -> pd.DataFrame:
    columns = [goal.fit.scale.back(goal.fit.at(points)) for goal in goals]
    names = [*(goal.fit.seen.response for goal in goals), "desirability"]
    return pd.DataFrame(np.column_stack([*columns, _score(goals, points).clip(0)]), columns=names)


@dataclass(frozen=True, eq=False, repr=False)
class Desirability(RoundedResult):
    best: dict[str, Any]
    value: float  # The overall desirability there, from 0 to 1.
    configurations: pd.DataFrame  # The best settings, then their near-ties.
    best_point: np.ndarray  # Coded.
    _goals: tuple[_ResponseGoal, ...]
    _predictions: pd.DataFrame

    probability_columns = ("desirability",)

    @property
    def fit(self) -> Fit:
        """That of the first response."""
        return self._goals[0].fit

    @property
    def factors(self) -> Factors:
        return dict(self.fit.seen.factors)

    @property
    def goals(self) -> pd.DataFrame:
        """For each response, in its own units: the target, and the limits below and above it, infinite if absent."""
        rows = {}
        for goal in self._goals:
            target, *limits = goal.fit.scale.back(np.array([goal.target, *goal.limits]))
            low = min(limits) if min(limits) < target else -np.inf
            high = max(limits) if max(limits) > target else np.inf
            rows[goal.fit.seen.response] = (target, low, high, goal.weight, goal.exponent)
        columns = ["target", "lower limit", "upper limit", "weight", "exponent"]
        return pd.DataFrame.from_dict(rows, orient="index", columns=columns).rename_axis("response")

    def to_frame(self) -> pd.DataFrame:
        """The best settings and their near-ties, with the predicted responses and the overall desirability."""
        return pd.concat([self.configurations, self._predictions], axis=1)

    def predict(self, points: Points) -> pd.DataFrame:
        """The predicted responses and the overall desirability of any settings."""
        coded = self.fit.seen.code(points)
        return _predictions(self._goals, coded.to_numpy()).set_axis(coded.index)

    def at(self, points: np.ndarray) -> np.ndarray:
        """The overall desirability of coded points."""
        return _score(self._goals, points).clip(0)


def desirability(
    surfaces: Sequence[ResponseSurface] | ResponseSurface,
    *,
    targets: Mapping[str, float] | None = None,
    limits: Mapping[str, float | tuple[float, float]] | None = None,
    weights: Mapping[str, float] | None = None,
    exponents: Mapping[str, float] | None = None,
    fixed: Setting | None = None,
    tie: float = 0.01,
) -> Desirability:
    """The settings with the highest weighted geometric mean of the responses' desirabilities.

    A response scores 1 at its target or better and 0 at its limit or worse, by default the best and the worst value
    observed; in between the score is linear on the surface's transformed scale, to the power of its exponent. A pair of
    limits asks for a value near the target. The options map responses to numbers in their own units. `fixed` holds
    factors, such as features of instances. Other local optima, levels and roundings within `tie` are listed too.
    """
    surfaces = _alike(surfaces)
    fits = [surface.fit for surface in surfaces]
    responses = [fit.seen.response for fit in fits]
    options = {"targets": targets, "limits": limits, "weights": weights, "exponents": exponents}
    for option, given in options.items():
        if given is not None and (not isinstance(given, Mapping) or not set(given) <= set(responses)):
            raise InputError(f"{option}= maps some of the responses, {listing(responses)}, to numbers, not {given!r}.")
    goals = tuple(_goal(fit, *((given or {}).get(fit.seen.response) for given in options.values())) for fit in fits)
    seen = fits[0].seen
    tie = finite("tie", tie, 0)
    held = seen.held("fixed", fixed)

    def loss(points: np.ndarray) -> np.ndarray:
        return -_score(goals, points)

    points = local_optima(loss, fits, held, smooth=False)
    points, detour = clear_of_failures(loss, points, [fit.seen.region for fit in fits], held)
    scores = _score(goals, points)
    gaps = np.array([1e-9 if factor.levels or factor.integer else 0.25 for factor in seen.factors.values()])
    points = distinct(points[scores >= scores[0] - tie * (scores[0] > 0)], gaps, _MOST_TIES)
    settings, predictions = seen.exact_settings(points), _predictions(goals, points)
    best, value = setting_at(settings), max(float(scores[0]), 0)
    met = [goal.fit.seen.response for goal in goals if goal.progress(points[:1])[0] > 1 - 1e-3]
    caveats = (
        *_text.desirability_caveats(value, met, len(points) - 1, tie),
        *detour,
        *_text.point_caveats(fits, points[0], held),
        *(f"{surface.response}: {caveat}" for surface in surfaces for caveat in surface.caveats),
    )
    summary = _text.desirability_summary(fits, best, predictions.iloc[0, :-1], value)
    return Desirability(best, value, settings, points[0], goals, predictions, summary=summary, caveats=caveats)


def _score(goals: Sequence[_ResponseGoal], points: np.ndarray) -> np.ndarray:
    """The overall desirability; but where that is 0, minus the distance to the limits, which leads a search back."""
    progress = np.array([goal.progress(points) for goal in goals])
    powers = np.array([goal.weight * goal.exponent for goal in goals]) / sum(goal.weight for goal in goals)
    return (progress.clip(0, 1) ** powers[:, None]).prod(axis=0) + progress.clip(max=0).sum(axis=0)


def _alike(surfaces: Sequence[ResponseSurface] | ResponseSurface) -> list[ResponseSurface]:
    given = list(surfaces) if isinstance(surfaces, list | tuple) else [surfaces]
    found = [each for each in given if isinstance(each, ResponseSurface)]
    if not found or len(found) < len(given):
        raise InputError("desirability takes a list of results of response_surface, one for each response.")
    if len({each.response for each in found}) < len(found):
        raise InputError(f"Give one surface for each response, not {listing(each.response for each in found)}.")
    for other in found[1:]:
        if list(other.factors.items()) != list(found[0].factors.items()):
            raise InputError(
                f"The surfaces of {found[0].response} and {other.response} differ in their factors or ranges. "
                "Fit them with the same factors."
            )
    return found


def _goal(fit: Fit, target: object, limit: Any, weight: object, exponent: object) -> _ResponseGoal:
    name, values = fit.seen.response, fit.seen.values
    best, worst = (values.min(), values.max())[:: fit.seen.sign]
    paired = isinstance(limit, tuple | list)
    if paired and (len(limit) != 2 or target is None):
        raise InputError(f"For {name}, give one limit, or a pair (low, high) and a target between them.")
    target = finite("targets", best if target is None else target)
    limits = [finite("limits", each) for each in (limit if paired else [worst if limit is None else limit])]
    if not (limits[0] < target < limits[1] if paired else fit.seen.sign * (limits[0] - target) > 0):
        side = "between the limits" if paired else "above the limit" if fit.seen.maximize else "below the limit"
        raise InputError(
            f"For {name}, the target ({number(target)}) must lie {side} ({listing(map(number, limits), quote=False)}). "
            "Set targets= and limits=; the direction is the surface's maximize=."
        )
    weight = finite("weights", 1 if weight is None else weight)
    exponent = finite("exponents", 1 if exponent is None else exponent)
    if min(weight, exponent) <= 0:
        raise InputError(f"The weight and the exponent of {name} must be above 0.")
    aim, *ends = map(float, fit.scale.forward([target, *limits], name))
    return _ResponseGoal(fit, aim, tuple(ends), weight, exponent)
