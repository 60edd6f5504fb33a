"""The generalised extreme value (GEV) distribution of minima, fitted to all runs, and the Anderson-Darling test of it.

With an endpoint it is Weibull's distribution. SciPy's `genextreme.fit` and `gumbel_l.fit` take ten times as long as the
fits here, of which a test makes 200, and the first does not say where the likelihood has no maximum.
"""

import math
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import optimize, special

from expkit._core import tables
from expkit._core.arguments import Seed, check_alpha, one_of, whole
from expkit._core.errors import InputError
from expkit._core.result import Result
from expkit._core.text import count, p_value, rough
from expkit.extremes import _text
from expkit.extremes.likelihood import FAR, REGULAR, reduced, refined, standard_errors
from expkit.extremes.sample import CostSample, sample_of

GevEstimator = Literal["auto", "likelihood", "smith"]
_FEWEST_DISTINCT = 4
# Of v = log(1 + θ): from a distribution that ends at the worst run to one that ends at the best.
_GRID = np.concatenate([np.arange(-9, -2), np.arange(-2, 4, 0.5), np.arange(4, 15)])
# Keeps the logarithm finite for a rounded value outside the distribution.
_LEAST = 1e-12
# The fit that ignores rounding is a poor start, from which one search stalls.
_RESTARTS = 3
# The test rejects from an A² of about 0.7.
_NOTICEABLE = 0.03


@dataclass(frozen=True, eq=False)
class GevEstimate:
    """The parameters for costs, of which smaller is better."""

    location: float
    scale: float
    shape: float
    # A cost; -inf where the distribution has no end.
    endpoint: float
    # Of each run that was fitted, in order: log(-log(1 - F)).
    log_hazards: np.ndarray
    log_likelihood: float | None = None


@dataclass(frozen=True, repr=False, eq=False)
class GoodnessOfFit(Result):
    """Made by `GevFit.goodness_of_fit`."""

    # Anderson and Darling's A².
    statistic: float
    pvalue: float
    resamples: int
    alpha: float
    # Whose runs were tested.
    subject: str
    caveats: tuple[str, ...] = ()
    probability_columns = ("pvalue",)

    @property
    def summary(self) -> str:
        verdict = "depart significantly" if self.pvalue <= self.alpha else "show no significant departure"
        return (
            f"The runs of {self.subject} {verdict} from the fitted distribution (Anderson-Darling "
            f"A² = {rough(self.statistic)}, {p_value(self.pvalue)}, level {self.alpha:g})."
        )

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame([{"statistic": self.statistic, "pvalue": self.pvalue, "resamples": self.resamples}])


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class GevFit(Result):
    """Made by `gev`."""

    sample: CostSample
    location: float
    scale: float
    shape: float
    # Infinite where the shape is 0 or more.
    endpoint: float
    # The same distribution as Weibull's, of the distance from the endpoint. None where there is no endpoint.
    weibull_shape: float | None
    weibull_scale: float | None
    # The one that was used, never "auto".
    estimator: GevEstimator
    # Of a fit by likelihood only.
    log_likelihood: float | None
    caveats: tuple[str, ...] = ()
    _fit: GevEstimate

    @property
    def standard_errors(self) -> dict[str, float]:
        """Of the location, scale and shape. Empty except for a fit by likelihood with a shape above -0.5."""
        return _errors(self.sample.costs, self._fit) if self.estimator == "likelihood" and self.shape > REGULAR else {}

    @property
    def summary(self) -> str:
        return _text.gev_summary(self.sample, self.shape, self.scale, self.endpoint)

    def to_frame(self) -> pd.DataFrame:
        """One row, without what does not exist."""
        names = ("endpoint", "weibull_shape", "weibull_scale", "location", "scale", "shape", "estimator")
        row = {name.replace("_", " "): found for name in names if (found := getattr(self, name)) is not None}
        return pd.DataFrame([row])

    def goodness_of_fit(self, *, resamples: int = 199, alpha: float = 0.05, rng: Seed = None) -> GoodnessOfFit:
        """The Anderson-Darling test. Its p-value comes from samples of the fitted distribution, each fitted anew."""
        check_alpha(alpha)
        return _test_fit(self.sample, self._fit, whole("resamples", resamples), alpha, np.random.default_rng(rng))

    def quantiles(self, shares: np.ndarray) -> np.ndarray:
        """The fitted values that these shares of the runs beat."""
        return self.location + self.sample.sign * self.scale * special.boxcox(-np.log1p(-shares), -self.shape)


def gev(
    values: ArrayLike | pd.DataFrame,
    value: str | None = None,
    *,
    algorithm: str | None = None,
    instance: str | None = None,
    maximize: tables.Maximize = None,
    estimator: GevEstimator = "auto",
) -> GevFit:
    """Fit the generalised extreme value distribution to all runs. It suits runs that each are the best of many draws.

    values: as for `endpoint`.
    estimator: "likelihood" or "smith". "auto" takes the first where it gives a shape above -0.5, and else the second.
    """
    wanted = one_of("estimator", estimator, get_args(GevEstimator))
    return fit_whole(sample_of(values, value, algorithm, instance, maximize), wanted)


