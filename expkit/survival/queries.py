"""Checks of the times and shares that users ask a result about."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from expkit._core.arguments import finite
from expkit._core.errors import InputError
from expkit._core.text import number

# Times are divided by shares and probabilities are long products: what is this close, relatively, is equal.
ROUNDING = 1e-11


def checked_times(option: str, times: ArrayLike, known_until: float = np.inf, slack: float = ROUNDING) -> np.ndarray:
    """The user's times as an array, none of them past the data."""
    values = np.asarray(times)
    if values.dtype.kind not in "iuf" or not (np.isfinite(values) & (values >= 0)).all():
        raise InputError(f"{option} is a finite number, 0 or more, or an array of them, not {times!r}.")
    if (values > known_until * (1 + slack)).any():
        raise InputError(
            f"{option} is {number(float(values.max()))}, but runs were stopped unsolved, so nothing is known past "
            f"{number(known_until)}. Ask for that or less, or repeat the runs with a longer limit."
        )
    return values.astype(float)


def checked_share(option: str, share: object) -> float:
    value = finite(option, share)
    if not 0 < value <= 1:
        raise InputError(f"{option}= is above 0 and at most 1, such as 0.5 for the median, not {share!r}.")
    return value


def plain(values: np.ndarray) -> Any:
    """A float for one time, an array for several."""
    return values if np.ndim(values) else float(values)
