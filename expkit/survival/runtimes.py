"""A runs table as arrays of censored times: the one check before every analysis of runtimes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
import pandas as pd

from expkit import tables
from expkit.arguments import finite
from expkit.compare.ties import grouped_order
from expkit.errors import InputError
from expkit.readers.endings import Ending, endings_of
from expkit.survival.steps import Steps
from expkit.text import count, listing, natural_order, number

# Clocks stop a run a little before or after its limit.
SLACK = 0.01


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
    def weight(self) -> np.ndarray:
        """Gives each instance the same say, however many runs it has. An algorithm's weights average 1."""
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
            name: Steps.of(self.time[own], self.solved[own], self.weight[own]) for name, own in self.members.items()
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
) -> Runtimes:
    """The runs of `algorithms` on `instance`, or all, cut at `cutoff`. Crashes stay unsolved up to the limit."""
    if cutoff is not None and finite("cutoff", cutoff, 0) == 0:
        raise InputError("cutoff= is 0. It is the time limit, a number above 0.")
    time, solved = _outcomes(runs, cutoff)
    (algorithm, roster), (place, instances) = _coded(runs, "algorithm"), _coded(runs, "instance")
    kept = np.ones(len(runs), dtype=bool)
    if instance is not None:
        kept &= place == instances.index(tables.choose("instance", instance, instances))
    if algorithms is not None:
        wanted = [roster.index(tables.choose("algorithm", name, roster)) for name in tables.as_list(algorithms)]
        kept &= np.isin(algorithm, wanted)
    if not kept.any():
        raise InputError(f"There is no run of {listing(tables.as_list(algorithms or []))} on the chosen instances.")
    time, solved, limit, caveats = _censored(runs, time, solved, cutoff, kept)
    rows = np.flatnonzero(kept)
    rows = rows[np.argsort(time[rows])]
    (algorithm, names), (place, instances) = _renumbered(algorithm[rows], roster), _renumbered(place[rows], instances)
    found = Runtimes(names, instances, algorithm, place, time[rows], solved[rows], rows, limit, roster, caveats)
    return found if cutoff is None else found.cut(cutoff)


def _outcomes(runs: pd.DataFrame, cutoff: float | None) -> tuple[np.ndarray, np.ndarray]:
    advice = "Read the file with ek.read_runs(..., cutoff=), giving the time limit."
    if not isinstance(runs, pd.DataFrame):
        raise InputError(f"Expected a DataFrame, got {type(runs).__name__}. Pass it through ek.read_runs(...) first.")
    if runs.empty:
        raise InputError("The table has no rows.")
    if "time" not in runs or not tables.is_number_column(runs["time"]):
        raise InputError(f"Runtimes need a numeric column 'time', but the columns are {listing(runs)}. {advice}")
    if "best" in runs and "solved" not in runs:
        raise InputError("These look like traces. Make runtimes of them with ek.time_to_target(traces, target).")
    time = runs["time"].to_numpy(float, na_value=np.nan)
    if "solved" in runs:
        if (odd := ~runs["solved"].isin([0, 1, False, True]).to_numpy()).any():
            found = runs["solved"].iloc[odd.argmax()]
            raise InputError(f"Row {runs.index[odd.argmax()]}: 'solved' is {found}. It must be true or false.")
        solved = runs["solved"].to_numpy(bool)
    elif cutoff is None:
        raise InputError(
            f"The table has no column 'solved', so timeouts cannot be told from results. {advice} "
            "If every run finished, use runs.assign(solved=True)."
        )
    else:
        solved = (time < cutoff) & ~_failures(runs)[0]
    if (wrong := (time < 0) | (solved & ~np.isfinite(time))).any():
        row = wrong.argmax()
        raise InputError(f"Row {runs.index[row]}: the time is {time[row]:g}. A runtime is a number, 0 or more.")
    return time, solved


