"""The accelerated failure time model: by which factor algorithms and features stretch the runtime."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from expkit._core.arguments import check_alpha, finite, one_of
from expkit._core.errors import InputError
from expkit._core.text import listing, rough
from expkit.survival.regression import likelihood, ratios
from expkit.survival.regression.design_matrix import design_of
from expkit.survival.regression.likelihood import MODELS
from expkit.survival.regression.sandwich import clustered
from expkit.survival.runtimes import runtimes_of


@dataclass(frozen=True, eq=False, repr=False)
class AcceleratedFailure(ratios.Ratios):
    """Runtime ratios, from ln T = intercept + x·β + sigma W: above 1 is slower."""

    model: str
    intercept: float
    sigma: float
    aic: float

    _quantity = "runtime"
    _slower = 1

    @property
    def summary(self) -> str:
        if self._terms:
            return super().summary
        median = float(likelihood.median_time(self.model, self.intercept, self.sigma))
        beyond = " (extrapolated)" * bool(median > self._design.times.time[-1])
        return f"With no term to compare, the {MODELS[self.model]} model has a median of {rough(median)}{beyond}."

    @property
    def caveats(self) -> tuple[str, ...]:
        assumption = (
            f"The model takes runtimes as {MODELS[self.model]}, with one shape throughout, and each ratio as the "
            "same whatever the other terms. Where algorithms differ in that, fit them one at a time."
        )
        return (*super().caveats, assumption)

    def predict(self, at: Mapping[str, Any] | None = None, *, t: float | None = None) -> pd.DataFrame:
        """By algorithm, the `median` runtime at the feature values `at`, and the share `solved` by time `t` if given.

        `extrapolated` marks a feature outside its range, or a time (if none is given, the median) past the longest run.
        """
        design, point = self._design, {} if at is None else at
        algorithm, *features = design.features
        if not isinstance(point, Mapping) or set(point) - {each.name for each in features}:
            raise InputError(f"at= is a dict of the features ({listing(each.name for each in features)}), not {at!r}.")
        values: dict[str, Any] = {each.name: each.read(point) for each in features}
        outside = not all(each.covers(values[each.name]) for each in features)
        values[algorithm.name] = np.arange(len(algorithm.levels))
        location = np.full(len(algorithm.levels), self.intercept)
        for term, coefficient in zip(design.terms, self._estimates.coefficients / design.scales, strict=True):
            location += coefficient * term.of(values[term.feature.name])
        for term in design.hopeless:
            location = np.where(term.of(values[term.feature.name]), np.inf, location)
        index = pd.Index(algorithm.levels, name="algorithm")
        frame = pd.DataFrame({"median": likelihood.median_time(self.model, location, self.sigma)}, index=index)
        if t is not None:
            frame["solved"] = likelihood.share_solved(self.model, finite("t", t, 0), location, self.sigma)
        return frame.assign(extrapolated=outside | ((frame["median"] if t is None else t) > design.times.time[-1]))


def accelerated_failure(
    runs: pd.DataFrame,
    features: str | Sequence[str] = (),
    *,
    algorithms: Sequence[str] | None = None,
    model: str = "lognormal",
    baseline: str | None = None,
    cutoff: float | None = None,
    instance: str | None = None,
    alpha: float = 0.05,
) -> AcceleratedFailure:
    """The runtime ratio of each algorithm against `baseline`, and of each of the columns `features`.

    `model` is "lognormal", "weibull" or "exponential".
    """
    check_alpha(alpha)
    model = one_of("model", model, list(MODELS))
    times = likelihood.without_zeros(runtimes_of(runs, cutoff=cutoff, instance=instance, algorithms=algorithms))
    design = design_of(runs, times, features, baseline)
    design, _ = design.independent(design.x.T @ design.x, len(design.x))
    times, terms = design.times, slice(1, 1 + len(design.terms))
    if times.time[0] == times.time[-1]:
        raise InputError(f"Every run has the time {times.time[0]:g}, so there is nothing to model.")
    x = np.vstack([np.ones(len(design.x)), design.x.T]).T
    found = likelihood.LogLinear(model, x, times.time, times.solved, design.weight)
    if not found.maximum.converged or found.sigma < 1e-6:
        raise InputError(
            f"The {MODELS[model]} model has no maximum here: its terms give the times of the solved runs exactly, "
            "and leave no spread. It needs more distinct times, or fewer features."
        )
    groups = None
    if design.terms and ratios.in_clusters(times):
        groups = clustered(*found.by_run(), times.instance, (found.jacobian @ found.maximum.covariance)[terms])
    unbounded = ratios.unbounded(found.maximum.drift[terms], design.x)
    estimates = ratios.Estimates(found.coefficients[terms], found.errors[terms], unbounded, groups)
    intercept = float(found.coefficients[0] - estimates.coefficients @ (design.centres / design.scales))
    return AcceleratedFailure(found.log_likelihood, alpha, design, estimates, model, intercept, found.sigma, found.aic)
