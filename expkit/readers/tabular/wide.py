"""Wide tables, with a column per algorithm -> long ones."""

import re

import numpy as np
import pandas as pd

from expkit._core.directions import says_gain
from expkit._core.errors import InputError
from expkit._core.questions import Answer, Question
from expkit._core.status import SLACK
from expkit._core.tables import KEYS, RESERVED, as_list, is_number_column, measures
from expkit._core.text import listing
from expkit._core.vocabulary import (
    ROLE_WORDS,
    aliases,
    describes_instance,
    is_algorithm_name,
    is_counter_name,
    is_measure_name,
    is_runtime_name,
    named_role,
    plain,
)
from expkit.readers.options import Options
from expkit.readers.tabular.cells import NO_RESULT, Cells
from expkit.readers.tabular.endings import Marks
from expkit.readers.tabular.groupings import even_groupings
from expkit.readers.tabular.piles import pile_of
from expkit.readers.tabular.raw_table import ROW_NAMES, Grid
from expkit.readers.tabular.roles import Roles, assigning, find_column

# Algorithms' typical results lie within this factor of each other as a rule, and different measures do not.
_ONE_SCALE = 30
_ALGORITHM_WORDS = ("algorithm", *aliases("runs")["algorithm"])


def lengthen(
    grid: Grid, cells: Cells, table: pd.DataFrame, roles: Roles, options: Options, marks: Marks, warnings: list[str]
) -> tuple[pd.DataFrame, bool]:
    """The table with one row per run, and whether it was wide."""
    if "instance" not in table and ROW_NAMES in table and not table[ROW_NAMES].str.fullmatch(r"\d+").all():
        table = table.drop(columns=ROW_NAMES).assign(instance=cells.labels([ROW_NAMES], "instance"))
        roles["instance"] = [ROW_NAMES]
    algorithms = _algorithm_columns(grid, table, roles, options, marks)
    if not algorithms:
        return table, False
    blocks = table.drop(columns=algorithms, errors="ignore")
    if "algorithm" in blocks:
        raise InputError(f"{grid.name} names its algorithms already, so it is not wide. Leave out wide=.")
    if options.wide in (None, True):
        _warn_of_failed_algorithms(grid, blocks, warnings)
    if "value" in blocks:
        blocks = blocks.rename(columns={"value": "value_in_file"})
    if "instance" not in blocks and "run" not in blocks and "seed" not in blocks:
        blocks = _named_rows(blocks, roles)
    parts = [blocks.assign(algorithm=name, value=cells.numbers(name)) for name in algorithms]
    roles["algorithm"] = algorithms
    if options.wide is True and (features := list(filter(describes_instance, measures(blocks)))):
        grid.notes.append(
            f"{listing(features)} taken to describe the instances; wide=[...] can name it as an algorithm"
        )
    return pd.concat(parts).astype({"algorithm": "str"}), True


def _algorithm_columns(grid: Grid, table: pd.DataFrame, roles: Roles, options: Options, marks: Marks) -> list[str]:
    if options.wide and options.wide is not True:
        return list(dict.fromkeys(find_column(grid, name, "wide") for name in as_list(options.wide)))
    with_role = {name for names in roles.values() for name in names}
    numeric = [name for name in measures(table) if name in grid.cells and name not in with_role]
    listed = _instance_list(table)
    numeric = _without_features([name for name in numeric if name != listed])
    if options.wide:
        if not numeric:
            raise InputError(f"{grid.name} has no numeric columns that wide= could take for algorithms.")
        return numeric
    if options.wide is False or "algorithm" in table or len(numeric) < 2 or "time" in table:
        return []
    if any(name in table for name in RESERVED if name != "seed") or all(map(_names_a_measure, numeric)):
        return []
    if (options.cutoff or marks) and any(map(is_runtime_name, numeric)):
        return []
    features = even_groupings(table[numeric], numeric)
    likely = [name for name in numeric if name not in features] or numeric
    # One "best" among several unknown names is too little: BestFit is an algorithm.
    is_measured = any(_names_a_measure(re.sub("(?i)best", "", name)) for name in numeric)
    if (is_measured or 2 * sum(map(_names_a_measure, numeric)) >= len(likely)) and len(likely) < 4:
        return []
    timed = _meeting_a_limit(table[numeric], marks, options.cutoff)
    if len(timed) == len(numeric):
        return numeric
    are_plain = not any(map(_names_a_measure, numeric))
    if (options.cutoff or marks) and 2 * len(timed) >= len(numeric):
        # A solver may finish every run, but then none of them is beyond the limit.
        is_wide = are_plain and not (table[numeric].drop(columns=timed) > (options.cutoff or np.inf)).any(axis=None)
        likely = timed
    else:
        sizes = table[numeric].abs().median()
        # Columns such as `alg1` and `alg2` say what they are, and so do `run1` and `run2`.
        stems = {plain(name).rstrip("0123456789") for name in numeric}
        stem = stems.pop() if len(stems) == 1 else ""
        is_alike = sizes.max() <= _ONE_SCALE * sizes.min() and not (stem in ROLE_WORDS or is_counter_name(stem))
        one_row_each = listed is not None and len(numeric) > 2
        are_named = stem in _ALGORITHM_WORDS or any(map(is_algorithm_name, numeric))
        is_wide = one_row_each and are_plain and not features and (is_alike or are_named)
    if is_wide:
        grid.notes.append(f"a wide table, with the algorithms {listing(numeric)}")
        return numeric
    answers = [Answer("All are algorithms", {"wide": True})]
    if not (options.cutoff or marks):
        answers.append(Answer("They are measures or factors", {"wide": False}))
    elif len(likely) == len(numeric):
        answers += [Answer(f"{name} is the time", assigning(options, time=[name])) for name in numeric[:3]]
    if len(likely) < len(numeric):
        answers.insert(0, Answer(f"{listing(likely, most=3, quote=False)} are algorithms", {"wide": likely}))
    raise Question(f"Are {listing(numeric)} algorithms or measures? {grid.name} has no algorithm column.", answers)


