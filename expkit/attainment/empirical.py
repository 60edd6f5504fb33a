"""The empirical attainment function (EAF) of each algorithm on one instance."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from expkit._core import tables
from expkit._core.cells import cells_of
from expkit._core.directions import directions_of
from expkit._core.errors import InputError
from expkit._core.outcomes import failure_remarks, stated_limits, without_unmade
from expkit._core.result import Result
from expkit._core.status import SLACK
from expkit._core.text import count, listing, number
from expkit.attainment.difference import Difference
from expkit.attainment.goals import GoalAttainment, Slice
from expkit.attainment.moments import Bias, SecondOrder, Vorobev
from expkit.attainment.points import counted_rows, last_stage, objectives_of
from expkit.attainment.run_arrays import Goal, Points, Runs, Space, level_of


@dataclass(frozen=True, repr=False, eq=False)
class EAF(Result):
    """How often each algorithm's runs attain each goal. Made by `eaf`; all values are in the user's units."""

    _space: Space
    _runs: Mapping[str, Runs]
    # The algorithms of the whole table, so that each keeps its colour from instance to instance.
    _roster: tuple[str, ...]
    # By algorithm, whether each run failed. A failed run has no points.
    _failed: Mapping[str, np.ndarray]
    # Of traces: each algorithm's budget, where they differ.
    _budgets: Mapping[str, float] = field(default_factory=dict)
    # For a slice, the extent of the whole, so that figures keep their axes as the slice moves.
    _outer_extent: np.ndarray | None = None

    @property
    def instance(self) -> str:
        return self._space.instance

    @property
    def objectives(self) -> tuple[str, ...]:
        return self._space.objectives

    @property
    def maximize(self) -> tuple[bool, ...]:
        return self._space.maximize

    @property
    def algorithms(self) -> tuple[str, ...]:
        return tuple(self._runs)

    @property
    def n_runs(self) -> dict[str, int]:
        """By algorithm, empty runs included."""
        return {name: len(runs) for name, runs in self._runs.items()}

    def surface(self, percentile: float = 50, *, algorithm: str | None = None) -> pd.DataFrame:
        """The corners of the region that at least `percentile` percent of the runs attain.

        0 is the best surface (one run suffices) and 100 the worst. The first objective goes from good to bad.
        """
        runs = self._runs[self._one(algorithm)]
        corners = runs.surface(level_of(percentile, len(runs)))
        return pd.DataFrame(self._space.flip(corners), columns=list(self.objectives))

    def probability(self, goal: Goal, *, algorithm: str | None = None) -> float:
        """The share of runs with a point at least as good as `goal` in every objective."""
        return float(self._runs[self._one(algorithm)].attains(self._space.goal(goal)).mean())

    def attaining_runs(self, goal: Goal, *, algorithm: str | None = None) -> list[Any]:
        """The labels of the runs that attain `goal`."""
        runs = self._runs[self._one(algorithm)]
        return [runs.labels[i] for i in np.flatnonzero(runs.attains(self._space.goal(goal)))]

    def at(self, goal: Goal, *, algorithms: Sequence[str] | None = None) -> GoalAttainment:
        """Each algorithm's probability of attaining `goal`, and the runs that do."""
        chosen = self._some(algorithms)
        return GoalAttainment(
            goal=tuple(self._space.flip(self._space.goal(goal)).tolist()),
            runs={name: self.attaining_runs(goal, algorithm=name) for name in chosen},
            _eaf=self,
        )

    def slice(self, objective: str, value: float, *, algorithms: Sequence[str] | None = None) -> Slice:
        """The distribution over runs of the other objective, with `objective` at least as good as `value`."""
        self._space.require_plane("A slice")
        axis = self.objectives.index(tables.choose("objective", objective, self.objectives))
        if not isinstance(value, int | float | np.number) or np.isnan(value):
            raise InputError(f"A slice is taken at a number, not at {value!r}.")
        signs = self._space.signs
        chosen = self._some(algorithms)
        compared = self if objective == "time" else self._at_common_budget(chosen)
        best = {name: compared._runs[name].best_within(axis, value * signs[axis]) for name in chosen}
        return Slice(objective, float(value), _best=best, _eaf=compared)

    def difference(self, a: str | None = None, b: str | None = None) -> Difference:
        """The EAF of `a` minus that of `b`. With two algorithms, the names may be left out."""
        self._space.require_plane("A difference")
        pair = self._pair(a, b)
        return Difference._between(self._at_common_budget(pair), *pair)

    def within(self, limits: Mapping[str, float]) -> "EAF":
        """A slice: the EAF of the other objectives, over the points at least as good as each limit."""
        space = self._space
        held = [self.objectives.index(tables.choose("objective", name, self.objectives)) for name in limits]
        free = [axis for axis in range(len(self.objectives)) if axis not in held]
        if not free:
            raise InputError("A slice leaves at least one objective free. For a limit on each, use .probability().")
        goal = space.goal(dict(zip(self.objectives, space.signs * np.inf, strict=True)) | dict(limits))
        sliced = {}
        for name, runs in self._runs.items():
            inside = (runs.points <= goal).all(axis=1)
            sliced[name] = Runs.of(runs.points[inside][:, free], runs.run[inside], runs.labels)
        words = tuple(space.bound(axis, value) for axis, value in zip(held, limits.values(), strict=True))
        objectives, maximize = zip(*((space.objectives[axis], space.maximize[axis]) for axis in free), strict=True)
        plane = replace(space, objectives=objectives, maximize=maximize, limits=space.limits + words)
        budgets = {} if "time" in limits else self._budgets
        return replace(self, _space=plane, _runs=sliced, _budgets=budgets, _outer_extent=self._extent[:, free])

    def joint_probability(self, goals: Sequence[Goal], *, algorithm: str | None = None) -> float:
        """The share of runs that attain all k goals: the attainment function of order k."""
        runs = self._runs[self._one(algorithm)]
        rows = goals.to_dict("records") if isinstance(goals, pd.DataFrame) else goals
        return float(np.mean(np.all([runs.attains(self._space.goal(goal)) for goal in rows], axis=0)))

    def covariance(self, first: Goal, second: Goal, *, algorithm: str | None = None) -> float:
        """Positive if the runs that attain one goal tend to attain the other. Between -1/4 and 1/4."""
        alone = self.probability(first, algorithm=algorithm) * self.probability(second, algorithm=algorithm)
        return self.joint_probability([first, second], algorithm=algorithm) - alone

    def variance(self, goal: Goal, *, algorithm: str | None = None) -> float:
        """Of whether a run attains the goal; not of the EAF as an estimate."""
        return self.covariance(goal, goal, algorithm=algorithm)

    def second_order(self, goal: Goal, *, algorithm: str | None = None) -> SecondOrder:
        """One goal's joint probability and covariance with all others."""
        self._space.require_plane("A second-order map")
        return SecondOrder(self._one(algorithm), self, tuple(self._space.flip(self._space.goal(goal)).tolist()))

    def bias(self, front: Points, *, reference_point: Goal | None = None, algorithm: str | None = None) -> Bias:
        """What a known front attains, minus the EAF. The default reference point is that of `indicators`."""
        points = self._space.flip(self._space.points(front))
        reference = tuple(self._space.flip(self._reference_point(reference_point)).tolist())
        return Bias(self._one(algorithm), self, reference, Runs.of(points, np.zeros(len(points)), ["front"]))

    def vorobev(self, *, reference_point: Goal | None = None, algorithm: str | None = None) -> Vorobev:
        """The Vorob'ev median, expectation and deviation. The default reference point is that of `indicators`."""
        reference = tuple(self._space.flip(self._reference_point(reference_point)).tolist())
        return Vorobev(self._one(algorithm), self, reference)

    @property
    def summary(self) -> str:
        runs = sum(self.n_runs.values())
        return f"{count(len(self._runs), 'algorithm')} with {count(runs, 'run')} in all ({self._space.context})."

    @property
    def caveats(self) -> tuple[str, ...]:
        return self._caveats(self.algorithms)

    def to_frame(self) -> pd.DataFrame:
        """By algorithm: runs, points, and the best value of each objective that half of the runs reach."""
        rows = {}
        for name, runs in self._runs.items():
            best = np.full((len(runs), len(self.objectives)), np.inf)
            for axis in range(best.shape[1]):
                np.minimum.at(best[:, axis], runs.run, runs.points[:, axis])
            median = np.sort(best, axis=0)[level_of(50, len(runs)) - 1]
            rows[name] = [
                len(runs),
                len(runs.points),
                *self._space.flip(np.where(median < np.inf, median, np.nan)),
            ]
        columns = ["runs", "points", *(f"median best {name}" for name in self.objectives)]
        return pd.DataFrame.from_dict(rows, orient="index", columns=columns).rename_axis("algorithm")

    @cached_property
    def _extent(self) -> np.ndarray:
        """The least and the greatest of each minimised objective, for each algorithm that has points."""
        if self._outer_extent is not None:
            return self._outer_extent
        filled = [runs.points for runs in self._runs.values() if len(runs.points)]
        ends = [[[end(column) for column in points.T] for end in (np.min, np.max)] for points in filled]
        return np.reshape(ends, (-1, len(self.objectives)))

    @cached_property
    def _bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """The best and the worst of each minimised objective among the runs' own nondominated points."""
        points = np.concatenate([front for runs in self._runs.values() for front in runs.fronts])
        if not len(points):
            raise InputError("No run has a point, so there is no default reference. Give a reference_point.")
        return points.min(axis=0), points.max(axis=0)

    def _reference_point(self, given: Goal | None) -> np.ndarray:
        if given is not None:
            if not np.isfinite(point := self._space.goal(given)).all():
                raise InputError(f"A reference point must be finite, not {given!r}.")
            return point
        low, high = self._bounds
        return high + 0.1 * np.where(high > low, high - low, 1.0)

    def _common_budget(self, algorithms: Sequence[str]) -> float:
        """Infinite unless their budgets differ."""
        budgets = [self._budgets[name] for name in algorithms if name in self._budgets]
        return min(budgets) if budgets and min(budgets) < (1 - SLACK) * max(budgets) else np.inf

    def _at_common_budget(self, algorithms: Sequence[str]) -> "EAF":
        """What is compared of these algorithms. A third one's budget does not shorten theirs."""
        if (common := self._common_budget(algorithms)) == np.inf:
            return self
        axis = self.objectives.index("time")
        runs = {name: own.only(own.points[:, axis] <= common) for name, own in self._runs.items()}
        space = replace(self._space, scope=(*self._space.scope, f"up to the common budget of {number(common)}"))
        return replace(self, _space=space, _runs=runs, _budgets={}, _outer_extent=self._extent)

    def _spent(self, algorithms: Sequence[str], time: float) -> tuple[str, ...]:
        """A caveat where a time that the user chose lies beyond the budget of some."""
        if time <= (common := self._common_budget(algorithms)):
            return ()
        short = listing((name for name in algorithms if self._budgets[name] < time), quote=False)
        return (f"The budget of {short} ends before this time. Only up to {number(common)} did all have the same.",)

    def _one(self, algorithm: str | None) -> str:
        return tables.choose("algorithm", algorithm, self.algorithms)

    def _some(self, algorithms: Sequence[str] | None) -> list[str]:
        if algorithms is None:
            return list(self.algorithms)
        if not len(algorithms):
            raise InputError(f"No algorithm is chosen. The choices are {listing(self.algorithms)}.")
        return [self._one(name) for name in dict.fromkeys(tables.as_list(algorithms))]

    def _pair(self, a: str | None, b: str | None) -> tuple[str, str]:
        if a is not None and b is not None:
            if self._one(a) == self._one(b):
                raise InputError(f"A difference takes two algorithms, not {a!r} twice.")
            return str(a), str(b)
        if len(self.algorithms) != 2:
            raise InputError(f"Name two algorithms to compare. The choices are {listing(self.algorithms)}.")
        first, second = self.algorithms
        is_swapped = (a is not None and self._one(a) == second) or (b is not None and self._one(b) == first)
        return (second, first) if is_swapped else (first, second)

    def _caveats(self, algorithms: Sequence[str]) -> tuple[str, ...]:
        failed = [self._failed[name] for name in algorithms]
        owner = np.repeat(np.arange(len(failed)), list(map(len, failed)))
        caveats = failure_remarks(algorithms, owner, np.concatenate(failed))
        where = " in this slice" if self._space.limits else ""
        for name in algorithms:
            runs = self._runs[name]
            if empty := int(((np.bincount(runs.run, minlength=len(runs)) == 0) & ~self._failed[name]).sum()):
                caveats.append(
                    f"{name}: {empty} of {count(len(runs), 'run')} without points{where}, attaining nothing."
                )
        if (common := self._common_budget(algorithms)) < np.inf:
            short = min(algorithms, key=self._budgets.__getitem__)
            caveats.append(f"The budget of {short} ends at time {number(common)}. Comparisons with it stop there.")
        if single := [name for name in algorithms if len(self._runs[name]) == 1]:
            caveats.append(f"There is only one run of {listing(single, quote=False)}, so all its levels coincide.")
        return tuple(caveats)


