"""Races: competing risks by Aalen and Johansen's cumulative incidence, and races replayed to show their bias."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special

from expkit._core import tables
from expkit._core.arguments import Seed, check_alpha, finite
from expkit._core.errors import InputError, InputWarning
from expkit._core.groups import crossed
from expkit._core.result import Result
from expkit._core.status import SLACK, flags_of, status_column
from expkit._core.text import count, listing, natural_order
from expkit.survival import _text
from expkit.survival.runtimes import Runtimes, checked_times, plain, runtimes_of
from expkit.survival.steps import StepCurve

_MOST_CAUSES = 200
_NO_WINNER = ("0", "", "timeout")
# What they say of a whole run is untrue of one that was stopped.
_OF_WHOLE_RUNS = ("status", *tables.CLOCKS)


@dataclass(frozen=True, eq=False)
class _Races:
    """Races in order of time."""

    time: np.ndarray
    won: np.ndarray
    # Races on one instance form a group. A race across instances is a group of its own.
    group: np.ndarray
    # For each algorithm, the positions of the races that it won, and its share of each win.
    wins: dict[str, tuple[np.ndarray, np.ndarray]]
    # For each algorithm, the positions of the races that it entered, and when it stopped. Empty if all last to the end.
    stops: dict[str, tuple[np.ndarray, np.ndarray]]
    roster: tuple[str, ...]
    caveats: tuple[str, ...]
    shuffled: bool = False

    @cached_property
    def weight(self) -> np.ndarray:
        """Gives each group the same say."""
        return 1 / np.bincount(self.group)[self.group]

    @cached_property
    def steps(self) -> StepCurve:
        return StepCurve.of(self.time, self.won, self.weight)

    @cached_property
    def place(self) -> np.ndarray:
        """Of each race among the distinct times."""
        return np.searchsorted(self.steps.times, self.time)

    def share(self, name: str) -> np.ndarray:
        """The algorithm's part in the win of each race."""
        return np.bincount(*self.wins[name], minlength=len(self.time))

    def naive(self, name: str) -> StepCurve:
        """The Kaplan-Meier estimate that takes a lost race for a timeout."""
        entered, time = self.stops.get(name, (np.arange(len(self.time)), self.time))
        order = np.argsort(time, kind="stable")
        return StepCurve.of(time[order], self.share(name)[entered[order]] > 0, self.weight[entered[order]])


