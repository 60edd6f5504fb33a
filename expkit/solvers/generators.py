"""Instance generators: knapsack, generalised assignment, one-machine scheduling, enclosing circle, planar network."""

from dataclasses import dataclass

import numpy as np

from expkit._core.arguments import Seed, whole
from expkit._core.errors import InputError
from expkit.solvers.instances import Instance, between, positive, redrawn

_LARGEST_WEIGHT = 1000
_MOST_SEARCH_NODES = 200  # Unlike a time limit, this gives a seed the same instance on every machine.
_LONGEST_JOB = 100
_MOST_NETWORK_NODES = 1000


@dataclass(frozen=True, eq=False, repr=False)
class Knapsack(Instance):
    """Choose the items of most profit whose weights sum to at most `capacity`."""

    weights: np.ndarray
    profits: np.ndarray
    capacity: int

    def measures(self) -> dict[str, float]:
        correlation = _spearman(self.weights, self.profits)
        tightness = float(self.capacity / self.weights.sum())
        return {"size": len(self.weights), "correlation": correlation, "tightness": tightness}

    def elements(self) -> dict[str, np.ndarray]:
        return {"weight": self.weights, "profit": self.profits}


def random_knapsack(items: int, *, correlation: float = 0.0, tightness: float = 0.5, rng: Seed = None) -> Knapsack:
    """Weights and profits uniform from 1 to 1000. An instance in which no item fits, or all do, is drawn again.

    correlation: the expected Spearman correlation of weight and profit. Positive ones are harder.
    tightness: the capacity, as a share of the total weight.
    """
    items = whole("items", items, 3)
    generator = np.random.default_rng(rng)
    targets = {"correlation": between("correlation", correlation, -1, 1), "tightness": positive("tightness", tightness)}
    if tightness >= 1:
        raise InputError(f"tightness= is the capacity as a share of the total weight, below 1, not {tightness!r}.")

    def draw() -> Knapsack:
        weights, profits = _correlated(items, correlation, generator)
        return Knapsack(weights, profits, round(tightness * weights.sum()), targets=targets)

    def is_open(problem: Knapsack) -> bool:
        return bool(problem.weights.min() <= problem.capacity < problem.weights.sum())

    return redrawn(draw, is_open, "trivial: no item fits, or all do", "Move tightness= towards 0.5.")


@dataclass(frozen=True, eq=False, repr=False)
class GeneralisedAssignment(Instance):
    """Give each job j to one agent i at the least sum of `costs[i, j]`, with `weights[i, j]` within `capacities[i]`."""

    weights: np.ndarray
    costs: np.ndarray
    capacities: np.ndarray

    def measures(self) -> dict[str, float]:
        agents, jobs = self.weights.shape
        tightness = float(agents * self.capacities.sum() / self.weights.sum())
        return {"size": jobs, "correlation": _spearman(self.weights, self.costs), "tightness": tightness}

    def elements(self) -> dict[str, np.ndarray]:
        return {"weight": self.weights.ravel(), "cost": self.costs.ravel(), "capacity": self.capacities}


def random_assignment(
    jobs: int, *, agents: int = 5, correlation: float = 0.0, tightness: float = 0.8, rng: Seed = None
) -> GeneralisedAssignment:
    """Weights and costs uniform from 1 to 1000.

    An instance is drawn again if every job fits with its cheapest agent, or if a short exact search finds no solution.

    correlation: the expected Spearman correlation of weight and cost. Negative ones are harder.
    tightness: an agent's capacity, as a share of what an even part of the jobs weighs for it on average.
    """
    jobs = whole("jobs", jobs, 2)
    agents = whole("agents", agents, 2)
    generator = np.random.default_rng(rng)
    targets = {"correlation": between("correlation", correlation, -1, 1), "tightness": positive("tightness", tightness)}

    def draw() -> GeneralisedAssignment:
        weights, costs = _correlated(agents * jobs, correlation, generator).reshape(2, agents, jobs)
        capacities = np.rint(tightness * weights.sum(axis=1) / agents).astype(np.int64)
        return GeneralisedAssignment(weights, costs, capacities, targets=targets)

    def is_open(problem: GeneralisedAssignment) -> bool:
        return not _fits(problem, problem.costs.argmin(axis=0)) and _has_solution(problem)

    advice = f"Below a tightness of about {2 / (agents + 1):.2g} the jobs do not fit; far above it, the cheapest do."
    return redrawn(draw, is_open, "infeasible or trivial", advice)


