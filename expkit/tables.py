"""The three tables (runs, fronts, traces): their reserved columns, directions and selections."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd

from expkit.errors import InputError
from expkit.text import count, listing

Kind = Literal["runs", "fronts", "traces"]
Maximize = bool | str | Sequence[bool] | Sequence[str] | Mapping[str, bool] | None

KEYS = ("algorithm", "instance", "run")
CLOCKS = ("wall_time", "cpu_time")
RESERVED = ("seed", "status", "cutoff", "solved", *CLOCKS)
# Columns that the runner fills in, or that analyses give a meaning.
NOT_PARAMETERS = (*KEYS, *RESERVED, "order", "message", "cost", "time", "trace")
_FAILURE = re.compile(r"timed?[ _-]?(out|limit)|mem[ _-]?out|out of mem|error|crash|fail|abort|kill", re.IGNORECASE)
# The statuses of a run that ended in good order, and of one that gave an answer, without case and punctuation.
FINISHED = r"ok|completed?|done|finished|success(ful)?|succeeded|true"
ANSWERED = r"solved|correct|opt|optimal|optimum(found)?|infeasible|unbounded|(un)?sat(isfiable)?(verified)?"
DIRECTION_PREFIX = "maximize_"
# The name given where a table has no column for the instance, or no file to name the algorithm.
UNNAMED = "unnamed"


def parameter_column(name: str, taken: Collection[str] = NOT_PARAMETERS) -> str:
    """The column of a parameter, which may be called `algorithm` or `time` as well."""
    return name + "_parameter" * (name in taken)


def is_number_column(column: pd.Series) -> bool:
    return pd.api.types.is_numeric_dtype(column) and not pd.api.types.is_bool_dtype(column)


def measures(table: pd.DataFrame) -> list[str]:
    """The numeric columns without a role: the objectives of fronts, the measures of runs."""
    return [
        name
        for name in table.columns
        if name not in KEYS + RESERVED and not str(name).startswith(DIRECTION_PREFIX) and is_number_column(table[name])
    ]


def outcomes(runs: pd.DataFrame) -> list[str]:
    """The measures of runs that can tell algorithms apart, without the features of instances."""
    numeric = [*measures(runs), *(name for name in CLOCKS if name in runs and is_number_column(runs[name]))]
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
        found = outcomes(runs)
        if not found:
            raise InputError("The table has no numeric column to compare.")
        found = [name for name in found if name not in CLOCKS] or found
        if len(found) > 1:  # An algorithm's parameters are no measures.
            found = [name for name in found if runs.groupby("algorithm")[name].nunique().max() > 1] or found
        return choose("value", None, found)
    if not isinstance(value, str) or value not in runs:
        raise InputError(f"There is no measure {value!r}. The choices are {listing(outcomes(runs))}.")
    if not pd.api.types.is_numeric_dtype(runs[value]):
        raise InputError(f"Column {value!r} holds text, not numbers. The measures are {listing(outcomes(runs))}.")
    return value


def maximised_rows(runs: pd.DataFrame, value: str, maximize: Maximize) -> np.ndarray:
    """For each row, whether larger is better. The table may say so instance by instance."""
    stated = stated_directions(maximize, [value], measures(runs))
    flags = runs.get(DIRECTION_PREFIX + value)
    if value in stated or flags is None:
        return np.full(len(runs), stated.get(value, False))
    by_instance = flags.astype(float).groupby(pd.factorize(runs["instance"])[0])
    if (by_instance.max() > by_instance.min()).any():
        raise InputError(f"Column {flags.name!r} is both true and false on one instance. Say which with maximize=.")
    return by_instance.transform("max").to_numpy() == 1


def is_runtime(runs: pd.DataFrame, value: str) -> bool:
    """Whether `solved` speaks of this column: `time`, or the file's own name for it."""
    return value == "time" or value in runtime_columns(runs)


def failed_rows(runs: pd.DataFrame, value: str) -> np.ndarray:
    """The runs that did not finish: by their status, and for a runtime also by `solved`."""
    failed = failed_by_status(runs)
    return failed | unsolved_rows(runs) if is_runtime(runs, value) else failed


