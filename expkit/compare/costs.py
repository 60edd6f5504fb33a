"""Runs as arrays in which smaller is better, in an order that does not depend on the table's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from expkit._core.cells import Cells
from expkit._core.outcomes import cut_to_common_limits
from expkit._core.text import count
from expkit._stats import ranks as ties
from expkit._stats.arrays import grouped_order, ratio_or

_ROWS = ("algorithm", "instance", "run", "cost", "scale", "counted")


@dataclass(frozen=True, eq=False)
class Costs(Cells):
    """Runs are sorted by instance and cost, and ties are exact. A cell may be empty."""

    # Sorts the runs of a cell by their labels.
    run: np.ndarray
    # What ranks go by. Infinite for a failed run.
    cost: np.ndarray
    # The size of the numbers that a cost was computed from, to which its rounding noise is proportional.
    scale: np.ndarray
    # What means go by. For a failed run that is its time limit, or NaN: no stand-in is invented.
    counted: np.ndarray
    tolerance: float
    # A cost times `sign` is the `measure` as the user knows it.
    sign: float = 1.0
    measure: str = "value"
    # The direction, as a verdict states it.
    context: str = ""
    caveats: tuple[str, ...] = ()
    is_transformed: bool = False
    # The sentences of a summary on what was left out.
    omissions: tuple[str, ...] = ()
    # The runs before they were cut to common limits, if that changed any.
    uncut: "Costs | None" = None

    @classmethod
    def of_samples(cls, samples: Sequence[np.ndarray], tolerance: float) -> "Costs":
        algorithm = np.repeat(np.arange(len(samples)), list(map(len, samples)))
        cost, zeros = np.concatenate(samples), np.zeros(len(algorithm), dtype=int)
        names = tuple(map(str, range(len(samples))))
        return cls(names, ("",), algorithm, zeros, zeros, cost, abs(cost), cost, tolerance).settled()

    @classmethod
    def of_blocks(cls, blocks: "Blocks") -> "Costs":
        instance, algorithm, run = np.indices(blocks.cost.shape).reshape(3, -1)
        instances, algorithms = (tuple(map(str, range(size))) for size in blocks.cost.shape[:2])
        rows = (algorithm, instance, run, blocks.cost.ravel(), blocks.scale.ravel(), blocks.cost.ravel())
        return cls(algorithms, instances, *rows, blocks.tolerance).settled()

    def settled(self) -> "Costs":
        """Puts the runs in order, and makes costs within the tolerance equal."""
        order = grouped_order(self.instance)
        grouped, ends = self.cost[order], np.cumsum(np.bincount(self.instance)).tolist()
        for start, end in pairwise([0, *ends]):  # Short sorts stay in the cache.
            order[start:end] = order[start:end][grouped[start:end].argsort()]
        runs = self.take(order)
        is_first = ties.tie_starts(runs.cost, runs.scale * self.tolerance)
        is_first[1:] |= runs.instance[1:] != runs.instance[:-1]
        if (is_first[1:] | (runs.cost[1:] == runs.cost[:-1])).all():
            return runs
        cost = runs.cost[is_first][np.cumsum(is_first) - 1]
        note = f"Values that differ by less than {self.tolerance:g} of their size count as ties."
        return replace(
            runs, cost=cost, counted=np.where(runs.failed, runs.counted, cost), caveats=(*self.caveats, note)
        )

    def take(self, rows: np.ndarray | slice) -> "Costs":
        rows_of: dict[str, Any] = {name: getattr(self, name)[rows] for name in _ROWS}
        return replace(self, uncut=None, **rows_of)

    def at_common_limits(self) -> "Costs":
        """Where algorithms had different limits on an instance, no run counts beyond the least that was met."""
        if np.isnan(self.counted[self.failed]).all():
            return self
        limit, is_late = cut_to_common_limits(self.instance, self.counted, np.where(self.failed, self.counted, np.nan))
        if not is_late.any():
            return self
        where = count(len(np.unique(self.instance[is_late])), "instance")
        caveat = (
            f"The algorithms had different time limits on {where}. There, ranks and means are at the least of them."
        )
        # The late runs are the last of their instance already, so the order stays.
        cost, counted = np.where(is_late, np.inf, self.cost), np.where(is_late, limit, self.counted)
        return replace(self, cost=cost, counted=counted, caveats=(*self.caveats, caveat), uncut=self)

    def only(self, rows: np.ndarray | slice) -> "Costs":
        """As `take`, but without the algorithms and instances that have no run left."""
        return replace(self.take(rows), **vars(self.kept(rows)))

    def of_instance(self, index: int) -> "Costs":
        runs = self.take(slice(*self.instance_starts[index : index + 2]))
        runs = replace(runs, instances=(self.instances[index],), instance=runs.instance * 0, caveats=(), omissions=())
        runs = runs if self.ran[index].all() else runs.only(slice(None))
        return replace(runs, uncut=self.uncut.of_instance(index)) if self.uncut else runs

    def without_sparse(self) -> "Costs":
        return self.only(~self.sparse[self.algorithm]) if self.sparse.any() else self

    def of_pair(self, a: int, b: int) -> "Costs":
        """Two algorithms, in this order. Every instance stays, even if neither ran it."""
        runs = self.take((self.algorithm == a) | (self.algorithm == b))
        return replace(runs, algorithms=(self.algorithms[a], self.algorithms[b]), algorithm=(runs.algorithm == b) * 1)

    @cached_property
    def failed(self) -> np.ndarray:
        return self.cost == np.inf

    @cached_property
    def failures(self) -> np.ndarray:
        """The failed runs in each cell."""
        return np.bincount(self.cell[self.failed], minlength=self.sizes.size).reshape(self.shape)

    @cached_property
    def numbers(self) -> "Costs":
        """The runs that means count, at the values that they count with."""
        if not self.failed.any():
            return self
        runs = self.take(~np.isnan(self.counted))
        return replace(runs, cost=runs.counted).settled() if runs.failed.any() else runs

    @cached_property
    def instance_starts(self) -> np.ndarray:
        return np.searchsorted(self.instance, np.arange(len(self.instances) + 1))

    @cached_property
    def by_cell(self) -> np.ndarray:
        """The order by instance, algorithm and cost."""
        return grouped_order(self.cell)

    @property
    def is_balanced(self) -> bool:
        return bool(self.sizes.min() == self.sizes.max())

    @cached_property
    def has_equal_runs(self) -> np.ndarray:
        """For each instance, whether the algorithms that ran it did so equally often."""
        return ((self.sizes == self.sizes.max(axis=1, keepdims=True)) | ~self.ran).sum(axis=1) == self.shape[1]

    @cached_property
    def tie_group(self) -> np.ndarray:
        """Numbers the distinct costs of all instances."""
        is_new = np.zeros(len(self.cost), dtype=bool)
        is_new[1:] = (self.cost[1:] != self.cost[:-1]) | (self.instance[1:] != self.instance[:-1])
        return np.cumsum(is_new)

    @cached_property
    def ranks(self) -> np.ndarray:
        """Among all runs on the instance."""
        return ties.midranks(np.diff(self.tie_group, prepend=-1) > 0) - self.instance_starts[self.instance]

    @cached_property
    def samples(self) -> list[np.ndarray]:
        """The sorted costs of each cell."""
        return np.split(self.cost[self.by_cell], np.cumsum(self.sizes)[:-1])

    def cell_means(self, values: np.ndarray) -> np.ndarray:
        """Of the values that are not NaN; NaN for a cell without any."""
        cell, sizes = self.cell, self.sizes.ravel()
        if (is_blank := np.isnan(values)).any():
            sizes = sizes - np.bincount(cell[is_blank], minlength=len(sizes))
            cell, values = cell[~is_blank], values[~is_blank]
        # Taken from a member of the cell, so that equal values have exactly that mean.
        member = np.zeros(len(sizes))
        member[cell] = values
        offsets = np.bincount(cell, values - member[cell], len(sizes))
        return (member + ratio_or(offsets, sizes)).reshape(self.shape)

    @cached_property
    def cell_variances(self) -> np.ndarray:
        """Of the runs that count. Zero for a cell with one."""
        deviations = self.counted - self._counted_means.ravel()[self.cell]
        return self.total(np.fmax(deviations * deviations, 0)) / np.maximum(self.counted_sizes - 1, 1)

    @cached_property
    def counted_sizes(self) -> np.ndarray:
        """The runs in each cell that means count."""
        return self.sizes - np.bincount(self.cell[np.isnan(self.counted)], minlength=self.sizes.size).reshape(
            self.shape
        )

    @cached_property
    def _counted_means(self) -> np.ndarray:
        return self.cell_means(self.counted)

    @cached_property
    def means(self) -> "Blocks":
        """One value for each instance and algorithm; NaN where no run counts."""
        return Blocks.of(self._counted_means, self.total(self.scale) / np.maximum(self.sizes, 1), self.tolerance)

    @cached_property
    def standings(self) -> "Blocks":
        """The means, with the ranks within each instance: of those where it is even, else of the runs' mean ranks."""
        is_even = self.has_equal_runs & (self.failures.sum(axis=1) == 0)
        if is_even.all():
            return self.means
        mean_ranks = ratio_or(self.total(self.ranks), self.sizes)
        ranks = ties.settle(mean_ranks, np.full(self.shape, 1e-9))[1]
        # Among ties a single run mostly loses to the mean of many, or mostly wins. Its expected rank is fair.
        distinct = self.tie_group[self.instance_starts[1:] - 1] - self.tie_group[self.instance_starts[:-1]] + 1
        if (is_lopsided := ~self.has_equal_runs & (distinct < np.diff(self.instance_starts))).any():
            ranks[is_lopsided] = self._expected_ranks()[is_lopsided]
        return replace(self.means, ranks=np.where(is_even[:, None, None], self.means.ranks, ranks[..., None]))

    def _expected_ranks(self) -> np.ndarray:
        """An algorithm's mean rank if one run of each is drawn."""
        weights = np.bincount(self.tie_group, 1 / self.sizes.ravel()[self.cell])
        ahead = ratio_or(self.total((np.cumsum(weights) - weights / 2)[self.tie_group]), self.sizes)
        present = self.ran.sum(axis=1, keepdims=True)
        return (ahead - (np.cumsum(present, axis=0) - present) + 0.5).round(8)

    @cached_property
    def replicates(self) -> "Blocks":
        """All runs of a balanced design, in the order of their labels."""
        order = np.lexsort((self.run, self.cell)).reshape(*self.shape, -1)
        return Blocks(self.counted[order], self.ranks[order], self.scale[order], self.tolerance)


@dataclass(frozen=True, eq=False)
class Blocks:
    """Arrays of instances by algorithms by runs. Cost and rank are NaN where there is none."""

    cost: np.ndarray
    ranks: np.ndarray
    scale: np.ndarray
    tolerance: float

    @classmethod
    def of(cls, table: np.ndarray, scale: np.ndarray, tolerance: float) -> "Blocks":
        cost, ranks = ties.settle(table, scale * tolerance)
        return cls(cost[..., None], ranks[..., None], scale[..., None], tolerance)

    @property
    def means(self) -> "Blocks":
        return Blocks.of(self.cost.mean(axis=2), self.scale.mean(axis=2), self.tolerance)

    @property
    def has_holes(self) -> bool:
        return bool(np.isnan(self.cost).any())

    def complete(self, algorithms: Sequence[int] | np.ndarray | slice = slice(None)) -> "Blocks":
        """Of these algorithms, on the instances where each has a cost."""
        rows = ~np.isnan(self.cost[:, algorithms]).any(axis=(1, 2))
        cost, ranks, scale = (each[rows][:, algorithms] for each in (self.cost, self.ranks, self.scale))
        return Blocks(cost, ranks, scale, self.tolerance)