@dataclass(frozen=True, eq=False, repr=False)
class CompetingRisks(Result):
    """The cumulative incidence of an algorithm is the probability that it has won a race by a time."""

    algorithms: tuple[str, ...]
    alpha: float
    # All algorithms of the table, by which each keeps its colour.
    roster: tuple[str, ...]
    _races: _Races

    probability_columns = ("incidence", "standard_error", "low", "high", "hazard", "naive")

    @property
    def survival(self) -> pd.Series:
        """The share of races still undecided at each time. With all incidences it adds up to 1."""
        steps = self._races.steps
        return pd.Series(steps.survival, index=pd.Index(steps.times, name="time"), name="survival", copy=True)

    def incidence(self, t: ArrayLike, algorithm: str | None = None) -> np.ndarray | float:
        """The probability that `algorithm` has won by time `t`."""
        name = tables.choose("algorithm", algorithm, self.algorithms)
        steps = self._races.steps
        place = np.searchsorted(steps.times, checked_times("The time", t, steps.known_until, SLACK), side="right")
        _, incidence = _estimates(self._races, self._races.share(name))
        return plain(np.append(0, incidence)[place])

    def curve(self, algorithm: str | None = None) -> pd.DataFrame:
        """By time: the incidence with its error and pointwise log-log interval, the cause-specific cumulative
        `hazard`, and the `naive` share solved, by Kaplan-Meier with lost races as timeouts."""
        return _curve(self._races, tables.choose("algorithm", algorithm, self.algorithms), self.alpha)

    def to_frame(self) -> pd.DataFrame:
        """The estimates at the end of the longest race, the most frequent winner first."""
        return self._table.copy()

    @property
    def summary(self) -> str:
        return _text.competing_risks_summary(self._table, self._races.steps, len(self._races.time), self.alpha)

    @property
    def caveats(self) -> tuple[str, ...]:
        races = self._races
        return (*_text.competing_risks_caveats(self._table, races.group, races.shuffled), *races.caveats)

    @cached_property
    def _table(self) -> pd.DataFrame:
        rows = {
            name: {"wins": self._races.wins[name][1].sum(), **self.curve(algorithm=name).iloc[-1].to_dict()}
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
    if isinstance(races, pd.DataFrame) and (cause is not None or ("cause" in races and "solved" not in races)):
        found = _from_causes(races, tables.choose("column", cause or "cause", list(races.columns)), cutoff, instance)
    else:
        found = _from_runs(*_with_all_entrants(races, cutoff, instance))
    return CompetingRisks(tuple(found.wins), alpha, found.roster, found)


def _from_causes(races: pd.DataFrame, cause: str, cutoff: float | None, instance: str | None) -> _Races:
    codes, found = pd.factorize(races[cause])
    # A column of numbers with gaps is read as floats.
    labels = [str(int(x) if isinstance(x, float) and x.is_integer() else x).strip() for x in found]
    names = sorted({label for label in labels if label.lower() not in _NO_WINNER}, key=natural_order)
    if len(names) > _MOST_CAUSES:
        raise InputError(
            f"Column {cause!r} names {len(names):,} winners, and at most {_MOST_CAUSES} are analysed. "
            "Name the column of the winning algorithms with cause=."
        )
    winner = np.append(pd.Index(names, dtype=object).get_indexer(labels), -1)[codes]
    if "time" not in races:
        raise InputError(f"Races need a column 'time', but the columns are {listing(races)}.")
    runs = races.filter(["instance", "time", "cutoff"]).assign(solved=winner >= 0)
    times = runtimes_of(runs, cutoff=cutoff, instance=instance, are_races=True).levelled()[0]
    if not names:
        raise InputError(f"Column {cause!r} names no winner: all races timed out, so there is nothing to estimate.")
    won = {name: np.flatnonzero(times.solved & (winner[times.row] == code)) for code, name in enumerate(names)}
    wins = {name: (own, np.ones(len(own))) for name, own in won.items()}
    group = times.instance if len(times.instances) > 1 else np.arange(len(times.time))
    return _Races(times.time, times.solved, group, wins, stops={}, roster=tuple(names), caveats=times.caveats)


def _race_numbers(races: pd.DataFrame, times: Runtimes) -> np.ndarray:
    """For each run its race, from 0. Labels that an algorithm has twice start again on each instance."""
    key = "race" if "race" in races else "run"
    label = pd.factorize(races[key])[0] if key in races else np.zeros(len(races), dtype=np.intp)
    if label.min() < 0:
        raise InputError(f"Row {races.index[label.argmin()]} has no {key}. Correct or remove it.")
    label = pd.factorize(label[times.row])[0]
    within = crossed([label, times.instance], len(label))
    for numbers in (label, within) if key == "race" else (within,):
        twice = pd.Index(numbers * len(times.algorithms) + times.algorithm).duplicated()
        if not twice.any():
            return numbers
    raise InputError(
        f"Row {races.index[times.row[twice.argmax()]]}: {times.algorithms[times.algorithm[twice.argmax()]]!r} has "
        "two runs in one race. Give the runs of each race one number in a column 'race'."
    )


def _with_all_entrants(races: pd.DataFrame, cutoff: float | None, instance: str | None) -> tuple[Runtimes, np.ndarray]:
    """The runs of the races that all algorithms entered, and their numbers. To be absent is not to lose."""
    times = runtimes_of(races, cutoff=cutoff, instance=instance, are_races=True)
    if len(times.algorithms) < 2:
        raise InputError(
            f"A race takes at least two algorithms, but there is only {listing(times.algorithms)}. "
            "If each row is a race, name the column of the winners with cause=."
        )
    times = times.levelled()[0]
    number = _race_numbers(races, times)
    entrants = np.bincount(number)
    if entrants.max() < 2:
        raise InputError("No two runs share a race. Give the runs of each race one number in a column 'race'.")
    if (is_full := entrants == len(times.algorithms)).all():
        return times, number
    if not is_full.any():
        raise InputError(f"No race has runs of all of {listing(times.algorithms)}. Pass those of one set of rivals.")
    text = f"{(~is_full).sum():,} of {count(len(is_full), 'race')} lack an algorithm and are left out."
    return times.take(is_full[number]).noting(text), (np.cumsum(is_full) - 1)[number[is_full[number]]]


def _from_runs(times: Runtimes, number: np.ndarray) -> _Races:
    entrants = np.bincount(number)
    first, last = np.full(len(entrants), np.inf), np.zeros(len(entrants))
    np.minimum.at(first, number[times.solved], times.time[times.solved])
    np.maximum.at(last, number, times.time)
    order = np.argsort(end := np.minimum(first, last))
    end, number = end[order], np.argsort(order)[number]
    winning = times.solved & (times.time == end[number])
    winners = np.bincount(number[winning], minlength=len(end))
    wins, stops = {}, {}
    for name, own in times.members.items():
        won = number[own[winning[own]]]
        wins[name], stops[name] = (won, 1 / winners[won]), (number[own], np.minimum(times.time[own], end[number[own]]))
    instance = np.empty(len(end), dtype=np.intp)
    instance[number] = times.instance
    across = np.bincount(number, instance[number] != times.instance) > 0
    group = instance if len(times.instances) > 1 and not across.any() else np.arange(len(end))
    notes = (
        (winners > 1, "ended in a tie; the winners share such a race equally"),
        (
            np.bincount(number, times.solved & ~winning) > 0,
            "have a run that succeeded after the winner; it counts as stopped at the winner's time",
        ),
        (across, "are across instances; the errors take races as independent, and are too small if instances recur"),
    )
    own_notes = (f"{rows.sum():,} of {count(len(end), 'race')} {text}." for rows, text in notes if rows.any())
    caveats = (*times.caveats, *own_notes)
    shuffled = bool(across.mean() >= 1 / 3)
    return _Races(end, winners > 0, group, wins, stops, roster=times.roster, caveats=caveats, shuffled=shuffled)


def _curve(races: _Races, name: str, alpha: float) -> pd.DataFrame:
    share = races.share(name)
    hazard, incidence = _estimates(races, share)
    error = _standard_error(races, share, hazard, incidence)
    inside = (incidence > 0) & (incidence < 1 - 1e-12)
    spread = np.zeros(len(error))
    spread[inside] = error[inside] / (incidence[inside] * -np.log(incidence[inside]))
    power = np.exp(np.minimum(special.ndtri(1 - alpha / 2) * spread, 100))
    columns = {
        "incidence": incidence,
        "standard_error": error,
        "low": incidence**power,
        "high": incidence ** (1 / power),
        "hazard": np.cumsum(hazard),
        "naive": 1 - races.naive(name).survival_at(races.steps.times),
    }
    return pd.DataFrame(columns, index=pd.Index(races.steps.times, name="time"))


def _estimates(races: _Races, share: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The cause-specific hazard and the cumulative incidence at each distinct time."""
    steps = races.steps
    hazard = np.bincount(races.place, races.weight * share) / steps.at_risk
    return hazard, np.minimum(np.cumsum(steps.survival_before * hazard), 1)


def _standard_error(races: _Races, share: np.ndarray, hazard: np.ndarray, incidence: np.ndarray) -> np.ndarray:
    """The infinitesimal jackknife over groups of races, as in R's survfit.

    A group's influence at time t is p - q I(t) + r drift(t). Its ended races give p and q, and r is the weight of the
    others. These change only when a race ends, so running sums of their products give the variance at all times.
    """
    steps, place, weight = races.steps, races.place, races.weight
    gain, loss = steps.survival_before / steps.at_risk, steps.per_survivor(1.0)
    ending = steps.events / steps.at_risk
    direct, indirect = -np.cumsum(gain * hazard + incidence * loss * ending), -np.cumsum(loss * ending)
    own_loss = races.won * loss[place]
    changes = weight * np.array(
        [
            direct[place] + share * gain[place] + incidence[place] * own_loss,
            indirect[place] + own_loss,
            -np.ones(len(place)),
        ]
    )
    # Every group starts with a weight of 1.
    after = pd.DataFrame(changes.T).groupby(races.group).cumsum().to_numpy().T + np.array([[0], [0], [1]])
    before = after - changes
    factors = (1, -incidence, direct - incidence * indirect)
    variance = (races.group.max() + 1) * factors[2] ** 2
    for i, j in zip(*np.triu_indices(3), strict=True):
        products = np.cumsum(np.bincount(place, after[i] * after[j] - before[i] * before[j]))
        variance += (1 if i == j else 2) * factors[i] * factors[j] * products
    return np.sqrt(np.maximum(variance, 0))


def race(
    runs: pd.DataFrame,
    *,
    algorithms: Sequence[str] | None = None,
    shuffle: bool = False,
    cutoff: float | None = None,
    instance: str | None = None,
    rng: Seed = None,
) -> pd.DataFrame:
    """The runs as they would be had the algorithms raced, each on its own processor, until the first success.

    The k-th runs on an instance meet, and share a number in the column `race`. Losers are unsolved at the winner's
    time; all that tie for first are solved. Runs that lack a rival are left out with a warning.

    shuffle: give each algorithm its own random order of runs, so that rivals are on unrelated instances.
    """
    times, grid, left_out = _entrants(runs, algorithms, cutoff, instance)
    if left_out:
        warnings.warn(left_out[0], InputWarning, stacklevel=2)
    if shuffle:
        grid = np.random.default_rng(rng).permuted(grid, axis=0)
    time, solved = _stopped(times, grid)
    stale = [*_OF_WHOLE_RUNS, "race", status_column(runs), *(name for name in flags_of(runs) if name != "solved")]
    table = runs.iloc[times.row[grid.ravel()]].drop(columns=[name for name in runs if name in stale])
    numbers = np.repeat(np.arange(1, len(grid) + 1), grid.shape[1])
    table = table.assign(time=time.ravel(), solved=solved.ravel(), race=numbers).reset_index(drop=True)
    if times.limit < np.inf:  # It could no longer be told from the losers' stops.
        table["cutoff"] = np.broadcast_to(times.allowed, len(times.time))[grid.ravel()]
    return table


@dataclass(frozen=True, eq=False, repr=False)
class RaceBias(Result):
    """Each algorithm's Kaplan-Meier curve from whole runs (`true`), from races, and from shuffled races."""

    algorithms: tuple[str, ...]
    races: int
    # By algorithm, and then by "true", "raced" and "shuffled".
    curves: dict[str, dict[str, StepCurve]]
    times: Runtimes
    _table: pd.DataFrame

    probability_columns = ("true", "raced", "shuffled")

    def solved_by(self, t: float, algorithm: str | None = None) -> pd.Series:
        """The share solved by one time `t`, according to each of the three curves."""
        curves = self.curves[tables.choose("algorithm", algorithm, self.algorithms)]
        checked_times("The time", finite("t", t), min(steps.known_until for steps in curves.values()))
        return pd.Series(_solved_by(curves, t))

    def to_frame(self) -> pd.DataFrame:
        """The shares at the time by which an algorithm has solved half of all that it solves, if races last so long."""
        return self._table.copy()

    @property
    def summary(self) -> str:
        return _text.race_bias_summary(self.times, self._table, self.races)

    @property
    def caveats(self) -> tuple[str, ...]:
        return (*self.times.caveats, *_text.race_bias_caveats(self.times, self._table, self.curves))


def race_bias(
    runs: pd.DataFrame,
    *,
    algorithms: Sequence[str] | None = None,
    cutoff: float | None = None,
    instance: str | None = None,
    rng: Seed = None,
) -> RaceBias:
    """How wrong curves would be had these independent runs raced, with the losers taken as censored.

    Rivals on one instance are fast or slow together, so being stopped says something about a run. Shuffling the
    instances (Gagliolo and Legrand, 2010) breaks that link. Every instance counts equally.
    """
    times, grid, left_out = _entrants(runs, algorithms, cutoff, instance)
    if (held := times.levelled()[0]) is not times:
        place = np.argsort(held.row)
        times, grid = held, place[np.searchsorted(held.row, times.row[grid], sorter=place)]
    shuffled = np.random.default_rng(rng).permuted(grid, axis=0)
    curves = {name: {"true": steps} for name, steps in times.steps.items()}
    for kind, entrants in (("raced", grid), ("shuffled", shuffled)):
        time, solved = _stopped(times, entrants)
        for column, name in enumerate(times.algorithms):
            own = np.argsort(time[:, column]), column
            curves[name][kind] = StepCurve.of(time[own], solved[own], times.weight[entrants[own]])
    rows = {}
    for name, own_curves in curves.items():
        true = own_curves["true"]
        half = true.quantile((1 - true.survival[-1]) / 2) if true.events.any() else np.inf
        moment = min(half, *(steps.known_until for steps in own_curves.values()))
        rows[name] = {"time": moment, **_solved_by(own_curves, moment)}
    table = pd.DataFrame.from_dict(rows, orient="index").rename_axis("algorithm")
    return RaceBias(times.algorithms, len(grid), curves, times.noting(*left_out), table)


def _entrants(
    runs: pd.DataFrame, algorithms: Sequence[str] | None, cutoff: float | None, instance: str | None
) -> tuple[Runtimes, np.ndarray, tuple[str, ...]]:
    """The runs that have all their rivals, their positions as races by algorithms, and a note on the rest."""
    times = runtimes_of(runs, cutoff=cutoff, instance=instance, algorithms=algorithms)
    if len(times.algorithms) < 2:
        raise InputError(f"A race takes at least two algorithms, but there is only {listing(times.algorithms)}.")
    if times.is_raced:
        raise InputError(
            "These runs have raced already: losers stop when a rival succeeds. Races are replayed on independent "
            "runs; analyse these with competing_risks(...)."
        )
    label = pd.factorize(runs["run"], sort=True)[0][times.row] if "run" in runs else times.row
    order = np.lexsort((times.row, label, times.cell))
    cell = times.cell[order]
    held = times.sizes.min(axis=1)
    if not held.any():
        raise InputError(f"No instance has a run of each of {listing(times.algorithms)}. Choose with algorithms=.")
    turn, place = np.arange(len(cell)) - np.searchsorted(cell, cell), times.instance[order]
    meets = turn < held[place]
    order, numbers = order[meets], ((np.cumsum(held) - held)[place] + turn)[meets]
    kept = np.zeros(len(cell), dtype=bool)
    kept[order] = True
    grid = np.empty((held.sum(), len(times.algorithms)), dtype=np.intp)
    grid[numbers, times.algorithm[order]] = (np.cumsum(kept) - 1)[order]
    if kept.all():
        return times, grid, ()
    uneven = [times.instances[i] for i in np.flatnonzero(times.sizes.max(axis=1) > held)]
    note = (
        f"{(~kept).sum():,} of {count(len(kept), 'run')} lack a rival and are left out, since the algorithms have "
        f"different numbers of runs on {listing(uneven, most=5)}."
    )
    return times.take(kept), grid, (note,)


def _stopped(times: Runtimes, grid: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    time, solved = times.time[grid], times.solved[grid]
    end = np.where(solved, time, np.inf).min(axis=1, keepdims=True)
    return np.minimum(time, end), solved & (time == end)


def _solved_by(curves: dict[str, StepCurve], time: float) -> dict[str, float]:
    return {kind: 1 - float(steps.survival_at(time)) for kind, steps in curves.items()}
