"""The profiled criterion and its exact derivatives, at given ratios of each variance to the residual one.

In units of the residual variance the covariance is V = H + crossed terms, where H = I + nested terms. G[t] = Z Z'
is the derivative of V by the ratio of term t, and P = inv(V) less its projection on the fixed effects.
"""

from functools import cached_property
from itertools import combinations_with_replacement

import numpy as np
from scipy import linalg

from expkit.mixed.blocks import Blocks, gram


class Likelihood:
    def __init__(self, blocks: Blocks, ratios: np.ndarray, reml: bool) -> None:
        self.blocks, self.ratios, self.reml = blocks, ratios, reml
        crossed, fixed = blocks.fixed.start, blocks.fixed
        # W' inv(H) W, as a sum of squares so that nothing cancels.
        self.products, log_determinant = blocks.outside.copy(), 0.0
        self._whitened = []
        for batch in blocks.batches:
            own = np.concatenate([np.full(each.stop - each.start, ratios[t]) for t, each in batch.columns.items()])
            factor = np.linalg.cholesky(np.eye(len(own)) + (batch.triangle * own) @ batch.triangle.mT)
            inverse = np.linalg.inv(factor)
            self._whitened.append((inverse, inverse @ batch.projected))
            self.products += gram(self._whitened[-1][1])
            log_determinant += 2 * np.log(factor.diagonal(0, 1, 2)).sum()
        self._scales = np.ones(fixed.stop)
        for t, columns in blocks.crossed.items():
            self._scales[columns] = np.sqrt(ratios[t])
        penalised = self.products[:-1, :-1] * np.outer(self._scales, self._scales)
        self._factor = np.linalg.cholesky(penalised + np.diag(np.arange(fixed.stop) < crossed))
        explained = linalg.solve_triangular(self._factor, self._scales * self.products[:-1, -1], lower=True)
        self.squares = float(self.products[-1, -1] - explained @ explained)
        # P y = inv(H) W `weights`.
        self.weights = np.append(-self._scales * linalg.solve_triangular(self._factor.T, explained), 1)
        self.df = blocks.n - reml * (fixed.stop - crossed)
        self.variance = self.squares / self.df
        log_determinant += 2 * np.log(self._factor.diagonal()[: None if reml else crossed]).sum()
        self.criterion = float(log_determinant + self.df * (1 + np.log(2 * np.pi * max(self.variance, 1e-300))))

    @property
    def estimates(self) -> np.ndarray:
        return -self.weights[self.blocks.fixed]

    @cached_property
    def covariance(self) -> np.ndarray:
        """Of the estimates, in units of the residual variance."""
        root = self._root[self.blocks.fixed]
        return root @ root.T

    @cached_property
    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        """tr(P A P B) and y'P A P B P y / variance, for A and B among the G[t] and lastly V.

        For maximum likelihood the trace has inv(V) in place of P.
        """
        traces, norms, once, twice = self._sandwiches
        root, weights = self._root, self.weights
        own = root if self.reml else root[:, : self.blocks.fixed.start]
        projected, projection = own.T @ once @ own, own @ own.T
        reached = once @ weights @ root
        expected, observed = np.empty((2, len(once) + 1, len(once) + 1))
        for (t, s), matrix in twice.items():
            expected[t, s] = expected[s, t] = (
                norms[t, s] - 2 * (projection * matrix).sum() + (projected[t] * projected[s]).sum()
            )
            observed[t, s] = observed[s, t] = weights @ matrix @ weights - reached[t] @ reached[s]
        expected[-1] = expected[:, -1] = np.append(traces - projected.trace(0, 1, 2), self.df)
        observed[-1] = observed[:, -1] = np.append(once @ weights @ weights, self.squares)
        return expected, observed / self.variance

    def derivatives(self) -> tuple[np.ndarray, np.ndarray]:
        """The gradient and the Hessian of the criterion by the ratios."""
        expected, observed = self.moments
        hessian = (2 * observed - expected)[:-1, :-1] - np.outer(observed[-1, :-1], observed[-1, :-1]) / self.df
        return (expected - observed)[-1, :-1], hessian

    @cached_property
    def slopes(self) -> np.ndarray:
        """The derivatives of `covariance` along the G[t], and lastly V."""
        return np.array([*(self._estimator.T @ self._sandwiches[2] @ self._estimator), self.covariance])

    def underestimate(self, weights: np.ndarray) -> np.ndarray:
        """Kackar and Harville's term: what estimating the ratios, with covariance `weights`, adds to `covariance`."""
        _, _, once, twice = self._sandwiches
        reached, total = self._root.T @ once @ self._estimator, np.zeros(self.covariance.shape)
        for (t, s), matrix in twice.items():
            part = weights[t, s] * (self._estimator.T @ matrix @ self._estimator - reached[t].T @ reached[s])
            total += part if t == s else part + part.T
        return total

    def residual_covariance(self) -> np.ndarray:
        """The part of `covariance` that the residual alone causes."""
        squares = sum(gram(inverse.mT @ whitened @ self._estimator) for inverse, whitened in self._whitened)
        return self._estimator.T @ self.blocks.outside @ self._estimator + squares

    def effects(self) -> list[np.ndarray]:
        """The predicted effect of each level of each term."""
        blocks = self.blocks
        slots = [np.zeros(0), *((zw @ self.weights).ravel() for _, zw in self._by_level)]
        sums = {t: np.concatenate(slots)[own] for t, own in blocks.slots.items()}
        found = {
            t: ratio * sums[t] if t in sums else -self.weights[blocks.crossed[t]] for t, ratio in enumerate(self.ratios)
        }
        return list(found.values())

    @cached_property
    def _root(self) -> np.ndarray:
        """P = inv(H) - inv(H) W root root' W' inv(H). Its first columns, those of crossed terms, give inv(V)."""
        inverse = linalg.solve_triangular(self._factor, np.diag(self._scales), lower=True)
        return np.pad(inverse.T, ((0, 1), (0, 0)))

    @cached_property
    def _estimator(self) -> np.ndarray:
        """The estimates are this' W' inv(H) y."""
        return self._root @ self._root[self.blocks.fixed].T

    @cached_property
    def _by_level(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each batch, Z' inv(H) Z and Z' inv(H) W."""
        halves = [
            inverse @ batch.triangle for (inverse, _), batch in zip(self._whitened, self.blocks.batches, strict=True)
        ]
        return [
            (half.mT @ half, half.mT @ whitened) for half, (_, whitened) in zip(halves, self._whitened, strict=True)
        ]

    @cached_property
    def _sandwiches(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, dict[tuple[int, int], np.ndarray]]:
        """With A = inv(H): tr(A G[t]), tr(A G[t] A G[s]), W'A G[t] A W, and W'A G[t] A G[s] A W for each pair."""
        blocks, amount, products = self.blocks, len(self.ratios), self.products
        traces, norms, once = np.zeros(amount), np.zeros((amount, amount)), np.zeros((amount, *products.shape))
        twice: dict[tuple[int, int], np.ndarray] = {}
        for batch, (zz, zw) in zip(blocks.batches, self._by_level, strict=True):
            parts = {t: np.ascontiguousarray(zw[:, columns]) for t, columns in batch.columns.items()}
            for t, columns in batch.columns.items():
                traces[t] += zz.diagonal(0, 1, 2)[:, columns].sum()
                once[t] += gram(parts[t])
            for t, s in combinations_with_replacement(batch.columns, 2):
                between = zz[:, batch.columns[t], batch.columns[s]]
                norms[t, s] += (between**2).sum()
                twice[t, s] = twice.get((t, s), 0) + gram(parts[t], between @ parts[s])
        done = list(blocks.nested)
        for s, columns in blocks.crossed.items():
            traces[s], once[s] = products.diagonal()[columns].sum(), gram(products[columns])
            done.append(s)
            for t in done:
                norms[t, s], twice[t, s] = once[t].diagonal()[columns].sum(), once[t][:, columns] @ products[columns]
        return traces, norms, once, twice
