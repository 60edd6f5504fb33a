"""Tests of fixed effects, with the degrees of freedom of Satterthwaite or of Kenward and Roger."""

from dataclasses import dataclass

import numpy as np

from expkit.mixed.reml import Likelihood

METHODS = ("satterthwaite", "kenward-roger")
NAMES = dict(zip(METHODS, ("Satterthwaite", "Kenward-Roger"), strict=True))


@dataclass(frozen=True)
class Inference:
    """Its rows of contrasts are over the columns of the blocks' basis."""

    method: str
    estimates: np.ndarray
    covariance: np.ndarray
    # With Kenward and Roger's allowance for the estimated variances.
    adjusted: np.ndarray
    # The derivatives of `covariance` by the variance parameters, and the covariance of those.
    slopes: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, fit: Likelihood, estimates: np.ndarray, method: str) -> "Inference":
        (expected, observed), covariance = fit.moments, fit.variance * fit.covariance
        if method == "kenward-roger":
            weights = 2 * _inverse(expected)
            adjusted = covariance + 2 * fit.variance * fit.underestimate(weights)
            return cls(method, estimates, covariance, adjusted, fit.variance * fit.slopes, weights)
        # As in lmerTest, the curvature is the observed one, and a variance at zero counts as known.
        is_free = np.append(fit.ratios > 0, True)
        weights = 2 * _inverse((2 * observed - expected)[np.ix_(is_free, is_free)])
        return cls(method, estimates, covariance, covariance, fit.variance * fit.slopes[is_free], weights)

    def each(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The estimate, standard error and degrees of freedom of each row."""
        variance, slopes = (rows @ self.covariance * rows).sum(-1), (rows @ self.slopes * rows).sum(-1)
        slopes = slopes / variance
        df = 2 / (self.weights @ slopes * slopes).sum(axis=0)
        return rows @ self.estimates, np.sqrt((rows @ self.adjusted * rows).sum(-1)), df

    def together(self, rows: np.ndarray) -> tuple[float, float]:
        """The F statistic of the hypothesis that all rows are zero, and its denominator degrees of freedom."""
        q, (values, vectors) = len(rows), np.linalg.eigh(rows @ self.covariance @ rows.T)
        rows = (vectors / np.sqrt(values)).T @ rows
        statistic = wald(rows @ self.estimates, rows @ self.adjusted @ rows.T)
        if self.method == "kenward-roger":
            scale, df = _kenward_roger(rows @ self.slopes @ rows.T, self.weights)
            return scale * statistic, df
        dfs = self.each(rows)[2]
        if np.ptp(dfs) <= 1e-6 * dfs.max():
            return statistic, float(dfs.mean())
        # The F distribution with the mean of the squared t values; below 2 df they have none.
        return statistic, 2.0 if dfs.min() <= 2 else float(2 + q / (1 / (dfs - 2)).sum())


def wald(estimates: np.ndarray, covariance: np.ndarray) -> float:
    return float(estimates @ np.linalg.solve(covariance, estimates)) / len(estimates)


def _kenward_roger(slopes: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """The scale of F and its degrees of freedom, from the slopes of contrasts whose covariance is the identity."""
    q, traces = slopes.shape[1], slopes.trace(0, 1, 2)
    a1, a2 = traces @ weights @ traces, np.einsum("ij,iab,jab", weights, slopes, slopes)
    if np.isclose(
        a1, q * a2, rtol=1e-9
    ):  # One error stratum: the test is exact, and the general form 0 / 0 at 2 or 4 df.
        return 1.0, float(2 * q / a2)
    b, g = (a1 + 6 * a2) / (2 * q), ((q + 1) * a1 - (q + 4) * a2) / ((q + 2) * a2)
    c1, c2, c3 = np.array([g, q - g, q + 2 - g]) / (3 * q + 2 * (1 - g))
    df = 4 + (q + 2) / (((1 - a2 / q) / (1 - c2 * b)) ** 2 * (1 + c1 * b) / (1 - c3 * b) - 1)
    scale = 1.0 if abs(df - 2) < 0.01 else df * (1 - a2 / q) / (df - 2)
    return (float(scale), float(df)) if scale > 0 and df > 0 else (np.nan, np.nan)


def _inverse(information: np.ndarray) -> np.ndarray:
    """Over the directions that the data determine. The parameters' scales may differ by many powers of ten."""
    scales = np.sqrt(abs(information.diagonal()))
    values, vectors = np.linalg.eigh(information / np.outer(scales, scales))
    vectors = vectors[:, values > 1e-10] / scales[:, None]
    return vectors / values[values > 1e-10] @ vectors.T
