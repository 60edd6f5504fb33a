"""Runs as arrays in which smaller is better, in an order that does not depend on the table's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from expkit.compare import ties


@dataclass(frozen=True, eq=False)
class Costs:
    """Every algorithm has a run on every instance. Runs are sorted by instance and cost, and ties are exact."""

    algorithms: tuple[str, ...]
    instances: tuple[str, ...]
    algorithm: np.ndarray
    instance: np.ndarray
    # Sorts the runs of a cell by their labels.
    run: np.ndarray
    cost: np.ndarray
    # The size of the numbers that a cost was computed from, to which its rounding noise is proportional.
    scale: np.ndarray
    failed: np.ndarray
    tolerance: float
    # A cost times `sign` is the `measure` as the user knows it.
    sign: float = 1.0
    measure: str = "value"
    # The direction, as a verdict states it.
    context: str = ""
    caveats: tuple[str, ...] = ()
    is_transformed: bool = False

    @classmethod
    def of_samples(cls, samples: Sequence[np.ndarray], tolerance: float) -> "Costs":
        algorithm = np.repeat(np.arange(len(samples)), list(map(len, samples)))
        cost, zeros = np.concatenate(samples), np.zeros(len(algorithm), dtype=int)
        names = tuple(map(str, range(len(samples))))
        return cls(names, ("",), algorithm, zeros, zeros, cost, abs(cost), zeros > 0, tolerance).settled()

    @classmethod
    def of_blocks(cls, blocks: "Blocks") -> "Costs":
        instance, algorithm, run = np.indices(blocks.cost.shape).reshape(3, -1)
        instances, algorithms = (tuple(map(str, range(size))) for size in blocks.cost.shape[:2])
        rows = (algorithm, instance, run, blocks.cost.ravel(), blocks.scale.ravel(), run < 0)
        return cls(algorithms, instances, *rows, blocks.tolerance).settled()

    def settled(self) -> "Costs":
        """Puts the runs in order, and makes costs within the tolerance equal."""
        order = ties.grouped_order(self.instance)
        grouped, ends = self.cost[order], np.cumsum(np.bincount(self.instance)).tolist()
        for start, end in pairwise([0, *ends]):  # Short sorts stay in the cache.
            order[start:end] = order[start:end][grouped[start:end].argsort()]
        runs = self.take(order)
        is_first = ties.tie_starts(runs.cost, runs.scale * self.tolerance)
        is_first[runs.instance_starts[:-1]] = True
        cost = runs.cost[is_first][np.cumsum(is_first) - 1]
        note = f"Values that differ by less than {self.tolerance:g} of their size count as ties."
        return replace(runs, cost=cost, caveats=self.caveats + (note,) * bool((cost != runs.cost).any()))

    def take(self, rows: np.ndarray | slice) -> "Costs":
        names = ("algorithm", "instance", "run", "cost", "scale", "failed")
        return replace(self, **{name: getattr(self, name)[rows] for name in names})

    def of_instance(self, index: int) -> "Costs":
        runs = self.take(slice(*self.instance_starts[index : index + 2]))
        return replace(runs, instances=(self.instances[index],), instance=runs.instance * 0, caveats=())

    @cached_property
    def instance_starts(self) -> np.ndarray:
        return np.searchsorted(self.instance, np.arange(len(self.instances) + 1))

    @cached_property
    def cell(self) -> np.ndarray:
        return self.instance * len(self.algorithms) + self.algorithm

    @cached_property
    def by_cell(self) -> np.ndarray:
        """The order by instance, algorithm and cost."""
        return ties.grouped_order(self.cell)

    @cached_property
    def sizes(self) -> np.ndarray:
        """The runs in each cell: instances by algorithms."""
        return np.bincount(self.cell).reshape(len(self.instances), -1)

    @property
    def is_balanced(self) -> bool:
        return bool(self.sizes.min() == self.sizes.max())

    @cached_property
    def tie_group(self) -> np.ndarray:
        """Numbers the distinct costs of all instances."""
        return np.cumsum((np.diff(self.cost, prepend=np.nan) != 0) | (np.diff(self.instance, prepend=-1) != 0)) - 1

    @cached_property
    def ranks(self) -> np.ndarray:
        """Among all runs on the instance."""
        return ties.midranks(np.diff(self.tie_group, prepend=-1) > 0) - self.instance_starts[self.instance]

    @cached_property
    def samples(self) -> list[np.ndarray]:
        """The sorted costs of each cell."""
        return np.split(self.cost[self.by_cell], np.cumsum(self.sizes)[:-1])

    def cell_means(self, values: np.ndarray) -> np.ndarray:
        # Taken from a member of the cell, so that equal values have exactly that mean.
        member = np.empty(self.sizes.size)
        member[self.cell] = values
        offsets = np.bincount(self.cell, values - member[self.cell]).reshape(self.sizes.shape)
        return member.reshape(self.sizes.shape) + offsets / self.sizes

    @cached_property
    def cell_variances(self) -> np.ndarray:
        """Zero for a cell with one run."""
        squares = np.bincount(self.cell, (self.cost - self.cell_means(self.cost).ravel()[self.cell]) ** 2)
        return squares.reshape(self.sizes.shape) / np.maximum(self.sizes - 1, 1)

    @cached_property
    def means(self) -> "Blocks":
        """One value for each instance and algorithm."""
        scale = self.cell_means(self.scale)
        return Blocks.of(self.cell_means(self.cost), scale, self.tolerance)

    @cached_property
    def replicates(self) -> "Blocks":
        """All runs of a balanced design, in the order of their labels."""
        order = np.lexsort((self.run, self.cell)).reshape(*self.sizes.shape, -1)
        return Blocks(self.cost[order], self.ranks[order], self.scale[order], self.tolerance)


@dataclass(frozen=True, eq=False)
class Blocks:
    """Arrays of instances by algorithms by runs."""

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
