"""P-values from the tails of a distribution."""

from typing import Literal, get_args

import numpy as np
from scipy import special

Alternative = Literal["two-sided", "less", "greater"]
ALTERNATIVES: tuple[Alternative, ...] = get_args(Alternative)
# No p-value is reported as exactly 0.
SMALLEST_P = float(np.finfo(float).tiny)


def sided(less: np.ndarray, greater: np.ndarray, alternative: Alternative) -> np.ndarray:
    """A p-value from the two tails."""
    if alternative == "two-sided":
        return np.minimum(1.0, 2 * np.minimum(less, greater))
    return np.minimum(1.0, less if alternative == "less" else greater)


def log_labellings(sizes: np.ndarray) -> np.ndarray:
    """The log of the number of ways to deal runs into groups whose sizes lie along the last axis."""
    return special.gammaln(sizes.sum(axis=-1) + 1) - special.gammaln(sizes + 1).sum(axis=-1)


def t_pvalues(
    t: np.ndarray, df: np.ndarray | float, chance: np.ndarray | float, alternative: Alternative
) -> np.ndarray:
    """An infinite t has no p-value of its own. It gets the `chance` of so clean a split under relabelling."""
    less, greater = (np.where(side == -np.inf, chance, special.stdtr(df, side)) for side in (t, -t))
    return sided(less, greater, alternative)
