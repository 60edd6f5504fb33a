"""A Gaussian process on the unit cube of a space, with categories and inactive parameters.

The function is a sum of one curve for each parameter, a joint surface, and a deviation of each point's own. Curves are
learnt from few runs, the surface holds the interactions, and the deviations take what neither can follow.

It is not scikit-learn's, whose kernels know neither categories nor inactive parameters, and whose noise is independent
from point to point. Here the errors are correlated, since configurations share blocks, and the scatter between
repeated runs enters the likelihood. The formulas are those of Rasmussen and Williams (2006), chapters 2 and 5.
"""

from typing import Self

import numpy as np
from scipy import linalg, optimize

MOST_POINTS = 400
# A tuner has the hyperparameters learnt again when its runs have grown by this factor.
REFIT_GROWTH = 1.4
# Pairs of points times parameters, which is what a step of the fit costs.
_MOST_FITTED_CELLS = 1_000_000
_FIT_STEPS = 25
_JITTER = 1e-6
_BATCH = 1000


class GaussianProcess:
    """`noise` is the standard deviation of one run, once it is fitted."""

    def __init__(self, categorical: np.ndarray) -> None:
        self._categorical = np.asarray(categorical, dtype=bool)
        size = len(categorical)
        # In logs, for values of variance 1: the surface's squared rates, the curves' rates and variances, and the
        # variances of the surface, the deviations and the noise. The priors are normal, and wide.
        rates = np.where(self._categorical, 1, 4) / size
        self._prior = np.log([*rates, *[2.0] * size, *[1 / size] * size, 0.5, 0.01, 0.1])
        self._prior_std = np.array([*[1.5] * size, *[0.75] * size, *[1.5] * size, 1.5, 1.5, 3])
        self._logs = self._prior.copy()
        self._is_fitted = False
        self.noise = 0.0

    def fit(
        self,
        points: np.ndarray,
        values: np.ndarray,
        counts: np.ndarray | None = None,
        noisy: bool = True,
        *,
        refit: bool = True,
        errors: np.ndarray | None = None,
        pure_error: tuple[float, float] = (0, 0),
    ) -> Self:
        """Each value is a mean of `counts` runs; or `errors` is their covariance, in units of one run's variance.

        `pure_error` is a sum of squares between runs, with its degrees of freedom.
        """
        counts = np.ones(len(values)) if counts is None else np.asarray(counts, dtype=float)
        kept = most_informative(values, counts, MOST_POINTS)
        errors = np.diag(1 / counts[kept]) if errors is None else errors[np.ix_(kept, kept)]
        errors = errors * noisy
        self._points = points[kept]
        values = values[kept]
        self._centre, self._scale = values.mean(), values.std() or 1.0
        values = (values - self._centre) / self._scale
        if refit or not self._is_fitted:
            few = most_informative(values, counts[kept], int(np.sqrt(2 * _MOST_FITTED_CELLS / points.shape[1])))
            squares = (pure_error[0] / self._scale**2, pure_error[1])
            self._learn(self._points[few], values[few], errors[np.ix_(few, few)], squares)
        deviation, noise = np.exp(self._logs[-2:])
        self._deviation = deviation * noisy
        self.noise = float(np.sqrt(noise) * self._scale * noisy)
        own = (self._deviation + _JITTER) * np.eye(len(values))
        self._lower = linalg.cholesky(self._kernel(self._points, self._points) + own + noise * errors, lower=True)
        self._weights = linalg.cho_solve((self._lower, True), values)
        return self

    def predict(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and standard deviation of the smooth function."""
        means, stds = [], []
        variance = self._kernel(self._points[:1], self._points[:1])[0, 0]
        for start in range(0, len(points), _BATCH):
            cross = self._kernel(self._points, points[start : start + _BATCH])
            explained = linalg.solve_triangular(self._lower, cross, lower=True, check_finite=False)
            means.append(self._weights @ cross)
            stds.append(np.sqrt(np.maximum(variance - (explained**2).sum(0), 0)))
        return self._centre + self._scale * np.concatenate(means), self._scale * np.concatenate(stds)

    def mean(self, points: np.ndarray) -> np.ndarray:
        return self._centre + self._scale * (self._weights @ self._kernel(self._points, points))

    def fitted(self) -> np.ndarray:
        """The means at the points that were fitted, each with its own deviation."""
        return self.mean(self._points) + self._scale * self._deviation * self._weights

    def draw(self, points: np.ndarray, draws: int, rng: np.random.Generator) -> np.ndarray:
        """Functions that the data allow, a row for each."""
        cross = self._kernel(self._points, points)
        explained = linalg.solve_triangular(self._lower, cross, lower=True)
        covariance = self._kernel(points, points) - explained.T @ explained + _JITTER * np.eye(len(points))
        noise = rng.standard_normal((draws, len(points))) @ linalg.cholesky(covariance)
        return self._centre + self._scale * (self._weights @ cross + noise)

    def _distances(self, left: np.ndarray, right: np.ndarray, column: int) -> np.ndarray:
        """An inactive parameter stands at the middle of its range, and half a range to the side."""
        a, b = left[..., column], right[..., column]
        if self._categorical[column]:
            return (np.nan_to_num(a, nan=-1) != np.nan_to_num(b, nan=-1)).astype(float)
        gaps = np.abs(np.nan_to_num(a, nan=0.5) - np.nan_to_num(b, nan=0.5))
        if np.isnan(a).any() or np.isnan(b).any():
            return np.sqrt(gaps**2 + 0.25 * (np.isnan(a) != np.isnan(b)))
        return gaps

    def _kernel(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        joint_rates, rates, variances = np.exp(self._logs[:-3]).reshape(3, -1)
        squares, curves = np.zeros((2, len(left), len(right)))
        for column in range(left.shape[1]):
            distances = self._distances(left[:, None], right[None], column)
            squares += joint_rates[column] * distances**2
            is_category = self._categorical[column]
            curves += variances[column] * (1 - distances if is_category else _matern(rates[column] * distances)[0])
        return 1 + curves + np.exp(self._logs[-3]) * _matern(np.sqrt(squares))[0]

    def _learn(self, points: np.ndarray, values: np.ndarray, errors: np.ndarray, squares: tuple[float, float]) -> None:
        size = len(values)
        upper = np.triu_indices(len(values), 1)
        distances = np.array([self._distances(points[upper[0]], points[upper[1]], j) for j in range(points.shape[1])])
        squared = distances**2
        numeric = ~self._categorical
        is_noisy = errors.any()
        numbers = distances[numeric]
        curves = 1 - distances

        def loss(logs: np.ndarray) -> tuple[float, np.ndarray]:
            joint_rates, rates, variances = np.exp(logs[:-3]).reshape(3, -1)
            joint, deviation, noise = np.exp(logs[-3:]) * [1, is_noisy, 1]
            surface, surface_slope = _matern(np.sqrt(joint_rates @ squared))
            curves[numeric], slopes = _matern(rates[numeric, None] * numbers)
            covariance = noise * errors + 1
            covariance[upper] += joint * surface + variances @ curves
            covariance[np.diag_indices(size)] += joint + variances.sum() + deviation + _JITTER
            factor = linalg.cholesky(covariance, check_finite=False)
            inverse = linalg.lapack.dpotri(factor)[0]
            inverse += np.triu(inverse, 1).T
            weights = inverse @ values
            pull = (inverse - np.outer(weights, weights)) / 2
            pairs = 2 * pull[upper]
            trace = np.trace(pull)
            by_rate = np.zeros(len(rates))
            by_rate[numeric] = (variances * rates**2)[numeric] * ((slopes * squared[numeric]) @ pairs)
            gradient = [
                *(joint * joint_rates / 2 * (squared @ (surface_slope * pairs))),
                *by_rate,
                *(variances * (curves @ pairs + trace)),
                joint * (surface @ pairs + trace),
                deviation * trace,
                noise * np.vdot(pull, errors) + (squares[1] - squares[0] / noise) / 2,
            ]
            departure = (logs - self._prior) / self._prior_std
            value = values @ weights + departure @ departure + squares[0] / noise + squares[1] * logs[-1]
            return value / 2 + np.log(np.diag(factor)).sum(), np.array(gradient) + departure / self._prior_std

        bounds = optimize.Bounds(self._prior - 10, self._prior + 6)
        options = {"maxfun": _FIT_STEPS if self._is_fitted else 2 * _FIT_STEPS, "ftol": 1e-4}
        self._logs = optimize.minimize(loss, self._logs, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x
        self._is_fitted = True


def most_informative(values: np.ndarray, counts: np.ndarray, most: int) -> np.ndarray:
    """The places of at most so many points: those with the most runs, the best, and an even share of the others."""
    if len(values) <= most:
        return np.arange(len(values))
    busiest = np.argsort(-counts, kind="stable")[: most // 8]
    others = np.setdiff1d(np.arange(len(values)), busiest)
    best, rest = np.split(others[np.argsort(values[others], kind="stable")], [most // 2])
    spread = np.linspace(0, len(rest) - 1, most - len(busiest) - len(best)).astype(int)
    return np.sort(np.concatenate([busiest, best, rest[spread]]))


def _matern(distance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The Matérn correlation of order 5/2, and its derivative divided by the distance."""
    decay = np.exp(-distance)
    linear = (1 + distance) * decay
    return linear + distance * distance * decay / 3, linear / -3
