"""Parametric models: exponential, Weibull and log-normal fits, and the accelerated failure time (AFT) model.

A fitted distribution is that model without terms. statsmodels has no such model.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special

from expkit._core import tables
from expkit._core.arguments import check_alpha, finite, one_of
from expkit._core.cells import renumbered
from expkit._core.errors import InputError
from expkit._core.formatting import rounded, worded
from expkit._core.result import Result
from expkit._core.text import count, listing, number, rough
from expkit.survival.regression import _text
from expkit.survival.regression.design_matrix import design_of
from expkit.survival.regression.likelihood import (
    MODELS,
    Coefficients,
    LogLinear,
    Model,
    log_survival,
    median_time,
    share_solved,
    unbounded,
    without_zeros,
)
from expkit.survival.regression.ratios import Ratios, in_clusters, noting_crossings
from expkit.survival.runtimes import Runtimes, checked_times, plain, runtimes_of
from expkit.survival.steps import StepCurve

_COLUMNS = ("scale", "scale error", "shape", "shape error", "median", "log likelihood", "aic", "gap")


@dataclass(frozen=True)
class Fitted:
    """One model of one algorithm: ln T = location + sigma W."""

    model: Model
    location: float
    sigma: float
    # Of the location and of ln sigma: with the runs as the sample, and with the instances. NaN where runs share none.
    errors: tuple[float, float]
    instance_errors: tuple[float, float]
    log_likelihood: float
    aic: float

    @property
    def median(self) -> float:
        return float(median_time(self.model, self.location, self.sigma))

    def solved_by(self, time: ArrayLike) -> np.ndarray:
        return share_solved(self.model, time, self.location, self.sigma)

    def gap(self, steps: StepCurve) -> float:
        """The largest distance to the Kaplan-Meier curve, on either side of its steps."""
        own = 1 - self.solved_by(steps.times)
        return float(max(abs(own - steps.survival).max(), abs(own - steps.survival_before).max()))


@dataclass(frozen=True, eq=False, repr=False)
class Fits(Result):
    """The fitted distributions. `scale` and `shape` are those of SciPy's `expon`, `weibull_min` and `lognorm`."""

    models: tuple[Model, ...]
    # For each algorithm that has a fit, its model of least AIC; and for each other, the reason.
    best: dict[str, Model]
    unfitted: dict[str, str]
    times: Runtimes
    _fitted: dict[tuple[str, Model], Fitted]
    # The algorithms whose late runs succeed far less often than the best model expects.
    _flat: tuple[str, ...]

    probability_columns = ("gap",)

    @property
    def algorithms(self) -> tuple[str, ...]:
        """Those that have a fit."""
        return tuple(self.best)

    def fit_of(self, algorithm: str | None = None, model: Model | None = None) -> Fitted:
        """Under `model`, or else the best."""
        name = tables.choose("algorithm", algorithm, self.times.algorithms)
        if name in self.unfitted:
            raise InputError(f"There is no fit: {name} {self.unfitted[name]}.")
        return self._fitted[name, self.best[name] if model is None else one_of("model", model, self.models)]

    def solved_by(
        self, t: ArrayLike, algorithm: str | None = None, *, model: Model | None = None
    ) -> np.ndarray | float:
        """The share solved by each time, under `model` or else the best. See `extrapolated` for times past the data."""
        return plain(self.fit_of(algorithm, model).solved_by(checked_times("The time", t)))

    def extrapolated(self, t: ArrayLike, algorithm: str | None = None) -> np.ndarray:
        """Whether each time lies past the algorithm's longest run, where only the model speaks."""
        name = tables.choose("algorithm", algorithm, self.times.algorithms)
        return checked_times("The time", t) > self.times.steps[name].times[-1]

    @property
    def summary(self) -> str:
        return _text.fits_summary(self.times, self._table, self.unfitted)

    @property
    def caveats(self) -> tuple[str, ...]:
        return (*self.times.caveats, *_text.fits_caveats(self.times, self._table, self.unfitted, self._flat))

    def to_frame(self) -> pd.DataFrame:
        return self._table.copy()

    def display_frame(self) -> pd.DataFrame:
        frame = self.to_frame()
        shapes = zip(frame["shape"], frame.get("shape instance error", frame["shape error"]), strict=True)
        medians = zip(worded(frame["median"], "∞", 3), frame["median extrapolated"], strict=True)
        columns = {
            "scale": rounded(frame["scale"], 3),
            "shape ± error": [
                f"{rough(shape)} ± {rough(error, 2)}" if error else rough(shape) for shape, error in shapes
            ],
            "median": [f"{median} (extrapolated)" if beyond else median for median, beyond in medians],
            "AIC above the best": (frame["aic"] - frame["aic"].groupby("algorithm").transform("min")).round(1),
            "gap": frame["gap"],
        }
        return pd.DataFrame(columns, frame.index).rename(MODELS, level="model")

    @cached_property
    def _table(self) -> pd.DataFrame:
        rows, errors = [], []
        for (name, model), each in self._fitted.items():
            steps = self.times.steps[name]
            scale = math.exp(each.location) if each.location < 700 else math.inf
            shape = each.sigma if model == "lognormal" else 1 / each.sigma
            parameters = scale, scale * each.errors[0], shape, shape * each.errors[1], each.median
            quality = each.log_likelihood, each.aic, each.gap(steps)
            rows.append((*parameters, *quality, each.median > steps.times[-1], model == self.best[name]))
            errors.append(np.multiply((scale, shape), each.instance_errors))
        index = pd.MultiIndex.from_tuples(list(self._fitted), names=["algorithm", "model"])
        frame = pd.DataFrame(rows, index=index, columns=[*_COLUMNS, "median extrapolated", "best"])
        if self.times.shares_instances and errors:
            frame[["scale instance error", "shape instance error"]] = np.array(errors)
        return frame


