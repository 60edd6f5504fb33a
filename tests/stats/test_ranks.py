from itertools import combinations, product

import numpy as np
import pytest
from pytest import approx
from scipy import stats

from expkit._stats import ranks


def tied(shape, seed=1):
    return np.random.default_rng(seed).integers(5, size=shape).astype(float)


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (12, 2), (12, 7)])
def test_ranks_are_scipys(shape):
    values = np.where(tied(shape) == 4, np.inf, tied(shape))
    expected = stats.rankdata(values, axis=1)
    np.testing.assert_array_equal(ranks.ranked(values), expected)
    np.testing.assert_array_equal(ranks.settle(values, np.zeros(shape))[1], expected)


def test_rounding_noise_ties_and_a_hole_has_no_rank():
    equalised, found = ranks.settle(np.array([0.1 + 0.2, np.nan, 0.3, 0.1]), np.full(4, ranks.TOLERANCE))
    assert equalised[0] == equalised[2]
    np.testing.assert_array_equal(found, [2.5, np.nan, 2.5, 1])


def test_friedmans_statistic_is_scipys():
    values = tied((15, 4))
    expected = stats.friedmanchisquare(*values.T).statistic
    assert ranks.friedman_statistic(ranks.ranked(values)[..., None]) == approx(expected)
    assert ranks.friedman_statistic(np.full((5, 3, 1), 2.0)) == 0


def test_one_block_of_replicates_gives_kruskal_and_wallis():
    values = tied((3, 8))
    assert ranks.friedman_statistic(stats.rankdata(values).reshape(1, 3, 8)) == approx(stats.kruskal(*values).statistic)


def test_conovers_error_is_that_of_his_formula():
    found = ranks.ranked(tied((15, 4)))
    squares = (found**2).sum() - (found.sum(axis=0) ** 2).sum() / 15
    assert ranks.conover_error(found[..., None]) == approx((squares / 42, 42))
    assert ranks.conover_error(np.tile([1, 2.5, 2.5], (7, 1))[..., None])[0] == 0


def test_the_signed_rank_distribution_counts_all_signs():
    weights = (3, 3, 6, 8, 11, 11, 14)
    sums = np.array(list(product((0, 1), repeat=len(weights)))) @ weights
    assert ranks.signed_rank_cdf(weights) == approx(np.cumsum(np.bincount(sums)) / len(sums))


@pytest.mark.parametrize(("n", "m"), [(1, 1), (3, 7), (6, 6)])
def test_the_rank_sum_distribution_counts_all_splits(n, m):
    sums = [sum(chosen) - sum(range(n)) for chosen in combinations(range(n + m), n)]
    assert ranks.rank_sum_cdf(n, m) == approx(np.cumsum(np.bincount(sums)) / len(sums))


def test_the_normal_tails_are_scipys():
    x, y = np.random.default_rng(1).normal(size=(2, 20))
    tests = [stats.mannwhitneyu(x, y, alternative=side, method="asymptotic") for side in ("less", "greater")]
    assert ranks.normal_tails(tests[0].statistic - 200, 400 * 41 / 12) == approx([test.pvalue for test in tests])