def eaf(
    fronts: pd.DataFrame,
    *,
    instance: str | None = None,
    objectives: Sequence[str] | None = None,
    maximize: tables.Maximize = None,
) -> EAF:
    """The empirical attainment function of every algorithm on one instance.

    A run attains a goal if one of its points is at least as good in every objective
    (Grunert da Fonseca, Fonseca and Hall, 2001). Row order and dominated points do not matter. A failed run attains
    nothing. Of a run with several generations, the last counts.

    instance: needed if the table has several.
    objectives: some of the numeric columns; by default all.
    maximize: True, the names of the maximised objectives, a flag for each, or a dict.

    >>> fronts = pd.DataFrame({"algorithm": "a", "instance": "i", "run": [1, 1, 2, 2],
    ...                        "f1": [1, 4, 2, 3], "f2": [4, 1, 3, 2]})
    >>> eaf(fronts).surface(100).values.tolist()
    [[2.0, 4.0], [4.0, 2.0]]
    >>> eaf(fronts).probability((2, 3))
    0.5
    """
    tables.require_keys(fronts, "read_fronts")
    instance, rows = tables.one_instance(fronts, instance)
    objectives = objectives_of(rows, objectives)
    rows = without_unmade(rows, objectives)
    space = Space(instance, objectives, directions_of(rows, objectives, maximize))
    points = space.flip(rows[list(objectives)].to_numpy(dtype=float, na_value=np.nan))
    algorithm, names = _codes(rows, "algorithm", sort=False)
    label, labels = _codes(rows, "run", sort=True)
    cells_of(pd.DataFrame({"algorithm": names}))  # Asks where two names may be one.
    # Runs are numbered by algorithm, then by label.
    place = algorithm * len(labels) + label
    present = np.bincount(place, minlength=len(names) * len(labels)) > 0
    run = (np.cumsum(present) - 1)[place]
    counted, failed = counted_rows(rows, run, objectives, points)
    counted, stage = last_stage(rows, run, algorithm, objectives, counted)
    by_algorithm, failures, first = {}, {}, 0
    for code, (name, made) in enumerate(zip(map(str, names), present.reshape(len(names), -1), strict=True)):
        own = (algorithm == code) & counted
        by_algorithm[name] = Runs.of(points.compress(own, axis=0), run[own] - first, labels[made].tolist())
        failures[name] = failed[first : first + made.sum()]
        first += made.sum()
    roster = tuple(by_algorithm) if rows is fronts else tuple(tables.names(fronts, "algorithm"))
    budgets = {}
    if set(objectives) == {"time", "best"} and not np.isnan(limits := stated_limits(rows)).any():
        budgets = dict(zip(by_algorithm, pd.Series(limits).groupby(algorithm).max().tolist(), strict=True))
    return EAF(replace(space, scope=(stage,) if stage else ()), by_algorithm, roster, failures, budgets)


def _codes(rows: pd.DataFrame, key: str, *, sort: bool) -> tuple[np.ndarray, pd.Index]:
    codes, labels = pd.factorize(rows[key], sort=sort)
    if (codes < 0).any():
        raise InputError(f"Row {rows.index[codes.argmin()]} has no {key}. Fill it in, or remove the row.")
    return codes, labels
