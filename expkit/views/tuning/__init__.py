"""The view of a tuning: its controls and sections."""

from dataclasses import replace
from typing import Any, ClassVar

from expkit._core import tables
from expkit._core.text import listing
from expkit.readers.pipeline import Reading
from expkit.tuning.analysis.history import known_settings
from expkit.tuning.racing.elimination_tests import TESTS
from expkit.tuning.result import Tuning
from expkit.views._base.blocks import Block, Sentence
from expkit.views._base.controls import ALPHA, SEED, Choice, Choices, Scale, Settings, Slider, Whole
from expkit.views._base.filters import BETTER, VALUE
from expkit.views._base.view import Section
from expkit.views.account import is_tuned
from expkit.views.tuning import sections as draw
from expkit.views.tuning.data import StageSlider, TuningData


class TuningView(TuningData):
    """Opens any table with a measure, and offers itself for the runs of a tuner."""

    title = "Tuning"
    question = "What did the tuner find, and which parameters matter?"
    notebook = 10
    kind: ClassVar[tables.Kind] = "runs"
    controls = (
        VALUE,
        BETTER,
        Choices(
            name="parameters",
            label="Parameters",
            help="In a tuning, the columns that hold parameters, separated by commas.",
            domain=TuningData.offered,
            default=TuningData.found,
            may_be_empty=True,
            resets_with=("value",),
            applies=lambda view, settings: bool(view.offered(settings)),
        ),
        Choices(
            name="logarithmic",
            label="Log scales",
            help="In a tuning, the parameters on a logarithmic scale, separated by commas.",
            domain=TuningData.positive,
            default=TuningData.logarithmic,
            may_be_empty=True,
            resets_with=("value", "parameters"),
            applies=lambda view, settings: bool(view.positive(settings)),
            is_advanced=True,
        ),
        replace(SEED, is_advanced=True),
        Choice(
            name="iteration",
            label="Iteration",
            help="The iteration of a tuner whose race is replayed.",
            domain=TuningData.iterations,
            applies=lambda view, settings: len(view.iterations(settings)) > 1,
        ),
        Choice(
            name="race_test",
            label="Test",
            help="The test of a replayed race: friedman, t, t-holm or t-bonferroni.",
            domain=lambda view, _: TESTS,
            default=TESTS[0],
        ),
        Whole(name="first_test", label="First test", help="The blocks before the first test of a race.", default=5),
        replace(ALPHA, domain=lambda view, _: Scale(0.001, 0.5, 0.001)),
        StageSlider(
            name="stage",
            label="Block",
            help="The block of a race after which it is shown.",
            domain=TuningData.stages,
            default=lambda view, settings: view.stages(settings).high,
            resets_with=("iteration",),
        ),
        Slider(
            name="best_percent",
            label="In colour, the best",
            help="The percentage of a tuning's configurations that is drawn in colour.",
            domain=lambda view, _: Scale(1, 50, 1),
            default=10,
            unit="%",
            report_values=(2, 5, 10, 25, 50),
        ),
    )
    sections = (
        Section("Progress", draw.progress, concludes=True),
        Section(
            "Race",
            draw.race,
            ("iteration", "race_test", "first_test", "alpha", "stage"),
            offline=("iteration", "alpha", "stage"),
            applies=lambda view: view.has_races,
        ),
        Section(
            "Configurations",
            draw.configurations,
            ("best_percent",),
            offline=("best_percent",),
            applies=lambda view: view.has_parameters,
        ),
        Section("Sampling", draw.sampling, applies=lambda view: view.has_parameters),
        Section("Importance", draw.importance, applies=lambda view: view.has_parameters, concludes=True),
    )

    @classmethod
    def suits(cls, reading: Reading) -> bool:
        return is_tuned(reading) and cls.misfit(reading) is None

    def preface(self, given: Settings, settings: Settings) -> list[Block]:
        objectives = [name for name in self.measures() if name.startswith("values_")]
        if len(objectives) < 2:
            return []
        text = (
            f"The study has the objectives {listing(objectives, quote=False)}. This is of {settings['value']} alone, "
            "whose best trial may be poor in the others. Ask for another with --value."
        )
        return [Sentence(text, "caveat")]


def settings_of(tuning: Tuning, given: Settings) -> dict[str, Any]:
    """What a tuning knows of itself and its table does not say, unless it is `given`."""
    known = known_settings(tuning)
    found: dict[str, Any] = {"value": tuning.value, "parameters": known["parameters"]}
    found["logarithmic"] = [name for name in known["log"] if name in tables.as_list(given.get("parameters", [name]))]
    if tuning.races:
        referee = tuning.races[0]._referee
        found |= {
            "race_test": referee.test,
            "alpha": min(max(referee.alpha, 0.001), 0.5),
            "first_test": referee.first_test,
        }
    return found | dict(given)
