"""The Euclidean travelling salesperson problem (TSP) with one or more objectives, and 2-opt local search for it."""

from itertools import product
from typing import Literal

import numpy as np
import pandas as pd

from expkit._core.arguments import Seed, whole
from expkit._core.errors import InputError
from expkit._core.tables import choose

_SIDE = 1000


def random_tsp(cities: int, *, objectives: int = 2, rng: Seed = None) -> np.ndarray:
    """Rounded distances, objectives x cities x cities. Each objective places the cities anew in a square."""
    shape = (whole("objectives", objectives), whole("cities", cities, 8), 2)
    places = np.random.default_rng(rng).uniform(0, _SIDE, shape)
    return np.linalg.norm(places[:, :, None] - places[:, None], axis=-1).round().astype(np.int64)


def weighted_tsp_search(
    distances: np.ndarray,
    *,
    strategy: Literal["two-phase", "restart"],
    steps: int,
    kicks: int = 0,
    rng: Seed = None,
) -> pd.DataFrame:
    """One run: the nondominated lengths `f1`, `f2`, ... from local searches on weighted sums of the objectives.

    The weights are all ways to share `steps` among the objectives, starting with all on the first.

    strategy: "restart" begins each search at a random tour. "two-phase" begins each at the last one's result.
    kicks: extra effort, as perturbations of the tour. Restarts share them out; the two-phase search spends
        them all in its first phase, on the first objective.
    """
    import moocore

    choose("strategy", strategy, ["two-phase", "restart"])
    generator, distances = np.random.default_rng(rng), _checked(distances)
    steps, kicks = whole("steps", steps), whole("kicks", kicks, 0)
    if len(distances) < 2:
        raise InputError(f"Expected at least 2 objectives, got {len(distances)}.")
    shares = [each for each in product(range(steps, -1, -1), repeat=len(distances)) if sum(each) == steps]
    tour = None
    found: list[np.ndarray] = []
    for weights in shares:
        is_restart = strategy == "restart"
        effort = kicks // len(shares) if is_restart else 0 if found else kicks
        start = generator.permutation(distances.shape[1]) if is_restart or tour is None else tour
        tour, _ = _iterated(np.tensordot(weights, distances, 1), start, effort, generator, is_restart=False)
        found.append(distances[:, tour, np.roll(tour, 1)].sum(axis=1))
    front = moocore.filter_dominated(np.unique(found, axis=0)).astype(np.int64)
    return pd.DataFrame(front, columns=[f"f{i + 1}" for i in range(len(distances))])


def tsp_trace(
    distances: np.ndarray,
    *,
    strategy: Literal["iterated", "restart"],
    searches: int,
    rng: Seed = None,
) -> pd.DataFrame:
    """One run on the first objective: the `best` length after each improvement, by `time` in local searches.

    strategy: each search begins at a perturbed copy of the best tour, or at a random one.
    """
    choose("strategy", strategy, ["iterated", "restart"])
    generator, matrix = np.random.default_rng(rng), _checked(distances)[0]
    searches = whole("searches", searches)
    start = generator.permutation(len(matrix))
    _, lengths = _iterated(matrix, start, searches - 1, generator, is_restart=strategy == "restart")
    trace = pd.DataFrame({"time": np.arange(1, searches + 1), "best": lengths})
    return trace[(trace["best"].diff() != 0) | (trace["time"] == searches)].reset_index(drop=True)


def _checked(distances: np.ndarray) -> np.ndarray:
    matrices = np.array(distances, ndmin=3)
    if matrices.ndim != 3 or not np.array_equal(matrices, matrices.round().transpose(0, 2, 1)) or len(matrices[0]) < 8:
        raise InputError("Distances are symmetric matrices of whole numbers, for at least 8 cities.")
    return matrices.astype(np.int64)


def _iterated(
    matrix: np.ndarray, start: np.ndarray, kicks: int, rng: np.random.Generator, *, is_restart: bool
) -> tuple[np.ndarray, list[int]]:
    """The best tour of 1 + `kicks` local searches, and the best length after each."""
    from expkit.solvers.two_opt import two_opt

    best, lengths = start, [np.iinfo(np.int64).max]
    for search in range(1 + kicks):
        if search and is_restart:
            start = rng.permutation(len(best))
        elif search:  # A double bridge, which 2-opt cannot easily undo.
            a, b, c, d = np.split(best, np.sort(rng.choice(np.arange(1, len(best)), 3, replace=False)))
            start = np.concatenate([a, c, b, d])
        tour = two_opt(matrix, start)
        length = int(matrix[tour, np.roll(tour, 1)].sum())
        best = tour if length < lengths[-1] else best
        lengths.append(min(length, lengths[-1]))
    return best, lengths[1:]
