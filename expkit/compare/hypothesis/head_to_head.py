"""Algorithms two by two: wins, Vargha and Delaney's A12, its sign-flip test, and the choice of a pair's test."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np
from scipy import special

from expkit._stats.arrays import batches, ratio, ratio_or
from expkit._stats.intervals import wilson
from expkit._stats.pvalues import sided
from expkit._stats.ranks import EXACT_BELOW, flips_cdf
from expkit.compare.costs import Costs
from expkit.compare.hypothesis import ONE_PAIR, Pairs, PairTests, merged, rank_tests

# Instances whose magnitudes differ by more than this factor do not share a scale.
_ONE_SCALE = 10
# An exact sign-flip test tells so many sizes of d apart.
_FINEST = 1000
# On fewer, the variance of A12 is too rough an estimate for the normal quantile.
_MANY_INSTANCES = 30


@dataclass(frozen=True, eq=False)
class HeadToHead:
    """Arrays are of each row's algorithm against each column's. d is A12 - 1/2 on one instance; failures tie last."""

    costs: Costs

    @staticmethod
    def of(costs: Costs) -> "HeadToHead":
        return HeadToHead(costs) if costs.uncut is None else _AtOwnLimits(costs)

    @cached_property
    def is_even(self) -> np.ndarray:
        """Whether two algorithms have equally many runs on each instance, and none failed."""
        ran, sizes = self.costs.ran.astype(float), self.costs.sizes.astype(float)
        # Both terms are sums of squares or counts over the shared instances, and so zero only if all are.
        own = (sizes**2 + self.costs.failures).T @ ran
        return own + own.T - 2 * sizes.T @ sizes == 0

    @cached_property
    def wins(self) -> np.ndarray:
        """On how many instances the row is ahead: by the mean where a pair is even, and else by A12."""
        if self.is_even.all():
            return self.costs.means.wins
        sums = self._sums[0]
        return np.where(self.is_even, self.costs.means.wins, sums[..., 2] + sums[..., 3].T).astype(int)

    @cached_property
    def a12(self) -> np.ndarray:
        """P(the row is smaller) + P(a tie) / 2 as a mean over instances, stacked on the variance of that mean."""
        if len(self.costs.instances) == 1:  # DeLong's variance: the spread of each run's own share, from both sides.
            share, parts = rank_tests.placements(self.costs)
            return np.array([share, parts + parts.T])
        sums = self._sums[0]
        n = self.costs.meetings
        total, squares = sums[..., 0] - sums[..., 0].T, sums[..., 1] + sums[..., 1].T
        spread = squares - ratio_or(total**2, n, 0)
        variance = ratio_or(np.where(spread > 1e-12 * squares, spread, 0), n * (n - 1), 0)
        return np.array([0.5 + ratio_or(total, n), variance])

    def a12_interval(self, alpha: float) -> np.ndarray:
        """A12, stacked on its lower and its upper bound.

        The interval is Wilson's, for as many trials as would give this variance, and at least the independent units.
        Unlike a bootstrap it has width at 0 and 1.
        """
        share, variance = self.a12
        if len(self.costs.instances) == 1:
            units = np.minimum.outer(self.costs.sizes[0], self.costs.sizes[0])
            df = np.array(np.inf)
        else:
            units = np.maximum(self.costs.meetings, 1)
            df = np.where(self.is_even & (units >= _MANY_INSTANCES), np.inf, np.maximum(units - 1, 1))
        trials = np.where(variance > 1e-20, ratio(share * (1 - share), variance), units)
        return np.array([share, *wilson(share, np.maximum(trials, units), alpha, df)])

    def edges(self, a: int, b: int) -> np.ndarray:
        """Of one pair, d on each instance; NaN where one did not run."""
        pair = self.costs.of_pair(a, b)
        n, m = pair.sizes.T
        return 0.5 - ratio_or(pair.total(pair.ranks)[:, 0] - n * (n + 1) / 2, n * m)

    @cached_property
    def _sums(self) -> tuple[np.ndarray, np.ndarray]:
        from expkit.compare._kernels import edge_sums

        costs = self.costs
        kept = min(EXACT_BELOW, len(costs.instances))
        return edge_sums(costs.algorithm, costs.cost, costs.instance_starts, costs.has_equal_runs, costs.shape[1], kept)

    def test(self, pairs: Pairs) -> PairTests:
        """For each pair, the test that holds its level on that pair's data. No third algorithm has a say."""
        if len(self.costs.instances) == 1:
            return _on_one_instance(self.costs, pairs)
        means = self.costs.means
        is_even = self.is_even[pairs[:, 0], pairs[:, 1]]
        is_relative = np.zeros(len(pairs), dtype=bool)
        if not self.costs.is_transformed:
            is_relative[is_even] = self._differ_in_scale(pairs[is_even])
        parts = [
            (is_even & ~is_relative, lambda own: rank_tests.signed_rank(means, own)),
            (is_relative, lambda own: rank_tests.signed_rank(means, own, relative=True)),
            (~is_even, self._sign_flips),
        ]
        return merged(pairs, parts)

    def wilcoxon(self, pairs: Pairs) -> PairTests:
        """The textbook test. Where a failed run has no value to count with, more failures are the largest loss."""
        costs = self.costs
        lost = ratio_or(costs.sizes - costs.counted_sizes, costs.sizes) if costs.failed.any() else None
        return rank_tests.signed_rank(costs.means, pairs, lost=lost)

    def _differ_in_scale(self, pairs: Pairs) -> np.ndarray:
        means = np.ascontiguousarray(self.costs.means.table.T)
        found = np.zeros(len(pairs), dtype=bool)
        if np.fmax.reduce(abs(means), axis=None) <= _ONE_SCALE * np.fmin.reduce(abs(means), axis=None):
            return found
        for rows in batches(len(pairs), means.shape[1]):
            a, b = means[pairs[rows].T]
            sizes = abs(a) + abs(b)
            sizes[sizes == 0] = np.nan
            small = np.fmin.reduce(sizes, axis=1)
            # Values that scatter about zero come close to it by chance, which is no smaller scale.
            if (straddles := (a * b < 0).any(axis=1)).any():
                small[straddles] = np.nanmedian(sizes[straddles], axis=1)
            found[rows] = np.fmax.reduce(sizes, axis=1) > _ONE_SCALE * small
        return found

    def _sign_flips(self, pairs: Pairs) -> PairTests:
        """The statistic is the mean of d."""
        sums, edges = self._sums
        first, second = np.sort(pairs, axis=1).T
        total, squares, won, lost, relabelled, lopsided = sums[first, second].T
        total = np.where(abs(total) < 1e-12, 0, total)
        n = (won + lost).astype(int)
        pvalues = 2 * special.ndtr(-abs(ratio(total, np.sqrt(squares))))
        is_exact = n < EXACT_BELOW
        for i in np.flatnonzero(is_exact):
            pvalues[i] = self._exact(edges[first[i], second[i], : n[i]], first[i], second[i])
        # Where every d is 1/2 in size, as with single runs, the flips are a sign test.
        is_signs = squares == n / 4
        signs = sided(special.bdtr(won, n, 0.5), special.bdtr(lost, n, 0.5), "two-sided")
        pvalues = np.where(is_signs, signs, pvalues)
        # Ties among unequal runs skew d, which flips take as symmetric. Relabelling the runs knows that skew.
        by_labels = 2 * special.ndtr(-abs(ratio(total, np.sqrt(relabelled))))
        pvalues = np.where(lopsided > 0, np.maximum(pvalues, by_labels), pvalues)
        mean = ratio_or(total, self.costs.meetings[first, second], 0) * np.where(pairs[:, 0] == first, 1, -1) + 0.0
        method = rank_tests.method_of(is_exact | is_signs, "normal approximation")
        return PairTests("sign-flip test of A12", mean, pvalues, -mean, method, np.minimum(1, 2 * 0.5**n))

    def _exact(self, edges: np.ndarray, a: int, b: int) -> float:
        """Each d is a whole number of half meetings of runs, so the flips can be counted."""
        if not len(edges):
            return 1.0
        meetings = set((self.costs.sizes[:, a] * self.costs.sizes[:, b]).tolist()) - {0}
        weights = np.rint(abs(edges) * min(2 * math.lcm(*meetings), 10**12)).astype(np.int64)
        weights //= np.gcd.reduce(weights)
        if weights.max() > _FINEST:
            weights = np.maximum(1, np.rint(weights * (_FINEST / weights.max()))).astype(np.int64)
        lesser = min(weights[edges > 0].sum(), weights[edges < 0].sum())
        return min(1.0, 2 * flips_cdf(weights.tolist())[lesser])


