"""New configurations near the best: most chosen by a model, and some without it, in case it is wrong."""

import numpy as np

from expkit.tuning.space.encoding import Cube
from expkit.tuning.surrogates.gaussian_process import Process

_UNGUIDED = 0.25
_UNIFORM = 0.05
_GENERATIONS = 4
_BROOD = 200
_PARENTS = 10
# A step is this share of a range, or between the two on a log scale.
_LEAST_STEP, _LONGEST_STEP = 0.02, 0.5


def newcomers(cube: Cube, model: Process, best: np.ndarray, n: int, rng: np.random.Generator) -> np.ndarray:
    """`n` points, of which some may be equal or known."""
    _, uniform, guided = rng.multinomial(n, [_UNGUIDED, _UNIFORM, 1 - _UNGUIDED - _UNIFORM])
    pool = _promising(cube, model, best, rng)
    chosen: list[int] = []
    # Thompson sampling: each is the best of the pool under one function that the runs allow.
    for function in model.draw(pool, min(guided, len(pool)), rng):
        function[chosen] = np.inf
        chosen.append(int(function.argmin()))
    unguided = _children(cube, best, n - uniform - len(chosen), rng)
    return np.concatenate([pool[chosen], unguided, cube.uniform(uniform, rng)])


def optimum(cube: Cube, model: Process, best: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The point with the least predicted cost that a local search from the best finds."""
    points = _children(cube, best, _BROOD, rng)
    for _ in range(2 * _GENERATIONS):
        points = points[np.argsort(model.mean(points))[:3]]
        points = np.concatenate([points, _children(cube, points, _BROOD, rng)])
    return points[[model.mean(points).argmin()]]


def _children(cube: Cube, parents: np.ndarray, n: int, rng: np.random.Generator) -> np.ndarray:
    """Each differs from a parent in anything from one parameter to all, by a step of any size."""

    def propose(k: int) -> np.ndarray:
        shape = (k, cube.size)
        # The earlier a parent, the likelier.
        points = parents[np.minimum(*rng.integers(len(parents), size=(2, k)))]
        fresh = cube.low + rng.random(shape) * (cube.high - cube.low)
        steps = _LEAST_STEP * (_LONGEST_STEP / _LEAST_STEP) ** rng.random((k, 1))
        # A step shorter than a cell would leave a whole number as it is.
        widths = np.maximum(steps * (cube.high - cube.low), 0.7 / np.where(cube.cells, cube.cells, np.inf))
        moved = np.where(cube.categorical, fresh, points + widths * rng.standard_normal(shape))
        turns = np.where(np.isnan(points), 2, rng.random(shape))
        is_first = turns == turns.min(axis=1, keepdims=True)
        share = cube.size ** -rng.random((k, 1)) * np.where(cube.categorical, 0.3, 1)
        return np.where(np.isnan(points), fresh, np.where(is_first | (turns < share), moved, points))

    return cube.draw(n, rng, propose)


def _promising(cube: Cube, model: Process, best: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Points that could be best, bred from the best and from anywhere, by scores of varying optimism."""
    pool = np.concatenate([_children(cube, best, _BROOD, rng), cube.uniform(_BROOD, rng)])
    mean, std = model.predict(pool)
    for _ in range(_GENERATIONS - 1):
        leaders = np.column_stack([np.argsort(mean - hope * std)[: _PARENTS // 2] for hope in (0.5, 2)]).ravel()
        brood = _children(cube, pool[leaders], _BROOD, rng)
        more = model.predict(brood)
        pool, mean, std = np.concatenate([pool, brood]), np.append(mean, more[0]), np.append(std, more[1])
    distinct = np.unique(np.nan_to_num(pool, nan=-1), axis=0, return_index=True)[1]
    chances = (mean.min() - mean[distinct]) / (std[distinct] + std[mean.argmin()] + 1e-300)
    return pool[distinct[np.argsort(-chances)[: 2 * _BROOD]]]
