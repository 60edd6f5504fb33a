"""Which algorithm is better? Tests, effect sizes and planning for a table of runs."""

from expkit.compare.analysis import analyze, transform
from expkit.compare.assumptions import Assumptions
from expkit.compare.best_runs import best_of
from expkit.compare.budgets import BudgetSplit, split_budget
from expkit.compare.ceilings import FloorAndCeiling, floor_and_ceiling
from expkit.compare.comparison import Comparison
from expkit.compare.corrections import adjust
from expkit.compare.effects import EffectSizes
from expkit.compare.growth import Scaling, scaling
from expkit.compare.measures import Performance, performance
from expkit.compare.paper_table import ResultsTable
from expkit.compare.planning import Power, power, sample_size
from expkit.compare.severities import Severity, severity
from expkit.compare.single import (
    HypothesisTest,
    binomial_test,
    effect_sizes,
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
from expkit.compare.slices import SlicedComparison
from expkit.compare.success import SuccessCurves, success_curves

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
