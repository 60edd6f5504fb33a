"""The bootstrap: resamples as counts of the units, and percentile intervals.

`scipy.stats.bootstrap` builds each resample. With counts, the means of all resamples are one product of matrices.
"""

from collections.abc import Iterator
from typing import Literal

import numpy as np

MOST_DRAWS_AT_ONCE = 4_000_000


def resample_counts(units: int, resamples: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """How often each unit is drawn: a row for each resample, some rows at a time."""
    most = max(1, MOST_DRAWS_AT_ONCE // units)
    for done in range(0, resamples, most):
        rows = min(most, resamples - done)
        drawn = rng.integers(units, size=(rows, units)) + units * np.arange(rows)[:, None]
        yield np.bincount(drawn.ravel(), minlength=rows * units).reshape(rows, units).astype(float)


def percentile_interval(
    resampled: np.ndarray, alpha: float, method: Literal["linear", "nearest", "inverted_cdf"] = "linear"
) -> np.ndarray:
    """The lower and upper end, over the first axis. Only `"linear"` interpolates, which infinite values do not bear."""
    return np.quantile(resampled, [alpha / 2, 1 - alpha / 2], axis=0, method=method)
