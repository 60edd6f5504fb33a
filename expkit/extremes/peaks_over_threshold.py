"""The endpoint of an algorithm's results, by peaks over a threshold."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special

from expkit._core import tables
from expkit._core.arguments import check_alpha, finite, one_of, whole
from expkit._core.errors import InputError
from expkit._core.result import Result
from expkit._core.text import confidence, count, rough
from expkit.extremes.gpd import STEEPEST, Estimate, Tail
from expkit.extremes.likelihood import FAR, REGULAR
from expkit.extremes.sample import FEWEST_RUNS, Sample, precisely, sample_of

ESTIMATORS = ("auto", "likelihood", "moment", "smith")
INTERVALS = ("adjusted", "two-point", "profile")
SHORTEST_TAIL = 5
NO_BOUND = "An endpoint is what this algorithm can reach with this budget. It is no proven bound on the optimum."
_SOUND_TAIL, _MOST_THRESHOLDS = 20, 80


@dataclass(frozen=True)
class Recipe:
    estimator: str
    interval: str
    alpha: float


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Endpoint(Result):
    """Made by `endpoint`. Where the best value repeats nothing is fitted, and what a fit would give is None."""

    # Infinite where the tail shows no end.
    estimate: float
    # The lower and the upper limit, of which the far one may be infinite.
    interval: tuple[float, float] | None = None
    best: float
    # How many runs share the best value.
    hits: int
    # How many runs were fitted, and the value that they beat.
    tail: int | None = None
    threshold: float | None = None
    # The one that was used, never "auto".
    estimator: str | None = None
    shape: float | None = None
    scale: float | None = None
    # Of a fit by likelihood only.
    log_likelihood: float | None = None
    _errors: tuple[tuple[str, float], ...] = ()
    _doubts: tuple[str, ...] = ()
    _sample: Sample
    _recipe: Recipe

    @property
    def standard_errors(self) -> dict[str, float]:
        """Of the scale and the shape. Empty except for a fit by likelihood with a shape above -0.5."""
        return dict(self._errors)

    @property
    def summary(self) -> str:
        sample = self._sample
        runs = count(sample.runs, "run")
        if self.interval is None:
            best = f"{self.best:,.12g}"
            if self.hits == sample.runs:
                return f"All {runs} of {sample.subject} gave {best}, so there is no tail to fit ({sample.direction})."
            return (
                f"{self.hits:,} of {runs} of {sample.subject} share the best value, {best}, so it is the estimate of "
                f"what can be reached, and there is no interval ({sample.direction})."
            )
        resolution = min(self._room, abs(self._require_fit()[1] - self.best))
        best, estimate, low, high = (precisely(each, resolution) for each in (self.best, self.estimate, *self.interval))
        basis = f"({sample.direction}; from the best {self.tail:,} of {runs})"
        level = self._interval_name
        if math.isinf(self.estimate):
            return f"The runs of {sample.subject} show no endpoint: values far better than {best} may come {basis}."
        lead = f"The best value that {sample.subject} can reach is estimated as {estimate}"
        lead += ", that of its best run" if self.estimate == self.best else f", against {best} in its best run"
        if math.isinf(self._room):
            return f"{lead}, but the {level} has no end {basis}."
        return f"{lead}, with the {level} from {low} to {high} {basis}."

    @property
    def caveats(self) -> tuple[str, ...]:
        return (*self._sample.caveats, *self._doubts, NO_BOUND)

    def to_frame(self) -> pd.DataFrame:
        """One row. `room` is how far the interval reaches beyond the best run."""
        row: dict[str, object] = {"best": self.best, "estimate": self.estimate}
        if self.interval is None:
            return pd.DataFrame([row | {"hits": self.hits, "runs": self._sample.runs}])
        row |= {"low": self.interval[0], "high": self.interval[1], "room": self._room, "threshold": self.threshold}
        return pd.DataFrame([row | {"shape": self.shape, "scale": self.scale, "estimator": self.estimator}])

    def by_tail(self) -> pd.DataFrame:
        """The same analysis for up to 80 sizes of the tail, with the shape by moments and by Smith's method too."""
        return self._scanned().drop(columns="likelihood shape")

    def _scanned(self) -> pd.DataFrame:
        """The shape by likelihood is missing where there is no maximum."""
        self._require_fit()
        return _scan(self._sample, self._recipe)

    @property
    def _interval_name(self) -> str:
        return f"{confidence(self._recipe.alpha)} interval"

    @property
    def _room(self) -> float:
        return max(abs(limit - self.best) for limit in self.interval or [self.best])

    def _require_fit(self) -> tuple[int, float, float, float]:
        """The tail, threshold, shape and scale."""
        if self.tail is None or self.threshold is None or self.shape is None or self.scale is None:
            raise InputError(f"No tail was fitted, since {self.hits:,} runs share the best value.")
        return self.tail, self.threshold, self.shape, self.scale

    def _quantiles(self, shares: np.ndarray) -> np.ndarray:
        """The fitted values that these shares of the tail beat."""
        _, threshold, shape, scale = self._require_fit()
        return threshold + self._sample.sign * scale * special.boxcox(shares, -shape)


