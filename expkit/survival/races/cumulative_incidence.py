"""Competing risks: who wins a race, and by when."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import ndtri

from expkit._core import tables
from expkit._core.arguments import check_alpha
from expkit._core.result import Result
from expkit._core.status import SLACK
from expkit._core.text import count, interval_name, percent, rough
from expkit.survival.queries import checked_times, plain
from expkit.survival.races.contests import Contests, contests_of


@dataclass(frozen=True, eq=False, repr=False)
class CompetingRisks(Result):
    """The cumulative incidence of an algorithm is the probability that it has won a race by a time."""

    algorithms: tuple[str, ...]
    alpha: float
    _contests: Contests

    probability_columns = ("incidence", "standard_error", "low", "high", "hazard", "naive")

    @property
    def survival(self) -> pd.Series:
        """The share of races still undecided at each time. With all incidences it adds up to 1."""
        steps = self._contests.steps
        return pd.Series(steps.survival, index=pd.Index(steps.times, name="time"), name="survival", copy=True)

    def incidence(self, t: ArrayLike, algorithm: str | None = None) -> Any:
        """The probability that `algorithm` has won by time `t`."""
        name, steps = tables.choose("algorithm", algorithm, self.algorithms), self._contests.steps
        place = np.searchsorted(steps.times, checked_times("The time", t, steps.known_until, SLACK), side="right")
        _, incidence = _estimates(self._contests, self._contests.share(name))
        return plain(np.append(0, incidence)[place])

    def curve(self, algorithm: str | None = None) -> pd.DataFrame:
        """By time: the incidence with its error and pointwise log-log interval, the cause-specific cumulative
        `hazard`, and the `naive` share solved, by Kaplan-Meier with lost races as timeouts."""
        name, contests = tables.choose("algorithm", algorithm, self.algorithms), self._contests
        share, times = contests.share(name), contests.steps.times
        hazard, incidence = _estimates(contests, share)
        error = _standard_error(contests, share, hazard, incidence)
        inside = (incidence > 0) & (incidence < 1 - 1e-12)
        spread = np.zeros(len(times))
        spread[inside] = error[inside] / (incidence[inside] * -np.log(incidence[inside]))
        power = np.exp(np.minimum(ndtri(1 - self.alpha / 2) * spread, 100))
        columns = {
            "incidence": incidence,
            "standard_error": error,
            "low": incidence**power,
            "high": incidence ** (1 / power),
            "hazard": np.cumsum(hazard),
            "naive": 1 - contests.naive(name).survival_at(times),
        }
        return pd.DataFrame(columns, index=pd.Index(times, name="time"))

    def to_frame(self) -> pd.DataFrame:
        """The estimates at the end of the longest race, the most frequent winner first."""
        return self._table.copy()

    @property
    def summary(self) -> str:
        contests, table = self._contests, self._table
        races, end = count(len(contests.time), "race"), rough(contests.time[-1])
        if not contests.won.any():
            return f"None of {races} was won by time {end}, so every incidence is 0."
        low, high = table[["low", "high"]].iloc[0]
        return (
            f"By time {end}, {table.index[0]} wins {percent(table['incidence'].iloc[0])} of {races} "
            f"({interval_name(self.alpha)} {percent(low)} to {percent(high)})"
            + "".join(f" and {name} {percent(share)}" for name, share in table["incidence"].iloc[1:2].items())
            + f"; {percent(contests.steps.survival[-1])} are undecided."
        )

    @property
    def caveats(self) -> tuple[str, ...]:
        contests = self._contests
        notes = [
            "Rivals ran on different instances, so a win says little about who is faster on one instance. If their "
            "orders were random, the naive curves do estimate each algorithm's own runtimes."
            if contests.shuffled
            else "An incidence depends on the rivals, and is not what an algorithm would solve alone. Nor is the naive "
            "curve: where rivals find the same instances hard it is too low, and races cannot show by how much. "
            "Use independent runs, or give each algorithm its own order of instances."
        ]
        if (groups := int(contests.group.max()) + 1) < len(contests.time):
            notes.append(f"Each of the {groups:,} instances counts equally, and the errors allow for shared instances.")
        if self._table["incidence"].round(12).isin([0, 1]).any():
            notes.append("An incidence of 0 or 1 has no estimate of its error, so its interval is a single point.")
        return (*notes, *contests.caveats)

    @cached_property
    def _table(self) -> pd.DataFrame:
        rows = {
            name: {"wins": self._contests.wins[name][1].sum(), **self.curve(algorithm=name).iloc[-1].to_dict()}
            for name in self.algorithms
        }
        table = pd.DataFrame.from_dict(rows, orient="index").rename_axis("algorithm")
        return table.sort_values("incidence", ascending=False, kind="stable")


def competing_risks(
    races: pd.DataFrame,
    *,
    cause: str | None = None,
    cutoff: float | None = None,
    instance: str | None = None,
    alpha: float = 0.05,
) -> CompetingRisks:
    """The Aalen-Johansen estimate for races that stop at the first success. Each algorithm costs O(n log n).

    races: a runs table, in which rivals share a `race`, or else an instance and a run; or a row for each race, with
        its `time` and its winner.
    cause: the column of the winners, by default "cause". 0, an empty cell or "timeout" means that there was none.
    """
    check_alpha(alpha)
    contests = contests_of(races, cause, cutoff, instance)
    return CompetingRisks(tuple(contests.wins), alpha, contests)


def _estimates(contests: Contests, share: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The cause-specific hazard and the cumulative incidence at each distinct time."""
    steps = contests.steps
    hazard = np.bincount(contests.place, contests.weight * share) / steps.at_risk
    return hazard, np.minimum(np.cumsum(np.append(1, steps.survival[:-1]) * hazard), 1)


def _standard_error(contests: Contests, share: np.ndarray, hazard: np.ndarray, incidence: np.ndarray) -> np.ndarray:
    """The infinitesimal jackknife over groups of races, as in R's survfit.

    A group's influence at time t is p - q I(t) + r drift(t). Its ended races give p and q, and r is the weight of the
    others. These change only when a race ends, so running sums of their products give the variance at all times.
    """
    steps, place, weight = contests.steps, contests.place, contests.weight
    gain, loss = np.append(1, steps.survival[:-1]) / steps.at_risk, steps.per_survivor(1.0)
    ending = steps.events / steps.at_risk
    direct, indirect = -np.cumsum(gain * hazard + incidence * loss * ending), -np.cumsum(loss * ending)
    own_loss = contests.won * loss[place]
    changes = weight * np.array(
        [
            direct[place] + share * gain[place] + incidence[place] * own_loss,
            indirect[place] + own_loss,
            -np.ones(len(place)),
        ]
    )
    # Every group starts with a weight of 1.
    after = pd.DataFrame(changes.T).groupby(contests.group).cumsum().to_numpy().T + np.array([[0], [0], [1]])
    before, factors = after - changes, (1, -incidence, direct - incidence * indirect)
    variance = (contests.group.max() + 1) * factors[2] ** 2
    for i, j in zip(*np.triu_indices(3), strict=True):
        products = np.cumsum(np.bincount(place, after[i] * after[j] - before[i] * before[j]))
        variance += (1 if i == j else 2) * factors[i] * factors[j] * products
    return np.sqrt(np.maximum(variance, 0))
