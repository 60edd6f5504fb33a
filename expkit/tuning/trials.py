"""What every tuning method works on: the configurations tried, their costs by block, and what is left to spend.

A method is a generator. It yields the runs that it wants (`yield from trials.run(...)`), finds their costs here when it
is resumed, and returns why it stopped. It never calls a target, so the same code serves ask/tell, workers and logs.
"""

import math
from collections.abc import Generator, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from expkit.tuning.goals import Goal
from expkit.tuning.space.encoding import Cube

# What a method may plan for while nothing shows how far a budget of time will go.
_UNTIMED_RUNS = 100


class Request(NamedTuple):
    configuration: int
    block: int
    # Below the goal's cutoff if the run is capped.
    cutoff: float | None = None


Runs = Generator[list[Request], None, None]
Search = Generator[list[Request], None, str]


class Trials:
    """Configurations and blocks are numbered from 0. A block is an instance with a seed."""

    def __init__(
        self,
        cube: Cube,
        goal: Goal,
        instances: Sequence[str],
        budget: int,
        rng: np.random.Generator,
        *,
        deterministic: bool = False,
        time_budget: float | None = None,
    ) -> None:
        # The user may narrow `cube` between batches, so a method looks it up each time. Coordinates never change.
        self.cube, self.goal, self.instances, self.rng = cube, goal, list(instances), rng
        self.budget, self.time_budget = budget, time_budget
        self.most_blocks: float = len(instances) if deterministic else math.inf
        self.configurations: list[dict[str, Any]] = []
        self.points: list[np.ndarray] = []
        # The user's own configurations, which a method tries first.
        self.initial: list[int] = []
        # For each configuration, by block. Smaller is better, and a failed run is infinite.
        self.costs: list[dict[int, float]] = []
        self.times: list[dict[int, float]] = []
        # The runs that a cutoff ended, as (configuration, block).
        self.censored: set[tuple[int, int]] = set()
        self.used, self.used_time = 0, 0.0
        # A method keeps these up to date before it yields, since the budget may end at any run.
        self.elites: list[int] = []
        self.iteration = 1
        self.races: list[Any] = []
        self.caveats: list[str] = []
        self._numbers: dict[tuple[tuple[str, Any], ...], int] = {}

    @property
    def left(self) -> int:
        """The runs that remain; with a budget of time, an estimate from the runs so far."""
        runs = self.budget - self.used
        if self.time_budget is None:
            return runs
        if not (each := self.used_time / self.used if self.used else self.goal.cutoff):
            return min(runs, _UNTIMED_RUNS)
        # A run starts only while its whole cutoff is covered, so the last of the time cannot be planned with.
        spare = self.time_budget - self.used_time - max((self.goal.cutoff or 0) - each, 0)
        return max(min(runs, int(spare / each)), 0)

    def add(self, points: np.ndarray) -> list[int]:
        """The number of each snapped point. One that was added before keeps its number."""
        return [self.number(*each) for each in zip(self.cube.decode(points), points, strict=True)]

    def number(self, configuration: dict[str, Any], point: np.ndarray) -> int:
        number = self._numbers.setdefault(tuple(sorted(configuration.items())), len(self.configurations))
        if number == len(self.configurations):
            self.configurations.append(configuration)
            self.points.append(point.copy())
            self.costs.append({})
            self.times.append({})
        return number

    def run(self, requests: Iterable[Request | tuple[int, int]]) -> Runs:
        """Afterwards each has a cost. What was run before is free; if the budget ends, the method is not resumed."""
        wanted = {each[:2]: Request(*each) for each in requests if each[1] not in self.costs[each[0]]}
        if wanted:
            yield list(wanted.values())

    def affordable(self, configurations: Sequence[int], blocks: Sequence[int], runs: float) -> dict[int, int]:
        """The first of these distinct blocks that so many `runs` complete for all, each with the runs that it takes."""
        needs = [sum(block not in self.costs[each] for each in configurations) for block in blocks]
        return dict(zip(blocks, needs[: np.searchsorted(np.cumsum(needs), runs, side="right")], strict=False))

    def block(self, block: int) -> tuple[str, int]:
        """Its instance and run. An instance is repeated only when none is left."""
        return self.instances[block % len(self.instances)], block // len(self.instances) + 1

    def matrix(self, configurations: Sequence[int], blocks: Sequence[int]) -> np.ndarray:
        """Costs, with a row for each block and NaN where there was no run."""
        rows = [[self.costs[each].get(block, math.nan) for each in configurations] for block in blocks]
        return np.array(rows, dtype=float).reshape(len(blocks), len(configurations))

    def record(self, request: Request, run: dict[str, Any]) -> None:
        configuration, block, _ = request
        self.costs[configuration][block] = self.goal.cost(run)
        self.times[configuration][block] = time = self.goal.time(run)
        if self.goal.is_cut(run):
            self.censored.add((configuration, block))
        self.used += 1
        self.used_time += time + self.goal.overrun(run)


def name_of(configuration: int) -> str:
    return f"c{configuration + 1}"
