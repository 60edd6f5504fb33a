"""The loops of graph colouring, compiled. Each also returns the steps that it took.

`neighbours` is the adjacency matrix. A construction breaks ties by `order`, a random permutation of the vertices.
A repair changes `colouring` in place, and says whether it removed every clash: an edge whose ends have the same colour.
"""

import numpy as np

from expkit._core.jit import compiled
from expkit.solvers.instances import Rows

# A move that adds one clash is accepted 1 time in 12 when hot, and 1 in 20,000 when cold.
_HOT, _COLD = 0.4, 0.1


@compiled
def around(neighbours: Rows, vertex: int) -> np.ndarray:
    starts, targets = neighbours
    return targets[starts[vertex] : starts[vertex + 1]]


@compiled
def first_fit(neighbours: Rows, order: np.ndarray) -> tuple[np.ndarray, int]:
    """Give each vertex in turn the lowest colour that no neighbour has."""
    n = len(order)
    steps = 0
    colouring = np.full(n, n)  # No colouring reaches colour n, so it stands for none.
    barred_for = np.full(n + 1, n)
    for vertex in order:
        others = around(neighbours, vertex)
        colour = 0
        for other in others:
            barred_for[colouring[other]] = vertex
        while barred_for[colour] == vertex:
            colour += 1
        colouring[vertex] = colour
        steps += len(others) + colour + 1
    return colouring, steps


@compiled
def dsatur(neighbours: Rows, order: np.ndarray) -> tuple[np.ndarray, int]:
    """First fit, always for the vertex that sees the most colours, then that with the most uncoloured neighbours."""
    n = len(order)
    steps = 0
    colouring = np.full(n, -1)
    sees = np.zeros((n, n), dtype=np.bool_)
    urgency = np.full(n, 0)  # A colour seen counts n, more than all uncoloured neighbours together.
    for vertex in order:
        urgency[vertex] = len(around(neighbours, vertex))
    for _ in range(n):
        vertex, most, colour = -1, -1, 0
        for other in order:
            if colouring[other] < 0 and urgency[other] > most:
                vertex, most = other, urgency[other]
        while sees[vertex, colour]:
            colour += 1
        colouring[vertex] = colour
        others = around(neighbours, vertex)
        for other in others:
            urgency[other] += -1 if sees[other, colour] else n - 1
            sees[other, colour] = True
        steps += n + len(others) + colour + 1
    return colouring, steps


@compiled
def recursive_largest_first(neighbours: Rows, order: np.ndarray) -> tuple[np.ndarray, int]:
    """Fill one class at a time, beginning with the vertex that has the most uncoloured neighbours.

    Next comes the vertex with the most neighbours that the class has shut out, then that with the fewest others.
    """
    n = len(order)
    steps = 0
    colouring, degree = np.full(n, -1), np.full(n, 0)  # The degree counts uncoloured neighbours.
    for vertex in order:
        degree[vertex] = len(around(neighbours, vertex))
    shut_out_of = np.full(n, -1)
    colour, is_first, shut_out_neighbours, uncoloured = 0, True, np.full(n, 0), n
    while uncoloured:
        vertex, most = -1, -n
        for other in order:
            if colouring[other] < 0 and shut_out_of[other] != colour:
                merit = degree[other] if is_first else n * shut_out_neighbours[other] - degree[other]
                if merit > most:
                    vertex, most = other, merit
        steps += n
        if vertex < 0:
            colour, is_first, shut_out_neighbours = colour + 1, True, np.full(n, 0)
            continue
        colouring[vertex], is_first, uncoloured = colour, False, uncoloured - 1
        for other in around(neighbours, vertex):
            degree[other] -= 1
            steps += 1
            if colouring[other] < 0 and shut_out_of[other] != colour:
                shut_out_of[other] = colour
                for third in around(neighbours, other):
                    shut_out_neighbours[third] += 1
                    steps += 1
    return colouring, steps


@compiled
def count_clashes(neighbours: Rows, colouring: np.ndarray, colours: int) -> tuple[np.ndarray, int, int]:
    """How many neighbours of each colour each vertex has, and the number of clashes."""
    seen = np.zeros((len(colouring), colours), dtype=np.int64)
    clashing_ends = 0
    for vertex in range(len(colouring)):
        for other in around(neighbours, vertex):
            seen[vertex, colouring[other]] += 1
        clashing_ends += seen[vertex, colouring[vertex]]
    return seen, clashing_ends // 2, len(colouring) + len(neighbours[1])


@compiled
def recolour(neighbours: Rows, colouring: np.ndarray, seen: np.ndarray, vertex: int, colour: int) -> int:
    others, old = around(neighbours, vertex), colouring[vertex]
    for other in others:
        seen[other, old] -= 1
        seen[other, colour] += 1
    colouring[vertex] = colour
    return len(others)


@compiled
def tabu_repair(
    neighbours: Rows, colouring: np.ndarray, colours: int, budget: int, rng: np.random.Generator
) -> tuple[bool, int]:
    """Make the best move of a clashing vertex. Going back is tabu for a while, unless it beats the best so far."""
    seen, clashes, steps = count_clashes(neighbours, colouring, colours)
    n = len(colouring)
    fewest = clashes
    move = 0
    tabu_until = np.zeros((n, colours), dtype=np.int64)
    while clashes and steps < budget:
        move += 1
        moved, new, least, ties, clashing = -1, -1, n, 0, 0
        for vertex in range(n):
            now = seen[vertex, colouring[vertex]]
            if not now:
                continue
            clashing += 1
            for colour in range(colours):
                change = seen[vertex, colour] - now
                if change > least or colour == colouring[vertex]:
                    continue
                if tabu_until[vertex, colour] < move or clashes + change < fewest:
                    ties = ties + 1 if change == least else 1
                    if rng.random() * ties < 1:  # Leaves each of the tied moves the same chance.
                        moved, new, least = vertex, colour, change
        steps += n + clashing * colours
        if moved >= 0:
            tabu_until[moved, colouring[moved]] = move + int(10 * rng.random() + 0.6 * clashing)
            steps += recolour(neighbours, colouring, seen, moved, new)
            clashes += least
            fewest = min(fewest, clashes)
    return clashes == 0, steps


@compiled
def annealing_repair(
    neighbours: Rows, colouring: np.ndarray, colours: int, budget: int, rng: np.random.Generator
) -> tuple[bool, int]:
    """Offer each vertex in turn a random other colour, and accept by the Metropolis rule while cooling.

    Each cooling is twice as slow as the last, so that an easy repair leaves most of the budget to the next.
    """
    seen, clashes, steps = count_clashes(neighbours, colouring, colours)
    began, length = steps, steps
    while clashes and steps < budget:
        if steps >= began + length:
            began, length = steps, min(2 * length, budget - steps)
        temperature = _HOT * (_COLD / _HOT) ** ((steps - began) / length)
        odds = np.exp(-1 / temperature)
        for vertex in range(len(colouring)):
            draw = rng.random() * (colours - 1)
            colour, luck = int(draw), draw - int(draw)  # The fraction is a second uniform number, for free.
            colour += colour >= colouring[vertex]
            change = seen[vertex, colour] - seen[vertex, colouring[vertex]]
            steps += 1
            if change <= 0 or (luck < odds and luck < odds**change):  # The first test spares most powers.
                steps += recolour(neighbours, colouring, seen, vertex, colour)
                clashes += change
                if not clashes:
                    break
    return clashes == 0, steps
