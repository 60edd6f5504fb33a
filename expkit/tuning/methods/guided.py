"""The default method: a race whose entrants a model proposes.

Rounds of newcomers run beside the elites, each round on fresh blocks, and the model learns from every run. A last race
decides among the best by their own runs, so that a wrong model costs runs, but does not choose the winner alone.
"""

import math
from collections.abc import Generator

import numpy as np

from expkit.tuning.methods import entrants
from expkit.tuning.racing.capping import wants_capping
from expkit.tuning.racing.elimination_tests import Referee
from expkit.tuning.racing.frace import Course, block_name, few_left
from expkit.tuning.surrogates.cost_model import Beliefs
from expkit.tuning.trials import Request, Runs, Search, Trials, name_of

# Shares of the budget.
_START, _ROUND, _FINAL = 0.15, 0.05, 0.15
# Each block's level costs one run's worth of knowledge, while more blocks cover the instances better.
_BLOCK_SIZE = 12
_ELITES, _PARENTS, _FINALISTS = 3, 8, 8
# A newcomer is stopped at this many times the time of the slowest elite.
_SLACK = 3


def search(trials: Trials, test: str = "friedman", alpha: float = 0.05, capping: bool | None = None) -> Search:
    # Unasked, only where the time that it saves buys more runs.
    capping = wants_capping(trials, capping) and (capping is not None or trials.time_budget is not None)
    return _Guided(trials, Referee(test, alpha), capping).search()


