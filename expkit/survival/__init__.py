"""Runtimes with timeouts: survival curves, scores, models, races, portfolios and restarts."""

from expkit.survival.nonparametric.kaplan_meier import SurvivalCurves, kaplan_meier
from expkit.survival.nonparametric.logrank import LogRank, logrank
from expkit.survival.par_scores import Standings, standings
from expkit.survival.portfolios.portfolio import Allocation, Portfolio, allocate, portfolio
from expkit.survival.portfolios.restarts import Restarts, luby, restarts
from expkit.survival.races import CompetingRisks, RaceBias, competing_risks, race, race_bias
from expkit.survival.regression.beran import Beran, beran
from expkit.survival.regression.cox import Cox, cox
from expkit.survival.regression.heavy_tails import HeavyTail, heavy_tail
from expkit.survival.regression.parametric import AcceleratedFailure, Fits, accelerated_failure, fit

__all__ = [
    "AcceleratedFailure",
    "Allocation",
    "Beran",
    "CompetingRisks",
    "Cox",
    "Fits",
    "HeavyTail",
    "LogRank",
    "Portfolio",
    "RaceBias",
    "Restarts",
    "Standings",
    "SurvivalCurves",
    "accelerated_failure",
    "allocate",
    "beran",
    "competing_risks",
    "cox",
    "fit",
    "heavy_tail",
    "kaplan_meier",
    "logrank",
    "luby",
    "portfolio",
    "race",
    "race_bias",
    "restarts",
    "standings",
]


def __dir__() -> list[str]:
    return list(__all__)