def _censored(
    runs: pd.DataFrame, time: np.ndarray, solved: np.ndarray, cutoff: float | None, kept: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float, tuple[str, ...]]:
    """Times and outcomes within each run's limit, the smallest limit of the `kept` runs, and what was changed."""
    failed, crashed = _failures(runs)
    stated = runs["cutoff"].to_numpy(float, na_value=np.nan) if "cutoff" in runs else np.full(len(time), np.nan)
    stated = np.where((stated > 0) & np.isfinite(stated), stated, np.nan)
    is_stated, late = ~np.isnan(stated), solved & (time > stated)
    solved = solved & ~failed & ~late
    at_limit = ~solved & (crashed | ~np.isfinite(time) | (is_stated & (failed | (time >= stated * (1 - SLACK)))))
    # Where no limit is stated, runs were evidently allowed as long as the longest.
    timed = time[np.isfinite(time) & ~crashed]
    longest = timed.max() if len(timed) else cutoff
    if longest is None and (at_limit & ~is_stated).any():
        raise InputError("No run has a time, and no limit is stated. Give it with cutoff=.")
    if cutoff is not None and not (~solved & ~at_limit).any():
        longest = max(longest or 0, cutoff)
    time = np.where(at_limit, np.where(is_stated, stated, longest or 0), time)
    unsolved = kept & ~solved
    limit = float(np.min(stated[unsolved & is_stated], initial=_evident_limit(time[unsolved & ~is_stated])))
    horizon = np.inf if cutoff is None else cutoff
    notes = (
        (crashed & kept, "crashed or ran out of memory, which counts as unsolved up to the limit"),
        (late & kept, "finished after the limit, which counts as unsolved"),
        (
            at_limit & kept & ~is_stated & ~crashed,
            f"had no time, and no limit is stated; {number(longest or 0)} is taken",
        ),
        (
            unsolved & (time < min(limit, horizon) * (1 - SLACK)),
            "stopped unsolved before the limit. Curves take that as a stop from outside, which flatters an "
            "algorithm that gave up or lost a race; scores take it as a failure",
        ),
    )
    total = count(int(kept.sum()), "run")
    return time, solved, limit, tuple(f"{rows.sum():,} of {total} {text}." for rows, text in notes if rows.any())


def _failures(runs: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The runs whose status tells of a timeout or worse, and those with worse."""
    ending = endings_of(runs["status"])[0] if "status" in runs else np.zeros(len(runs))
    failed = (ending > Ending.UNSOLVED) | tables.failed_rows(runs, "status")
    return failed, failed & (ending != Ending.TIMEOUT)


def _evident_limit(stops: np.ndarray) -> float:
    """The first time at which unsolved runs pile up, or else the last at which one stopped."""
    if not len(stops):
        return np.inf
    values, amounts = np.unique(stops, return_counts=True)
    # Runs that give up at once pile up too, at the clock's first ticks.
    piles = (amounts >= max(3, len(stops) / 10)) & (values >= values[-1] / 100)
    return float(values[piles | (values >= values[-1] * (1 - SLACK))][0])


def _coded(runs: pd.DataFrame, key: str) -> tuple[np.ndarray, tuple[str, ...]]:
    if key not in runs:
        return np.zeros(len(runs), dtype=np.intp), (tables.UNNAMED,)
    codes, found = pd.factorize(runs[key])
    if codes.min() < 0:
        raise InputError(f"Row {runs.index[codes.argmin()]} has no {key}. Correct or remove it.")
    places, names = _in_order(tuple(map(str, found.tolist())))
    return places[codes], names


@lru_cache(maxsize=4)  # A slider asks for the same names again and again.
def _in_order(labels: tuple[str, ...]) -> tuple[np.ndarray, tuple[str, ...]]:
    names = sorted(set(labels), key=lambda name: (natural_order(name), name))
    return pd.Index(names).get_indexer(list(labels)), tuple(names)


def _renumbered(codes: np.ndarray, names: tuple[str, ...]) -> tuple[np.ndarray, tuple[str, ...]]:
    present = np.bincount(codes, minlength=len(names)) > 0
    if present.all():
        return codes, names
    return (np.cumsum(present) - 1)[codes], tuple(names[i] for i in np.flatnonzero(present))
