"""Algorithms that share a CPU: their runtime distribution, and time allocators (Gagliolo and Legrand)."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from expkit._stats.arrays import grouped_order
from expkit.survival.runtimes import ROUNDING, Runtimes

GoalKind = Literal["mean", "contract", "quantile"]
GOALS: tuple[GoalKind, ...] = get_args(GoalKind)
MOST_ON_GRID = 3
_GRID_DIVISIONS = {2: 200, 3: 24}
_RANDOM_STARTS = 200
# Starts are refined until they have covered this many steps and cells in all, so large tables get fewer.
_REFINED_SIZE = 300_000
_MOST_REFINED = 10
_MOST_TRIALS = 2500
_MOST_DONORS = 6
_FINEST_STEP = 1e-5
_SLICES = 16
Loss = tuple[float, float]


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


@dataclass(frozen=True)
class AllocationGoal:
    """What shares are chosen for. `level` is the contract's deadline or the quantile; means are cut at `limit`."""

    kind: GoalKind
    limit: float
    level: float = 0.0

    def value(self, distribution: Distribution) -> float:
        """The restricted mean, the share solved by the deadline, or the quantile."""
        if self.kind == "contract":
            return float(distribution.solved_by(self.level))
        return distribution.mean(self.limit) if self.kind == "mean" else distribution.quantile(self.level)

    def loss(self, curves: MemberCurves, shares: np.ndarray) -> Loss:
        """Smaller is better. The second entry breaks ties, which step curves are full of."""
        distribution = curves.run(shares, np.inf if self.kind == "quantile" else self.limit)
        first = second = distribution.mean(self.limit)
        if self.kind == "contract":
            first = distribution.unsolved_at(self.level)
        elif self.kind == "quantile":
            first = distribution.quantile(self.level)
            second = second if first < np.inf else distribution.unsolved_at(distribution.known_until)
        # Rounding noise must not make a mixture beat an equally good single algorithm.
        return float(f"{first:.12g}"), float(f"{second:.12g}")

    def remaining(self, elapsed: float, unsolved: float) -> "AllocationGoal":
        """The same goal for the runs still unsolved after `elapsed`; the mean once it is settled."""
        level = self.level - elapsed if self.kind == "contract" else 1 - (1 - self.level) / unsolved
        settled = self.kind == "mean" or level <= (0 if self.kind == "contract" else 1e-9)
        return (
            AllocationGoal("mean", self.limit - elapsed)
            if settled
            else AllocationGoal(self.kind, self.limit - elapsed, level)
        )


