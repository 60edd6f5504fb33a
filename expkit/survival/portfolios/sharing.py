"""The runtime distribution of algorithms that share a CPU, from their survival curves on each instance."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from expkit._stats.arrays import grouped_order
from expkit.survival.runtimes import ROUNDING, Runtimes


@dataclass(frozen=True, eq=False)
class Distribution:
    """A runtime distribution: moments of success in any order, their probabilities, and the probability of none."""

    moments: np.ndarray
    masses: np.ndarray
    rest: float
    known_until: float
    # Where limits differ between instances: each one's limit, and its part of `rest`.
    stops: tuple[np.ndarray, np.ndarray] | None = None

    @cached_property
    def curve(self) -> tuple[np.ndarray, np.ndarray]:
        """The moments in order; and the share unsolved before the first and after each, summed to end at `rest`."""
        order = np.argsort(self.moments)
        return self.moments[order], np.cumsum(np.append(self.rest, self.masses[order[::-1]]))[::-1]

    def solved_by(self, times: ArrayLike) -> np.ndarray:
        moments, unsolved = self.curve
        return 1 - unsolved[np.searchsorted(moments, np.multiply(times, 1 + ROUNDING), side="right")] / unsolved[0]

    def unsolved_at(self, time: float) -> float:
        """For one time, without sorting."""
        return self.rest + float(self.masses @ (self.moments > time * (1 + ROUNDING)))

    def mean(self, limit: float) -> float:
        """With no run counting for more than `limit`, or than the limit of its instance."""
        solved = float(self.masses @ np.minimum(self.moments, limit))
        if self.stops is not None:
            return solved + float(np.minimum(self.stops[0], limit) @ self.stops[1])
        return solved + (self.rest * limit if self.rest else 0)

    def quantile(self, share: float) -> float:
        """The first time by which `share` is solved; infinite if the data end before."""
        moments, unsolved = self.curve
        reached = (unsolved[1:] <= (1 - share) * (1 + ROUNDING)) & (moments <= self.known_until * (1 + ROUNDING))
        return float(moments[reached.argmax()]) if reached.any() else np.inf


@dataclass(frozen=True, eq=False)
class MemberCurves:
    """A survival curve for each cell, instances by members. Cell c has the steps from `starts[c]` to the next."""

    starts: np.ndarray
    times: np.ndarray
    # What each step multiplies the share unsolved by.
    factors: np.ndarray
    # Instances by members: how far each curve is known. Infinite if it reaches 0.
    known: np.ndarray
    # The probability of each instance.
    weight: np.ndarray
    # Each instance's own limit, where they differ. No later success counts.
    limits: np.ndarray | None = None

    @classmethod
    def of(cls, data: Runtimes) -> "MemberCurves":
        """Kaplan-Meier in every cell, none of which may be empty."""
        order = grouped_order(data.cell)
        cell = data.cell[order]
        time = data.time[order]
        ends = np.cumsum(data.sizes)
        first = np.flatnonzero((np.diff(cell, prepend=-1) > 0) | (np.diff(time, prepend=-1) != 0))
        events = np.add.reduceat(data.solved[order].astype(int), first)
        first, events = first[events > 0], events[events > 0]
        at_risk = ends[cell[first]] - first
        known = time[ends - 1]
        known[cell[first[events == at_risk]]] = np.inf
        starts = np.searchsorted(cell[first], np.arange(len(ends) + 1))
        weight = np.full(len(data.instances), 1 / len(data.instances))
        return cls(starts, time[first], (at_risk - events) / at_risk, known.reshape(data.sizes.shape), weight)

    @property
    def members(self) -> int:
        return self.known.shape[1]

    def run(self, shares: np.ndarray, horizon: float = np.inf) -> Distribution:
        """The mean over instances of the product of S(share * t). Successes after `horizon` are left out."""
        from expkit.survival._kernels import successes

        arrays = self.starts, self.times, self.factors, self.known, self.weight
        horizons = np.full(len(self.weight), horizon) if self.limits is None else np.minimum(self.limits, horizon)
        moments, masses, rest, known_until = successes(*arrays, shares, horizons * (1 + ROUNDING))
        stops = None if self.limits is None else (self.limits, rest)
        return Distribution(moments, masses, float(rest.sum()), known_until, stops)

    def after(self, shares: np.ndarray, duration: float) -> "MemberCurves":
        """Given that `run(shares, duration)` failed, which it must be able to. Hard instances gain weight."""
        cell = np.repeat(np.arange(self.known.size), np.diff(self.starts))
        instance, member = np.divmod(cell, self.members)
        # The same division as in `run`, so that no step is counted twice or lost.
        due = np.divide(self.times, shares[member], out=np.full(len(cell), np.inf), where=shares[member] > 0)
        passed = due <= duration * (1 + ROUNDING)
        weight = self.weight.copy()
        counted = passed
        limits = None
        if self.limits is not None:
            counted = passed & (due <= self.limits[instance] * (1 + ROUNDING))
            limits = np.maximum(self.limits - duration, 0)
        np.multiply.at(weight, instance[counted], self.factors[counted])
        kept, spent = ~passed & (weight[instance] > 0), shares * duration
        starts = np.searchsorted(cell[kept], np.arange(self.known.size + 1))
        times = self.times[kept] - spent[member[kept]]
        known = np.maximum(self.known - spent, 0)
        return MemberCurves(starts, times, self.factors[kept], known, weight / weight.sum(), limits)
