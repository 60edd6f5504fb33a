"""Find good parameters for an algorithm within a budget of runs, and learn which of them matter."""

from expkit.tuning.analysis.entropy import Entropy, entropy
from expkit.tuning.analysis.importance import Importance, importance
from expkit.tuning.analysis.replay import replay
from expkit.tuning.held_out import HeldOut
from expkit.tuning.irace.scenario import tune_scenario
from expkit.tuning.irace.space_files import read_space
from expkit.tuning.racing.replay import race
from expkit.tuning.racing.result import Race
from expkit.tuning.result import Tuning
from expkit.tuning.space.parameters import Categorical, Integer, Ordinal, Real
from expkit.tuning.space.space import Space
from expkit.tuning.stepwise import Tuner
from expkit.tuning.surrogates.expected_improvement import expected_improvement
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
