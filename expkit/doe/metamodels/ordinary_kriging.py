"""Ordinary Kriging, a Gaussian process, with cross-validation and a bootstrapped variance.

It follows Kleijnen (in Bartz-Beielstein et al. 2010, ch. 3). scikit-learn's Gaussian process has neither the profiled
mean nor leave-one-out in closed form.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import linalg, optimize, stats
from scipy.spatial.distance import cdist

from expkit._core import groups, tables
from expkit._core.arguments import Seed, finite, flag, one_of, whole
from expkit._core.errors import InputError
from expkit._core.formatting import rounded_to_spread
from expkit._core.result import Result
from expkit._core.text import listing
from expkit._stats.bootstrap import resample_counts
from expkit.doe import _text
from expkit.doe.designs.factors import Factors, FactorSpecs, Points, as_table, coded, factors_of, natural, setting_at
from expkit.doe.failures import best_first, clear_of_failures
from expkit.doe.observations import GivenFactors, Observations, given_factors, point_runs

# A step of the likelihood search costs n³ for n points.
MOST_KRIGING_POINTS = 500
_THETA_RANGE = (1e-3, 1e3)
_NUGGET_RANGE = (1e-8, 1e2)
_STARTS = ((0.3, 1e-3), (3.0, 1e-1), (30.0, 1e-2))
# Keeps the correlation matrix positive definite when points nearly coincide.
_JITTER = 1e-10
Correlation = Literal["gaussian", "exponential"]
_POWERS = {"gaussian": 2.0, "exponential": 1.0}
_SEARCHES = 5


class OrdinaryKriging:
    """On arrays of points: a constant `mean` plus a process with `variance` and the correlation exp(-Σ θ |h|^power).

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
        start: "OrdinaryKriging | None" = None,
    ) -> None:
        self.points, self.values, self.power = np.asarray(points, float), np.asarray(values, float), power
        if not 3 <= (size := len(self.points)) <= MOST_KRIGING_POINTS:
            raise InputError(f"Kriging takes 3 to {MOST_KRIGING_POINTS} distinct points, not {size:,}.")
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

    def predict(self, points: ArrayLike) -> np.ndarray:
        return self.mean + self._correlations(points) @ self._of_residuals

    def prediction_variance(self, points: ArrayLike) -> np.ndarray:
        """The plug-in variance, without the noise of a new run. It ignores the error in θ."""
        near = self._correlations(points)
        explained = (linalg.solve_triangular(self._lower, near.T, lower=True) ** 2).sum(axis=0)
        return self.variance * (1 - explained + (1 - near @ self._of_ones) ** 2 / self._of_ones.sum()).clip(0)

    def leave_one_out(self) -> tuple[np.ndarray, np.ndarray]:
        """Each value as the others predict it with the same θ, and the variance of that error."""
        precision = np.diag(self._solve(np.eye(len(self.values)))) - self._of_ones**2 / self._of_ones.sum()
        return self.values - self._of_residuals / precision, self.variance / precision

    def misfit(self, alpha: float = 0.05) -> int | None:
        """The point that cross-validation misses most, if by more than Bonferroni's bound over all points."""
        if not self.variance:
            return None
        predictions, variances = self.leave_one_out()
        scores = abs(self.values - predictions) / np.sqrt(variances)
        return int(scores.argmax()) if scores.max() > stats.norm.isf(alpha / 2 / len(scores)) else None

    def _solve(self, right: np.ndarray) -> np.ndarray:
        return linalg.cho_solve((self._lower, True), right)

    def _correlations(self, points: ArrayLike) -> np.ndarray:
        scale = self.theta ** (1 / self.power)
        distances = cdist(np.atleast_2d(points) * scale, self.points * scale, "minkowski", p=self.power)
        return np.exp(-(distances**self.power))

    def _estimate(
        self, theta: ArrayLike | None, nugget: float | None, start: "OrdinaryKriging | None"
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
    """The deviance n ln σ² + ln det R, with mean and variance profiled out, and its slopes in θ and then the nugget."""
    size = len(values)
    correlations = np.exp(-gaps @ theta).reshape(size, size)
    identity = np.eye(size)
    lower = np.linalg.cholesky(correlations + (nugget * noise + _JITTER) * identity)
    root = linalg.solve_triangular(lower, identity, lower=True, check_finite=False)
    ones, whitened = root.sum(axis=1), root @ values
    residuals = whitened - ones * (ones @ whitened) / (ones @ ones)
    variance, pulls = residuals @ residuals / size, root.T @ residuals
    change = root.T @ root - np.outer(pulls, pulls) / variance
    slopes = np.append(-(change * correlations).ravel() @ gaps, (change.diagonal() * noise).sum())
    return size * np.log(variance) + 2 * np.log(np.diag(lower)).sum(), slopes


@dataclass(frozen=True, eq=False, repr=False)
class Kriging(Result):
    """A smooth surface through the mean response at each design point."""

    response: str
    factors: Factors
    maximize: bool
    seen: Observations
    process: OrdinaryKriging  # Through the points' means, in the unit cube.
    _options: dict[str, Any]  # What a refit keeps fixed.

    @property
    def theta(self) -> pd.Series:
        """How fast the correlation decays along each factor, with its range scaled to 0 to 1."""
        return pd.Series(self.process.theta, pd.Index(list(self.factors), name="factor"), name="theta")

    @property
    def nugget(self) -> float:
        """The variance of the noise in a point's mean, as a share of the variance of the surface."""
        return self.process.nugget

    def predict(self, points: Points) -> pd.DataFrame:
        """`predicted` and its plug-in `standard_error`, which tends to be too small, for a table or a dict."""
        table = as_table(points)
        unit = _in_unit_cube(self.factors, table)
        errors = np.sqrt(self.process.prediction_variance(unit))
        return pd.DataFrame({"predicted": self.process.predict(unit), "standard_error": errors}, table.index)

    def bootstrap_variance(self, points: Points, *, resamples: int = 100, rng: Seed = None) -> pd.Series:
        """The variance of the prediction when the replicates are resampled and θ is estimated anew."""
        if not self.seen.is_noisy:
            raise InputError(
                "The bootstrap needs replicates that differ, but no point has any. "
                "Run each point several times, or use the standard_error of predict()."
            )
        table = as_table(points)
        unit = _in_unit_cube(self.factors, table)
        means = _resampled_means(self.seen, whole("resamples", resamples, 2), np.random.default_rng(rng))
        refits = (OrdinaryKriging(self.process.points, own, start=self.process, **self._options) for own in means)
        predictions = [refit.predict(unit) for refit in refits]
        return pd.Series(np.var(predictions, axis=0, ddof=1), table.index, name="variance")

    def cross_validation(self) -> pd.DataFrame:
        """Each point's `observed` mean, and its `predicted` value and `standard_error` from the other points."""
        predictions, variances = self.process.leave_one_out()
        columns = {"observed": self.process.values, "predicted": predictions, "standard_error": np.sqrt(variances)}
        return pd.concat([self.seen.as_given, pd.DataFrame(columns)], axis=1)

    @property
    def predicted_r_squared(self) -> float:
        """The share of the variance between points that is predicted when each is left out in turn."""
        values = self.process.values
        return float(1 - np.mean((values - self.process.leave_one_out()[0]) ** 2) / values.var())

    @cached_property
    def best(self) -> dict[str, Any]:
        """The setting with the best prediction that a search from the best design points finds, clear of failures."""
        # On demand, since a sequential design refits after each point and never asks.
        return _best_setting(self.process, self.seen)

    @property
    def summary(self) -> str:
        value = self.predict(self.best)["predicted"].iloc[0]
        return _text.kriging_summary(self.seen, self.best, value, self.predicted_r_squared)

    @property
    def caveats(self) -> tuple[str, ...]:
        misfit, interpolates = self.process.misfit(), self._options["nugget"] == 0
        return tuple(_text.kriging_caveats(self.seen, self.predicted_r_squared, misfit, interpolates))

    def to_frame(self) -> pd.DataFrame:
        return self.theta.to_frame().assign(best=pd.Series(self.best, dtype=object))

    def display_frame(self) -> pd.DataFrame:
        best = rounded_to_spread(as_table(self.best)).astype(object).iloc[0]
        return rounded_to_spread(self.theta.to_frame()).assign(best=best)


def kriging(
    data: pd.DataFrame,
    response: str,
    factors: GivenFactors,
    *,
    nugget: bool | None = None,
    correlation: Correlation = "gaussian",
    theta: Mapping[str, float] | None = None,
    maximize: tables.Maximize = None,
) -> Kriging:
    """Ordinary Kriging of the mean response at up to 500 distinct points.

    With `nugget` it estimates the noise and smooths; without, it interpolates. By default it smooths where noisy points
    have unequal numbers of runs. `correlation` is "gaussian" or "exponential".
    `theta`, for ranges scaled to 0 to 1, replaces the estimate by maximum likelihood.
    """
    known = kriging_factors(given_factors(data, response, factors))
    runs = point_runs(data, response, known, maximize, factors)
    if not np.ptp(runs.means):
        raise InputError(f"Every point has the same mean {response}, so there is nothing to model.")
    if theta is not None and (not isinstance(theta, Mapping) or set(theta) != set(known)):
        raise InputError(f"theta= maps each of {listing(known)} to a number, not {theta!r}.")
    if nugget is None:  # Otherwise one lucky run would bend the surface as much as the mean of many.
        nugget = runs.is_noisy and bool(np.ptp(runs.sizes))
    options: dict[str, Any] = {
        "theta": None if theta is None else [finite("theta", theta[name], 0) for name in known],
        "nugget": None if flag("nugget", nugget) else 0.0,
        "power": _POWERS[one_of("correlation", correlation, get_args(Correlation))],
        "noise": runs.sizes.mean() / runs.sizes,
    }
    process = OrdinaryKriging((runs.points + 1) / 2, runs.means, **options)
    return Kriging(response, known, runs.maximize, runs, process, options)


def kriging_factors(factors: FactorSpecs) -> Factors:
    known = factors_of(factors)
    if unordered := [name for name, factor in known.items() if len(factor.levels) > 2]:
        raise InputError(
            f"Kriging needs distances, and a category with more than two levels has none: {listing(unordered)}. "
            "Fit one model for each level, or give a range."
        )
    return known


def _in_unit_cube(factors: Factors, table: pd.DataFrame) -> np.ndarray:
    return (coded(factors, table).to_numpy() + 1) / 2


def _resampled_means(seen: Observations, resamples: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Means of runs drawn within each point. Runs that share a seed or instance are drawn together."""
    replicate = groups.partition(seen.table, seen.shared)
    order = np.argsort(seen.cells, kind="stable")
    point = seen.cells[order]
    for _ in range(resamples):
        if seen.shared:
            weights = next(resample_counts(groups.count_of(replicate), 1, rng))[0, replicate]
            totals = np.bincount(seen.cells, weights)
            yield np.divide(np.bincount(seen.cells, weights * seen.values), totals, seen.means.copy(), where=totals > 0)
        else:
            drawn = order[(seen.sizes.cumsum() - seen.sizes)[point] + rng.integers(seen.sizes[point])]
            yield groups.means(point, seen.values[drawn])


def _best_setting(process: OrdinaryKriging, runs: Observations) -> dict[str, Any]:
    factors, sign = runs.factors, runs.sign

    def scaled(unit: np.ndarray) -> float:
        return sign * (process.predict(unit)[0] - process.mean) / np.ptp(process.values)

    def loss(points: np.ndarray) -> np.ndarray:
        return sign * process.predict((points + 1) / 2)

    starts = process.points[np.argsort(sign * process.predict(process.points))[:_SEARCHES]]
    fixed = [bool(factor.levels) or name in runs.unvaried for name, factor in factors.items()]
    found = list(starts.clip(0, 1))
    for start in starts:
        bounds = [(value, value) if stays else (0, 1) for value, stays in zip(start, fixed, strict=True)]
        found.append(optimize.minimize(scaled, start, bounds=bounds).x)
    points = 2 * _in_unit_cube(factors, natural(factors, 2 * np.array(found) - 1)) - 1
    points = clear_of_failures(loss, best_first(loss, points), [runs.region], {})[0]
    return setting_at(natural(factors, points[:1]))
