"""Which algorithm is better? Tests, effect sizes and planning for a table of runs."""

from expkit._stats.multitest import adjust
from expkit.compare.analysis import analyze, transform
from expkit.compare.comparison import Comparison
from expkit.compare.effect_size import EffectSizes, effect_sizes
from expkit.compare.hypothesis.anova_tukey import Assumptions
from expkit.compare.hypothesis.samples import (
    HypothesisTest,
    binomial_test,
    f_test,
    friedman,
    goodness_of_fit,
    kruskal_wallis,
    ks_test,
    mann_whitney,
    permutation_test,
    sign_test,
    signed_rank,
    t_test,
)
from expkit.compare.measures.performance import Performance, best_of, performance
from expkit.compare.measures.scaling import Scaling, scaling
from expkit.compare.measures.success import FloorAndCeiling, SuccessCurves, floor_and_ceiling, success_curves
from expkit.compare.planning.power import BudgetSplit, Power, power, sample_size, split_budget
from expkit.compare.planning.severity import Severity, severity
from expkit.compare.results_table import ResultsTable
from expkit.compare.slices import SlicedComparison

__all__ = [
    "Assumptions",
    "BudgetSplit",
    "Comparison",
    "EffectSizes",
    "FloorAndCeiling",
    "HypothesisTest",
    "Performance",
    "Power",
    "ResultsTable",
    "Scaling",
    "Severity",
    "SlicedComparison",
    "SuccessCurves",
    "adjust",
    "analyze",
    "best_of",
    "binomial_test",
    "effect_sizes",
    "f_test",
    "floor_and_ceiling",
    "friedman",
    "goodness_of_fit",
    "kruskal_wallis",
    "ks_test",
    "mann_whitney",
    "performance",
    "permutation_test",
    "power",
    "sample_size",
    "scaling",
    "severity",
    "sign_test",
    "signed_rank",
    "split_budget",
    "success_curves",
    "t_test",
    "transform",
]


def __dir__() -> list[str]:
    return list(__all__)
