"""The two-sided t test, for many experiments at once."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats


def standard_errors(samples: np.ndarray) -> np.ndarray:
    """Of the mean of each column."""
    return samples.std(axis=0, ddof=1) / np.sqrt(len(samples))


def critical_t(alpha: float, df: ArrayLike) -> np.ndarray:
    return stats.t.isf(alpha / 2, df)


def t_power(shift: float | np.ndarray, df: ArrayLike, alpha: float) -> np.ndarray:
    """The chance to reject, where the truth lies `shift` true standard errors from the hypothesis."""
    critical = critical_t(alpha, df)
    # The lower tail is written as an upper one, since nct.cdf gives NaN far out.
    return np.minimum(stats.nct.sf(critical, df, shift) + stats.nct.sf(critical, df, -shift), 1)
