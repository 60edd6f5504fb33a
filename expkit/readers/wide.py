"""Wide tables, with a column per algorithm -> long ones."""

import re

import numpy as np
import pandas as pd

from expkit._core.status import SLACK
from expkit._core.vocabulary import is_measure_name, is_runtime_name
from expkit.errors import InputError
from expkit.readers import checks
from expkit.readers.cells import NO_RESULT, Cells
from expkit.readers.endings import Marks
from expkit.readers.grid import ROW_NAMES, Grid
from expkit.readers.options import Options
from expkit.readers.piles import pile_of
from expkit.readers.roles import Roles, find_column
from expkit.tables import KEYS, RESERVED, as_list, is_number_column, measures
from expkit.text import listing


def lengthen(
    grid: Grid, cells: Cells, table: pd.DataFrame, roles: Roles, options: Options, marks: Marks, warnings: list[str]
) -> tuple[pd.DataFrame, bool]:
    """The table with one row per run, and whether it was wide."""
    if "instance" not in table and ROW_NAMES in table and not table[ROW_NAMES].str.fullmatch(r"\d+").all():
        table = table.drop(columns=ROW_NAMES).assign(instance=cells.labels([ROW_NAMES], "instance"))
        roles["instance"] = [ROW_NAMES]
    algorithms = _algorithm_columns(grid, table, roles, options, marks, warnings)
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
        blocks = _rows_as_instances(grid, blocks, roles, warnings)
    parts = [blocks.assign(algorithm=name, value=cells.numbers(name)) for name in algorithms]
    roles["algorithm"] = algorithms
    return pd.concat(parts).astype({"algorithm": "str"}), True


def _algorithm_columns(
    grid: Grid, table: pd.DataFrame, roles: Roles, options: Options, marks: Marks, warnings: list[str]
) -> list[str]:
    if options.wide and options.wide is not True:
        return list(dict.fromkeys(find_column(grid, name, "wide") for name in as_list(options.wide)))
    with_role = {name for names in roles.values() for name in names}
    numeric = [name for name in measures(table) if name in grid.cells and name not in with_role]
    if options.wide:
        if not numeric:
            raise InputError(f"{grid.name} has no numeric columns that wide= could take for algorithms.")
        return numeric
    if options.wide is False or "algorithm" in table or len(numeric) < 2 or "time" in table:
        return []
    if any(name in table for name in RESERVED if name != "seed") or all(map(is_measure_name, numeric)):
        return []
    if (options.cutoff or marks) and any(map(is_runtime_name, numeric)):
        return []
    features = checks.even_groupings(table[numeric], numeric)
    likely = [name for name in numeric if name not in features] or numeric
    # One "best" among several unknown names is too little: BestFit is an algorithm.
    is_measured = any(is_measure_name(re.sub("(?i)best", "", name)) for name in numeric)
    if (is_measured or 2 * sum(map(is_measure_name, numeric)) >= len(likely)) and len(likely) < 4:
        return []
    timed = _meeting_a_limit(table[numeric], marks, options.cutoff)
    if len(timed) == len(numeric):
        return numeric
    if (options.cutoff or marks) and 2 * len(timed) >= len(numeric) and not any(map(is_measure_name, numeric)):
        warnings.append(
            f"{grid.name} was read as a wide table, though no run of {listing(n for n in numeric if n not in timed)} "
            "is at the time limit. Say wide=True to confirm, or name only the algorithms with wide=[...]."
        )
        return numeric
    one_row_each = "instance" in table and table["instance"].is_unique
    if one_row_each and len(numeric) > 2 and not features and not any(map(is_measure_name, numeric)):
        warnings.append(
            f"{grid.name} has no algorithm column and was read as a wide table of the algorithms "
            f"{listing(numeric)}. Say wide=True to confirm, or wide=False if these are measures."
        )
        return numeric
    shown = repr(likely) if len(likely) <= 12 else f"[{likely[0]!r}, {likely[1]!r}, ...]"
    raise InputError(
        f"{grid.name} has no algorithm column, and {listing(numeric)} may be algorithms or measures. "
        f"Name the algorithm columns, as in wide={shown}, or say wide=False if the file holds one algorithm."
    )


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


def _rows_as_instances(grid: Grid, blocks: pd.DataFrame, roles: Roles, warnings: list[str]) -> pd.DataFrame:
    """Each row is a block: under the name in its first column of distinct text, else under its number."""
    for name, column in blocks.items():
        if name not in KEYS + RESERVED and not is_number_column(column) and column.is_unique and column.notna().all():
            roles["instance"] = [name]
            return blocks.drop(columns=name).assign(instance=column.astype("str"))
    groupings = checks.even_groupings(blocks, list(blocks.columns))
    if groupings:
        warnings.append(
            f"{grid.name} has no instance column, so each row is an instance of its own. "
            + checks.grouping_advice(groupings)
        )
    return blocks.assign(instance=pd.Series(np.arange(len(blocks)) + 1, blocks.index).astype("str"))
