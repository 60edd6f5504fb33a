"""Ranks in which values that differ only by rounding noise are tied."""

import numpy as np

# Relative. Sums of doubles stay well within it, and whole numbers up to 1e12 stay apart.
TOLERANCE = 1e-13


def midranks(is_first: np.ndarray) -> np.ndarray:
    """The ranks along the last axis of sorted values, given which of them start a group of ties."""
    starts = np.flatnonzero(is_first)
    sizes = np.diff(starts, append=is_first.size)
    return np.repeat(starts % is_first.shape[-1] + (sizes + 1) / 2, sizes).reshape(is_first.shape)


def tie_starts(ordered: np.ndarray, slack: np.ndarray) -> np.ndarray:
    """Which sorted values lie further from the one before than the slack of either. Infinities tie; NaN never."""
    is_first = np.ones(ordered.shape, dtype=bool)
    later, earlier = ordered[..., 1:], ordered[..., :-1]
    with np.errstate(invalid="ignore"):
        is_first[..., 1:] = ~(later - earlier <= np.maximum(slack[..., 1:], slack[..., :-1])) & (later != earlier)
    return is_first


def settle(values: np.ndarray, slack: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row with its tied values made equal, and its ranks. NaN has none."""
    order = np.argsort(values, axis=-1)
    ordered = np.take_along_axis(values, order, -1)
    is_first = tie_starts(ordered, np.take_along_axis(slack, order, -1))
    equalised, ranks = np.empty((2, *values.shape))
    np.put_along_axis(equalised, order, ordered[is_first][np.cumsum(is_first) - 1].reshape(values.shape), -1)
    np.put_along_axis(ranks, order, midranks(is_first), -1)
    return equalised, np.where(np.isnan(values), np.nan, ranks)
