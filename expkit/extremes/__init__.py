"""Extreme values: from the results of many runs, the best value that an algorithm can reach."""

from expkit.extremes.gev_fit import GevFit, GoodnessOfFit, gev
from expkit.extremes.gpd import Endpoint, endpoint
from expkit.extremes.theory import WeibullLimit, random_search_limit

__all__ = ["Endpoint", "GevFit", "GoodnessOfFit", "WeibullLimit", "endpoint", "gev", "random_search_limit"]


def __dir__() -> list[str]:
    return list(__all__)
