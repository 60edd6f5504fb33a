"""Replay one iteration of a tuner from its runs, perhaps with another test."""

import numpy as np
import pandas as pd

from expkit._core.errors import InputError
from expkit._core.text import count, listing
from expkit.tuning.analysis import _text
from expkit.tuning.analysis.history import History, Names, history_of
from expkit.tuning.racing.elimination_tests import EliminationRule, RaceTest
from expkit.tuning.racing.frace import MOST_CELLS, Race, RaceState, block_name, race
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
    test: RaceTest = "friedman",
    alpha: float = 0.05,
    first_test: int = 5,
) -> Race:
    """The race of one `iteration` of a tuner, in which elites bring their older results. See docs/tuning-explorer.md.

    A candidate that would need a run that was never made leaves the race, and the caveats say so.
    """
    rule = EliminationRule(test, alpha, first_test)
    return RecordedRaces(history_of(runs, value, parameters, maximize)).race(iteration, rule)


class RecordedRaces:
    """The races in a history. `iterations` are those in which all candidates started on one block."""

    def __init__(self, history: History) -> None:
        self.history = history
        # For each run. A table without iterations is the first.
        self._iteration = np.ones(len(history.costs), int) if history.iterations is None else history.iterations
        self._block, self._pairs = pd.MultiIndex.from_frame(
            history.runs[["instance", "run"]].astype(object)
        ).factorize()
        self._rows = {int(each): rows for each, rows in history.runs.groupby(self._iteration).indices.items()}
        self._is_single = len(self._rows) == 1
        self._is_elitist = not self._is_single and self._revisits_blocks()
        self.iterations = [each for each in self._rows if self._is_race(each, with_older=self._is_elitist)]

    def race(self, iteration: int | None, rule: EliminationRule) -> Race:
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
        sign = self.history.sign
        names = [self.history.names[each] for each in field]
        labels = [block_name(*pair) for pair in self._pairs[blocks]]
        costs = self._matrix(self.history.costs, field, blocks)
        capped = self._matrix(self.history.capped, field, blocks) == 1
        if self._is_single and not capped.any():
            table = pd.DataFrame(sign * costs, labels, names)
            return race(table, maximize=sign < 0, test=rule.test, alpha=rule.alpha, first_test=rule.first_test)
        is_older = self._matrix(self._iteration, field, blocks) < iteration
        is_elitist = self._is_elitist and iteration > min(self._rows)
        state = RaceState(names, rule)
        why, lacking = _advance(state, labels, costs, is_older, capped, is_elitist=is_elitist)
        elites = [names[each] for each in np.flatnonzero(is_older.any(axis=0))]
        return state.result(why, sign, list(_text.replay_caveats(elites, lacking, is_elitist)))

    def _revisits_blocks(self) -> bool:
        """Whether the second race went back to the blocks of the first."""
        (first, earlier), (_, later) = list(self._rows.items())[:2]
        return self._is_race(first, with_older=False) and bool(np.isin(self._block[later], self._block[earlier]).any())

    def _is_race(self, iteration: int, *, with_older: bool) -> bool:
        field, blocks = self._line_up(iteration, with_older=with_older)
        if len(field) < 2 or len(blocks) < (2 if self._is_single else _FEWEST_BLOCKS):
            return False
        if self._is_single:
            return bool(np.bincount(self._block).max() >= len(field))
        rows = np.flatnonzero(self._iteration <= iteration) if with_older else self._rows[iteration]
        return bool(np.isin(field, self.history.configuration[rows[self._block[rows] == blocks[0]]]).all())

    def _line_up(self, iteration: int, *, with_older: bool) -> tuple[np.ndarray, np.ndarray]:
        """The candidates, and the blocks in the order of racing."""
        field = pd.unique(self.history.configuration[self._rows[iteration]])
        blocks = pd.unique(self._block[self._rows[iteration]])
        if not with_older:
            return field, blocks
        older = pd.unique(self._block[(self._iteration < iteration) & np.isin(self.history.configuration, field)])
        # Old blocks follow the first new one. Those that needed no run left no trace of their order.
        is_early = np.isin(blocks, older) | (np.arange(len(blocks)) == 0)
        return field, np.concatenate([blocks[is_early], older[~np.isin(older, blocks)], blocks[~is_early]])

    def _matrix(self, values: np.ndarray, field: np.ndarray, blocks: np.ndarray) -> np.ndarray:
        row = pd.Index(blocks).get_indexer(self._block)
        column = pd.Index(field).get_indexer(self.history.configuration)
        inside = (row >= 0) & (column >= 0)
        matrix = np.full((len(blocks), len(field)), np.nan)
        if len(np.unique(row[inside] * len(field) + column[inside])) < inside.sum():
            raise InputError("A configuration has the same run on an instance twice. Give each run its own number.")
        matrix[row[inside], column[inside]] = values[inside]
        return matrix


def _advance(
    state: RaceState,
    blocks: list[str],
    costs: np.ndarray,
    is_older: np.ndarray,
    capped: np.ndarray,
    *,
    is_elitist: bool,
) -> tuple[str, list[str]]:
    """Race over the blocks. Returns why it ended, and the candidates that lacked a run."""
    gone: list[str] = []
    for place, (block, row) in enumerate(zip(blocks, costs, strict=True)):
        lacking = state.alive[np.isnan(row[state.alive])].tolist()
        gone += [state.names[each] for each in lacking]
        # Capping may leave a single candidate before the first test.
        if len(state.alive) - len(lacking) < min(2, len(state.alive)):
            return "no further block has results for two of the survivors", gone
        state.dismiss_lacking(lacking, block)
        protected = np.asarray(is_older[place + 1 :, state.alive].any(axis=0)) & is_elitist
        state.advance(block, row[state.alive], int((~is_older[place, state.alive]).sum()), protected)
        slow = state.alive[capped[place, state.alive] & ~is_older[place, state.alive]].tolist()
        if len(slow) < len(state.alive):
            state.dismiss(dict.fromkeys(slow, f"Its run on the block {block!r} was capped."), "slow")
        if why := state.decision(1):
            return why, gone
    return "the iteration has no more blocks", gone
