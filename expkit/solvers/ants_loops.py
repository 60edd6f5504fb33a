"""The loops of the ant colony system, compiled.

Pheromone is in units of its starting level, 1 / (cities * length of the nearest-neighbour tour). `closeness` and
`appeal` are logarithms, so that no exponent overflows.
"""

from typing import NamedTuple

import numpy as np

from expkit._core.jit import compiled

# The same tour from another start differs in length by rounding.
_SHORTER = 1 - 1e-12


class Rules(NamedTuple):
    alpha: float
    q0: float
    rho: float
    rho_local: float
    ants: int
    is_parallel: bool
    is_scattered: bool
    rewards_record: bool
    idle_iterations: int


@compiled
def best_open(appeal: np.ndarray, is_visited: np.ndarray) -> int:
    best = -1
    for city in range(len(appeal)):
        if not is_visited[city] and (best < 0 or appeal[city] > appeal[best]):
            best = city
    return best


@compiled
def next_city(
    appeal: np.ndarray, candidates: np.ndarray, is_visited: np.ndarray, q0: float, rng: np.random.Generator
) -> tuple[int, int]:
    """Where an ant goes, given the appeal of the edges at its city, and how many of those it looked at."""
    best = -1
    for city in candidates:
        if not is_visited[city] and (best < 0 or appeal[city] > appeal[best]):
            best = city
    if best < 0:
        return best_open(appeal, is_visited), len(candidates) + len(appeal)
    if rng.random() < q0:
        return best, len(candidates)
    chosen, total = best, 0.0
    for city in candidates:
        if not is_visited[city]:
            weight = np.exp(appeal[city] - appeal[best])
            total += weight
            if rng.random() * total < weight:  # This leaves each candidate a chance in proportion to its weight.
                chosen = city
    return chosen, 2 * len(candidates)


@compiled
def nearest_neighbour_length(costs: np.ndarray) -> float:
    is_visited, city, length = np.zeros(len(costs), dtype=np.bool_), 0, 0.0
    for _ in range(len(costs) - 1):
        is_visited[city] = True
        following = best_open(-costs[city], is_visited)
        city, length = following, length + costs[city, following]
    return length + costs[city, 0]


@compiled
def search(
    costs: np.ndarray, closeness: np.ndarray, nearest: np.ndarray, rules: Rules, rng: np.random.Generator
) -> tuple[np.ndarray, int, int]:
    """The best tour, the steps and the iterations."""
    n, ants = len(costs), rules.ants
    pheromone, appeal, deposit = np.ones((n, n)), closeness.copy(), n * nearest_neighbour_length(costs)

    def blend(a: int, b: int, share: float, level: float) -> None:
        if pheromone[a, b] != level:
            pheromone[a, b] = pheromone[b, a] = (1 - share) * pheromone[a, b] + share * level
            appeal[a, b] = appeal[b, a] = closeness[a, b] + rules.alpha * np.log(pheromone[a, b])

    tours = np.zeros((ants, n), dtype=np.int64)
    record, record_length, steps, iterations, idle = tours[0].copy(), np.inf, 0, 0, 0
    while idle < rules.idle_iterations:
        is_visited, lengths = np.zeros((ants, n), dtype=np.bool_), np.zeros(ants)
        for ant in range(ants):
            tours[ant, 0] = int(rng.random() * n) if rules.is_scattered or ant == 0 else tours[0, 0]
            is_visited[ant, tours[ant, 0]] = True
        for move in range(ants * n):
            ant, place = (move % ants, move // ants) if rules.is_parallel else (move // n, move % n)
            here, there, looks = tours[ant, place], tours[ant, 0], 0
            if place < n - 1:
                there, looks = next_city(appeal[here], nearest[here], is_visited[ant], rules.q0, rng)
                tours[ant, place + 1], is_visited[ant, there] = there, True
            blend(here, there, rules.rho_local, 1.0)
            lengths[ant] += costs[here, there]
            steps += looks + 1
        winner, iterations, idle = lengths.argmin(), iterations + 1, idle + 1
        if lengths[winner] < _SHORTER * record_length:
            record, record_length, idle = tours[winner].copy(), lengths[winner], 0
        tour, length = (record, record_length) if rules.rewards_record else (tours[winner], lengths[winner])
        for place in range(n):
            blend(tour[place - 1], tour[place], rules.rho, deposit / length)
        steps += n
    return record, steps, iterations
