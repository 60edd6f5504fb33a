"""The result of comparing algorithms on one set of instances."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import special

from expkit._core import tables
from expkit._core.arguments import Seed, check_alpha
from expkit._core.errors import InputError
from expkit._core.result import Result
from expkit._stats import studentized_range
from expkit._stats.multitest import adjust
from expkit._stats.pvalues import SMALLEST_P
from expkit.compare import _caveats, _text
from expkit.compare.costs import Blocks, Costs
from expkit.compare.effect_size import Dominance, EffectSizes, dominance, effect_table, median_shift
from expkit.compare.hypothesis import anova_tukey, dispatch, rank_tests
from expkit.compare.hypothesis.assumptions import Assumptions
from expkit.compare.hypothesis.outcomes import ONE_PAIR
from expkit.compare.planning.severity import Severity, severity
from expkit.compare.results_table import ResultsTable, results_table

# With no more instances than this, no rank test of a pair can reach the level 0.05.
FEW_INSTANCES = 5
_RESAMPLES = 2000


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Result):
    """Made by `analyze`."""

    costs: Costs
    _method: dispatch.Method
    _tests: dispatch.Tests
    alpha: float
    # All algorithms of the table, which fix the colours.
    _roster: tuple[str, ...]
    # As one of several claims: the pairs' p-values corrected over all of them, and how many pairs those hold.
    _among: tuple[np.ndarray, int] | None = None
    probability_columns = ("mean rank", "pvalue", "adjusted pvalue", "a12", "a12 low", "a12 high")

    @classmethod
    def _of(cls, costs: Costs, method: dispatch.Method, alpha: float, roster: tuple[str, ...]) -> "Comparison":
        return cls(costs, method, dispatch.run_tests(costs, method), alpha, roster)

    @property
    def statistic(self) -> float:
        """Of the global test. With two algorithms that is the test of the pair."""
        return float(self._tests.overall.statistic)

    @property
    def pvalue(self) -> float:
        return max(float(self._tests.overall.pvalue), SMALLEST_P)

    @property
    def df(self) -> tuple[float, ...]:
        return self._tests.overall.df

    @property
    def test(self) -> str:
        """The name of the global test."""
        return self._tests.overall.name

    @property
    def effect_size(self) -> tuple[str, float] | None:
        """The name and value of the global effect, such as Kendall's W."""
        return self._tests.overall.effect

    @property
    def design(self) -> str:
        return dispatch.design_of(self.costs)

    @property
    def question(self) -> str:
        """`"class"` if the verdict reaches beyond the instances that were run, else `"instances"`."""
        is_fixed = self.design == dispatch.ONE_INSTANCE or dispatch.uses_replicates(self.costs, self._method)
        return "instances" if is_fixed else "class"

    @property
    def description(self) -> str:
        """The design that was found, the question that is answered, and the tests."""
        return _text.description(self)

    @property
    def summary(self) -> str:
        return _text.summary(self)

    @cached_property
    def caveats(self) -> tuple[str, ...]:
        return _caveats.caveats(self)

    @property
    def ranking(self) -> pd.DataFrame:
        """Best first: by mean rank in the rank and ks families, else by mean. Each instance weighs the same.

        No algorithm stands above one that beats it, unless they beat each other in a circle. Means and medians are of
        the instances on which all have a valid run; an algorithm with very few instances gets none.
        """
        costs, tests, order = self.costs, self._tests, self._order
        values = costs.numbers.samples if self.design == dispatch.ONE_INSTANCE else dispatch.shared_means(costs).T
        columns = {
            "mean rank": tests.mean_ranks,
            "mean": tests.means * costs.sign + 0.0,
            "median": np.array([np.median(each) if len(each) else np.nan for each in values]) * costs.sign + 0.0,
            "runs": costs.sizes.sum(axis=0),
        }
        if not costs.ran.all():
            columns["instances"] = costs.ran.sum(axis=0)
        if costs.failed.any():
            columns["failed"] = costs.failures.sum(axis=0)
        table = pd.DataFrame(columns, index=pd.Index(costs.algorithms, name="algorithm")).iloc[order]
        if self._method.control is None:
            return table.assign(beats=self._beats.sum(axis=1)[order], beaten=self._beats.sum(axis=0)[order])
        control = costs.algorithms.index(self._method.control)
        words = np.select([self._beats[:, control], self._beats[control]], ["better", "worse"], "undecided").astype(
            object
        )
        words[control] = "control"
        return table.assign(**{"against control": words[order]})

    @property
    def pairs(self) -> pd.DataFrame:
        """A row for each tested pair. `a` is ahead by mean rank or mean, or the control, and differences are a less b.

        Only Tukey's intervals are corrected for the number of pairs.
        """
        costs, tests = self.costs, self._tests
        names, (a, b) = np.array(costs.algorithms, dtype=object), tests.pairs.T
        difference, margin = tests.differences.mean * costs.sign + 0.0, tests.differences.margin(self.alpha)
        low, high = self._dominance.interval(self.alpha)
        columns = {"a": names[a], "b": names[b], "difference": difference}
        columns |= {"low": difference - margin, "high": difference + margin}
        columns |= {"a12": self._dominance.share[a, b], "a12 low": low[a, b], "a12 high": high[a, b]}
        if self.design != dispatch.ONE_INSTANCE:
            won, lost = self._wins[a, b], self._wins[b, a]
            columns |= {"wins": won, "ties": self._meetings[a, b] - won - lost, "losses": lost}
        columns |= {"statistic": tests.pairwise.statistic, "pvalue": np.maximum(tests.pairwise.pvalue, SMALLEST_P)}
        columns |= {"adjusted pvalue": self._adjusted, "significant": self._adjusted <= self.alpha}
        columns["better"] = np.select([self._beats[a, b], self._beats[b, a]], [names[a], names[b]], "neither")
        columns["test"] = tests.pairwise.name if tests.pairwise.names is None else tests.pairwise.names
        return pd.DataFrame(columns)

    @property
    def best(self) -> list[str]:
        """The first algorithm, and those that it does not beat significantly."""
        order = self._order
        return [self.costs.algorithms[j] for j in order if not self._beats[order[0], j]]

    @cached_property
    def groups(self) -> list[list[str]]:
        """Sets of algorithms without a significant pair, which together hold every tested pair that is not."""
        order, (a, b) = self._order, self._tests.pairs.T
        is_alike = np.eye(len(order), dtype=bool)
        is_alike[a, b] = is_alike[b, a] = self._adjusted > self.alpha
        if self._method.control is None:
            cover = _cover(is_alike[np.ix_(order, order)])
        else:
            cover = [members] if len(members := np.flatnonzero(is_alike[a[0], order])) > 1 else []
        return [[self.costs.algorithms[j] for j in order[members]] for members in cover]

    @cached_property
    def per_instance(self) -> dict[str, "Comparison"]:
        """The same comparison on each instance alone, not corrected for their number."""
        method, found = self._method.for_one_instance(), {}
        for i, name in enumerate(self.costs.instances):
            costs = self.costs.of_instance(i)
            if method.control in (None, *costs.algorithms):
                with suppress(InputError):  # A test of means finds none where all runs of an algorithm failed.
                    found[name] = Comparison._of(costs, method, self.alpha, self._roster)
        return found

    @property
    def minimal_significant_difference(self) -> float:
        """Of means by Tukey; in the rank family, of mean ranks by Nemenyi, or by Conover with Bonferroni."""
        return self._least_difference[1]

    def at_level(self, alpha: float) -> "Comparison":
        """The same tests, read at another level."""
        check_alpha(alpha)
        other = replace(self, alpha=alpha)
        vars(other).update({name: vars(self)[name] for name in ("_dominance", "_wins") if name in vars(self)})
        return other

    def assumptions(self) -> Assumptions:
        """Checks of the residuals of this design's linear model."""
        return Assumptions(self._model, self.costs.sign, self.costs.measure, self.alpha)

    def effect_sizes(self, a: str | None = None, b: str | None = None, *, rng: Seed = None) -> EffectSizes:
        """Of one pair, by default the first two. With several instances, those are what is resampled."""
        (i, j), costs = self._pair(a, b), self.costs
        data: Costs | Blocks
        if not (means := costs.means.complete([i, j])).cost.size:
            raise InputError(f"No instance has valid runs of both {costs.algorithms[i]} and {costs.algorithms[j]}.")
        if self.design == dispatch.ONE_INSTANCE:
            data = Costs.of_samples([costs.numbers.samples[i], costs.numbers.samples[j]], 0)
        else:
            data = Blocks.of(means.cost[..., 0], means.scale[..., 0], 0)
        pair = costs.of_pair(i, j)
        a12 = np.array([each[i, j] for each in (self._dominance.share, *self._dominance.interval(self.alpha))])
        mean = anova_tukey.widened(anova_tukey.differences(data, ONE_PAIR), pair, ONE_PAIR)
        table = effect_table(data, mean, a12, costs.sign, self.alpha, _RESAMPLES, np.random.default_rng(rng))
        if self.design != dispatch.ONE_INSTANCE and not pair.has_equal_runs.all():
            table.loc["Hodges-Lehmann shift"] = median_shift(pair.numbers, self.alpha)
        return EffectSizes(table, (costs.algorithms[i], costs.algorithms[j]), costs.context, self.alpha)

    def severity(self, a: str | None = None, b: str | None = None, *, relevant: float | None = None) -> Severity:
        """How well the data support each size of the lead of `a` over `b` in the mean."""
        pair = self._pair(a, b)
        lead = anova_tukey.differences(dispatch.numbers_of(self.costs, self._method), np.array([pair]))
        if not lead.df[0]:
            raise InputError(
                "With one run each, or none that is valid, a difference has no standard error, and so no severity."
            )
        return severity(
            -lead.mean[0], lead.standard_error[0], df=float(lead.df[0]), alpha=self.alpha, relevant=relevant
        )

    def results_table(self) -> ResultsTable:
        """Instances by algorithms, with the best and its ties marked, for a paper."""
        return results_table(self)

    def to_frame(self) -> pd.DataFrame:
        return self.ranking

    def _preamble(self) -> dict[str, str]:
        return {"note": self.description}

    def _pair(self, a: str | None, b: str | None) -> tuple[int, int]:
        names = self._rivals
        a = tables.choose("algorithm", next(name for name in names if name != b) if a is None else a, names)
        rivals = [name for name in names if name != a]
        b = tables.choose("rival", rivals[0] if b is None else b, rivals)
        return self.costs.algorithms.index(a), self.costs.algorithms.index(b)

    @property
    def ranked(self) -> list[str]:
        return [self.costs.algorithms[j] for j in self._order]

    @property
    def _rivals(self) -> list[str]:
        """In the order in which they are chosen for a pair: the ranking, with the untested ones last."""
        return [self.costs.algorithms[j] for j in sorted(self._order, key=self._is_untested.__getitem__)]

    @property
    def _is_by_rank(self) -> bool:
        return self._method.family in dispatch.BY_RANK

    @cached_property
    def _order(self) -> np.ndarray:
        """The order of the tests, but with each algorithm behind those that beat it, and with a tested one first."""
        left, order = self._tests.order.tolist(), list[int]()
        beaten = self._beats.sum(axis=0)
        while left:
            unbeaten = [j for j in left if not beaten[j]] or left
            chosen = next((j for j in unbeaten if order or not self._is_untested[j]), unbeaten[0])
            order.append(chosen)
            left.remove(chosen)
            beaten = beaten - self._beats[chosen]
        return np.array(order)

    @cached_property
    def _least_pvalues(self) -> np.ndarray:
        """For each pair, the least p-value that any outcome could have given at its size."""
        smallest, (a, b) = self._tests.pairwise.smallest, self._tests.pairs.T
        if self.design != dispatch.ONE_INSTANCE and self._tests.pairwise.name.startswith("sign"):
            smallest = 2 * 0.5 ** self.costs.meetings[a, b]  # Ties are an outcome, and no lack of instances.
        return np.broadcast_to(np.minimum(smallest, 1), len(a))

    @property
    def _factor(self) -> int:
        """By which the correction multiplies the least p-value."""
        if self._method.correction not in ("holm", "bonferroni"):
            return 1
        return len(self._tests.pairs) if self._among is None else self._among[1]

    @cached_property
    def _is_hopeless(self) -> np.ndarray:
        """For each pair, whether it is too small to be significant."""
        return (self._least_pvalues * self._factor > self.alpha) & (self._adjusted > self.alpha)

    @cached_property
    def _is_untested(self) -> np.ndarray:
        """For each algorithm, whether it ran too few instances for any of its pairs, while others ran enough."""
        untested = (self.costs.ran.sum(axis=0) < len(self.costs.instances)) & ~self._is_hopeless.all()
        untested[self._tests.pairs[~self._is_hopeless].ravel()] = False
        return untested

    @property
    def _has_few_instances(self) -> bool:
        """Whether the verdicts on each instance say more than that on their class."""
        is_class = self.design == dispatch.REPLICATED and self.question == "class"
        has_replicates = bool(self.costs.sizes.max(axis=1).min() > 1)
        is_small = len(self.costs.instances) <= FEW_INSTANCES or bool(self._is_hopeless.all())
        return is_class and has_replicates and is_small

    @cached_property
    def _on_each_instance(self) -> dict[str, "Comparison"]:
        return corrected(self.per_instance)

    @property
    def _model(self) -> anova_tukey.Anova:
        return dispatch.linear_model(self.costs, self._method)

    @cached_property
    def _adjusted(self) -> np.ndarray:
        if self._among is not None:
            return self._among[0]
        correction, pvalues = self._method.correction, self._tests.pairwise.pvalue
        return np.maximum(pvalues if correction in ("tukey", "nemenyi") else adjust(pvalues, correction), SMALLEST_P)

    @cached_property
    def _beats(self) -> np.ndarray:
        """Whether each row's algorithm is significantly better than each column's."""
        beats, (a, b) = np.zeros((len(self._tests.order),) * 2, dtype=bool), self._tests.pairs.T
        is_significant, direction = self._adjusted <= self.alpha, self._tests.pairwise.direction
        beats[a, b], beats[b, a] = is_significant & (direction < 0), is_significant & (direction > 0)
        return beats

    @cached_property
    def _dominance(self) -> Dominance:
        return dominance(self._tests.duels)

    @cached_property
    def _wins(self) -> np.ndarray:
        return self._tests.duels.wins if self._is_by_rank else rank_tests.wins(self.costs.means)

    @property
    def _meetings(self) -> np.ndarray:
        """For each pair, the instances that its test saw."""
        return self._tests.duels.costs.meetings

    @property
    def _least_difference(self) -> tuple[str, float]:
        """The test that has one threshold for all pairs, and that threshold."""
        data, k = self._tests.data, len(self._tests.order)
        if isinstance(data, Costs) and not data.is_balanced:
            raise InputError("A minimal significant difference needs equally many runs of each algorithm.")
        if not self._is_by_rank:
            model = self._model
            error = np.sqrt(model.error_variance / model.sizes[0])
            return "Tukey", studentized_range.critical_value(self.alpha, k, model.df) * error
        if not self.costs.ran.all():
            raise InputError("A minimal significant difference needs every algorithm on every instance.")
        n = data.cost.size / k
        if isinstance(data, Blocks) and data.cost.shape[2] == 1 and self._method.pair_test != "conover":
            return "Nemenyi", studentized_range.critical_value(self.alpha, k, np.inf) * rank_tests.mean_rank_error(data)
        variance, df = rank_tests.rank_error(data)
        critical = special.stdtrit(df, 1 - self.alpha / (k * (k - 1)))
        return "Conover with Bonferroni", float(critical * np.sqrt(2 * variance / n))


