"""The studentized range distribution, which gives the p-values and critical values of Tukey's and Nemenyi's tests.

This takes many values at once, whereas SciPy integrates each anew. That makes it hundreds of times
faster on many pairs (docs/performance.md). The Tukey test of statsmodels calls SciPy.
"""

from functools import lru_cache

import numpy as np
from scipy import interpolate, optimize, special

from expkit._stats.arrays import batches

# The chance of a wider range of normal values is below the smallest double.
_WIDEST = 56.0
_NODES = np.linspace(0, 1, 1024)


def survival(q: np.ndarray, groups: int, df: float) -> np.ndarray:
    """P(range of `groups` normal values / their estimated standard deviation > q)."""
    log_tail = _log_range_tail(groups)
    q = np.minimum(np.asarray(q, dtype=float), 1e150)
    if np.isinf(df):
        return np.minimum(1.0, np.exp(log_tail(np.minimum(q, _WIDEST))))
    # The integrand over u = log(s) peaks between `peak` and 0. The trapezoid rule converges fast on such bells.
    width = 1 / np.sqrt(2 * df)
    peak = -np.log1p(q.ravel() ** 2 / (2 * df)) / 2
    high = np.minimum(9 * width, np.log(_WIDEST / np.maximum(q.ravel(), 1e-300)))
    low = np.minimum(peak - 9 * width - 30 / df, high - width)
    half = df / 2
    log_constant = np.log(2) + half * np.log(half) - half - special.gammaln(half)
    if df > 1e4:  # Stirling's series, since those terms cancel.
        log_constant = np.log(2 * half / np.pi) / 2 - 1 / (12 * half)
    tails = np.empty(q.size)
    for rows in batches(q.size, len(_NODES)):
        u = low[rows, None] + (high - low)[rows, None] * _NODES
        ranges = np.minimum(q.ravel()[rows, None] * np.exp(u), _WIDEST)
        heights = np.exp(log_constant + df * u - half * np.expm1(2 * u) + log_tail(ranges))
        tails[rows] = heights.sum(axis=1) * (high - low)[rows] * _NODES[1]
    return np.where(q > 0, np.minimum(1.0, tails.reshape(q.shape)), 1.0)


@lru_cache(maxsize=256)
def critical_value(alpha: float, groups: int, df: float) -> float:
    return float(np.exp(optimize.brentq(lambda u: survival(np.exp(u), groups, df) - alpha, -20, 60, xtol=1e-12)))


@lru_cache(maxsize=32)
def _log_range_tail(groups: int) -> interpolate.CubicSpline:
    """log P(range > w), integrated over the largest value z in a form without cancellation."""
    widths = np.concatenate([np.arange(0, 10, 0.02), np.linspace(10, _WIDEST, 150)])[:, None]
    step = 0.1
    z = widths / 2 + np.arange(-10, 10, step)
    below = special.log_ndtr(z)
    far_below = np.exp(np.minimum(special.log_ndtr(z - widths) - below, 0))
    with np.errstate(divide="ignore"):
        any_far_below = np.log(-np.expm1((groups - 1) * np.log1p(-far_below)))
    terms = -(z**2) / 2 + (groups - 1) * below + any_far_below
    logs = special.logsumexp(terms, axis=1) + np.log(groups * step / np.sqrt(2 * np.pi))
    return interpolate.CubicSpline(widths[:, 0], logs)