def fit_whole(sample: CostSample, wanted: GevEstimator = "auto") -> GevFit:
    costs = sample.costs
    if (distinct := len(np.unique(costs))) < _FEWEST_DISTINCT:
        raise InputError(
            f"The {len(costs):,} valid runs of {sample.subject} have only {count(distinct, 'distinct value')}, "
            f"and a continuous distribution cannot be fitted to fewer than {_FEWEST_DISTINCT}."
        )
    found = None if wanted == "smith" else _likeliest(costs)
    fit = found if found and found.shape > (REGULAR if wanted == "auto" else -1) else _smith(costs)
    estimator: GevEstimator = "likelihood" if fit is found else "smith"
    has_end = math.isfinite(fit.endpoint)
    return GevFit(
        sample=sample,
        location=sample.value(fit.location),
        scale=fit.scale,
        shape=fit.shape,
        endpoint=sample.value(fit.endpoint),
        weibull_shape=-1 / fit.shape if has_end else None,
        weibull_scale=-fit.scale / fit.shape if has_end else None,
        estimator=estimator,
        log_likelihood=fit.log_likelihood,
        caveats=tuple(_text.gev_caveats(sample, fit.shape, wanted=wanted, used=estimator)),
        _fit=fit,
    )


def _smith(costs: np.ndarray) -> GevEstimate:
    """The endpoint is the best of the ascending costs, and the others get a Weibull fit by likelihood (Smith 1985)."""
    logs = np.log(costs[costs > costs[0]] - costs[0])
    if logs[0] == logs[-1]:
        raise InputError("The best value lies so far ahead that the others look equal beside it. Is it a mistake?")
    centre, spread = _gumbel(logs)
    size = math.exp(centre)
    return GevEstimate(costs[0] + size, size * spread, -spread, costs[0], (logs - centre) / spread)


def _likeliest(costs: np.ndarray) -> GevEstimate | None:
    """The highest local maximum, if any. The likelihood itself grows without limit towards the best run."""
    width = float(costs[-1] - costs[0])
    x = (costs - costs[0]) / width

    def profile(v: float) -> float:
        theta = math.expm1(v)
        variates = reduced(x, theta)
        centre, spread = _gumbel(variates)
        return len(x) * ((variates.mean() - centre) / spread - 1 - math.log(spread) - theta * variates.mean())

    heights = np.array([profile(v) for v in _GRID])
    peaks = np.flatnonzero((heights[1:-1] > heights[:-2]) & (heights[1:-1] >= heights[2:])) + 1
    if not len(peaks):
        return None
    top = refined(profile, _GRID, peaks[np.argmax(heights[peaks])])
    theta = math.expm1(top)
    centre, spread = _gumbel(variates := reduced(x, theta))
    return GevEstimate(
        location=costs[0] + width * (math.expm1(theta * centre) / theta if theta else centre),
        scale=width * spread * math.exp(theta * centre),
        shape=-theta * spread,
        endpoint=costs[0] - width / theta if theta > 0 else -math.inf,
        log_hazards=(variates - centre) / spread,
        log_likelihood=float(profile(top) - len(x) * math.log(width)),
    )


def _errors(costs: np.ndarray, fit: GevEstimate) -> dict[str, float]:
    """The standard errors of a fit by likelihood."""
    standard = (costs - fit.location) / fit.scale

    def log_likelihood(location: float, scale: float, shape: float) -> float:
        log_hazards = reduced((standard - location) / scale, -shape)
        return ((1 + shape) * log_hazards - np.exp(log_hazards)).sum() - len(costs) * math.log(scale)

    return standard_errors(log_likelihood, fit.scale, location=0, scale=1, shape=fit.shape)


def _gumbel(values: np.ndarray) -> tuple[float, float]:
    """The likeliest location and scale of Gumbel's distribution of minima, for ascending values."""
    unit = (values[-1] - values).mean()
    depths = (values[-1] - values) / unit

    def score(scale: float) -> float:
        weights = np.exp(depths / -scale)
        return scale - 1 + weights @ depths / weights.sum()

    # The weighted mean of the depths lies between 0 and scale * log(n), which brackets the root.
    scale = optimize.brentq(score, 0.5 / (1 + math.log(len(values))), 1.5)
    return float(values[-1] + unit * scale * math.log(np.exp(depths / -scale).mean())), float(unit * scale)


