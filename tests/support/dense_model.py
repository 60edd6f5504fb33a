"""A mixed model by its textbook formulas, with matrices of runs by runs."""

import numpy as np
import pandas as pd


class Dense:
    def __init__(self, y, x, groups):
        self.y, self.x = np.asarray(y), np.asarray(x, float)
        codes = [pd.factorize(each)[0] for each in groups]
        self.parts = np.array([*(np.equal.outer(each, each) for each in codes), np.eye(len(y))], float)

    def fit(self, variances):
        """inv(V), the covariance of the estimates, and the estimates."""
        inverse = np.linalg.inv(np.tensordot(variances, self.parts, 1))
        covariance = np.linalg.inv(self.x.T @ inverse @ self.x)
        return inverse, covariance, covariance @ self.x.T @ inverse @ self.y

    def criterion(self, variances, reml=True):
        inverse, covariance, estimates = self.fit(variances)
        left, n = self.y - self.x @ estimates, len(self.y) - reml * self.x.shape[1]
        logs = np.linalg.slogdet(inverse)[1] + reml * np.linalg.slogdet(covariance)[1]
        return left @ inverse @ left - logs + n * np.log(2 * np.pi)

    def tests(self, variances, column):
        """Satterthwaite's df of a coefficient, and Kenward and Roger's df and standard error."""
        inverse, covariance, _ = self.fit(variances)
        weighted = inverse @ self.x @ covariance
        projection = inverse - weighted @ self.x.T @ inverse
        moved, own = projection @ self.parts, self.parts @ weighted[:, column]
        expected = np.einsum("iab,jba->ij", moved, moved) / 2
        reach = self.parts @ projection @ self.y
        observed, slopes, free = reach @ projection @ reach.T - expected, own @ weighted[:, column], variances > 0
        variance, weights = covariance[column, column], np.linalg.inv(expected)
        satterthwaite = 2 * variance**2 / (slopes[free] @ np.linalg.solve(observed[np.ix_(free, free)], slopes[free]))
        adjusted = variance + 2 * (weights * (own @ projection @ own.T)).sum()
        return satterthwaite, 2 * variance**2 / (slopes @ weights @ slopes), np.sqrt(adjusted)
