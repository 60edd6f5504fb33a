"""Confidence intervals: Student's t with Welch's degrees of freedom, corrections for skewness, and Wilson's.

These call `scipy.special`, which gives the numbers of `scipy.stats` without its overhead on every call.
"""

from collections.abc import Iterable

import numpy as np
from scipy import special

_SKEWED = 1.0


def t_critical(alpha: float, df: np.ndarray | float) -> np.ndarray:
    """How many standard errors a two-sided t interval reaches to each side."""
    return -special.stdtrit(df, alpha / 2)


def welch_df(
    variances: Iterable[np.ndarray | float], dfs: Iterable[np.ndarray | float], otherwise: np.ndarray | float = np.nan
) -> np.ndarray:
    """Welch and Satterthwaite's degrees of freedom of a sum of independent variances; `otherwise` where it has none."""
    parts = list(variances)
    total = sum(parts)
    with np.errstate(divide="ignore", invalid="ignore"):
        # Shares, since the squares of the variances themselves may leave the range of a float.
        df = 1 / sum(np.divide(part, total) ** 2 / own for part, own in zip(parts, dfs, strict=True))
    return np.where(df > 0, df, otherwise)


def clear_skewness(values: np.ndarray) -> float:
    """The skewness if it is large and beyond chance, and else 0."""
    deviations = values - values.mean()
    deviations = deviations / (abs(deviations).max() or 1)
    squares = deviations**2
    skewness = float(np.mean(squares * deviations) / (squares.mean() ** 1.5 or 1))
    return skewness if abs(skewness) > max(_SKEWED, 2 * np.sqrt(6 / len(values))) else 0.0


def lean(skewness: float, critical: np.ndarray, amount: np.ndarray | int) -> np.ndarray:
    """How many standard errors further the interval of a mean reaches into the long tail, by Cornish and Fisher."""
    return skewness * (2 * critical**2 + 1) / (6 * np.sqrt(amount))


def mean_reach(influence: np.ndarray, alpha: float) -> tuple[float, float, float]:
    """From each unit's influence on a mean: its error, and how far its interval reaches below and above.

    It is the t interval, widened on the side of a long tail by Hall's (1992) transformation.
    """
    units = len(influence)
    if units < 2:
        return np.inf, np.inf, np.inf
    error = np.linalg.norm(influence) * np.sqrt(units / (units - 1))
    critical = float(t_critical(alpha, units - 1))
    bend = float(((influence / error) ** 3).sum()) / 3 if error else 0.0
    far = critical
    if abs(bend) > 1e-9:
        far = max(far, (1 - np.cbrt(1 - 3 * abs(bend) * (critical + abs(bend) / 2))) / abs(bend))
    return (error, error * critical, error * far) if bend > 0 else (error, error * far, error * critical)


def wilson(
    share: np.ndarray, trials: np.ndarray, alpha: float, df: np.ndarray | float = np.inf
) -> tuple[np.ndarray, np.ndarray]:
    """Wilson's score interval of a share. The number of trials may be an effective one, and need not be whole."""
    weight = special.stdtrit(df, 1 - alpha / 2) ** 2 / trials
    margin = np.sqrt(weight * share * (1 - share) + weight**2 / 4)
    low, high = (np.clip((share + weight / 2 + side * margin) / (1 + weight), 0, 1) for side in (-1, 1))
    return np.minimum(low, share), np.maximum(high, share)
