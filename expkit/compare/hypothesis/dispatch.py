"""Which tests a design and a family call for."""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from expkit._core.arguments import one_of
from expkit._core.errors import InputError
from expkit._core.text import listing
from expkit.compare.costs import Blocks, Costs
from expkit.compare.hypothesis import anova_tukey, kolmogorov_smirnov, permutation, rank_tests, skillings_mack
from expkit.compare.hypothesis import pairwise as duels
from expkit.compare.hypothesis.outcomes import Overall, Pairs, Pairwise

FAMILIES = ("rank", "parametric", "permutation", "ks")
# These order the algorithms by mean rank, the others by mean.
BY_RANK = ("rank", "ks")
CORRECTIONS = ("holm", "bonferroni", "tukey", "nemenyi", "none")
PAIR_TESTS = ("auto", "wilcoxon", "conover", "sign")
QUESTIONS = ("class", "instances")
ONE_INSTANCE, ONE_RUN, REPLICATED = "one instance", "one run on each instance", "several runs on each instance"


@dataclass(frozen=True)
class Method:
    """How the algorithms are compared."""

    family: str
    correction: str
    pair_test: str | None
    question: str
    control: str | None
    sampling: permutation.Sampling

    def __post_init__(self) -> None:
        for name, choices in (("family", FAMILIES), ("correction", CORRECTIONS), ("question", QUESTIONS)):
            object.__setattr__(self, name, one_of(name, getattr(self, name), choices))
        needed = {"tukey": "parametric", "nemenyi": "rank"}.get(self.correction, self.family)
        if needed != self.family:
            raise InputError(f"correction={self.correction!r} belongs to family={needed!r}, not {self.family!r}.")
        if self.pair_test is not None:
            object.__setattr__(self, "pair_test", one_of("pair_test", self.pair_test, PAIR_TESTS))
            if self.pair_test == "auto":
                object.__setattr__(self, "pair_test", None)
            elif self.family != "rank" or self.correction == "nemenyi":
                raise InputError("pair_test= chooses among rank tests, so it takes family='rank', and not Nemenyi's.")

    @property
    def needs_all(self) -> bool:
        """Whether the pairs share one error term, which takes every algorithm on every instance."""
        return self.correction in ("tukey", "nemenyi") or self.pair_test == "conover"

    def for_one_instance(self) -> "Method":
        """Without the choices that need several instances."""
        correction = "holm" if self.correction == "nemenyi" else self.correction
        return replace(self, correction=correction, pair_test=None if self.pair_test == "sign" else self.pair_test)


@dataclass(frozen=True, eq=False)
class Tests:
    """Everything that does not depend on alpha."""

    # What the tests saw: the runs on one instance, or blocks.
    data: Costs | Blocks
    duels: duels.Duels
    mean_ranks: np.ndarray
    means: np.ndarray
    # The algorithms by mean rank or by mean, best first.
    order: np.ndarray
    pairs: Pairs
    overall: Overall
    pairwise: Pairwise
    differences: anova_tukey.Differences


def design_of(costs: Costs) -> str:
    return ONE_INSTANCE if len(costs.instances) == 1 else ONE_RUN if costs.sizes.max() == 1 else REPLICATED


def uses_replicates(costs: Costs, method: Method) -> bool:
    if method.question != "instances" or design_of(costs) != REPLICATED:
        return False
    return (costs if method.family in BY_RANK else costs.numbers).is_balanced


def numbers_of(costs: Costs, method: Method) -> Costs | Blocks:
    """What analyses of means see."""
    if design_of(costs) == ONE_INSTANCE:
        return costs.numbers
    return costs.numbers.replicates if uses_replicates(costs, method) and costs.numbers.is_balanced else costs.means


def linear_model(costs: Costs, method: Method) -> anova_tukey.Anova:
    """On the instances where every algorithm has a mean."""
    _require_means(costs)
    data = numbers_of(costs.without_sparse() if method.family in BY_RANK else costs, method)
    if isinstance(data, Blocks) and len((data := data.complete()).cost) < 2:
        raise InputError(
            "A linear model takes two instances on which every algorithm has a valid run, and there are fewer."
        )
    return anova_tukey.anova(data)


def run_tests(costs: Costs, method: Method) -> Tests:
    if method.family not in BY_RANK:
        _require_means(costs)
    ranked, mean_ranks = _ranked(costs, method)
    numbers = numbers_of(costs, method)
    met = duels.duels_of(costs) if method.family in BY_RANK else duels.Duels(costs.numbers)
    means, leads = _means(costs, method)
    data = ranked if method.family in BY_RANK else numbers
    # Rounded, so that the order of a sum cannot decide a tie.
    places = mean_ranks.round(9)
    order = np.lexsort((leads, places) if method.family in BY_RANK else (places, leads))
    if method.control is None:
        pairs = np.array(list(combinations(order, 2)))
    else:
        control = costs.algorithms.index(method.control)
        pairs = np.array([(control, other) for other in order if other != control])
    if method.correction == "tukey":
        differences = anova_tukey.tukey(linear_model(costs, method), pairs)
    else:
        differences = anova_tukey.differences(numbers, pairs)
    if method.family in BY_RANK:  # Beside a test of means, the interval is that test's own.
        differences = anova_tukey.widened(differences, costs, pairs)
    pairwise = _pairwise(data, met, pairs, method, differences)
    if len(order) == 2:  # One question should have one answer.
        df = () if pairwise.df is None else (float(pairwise.df[0]),)
        overall = Overall(pairwise.name, float(pairwise.statistic[0]), float(pairwise.pvalue[0]), df)
    else:
        overall = _overall(data, method) or _by_pairs(pairwise)
    if isinstance(ranked, Blocks) and np.isnan(ranked.ranks).any():
        mean_ranks = mean_ranks.clip(1, len(order))
    return Tests(data, met, mean_ranks, means, order, pairs, overall, pairwise, differences)


