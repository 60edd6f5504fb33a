"""Symmetric travelling salesperson problems with log-normal costs, and their exact solution."""

from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from expkit._core.arguments import Seed, finite, whole
from expkit._core.errors import InputError
from expkit.solvers.instances import Instance, positive

_MOST_EXACT_CITIES = 150


@dataclass(frozen=True, eq=False, repr=False)
class SymmetricTSP(Instance):
    """Visit every city once and return. Going between i and j costs `costs[i, j]`."""

    costs: np.ndarray

    def measures(self) -> dict[str, float]:
        edges = self._elements()["edge cost"]
        return {"size": len(self.costs), "mean": float(edges.mean()), "sd": float(edges.std(ddof=1))}

    def _elements(self) -> dict[str, np.ndarray]:
        return {"edge cost": self.costs[np.triu_indices(len(self.costs), 1)]}


@dataclass(frozen=True, eq=False)
class Tour:
    """The cities in the order of their visits, and the cost of the round trip."""

    cities: np.ndarray = field(repr=False)
    length: float


def lognormal_tsp(cities: int, *, mean: float = 100.0, sd: float = 30.0, rng: Seed = None) -> SymmetricTSP:
    """Independent log-normal edge costs. One seed gives the edges the same order of cost for every `sd` above 0."""
    cities, mean, sd = whole("cities", cities, 3), positive("mean", mean), finite("sd", sd, 0)
    variance, edges = np.log1p((sd / mean) ** 2), np.triu_indices(cities, 1)
    costs = np.zeros((cities, cities))
    costs[edges] = mean * np.random.default_rng(rng).lognormal(-variance / 2, np.sqrt(variance), len(edges[0]))
    return SymmetricTSP(costs + costs.T, targets={"mean": mean, "sd": sd})


def optimal_tour(problem: SymmetricTSP | ArrayLike) -> Tour:
    """A shortest tour of up to 150 cities, by integer programming. Asking again for the same costs is free."""
    costs = cost_matrix(problem)
    if len(costs) > _MOST_EXACT_CITIES:
        raise InputError(f"Exact tours are for at most {_MOST_EXACT_CITIES} cities, not {len(costs):,}.")
    cities = np.array(_shortest(costs[np.triu_indices(len(costs), 1)].tobytes(), len(costs)))
    return tour_of(costs, cities)


def tour_of(costs: np.ndarray, cities: np.ndarray) -> Tour:
    # Sorted, so that a tour has one length wherever it starts, and an optimal one an error of exactly 0.
    return Tour(cities, float(np.sort(costs[cities, np.roll(cities, 1)]).sum()))


def cost_matrix(problem: SymmetricTSP | ArrayLike) -> np.ndarray:
    try:
        costs = np.array(problem.costs if isinstance(problem, SymmetricTSP) else problem, dtype=float, order="C")
    except (TypeError, ValueError):
        raise InputError("A TSP is the result of lognormal_tsp, or a square matrix of numbers.") from None
    if costs.ndim != 2 or not 3 <= len(costs) == costs.shape[1]:
        raise InputError(f"Costs are a square matrix for at least 3 cities, got the shape {costs.shape}.")
    np.fill_diagonal(costs, 0)
    for is_wrong, rule in (
        (~np.isfinite(costs) | (costs < 0), "finite and 0 or more"),
        (costs != costs.T, "symmetric"),
    ):
        if is_wrong.any():
            row, column = np.argwhere(is_wrong)[0]
            raise InputError(f"Costs are {rule}, but entry [{row}, {column}] is {costs.item(row, column)!r}.")
    return costs


@lru_cache(maxsize=512)
def _shortest(edge_costs: bytes, size: int) -> tuple[int, ...]:
    """Choose two edges at each city, and forbid each subtour that turns up (Dantzig, Fulkerson and Johnson, 1954)."""
    from scipy import optimize, sparse

    costs, (first, second) = np.frombuffer(edge_costs), np.triu_indices(size, 1)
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