def fit(
    runs: pd.DataFrame,
    *,
    algorithms: Sequence[str] | None = None,
    models: Sequence[Model] = tuple(MODELS),
    cutoff: float | None = None,
    instance: str | None = None,
) -> Fits:
    """Fit each of `models` to each algorithm by maximum likelihood, with timeouts as censored runs."""
    chosen = tuple(dict.fromkeys(one_of("models", model, list(MODELS)) for model in tables.as_list(models)))
    if not chosen:
        raise InputError(f"models= is empty. The choices are {listing(MODELS)}.")
    times = runtimes_of(runs, cutoff=cutoff, instance=instance, algorithms=algorithms)
    times = without_zeros(times.tested().comparable())
    fitted: dict[tuple[str, Model], Fitted] = {}
    best, unfitted = {}, {}
    for name, own in times.members.items():
        successes = times.time[own[times.solved[own]]]
        if not len(successes):
            unfitted[name] = f"solved none of {count(len(own), 'run')}"
        elif successes[-1] <= successes[0] * (1 + 1e-9):
            unfitted[name] = f"has only one distinct time ({number(successes[0])}) among its solved runs"
        else:
            fits = [_fitted(model, times, own) for model in chosen]
            fitted |= {(name, each.model): each for each in fits}
            best[name] = min(fits, key=lambda each: each.aic).model
    flat = tuple(name for name, model in best.items() if _flattens(times.steps[name], fitted[name, model]))
    return Fits(chosen, best, unfitted, times, fitted, flat)


def _fitted(model: Model, times: Runtimes, own: np.ndarray) -> Fitted:
    found = LogLinear(model, np.ones((len(own), 1)), times.time[own], times.solved[own], times.weight[own])
    spreads = [found.errors, np.full(2, np.nan)]
    if times.shares_instances:
        instance = renumbered(times.instance[own], times.instances)[0]
        spreads[1] = found.clustered(instance, slice(None)).errors if instance.any() else found.errors
    # The exponential model has no second entry.
    errors, by_instance = ((float(spread[0]), float(spread[1:].sum())) for spread in spreads)
    location = float(found.coefficients[0])
    return Fitted(model, location, found.sigma, errors, by_instance, found.log_likelihood, found.aic)


