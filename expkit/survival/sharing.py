"""The runtime distribution of algorithms that share a CPU, from their survival curves on each instance."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from expkit.compare.ties import grouped_order
from expkit.errors import InputError
from expkit.survival.runtimes import Runtimes
from expkit.survival.steps import Steps
from expkit.text import number

# Times are divided by shares and probabilities are long products: what is this close, relatively, is equal.
ROUNDING = 1e-11


def checked_times(option: str, times: ArrayLike, known_until: float = np.inf) -> np.ndarray:
    """The user's times as an array, none of them past the data."""
    values = np.asarray(times)
    if values.dtype.kind not in "iuf" or not (np.isfinite(values) & (values >= 0)).all():
        raise InputError(f"{option} is a finite number, 0 or more, or an array of them, not {times!r}.")
    if (values > known_until * (1 + ROUNDING)).any():
        raise InputError(
            f"{option} is {number(float(values.max()))}, but runs were stopped unsolved, so nothing is known past "
            f"{number(known_until)}. Ask for less, or repeat the runs with a longer limit."
        )
    return values.astype(float)


def plain(values: np.ndarray) -> float | np.ndarray:
    return values if np.ndim(values) else float(values)


@dataclass(frozen=True, eq=False)
class Distribution:
    """A runtime distribution: moments of success in any order, their probabilities, and the probability of none."""

    moments: np.ndarray
    masses: np.ndarray
    rest: float
    known_until: float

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
        """With no run counting for more than `limit`."""
        return float(self.masses @ np.minimum(self.moments, limit)) + (self.rest * limit if self.rest else 0)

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

    @classmethod
    def of_steps(cls, curves: Sequence[Steps]) -> "MemberCurves":
        """For one instance, from each member's estimate, which may be weighted."""
        times = [steps.times[steps.events > 0] for steps in curves]
        factors = [(steps.survivors / steps.at_risk)[steps.events > 0] for steps in curves]
        starts, known = np.cumsum([0, *map(len, times)]), np.array([[steps.known_until for steps in curves]])
        return cls(starts, np.concatenate(times).astype(float), np.concatenate(factors), known, np.ones(1))

    @classmethod
    def of_runtimes(cls, data: Runtimes) -> "MemberCurves":
        """Kaplan-Meier in every cell, none of which may be empty."""
        order = grouped_order(data.cell)
        cell, time, ends = data.cell[order], data.time[order], np.cumsum(data.sizes)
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
        from expkit.survival.sharing_kernel import successes

        arrays = self.starts, self.times, self.factors, self.known, self.weight
        return Distribution(*successes(*arrays, shares, horizon * (1 + ROUNDING)))

    def after(self, shares: np.ndarray, duration: float) -> "MemberCurves":
        """Given that `run(shares, duration)` failed, which it must be able to. Hard instances gain weight."""
        cell = np.repeat(np.arange(self.known.size), np.diff(self.starts))
        instance, member = np.divmod(cell, self.members)
        # The same division as in `run`, so that no step is counted twice or lost.
        due = np.divide(self.times, shares[member], out=np.full(len(cell), np.inf), where=shares[member] > 0)
        passed = due <= duration * (1 + ROUNDING)
        weight = self.weight.copy()
        np.multiply.at(weight, instance[passed], self.factors[passed])
        kept, spent = ~passed & (weight[instance] > 0), shares * duration
        starts = np.searchsorted(cell[kept], np.arange(self.known.size + 1))
        times = self.times[kept] - spent[member[kept]]
        return MemberCurves(starts, times, self.factors[kept], np.maximum(self.known - spent, 0), weight / weight.sum())
