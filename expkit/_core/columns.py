"""Whether a column is a factor, a feature or a measure, and which measure is the main one."""

import re
from collections.abc import Sequence
from enum import Enum
from functools import cached_property

import numpy as np
import pandas as pd

from expkit._core.column_names import OPTUNA_PARAMETER, PLACES, Plainness, names_a_record, names_a_result, plainness
from expkit._core.crossing import counts_of, is_dealt_out, is_spread
from expkit._core.directions import says_gain
from expkit._core.errors import InputError
from expkit._core.groups import count_of, crossed, partition
from expkit._core.status import Ending, endings_of, flags_of, status_column
from expkit._core.tables import CLOCKS, DIRECTION_PREFIX, choose, is_number_column, measures
from expkit._core.text import listing
from expkit._core.vocabulary import plain

_MOST_LEVELS, _MOST_LEVELS_OF_TRIALS = 30, 12
# Most measures show what they are within so many rows.
_START = 1000
# Of several indicators, this one leads.
_HV = ("hv", "hypervolume")


class Role(Enum):
    BOOKKEEPING = "bookkeeping"
    FIXED = "fixed"
    FEATURE = "feature of the instances"
    PARAMETER = "parameter of the algorithms"
    SETTING = "crossed factor"
    # Or, if it holds no numbers, whatever else a run leaves behind.
    MEASURE = "measure"


