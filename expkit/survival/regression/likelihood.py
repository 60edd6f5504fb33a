"""Maximum likelihood for censored runtimes: Newton's method, the model ln T = x·β + σW, and sandwich errors."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from expkit._core.text import count, number
from expkit._stats.arrays import grouped_order
from expkit.survival.runtimes import Runtimes

Model = Literal["exponential", "weibull", "lognormal"]
# Their names in a sentence.
MODELS: dict[Model, str] = {"exponential": "exponential", "weibull": "Weibull", "lognormal": "log-normal"}
_LOG_ROOT_TAU = 0.5 * math.log(2 * math.pi)
_MOST_STEPS = 60
_MOST_HALVINGS = 30
# With more instances than this, the correction of sandwich errors is negligible.
_MOST_CORRECTED = 500

# A log-likelihood with its gradient and its information matrix.
Derivatives = tuple[float, np.ndarray, np.ndarray]


@dataclass(frozen=True, eq=False)
class Maximum:
    parameters: np.ndarray
    log_likelihood: float
    covariance: np.ndarray
    # The step that would come next: nothing at a maximum, but large for a parameter that is on its way to infinity.
    drift: np.ndarray
    converged: bool


def _inverse(information: np.ndarray) -> np.ndarray:
    """Scaled first, so that a parameter about which next to nothing is known leaves the others exact."""
    size = np.sqrt(np.maximum(np.diag(information), 1e-100))
    scales = np.outer(size, size)
    return np.linalg.inv(information / scales + 1e-14 * np.eye(len(size))) / scales


def newton(evaluate: Callable[[np.ndarray], Derivatives], start: np.ndarray) -> Maximum:
    """The maximum of a concave function, which may be NaN outside its domain."""
    with np.errstate(all="ignore"):
        point, converged = start, False
        value, gradient, information = evaluate(start)
        for _ in range(_MOST_STEPS):
            step = _inverse(information) @ gradient
            converged = bool(abs(gradient @ step) < 1e-9)
            for halvings in range(_MOST_HALVINGS):
                trial = evaluate(point + step / 2**halvings)
                # Close to the maximum, the gain is smaller than the rounding of a long sum.
                if all(np.isfinite(part).all() for part in trial) and trial[0] >= value - 1e-12 * abs(value):
                    break
            else:
                break
            stalled = halvings > 3 and trial[0] - value < 1e-6
            point = point + step / 2**halvings
            value, gradient, information = trial
            if converged or stalled:
                break
        covariance = _inverse(information)
        return Maximum(point, float(value), covariance, covariance @ gradient, converged)


def log_survival(model: Model, z: np.ndarray) -> np.ndarray:
    """Of the standard variable W."""
    return special.log_ndtr(-z) if model == "lognormal" else -np.exp(np.minimum(z, 700))


def share_solved(model: Model, time: ArrayLike, location: ArrayLike, sigma: float) -> np.ndarray:
    with np.errstate(divide="ignore"):
        return -np.expm1(log_survival(model, (np.log(time) - np.asarray(location)) / sigma))


def median_time(model: Model, location: ArrayLike, sigma: float) -> np.ndarray:
    with np.errstate(over="ignore"):
        return np.exp(np.asarray(location) + (0 if model == "lognormal" else sigma * math.log(math.log(2))))


def contributions(model: Model, z: np.ndarray, solved: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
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
        self, model: Model, x: np.ndarray, time: np.ndarray, solved: np.ndarray, weight: np.ndarray | None = None
    ) -> None:
        self.model = model
        self._solved = solved
        self._has_sigma = model != "exponential"
        self._weight = np.ones(len(time)) if weight is None else weight
        self._events = float(self._weight @ solved)
        logs = np.log(time)
        centre = logs.mean()
        self._logs = logs - logs.mean()
        self._rows = np.vstack([-x.T, self._logs]).T if self._has_sigma else -x
        start = np.zeros(self._rows.shape[1])
        precision = 1 / (logs.std() or 1.0) if self._has_sigma else 1.0
        if self._has_sigma:
            start[-1] = precision
        if model != "lognormal":
            top = precision * self._logs.max()
            start[0] = top + math.log(self._weight @ np.exp(precision * self._logs - top) / self._events)
        self.maximum = newton(self._evaluate, start)
        found = self.maximum.parameters
        terms = x.shape[1]
        self.sigma = 1 / float(found[-1]) if self._has_sigma else 1.0
        self.coefficients = found[:terms] * self.sigma
        # From the parameters of the search to the coefficients and ln sigma.
        self._jacobian = self.sigma * np.eye(len(found))
        if self._has_sigma:
            self._jacobian[:, -1] = -self.sigma * np.append(self.coefficients, 1)
        self.coefficients[0] += centre
        self.errors = np.sqrt(abs(np.diag(self._jacobian @ self.maximum.covariance @ self._jacobian.T)))
        self.log_likelihood = self.maximum.log_likelihood - float((self._weight * solved) @ logs)
        self.aic = 2 * len(found) - 2 * self.log_likelihood

    def clustered(self, cluster: np.ndarray, which: slice) -> "Clustered":
        """The sandwich errors of some of the coefficients and ln sigma."""
        _, slope, curvature = self._contributions(self.maximum.parameters)
        scores = self._rows * slope[:, None]
        if self._has_sigma:
            scores[:, -1] += self._solved * self.sigma
        roots = self._rows * np.sqrt(self._weight * curvature)[:, None]
        effects = self._jacobian @ self.maximum.covariance
        return clustered(scores * self._weight[:, None], roots, cluster, effects[which])

    def _contributions(self, point: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return contributions(self.model, self._rows @ point + (0 if self._has_sigma else self._logs), self._solved)

    def _evaluate(self, point: np.ndarray) -> Derivatives:
        values, slope, curvature = self._contributions(point)
        value, gradient = (self._weight * values).sum(), (self._weight * slope) @ self._rows
        roots = self._rows * np.sqrt(self._weight * curvature)[:, None]
        information = roots.T @ roots
        if self._has_sigma:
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


@dataclass(frozen=True, eq=False)
class Clustered:
    """Sandwich errors for runs that share instances. One entry for each estimate."""

    # As R's `cluster=` gives them.
    plain: np.ndarray
    errors: np.ndarray
    degrees: np.ndarray
    # Whether one instance alone determines much of the estimate, so that no spread between instances can be seen.
    lonely: np.ndarray


def cluster_sums(values: np.ndarray, cluster: np.ndarray) -> np.ndarray:
    return np.column_stack([np.bincount(cluster, column) for column in values.T])


def clustered(scores: np.ndarray, roots: np.ndarray, cluster: np.ndarray, effects: np.ndarray) -> Clustered:
    """With Bell and McCaffrey's correction for few instances, which statsmodels lacks.

    `effects @ score` is a run's influence on the estimates. `roots.T @ roots` is about the information.
    """
    sums = cluster_sums(scores, cluster)
    amount = len(sums)
    plain = np.linalg.norm(sums @ effects.T, axis=0)
    if amount > _MOST_CORRECTED:
        errors = plain * np.sqrt(amount / (amount - 1))
        return Clustered(plain, errors, np.full(len(plain), amount - 1.0), np.zeros(len(plain), dtype=bool))
    members = np.split(grouped_order(cluster), np.cumsum(np.bincount(cluster))[:-1])
    blocks = np.array([(own := roots[rows]).T @ own for rows in members])
    # In coordinates where the information is the identity, an instance's block is its leverage.
    sizes, axes = np.linalg.eigh(blocks.sum(axis=0))
    sizes = np.sqrt(np.maximum(sizes, 1e-12 * sizes.max()))
    leverage = (axes / sizes).T @ blocks @ (axes / sizes)
    shares, directions = np.linalg.eigh(leverage)
    stretch = np.where(shares < 1 - 1e-6, np.maximum(1 - shares, 1e-6) ** -0.5, 0)
    contrasts = (effects @ (axes * sizes)).T
    adjusted = (directions * stretch[:, None, :]) @ directions.transpose(0, 2, 1) @ contrasts
    errors = np.linalg.norm(np.einsum("gp,gpk->gk", sums @ (axes / sizes), adjusted), axis=0)
    # Satterthwaite's degrees of freedom, from the covariance of the instances' adjusted influences.
    pulled = leverage @ adjusted
    own, shared = (adjusted * pulled).sum(axis=1), (pulled**2).sum(axis=1)
    trace = (own - shared).sum(axis=0)
    cross = pulled.transpose(2, 1, 0) @ pulled.transpose(2, 0, 1)
    squares = (own**2 - 2 * own * shared).sum(axis=0) + (cross**2).sum(axis=(1, 2))
    degrees = np.clip(trace**2 / np.maximum(squares, 1e-300), 1, amount - 1)
    return Clustered(plain, errors, degrees, trace < 0.9 * (contrasts**2).sum(axis=0))


@dataclass(frozen=True, eq=False)
class Coefficients:
    """Of a regression, for the standardised columns of its design matrix."""

    values: np.ndarray
    errors: np.ndarray
    # Whether the likelihood keeps rising as the coefficient grows.
    unbounded: np.ndarray
    clustered: Clustered | None


def unbounded(drift: np.ndarray, x: np.ndarray) -> np.ndarray:
    """The terms for which another Newton step would still move some run's prediction."""
    return abs(drift) * np.ptp(x, axis=0) > 0.01
