"""Full factorials, regular fractions of minimum aberration, and Plackett-Burman designs.

The columns of a fraction, as bit masks of the base factors, are looked up or searched for. pydoe's `fracfact_opt` tries
one candidate after another, and is over 100 times slower (docs/performance.md).
"""

import csv
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from importlib.resources import files
from itertools import product
from math import comb, prod

import numpy as np

from expkit._core.arguments import whole
from expkit._core.errors import InputError
from expkit._core.text import listing
from expkit.doe.designs.design import MOST_RUNS, Design, build, check_runs, roman, with_highest_model
from expkit.doe.designs.factors import Factors, FactorSpecs, design_factors, ranges_of
from expkit.doe.designs.terms import terms_of

_ENDS = np.array([-1.0, 1.0])
_MOST_PLACKETT_BURMAN_RUNS = 112
# Runs, and the most factors that they hold at resolution V.
_AT_RESOLUTION_V = {16: 5, 32: 6, 64: 8, 128: 11, 256: 17, 512: 23}
MOST_SEARCHED_RUNS = 1024
# Longer words hardly ever decide between two fractions.
_LONGEST = 8
_STARTS, _SWAPS = 12, 150
# The quadratic residue code [17, 9, 5] is the one way to put 17 factors at resolution V into 256 runs.
_RESIDUE_CODE = (1, 2, 4, 8, 16, 32, 64, 128, 57, 114, 228, 241, 219, 143, 39, 78, 156)


def full_factorial(factors: FactorSpecs, levels: int | Mapping[str, int] = 2, *, centre_points: int = 0) -> Design:
    """Every combination. A category has its own levels; a range has `levels` of them, evenly spaced."""
    found = design_factors(factors)
    ranges = list(ranges_of(found))
    asked = dict(levels) if isinstance(levels, Mapping) else dict.fromkeys(ranges, levels)
    if unknown := [name for name in asked if name not in ranges]:
        raise InputError(f"levels= names {listing(unknown)}, but the factors with a range are {listing(ranges)}.")
    sizes = {name: len(factor.levels) or whole("levels", asked.get(name, 2), 2) for name, factor in found.items()}
    values = {name: np.linspace(-1, 1, check_runs(size)) for name, size in sizes.items()}
    if crowded := [name for name in ranges if len(set(found[name].decode(values[name]))) < sizes[name]]:
        raise InputError(f"Some levels of {listing(crowded)} round to the same integer. Ask for fewer with levels=.")
    model = "quadratic" if ranges and all(sizes[name] > 2 for name in ranges) else "interactions"
    return build(found, _with_centre(found, _grid(list(values.values())), centre_points), "full factorial", model)


def fractional_factorial(
    factors: FactorSpecs,
    runs: int | None = None,
    *,
    resolution: int | None = None,
    generators: Mapping[str, str] | None = None,
    centre_points: int = 0,
) -> Design:
    """A regular two-level fraction of minimum aberration: in `runs` runs, or in the fewest that reach `resolution`.

    With neither it is the smallest. `generators`, such as `{"d": "a:b", "e": "-a:c"}`, gives a fraction of your own.
    Fractions of up to 32 runs, and of 64 runs with up to 32 factors, are catalogued; others, up to 1,024 runs, are
    searched for. Centre points come on top of `runs`.
    """
    found = two_level_factors(factors)
    wanted = 3 if resolution is None else whole("resolution", resolution, 3)
    if generators is not None:
        design = _fraction(found, _generated(found, generators))
        if runs is not None and runs != len(design):
            raise InputError(f"These generators give {len(design):,} runs, but runs= is {runs!r}. Leave runs= out.")
    else:
        design = _smallest(found, wanted) if runs is None else _best(found, whole("runs", runs, 2))
    if not _reaches(design, wanted):
        raise InputError(
            f"This fraction of {len(design):,} runs has resolution {roman(design.resolution)}, not {wanted}. "
            "Give resolution= alone for the fewest runs that reach it."
        )
    if whole("centre_points", centre_points, 0):
        design = build(found, _with_centre(found, design.points, centre_points), design.name, notes=design.notes)
    return with_highest_model(design)


