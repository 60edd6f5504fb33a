"""A runs table as arrays of censored times: the one check before every analysis of runtimes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from expkit import tables
from expkit._core.cells import coded
from expkit._core.status import SLACK
from expkit.arguments import finite
from expkit.compare.ties import grouped_order
from expkit.errors import InputError
from expkit.survival.censoring import censored, require_times
from expkit.survival.steps import Steps
from expkit.text import count, listing


@dataclass(frozen=True, eq=False)
class Runtimes:
    """Runs in order of time. `algorithm` and `instance` index the names, which are in natural order."""

    algorithms: tuple[str, ...]
    instances: tuple[str, ...]
    algorithm: np.ndarray
    instance: np.ndarray
    time: np.ndarray
    solved: np.ndarray
    # Each run's position in the table.
    row: np.ndarray
    # The smallest time limit, up to which every run's outcome is known. Infinite where no run met one.
    limit: float
    # All algorithms of the table, by which each keeps its colour.
    roster: tuple[str, ...]
    caveats: tuple[str, ...] = ()

    @cached_property
    def cell(self) -> np.ndarray:
        return self.instance * len(self.algorithms) + self.algorithm

    @cached_property
    def sizes(self) -> np.ndarray:
        """The runs in each cell: instances by algorithms."""
        shape = len(self.instances), len(self.algorithms)
        return np.bincount(self.cell, minlength=shape[0] * shape[1]).reshape(shape)

    @cached_property
    def is_even(self) -> bool:
        """Whether each algorithm has equally many runs on all its instances."""
        return bool(((self.sizes == self.sizes.max(axis=0)) | (self.sizes == 0)).all())

    @cached_property
    def weight(self) -> np.ndarray:
        """Gives each instance the same say, however many runs it has. An algorithm's weights average 1."""
        if self.is_even:
            return np.ones(len(self.time))
        sizes = self.sizes
        return (sizes.sum(axis=0) / (sizes > 0).sum(axis=0) / np.maximum(sizes, 1)).ravel()[self.cell]

    @property
    def shares_instances(self) -> bool:
        """Whether runs come in groups, and so are not independent draws from the set of instances."""
        return len(self.instances) > 1 and bool(self.sizes.max() > 1)

    @property
    def scope(self) -> str:
        """For a sentence: whether a distribution is over the runs on one instance, or over a set."""
        if len(self.instances) > 1:
            return f"over {count(len(self.instances), 'instance')}"
        return "on one instance" if self.instances[0] == tables.UNNAMED else f"on {self.instances[0]}"

    @cached_property
    def members(self) -> dict[str, np.ndarray]:
        """The positions of each algorithm's runs, in order of time."""
        parts = np.split(grouped_order(self.algorithm), np.cumsum(self.sizes.sum(axis=0))[:-1])
        return dict(zip(self.algorithms, parts, strict=True))

    @cached_property
    def steps(self) -> dict[str, Steps]:
        """Each algorithm's Kaplan-Meier estimate, with every instance counting equally."""
        return {
            name: Steps.of(self.time[own], self.solved[own], None if self.is_even else self.weight[own])
            for name, own in self.members.items()
        }

    def take(self, kept: np.ndarray) -> "Runtimes":
        """The runs of a mask, without the algorithms and instances that have none left."""
        algorithm, algorithms = _renumbered(self.algorithm[kept], self.algorithms)
        instance, instances = _renumbered(self.instance[kept], self.instances)
        rows = (algorithm, instance, self.time[kept], self.solved[kept], self.row[kept])
        return Runtimes(algorithms, instances, *rows, self.limit, self.roster, self.caveats)

    def only(self, key: str, name: str | None) -> "Runtimes":
        """The runs of one `"algorithm"` or `"instance"`, whose name may be left out where there is no choice."""
        names = getattr(self, key + "s")
        return self.take(getattr(self, key) == names.index(tables.choose(key, name, names)))

    def complete(self) -> "Runtimes":
        """The runs on the instances that every algorithm has."""
        complete = self.sizes.min(axis=1) > 0
        if complete.all():
            return self
        if not complete.any():
            raise InputError(
                f"No instance has runs of all of {listing(self.algorithms)}. Choose fewer with algorithms=."
            )
        lacking = [self.instances[place] for place in np.flatnonzero(~complete)]
        return self.take(complete[self.instance]).noting(
            f"{len(lacking):,} of {len(complete):,} instances lack runs of some algorithm and are left out: "
            f"{listing(lacking, most=5)}."
        )

    def cut(self, cutoff: float) -> "Runtimes":
        """As if no run had been given more than `cutoff`."""
        solved, time = self.solved & (self.time <= cutoff), np.minimum(self.time, cutoff)
        limit = cutoff if cutoff <= self.limit * (1 + SLACK) else self.limit
        return replace(self, time=time, solved=solved, limit=limit)

    def noting(self, *caveats: str) -> "Runtimes":
        return replace(self, caveats=(*self.caveats, *caveats))