@dataclass(frozen=True, eq=False, repr=False)
class Jobs(Instance):
    """A job starts no sooner than its release, and is late if it ends after it is due.

    Where `precedes[i, j]`, job i ends before j starts; i is then the lower number.
    """

    durations: np.ndarray
    releases: np.ndarray
    dues: np.ndarray
    precedes: np.ndarray

    def measures(self) -> dict[str, float]:
        jobs = len(self.durations)
        work = self.durations.sum()
        elements = self.elements()
        return {
            "size": jobs,
            "release_window": float(2 * self.releases.mean() / work),
            "slack": float(elements["slack"].mean() / work),
            "density": float(elements["arcs at a job"].mean() / (jobs - 1)),
        }

    def elements(self) -> dict[str, np.ndarray]:
        return {
            "duration": self.durations,
            "release": self.releases,
            "slack": self.dues - self.releases - self.durations,
            "arcs at a job": self.precedes.sum(axis=0) + self.precedes.sum(axis=1),
        }


def random_jobs(
    jobs: int, *, release_window: float = 0.5, slack: float = 0.25, density: float = 0.1, rng: Seed = None
) -> Jobs:
    """Durations uniform from 1 to 100. Dates scale with the total work, so that more jobs are not more crowded.

    release_window: releases are uniform from 0 to this share of the total work.
    slack: the mean time that a job may wait and not be late, as a share of the total work. It is uniform from 0.
    density: the chance of an arc between any two jobs, so that the first job has as many as one in the middle.
    """
    jobs = whole("jobs", jobs, 2)
    generator = np.random.default_rng(rng)
    targets = {
        "release_window": between("release_window", release_window, 0, 100),
        "slack": between("slack", slack, 0, 100),
        "density": between("density", density, 0, 1),
    }
    durations = generator.integers(1, _LONGEST_JOB + 1, jobs)
    spans = durations.sum() * np.array([[release_window], [2 * slack]])
    releases, waits = np.rint(spans * generator.random((2, jobs))).astype(np.int64)
    precedes = np.triu(generator.random((jobs, jobs)) < density, 1)
    return Jobs(durations, releases, releases + durations + waits, precedes, targets=targets)


@dataclass(frozen=True, eq=False, repr=False)
class Circles(Instance):
    """Find the smallest circle that encloses all of these."""

    centres: np.ndarray
    radii: np.ndarray

    def measures(self) -> dict[str, float]:
        spread = float(np.sqrt(np.square(self.centres).mean()))
        return {"size": len(self.radii), "spread": spread, "radius": float(self.radii.mean())}

    def elements(self) -> dict[str, np.ndarray]:
        return {"distance from the origin": np.linalg.norm(self.centres, axis=1), "radius": self.radii}


def random_circles(circles: int, *, spread: float = 1.0, radius: float = 0.2, rng: Seed = None) -> Circles:
    """Normal centres with the standard deviation `spread`, and uniform radii with the mean `radius`.

    An instance in which one circle encloses the others is drawn again.
    """
    circles = whole("circles", circles, 2)
    generator = np.random.default_rng(rng)
    targets = {"spread": positive("spread", spread), "radius": positive("radius", radius)}

    def draw() -> Circles:
        centres = generator.normal(0, spread, (circles, 2))
        return Circles(centres, generator.uniform(0, 2 * radius, circles), targets=targets)

    def is_open(problem: Circles) -> bool:
        largest = problem.radii.argmax()
        reach = np.linalg.norm(problem.centres - problem.centres[largest], axis=1) + problem.radii
        return bool(reach.max() > problem.radii[largest])

    return redrawn(draw, is_open, "trivial: one circle encloses the others", "Lower radius= or raise spread=.")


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
        density = len(self.arcs) / _most_arcs(self.points)
        trip = float(self.elements()["trip"].mean())
        return {"size": len(self.points), "density": density, "trip": trip}

    def elements(self) -> dict[str, np.ndarray]:
        degrees = np.bincount(self.arcs.ravel(), minlength=len(self.points))
        return {"arcs at a node": degrees, "trip": _lengths(self.points, self.commodities)}


