"""Verdicts: the tests of a comparison read at a level. Who beats whom, the order, and what is too small to tell."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from expkit._core import tables
from expkit._core.errors import InputError
from expkit._stats import studentized_range
from expkit._stats.pvalues import SMALLEST_P
from expkit.compare.costs import ONE_INSTANCE, REPLICATED, BlockedCosts, Costs, Design
from expkit.compare.hypothesis import dispatch, rank_tests

# With no more instances than this, no rank test of a pair can reach the level 0.05.
_FEW_INSTANCES = 5


@dataclass(frozen=True, repr=False, eq=False)
class Verdicts:
    """What the words, tables and figures of a comparison rest on. Algorithms are positions in `costs.algorithms`."""

    costs: Costs
    method: dispatch.Method
    tests: dispatch.Tests
    # The corrected p-value of each of `tests.pairs`.
    adjusted: np.ndarray
    alpha: float
    # All algorithms of the table, which fix the colours.
    roster: tuple[str, ...]
    # Where several comparisons are corrected as one family of claims, how many pairs they hold together.
    joint_pairs: int | None = None

    @property
    def statistic(self) -> float:
        """Of the global test. With two algorithms that is the test of the pair."""
        return float(self.tests.overall.statistic)

    @property
    def pvalue(self) -> float:
        return max(float(self.tests.overall.pvalue), SMALLEST_P)

    @property
    def df(self) -> tuple[float, ...]:
        return self.tests.overall.df

    @property
    def test(self) -> str:
        """The name of the global test."""
        return self.tests.overall.name

    @property
    def effect_size(self) -> tuple[str, float] | None:
        """The name and value of the global effect, such as Kendall's W."""
        return self.tests.overall.effect

    @property
    def design(self) -> Design:
        return self.costs.design

    @property
    def question(self) -> dispatch.Question:
        """`"class"` if the verdict reaches beyond the instances that were run, else `"instances"`."""
        is_fixed = self.design == ONE_INSTANCE or dispatch.uses_replicates(self.costs, self.method)
        return "instances" if is_fixed else "class"

    @property
    def significant(self) -> np.ndarray:
        """For each tested pair, whether it differs."""
        return self.adjusted <= self.alpha

    @property
    def adjusted_matrix(self) -> np.ndarray:
        """The corrected p-values of each row's algorithm against each column's; NaN where there was no test."""
        matrix = np.full((len(self.costs.algorithms),) * 2, np.nan)
        a, b = self.tests.pairs.T
        matrix[a, b] = matrix[b, a] = self.adjusted
        return matrix

    @cached_property
    def beats(self) -> np.ndarray:
        """Whether each row's algorithm is significantly better than each column's."""
        beats = np.zeros((len(self.costs.algorithms),) * 2, dtype=bool)
        a, b = self.tests.pairs.T
        beats[a, b] = self.significant & (self.tests.pairwise.direction < 0)
        beats[b, a] = self.significant & (self.tests.pairwise.direction > 0)
        return beats

    @property
    def wins(self) -> np.ndarray:
        """On how many instances each row's algorithm is ahead of each column's."""
        return self.tests.head_to_head.wins if self.method.is_by_rank else self.costs.means.wins

    @property
    def meetings(self) -> np.ndarray:
        """For each row's and column's algorithm, how many instances their test saw."""
        return self.tests.head_to_head.costs.meetings

    @cached_property
    def order(self) -> np.ndarray:
        """The order of the tests, but with each algorithm behind those that beat it, and with a tested one first."""
        left = self.tests.order.tolist()
        order: list[int] = []
        beaten = self.beats.sum(axis=0)
        while left:
            unbeaten = [j for j in left if not beaten[j]] or left
            chosen = next((j for j in unbeaten if order or not self.is_untested[j]), unbeaten[0])
            order.append(chosen)
            left.remove(chosen)
            beaten = beaten - self.beats[chosen]
        return np.array(order)

    @property
    def ranked(self) -> list[str]:
        """The names, best first."""
        return [self.costs.algorithms[j] for j in self.order]

    @property
    def rivals(self) -> list[str]:
        """In the order in which they are chosen for a pair: the ranking, with the untested ones last."""
        return [self.costs.algorithms[j] for j in sorted(self.order, key=lambda j: self.is_untested[j])]

    def choose_pair(self, a: str | None, b: str | None) -> tuple[int, int]:
        """The positions of two algorithms. One that is not named is the first of the `rivals`."""
        names = self.rivals
        a = tables.choose("algorithm", next(name for name in names if name != b) if a is None else a, names)
        others = [name for name in names if name != a]
        b = tables.choose("rival", others[0] if b is None else b, others)
        return self.costs.algorithms.index(a), self.costs.algorithms.index(b)

    @cached_property
    def least_pvalues(self) -> np.ndarray:
        """For each pair, the least p-value that any outcome could have given at its size."""
        smallest = self.tests.pairwise.smallest
        if self.design != ONE_INSTANCE and self.tests.pairwise.drops_ties:
            smallest = 2 * 0.5 ** self.costs.meetings[*self.tests.pairs.T]  # Ties are an outcome, not a lack of size.
        return np.broadcast_to(np.minimum(smallest, 1), len(self.adjusted))

    @property
    def correction_factor(self) -> int:
        """By which the correction multiplies the least p-value."""
        if self.method.correction not in ("holm", "bonferroni"):
            return 1
        return self.joint_pairs or len(self.adjusted)

    @cached_property
    def is_too_small(self) -> np.ndarray:
        """For each pair, whether no outcome could have made it significant."""
        return (self.least_pvalues * self.correction_factor > self.alpha) & (self.adjusted > self.alpha)

    @cached_property
    def is_untested(self) -> np.ndarray:
        """For each algorithm, whether it ran too few instances for any of its pairs, while others ran enough."""
        # This follows the test, the correction and alpha. `Cells.sparse` decides which instances curves and means
        # share, which must not move with those, so it always asks what a corrected sign test needs at 0.05.
        untested = (self.costs.ran.sum(axis=0) < len(self.costs.instances)) & ~self.is_too_small.all()
        untested[self.tests.pairs[~self.is_too_small].ravel()] = False
        return untested

    @property
    def has_few_instances(self) -> bool:
        """Whether the verdicts on each instance say more than that on their class."""
        is_class = self.design == REPLICATED and self.question == "class"
        has_replicates = bool(self.costs.sizes.max(axis=1).min() > 1)
        is_small = len(self.costs.instances) <= _FEW_INSTANCES or bool(self.is_too_small.all())
        return is_class and has_replicates and is_small


def least_difference(result: Verdicts) -> tuple[str, float]:
    """The test that has one threshold for all pairs, and that minimal significant difference."""
    data, alpha = result.tests.data, result.alpha
    k = len(result.costs.algorithms)
    if isinstance(data, Costs) and not data.is_balanced:
        raise InputError("A minimal significant difference needs equally many runs of each algorithm.")
    if not result.method.is_by_rank:
        model = dispatch.linear_model(result.costs, result.method)
        error = np.sqrt(model.error_variance / model.sizes[0])
        return "Tukey", studentized_range.critical_value(alpha, k, model.df) * error
    if not result.costs.ran.all():
        raise InputError("A minimal significant difference needs every algorithm on every instance.")
    if isinstance(data, BlockedCosts) and data.runs == 1 and result.method.pair_test != "conover":
        return "Nemenyi", studentized_range.critical_value(alpha, k, np.inf) * rank_tests.mean_rank_error(data)
    variance, df = rank_tests.rank_error(data)
    critical = special.stdtrit(df, 1 - alpha / (k * (k - 1)))
    return "Conover with Bonferroni", float(critical * np.sqrt(2 * variance / (data.cost.size / k)))
