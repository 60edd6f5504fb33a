"""The generalised extreme value (GEV) distribution of minima, which is Weibull's where it has an endpoint."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import optimize

from expkit._core.errors import InputError
from expkit.extremes.likelihood import bent, refined, standard_errors

# From a distribution that ends at the worst run to one that ends at the best.
_BENDS = np.concatenate([np.arange(-9, -2), np.arange(-2, 4, 0.5), np.arange(4, 15)])


@dataclass(frozen=True, eq=False)
class Estimate:
    location: float
    scale: float
    shape: float
    # A cost; -inf where the distribution has no end.
    endpoint: float
    # Of each run that was fitted, in order: log(-log(1 - F)).
    log_hazards: np.ndarray
    log_likelihood: float | None = None


def anderson_darling(log_hazards: np.ndarray) -> float:
    amount, hazards = len(log_hazards), np.exp(log_hazards)
    # Where the hazard underflows, it equals F.
    log_shares = np.log(-np.expm1(-hazards), out=log_hazards.copy(), where=hazards > 1e-300)
    return float(-amount - np.mean(np.arange(1, 2 * amount, 2) * (log_shares - hazards[::-1])))


def smith(costs: np.ndarray) -> Estimate:
    """The endpoint is the best of the ascending costs, and the others get a Weibull fit by likelihood (Smith 1985)."""
    logs = np.log(costs[costs > costs[0]] - costs[0])
    if logs[0] == logs[-1]:
        raise InputError("The best value lies so far ahead that the others look equal beside it. Is it a mistake?")
    centre, spread = _gumbel(logs)
    size = math.exp(centre)
    return Estimate(costs[0] + size, size * spread, -spread, costs[0], (logs - centre) / spread)


def likeliest(costs: np.ndarray) -> Estimate | None:
    """The highest local maximum, if any. The likelihood itself grows without limit towards the best run."""
    width = float(costs[-1] - costs[0])
    x = (costs - costs[0]) / width

    def profile(bend: float) -> float:
        theta = math.expm1(bend)
        straight = bent(x, theta)
        centre, spread = _gumbel(straight)
        return len(x) * ((straight.mean() - centre) / spread - 1 - math.log(spread) - theta * straight.mean())

    heights = np.array([profile(bend) for bend in _BENDS])
    peaks = np.flatnonzero((heights[1:-1] > heights[:-2]) & (heights[1:-1] >= heights[2:])) + 1
    if not len(peaks):
        return None
    top = refined(profile, _BENDS, peaks[np.argmax(heights[peaks])])
    theta = math.expm1(top)
    centre, spread = _gumbel(straight := bent(x, theta))
    return Estimate(
        location=costs[0] + width * (math.expm1(theta * centre) / theta if theta else centre),
        scale=width * spread * math.exp(theta * centre),
        shape=-theta * spread,
        endpoint=costs[0] - width / theta if theta > 0 else -math.inf,
        log_hazards=(straight - centre) / spread,
        log_likelihood=float(profile(top) - len(x) * math.log(width)),
    )


def errors(costs: np.ndarray, fit: Estimate) -> dict[str, float]:
    """The standard errors of a fit by likelihood."""
    standard = (costs - fit.location) / fit.scale

    def log_likelihood(parameters: np.ndarray) -> float:
        location, scale, shape = parameters
        log_hazards = bent((standard - location) / scale, -shape)
        return ((1 + shape) * log_hazards - np.exp(log_hazards)).sum() - len(costs) * math.log(scale)

    found = standard_errors(log_likelihood, np.array([0, 1, fit.shape]))
    if found is None:
        return {}
    return {"location": float(found[0] * fit.scale), "scale": float(found[1] * fit.scale), "shape": float(found[2])}


def _gumbel(values: np.ndarray) -> tuple[float, float]:
    """The likeliest location and scale of Gumbel's distribution of minima, for ascending values."""
    unit = (values[-1] - values).mean()
    depths = (values[-1] - values) / unit

    def score(scale: float) -> float:
        weights = np.exp(depths / -scale)
        return scale - 1 + weights @ depths / weights.sum()

    # The weighted mean of the depths lies between 0 and scale * log(n), which brackets the root.
    scale = optimize.brentq(score, 0.5 / (1 + math.log(len(values))), 1.5)
    return float(values[-1] + unit * scale * math.log(np.exp(depths / -scale).mean())), float(unit * scale)