def failed_by_status(runs: pd.DataFrame) -> np.ndarray:
    if "status" not in runs:
        return np.zeros(len(runs), dtype=bool)
    codes, words = pd.factorize(runs["status"], use_na_sentinel=False)
    return np.array([_FAILURE.search(str(word)) is not None for word in words])[codes]


def unsolved_rows(runs: pd.DataFrame) -> np.ndarray:
    return runs["solved"].astype(float).to_numpy() == 0 if "solved" in runs else np.zeros(len(runs), dtype=bool)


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


def stated_directions(maximize: Maximize, columns: Sequence[str], known: Sequence[str] = ()) -> dict[str, bool]:
    """What `maximize=` says of `columns`. A dict may be silent on some; `known` may be named too."""
    if maximize is None:
        return {}
    if isinstance(maximize, bool | np.bool_):
        return dict.fromkeys(columns, bool(maximize))
    if not isinstance(maximize, Iterable) or (
        isinstance(maximize, Mapping) and any(flag not in (True, False) for flag in maximize.values())
    ):
        raise InputError(f"maximize= is {maximize!r}. Directions are True for larger is better, and False otherwise.")
    if isinstance(maximize, Mapping):
        stated = {name: bool(flag) for name, flag in maximize.items()}
    else:
        items = [maximize] if isinstance(maximize, str) else list(maximize)
        if all(isinstance(item, str) for item in items):
            stated = dict.fromkeys(columns, False) | {str(item): True for item in items}
        elif len(items) == len(columns) and all(item in (True, False) for item in items):
            stated = {name: bool(flag) for name, flag in zip(columns, items, strict=True)}
        else:
            raise InputError(
                f"maximize= is {maximize!r}. Give one True or False for each of {listing(columns)}, "
                "or the names of those to maximise."
            )
    unknown = [name for name in stated if name not in (*columns, *known)]
    if unknown:
        raise InputError(f"maximize= names {listing(unknown)}, but the choices are {listing(columns)}.")
    return stated


def directions(table: pd.DataFrame, columns: Sequence[str], maximize: Maximize) -> tuple[bool, ...]:
    """Whether each column is maximised: by the argument, else by the table, else not."""
    stated = stated_directions(maximize, columns, measures(table))
    for name in columns:
        flags = table.get(f"{DIRECTION_PREFIX}{name}")
        if name not in stated and flags is not None:
            values = flags.dropna().unique()
            if len(values) > 1:
                raise InputError(
                    f"Column {flags.name!r} is both true and false on one instance. Say which with maximize=."
                )
            stated[name] = bool(values.any())
    return tuple(stated.get(name, False) for name in columns)


def describe_directions(columns: Sequence[str], maximize: Sequence[bool]) -> str:
    """`f1 and f2 minimised`, for a verdict."""
    parts = []
    for flag, word in ((False, "minimised"), (True, "maximised")):
        chosen = [name for name, up in zip(columns, maximize, strict=True) if up == flag]
        if chosen:
            parts.append(f"{listing(chosen, quote=False)} {word}")
    return ", ".join(parts)


def failure_caveats(table: pd.DataFrame) -> tuple[str, ...]:
    """A count of the runs whose status is neither ok nor another word for it, such as `complete` or `SAT`."""
    if "status" not in table:
        return ()
    status = table["status"].astype("str").str.lower()
    words = status.dropna().unique()
    bad = [word for word in words if not re.fullmatch(f"{FINISHED}|{ANSWERED}", re.sub(r"[\W_]+", "", word))]
    failed = table.assign(status=status)[status.isin(bad)].drop_duplicates(list(KEYS))
    if failed.empty:
        return ()
    kinds = ", ".join(f"{amount} {name}" for name, amount in failed["status"].value_counts().items())
    total = len(table.drop_duplicates(list(KEYS)))
    return (f"{len(failed)} of {total} runs have a status other than ok ({kinds}); they are included.",)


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
