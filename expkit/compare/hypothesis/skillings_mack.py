"""All algorithms at once, where not each ran every instance: Skillings and Mack's test, adjusted ranks and means."""

import numpy as np
from scipy import special

from expkit.compare.costs import Blocks
from expkit.compare.hypothesis.outcomes import Overall


def skillings_mack(blocks: Blocks) -> Overall:
    """Friedman's test for incomplete blocks. The variance is that of the ranks as they are, which allows for ties."""
    centred, present = _centred(blocks.ranks[..., 0])
    sizes = present.sum(axis=1)
    scores = centred * np.sqrt(12 / (sizes + 1))[:, None]
    covariance = _laplacian(present, (scores**2).sum(axis=1) / (sizes * (sizes - 1)))
    totals, df = scores.sum(axis=0), max(1, int(np.linalg.matrix_rank(covariance, rtol=1e-10, hermitian=True)))
    statistic = max(0.0, float(totals @ np.linalg.pinv(covariance, rtol=1e-10, hermitian=True) @ totals))
    return Overall("Skillings-Mack test", statistic, special.chdtrc(df, statistic), (df,))


def adjusted_ranks(blocks: Blocks) -> np.ndarray:
    """The mean ranks that all algorithms would have among all, by least squares with Skillings and Mack's weights."""
    centred, present = _centred(blocks.ranks[~np.isnan(blocks.ranks).all(axis=(1, 2)), :, 0])
    k, weights = present.shape[1], 1 / np.sqrt(present.sum(axis=1) + 1)
    return (k + 1) / 2 + k * _effects(weights @ centred, present, weights)


def adjusted_means(blocks: Blocks) -> np.ndarray:
    """Each algorithm's mean over all instances, by least squares, if its effect adds to the instance's."""
    costs = blocks.cost[~np.isnan(blocks.cost).all(axis=(1, 2)), :, 0]
    centred, present = _centred(costs)
    effects = _effects(centred.sum(axis=0), present, 1 / present.sum(axis=1))
    return effects + np.nanmean(costs - effects, axis=1).mean()


def _centred(table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """About each row's mean, and 0 in the holes; and where there are none."""
    return np.nan_to_num(table - np.nanmean(table, axis=1, keepdims=True)), ~np.isnan(table)


def _laplacian(present: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Of the graph in which each instance joins all pairs that ran it, with its weight."""
    links = (present * weights[:, None]).T @ present
    return np.diag(links.sum(axis=1)) - links


def _effects(totals: np.ndarray, present: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.linalg.pinv(_laplacian(present, weights), rtol=1e-10, hermitian=True) @ totals
