"""Peaks over threshold: the endpoint of an algorithm's results, from a generalised Pareto distribution (GPD).

`scipy.stats.genpareto.fit` agrees to four digits but takes 20 times as long, and a scan makes 80 fits. It also has no
profile likelihood, and does not say where there is no maximum.
"""

import math
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Literal, get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import optimize, special

from expkit._core import tables
from expkit._core.arguments import check_alpha, finite, one_of, whole
from expkit._core.errors import InputError
from expkit._core.result import Result
from expkit._core.text import count
from expkit.extremes import _text
from expkit.extremes.likelihood import REGULAR, STEEPEST, reduced, refined, standard_errors
from expkit.extremes.sample import FEWEST_RUNS, CostSample, sample_of

TailEstimator = Literal["auto", "likelihood", "moment", "smith"]
Interval = Literal["adjusted", "two-point", "profile"]
ESTIMATORS: tuple[TailEstimator, ...] = get_args(TailEstimator)
INTERVALS: tuple[Interval, ...] = get_args(Interval)
SHORTEST_TAIL = 5
_MOST_THRESHOLDS = 80
# Of v = log(1 + θ): from an endpoint that touches the best run to a very heavy tail without one.
_GRID = np.concatenate([np.arange(-25, -8), np.arange(-8, 4, 0.25), np.arange(4, 15)])
# Keeps the shape finite where the best runs are equal to all digits, as seen from the threshold.
_LEAST_VARIANCE = 1e-30


@dataclass(frozen=True)
class TailOptions:
    estimator: TailEstimator
    interval: Interval
    alpha: float


@dataclass(frozen=True)
class GpdEstimate:
    shape: float
    scale: float
    # A cost; -inf where the tail has no end.
    endpoint: float


