"""Power, and the best split of a budget into instances and runs."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from expkit._core.arguments import check_alpha, finite, flag, whole
from expkit._core.errors import InputError
from expkit._core.result import Result
from expkit._core.text import count, number, percent

_MOST_RUNS_TRIED = 1000


@dataclass(frozen=True)
class _Truth:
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

    def standard_error(self, instances: np.ndarray, runs: np.ndarray) -> np.ndarray:
        """Of the mean; or of the difference between two levels."""
        return np.sqrt((1 + (self.difference is not None)) * (self.var_instance + self.var_run / runs) / instances)

    def power(self, instances: np.ndarray, runs: np.ndarray) -> np.ndarray:
        if self.difference is None:
            df = instances - 1, instances * (runs - 1)
            return stats.f.sf(stats.f.isf(self.alpha, *df) / (1 + runs * self.var_instance / self.var_run), *df)
        df = np.array(self.levels - 1), (self.levels - (not self.classes)) * (instances - 1)
        # Two levels lie this far apart and the others midway, which is the hardest case.
        shift = np.clip((self.difference / self.standard_error(instances, runs)) ** 2, 1e-12, 1e6)
        return stats.ncf.sf(stats.f.isf(self.alpha, *df), *df, shift)


@dataclass(frozen=True, repr=False, eq=False)
class Plan(Result):
    """Made by `plan`. The numbers are for each level of the factor."""

    instances: int
    runs: int
    power: float
    _truth: _Truth
    _table: pd.DataFrame
    probability_columns = ("power",)

    @property
    def summary(self) -> str:
        truth = self._truth
        aim = (
            "the variance of the instances"
            if truth.difference is None
            else f"a difference of {number(truth.difference)}"
        )
        instances = count(self.instances, "instance") + " of each class" * (
            truth.classes and truth.difference is not None
        )
        return (
            f"To detect {aim}, the best split is {instances} with {count(self.runs, 'run')} on each. "
            f"Its power is {percent(self.power)} (level {truth.alpha:g})."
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
    truth = _Truth(var_instance, var_run, difference, levels, classes, alpha)
    sizes = whole("instances", instances, 2), whole("runs", runs, 1 + (difference is None))
    return float(truth.power(*np.array(sizes)))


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
    truth = _Truth(var_instance, var_run, difference, levels, classes, alpha)
    runs = np.arange(1 + (difference is None), _MOST_RUNS_TRIED + 1)
    instances = (whole("budget", budget) // (runs + finite("instance_cost", instance_cost, 0))).astype(int)
    if instances[0] < 2:
        raise InputError(f"A budget of {count(budget, 'run')} does not pay for two instances.")
    # Of the splits with equally many instances, only that with the most runs can be best.
    is_full = (instances >= 2) & (np.diff(instances, append=0) < 0)
    runs, instances = runs[is_full], instances[is_full]
    columns = {"standard_error": truth.standard_error(instances, runs), "power": truth.power(instances, runs)}
    table = pd.DataFrame({"instances": instances, **columns}, pd.Index(runs, name="runs"))
    best = np.lexsort((columns["standard_error"], -columns["power"].round(12)))[0]
    return Plan(int(instances[best]), int(runs[best]), float(columns["power"][best]), truth, table)
