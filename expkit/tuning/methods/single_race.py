"""The method "race": one F-Race among given configurations, a full factorial design or a random sample."""

import itertools
import math
from collections.abc import Generator

import numpy as np

from expkit._core.arguments import one_of, whole
from expkit._core.errors import InputError
from expkit._core.text import count, listing
from expkit.tuning.methods.offspring import newcomers
from expkit.tuning.racing.capping import wants_capping
from expkit.tuning.racing.elimination_tests import Referee
from expkit.tuning.racing.live import live_race
from expkit.tuning.trials import Request, Search, Trials

_PILOT_RUNS = 5


def single_race(
    trials: Trials,
    design: str | None = None,
    candidates: int | None = None,
    test: str | None = None,
    alpha: float = 0.05,
    first_test: int = 5,
    each_test: int = 1,
    survivors: int = 1,
    capping: bool = False,
) -> Search:
    """F-Race (Birattari et al. 2002). See docs/racing.md for the options."""
    referee = referee_for(trials, test, alpha, first_test, each_test)
    capping, survivors = wants_capping(trials, capping), whole("survivors", survivors)
    usual = "initial" if len(trials.initial) > 1 and candidates is None else "random"
    design = one_of("design", usual if design is None else design, ("initial", "factorial", "random"))
    if design == "initial" and (len(trials.initial) < 2 or candidates is not None):
        raise InputError(
            "design='initial' races two or more different configurations in initial=, without candidates=."
        )
    if candidates is not None and whole("candidates", candidates, 2) > trials.budget:
        raise InputError(f"candidates= is {candidates:,}, but the budget covers only {count(trials.budget, 'run')}.")
    timed = yield from pilot(trials)
    size = candidates or max(trials.left // int(min(first_test + each_test, trials.most_blocks)), 2)
    if design == "random":
        field = timed + newcomers(trials, max(size - len(timed), 0), trials.cube.uniform)
    else:
        grid = _factorial(trials, max(size - len(trials.initial), 2)) if design == "factorial" else []
        field = list(dict.fromkeys(trials.initial + grid))
    finish = yield from live_race(trials, affordable(trials, field), referee, survivors=survivors, capping=capping)
    trials.elites = finish.survivors
    return finish.why


def referee_for(trials: Trials, test: str | None, alpha: float, first_test: int, each_test: int) -> Referee:
    """Runtimes are judged by their mean unless the user says otherwise, and other costs by rank."""
    usual = "friedman" if trials.goal.cutoff is None else "t"
    return Referee(usual if test is None else test, alpha, first_test, each_test)


def pilot(trials: Trials) -> Generator[list[Request], None, list[int]]:
    """The user's configurations. With a budget of time, also a few others, whose runs show how far it will go."""
    field = list(trials.initial)
    if trials.time_budget is not None:
        field += newcomers(trials, max(_PILOT_RUNS - len(field), 0), trials.cube.uniform)
        yield from trials.run((each, 0) for each in field[:_PILOT_RUNS])
    return field


def affordable(trials: Trials, field: list[int]) -> list[int]:
    """As many of the first candidates as can run on one block."""
    kept = field[: trials.left + sum(bool(trials.costs[each]) for each in field)]
    if lost := len(set(trials.initial) - set(kept)):
        trials.caveats.append(f"The budget left no run for {lost:,} of the initial configurations.")
    return kept


def _factorial(trials: Trials, most: int) -> list[int]:
    """A grid of at most `most` points: two levels of everything, then all categories, then more of the numbers."""
    cube = trials.cube
    counts, limits = [1] * cube.size, [int(each) or most for each in cube.cells]
    while growing := [j for j, n in enumerate(counts) if n < limits[j] and math.prod(counts) // n * (n + 1) <= most]:
        counts[min(growing, key=lambda j: (counts[j] > 1, not cube.categorical[j], counts[j]))] += 1
    axes = [(np.arange(n) + 0.5) / n for n in counts]
    for j in np.flatnonzero(cube.categorical):
        axes[j] = (np.sort(trials.rng.choice(limits[j], counts[j], replace=False)) + 0.5) / limits[j]
    wanted = np.where(cube.categorical | cube.ordinal, limits, np.minimum(limits, 2))
    if short := [name for name, n, least in zip(cube.names, counts, wanted, strict=True) if n < least]:
        trials.caveats.append(
            f"A grid of at most {count(most, 'point')} leaves out levels of {listing(short)}, or holds them constant. "
            "Raise candidates= and the budget, or use design='random'."
        )
    points, allowed = cube.snap(np.array(list(itertools.product(*axes))))
    if not allowed.any():
        raise InputError("Every point of the factorial design is forbidden. Use design='random'.")
    return trials.add(points[allowed])
