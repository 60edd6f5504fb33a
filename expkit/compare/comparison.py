"""`Comparison`: the ranking, the pairs and the groups of algorithms on one set of instances, and further questions."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from expkit._core.arguments import Seed, check_alpha
from expkit._core.errors import InputError
from expkit._core.result import Result
from expkit._stats.pvalues import SMALLEST_P
from expkit.compare import _text
from expkit.compare.costs import ONE_INSTANCE, Costs
from expkit.compare.effect_size import EffectSizes, effects_of_pair
from expkit.compare.hypothesis import anova_tukey, dispatch
from expkit.compare.planning.severity import Severity, severity
from expkit.compare.results_table import ResultsTable, results_table
from expkit.compare.verdicts import Verdicts, least_difference


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Verdicts, Result):
    """Made by `analyze`."""

    probability_columns = ("mean rank", "pvalue", "adjusted pvalue", "a12", "a12 low", "a12 high")

    @property
    def description(self) -> str:
        """The design that was found, the question that is answered, and the tests."""
        return _text.description(self)

    @cached_property
    def summary(self) -> str:
        return _text.summary(self, corrected_together(self.per_instance) if self.has_few_instances else {})

    @cached_property
    def caveats(self) -> tuple[str, ...]:
        doubted: list[str] = []
        if self.method.family == "parametric":
            with suppress(InputError):  # Holes may leave no model to check.
                doubted = self.at_level(0.01).assumptions().doubted
        return _text.caveats(self, doubted)

    @property
    def ranking(self) -> pd.DataFrame:
        """Best first: by mean rank in the rank and ks families, else by mean. Each instance weighs the same.

        No algorithm stands above one that beats it, unless they beat each other in a circle. Means and medians are of
        the instances on which all have a valid run; an algorithm with very few instances gets none.
        """
        costs, beats = self.costs, self.beats
        values = costs.numbers.samples if self.design == ONE_INSTANCE else costs.shared_means.T
        columns = {
            "mean rank": self.tests.mean_ranks,
            "mean": self.tests.means * costs.sign + 0.0,
            "median": np.array([np.median(each) if len(each) else np.nan for each in values]) * costs.sign + 0.0,
            "runs": costs.sizes.sum(axis=0),
        }
        if not costs.ran.all():
            columns["instances"] = costs.ran.sum(axis=0)
        if costs.failed.any():
            columns["failed"] = costs.failures.sum(axis=0)
        if self.method.control is None:
            columns |= {"beats": beats.sum(axis=1), "beaten": beats.sum(axis=0)}
        else:
            control = costs.algorithms.index(self.method.control)
            cases = [np.arange(len(beats)) == control, beats[:, control], beats[control]]
            columns["against control"] = np.select(cases, ["control", "better", "worse"], "undecided")
        return pd.DataFrame(columns, index=pd.Index(costs.algorithms, name="algorithm")).iloc[self.order]

    @property
    def pairs(self) -> pd.DataFrame:
        """A row for each tested pair. `a` is ahead by mean rank or mean, or the control, and differences are a less b.

        Only Tukey's intervals are corrected for the number of pairs.
        """
        tests = self.tests
        names = np.array(self.costs.algorithms, dtype=object)
        a, b = tests.pairs.T
        difference = tests.differences.mean * self.costs.sign + 0.0
        margin = tests.differences.margin(self.alpha)
        columns = {"a": names[a], "b": names[b], "difference": difference}
        columns |= {"low": difference - margin, "high": difference + margin}
        columns["a12"], columns["a12 low"], columns["a12 high"] = tests.head_to_head.a12_interval(self.alpha)[:, a, b]
        if self.design != ONE_INSTANCE:
            won, lost = self.wins[a, b], self.wins[b, a]
            columns |= {"wins": won, "ties": self.meetings[a, b] - won - lost, "losses": lost}
        columns |= {"statistic": tests.pairwise.statistic, "pvalue": np.maximum(tests.pairwise.pvalue, SMALLEST_P)}
        columns |= {"adjusted pvalue": self.adjusted, "significant": self.significant}
        columns["better"] = np.select([self.beats[a, b], self.beats[b, a]], [names[a], names[b]], "neither")
        columns["test"] = tests.pairwise.name if tests.pairwise.names is None else tests.pairwise.names
        return pd.DataFrame(columns)

    @property
    def best(self) -> list[str]:
        """The first algorithm, and those that it does not beat significantly."""
        return [self.costs.algorithms[j] for j in self.order if not self.beats[self.order[0], j]]

    @cached_property
    def groups(self) -> list[list[str]]:
        """Sets of algorithms without a significant pair, which together hold every tested pair that is not."""
        names = self.ranked
        is_alike = self.adjusted_matrix[np.ix_(self.order, self.order)] > self.alpha
        np.fill_diagonal(is_alike, True)
        if self.method.control is None:
            cover = _clique_cover(is_alike)
        else:
            cover = [np.flatnonzero(is_alike[names.index(self.method.control)])]
        return [[names[j] for j in members] for members in cover if len(members) > 1]

    @cached_property
    def per_instance(self) -> dict[str, "Comparison"]:
        """The same comparison on each instance alone, not corrected for their number."""
        return _compare_each_instance(self)

    @property
    def minimal_significant_difference(self) -> float:
        """Of means by Tukey; in the rank family, of mean ranks by Nemenyi, or by Conover with Bonferroni."""
        return least_difference(self)[1]

    def at_level(self, alpha: float) -> "Comparison":
        """The same tests, read at another level."""
        check_alpha(alpha)
        return replace(self, alpha=alpha)

    def assumptions(self) -> anova_tukey.Assumptions:
        """Checks of the residuals of this design's linear model."""
        return anova_tukey.check_assumptions(dispatch.linear_model(self.costs, self.method), self.costs, self.alpha)

    def effect_sizes(self, a: str | None = None, b: str | None = None, *, rng: Seed = None) -> EffectSizes:
        """Of one pair, by default the first two. With several instances, those are what is resampled."""
        return effects_of_pair(self, *self.choose_pair(a, b), rng)

    def severity(self, a: str | None = None, b: str | None = None, *, relevant: float | None = None) -> Severity:
        """How well the data support each size of the lead of `a` over `b` in the mean."""
        pairs = np.array([self.choose_pair(a, b)])
        lead = anova_tukey.differences(dispatch.numbers_of(self.costs, self.method), pairs)
        if not (df := float(lead.df[0])):
            raise InputError(
                "With one run each, or none that is valid, a difference has no standard error, and so no severity."
            )
        return severity(-lead.mean[0], lead.standard_error[0], df=df, alpha=self.alpha, relevant=relevant)

    def results_table(self) -> ResultsTable:
        """Instances by algorithms, with the best and its ties marked, for a paper."""
        return results_table(self)

    def to_frame(self) -> pd.DataFrame:
        return self.ranking

    def _preamble(self) -> dict[str, str]:
        return {"note": self.description}


