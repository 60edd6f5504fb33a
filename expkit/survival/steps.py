"""The Kaplan-Meier and Nelson-Aalen estimates of one sample, whose runs may have weights.

They are our own for speed: on a million runs, curves and log-rank test take a twelfth of the time of R's survival
(docs/performance.md).
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from expkit._stats.arrays import ratio_or

# A curve that should sit exactly at a level is a product of rounded factors.
REACHED = 1e-12


@dataclass(frozen=True, eq=False)
class StepCurve:
    """One entry for each distinct time. A run that is censored at a time is still at risk then."""

    times: np.ndarray
    at_risk: np.ndarray
    events: np.ndarray
    censored: np.ndarray
    # The sums of the squared weights of the events and of the censored runs, for the variances.
    squares: tuple[np.ndarray, np.ndarray]

    @classmethod
    def of(cls, time: np.ndarray, solved: np.ndarray, weight: np.ndarray | None = None) -> "StepCurve":
        """`time` must be in ascending order, and weights positive."""
        starts = np.flatnonzero(np.append(True, time[1:] != time[:-1]))
        if weight is None:
            events, at_risk = np.add.reduceat(solved, starts, dtype=float), len(time) - starts.astype(float)
            censored = at_risk - np.append(at_risk[1:], 0) - events
            return cls(time[starts], at_risk, events, censored, (events, censored))
        parts = weight * solved, weight * ~solved
        events, censored = (np.add.reduceat(part, starts) for part in parts)
        first, second = (np.add.reduceat(part * weight, starts) for part in parts)
        return cls(time[starts], np.cumsum((events + censored)[::-1])[::-1], events, censored, (first, second))

    @cached_property
    def survivors(self) -> np.ndarray:
        """At risk less the events, summed so that it is exactly 0 where no run is left."""
        return np.append(self.at_risk[1:], 0) + self.censored

    @cached_property
    def survival(self) -> np.ndarray:
        """The share unsolved at each time, and until the next."""
        return np.cumprod(np.where(self.events > 0, self.survivors / self.at_risk, 1))

    @property
    def survival_before(self) -> np.ndarray:
        """The share unsolved just before each time."""
        return self._corners[1][:-1]

    @cached_property
    def cumulative_hazard(self) -> np.ndarray:
        return np.cumsum(self.events / self.at_risk)

    @cached_property
    def hazard_variance(self) -> np.ndarray:
        return np.cumsum(self.squares[0] / self.at_risk**2)

    @cached_property
    def log_variance(self) -> np.ndarray:
        """Of the logarithm of `survival`: the infinitesimal jackknife, which without weights is Greenwood's sum."""
        jump = self.per_survivor(1.0)
        drift = np.cumsum(jump * self.events / self.at_risk)
        gone = self.squares[0] * (jump - drift) ** 2 + self.squares[1] * drift**2
        staying = np.append(np.cumsum((self.squares[0] + self.squares[1])[:0:-1])[::-1], 0)
        return np.cumsum(gone) + staying * drift**2

    @property
    def known_until(self) -> float:
        """The last time, or infinity for a curve that has reached 0."""
        return float(self.times[-1]) if self.survival[-1] > 0 else np.inf

    def survival_at(self, times: ArrayLike) -> np.ndarray:
        """Past `known_until` this is only an upper bound."""
        return self._corners[1][np.searchsorted(self.times, times, side="right")]

    def area(self, times: ArrayLike) -> np.ndarray:
        """Under the survival curve from 0: the mean of runtimes that are cut at each of `times`."""
        starts, heights = self._corners
        place = np.searchsorted(self.times, times, side="right")
        return self._areas[place] + heights[place] * (np.asarray(times) - starts[place])

    def quantile(self, share: float) -> float:
        """The first time by which `share` is solved; infinite if that is not reached."""
        reached = 1 - self.survival >= share - REACHED
        return float(self.times[reached.argmax()]) if reached.any() else np.inf

    def area_influence(self, cutoff: float, time: np.ndarray, solved: np.ndarray) -> np.ndarray:
        """The derivative of `area(cutoff)` by the weight of each of the sample's runs."""
        jump = self.per_survivor(np.maximum(self.area(cutoff) - self._areas[1:], 0))
        place = np.searchsorted(self.times, time)
        return np.cumsum(jump * self.events / self.at_risk)[place] - solved * jump[place]

    @cached_property
    def _areas(self) -> np.ndarray:
        starts, heights = self._corners
        return np.concatenate([[0.0], np.cumsum((self.times - starts[:-1]) * heights[:-1])])

    @cached_property
    def _corners(self) -> tuple[np.ndarray, np.ndarray]:
        return np.concatenate([[0.0], self.times]), np.concatenate([[1.0], self.survival])

    def per_survivor(self, amount: float | np.ndarray) -> np.ndarray:
        return ratio_or(np.broadcast_to(amount, len(self.times)), self.survivors, 0)
