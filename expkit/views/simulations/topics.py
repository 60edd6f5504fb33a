"""Each simulation's controls, experiment and figure."""

from dataclasses import replace

import numpy as np
import pandas as pd

from expkit.plots import simulations as plots
from expkit.plots.theme import Spec
from expkit.views._base.controls import Option, Scale
from expkit.views._base.settings import Settings
from expkit.views.simulations import deciding, estimating
from expkit.views.simulations.base import SimulationView, slider
from expkit.views.simulations.outcome import Outcome
from expkit.views.simulations.populations import MEAN, POPULATIONS
from expkit.views.simulations.student import critical_t

_AMOUNTS = (1, 2, 3, 4, 5, 7, 10, 15, 20, 30, 50, 70, 100)
_DIFFERENCES = "draws a normal difference between two algorithms on each instance, with a standard deviation of 1"
_TIMES = f"draws run times whose true mean is {MEAN} s"

ALPHA = slider("alpha", "Alpha", "The level of the test", Scale(0.01, 0.2, 0.01), 0.05)
INSTANCES = slider(
    "instances", "Instances", "How many instances an experiment has", Scale(3, deciding.MOST_INSTANCES, 1), 20
)
RUNS = slider("runs", "Runs", "How many runs an experiment has", Scale(1, 100, 1), 5, report_values=_AMOUNTS)
POPULATION = Option(
    name="population",
    label="Population",
    help="The shape of the run times' distribution",
    domain=list(POPULATIONS),
)


class SignTest(SimulationView):
    title = "the sign test"
    setup = "tosses a coin for each instance, and tests the wins on both sides."
    experiment = deciding.sign_test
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
    experiment = estimating.central_limit
    parameters = (RUNS, replace(POPULATION, default="skewed"))

    def figure(self, outcome: Outcome, settings: Settings) -> Spec:
        times = np.linspace(0, 4 * MEAN, 201)
        single = pd.Series(POPULATIONS[settings["population"]].density(times), times)
        return plots.means(outcome.experiments, outcome.curves["density"], single, settings["runs"])


class Estimators(SimulationView):
    title = "the mean and the best run"
    setup = f"{_TIMES}, and reports their mean and the least of them."
    experiment = estimating.estimators
    parameters = (RUNS, POPULATION)

    def figure(self, outcome: Outcome, settings: Settings) -> Spec:
        return plots.estimates(outcome.experiments, {name: each.theory for name, each in outcome.averages.items()})


class Intervals(SimulationView):
    title = "confidence intervals"
    setup = f"{_TIMES}, and computes the t interval. The figure shows the first {plots.INTERVALS_SHOWN}."
    experiment = estimating.intervals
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
    experiment = deciding.errors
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
    experiment = deciding.power
    parameters = (
        slider("difference", "Difference", "The true mean difference", Scale(0, 1.5, 0.05), 0.5, report_steps=15),
        INSTANCES,
        ALPHA,
    )

    def figure(self, outcome: Outcome, settings: Settings) -> Spec:
        return plots.power(outcome.curves, outcome.experiments, settings["instances"], settings["difference"])


class MultipleTesting(SimulationView):
    title = "multiple testing"
    setup = f"runs independent two-sided z tests. A real difference measures {deciding.REAL_SHIFT} standard errors."
    experiment = deciding.multiple_testing
    parameters = (
        slider(
            "tests",
            "Tests of no difference",
            "How many tests have nothing to find",
            Scale(1, deciding.MOST_TESTS, 1),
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
    experiment = deciding.severity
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
    experiment = estimating.regression
    parameters = (
        slider("sizes", "Sizes", "How many instance sizes are run", Scale(3, 50, 1), 8, report_values=_AMOUNTS[2:11]),
        slider("exponent", "Exponent", "The true exponent of the run time's growth", Scale(1, 3, 0.1), 2.3),
        slider("noise", "Noise", "The standard deviation of the natural log of a run time", Scale(0.05, 1, 0.05), 0.3),
        ALPHA,
    )

    def figure(self, outcome: Outcome, settings: Settings) -> Spec:
        return plots.slopes(outcome.experiments, outcome.curves, settings["exponent"], estimating.TESTED_EXPONENT)


class FixedInstances(SimulationView):
    title = "instances taken as fixed"
    setup = "draws instances on which either of two equally good algorithms may happen to be the better."
    experiment = deciding.fixed_instances
    parameters = (
        slider(
            "runs", "Runs", "Runs on each instance", Scale(2, deciding.MOST_RUNS, 1), 10, report_values=_AMOUNTS[1:]
        ),
        slider("interaction", "Interaction", "Its standard deviation, where a run's is 1", Scale(0, 2, 0.1), 1),
        replace(INSTANCES, default=5),
        ALPHA,
    )

    def figure(self, outcome: Outcome, settings: Settings) -> Spec:
        simulated = {name: each.simulated for name, each in outcome.averages.items()}
        return plots.false_alarms(outcome.curves, settings["runs"], simulated)
