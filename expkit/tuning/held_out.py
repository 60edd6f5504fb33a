"""The winner's cost on runs that had no part in choosing it."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from expkit._core.result import Result
from expkit._core.text import count, number, rough
from expkit.tuning.driver import Campaign
from expkit.tuning.trials import Search, Trials, name_of


@dataclass(frozen=True, repr=False, eq=False)
class HeldOut(Result):
    """The winner's `mean` with a 95% `interval`, and its paired difference from each of the user's configurations."""

    mean: float
    interval: tuple[float, float]
    runs: pd.DataFrame
    _table: pd.DataFrame
    _value: str
    _where: str
    _failures: list[str]

    @property
    def summary(self) -> str:
        winner, *others = self._table.index
        if math.isnan(self.mean):
            return f"{winner} failed on all {self._where}."
        text = f"On {self._where}, {winner} has a mean {self._value} of {_with_interval(self.mean, *self.interval)}"
        if others and not math.isnan((row := self._table.loc[others[0]])["difference"]):
            difference = _with_interval(row["difference"], row["difference low"], row["difference high"])
            text += f"; that of {others[0]}, the first one given, differs by {difference}"
        return text + "."

    @property
    def caveats(self) -> tuple[str, ...]:
        failed = f"{len(self._failures):,} of {count(len(self.runs), 'held-out run')} failed"
        found = [f"{failed}, and the means leave them out. The first gave: {each}" for each in self._failures[:1]]
        if not math.isnan(self.mean) and math.isnan(self.interval[0]):
            found.append("One run gives no interval. Hold out more instances.")
        return tuple(found)

    def to_frame(self) -> pd.DataFrame:
        return self._table.copy()


def search(trials: Trials, chosen: list[int], blocks: int) -> Search:
    yield from trials.run((each, block) for block in range(blocks) for each in chosen)
    return "done"


def held_out_result(campaign: Campaign, chosen: list[int], are_new: bool) -> HeldOut:
    trials = campaign.trials
    blocks = len(trials.costs[chosen[0]])
    costs = trials.goal.sign * trials.matrix(chosen, range(blocks))
    costs[np.isinf(costs)] = np.nan
    table = pd.DataFrame(
        [(np.isfinite(each).sum(), *_mean(each), *_mean(each - costs[:, 0])) for each in costs.T],
        index=pd.Index(map(name_of, chosen), name="algorithm"),
        columns=["runs", "mean", "low", "high", "difference", "difference low", "difference high"],
    )
    mean, low, high = _mean(costs[:, 0])
    where = count(blocks, "held-out instance") if are_new else f"{count(blocks, 'run')} with fresh seeds"
    table = table if len(chosen) > 1 else table.iloc[:, :4]
    return HeldOut(mean, (low, high), campaign.table(), table, trials.goal.name, where, campaign.failures())


def _mean(values: np.ndarray) -> tuple[float, float, float]:
    values = values[np.isfinite(values)]
    mean = float(values.mean()) if len(values) else math.nan
    half = float(stats.t.ppf(0.975, len(values) - 1) * stats.sem(values)) if len(values) > 1 else math.nan
    return mean, mean - half, mean + half


def _with_interval(mean: float, low: float, high: float) -> str:
    """With the digits that tell the ends apart."""
    if math.isnan(low):
        return number(mean)
    digits = 3 + int(math.log10(max(abs(mean) / (high - low), 1))) if high > low else 6
    return f"{rough(mean, digits)} (95% interval {rough(low, digits)} to {rough(high, digits)})"
