"""REVAC, relevance estimation and value calibration (Nannen and Eiben 2007).

Each parameter's next value is drawn from a smoothed density of its values in the better configurations.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from expkit._core.arguments import whole
from expkit._core.errors import InputError
from expkit._core.text import count, listing
from expkit.tuning._cost_scale import standing
from expkit.tuning.space.encoding import MOST_ROUNDS
from expkit.tuning.trials import NO_NEW_POINT, Asking, Search, Trials

_FINAL_SHARE = 0.1
# So many generations without a new configuration end the search.
_MOST_IDLE_GENERATIONS = 10


class Sizes(NamedTuple):
    population: int
    parents: int
    width: int


def sizes_for(configurations: int, population: int | None, parents: int | None, width: int | None) -> Sizes:
    """The book's 100, 50 and 5 for 1,000 configurations, and in proportion for fewer."""
    usual = max(min(configurations // 10, 100), min(configurations // 3, 20), 4)
    population = usual if population is None else whole("population", population, 2)
    parents = max(population // 2, 2) if parents is None else whole("parents", parents, 2)
    width = min(max(parents // 10, 2), parents) if width is None else whole("width", width)
    if not width <= parents <= population:
        raise InputError(f"REVAC needs width ≤ parents ≤ population, but they are {width}, {parents} and {population}.")
    return Sizes(population, parents, width)


def mirrored(values: np.ndarray, width: int) -> np.ndarray:
    """Each column sorted, with `width` more neighbours beyond 0 and beyond 1."""
    ordered = np.sort(values, axis=0)
    return np.concatenate([-ordered[:width][::-1], ordered, 2 - ordered[::-1][:width]])


def children(parents: np.ndarray, width: int, size: int, rng: np.random.Generator) -> np.ndarray:
    """Each coordinate is uniform between the neighbours, `width` places away, of one parent's. All lie in [0, 1]."""
    line = mirrored(parents, width)
    columns = np.arange(parents.shape[1])
    places = rng.integers(len(parents), size=(size, len(columns)))
    return 1 - np.abs(1 - np.abs(rng.uniform(line[places, columns], line[places + 2 * width, columns])))


def revac(
    trials: Trials,
    *,
    population: int | None = None,
    parents: int | None = None,
    width: int | None = None,
    repeats: int | None = None,
    batch: int = 1,
) -> Search:
    """The options are listed in docs/model-based-tuning.md."""
    cube = trials.cube
    batch = whole("batch", batch)
    if others := [name for name, each in zip(cube.names, cube.categorical | cube.ordinal, strict=True) if each]:
        raise InputError(
            f"REVAC tunes only real and integer parameters, not {listing(others)}. Fix each to one level, or choose "
            "another method, such as 'spo'."
        )
    planned = yield from trials.plan()
    repeats = min(max(math.isqrt(planned) // 10, 1), 10) if repeats is None else whole("repeats", repeats)
    repeats = int(min(repeats, trials.most_blocks))
    sizes = sizes_for(planned // repeats, population, parents, width)
    final = int(planned * _FINAL_SHARE) if repeats < trials.most_blocks else 0
    if repeats < len(trials.instances):
        trials.caveats.append(
            f"The search saw {repeats} of the {count(len(trials.instances), 'instance')}, and only the finalists ran "
            "on more. repeats= raises that."
        )
    if parents is not None or width is not None:
        trials.caveats.append(f"For its relevance, call entropy with parents={sizes.parents}, width={sizes.width}.")
    return (yield from _evolve(trials, sizes, repeats, batch, final))


def _evolve(trials: Trials, sizes: Sizes, repeats: int, batch: int, final: int) -> Search:
    """Each `batch` of children replaces the oldest members, until only the `final` runs are left."""
    cube = trials.cube
    rng = trials.rng
    standings: dict[int, tuple[float, float]] = {}

    def evaluate(numbers: list[int]) -> Asking[None]:
        yield from trials.run((each, block) for each in numbers for block in range(repeats))
        standings.update({each: standing(trials.costs[each].values()) for each in numbers})
        trials.elites = [min([*trials.elites, *numbers], key=standings.__getitem__)]

    # Genes are coordinates before rounding, since ties among whole numbers would leave no room between neighbours.
    members = list(range(len(trials.points)))
    genes = np.array(trials.points).reshape(-1, cube.size)
    missing = max(min(sizes.population, trials.budget + 1) - len(members), 0)
    drawn, numbers = _allowed(trials, missing, lambda size: rng.random((size, cube.size)))
    genes = np.concatenate([np.where(np.isnan(genes), rng.random(genes.shape), genes), drawn])
    members += numbers
    yield from evaluate(members)
    born = idle = 0
    while trials.left >= final + repeats and idle < _MOST_IDLE_GENERATIONS * sizes.population:
        trials.iteration = 2 + born // sizes.population
        used = trials.used
        cube = trials.cube
        best = sorted(range(len(members)), key=lambda place: standings[members[place]])[: sizes.parents]
        with np.errstate(all="ignore"):
            shares = (genes[best] - cube.low) / (cube.high - cube.low)
        # A value outside a narrowed region says nothing about the inside.
        shares = np.where((shares >= 0) & (shares <= 1), shares, rng.random(shares.shape))
        size = min(batch, sizes.population, (trials.left - final) // repeats)
        drawn, numbers = _allowed(trials, size, partial(children, shares, sizes.width, rng=rng))
        yield from evaluate(numbers)
        genes = np.concatenate([genes, drawn])[-sizes.population :]
        members = [*members, *numbers][-sizes.population :]
        born += size
        idle = idle + size if trials.used == used else 0
    trials.iteration += 1
    yield from _successive_halving(
        trials, sorted(standings, key=standings.__getitem__), repeats, min(final, trials.left)
    )
    return NO_NEW_POINT if idle else "the budget allows no further round"


def _allowed(trials: Trials, size: int, propose: Callable[[int], np.ndarray]) -> tuple[np.ndarray, list[int]]:
    """Genes and their configurations, from proposals that are shares of the region. Forbidden ones are redrawn."""
    cube = trials.cube
    genes = points = np.empty((0, cube.size))
    for attempt in range(MOST_ROUNDS):
        if missing := size - len(genes):
            drawn = cube.scaled(propose(missing * (1 + attempt)))
            snapped, allowed = cube.snap(drawn)
            genes = np.concatenate([genes, drawn[allowed][:missing]])
            points = np.concatenate([points, snapped[allowed][:missing]])
    if missing := size - len(genes):
        drawn = cube.uniform(missing, trials.rng)
        genes = np.concatenate([genes, np.nan_to_num(drawn, nan=0.5)])
        points = np.concatenate([points, drawn])
    return genes, trials.add(points)


def _successive_halving(trials: Trials, ranking: list[int], blocks: int, runs: int) -> Asking[None]:
    """The best of many short trials was lucky. So the leaders run on, and the worse half leaves after each round."""
    alive = ranking[: max(math.isqrt(runs), 2)]
    end = trials.used + runs
    while len(alive) > 1:
        more = (end - trials.used) // math.ceil(math.log2(len(alive))) // len(alive)
        blocks = int(min(blocks + more, trials.most_blocks))
        yield from trials.run_grid(alive, range(blocks))
        trials.elites = sorted(alive, key=lambda each: standing(trials.costs[each].values()))
        alive = trials.elites[: math.ceil(len(alive) / 2)]
