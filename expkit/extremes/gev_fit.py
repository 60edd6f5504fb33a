"""A generalised extreme value fit to all runs, and the test of that fit."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special

from expkit._core import tables
from expkit._core.arguments import Seed, check_alpha, one_of, whole
from expkit._core.errors import InputError
from expkit._core.result import Result
from expkit._core.text import count, p_value, rough
from expkit.extremes import gev_distribution, rounded
from expkit.extremes.likelihood import FAR, REGULAR
from expkit.extremes.peaks_over_threshold import NO_BOUND
from expkit.extremes.sample import Sample, precisely, sample_of

_ESTIMATORS = ("auto", "likelihood", "smith")
_FEWEST_DISTINCT, _SOUND_SAMPLE = 4, 50


@dataclass(frozen=True, repr=False, eq=False)
class GoodnessOfFit(Result):
    """Made by `GevFit.goodness_of_fit`."""

    # Anderson and Darling's A².
    statistic: float
    pvalue: float
    _resamples: int
    _alpha: float
    _sample: Sample
    probability_columns = ("pvalue",)

    @property
    def summary(self) -> str:
        verdict = "depart significantly" if self.pvalue <= self._alpha else "show no significant departure"
        return (
            f"The runs of {self._sample.subject} {verdict} from the fitted distribution (Anderson-Darling "
            f"A² = {rough(self.statistic)}, {p_value(self.pvalue)}, level {self._alpha:g})."
        )

    @property
    def caveats(self) -> tuple[str, ...]:
        least, caveats = 1 / (self._resamples + 1), list(self._sample.caveats)
        if self.pvalue == least or least > self._alpha:
            caveats.append(f"With {count(self._resamples, 'resample')}, p cannot fall below {least:.2g}.")
        if step := rounded.step_of(self._sample.costs):
            caveats.append(f"Some runs have equal values. The test takes all as rounded to steps of {step:.3g}.")
        elif rounded.has_ties(self._sample.costs):
            caveats.append("Some runs have equal values, but lie on no even grid. That counts as a departure.")
        return tuple(caveats)

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame([{"statistic": self.statistic, "pvalue": self.pvalue, "resamples": self._resamples}])


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class GevFit(Result):
    """Made by `gev`."""

    location: float
    scale: float
    shape: float
    # Infinite where the shape is 0 or more.
    endpoint: float
    # The same distribution as Weibull's, of the distance from the endpoint. None where there is no endpoint.
    weibull_shape: float | None
    weibull_scale: float | None
    # The one that was used, never "auto".
    estimator: str
    # Of a fit by likelihood only.
    log_likelihood: float | None
    _fit: gev_distribution.Estimate
    _sample: Sample
    _doubts: tuple[str, ...]

    @property
    def standard_errors(self) -> dict[str, float]:
        """Of the location, scale and shape. Empty except for a fit by likelihood with a shape above -0.5."""
        is_regular = self.estimator == "likelihood" and self.shape > REGULAR
        return gev_distribution.errors(self._sample.costs, self._fit) if is_regular else {}

    @property
    def summary(self) -> str:
        sample = self._sample
        lead = f"Fitted to {count(len(sample.costs), 'run')} of {sample.subject},"
        if self.weibull_shape is None or self.weibull_scale is None:
            return f"{lead} the GEV distribution has shape {rough(self.shape)} and no endpoint ({sample.direction})."
        end = precisely(self.endpoint, self.scale / 10)
        return (
            f"{lead} the Weibull distribution has shape {rough(self.weibull_shape)} and scale "
            f"{rough(self.weibull_scale)}, and ends at {end} ({sample.direction})."
        )

    @property
    def caveats(self) -> tuple[str, ...]:
        return (*self._sample.caveats, *self._doubts, NO_BOUND)

    def to_frame(self) -> pd.DataFrame:
        """One row, without what does not exist."""
        names = ("endpoint", "weibull_shape", "weibull_scale", "location", "scale", "shape", "estimator")
        row = {name.replace("_", " "): found for name in names if (found := getattr(self, name)) is not None}
        return pd.DataFrame([row])

    def goodness_of_fit(self, *, resamples: int = 199, alpha: float = 0.05, rng: Seed = None) -> GoodnessOfFit:
        """The Anderson-Darling test. Its p-value comes from samples of the fitted distribution, each fitted anew."""
        check_alpha(alpha)
        generator, costs, resamples = np.random.default_rng(rng), self._sample.costs, whole("resamples", resamples)
        if step := rounded.step_of(costs):
            observed, others = rounded.statistics(costs, step, self._fit, resamples, generator)
        else:
            observed = gev_distribution.anderson_darling(self._fit.log_hazards)
            others = [self._resampled_statistic(generator) for _ in range(resamples)]
        larger = sum(each >= observed for each in others)
        return GoodnessOfFit(observed, (larger + 1) / (resamples + 1), resamples, alpha, self._sample)

    def _resampled_statistic(self, rng: np.random.Generator) -> float:
        # The statistic is blind to location and scale. With the endpoint at 0, the best runs keep their digits.
        hazards = np.sort(rng.exponential(size=len(self._sample.costs)))
        if self.shape < FAR:
            costs = np.exp(np.maximum(-self.shape * np.log(hazards / hazards[-1]), -700))
        else:
            costs = special.boxcox(hazards, -self.shape)
        refit = (self.estimator == "likelihood" and gev_distribution.likeliest(costs)) or gev_distribution.smith(costs)
        return gev_distribution.anderson_darling(refit.log_hazards)

    def _quantiles(self, shares: np.ndarray) -> np.ndarray:
        """The fitted values that these shares of the runs beat."""
        return self.location + self._sample.sign * self.scale * special.boxcox(-np.log1p(-shares), -self.shape)


def gev(
    values: ArrayLike | pd.DataFrame,
    value: str | None = None,
    *,
    algorithm: str | None = None,
    instance: str | None = None,
    maximize: tables.Maximize = None,
    estimator: str = "auto",
) -> GevFit:
    """Fit the generalised extreme value distribution to all runs. It suits runs that each are the best of many draws.

    values: as for `endpoint`.
    estimator: "likelihood" or "smith". "auto" takes the first where it gives a shape above -0.5, and else the second.
    """
    wanted = one_of("estimator", estimator, _ESTIMATORS)
    return fit_whole(sample_of(values, value, algorithm, instance, maximize), wanted)


def fit_whole(sample: Sample, wanted: str = "auto") -> GevFit:
    costs = sample.costs
    if (distinct := len(np.unique(costs))) < _FEWEST_DISTINCT:
        raise InputError(
            f"The {len(costs):,} valid runs of {sample.subject} have only {count(distinct, 'distinct value')}, "
            f"and a continuous distribution cannot be fitted to fewer than {_FEWEST_DISTINCT}."
        )
    found = None if wanted == "smith" else gev_distribution.likeliest(costs)
    fit = found if found and found.shape > (REGULAR if wanted == "auto" else -1) else gev_distribution.smith(costs)
    has_end = math.isfinite(fit.endpoint)
    return GevFit(
        location=sample.value(fit.location),
        scale=fit.scale,
        shape=fit.shape,
        endpoint=sample.value(fit.endpoint),
        weibull_shape=-1 / fit.shape if has_end else None,
        weibull_scale=-fit.scale / fit.shape if has_end else None,
        estimator="likelihood" if fit is found else "smith",
        log_likelihood=fit.log_likelihood,
        _fit=fit,
        _sample=sample,
        _doubts=tuple(_doubts(sample, fit, wanted, fit is found)),
    )


def _doubts(sample: Sample, fit: gev_distribution.Estimate, wanted: str, is_likeliest: bool) -> Iterator[str]:
    if sample.failed:
        yield "A fit to all runs has to leave out the failed ones, which flatters the algorithm."
    if len(sample.costs) < _SOUND_SAMPLE:
        yield f"The fit rests on only {len(sample.costs)} runs, so its shape and endpoint are rough."
    if sample.hits > 1:
        yield f"{sample.hits:,} runs share the best value, which a continuous distribution cannot explain."
    elif (ties := np.unique(sample.costs, return_counts=True)[1].max()) > max(len(sample.costs) / 10, 2):
        yield f"{ties:,} runs share one value, which a continuous distribution cannot explain."
    if fit.shape >= 0:
        yield "Only a negative shape has an endpoint. The runs are too far from their limit to show it."
    elif fit.shape > FAR:
        yield f"The Weibull shape is above {-1 / FAR:g}: the endpoint is not in sight, so distrust its estimate."
    if not is_likeliest and wanted != "smith":
        cause = "no regular maximum" if wanted == "auto" else "no maximum short of the best run"
        yield f"The likelihood has {cause}. So the best run is taken as the endpoint, after Smith."
    elif is_likeliest and fit.shape <= REGULAR:
        yield f"At a shape of {REGULAR} or less the likelihood is not regular, so there are no standard errors."
