"""The ant colony system for the symmetric TSP (Dorigo and Gambardella, 1997), without local search."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from expkit._core.arguments import Seed, finite, one_of, whole
from expkit.solvers.instances import between
from expkit.solvers.tours import SymmetricTSP, Tour, cost_matrix, tour_of

Construction = Literal["parallel", "sequential"]
Placement = Literal["random", "same"]
Update = Literal["best-so-far", "iteration-best"]


@dataclass(frozen=True, eq=False)
class AntTour(Tour):
    """The best tour of a run, and what the run took."""

    steps: int  # Looks at an edge. Unlike a time, a seed repeats it.
    iterations: int


def ant_colony_system(
    problem: SymmetricTSP | ArrayLike,
    *,
    alpha: float = 1.0,
    beta: float = 2.0,
    ants_fraction: float = 0.2,
    candidate_fraction: float = 0.2,
    q0: float = 0.9,
    rho: float = 0.1,
    rho_local: float = 0.1,
    construction: Construction = "parallel",
    placement: Placement = "random",
    update: Update = "best-so-far",
    idle_iterations: int = 20,
    rng: Seed = None,
) -> AntTour:
    """One run on an instance or a matrix of costs. It ends after `idle_iterations` in a row without a shorter tour.

    alpha, beta: an edge's appeal is pheromone ** alpha / cost ** beta.
    ants_fraction: the number of ants, as a share of the cities. It is rounded, and at least 1.
    candidate_fraction: likewise, how many of its nearest cities an ant considers. Once it has visited all of those,
        it takes the most appealing of the others.
    q0: the chance that an ant takes the most appealing candidate. Otherwise it draws one in proportion to appeal.
    rho: after an iteration, the pheromone on one tour moves this share of the way to 1 / its length.
    rho_local: on an edge that an ant takes, it moves this share of the way back to where it began.
    construction: the ants take turns city by city ("parallel") or tour by tour ("sequential").
    placement: in each iteration they start at "random" cities, or all at the "same" random city.
    update: the tour that gets pheromone is the "best-so-far" or the "iteration-best".
    """
    from expkit.solvers import ants_loops as loops

    costs = cost_matrix(problem)
    size = len(costs)
    ants = max(1, int(between("ants_fraction", ants_fraction, 0, 100) * size + 0.5))
    candidates = max(1, int(between("candidate_fraction", candidate_fraction, 0, 1) * size + 0.5))
    nearest = (costs + np.diag(np.full(size, np.inf))).argsort(axis=1, kind="stable")[:, : min(candidates, size - 1)]
    rules = loops.Rules(
        alpha=finite("alpha", alpha, 0),
        q0=between("q0", q0, 0, 1),
        rho=between("rho", rho, 0, 1),
        rho_local=between("rho_local", rho_local, 0, 1),
        ants=ants,
        is_parallel=one_of("construction", construction, get_args(Construction)) == "parallel",
        is_scattered=one_of("placement", placement, get_args(Placement)) == "random",
        rewards_record=one_of("update", update, get_args(Update)) == "best-so-far",
        idle_iterations=whole("idle_iterations", idle_iterations),
    )
    # An edge that costs nothing would have infinite appeal.
    floored = np.maximum(costs, 1e-6 * costs[costs > 0].min() if costs.any() else 1)
    closeness = -finite("beta", beta, 0) * np.log(floored)
    cities, steps, iterations = loops.search(floored, closeness, nearest.copy(), rules, np.random.default_rng(rng))
    return AntTour(cities, tour_of(costs, cities).length, int(steps), int(iterations))
