"""The outcomes of races as arrays, from a table of runs or from a table with a row for each race."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from expkit._core import tables
from expkit._core.errors import InputError
from expkit._core.text import count, listing, natural_order
from expkit.survival.nonparametric.steps import Steps
from expkit.survival.runtimes import Runtimes, runtimes_of

MOST_CAUSES = 200
_NO_WINNER = ("0", "", "timeout")


@dataclass(frozen=True, eq=False)
class Contests:
    """Races in order of time."""

    time: np.ndarray
    won: np.ndarray
    # Races on one instance form a group. A race across instances is a group of its own.
    group: np.ndarray
    # For each algorithm, the positions of the races that it won, and its share of each win.
    wins: dict[str, tuple[np.ndarray, np.ndarray]]
    # For each algorithm, the positions of the races that it entered, and when it stopped. Empty if all last to the end.
    stops: dict[str, tuple[np.ndarray, np.ndarray]]
    shuffled: bool
    roster: tuple[str, ...]
    caveats: tuple[str, ...]

    @cached_property
    def weight(self) -> np.ndarray:
        """Gives each group the same say."""
        return 1 / np.bincount(self.group)[self.group]

    @cached_property
    def steps(self) -> Steps:
        return Steps.of(self.time, self.won, self.weight)

    @cached_property
    def place(self) -> np.ndarray:
        """Of each race among the distinct times."""
        return np.searchsorted(self.steps.times, self.time)

    def share(self, name: str) -> np.ndarray:
        """The algorithm's part in the win of each race."""
        return np.bincount(*self.wins[name], minlength=len(self.time))

    def naive(self, name: str) -> Steps:
        """The Kaplan-Meier estimate that takes a lost race for a timeout."""
        entered, time = self.stops.get(name, (np.arange(len(self.time)), self.time))
        order = np.argsort(time, kind="stable")
        return Steps.of(time[order], self.share(name)[entered[order]] > 0, self.weight[entered[order]])


def contests_of(races: pd.DataFrame, cause: str | None, cutoff: float | None, instance: str | None) -> Contests:
    if isinstance(races, pd.DataFrame) and (cause is not None or ("cause" in races and "solved" not in races)):
        return _from_causes(races, tables.choose("column", cause or "cause", list(races.columns)), cutoff, instance)
    times = runtimes_of(races, cutoff=cutoff, instance=instance, are_races=True)
    if len(times.algorithms) < 2:
        raise InputError(
            f"A race takes at least two algorithms, but there is only {listing(times.algorithms)}. "
            "If each row is a race, name the column of the winners with cause=."
        )
    return _from_runs(*_with_all_entrants(races, times))


def _from_causes(races: pd.DataFrame, cause: str, cutoff: float | None, instance: str | None) -> Contests:
    codes, found = pd.factorize(races[cause])
    # A column of numbers with gaps is read as floats.
    labels = [str(int(x) if isinstance(x, float) and x.is_integer() else x).strip() for x in found]
    names = sorted({label for label in labels if label.lower() not in _NO_WINNER}, key=natural_order)
    if len(names) > MOST_CAUSES:
        raise InputError(
            f"Column {cause!r} names {len(names):,} winners, and at most {MOST_CAUSES} are analysed. "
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
    return Contests(times.time, times.solved, group, wins, {}, False, tuple(names), times.caveats)


def _race_numbers(races: pd.DataFrame, times: Runtimes) -> np.ndarray:
    """For each run its race, from 0. Labels that an algorithm has twice start again on each instance."""
    key = "race" if "race" in races else "run"
    label = pd.factorize(races[key])[0] if key in races else np.zeros(len(races), dtype=np.intp)
    if label.min() < 0:
        raise InputError(f"Row {races.index[label.argmin()]} has no {key}. Correct or remove it.")
    label = pd.factorize(label[times.row])[0]
    within = pd.factorize(label * len(times.instances) + times.instance)[0]
    for numbers in (label, within) if key == "race" else (within,):
        twice = pd.Index(numbers * len(times.algorithms) + times.algorithm).duplicated()
        if not twice.any():
            return numbers
    raise InputError(
        f"Row {races.index[times.row[twice.argmax()]]}: {times.algorithms[times.algorithm[twice.argmax()]]!r} has "
        "two runs in one race. Give the runs of each race one number in a column 'race'."
    )


def _with_all_entrants(races: pd.DataFrame, times: Runtimes) -> tuple[Runtimes, np.ndarray]:
    """The runs of the races that all algorithms entered, and their numbers. To be absent is not to lose."""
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


def _from_runs(times: Runtimes, number: np.ndarray) -> Contests:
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
    return Contests(end, winners > 0, group, wins, stops, bool(across.mean() >= 1 / 3), times.roster, caveats)
