"""The (1+1)-ES with the one-fifth success rule, on the sphere."""

from typing import Literal, get_args

import numpy as np

from expkit._core.arguments import Seed, finite, one_of, whole
from expkit.solvers.instances import positive

Update = Literal["sliding", "periodic"]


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
    """One run from the point whose coordinates are all `start`: the sphere's value at the last parent.

    A child is its parent plus a normal step, at first of standard deviation `step_size`, and replaces it if no worse.
    The step size is multiplied by `factor` if more than a fifth of the last `window` children succeeded, and divided
    by it if fewer did (Rechenberg, 1973).

    update: "sliding" applies that rule after every child, once there are `window` of them. "periodic" applies it once
        in `window` children.
    evaluations: the budget, of which the start takes one.
    noise: the search sees each value times exp(noise * z), for a new standard normal z. The result is free of noise.
        A parent keeps the value that it was seen with, so noise of a few percent can stall the search.
    """
    from expkit.solvers.one_fifth_loop import evolve

    return evolve(
        np.full(whole("dimension", dimension), finite("start", start)),
        positive("step_size", step_size),
        positive("factor", factor),
        whole("window", window),
        one_of("update", update, get_args(Update)) == "sliding",
        whole("evaluations", evaluations) - 1,
        finite("noise", noise, 0),
        np.random.default_rng(rng),
    )
