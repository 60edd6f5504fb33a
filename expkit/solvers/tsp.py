"""The travelling salesperson problem (TSP): instances, exact tours, the ant colony system and 2-opt local search.

`lognormal_tsp` has one objective, and is for `optimal_tour` and `ant_colony_system`. `random_tsp` is Euclidean, may
have several objectives, and is for the local searches.
"""

from dataclasses import dataclass, field
from functools import lru_cache
from itertools import product
from typing import Literal, get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from expkit._core.arguments import Seed, finite, one_of, whole
from expkit._core.errors import InputError
from expkit._core.tables import choose
from expkit.solvers.instances import Instance, between, check_entries, positive

Construction = Literal["parallel", "sequential"]
Placement = Literal["random", "same"]
Update = Literal["best-so-far", "iteration-best"]
WeightingStrategy = Literal["two-phase", "restart"]
TraceStrategy = Literal["iterated", "restart"]

_SIDE = 1000
_MOST_EXACT_CITIES = 150


@dataclass(frozen=True, eq=False, repr=False)
class SymmetricTSP(Instance):
    """Visit every city once and return. Going between i and j costs `costs[i, j]`."""

    costs: np.ndarray

    def measures(self) -> dict[str, float]:
        edges = self.elements()["edge cost"]
        return {"size": len(self.costs), "mean": float(edges.mean()), "sd": float(edges.std(ddof=1))}

    def elements(self) -> dict[str, np.ndarray]:
        return {"edge cost": self.costs[np.triu_indices(len(self.costs), 1)]}


@dataclass(frozen=True, eq=False)
class Tour:
    """The cities in the order of their visits, and the cost of the round trip."""

    cities: np.ndarray = field(repr=False)
    length: float


@dataclass(frozen=True, eq=False)
class AntTour(Tour):
    """The best tour of a run, and what the run took."""

    steps: int  # Looks at an edge. Unlike a time, a seed repeats it.
    iterations: int


def lognormal_tsp(cities: int, *, mean: float = 100.0, sd: float = 30.0, rng: Seed = None) -> SymmetricTSP:
    """Independent log-normal edge costs. One seed gives the edges the same order of cost for every `sd` above 0."""
    cities, mean, sd = whole("cities", cities, 3), positive("mean", mean), finite("sd", sd, 0)
    variance = np.log1p((sd / mean) ** 2)
    edges = np.triu_indices(cities, 1)
    costs = np.zeros((cities, cities))
    costs[edges] = mean * np.random.default_rng(rng).lognormal(-variance / 2, np.sqrt(variance), len(edges[0]))
    return SymmetricTSP(costs + costs.T, targets={"mean": mean, "sd": sd})


