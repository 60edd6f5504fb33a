"""One estimate for each configuration, although they ran on different instances."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from expkit._core import groups
from expkit._stats import linear

_SHIFT_QUANTILE = 0.1
# An instance's effect is taken to be within some ten times the noise of a run, where the runs do not say.
_VAGUE = 0.01
_MOST_INSTANCES = 2000


@dataclass(frozen=True)
class Gauge:
    """A scale on which an instance adds to every cost, whatever its size. It keeps the order of costs."""

    # 1 or -1 for the logarithm of costs of that sign, and 0 for none.
    side: int
    # Added where some costs are 0.
    shift: float = 0.0

    @classmethod
    def of(cls, costs: np.ndarray) -> "Gauge":
        if not costs.any() or costs.min() < 0 < costs.max():
            return cls(0)
        sizes = np.abs(costs)
        shift = 0.0 if sizes.all() else float(np.quantile(sizes[sizes > 0], _SHIFT_QUANTILE))
        return cls(1 if costs.max() > 0 else -1, shift)

    def scores(self, costs: np.ndarray, instance: np.ndarray) -> np.ndarray:
        if self.side:
            return self.side * np.log(np.abs(costs) + self.shift)
        sizes = groups.means(instance, np.abs(costs))
        usual = np.median(sizes[sizes > 0]) if sizes.any() else 1.0
        # Sizes that differ little do so by chance, or by a shift.
        is_odd = (sizes > 0) & (np.abs(np.log10(np.where(sizes > 0, sizes, usual) / usual)).max() > 1)
        return costs * (usual / np.where(is_odd, sizes, usual))[instance]

    def costs(self, scores: np.ndarray) -> np.ndarray:
        return self.side * np.maximum(np.exp(self.side * scores) - self.shift, 0) if self.side else scores


class Estimates(NamedTuple):
    # For each configuration, on the gauge. Smaller is better.
    scores: np.ndarray
    gauge: Gauge
    # The standard deviation of one run about its configuration's score; 0 where none ran twice.
    noise: float
    # The number of sets of configurations that share no instance with each other.
    islands: int
    # The number of runs of each configuration on each instance.
    meetings: sparse.csr_array

    def covariance(self, configurations: np.ndarray) -> np.ndarray:
        """Of their scores, in units of one run's variance. An instance's misjudged effect is shared by all on it."""
        runs, visits = self.meetings.sum(axis=1), self.meetings.sum(axis=0)
        own = np.diag(1 / runs[configurations])
        if not 1 < len(visits) <= _MOST_INSTANCES:
            return own
        shares = sparse.diags_array(1 / runs) @ self.meetings
        normal = linear.information(self.meetings.T) + _VAGUE * np.eye(len(visits))
        weights = shares[configurations].toarray()
        weights -= weights.mean(axis=0)  # What all share is no error in a comparison.
        return own + weights @ np.linalg.solve(normal, weights.T)


def estimate(costs: np.ndarray, configuration: np.ndarray, instance: np.ndarray) -> Estimates:
    """By least squares with an effect for each configuration and instance. A failed run, infinite, is as the worst."""
    worked = np.isfinite(costs)
    gauge, (own, where) = (
        Gauge.of(costs[worked]),
        (np.unique(codes[worked], return_inverse=True)[1] for codes in (configuration, instance)),
    )
    scores = gauge.scores(costs[worked], where)
    hardness = linear.block_effects(scores, own, where)
    islands = linear.islands(linear.incidence(own, where))
    adjusted = np.empty(len(costs))
    adjusted[worked] = scores - hardness[where]
    adjusted[~worked] = adjusted[worked].max()
    means = groups.means(configuration, adjusted)
    freedom = len(costs) - len(means) - len(hardness) + islands
    noise = np.linalg.norm(adjusted - means[configuration]) / np.sqrt(freedom) if freedom > 0 else 0.0
    return Estimates(means, gauge, float(noise), islands, linear.incidence(configuration, instance))
