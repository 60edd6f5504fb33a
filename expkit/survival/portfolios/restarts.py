"""Whether to restart a randomised algorithm, and when."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from expkit._core.arguments import Seed, check_alpha, finite
from expkit._core.errors import InputError
from expkit._core.formatting import worded
from expkit._core.result import Result
from expkit._core.text import count, number, p_value, rough
from expkit.survival.nonparametric.steps import Steps
from expkit.survival.portfolios.restart_evidence import evidence
from expkit.survival.portfolios.restart_schedules import attempts, luby_mean
from expkit.survival.queries import ROUNDING, checked_times, plain
from expkit.survival.runtimes import Runtimes, runtimes_of

# The solved runs that a cutoff should have at or below it.
ENOUGH = 5


@dataclass(frozen=True, eq=False, repr=False)
class Restarts(Result):
    """Expected times of one algorithm on one instance when it starts afresh after each cutoff."""

    algorithm: str
    instance: str
    overhead: float
    unit: float
    alpha: float
    _times: Runtimes
    _steps: Steps
    _chosen: float | None = None
    # None where the runs allow no choice; `summary` says why.
    best_cutoff: float | None = None
    # Bootstrap intervals of the best cutoff and of its expected time. An open end is 0 or infinite.
    cutoff_interval: tuple[float, float] | None = None
    expected_interval: tuple[float, float] | None = None
    # How many times as fast restarts are, judged on runs that had no part in choosing the cutoff.
    gain: float | None = None
    # Against exponential runtimes, for which restarts change nothing.
    pvalue: float | None = None

    @property
    def restart(self) -> float | None:
        """The cutoff that `solved_by` uses: the user's, or else the best."""
        return self.best_cutoff if self._chosen is None else self._chosen

    @property
    def helps(self) -> bool:
        """Whether the runs show, at level `alpha`, that restarts save time."""
        return self.pvalue is not None and self.gain is not None and self.pvalue <= self.alpha and self.gain > 1

    @property
    def known_until(self) -> float:
        """The longest cutoff that the runs can judge. Infinite if the longest run was solved."""
        return self._steps.known_until

    @property
    def mean(self) -> float:
        """Without restarts; only a lower bound if `known_until` is finite."""
        return float(self._steps.area(self._steps.times[-1]))

    @property
    def luby_mean(self) -> float:
        """With the cutoffs `unit * luby(n)`, none longer than `known_until`."""
        return luby_mean(self._steps, self.unit, self.overhead)

    @cached_property
    def by_cutoff(self) -> pd.DataFrame:
        """By cutoff, for each time above 0 at which a run was solved: the `expected time` and the `solved runs`."""
        kept = (self._steps.events > 0) & (self._steps.times > 0)
        cutoffs, solved = self._steps.times[kept], np.cumsum(self._steps.events)[kept].astype(int)
        columns = {"expected time": self._expected(cutoffs), "solved runs": solved}
        return pd.DataFrame(columns, index=pd.Index(cutoffs, name="cutoff"))

    def at(self, restart: float) -> "Restarts":
        """The same analysis with the user's cutoff. Nothing is resampled."""
        return replace(self, _chosen=float(self._cutoffs("restart=", finite("restart", restart))))

    def expected_time(self, restart: ArrayLike) -> Any:
        """With restarts at this cutoff. Infinite if no run was solved within it."""
        return plain(self._expected(self._cutoffs("The cutoff", restart)))

    def schedule_mean(self, cutoffs: ArrayLike) -> float:
        """The expected time with these cutoffs in turn, the last repeated for ever."""
        schedule = self._cutoffs("A cutoff", cutoffs).ravel()
        if not len(schedule):
            raise InputError("The schedule is empty. Give at least one cutoff.")
        cost, failure = attempts(self._steps, schedule, self.overhead)
        cost[-1] = self._expected(schedule[-1])
        reached = np.cumprod(np.append(1.0, failure[:-1]))
        if cost[-1] == np.inf and failure.all():
            return np.inf
        return float(reached[reached > 0] @ cost[reached > 0])

    def solved_by(self, t: ArrayLike) -> Any:
        """The probability of success by time `t`, with restarts at `restart`."""
        if self.restart is None:
            return plain(1 - self._steps.survival_at(checked_times("The time", t, self.known_until)))
        failed, within = np.divmod(checked_times("The time", t) * (1 + ROUNDING), self.restart + self.overhead)
        survival = self._steps.survival_at
        return plain(1 - survival(self.restart) ** failed * survival(np.minimum(within, self.restart)))

    def to_frame(self) -> pd.DataFrame:
        limit = self.known_until
        rows = [("no restarts" if limit == np.inf else "no restarts (lower bound)", np.inf, self.mean)]
        best = self.best_cutoff if self._has_optimum else None
        cutoffs = {"at the limit": limit, "best cutoff": best, "chosen cutoff": self._chosen}
        rows += [(name, c, float(self._expected(c))) for name, c in cutoffs.items() if c is not None and c < np.inf]
        rows.append(("Luby, starting at", self.unit, self.luby_mean))
        return pd.DataFrame(rows, columns=["strategy", "cutoff", "expected time"]).set_index("strategy")

    def display_frame(self) -> pd.DataFrame:
        frame = self.to_frame()
        cutoffs = [number(cutoff) if cutoff < np.inf else "none" for cutoff in frame["cutoff"]]
        return frame.assign(**{"cutoff": cutoffs, "expected time": worded(frame["expected time"], "never succeeds")})

    @property
    def summary(self) -> str:
        who, runs = f"{self.algorithm} {self._times.scope}", len(self._times.time)
        if not self._times.solved.any():
            return f"No run of {who} was solved within {number(self.known_until)}, so no cutoff is known to succeed."
        if runs == 1:
            return f"A single run of {who} does not show how runtimes vary, which is what restarts exploit."
        if self.best_cutoff is None or self.pvalue is None or self.gain is None:
            return f"Every solved run of {who} took a time of 0, so a cutoff can be chosen only with a finer clock."
        other = "without restarts" if self.known_until == np.inf else "with restarts only at the limit"
        against = f"against {rough(self._baseline)} {other}"
        best = f"the best cutoff, {number(self.best_cutoff)}, gives"
        least = rough(float(self._expected(self.best_cutoff)))
        if self._chosen is not None:
            own = float(self._expected(self._chosen))
            outcome = f"takes {rough(own)} on average" if own < np.inf else "never succeeds, as no run was so short"
            verdict = "" if self.helps else ", which is no evidence that restarts help"
            verdict = f"{best} {least}{verdict}" if self._has_optimum else "restarts gain nothing at any cutoff"
            return f"Restarted at {number(self._chosen)}, {who} {outcome}, {against}; {verdict}."
        if self.helps:
            return (
                f"Restarts help {who}: {best} an expected time of {least}, {against}, and on held-out runs they are "
                f"{rough(self.gain, 2 if self.gain >= 2 else 3)} times as fast ({p_value(self.pvalue)})."
            )
        if not self._has_optimum:
            return f"Restarts do not help {who}: no cutoff beats the {least} expected {other}."
        chance = p_value(self.pvalue) if self.pvalue > self.alpha else "no gain on held-out runs"
        return (
            f"There is no evidence that restarts help {who}: {best} {least}, {against}, which may be chance ({chance})."
        )

    @property
    def caveats(self) -> tuple[str, ...]:
        times, notes = self._times, list(self._times.caveats)
        if self.best_cutoff is not None and self._has_optimum:
            below = int((times.solved & (times.time <= self.best_cutoff)).sum())
            few = f" It rests on only {count(below, 'solved run')}; {ENOUGH} or more are advisable."
            notes.append(
                "The best cutoff was chosen on these runs, so its expected time is optimistic."
                + (few if below < ENOUGH else "")
            )
        if self.known_until < np.inf:
            notes.append(
                f"{(~times.solved).sum():,} of {count(len(times.time), 'run')} ended unsolved, so the mean without "
                f"restarts is at least {rough(self.mean)}, and Luby's cutoffs are capped at {number(self.known_until)}."
            )
        if zeros := int((times.solved & (times.time == 0)).sum()):
            notes.append(
                f"{count(zeros, 'run')} took a time of 0, less than the clock can show. A cutoff of 0 is not "
                "considered, and the shortest cutoffs look better than they are."
            )
        return tuple(notes)

    @property
    def _has_optimum(self) -> bool:
        """Whether the best cutoff stops any run at all."""
        return self.best_cutoff is not None and bool(self.best_cutoff < self._steps.times[-1])

    @property
    def _baseline(self) -> float:
        """The mean, or with timeouts the expected time of restarts at the limit: a lower bound would hide gains."""
        return float(self._expected(self._steps.times[-1]))

    def _cutoffs(self, option: str, cutoffs: ArrayLike) -> np.ndarray:
        values = checked_times(option, cutoffs, self.known_until)
        if not values.all():
            raise InputError(f"{option} is 0. A run must be given some time before it is restarted.")
        return values

    def _expected(self, cutoffs: ArrayLike) -> np.ndarray:
        cost, failure = attempts(self._steps, cutoffs, self.overhead)
        return np.divide(cost, 1 - failure, out=np.full(np.shape(cost), np.inf), where=failure < 1)


