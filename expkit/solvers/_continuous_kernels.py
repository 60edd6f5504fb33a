"""The loop of the (1+1)-ES, compiled."""

import numpy as np

from expkit._core.jit import compiled

# From 0 or infinity the rule could never bring the step back.
_LEAST_STEP, _MOST_STEP = 1e-300, 1e300


@compiled
def evolve(
    parent: np.ndarray,
    step: float,
    factor: float,
    window: int,
    is_sliding: bool,
    children: int,
    noise: float,
    rng: np.random.Generator,
) -> float:
    child = parent.copy()
    value = 0.0
    for coordinate in parent:
        value += coordinate**2
    seen = value * np.exp(noise * rng.standard_normal()) if noise else value
    outcomes = np.zeros(min(window, children), dtype=np.int64)
    successes = 0
    for born in range(children):
        child_value = 0.0
        for i in range(len(parent)):
            child[i] = parent[i] + step * rng.standard_normal()
            child_value += child[i] ** 2
        child_seen = child_value * np.exp(noise * rng.standard_normal()) if noise else child_value
        success = int(child_seen <= seen)
        if success:
            parent, child, value, seen = child, parent, child_value, child_seen
        successes += success - outcomes[born % window]
        outcomes[born % window] = success
        is_due = born + 1 >= window if is_sliding else (born + 1) % window == 0
        if is_due and 5 * successes != window:
            step = min(max(step * factor if 5 * successes > window else step / factor, _LEAST_STEP), _MOST_STEP)
    return value
