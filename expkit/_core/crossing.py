"""Whether the levels of a column were dealt out to the runs, or came about by chance."""

import numpy as np
import pandas as pd
from scipy import special

from expkit._core.groups import count_of, crossed

# A result is taken for a setting once in so many tables.
_CHANCE = 1e-3
_NEARLY_ALL, _MOST = 0.8, 0.5
_ENOUGH_ROWS = 100_000


def counts_of(groups: np.ndarray, level: np.ndarray) -> np.ndarray:
    """Groups by levels, of the groups that occur."""
    levels = count_of(level)
    counts = np.bincount(groups * levels + level, minlength=count_of(groups) * levels).reshape(-1, levels)
    return counts[counts.any(axis=1)]


def is_dealt_out(cell: np.ndarray, level: np.ndarray, run: np.ndarray | None) -> bool:
    """Whether the cells have the levels in a way that chance does not explain. Cells may be absent or of any size."""
    if 2 * np.count_nonzero(np.bincount(cell)) > len(cell):
        return False
    kept = cell <= max(cell.min(), count_of(cell) * _ENOUGH_ROWS / len(cell))
    cell, level = cell[kept], pd.factorize(level[kept])[0]
    counts = counts_of(cell, level)
    return _is_proportional(counts) or _is_even(counts) or (run is not None and _numbers_anew(cell, level, run[kept]))


def is_spread(instance: np.ndarray, level: np.ndarray) -> bool:
    """Whether nearly all instances have each level, and none is rare. Enough for levels that look chosen."""
    counts = counts_of(instance, level)
    return bool(np.mean(counts > 0) >= _NEARLY_ALL and counts.sum(axis=0).max() <= 1.5 * counts.sum(axis=0).min())


def _is_proportional(counts: np.ndarray) -> bool:
    """Each cell has the levels in the same shares, or where runs were lost far more nearly so than by chance."""
    if min(counts.shape) < 2 or np.mean(counts > 0) <= _MOST:
        return False
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0) / counts.sum())
    freedom = (counts.shape[0] - 1) * (counts.shape[1] - 1)
    return bool(special.chdtr(freedom, ((counts - expected) ** 2 / expected).sum()) < _CHANCE)


def _is_even(counts: np.ndarray) -> bool:
    """A cell may lack levels, but replicates those that it has equally often."""
    present = (counts > 0).sum(axis=1)
    most = counts.max(axis=1)
    is_even = (most > 1) & (most * present == counts.sum(axis=1))
    return bool(np.mean(present > 1) > _MOST and np.mean(is_even[present > 1]) >= _NEARLY_ALL)


def _numbers_anew(cell: np.ndarray, level: np.ndarray, run: np.ndarray) -> bool:
    """Many runs of a cell share their number, and the level tells them apart."""
    numbered = crossed([cell, run], len(cell))
    if count_of(numbered) > _NEARLY_ALL * len(cell):
        return False
    counts = counts_of(numbered, level)
    return bool(counts.max() == 1 and np.mean(counts) > _MOST)  # Many levels would tell them apart by chance.