def restarts(
    runs: pd.DataFrame,
    *,
    algorithm: str | None = None,
    restart: float | None = None,
    overhead: float = 0,
    unit: float | None = None,
    alpha: float = 0.05,
    rng: Seed = None,
    cutoff: float | None = None,
    instance: str | None = None,
) -> Restarts:
    """The expected time of one algorithm on one instance for each restart cutoff, the best, and whether it helps.

    `restart` is a cutoff of the user's own, and each restart costs `overhead`. `unit` scales Luby's sequence; by
    default it is the shortest solved time above 0. `cutoff` is the time limit of the runs, as everywhere.
    """
    check_alpha(alpha)
    overhead = finite("overhead", overhead, 0)
    if unit is not None and finite("unit", unit, 0) == 0:
        raise InputError("unit= is 0. It is the shortest of Luby's cutoffs, a time above 0.")
    times = runtimes_of(runs, cutoff=cutoff, instance=instance, algorithms=None if algorithm is None else [algorithm])
    times = times.only("algorithm", algorithm).only("instance", instance)
    steps, positive = Steps.of(times.time, times.solved), times.time[times.solved & (times.time > 0)]
    unit = float(unit or (positive[0] if len(positive) else steps.times[-1] or 1))
    result = Restarts(times.algorithms[0], times.instances[0], overhead, unit, alpha, times, steps)
    result = result if restart is None else result.at(restart)
    if len(times.time) == 1 or not len(positive):
        return result
    least = min(ENOUGH, (int(times.solved.sum()) + 1) // 2)
    expected = result.by_cutoff["expected time"][result.by_cutoff["solved runs"] >= least]
    # Of equally good cutoffs the longest is the safest.
    best = float(expected.index[expected <= expected.min() * (1 + ROUNDING)][-1])
    found = evidence(steps, best, least, overhead, alpha, np.random.default_rng(rng))
    return replace(
        result,
        best_cutoff=best,
        cutoff_interval=found.cutoff_interval,
        expected_interval=found.expected_interval,
        gain=result._baseline / found.held_out,
        pvalue=found.pvalue,
    )
