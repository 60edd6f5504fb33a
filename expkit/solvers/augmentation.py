"""Tree augmentation: make a spanning tree 2-edge-connected at the least weight. Instances, optimum and local search.

An added edge covers the tree edges on the path between its ends, and a tree edge is a bridge until it is covered.
So this is a set covering problem. It is the case study of Bartz-Beielstein et al. (2010), chapter 10.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, get_args

import numpy as np

from expkit._core.arguments import Seed, one_of, whole
from expkit._core.errors import InputError
from expkit.solvers.instances import Covering, between, sparse_rows

Kind = Literal["uniform", "geometric", "smallworld"]
Weights = Literal["unit", "random"]
Construction = Literal["lightest", "shortest", "greedy"]
Neighbourhood = Literal["add", "rebuild", "repair"]

# With weights from 1, a few very light edges decide the optimum, and even short runs often find it.
_WEIGHT_RANGES = {"unit": (1, 1), "random": (20, 100)}
_REWIRED = 0.1  # The share of a small world's edges that are shortcuts.


@dataclass(frozen=True, eq=False)
class AugmentationProblem:
    """A spanning tree on the vertices 0, 1, ..., and the edges that may be added. Both hold a pair of ends per row."""

    tree: np.ndarray = field(repr=False)
    edges: np.ndarray = field(repr=False)
    weights: np.ndarray = field(repr=False)  # One for each row of `edges`.

    def __post_init__(self) -> None:
        tree, edges, weights = (_array(name, getattr(self, name)) for name in ("tree", "edges", "weights"))
        for name, pairs in (("tree", tree), ("edges", edges)):
            if pairs.ndim != 2 or pairs.shape[1] != 2 or not len(pairs) or pairs.dtype.kind not in "iu":
                raise InputError(f"{name}= has 2 whole numbers in each row, got {pairs.dtype} of shape {pairs.shape}.")
            if len(outside := pairs[(pairs < 0) | (pairs > len(tree))]):
                raise InputError(f"{name}= has the vertex {outside[0]}, but the tree joins 0 to {len(tree)}.")
        if weights.shape != (len(edges),) or weights.dtype.kind not in "iuf":
            raise InputError(
                f"weights= has a number for each of {len(edges)} edges, got {weights.dtype} of shape {weights.shape}."
            )
        if len(wrong := weights[~np.isfinite(weights) | (weights <= 0)]):
            raise InputError(f"A weight is a finite number above 0, not {wrong[0]}.")
        for name, array in (("tree", tree), ("edges", edges), ("weights", weights)):
            array.flags.writeable = False  # What is cached below depends on them.
            object.__setattr__(self, name, array)
        if len(bridges := np.flatnonzero(np.diff(self.covering.coverers[0])[1:] == 0) + 1):
            ends = f"({self.covering.parents[bridges[0]]}, {bridges[0]})"
            raise InputError(f"The tree edge {ends} stays a bridge even with all edges added. Add one across it.")

    def __repr__(self) -> str:
        return f"AugmentationProblem({len(self.tree) + 1} vertices, {len(self.edges)} edges to choose from)"

    @cached_property
    def optimum(self) -> float:
        """The least total weight, by integer programming: about a second or less on 100 vertices."""
        from scipy import optimize, sparse

        starts, edges = self.covering.coverers
        covers = sparse.csr_array((np.ones(len(edges)), edges, starts[1:]), shape=(len(self.tree), len(self.edges)))
        solved = optimize.milp(
            self.weights / self.weights.min(),  # The solver's tolerances are absolute.
            constraints=optimize.LinearConstraint(covers, lb=1),
            integrality=1,
            bounds=optimize.Bounds(0, 1),
            options={"mip_rel_gap": 0},
        )
        if not solved.success:
            raise InputError(f"No optimum was found for these weights: {solved.message}")
        return float(self.weights[solved.x > 0.5].sum())

    @cached_property
    def covering(self) -> Covering:
        """The same problem as one of set covering."""
        parents, below = _hang(self.tree)
        covers = below[:, self.edges[:, 0]] != below[:, self.edges[:, 1]]
        return Covering(
            paths=sparse_rows(covers.T),
            coverers=sparse_rows(covers),
            weights=self.weights.astype(float),
            parents=parents,
            depths=below.sum(axis=0),
        )


@dataclass(frozen=True, eq=False)
class Augmentation:
    """With the rows `added` of the problem's edges, the tree has no bridge. None of them can be left out."""

    added: np.ndarray = field(repr=False)
    weight: float
    steps: int  # Looks at an edge or a tree edge after the construction. Unlike a time, a seed repeats it.


