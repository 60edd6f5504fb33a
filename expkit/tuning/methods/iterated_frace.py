"""The method "iterated": race, draw new candidates around the survivors, and race again."""

import itertools
import math

from expkit._core.arguments import flag, whole
from expkit._core.text import count
from expkit.tuning.methods.offspring import Lineage, newcomers
from expkit.tuning.methods.single_race import affordable, pilot, referee_for
from expkit.tuning.racing.capping import wants_capping, was_capped
from expkit.tuning.racing.elimination_tests import Referee
from expkit.tuning.racing.live import block_order, live_race
from expkit.tuning.trials import Runs, Search, Trials

_MOST_CANDIDATES = 1024
_PATIENCE = 2


def iterated_race(
    trials: Trials,
    test: str | None = None,
    alpha: float = 0.05,
    first_test: int = 5,
    each_test: int = 1,
    elitist: bool = True,
    soft_restart: bool = True,
    capping: bool | None = None,
    iterations: int | None = None,
    survivors: int | None = None,
) -> Search:
    """Iterated F-Race (Birattari et al. 2010; López-Ibáñez et al. 2016). See docs/racing.md for the options."""
    referee, capping = referee_for(trials, test, alpha, first_test, each_test), wants_capping(trials, capping)
    elitist, soft_restart = flag("elitist", elitist), flag("soft_restart", soft_restart)
    usual = 2 + int(math.log2(trials.cube.size))
    planned = usual if iterations is None else whole("iterations", iterations)
    survivors = usual if survivors is None else whole("survivors", survivors)
    lineage = Lineage(trials, elitist=elitist, soft_restart=soft_restart)
    first = yield from pilot(trials)
    elites: list[int] = []
    why, is_exhausted = f"{count(planned, 'iteration')} and a final race were asked for", False
    for iteration in itertools.count(1) if iterations is None else range(1, planned + 1):
        protected = elites if elitist else []
        # A share that cannot pay for a real contest is merged with the next.
        for shares in range(max(min(planned - iteration + 1, trials.left), 1), 0, -1):
            budget = trials.left // shares
            if (size := _field_size(trials, referee, protected, budget, iteration)) > survivors:
                break
        if iteration == 1:
            field = first + newcomers(trials, max(max(size, 2) - len(first), 0), trials.cube.sobol)
            field = affordable(trials, field)
        elif size <= len(elites):
            why = "the rest of the budget does not cover another race"
            break
        elif elites:
            field = elites + lineage.children(elites, size - len(elites), (iteration - 1) / (iteration - 1 + shares))
        else:
            field = newcomers(trials, size, trials.cube.sobol)
        if is_exhausted := len(field) == len(elites):
            why = "no new configuration could be drawn"
            break
        trials.iteration = iteration
        finish = yield from live_race(
            trials,
            field,
            referee,
            blocks=block_order(trials, elites, elitist=elitist),
            elites=protected,
            budget=budget,
            survivors=survivors,
            patience=_PATIENCE if elitist else math.inf,
            capping=capping,
            margin=0,  # Unlike a single race, a search can replace a good candidate that it loses.
        )
        working = [each for each in finish.survivors if any(map(math.isfinite, trials.costs[each].values()))]
        trials.elites = elites = working[:survivors] or elites
    yield from _final_race(trials, referee, elites, capping, with_losers=is_exhausted)
    return why if trials.used < trials.budget else f"the budget of {count(trials.budget, 'run')} is spent"


def _field_size(trials: Trials, referee: Referee, elites: list[int], budget: int, iteration: int) -> int:
    """How many can run up to the first few tests, and on all of the elites' blocks and one more."""
    known = [len(trials.costs[each]) for each in elites]
    blocks = max(referee.first_test + referee.each_test * min(iteration, 5), max(known, default=0) + 1)
    return min(int((budget + sum(known)) // min(blocks, trials.most_blocks)), _MOST_CANDIDATES)


def _final_race(trials: Trials, referee: Referee, elites: list[int], capping: bool, *, with_losers: bool) -> Runs:
    """Spend what is left on telling the elites apart. Where the space has run out, the losers get another chance."""
    seen = {block for each in elites for block in trials.costs[each]}
    fresh = len(seen) < trials.most_blocks
    field, room = [], trials.left
    losers = [each for each in range(len(trials.costs)) if each not in elites] if with_losers and elites else []
    for each in elites + sorted(losers, key=lambda each: -len(trials.costs[each])):
        needs = len(seen - trials.costs[each].keys()) + fresh
        if needs <= room and not any(was_capped(trials, each, block) for block in trials.costs[each]):
            field.append(each)
            room -= needs
    if len(field) > 1 and field[0] == elites[0] and room < trials.left:
        trials.iteration += 1
        protected = [each for each in elites if each in field]
        finish = yield from live_race(trials, field, referee, elites=protected, capping=capping)
        trials.elites = finish.survivors[: len(elites)] or elites
