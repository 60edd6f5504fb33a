"""Heavy tails: Hill's estimate of a Pareto index from censored runtimes, and what speaks for and against it."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import optimize, special

from expkit._core.arguments import check_alpha
from expkit._core.errors import InputError
from expkit._core.result import Result
from expkit._core.text import count, listing, number
from expkit.survival.regression import _text
from expkit.survival.regression.likelihood import Derivatives, contributions, newton, without_zeros
from expkit.survival.runtimes import Runtimes, check_above_zero, runtimes_of_one

# Solved runs above the threshold.
FEWEST = 5
_MOST_THRESHOLDS = 200


@dataclass(frozen=True, eq=False, repr=False)
class HeavyTail(Result):
    """Above `threshold`, the share unsolved falls as time to the power of minus `index`."""

    algorithm: str
    threshold: float
    index: float
    standard_error: float
    interval: tuple[float, float]
    alpha: float
    times: Runtimes
    # Of the runs above the threshold.
    _log_likelihoods: dict[str, float]

    @property
    def aic(self) -> pd.Series:
        """Of each model for the runs above the threshold."""
        return self.to_frame()["aic"]

    @cached_property
    def by_threshold(self) -> pd.DataFrame:
        """The index with its interval, for thresholds up to the last few solved runs. A power law gives a plateau."""
        time, solved = self.times.time, self.times.solved
        successes = time[solved]
        above = np.geomspace(FEWEST, len(successes), _MOST_THRESHOLDS).round().astype(int)
        thresholds = np.unique(np.append(successes[np.maximum(len(successes) - 1 - above, 0)], self.threshold))
        events = len(successes) - np.searchsorted(successes, thresholds, side="right")
        thresholds, events = thresholds[events >= FEWEST], events[events >= FEWEST]
        first = np.searchsorted(time, thresholds, side="right")
        sums = np.cumsum(np.log(time[::-1] / time[-1]))[::-1]
        index = events / (sums[first] - (len(time) - first) * np.log(thresholds / time[-1]))
        low, high = index * _factors(events, self.alpha)
        columns = {"index": index, "low": low, "high": high, "solved": events}
        return pd.DataFrame(columns, index=pd.Index(thresholds, name="threshold"))

    @cached_property
    def running_mean(self) -> pd.Series:
        """The mean of the first runs, in the table's order. Timeouts count with the time at which they stopped."""
        amounts = pd.RangeIndex(1, len(self.times.time) + 1, name="runs")
        sums = np.cumsum(self.times.time[np.argsort(self.times.row)])
        return pd.Series(sums / amounts.to_numpy(), index=amounts, name="mean")

    @property
    def summary(self) -> str:
        return _text.tail_summary(self.times, self.aic, self.threshold, self.index, self.interval, self.alpha)

    @property
    def caveats(self) -> tuple[str, ...]:
        return (*self.times.caveats, *_text.tail_caveats(self.times, self.aic, self.threshold))

    def to_frame(self) -> pd.DataFrame:
        frame = pd.DataFrame({"parameters": [1, 2, 2], "log likelihood": pd.Series(self._log_likelihoods)})
        return frame.assign(aic=2 * frame["parameters"] - 2 * frame["log likelihood"]).rename_axis("model")

    def display_frame(self) -> pd.DataFrame:
        frame = self.to_frame()
        return frame[["parameters"]].assign(**{"AIC above the best": (frame["aic"] - frame["aic"].min()).round(1)})


