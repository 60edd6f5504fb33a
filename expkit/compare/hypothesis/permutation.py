"""Permutation tests of means: pooled, simple and synchronized."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, permutations, product

import numpy as np

from expkit._core.errors import InputError
from expkit._stats.arrays import batches
from expkit._stats.pvalues import log_labellings
from expkit.compare.costs import Blocks, Costs
from expkit.compare.hypothesis.outcomes import ONE_PAIR, Overall, Pairs, Pairwise

# Permutations times values: about a minute's work.
_MOST_WORK = 5e9
# Arrangements whose statistics differ by rounding alone must count as equal. This is relative to the values summed.
_NOISE = 1e-14


@dataclass(frozen=True)
class Sampling:
    """All arrangements are tried if there are at most `draws`; otherwise that many random ones."""

    draws: int
    seed: int

    def covers(self, log_total: float) -> bool:
        return log_total <= math.log(self.draws) + 1e-9

    def pvalue(self, hits: np.ndarray, log_total: float) -> np.ndarray:
        return hits / round(math.exp(log_total)) if self.covers(log_total) else (1 + hits) / (1 + self.draws)

    def smallest(self, log_total: float, mirrored: bool) -> float:
        return (1 + mirrored) * math.exp(-log_total) if self.covers(log_total) else 1 / (1 + self.draws)

    def method(self, *log_totals: float) -> str:
        return "exact" if all(map(self.covers, log_totals)) else f"{self.draws:,} permutations"

    def check(self, values: int) -> None:
        if self.draws * values > _MOST_WORK:
            raise InputError(
                f"{self.draws:,} permutations of {values:,} values would take minutes. "
                "Ask for fewer with permutations=, or use the rank family."
            )

    def pooled(self, sizes: Sequence[int]) -> Iterator[np.ndarray]:
        """Batches of orders of the pooled runs. The first `sizes[0]` places are the first group, and so on."""
        total = sum(sizes)
        self.check(total)
        if self.covers(float(log_labellings(np.array(sizes)))):
            yield np.array(list(_deals(tuple(range(total)), tuple(sizes))))
        else:
            yield from (orders[:, 0] for orders in self._shuffled(1, total))

    def within(self, instances: int, algorithms: int) -> Iterator[np.ndarray]:
        """Batches of an order of the algorithms for each instance."""
        self.check(instances * algorithms)
        if self.covers(instances * math.lgamma(algorithms + 1)):
            yield np.array(list(product(permutations(range(algorithms)), repeat=instances)))
        else:
            yield from self._shuffled(instances, algorithms)

    def _shuffled(self, rows: int, width: int) -> Iterator[np.ndarray]:
        rng = np.random.default_rng(self.seed)
        for batch in batches(self.draws, rows * width):
            yield rng.permuted(np.broadcast_to(np.arange(width), (batch.stop - batch.start, rows, width)), axis=2)


def overall(data: Costs | Blocks, sampling: Sampling) -> Overall:
    """The statistic is the sum of squares between the algorithms."""
    if isinstance(data, Costs):
        return _pooled_overall(data.samples, data.scale.sum(), sampling)
    b, k, r = data.cost.shape
    if r > 1:
        test = _pooled_overall(_totals(data), data.scale.sum(), sampling)
        return replace(test, name="synchronized permutation test", statistic=test.statistic / b)
    centred = data.cost[..., 0] - data.cost[..., 0].mean(axis=1, keepdims=True)
    observed, hits = np.linalg.norm(centred.sum(axis=0)), 0
    for orders in sampling.within(b, k):
        sums = centred[np.arange(b)[:, None], orders].sum(axis=1)
        hits += (np.linalg.norm(sums, axis=1) >= observed - _NOISE * data.scale.sum()).sum()
    pvalue = sampling.pvalue(np.array(hits), b * math.lgamma(k + 1))
    return Overall("simple permutation test", observed**2 / b, float(pvalue))


def pairwise(data: Costs | Blocks, pairs: Pairs, sampling: Sampling, alternative: str = "two-sided") -> Pairwise:
    """The statistic is the difference of the means."""
    if isinstance(data, Costs):
        return _pooled_pairs(data.samples, np.bincount(data.algorithm, data.scale), pairs, sampling, alternative)
    if data.has_holes:
        return _over_holes(data, pairs, sampling)
    b, _, r = data.cost.shape
    scale = data.scale.sum(axis=(0, 2))
    if r > 1:
        tests = _pooled_pairs(_totals(data), scale, pairs, sampling, alternative)
        return replace(tests, name="synchronized permutation test", statistic=tests.statistic / b)
    cost, (first, second) = data.cost[..., 0], pairs.T
    cost = cost - cost[:, :1]
    observed, hits = cost.sum(axis=0)[first] - cost.sum(axis=0)[second], np.zeros(len(pairs))
    for orders in sampling.within(b, 2):
        sums = (2.0 * orders[..., 0] - 1) @ cost
        for rows in batches(len(sums), len(pairs)):
            drawn = sums[rows, first] - sums[rows, second]
            hits += _as_extreme(drawn, observed, _NOISE * scale[pairs].sum(axis=1), alternative)
    log_total = b * math.log(2)
    pvalues, smallest = sampling.pvalue(hits, log_total), sampling.smallest(log_total, alternative == "two-sided")
    return Pairwise("simple permutation test", observed / b, pvalues, observed, sampling.method(log_total), smallest)


def _over_holes(data: Blocks, pairs: Pairs, sampling: Sampling) -> Pairwise:
    """Each pair on the instances that both ran."""
    sampling.check(len(pairs) * len(data.cost))
    found, methods = np.tile([[np.nan], [1.0], [0.0], [1.0]], len(pairs)), dict[str, None]()
    for i, pair in enumerate(pairs):
        if len((own := data.complete(pair)).cost):
            test = pairwise(own, ONE_PAIR, sampling)
            found[:, i], methods[test.method] = np.r_[test.statistic, test.pvalue, test.direction, test.smallest], None
    statistic, pvalues, direction, smallest = found
    return Pairwise("simple permutation test", statistic, pvalues, direction, " or ".join(methods), smallest)


def _totals(blocks: Blocks) -> list[np.ndarray]:
    """Exchanging the same runs on every instance is the same as exchanging their totals."""
    return list((blocks.cost - blocks.cost.min(axis=(1, 2), keepdims=True)).sum(axis=0))


def _pooled_overall(samples: Sequence[np.ndarray], scale: float, sampling: Sampling) -> Overall:
    sizes, values = np.array(list(map(len, samples))), np.concatenate(samples)
    values, starts = values - values.mean(), np.cumsum(sizes) - sizes

    def spread(dealt: np.ndarray) -> np.ndarray:
        return np.linalg.norm(np.add.reduceat(dealt, starts, axis=-1) / np.sqrt(sizes), axis=-1)

    observed = float(spread(values))
    threshold = observed - _NOISE * scale / np.sqrt(sizes.min())
    hits = sum((spread(values[orders]) >= threshold).sum() for orders in sampling.pooled(sizes.tolist()))
    pvalue = sampling.pvalue(np.array(hits), float(log_labellings(sizes)))
    return Overall("pooled permutation test", observed**2, float(pvalue))


def _pooled_pairs(
    samples: Sequence[np.ndarray], scale: np.ndarray, pairs: Pairs, sampling: Sampling, alternative: str
) -> Pairwise:
    sizes = np.array(list(map(len, samples)))[pairs]
    statistic, pvalues, smallest = np.empty((3, len(pairs)))
    for n, m in np.unique(sizes, axis=0).tolist():  # Pairs of the same sizes share their arrangements.
        alike = np.flatnonzero((sizes == (n, m)).all(axis=1))
        weights, log_total = np.repeat([1 / n, -1 / m], [n, m]), float(log_labellings(np.array([n, m])))
        values = np.array([np.concatenate([samples[a], samples[b]]) - samples[a][0] for a, b in pairs[alike]]).T
        observed, hits = weights @ values, np.zeros(len(alike))
        noise = _NOISE * scale[pairs[alike]].sum(axis=1) / min(n, m)
        for orders in sampling.pooled([n, m]):
            dealt = np.empty(orders.shape)
            np.put_along_axis(dealt, orders, weights, axis=1)
            for rows in batches(len(dealt), len(alike)):
                hits += _as_extreme(dealt[rows] @ values, observed, noise, alternative)
        statistic[alike], pvalues[alike] = observed, sampling.pvalue(hits, log_total)
        smallest[alike] = sampling.smallest(log_total, n == m and alternative == "two-sided")
    method = sampling.method(float(log_labellings(sizes).max()))
    return Pairwise("pooled permutation test", statistic, pvalues, statistic, method, smallest)


def _as_extreme(drawn: np.ndarray, observed: np.ndarray, noise: np.ndarray, alternative: str) -> np.ndarray:
    towards = {"two-sided": np.abs, "less": np.negative, "greater": np.positive}[alternative]
    return (towards(drawn) >= towards(observed) - noise).sum(axis=0)


def _deals(runs: tuple[int, ...], sizes: tuple[int, ...]) -> Iterator[tuple[int, ...]]:
    if len(sizes) == 1:
        yield runs
        return
    for hand in combinations(runs, sizes[0]):
        rest = tuple(sorted(set(runs).difference(hand)))
        yield from (hand + others for others in _deals(rest, sizes[1:]))
