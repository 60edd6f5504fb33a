"""Cluster-robust errors of least squares: from how the estimates vary between clusters of runs, such as instances.

They assume neither one variance nor that all instances respond alike. In a balanced design the test of one contrast is
the t test of its values on each instance, and that of several is Huynh and Feldt's. The cluster
covariance of statsmodels has neither the correction for leverage nor these degrees of freedom.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse, special

from expkit._core import groups

# With so many clusters for each coefficient, none has much leverage.
_MANY = 50
_ROUNDING = 1e-9


@dataclass(frozen=True)
class ErrorTerm:
    """What a mean square is tested against."""

    mean_square: float
    df: float
    # Huynh and Feldt's factor on the numerator's degrees of freedom.
    epsilon: float = 1.0

    @classmethod
    def of(cls, scores: np.ndarray, q: int, df: float, most: float = np.inf) -> "ErrorTerm":
        """From each cluster's unbiased pull on `q` estimates. A cluster varies in at `most` so many directions."""
        products = scores.T @ scores if len(scores) > scores.shape[1] else scores @ scores.T
        seen = products.trace() ** 2 / (products**2).sum()
        dimensions = 1.0
        if df > 1 + _ROUNDING:
            dimensions = float(np.clip(((df + 1) * seen - 2) / max(df - seen, _ROUNDING), 1, q))
        return cls(float(products.trace()) / q, df * min(dimensions, most), dimensions / q)

    def pvalue(self, statistic: float, num_df: int) -> float:
        return float(special.fdtrc(num_df * self.epsilon, self.df, statistic))


@dataclass(frozen=True, eq=False)
class Clusters:
    """Of a fit whose columns, `rows[row]` less the means of their blocks, are orthonormal."""

    rows: np.ndarray
    # An entry for each run. Without blocks, the columns hold the intercept themselves.
    row: np.ndarray
    block: np.ndarray | None
    cluster: np.ndarray
    residuals: np.ndarray

    @cached_property
    def scores(self) -> np.ndarray:
        """How far each cluster pulls each estimate."""
        return self.sums(self.residuals)

    def error(self, contrasts: np.ndarray) -> ErrorTerm | None:
        """For the hypothesis that these rows over the estimates are zero. None if the clusters cannot tell."""
        directions = np.linalg.qr(contrasts.T)[0]
        shares, leverage = self._weights(directions)
        # Such a cluster is fitted exactly, so nothing shows how another would differ from it.
        if (leverage > 1 - _ROUNDING).any():
            return None
        scores = self.scores @ directions / np.sqrt(1 - leverage)[:, None]
        if (scores**2).sum() <= _ROUNDING**2 * self._mean_square:
            return None
        df = max(1.0, 1 / float((shares**2 / (1 - leverage)).sum()))
        return ErrorTerm.of(scores, len(contrasts), df, len(self.row) / len(shares))

    @cached_property
    def _mean_square(self) -> float:
        return float(np.mean(self.residuals**2))

    def _weights(self, directions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each cluster's share of the information on these directions, and its leverage along them."""
        if (shares := self._even_shares) is not None:
            return shares, shares
        shares, fitted = np.zeros((2, groups.count_of(self.cluster)))
        for direction in directions.T:
            values = (self.rows @ direction)[self.row]
            if self.block is not None:
                values -= (self._block_means @ direction)[self.block]
                fitted += self._fitted_by_blocks(values, self.block)
            shares += (own := np.bincount(self.cluster, values**2))
            fitted += own**2 if len(own) > _MANY * len(direction) else (self.sums(values) ** 2).sum(axis=1)
        leverage = np.divide(fitted, shares, np.zeros(len(shares)), where=shares > _ROUNDING)
        return shares / shares.sum(), leverage

    @cached_property
    def _even_shares(self) -> np.ndarray | None:
        """Where all clusters hold the same rows, each has an equal part in everything."""
        amount, width = groups.count_of(self.cluster), len(self.rows)
        if amount * width > len(self.row):
            return None
        counts = np.bincount(self.cluster * width + self.row, minlength=amount * width).reshape(amount, width)
        return np.full(amount, 1 / amount) if (counts == counts[0]).all() else None

    @cached_property
    def _block_means(self) -> np.ndarray:
        assert self.block is not None
        return _summed(1 / np.bincount(self.block)[self.block], self.block, self.row, self.rows)

    @cached_property
    def _parts(self) -> tuple[np.ndarray, np.ndarray]:
        """The runs that share both cluster and block, and one of each such part."""
        assert self.block is not None
        part = groups.crossed([self.cluster, self.block], len(self.row))
        return part, groups.members(part)

    def _fitted_by_blocks(self, values: np.ndarray, block: np.ndarray) -> np.ndarray:
        part, runs = self._parts
        return np.bincount(self.cluster[runs], np.bincount(part, values) ** 2 / np.bincount(block)[block[runs]])

    def sums(self, values: np.ndarray) -> np.ndarray:
        """For each cluster, the products of its values with the columns."""
        sums = _summed(values, self.cluster, self.row, self.rows)
        if self.block is None:
            return sums
        return sums - _summed(values, self.cluster, self.block, self._block_means)


def _summed(weights: np.ndarray, group: np.ndarray, row: np.ndarray, rows: np.ndarray) -> np.ndarray:
    amount = groups.count_of(group)
    if amount * len(rows) <= len(row):
        return np.bincount(group * len(rows) + row, weights, amount * len(rows)).reshape(amount, -1) @ rows
    return sparse.csr_array((weights, (group, row)), shape=(amount, len(rows))) @ rows
