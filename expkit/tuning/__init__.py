"""Find good parameters for an algorithm within a budget of runs, and learn which of them matter."""

from expkit.tuning.entropies import Entropy, entropy
from expkit.tuning.held_out import HeldOut
from expkit.tuning.importances import Importance, importance
from expkit.tuning.improvements import expected_improvement
from expkit.tuning.outcomes import Tuning
from expkit.tuning.parameters import Categorical, Integer, Ordinal, Real
from expkit.tuning.race_results import Race
from expkit.tuning.races import race
from expkit.tuning.replays import replay
from expkit.tuning.scenarios import tune_scenario
from expkit.tuning.space_files import read_space
from expkit.tuning.spaces import Space
from expkit.tuning.stepwise import Tuner
from expkit.tuning.tuners import tune

__all__ = [
    "Categorical",
    "Entropy",
    "HeldOut",
    "Importance",
    "Integer",
    "Ordinal",
    "Race",
    "Real",
    "Space",
    "Tuner",
    "Tuning",
    "entropy",
    "expected_improvement",
    "importance",
    "race",
    "read_space",
    "replay",
    "tune",
    "tune_scenario",
]


def __dir__() -> list[str]:
    return list(__all__)
