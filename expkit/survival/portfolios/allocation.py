"""The portfolio whose shares are best for a goal."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from expkit._core.arguments import finite, one_of
from expkit._core.errors import InputError
from expkit._core.text import count, percent, rough
from expkit.survival.portfolios.allocators import GOALS, MOST_ON_GRID, Goal, best_schedule, best_shares
from expkit.survival.portfolios.portfolio import Portfolio, member_curves, named_shares
from expkit.survival.portfolios.sharing import Distribution
from expkit.survival.queries import ROUNDING, checked_share, checked_times
from expkit.survival.runtimes import runtimes_of

MOST_ALGORITHMS = 100
MOST_RUNS = 200_000
MOST_DYNAMIC_RUNS = 50_000


@dataclass(frozen=True, eq=False, repr=False)
class Allocation(Portfolio):
    """A portfolio with optimised shares. If they change over time, `shares` are those at the start."""

    # A column for each algorithm, and a row for each time from which new shares hold.
    schedule: pd.DataFrame
    # For a dynamic allocation, the best with fixed shares.
    static: "Allocation | None" = None

    @property
    def goal(self) -> str:
        return self._goal.kind

    @property
    def value(self) -> float:
        """What the goal asks for: the restricted mean, the share solved by the deadline, or the quantile."""
        return self._goal.value(self._distribution)

    @property
    def summary(self) -> str:
        if self.static is None or not len(self._curves.times) or self.static.value == np.inf:
            return super().summary
        if np.isclose(self.value, self.static.value, rtol=ROUNDING, atol=0):
            return f"{super().summary[:-1]}; fixed shares meet this goal as well as changing ones."
        fixed = (percent if self.goal == "contract" else rough)(self.static.value)
        return f"{super().summary[:-1]}; the best fixed shares give {fixed}."

    @property
    def caveats(self) -> tuple[str, ...]:
        notes, alone = [], self._goal.value(self._alone[self.single_best_algorithm])
        if not np.isclose(self.value, alone, rtol=ROUNDING, atol=0):
            notes.append("The shares were chosen on the runs that they are judged on, so the gain is optimistic.")
        if len(self.shares) > MOST_ON_GRID:
            notes.append(f"With more than {MOST_ON_GRID} algorithms the search is local; better shares may exist.")
        return (*notes, *super().caveats)

    @property
    def _is_mixed(self) -> bool:
        return bool(self.schedule.any().sum() > 1)

    def _rows(self) -> list[tuple[str, float, Distribution]]:
        if self.static is None:
            return super()._rows()
        return [*super()._rows(), ("(fixed shares)", 1.0, self.static._distribution)]

    def _description(self) -> str:
        if len(self.schedule) == 1:
            return super()._description()
        return f"With shares that change {count(len(self.schedule) - 1, 'time')}"


def allocate(
    runs: pd.DataFrame,
    goal: str = "mean",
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
    most = MOST_DYNAMIC_RUNS if dynamic else MOST_RUNS
    if len(times.algorithms) > MOST_ALGORITHMS or len(times.time) > most:
        raise InputError(
            f"{'Dynamic' if dynamic else 'Fixed'} shares are optimised for at most {MOST_ALGORITHMS} algorithms and "
            f"{most:,} runs, not {len(times.algorithms):,} and {len(times.time):,}. Choose fewer with algorithms=, or "
            "take a sample of the runs."
        )
    times, curves = member_curves(times, algorithms)
    aim = _checked_goal(kind, times.limit, deadline, quantile)
    shares = best_shares(curves, aim)

    def schedule(begins: np.ndarray, rows: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(rows, index=pd.Index(begins, name="from"), columns=list(times.algorithms))

    fixed = schedule(np.zeros(1), shares[None])
    static = Allocation(named_shares(times, shares), False, times, curves, aim, curves.run(shares), fixed)
    if not dynamic:
        return static
    begins, rows, distribution = best_schedule(curves, aim, shares)
    first = named_shares(times, rows[0])
    return replace(static, shares=first, _distribution=distribution, schedule=schedule(begins, rows), static=static)


def _checked_goal(kind: str, limit: float, deadline: float | None, quantile: float | None) -> Goal:
    for option, value, owner in (("deadline", deadline, "contract"), ("quantile", quantile, "quantile")):
        if value is not None and kind != owner:
            raise InputError(f"{option}= belongs to goal={owner!r}, but the goal is {kind!r}.")
    if kind == "mean":
        return Goal(kind, limit)
    if kind == "quantile":
        return Goal(kind, limit, 0.5 if quantile is None else checked_share("quantile", quantile))
    if deadline is None and limit == np.inf:
        raise InputError("goal='contract' needs deadline=, the time by which as much as possible should be solved.")
    if deadline is not None and finite("deadline", deadline, 0) == 0:
        raise InputError("deadline= is 0. It is a time above 0.")
    return Goal(kind, limit, limit if deadline is None else float(checked_times("deadline=", deadline, limit)))
