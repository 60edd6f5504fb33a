"""Which tests a design and a family call for."""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from expkit.arguments import one_of
from expkit.compare import kolmogorov, parametric, permutations, rank_tests
from expkit.compare.costs import Blocks, Costs
from expkit.compare.outcomes import Overall, Pairs, Pairwise
from expkit.errors import InputError

FAMILIES = ("rank", "parametric", "permutation", "ks")
# These order the algorithms by mean rank, the others by mean.
BY_RANK = ("rank", "ks")
CORRECTIONS = ("holm", "bonferroni", "tukey", "nemenyi", "none")
PAIR_TESTS = ("wilcoxon", "conover", "sign")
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
    sampling: permutations.Sampling

    def __post_init__(self) -> None:
        for name, choices in (("family", FAMILIES), ("correction", CORRECTIONS), ("question", QUESTIONS)):
            object.__setattr__(self, name, one_of(name, getattr(self, name), choices))
        needed = {"tukey": "parametric", "nemenyi": "rank"}.get(self.correction, self.family)
        if needed != self.family:
            raise InputError(f"correction={self.correction!r} belongs to family={needed!r}, not {self.family!r}.")
        if self.pair_test is not None:
            object.__setattr__(self, "pair_test", one_of("pair_test", self.pair_test, PAIR_TESTS))
            if self.family != "rank" or self.correction == "nemenyi":
                raise InputError("pair_test= chooses among rank tests, so it takes family='rank', and not Nemenyi's.")

    def for_one_instance(self) -> "Method":
        """Without the choices that need several instances."""
        correction = "holm" if self.correction == "nemenyi" else self.correction
        return replace(self, correction=correction, pair_test=None if self.pair_test == "sign" else self.pair_test)


@dataclass(frozen=True, eq=False)
class Tests:
    """Everything that does not depend on alpha."""

    # What the tests saw: the runs on one instance, or blocks.
    data: Costs | Blocks
    mean_ranks: np.ndarray
    means: np.ndarray
    # The algorithms, best first.
    order: np.ndarray
    pairs: Pairs
    overall: Overall
    pairwise: Pairwise
    differences: parametric.Differences


def design_of(costs: Costs) -> str:
    return ONE_INSTANCE if len(costs.instances) == 1 else ONE_RUN if costs.sizes.max() == 1 else REPLICATED


def uses_replicates(costs: Costs, method: Method) -> bool:
    return method.question == "instances" and design_of(costs) == REPLICATED and costs.is_balanced


def run_tests(costs: Costs, method: Method) -> Tests:
    data: Costs | Blocks
    if design_of(costs) == ONE_INSTANCE:
        data, mean_ranks = costs, costs.cell_means(costs.ranks)[0]
    else:
        data = costs.replicates if uses_replicates(costs, method) else costs.means
        mean_ranks = data.ranks.mean(axis=(0, 2))
    table = costs.means.cost[..., 0]
    leads = (table - table.min(axis=1, keepdims=True)).mean(axis=0)
    order = np.lexsort((leads, mean_ranks) if method.family in BY_RANK else (mean_ranks, leads))
    if method.control is None:
        pairs = np.array(list(combinations(order, 2)))
    else:
        control = costs.algorithms.index(method.control)
        pairs = np.array([(control, other) for other in order if other != control])
    if method.correction == "tukey":
        differences = parametric.tukey(parametric.anova(data), pairs)
    else:
        differences = parametric.differences(data, pairs)
    pairwise = _pairwise(data, pairs, method, differences)
    if len(order) == 2:  # One question should have one answer.
        df = () if pairwise.df is None else (float(pairwise.df[0]),)
        overall = Overall(pairwise.name, float(pairwise.statistic[0]), float(pairwise.pvalue[0]), df)
    else:
        overall = _overall(data, method)
    return Tests(data, mean_ranks, table.mean(axis=0), order, pairs, overall, pairwise, differences)


def _overall(data: Costs | Blocks, method: Method) -> Overall:
    if method.family == "parametric":
        return parametric.f_test(parametric.anova(data))
    if method.family == "permutation":
        return permutations.overall(data, method.sampling)
    if isinstance(data, Blocks):
        return rank_tests.friedman(data)
    return kolmogorov.birnbaum_hall(data, method.sampling) if method.family == "ks" else rank_tests.kruskal_wallis(data)


def _pairwise(data: Costs | Blocks, pairs: Pairs, method: Method, differences: parametric.Differences) -> Pairwise:
    if method.family == "parametric":
        return differences.test()
    if method.family == "permutation":
        return permutations.pairwise(data, pairs, method.sampling)
    if method.family == "ks":
        if isinstance(data, Blocks):
            raise InputError("The ks family compares distributions on one instance. Choose one, or add by='instance'.")
        return kolmogorov.pairwise(data, pairs)
    chosen = "nemenyi" if method.correction == "nemenyi" else method.pair_test
    if chosen == "conover":
        return rank_tests.conover(data, pairs)
    if isinstance(data, Costs):
        if chosen in ("nemenyi", "sign"):
            raise InputError(f"The {chosen} test takes several instances, and there is one. Leave that option out.")
        return rank_tests.mann_whitney(data, pairs)
    if data.cost.shape[2] > 1:
        if chosen:
            raise InputError(f"The {chosen} test takes one value for each instance, so it needs question='class'.")
        return rank_tests.conover(data, pairs)
    tests = {"nemenyi": rank_tests.nemenyi, "sign": rank_tests.sign}
    return tests[chosen](data, pairs) if chosen in tests else rank_tests.signed_rank(data, pairs)
