"""Which algorithm for which instance: selectors, schedules, parallel portfolios and online allocation."""

from expkit.selection.comparison import Comparison, compare
from expkit.selection.evaluation import Evaluation, evaluate
from expkit.selection.gambleta import Gamble, gamble
from expkit.selection.scenarios import Scenario, read_scenario, scenario
from expkit.selection.selectors import Selector, fit

__all__ = [
    "Comparison",
    "Evaluation",
    "Gamble",
    "Scenario",
    "Selector",
    "compare",
    "evaluate",
    "fit",
    "gamble",
    "read_scenario",
    "scenario",
]


def __dir__() -> list[str]:
    return list(__all__)