class _Guided:
    def __init__(self, trials: Trials, referee: Referee, capping: bool) -> None:
        self.trials, self.referee, self.capping = trials, referee, capping
        self.beliefs = Beliefs(trials, by_ranks=referee.by_rank)
        self.blocks_used = 0

    @property
    def budget(self) -> int:
        """In runs; under a budget of time, an estimate that grows as the configurations get faster."""
        return self.trials.used + self.trials.left

    @property
    def repeats(self) -> int:
        """A newcomer's runs. A larger budget buys both more newcomers and more runs of each."""
        return int(min(max(round(math.sqrt(self.budget / 250)), 1), self.trials.most_blocks))

    def search(self) -> Search:
        trials = self.trials
        size = max(round(_START * self.budget / self.repeats), min(trials.cube.size + 4, self.budget // 2), 2)
        yield from self._round([*trials.initial, *trials.add(trials.cube.sobol(size, trials.rng))], [])
        if len(trials.configurations) == 1 and set(trials.add(trials.cube.uniform(1000, trials.rng))) == {0}:
            return "no second configuration was found in the space"
        while True:
            reserve = min(_FINAL * self.budget, _FINALISTS * (trials.most_blocks - 1))
            while (spare := trials.left - reserve) >= 1 and (newcomers := self._newcomers(spare)):
                yield from self._round(newcomers, self.beliefs.ranking[: self._elites()])
            used = trials.used
            why = yield from self._final()
            if trials.left >= 1 and not self._open(1):
                return "every configuration has run on every instance"
            if trials.left < _ROUND * self.budget or trials.used == used:
                return why

    def _elites(self) -> int:
        return min(_ELITES, max(round(_ROUND * self.budget / 8), 1))

    def _newcomers(self, most_runs: float) -> list[int]:
        trials = self.trials
        runs = min(max(_ROUND * self.budget, _BLOCK_SIZE / 2), most_runs)
        wanted = math.ceil(runs * (1 - self._elites() / _BLOCK_SIZE) / self.repeats)
        points = entrants.newcomers(trials.cube, self.beliefs.model, self._best(), wanted, trials.rng)
        numbers = list(dict.fromkeys(trials.add(points)))
        # One that is known runs again: in a small space, all soon are.
        return [each for each in numbers if len(trials.costs[each]) < trials.most_blocks] or self._open(wanted)

    def _open(self, wanted: int) -> list[int]:
        """Configurations from anywhere that have a block left to run on."""
        trials = self.trials
        anywhere = dict.fromkeys(trials.add(trials.cube.uniform(50 * wanted + 200, trials.rng)))
        return [each for each in anywhere if len(trials.costs[each]) < trials.most_blocks][:wanted]

    def _best(self) -> np.ndarray:
        return np.array([self.trials.points[each] for each in self.beliefs.ranking[:_PARENTS]])

    def _round(self, newcomers: list[int], elites: list[int]) -> Runs:
        """Elites run on every block of the round, and newcomers on overlapping stretches of them."""
        trials, repeats = self.trials, self.repeats
        newcomers = [each for each in dict.fromkeys(newcomers) if each not in elites]
        size = max(round(len(newcomers) * repeats / (_BLOCK_SIZE - len(elites))), repeats)
        blocks = [self._fresh_block() for _ in range(int(min(size, trials.most_blocks)))]
        requests = [Request(each, block) for block in blocks for each in elites]
        if self.capping:
            yield from trials.run(requests)
        for each, first in zip(newcomers, trials.rng.permutation(len(newcomers)), strict=True):
            own = [block for block in np.roll(blocks, -first).tolist() if block not in trials.costs[each]]
            requests += [
                Request(each, block, self._cap(elites, block)) for block in own[:repeats] or self._unseen(each)
            ]
        yield from trials.run(requests)
        self.beliefs.update()
        # One that has been an elite has shown more than luck.
        ranking = self.beliefs.ranking[:_FINALISTS]
        proven = [each for each in ranking if len(trials.costs[each]) >= min(repeats + 1, trials.most_blocks)]
        trials.elites = (proven or ranking)[:_ELITES]
        trials.iteration += 1

    def _fresh_block(self) -> int:
        self.blocks_used += 1
        return int((self.blocks_used - 1) % self.trials.most_blocks)

    def _unseen(self, configuration: int) -> list[int]:
        """A block for one that has run on all of the round's, which come again if the target is deterministic."""
        blocks = range(int(min(self.trials.most_blocks, self.blocks_used)))
        return [each for each in blocks if each not in self.trials.costs[configuration]][:1]

    def _cap(self, elites: list[int], block: int) -> float | None:
        trials = self.trials
        if not (self.capping and elites and trials.goal.cutoff):
            return None
        return min(_SLACK * max(trials.times[each][block] for each in elites), trials.goal.cutoff) or None

    def _final(self) -> Generator[list[Request], None, str]:
        trials, referee = self.trials, self.referee
        size = min(max(trials.left // (3 * referee.first_test), 2), _FINALISTS)
        predicted = trials.add(entrants.optimum(trials.cube, self.beliefs.model, self._best(), trials.rng))
        given = [each for each in self.beliefs.ranking if each in trials.initial][: size > 2]
        field = list(dict.fromkeys([*trials.elites[:1], *predicted, *given, *self.beliefs.ranking]))[:size]
        course = Course([name_of(each) for each in field], referee)
        why = None
        while why is None:
            alive = [field[each] for each in course.alive]
            done = len(course.steps)
            ahead = min(referee.next_test(done), trials.most_blocks) - done
            blocks = trials.affordable(alive, [self._fresh_block() for _ in range(int(ahead))], trials.left)
            yield from trials.run((each, block) for block in blocks for each in alive)
            for block, runs in blocks.items():
                course.advance(block_name(*trials.block(block)), trials.matrix(alive, [block])[0], runs)
            if course.is_decided(1):
                why = few_left(1)
            elif not blocks:
                why = "the budget allows no further block" if ahead else "every instance has been used"
        if course.steps:
            self.beliefs.update()
            places = {each: place for place, each in enumerate(self.beliefs.ranking)}
            order = sorted(course.alive.tolist(), key=lambda each: places.get(field[each], math.inf))
            trials.races.append(course.result(why, trials.goal.sign, order=order))
            trials.elites = [field[each] for each in order]
            trials.iteration += 1
        return f"{why} in the last race" if len(course.alive) == 1 else why
