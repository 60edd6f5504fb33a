"""The columns of a fraction of minimum aberration, as bit masks of the base factors: looked up, or searched for."""

import csv
from functools import cache
from importlib.resources import files

import numpy as np

MOST_SEARCHED_RUNS = 1024
# Longer words hardly ever decide between two fractions.
_LONGEST = 8
_STARTS, _SWAPS = 12, 150
# The quadratic residue code [17, 9, 5] is the one way to put 17 factors at resolution V into 256 runs.
_RESIDUE_CODE = (1, 2, 4, 8, 16, 32, 64, 128, 57, 114, 228, 241, 219, 143, 39, 78, 156)


@cache
def best_columns(size: int, runs: int) -> tuple[tuple[int, ...], bool]:
    """The masks of the added factors, and whether their aberration is known to be the least."""
    base = runs.bit_length() - 1
    if size <= base + 1:
        return (runs - 1,) * (size - base), True
    if found := _catalogue().get((runs, size)):
        return found, True
    if size > runs // 2:
        # All columns that hold the last base factor, and the best fraction in half the runs for the rest.
        rest = size - runs // 2
        inner = [1 << i for i in range(min(rest, base - 1))]
        inner += best_columns(rest, runs // 2)[0] if rest >= base else ()
        return _rebased([*range(runs // 2, runs), *inner]), size >= runs - 2
    return search(size, runs), False


def search(size: int, runs: int) -> tuple[int, ...]:
    """Local search over swaps of one column, from several starts. The same call always gives the same fraction."""
    rng = np.random.default_rng(0)
    base = [1 << i for i in range(runs.bit_length() - 1)]
    starts = [base] * _STARTS + [_doubled(runs), list(_RESIDUE_CODE) * (runs == 256)]
    found = [_improve(start, size, runs, rng) for start in starts if start]
    found.append(_improve(base, size, runs, rng, odd=True))
    return _rebased(min(found)[1])


class _Words:
    """A set of columns. `sums[j, mask]` counts its subsets of j columns whose product is `mask`."""

    def __init__(self, runs: int) -> None:
        self.columns: list[int] = []
        self.sums = np.zeros((_LONGEST + 1, runs), dtype=np.int64)
        self.sums[0, 0] = 1
        self._masks = np.arange(runs)

    def add(self, column: int) -> None:
        self.sums[1:] += self.sums[:-1, self._masks ^ column]
        self.columns.append(column)

    def remove(self, column: int) -> None:
        partners = self._masks ^ column
        for length in range(1, _LONGEST + 1):
            self.sums[length] -= self.sums[length - 1, partners]
        self.columns.remove(column)

    def cheapest(self, allowed: np.ndarray, rng: np.random.Generator) -> int:
        """The column that adds the fewest short words."""
        choices = np.flatnonzero(allowed & (self.sums[1] == 0))
        for words in self.sums[2:-1]:
            choices = choices[words[choices] == words[choices].min()]
        return int(choices[rng.integers(len(choices))])

    def dearest(self) -> int:
        """The column that is in the most short words."""
        inside = [np.zeros(len(self.columns), dtype=np.int64), np.zeros(len(self.columns), dtype=np.int64)]
        for length in range(2, _LONGEST + 1):
            inside.append(self.sums[length - 1, self.columns] - (self.sums[length - 2, 0] - inside[length - 2]))
        return self.columns[np.lexsort(inside[::-1])[-1]]


def _improve(
    start: list[int], size: int, runs: int, rng: np.random.Generator, *, odd: bool = False
) -> tuple[list[int], list[int]]:
    """The best pattern that was met, and its columns. Columns of odd weight make no word of length 3."""
    words = _Words(runs)
    allowed = np.array([mask.bit_count() % 2 if odd else mask for mask in range(runs)], dtype=bool)
    for column in start:
        words.add(column)
    while len(words.columns) > size:
        words.remove(words.dearest())
    while len(words.columns) < size:
        words.add(words.cheapest(allowed, rng))
    best = (words.sums[3:, 0].tolist(), list(words.columns))
    for swap in range(_SWAPS * (size < allowed.sum())):
        leaving = words.columns[rng.integers(size)]
        words.remove(leaving)
        # Now and then the column may not return, which leads out of a local optimum.
        allowed[leaving] = swap % 8 != 7
        words.add(words.cheapest(allowed, rng))
        allowed[leaving] = True
        if (pattern := words.sums[3:, 0].tolist()) < best[0]:
            best = (pattern, list(words.columns))
    return best


def _doubled(runs: int) -> list[int]:
    """The half fraction in 16 runs, doubled again and again: its parts are best near 5/16 as many factors as runs."""
    return [column + high for high in range(0, runs, 16) for column in (1, 2, 4, 8, 15)] * (runs >= 16)


def _rebased(columns: list[int]) -> tuple[int, ...]:
    """The dependent columns, as products of the first independent ones."""
    span, added = {0: 0}, []
    for column in columns:
        if column in span:
            added.append(span[column])
        else:
            span |= {mask ^ column: coordinates | len(span) for mask, coordinates in span.items()}
    return tuple(sorted(added))


@cache
def _catalogue() -> dict[tuple[int, int], tuple[int, ...]]:
    rows = csv.DictReader(files("expkit.doe.designs").joinpath("catalogue.csv").read_text("utf-8").splitlines())
    return {(int(row["runs"]), int(row["factors"])): tuple(map(int, row["generators"].split())) for row in rows}
