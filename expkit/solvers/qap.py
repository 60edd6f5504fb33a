"""The bi-objective quadratic assignment problem (QAP), and weighted robust tabu search for it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from expkit._core.arguments import Seed, whole
from expkit._core.errors import InputError
from expkit.solvers.instances import between

_LARGEST_ENTRY = 100


@dataclass(frozen=True, eq=False)
class BiObjectiveQAP:
    """Place n facilities at n locations. Each of two flows gives a cost: the sum of flow times distance.

    The matrices are symmetric whole numbers with a zero diagonal.
    """

    distances: np.ndarray
    flows: np.ndarray

    def __post_init__(self) -> None:
        size = len(self.distances)
        if size < 2 or self.distances.shape != (size, size) or self.flows.shape != (2, size, size):
            raise InputError("A QAP takes n x n distances and 2 x n x n flows, with n at least 2.")
        for matrix in (self.distances, *self.flows):
            if (matrix != matrix.T).any() or matrix.diagonal().any() or (matrix % 1).any():
                raise InputError("The matrices of a QAP must be symmetric whole numbers with a zero diagonal.")

    def costs(self, locations: np.ndarray) -> np.ndarray:
        """Both costs, where facility i stands at `locations[i]`."""
        return (self.flows * self.distances[np.ix_(locations, locations)]).sum(axis=(1, 2))


def random_qap(size: int, *, correlation: float = 0.0, rng: Seed = None) -> BiObjectiveQAP:
    """An instance with entries uniform from 1 to 100, whose two flows have the given correlation."""
    size, correlation = whole("size", size, 2), between("correlation", correlation, -1, 1)
    rng = np.random.default_rng(rng)
    pairs = np.triu_indices(size, 1)
    # Two normals with this correlation have ranks with the wanted one.
    normal = 2 * np.sin(np.pi * correlation / 6)
    first, noise = rng.standard_normal((2, len(pairs[0])))
    second = normal * first + np.sqrt(max(0.0, 1 - normal**2)) * noise
    matrices = np.zeros((3, size, size), dtype=np.int64)
    for matrix, scores in zip(matrices, (rng.random(len(first)), first, second), strict=True):
        matrix[pairs] = 1 + scores.argsort().argsort() * _LARGEST_ENTRY // len(scores)
    matrices += matrices.transpose(0, 2, 1).copy()
    return BiObjectiveQAP(matrices[0], matrices[1:])


def weighted_tabu_search(problem: BiObjectiveQAP, *, weights: int, iterations: int, rng: Seed = None) -> pd.DataFrame:
    """One run: the nondominated costs `f1`, `f2` among the results of several tabu searches.

    Each of `weights` evenly spaced weighted sums of the two flows is minimised by `iterations` steps of
    robust tabu search (Taillard, 1991) from a random assignment.
    """
    from expkit.solvers._qap_kernels import robust_tabu_search

    weights, iterations = whole("weights", weights, 2), whole("iterations", iterations)
    rng = np.random.default_rng(rng)
    distances = problem.distances.astype(np.int64)
    size = len(distances)
    found = []
    for weight in range(weights):
        flow = ((weights - 1 - weight) * problem.flows[0] + weight * problem.flows[1]).astype(np.int64)
        tenures = rng.integers(int(0.9 * size), int(1.1 * size) + 1, size=(iterations, 2))
        found.append(problem.costs(robust_tabu_search(flow, distances, rng.permutation(size), tenures)))
    costs = np.unique(found, axis=0)
    front = costs[np.r_[True, costs[1:, 1] < np.minimum.accumulate(costs[:-1, 1])]]
    return pd.DataFrame(front, columns=["f1", "f2"])
