"""The test of fit for rounded values, such as whole numbers. Each stands for the interval that rounds to it.

Values are counted in steps from where the best run's interval ends. The distribution is given by its log hazard and
its log scale there, and its shape: with a location, a search stalls where the runs crowd at the endpoint.
"""

import math

import numpy as np
from scipy import optimize, special

from expkit.extremes import gev_distribution

# Keeps the logarithm finite for an interval outside the distribution.
_LEAST = 1e-12
# The fit that ignores rounding is a poor start, from which one search stalls.
_RESTARTS = 3
# The test rejects from an A² of about 0.7.
_NOTICEABLE = 0.03


def has_ties(costs: np.ndarray) -> bool:
    """Whether the best of ascending costs repeats, or ties alone would give a perfect fit a noticeable A²."""
    amounts = np.unique(costs, return_counts=True)[1].astype(float)
    below = np.cumsum(amounts) - amounts / 2
    return bool(amounts[0] > 1 or np.sum((amounts**3 - amounts) / 12 / (below * (len(costs) - below))) > _NOTICEABLE)


def step_of(costs: np.ndarray) -> float | None:
    """The spacing of the grid on which ascending costs lie. None unless there is one, and they have ties."""
    gaps = np.diff(costs)
    step = gaps[gaps > 0].min()
    return float(step) if has_ties(costs) and (abs(gaps / step - np.round(gaps / step)) < 1e-3).all() else None


def statistics(
    costs: np.ndarray, step: float, start: gev_distribution.Estimate, resamples: int, rng: np.random.Generator
) -> tuple[float, list[float]]:
    """Anderson and Darling's A² of the runs, and of samples of their fit that are rounded in the same way."""
    place = (costs[0] + step / 2 - start.location) / start.scale
    log_hazard = math.log(max(special.inv_boxcox(place, -start.shape), _LEAST))
    fit = np.array([log_hazard, math.log(start.scale / step) - start.shape * log_hazard, start.shape])
    for _ in range(_RESTARTS):
        fit, observed = _fitted(np.round((costs - costs[0]) / step), fit)
    hazards = (rng.exponential(math.exp(-fit[0]), len(costs)) for _ in range(resamples))
    samples = (np.ceil(math.exp(fit[1]) * special.boxcox(each, -fit[2])) for each in hazards)
    return observed, [_fitted(sample, fit)[1] for sample in samples]


def _fitted(whole_numbers: np.ndarray, start: np.ndarray) -> tuple[np.ndarray, float]:
    """The likeliest parameters, and A² with equal runs spread evenly over their interval."""
    values, amounts = np.unique(whole_numbers, return_counts=True)
    edges = np.array([values - 1, values])

    def shares(parameters: np.ndarray) -> np.ndarray:
        hazards = np.exp(parameters[0]) * special.inv_boxcox(edges * np.exp(-parameters[1]), -parameters[2])
        return np.where(np.isnan(hazards), edges > 0, -np.expm1(-hazards))

    def misfit(parameters: np.ndarray) -> float:
        low, high = shares(parameters)
        return -amounts @ np.log(high - low + _LEAST)

    simplex = start + np.vstack([np.zeros(3), 0.2 * np.eye(3)])
    options = {"initial_simplex": simplex, "xatol": math.inf, "fatol": 1e-3}
    with np.errstate(over="ignore", invalid="ignore"):
        top = optimize.minimize(misfit, start, method="Nelder-Mead", options=options).x
        low, high = np.repeat(shares(top), amounts, axis=1)
    within = np.arange(len(low)) - np.repeat(np.cumsum(amounts) - amounts, amounts) + 0.5
    spread = np.clip(low + (high - low) * within / np.repeat(amounts, amounts), _LEAST, 1 - _LEAST)
    return top, gev_distribution.anderson_darling(np.log(-np.log1p(-spread)))