@dataclass(frozen=True, eq=False)
class Tail:
    """The runs that beat a threshold, with the estimators and the intervals of their endpoint."""

    # Ascending, and the first below all others.
    costs: np.ndarray
    threshold: float

    @property
    def width(self) -> float:
        return float(self.threshold - self.costs[0])

    @cached_property
    def depths(self) -> np.ndarray:
        """0 at the threshold and 1 at the best run."""
        return (self.threshold - self.costs) / self.width

    @cached_property
    def moment(self) -> GpdEstimate:
        """After Dekkers, Einmahl and de Haan (1989), on plain differences so that an offset changes nothing."""
        mean = float(self.depths.mean())
        shape = 0.5 - 0.5 * mean**2 / max(float(self.depths.var()), _LEAST_VARIANCE)
        scale = self.width * mean * (1 - shape)
        return GpdEstimate(shape, scale, min(self.threshold + scale / shape, self.costs[0]) if shape < 0 else -math.inf)

    @cached_property
    def smith(self) -> GpdEstimate:
        """The endpoint is the best run, and the other runs give the shape."""
        shape = float(np.log(self.costs[1:] - self.costs[0]).mean()) - math.log(self.width)
        return GpdEstimate(shape, -shape * self.width, self.costs[0])

    @cached_property
    def likeliest(self) -> GpdEstimate | None:
        """None where the likelihood only rises towards the best run, as it does for a shape of -1 or less."""
        theta = math.expm1(self._top)
        scale = float(reduced(self.depths, theta).mean())
        if theta * scale <= -1:
            return None
        return GpdEstimate(theta * scale, scale * self.width, self._endpoint_at(self._top))

    @property
    def log_likelihood(self) -> float:
        """At the maximum."""
        return self._profile(self._top) - len(self.costs) * math.log(self.width)

    def errors(self, fit: GpdEstimate) -> dict[str, float]:
        """The standard errors of a fit by likelihood."""
        depths = self.depths * (self.width / fit.scale)

        def log_likelihood(scale: float, shape: float) -> float:
            return -len(depths) * math.log(scale) - (1 + shape) * reduced(depths / scale, shape).sum()

        return standard_errors(log_likelihood, fit.scale, scale=1, shape=fit.shape)

    def estimate(self, wanted: TailEstimator) -> tuple[TailEstimator, GpdEstimate]:
        """With the estimator that was used."""
        if wanted == "moment":
            return "moment", self.moment
        if (wanted == "likelihood" or (wanted == "auto" and self.moment.shape > REGULAR)) and self.likeliest:
            return "likelihood", self.likeliest
        return "smith", self.smith

    def interval(self, method: Interval, alpha: float) -> tuple[float, float]:
        """In a power tail, the ratio of the two best runs' distances from the endpoint is uniform ** -shape."""
        if method == "profile":
            return self._profile_interval(alpha)
        best, second = self.costs[:2]
        shape = max(self.moment.shape, STEEPEST)
        if method == "adjusted":  # An upper confidence limit, with the standard error of a regular fit.
            shape += max(-special.ndtri(alpha), 0) * (1 - shape) / math.sqrt(len(self.costs))
        if shape >= 0:
            return -math.inf, best
        return best - (second - best) / math.expm1(shape * math.log1p(-alpha)), best

    def _profile_interval(self, alpha: float) -> tuple[float, float]:
        """The span of the endpoints that a likelihood ratio test does not reject."""
        floor = self._profile(self._top) - special.chdtri(1, alpha) / 2
        grid = np.unique([*_GRID[_GRID <= 0], min(self._top, 0)])
        inside = np.flatnonzero([self._profile(v) >= floor for v in grid])
        if not len(inside):
            return -math.inf, self.costs[0]

        def crossing(place: int) -> float:
            return self._endpoint_at(optimize.brentq(lambda v: self._profile(v) - floor, *grid[place : place + 2]))

        low = -math.inf if inside[-1] == len(grid) - 1 else crossing(inside[-1])
        return low, self.costs[0] if inside[0] == 0 else crossing(inside[0] - 1)

    @cached_property
    def _top(self) -> float:
        return refined(self._profile, _GRID, int(np.argmax([self._profile(v) for v in _GRID])))

    def _profile(self, v: float) -> float:
        """The most that the log-likelihood can be at this v, with a shape of -1 or more."""
        theta = math.expm1(v)
        scale = float(reduced(self.depths, theta).sum()) / len(self.costs)
        return len(self.costs) * (math.log(-theta) if theta * scale < -1 else -math.log(scale) - 1 - theta * scale)

    def _endpoint_at(self, v: float) -> float:
        return self.costs[0] - self.width / math.expm1(-v) if v < 0 else -math.inf


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Endpoint(Result):
    """Made by `endpoint`. Where the best value repeats nothing is fitted, and what a fit would give is None."""

    sample: CostSample
    options: TailOptions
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
    estimator: TailEstimator | None = None
    shape: float | None = None
    scale: float | None = None
    # Of a fit by likelihood only.
    log_likelihood: float | None = None
    # Of the scale and the shape. Empty except for a fit by likelihood with a shape above -0.5.
    standard_errors: dict[str, float] = field(default_factory=dict)
    caveats: tuple[str, ...] = ()

    @property
    def summary(self) -> str:
        if self.interval is None or self.tail is None or self.threshold is None:
            return _text.repeated_best_summary(self.sample)
        return _text.endpoint_summary(
            self.sample,
            self.estimate,
            self.interval,
            tail=self.tail,
            threshold=self.threshold,
            alpha=self.options.alpha,
        )

    @property
    def room(self) -> float:
        """How far the interval reaches beyond the best run."""
        return max(abs(limit - self.best) for limit in self.interval or [self.best])

    def to_frame(self) -> pd.DataFrame:
        """One row. `room` is how far the interval reaches beyond the best run."""
        row: dict[str, object] = {"best": self.best, "estimate": self.estimate}
        if self.interval is None:
            return pd.DataFrame([row | {"hits": self.hits, "runs": self.sample.runs}])
        row |= {"low": self.interval[0], "high": self.interval[1], "room": self.room, "threshold": self.threshold}
        return pd.DataFrame([row | {"shape": self.shape, "scale": self.scale, "estimator": self.estimator}])

    def by_tail(self) -> pd.DataFrame:
        """The same analysis for up to 80 sizes of the tail, with the shape by moments and by Smith's method too."""
        return self.scan().drop(columns="likelihood shape")

    def scan(self) -> pd.DataFrame:
        """`by_tail` with the shape by likelihood, which is missing where there is no maximum."""
        self._parameters()
        return _scan(self.sample, self.options).copy()

    def quantiles(self, shares: np.ndarray) -> np.ndarray:
        """The fitted values that these shares of the tail beat."""
        threshold, shape, scale = self._parameters()
        return threshold + self.sample.sign * scale * special.boxcox(shares, -shape)

    def _parameters(self) -> tuple[float, float, float]:
        if self.threshold is None or self.shape is None or self.scale is None:
            raise InputError(f"No tail was fitted, since {self.hits:,} runs share the best value.")
        return self.threshold, self.shape, self.scale