def _ranked(costs: Costs, method: Method) -> tuple[Costs | Blocks, np.ndarray]:
    """What rank tests see, and the mean ranks. Beside tests of means, these too are of the valid runs."""
    runs = costs if method.family in BY_RANK else costs.numbers
    if design_of(costs) == ONE_INSTANCE:
        return runs, runs.cell_means(runs.ranks)[0]
    if uses_replicates(costs, method):
        data = runs.replicates
    else:
        data = costs.standings if method.family in BY_RANK else costs.means
    return data, skillings_mack.adjusted_ranks(data) if np.isnan(data.ranks).any() else data.ranks.mean(axis=(0, 2))


def _means(costs: Costs, method: Method) -> tuple[np.ndarray, np.ndarray]:
    """Each algorithm's mean, and the same less a common constant, which large values do not drown."""
    if method.family not in BY_RANK and costs.means.has_holes:
        return (skillings_mack.adjusted_means(costs.means),) * 2
    table = shared_means(costs)
    if not len(table):
        return (np.full(table.shape[1], np.nan),) * 2
    return table.mean(axis=0), (table - np.nanmin(table, axis=1, keepdims=True)).mean(axis=0)


def shared_means(costs: Costs) -> np.ndarray:
    """The cell means on the instances where all algorithms have one, but for sparse ones and those with none."""
    table = np.where(costs.sparse, np.nan, costs.means.cost[..., 0])
    has_mean = ~np.isnan(table)
    return table[has_mean[:, has_mean.any(axis=0)].all(axis=1) & has_mean.any(axis=1)]


def _require_means(costs: Costs) -> None:
    if lacking := np.array(costs.algorithms)[np.isnan(costs.means.cost).all(axis=(0, 2))].tolist():
        raise InputError(
            f"Every run of {listing(lacking)} failed, so there is no mean. Use rank tests, or choose with algorithms=."
        )


def _overall(data: Costs | Blocks, method: Method) -> Overall | None:
    """None where no test of all algorithms at once holds its level."""
    if method.family in BY_RANK and isinstance(data, Blocks):
        return skillings_mack.skillings_mack(data) if np.isnan(data.ranks).any() else rank_tests.friedman(data)
    if isinstance(data, Blocks) and data.has_holes:
        return None
    if method.family == "parametric":
        return anova_tukey.f_test(anova_tukey.anova(data))
    if method.family == "permutation":
        return permutation.overall(data, method.sampling)
    assert isinstance(data, Costs)
    if method.family == "ks":
        return kolmogorov_smirnov.birnbaum_hall(data, method.sampling)
    return (
        None if method.pair_test is None and rank_tests.are_unequal(data.sizes[0]) else rank_tests.kruskal_wallis(data)
    )


def _by_pairs(pairwise: Pairwise) -> Overall:
    least = float(pairwise.pvalue.min())
    return Overall("Bonferroni test of the pairs", least, min(1.0, least * len(pairwise.pvalue)))


def _pairwise(
    data: Costs | Blocks, met: duels.Duels, pairs: Pairs, method: Method, differences: anova_tukey.Differences
) -> Pairwise:
    if method.family == "parametric":
        return differences.test()
    if method.family == "permutation":
        return permutation.pairwise(data, pairs, method.sampling)
    if method.family == "ks":
        if isinstance(data, Blocks):
            raise InputError("The ks family compares distributions on one instance. Choose one, or add by='instance'.")
        return kolmogorov_smirnov.pairwise(data, pairs)
    chosen = "nemenyi" if method.correction == "nemenyi" else method.pair_test
    if chosen == "conover":
        return rank_tests.conover(data, pairs)
    if isinstance(data, Costs):
        if chosen in ("nemenyi", "sign"):
            raise InputError(f"The {chosen} test takes several instances, and there is one. Leave that option out.")
        return rank_tests.mann_whitney(data, pairs) if chosen else met.test(pairs)
    if data.cost.shape[2] > 1:
        if chosen:
            raise InputError(f"The {chosen} test takes one value for each instance, so it needs question='class'.")
        return rank_tests.conover(data, pairs)
    if chosen == "nemenyi":
        return rank_tests.nemenyi(data, pairs)
    if chosen == "sign":
        return rank_tests.sign(met.wins, pairs)
    return met.wilcoxon(pairs) if chosen else met.test(pairs)