def _instance_list(table: pd.DataFrame) -> str | None:
    """`instance`, or else a first column such as `function`, if it has another name or whole number in each row."""
    name = "instance" if "instance" in table else table.columns[0]
    column = table[name]
    is_list = named_role(name) == "instance" and column.dtype.kind != "f" and column.notna().all() and column.is_unique
    return name if is_list else None


def _names_a_measure(name: str) -> bool:
    return is_measure_name(name) or is_runtime_name(name) or says_gain(name)


def _without_features(names: list[str]) -> list[str]:
    """Less columns such as `n` and `BKS`. Among algorithms called A, B and so on, N is one more."""
    others = [name for name in names if not describes_instance(name)]
    are_letters = len(names) > 13 and all(len(name) == 1 for name in others)
    return names if are_letters else others


def _meeting_a_limit(numbers: pd.DataFrame, marks: Marks, cutoff: float | None) -> list[str]:
    """The columns with words such as TIMEOUT, or whose largest value is a limit or a penalty that they share."""
    tops = numbers.where(np.isfinite(numbers)).max()
    shared = tops.median()
    is_limit = cutoff is not None and shared >= cutoff * (1 - SLACK) and np.isclose(tops, shared, rtol=SLACK).sum() > 1
    if not is_limit and (marks or not pile_of(numbers.to_numpy(float).ravel(), are_times=False)):
        shared = cutoff or np.nan
    return [name for name in numbers if name in marks or np.isclose(tops[name], shared, rtol=SLACK)]


def _warn_of_failed_algorithms(grid: Grid, blocks: pd.DataFrame, warnings: list[str]) -> None:
    """An algorithm that never gave a result has a column without a number."""
    texts = [name for name in blocks if name not in KEYS + RESERVED and blocks[name].dtype == "str"]
    if failed := [name for name in texts if blocks[name].dropna().str.lower().isin(NO_RESULT).all()]:
        warnings.append(
            f"{grid.name}: there is no number in {listing(failed)}, so that was not read as an algorithm. "
            "To keep it, name every algorithm with wide=[...], and leave the cells of failed runs empty."
        )


def _named_rows(blocks: pd.DataFrame, roles: Roles) -> pd.DataFrame:
    """Each row is an instance, under the name in its first column of distinct text if there is one."""
    for name, column in blocks.items():
        is_label = not is_number_column(column) or name == _instance_list(blocks)
        if name not in KEYS + RESERVED and is_label and column.is_unique and column.notna().all():
            roles["instance"] = [name]
            return blocks.drop(columns=name).assign(instance=column.astype("str"))
    return blocks


def numbered_rows(table: pd.DataFrame) -> np.ndarray | None:
    """Where nothing names the instances or runs of a lengthened table, each row of the file is an instance."""
    if "run" in table or "seed" in table:
        return None
    return (pd.factorize(table.index)[0] + 1).astype(str)
