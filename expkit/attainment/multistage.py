"""Several permutation tests at one overall level: order by order, or pair by pair."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import pandas as pd

from expkit._core import tables
from expkit._core.arguments import Seed, check_alpha
from expkit._core.errors import InputError
from expkit._core.result import Result
from expkit._core.text import count, listing
from expkit._stats.multitest import adjust
from expkit.attainment.difference import points_of
from expkit.attainment.empirical import EAF
from expkit.attainment.permutation import PermutationTest, as_eaf, permutation_test

_ORDERS = (1, 2)


@dataclass(frozen=True, repr=False, eq=False)
class MultistageTest(Result):
    """Made by `multistage_test`."""

    # The tests that were run, each at its share of alpha.
    stages: tuple[PermutationTest, ...]
    alpha: float
    probability_columns = ("statistic", "pvalue", "critical value")

    @property
    def rejected_order(self) -> int | None:
        """The order at which the algorithms were found to differ, if any."""
        return self.stages[-1].order if self.stages[-1].winners else None

    def _at_level(self, alpha: float) -> "MultistageTest":
        """The procedure at a higher level; or at any, if both stages were run."""
        stages = [stage.at_level(alpha / len(_ORDERS)) for stage in self.stages]
        return MultistageTest(tuple(stages[:1] if stages[0].winners else stages), alpha)

    @property
    def summary(self) -> str:
        last = self.stages[-1]
        if self.rejected_order is None:
            return (
                f"Neither order shows a difference between {last.a} and {last.b} at the overall level {self.alpha:g}: "
                f"the largest is {points_of(last.statistic)} ({last._eaf._space.context})."
            )
        stage = "Order 1 decides" if self.rejected_order == 1 else "Order 1 shows no difference, but order 2 does"
        return f"{stage}. {last.summary}"

    @property
    def caveats(self) -> tuple[str, ...]:
        return _all_caveats(self.stages)

    def to_frame(self) -> pd.DataFrame:
        return pd.concat([stage.to_frame().assign(alpha=stage.alpha) for stage in self.stages], ignore_index=True)


@dataclass(frozen=True, repr=False, eq=False)
class PairwiseTests(Result):
    """Made by `pairwise_tests`."""

    tests: tuple[PermutationTest, ...]
    alpha: float
    probability_columns = ("statistic", "pvalue", "adjusted pvalue")

    def at_level(self, alpha: float) -> "PairwiseTests":
        """The same tests read at another overall level."""
        check_alpha(alpha)
        return replace(self, alpha=alpha)

    @property
    def summary(self) -> str:
        frame = self.to_frame()
        largest = frame.loc[frame["statistic"].idxmax()]
        context = self.tests[int(frame["statistic"].argmax())]._eaf._space.context
        return (
            f"A difference is significant for {(frame['adjusted pvalue'] <= self.alpha).sum()} of "
            f"{count(len(frame), 'pair')}, at the overall level {self.alpha:g} with Holm's correction; the largest is "
            f"{points_of(largest['statistic'])}, between {largest['a']} and {largest['b']} "
            f"({context})."
        )

    @property
    def caveats(self) -> tuple[str, ...]:
        caveats = _all_caveats([test.at_level(self.alpha / len(self.tests)) for test in self.tests], most=6)
        if len({test._eaf._space.scope for test in self.tests}) > 1:
            return ("Budgets differ, so each pair is tested up to the one that it had in common.", *caveats)
        return caveats

    def _levels(self) -> np.ndarray:
        """For each pair, the level that Holm's procedure gives it. One that it does not reject has the strictest."""
        pvalues = np.array([test.pvalue for test in self.tests])
        remaining = np.empty(len(pvalues))
        remaining[np.argsort(pvalues, kind="stable")] = np.arange(len(pvalues), 0, -1)
        return self.alpha / np.where(adjust(pvalues) <= self.alpha, remaining, len(pvalues))

    def to_frame(self) -> pd.DataFrame:
        """A row for each pair. Who is ahead is judged at the level that Holm's procedure gave the pair."""
        adjusted, rows = adjust(np.array([test.pvalue for test in self.tests])), []
        for test, level, pvalue in zip(self.tests, self._levels(), adjusted, strict=True):
            winners = list(test.at_level(level).winners) if pvalue <= self.alpha else []
            ahead = "each somewhere" if len(winners) == 2 else "".join(winners) or "neither"
            rows.append((test.a, test.b, test.statistic, test.pvalue, pvalue, ahead))
        return pd.DataFrame(rows, columns=["a", "b", "statistic", "pvalue", "adjusted pvalue", "significantly ahead"])


def multistage_test(
    fronts: pd.DataFrame | EAF,
    a: str | None = None,
    b: str | None = None,
    *,
    permutations: int = 10_000,
    alpha: float = 0.05,
    rng: Seed = None,
    instance: str | None = None,
    objectives: Sequence[str] | None = None,
    maximize: tables.Maximize = None,
) -> MultistageTest:
    """Test order 1 and then order 2, each at alpha / 2, and stop at the first rejection."""
    result, generator = as_eaf(fronts, instance, objectives, maximize), np.random.default_rng(rng)
    check_alpha(alpha)
    stages = []
    for order in _ORDERS:
        level = alpha / len(_ORDERS)
        stages.append(
            permutation_test(result, a, b, order=order, permutations=permutations, alpha=level, rng=generator)
        )
        if stages[-1].winners:
            break
    return MultistageTest(tuple(stages), alpha)


def pairwise_tests(
    fronts: pd.DataFrame | EAF,
    *,
    algorithms: Sequence[str] | None = None,
    order: int = 1,
    permutations: int = 10_000,
    alpha: float = 0.05,
    rng: Seed = None,
    instance: str | None = None,
    objectives: Sequence[str] | None = None,
    maximize: tables.Maximize = None,
) -> PairwiseTests:
    """Two-sided permutation tests of all pairs of `algorithms`, with Holm's correction.

    With a whole number for `rng`, each pair gets the p-value that `permutation_test` gives it alone.
    """
    result = as_eaf(fronts, instance, objectives, maximize)
    chosen = result._some(algorithms)
    if len(chosen) < 2:
        raise InputError(f"Pairs take at least two algorithms, but there is only {listing(chosen)}.")
    tests = (
        permutation_test(result, a, b, order=order, permutations=permutations, alpha=alpha, rng=rng)
        for a, b in combinations(chosen, 2)
    )
    return PairwiseTests(tuple(tests), alpha)


def _all_caveats(tests: Sequence[PermutationTest], most: int | None = None) -> tuple[str, ...]:
    caveats = list(dict.fromkeys(caveat for test in tests for caveat in test.caveats))
    if most and len(caveats) > most:
        return (*caveats[:most], f"The single tests, in .tests, have {count(len(caveats) - most, 'more caveat')}.")
    return tuple(caveats)
