"""The Weibull limit that theory predicts for random search."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from expkit._core.arguments import finite, whole
from expkit._core.errors import InputError
from expkit._core.result import Result
from expkit._core.text import count, rough


@dataclass(frozen=True, repr=False, eq=False)
class WeibullLimit(Result):
    """Made by `random_search_limit`."""

    weibull_shape: float
    weibull_scale: float
    draws: int

    @property
    def summary(self) -> str:
        return (
            f"The best of {count(self.draws, 'draw')} exceeds the minimum by about a Weibull variable with shape "
            f"{rough(self.weibull_shape)} and scale {rough(self.weibull_scale)}."
        )

    @property
    def caveats(self) -> tuple[str, ...]:
        return ("This is a limit. It holds once the best draw lands where the function is nearly quadratic.",)

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame([{"weibull shape": self.weibull_shape, "weibull scale": self.weibull_scale}])


def random_search_limit(hessian: ArrayLike, *, density: float, draws: int) -> WeibullLimit:
    """The distribution of the best of many independent `draws`, above a smooth and unique minimum.

    hessian: the function's second derivatives at the minimum.
    density: that of the draws at the minimum.
    """
    advice = "hessian= is a symmetric, positive definite matrix of numbers, as at a strict minimum"
    try:
        matrix = np.array(hessian, dtype=float, ndmin=2)
    except (TypeError, ValueError):
        raise InputError(f"{advice}, not {hessian!r}.") from None
    is_square = matrix.shape == (len(matrix), len(matrix)) and np.isfinite(matrix).all()
    if not is_square or not np.allclose(matrix, matrix.T) or (curvatures := np.linalg.eigvalsh(matrix))[0] <= 0:
        raise InputError(f"{advice}, not {matrix.tolist()}.")
    if finite("density", density) <= 0:
        raise InputError(f"density= is {density!r}, but the draws must be able to reach the minimum.")
    # The points within x of the minimum fill an ellipsoid, whose volume is that at x = 1 times x ** shape.
    shape = len(matrix) / 2
    log_volume = shape * math.log(math.pi) - math.lgamma(shape + 1) - np.log(curvatures / 2).sum() / 2
    log_hits = math.log(whole("draws", draws)) + math.log(density) + log_volume
    return WeibullLimit(shape, math.exp(-log_hits / shape), int(draws))
