"""The attainment patterns over which a test takes its maximum.

Where they are too many, a subset is drawn by the goals' positions alone. It is then the same for every
labelling of the runs, so the test keeps its level and loses only power.
"""

import math

import numpy as np

from expkit.attainment.run_arrays import Runs

MOST_PATTERNS = 500_000
MOST_ANCHORS = 2_000
# Bounds on the work: cells of a full grid, steps of a search, and pairs of patterns.
_MOST_CELLS = 2_000_000
_MOST_SWEEP_STEPS = 10**10
_MOST_DIAGONAL_STEPS = 10**9
_MOST_PAIRS = 2_000_000


def patterns(runs: Runs, rng: np.random.Generator) -> tuple[np.ndarray, bool]:
    """Distinct patterns as rows of 64-bit words, in an order blind to labels; and whether those are all."""
    from expkit.attainment.pattern_kernels import diagonal_patterns, swept_patterns

    size, objectives = runs.points.shape
    values, ranks = zip(*(np.unique(column, return_inverse=True) for column in runs.points.T), strict=True)
    shape = tuple(map(len, values))
    if objectives <= 3 and size * math.prod(shape[2:]) <= _MOST_SWEEP_STEPS:
        found = swept_patterns(padded(runs.points, 3), runs.run, len(runs), MOST_PATTERNS)
        if len(found) <= MOST_PATTERNS:
            return found, True
    elif math.prod(shape) <= _MOST_CELLS:
        grid = np.zeros((*shape, (len(runs) + 63) // 64), dtype=np.uint64)
        np.bitwise_or.at(grid, (*ranks, runs.run // 64), np.uint64(1) << (runs.run % 64).astype(np.uint64))
        for axis in range(objectives):
            np.bitwise_or.accumulate(grid, axis=axis, out=grid)
        return _distinct(grid.reshape(math.prod(shape), grid.shape[-1])), True
    # Ranks, so that no increasing map of an axis changes the subset. Diagonals start at the points, and
    # between two points, since few goals that many runs attain lie on a point's own diagonal.
    ranked = np.column_stack(ranks)
    own = np.unique(ranked, axis=0)
    amount = max(1, min(MOST_PATTERNS // len(runs), _MOST_DIAGONAL_STEPS // ranked.size))
    between = np.maximum(own[rng.integers(len(own), size=amount)], own[rng.integers(len(own), size=amount)])
    starts = np.concatenate([own[rng.permutation(len(own))[: (amount + 1) // 2]], between])[:amount]
    return _distinct(diagonal_patterns(ranked, runs.run, len(runs), starts)), False


def anchors(found: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The patterns to pair with all others. The first holds every run, so order 2 includes order 1."""
    everyone = np.full((1, found.shape[1]), np.iinfo(np.uint64).max, dtype=np.uint64)
    return np.concatenate([everyone, _some(found, MOST_ANCHORS, rng)])


def pairs(found: np.ndarray, anchored: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The runs that attain both an anchor and another goal."""
    partners = found if len(found) <= MOST_ANCHORS else _some(found, _MOST_PAIRS // len(anchored), rng)
    both = (anchored[:, None] & partners[None]).reshape(-1, found.shape[1])
    return _distinct(np.concatenate([found, both]))


def as_bytes(words: np.ndarray, n_runs: int) -> np.ndarray:
    return np.ascontiguousarray(words.astype("<u8").view(np.uint8)[:, : (n_runs + 7) // 8])


def padded(points: np.ndarray, objectives: int) -> np.ndarray:
    """Constant objectives change no pattern."""
    return np.pad(points, ((0, 0), (0, objectives - points.shape[1])))


def _some(rows: np.ndarray, most: int, rng: np.random.Generator) -> np.ndarray:
    return rows if len(rows) <= most else rows[rng.choice(len(rows), most, replace=False)]


def _distinct(words: np.ndarray) -> np.ndarray:
    """Each row once, in order of first appearance."""
    order = np.lexsort(words.T)
    is_first = np.r_[True, (words[order[1:]] != words[order[:-1]]).any(axis=1)][: len(words)]
    return words[np.sort(order[is_first])]
