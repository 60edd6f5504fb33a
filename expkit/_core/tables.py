"""The three tables (runs, fronts, traces): their reserved columns, and selections."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd

from expkit._core.errors import InputError
from expkit._core.text import count, listing

Kind = Literal["runs", "fronts", "traces"]
Maximize = bool | str | Sequence[bool] | Sequence[str] | Mapping[str, bool] | None

KEYS = ("algorithm", "instance", "run")
CLOCKS = ("wall_time", "cpu_time")
RESERVED = ("seed", "status", "cutoff", "solved", "tie_below", *CLOCKS)
# Columns that the runner fills in, or that analyses give a meaning.
NOT_PARAMETERS = (*KEYS, *RESERVED, "order", "message", "cost", "time", "trace")
DIRECTION_PREFIX = "maximize_"
# The name given where a table has no column for the instance, or no file to name the algorithm.
UNNAMED = "unnamed"


def parameter_column(name: str, taken: Collection[str] = NOT_PARAMETERS) -> str:
    """The column of a parameter, which may be called `algorithm` or `time` as well."""
    return f"{name}_parameter" if name in taken else name


def is_number_column(column: pd.Series) -> bool:
    return pd.api.types.is_numeric_dtype(column) and not pd.api.types.is_bool_dtype(column)


def measures(table: pd.DataFrame) -> list[str]:
    """The numeric columns without a role: the objectives of fronts, the measures of runs."""
    return [
        name
        for name in table.columns
        if name not in KEYS + RESERVED and not str(name).startswith(DIRECTION_PREFIX) and is_number_column(table[name])
    ]


def require_keys(table: object, reader: str) -> None:
    """Refuse anything that is not one of our tables, and point to the reader that makes one."""
    advice = f"Pass it through ek.{reader}(...) first."
    if not isinstance(table, pd.DataFrame):
        raise InputError(f"Expected a DataFrame, got {type(table).__name__}. {advice}")
    missing = [key for key in KEYS if key not in table.columns]
    if missing:
        raise InputError(f"The table has no column {listing(missing)}. {advice}")
    if table.empty:
        raise InputError("The table has no rows.")


def names(table: pd.DataFrame, key: str) -> list[str]:
    """The algorithms or instances, in order of appearance."""
    return [str(name) for name in table[key].unique()]


def choose(what: str, wanted: object, choices: Sequence[str]) -> str:
    """The one `what` that the caller means. It may be left out only where there is no choice."""
    if wanted is None:
        if len(choices) == 1:
            return choices[0]
        raise InputError(f"There are {count(len(choices), what)}: {listing(choices)}. Choose one with {what}=.")
    if str(wanted) not in choices:
        raise InputError(f"There is no {what} {wanted!r}. The choices are {listing(choices)}.")
    return str(wanted)


def one_instance(table: pd.DataFrame, instance: str | None) -> tuple[str, pd.DataFrame]:
    choices = names(table, "instance")
    chosen = choose("instance", instance, choices)
    return chosen, table if len(choices) == 1 else table[table["instance"].astype(str) == chosen]


def as_list(value: str | Sequence[str]) -> list[str]:
    return [value] if isinstance(value, str) else list(value)


def empty_runs(table: pd.DataFrame, objectives: np.ndarray) -> np.ndarray:
    """Which rows of fronts stand for an empty run: no objective has a value, and the run has no other row."""
    alone = ~table.duplicated([key for key in KEYS if key in table], keep=False).to_numpy()
    return alone & np.isnan(objectives).all(axis=1)


def bad_objective(name: str, value: float) -> str:
    return (
        f"objective {name!r} is {'infinite' if np.isinf(value) else 'missing (NaN)'}. Correct or remove the "
        "point; a run without points is one row with every objective empty."
    )


def for_instance(option: str, value: Any, instance: str) -> Any:
    """An option that is one value for all instances, or a dict of them."""
    if not isinstance(value, Mapping):
        return value
    if instance not in value:
        raise InputError(f"{option}= has no entry for the instance {instance!r}, only for {listing(value)}.")
    return value[instance]


def with_run_columns(table: pd.DataFrame, source: pd.DataFrame, skip: Sequence[str]) -> pd.DataFrame:
    """Carry over the columns of `source` that are constant within each run, such as a seed or a parameter."""
    keys = list(KEYS)
    others = [name for name in source if name not in (*table, *skip) and not str(name).startswith(DIRECTION_PREFIX)]
    if not others:
        return table
    runs = source.astype({"algorithm": "str", "instance": "str"}).groupby(keys, sort=False, observed=True)
    # A run's status is the one that it ended with.
    kept = [name for name in others if name == "status" or runs[name].nunique().max() <= 1]
    return table.join(runs[kept].last(), on=keys) if kept else table
