"""Instances in the plane: circles to enclose, and networks with commodities to route."""

from dataclasses import dataclass

import numpy as np

from expkit._core.arguments import Seed, whole
from expkit._core.errors import InputError
from expkit.solvers.instances import Instance, between, positive, redrawn

_MOST_NODES = 1000


@dataclass(frozen=True, eq=False, repr=False)
class Circles(Instance):
    """Find the smallest circle that encloses all of these."""

    centres: np.ndarray
    radii: np.ndarray

    def measures(self) -> dict[str, float]:
        spread = float(np.sqrt(np.square(self.centres).mean()))
        return {"size": len(self.radii), "spread": spread, "radius": float(self.radii.mean())}

    def _elements(self) -> dict[str, np.ndarray]:
        return {"distance from the origin": np.linalg.norm(self.centres, axis=1), "radius": self.radii}


@dataclass(frozen=True, eq=False, repr=False)
class PlanarNetwork(Instance):
    """Route each commodity, a pair of nodes, over arcs that join pairs of `points` both ways and do not cross."""

    points: np.ndarray
    arcs: np.ndarray
    commodities: np.ndarray

    @property
    def costs(self) -> np.ndarray:
        """The length of each arc."""
        return _lengths(self.points, self.arcs)

    def measures(self) -> dict[str, float]:
        density, trip = len(self.arcs) / _room(self.points), float(self._elements()["trip"].mean())
        return {"size": len(self.points), "density": density, "trip": trip}

    def _elements(self) -> dict[str, np.ndarray]:
        degrees = np.bincount(self.arcs.ravel(), minlength=len(self.points))
        return {"arcs at a node": degrees, "trip": _lengths(self.points, self.commodities)}


def random_circles(circles: int, *, spread: float = 1.0, radius: float = 0.2, rng: Seed = None) -> Circles:
    """Normal centres with the standard deviation `spread`, and uniform radii with the mean `radius`.

    An instance in which one circle encloses the others is drawn again.
    """
    circles, generator = whole("circles", circles, 2), np.random.default_rng(rng)
    targets = {"spread": positive("spread", spread), "radius": positive("radius", radius)}

    def draw() -> Circles:
        centres = generator.normal(0, spread, (circles, 2))
        return Circles(centres, generator.uniform(0, 2 * radius, circles), targets=targets)

    def is_open(problem: Circles) -> bool:
        largest = problem.radii.argmax()
        reach = np.linalg.norm(problem.centres - problem.centres[largest], axis=1) + problem.radii
        return bool(reach.max() > problem.radii[largest])

    return redrawn(draw, is_open, "trivial: one circle encloses the others", "Lower radius= or raise spread=.")


def random_network(nodes: int, *, commodities: int = 10, density: float = 1.0, rng: Seed = None) -> PlanarNetwork:
    """Uniform points in the unit square, joined from the shortest arc up, leaving out arcs that would cross.

    The commodities are distinct random pairs of nodes. A network that falls into parts is drawn again.

    density: the number of arcs, as a share of the most that fit without a crossing.
    """
    from scipy import sparse

    nodes, generator = whole("nodes", nodes, 3), np.random.default_rng(rng)
    if nodes > _MOST_NODES:
        raise InputError(f"A network has at most {_MOST_NODES:,} nodes, not {nodes:,}.")
    pairs = np.column_stack(np.triu_indices(nodes, 1))
    if whole("commodities", commodities) > len(pairs):
        raise InputError(f"{nodes} nodes form {len(pairs)} pairs, too few for {commodities} commodities.")
    targets = {"density": between("density", density, 1 / 3, 1)}

    def draw() -> PlanarNetwork:
        points = generator.random((nodes, 2))
        arcs = _uncrossed(points, pairs, round(density * _room(points)))
        ends = generator.permuted(generator.choice(pairs, commodities, replace=False), axis=1)
        return PlanarNetwork(points, arcs, ends, targets=targets)

    def is_connected(network: PlanarNetwork) -> bool:
        graph = sparse.csr_array((np.ones(len(network.arcs)), tuple(network.arcs.T)), shape=(nodes, nodes))
        return bool(sparse.csgraph.connected_components(graph, directed=False)[0] == 1)

    return redrawn(draw, is_connected, "not connected", "Raise density=.")


def _lengths(points: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    return np.linalg.norm(points[pairs[:, 0]] - points[pairs[:, 1]], axis=1)


def _room(points: np.ndarray) -> int:
    """The arcs of any triangulation, by Euler's formula."""
    from scipy import spatial

    return 3 * len(points) - 3 - len(spatial.ConvexHull(points).vertices)


def _uncrossed(points: np.ndarray, pairs: np.ndarray, amount: int) -> np.ndarray:
    waiting, arcs = pairs[_lengths(points, pairs).argsort()], np.empty((amount, 2), dtype=np.int64)
    x, y = points.T

    def side(start: np.ndarray, end: np.ndarray, point: np.ndarray) -> np.ndarray:
        """Exactly 0 at either end, so arcs that share a node do not cross."""
        return (x[end] - x[start]) * (y[point] - y[start]) - (y[end] - y[start]) * (x[point] - x[start])

    for place in range(amount):
        arcs[place], waiting = waiting[0], waiting[1:]
        a, b = arcs[place]
        sides = side(a, b, np.arange(len(points)))
        straddling = np.flatnonzero(sides[waiting[:, 0]] * sides[waiting[:, 1]] < 0)
        c, d = waiting[straddling].T
        waiting = np.delete(waiting, straddling[side(c, d, a) * side(c, d, b) < 0], axis=0)
    return arcs