def optimal_tour(problem: SymmetricTSP | ArrayLike) -> Tour:
    """A shortest tour of up to 150 cities, by integer programming. Asking again for the same costs is free."""
    costs = _cost_matrix(problem)
    if len(costs) > _MOST_EXACT_CITIES:
        raise InputError(f"Exact tours are for at most {_MOST_EXACT_CITIES} cities, not {len(costs):,}.")
    cities = np.array(_shortest(costs[np.triu_indices(len(costs), 1)].tobytes(), len(costs)))
    return Tour(cities, _length(costs, cities))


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

    This is the ant colony system of Dorigo and Gambardella (1997), without local search.

    alpha, beta: an edge's appeal is pheromone ** alpha / cost ** beta.
    ants_fraction: the number of ants, as a share of the cities. It is rounded, and at least 1.
    candidate_fraction: how many of its nearest cities an ant considers, likewise as a share of the cities. Once it has
        visited all of those, it takes the most appealing of the others.
    q0: the chance that an ant takes the most appealing candidate. Otherwise it draws one in proportion to appeal.
    rho: after an iteration, the pheromone on one tour moves this share of the way to 1 / its length.
    rho_local: on an edge that an ant takes, the pheromone moves this share of the way back to where it began.
    construction: the ants take turns city by city ("parallel") or tour by tour ("sequential").
    placement: in each iteration the ants start at "random" cities, or all at the "same" random city.
    update: the tour that gets pheromone is the "best-so-far" or the "iteration-best".
    """
    from expkit.solvers import _tsp_kernels as kernels

    costs = _cost_matrix(problem)
    size = len(costs)
    ants = max(1, int(between("ants_fraction", ants_fraction, 0, 100) * size + 0.5))
    candidates = max(1, int(between("candidate_fraction", candidate_fraction, 0, 1) * size + 0.5))
    nearest = (costs + np.diag(np.full(size, np.inf))).argsort(axis=1, kind="stable")[:, : min(candidates, size - 1)]
    rules = kernels.ColonyRules(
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
    generator = np.random.default_rng(rng)
    cities, steps, iterations = kernels.run_colony(floored, closeness, nearest.copy(), rules, generator)
    return AntTour(cities, _length(costs, cities), int(steps), int(iterations))


def random_tsp(cities: int, *, objectives: int = 2, rng: Seed = None) -> np.ndarray:
    """Rounded distances, objectives x cities x cities. Each objective places the cities anew in a square."""
    shape = (whole("objectives", objectives), whole("cities", cities, 8), 2)
    places = np.random.default_rng(rng).uniform(0, _SIDE, shape)
    return np.linalg.norm(places[:, :, None] - places[:, None], axis=-1).round().astype(np.int64)


def weighted_tsp_search(
    distances: np.ndarray,
    *,
    strategy: WeightingStrategy,
    steps: int,
    kicks: int = 0,
    rng: Seed = None,
) -> pd.DataFrame:
    """One run: the nondominated lengths `f1`, `f2`, ... from local searches on weighted sums of the objectives.

    The weights are all ways to share `steps` among the objectives, starting with all on the first.

    strategy: "restart" begins each search at a random tour. "two-phase" begins each at the last one's result.
    kicks: how many further local searches there are in all, each from a double-bridge perturbation of the best tour.
        Restarts share them out; the two-phase search spends them all in its first phase, on the first objective.
    """
    import moocore

    choose("strategy", strategy, get_args(WeightingStrategy))
    generator = np.random.default_rng(rng)
    distances = _distance_matrices(distances)
    steps, kicks = whole("steps", steps), whole("kicks", kicks, 0)
    if len(distances) < 2:
        raise InputError(f"Expected at least 2 objectives, got {len(distances)}.")
    is_restart = strategy == "restart"
    shares = [each for each in product(range(steps, -1, -1), repeat=len(distances)) if sum(each) == steps]
    tour = None
    found: list[np.ndarray] = []
    for weights in shares:
        if is_restart or tour is None:
            start = generator.permutation(distances.shape[1])
            effort = kicks // len(shares) if is_restart else kicks
        else:
            start = tour
            effort = 0
        tour, _ = _iterated_two_opt(np.tensordot(weights, distances, 1), start, effort, generator, is_restart=False)
        found.append(distances[:, tour, np.roll(tour, 1)].sum(axis=1))
    front = moocore.filter_dominated(np.unique(found, axis=0)).astype(np.int64)
    return pd.DataFrame(front, columns=[f"f{i + 1}" for i in range(len(distances))])


def tsp_trace(
    distances: np.ndarray,
    *,
    strategy: TraceStrategy,
    searches: int,
    rng: Seed = None,
) -> pd.DataFrame:
    """One run on the first objective: the `best` length after each improvement, by `time` in local searches.

    strategy: each search begins at a perturbed copy of the best tour, or at a random one.
    """
    choose("strategy", strategy, get_args(TraceStrategy))
    generator = np.random.default_rng(rng)
    matrix = _distance_matrices(distances)[0]
    searches = whole("searches", searches)
    start = generator.permutation(len(matrix))
    _, lengths = _iterated_two_opt(matrix, start, searches - 1, generator, is_restart=strategy == "restart")
    trace = pd.DataFrame({"time": np.arange(1, searches + 1), "best": lengths})
    return trace[(trace["best"].diff() != 0) | (trace["time"] == searches)].reset_index(drop=True)


def _distance_matrices(distances: np.ndarray) -> np.ndarray:
    matrices = np.array(distances, ndmin=3)
    if matrices.ndim != 3 or not np.array_equal(matrices, matrices.round().transpose(0, 2, 1)) or len(matrices[0]) < 8:
        raise InputError("Distances are symmetric matrices of whole numbers, for at least 8 cities.")
    return matrices.astype(np.int64)


def _iterated_two_opt(
    matrix: np.ndarray, start: np.ndarray, kicks: int, rng: np.random.Generator, *, is_restart: bool
) -> tuple[np.ndarray, list[int]]:
    """The best tour of 1 + `kicks` local searches, and the best length after each."""
    from expkit.solvers._tsp_kernels import two_opt

    best = start
    lengths = [np.iinfo(np.int64).max]
    for search in range(1 + kicks):
        if search and is_restart:
            start = rng.permutation(len(best))
        elif search:  # A double bridge, which 2-opt cannot easily undo.
            a, b, c, d = np.split(best, np.sort(rng.choice(np.arange(1, len(best)), 3, replace=False)))
            start = np.concatenate([a, c, b, d])
        tour = two_opt(matrix, start)
        length = int(matrix[tour, np.roll(tour, 1)].sum())
        best = tour if length < lengths[-1] else best
        lengths.append(min(length, lengths[-1]))
    return best, lengths[1:]


def _length(costs: np.ndarray, cities: np.ndarray) -> float:
    # Sorted, so that a tour has one length wherever it starts, and an optimal one an error of exactly 0.
    return float(np.sort(costs[cities, np.roll(cities, 1)]).sum())


def _cost_matrix(problem: SymmetricTSP | ArrayLike) -> np.ndarray:
    try:
        costs = np.array(problem.costs if isinstance(problem, SymmetricTSP) else problem, dtype=float, order="C")
    except (TypeError, ValueError):
        raise InputError("A TSP is the result of lognormal_tsp, or a square matrix of numbers.") from None
    if costs.ndim != 2 or not 3 <= len(costs) == costs.shape[1]:
        raise InputError(f"Costs are a square matrix for at least 3 cities, got the shape {costs.shape}.")
    np.fill_diagonal(costs, 0)
    check_entries(costs, ~np.isfinite(costs) | (costs < 0), "Costs are finite and 0 or more")
    check_entries(costs, costs != costs.T, "Costs are symmetric")
    return costs


@lru_cache(maxsize=512)
def _shortest(edge_costs: bytes, size: int) -> tuple[int, ...]:
    """Choose two edges at each city, and forbid each subtour that turns up (Dantzig, Fulkerson and Johnson, 1954)."""
    from scipy import optimize, sparse

    costs = np.frombuffer(edge_costs)
    (first, second) = np.triu_indices(size, 1)
    # The solver's tolerances are absolute. Every tour has as many edges, so a shift changes nothing.
    costs = costs - costs.min()
    costs = 1000 * costs / (np.quantile(costs[costs > 0], 0.1) if costs.any() else 1)
    places = np.arange(size)[:, None]
    rules = [optimize.LinearConstraint(sparse.csr_array((first == places) | (second == places)), 2, 2)]
    is_whole = False  # Most subtours show in the far cheaper relaxation.
    while True:
        options = {"mip_rel_gap": 0, "presolve": False}
        found = optimize.milp(costs, integrality=is_whole, bounds=(0, 1), constraints=rules, options=options)
        if not found.success:
            raise InputError(f"No exact tour was found ({found.message}). Do the costs span too many decades?")
        used = found.x > 1e-4
        graph = sparse.csr_array((np.ones(used.sum()), (first[used], second[used])), shape=(size, size))
        parts, part_of = sparse.csgraph.connected_components(graph, directed=False)
        if parts == 1 and used.sum() == size:
            return tuple(sparse.csgraph.depth_first_order(graph, 0, directed=False)[0].tolist())
        if parts == 1:
            is_whole = True
            continue
        is_in = part_of == places[:parts]
        within = sparse.csr_array(is_in[:, first] & is_in[:, second])
        rules.append(optimize.LinearConstraint(within, ub=is_in.sum(axis=1) - 1))