def best_shares(curves: MemberCurves, goal: AllocationGoal, present: np.ndarray | None = None) -> np.ndarray:
    """The best shares found: never worse than one member alone, nor than `present`, which shortens the search."""
    if curves.members == 1:
        return np.ones(1)
    starts = list(_starts(curves.members, thorough=present is None))
    starts = starts if present is None else [present, *starts]
    losses = [goal.loss(curves, shares) for shares in starts]
    affordable = np.clip(_REFINED_SIZE // (len(curves.times) + curves.known.size), 1, _MOST_REFINED)
    leading = sorted(range(len(starts)), key=losses.__getitem__)[: affordable if present is None else 1]
    trials = _MOST_TRIALS if present is None else _MOST_TRIALS // 4
    refined = [_refined(lambda shares: goal.loss(curves, shares), starts[i], losses[i], trials) for i in leading]
    return min(refined, key=lambda found: found[0])[1]


def best_schedule(
    curves: MemberCurves, goal: AllocationGoal, fixed: np.ndarray
) -> tuple[np.ndarray, np.ndarray, Distribution]:
    """From the best `fixed` shares: when the shares change, to what, and the resulting distribution.

    Going on unchanged is always a candidate, so the schedule is never worse than the fixed shares.
    """
    rows: list[np.ndarray] = []
    begins, moments, masses = [], [], []
    unsolved, known_until = 1.0, np.inf
    limits, stops = curves.limits, None
    for begin, end in itertools.pairwise([0.0, *_reviews(curves.run(fixed), goal), np.inf]):
        left = goal.remaining(begin, unsolved)
        if not len(curves.times):
            fixed = np.full(curves.members, 1 / curves.members)
        elif begin > 0:
            fixed = best_shares(curves, left, fixed)
        looks_ahead = left.kind == "mean" and end < np.inf
        shares = _best_for_slice(curves, fixed, end - begin, left.limit) if looks_ahead else fixed
        if not rows or not np.array_equal(shares, rows[-1]):
            begins.append(begin)
            rows.append(shares)
        part = curves.run(shares, end - begin)
        moments.append(begin + part.moments)
        masses.append(unsolved * part.masses)
        if limits is not None and part.stops is not None:
            stops = limits, unsolved * part.stops[1]
        unsolved *= part.rest
        if not unsolved or end == np.inf or begin + part.known_until < end:
            known_until = begin + part.known_until
            break
        curves = curves.after(shares, end - begin)
    distribution = Distribution(np.concatenate(moments), np.concatenate(masses), unsolved, known_until, stops)
    return np.array(begins), np.array(rows), distribution


def _best_for_slice(curves: MemberCurves, fixed: np.ndarray, duration: float, limit: float) -> np.ndarray:
    """The shares for one slice that give the least mean if `fixed` follows it.

    The best fixed shares are a compromise between now and later. Merely renewing them gains the square of a short
    slice's length, and so nothing in all.
    """

    def mean(shares: np.ndarray) -> float:
        part = curves.run(shares, duration)
        later = limit - duration
        rest = part.rest * curves.after(shares, duration).run(fixed, later).mean(later) if part.rest else 0
        return float(f"{part.mean(duration) + rest:.10g}")

    corners = np.eye(curves.members)
    return min([fixed, *corners, *(corners + fixed) / 2], key=mean)


def _reviews(static: Distribution, goal: AllocationGoal) -> list[float]:
    """When the shares are chosen anew: in geometric steps, since runtimes spread over orders of magnitude."""
    moments = static.moments[static.moments > 0]
    if not len(moments):
        return []
    last = min(goal.limit, moments.max() if not static.rest else np.inf)
    first = min(max(static.quantile(0.05 * (1 - static.rest)), moments.min()), last / _SLICES)
    reviews = np.geomspace(first, last, _SLICES)[:-1].tolist()
    return sorted({*reviews, goal.level} if goal.kind == "contract" and goal.level < last else reviews)


def _starts(members: int, thorough: bool) -> Iterator[np.ndarray]:
    """The corners come first, to win ties."""
    corners = np.eye(members)
    yield from corners
    yield np.full(members, 1 / members)
    if members <= MOST_ON_GRID:
        divisions = _GRID_DIVISIONS[members] // (1 if thorough else 2)
        for cuts in itertools.combinations_with_replacement(range(divisions + 1), members - 1):
            yield np.diff([0, *cuts, divisions]) / divisions
        # A sliver of the CPU is enough for a member that is very fast where it succeeds.
        for main, other in itertools.permutations(corners, 2):
            yield from (main * (1 - sliver) + other * sliver for sliver in (1e-2, 3e-3, 1e-3, 1e-4))
        return
    # A fixed seed: the search is a deterministic function of the curves.
    rng = np.random.default_rng(0)
    for _ in range(_RANDOM_STARTS if thorough else 0):
        few = rng.choice(members, rng.integers(2, min(members, _MOST_DONORS) + 1), replace=False)
        yield rng.dirichlet(np.ones(len(few))) @ corners[few]


def _refined(
    loss_of: Callable[[np.ndarray], Loss], shares: np.ndarray, loss: Loss, trials: int
) -> tuple[Loss, np.ndarray]:
    """Pattern search: take the best move, and halve the step when none helps."""
    step = 0.25
    while step >= _FINEST_STEP and trials > 0:
        moves = [move / move.sum() for move in _moves(shares, step)]
        losses = list(map(loss_of, moves))
        trials -= len(moves)
        if min(losses) < loss:
            loss, shares = min(losses), moves[losses.index(min(losses))]
        else:
            step /= 2
    return loss, shares


def _moves(shares: np.ndarray, step: float) -> Iterator[np.ndarray]:
    """One member gains or loses against all the others, or against one."""
    corners = np.eye(len(shares))
    active = np.flatnonzero(shares)
    if len(shares) > 2:
        yield from shares * (1 - step) + corners * step
        yield from (shares - corners[donor] * min(step, shares[donor]) for donor in active if len(active) > 1)
    takers = range(len(shares)) if len(shares) <= _MOST_DONORS or step > 0.1 else active.tolist()
    for donor in active[np.argsort(-shares[active])[:_MOST_DONORS]]:
        amount = min(step, shares[donor])
        yield from (shares + (corners[taker] - corners[donor]) * amount for taker in takers if taker != donor)
