"""Replay one iteration of a tuner from its runs, perhaps with another test."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from expkit._core.errors import InputError
from expkit._core.text import count, listing
from expkit.tuning.analysis.history import History, Names, history_of
from expkit.tuning.racing.elimination_tests import Referee
from expkit.tuning.racing.frace import Course, block_name, few_left
from expkit.tuning.racing.replay import MOST_CELLS, race
from expkit.tuning.racing.result import Race
from expkit.tuning.result import Tuning

# An iteration with fewer blocks is a round of sampling.
_FEWEST_BLOCKS = 5


def replay(
    runs: Tuning | pd.DataFrame,
    value: str | None = None,
    *,
    iteration: int | None = None,
    parameters: Names = None,
    maximize: bool | None = None,
    test: str = "friedman",
    alpha: float = 0.05,
    first_test: int = 5,
) -> Race:
    """The race of one `iteration` of a tuner, in which elites bring their older results. See docs/tuning-explorer.md.

    A candidate that would need a run that was never made leaves the race, and the caveats say so.
    """
    referee = Referee(test, alpha, first_test)
    return Heats(history_of(runs, value, parameters, maximize)).race(iteration, referee)


@dataclass(frozen=True, eq=False)
class Heats:
    """The races in a history."""

    history: History

    @cached_property
    def iterations(self) -> list[int]:
        """Those in which all candidates started on one block. A table without iterations is the first."""
        fewest = 2 if self._is_single else _FEWEST_BLOCKS
        return [each for each in self._rows if self._is_race(each, fewest, with_older=self._is_elitist)]

    def race(self, iteration: int | None, referee: Referee) -> Race:
        if not self.iterations:
            raise InputError("These runs hold no race: the configurations did not start on the same instances.")
        if iteration is None and len(self.iterations) == 1:
            iteration = self.iterations[0]
        if iteration not in self.iterations:
            choices = listing(self.iterations, most=20, quote=False)
            raise InputError(f"The iterations that are races are {choices}. Choose one with iteration=.")
        field, blocks = self._line_up(iteration, with_older=self._is_elitist)
        if len(field) * len(blocks) > MOST_CELLS:
            raise InputError(f"{count(len(field), 'candidate')} on {count(len(blocks), 'block')} are too many to race.")
        names, sign = [self.history.names[each] for each in field], self.history.sign
        labels, costs = [self._blocks[1][each] for each in blocks], self._matrix(self.history.costs, field, blocks)
        capped = self._matrix(self.history.capped, field, blocks) == 1
        if self._is_single and not capped.any():
            options = {"test": referee.test, "alpha": referee.alpha, "first_test": referee.first_test}
            table = pd.DataFrame(sign * costs, labels, names)
            return race(table, maximize=sign < 0, **options)  # type: ignore[arg-type]
        is_older = self._matrix(self._iteration, field, blocks) < iteration
        is_elitist = self._is_elitist and iteration > min(self._rows)
        return _run(Course(names, referee), labels, costs, is_older, capped, sign, is_elitist=is_elitist)

    @cached_property
    def _iteration(self) -> np.ndarray:
        found = self.history.iterations
        return np.ones(len(self.history.costs), int) if found is None else found

    @cached_property
    def _rows(self) -> dict[int, np.ndarray]:
        return {int(each): rows for each, rows in pd.Series(self._iteration).groupby(self._iteration).indices.items()}

    @property
    def _is_single(self) -> bool:
        return len(self._rows) == 1

    @cached_property
    def _blocks(self) -> tuple[np.ndarray, list[str]]:
        codes, pairs = pd.MultiIndex.from_frame(self.history.runs[["instance", "run"]].astype(object)).factorize()
        return codes, [block_name(*pair) for pair in pairs]

    @cached_property
    def _is_elitist(self) -> bool:
        """Whether the second race went back to the blocks of the first."""
        if self._is_single:
            return False
        (first, earlier), (_, later) = list(self._rows.items())[:2]
        block = self._blocks[0]
        return self._is_race(first, _FEWEST_BLOCKS) and bool(np.isin(block[later], block[earlier]).any())

    def _is_race(self, iteration: int, fewest: int, *, with_older: bool = False) -> bool:
        (field, blocks), rows = self._line_up(iteration, with_older=with_older), self._rows[iteration]
        if len(field) < 2 or len(blocks) < fewest:
            return False
        if self._is_single:
            return bool(np.bincount(self._blocks[0]).max() >= len(field))
        rows = np.flatnonzero(self._iteration <= iteration) if with_older else rows
        return bool(np.isin(field, self.history.configuration[rows[self._blocks[0][rows] == blocks[0]]]).all())

    def _line_up(self, iteration: int, *, with_older: bool) -> tuple[np.ndarray, np.ndarray]:
        """The candidates, and the blocks in the order of racing."""
        rows, block, configuration = self._rows[iteration], self._blocks[0], self.history.configuration
        field, blocks = pd.unique(configuration[rows]), pd.unique(block[rows])
        if not with_older:
            return field, blocks
        older = pd.unique(block[(self._iteration < iteration) & np.isin(configuration, field)])
        # Old blocks follow the first new one. Those that needed no run left no trace of their order.
        is_early = np.isin(blocks, older) | (np.arange(len(blocks)) == 0)
        return field, np.concatenate([blocks[is_early], older[~np.isin(older, blocks)], blocks[~is_early]])

    def _matrix(self, values: np.ndarray, field: np.ndarray, blocks: np.ndarray) -> np.ndarray:
        row = pd.Index(blocks).get_indexer(self._blocks[0])
        column = pd.Index(field).get_indexer(self.history.configuration)
        inside, matrix = (row >= 0) & (column >= 0), np.full((len(blocks), len(field)), np.nan)
        if len(np.unique(row[inside] * len(field) + column[inside])) < inside.sum():
            raise InputError("A configuration has the same run on an instance twice. Give each run its own number.")
        matrix[row[inside], column[inside]] = values[inside]
        return matrix


def _run(
    course: Course,
    blocks: list[str],
    costs: np.ndarray,
    is_older: np.ndarray,
    capped: np.ndarray,
    sign: int,
    *,
    is_elitist: bool,
) -> Race:
    why, gone = "the iteration has no more blocks", []
    for place, (block, row) in enumerate(zip(blocks, costs, strict=True)):
        lacking = course.alive[np.isnan(row[course.alive])].tolist()
        # Capping may leave a single candidate before the first test.
        if len(course.alive) - len(lacking) < min(2, len(course.alive)):
            why = "no further block has results for two of the survivors"
            gone += lacking
            break
        course.dismiss(dict.fromkeys(lacking, f"It has no result on the block {block!r}; no test rejected it."))
        gone += lacking
        protected = np.asarray(is_older[place + 1 :, course.alive].any(axis=0)) & is_elitist
        course.advance(block, row[course.alive], int((~is_older[place, course.alive]).sum()), protected)
        slow = course.alive[capped[place, course.alive] & ~is_older[place, course.alive]].tolist()
        if len(slow) < len(course.alive):
            course.dismiss(dict.fromkeys(slow, f"Its run on the block {block!r} was capped."))
        if course.is_decided(1):
            why = few_left(1)
            break
    caveats = []
    if elites := [course.names[each] for each in np.flatnonzero(is_older.any(axis=0)).tolist() if is_elitist]:
        caveats.append(
            f"Elites ({listing(elites, most=6, quote=False)}) bring older results, and cannot leave before the race "
            "has passed all their blocks."
        )
    if gone:
        caveats.append(
            f"This replay needs runs that were never made, of {count(len(gone), 'candidate')} "
            f"({listing([course.names[each] for each in gone], most=4, quote=False)}). It might end otherwise."
        )
    if is_elitist and not elites:
        caveats.append("The elites needed no new run in this iteration, so the table does not show who they were.")
    return course.result(why, sign, caveats)
