"""Whether a column is a factor, a feature or a measure, and which measure is the main one."""

import numpy as np
import pandas as pd

from expkit._core.status import flags_of
from expkit.errors import InputError
from expkit.tables import CLOCKS, choose, is_number_column, measures
from expkit.text import listing


def found_measures(runs: pd.DataFrame) -> list[str]:
    """The measures of runs that can tell algorithms apart, without the features of instances."""
    numeric = [*measures(runs), *(name for name in CLOCKS if name in runs and is_number_column(runs[name]))]
    flags = flags_of(runs)
    numeric = [name for name in numeric if name not in flags] or numeric
    if _repeats_a_measure(runs):
        numeric.remove("time")
    if len(numeric) < 2:
        return numeric
    instance = pd.factorize(runs["instance"], use_na_sentinel=False)[0]
    last = np.zeros(instance.max() + 1, dtype=int)
    last[instance] = np.arange(len(instance))
    columns = {name: runs[name].to_numpy(float, na_value=np.nan) for name in numeric}
    varying = [
        name for name, values in columns.items() if not np.array_equal(values, values[last][instance], equal_nan=True)
    ]
    return varying or numeric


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


def _repeats_a_measure(runs: pd.DataFrame) -> bool:
    """Whether `time` is another measure over again, as where a reader put it beside the file's `runtime`."""
    found = measures(runs)
    if len(found) < 2 or "solved" not in runs or runs["solved"].dtype != bool:
        return False
    return len(set(found).intersection(runtime_columns(runs))) > 1


def choose_measure(runs: pd.DataFrame, value: str | None) -> str:
    """The column that the caller means. It may be left out where one measure varies within instances."""
    if value is None:
        found = found_measures(runs)
        if not found:
            raise InputError("The table has no numeric column to compare.")
        found = [name for name in found if name not in CLOCKS] or found
        if len(found) > 1:  # An algorithm's parameters are no measures.
            found = [name for name in found if runs.groupby("algorithm")[name].nunique().max() > 1] or found
        return choose("value", None, found)
    if not isinstance(value, str) or value not in runs:
        raise InputError(f"There is no measure {value!r}. The choices are {listing(found_measures(runs))}.")
    if not pd.api.types.is_numeric_dtype(runs[value]):
        raise InputError(f"Column {value!r} holds text, not numbers. The measures are {listing(found_measures(runs))}.")
    return value


def is_runtime(runs: pd.DataFrame, value: str) -> bool:
    """Whether `solved` speaks of this column: `time`, or the file's own name for it."""
    return value == "time" or value in runtime_columns(runs)
