"""Designs for models with interactions and squares: minimum-run resolution V, central composite and Box-Behnken."""

from dataclasses import replace
from itertools import combinations
from typing import Literal, get_args

import numpy as np

from expkit._core.arguments import finite, one_of, whole
from expkit._core.errors import InputError
from expkit._core.text import listing, percent
from expkit.doe.designs.design import Design, build, check_runs
from expkit.doe.designs.factorial import at_all_levels, fractional_factorial, full_factorial, two_level_factors
from expkit.doe.designs.factors import Factors, FactorSpecs, design_factors, ranges_of

CompositeKind = Literal["face-centred", "circumscribed", "inscribed"]
Cube = Literal["fraction", "full", "minimum"]
Axial = Literal["rotatable", "orthogonal"]
COMPOSITE_KINDS: tuple[CompositeKind, ...] = get_args(CompositeKind)
_MOST_FACTORS = 30
_MOST_BOX_BEHNKEN_FACTORS = 12


def minimum_resolution_v(factors: FactorSpecs) -> Design:
    """Main effects and two-factor interactions in as many runs as coefficients (Rechtschaffner 1967)."""
    found = two_level_factors(factors)
    size = _check_size(len(found), "A minimum-run design", 2, _MOST_FACTORS)
    single = np.eye(size)
    pairs = [2 * (single[a] + single[b]) - 1 for a, b in combinations(range(size), 2)]
    # Below four factors, the runs with one factor low would repeat others.
    points = np.vstack([-np.ones(size), (1 - 2 * single) * (1 if size > 3 else -1), pairs])
    design = build(found, points, "minimum-run design", "interactions")
    if size < 7:
        return design
    note = f"The minimum-run design has a D-efficiency of {percent(design.d_efficiency())}; d_optimal does better."
    return replace(design, notes=(note,))


def central_composite(
    factors: FactorSpecs,
    kind: CompositeKind = "face-centred",
    *,
    cube: Cube | int = "fraction",
    centre_points: int = 3,
    axial: Axial | float | None = None,
) -> Design:
    """A cube, two axial points for each range, and centre points, repeated for each combination of categories.

    `kind` is face-centred, circumscribed (the axial points lie outside the ranges) or inscribed (the cube shrinks).
    `cube` is "fraction" (the smallest of resolution V), "full", "minimum" (minimum-run) or a fraction's runs.
    `axial`, the axial distance over the cube's, is "rotatable" (the default), "orthogonal" or a number.
    """
    found = design_factors(factors)
    kind = one_of("kind", kind.replace("centered", "centred") if isinstance(kind, str) else kind, COMPOSITE_KINDS)
    ranges = ranges_of(found)
    size = _check_size(len(ranges), "A central composite", 1, _MOST_FACTORS)
    corners = _cube(ranges, cube)
    runs = check_runs(len(corners) + 2 * size + whole("centre_points", centre_points, 0))
    if kind == "face-centred" and axial is not None:
        raise InputError("A face-centred design has its axial points on the cube. Leave out axial=, or change kind=.")
    distance = 1.0 if kind == "face-centred" else _distance(axial, len(corners), runs)
    star = np.kron(np.eye(size), [[-distance], [distance]])
    points = np.vstack([corners.points, star, np.zeros((centre_points, size))])
    if kind == "inscribed":
        points /= max(distance, 1)
    name = "central composite (inscribed)" if kind == "inscribed" else f"{kind} central composite"
    return _quadratic(found, points, name, corners.notes)


def box_behnken(factors: FactorSpecs, *, centre_points: int = 3) -> Design:
    """Three levels of 3 to 12 ranges, without corners, repeated for each combination of categories."""
    from pydoe import bbdesign

    found = design_factors(factors)
    size = _check_size(len(ranges_of(found)), "A Box-Behnken design", 3, _MOST_BOX_BEHNKEN_FACTORS)
    points = bbdesign(size, center=check_runs(whole("centre_points", centre_points)))
    return _quadratic(found, points, "Box-Behnken design")


def _check_size(size: int, what: str, least: int, most: int) -> int:
    if not least <= size <= most:
        advice = "Use full_factorial or d_optimal." if size < least else "Screen the factors first."
        raise InputError(f"{what} is built on {least} to {most} factors, not {size}. {advice}")
    return size


def _cube(ranges: Factors, cube: Cube | int) -> Design:
    if not isinstance(cube, str):
        design = fractional_factorial(ranges, whole("cube", cube))
        if design.resolution < 5:
            design.require_estimable("interactions")
        return design
    if (cube := one_of("cube", cube, get_args(Cube))) == "fraction":
        return fractional_factorial(ranges, resolution=5)
    return full_factorial(ranges) if cube == "full" or len(ranges) == 1 else minimum_resolution_v(ranges)


def _distance(axial: Axial | float | None, corners: int, runs: int) -> float:
    if axial is None or isinstance(axial, str):
        rotatable = axial is None or one_of("axial", axial, get_args(Axial)) == "rotatable"
        return corners**0.25 if rotatable else (((corners * runs) ** 0.5 - corners) / 2) ** 0.5
    if finite("axial", axial) <= 0:
        raise InputError(f"axial= is a distance above 0, not {axial!r}.")
    return float(axial)


def _quadratic(factors: Factors, points: np.ndarray, name: str, notes: tuple[str, ...] = ()) -> Design:
    if narrow := [each for each, factor in factors.items() if factor.integer and factor.high - factor.low < 2]:
        raise InputError(f"A square needs three values, but {listing(narrow)} has two. Give Factor(levels=[...]).")
    design = build(factors, at_all_levels(factors, points), name, "quadratic", notes)
    design.require_estimable()
    return design
