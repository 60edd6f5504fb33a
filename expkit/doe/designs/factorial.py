"""Full factorials, regular fractions and Plackett-Burman designs."""

from collections.abc import Mapping
from dataclasses import replace
from math import comb

import numpy as np

from expkit._core.arguments import whole
from expkit._core.errors import InputError
from expkit._core.text import listing
from expkit.doe.designs.building import build, check_runs, design_factors, grid, with_centre, with_highest_model
from expkit.doe.designs.design import Design, roman
from expkit.doe.designs.factors import Factors, FactorSpecs
from expkit.doe.designs.minimum_aberration import MOST_SEARCHED_RUNS, best_columns
from expkit.doe.designs.terms import terms_of

_ENDS = np.array([-1.0, 1.0])
_MOST_PLACKETT_BURMAN_RUNS = 112
# Runs, and the most factors that they hold at resolution V.
_AT_RESOLUTION_V = {16: 5, 32: 6, 64: 8, 128: 11, 256: 17, 512: 23}


def full_factorial(factors: FactorSpecs, levels: int | Mapping[str, int] = 2, *, centre_points: int = 0) -> Design:
    """Every combination. A category has its own levels; a range has `levels` of them, evenly spaced."""
    found = design_factors(factors)
    ranges = [name for name, factor in found.items() if not factor.levels]
    asked = dict(levels) if isinstance(levels, Mapping) else dict.fromkeys(ranges, levels)
    if unknown := [name for name in asked if name not in ranges]:
        raise InputError(f"levels= names {listing(unknown)}, but the factors with a range are {listing(ranges)}.")
    sizes = {name: len(factor.levels) or whole("levels", asked.get(name, 2), 2) for name, factor in found.items()}
    values = {name: np.linspace(-1, 1, check_runs(size)) for name, size in sizes.items()}
    if crowded := [name for name in ranges if len(set(found[name]._decode(values[name]))) < sizes[name]]:
        raise InputError(f"Some levels of {listing(crowded)} round to the same integer. Ask for fewer with levels=.")
    model = "quadratic" if ranges and all(sizes[name] > 2 for name in ranges) else "interactions"
    return build(found, with_centre(found, grid(list(values.values())), centre_points), "full factorial", model)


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
        design = build(found, with_centre(found, design._points, centre_points), design.name, notes=design._notes)
    return with_highest_model(design)


def plackett_burman(factors: FactorSpecs, runs: int | None = None, *, centre_points: int = 0) -> Design:
    """Orthogonal main effects in a multiple of four runs, up to 112: by default the fewest."""
    from pydoe import pbdesign

    found = two_level_factors(factors)
    least = 4 * (len(found) // 4 + 1)
    runs = check_runs(least if runs is None else whole("runs", runs), _MOST_PLACKETT_BURMAN_RUNS)
    if runs % 4 or runs < least:
        raise InputError(f"runs= is a multiple of 4, and {least} or more for {len(found)} factors, not {runs}.")
    points = with_centre(found, pbdesign(runs - 1)[:, : len(found)], centre_points)
    return build(found, points, "Plackett-Burman design")


def two_level_factors(factors: FactorSpecs) -> Factors:
    found = design_factors(factors)
    if many := [name for name, factor in found.items() if len(factor.levels) > 2]:
        raise InputError(
            f"This design has two levels of each factor, but {listing(many)} has more. Use full_factorial or "
            "d_optimal, or give a range as (low, high)."
        )
    return found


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
    check_runs(runs, *[MOST_SEARCHED_RUNS] * (size > base + 1))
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
            return replace(design, _notes=design._notes + (note,) * unsure)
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
    columns = dict(zip(base, grid([_ENDS] * len(base)).T, strict=True))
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