def plackett_burman(factors: FactorSpecs, runs: int | None = None, *, centre_points: int = 0) -> Design:
    """Orthogonal main effects in a multiple of four runs, up to 112: by default the fewest."""
    from pydoe import pbdesign

    found = two_level_factors(factors)
    least = 4 * (len(found) // 4 + 1)
    runs = check_runs(least if runs is None else whole("runs", runs), _MOST_PLACKETT_BURMAN_RUNS)
    if runs % 4 or runs < least:
        raise InputError(f"runs= is a multiple of 4, and {least} or more for {len(found)} factors, not {runs}.")
    points = _with_centre(found, pbdesign(runs - 1)[:, : len(found)], centre_points)
    return build(found, points, "Plackett-Burman design")


def two_level_factors(factors: FactorSpecs) -> Factors:
    found = design_factors(factors)
    if many := [name for name, factor in found.items() if len(factor.levels) > 2]:
        raise InputError(
            f"This design has two levels of each factor, but {listing(many)} has more. Use full_factorial or "
            "d_optimal, or give a range as (low, high)."
        )
    return found


def _grid(levels: Sequence[np.ndarray]) -> np.ndarray:
    """All combinations, the first factor changing fastest."""
    check_runs(prod(map(len, levels)))
    return np.array(list(product(*levels[::-1])), dtype=float)[:, ::-1]


def at_all_levels(factors: Factors, numeric: np.ndarray) -> np.ndarray:
    """Points of the ranges, repeated for each combination of the categories."""
    is_category = np.array([bool(factor.levels) for factor in factors.values()])
    combinations = _grid([factor.coded_levels for factor in factors.values() if factor.levels])
    points = np.empty((check_runs(len(numeric) * len(combinations)), len(factors)))
    points[:, ~is_category] = np.tile(numeric, (len(combinations), 1))
    points[:, is_category] = np.repeat(combinations, len(numeric), axis=0)
    return points


def _with_centre(factors: Factors, points: np.ndarray, centre_points: int) -> np.ndarray:
    """Categories have no centre, so each combination of them gets the centre points."""
    if not whole("centre_points", centre_points, 0):
        return points
    if not (ranges := len(ranges_of(factors))):
        raise InputError("Categories have no centre, so centre_points= needs a factor with a range.")
    check_runs(len(points) + centre_points)
    return np.vstack([points, at_all_levels(factors, np.zeros((centre_points, ranges)))])


def _fraction(factors: Factors, points: np.ndarray, notes: tuple[str, ...] = ()) -> Design:
    name = "full factorial" if len(points) == 2 ** len(factors) else "fractional factorial"
    return build(factors, points, name, notes=notes)


def _reaches(design: Design, resolution: int) -> bool:
    return not design.generators or design.resolution >= resolution


def _best(factors: Factors, runs: int) -> Design:
    size, base = len(factors), runs.bit_length() - 1
    least = 1 << size.bit_length()
    if runs != 1 << base or not least <= runs <= 2**size:
        raise InputError(
            f"runs= is {runs:,}, but a regular fraction of {size} factors has a power of two from {least} to "
            f"{2**size:,}. For other sizes use plackett_burman or d_optimal; to repeat runs, use replicates."
        )
    check_runs(runs, MOST_SEARCHED_RUNS if size > base + 1 else MOST_RUNS)
    added, proven = best_columns(size, runs)
    masks = np.array([*(1 << i for i in range(base)), *added])
    # A product is negative where an odd number of its base factors are low.
    points = 1.0 - 2 * (np.bitwise_count(~np.arange(runs)[:, None] & masks) % 2)
    note = "This fraction lies beyond the catalogue: it is the best found, and minimum aberration is not proven."
    return _fraction(factors, points, () if proven else (note,))


def _smallest(factors: Factors, resolution: int) -> Design:
    size = len(factors)
    for base in range(size.bit_length(), size):
        runs = 1 << base
        if not may_hold(size, runs, resolution) or (runs > MOST_SEARCHED_RUNS and base < size - 1):
            continue
        if runs > MOST_SEARCHED_RUNS and may_hold(size, runs // 2, resolution):
            break
        if _reaches(design := _best(factors, runs), resolution):
            unsure = runs > 256 and may_hold(size, runs // 2, resolution)
            note = f"A fraction of this resolution in {runs // 2} runs may exist, but none was found."
            return replace(design, notes=(*design.notes, note)) if unsure else design
    else:
        if resolution > size:
            return _best(factors, 2**size)
    raise InputError(
        f"No fraction of {size} factors with resolution {resolution} was found in up to {MOST_SEARCHED_RUNS:,} runs. "
        "Lower the resolution, or use d_optimal."
    )


def may_hold(size: int, runs: int, resolution: int) -> bool:
    """False where no such fraction exists. One of even resolution is the fold-over of one with a factor less."""
    if resolution > size:
        return False
    if resolution % 2 == 0:
        return may_hold(size - 1, runs // 2, resolution - 1)
    if resolution >= 5 and size > _AT_RESOLUTION_V.get(runs, size):
        return False
    # The bounds of Rao and Griesmer.
    added = size - (runs.bit_length() - 1)
    enough_runs = sum(comb(size, order) for order in range(resolution // 2 + 1)) <= runs
    return enough_runs and sum(-(-resolution // 2**i) for i in range(added)) <= size


def _generated(factors: Factors, generators: Mapping[str, str]) -> np.ndarray:
    if not isinstance(generators, Mapping) or not all(isinstance(word, str) for word in generators.values()):
        raise InputError(f"generators= maps factors to products, as in {{'d': 'a:b:c'}}, not {generators!r}.")
    if unknown := [name for name in generators if name not in factors]:
        raise InputError(f"generators= names {listing(unknown)}, but the factors are {listing(factors)}.")
    base = [name for name in factors if name not in generators]
    columns = dict(zip(base, _grid([_ENDS] * len(base)).T, strict=True))
    for name, word in generators.items():
        negative = word.startswith("-") and word.split(":")[0] not in factors
        product = word[negative:].strip()
        # With one letter for each factor, ABC is A:B:C.
        (term,) = terms_of(factors, [tuple(product) if set(product) <= set(factors) else product])
        if not set(term) <= set(base) or len(set(term)) < len(term):
            raise InputError(f"The generator of {name!r} is {word!r}, but must multiply some of {listing(base)}.")
        column = np.prod([columns[each] for each in term], axis=0) * (-1 if negative else 1)
        if twins := [other for other, values in columns.items() if values @ column]:
            raise InputError(f"The generator {word!r} makes {name!r} aliased with {twins[0]!r}. Choose another.")
        columns[name] = column
    return np.column_stack([columns[name] for name in factors])


@cache
def best_columns(size: int, runs: int) -> tuple[tuple[int, ...], bool]:
    """The masks of the added factors, and whether their aberration is known to be the least."""
    base = runs.bit_length() - 1
    if size <= base + 1:
        return ((runs - 1,) if size > base else ()), True
    if found := _catalogue().get((runs, size)):
        return found, True
    if size > runs // 2:
        # All columns that hold the last base factor, and the best fraction in half the runs for the rest.
        rest = size - runs // 2
        inner = [1 << i for i in range(min(rest, base - 1))]
        inner += best_columns(rest, runs // 2)[0] if rest >= base else ()
        return _rebased([*range(runs // 2, runs), *inner]), size >= runs - 2
    return _searched_columns(size, runs), False


def _searched_columns(size: int, runs: int) -> tuple[int, ...]:
    """Local search over swaps of one column, from several starts. The same call always gives the same fraction."""
    rng = np.random.default_rng(0)
    base = [1 << i for i in range(runs.bit_length() - 1)]
    starts = [base] * _STARTS + [_doubled(runs), list(_RESIDUE_CODE) if runs == 256 else []]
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
        inside = list(np.zeros((2, len(self.columns)), dtype=np.int64))
        for length in range(2, _LONGEST + 1):
            inside.append(self.sums[length - 1, self.columns] - (self.sums[length - 2, 0] - inside[length - 2]))
        return self.columns[np.lexsort(inside[::-1])[-1]]


def _improve(
    start: list[int], size: int, runs: int, rng: np.random.Generator, *, odd: bool = False
) -> tuple[list[int], list[int]]:
    """The best pattern that was met, and its columns. ModelColumns of odd weight make no word of length 3."""
    words = _Words(runs)
    allowed = np.array([mask.bit_count() % 2 if odd else mask for mask in range(runs)], dtype=bool)
    for column in start:
        words.add(column)
    while len(words.columns) > size:
        words.remove(words.dearest())
    while len(words.columns) < size:
        words.add(words.cheapest(allowed, rng))
    best = (words.sums[3:, 0].tolist(), list(words.columns))
    for swap in range(_SWAPS if size < allowed.sum() else 0):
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
    return [column + high for high in range(0, runs - 15, 16) for column in (1, 2, 4, 8, 15)]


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