class ColumnRoles:
    """The role of each column of a runs table, found when it is first asked for. `instance` names the instances."""

    def __init__(self, table: pd.DataFrame, instance: Sequence[str] = ("instance",)) -> None:
        self._table = table
        self._keys = [name for name in instance if name in table]
        self._found: dict[str, Role] = {}
        self._guessed: set[str] = set()

    def __getitem__(self, name: str) -> Role:
        if name not in self._found:
            self._found[name] = self._judged(name)
        return self._found[name]

    def having(self, *roles: Role) -> list[str]:
        return [name for name in self._table if self[name] in roles]

    def is_guess(self, name: str) -> bool:
        """Whether the column is a feature or a factor for all that is known, where no repetition could show it."""
        return self[name] is not Role.MEASURE and name in self._guessed

    @cached_property
    def numbers(self) -> list[str]:
        """The numeric columns that are no bookkeeping by their name, or else the numeric flags."""
        table = self._table
        found = [name for name in table if is_number_column(table[name]) and not names_a_record(str(name), table)]
        found = [name for name in found if name not in (*self._keys, *self._flags)] or found
        repeated = "time" in found and len(set(self._runtimes) - set(CLOCKS)) > 1
        return [name for name in found if name != "time" or not repeated]  # A reader put it beside the file's own.

    @cached_property
    def measures(self) -> list[str]:
        """The main one first. Where no number varies from run to run, those that are named most like a measure."""
        found = self.numbers if len(self.numbers) < 2 else [name for name in self.numbers if self[name] is Role.MEASURE]
        if all(plainness(str(name)) == Plainness.UNSAID for name in found):
            # A cost that never varies is the result still, and a number beside it more likely a parameter.
            plain_ones = [name for name in self.numbers if plainness(str(name)) == Plainness.QUALITY]
            found = [*(name for name in plain_ones if self[name] is Role.FIXED), *found]
        if not found:
            least = min(map(self._place, self.numbers), default=None)
            found = [name for name in self.numbers if self._place(name) == least]
        unsaid = [name for name in found if plainness(str(name)) == Plainness.UNSAID]
        if unsaid[1:] and self.is_list_of_trials:  # The result tends to come last.
            found = [*(name for name in found if name not in unsaid), *unsaid[::-1]]
        runtimes = self._runtimes if not self._open_qualities(found) else []
        return sorted(found, key=lambda name: (name not in runtimes, self._place(name), plain(str(name)) not in _HV))

    @cached_property
    def rivals(self) -> list[str]:
        """The main measure, and those that could as well be meant."""
        found = [name for name in self.measures if name not in CLOCKS] or self.measures
        if len(self.numbers) < 2 or found[0] in self._runtimes:
            return found[:1]
        if plainness(str(found[0])) < Plainness.UNSAID:
            return [name for name in found if plainness(str(name)) < Plainness.UNSAID or name in self._runtimes]
        is_effort = plainness(str(found[0])) >= Plainness.EFFORT
        return [*found, *(name for name in self.numbers if is_effort and self.is_guess(name) and name not in found)]

    @cached_property
    def is_list_of_trials(self) -> bool:
        """Whether the algorithms' names say nothing: there is one, or one for each row."""
        return count_of(self._algorithm) in (1, len(self._table))

    def _place(self, name: str) -> tuple[bool, Plainness]:
        return name in PLACES, plainness(str(name))

    def _open_qualities(self, names: Sequence[str]) -> list[str]:
        """Beside runtimes, the qualities in which a solved run need not be the best: then speed is not all."""

        def is_open(name: str) -> bool:
            table = self._table
            solved = table["solved"].isin([True]).to_numpy()
            values = np.where(self._ending < Ending.MEMOUT, table[name].to_numpy(float, na_value=np.nan), np.nan)
            is_gain = table[flag].isin([True]) if (flag := DIRECTION_PREFIX + name) in table else says_gain(name)
            costs = pd.Series(np.where(is_gain, -values, values))
            best = costs.where(solved | (costs != 0)).groupby(self._instance).transform("min")  # 0 may hold a place.
            return bool((solved & (costs - best > 1e-3 * abs(best))).sum() > 0.05 * solved.sum())

        named = [name for name in names if name not in self._runtimes and plainness(str(name)) < Plainness.UNSAID]
        return list(filter(is_open, named)) if self._runtimes else []

    def _judged(self, name: str) -> Role:
        column = self._table[name]
        if names_a_record(str(name), self._table) or name in (*self._keys, *self._flags) or not _is_hashable(column):
            return Role.BOOKKEEPING
        if str(name).startswith(OPTUNA_PARAMETER):
            return Role.PARAMETER
        is_result = names_a_result(str(name))
        values = column.to_numpy(float, na_value=np.nan) if is_number_column(column) else pd.factorize(column)[0]
        trusted = self._ending < Ending.MEMOUT
        if not is_result:  # A run that was stopped may not have got round to stating it.
            trusted &= (self._ending < Ending.UNSOLVED) | column.notna().to_numpy()
        is_all = trusted.all() or not trusted.any()
        role = self._by_values(name, values, slice(None) if is_all else trusted)
        if not is_all and not is_result and role in (Role.FIXED, Role.MEASURE):
            # Runs may have failed at just one level of a factor.
            role = role if (of_all := self._by_values(name, values, slice(None))) is Role.MEASURE else of_all
        return Role.BOOKKEEPING if role is Role.MEASURE and name in PLACES else role

    def _by_values(self, name: str, values: np.ndarray, rows: np.ndarray | slice) -> Role:
        values, instance, algorithm = values[rows], self._instance[rows], self._algorithm[rows]
        is_quality = plainness(str(name)) == Plainness.QUALITY
        if _is_constant(values, np.zeros(len(values), dtype=np.int8)):
            return Role.FIXED
        for role, own, other in ((Role.FEATURE, instance, algorithm), (Role.PARAMETER, algorithm, instance)):
            # A deterministic algorithm repeats its cost, so only other algorithms or instances can disprove that name.
            if _is_constant(values, own) and not _is_constant(other if is_quality else np.arange(len(own)), own):
                return role
        if is_quality:
            return Role.MEASURE
        first = str(self._table["algorithm"].iloc[0]) if "algorithm" in self._table else ""
        if re.search(rf"(?<!\w){re.escape(str(name))}=", first) and _is_constant(values, algorithm):
            return Role.PARAMETER
        is_few = len(pd.unique(values[:_START])) <= _MOST_LEVELS
        level, found = pd.factorize(values if is_few else values[:_START], use_na_sentinel=False)
        if len(found) <= _MOST_LEVELS and self._is_crossed(name, level, found, rows):
            return Role.SETTING
        if names_a_result(str(name)) or name in PLACES or self._tells_solved(name, values, rows):
            return Role.MEASURE
        self._guessed.add(name)
        if _is_constant(values, instance):
            return Role.FEATURE
        is_design = self.is_list_of_trials and len(found) <= min(_MOST_LEVELS_OF_TRIALS, len(values) / 2.5 + 1)
        return Role.SETTING if is_design and not instance.any() else Role.MEASURE

    def _is_crossed(self, name: str, level: np.ndarray, found: np.ndarray, rows: np.ndarray | slice) -> bool:
        instance, algorithm, cell = self._instance[rows], self._algorithm[rows], self._cell[rows]
        # Where each row is an algorithm of its own, that alone tells apart the runs that share a number.
        if is_dealt_out(cell, level, None if count_of(self._algorithm) == len(self._table) else self._run[rows]):
            return True
        if names_a_result(str(name)) or self._tells_solved(name, level, rows):
            return False
        if 2 * np.count_nonzero(np.bincount(cell)) > len(cell):
            return False
        by_algorithm = counts_of(algorithm, level)
        # Results of different instances do not share a few uneven steps, such as 5, 10 and 20.
        looks_chosen = not is_number_column(self._table[name]) or (
            count_of(instance) > 1 and np.ptp(steps := np.diff(np.sort(found))) > 0.5 * steps.min()
        )
        is_alike = len(by_algorithm) > 1 and (by_algorithm == by_algorithm[0]).all()
        return bool(is_alike or (looks_chosen and is_spread(instance, level)))

    def _tells_solved(self, name: str, values: np.ndarray, rows: np.ndarray | slice) -> bool:
        """Whether a column of words is another way to say how a run ended."""
        if "solved" not in self._table or is_number_column(self._table[name]):
            return False
        solved = pd.factorize(self._table["solved"])[0][rows]
        return bool(np.ptp(solved) > 0) and _is_constant(solved, pd.factorize(values)[0])

    @cached_property
    def _instance(self) -> np.ndarray:
        return partition(self._table, self._keys)

    @cached_property
    def _algorithm(self) -> np.ndarray:
        return partition(self._table, ["algorithm"] if "algorithm" in self._table else [])

    @cached_property
    def _cell(self) -> np.ndarray:
        return crossed([self._instance, *([] if self.is_list_of_trials else [self._algorithm])], len(self._table))

    @cached_property
    def _run(self) -> np.ndarray:
        return partition(self._table, ["run"]) if "run" in self._table else np.arange(len(self._table))

    @cached_property
    def _flags(self) -> dict[str, np.ndarray]:
        return flags_of(self._table)

    @cached_property
    def _runtimes(self) -> list[str]:
        return runtime_columns(self._table)

    @cached_property
    def _ending(self) -> np.ndarray:
        """Unknown words raise no question here: readers ask for roles too."""
        told = [np.zeros(len(self._table), dtype=np.int8), *self._flags.values()]
        if (name := status_column(self._table)) is not None:
            told.append(endings_of(self._table[name])[0])
        return np.maximum.reduce(told)


