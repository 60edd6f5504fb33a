"""How much a run is expected to gain on the best cost so far, where the model's prediction is normal."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from expkit._core.arguments import finite, one_of
from expkit._core.errors import InputError

CRITERIA = ("ei", "ei2", "exp", "augmented")
# Beyond so many deviations the closed forms cancel, and a continued fraction of this depth is exact.
_TAIL, _DEPTH = 4.0, 40
# Below this gain in logs, two terms of the series of 1 - exp(-gain) lose less than the closed form.
_SMALL_GAIN = 1e-5


def expected_improvement(
    mean: ArrayLike, sd: ArrayLike, best: float, *, criterion: str = "ei", noise: float = 0.0
) -> np.ndarray | float:
    """The expectation of I = max(best - cost, 0), for a cost predicted as `mean` with standard deviation `sd`.

    criterion: "ei"; "ei2" for the expectation of I squared; "exp" if `mean` and `sd` are of the cost's natural
        logarithm, while `best` is a cost; "augmented" for "ei" times 1 - noise / sqrt(sd² + noise²).
    noise: the standard deviation of one run, for "augmented".
    """
    criterion, best, noise = one_of("criterion", criterion, CRITERIA), finite("best", best), finite("noise", noise, 0)
    try:
        means, sds = np.broadcast_arrays(np.asarray(mean, float), np.asarray(sd, float))
    except (TypeError, ValueError):
        raise InputError("mean and sd are numbers, or arrays of numbers of the same shape.") from None
    if not (np.isfinite(means) & np.isfinite(sds) & (sds >= 0)).all():
        raise InputError("Every mean is a finite number, and every sd a finite number, 0 or more.")
    if noise and criterion != "augmented":
        raise InputError(f"noise= belongs to the criterion 'augmented', not to {criterion!r}.")
    if criterion == "exp" and best <= 0:
        raise InputError(f"The criterion 'exp' is for positive costs, but best is {best}.")
    gains = np.exp(log_improvement(means, sds, np.log(best) if criterion == "exp" else best, criterion, noise))
    return gains if gains.ndim else float(gains)


@np.errstate(all="ignore")
def log_improvement(mean: np.ndarray, sd: np.ndarray, best: float, criterion: str, noise: float) -> np.ndarray:
    """The logarithm, which still ranks points where the criterion underflows. `best` is on the model's scale."""
    first, second = _log_moments(best - mean, sd)
    if criterion == "ei2":
        return second
    if criterion == "augmented" and noise:
        total = np.hypot(sd, noise)
        return first + 2 * np.log(sd) - np.log(total) - np.log(total + noise)
    if criterion != "exp":
        return first
    u = (best - mean) / sd
    in_tail = np.log(special.erfcx((sd - u) / np.sqrt(2)) / special.erfcx(-u / np.sqrt(2)))
    # The logarithm of the expected cost / best, given that the cost is below best.
    share = np.where(u < 0, in_tail, sd**2 / 2 + mean - best + special.log_ndtr(u - sd) - special.log_ndtr(u))
    typical = np.exp(second - first)
    gain = np.where(
        typical < _SMALL_GAIN, first + np.log1p(-typical / 2), special.log_ndtr(u) + np.log(-np.expm1(share))
    )
    return np.where(first == -np.inf, first, best + gain)


def _log_moments(gap: np.ndarray, sd: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of I and of I squared."""
    u = np.where(sd > 0, gap / sd, np.where(gap > 0, np.inf, -np.inf))
    below, density = special.ndtr(u), sd * np.exp(-u * u / 2) / np.sqrt(2 * np.pi)
    first = gap * below + density
    second = gap * first + sd**2 * below
    # The ratio of the k-th moment to the one before is k / (-u + the next such ratio).
    ratio = np.zeros_like(u)
    for k in range(_DEPTH, 1, -1):
        ratio = k / (ratio - u)
    far = special.log_ndtr(u) + np.log(sd / (ratio - u))
    return np.where(u < -_TAIL, far, np.log(first)), np.where(u < -_TAIL, far + np.log(sd * ratio), np.log(second))