def endpoint(
    values: ArrayLike | pd.DataFrame,
    value: str | None = None,
    *,
    algorithm: str | None = None,
    instance: str | None = None,
    maximize: tables.Maximize = None,
    tail: int | None = None,
    threshold: float | None = None,
    estimator: str = "auto",
    interval: str = "adjusted",
    alpha: float = 0.05,
) -> Endpoint:
    """The best value that one algorithm can reach on one instance, from a generalised Pareto fit to its best runs.

    values: the result of each independent run, or a runs table from which `value`, `algorithm` and `instance` choose.
    tail: how many of the best runs to fit; by default a fifth. Or give the `threshold` that they must beat.
    estimator: "likelihood", "moment" or "smith". "auto" takes the first where the moment shape is above -0.5, and
        else the last.
    interval: "adjusted" is the two-point interval at the highest shape that the runs allow, and is open if they allow
        a tail without an end. "two-point" takes the estimated shape as known; "profile" is the profile likelihood.
    """
    check_alpha(alpha)
    recipe = Recipe(one_of("estimator", estimator, ESTIMATORS), one_of("interval", interval, INTERVALS), alpha)
    if tail is not None and threshold is not None:
        raise InputError("tail= and threshold= both say which runs to fit. Give one of them.")
    size = None if tail is None else whole("tail", tail, SHORTEST_TAIL)
    limit = None if threshold is None else finite("threshold", threshold)
    return fit_tail(sample_of(values, value, algorithm, instance, maximize), recipe, size, limit)


