"""Censored likelihoods of ln T = x·β + σW, and Newton's method for them."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from expkit._core.text import count, number
from expkit.survival.runtimes import Runtimes

MODELS = {"exponential": "exponential", "weibull": "Weibull", "lognormal": "log-normal"}
_LOG_ROOT_TAU = 0.5 * math.log(2 * math.pi)
_MOST_STEPS, _MOST_HALVINGS = 60, 30

# A log-likelihood with its gradient and its information matrix.
Local = tuple[float, np.ndarray, np.ndarray]


@dataclass(frozen=True, eq=False)
class Maximum:
    parameters: np.ndarray
    log_likelihood: float
    covariance: np.ndarray
    # The step that would come next: nothing at a maximum, but large for a parameter that is on its way to infinity.
    drift: np.ndarray
    converged: bool


def inverse(information: np.ndarray) -> np.ndarray:
    """Scaled first, so that a parameter about which next to nothing is known leaves the others exact."""
    size = np.sqrt(np.maximum(np.diag(information), 1e-100))
    scales = np.outer(size, size)
    return np.linalg.inv(information / scales + 1e-14 * np.eye(len(size))) / scales


def newton(evaluate: Callable[[np.ndarray], Local], start: np.ndarray) -> Maximum:
    """The maximum of a concave function, which may be NaN outside its domain."""
    with np.errstate(all="ignore"):
        point, (value, gradient, information), converged = start, evaluate(start), False
        for _ in range(_MOST_STEPS):
            step = inverse(information) @ gradient
            converged = bool(abs(gradient @ step) < 1e-9)
            for halvings in range(_MOST_HALVINGS):
                trial = evaluate(point + step / 2**halvings)
                # Close to the maximum, the gain is smaller than the rounding of a long sum.
                if all(np.isfinite(part).all() for part in trial) and trial[0] >= value - 1e-12 * abs(value):
                    break
            else:
                break
            stalled = halvings > 3 and trial[0] - value < 1e-6
            point, (value, gradient, information) = point + step / 2**halvings, trial
            if converged or stalled:
                break
        covariance = inverse(information)
        return Maximum(point, float(value), covariance, covariance @ gradient, converged)


def log_survival(model: str, z: np.ndarray) -> np.ndarray:
    """Of the standard variable W."""
    return special.log_ndtr(-z) if model == "lognormal" else -np.exp(np.minimum(z, 700))


def share_solved(model: str, time: ArrayLike, location: ArrayLike, sigma: float) -> np.ndarray:
    with np.errstate(divide="ignore"):
        return -np.expm1(log_survival(model, (np.log(time) - np.asarray(location)) / sigma))


def median_time(model: str, location: ArrayLike, sigma: float) -> np.ndarray:
    with np.errstate(over="ignore"):
        return np.exp(np.asarray(location) + (0 if model == "lognormal" else sigma * math.log(math.log(2))))


def contributions(model: str, z: np.ndarray, solved: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each run's log density or log survival of W at `z`, its slope, and its curvature downwards."""
    if model != "lognormal":
        hazard = np.exp(z)
        return solved * z - hazard, solved - hazard, hazard
    value, slope, curvature = -0.5 * z * z - _LOG_ROOT_TAU, -z, np.ones(len(z))
    stopped = z[~solved]
    hazard = math.sqrt(2 / math.pi) / special.erfcx(stopped / math.sqrt(2))
    value[~solved], slope[~solved] = special.log_ndtr(-stopped), -hazard
    curvature[~solved] = np.clip(hazard * (hazard - stopped), 0, 1)
    return value, slope, curvature


class LogLinear:
    """The fit of one model. The first column of `x` is 1, and the others are standardised.

    It is maximised in β/σ and 1/σ, where the log-likelihood is concave.
    """

    def __init__(
        self, model: str, x: np.ndarray, time: np.ndarray, solved: np.ndarray, weight: np.ndarray | None = None
    ) -> None:
        self.model, self._solved, self._free = model, solved, model != "exponential"
        self._weight = np.ones(len(time)) if weight is None else weight
        self._events, logs = float(self._weight @ solved), np.log(time)
        centre, self._logs = logs.mean(), logs - logs.mean()
        self._rows = np.vstack([-x.T, self._logs]).T if self._free else -x
        start = np.zeros(self._rows.shape[1])
        precision = 1 / (logs.std() or 1.0) if self._free else 1.0
        if self._free:
            start[-1] = precision
        if model != "lognormal":
            top = precision * self._logs.max()
            start[0] = top + math.log(self._weight @ np.exp(precision * self._logs - top) / self._events)
        self.maximum = newton(self._evaluate, start)
        found, terms = self.maximum.parameters, x.shape[1]
        self.sigma = 1 / float(found[-1]) if self._free else 1.0
        self.coefficients = found[:terms] * self.sigma
        # From the parameters of the search to the coefficients and ln sigma.
        self.jacobian = self.sigma * np.eye(len(found))
        if self._free:
            self.jacobian[:, -1] = -self.sigma * np.append(self.coefficients, 1)
        self.coefficients[0] += centre
        self.errors = np.sqrt(abs(np.diag(self.jacobian @ self.maximum.covariance @ self.jacobian.T)))
        self.log_likelihood = self.maximum.log_likelihood - float((self._weight * solved) @ logs)
        self.aic = 2 * len(found) - 2 * self.log_likelihood

    def by_run(self) -> tuple[np.ndarray, np.ndarray]:
        """Each run's score, and rows whose cross product is about the information."""
        _, slope, curvature = self._contributions(self.maximum.parameters)
        scores = self._rows * slope[:, None]
        if self._free:
            scores[:, -1] += self._solved * self.sigma
        return scores * self._weight[:, None], self._rows * np.sqrt(self._weight * curvature)[:, None]

    def _contributions(self, point: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return contributions(self.model, self._rows @ point + (0 if self._free else self._logs), self._solved)

    def _evaluate(self, point: np.ndarray) -> Local:
        values, slope, curvature = self._contributions(point)
        value, gradient = (self._weight * values).sum(), (self._weight * slope) @ self._rows
        roots = self._rows * np.sqrt(self._weight * curvature)[:, None]
        information = roots.T @ roots
        if self._free:
            value += self._events * np.log(point[-1])
            gradient[-1] += self._events / point[-1]
            information[-1, -1] += self._events / point[-1] ** 2
        return value, gradient, information


def without_zeros(times: Runtimes) -> Runtimes:
    """Times of 0 have no logarithm. The timer's resolution is taken as the least gap among the shortest times."""
    zeros = int(np.searchsorted(times.time, 0, side="right"))
    if zeros in (0, len(times.time)):
        return times
    ticks = np.unique(times.time)[:20]
    gaps = np.diff(ticks)
    half = float(gaps[gaps > 1e-9 * ticks[1:]].min()) / 2
    note = f"A time of 0, in {count(zeros, 'run')}, is taken as {number(half)}: half the timer's evident resolution."
    return replace(times, time=np.maximum(times.time, half)).noting(note)
