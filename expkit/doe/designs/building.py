"""What the makers of designs share: limits, grids, centre points and rounding."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from math import prod

import numpy as np
import pandas as pd

from expkit._core.arguments import whole
from expkit._core.errors import InputError
from expkit._core.text import listing, number
from expkit.doe.designs.design import Design, Model, as_run
from expkit.doe.designs.factors import Factors, FactorSpecs, factors_of

MOST_FACTORS = 127
MOST_RUNS = 65_536


def design_factors(factors: FactorSpecs) -> Factors:
    found = factors_of(factors)
    if len(found) > MOST_FACTORS:
        raise InputError(f"A design takes at most {MOST_FACTORS} factors, not {len(found):,}.")
    return found


def check_runs(runs: int, most: int = MOST_RUNS) -> int:
    if runs > most:
        raise InputError(f"That would be {runs:,} runs, but the limit for this design is {most:,}. Take a smaller one.")
    return runs


def build(
    factors: Factors, points: np.ndarray, name: str, model: Model = "linear", notes: Sequence[str] = ()
) -> Design:
    """The design that is really run at these coded points."""
    run = as_run(factors, points)
    if lost := [each for each, column in zip(factors, run.T, strict=True) if not np.isfinite(column).all()]:
        raise InputError(f"The design rounds {listing(lost)} to 0, which has no logarithm. Stay within the range.")
    table = pd.DataFrame(run.astype(int) if (abs(run) == 1).all() else run, columns=list(factors))
    return Design(factors, table, name, model, (*notes, *_beyond_ranges(factors, run)))


def with_highest_model(design: Design) -> Design:
    """For a two-level design: interactions if it can estimate them."""
    return replace(design, model="interactions") if design.resolution >= 5 else design


def grid(levels: Sequence[np.ndarray]) -> np.ndarray:
    """All combinations, the first factor changing fastest."""
    check_runs(prod(map(len, levels)))
    return np.array(list(product(*levels[::-1])), dtype=float)[:, ::-1]


def crossed(factors: Factors, numeric: np.ndarray) -> np.ndarray:
    """Points of the ranges, repeated for each combination of the categories."""
    is_category = np.array([bool(factor.levels) for factor in factors.values()])
    combinations = grid([np.linspace(-1, 1, len(factor.levels)) for factor in factors.values() if factor.levels])
    points = np.empty((check_runs(len(numeric) * len(combinations)), len(factors)))
    points[:, ~is_category] = np.tile(numeric, (len(combinations), 1))
    points[:, is_category] = np.repeat(combinations, len(numeric), axis=0)
    return points


def with_centre(factors: Factors, points: np.ndarray, centre_points: int) -> np.ndarray:
    """Categories have no centre, so each combination of them gets the centre points."""
    if not whole("centre_points", centre_points, 0):
        return points
    if not (ranges := sum(not factor.levels for factor in factors.values())):
        raise InputError("Categories have no centre, so centre_points= needs a factor with a range.")
    check_runs(len(points) + centre_points)
    return np.vstack([points, crossed(factors, np.zeros((centre_points, ranges)))])


def _beyond_ranges(factors: Factors, points: np.ndarray) -> list[str]:
    spans = [
        f"{name} from {' to '.join(map(number, factor._decode([column.min(), column.max()])))}"
        for (name, factor), column in zip(factors.items(), points.T, strict=True)
        if abs(column).max() > 1 + 1e-9
    ]
    note = f"The design leaves the ranges, with {listing(spans, quote=False)}. Check that these can be run."
    return [note] * bool(spans)
