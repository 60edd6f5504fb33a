"""The runs of an experiment, grouped by design point."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from expkit import tables
from expkit._core.directions import directions_of
from expkit.doe.design import as_run
from expkit.doe.factors import Factors, factors_of
from expkit.doe.observations import Observations, group_numbers, observe, shared_conditions, usable_runs
from expkit.errors import InputError
from expkit.text import count, listing, rough


@dataclass(frozen=True, eq=False)
class PointRuns:
    points: pd.DataFrame  # The distinct ones, in natural units.
    coded: np.ndarray
    point: np.ndarray  # Of each run.
    values: np.ndarray
    replicate: np.ndarray | None  # Of each run, if the points share their seeds or instances.
    caveats: tuple[str, ...]

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.point)

    @cached_property
    def means(self) -> np.ndarray:
        return np.bincount(self.point, self.values) / self.sizes

    @property
    def is_noisy(self) -> bool:
        return bool(pd.Series(self.values).groupby(self.point).nunique().max() > 1)

    @property
    def constant(self) -> tuple[str, ...]:
        return tuple(self.points.columns[np.ptp(self.coded, axis=0) == 0])

    def resampled_means(self, rng: np.random.Generator) -> np.ndarray:
        """Means of runs drawn within each point. Runs that share a seed or instance are drawn together."""
        if self.replicate is None:
            order = np.argsort(self.point, kind="stable")
            point = self.point[order]
            drawn = order[(self.sizes.cumsum() - self.sizes)[point] + rng.integers(self.sizes[point])]
            return np.bincount(point, self.values[drawn]) / self.sizes
        amount = self.replicate.max() + 1
        weights = np.bincount(rng.integers(amount, size=amount), minlength=amount)[self.replicate]
        totals = np.bincount(self.point, weights)
        return np.divide(np.bincount(self.point, weights * self.values), totals, self.means.copy(), where=totals > 0)


def point_runs(data: pd.DataFrame, response: str, factors: Factors) -> PointRuns:
    """Runs without a finite response are left out, with a caveat."""
    kept, caveats = usable_runs(data, response)
    if response in factors:
        raise InputError(f"{response!r} is both the response and a factor.")
    seen = Observations(kept, response, False, factors, {}, ())
    for key in ("algorithm", "instance"):
        if key in kept and key not in factors and (most := kept[key].groupby(seen.cells).nunique().max()) > 1:
            caveats.append(f"The runs at a point are pooled over up to {count(most, key)}.")
    replicate = group_numbers(kept, shared) if (shared := shared_conditions(seen)) else None
    return PointRuns(seen.as_given, seen.points, seen.cells, seen.values, replicate, tuple(caveats))


def given_factors(data: pd.DataFrame, response: str, factors: Any) -> Factors:
    """From a mapping, a design, or a list of columns, whose ranges are then those of the data."""
    if not isinstance(factors, str | list | tuple | pd.Index):
        return factors_of(factors)
    seen = observe(data, response, factors, False)
    # Any range that holds a constant will do.
    constants = {
        name: (value, value + abs(value) + 1) if tables.is_number_column(data[name]) else [value, f"not {value}"]
        for name, value in seen.constants.items()
    }
    return factors_of({name: (seen.factors | constants)[name] for name in tables.as_list(factors)})


def direction(data: pd.DataFrame, response: str, maximize: tables.Maximize) -> bool:
    return directions_of(data, [response], maximize)[0]


def require_variation(runs: PointRuns, response: str) -> None:
    if not np.ptp(runs.values):
        raise InputError(f"{response} is {rough(runs.values[0])} in every run, so there is nothing to model.")
    if abs(runs.values).max() > 1e150:
        raise InputError(f"{response} is too large to square. Rescale it, or take its logarithm.")


def constant_caveats(runs: PointRuns) -> tuple[str, ...]:
    names = listing(runs.constant, quote=False)
    return (f"Constant in these runs, so of unknown effect: {names}.",) if runs.constant else ()


def snapped(factors: Factors, points: np.ndarray) -> np.ndarray:
    """Coded points as they will be run: inside the ranges, at whole integers and at levels."""
    found = as_run(factors, np.atleast_2d(points).clip(-1, 1))
    for column, factor in zip(found.T, factors.values(), strict=True):
        if factor.levels:
            half = (len(factor.levels) - 1) / 2
            column[:] = np.rint((column + 1) * half) / half - 1
    return found


def require_free_names(factors: Factors, *taken: str) -> None:
    if clash := [name for name in factors if name in taken]:
        raise InputError(f"The result has a column of its own called {listing(clash)}. Rename that factor.")