def compare_costs(costs: Costs, method: dispatch.Method, alpha: float, roster: tuple[str, ...]) -> Comparison:
    tests = dispatch.run_tests(costs, method)
    return Comparison(costs, method, tests, method.adjust(tests.pairwise.pvalue), alpha, roster)


def corrected_together(results: dict[str, Comparison]) -> dict[str, Comparison]:
    """Comparisons of slices or instances, with all their pairs as one family of claims."""
    if len(results) < 2:
        return results
    pvalues = [each.tests.pairwise.pvalue for each in results.values()]
    adjusted = next(iter(results.values())).method.adjust(np.concatenate(pvalues), comparisons=len(results))
    parts = np.split(adjusted, np.cumsum(list(map(len, pvalues)))[:-1])
    return {
        name: replace(results[name], adjusted=part, joint_pairs=len(adjusted))
        for name, part in zip(results, parts, strict=True)
    }


def _compare_each_instance(whole: Verdicts) -> dict[str, Comparison]:
    method = whole.method.for_one_instance()
    found = {}
    for i, name in enumerate(whole.costs.instances):
        costs = whole.costs.of_instance(i)
        if method.control in (None, *costs.algorithms):
            with suppress(InputError):  # A test of means finds none where all runs of an algorithm failed.
                found[name] = compare_costs(costs, method, whole.alpha, whole.roster)
    return found


def _clique_cover(is_alike: np.ndarray) -> list[np.ndarray]:
    """Maximal cliques that cover all edges, grown from the widest uncovered pair. All cliques could be too many."""
    uncovered = np.triu(is_alike, 1)
    cliques = []
    for first in range(len(is_alike)):
        while uncovered[first].any():
            last = np.flatnonzero(uncovered[first])[-1]
            fits = is_alike[first] & is_alike[last]
            members = []
            for candidate in np.roll(np.arange(len(is_alike)), -first):
                if fits[candidate]:
                    members.append(candidate)
                    fits &= is_alike[candidate]
            uncovered[np.ix_(members, members)] = False
            cliques.append(np.sort(members))
    return sorted(cliques, key=lambda members: (members[0], members[-1]))