def corrected(results: dict[str, Comparison]) -> dict[str, Comparison]:
    """Comparisons of slices or instances, with all their pairs as one family of claims."""
    if len(results) < 2:
        return results
    each = list(results.values())
    pvalues = np.concatenate([result._tests.pairwise.pvalue for result in each])
    if (correction := each[0]._method.correction) in ("tukey", "nemenyi"):
        adjusted = np.minimum(1, pvalues * len(each))
    else:
        adjusted = adjust(pvalues, correction)
    parts = np.split(np.maximum(adjusted, SMALLEST_P), np.cumsum([len(result._tests.pairs) for result in each])[:-1])
    return {
        name: replace(results[name], _among=(part, len(pvalues))) for name, part in zip(results, parts, strict=True)
    }


def _cover(is_alike: np.ndarray) -> list[np.ndarray]:
    """Maximal cliques that cover all edges, grown from the widest uncovered pair. All cliques could be too many."""
    uncovered, cliques = np.triu(is_alike, 1), []
    for first in range(len(is_alike)):
        while uncovered[first].any():
            last = np.flatnonzero(uncovered[first])[-1]
            fits, members = is_alike[first] & is_alike[last], []
            for candidate in np.roll(np.arange(len(is_alike)), -first):
                if fits[candidate]:
                    members.append(candidate)
                    fits &= is_alike[candidate]
            uncovered[np.ix_(members, members)] = False
            cliques.append(np.sort(members))
    return sorted(cliques, key=lambda members: (members[0], members[-1]))
