"""Races replayed on independent runs, and the bias of curves that are estimated from races."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from expkit._core import tables
from expkit._core.arguments import Seed, finite
from expkit._core.errors import InputError, InputWarning
from expkit._core.result import Result
from expkit._core.status import flags_of, status_column
from expkit._core.text import count, listing, percent, rough
from expkit.survival.nonparametric.steps import Steps
from expkit.survival.queries import checked_times
from expkit.survival.runtimes import Runtimes, runtimes_of

# What they say of a whole run is untrue of one that was stopped.
_OF_WHOLE_RUNS = ("status", *tables.CLOCKS)
_FEW_LEFT = 10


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
    _curves: dict[str, dict[str, Steps]]
    _times: Runtimes

    probability_columns = ("true", "raced", "shuffled")

    def solved_by(self, t: float, algorithm: str | None = None) -> pd.Series:
        """The share solved by one time `t`, according to each of the three curves."""
        name = tables.choose("algorithm", algorithm, self.algorithms)
        checked_times("The time", finite("t", t), self._known_until(name))
        return pd.Series({kind: 1 - float(steps.survival_at(t)) for kind, steps in self._curves[name].items()})

    def to_frame(self) -> pd.DataFrame:
        """The shares at the time by which an algorithm has solved half of all that it solves, if races last so long."""
        return self._table.copy()

    @property
    def summary(self) -> str:
        table = self._table
        name = str((table["raced"] - table["true"]).abs().idxmax())
        time, true, raced, shuffled = table.loc[name, ["time", *self.probability_columns]]
        opening = f"In {count(self.races, 'race')} {self._times.scope}"
        if not self._times.solved.any():
            return f"{opening} no run was solved, so none was stopped and there is no bias."
        return (
            f"{opening}, the curve of {name} is the furthest off: it solves {percent(true)} by time {rough(time)}, "
            f"but races suggest {percent(raced)} ({_points(raced - true)}), and races on shuffled instances "
            f"{percent(shuffled)} ({_points(shuffled - true)})."
        )

    @property
    def caveats(self) -> tuple[str, ...]:
        notes = [
            *self._times.caveats,
            "Each algorithm is judged at the time by which it has solved half of all that it solves, or where its "
            "races end. The bias at other times may be larger. Gaps include chance, and there is one shuffle.",
        ]
        if len(self._times.instances) == 1:
            notes.append("On one instance independent runs have nothing in common, so any gap is chance.")
        if thin := [name for name in self.algorithms if self._left(name) < _FEW_LEFT]:
            notes.append(f"Fewer than {_FEW_LEFT} raced runs of {listing(thin)} last until then, so chance is large.")
        return tuple(notes)

    @cached_property
    def _table(self) -> pd.DataFrame:
        rows = {}
        for name in self.algorithms:
            true = self._curves[name]["true"]
            half = true.quantile((1 - true.survival[-1]) / 2) if true.events.any() else np.inf
            time = min(half, self._known_until(name))
            rows[name] = {"time": time, **self.solved_by(time, algorithm=name).to_dict()}
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("algorithm")

    def _known_until(self, name: str) -> float:
        return min(steps.known_until for steps in self._curves[name].values())

    def _left(self, name: str) -> float:
        time = self._table["time"][name]
        return min(steps.at_risk[steps.times >= time].max(initial=0) for steps in self._curves[name].values())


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
            curves[name][kind] = Steps.of(time[own], solved[own], times.weight[entrants[own]])
    return RaceBias(times.algorithms, len(grid), curves, times.noting(*left_out))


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
    cell, held = times.cell[order], times.sizes.min(axis=1)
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


def _points(gap: float) -> str:
    return f"{round(100 * gap, 1) + 0.0:+.1f} points"