def _test_fit(
    sample: CostSample, fit: GevEstimate, resamples: int, alpha: float, rng: np.random.Generator
) -> GoodnessOfFit:
    costs = sample.costs
    is_tied = has_ties(costs)
    if step := _grid_step(costs) if is_tied else None:
        observed, others = rounded_statistics(costs, step, fit, resamples, rng)
    else:
        observed = _anderson_darling(fit.log_hazards)
        others = [_resampled_statistic(fit, len(costs), rng) for _ in range(resamples)]
    pvalue = (sum(each >= observed for each in others) + 1) / (resamples + 1)
    caveats = (*sample.caveats, *_text.goodness_caveats(pvalue, resamples, alpha, step=step, has_ties=is_tied))
    return GoodnessOfFit(observed, pvalue, resamples, alpha, sample.subject, caveats)


def _anderson_darling(log_hazards: np.ndarray) -> float:
    hazards = np.exp(log_hazards)
    # Where the hazard underflows, it equals F.
    log_shares = np.log(-np.expm1(-hazards), out=log_hazards.copy(), where=hazards > 1e-300)
    return float(-len(hazards) - np.mean(np.arange(1, 2 * len(hazards), 2) * (log_shares - hazards[::-1])))


def _resampled_statistic(fit: GevEstimate, runs: int, rng: np.random.Generator) -> float:
    # The statistic is blind to location and scale. With the endpoint at 0, the best runs keep their digits.
    hazards = np.sort(rng.exponential(size=runs))
    if fit.shape < FAR:
        costs = np.exp(np.maximum(-fit.shape * np.log(hazards / hazards[-1]), -700))
    else:
        costs = special.boxcox(hazards, -fit.shape)
    refit = None if fit.log_likelihood is None else _likeliest(costs)
    return _anderson_darling((refit or _smith(costs)).log_hazards)


def has_ties(costs: np.ndarray) -> bool:
    """Whether the best of ascending costs repeats, or ties alone would give a perfect fit a noticeable A²."""
    amounts = np.unique(costs, return_counts=True)[1].astype(float)
    below = np.cumsum(amounts) - amounts / 2
    return bool(amounts[0] > 1 or np.sum((amounts**3 - amounts) / 12 / (below * (len(costs) - below))) > _NOTICEABLE)


def _grid_step(costs: np.ndarray) -> float | None:
    """The spacing of the grid on which ascending costs lie, if there is one."""
    gaps = np.diff(costs)
    step = gaps[gaps > 0].min()
    return float(step) if (abs(gaps / step - np.round(gaps / step)) < 1e-3).all() else None


def rounded_statistics(
    costs: np.ndarray, step: float, start: GevEstimate, resamples: int, rng: np.random.Generator
) -> tuple[float, list[float]]:
    """Anderson and Darling's A² of the runs, and of samples of their fit that are rounded in the same way.

    A value stands for the interval that rounds to it, and is counted in steps from where the best run's interval ends.
    The parameters are the log hazard and the log scale there, and the shape: with a location, a search stalls where the
    runs crowd at the endpoint.
    """
    place = (costs[0] + step / 2 - start.location) / start.scale
    log_hazard = math.log(max(special.inv_boxcox(place, -start.shape), _LEAST))
    fit = np.array([log_hazard, math.log(start.scale / step) - start.shape * log_hazard, start.shape])
    for _ in range(_RESTARTS):
        fit, observed = _fit_rounded(np.round((costs - costs[0]) / step), fit)
    hazards = (rng.exponential(math.exp(-fit[0]), len(costs)) for _ in range(resamples))
    samples = (np.ceil(math.exp(fit[1]) * special.boxcox(each, -fit[2])) for each in hazards)
    return observed, [_fit_rounded(sample, fit)[1] for sample in samples]


def _fit_rounded(whole_numbers: np.ndarray, start: np.ndarray) -> tuple[np.ndarray, float]:
    """The likeliest parameters, and A² with equal runs spread evenly over their interval."""
    values, amounts = np.unique(whole_numbers, return_counts=True)
    edges = np.array([values - 1, values])

    def shares(parameters: np.ndarray) -> np.ndarray:
        hazards = np.exp(parameters[0]) * special.inv_boxcox(edges * np.exp(-parameters[1]), -parameters[2])
        return np.where(np.isnan(hazards), edges > 0, -np.expm1(-hazards))

    def misfit(parameters: np.ndarray) -> float:
        low, high = shares(parameters)
        return -amounts @ np.log(high - low + _LEAST)

    simplex = start + np.vstack([np.zeros(3), 0.2 * np.eye(3)])
    options = {"initial_simplex": simplex, "xatol": math.inf, "fatol": 1e-3}
    with np.errstate(over="ignore", invalid="ignore"):
        top = optimize.minimize(misfit, start, method="Nelder-Mead", options=options).x
        low, high = np.repeat(shares(top), amounts, axis=1)
    within = np.arange(len(low)) - np.repeat(np.cumsum(amounts) - amounts, amounts) + 0.5
    spread = np.clip(low + (high - low) * within / np.repeat(amounts, amounts), _LEAST, 1 - _LEAST)
    return top, _anderson_darling(np.log(-np.log1p(-spread)))
