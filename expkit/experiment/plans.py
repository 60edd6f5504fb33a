"""The plan of an experiment: named configurations and instances from what users pass, and the list of runs."""

import os
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from expkit._core.errors import InputError
from expkit._core.tables import DIRECTION_PREFIX, NOT_PARAMETERS, UNNAMED
from expkit._core.text import listing
from expkit.experiment.calls import SCALARS, plain, valid_text
from expkit.experiment.digests import attributes, digest, file_digest, is_file, supersedes

Configurations = dict[str, dict[str, Any]]
MOST_RUNS = 5_000_000

_LONGEST_NAME = 80
_MOST_FOLDERS = 12


class Task(NamedTuple):
    algorithm: str
    instance: str
    run: int
    # Tasks with the same instance, run and stream have the same seed.
    stream: str = ""
    # What the target finds in its configuration on this run alone, such as a `cutoff`.
    given: Mapping[str, Any] | None = None
    # What the table says of this run, such as a tuner's iteration.
    labels: Mapping[str, Any] | None = None


class RunPlan(NamedTuple):
    configurations: Configurations
    instances: dict[str, Any]
    tasks: list[Task]


def plan(configurations: object, instances: object, runs: int) -> RunPlan:
    rows = _rows(configurations)
    named: Configurations = {}
    for name, values in rows:
        if named.setdefault(name, values) is not values and digest(named[name]) != digest(values):
            raise InputError(f"Two different configurations are called {name!r}. Give each a name of its own.")
    _check_parameters(named)
    # A repeated row is one configuration with more runs; under another name, it needs seeds of its own.
    repeats = Counter(name for name, _ in rows)
    streams = dict.fromkeys(named, "")
    if not isinstance(configurations, Mapping):
        first: dict[str, str] = {}
        streams |= {name: name for name in sorted(named) if first.setdefault(digest(named[name]), name) != name}
    objects = named_instances(instances)
    if (total := len(rows) * len(objects) * runs) > MOST_RUNS:
        raise InputError(f"That makes {total:,} runs, and the limit is {MOST_RUNS:,}. Split the experiment.")
    tasks = [
        Task(name, instance, run, streams[name])
        for name in named
        for instance in objects
        for run in range(1, runs * repeats[name] + 1)
    ]
    return RunPlan(named, objects, tasks)


def with_early_names(plan: RunPlan, configurations: Iterable[str], instances: Iterable[str]) -> RunPlan:
    """A name may hold a hash that has been superseded. The log's name stays, since runs and seeds go by it."""
    algorithm = _early_names(plan.configurations, configurations)
    instance = _early_names(plan.instances, instances)
    return RunPlan(
        {algorithm[name]: each for name, each in plan.configurations.items()},
        {instance[name]: each for name, each in plan.instances.items()},
        [Task(algorithm[task.algorithm], instance[task.instance], *task[2:]) for task in plan.tasks],
    )


def named_instances(instances: Any) -> dict[str, Any]:
    if instances is None:
        return {UNNAMED: None}
    if isinstance(instances, Mapping):
        pairs = [(str(name), each) for name, each in instances.items()]
    elif isinstance(instances, str | bytes | pd.DataFrame) or not isinstance(instances, Iterable):
        raise InputError(
            f"instances is a list, a dict from name to instance, or None, not a {type(instances).__name__}. "
            "Put a single instance in a list."
        )
    else:
        objects = [plain(each) for each in instances]
        names = [_instance_name(each) for each in objects]
        pairs = list(zip(_with_folders(names, objects), objects, strict=True))
    if not pairs:
        raise InputError("There are no instances. If the target needs none, pass None.")
    if twice := [name for name, times in Counter(name for name, _ in pairs).items() if times > 1]:
        raise InputError(
            f"Several instances are called {listing(twice)}. Name them in a dict; to repeat one, raise runs=."
        )
    return {_name(name): each for name, each in pairs}


def logged_values(values: Mapping[str, Any]) -> dict[str, Any]:
    """A configuration as the table and the log show it."""
    return {name: _shown(value) for name, value in values.items()}


def logged_instance(instance: object) -> dict[str, Any]:
    """The hash of an instance, and what it tells of itself."""
    if isinstance(instance, str | os.PathLike) and is_file(instance):
        return {"type": "file", "hash": file_digest(instance), "bytes": Path(instance).stat().st_size}
    features = {name: plain(value) for name, value in attributes(instance).items() if not name.startswith("_")}
    if isinstance(shape := getattr(instance, "shape", None), tuple):
        features["shape"] = str(shape)
    short = {name: _shown(value) for name, value in features.items() if _is_literal(value) and len(str(value)) < 200}
    return short | {"type": type(instance).__name__, "hash": digest(instance)}


def _early_names(names: Collection[str], logged: Iterable[str]) -> dict[str, str]:
    """Each name's counterpart in the log, where that is beyond doubt; otherwise the name itself."""
    found = {name: name for name in names}
    lacking = [old for old in logged if "#" in old and old not in names]
    matches = {old: [name for name in names if supersedes(name, old)] for old in lacking}
    claims = Counter(name for each in matches.values() for name in each)
    return found | {each[0]: old for old, each in matches.items() if len(each) == 1 and claims[each[0]] == 1}


