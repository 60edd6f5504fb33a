"""Ordinary Kriging on arrays of points in the unit cube (Kleijnen, in Bartz-Beielstein et al. 2010, ch. 3)."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg, optimize
from scipy.spatial.distance import cdist

from expkit._core.errors import InputError

# A step of the likelihood search costs n³ for n points.
MOST_POINTS = 500
_THETA_RANGE = (1e-3, 1e3)
_NUGGET_RANGE = (1e-8, 1e2)
_STARTS = ((0.3, 1e-3), (3.0, 1e-1), (30.0, 1e-2))
# Keeps the correlation matrix positive definite when points nearly coincide.
_JITTER = 1e-10


class KrigingCore:
    """A constant `mean` plus a process with `variance` and the correlation exp(-Σ θ |h|^power).

    `nugget` is the variance of the noise as a share of `variance`; at 0 the model interpolates. Whichever of `theta`
    and `nugget` is None is estimated by maximum likelihood: from fixed starts, or from the model `start` alone.
    A coordinate that never varies gets θ = 0. `noise` scales the nugget point by point.
    """

    def __init__(
        self,
        points: ArrayLike,
        values: ArrayLike,
        *,
        theta: ArrayLike | None = None,
        nugget: float | None = 0.0,
        power: float = 2.0,
        noise: ArrayLike = 1.0,
        start: "KrigingCore | None" = None,
    ) -> None:
        self.points, self.values, self.power = np.asarray(points, float), np.asarray(values, float), power
        if not 3 <= (size := len(self.points)) <= MOST_POINTS:
            raise InputError(f"Kriging takes 3 to {MOST_POINTS} distinct points, not {size:,}.")
        self._noise = np.ones(size) * np.asarray(noise, float)
        self.theta, self.nugget = self._estimate(theta, nugget, start)
        matrix = self._correlations(self.points) + self.nugget * np.diag(self._noise)
        if linalg.eigvalsh(matrix, subset_by_index=(0, 0))[0] < 1e3 * _JITTER:
            matrix += _JITTER * np.eye(size)
        self._lower = linalg.cholesky(matrix, lower=True)
        self._of_ones = self._solve(np.ones(size))
        centred = self.values - self.values[0]
        shift = self._of_ones @ centred / self._of_ones.sum()
        self.mean = float(self.values[0] + shift)
        self._of_residuals = self._solve(centred - shift)
        self.variance = float((centred - shift) @ self._of_residuals / size)

    @property
    def deviance(self) -> float:
        """n ln σ² + ln det R, which maximum likelihood minimises."""
        with np.errstate(divide="ignore"):
            return float(len(self.values) * np.log(self.variance) + 2 * np.log(np.diag(self._lower)).sum())

    def predict(self, points: ArrayLike) -> np.ndarray:
        return self.mean + self._correlations(points) @ self._of_residuals

    def prediction_variance(self, points: ArrayLike) -> np.ndarray:
        """The plug-in variance, without the noise of a new run. It ignores the error in θ."""
        near = self._correlations(points)
        explained = (linalg.solve_triangular(self._lower, near.T, lower=True) ** 2).sum(axis=0)
        return self.variance * (1 - explained + (1 - near @ self._of_ones) ** 2 / self._of_ones.sum()).clip(0)

    def weights(self, points: ArrayLike) -> np.ndarray:
        """For each new point, the weights of the values in its prediction. They sum to 1."""
        near = self._correlations(points)
        return self._solve(near.T).T + np.outer(1 - near @ self._of_ones, self._of_ones / self._of_ones.sum())

    def leave_one_out(self) -> tuple[np.ndarray, np.ndarray]:
        """Each value as the others predict it with the same θ, and the variance of that error."""
        precision = np.diag(self._solve(np.eye(len(self.values)))) - self._of_ones**2 / self._of_ones.sum()
        return self.values - self._of_residuals / precision, self.variance / precision

    def _solve(self, right: np.ndarray) -> np.ndarray:
        return linalg.cho_solve((self._lower, True), right)

    def _correlations(self, points: ArrayLike) -> np.ndarray:
        scale = self.theta ** (1 / self.power)
        distances = cdist(np.atleast_2d(points) * scale, self.points * scale, "minkowski", p=self.power)
        return np.exp(-(distances**self.power))

    def _estimate(
        self, theta: ArrayLike | None, nugget: float | None, start: "KrigingCore | None"
    ) -> tuple[np.ndarray, float]:
        varies = np.ptp(self.points, axis=0) > 0
        given = np.append(varies * np.asarray(1.0 if theta is None else theta), nugget or 0.0)
        free = np.append(varies & (theta is None), nugget is None)
        if not free.any() or not np.ptp(self.values):
            return given[:-1], float(given[-1])
        gaps = (abs(self.points[:, None] - self.points) ** self.power).reshape(-1, len(varies))
        scaled = (self.values - self.values.mean()) / np.ptp(self.values)

        def objective(logs: np.ndarray) -> tuple[float, np.ndarray]:
            trial = given.copy()
            trial[free] = np.exp(logs)
            deviance, slopes = _deviance(gaps, scaled, trial[:-1], trial[-1], self._noise)
            # Per point, so that the first step of the search does not leap to a bound.
            return deviance / len(scaled), (slopes * trial)[free] / len(scaled)

        bounds = np.array([_THETA_RANGE] * len(varies) + [_NUGGET_RANGE])[free]
        cold = [np.append(np.full(len(varies), total / len(varies)), noise) for total, noise in _STARTS]
        starts = cold if start is None else [np.append(start.theta, start.nugget)]
        searches = (
            optimize.minimize(objective, np.log(each[free].clip(*bounds.T)), jac=True, bounds=np.log(bounds), tol=1e-7)
            for each in starts
        )
        given[free] = np.exp(min(searches, key=lambda search: search.fun).x)
        return given[:-1], float(given[-1])


def _deviance(
    gaps: np.ndarray, values: np.ndarray, theta: np.ndarray, nugget: float, noise: np.ndarray | float = 1.0
) -> tuple[float, np.ndarray]:
    """The deviance with mean and variance profiled out, and its slopes in θ and then the nugget."""
    size = len(values)
    correlations, identity = np.exp(-gaps @ theta).reshape(size, size), np.eye(size)
    lower = np.linalg.cholesky(correlations + (nugget * noise + _JITTER) * identity)
    root = linalg.solve_triangular(lower, identity, lower=True, check_finite=False)
    ones, whitened = root.sum(axis=1), root @ values
    residuals = whitened - ones * (ones @ whitened) / (ones @ ones)
    variance, pulls = residuals @ residuals / size, root.T @ residuals
    change = root.T @ root - np.outer(pulls, pulls) / variance
    slopes = np.append(-(change * correlations).ravel() @ gaps, (change.diagonal() * noise).sum())
    return size * np.log(variance) + 2 * np.log(np.diag(lower)).sum(), slopes