def heavy_tail(
    runs: pd.DataFrame,
    *,
    algorithm: str | None = None,
    threshold: float | None = None,
    cutoff: float | None = None,
    instance: str | None = None,
    alpha: float = 0.05,
) -> HeavyTail:
    """Hill's estimate, with censored runs, of the power at which the share unsolved falls, on one instance.

    By default the threshold leaves a tenth of the solved runs above it; at least 30, but at most half.
    """
    check_alpha(alpha)
    times = runtimes_of_one(runs, algorithm, cutoff, instance)
    if len(times.instances) > 1:
        raise InputError(
            "A tail is that of the runs on one instance, since a mix of easy and hard ones looks heavy-tailed though "
            f"none is. There are {len(times.instances):,}: {listing(times.instances)}. Choose one with instance=."
        )
    times = without_zeros(times)
    name, successes = times.algorithms[0], times.time[times.solved]
    if len(successes) <= FEWEST:
        raise InputError(
            f"{name} solved {len(successes)} of {count(len(times.time), 'run')}, too few to show a tail. "
            "Make more runs, or allow them more time."
        )
    if threshold is None:
        wanted = max(FEWEST, min(max(_text.FEW_IN_TAIL, len(successes) // 10), len(successes) // 2))
        # Equal times stay together, above the threshold.
        threshold = float(successes[max(int(np.searchsorted(successes, successes[-wanted])) - 1, 0)])
    else:
        check_above_zero("threshold", threshold, "the time at which the tail starts, a number")
    tail = times.time > threshold
    solved = times.solved[tail]
    events = int(solved.sum())
    if events < FEWEST or np.ptp(times.time[tail][solved]) == 0:
        raise InputError(
            f"A tail needs {FEWEST} solved runs above the threshold, not all at one time. Above {number(threshold)}, "
            f"{name} has {events}; its solved runs take from {number(successes[0])} to {number(successes[-1])}. "
            "Lower threshold=, or make more runs."
        )
    excess = np.log(times.time[tail] / threshold)
    index = events / float(excess.sum())
    pareto = events * (math.log(index) - 1)
    shift = float(np.log(times.time[tail][solved]).sum())
    # Both rivals have the power law as a limit.
    found = {
        "Pareto": pareto - shift,
        "log-normal": max(pareto, _lognormal_tail(excess * index, solved) + events * math.log(index)) - shift,
        "Weibull": max(pareto, _weibull_tail(excess * index, solved) + events * math.log(index)) - shift,
    }
    low, high = (index * _factors(np.array([events]), alpha)).ravel().tolist()
    error = index / math.sqrt(events)
    return HeavyTail(name, float(threshold), index, error, (low, high), alpha, times=times, _log_likelihoods=found)


def _factors(events: np.ndarray, alpha: float) -> np.ndarray:
    """From an index to the limits of its interval. Without censoring, the sum of log excesses is exactly gamma."""
    return special.gammaincinv(events, np.array([[alpha / 2], [1 - alpha / 2]])) / events


def _weibull_tail(excess: np.ndarray, solved: np.ndarray) -> float:
    """The greatest log-likelihood of log excesses whose hazard is c exp(k y), with c profiled out."""
    events, total, top = solved.sum(), excess[solved].sum(), excess.max()

    def loss(log_shape: float) -> float:
        shape = math.exp(log_shape)
        exposure = np.sum(np.exp(shape * (excess - top)) * -np.expm1(-shape * excess))
        return -(events * (math.log(events / exposure) + log_shape - shape * top - 1) + shape * total)

    return -float(optimize.minimize_scalar(loss, bounds=(-14, 10), method="bounded").fun)


def _lognormal_tail(excess: np.ndarray, solved: np.ndarray) -> float:
    """The greatest log-likelihood of log excesses y for which a + b y is standard normal, given that it exceeds a."""
    events = solved.sum()

    def loss(stretched: float) -> float:
        start = math.sinh(stretched)

        def evaluate(slope: np.ndarray) -> Derivatives:
            value, rise, curvature = contributions("lognormal", start + slope[0] * excess, solved)
            information = curvature @ excess**2 + events / slope**2
            return value.sum() + events * np.log(slope[0]), rise @ excess + events / slope, information[None]

        best = newton(evaluate, np.array([math.exp(-stretched)]))
        return len(excess) * special.log_ndtr(-start) - best.log_likelihood

    return -float(optimize.minimize_scalar(loss, bounds=(-8, 6), method="bounded", options={"xatol": 1e-4}).fun)
