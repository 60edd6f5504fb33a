"""The hypothesis tests of comparisons, on arrays of costs. Here is what the tests of every family give."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

# Rows of (a, b), as positions among the algorithms.
Pairs = np.ndarray
ONE_PAIR = np.array([[0, 1]])
NO_VARIANCE = (
    "Some differences are the same in every run or on every instance, so there is no error variance to test them "
    "against. Their p-value is the chance of so clean a split when labels are dealt at random."
)


@dataclass(frozen=True)
class GlobalTest:
    """A test of whether any algorithms differ."""

    name: str
    statistic: float
    pvalue: float
    df: tuple[float, ...] = ()
    # The name and value of a global effect size.
    effect: tuple[str, float] | None = None
    caveats: tuple[str, ...] = ()


@dataclass(frozen=True)
class PairTests:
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

    @property
    def drops_ties(self) -> bool:
        """Whether instances on which a pair ties are left out, as by the sign, sign-flip and signed-rank tests."""
        return self.name.startswith("sign")

    def only(self) -> GlobalTest:
        """The test of a single pair, as that of all algorithms."""
        df = () if self.df is None else (float(self.df[0]),)
        return GlobalTest(self.name, float(self.statistic[0]), float(self.pvalue[0]), df, caveats=self.caveats)


def merged(pairs: Pairs, parts: Iterable[tuple[np.ndarray, Callable[[Pairs], PairTests]]]) -> PairTests:
    """The tests of all pairs, from a mask of pairs and their test for each part."""
    done = [(np.flatnonzero(chosen), test(pairs[chosen])) for chosen, test in parts if chosen.any()]
    if len(done) == 1:
        return done[0][1]
    numbers = np.empty((4, len(pairs)))
    names = np.empty(len(pairs), dtype=object)
    for chosen, tests in done:
        numbers[:, chosen] = np.broadcast_arrays(tests.statistic, tests.pvalue, tests.direction, tests.smallest)
        names[chosen] = tests.name
    name = " or ".join(dict.fromkeys(tests.name for _, tests in done))
    method = " or ".join(dict.fromkeys(tests.method for _, tests in done))
    statistic, pvalue, direction, smallest = numbers
    return PairTests(name, statistic, pvalue, direction, method, smallest, names=names if len(set(names)) > 1 else None)
