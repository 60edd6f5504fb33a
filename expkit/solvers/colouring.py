"""Graph colouring: random graphs; greedy, DSATUR, RLF, iterated greedy, TabuCol and simulated annealing.

Effort is counted rather than timed.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, get_args

import numpy as np

from expkit._core.arguments import Seed, one_of, whole
from expkit._core.errors import InputError
from expkit.solvers.instances import Rows, between, check_entries, sparse_rows

Method = Literal["greedy", "dsatur", "rlf", "iterated-greedy", "tabu", "annealing"]
GraphKind = Literal["uniform", "geometric", "planted", "hubs"]


@dataclass(frozen=True, eq=False)
class GraphColouring:
    """Vertex v has colour `colouring[v]`, from 0 to `colours` - 1, and no neighbour of the same colour."""

    colouring: np.ndarray = field(repr=False)
    colours: int
    steps: int  # Looks at a vertex, a neighbour or a colour. Unlike a time, a seed repeats it.


def random_graph(
    vertices: int, *, kind: GraphKind = "uniform", density: float = 0.5, colours: int | None = None, rng: Seed = None
) -> np.ndarray:
    """A boolean adjacency matrix in which the share `density` of all pairs of vertices is joined.

    kind: "uniform" joins any pairs with equal chance. "geometric" joins the closest pairs of random points in a
        square. "planted" hides a colouring with `colours` classes of even size, and joins only across classes.
        "hubs" gives a few vertices far more neighbours than the rest.
    """
    vertices = whole("vertices", vertices)
    chosen = one_of("kind", kind, get_args(GraphKind))
    between("density", density, 0, 1)
    if chosen != "planted" and colours is not None:
        raise InputError(f"colours= is {colours!r}, but only kind='planted' hides a colouring, not {kind!r}.")
    generator = np.random.default_rng(rng)
    first, second = np.triu_indices(vertices, 1)
    edges = round(density * len(first))
    # Every kind scores the pairs and joins the lowest, so the density is exact.
    if chosen == "geometric":
        points = generator.random((vertices, 2))
        scores = np.linalg.norm(points[first] - points[second], axis=1)
    else:
        scores = generator.random(len(first))
    if chosen == "hubs":
        appeal = (1 + generator.permutation(vertices)) ** -0.5
        scores /= appeal[first] * appeal[second]
    if chosen == "planted":
        hidden = generator.permutation(vertices) % whole("colours", colours)
        is_across = hidden[first] != hidden[second]
        if edges > is_across.sum():
            raise InputError(
                f"density={density!r} needs {edges} edges, but colours={colours} leaves room for {is_across.sum()}. "
                "Lower the density or plant more colours."
            )
        scores[~is_across] = np.inf
    joined = scores.argsort(kind="stable")[:edges]
    graph = np.zeros((vertices, vertices), dtype=bool)
    graph[first[joined], second[joined]] = True
    return graph | graph.T


def colour_graph(graph: np.ndarray, *, method: Method, iterations: int = 500, rng: Seed = None) -> GraphColouring:
    """One run on an adjacency matrix. Every method breaks ties at random.

    method: "greedy" (in random order), "dsatur" and "rlf" (recursive largest first) construct one colouring.
        "iterated-greedy", "tabu" (TabuCol) and "annealing" search from the result of "greedy".
    iterations: the budget of a search. One iteration is a step for every vertex and for both ends of every edge,
        about one greedy pass, so the three searches get the same effort. The constructions ignore it.
    """
    from expkit.solvers import _colouring_kernels as kernels

    chosen = one_of("method", method, get_args(Method))
    neighbours = _neighbours(graph)
    vertices = len(neighbours[0]) - 1
    generator = np.random.default_rng(rng)
    budget = whole("iterations", iterations) * (vertices + len(neighbours[1]))
    construct = {"dsatur": kernels.dsatur, "rlf": kernels.recursive_largest_first}.get(chosen, kernels.first_fit)
    colouring, steps = construct(neighbours, generator.permutation(vertices))
    if chosen == "iterated-greedy":
        colouring, steps = _iterated_greedy(neighbours, colouring, steps, budget, generator)
    elif chosen in ("tabu", "annealing"):
        repair = kernels.tabu_repair if chosen == "tabu" else kernels.annealing_repair
        colouring, steps = _drop_colours(repair, neighbours, colouring, steps, budget, generator)
    return GraphColouring(colouring, int(colouring.max()) + 1, int(steps))


def _neighbours(graph: np.ndarray) -> Rows:
    try:
        matrix = np.asarray(graph)
    except ValueError:
        raise InputError("A graph is a square adjacency matrix, but its rows differ in length.") from None
    if matrix.ndim != 2 or not 0 < len(matrix) == matrix.shape[1]:
        raise InputError(f"A graph is a square adjacency matrix with at least 1 row, got the shape {matrix.shape}.")
    check_entries(matrix, (matrix != 0) & (matrix != 1), "An adjacency matrix holds only True and False, or 1 and 0")
    check_entries(matrix, np.diag(matrix.diagonal() != 0), "An adjacency matrix joins no vertex to itself")
    check_entries(matrix, matrix != matrix.T, "An adjacency matrix is symmetric")
    return sparse_rows(matrix)


def _iterated_greedy(
    neighbours: Rows, colouring: np.ndarray, steps: int, budget: int, rng: np.random.Generator
) -> tuple[np.ndarray, int]:
    """Colour greedily again and again, class by class, which never takes more colours."""
    from expkit.solvers._colouring_kernels import first_fit

    place: np.ndarray
    while steps < budget:
        sizes = np.bincount(colouring)
        draw = rng.random()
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
    neighbours: Rows,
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
