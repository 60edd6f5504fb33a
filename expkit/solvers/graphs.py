"""Random graphs of four kinds, as adjacency matrices."""

from typing import Literal, get_args

import numpy as np

from expkit._core.arguments import Seed, one_of, whole
from expkit._core.errors import InputError
from expkit.solvers.instances import between

GraphKind = Literal["uniform", "geometric", "planted", "hubs"]


def random_graph(
    vertices: int, *, kind: GraphKind = "uniform", density: float = 0.5, colours: int | None = None, rng: Seed = None
) -> np.ndarray:
    """A boolean adjacency matrix in which the share `density` of all pairs of vertices is joined.

    kind: "uniform" joins any pairs with equal chance. "geometric" joins the closest pairs of random points in a
        square. "planted" hides a colouring with `colours` classes of even size, and joins only across classes.
        "hubs" gives a few vertices far more neighbours than the rest.
    """
    vertices, chosen = whole("vertices", vertices), one_of("kind", kind, get_args(GraphKind))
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