def _is_constant(values: np.ndarray, groups: np.ndarray) -> bool:
    """Whether each group has one value. An empty cell is a value like any other."""
    for rows in (slice(_START), slice(None)):
        last = np.empty(count_of(groups[rows]), dtype=values.dtype)
        last[groups[rows]] = values[rows]
        differs = (expected := last[groups[rows]]) != values[rows]
        if not (np.isnan(expected[differs]) & np.isnan(values[rows][differs])).all():
            return False
    return True


def _is_hashable(column: pd.Series) -> bool:
    return column.dtype != object or all(map(pd.api.types.is_hashable, column))


def found_measures(runs: pd.DataFrame) -> list[str]:
    """The measures of runs, the main one first."""
    return ColumnRoles(runs).measures


def runtime_columns(runs: pd.DataFrame) -> list[str]:
    """Where runs say whether they were solved: `time`, and the file's own columns that hold it too."""
    if "time" not in runs or "solved" not in runs or not is_number_column(runs["time"]):
        return []
    solved = runs["solved"].isin([True]).to_numpy()
    numeric = [name for name in (*measures(runs), *CLOCKS) if name in runs and is_number_column(runs[name])]
    values = {name: runs[name].to_numpy(float, na_value=np.nan)[solved] for name in numeric}
    return [
        name for name in numeric if name == "time" or (solved.any() and np.array_equal(values[name], values["time"]))
    ]


def choose_measure(runs: pd.DataFrame, value: str | None) -> str:
    """The column that the caller means. It may be left out where one measure is plainly the main one."""
    if value is None:
        roles = ColumnRoles(runs)
        if not roles.numbers:
            raise InputError("The table has no numeric column to compare.")
        return choose("value", None, roles.rivals)
    if not isinstance(value, str) or value not in runs:
        raise InputError(f"There is no measure {value!r}. The choices are {listing(found_measures(runs))}.")
    if not pd.api.types.is_numeric_dtype(runs[value]):
        raise InputError(f"Column {value!r} holds text, not numbers. The measures are {listing(found_measures(runs))}.")
    return value


def is_runtime(runs: pd.DataFrame, value: str) -> bool:
    """Whether `solved` speaks of this column: `time`, or the file's own name for it."""
    return value == "time" or value in runtime_columns(runs)
