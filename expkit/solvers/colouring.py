"""Graph colouring by three constructions and three searches, with effort counted rather than timed."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, get_args

import numpy as np

from expkit._core.arguments import Seed, one_of, whole
from expkit._core.errors import InputError

Method = Literal["greedy", "dsatur", "rlf", "iterated-greedy", "tabu", "annealing"]
# The neighbours of vertex v are `targets[starts[v] : starts[v + 1]]`, for the pair (starts, targets).
Neighbours = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True, eq=False)
class GraphColouring:
    """Vertex v has colour `colouring[v]`, from 0 to `colours` - 1, and no neighbour of the same colour."""

    colouring: np.ndarray = field(repr=False)
    colours: int
    steps: int  # Looks at a vertex, a neighbour or a colour. Unlike a time, a seed repeats it.


def colour_graph(graph: np.ndarray, *, method: Method, iterations: int = 500, rng: Seed = None) -> GraphColouring:
    """One run on an adjacency matrix. Every method breaks ties at random.

    method: "greedy" (in random order), "dsatur" and "rlf" (recursive largest first) construct one colouring.
        "iterated-greedy", "tabu" (TabuCol) and "annealing" search from the result of "greedy".
    iterations: the budget of a search. One iteration is a step for every vertex and for both ends of every edge,
        about one greedy pass, so the three searches get the same effort. The constructions ignore it.
    """
    from expkit.solvers import colouring_loops as loops

    chosen, neighbours = one_of("method", method, get_args(Method)), _neighbours(graph)
    vertices, generator = len(neighbours[0]) - 1, np.random.default_rng(rng)
    budget = whole("iterations", iterations) * (vertices + len(neighbours[1]))
    construct = {"dsatur": loops.dsatur, "rlf": loops.recursive_largest_first}.get(chosen, loops.first_fit)
    colouring, steps = construct(neighbours, generator.permutation(vertices))
    if chosen == "iterated-greedy":
        colouring, steps = _iterated_greedy(neighbours, colouring, steps, budget, generator)
    elif chosen in ("tabu", "annealing"):
        repair = loops.tabu_repair if chosen == "tabu" else loops.annealing_repair
        colouring, steps = _drop_colours(repair, neighbours, colouring, steps, budget, generator)
    return GraphColouring(colouring, int(colouring.max()) + 1, int(steps))


def _neighbours(graph: np.ndarray) -> Neighbours:
    try:
        matrix = np.asarray(graph)
    except ValueError:
        raise InputError("A graph is a square adjacency matrix, but its rows differ in length.") from None
    if matrix.ndim != 2 or not 0 < len(matrix) == matrix.shape[1]:
        raise InputError(f"A graph is a square adjacency matrix with at least 1 row, got the shape {matrix.shape}.")
    for is_wrong, rule in (
        ((matrix != 0) & (matrix != 1), "holds only True and False, or 1 and 0"),
        (np.diag(matrix.diagonal() != 0), "joins no vertex to itself"),
        (matrix != matrix.T, "is symmetric"),
    ):
        if is_wrong.any():
            row, column = np.argwhere(is_wrong)[0]
            raise InputError(
                f"An adjacency matrix {rule}, but entry [{row}, {column}] is {matrix.item(row, column)!r}."
            )
    sources, targets = np.nonzero(matrix)
    return np.searchsorted(sources, np.arange(len(matrix) + 1)), np.ascontiguousarray(targets)


def _iterated_greedy(
    neighbours: Neighbours, colouring: np.ndarray, steps: int, budget: int, rng: np.random.Generator
) -> tuple[np.ndarray, int]:
    """Colour greedily again and again, class by class, which never takes more colours."""
    from expkit.solvers.colouring_loops import first_fit

    place: np.ndarray
    while steps < budget:
        sizes, draw = np.bincount(colouring), rng.random()
        if draw < 0.4:  # The last class first.
            place = -np.arange(len(sizes))
        elif draw < 0.8:  # The largest class first.
            place = rng.random(len(sizes)) - sizes
        else:
            place = rng.permutation(len(sizes))
        colouring, spent = first_fit(neighbours, place[colouring].argsort(kind="stable"))
        steps += spent
    return colouring, steps


def _drop_colours(
    repair: Callable[..., tuple[bool, int]],
    neighbours: Neighbours,
    colouring: np.ndarray,
    steps: int,
    budget: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, int]:
    """Scatter the smallest class over the others and repair the clashes, for as long as that succeeds."""
    # Greedy takes a second colour only if there is an edge, so two cannot be beaten.
    while steps < budget and (colours := int(colouring.max())) >= 2:
        smallest = np.bincount(colouring).argmin()
        trial = colouring - (colouring > smallest)
        scattered = np.flatnonzero(colouring == smallest)
        trial[scattered] = rng.integers(colours, size=len(scattered))
        is_proper, spent = repair(neighbours, trial, colours, budget - steps, rng)
        steps += spent
        if is_proper:  # The repair may have emptied another class.
            colouring = np.unique(trial, return_inverse=True)[1]
    return colouring, steps
