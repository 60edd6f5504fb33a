"""The loops of tree augmentation, compiled. Most also return the steps that they took.

A solution is a list of edges. `counts` says how many of them cover each tree edge, so a bridge has the count 0.
Both are changed in place.
"""

import heapq

import numpy as np

from expkit._core.jit import compiled
from expkit.solvers.instances import Covering, Rows

_LIGHTEST, _SHORTEST, _GREEDY, _RANDOM = range(4)
# How each construction and each neighbourhood chooses the edges to add.
RULES = {
    "lightest": _LIGHTEST,
    "shortest": _SHORTEST,
    "greedy": _GREEDY,
    "add": _RANDOM,
    "rebuild": _GREEDY,
    "repair": _SHORTEST,
}


@compiled
def search(
    problem: Covering, construction: int, move: int, k: int, budget: int, rng: np.random.Generator
) -> tuple[np.ndarray, int]:
    best = [0 for _ in range(0)]  # Empty, with a type that numba can infer.
    best_counts = np.zeros(len(problem.parents), dtype=np.int64)
    _complete(problem, best, best_counts, construction, rng)
    _trim(problem, best, best_counts, len(best), rng)
    least = _weight(problem, best)
    steps = 0
    while steps < budget:
        trial, counts = best.copy(), best_counts.copy()
        if move == _RANDOM:
            old = len(trial)
            for _ in range(k):  # An edge that is there twice is trimmed like any other.
                steps += _add(problem, trial, counts, _draw(len(problem.weights), rng))
        else:
            for _ in range(min(k, len(trial))):
                steps += _count(problem, counts, trial.pop(_draw(len(trial), rng)), -1)
            old = len(trial)
            steps += _complete(problem, trial, counts, move, rng)
        steps += _trim(problem, trial, counts, old, rng)
        weight = _weight(problem, trial)
        if weight <= least:  # With unit weights, most progress is across plateaus.
            best, best_counts, least = trial, counts, weight
    return np.array(best), steps


@compiled
def _row(rows: Rows, index: int) -> np.ndarray:
    starts, items = rows
    return items[starts[index] : starts[index + 1]]


@compiled
def _draw(size: int, rng: np.random.Generator) -> int:
    return int(rng.random() * size)  # Compiles far sooner than `rng.integers`.


@compiled
def _weight(problem: Covering, solution: list) -> float:
    total = 0.0
    for edge in solution:
        total += problem.weights[edge]
    return total


@compiled
def _count(problem: Covering, counts: np.ndarray, edge: int, change: int) -> int:
    path = _row(problem.paths, edge)
    for tree_edge in path:
        counts[tree_edge] += change
    return 1 + len(path)


@compiled
def _add(problem: Covering, solution: list, counts: np.ndarray, edge: int) -> int:
    solution.append(edge)
    return _count(problem, counts, edge, 1)


@compiled
def _trim(problem: Covering, solution: list, counts: np.ndarray, old: int, rng: np.random.Generator) -> int:
    """Drop spare edges, heaviest first. The first `old` go before the others, or a move would just undo itself."""
    queue = [(place >= old, -problem.weights[edge], rng.random(), edge) for place, edge in enumerate(solution)]
    heapq.heapify(queue)  # Compiles far sooner than a sort.
    solution.clear()
    steps = 0
    while queue:
        edge = heapq.heappop(queue)[-1]
        for tree_edge in _row(problem.paths, edge):
            steps += 1
            if counts[tree_edge] == 1:
                solution.append(edge)
                break
        else:
            steps += _count(problem, counts, edge, -1)
    return steps


@compiled
def _complete(problem: Covering, solution: list, counts: np.ndarray, rule: int, rng: np.random.Generator) -> int:
    """Add edges until no bridge is left."""
    bridges = [tree_edge for tree_edge in range(1, len(counts)) if counts[tree_edge] == 0]
    steps = len(counts)
    while bridges:
        bridge = bridges[_draw(len(bridges), rng)]
        if rule == _SHORTEST:
            path = _tree_path(problem, bridge, bridges[_draw(len(bridges), rng)])
            steps += _cover_path(problem, solution, counts, path, rng)
        else:
            steps += _cover_bridge(problem, solution, counts, bridge, rule == _GREEDY, rng)
        steps += len(bridges)
        bridges = [tree_edge for tree_edge in bridges if counts[tree_edge] == 0]
    return steps


@compiled
def _cover_bridge(
    problem: Covering, solution: list, counts: np.ndarray, bridge: int, per_bridge: bool, rng: np.random.Generator
) -> int:
    """Add the edge across `bridge` with the least weight, or the least weight per bridge that it covers."""
    chosen, least, luckiest, steps = -1, np.inf, 0.0, 0
    for edge in _row(problem.coverers, bridge):
        price = problem.weights[edge]
        steps += 1
        if per_bridge:
            covered = 0
            for tree_edge in _row(problem.paths, edge):
                covered += counts[tree_edge] == 0
                steps += 1
            price /= covered
        luck = rng.random()
        if price < least or (price == least and luck > luckiest):
            chosen, least, luckiest = edge, price, luck
    return steps + _add(problem, solution, counts, chosen)


@compiled
def _tree_path(problem: Covering, first: int, last: int) -> list:
    """The tree edges from `first` to `last`, in order and with both."""
    up, down, left, right = [first], [last], first, last
    while left != right:
        if problem.depths[left] >= problem.depths[right]:
            left = problem.parents[left]
            up.append(left)
        else:
            right = problem.parents[right]
            down.append(right)
    # Both lists end where they meet. The tree edge above that vertex is on the path only as one of its ends.
    down.pop()
    if left != first and left != last:
        up.pop()
    while down:
        up.append(down.pop())
    return up


@compiled
def _cover_path(problem: Covering, solution: list, counts: np.ndarray, path: list, rng: np.random.Generator) -> int:
    """Cover the bridges on a tree path at the least weight.

    An edge covers a stretch of them, so it is an arc from the start of that stretch to any place in it. The arcs all
    point forward, and one pass finds the shortest path.
    """
    bridges = [tree_edge for tree_edge in path if counts[tree_edge] == 0]
    start = np.full(len(problem.weights), -1)
    distance = np.zeros(len(bridges) + 1)
    arc = np.full(len(bridges) + 1, -1)
    steps = len(path)
    for place, bridge in enumerate(bridges):
        least, luckiest = np.inf, 0.0
        for edge in _row(problem.coverers, bridge):
            steps += 1
            if start[edge] < 0:
                start[edge] = place
            length, luck = distance[start[edge]] + problem.weights[edge], rng.random()
            if length < least or (length == least and luck > luckiest):
                arc[place + 1], least, luckiest = edge, length, luck
        distance[place + 1] = least
    place = len(bridges)
    while place > 0:
        steps += _add(problem, solution, counts, arc[place])
        place = start[arc[place]]
    return steps
