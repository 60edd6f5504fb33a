"""One instance's algorithms on one core, with shares that are chosen anew while none has succeeded."""

import itertools
from dataclasses import dataclass, replace

import numpy as np

from expkit.survival.portfolios.allocators import Goal
from expkit.survival.portfolios.sharing import MemberCurves
from expkit.survival.runtimes import Runtimes

_MIXED = 3
# Quarters of the core for the leading algorithms, other than all for one.
_QUARTERS = {
    size: np.array([row for row in itertools.product(range(4), repeat=size) if sum(row) == 4]) / 4 for size in (2, 3)
}
_SLICES = 10


@dataclass(frozen=True, eq=False)
class Race:
    time: float
    # -1 if none succeeded.
    winner: int
    # The time that each algorithm got.
    used: np.ndarray
    begins: list[float]
    shares: list[np.ndarray]


def curves_of(used: np.ndarray, winners: np.ndarray) -> MemberCurves:
    """From earlier races, by algorithms. A loser is censored where it was stopped, and taken not to succeed later."""
    members = used.shape[1]
    order = np.argsort(used, axis=None, kind="stable")
    race, member = np.divmod(order, members)
    runs = member, np.zeros_like(member), used.ravel()[order], winners[race] == member, order
    curves = MemberCurves.of(Runtimes(("",) * members, ("",), *runs, np.inf, ()))
    return replace(curves, known=np.full(curves.known.shape, np.inf))


def race(times: np.ndarray, limit: float, curves: MemberCurves | None, goal: Goal | None) -> Race:
    """Replay runs that take `times`. Shares are equal without a goal, and once the curves know of no more success."""
    members = len(times)
    used = np.zeros(members)
    begins: list[float] = []
    rows: list[np.ndarray] = []
    curves, begin, unsolved = curves if goal else None, 0.0, 1.0
    while True:
        shares, duration = np.full(members, 1 / members), limit - begin
        if curves is not None and goal is not None and len(curves.times) and begin < goal.limit:
            shares = _best_shares(curves, goal.remaining(begin, unsolved))
            # Slices double, since runtimes spread over orders of magnitude.
            duration = min(duration, max(begin, curves.times.min(), goal.limit / 2**_SLICES))
        else:
            curves = None
        if not rows or not np.array_equal(shares, rows[-1]):
            begins.append(begin)
            rows.append(shares)
        due = np.divide(times - used, shares, out=np.full(members, np.inf), where=shares > 0)
        if due.min() <= duration:
            return Race(begin + due.min(), int(due.argmin()), used + shares * due.min(), begins, rows)
        used = used + shares * duration
        if duration >= limit - begin:
            return Race(limit, -1, used, begins, rows)
        begin += duration
        curves, unsolved = _after(curves, shares, duration, unsolved) if curves else (None, unsolved)


def _after(
    curves: MemberCurves, shares: np.ndarray, duration: float, unsolved: float
) -> tuple[MemberCurves | None, float]:
    # A curve from a few runs may have promised a success that did not come. The others still hold.
    curves = replace(curves, factors=np.maximum(curves.factors, 1e-3))
    rest = curves.run(shares, duration).rest
    return (curves.after(shares, duration), unsolved * rest) if unsolved * rest > 1e-300 else (None, unsolved)


def _best_shares(curves: MemberCurves, goal: Goal) -> np.ndarray:
    """Of each algorithm alone and mixtures of the leading ones: a full search would take too long for every slice."""
    corners = np.eye(curves.members)[np.diff(curves.starts) > 0]
    leading = np.array(sorted(corners, key=lambda shares: goal.loss(curves, shares))[:_MIXED])
    mixtures = _QUARTERS[len(leading)] @ leading if len(leading) > 1 else []
    return min([leading[0], *mixtures], key=lambda shares: goal.loss(curves, shares))
