"""The state of a race, which takes a block at a time. Live and replayed races share it, and so they agree."""

from collections.abc import Sequence

import numpy as np

from expkit._core.tables import UNNAMED
from expkit._stats.ranks import ranked
from expkit.tuning.racing.elimination_tests import Referee, Verdict
from expkit.tuning.racing.result import Race, Step


class Course:
    """Candidates are places in `names`. `costs` has a row for each block so far and a column for each of `alive`."""

    def __init__(self, names: Sequence[str], referee: Referee) -> None:
        self.names, self.referee = names, referee
        self.alive = np.arange(len(names))
        self.costs = np.empty((0, len(names)))
        self.steps: list[Step] = []
        self.runs = 0
        self._ranks = self.costs if referee.by_rank else None
        self._absent: list[tuple[int, str]] = []

    def advance(self, block: str, costs: np.ndarray, runs: int, protected: np.ndarray | None = None) -> Verdict:
        """Take the living candidates' costs on a block, which took `runs` runs, and drop those that a test rejects."""
        self.costs, self.runs = np.concatenate([self.costs, costs[None]]), self.runs + runs
        if self._ranks is not None:
            self._ranks = np.concatenate([self._ranks, ranked(costs[None])])
        verdict = self.referee.judge(self.costs, self._ranks)
        if protected is not None:
            verdict = verdict._replace(worse=verdict.worse & ~protected)
        self.steps.append(Step(block, self.alive, verdict, self.runs, {}))
        self._keep(~verdict.worse)
        return verdict

    def dismiss(self, reasons: dict[int, str]) -> None:
        """Drop candidates without a test, as of the last step."""
        if not reasons:
            return
        if self.steps:
            last = self.steps[-1]
            last.others.update(reasons)
            last.verdict.worse[np.isin(last.alive, list(reasons))] = True
        else:
            self._absent += reasons.items()
        self._keep(~np.isin(self.alive, list(reasons)))

    def order(self) -> list[int]:
        """The living, the best first."""
        last = self.steps[-1].verdict
        verdict = self.referee.standings(self.costs, self._ranks) if last.worse.any() else last
        return self.alive[verdict.order].tolist()

    def is_decided(self, survivors: int) -> bool:
        return len(self.alive) <= survivors and len(self.steps) >= self.referee.first_test

    def result(self, why: str, sign: int, caveats: Sequence[str] = (), order: Sequence[int] = ()) -> Race:
        survivors = tuple(self.names[each] for each in order or self.order())
        return Race(
            survivors,
            why,
            self.names,
            tuple(self.steps),
            self.referee,
            sign,
            tuple(caveats),
            tuple(self._absent),
        )

    def _keep(self, kept: np.ndarray) -> None:
        if not kept.all():
            self.alive, self.costs = self.alive[kept], self.costs[:, kept]
            self._ranks = None if self._ranks is None else ranked(self.costs)


def few_left(alive: int) -> str:
    return "one candidate is left" if alive == 1 else f"only {alive:,} candidates are left"


def block_name(instance: object, run: object) -> str:
    if instance == UNNAMED:
        return f"run {run}"
    return str(instance) if run == 1 else f"{instance}, run {run}"
