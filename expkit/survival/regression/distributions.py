"""Exponential, Weibull and log-normal distributions, fitted to each algorithm's censored runtimes."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special

from expkit._core import tables
from expkit._core.arguments import one_of
from expkit._core.cells import renumbered
from expkit._core.errors import InputError
from expkit._core.formatting import rounded, worded
from expkit._core.result import Result
from expkit._core.text import count, listing, number, percent, rough
from expkit.survival.nonparametric.steps import Steps
from expkit.survival.queries import checked_times, plain
from expkit.survival.regression import likelihood
from expkit.survival.regression.likelihood import MODELS
from expkit.survival.regression.sandwich import clustered
from expkit.survival.runtimes import Runtimes, runtimes_of

_COLUMNS = ("scale", "scale error", "shape", "shape error", "median", "log likelihood", "aic", "gap")
_MOST_NAMED = 4


@dataclass(frozen=True)
class Fitted:
    """One model of one algorithm: ln T = location + sigma W."""

    model: str
    location: float
    sigma: float
    location_error: float
    log_sigma_error: float
    log_likelihood: float
    aic: float
    # Of the location and of ln sigma, with the instances as the sample. None where runs share none.
    instance_errors: tuple[float, float] | None = None

    @property
    def median(self) -> float:
        return float(likelihood.median_time(self.model, self.location, self.sigma))

    def solved_by(self, time: ArrayLike) -> np.ndarray:
        return likelihood.share_solved(self.model, time, self.location, self.sigma)

    def gap(self, steps: Steps) -> float:
        """The largest distance to the Kaplan-Meier curve, on either side of its steps."""
        own = 1 - self.solved_by(steps.times)
        return float(max(abs(own - steps.survival).max(), abs(own - np.append(1, steps.survival[:-1])).max()))


@dataclass(frozen=True, eq=False, repr=False)
class Fits(Result):
    """The fitted distributions. `scale` and `shape` are those of SciPy's `expon`, `weibull_min` and `lognorm`."""

    models: tuple[str, ...]
    # For each algorithm that has no fit, the reason.
    unfitted: dict[str, str]
    _fitted: dict[str, dict[str, Fitted]]
    _times: Runtimes

    probability_columns = ("gap",)

    @property
    def algorithms(self) -> tuple[str, ...]:
        """Those that have a fit."""
        return tuple(self._fitted)

    @cached_property
    def best(self) -> dict[str, str]:
        """Each algorithm's model of least AIC."""
        return {name: min(own.values(), key=lambda each: each.aic).model for name, own in self._fitted.items()}

    def solved_by(self, t: ArrayLike, algorithm: str | None = None, *, model: str | None = None) -> Any:
        """The share solved by each time, under `model` or else the best. See `extrapolated` for times past the data."""
        return plain(self._one(algorithm, model).solved_by(checked_times("The time", t)))

    def extrapolated(self, t: ArrayLike, algorithm: str | None = None) -> Any:
        """Whether each time lies past the algorithm's longest run, where only the model speaks."""
        name = tables.choose("algorithm", algorithm, self._times.algorithms)
        return checked_times("The time", t) > self._last(name)

    @property
    def summary(self) -> str:
        if not self._fitted:
            return f"No distribution can be fitted: {listing(self._reasons, most=4, quote=False)}."
        if len(self._fitted) > 1:
            amounts = Counter(self.best.values()).most_common()
            wins = [f"{MODELS[model]} for {count(amount, 'algorithm')}" for model, amount in amounts]
            if len(self._fitted) <= _MOST_NAMED:
                wins = [f"{MODELS[model]} for {name}" for name, model in self.best.items()]
            scope = self._times.scope
            return (
                f"{scope[0].upper()}{scope[1:]}, the model of least AIC is {listing(wins, quote=False)}; these fits "
                f"are within {max(self._gaps.values()):.2g} of the observed shares solved."
            )
        (name,) = self._fitted
        first, *rest = sorted(self._fitted[name].values(), key=lambda each: each.aic)
        lead = ""
        if rest and not self._times.shares_instances:  # Else the size of the lead overstates the evidence.
            lead = f", {rough(rest[0].aic - first.aic, 2)} in AIC ahead of the {MODELS[rest[0].model]}"
        return (
            f"The {MODELS[first.model]} fit to {name} {self._times.scope} has median {rough(first.median)}"
            f"{' (extrapolated)' * (first.median > self._last(name))} and is within {self._gaps[name]:.2g} of the "
            f"observed shares solved{lead}."
        )

    @cached_property
    def caveats(self) -> tuple[str, ...]:
        times = self._times
        # About the 5% point of the Kolmogorov-Smirnov distance when the parameters are estimated.
        poor = [name for name, gap in self._gaps.items() if gap > max(0.05, 1.1 / len(times.members[name]) ** 0.5)]
        flat = [
            f"{name} (at {percent(1 - times.steps[name].survival[-1])})"
            for name in self._fitted
            if self._flattens(name)
        ]
        ends = sorted({self._last(name) for name in self._fitted if times.steps[name].survival[-1] > 0})
        gaps = listing((f"{name} (by {self._gaps[name]:.2g})" for name in poor), most=6, quote=False)
        notes = (
            (self._fitted and self.unfitted, f"No fit: {listing(self._reasons, most=6, quote=False)}."),
            (
                flat,
                f"The curve flattens for {listing(flat, most=6, quote=False)}: some runs may never end, while every "
                "model here solves all in time. Do not extrapolate it.",
            ),
            (poor, f"Even the best model misses the observed share solved for {gaps}. Trust the Kaplan-Meier curve."),
            (
                ends,
                f"Past the longest run of an algorithm ({number(ends[0]) if ends else ''}"
                f"{' or more' * (len(ends) > 1)}), its fit is extrapolation.",
            ),
            (
                times.shares_instances,
                "These are distributions over the set, and the errors on show take its instances as the sample. AIC "
                "only orders the models. Choose one with instance= for the distribution over seeds.",
            ),
            (not times.is_even, "Instances count equally, however many runs they have."),
        )
        return (*times.caveats, *(text for applies, text in notes if applies))

    def to_frame(self) -> pd.DataFrame:
        keys, rows, errors = [], [], []
        for name, own in self._fitted.items():
            for model, each in own.items():
                scale = math.exp(each.location) if each.location < 700 else math.inf
                shape = each.sigma if model == "lognormal" else 1 / each.sigma
                parameters = scale, scale * each.location_error, shape, shape * each.log_sigma_error
                quality = each.log_likelihood, each.aic, each.gap(self._times.steps[name])
                keys.append((name, model))
                errors.append(np.multiply((scale, shape), each.instance_errors or (np.nan, np.nan)))
                rows.append(
                    (*parameters, each.median, *quality, each.median > self._last(name), model == self.best[name])
                )
        index = pd.MultiIndex.from_tuples(keys, names=["algorithm", "model"])
        frame = pd.DataFrame(rows, index=index, columns=[*_COLUMNS, "median extrapolated", "best"])
        if self._times.shares_instances and errors:
            frame[["scale instance error", "shape instance error"]] = np.array(errors)
        return frame

    def display_frame(self) -> pd.DataFrame:
        frame = self.to_frame()
        shapes = zip(frame["shape"], frame.get("shape instance error", frame["shape error"]), strict=True)
        medians = zip(worded(frame["median"], "∞", 3), frame["median extrapolated"], strict=True)
        columns = {
            "scale": rounded(frame["scale"], 3),
            "shape ± error": [rough(shape) + f" ± {rough(error, 2)}" * bool(error) for shape, error in shapes],
            "median": [median + " (extrapolated)" * beyond for median, beyond in medians],
            "AIC above the best": (frame["aic"] - frame["aic"].groupby("algorithm").transform("min")).round(1),
            "gap": frame["gap"],
        }
        return pd.DataFrame(columns, frame.index).rename(MODELS, level="model")

    @property
    def _reasons(self) -> list[str]:
        return [f"{name} {reason}" for name, reason in self.unfitted.items()]

    @cached_property
    def _gaps(self) -> dict[str, float]:
        return {name: self._one(name).gap(self._times.steps[name]) for name in self._fitted}

    def _last(self, name: str) -> float:
        return float(self._times.time[self._times.members[name][-1]])

    def _one(self, algorithm: str | None, model: str | None = None) -> Fitted:
        name = tables.choose("algorithm", algorithm, self._times.algorithms)
        if name in self.unfitted:
            raise InputError(f"There is no fit: {name} {self.unfitted[name]}.")
        return self._fitted[name][self.best[name] if model is None else one_of("model", model, self.models)]

    def _flattens(self, name: str) -> bool:
        """Whether the runs that outlast 95% of the successes succeed far less often than the best model expects."""
        steps, best = self._times.steps[name], self._one(name)
        late = int(np.searchsorted(np.cumsum(steps.events), 0.95 * steps.events.sum()))
        hazard = -likelihood.log_survival(best.model, (np.log(steps.times[late:]) - best.location) / best.sigma)
        expected, seen = steps.at_risk[late + 1 :] @ np.diff(hazard), steps.events[late + 1 :].sum()
        return bool(steps.survival[-1] > 0 and seen < expected / 2 and special.pdtr(seen, expected) < 0.01)


