"""The loops of the ant colony system and of 2-opt, compiled.

Pheromone is in units of its starting level, 1 / (cities * length of the nearest-neighbour tour). `closeness` and
`appeal` are logarithms, so that no exponent overflows.
"""

from typing import NamedTuple

import numpy as np

from expkit._core.jit import compiled

# The same tour from another start differs in length by rounding.
_SHORTER = 1 - 1e-12


class ColonyRules(NamedTuple):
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
    is_visited = np.zeros(len(costs), dtype=np.bool_)
    city = 0
    length = 0.0
    for _ in range(len(costs) - 1):
        is_visited[city] = True
        following = best_open(-costs[city], is_visited)
        city, length = following, length + costs[city, following]
    return length + costs[city, 0]


@compiled
def run_colony(
    costs: np.ndarray, closeness: np.ndarray, nearest: np.ndarray, rules: ColonyRules, rng: np.random.Generator
) -> tuple[np.ndarray, int, int]:
    """The best tour, the steps and the iterations."""
    n, ants = len(costs), rules.ants
    pheromone = np.ones((n, n))
    appeal = closeness.copy()
    deposit = n * nearest_neighbour_length(costs)

    def blend(a: int, b: int, share: float, level: float) -> None:
        if pheromone[a, b] != level:
            pheromone[a, b] = pheromone[b, a] = (1 - share) * pheromone[a, b] + share * level
            appeal[a, b] = appeal[b, a] = closeness[a, b] + rules.alpha * np.log(pheromone[a, b])

    tours = np.zeros((ants, n), dtype=np.int64)
    record = tours[0].copy()
    record_length = np.inf
    steps = 0
    iterations = 0
    idle = 0
    while idle < rules.idle_iterations:
        is_visited = np.zeros((ants, n), dtype=np.bool_)
        lengths = np.zeros(ants)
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
        winner = lengths.argmin()
        iterations = iterations + 1
        idle = idle + 1
        if lengths[winner] < _SHORTER * record_length:
            record, record_length, idle = tours[winner].copy(), lengths[winner], 0
        tour, length = (record, record_length) if rules.rewards_record else (tours[winner], lengths[winner])
        for place in range(n):
            blend(tour[place - 1], tour[place], rules.rho, deposit / length)
        steps += n
    return record, steps, iterations


@compiled
def two_opt(distances: np.ndarray, start: np.ndarray) -> np.ndarray:
    """Reverse stretches of the tour, as they are found, until none shortens it."""
    tour = start.copy()
    n = len(start)
    has_improved = True
    while has_improved:
        has_improved = False
        for i in range(n - 2):
            for j in range(i + 2, n):
                a, b, c, d = tour[i], tour[i + 1], tour[j], tour[j + 1 if j + 1 < n else 0]
                if distances[a, c] + distances[b, d] < distances[a, b] + distances[c, d]:
                    for k in range((j - i) // 2):
                        tour[i + 1 + k], tour[j - k] = tour[j - k], tour[i + 1 + k]
                    has_improved = True
    return tour
