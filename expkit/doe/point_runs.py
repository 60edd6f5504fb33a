"""The runs of an experiment, grouped by design point."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from expkit._core import groups, tables
from expkit._core.errors import InputError
from expkit._core.text import count, listing, rough
from expkit._stats.bootstrap import resample_counts
from expkit.doe.designs.design import as_run
from expkit.doe.designs.factors import Factors, factors_of, log_note
from expkit.doe.observations import Observations, observe, shared_conditions, usable_runs
from expkit.doe.rsm.failures import FailedRegion

_MOST_SWEEPS = 200


@dataclass(frozen=True, eq=False)
class PointRuns:
    points: pd.DataFrame  # The distinct ones, in natural units.
    coded: np.ndarray
    point: np.ndarray  # Of each run.
    values: np.ndarray  # As on the average instance, where the points met different ones.
    replicate: np.ndarray | None  # Of each run, if the points share their seeds or instances.
    caveats: tuple[str, ...]
    seen: Observations

    @property
    def region(self) -> FailedRegion | None:
        return self.seen.region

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
        weights = next(resample_counts(groups.count_of(self.replicate), 1, rng))[0, self.replicate]
        totals = np.bincount(self.point, weights)
        return np.divide(np.bincount(self.point, weights * self.values), totals, self.means.copy(), where=totals > 0)


def point_runs(data: pd.DataFrame, response: str, factors: Factors, maximize: tables.Maximize, given: Any) -> PointRuns:
    """`given` are the factors as the caller named them."""
    seen = replace(usable_runs(data, response, list(factors), maximize), factors=factors)
    if response in factors:
        raise InputError(f"{response!r} is both the response and a factor.")
    kept, caveats, values, replicate = seen.table, list(seen.notes), seen.values, None
    if _is_list(given) and (scaled := [name for name in factors if factors[name].log]):
        caveats.append(log_note(scaled))
    for key in ("algorithm", "instance"):
        if key in kept and key not in factors and (most := kept[key].groupby(seen.cells).nunique().max()) > 1:
            caveats.append(f"The runs at a point are pooled over up to {count(most, key)}.")
    if shared := shared_conditions(seen):
        replicate = groups.partition(kept, shared)
    if "instance" in shared and not _is_balanced(seen.cells, instance := groups.partition(kept, ["instance"])):
        values = _on_average_instance(values, seen.cells, instance)
        caveats.append("The points did not all meet the same instances. Their means are adjusted to the average one.")
    return PointRuns(seen.as_given, seen.points, seen.cells, values, replicate, tuple(caveats), seen)


def _is_balanced(point: np.ndarray, instance: np.ndarray) -> bool:
    """Whether each point has the same share of its runs on each instance that it could have met."""
    cell = groups.crossed([point, instance], len(point))
    probe = np.random.default_rng(0).normal(size=groups.count_of(instance))[instance]
    at_point = groups.means(point, probe)[point]
    rows = groups.members(cell)
    return bool(pd.Series(at_point[rows]).groupby(instance[rows]).std().fillna(0).max() < 1e-9)


def _on_average_instance(values: np.ndarray, point: np.ndarray, instance: np.ndarray) -> np.ndarray:
    """By least squares with an effect of each point and each instance; in ratios if the instances' scales differ."""

    def means(group: np.ndarray, own: np.ndarray) -> np.ndarray:
        return groups.means(group, own)[group]

    levels = means(instance, values)
    is_ratio = values.min() >= 0 and levels.max() > 10 * levels.min() > 0
    effects = np.ones(len(values)) if is_ratio else np.zeros(len(values))
    for _ in range(_MOST_SWEEPS):
        before = effects
        if is_ratio:
            # Each instance weighs the same, however large its values.
            effects = levels / means(instance, means(point, values / effects))
            effects /= effects.mean()
        else:
            effects = means(instance, values - means(point, values - effects))
        if np.allclose(effects, before, rtol=1e-10, atol=1e-10 * values.std()):
            break
    if not is_ratio:
        return values - means(point, effects)
    found = means(point, values)
    return values * np.divide(means(point, values / effects), found, np.ones(len(values)), where=found > 0)


def _is_list(factors: Any) -> bool:
    return isinstance(factors, str | list | tuple | pd.Index)


def given_factors(data: pd.DataFrame, response: str, factors: Any) -> Factors:
    """From a mapping, a design, or a list of columns, whose ranges are then those of the data."""
    if not _is_list(factors):
        return factors_of(factors)
    seen = observe(data, response, factors, False)
    # Any range that holds a constant will do.
    constants = {
        name: (value, value + abs(value) + 1) if tables.is_number_column(data[name]) else [value, f"not {value}"]
        for name, value in seen.constants.items()
    }
    return factors_of({name: (seen.factors | constants)[name] for name in tables.as_list(factors)})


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