def fit(
    runs: pd.DataFrame,
    *,
    algorithms: Sequence[str] | None = None,
    models: Sequence[str] = tuple(MODELS),
    cutoff: float | None = None,
    instance: str | None = None,
) -> Fits:
    """Fit each of `models` to each algorithm by maximum likelihood, with timeouts as censored runs."""
    chosen = tuple(dict.fromkeys(one_of("models", model, list(MODELS)) for model in tables.as_list(models)))
    if not chosen:
        raise InputError(f"models= is empty. The choices are {listing(MODELS)}.")
    times = runtimes_of(runs, cutoff=cutoff, instance=instance, algorithms=algorithms)
    times = likelihood.without_zeros(times.tested().comparable())
    fitted, unfitted = {}, {}
    for name, own in times.members.items():
        time, solved = times.time[own], times.solved[own]
        successes = time[solved]
        if not len(successes):
            unfitted[name] = f"solved none of {count(len(own), 'run')}"
        elif successes[-1] <= successes[0] * (1 + 1e-9):
            unfitted[name] = f"has only one distinct time ({number(successes[0])}) among its solved runs"
        else:
            fitted[name] = {model: _fitted(model, times, own) for model in chosen}
    return Fits(chosen, unfitted, fitted, times)


def _fitted(model: str, times: Runtimes, own: np.ndarray) -> Fitted:
    found = likelihood.LogLinear(model, np.ones((len(own), 1)), times.time[own], times.solved[own], times.weight[own])
    errors, by_instance = (float(found.errors[0]), float(found.errors[1:].sum())), None
    if times.shares_instances:
        instance = renumbered(times.instance[own], times.instances)[0]
        by_instance = errors
        if instance.any():
            spread = clustered(*found.by_run(), instance, found.jacobian @ found.maximum.covariance).errors
            by_instance = float(spread[0]), float(spread[1:].sum())
    return Fitted(
        model, float(found.coefficients[0]), found.sigma, *errors, found.log_likelihood, found.aic, by_instance
    )
