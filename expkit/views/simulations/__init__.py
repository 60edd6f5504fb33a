"""Views without data: each repeats a random experiment whose truth is known, and sets the outcome beside theory."""

from typing import Literal

from expkit.views.simulations import topics
from expkit.views.simulations.topics import SimulationView

Topic = Literal[
    "sign test",
    "central limit",
    "estimators",
    "intervals",
    "errors",
    "power",
    "multiple testing",
    "severity",
    "regression",
    "fixed instances",
]
TOPICS: dict[Topic, type[SimulationView]] = {
    "sign test": topics.SignTest,
    "central limit": topics.CentralLimit,
    "estimators": topics.Estimators,
    "intervals": topics.Intervals,
    "errors": topics.Errors,
    "power": topics.Power,
    "multiple testing": topics.MultipleTesting,
    "severity": topics.Severity,
    "regression": topics.Regression,
    "fixed instances": topics.FixedInstances,
}
