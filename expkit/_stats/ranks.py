"""Midranks, Friedman's and Conover's statistics, and the distributions of Wilcoxon's signed rank and rank sum.

SciPy is not used: it ties only equal values, and not those that differ by rounding noise. Its signed-rank test is not
exact with ties, and on the small matrices of a race its ranks take several times as long.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from scipy import special

from expkit._stats.arrays import ratio

# Relative. Sums of doubles stay well within it, and whole numbers up to 1e12 stay apart.
TOLERANCE = 1e-13
# As in R, samples smaller than this get exact p-values.
EXACT_BELOW = 50


def midranks(is_first: np.ndarray) -> np.ndarray:
    """The ranks along the last axis of sorted values, given which of them start a group of ties."""
    starts = np.flatnonzero(is_first)
    sizes = np.concatenate([starts[1:], [is_first.size]]) - starts  # Faster than np.diff on short rows.
    return (starts % is_first.shape[-1] + (sizes + 1) / 2).repeat(sizes).reshape(is_first.shape)


def tie_starts(ordered: np.ndarray, slack: np.ndarray) -> np.ndarray:
    """Which sorted values lie further from the one before than the slack of either. Infinities tie; NaN never."""
    is_first = np.ones(ordered.shape, dtype=bool)
    later, earlier = ordered[..., 1:], ordered[..., :-1]
    with np.errstate(invalid="ignore"):
        is_first[..., 1:] = ~(later - earlier <= np.maximum(slack[..., 1:], slack[..., :-1])) & (later != earlier)
    return is_first


def settle(values: np.ndarray, slack: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row with its tied values made equal, and its ranks. NaN has none."""
    order = np.argsort(values, axis=-1)
    ordered = np.take_along_axis(values, order, -1)
    is_first = tie_starts(ordered, np.take_along_axis(slack, order, -1))
    equalised, ranks = np.empty((2, *values.shape))
    np.put_along_axis(equalised, order, ordered[is_first][np.cumsum(is_first) - 1].reshape(values.shape), -1)
    np.put_along_axis(ranks, order, midranks(is_first), -1)
    return equalised, np.where(np.isnan(values), np.nan, ranks)


def ranked(values: np.ndarray) -> np.ndarray:
    """The midranks within each row of a matrix. Only equal values tie, as in irace."""
    rows = np.arange(len(values))[:, None]
    order = values.argsort(axis=1)
    ordered = values[rows, order]
    is_first = np.ones(values.shape, dtype=bool)
    is_first[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    ranks = np.empty(values.shape)
    ranks[rows, order] = midranks(is_first)
    return ranks


def friedman_statistic(ranks: np.ndarray) -> float:
    """Of ranks within blocks, as blocks by treatments by replicates. It allows for ties, and is 0 if all tie."""
    _, k, r = ranks.shape
    centred = ranks - (k * r + 1) / 2
    totals = centred.sum(axis=(0, 2))
    between = (k * r - 1) * (totals @ totals)
    return float(between / (r * np.vdot(centred, centred))) if between else 0.0


def conover_error(ranks: np.ndarray) -> tuple[float, int]:
    """The variance of such ranks about their treatment's mean rank, and its degrees of freedom."""
    b, k, r = ranks.shape
    residuals = ranks - ranks.sum(axis=(0, 2), keepdims=True) / (b * r)
    df = max(ranks.size - b - k + 1, 1)
    return float(np.vdot(residuals, residuals)) / df, df


def normal_tails(excess: np.ndarray, variance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The lower and upper tail of a rank statistic that lies `excess` above its mean, with continuity correction."""
    deviation = np.sqrt(variance)
    return special.ndtr(ratio(0.5 + excess, deviation)), special.ndtr(ratio(0.5 - excess, deviation))


@lru_cache(maxsize=512)
def signed_rank_cdf(ranks: tuple[int, ...]) -> np.ndarray:
    """`flips_cdf`, cached. Double midranks first, to make them whole."""
    return flips_cdf(ranks)


def flips_cdf(weights: Sequence[int]) -> np.ndarray:
    """P(sum ≤ 0, 1, 2, ...) of those weights that get a plus sign, if all signs are equally likely."""
    ways = np.zeros(sum(weights) + 1)
    ways[0] = reach = 1
    for weight in sorted(weights):
        ways[weight : weight + reach] += ways[:reach]
        reach += weight
    return np.cumsum(ways) / ways.sum()


@lru_cache(maxsize=512)
def rank_sum_cdf(n: int, m: int) -> np.ndarray:
    """P(U ≤ 0, 1, 2, ...) of Mann and Whitney's statistic without ties.

    The counts are the coefficients of a Gaussian binomial, built in whole numbers since its terms cancel.
    """
    ways = np.zeros(n * m + 1, dtype=object)
    ways[0] = 1
    for i in range(1, n + 1):
        ways[m + i :] -= ways[: -(m + i)].copy()
        for start in range(i):
            ways[start::i] = np.cumsum(ways[start::i])
    return (np.cumsum(ways) / ways.sum()).astype(float)