def endpoint(
    values: ArrayLike | pd.DataFrame,
    value: str | None = None,
    *,
    algorithm: str | None = None,
    instance: str | None = None,
    maximize: tables.Maximize = None,
    tail: int | None = None,
    threshold: float | None = None,
    estimator: TailEstimator = "auto",
    interval: Interval = "adjusted",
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
    options = TailOptions(one_of("estimator", estimator, ESTIMATORS), one_of("interval", interval, INTERVALS), alpha)
    if tail is not None and threshold is not None:
        raise InputError("tail= and threshold= both say which runs to fit. Give one of them.")
    size = None if tail is None else whole("tail", tail, SHORTEST_TAIL)
    limit = None if threshold is None else finite("threshold", threshold)
    return fit_tail(sample_of(values, value, algorithm, instance, maximize), options, size, limit)


def usual_tail(sample: CostSample) -> int:
    """A fifth of the runs or ten, but at most half of the valid ones. Equal runs lie on one side of the threshold."""
    costs = sample.costs
    aim = min(max(sample.runs // 5, FEWEST_RUNS), len(costs) // 2)
    steps = np.flatnonzero(np.diff(costs)) + 1
    steps = steps[steps >= SHORTEST_TAIL]
    return int(steps[max(int(np.searchsorted(steps, aim, "right")) - 1, 0)]) if len(steps) else aim


def fit_tail(sample: CostSample, options: TailOptions, size: int | None, threshold: float | None = None) -> Endpoint:
    if sample.hits > 1:
        caveats = (*sample.caveats, _text.REPEATED_BEST, _text.NO_BOUND)
        best = sample.best
        return Endpoint(sample=sample, options=options, estimate=best, best=best, hits=sample.hits, caveats=caveats)
    tail = _tail(sample, size, threshold)
    estimator, fit = tail.estimate(options.estimator)
    low, high = tail.interval(options.interval, options.alpha)
    ends = [sample.value(cost) for cost in (fit.endpoint, low, high)]
    moment = tail.moment.shape
    # The adjusted interval is itself open where the runs allow a tail without an end.
    may_be_endless = options.interval != "adjusted" and tail.interval("profile", options.alpha)[0] == -math.inf
    return Endpoint(
        sample=sample,
        options=options,
        estimate=ends[0],
        interval=(min(ends), max(ends)),
        best=sample.best,
        hits=1,
        tail=len(tail.costs),
        threshold=sample.value(tail.threshold),
        estimator=estimator,
        shape=fit.shape,
        scale=fit.scale,
        log_likelihood=tail.log_likelihood if estimator == "likelihood" else None,
        standard_errors=tail.errors(fit) if estimator == "likelihood" and fit.shape > REGULAR else {},
        caveats=(
            *sample.caveats,
            *_text.tail_caveats(tail.costs, options.interval),
            *_text.shape_caveats(fit.shape, moment, may_be_endless=may_be_endless),
            *_text.estimator_caveats(fit.shape, moment, wanted=options.estimator, used=estimator),
            *_text.interval_caveats(options.interval, moment, is_widened=not low <= fit.endpoint <= high),
            _text.NO_BOUND,
        ),
    )


def _tail(sample: CostSample, size: int | None, threshold: float | None) -> Tail:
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


@lru_cache(maxsize=4)  # A slider redraws the same curves at each step.
def _scan(sample: CostSample, options: TailOptions) -> pd.DataFrame:
    costs = sample.costs
    rows = {}
    first = min(max(SHORTEST_TAIL, sample.below(np.nextafter(costs[1], np.inf))), len(costs) - 1)
    for size in np.unique(np.linspace(first, len(costs) - 1, _MOST_THRESHOLDS).round().astype(int)):
        tail = _tail(sample, size, None)
        estimator, fit = tail.estimate(options.estimator)
        ends = [sample.value(cost) for cost in (fit.endpoint, *tail.interval(options.interval, options.alpha))]
        shapes = {"shape": fit.shape, "moment shape": tail.moment.shape, "smith shape": tail.smith.shape}
        shapes["likelihood shape"] = tail.likeliest.shape if tail.likeliest else math.nan
        found = {"threshold": sample.value(tail.threshold), "estimate": ends[0], "low": min(ends), "high": max(ends)}
        rows[size] = found | shapes | {"estimator": estimator}
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("tail")
