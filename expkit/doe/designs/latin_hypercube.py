"""Latin hypercubes whose points keep apart."""

import numpy as np
from scipy.spatial.distance import pdist, squareform

from expkit._core.arguments import Seed, whole
from expkit.doe.designs.building import build, check_runs, design_factors
from expkit.doe.designs.design import HYPERCUBE, Design
from expkit.doe.designs.factors import Factor, FactorSpecs

MOST_POINTS = 2000
_MOST_SWAPS = 1500
_PARTNERS = 24


def latin_hypercube(factors: FactorSpecs, runs: int, *, maximin: bool = True, rng: Seed = None) -> Design:
    """Each range is cut into `runs` equal parts, up to 2,000, and the middle of each is run once.

    Integers and levels come up equally often, as far as `runs` allows. With `maximin`, entries are swapped within
    columns to widen the smallest distance between points.
    """
    found = design_factors(factors)
    runs = check_runs(whole("runs", runs, 2), MOST_POINTS)
    rng = np.random.default_rng(rng)
    shares = (np.arange(runs) + 0.5) / runs
    points = np.column_stack([rng.permutation(_column(factor, shares)) for factor in found.values()])
    if maximin and len(found) > 1 and runs > 2:
        points = _spread(points, [bool(factor.levels) for factor in found.values()], rng)
    return build(found, points, "maximin " * bool(maximin) + HYPERCUBE)


def _column(factor: Factor, shares: np.ndarray) -> np.ndarray:
    if factor.levels:
        return np.linspace(-1, 1, len(factor.levels))[(shares * len(factor.levels)).astype(int)]
    if not factor.integer:
        return 2 * shares - 1
    # Rounding within the range itself would give each end half the chance of the others.
    wider = Factor(factor.low - 0.5, factor.high + 0.5, log=factor.log)
    return factor._code(np.floor(wider._decode(2 * shares - 1) + 0.5))


def _spread(points: np.ndarray, is_category: list[bool], rng: np.random.Generator) -> np.ndarray:
    """Lowers the sum of distance^-16 (Morris and Mitchell 1995), which unlike the smallest distance has no plateaus."""
    runs, size = points.shape

    def gaps(column: int, rows: np.ndarray) -> np.ndarray:
        steps = points[rows, column, None] - points[:, column]
        return (steps != 0).astype(float) if is_category[column] else steps**2

    def crowding(squares: np.ndarray) -> np.ndarray:
        return (1 / np.square(np.square(np.square(squares + 1e-9)))).sum(axis=-1)

    squares = squareform(pdist(points[:, np.logical_not(is_category)], "sqeuclidean"))
    for column in np.flatnonzero(is_category).tolist():
        squares += gaps(column, np.arange(runs))
    np.fill_diagonal(squares, np.inf)
    crowded = crowding(squares)
    for step in range(min(_MOST_SWAPS, 10 * runs * size)):
        row = int(crowded.argmax() if step % 2 else rng.integers(runs))
        column, others = int(rng.integers(size)), rng.integers(runs, size=min(_PARTNERS, runs))
        change = gaps(column, others) - gaps(column, np.array([row]))
        # The two points of a swap stay as far apart as they were.
        change[:, row] = change[np.arange(len(others)), others] = 0
        before = crowding(squares[row]) + crowding(squares[others])
        gains = before - crowding(squares[row] + change) - crowding(squares[others] - change)
        if gains[best := gains.argmax()] > 1e-9 * before[best]:
            pair = [row, others[best]]
            crowded -= crowding(squares[:, pair])
            points[pair, column] = points[pair[::-1], column]
            squares[pair] += [change[best], -change[best]]
            squares[:, pair] = squares[pair].T
            crowded += crowding(squares[:, pair])
            crowded[pair] = crowding(squares[pair])
    return points
