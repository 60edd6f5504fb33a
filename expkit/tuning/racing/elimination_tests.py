"""The tests by which a race drops candidates (Birattari et al. 2010): Friedman and Conover, Wilcoxon, paired t.

They follow irace in ties, dominance and the size of the family, where SciPy's do not, and are fast enough to run after
every block.
"""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

import numpy as np
from scipy import special

from expkit._core.arguments import check_alpha, one_of, whole
from expkit._stats.intervals import t_critical
from expkit._stats.multitest import adjust
from expkit._stats.ranks import EXACT_BELOW, conover_error, friedman_statistic, normal_tails, ranked, signed_rank_cdf
from expkit.tuning._cost_scale import race_values

RaceTest = Literal["friedman", "t", "t-holm", "t-bonferroni"]
TESTS: tuple[RaceTest, ...] = get_args(RaceTest)
# After a block, a candidate is still in, or has left: by the test, as too slow, or for a missing run.
Fate = Literal["in", "test", "slow", "missing"]
# Means that differ by less than this share of the costs differ by rounding.
_ROUNDING = 1e-13


class Verdict(NamedTuple):
    """The arrays have an entry for each candidate. What the test does not have is NaN."""

    test: RaceTest | Literal["none", "wilcoxon", "dominance"]
    # Rank sums, or means with a t-test.
    scores: np.ndarray
    best: int
    worse: np.ndarray
    statistic: float = math.nan
    pvalue: float = math.nan
    critical_difference: float = math.nan
    # Of each t-test against the best, adjusted.
    pvalues: np.ndarray | None = None

    @property
    def order(self) -> np.ndarray:
        return np.lexsort((self.scores, np.arange(len(self.scores)) != self.best))


class Dismissal(NamedTuple):
    fate: Fate
    reason: str


class Stage(NamedTuple):
    """A block of a race and what followed from it. Candidates are places in the race's list of names."""

    block: str
    alive: np.ndarray
    # Its `worse` are those that leave, which in an elitist race are not all that the test found worse.
    verdict: Verdict
    runs: int
    # Those that leave for another cause than the test.
    dismissed: dict[int, Dismissal]

    def fate(self, place: int) -> Fate:
        """Of the candidate at this place in `alive`."""
        if dismissal := self.dismissed.get(self.alive[place]):
            return dismissal.fate
        return "test" if self.verdict.worse[place] else "in"


@dataclass(frozen=True)
class EliminationRule:
    """When a race tests, and how."""

    test: RaceTest = "friedman"
    alpha: float = 0.05
    first_test: int = 5
    each_test: int = 1

    def __post_init__(self) -> None:
        object.__setattr__(self, "test", one_of("test", self.test, TESTS))
        check_alpha(self.alpha)
        whole("first_test", self.first_test, 2)
        whole("each_test", self.each_test)

    @property
    def by_rank(self) -> bool:
        return self.test == "friedman"

    def next_test(self, blocks: int) -> int:
        """After how many blocks the first test comes that has more than `blocks`."""
        return self.first_test + max((blocks - self.first_test) // self.each_test + 1, 0) * self.each_test

    def standings(self, costs: np.ndarray, ranks: np.ndarray | None) -> Verdict:
        """The scores without a test. `ranks` are `ranked(costs)`, and None under a t-test."""
        scores = race_values(costs).mean(axis=0) if ranks is None else ranks.sum(axis=0)
        return Verdict("none", scores, int(scores.argmin()), np.zeros(len(scores), bool))

    def judge(self, costs: np.ndarray, ranks: np.ndarray | None = None) -> Verdict:
        """Test if it is time to. `costs` has a row for each block; smaller is better, and a failed run is infinite."""
        blocks, alive = costs.shape
        if self.by_rank and ranks is None:
            ranks = ranked(costs)
        verdict = self.standings(costs, ranks)
        if alive < 2 or self.next_test(blocks - 1) != blocks:
            return verdict
        if ranks is None:
            return _t_tests(race_values(costs), verdict._replace(test=self.test), self.alpha)
        return _friedman(ranks, verdict, self.alpha) if alive > 2 else _wilcoxon(costs, verdict, self.alpha)


def _friedman(ranks: np.ndarray, verdict: Verdict, alpha: float) -> Verdict:
    """Then Conover's comparisons with the best."""
    blocks, alive = ranks.shape
    sums = verdict.scores
    statistic = friedman_statistic(ranks[..., None])
    verdict = verdict._replace(test="friedman", statistic=statistic, pvalue=special.chdtrc(alive - 1, statistic))
    if verdict.pvalue >= alpha:
        return verdict
    variance, df = conover_error(ranks[..., None])
    difference = float(t_critical(alpha, df)) * math.sqrt(2 * blocks * variance)
    return verdict._replace(critical_difference=difference, worse=sums - sums.min() > difference)


def _wilcoxon(costs: np.ndarray, verdict: Verdict, alpha: float) -> Verdict:
    first, second = costs.T
    differences = first[first != second] - second[first != second]
    n = len(differences)
    behind = differences > 0
    if not behind.any() or behind.all():
        best = int(behind.any())
        return verdict._replace(test="dominance", best=best, worse=np.arange(2) != best, pvalue=0.0)
    ranks = ranked(np.abs(differences)[None])[0]
    statistic = ranks[behind].sum()
    centre = n * (n + 1) / 4
    variance = ranks @ ranks / 4
    if n == len(costs) < EXACT_BELOW and len(np.unique(ranks)) == n:
        tail = signed_rank_cdf(tuple(range(1, n + 1)))[int(min(statistic, 2 * centre - statistic))]
    else:
        tail = min(normal_tails(statistic - centre, variance))
    # Not by the median of the Walsh averages, which many ties make 0 whichever candidate the test favours.
    best = int(statistic > centre)
    pvalue = min(2 * tail, 1.0)
    worse = (np.arange(2) != best) & (pvalue < alpha)
    return verdict._replace(test="wilcoxon", best=best, worse=worse, statistic=statistic, pvalue=pvalue)


def _t_tests(costs: np.ndarray, verdict: Verdict, alpha: float) -> Verdict:
    """Paired, against the best. The verdict's statistic and p-value are those of the clearest loser."""
    blocks = len(costs)
    # Scaled, so that the squares of neither huge nor tiny costs leave the range of a float.
    sizes = np.maximum(np.abs(costs).max(axis=0), np.abs(costs[:, verdict.best]).max())
    differences = (costs - costs[:, [verdict.best]]) / np.where(sizes > 0, sizes, 1)
    means = differences.mean(axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        statistics = np.where(means > _ROUNDING, means * math.sqrt(blocks) / differences.std(axis=0, ddof=1), 0)
    # One that is nowhere better goes without a test. Else its worst run would save it, by raising the variance.
    pvalues = np.where((statistics > 0) & (differences.min(axis=0) >= 0), 0, 2 * special.stdtr(blocks - 1, -statistics))
    # As in irace, the family has a member for each candidate, the best included.
    if verdict.test != "t":
        pvalues = adjust(pvalues, "holm" if verdict.test == "t-holm" else "bonferroni")
    return verdict._replace(worse=pvalues < alpha, statistic=statistics.max(), pvalue=pvalues.min(), pvalues=pvalues)
