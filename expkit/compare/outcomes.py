"""What the tests of every family give, and the few steps they share."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy import special

ALTERNATIVES = ("two-sided", "less", "greater")
# Rows of (a, b), as positions among the algorithms.
Pairs = np.ndarray
ONE_PAIR = np.array([[0, 1]])
# No p-value is reported as exactly 0.
SMALLEST_P = float(np.finfo(float).tiny)
_BATCH = 1_000_000


@dataclass(frozen=True)
class Overall:
    """A test of whether any algorithms differ."""

    name: str
    statistic: float
    pvalue: float
    df: tuple[float, ...] = ()
    # The name and value of a global effect size.
    effect: tuple[str, float] | None = None
    caveats: tuple[str, ...] = ()


@dataclass(frozen=True)
class Pairwise:
    """The tests of several pairs; each array has a value for each."""

    name: str
    statistic: np.ndarray
    pvalue: np.ndarray
    # Negative where the test finds the first of the pair smaller.
    direction: np.ndarray
    # How the p-values were found.
    method: str = ""
    # The least p-value that any outcome could have given.
    smallest: np.ndarray | float = 0.0
    df: np.ndarray | None = None
    caveats: tuple[str, ...] = ()
    # The test of each pair, where they are not all the same.
    names: np.ndarray | None = None


def merged(pairs: Pairs, parts: Iterable[tuple[np.ndarray, Callable[[Pairs], Pairwise]]]) -> Pairwise:
    """The tests of all pairs, from a mask of pairs and their test for each part."""
    done = [(np.flatnonzero(chosen), test(pairs[chosen])) for chosen, test in parts if chosen.any()]
    if len(done) == 1:
        return done[0][1]
    numbers, names = np.empty((4, len(pairs))), np.empty(len(pairs), dtype=object)
    for chosen, tests in done:
        numbers[:, chosen] = np.broadcast_arrays(tests.statistic, tests.pvalue, tests.direction, tests.smallest)
        names[chosen] = tests.name
    name, method = (
        " or ".join(dict.fromkeys(getattr(tests, field) for _, tests in done)) for field in ("name", "method")
    )
    statistic, pvalue, direction, smallest = numbers
    return Pairwise(name, statistic, pvalue, direction, method, smallest, names=names if len(set(names)) > 1 else None)


def sided(less: np.ndarray, greater: np.ndarray, alternative: str) -> np.ndarray:
    """A p-value from the two tails."""
    if alternative == "two-sided":
        return np.minimum(1.0, 2 * np.minimum(less, greater))
    return np.minimum(1.0, less if alternative == "less" else greater)


def log_labellings(sizes: np.ndarray) -> np.ndarray:
    """The log of the number of ways to deal runs into groups whose sizes lie along the last axis."""
    return special.gammaln(sizes.sum(axis=-1) + 1) - special.gammaln(sizes + 1).sum(axis=-1)


def ratio(numerator: np.ndarray, denominator: np.ndarray | float) -> np.ndarray:
    """Where the denominator is zero: infinite, or zero if the numerator is too."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(numerator == 0, 0.0, np.divide(numerator, denominator))


def ratio_or(above: np.ndarray, below: np.ndarray, otherwise: float = np.nan) -> np.ndarray:
    return np.divide(above, below, out=np.full(np.shape(above), float(otherwise)), where=below > 0)


def batches(total: int, width: int) -> Iterator[slice]:
    """Slices of rows that each take a bounded amount of memory."""
    step = max(1, _BATCH // width)
    return (slice(start, min(total, start + step)) for start in range(0, total, step))


def t_pvalues(t: np.ndarray, df: np.ndarray | float, chance: np.ndarray | float, alternative: str) -> np.ndarray:
    """An infinite t has no p-value of its own. It gets the `chance` of so clean a split under relabelling."""
    less, greater = (np.where(side == -np.inf, chance, special.stdtr(df, side)) for side in (t, -t))
    return sided(less, greater, alternative)


NO_VARIANCE = (
    "Some differences are the same in every run or on every instance, so there is no error variance to test them "
    "against. Their p-value is the chance of so clean a split when labels are dealt at random."
)