def _flattens(steps: StepCurve, best: Fitted) -> bool:
    """Whether the runs that outlast 95% of the successes succeed far less often than the best model expects."""
    late = int(np.searchsorted(np.cumsum(steps.events), 0.95 * steps.events.sum()))
    hazard = -log_survival(best.model, (np.log(steps.times[late:]) - best.location) / best.sigma)
    expected = steps.at_risk[late + 1 :] @ np.diff(hazard)
    seen = steps.events[late + 1 :].sum()
    return bool(steps.survival[-1] > 0 and seen < expected / 2 and special.pdtr(seen, expected) < 0.01)


@dataclass(frozen=True, eq=False, repr=False)
class AcceleratedFailure(Ratios):
    """Runtime ratios, from ln T = intercept + x·β + sigma W: above 1 is slower."""

    model: Model
    intercept: float
    sigma: float
    aic: float

    quantity = "runtime"
    slower = 1

    @property
    def summary(self) -> str:
        if self.design.all_terms:
            return super().summary
        median = float(median_time(self.model, self.intercept, self.sigma))
        beyond = " (extrapolated)" if median > self.design.times.time[-1] else ""
        return f"With no term to compare, the {MODELS[self.model]} model has a median of {rough(median)}{beyond}."

    @property
    def caveats(self) -> tuple[str, ...]:
        return (*super().caveats, _text.aft_assumption(self.model))

    def predict(self, at: Mapping[str, object] | None = None, *, t: float | None = None) -> pd.DataFrame:
        """By algorithm, the `median` runtime at the feature values `at`, and the share `solved` by time `t` if given.

        `extrapolated` marks a feature outside its range, or a time (if none is given, the median) past the longest run.
        """
        design = self.design
        point = {} if at is None else at
        algorithm, *features = design.features
        if not isinstance(point, Mapping) or set(point) - {each.name for each in features}:
            raise InputError(f"at= is a dict of the features ({listing(each.name for each in features)}), not {at!r}.")
        given = {each.name: each.read(point) for each in features}
        outside = not all(each.covers(given[each.name]) for each in features)
        values: dict[str, np.ndarray | float] = {**given, algorithm.name: np.arange(len(algorithm.levels))}
        location = np.full(len(algorithm.levels), self.intercept)
        for term, coefficient in zip(design.terms, self.estimates.values / design.scales, strict=True):
            location += coefficient * term.of(values[term.feature.name])
        for term in design.hopeless:
            location = np.where(term.of(values[term.feature.name]), np.inf, location)
        index = pd.Index(algorithm.levels, name="algorithm")
        frame = pd.DataFrame({"median": median_time(self.model, location, self.sigma)}, index=index)
        if t is not None:
            frame["solved"] = share_solved(self.model, finite("t", t, 0), location, self.sigma)
        return frame.assign(extrapolated=outside | ((frame["median"] if t is None else t) > design.times.time[-1]))


def accelerated_failure(
    runs: pd.DataFrame,
    features: str | Sequence[str] = (),
    *,
    algorithms: Sequence[str] | None = None,
    model: Model = "lognormal",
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
    times = without_zeros(runtimes_of(runs, cutoff=cutoff, instance=instance, algorithms=algorithms))
    design = design_of(runs, times, features, baseline)
    design, _ = design.independent(design.x.T @ design.x, len(design.x))
    times = design.times
    terms = slice(1, 1 + len(design.terms))
    if times.time[0] == times.time[-1]:
        raise InputError(f"Every run has the time {times.time[0]:g}, so there is nothing to model.")
    x = np.vstack([np.ones(len(design.x)), design.x.T]).T
    found = LogLinear(model, x, times.time, times.solved, design.weight)
    if not found.maximum.converged or found.sigma < 1e-6:
        raise InputError(
            f"The {MODELS[model]} model has no maximum here: its terms give the times of the solved runs exactly, "
            "and leave no spread. It needs more distinct times, or fewer features."
        )
    groups = found.clustered(times.instance, terms) if design.terms and in_clusters(times) else None
    infinite = unbounded(found.maximum.drift[terms], design.x)
    estimates = Coefficients(found.coefficients[terms], found.errors[terms], infinite, groups)
    intercept = float(found.coefficients[0] - estimates.values @ (design.centres / design.scales))
    return AcceleratedFailure(
        found.log_likelihood,
        alpha,
        noting_crossings(design),
        estimates,
        model,
        intercept,
        sigma=found.sigma,
        aic=found.aic,
    )
