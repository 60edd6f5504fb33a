"""Algorithm portfolios: several at once on each instance until the first succeeds, with given or the best shares."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from expkit._core import tables
from expkit._core.arguments import finite, one_of
from expkit._core.errors import InputError
from expkit._core.formatting import rounded, worded
from expkit._core.result import Result
from expkit._core.status import SLACK
from expkit._core.text import count, listing, number
from expkit.survival.portfolios import _text
from expkit.survival.portfolios.sharing import (
    GOALS,
    AllocationGoal,
    Distribution,
    GoalKind,
    MemberCurves,
    best_schedule,
    best_shares,
)
from expkit.survival.runtimes import Runtimes, check_above_zero, checked_share, checked_times, plain, runtimes_of

# The most for which shares are optimised.
_MOST_MEMBERS = 100
_MOST_RUNS = 200_000
_MOST_DYNAMIC_RUNS = 50_000


@dataclass(frozen=True, eq=False, repr=False)
class Portfolio(Result):
    """The runtime distribution of a portfolio, beside that of each member alone. Every instance counts equally."""

    # A column for each algorithm, and a row for each time from which new shares hold.
    schedule: pd.DataFrame
    parallel: bool
    times: Runtimes
    # What the portfolio is judged by.
    objective: AllocationGoal
    distribution: Distribution
    _curves: MemberCurves
    # For a dynamic allocation, the best with fixed shares.
    static: "Allocation | None" = None

    probability_columns = ("CPU share", "solved", "solved by deadline")

    @property
    def shares(self) -> pd.Series:
        """Of one CPU at the start, by algorithm; all 1 if `parallel`."""
        return self.schedule.iloc[0].rename_axis("algorithm").rename("share")

    @property
    def cutoff(self) -> float:
        """Up to which means are taken. The largest limit of an instance; infinite if every run was solved."""
        return self.objective.limit

    @property
    def known_until(self) -> float:
        """When a member has used up the time that its runs were given, on an instance that may be unsolved."""
        return self.distribution.known_until

    @property
    def mean(self) -> float:
        """The mean time, with no run counting for more than `cutoff`."""
        return self.distribution.mean(self.cutoff)

    @cached_property
    def alone(self) -> dict[str, Distribution]:
        """Of each member with the whole CPU."""
        return dict(zip(self.times.algorithms, map(self._curves.run, np.eye(len(self.shares))), strict=True))

    @property
    def single_best_algorithm(self) -> str:
        """The member that does best alone."""
        sign = -1 if self.objective.kind == "contract" else 1
        ranks = {name: (sign * self.objective.value(own), own.mean(self.cutoff)) for name, own in self.alone.items()}
        return min(ranks, key=ranks.__getitem__)

    def solved_by(self, t: ArrayLike, algorithm: str | None = None) -> np.ndarray | float:
        """The probability that the portfolio, or `algorithm` alone, has succeeded by time `t`."""
        distribution = self._of(algorithm)
        return plain(distribution.solved_by(checked_times("The time", t, distribution.known_until)))

    def quantile(self, share: float = 0.5, algorithm: str | None = None) -> float:
        """The first time by which `share` is solved. Infinite if that is not reached as far as the data go."""
        return self._of(algorithm).quantile(checked_share("share", share))

    def value_with(self, shares: ArrayLike) -> float:
        """What `objective` would come to with other shares, in the order of `self.shares`."""
        return self.objective.value(self._curves.run(np.asarray(shares, dtype=float)))

    def to_frame(self) -> pd.DataFrame:
        cpus = float(self._cpus)
        rows = [("(portfolio)", cpus, self.distribution)]
        if self.static is not None:
            rows.append(("(fixed shares)", cpus, self.static.distribution))
        rows += zip(self.alone, self.shares, self.alone.values(), strict=True)
        index = pd.Index([name for name, _, _ in rows], name="algorithm")
        return pd.DataFrame([{"CPU share": share, **self._measures(own)} for _, share, own in rows], index)

    def display_frame(self) -> pd.DataFrame:
        frame = self.to_frame()
        times = [name for name in frame if name not in self.probability_columns]
        return frame.assign(
            **{name: rounded(frame[name]) if np.isfinite(frame[name]).all() else worded(frame[name]) for name in times}
        )

    @property
    def summary(self) -> str:
        best = self.single_best_algorithm
        own, alone = self.objective.value(self.distribution), self.objective.value(self.alone[best])
        opening = _text.schedule_text(self.schedule, self.parallel)
        text = _text.portfolio_summary(self.times, self.objective, opening, own, best, alone)
        if self.static is None or not self.times.solved.any() or self.static.value == np.inf:
            return text
        return _text.beside_fixed_shares(text, self.objective, own, self.static.value)

    @property
    def caveats(self) -> tuple[str, ...]:
        return (*self.times.caveats, *_text.portfolio_caveats(self.times, self.distribution, self.schedule, self._cpus))

    @property
    def _cpus(self) -> int:
        return len(self.times.algorithms) if self.parallel else 1

    def _of(self, algorithm: str | None) -> Distribution:
        if algorithm is None:
            return self.distribution
        return self.alone[tables.choose("algorithm", algorithm, self.times.algorithms)]

    def _measures(self, own: Distribution) -> dict[str, float]:
        measures = {
            "restricted mean" if self.cutoff < np.inf else "mean": own.mean(self.cutoff),
            "solved": float(own.solved_by(self.cutoff)),
            "median": own.quantile(0.5),
        }
        goal = self.objective
        if goal.kind == "mean":
            return measures
        name = "solved by deadline" if goal.kind == "contract" else f"{100 * goal.level:g}% quantile"
        return {"median" if name == "50% quantile" else name: goal.value(own)} | measures


@dataclass(frozen=True, eq=False, repr=False)
class Allocation(Portfolio):
    """A portfolio with optimised shares. If they change over time, `shares` are those at the start."""

    @property
    def goal(self) -> GoalKind:
        return self.objective.kind

    @property
    def value(self) -> float:
        """What the goal asks for: the restricted mean, the share solved by the deadline, or the quantile."""
        return self.objective.value(self.distribution)

    @property
    def caveats(self) -> tuple[str, ...]:
        alone = self.objective.value(self.alone[self.single_best_algorithm])
        return (*_text.allocation_caveats(self.value, alone, len(self.shares)), *super().caveats)


def portfolio(
    runs: pd.DataFrame,
    shares: Mapping[str, float] | None = None,
    *,
    algorithms: Sequence[str] | None = None,
    parallel: bool = False,
    cutoff: float | None = None,
    instance: str | None = None,
) -> Portfolio:
    """The runtime distribution of algorithms that share one CPU, equally or by `shares`, or have one each.

    The members' survival curves are multiplied on each instance, and the products are averaged. With one run per
    instance this replays the runs: the portfolio's time is the least of time / share.
    """
    given = None if shares is None else _checked_shares(shares, parallel)
    members = list(given) if algorithms is None and given else algorithms
    times, curves = _member_curves(runtimes_of(runs, cutoff=cutoff, instance=instance, algorithms=members), members)
    amounts = np.ones(len(times.algorithms))
    if given is not None:
        for name in given:
            tables.choose("algorithm", name, times.algorithms)
        amounts = np.array([given.get(name, 0.0) for name in times.algorithms])
        if not np.isclose(amounts.sum(), 1):
            times = times.noting(f"The shares added up to {number(amounts.sum())}, and were scaled to one CPU.")
    amounts = amounts if parallel else amounts / amounts.sum()
    return Portfolio(
        _schedule(times, amounts), parallel, times, AllocationGoal("mean", times.limit), curves.run(amounts), curves
    )


def allocate(
    runs: pd.DataFrame,
    goal: GoalKind = "mean",
    *,
    deadline: float | None = None,
    quantile: float | None = None,
    algorithms: Sequence[str] | None = None,
    dynamic: bool = False,
    cutoff: float | None = None,
    instance: str | None = None,
) -> Allocation:
    """The shares of one CPU that are best for `goal`; never worse than the best algorithm alone.

    "mean" minimises the restricted mean, "contract" maximises the share solved by `deadline` (by default the
    cutoff), and "quantile" minimises the time by which `quantile` (by default half) is solved. With `dynamic`,
    the shares are chosen anew from time to time, given that nothing has succeeded yet.
    """
    kind = one_of("goal", goal, GOALS)
    times = runtimes_of(runs, cutoff=cutoff, instance=instance, algorithms=algorithms)
    most = _MOST_DYNAMIC_RUNS if dynamic else _MOST_RUNS
    if len(times.algorithms) > _MOST_MEMBERS or len(times.time) > most:
        raise InputError(
            f"{'Dynamic' if dynamic else 'Fixed'} shares are optimised for at most {_MOST_MEMBERS} algorithms and "
            f"{most:,} runs, not {len(times.algorithms):,} and {len(times.time):,}. Choose fewer with algorithms=, or "
            "take a sample of the runs."
        )
    times, curves = _member_curves(times, algorithms)
    aim = _checked_goal(kind, times.limit, deadline, quantile)
    shares = best_shares(curves, aim)
    static = Allocation(_schedule(times, shares), False, times, aim, curves.run(shares), curves)
    if not dynamic:
        return static
    begins, rows, distribution = best_schedule(curves, aim, shares)
    return replace(static, schedule=_schedule(times, rows, begins), distribution=distribution, static=static)


def _member_curves(times: Runtimes, members: Sequence[str] | None) -> tuple[Runtimes, MemberCurves]:
    """The runs on the instances that every member has, and their curves, which reach at least to the limit."""
    wanted = [] if members is None else tables.as_list(members)
    if absent := [name for name in wanted if str(name) not in times.algorithms]:
        raise InputError(f"There is no run of {listing(absent)} on the chosen instance.")
    times = times.complete()
    curves = MemberCurves.of(times)
    if early := int((curves.known < times.limits[:, None] * (1 - SLACK)).sum()):
        times = times.noting(
            f"In {count(early, 'case')} a member's longest run on an instance stopped unsolved before the limit. "
            "The member is taken not to succeed there later, which may understate the portfolio."
        )
    limits = None if times.has_one_limit else times.limits
    return times, replace(curves, known=np.maximum(curves.known, times.limit), limits=limits)


def _schedule(times: Runtimes, shares: np.ndarray, begins: ArrayLike = 0.0) -> pd.DataFrame:
    return pd.DataFrame(np.atleast_2d(shares), pd.Index(np.atleast_1d(begins), name="from"), list(times.algorithms))


def _checked_shares(shares: object, parallel: bool) -> dict[str, float]:
    if parallel:
        raise InputError("With parallel=True each member has a whole CPU. Leave shares out, and give algorithms=.")
    if not isinstance(shares, Mapping | pd.Series):
        raise InputError(f"shares is a dict from algorithm to share, such as {{'a': 0.9, 'b': 0.1}}, not {shares!r}.")
    given = {str(name): finite(f"shares[{name!r}]", share, 0) for name, share in shares.items()}
    if not sum(given.values()):
        raise InputError("No algorithm has a share above 0. Give the CPU to at least one.")
    return given


def _checked_goal(kind: GoalKind, limit: float, deadline: float | None, quantile: float | None) -> AllocationGoal:
    for option, value, owner in (("deadline", deadline, "contract"), ("quantile", quantile, "quantile")):
        if value is not None and kind != owner:
            raise InputError(f"{option}= belongs to goal={owner!r}, but the goal is {kind!r}.")
    if kind == "mean":
        return AllocationGoal(kind, limit)
    if kind == "quantile":
        return AllocationGoal(kind, limit, 0.5 if quantile is None else checked_share("quantile", quantile))
    if deadline is None and limit == np.inf:
        raise InputError("goal='contract' needs deadline=, the time by which as much as possible should be solved.")
    check_above_zero("deadline", deadline, "a time")
    return AllocationGoal(
        kind, limit, limit if deadline is None else float(checked_times("deadline=", deadline, limit))
    )