def _check_parameters(configurations: Configurations) -> None:
    for name in dict.fromkeys(name for values in configurations.values() for name in values):
        if not isinstance(name, str) or not name.strip():
            raise InputError(f"A parameter's name is text, not {name!r}.")
        if name in NOT_PARAMETERS or name.startswith(DIRECTION_PREFIX):
            raise InputError(f"A parameter is called {name!r}, as a column of the results is. Rename or remove it.")


def _rows(given: Any) -> list[tuple[str, dict[str, Any]]]:
    if isinstance(given, Mapping):
        for name, values in given.items():
            if not isinstance(values, Mapping):
                raise InputError(
                    f"The configuration {name!r} is {values!r}, not a dict of parameters. "
                    "Write them as in {'small': {'ants': 10}, 'large': {'ants': 50}}."
                )
        rows = [(_name(name), {key: plain(each) for key, each in values.items()}) for name, values in given.items()]
    elif isinstance(given, pd.DataFrame) or hasattr(given, "to_frame"):
        rows = _table_rows(given if isinstance(given, pd.DataFrame) else given.to_frame())
    else:
        raise InputError(
            "configurations is a DataFrame with a row for each, a design, or a dict from name to configuration, "
            f"not a {type(given).__name__}."
        )
    if not rows:
        raise InputError("There are no configurations. If the target has no parameters, pass {'name': {}}.")
    return rows


def _table_rows(table: pd.DataFrame) -> list[tuple[str, dict[str, Any]]]:
    if table.columns.has_duplicates:
        raise InputError(f"Two columns are called {table.columns[table.columns.duplicated()][0]!r}. Rename one.")
    # Column by column, since a row would turn whole numbers into floats. An empty cell is an inactive parameter.
    rows: list[dict[str, Any]] = [{} for _ in range(len(table))]
    for name, column in table.items():
        for row, value, is_empty in zip(rows, column.tolist(), column.isna(), strict=True):
            if not is_empty:
                row[name] = plain(value)
    if "algorithm" in table:
        return [(_name(row.pop("algorithm", "")), row) for row in rows]
    if table.index.name == "algorithm" or table.index.inferred_type == "string":
        return list(zip(map(_name, table.index), rows, strict=True))
    return [(_name_by_values(row), row) for row in rows]


def _name_by_values(values: Mapping[str, Any]) -> str:
    """`ants=10, rho=0.5`; with a hash where that is rounded or cut short."""
    shown = logged_values(values)
    rounded = {name: float(f"{value:.6g}") if isinstance(value, float) else value for name, value in shown.items()}
    parts = (
        f"{name}={value}".removesuffix(".0") if isinstance(value, float) else f"{name}={value!s}"
        for name, value in rounded.items()
    )
    text = valid_text(", ".join(parts)) or UNNAMED
    if rounded == shown and len(text) <= _LONGEST_NAME:
        return text
    return f"{text if len(text) <= _LONGEST_NAME else text[: _LONGEST_NAME // 2] + '...'} #{digest(shown)[:8]}"


def _name(given: object) -> str:
    if not str(given).strip():
        raise InputError("A configuration or instance has an empty name. Give it one.")
    return valid_text(str(given))


def _instance_name(instance: object) -> str:
    """Never by its place in the list, since seeds follow from names."""
    if isinstance(instance, os.PathLike):
        return Path(instance).name
    if isinstance(instance, SCALARS):
        return str(instance)
    name = getattr(instance, "name", None) or getattr(instance, "__name__", None)
    if isinstance(name, str) and name != "<lambda>":
        return name
    if _is_literal(instance) and len(str(instance)) <= _LONGEST_NAME:
        return str(instance)
    return f"{type(instance).__name__} #{digest(instance)[:8]}"


def _with_folders(names: list[str], instances: list[Any]) -> list[str]:
    """Files of one name get as much of their paths as tells them apart."""
    for depth in range(2, _MOST_FOLDERS):
        counts = Counter(names)
        names = [
            Path(*Path(each).parts[-depth:]).as_posix() if counts[name] > 1 and isinstance(each, os.PathLike) else name
            for name, each in zip(names, instances, strict=True)
        ]
    return names


def _is_literal(value: object, depth: int = 20) -> bool:
    if not isinstance(value, dict | list | tuple):
        return isinstance(value, SCALARS)
    parts = value.items() if isinstance(value, dict) else value
    return depth > 0 and all(_is_literal(part, depth - 1) for part in parts)  # A graph may have no bottom.


def _shown(value: Any) -> Any:
    if isinstance(value, float):
        return None if value != value else float(value)
    if value is None or (isinstance(value, int) and abs(value) < 2**63):
        return value
    if isinstance(value, os.PathLike) or _is_literal(value):
        return valid_text(str(value))
    return f"{getattr(value, '__name__', type(value).__name__)} #{digest(value)[:8]}"