class _AtOwnLimits(HeadToHead):
    """Where the algorithms had different time limits: each pair is cut to its own, and not to a third one's."""

    @cached_property
    def _each(self) -> dict[tuple[int, int], HeadToHead]:
        return {pair: self._alone(*pair) for pair in combinations(range(self.costs.shape[1]), 2)}

    def _alone(self, a: int, b: int) -> HeadToHead:
        return HeadToHead((self.costs.uncut or self.costs).of_pair(a, b).at_common_limits())

    def _gathered(self, table: Callable[[HeadToHead], np.ndarray]) -> np.ndarray:
        found = table(HeadToHead(self.costs)).copy()
        for (a, b), two in self._each.items():
            found[..., [a, b], [b, a]] = table(two)[..., [0, 1], [1, 0]]
        return found

    @cached_property
    def is_even(self) -> np.ndarray:
        return self._gathered(lambda two: two.is_even)

    @cached_property
    def wins(self) -> np.ndarray:
        return self._gathered(lambda two: two.wins)

    @cached_property
    def a12(self) -> np.ndarray:
        return self._gathered(lambda two: two.a12)

    def edges(self, a: int, b: int) -> np.ndarray:
        return self._alone(a, b).edges(0, 1)

    def test(self, pairs: Pairs) -> PairTests:
        def alone(own: Pairs) -> PairTests:
            return self._alone(*own[0]).test(ONE_PAIR)

        return merged(pairs, ((np.arange(len(pairs)) == row, alone) for row in range(len(pairs))))


def _on_one_instance(costs: Costs, pairs: Pairs) -> PairTests:
    """Mann-Whitney holds its level under unequal spread only with about equal runs. Brunner-Munzel does otherwise."""
    is_unequal = rank_tests.are_unequal(costs.sizes[0][pairs]) & (costs.sizes[0][pairs].min(axis=1) > 1)

    def brunner_munzel(own: Pairs) -> PairTests:
        test, plain = rank_tests.brunner_munzel(costs, own), rank_tests.mann_whitney(costs, own)
        # Its variance is an estimate, which few runs, ties or a clean split make too small.
        has_ties = np.array(
            [len(np.unique(both := np.r_[*(costs.samples[j] for j in pair)])) < len(both) for pair in own]
        )
        is_shaky = (costs.sizes[0][own].min(axis=1) < 10) | has_ties | np.isinf(test.statistic)
        pvalues = np.maximum(test.pvalue, np.where(is_shaky, plain.pvalue, plain.smallest))
        return replace(test, pvalue=pvalues, smallest=plain.smallest)

    return merged(pairs, [(~is_unequal, lambda own: rank_tests.mann_whitney(costs, own)), (is_unequal, brunner_munzel)])
