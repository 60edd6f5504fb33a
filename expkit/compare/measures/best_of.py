"""The expected best of n runs."""

import numpy as np
import pandas as pd
from scipy import stats

from expkit._core import tables
from expkit._core.arguments import whole
from expkit._core.columns import choose_measure
from expkit._core.errors import InputError
from expkit._core.status import flags_of
from expkit._stats.arrays import order_within
from expkit.compare.grid import made_runs


def best_of(runs: pd.DataFrame, value: str | None = None, *, n: int, maximize: tables.Maximize = None) -> pd.DataFrame:
    """A runs table with one row for each algorithm and instance: the expected best `value` of `n` runs.

    It is the mean over all subsets of n runs, and so unbiased. It is of the valid runs, or of all of them where
    fewer than n are valid; an unsolved time counts at its limit. Where runs failed, `failures` says how many, and
    the status is `error` if n runs more often than not hold no valid one.
    Columns that are constant on each instance are carried over.
    """
    tables.require_keys(runs, "read_runs")
    value, n = choose_measure(runs, value), whole("n", n)
    grid, outcomes, _ = made_runs(runs, value, maximize)
    outcomes = outcomes.at_common_limits(grid.instance)
    runs, values = grid.runs, outcomes.counted
    if (short := grid.ran & (grid.sizes < n)).any():
        raise InputError(
            f"n={n} is more than the runs of {grid.name_cells(short)}. Take n={grid.sizes[short].min()} or less."
        )
    by_algorithm = grid.algorithm * len(grid.instances) + grid.instance
    order = order_within(by_algorithm, np.where(outcomes.maximised, -values, values))
    sizes, counted, valid = (
        grid.total(rows).T[grid.ran.T].astype(int) for rows in (np.ones(len(runs)), ~np.isnan(values), outcomes.valid)
    )
    starts = np.cumsum(sizes) - sizes
    chances = {size: _chance_of_best(size, min(n, size)) for size in set(counted.tolist()) - {0}}
    weights = np.zeros(len(order))
    weights[~np.isnan(values[order])] = np.concatenate([[], *(chances[size] for size in counted if size)])
    first, values = order[starts], values[order]
    # Measured from the best run, equal values stay exactly equal.
    excess = np.where(weights > 0, values - np.repeat(values[starts], sizes), 0)
    expected = values[starts] + np.add.reduceat(weights * excess, starts) + 0.0
    others = [name for name in runs if name not in (*tables.KEYS, *tables.RESERVED, value, *flags_of(runs))]
    others = [name for name in others if runs[name].dtype != object or runs[name].map(pd.api.types.is_hashable).all()]
    constant = runs[others].groupby(grid.instance).nunique(dropna=False).max() <= 1
    table = runs.iloc[first][["algorithm", "instance", *constant.index[constant]]].reset_index(drop=True)
    table.insert(2, "run", 1)
    table = table.assign(**{value: expected, tables.DIRECTION_PREFIX + value: outcomes.maximised[first]})
    if not outcomes.failed.any():
        return table
    failures = [f"{size - own} of {size}" for own, size in zip(valid, sizes, strict=True)]
    all_fail = stats.hypergeom.pmf(0, sizes, valid, n).round(9)
    return table.assign(status=np.where(all_fail > 0.5, "error", "ok"), failures=failures)


def _chance_of_best(size: int, n: int) -> np.ndarray:
    """C(size - i, n - 1) / C(size, n) for the i-th best run, as a product that cannot overflow."""
    worse = np.arange(size - 1, 0, -1)
    return np.cumprod(np.concatenate([[n / size], np.maximum(worse - n + 1, 0) / worse]))
