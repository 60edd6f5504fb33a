"""How the variants of SPO share runs between the incumbent and its challengers."""

import math
from collections.abc import Iterator, Sequence
from itertools import count, islice

import numpy as np

from expkit.tuning.evidence import standing
from expkit.tuning.trials import Runs, Trials


class Intensifier:
    """`runs` is what a new point gets in 0.3 and 0.4. An incumbent's blocks are always the first ones."""

    def __init__(self, trials: Trials, statistic: str, runs: int, most: int | None, design: Sequence[int]) -> None:
        self._trials, self._statistic, self.runs, self._most = trials, statistic, runs, most
        self._first_runs = runs
        trials.elites = [min(design, key=lambda each: standing(trials.costs[each].values(), statistic))]
        self._former = {self.incumbent}

    @property
    def incumbent(self) -> int:
        return self._trials.elites[0]

    @property
    def most(self) -> int:
        trials = self._trials
        usual = max(math.isqrt(trials.used + trials.left), self._first_runs)
        return int(min(self._most or usual, trials.most_blocks))

    def challenge(self, challenger: int) -> Runs:
        """SPO+: the challenger runs in doubling batches, until it falls behind or has caught up."""
        trials, incumbent = self._trials, self.incumbent
        own, theirs = trials.costs[challenger], trials.costs[incumbent]
        batch = bonus = 1
        if len(own) == len(theirs):
            yield from trials.run(self._more(incumbent, min(1, self.most - len(theirs))))
            bonus = 0
        # In a fixed order, each incumbent would be luckier on the first block than the last, and none could follow.
        blocks = iter(trials.rng.permutation([block for block in theirs if block not in own]).tolist())
        yield from trials.run((challenger, block) for block in islice(blocks, 1))
        while self._lead(challenger) >= (0, 0):
            if len(own) >= len(theirs):
                trials.elites = [challenger]
                return
            batch = min(2 * batch, len(theirs) - len(own))
            bonus += batch
            yield from trials.run((challenger, block) for block in islice(blocks, batch))
        yield from trials.run(self._more(incumbent, min(bonus, self.most - len(theirs))))

    def repeat(self, points: Sequence[int], doubling: bool) -> Runs:
        """SPO 0.3, which is `doubling`, and 0.4: all get their runs at once, and the best of all points leads."""
        trials, costs = self._trials, self._trials.costs
        wanted = [run for each in points for run in self._more(each, self.runs - len(costs[each]))]
        extra = math.ceil(self.runs / 2) if doubling else self.runs - len(costs[self.incumbent])
        yield from trials.run([*wanted, *self._more(self.incumbent, extra)])
        leads = {each: self._lead(each) for each in range(len(costs)) if costs[each]}
        greatest = max(leads.values())
        trials.elites = [int(trials.rng.choice([each for each, lead in leads.items() if lead == greatest]))]
        if self.incumbent in self._former:
            self.runs = max(min(2 * self.runs if doubling else self.runs + 1, self.most), self.runs)
        self._former.add(self.incumbent)

    def revisit(self, points: Sequence[int]) -> Runs:
        """0.3 and 0.4 once no point is new: old ones get more runs, so that a lucky one does not stay the answer."""
        self.runs = max(self.runs, 1 + min((len(self._trials.costs[each]) for each in points), default=0))
        yield from self.repeat(points, doubling=False)

    def old_points(self, numbers: np.ndarray, costs: np.ndarray, size: int) -> list[int]:
        """Some of those that may still run, with chances in proportion to 1 / cost, or else to 1 / rank."""
        trials, most = self._trials, self.most
        is_open = np.array([each != self.incumbent and len(trials.costs[each]) < most for each in numbers])
        inverse_chances = costs if costs.min() > 0 else costs.argsort(kind="stable").argsort() + 1.0
        # The first to ring of exponential clocks are a weighted draw without replacement.
        order = np.argsort(trials.rng.exponential(size=len(costs)) * inverse_chances)
        return numbers[order[is_open[order]][:size]].tolist()

    def _more(self, configuration: int, runs: int) -> Iterator[tuple[int, int]]:
        trials = self._trials
        blocks = islice(count(len(trials.costs[configuration])), max(runs, 0))
        return ((configuration, block) for block in blocks if block < trials.most_blocks)

    def _lead(self, challenger: int) -> tuple[float, float]:
        """How far it is ahead of the incumbent: over all their runs, or with several instances on common blocks."""
        own, theirs = self._trials.costs[challenger], self._trials.costs[self.incumbent]
        if len(self._trials.instances) > 1:
            common = own.keys() & theirs.keys()
            own, theirs = ({block: costs[block] for block in common} for costs in (own, theirs))
        behind, ahead = (standing(costs.values(), self._statistic) for costs in (theirs, own))
        return behind[0] - ahead[0], behind[1] - ahead[1]
