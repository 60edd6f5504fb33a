"""The power of the F test, and the best split of a budget into instances and runs."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from scipy import stats

from expkit._core import tables
from expkit._core.arguments import check_alpha, finite, flag, whole
from expkit._core.errors import InputError
from expkit._core.result import Result
from expkit._core.text import count, number, percent
from expkit.mixed.estimation import Estimation
from expkit.mixed.formula import columns_of, label_of

_MOST_RUNS_TRIED = 1000


@dataclass(frozen=True)
class _Assumptions:
    """What an experiment is to detect."""

    var_instance: float
    var_run: float
    difference: float | None
    levels: int
    classes: bool
    alpha: float

    def __post_init__(self) -> None:
        check_alpha(self.alpha)
        whole("levels", self.levels, 2)
        flag("classes", self.classes)
        if not finite("var_instance", self.var_instance, 0) + finite("var_run", self.var_run, 0):
            raise InputError("var_instance= and var_run= cannot both be 0.")
        if self.difference is not None:
            finite("difference", self.difference)
        elif not self.var_run:
            raise InputError("Without variance between runs, any two instances show theirs. Give difference=.")

    @property
    def least_runs(self) -> int:
        """The variance of the instances is tested against that of replicates."""
        return 2 if self.difference is None else 1

    def standard_error(self, instances: np.ndarray, runs: np.ndarray) -> np.ndarray:
        """Of the mean; or of the difference between two levels."""
        means = 1 if self.difference is None else 2
        return np.sqrt(means * (self.var_instance + self.var_run / runs) / instances)

    def power(self, instances: np.ndarray, runs: np.ndarray) -> np.ndarray:
        if self.difference is None:
            df = instances - 1, instances * (runs - 1)
            return stats.f.sf(stats.f.isf(self.alpha, *df) / (1 + runs * self.var_instance / self.var_run), *df)
        df = np.array(self.levels - 1), (self.levels if self.classes else self.levels - 1) * (instances - 1)
        # Two levels lie this far apart and the others midway, which is the hardest case.
        shift = np.clip((self.difference / self.standard_error(instances, runs)) ** 2, 1e-12, 1e6)
        return stats.ncf.sf(stats.f.isf(self.alpha, *df), *df, shift)


@dataclass(frozen=True, repr=False, eq=False)
class Plan(Result):
    """Made by `plan`. The numbers are for each level of the factor."""

    instances: int
    runs: int
    power: float
    _assumed: _Assumptions
    _table: pd.DataFrame
    probability_columns = ("power",)

    @property
    def summary(self) -> str:
        assumed = self._assumed
        aim, instances = "the variance of the instances", count(self.instances, "instance")
        if assumed.difference is not None:
            aim = f"a difference of {number(assumed.difference)}"
            instances += " of each class" if assumed.classes else ""
        return (
            f"To detect {aim}, the best split is {instances} with {count(self.runs, 'run')} on each. "
            f"Its power is {percent(self.power)} (level {assumed.alpha:g})."
        )

    @property
    def caveats(self) -> tuple[str, ...]:
        return ("This is only as good as the variances that it assumes, and a small pilot gives those roughly.",)

    def to_frame(self) -> pd.DataFrame:
        """For each number of runs, the instances that the budget allows, the standard error and the power."""
        return self._table.copy()


def power(
    instances: int,
    runs: int,
    *,
    var_instance: float,
    var_run: float = 1.0,
    difference: float | None = None,
    levels: int = 2,
    classes: bool = False,
    alpha: float = 0.05,
) -> float:
    """The chance that an F test detects the variance of the instances, or else a `difference` between two `levels`.

    var_instance: for an algorithm factor, the variance of its interaction with the instance, since the instance's
        own effect cancels. Otherwise the variance of the instances.
    classes: whether the levels are classes of instances, each with `instances` of its own.
    """
    assumed = _Assumptions(var_instance, var_run, difference, levels, classes, alpha)
    sizes = whole("instances", instances, 2), whole("runs", runs, assumed.least_runs)
    return float(assumed.power(*np.array(sizes)))


def plan(
    budget: int,
    *,
    var_instance: float,
    var_run: float = 1.0,
    difference: float | None = None,
    levels: int = 2,
    classes: bool = False,
    instance_cost: float = 0,
    alpha: float = 0.05,
) -> Plan:
    """The split of `budget` runs for each level into instances and runs that has the most `power`.

    instance_cost: what a new instance costs, counted in runs, such as for finding its optimum.
    """
    assumed = _Assumptions(var_instance, var_run, difference, levels, classes, alpha)
    runs = np.arange(assumed.least_runs, _MOST_RUNS_TRIED + 1)
    instances = (whole("budget", budget) // (runs + finite("instance_cost", instance_cost, 0))).astype(int)
    if instances[0] < 2:
        raise InputError(f"A budget of {count(budget, 'run')} does not pay for two instances.")
    # Of the splits with equally many instances, only that with the most runs can be best.
    is_full = (instances >= 2) & (np.diff(instances, append=0) < 0)
    runs, instances = runs[is_full], instances[is_full]
    columns = {"standard_error": assumed.standard_error(instances, runs), "power": assumed.power(instances, runs)}
    table = pd.DataFrame({"instances": instances, **columns}, pd.Index(runs, name="runs"))
    best = np.lexsort((columns["standard_error"], -columns["power"].round(12)))[0]
    return Plan(int(instances[best]), int(runs[best]), float(columns["power"][best]), assumed, table)


def plan_from_pilot(
    pilot: Estimation, budget: int, *, factor: str | None, difference: float | None, instance_cost: float, alpha: float
) -> Plan:
    frame, instance = pilot.frame, pilot.instance_term
    if instance is None:
        raise InputError("The model has no random term left, so it does not tell how instances vary.")
    variances = pilot.components["variance"]
    var_run = variances.iloc[-1]
    planned = partial(plan, budget, difference=difference, instance_cost=instance_cost, alpha=alpha)
    if factor is None and difference is None:
        return planned(var_instance=variances.iloc[pilot.terms.index(instance)], var_run=var_run)
    factor = tables.choose("factor", factor, frame.fixed.factors)
    if difference is None:
        raise InputError(f"Say with difference= how large a difference between levels of {factor} matters.")
    classes = factor not in pilot.algorithm_factors
    # Further runs on an instance average out none of the terms within it that bear on the difference.
    wanted = columns_of(instance) if classes else columns_of(instance) | {factor}
    terms = [*pilot.terms, *filter(None, [pilot.as_residual])]
    var_instance = sum(variances[label_of(term)] for term in terms if columns_of(term) >= wanted)
    if len(frame.cell) == len(frame.row):  # Without replicates, the residual may be all interaction.
        var_instance, var_run = var_instance + var_run, 0.0
    return planned(var_instance=var_instance, var_run=var_run, levels=frame.factors[factor].width, classes=classes)
