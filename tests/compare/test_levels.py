"""Seeded simulations: how often each test rejects a true null hypothesis, and how often intervals cover."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from expkit import compare
from expkit.compare.comparison import compare_costs
from tests.support.comparing import runs_of

REPEATS = 400
# A test at the level 0.1 rejects this often, in all but 1 of 1,000 such simulations.
ALPHA = 0.1
FEWEST, MOST = stats.binom.interval(0.999, REPEATS, ALPHA)
SINGLE, ONE_RUN, REPLICATED = (1, 3, 12), (16, 3, 1), (8, 3, 5)


def rejections(shape, interaction=0.0, **options):
    """Of the global test, and of any pair."""
    rng, found = np.random.default_rng(4), []
    # Reading a table would take most of the time, so one is read and then only its costs are drawn anew.
    first = compare.analyze(runs_of(np.indices(shape).sum(axis=0)), alpha=ALPHA, permutations=299, rng=rng, **options)
    runs = first.costs
    for _ in range(REPEATS):
        noise = rng.normal(size=shape) + rng.normal(0, 5, (shape[0], 1, 1))
        cost = (noise + rng.normal(0, interaction, (*shape[:2], 1)))[runs.instance, runs.algorithm, runs.run - 1]
        costs = replace(runs, cost=cost, scale=abs(cost), counted=cost).settled()
        result = compare_costs(costs, first.method, ALPHA, first.roster)
        found.append((result.pvalue <= ALPHA, bool(result.beats.any())))
    return np.sum(found, axis=0)


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        *(
            (shape, {"family": family, "question": "instances"})
            for shape in (SINGLE, ONE_RUN, REPLICATED)
            for family in ("rank", "parametric", "permutation")
        ),
        (SINGLE, {"pair_test": "conover"}),
        (ONE_RUN, {"pair_test": "conover"}),
        (ONE_RUN, {"correction": "nemenyi"}),
        (ONE_RUN, {"family": "parametric", "correction": "tukey"}),
        (ONE_RUN, {"control": "a", "correction": "bonferroni"}),
    ],
    ids=str,
)
def test_levels_hold(shape, options):
    overall, any_pair = rejections(shape, **options)
    assert FEWEST <= overall <= MOST
    assert FEWEST / 2 <= any_pair <= MOST


@pytest.mark.parametrize(("shape", "options"), [(SINGLE, {"family": "ks"}), (ONE_RUN, {"pair_test": "sign"})], ids=str)
def test_discrete_tests_are_cautious(shape, options):
    assert all(0 < each <= MOST for each in rejections(shape, **options))


def test_only_the_class_question_survives_an_interaction():
    assert max(rejections(REPLICATED, interaction=1)) <= MOST
    assert min(rejections(REPLICATED, interaction=1, question="instances")) > 2 * MOST


def test_a_fitted_distribution_keeps_the_level():
    rng = np.random.default_rng(5)
    pvalues = [compare.goodness_of_fit(rng.normal(size=25), resamples=99, rng=rng).pvalue for _ in range(REPEATS)]
    assert FEWEST <= (np.array(pvalues) <= ALPHA).sum() <= MOST


@pytest.mark.parametrize("paired", [False, True])
def test_intervals_of_effects_cover(paired):
    rng, shift, misses = np.random.default_rng(6), 0.7, 0
    a12 = stats.norm.cdf(shift / np.sqrt(2))
    truth = {"mean difference": -shift, "Hodges-Lehmann shift": -shift, "A12": a12}
    truth |= {"paired d": -shift / np.sqrt(2)} if paired else {"Cohen's d": -shift}
    for _ in range(REPEATS):
        x, y = rng.normal([[0], [shift]], 1, (2, 40))
        table = (
            compare.effect_sizes(x, y, paired=paired, alpha=ALPHA, resamples=300, rng=rng).to_frame().loc[list(truth)]
        )
        misses += ((table["low"] > list(truth.values())) | (table["high"] < list(truth.values()))).to_numpy()
    assert FEWEST <= misses.min() <= misses.max() <= MOST
