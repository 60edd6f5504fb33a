"""Knapsack and generalised assignment problems with a chosen rank correlation and tightness."""

from dataclasses import dataclass

import numpy as np

from expkit._core.arguments import Seed, whole
from expkit._core.errors import InputError
from expkit.solvers.instances import Instance, between, positive, redrawn

_LARGEST = 1000
_MOST_NODES = 200  # Unlike a time limit, this gives a seed the same instance on every machine.


@dataclass(frozen=True, eq=False, repr=False)
class Knapsack(Instance):
    """Choose the items of most profit whose weights sum to at most `capacity`."""

    weights: np.ndarray
    profits: np.ndarray
    capacity: int

    def measures(self) -> dict[str, float]:
        correlation, tightness = _spearman(self.weights, self.profits), float(self.capacity / self.weights.sum())
        return {"size": len(self.weights), "correlation": correlation, "tightness": tightness}

    def _elements(self) -> dict[str, np.ndarray]:
        return {"weight": self.weights, "profit": self.profits}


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

    def _elements(self) -> dict[str, np.ndarray]:
        return {"weight": self.weights.ravel(), "cost": self.costs.ravel(), "capacity": self.capacities}


def random_knapsack(items: int, *, correlation: float = 0.0, tightness: float = 0.5, rng: Seed = None) -> Knapsack:
    """Weights and profits uniform from 1 to 1000. An instance in which no item fits, or all do, is drawn again.

    correlation: the expected Spearman correlation of weight and profit. Positive ones are harder.
    tightness: the capacity, as a share of the total weight.
    """
    items, generator = whole("items", items, 3), np.random.default_rng(rng)
    targets = {"correlation": between("correlation", correlation, -1, 1), "tightness": positive("tightness", tightness)}
    if tightness >= 1:
        raise InputError(f"tightness= is the capacity as a share of the total weight, below 1, not {tightness!r}.")

    def draw() -> Knapsack:
        weights, profits = _correlated(items, correlation, generator)
        return Knapsack(weights, profits, round(tightness * weights.sum()), targets=targets)

    def is_open(problem: Knapsack) -> bool:
        return bool(problem.weights.min() <= problem.capacity < problem.weights.sum())

    return redrawn(draw, is_open, "trivial: no item fits, or all do", "Move tightness= towards 0.5.")


def random_assignment(
    jobs: int, *, agents: int = 5, correlation: float = 0.0, tightness: float = 0.8, rng: Seed = None
) -> GeneralisedAssignment:
    """Weights and costs uniform from 1 to 1000.

    An instance is drawn again if every job fits with its cheapest agent, or if a short exact search finds no solution.

    correlation: the expected Spearman correlation of weight and cost. Negative ones are harder.
    tightness: an agent's capacity, as a share of what an even part of the jobs weighs for it on average.
    """
    jobs, agents, generator = whole("jobs", jobs, 2), whole("agents", agents, 2), np.random.default_rng(rng)
    targets = {"correlation": between("correlation", correlation, -1, 1), "tightness": positive("tightness", tightness)}

    def draw() -> GeneralisedAssignment:
        weights, costs = _correlated(agents * jobs, correlation, generator).reshape(2, agents, jobs)
        capacities = np.rint(tightness * weights.sum(axis=1) / agents).astype(np.int64)
        return GeneralisedAssignment(weights, costs, capacities, targets=targets)

    def is_open(problem: GeneralisedAssignment) -> bool:
        return not _fits(problem, problem.costs.argmin(axis=0)) and _has_solution(problem)

    advice = f"Below a tightness of about {2 / (agents + 1):.2g} the jobs do not fit; far above it, the cheapest do."
    return redrawn(draw, is_open, "infeasible or trivial", advice)


def _correlated(amount: int, correlation: float, rng: np.random.Generator) -> np.ndarray:
    """Two rows of uniform whole numbers, made from correlated normal ones."""
    from scipy import optimize, special

    # Moran's (1948) mean of Spearman's coefficient. Its limit gives 2 sin(πρ/6), which falls short in small instances.
    def excess(normal: float) -> float:
        return 6 * (np.arcsin(normal) + (amount - 2) * np.arcsin(normal / 2)) / (np.pi * (amount + 1)) - correlation

    normal = optimize.brentq(excess, -1, 1) if abs(correlation) < 1 - 1e-12 else np.sign(correlation)
    first, noise = rng.standard_normal((2, amount))
    shares = special.ndtr([first, normal * first + np.sqrt(1 - normal**2) * noise])
    return np.ceil(_LARGEST * shares).astype(np.int64)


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
    options = {"node_limit": _MOST_NODES}
    found = optimize.milp(np.zeros(agents * jobs), integrality=1, bounds=(0, 1), constraints=rules, options=options)
    return found.x is not None