def runtimes_of(
    runs: pd.DataFrame,
    *,
    cutoff: float | None = None,
    instance: str | None = None,
    algorithms: Sequence[str] | None = None,
    are_races: bool = False,
) -> Runtimes:
    """The runs of `algorithms` on `instance`, or all, cut at `cutoff`. In races, early stops get no caveat."""
    if cutoff is not None and finite("cutoff", cutoff, 0) == 0:
        raise InputError("cutoff= is 0. It is the time limit, a number above 0.")
    require_times(runs)
    (algorithm, roster), (place, instances) = _coded(runs, "algorithm"), _coded(runs, "instance")
    kept = np.ones(len(runs), dtype=bool)
    if instance is not None:
        kept &= place == instances.index(tables.choose("instance", instance, instances))
    if algorithms is not None:
        wanted = [roster.index(tables.choose("algorithm", name, roster)) for name in tables.as_list(algorithms)]
        if not wanted:
            raise InputError("algorithms= is empty. Name at least one, or leave it out.")
        kept &= np.isin(algorithm, wanted)
    if not kept.any():
        raise InputError(f"There is no run of {listing(tables.as_list(algorithms or []))} on the chosen instances.")
    ended = censored(runs, cutoff, kept)
    rows, time = _by_time(ended.time if kept.all() else ended.time[kept])
    rows = rows if kept.all() else np.flatnonzero(kept)[rows]
    (algorithm, names), (place, instances) = _renumbered(algorithm[rows], roster), _renumbered(place[rows], instances)
    found = Runtimes(names, instances, algorithm, place, time, ended.solved[rows], rows, ended.limit, roster)
    found = found if cutoff is None else found.cut(cutoff)
    return found.noting(*_pooling(runs), *ended.caveats, *([] if are_races else _early_stops(found)))


def _by_time(time: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A stable order, and the times in it.

    Sorting numbers is several times as fast as `argsort`, so each position rides in the last bits of its time.
    """
    low = np.uint64(2 ** len(time).bit_length() - 1)
    keys = abs(time).view(np.uint64)  # Without the sign of -0.0.
    keys &= ~low
    keys |= np.arange(len(time), dtype=np.uint64)
    keys.sort()
    keys &= low
    order = keys.view(np.int64)
    time = time[order]
    if (time[1:] >= time[:-1]).all():
        return order, time
    # Some times differ in those bits alone. A nearly sorted array is quick to finish.
    rest = np.argsort(time, kind="stable")
    return order[rest], time[rest]


def _pooling(runs: pd.DataFrame) -> list[str]:
    """A caveat where the algorithm or the instance may stand in a column of another name."""
    lacking = [key for key in tables.KEYS[:2] if key not in runs]
    others = [name for name in runs if lacking and name not in (*tables.KEYS, *tables.RESERVED)]
    labels = [name for name in others if not pd.api.types.is_numeric_dtype(runs[name]) and runs[name].nunique() > 1]
    text = (
        f"The table has no column {listing(lacking)}, so runs that differ in {listing(labels)} are pooled. "
        "Assign such roles with ek.read_runs(runs, columns=...)."
    )
    return [text] if labels else []


def _early_stops(times: Runtimes) -> list[str]:
    early = np.count_nonzero(~times.solved[: np.searchsorted(times.time, times.limit * (1 - SLACK))])
    text = (
        f"{early:,} of {count(len(times.time), 'run')} stopped unsolved before the limit. Curves take that as a stop "
        "from outside, which flatters an algorithm that gave up or lost a race; scores take it as a failure."
    )
    return [text] if early else []


def _coded(runs: pd.DataFrame, key: str) -> tuple[np.ndarray, tuple[str, ...]]:
    if key not in runs:
        return np.zeros(len(runs), dtype=np.intp), (tables.UNNAMED,)
    codes, names = coded(runs[key])
    return codes, tuple(names)


def _renumbered(codes: np.ndarray, names: tuple[str, ...]) -> tuple[np.ndarray, tuple[str, ...]]:
    present = np.bincount(codes, minlength=len(names)) > 0
    if present.all():
        return codes, names
    return (np.cumsum(present) - 1)[codes], tuple(names[i] for i in np.flatnonzero(present))
