"""The ratios of variances that minimise the criterion."""

from contextlib import suppress

import numpy as np

from expkit._core import groups
from expkit.mixed.blocks import Blocks
from expkit.mixed.reml import Likelihood

_MOST_STEPS, _LONGEST_STEP = 100, 3.0
# The gain, in the criterion, that Newton's method still expects.
_CONVERGED = 1e-13


def starting_ratios(blocks: Blocks) -> np.ndarray:
    """From the mean squares of the nested terms, in order."""
    _, squares, df = blocks.as_fixed()
    ratios = np.ones(len(blocks.terms))
    for t in blocks.nested if df and squares > 0 else ():
        own = np.concatenate([batch.projected[:, batch.columns[t], -1].ravel() for batch in blocks.batches])
        ratios[t] = max(own @ own / max(np.count_nonzero(own), 1) * df / squares - 1, 0.1) / _sizes(blocks)[t]
    return ratios


def minimise(blocks: Blocks, ratios: np.ndarray, reml: bool, without: int | None = None) -> tuple[Likelihood, bool]:
    """Newton's method in log(1 + size * ratio), which is bounded at zero and even for large ratios.

    The term `without` is held at zero. The flag says whether the optimum was reached.
    """
    sizes, is_open = _sizes(blocks), np.arange(len(ratios)) != without
    best = Likelihood(blocks, ratios * is_open, reml)
    for _ in range(_MOST_STEPS):
        place, stretch = np.log1p(sizes * best.ratios), best.ratios + 1 / sizes
        gradient, hessian = best.derivatives()
        gradient = gradient * stretch
        hessian = hessian * np.outer(stretch, stretch) + np.diag(gradient)
        is_free = is_open & ((place > 0) | (gradient < 0))
        step = _step(gradient, hessian, is_free)
        while (is_stuck := (place == 0) & (step < 0)).any():
            step = _step(gradient, hessian, is_free := is_free & ~is_stuck)
        if (gain := -gradient @ step) < _CONVERGED:
            return best, True
        step *= min(1, _LONGEST_STEP / abs(step).max())
        # Stop at the first bound, where the next step can set off along it.
        room = np.where(step < 0, place / np.maximum(-step, 1e-300), np.inf)
        for share in min(1, room.min()) * 0.3 ** np.arange(12):
            with suppress(np.linalg.LinAlgError):
                trial = Likelihood(blocks, np.where(share < room, np.expm1(place + share * step) / sizes, 0), reml)
                # So near the optimum, the criterion's rounding hides a gain that the gradient still shows.
                if trial.criterion < best.criterion or gain < 1e-7 or (share == room.min() < 1e-8):
                    break
        else:
            return best, bool(gain < 1e-3)
        best = trial
        if gain < 1e-7 and share == 1:
            return best, True
    return best, False


def _step(gradient: np.ndarray, hessian: np.ndarray, is_free: np.ndarray) -> np.ndarray:
    """Downhill also where the criterion curves the wrong way."""
    values, vectors = np.linalg.eigh(hessian[np.ix_(is_free, is_free)])
    step = np.zeros(len(gradient))
    step[is_free] = -vectors @ (gradient[is_free] @ vectors / np.maximum(abs(values), 1e-8))
    return step


def _sizes(blocks: Blocks) -> np.ndarray:
    return np.array([blocks.n / groups.count_of(term) for term in blocks.terms])
