"""Profile likelihood and standard errors, as the generalised Pareto and extreme value fits share them.

For x from 0 to 1, both models are a simple distribution of the reduced variate log(1 + θx) / θ, with θ > -1. Their
other parameters then follow from θ, so one search over v = log(1 + θ) finds the maximum, on either side of the shape 0.
"""

from collections.abc import Callable
from itertools import combinations_with_replacement

import numpy as np
from scipy import optimize

# Only above this shape does maximum likelihood have its usual errors (Smith 1985).
REGULAR = -0.5
# Above this shape the power of the tail exceeds 5, and an endpoint is hardly more than a guess.
FAR = -0.2
# A lower shape tells of a gap before the threshold, not of a power tail, and would shrink the interval to nothing.
STEEPEST = -10
_STEP = 1e-4
_CORNERS = ((1, 1), (1, -1), (-1, 1), (-1, -1))


def reduced(x: np.ndarray, theta: float) -> np.ndarray:
    return np.log1p(theta * x) / theta if theta else x


def refined(profile: Callable[[float], float], grid: np.ndarray, place: int) -> float:
    """The maximum between the neighbours of a grid point."""
    bounds = grid[max(place - 1, 0)], grid[min(place + 1, len(grid) - 1)]
    return float(optimize.minimize_scalar(lambda v: -profile(v), bounds=bounds, options={"xatol": 1e-8}).x)


def standard_errors(log_likelihood: Callable[..., float], unit: float, **maximum: float) -> dict[str, float]:
    """From the curvature at the `maximum`, for data that were divided by `unit`. Empty where that is no smooth peak."""
    top = np.array(list(maximum.values()))
    steps, curvature = _STEP * np.eye(len(top)), np.zeros((len(top), len(top)))
    with np.errstate(all="ignore"):  # A step may cross the endpoint.
        for i, j in combinations_with_replacement(range(len(top)), 2):
            corners = (a * b * log_likelihood(*(top + a * steps[i] + b * steps[j])) for a, b in _CORNERS)
            curvature[i, j] = curvature[j, i] = -sum(corners) / (4 * _STEP**2)
    if not np.isfinite(curvature).all() or np.linalg.eigvalsh(curvature)[0] <= 0:
        return {}
    errors = zip(maximum, np.sqrt(np.diag(np.linalg.inv(curvature))).tolist(), strict=True)
    return {name: error if name == "shape" else error * unit for name, error in errors}
