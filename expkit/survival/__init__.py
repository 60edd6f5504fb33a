"""Runtimes with timeouts: survival curves, scores, models, races, portfolios and restarts."""

from expkit.survival.accelerated import AcceleratedFailure, accelerated_failure
from expkit.survival.allocation import Allocation, allocate
from expkit.survival.curves import SurvivalCurves, kaplan_meier
from expkit.survival.faster import LogRank, logrank
from expkit.survival.fits import Fits, fit
from expkit.survival.hazards import Cox, cox
from expkit.survival.incidence import CompetingRisks, competing_risks
from expkit.survival.kernels import Beran, beran
from expkit.survival.portfolios import Portfolio, portfolio
from expkit.survival.races import RaceBias, race, race_bias
from expkit.survival.restarting import Restarts, restarts
from expkit.survival.schedules import luby
from expkit.survival.scores import Standings, standings
from expkit.survival.tails import HeavyTail, heavy_tail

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