def usual_tail(sample: Sample) -> int:
    """A fifth of the runs or ten, but at most half of the valid ones. Equal runs lie on one side of the threshold."""
    costs = sample.costs
    aim = min(max(sample.runs // 5, FEWEST_RUNS), len(costs) // 2)
    steps = np.flatnonzero(np.diff(costs)) + 1
    steps = steps[steps >= SHORTEST_TAIL]
    return int(steps[max(int(np.searchsorted(steps, aim, "right")) - 1, 0)]) if len(steps) else aim


def fit_tail(sample: Sample, recipe: Recipe, size: int | None, threshold: float | None = None) -> Endpoint:
    best = sample.value(sample.costs[0])
    if sample.hits > 1:
        doubt = (
            "The model is for continuous values, in which the best never repeats. A value that is hit again and again "
            "may be the optimum, a local optimum, or a result of rounding."
        )
        return Endpoint(estimate=best, best=best, hits=sample.hits, _doubts=(doubt,), _sample=sample, _recipe=recipe)
    tail = _tail(sample, size, threshold)
    estimator, fit, (low, high) = _fitted(tail, recipe)
    is_likeliest = estimator == "likelihood"
    limits = sorted(map(sample.value, (min(low, fit.endpoint), max(high, fit.endpoint))))
    return Endpoint(
        estimate=sample.value(fit.endpoint),
        interval=(limits[0], limits[1]),
        best=best,
        hits=1,
        tail=len(tail.costs),
        threshold=sample.value(tail.threshold),
        estimator=estimator,
        shape=fit.shape,
        scale=fit.scale,
        log_likelihood=tail.log_likelihood if is_likeliest else None,
        _errors=tuple(tail.errors(fit).items()) if is_likeliest and fit.shape > REGULAR else (),
        _doubts=tuple(_doubts(tail, recipe, estimator, fit, low <= fit.endpoint <= high)),
        _sample=sample,
        _recipe=recipe,
    )


def _tail(sample: Sample, size: int | None, threshold: float | None) -> Tail:
    costs = sample.costs
    if threshold is None:
        size = usual_tail(sample) if size is None else size
        if size >= len(costs):
            raise InputError(f"tail= is {size:,}, but {len(costs):,} valid runs allow at most {len(costs) - 1:,}.")
        limit = float(costs[size])
    elif (size := sample.below(limit := sample.sign * threshold)) < SHORTEST_TAIL:
        raise InputError(f"The threshold {threshold:g} is beaten by {count(size, 'run')}; a fit takes {SHORTEST_TAIL}.")
    if costs[1] == limit:
        raise InputError(f"But for the best, the best {size + 1:,} runs have one and the same value: no tail to fit.")
    return Tail(costs[:size], limit)


def _limits(tail: Tail, recipe: Recipe) -> tuple[float, float]:
    if recipe.interval == "profile":
        return tail.profile_interval(recipe.alpha)
    shape = tail.highest_shape(recipe.alpha) if recipe.interval == "adjusted" else tail.moment.shape
    return tail.two_point(recipe.alpha, shape)


def _fitted(tail: Tail, recipe: Recipe) -> tuple[str, Estimate, tuple[float, float]]:
    limits = _limits(tail, recipe)
    if recipe.estimator == "moment":
        return "moment", tail.moment, limits
    is_wanted = recipe.estimator == "likelihood" or (recipe.estimator == "auto" and tail.moment.shape > REGULAR)
    if is_wanted and tail.likeliest:
        return "likelihood", tail.likeliest, limits
    return "smith", tail.smith, limits


def _doubts(tail: Tail, recipe: Recipe, estimator: str, fit: Estimate, is_inside: bool) -> Iterator[str]:
    size, moment, distinct = len(tail.costs), tail.moment.shape, len(np.unique(tail.costs))
    is_adjusted = recipe.interval == "adjusted"
    if size < _SOUND_TAIL:
        yield f"The fit rests on only {size} runs, so its shape is rough. More runs would narrow the interval."
    if size < _SOUND_TAIL and not is_adjusted:
        yield f"The {recipe.interval} interval is too short for so few runs. Prefer the adjusted one."
    if distinct <= size / 2:
        yield f"The best {size:,} runs have only {distinct} distinct values, but the model is for continuous ones."
    if (largest := max(moment, fit.shape)) >= 0:
        yield (
            f"The shape is {rough(largest, 2)}, and only a negative one has an endpoint. The runs are too far from "
            "their limit to show it: make more, or give each a larger budget."
        )
    elif largest > FAR:
        yield f"The shape is {rough(largest, 2)}, near 0: the endpoint is not in sight, so distrust the estimate."
    elif not is_adjusted and tail.profile_interval(recipe.alpha)[0] == -math.inf:
        yield "By the likelihood ratio, a tail without any endpoint would fit these runs too."
    if moment < STEEPEST:
        yield "The best runs form a cluster far ahead of the threshold, not a smooth tail. Fit fewer of them."
    is_regular = moment > REGULAR
    if estimator == "smith" and recipe.estimator != "smith":
        cause = (
            "The likelihood has no maximum short of the best run"
            if is_regular or recipe.estimator == "likelihood"
            else f"The runs crowd at the endpoint (moment shape {rough(moment, 2)}), where likelihood is not regular"
        )
        yield f"{cause}. So the best run is the estimate, after Smith, and the true endpoint lies a little beyond it."
    elif estimator == "smith" and is_regular:
        yield f"Smith's estimate suits shapes below {REGULAR}. At {rough(moment, 2)} it stops well short of the end."
    elif estimator == "likelihood" and fit.shape <= REGULAR:
        yield f"At a shape of {REGULAR} or less the likelihood is not regular, so there are no standard errors."
    if recipe.interval == "profile" and not is_regular:
        yield f"The profile interval takes a shape above {REGULAR}, not {rough(moment, 2)}. Prefer the adjusted one."
    if not is_inside:
        yield f"The {recipe.interval} interval missed the estimate, and was widened to hold it."


@lru_cache(maxsize=4)  # A slider redraws the same curves at each step.
def _scan(sample: Sample, recipe: Recipe) -> pd.DataFrame:
    costs, rows = sample.costs, {}
    first = min(max(SHORTEST_TAIL, sample.below(np.nextafter(costs[1], np.inf))), len(costs) - 1)
    for size in np.unique(np.linspace(first, len(costs) - 1, _MOST_THRESHOLDS).round().astype(int)):
        tail = _tail(sample, size, None)
        estimator, fit, limits = _fitted(tail, recipe)
        ends = [sample.value(cost) for cost in (fit.endpoint, *limits)]
        shapes = {"shape": fit.shape, "moment shape": tail.moment.shape, "smith shape": tail.smith.shape}
        shapes["likelihood shape"] = tail.likeliest.shape if tail.likeliest else math.nan
        found = {"threshold": sample.value(tail.threshold), "estimate": ends[0], "low": min(ends), "high": max(ends)}
        rows[size] = found | shapes | {"estimator": estimator}
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("tail")
