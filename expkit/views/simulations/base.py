"""What the simulations' views share: one section, a seed, and sliders of fixed range."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from expkit._core.errors import InputError
from expkit.plots.theme import Spec
from expkit.views._base.blocks import Block, Figure, Sentence
from expkit.views._base.controls import Control, Scale, Slider, Whole
from expkit.views._base.settings import Settings
from expkit.views._base.view import Section, View
from expkit.views.simulations.outcome import REPEATS, Outcome

SEED = Whole(name="seed", label="Seed", help="Another seed draws other experiments", default=1)


class _Parameter(Slider):
    """A number of the experiment. With steps of 1 it is a count."""

    def accept(self, value: Any, domain: Scale) -> float:
        # A browser sends 20 as 19.999999999999996, and may overshoot an end likewise.
        amount = super().accept(round(value, 9) if isinstance(value, float) else value, domain)
        if domain.step == 1 and not isinstance(amount, int):
            raise InputError(f"{self.name} must be a whole number, not {value!r}.")
        return amount


def slider(name: str, label: str, help: str, scale: Scale, default: float, **options: Any) -> Slider:
    return _Parameter(name=name, label=label, help=help, domain=scale, default=default, **options)


class SimulationView(View[Settings]):
    parameters: ClassVar[tuple[Control, ...]]
    # Takes a generator, and every setting but the seed by keyword.
    experiment: ClassVar[Callable[..., Outcome]]
    # What is drawn at random, to complete "Each of 5,000 simulated experiments".
    setup: ClassVar[str]

    def __init_subclass__(cls) -> None:
        """The first parameter is the main one, which works without a kernel."""
        controls = {control.name: control for control in (*cls.parameters, SEED)}
        cls.settings_type = type(f"{cls.__name__}Settings", (Settings,), controls)
        cls.sections = (Section("Simulation", cls._blocks, controls=tuple(controls), offline=tuple(controls)[:1]),)

    def __init__(self) -> None:
        """There is no table to check."""

    @abstractmethod
    def figure(self, outcome: Outcome, settings: Settings) -> Spec: ...

    def result(self, settings: Settings) -> Outcome:
        options = dict(settings)
        return type(self).experiment(np.random.default_rng(options.pop("seed")), **options)

    def _blocks(self, settings: Settings) -> list[Block]:
        outcome = self.result(settings)
        return [
            Sentence(outcome.summary),
            Figure(self.figure(outcome, settings), self.title.replace(" ", "_")),
            Sentence(" ".join([f"Each of {REPEATS:,} simulated experiments {self.setup}", *outcome.caveats]), "note"),
        ]
