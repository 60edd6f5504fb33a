"""Runs as a model takes them: in logs where possible, with a stand-in for failures, and instances made level."""

import math
from collections.abc import Collection
from itertools import chain
from typing import Self

import numpy as np
import pandas as pd

from expkit._core import groups
from expkit._stats import linear
from expkit.tuning.trials import Trials

STATISTICS = ("mean", "median")
# A failure stands this share of the costs' range above the worst.
_FAILURE_MARGIN = 0.1


class Evidence:
    """`numbers` are the configurations that have runs. `owners` gives each run's place among them."""

    def __init__(self, configurations: np.ndarray, instances: np.ndarray, costs: np.ndarray, log: bool) -> None:
        self.numbers, self.owners, self.counts = np.unique(configurations, return_inverse=True, return_counts=True)
        self._instances = np.unique(instances, return_inverse=True)[1]
        self.worked = np.isfinite(costs)
        known = costs[self.worked] if self.worked.any() else np.zeros(1)
        self.is_log = log and bool(known.min() > 0)
        known = np.log(known) if self.is_log else known
        self.values = np.full(len(costs), known.max() + _FAILURE_MARGIN * (np.ptp(known) or abs(known[0]) or 1))
        self.values[self.worked] = known[: self.worked.sum()]

    @classmethod
    def of(cls, trials: Trials, log: bool) -> Self:
        configurations = np.repeat(np.arange(len(trials.costs)), list(map(len, trials.costs)))
        blocks = np.fromiter(chain.from_iterable(trials.costs), int)
        costs = np.fromiter(chain.from_iterable(map(dict.values, trials.costs)), float)
        return cls(configurations, blocks % len(trials.instances), costs, log)

    def level(self, predicted: np.ndarray | None = None) -> Self:
        """Take out how hard each instance is, as configurations with several runs show, or else a model's residuals."""
        if not (instances := self._instances).any():
            return self
        if predicted is None:
            unit = self.values.std() or 1.0
            effects = unit * linear.block_effects(self.values / unit, self.owners, instances)
        else:
            effects = groups.means(instances, self.values - predicted[self.owners])
        self.values = self.values - (effects[instances] - effects[instances].mean())
        return self

    def means(self) -> np.ndarray:
        """Of each configuration, on the scale of `values`."""
        return np.bincount(self.owners, self.values) / self.counts

    def costs(self, statistic: str) -> np.ndarray:
        """The statistic of each configuration, in the units of the cost."""
        costs = pd.Series(np.exp(self.values) if self.is_log else self.values)
        return costs.groupby(self.owners).agg(statistic).to_numpy()

    def pure_error(self) -> tuple[float, float]:
        """The sum of squares between the runs of the same configuration, and its degrees of freedom."""
        return float((groups.centred(self.owners, self.values) ** 2).sum()), len(self.values) - len(self.numbers)


def standing(costs: Collection[float], statistic: str) -> tuple[float, float]:
    """Smaller is better. Where failures make the statistic infinite, their share decides, and then the other runs."""
    ordered = sorted(costs)
    worked = [cost for cost in ordered if cost < math.inf]
    if not worked:
        return 1, 0
    if statistic == "mean":
        return 1 - len(worked) / len(ordered), math.fsum(worked) / len(worked)
    kept = ordered if ordered[len(ordered) // 2] < math.inf else worked
    return 1 - len(kept) / len(ordered), (kept[len(kept) // 2] + kept[(len(kept) - 1) // 2]) / 2
