"""The expected best of n runs."""

import warnings

import numpy as np
import pandas as pd

from expkit import tables
from expkit._core.columns import choose_measure
from expkit._core.directions import maximised_rows
from expkit._core.failures import failed_rows
from expkit.arguments import whole
from expkit.compare.grid import Grid, order_within
from expkit.errors import InputError, InputWarning
from expkit.text import count


def best_of(runs: pd.DataFrame, value: str | None = None, *, n: int, maximize: tables.Maximize = None) -> pd.DataFrame:
    """A runs table with one row for each algorithm and instance: the expected best `value` of `n` runs.

    It is the mean over all subsets of n runs, and so unbiased. A run without a value is worse than all others.
    Columns that are constant on each instance are carried over.
    """
    grid = Grid(runs)
    value, n = choose_measure(runs, value), whole("n", n)
    maximised = maximised_rows(runs, value, maximize)
    sign = np.where(maximised, -1.0, 1.0)
    costs = sign * grid.values(value)
    known = np.isfinite(costs)
    if (short := (grid.counts > 0) & (grid.counts < n)).any():
        raise InputError(
            f"n={n} is more than the runs of {grid.name_cells(short)}. Take n={grid.counts[short].min()} or less."
        )
    if (empty := grid.total(~known) >= n).any():
        raise InputError(
            f"The best of {count(n, 'run')} has no mean for {grid.name_cells(empty)}, where at least that many lack a "
            f"finite {value}. Give those runs a penalty value, or take a larger n."
        )
    order = order_within(grid.cell, np.where(known, costs, np.inf))
    sizes = grid.counts[grid.counts > 0]
    starts = np.cumsum(sizes) - sizes
    chances = {size: _chance_of_best(size, n) for size in set(sizes)}
    weights = np.concatenate([chances[size] for size in sizes])
    if failed := int((failed_rows(runs, value)[order] & (weights > 0)).sum()):
        message = f"The best of {n} takes {count(failed, 'failed run')} at the {value} recorded for them."
        warnings.warn(message, InputWarning, stacklevel=2)
    first = order[starts]
    # Measured from the best run, equal values stay exactly equal.
    excess = np.where(weights > 0, costs[order] - np.repeat(costs[first], sizes), 0)
    expected = sign[first] * (costs[first] + np.add.reduceat(weights * excess, starts)) + 0.0
    others = [name for name in runs if name not in (*tables.KEYS, *tables.RESERVED, value)]
    others = [name for name in others if runs[name].dtype != object or runs[name].map(pd.api.types.is_hashable).all()]
    constant = runs[others].groupby(grid.instance).nunique(dropna=False).max() <= 1
    table = runs.iloc[first][["algorithm", "instance", *constant.index[constant]]].reset_index(drop=True)
    table.insert(2, "run", 1)
    return table.assign(**{value: expected, tables.DIRECTION_PREFIX + value: maximised[first]})


def _chance_of_best(size: int, n: int) -> np.ndarray:
    """C(size - i, n - 1) / C(size, n) for the i-th best run, as a product that cannot overflow."""
    worse = np.arange(size - 1, 0, -1)
    return np.cumprod(np.concatenate([[n / size], np.maximum(worse - n + 1, 0) / worse]))
