"""Linear mixed models, in which the instances are a random sample of their class."""

from expkit.mixed.emmeans import MarginalMeans
from expkit.mixed.fitting import analyze, fit
from expkit.mixed.model import Diagnostics, MixedModel
from expkit.mixed.planning import Plan, plan, power

__all__ = ["Diagnostics", "MarginalMeans", "MixedModel", "Plan", "analyze", "fit", "plan", "power"]


def __dir__() -> list[str]:
    return list(__all__)
