"""Tests of whole distributions: Birnbaum-Hall for several samples, Kolmogorov-Smirnov for two."""

import numpy as np
from scipy import special

from expkit._stats.pvalues import Alternative, log_labellings, sided
from expkit.compare.costs import Costs
from expkit.compare.hypothesis.outcomes import Overall, Pairs, Pairwise
from expkit.compare.hypothesis.permutation import Sampling

_MOST_EXACT = 5000


def birnbaum_hall(costs: Costs, sampling: Sampling) -> Overall:
    """The statistic is the largest gap between any two empirical distribution functions."""
    sizes = costs.sizes[0]
    sampling.check(len(costs.cost) * len(sizes) // 4)
    ends, labels = np.flatnonzero(np.diff(costs.tie_group, append=-1)), np.sort(costs.algorithm)

    def gap(dealt: np.ndarray) -> np.ndarray:
        highest, lowest = 0.0, 1.0
        for algorithm, size in enumerate(sizes):
            share = np.cumsum(dealt == algorithm, axis=-1, dtype=np.int32)[..., ends] / size
            highest, lowest = np.maximum(highest, share), np.minimum(lowest, share)
        return np.max(highest - lowest, axis=-1)

    observed, hits = float(gap(costs.algorithm)), 0
    for orders in sampling.pooled(sizes.tolist()):
        dealt = np.empty(orders.shape, dtype=np.int16)
        np.put_along_axis(dealt, orders, labels, axis=1)
        hits += (gap(dealt) >= observed - 1e-13).sum()
    return Overall("Birnbaum-Hall test", observed, float(sampling.pvalue(np.array(hits), float(log_labellings(sizes)))))


def pairwise(costs: Costs, pairs: Pairs, alternative: Alternative = "two-sided") -> Pairwise:
    samples = costs.samples
    statistic, pvalues, direction = np.array([_test(samples[a], samples[b], alternative) for a, b in pairs]).T
    sizes = costs.sizes[0][pairs]
    chance = np.exp(-log_labellings(sizes))
    smallest = np.where(sizes[:, 0] == sizes[:, 1], sided(chance, chance, alternative), chance)
    method = "exact" if sizes.sum(axis=1).max() <= _MOST_EXACT else f"asymptotic beyond {_MOST_EXACT:,} runs"
    return Pairwise("Kolmogorov-Smirnov test", statistic, pvalues, direction, method, smallest)


def _test(x: np.ndarray, y: np.ndarray, alternative: Alternative) -> tuple[float, float, float]:
    """Gaps are counted in whole units of 1 / (n m), and are positive where x is the smaller."""
    n, m = len(x), len(y)
    towards = {"two-sided": np.abs, "less": np.positive, "greater": np.negative}[alternative]
    values = np.unique(np.concatenate([x, y]))
    of_x, of_y = np.searchsorted(x, values, "right"), np.searchsorted(y, values, "right")
    gaps = of_x * m - of_y * n
    largest, direction = towards(gaps).max(), -(gaps.max() + gaps.min())
    if n + m > _MOST_EXACT:
        z = largest / np.sqrt(n * m * (n + m))
        return largest / (n * m), special.kolmogorov(z) if alternative == "two-sided" else np.exp(-2 * z**2), direction
    # Deal the sorted runs one by one. A gap shows only at the end of a group of ties.
    ends, taken = set((of_x + of_y).tolist()), np.arange(n + 1)
    chances, pvalue = (taken == 0).astype(float), 0.0
    for dealt in range(1, n + m + 1):
        to_x = chances * ((n - taken) / (n + m - dealt + 1))
        chances -= to_x
        chances[1:] += to_x[:-1]
        if dealt in ends:
            reached = towards(taken * (n + m) - dealt * n) >= largest
            pvalue += chances[reached].sum()
            chances[reached] = 0
    return largest / (n * m), min(1.0, pvalue), direction
