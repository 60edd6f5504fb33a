"""The split of a budget into instances and runs that gives the most precise mean."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from expkit._core.arguments import finite, whole
from expkit._core.result import Result
from expkit._core.text import count


@dataclass(frozen=True, repr=False, eq=False)
class BudgetSplit(Result):
    """Instances against repeated runs, for the mean over an instance class. Made by `split_budget`."""

    instances: int
    runs: int
    standard_error: float
    _table: pd.DataFrame

    @property
    def summary(self) -> str:
        return (
            f"The mean is most precise with {count(self.runs, 'run')} on each of {count(self.instances, 'instance')}: "
            f"its standard error is {self.standard_error:.3g}."
        )

    @property
    def caveats(self) -> tuple[str, ...]:
        if self.runs > 1:
            return ()
        return ("With one run on each instance, the variance of runs cannot be told from that of instances.",)

    def to_frame(self) -> pd.DataFrame:
        return self._table.copy()


def split_budget(budget: int, *, var_instance: float, var_run: float, instances: int | None = None) -> BudgetSplit:
    """How to spend a `budget` of runs of one algorithm, if at most so many `instances` are at hand.

    With r runs on each of b instances, the variance of the mean is var_instance / b + var_run / (b r).
    """
    budget = whole("budget", budget)
    most = budget if instances is None else min(budget, whole("instances", instances))
    # The splits to which no run and no instance can be added. In each, b or r is at most the root of the budget.
    small = np.arange(1, math.isqrt(budget) + 1)
    used = np.unique(np.minimum(most, np.concatenate([small, budget // small])))[::-1]
    repeats = budget // used
    errors = np.sqrt(finite("var_instance", var_instance, 0) / used + finite("var_run", var_run, 0) / (used * repeats))
    table = pd.DataFrame({"instances": used, "standard_error": errors}, index=pd.Index(repeats, name="runs"))
    best = int(np.argmin(errors))
    return BudgetSplit(int(used[best]), int(repeats[best]), float(errors[best]), table)
