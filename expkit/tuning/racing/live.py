"""A race that makes its own runs. A method calls it with `yield from`."""

import itertools
import math
from collections.abc import Generator, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from expkit._core.text import count
from expkit.tuning.racing.capping import Pace
from expkit.tuning.racing.elimination_tests import Referee
from expkit.tuning.racing.frace import Course, block_name, few_left
from expkit.tuning.trials import Request, Trials, name_of


class Finish(NamedTuple):
    # The best first. Empty if not one block was affordable.
    survivors: list[int]
    why: str


def block_order(trials: Trials, elites: Sequence[int] = (), *, elitist: bool = True) -> Iterator[int]:
    """One new block, the elites' blocks shuffled, then new ones. Without elitism, old ones only when no new is left."""
    old = sorted({block for each in elites for block in trials.costs[each]})
    known = set(old)
    unseen = (
        itertools.count() if elitist or trials.most_blocks < math.inf else itertools.count(max(old, default=-1) + 1)
    )
    new = (each for each in itertools.takewhile(lambda block: block < trials.most_blocks, unseen) if each not in known)
    shuffled = trials.rng.permutation(old).tolist()
    return itertools.chain(itertools.islice(new, 1), shuffled, new) if elitist else itertools.chain(new, shuffled)


def live_race(
    trials: Trials,
    candidates: Sequence[int],
    referee: Referee,
    *,
    blocks: Iterable[int] | None = None,
    elites: Sequence[int] = (),
    budget: float = math.inf,
    survivors: int = 1,
    patience: float = math.inf,
    capping: bool = False,
    margin: float = 1,
) -> Generator[list[Request], None, Finish]:
    """Race distinct configurations, and keep `trials.races` and `trials.elites` up to date.

    elites: candidates that cannot leave before the race has passed every block that they have run on.
    budget: the runs after which it stops, though not before the first test or while an elite is protected.
    patience: stop after so many tests in a row that drop nobody, once no elite is protected.
    capping, margin: hold challengers to the `Pace` of the protected elites, or else of the best `survivors`.
    """
    course = Course([name_of(each) for each in candidates], referee)
    ahead = iter(block_order(trials, elites) if blocks is None else blocks)
    numbers, start, place = np.array(candidates), trials.used, len(trials.races)
    pending = {each: set(trials.costs[each]) for each in elites if trials.costs[each]}
    # The incumbents stand until the race knows as much as they rest on.
    enough = min(len(trials.costs[trials.elites[0]]), referee.first_test) if trials.elites else 0
    raced: list[int] = []
    idle, why = 0, ""

    def standing() -> list[int]:
        return sorted(course.order(), key=lambda each: -len(pending.get(candidates[each], ())))

    def publish(why: str) -> None:
        trials.races[place:] = [course.result(why, trials.goal.sign, order=standing())]

    while not why:
        alive = numbers[course.alive].tolist()
        stretch = list(itertools.islice(ahead, 1 if capping else referee.next_test(len(raced)) - len(raced)))
        may_stop = not pending and len(raced) >= referee.first_test
        room = min(trials.left, budget - (trials.used - start)) if may_stop else trials.left
        affordable = trials.affordable(alive, stretch, max(room, 0))
        if not stretch:
            why = "every instance has been run"
        elif len(affordable) < len(stretch):
            why = f"{'its share of ' * (room < trials.left)}the budget does not cover another block"
        leaders = list(pending) or (numbers[course.order()[:survivors]].tolist() if raced else [])
        challengers = [each for each in alive if each not in leaders] if capping and leaders else []
        yield from trials.run((each, block) for block in affordable for each in alive if each not in challengers)
        pace = Pace(trials, leaders, [*raced, *affordable], margin)
        if challengers and affordable:
            yield from trials.run(pace.requests(challengers))
        for block, runs in affordable.items():
            raced.append(block)
            pending = {each: rest for each, own in pending.items() if (rest := own - {block})}
            protected = np.array([each in pending for each in alive])
            verdict = course.advance(
                block_name(*trials.block(block)), trials.matrix(alive, [block])[0], runs, protected
            )
            if challengers:
                slow = pace.laggards(challengers)
                slow.pop(alive[verdict.best], None)  # The test may have dropped all others.
                places = zip(course.steps[-1].alive.tolist(), alive, strict=True)
                course.dismiss({at: slow[each] for at, each in places if each in slow})
            idle = 0 if pending or len(course.alive) < len(alive) else idle + (verdict.test != "none")
        if not raced:
            return Finish([], why)
        if not pending and course.is_decided(survivors):
            why = few_left(len(course.alive))
        elif idle >= patience:
            why = f"{count(idle, 'test')} in a row dropped nobody"
        publish(why or "no further block was completed")
        if not pending and len(raced) >= enough:
            trials.elites = numbers[standing()[:survivors]].tolist()
    return Finish(numbers[standing()].tolist(), why)