def random_network(nodes: int, *, commodities: int = 10, density: float = 1.0, rng: Seed = None) -> PlanarNetwork:
    """Uniform points in the unit square, joined from the shortest arc up, leaving out arcs that would cross.

    The commodities are distinct random pairs of nodes. A network that falls into parts is drawn again.

    density: the number of arcs, as a share of the most that fit without a crossing.
    """
    from scipy import sparse

    nodes = whole("nodes", nodes, 3)
    generator = np.random.default_rng(rng)
    if nodes > _MOST_NETWORK_NODES:
        raise InputError(f"A network has at most {_MOST_NETWORK_NODES:,} nodes, not {nodes:,}.")
    pairs = np.column_stack(np.triu_indices(nodes, 1))
    if whole("commodities", commodities) > len(pairs):
        raise InputError(f"{nodes} nodes form {len(pairs)} pairs, too few for {commodities} commodities.")
    targets = {"density": between("density", density, 1 / 3, 1)}

    def draw() -> PlanarNetwork:
        points = generator.random((nodes, 2))
        arcs = _uncrossed(points, pairs, round(density * _most_arcs(points)))
        ends = generator.permuted(generator.choice(pairs, commodities, replace=False), axis=1)
        return PlanarNetwork(points, arcs, ends, targets=targets)

    def is_connected(network: PlanarNetwork) -> bool:
        graph = sparse.csr_array((np.ones(len(network.arcs)), tuple(network.arcs.T)), shape=(nodes, nodes))
        return bool(sparse.csgraph.connected_components(graph, directed=False)[0] == 1)

    return redrawn(draw, is_connected, "not connected", "Raise density=.")


def _correlated(amount: int, correlation: float, rng: np.random.Generator) -> np.ndarray:
    """Two rows of uniform whole numbers, made from correlated normal ones."""
    from scipy import optimize, special

    # Moran's (1948) mean of Spearman's coefficient. Its limit gives 2 sin(πρ/6), which falls short in small instances.
    def excess(normal: float) -> float:
        return 6 * (np.arcsin(normal) + (amount - 2) * np.arcsin(normal / 2)) / (np.pi * (amount + 1)) - correlation

    normal = optimize.brentq(excess, -1, 1) if abs(correlation) < 1 - 1e-12 else np.sign(correlation)
    first, noise = rng.standard_normal((2, amount))
    shares = special.ndtr([first, normal * first + np.sqrt(1 - normal**2) * noise])
    return np.ceil(_LARGEST_WEIGHT * shares).astype(np.int64)


def _spearman(first: np.ndarray, second: np.ndarray) -> float:
    from scipy import stats

    return float(np.corrcoef(stats.rankdata(first), stats.rankdata(second))[0, 1])


def _fits(problem: GeneralisedAssignment, agent_of: np.ndarray) -> bool:
    taken = problem.weights[agent_of, np.arange(len(agent_of))]
    return bool((np.bincount(agent_of, taken, len(problem.capacities)) <= problem.capacities).all())


def _has_solution(problem: GeneralisedAssignment) -> bool:
    from scipy import optimize, sparse

    if _fits(problem, problem.weights.argmin(axis=0)):
        return True
    if problem.weights.min(axis=0).sum() > problem.capacities.sum():
        return False
    agents, jobs = problem.weights.shape
    rules = [
        optimize.LinearConstraint(sparse.hstack([sparse.eye_array(jobs)] * agents), 1, 1),
        optimize.LinearConstraint(sparse.block_diag(list(problem.weights[:, None] * 1.0)), ub=problem.capacities),
    ]
    options = {"node_limit": _MOST_SEARCH_NODES}
    found = optimize.milp(np.zeros(agents * jobs), integrality=1, bounds=(0, 1), constraints=rules, options=options)
    return found.x is not None


def _lengths(points: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    return np.linalg.norm(points[pairs[:, 0]] - points[pairs[:, 1]], axis=1)


def _most_arcs(points: np.ndarray) -> int:
    """The arcs of any triangulation, by Euler's formula."""
    from scipy import spatial

    return 3 * len(points) - 3 - len(spatial.ConvexHull(points).vertices)


def _uncrossed(points: np.ndarray, pairs: np.ndarray, amount: int) -> np.ndarray:
    waiting = pairs[_lengths(points, pairs).argsort()]
    arcs = np.empty((amount, 2), dtype=np.int64)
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
