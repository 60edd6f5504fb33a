"""Each simulation's view: its controls, its experiment and its figure."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from expkit._core.errors import InputError
from expkit.plots import simulations as plots
from expkit.plots._base.theme import Spec
from expkit.views._base.blocks import Block, Figure, Sentence
from expkit.views._base.controls import Control, Option, Scale, Slider, Whole
from expkit.views._base.settings import Settings
from expkit.views._base.view import Section, View
from expkit.views.simulations import experiments
from expkit.views.simulations.experiments import MEAN, POPULATIONS, REPEATS, Outcome, critical_t

_AMOUNTS = (1, 2, 3, 4, 5, 7, 10, 15, 20, 30, 50, 70, 100)
_DIFFERENCES = "draws a normal difference between two algorithms on each instance, with a standard deviation of 1"
_TIMES = f"draws run times whose true mean is {MEAN} s"
POPULATION = Option(
    name="population",
    label="Population",
    help="The shape of the run times' distribution",
    domain=list(POPULATIONS),
)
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


ALPHA = slider("alpha", "Alpha", "The level of the test", Scale(0.01, 0.2, 0.01), 0.05)
INSTANCES = slider(
    "instances", "Instances", "How many instances an experiment has", Scale(3, experiments.MOST_INSTANCES, 1), 20
)
RUNS = slider("runs", "Runs", "How many runs an experiment has", Scale(1, 100, 1), 5, report_values=_AMOUNTS)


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


class SignTest(SimulationView):
    title = "the sign test"
    setup = "tosses a coin for each instance, and tests the wins on both sides."
    experiment = experiments.sign_test
    parameters = (
        slider("win_chance", "Win chance", "The chance that A beats B on an instance", Scale(0.05, 0.95, 0.05), 0.5),
        INSTANCES,
        ALPHA,
    )

    def figure(self, outcome: Outcome, settings: Settings) -> Spec:
        return plots.wins(outcome.experiments["wins"], outcome.curves)


class CentralLimit(SimulationView):
    title = "the central limit theorem"
    setup = f"{_TIMES}, and takes their mean."
    experiment = experiments.central_limit
    parameters = (RUNS, replace(POPULATION, default="skewed"))

    def figure(self, outcome: Outcome, settings: Settings) -> Spec:
        times = np.linspace(0, 4 * MEAN, 201)
        single = pd.Series(POPULATIONS[settings["population"]].density(times), times)
        return plots.means(outcome.experiments, outcome.curves["density"], single, settings["runs"])


class Estimators(SimulationView):
    title = "the mean and the best run"
    setup = f"{_TIMES}, and reports their mean and the least of them."
    experiment = experiments.estimators
    parameters = (RUNS, POPULATION)

    def figure(self, outcome: Outcome, settings: Settings) -> Spec:
        return plots.estimates(outcome.experiments, {name: each.theory for name, each in outcome.averages.items()})


class Intervals(SimulationView):
    title = "confidence intervals"
    setup = f"{_TIMES}, and computes the t interval. The figure shows the first {plots.INTERVALS_SHOWN}."
    experiment = experiments.intervals
    parameters = (
        slider("runs", "Runs", RUNS.help, Scale(2, 100, 1), 10, report_values=_AMOUNTS[1:]),
        slider("confidence", "Confidence", "How often an interval is meant to hold", Scale(50, 99, 1), 95, unit="%"),
        POPULATION,
    )

    def figure(self, outcome: Outcome, settings: Settings) -> Spec:
        return plots.intervals(outcome.experiments, MEAN, 2.5 * POPULATIONS[settings["population"]].sd)


class Errors(SimulationView):
    title = "errors of both kinds"
    setup = f"{_DIFFERENCES}, and runs the paired t test on both sides."
    experiment = experiments.errors
    parameters = (
        ALPHA,
        slider("difference", "Difference", "The true mean difference, where there is one", Scale(0.05, 1.5, 0.05), 0.5),
        INSTANCES,
    )

    def figure(self, outcome: Outcome, settings: Settings) -> Spec:
        critical = float(critical_t(settings["alpha"], settings["instances"] - 1))
        return plots.decisions(outcome.experiments, critical, settings["difference"])


class Power(SimulationView):
    title = "power"
    setup = Errors.setup
    experiment = experiments.power
    parameters = (
        slider("difference", "Difference", "The true mean difference", Scale(0, 1.5, 0.05), 0.5, report_steps=15),
        INSTANCES,
        ALPHA,
    )

    def figure(self, outcome: Outcome, settings: Settings) -> Spec:
        return plots.power(outcome.curves, outcome.experiments, settings["instances"], settings["difference"])


class MultipleTesting(SimulationView):
    title = "multiple testing"
    setup = f"runs independent two-sided z tests. A real difference measures {experiments.REAL_SHIFT} standard errors."
    experiment = experiments.multiple_testing
    parameters = (
        slider(
            "tests",
            "Tests of no difference",
            "How many tests have nothing to find",
            Scale(1, experiments.MOST_TESTS, 1),
            15,
            report_values=_AMOUNTS,
        ),
        slider("real", "Real differences", "How many further tests have something to find", Scale(0, 30, 1), 10),
        ALPHA,
    )

    def figure(self, outcome: Outcome, settings: Settings) -> Spec:
        rates = outcome.to_frame()["simulated"]
        alarms, found = (
            {name.removeprefix(start): value for name, value in rates.items() if name.startswith(start)}
            for start in ("any false alarm, ", "found, ")
        )
        return plots.corrections(outcome.curves, settings["tests"], alarms, found)


class Severity(SimulationView):
    title = "severity"
    setup = f"{_DIFFERENCES}, which is taken as known."
    experiment = experiments.severity
    parameters = (
        slider("claim", "Claim", "The claim is that the true difference exceeds this", Scale(0, 1, 0.05), 0.2),
        slider("observed", "Observed", "The mean difference that the real experiment showed", Scale(0, 1, 0.05), 0.5),
        INSTANCES,
    )

    def figure(self, outcome: Outcome, settings: Settings) -> Spec:
        simulated = outcome.averages["severity"].simulated
        curve = outcome.curves["severity"]
        return plots.severity(outcome.experiments, curve, settings["claim"], settings["observed"], simulated)


class Regression(SimulationView):
    title = "regression"
    setup = "times one run at each size, with normal noise on the log scale, and fits a line to log time over log size."
    experiment = experiments.regression
    parameters = (
        slider("sizes", "Sizes", "How many instance sizes are run", Scale(3, 50, 1), 8, report_values=_AMOUNTS[2:11]),
        slider("exponent", "Exponent", "The true exponent of the run time's growth", Scale(1, 3, 0.1), 2.3),
        slider("noise", "Noise", "The standard deviation of the natural log of a run time", Scale(0.05, 1, 0.05), 0.3),
        ALPHA,
    )

    def figure(self, outcome: Outcome, settings: Settings) -> Spec:
        return plots.slopes(outcome.experiments, outcome.curves, settings["exponent"], experiments.TESTED_EXPONENT)


class FixedInstances(SimulationView):
    title = "instances taken as fixed"
    setup = "draws instances on which either of two equally good algorithms may happen to be the better."
    experiment = experiments.fixed_instances
    parameters = (
        slider(
            "runs", "Runs", "Runs on each instance", Scale(2, experiments.MOST_RUNS, 1), 10, report_values=_AMOUNTS[1:]
        ),
        slider("interaction", "Interaction", "Its standard deviation, where a run's is 1", Scale(0, 2, 0.1), 1),
        replace(INSTANCES, default=5),
        ALPHA,
    )

    def figure(self, outcome: Outcome, settings: Settings) -> Spec:
        simulated = {name: each.simulated for name, each in outcome.averages.items()}
        return plots.false_alarms(outcome.curves, settings["runs"], simulated)
