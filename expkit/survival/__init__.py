"""Runtimes with timeouts: survival curves, scores, models, races, portfolios and restarts."""

from expkit.survival.curves import SurvivalCurves, kaplan_meier
from expkit.survival.faster import LogRank, logrank
from expkit.survival.scores import Standings, standings

__all__ = ["LogRank", "Standings", "SurvivalCurves", "kaplan_meier", "logrank", "standings"]
