"""Time limits that a table does not state, as they show in where its unsolved runs stop."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from expkit._core.cells import Cells
from expkit._core.status import SLACK

# Solvers overrun a limit, and CPU clocks fall short of it: times within this ratio may stem from one limit.
_NEAR = 0.75
_CLEAR_PILE = 5


@dataclass(frozen=True, eq=False)
class Stops:
    """The `rows` of a table that ended unsolved at a known time, with no stated limit."""

    cells: Cells
    time: np.ndarray
    solved: np.ndarray
    rows: np.ndarray
    # For each of `rows`, whether its status says that it timed out, or only that it has no answer.
    timed_out: np.ndarray
    gave_up: np.ndarray

    def limits(self, cutoff: float | None) -> np.ndarray | float | None:
        """Each run's limit, or one for all. None if the unsolved runs show none, since they only gave up."""
        if not len(self.rows):
            return None
        piles = [pile for pile in self._piles if self._is_limit(pile)]
        first = _middle(self._times[piles[0]]) if piles else self._last_stops()
        told = self.timed_out & ~(self._outlasted(self.cells.instance) & self._outlasted(self.cells.algorithm))
        # A clock stops runs at one time. Many that end scattered, while others go on, met a limit on iterations.
        scattered = told & self._outlasted(self.cells.instance) & ~np.any([np.zeros_like(told), *self._piles], axis=0)
        if scattered.sum() >= _CLEAR_PILE:
            told &= ~scattered
        if first is None and not told.any():
            return None
        earliest = self._times.min(where=told, initial=np.inf)
        if first is not None and len(piles) < 2 and self._longest_solved * _NEAR <= first <= earliest / _NEAR:
            return max(first, float(self.time.max(where=self.solved & (self.time <= first * (1 + SLACK)), initial=0)))
        longest = max(float(self._times.max()), self._longest_solved)
        at_limit = np.any([told, self._times >= longest * (1 - SLACK), *piles], axis=0)
        is_met = self._times.max() >= longest * (1 - SLACK)
        return self._by_run(at_limit, longest if is_met else max(longest, cutoff or 0))

    @property
    def are_a_sample(self) -> bool:
        """Whether these are the runs of one algorithm with no clear limit: a textbook's randomly censored sample."""
        return len(self.cells.algorithms) == 1 and all(pile.sum() < _CLEAR_PILE for pile in self._piles)

    @cached_property
    def _times(self) -> np.ndarray:
        return self.time[self.rows]

    @cached_property
    def _longest_solved(self) -> float:
        return float(self.time.max(where=self.solved, initial=0))

    @cached_property
    def _piles(self) -> list[np.ndarray]:
        """Masks of the stops that come together, a tenth of all or more. The earliest is first."""
        values, amounts = np.unique(self._times, return_counts=True)
        totals, tenth = np.cumsum(amounts), len(self.rows) / 10
        # Clocks jitter, but times that are merely close are weaker evidence than equal ones.
        near = totals[np.searchsorted(values, values * (1 + SLACK), side="right") - 1] - totals + amounts
        starts, piles = values[(amounts >= max(3, tenth)) | (near >= max(_CLEAR_PILE, tenth))], []
        while len(starts):
            piles.append((self._times >= starts[0]) & (self._times <= starts[0] * (1 + SLACK)))
            # A scatter of overruns makes no second pile.
            gap = 1 / _NEAR if np.ptp(self._times[piles[-1]]) else 1 + SLACK
            starts = starts[starts > starts[0] * gap]
        return piles

    def _is_limit(self, pile: np.ndarray) -> bool:
        """A limit is that of some instances, of an algorithm, or of a batch of runs that several algorithms share."""
        level, longest = self._times[pile].max(), max(self._times.max(), self._longest_solved)
        if level >= longest * _NEAR:
            return bool(level)
        # Runs that give up at once pile up too, at the clock's first ticks.
        is_instant = level < longest / 100 and not self.timed_out[pile].all()
        if self._outlasted(self.cells.instance)[pile].mean() <= 0.1:
            instance = self.cells.instance
            return not is_instant or bool(self.solved[np.isin(instance, instance[self.rows[pile]])].any())
        if is_instant or self.gave_up[pile].all():
            return False
        is_shared = len(np.unique(self.cells.algorithm[self.rows[pile]])) >= min(2, len(self.cells.algorithms))
        return is_shared or self.timed_out[pile].all() or not self._outlasted(self.cells.algorithm)[pile].any()

    def _last_stops(self) -> float | None:
        """Without a pile, the limit is where the last runs stopped, unless solved ones took longer."""
        middle, last = _middle(self._times), float(self._times.max())
        if middle >= max(_NEAR * last, self._longest_solved):
            return middle
        return last if last >= self._longest_solved * (1 - SLACK) and last > 0 else None

    def _by_run(self, at_limit: np.ndarray, otherwise: float) -> np.ndarray:
        """A run has the limit at which it stopped; or else that of its algorithm, or of its instance."""
        cells, rows = self.cells, self.rows[at_limit]
        ends = self._longest(cells.instance)
        np.maximum.at(ends, cells.instance[rows], self.time[rows])
        limits = np.where(np.bincount(cells.instance[rows], minlength=len(ends)) > 0, ends, otherwise)[cells.instance]
        short, own_ends = at_limit & self._outlasted(cells.instance), self._longest(cells.algorithm)
        for algorithm in np.unique(cells.algorithm[self.rows[short & ~self._outlasted(cells.algorithm)]]):
            own = cells.algorithm == algorithm
            limits[own] = np.minimum(limits[own], own_ends[algorithm])
        limits[rows] = self.time[rows]
        return limits

    def _longest(self, group: np.ndarray) -> np.ndarray:
        """The longest time in each group, of the solved runs and of the stops that are no lone overrun."""
        longest, rows = np.zeros(group.max() + 1), self.rows[np.any([self.timed_out, *self._piles], axis=0)]
        np.maximum.at(longest, group[self.solved], self.time[self.solved])
        np.maximum.at(longest, group[rows], self.time[rows])
        return longest

    def _outlasted(self, group: np.ndarray) -> np.ndarray:
        """For each stop, whether a run of its group went on for clearly longer."""
        return self._longest(group)[group[self.rows]] * _NEAR > self._times


def _middle(times: np.ndarray) -> float:
    return float(np.quantile(times, 0.5, method="inverted_cdf"))
