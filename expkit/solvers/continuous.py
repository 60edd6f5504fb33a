"""Continuous problems: random search, evolution strategies (ES) with and without the one-fifth rule, test functions."""

from collections.abc import Callable
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from expkit._core.arguments import Seed, finite, one_of, whole
from expkit._core.errors import InputError
from expkit.solvers.instances import positive

# Takes a row for each point, and gives a value for each.
Function = Callable[[np.ndarray], np.ndarray]
Update = Literal["sliding", "periodic"]


def sphere(points: ArrayLike) -> np.ndarray:
    """The squared length of each row."""
    return np.square(points).sum(axis=-1)


def rosenbrock(points: ArrayLike) -> np.ndarray:
    """Rosenbrock's curved valley, for each row. Its minimum is 0, where all coordinates are 1."""
    x = np.asarray(points)
    return sphere(1 - x[..., :-1]) + 100 * sphere(x[..., 1:] - x[..., :-1] ** 2)


def sinc(points: ArrayLike) -> np.ndarray:
    """sin(r²) / r² for each row. Its minimum, -0.2172336282, is on the ring where r² is 4.4934094579."""
    return np.sinc(sphere(points) / np.pi)


def random_search(function: Function, centre: ArrayLike, *, spread: float, draws: int, rng: Seed = None) -> float:
    """One run: the least value at `draws` normal points around `centre`, with the standard deviation `spread`.

    function: takes an array with a row for each point, and gives a value for each.
    """
    point = _point("centre", centre)
    steps = np.random.default_rng(rng).normal(0, finite("spread", spread, 0), (whole("draws", draws), len(point)))
    return float(_values(function, point + steps).min())


def evolution_strategy(
    function: Function,
    start: ArrayLike,
    *,
    step_size: float,
    generations: int,
    offspring: int = 1,
    elitist: bool = True,
    rng: Seed = None,
) -> float:
    """One run of an evolution strategy with one parent, by default the (1+1)-ES: the least value that it saw.

    function: takes an array with a row for each point, and gives a value for each.
    step_size: the standard deviation of the normal step from the parent to a child.
    offspring: λ, the number of children in each generation.
    elitist: whether the parent stays while it is better, as in (1+λ). Otherwise the best offspring always replaces
        it, as in (1,λ), and `start` is not evaluated.
    """
    generator = np.random.default_rng(rng)
    parent = _point("start", start)
    step_size = finite("step_size", step_size, 0)
    size = (whole("offspring", offspring), len(parent))
    best = _values(function, parent[None])[0] if elitist else np.inf
    for _ in range(whole("generations", generations)):
        children = generator.normal(parent, step_size, size)
        values = _values(function, children)
        fittest = values.argmin()
        if not elitist or values[fittest] <= best:
            parent, best = children[fittest], min(best, values[fittest])
    return float(best)


def one_plus_one_es(
    *,
    step_size: float = 1.0,
    factor: float = 1.1,
    window: int = 10,
    update: Update = "sliding",
    dimension: int = 10,
    start: float = 10.0,
    evaluations: int = 1000,
    noise: float = 0.0,
    rng: Seed = None,
) -> float:
    """One run of the (1+1)-ES from the point whose coordinates are all `start`: the sphere's value at the last parent.

    A child is its parent plus a normal step, at first of standard deviation `step_size`, and replaces it if no worse.
    The step size is multiplied by `factor` if more than a fifth of the last `window` children succeeded, and divided
    by it if fewer did (Rechenberg, 1973).

    update: "sliding" applies that rule after every child, once there are `window` of them. "periodic" applies it once
        in `window` children.
    evaluations: the budget, of which the start takes one.
    noise: the search sees each value times exp(noise * z), for a new standard normal z. The result is free of noise.
        A parent keeps the value that it was seen with, so noise of a few percent can stall the search.
    """
    from expkit.solvers._continuous_kernels import evolve

    return evolve(
        parent=np.full(whole("dimension", dimension), finite("start", start)),
        step=positive("step_size", step_size),
        factor=positive("factor", factor),
        window=whole("window", window),
        is_sliding=one_of("update", update, get_args(Update)) == "sliding",
        children=whole("evaluations", evaluations) - 1,
        noise=finite("noise", noise, 0),
        rng=np.random.default_rng(rng),
    )


def _point(option: str, given: ArrayLike) -> np.ndarray:
    try:
        point = np.array(given, dtype=float, ndmin=1)
    except (TypeError, ValueError):
        point = np.empty(0)
    if point.ndim != 1 or not len(point) or not np.isfinite(point).all():
        raise InputError(f"{option} is a point, such as [0, 0], not {given!r}.")
    return point


def _values(function: Function, points: np.ndarray) -> np.ndarray:
    values = np.asarray(function(points), dtype=float)
    if values.shape != (len(points),):
        raise InputError(f"The function must give a value for each of {len(points)} rows, not shape {values.shape}.")
    if np.isnan(values).any():
        raise InputError(f"The function gave NaN at {points[np.isnan(values)][0].tolist()}.")
    return values