def random_augmentation(
    vertices: int, *, kind: Kind = "uniform", density: float = 0.25, weights: Weights = "random", rng: Seed = None
) -> AugmentationProblem:
    """A random spanning tree of a graph that joins the share `density` of all pairs, and the graph's other edges.

    A graph that falls apart or has a bridge gets the few more edges that it needs, so there is always a solution.

    kind: "uniform" joins any pairs with equal chance. "geometric" joins the closest pairs of random points in a
        square. "smallworld" joins the closest pairs on a ring, then moves a tenth of the edges to random pairs.
    weights: "unit" is 1 for every edge. "random" is a whole number from 20 to 100.
    """
    from scipy.sparse import csgraph, csr_array

    vertices = whole("vertices", vertices, 3)
    chosen = one_of("kind", kind, get_args(Kind))
    lightest, heaviest = _WEIGHT_RANGES[one_of("weights", weights, get_args(Weights))]
    between("density", density, 0, 1)
    generator = np.random.default_rng(rng)
    joined = round(density * vertices * (vertices - 1) / 2)
    pairs = _ranked_pairs(vertices, chosen, joined, generator)
    # Distinct costs make the tree unique. It takes a pair from outside the graph only to connect it.
    costs = 1.0 + np.concatenate([generator.permutation(joined), np.arange(joined, len(pairs))])
    tree_costs = csgraph.minimum_spanning_tree(csr_array((costs, pairs.T.astype(np.int32)), shape=(vertices, vertices)))
    in_tree = np.isin(costs, tree_costs.data)
    tree, others = pairs[in_tree], pairs[~in_tree]
    is_offered = np.flatnonzero(~in_tree) < joined
    for side in _hang(tree)[1][1:]:
        is_across = side[others[:, 0]] != side[others[:, 1]]
        if not (is_across & is_offered).any():
            is_offered[is_across.argmax()] = True
    edges = others[is_offered]
    return AugmentationProblem(tree, edges, generator.integers(lightest, heaviest + 1, size=len(edges)))


def augment_tree(
    problem: AugmentationProblem,
    *,
    construction: Construction = "greedy",
    neighbourhood: Neighbourhood = "rebuild",
    k: int = 3,
    steps: int = 100_000,
    rng: Seed = None,
) -> Augmentation:
    """One run: construct a solution, then try random moves and keep each that is no worse. Ties fall at random.

    construction: until no bridge is left, pick one at random. "lightest" adds the lightest edge across it, "greedy"
        the one with the least weight per bridge covered. "shortest" picks a second bridge, and covers the tree path
        from one to the other at the least weight, which is a shortest path problem.
    neighbourhood: the kind of move. "add" adds `k` random edges. "rebuild" removes `k` and goes on as "greedy" does,
        "repair" as "shortest" does. Every construction and move ends by trimming the edges that are not needed,
        heaviest first.
    steps: the budget of the search, in looks at an edge or a tree edge, so cheap moves are tried more often.
        The last move is finished. With 0, the result is the construction.
    """
    if not isinstance(problem, AugmentationProblem):
        raise InputError(f"problem= is an AugmentationProblem, not {type(problem).__name__}.")
    start = one_of("construction", construction, get_args(Construction))
    move = one_of("neighbourhood", neighbourhood, get_args(Neighbourhood))
    size = min(whole("k", k), len(problem.edges))
    budget = whole("steps", steps, 0)

    from expkit.solvers import _augmentation_kernels as kernels

    generator = np.random.default_rng(rng)
    added, spent = kernels.search(
        problem.covering,
        construction=kernels.RULES[start],
        move=kernels.RULES[move],
        k=size,
        budget=budget,
        rng=generator,
    )
    added.sort()
    return Augmentation(added, float(problem.weights[added].sum()), int(spent))


def _array(name: str, values: object) -> np.ndarray:
    try:
        return np.array(values)
    except ValueError:
        raise InputError(f"{name}= is an array, but its rows differ in length.") from None


def _hang(tree: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """With vertex 0 as the root: the parents, and a matrix whose entry [t, v] says if v is below the tree edge t."""
    from scipy.sparse import csgraph

    vertices = len(tree) + 1
    graph, below = np.zeros((2, vertices, vertices), dtype=bool)
    graph[tree[:, 0], tree[:, 1]] = True
    order, parents = csgraph.breadth_first_order(graph, 0, directed=False)
    if len(apart := np.setdiff1d(np.arange(vertices), order)):
        raise InputError(f"tree= is not a spanning tree: no path leads from vertex 0 to vertex {apart[0]}.")
    for vertex in order[1:]:
        below[:, vertex] = below[:, parents[vertex]]
        below[vertex, vertex] = True
    return parents.astype(np.int64), below


def _ranked_pairs(vertices: int, kind: str, joined: int, rng: np.random.Generator) -> np.ndarray:
    """All pairs of vertices: the `joined` edges of the graph, then the rest, those that suit the kind best first."""
    pairs = rng.permutation(np.column_stack(np.triu_indices(vertices, 1)))
    first, second = pairs.T
    if kind == "geometric":
        points = rng.random((vertices, 2))
        return pairs[np.linalg.norm(points[first] - points[second], axis=1).argsort(kind="stable")]
    if kind == "smallworld":
        pairs = pairs[np.minimum(second - first, vertices - second + first).argsort(kind="stable")]
        moved = min(round(_REWIRED * joined), len(pairs) - joined)
        near, far = rng.permutation(joined)[:moved], joined + rng.permutation(len(pairs) - joined)[:moved]
        pairs[near], pairs[far] = pairs[far], pairs[near]
    return pairs
