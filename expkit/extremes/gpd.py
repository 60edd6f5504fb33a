"""The generalised Pareto distribution of how far the best runs lie below a threshold: estimators and intervals."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import optimize, special

from expkit.extremes.likelihood import bent, refined, standard_errors

# From an endpoint that touches the best run to a very heavy tail without one.
_BENDS = np.concatenate([np.arange(-25, -8), np.arange(-8, 4, 0.25), np.arange(4, 15)])
# Keeps the shape finite where the best runs are equal to all digits, as seen from the threshold.
_LEAST_VARIANCE = 1e-30
# A lower shape tells of a gap before the threshold, not of a power tail, and would shrink the interval to nothing.
STEEPEST = -10


@dataclass(frozen=True)
class Estimate:
    shape: float
    scale: float
    # A cost; -inf where the tail has no end.
    endpoint: float


@dataclass(frozen=True, eq=False)
class Tail:
    # Ascending, and the first below all others.
    costs: np.ndarray
    threshold: float

    @property
    def width(self) -> float:
        return float(self.threshold - self.costs[0])

    @cached_property
    def depths(self) -> np.ndarray:
        """0 at the threshold and 1 at the best run."""
        return (self.threshold - self.costs) / self.width

    @cached_property
    def moment(self) -> Estimate:
        """After Dekkers, Einmahl and de Haan (1989), on plain differences so that an offset changes nothing."""
        mean = float(self.depths.mean())
        shape = 0.5 - 0.5 * mean**2 / max(float(self.depths.var()), _LEAST_VARIANCE)
        scale = self.width * mean * (1 - shape)
        return Estimate(shape, scale, min(self.threshold + scale / shape, self.costs[0]) if shape < 0 else -math.inf)

    @cached_property
    def smith(self) -> Estimate:
        """The endpoint is the best run, and the other runs give the shape."""
        shape = float(np.log(self.costs[1:] - self.costs[0]).mean()) - math.log(self.width)
        return Estimate(shape, -shape * self.width, self.costs[0])

    @cached_property
    def likeliest(self) -> Estimate | None:
        """None where the likelihood only rises towards the best run, as it does for a shape of -1 or less."""
        theta = math.expm1(self._top)
        scale = float(bent(self.depths, theta).mean())
        if theta * scale <= -1:
            return None
        return Estimate(theta * scale, scale * self.width, self._endpoint_at(self._top))

    @property
    def log_likelihood(self) -> float:
        """At the maximum."""
        return self._profile(self._top) - len(self.costs) * math.log(self.width)

    def errors(self, fit: Estimate) -> dict[str, float]:
        """The standard errors of a fit by likelihood."""
        depths = self.depths * (self.width / fit.scale)

        def log_likelihood(parameters: np.ndarray) -> float:
            scale, shape = parameters
            return -len(depths) * math.log(scale) - (1 + shape) * bent(depths / scale, shape).sum()

        found = standard_errors(log_likelihood, np.array([1, fit.shape]))
        return {} if found is None else {"scale": float(found[0] * fit.scale), "shape": float(found[1])}

    def two_point(self, alpha: float, shape: float) -> tuple[float, float]:
        """In a power tail, the ratio of the two best runs' distances from the endpoint is uniform ** -shape."""
        best, second = self.costs[:2]
        if shape >= 0:
            return -math.inf, best
        return best - (second - best) / math.expm1(max(shape, STEEPEST) * math.log1p(-alpha)), best

    def highest_shape(self, alpha: float) -> float:
        """An upper confidence limit, with the standard error (1 - shape) / sqrt(runs) of a regular fit."""
        shape = max(self.moment.shape, STEEPEST)
        return shape + max(-special.ndtri(alpha), 0) * (1 - shape) / math.sqrt(len(self.costs))

    def profile_interval(self, alpha: float) -> tuple[float, float]:
        """The span of the endpoints that a likelihood ratio test does not reject."""
        floor = self._profile(self._top) - special.chdtri(1, alpha) / 2
        bends = np.unique([*_BENDS[_BENDS <= 0], min(self._top, 0)])
        inside = np.flatnonzero([self._profile(bend) >= floor for bend in bends])
        if not len(inside):
            return -math.inf, self.costs[0]

        def crossing(place: int) -> float:
            return self._endpoint_at(optimize.brentq(lambda v: self._profile(v) - floor, *bends[place : place + 2]))

        low = -math.inf if inside[-1] == len(bends) - 1 else crossing(inside[-1])
        return low, self.costs[0] if inside[0] == 0 else crossing(inside[0] - 1)

    @cached_property
    def _top(self) -> float:
        return refined(self._profile, _BENDS, int(np.argmax([self._profile(bend) for bend in _BENDS])))

    def _profile(self, bend: float) -> float:
        """The most that the log-likelihood can be at this bend, with a shape of -1 or more."""
        theta = math.expm1(bend)
        scale = float(bent(self.depths, theta).sum()) / len(self.costs)
        return len(self.costs) * (math.log(-theta) if theta * scale < -1 else -math.log(scale) - 1 - theta * scale)

    def _endpoint_at(self, bend: float) -> float:
        return self.costs[0] - self.width / math.expm1(-bend) if bend < 0 else -math.inf
