"""The runs of IOHprofiler and COCO -> traces, runs or fronts."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from expkit._core import tables
from expkit._core.errors import InputError
from expkit._core.outcomes import SUITE_PRECISION
from expkit._core.text import count, listing, natural_order
from expkit.readers.formats.dat_blocks import changes, running_minimum
from expkit.readers.formats.logged_runs import Account, Batch
from expkit.readers.options import Options
from expkit.readers.tabular.raw_table import Grid

_Columns = dict[str, Any]
_DIRECTION = tables.DIRECTION_PREFIX + "best"
_TAKEN = (*tables.KEYS, *tables.RESERVED, "time", "best", "evaluations", "folder", "function", "dimension")
# The name of an IOHprofiler logger that was given none.
_NO_NAME = "algorithm_name"
_REFUSED = {
    "cutoff": "Runtimes take a target: use ek.time_to_target(ek.read_traces(...), target).",
    "wide": "Leave it out.",
    "split_runs": "Its headers separate the runs, so leave it out.",
}


def traces_grid(format: str, batches: list[Batch], account: Account, options: Options) -> Grid:
    name, batches, runs = _begin(batches, account, options)
    precision = np.array([SUITE_PRECISION if each.has_precision and not each.maximize else np.nan for each in batches])
    if not np.isnan(precision).all():
        runs["tie_below"] = np.repeat(precision, [len(batch.used) for batch in batches])
        account.notes.append(f"Errors below the suite's precision, {SUITE_PRECISION:g}, are ties.")
    run, time, best = _improvements(batches, runs[_DIRECTION])
    traces = _spread(runs, run, {"time": time, "best": best})

    def typed(kind: tables.Kind) -> pd.DataFrame:
        if kind == "fronts":
            raise InputError(f"{name} holds traces of one objective, not fronts. {_advice('traces')}")
        if kind == "traces":
            return traces.copy(deep=False)
        last = np.roll(changes(run), -1)
        return _spread(runs, run[last], {"best": best[last], "evaluations": time[last]})

    return _grid(name, format, "traces", traces, typed, account)


def fronts_grid(format: str, batches: list[Batch], objectives: list[str], account: Account, options: Options) -> Grid:
    name, batches, runs = _begin(batches, account, options)
    run, values = _rows(batches)
    flags = runs.pop(_DIRECTION)
    runs |= {tables.DIRECTION_PREFIX + objective: flags for objective in objectives}
    columns = dict(zip(objectives, values[1:], strict=True))
    fronts = _spread(runs, run, columns | {"evaluations": pd.Categorical(values[0].astype(np.int64))})

    def typed(kind: tables.Kind) -> pd.DataFrame:
        if kind != "fronts":
            raise InputError(f"{name} holds fronts of {listing(objectives)}, not {kind}. {_advice('fronts')}")
        return fronts.copy(deep=False)

    return _grid(name, format, "fronts", fronts, typed, account)


def _advice(kind: tables.Kind) -> str:
    turn = "ek.attainment.indicators gives a row per run" if kind == "fronts" else "ek.traces_to_fronts turns those"
    return f"Read single- and multi-objective logs apart, this one with ek.read_{kind}; {turn}."


def _grid(
    name: str,
    format: str,
    kind: tables.Kind,
    table: pd.DataFrame,
    typed: Callable[[tables.Kind], pd.DataFrame],
    account: Account,
) -> Grid:
    read = listing((f"{count(rows, 'row')} of {ending} files" for ending, rows in account.rows.items()), quote=False)
    notes = [f"Read {read}.", *dict.fromkeys(account.notes)]
    warnings = account.warnings[:10]
    if len(account.warnings) > len(warnings):
        warnings.append(f"There are {len(account.warnings) - len(warnings):,} more such doubts about {name}.")
    return Grid(
        name, format, table, lambda row: f"row {row + 1}", notes=notes, warnings=warnings, typed=typed, kind=kind
    )


def _begin(batches: list[Batch], account: Account, options: Options) -> tuple[str, list[Batch], _Columns]:
    """A name for the logs, the batches in the table's order, and a row for each of their runs."""
    first, *others = dict.fromkeys(batch.index.name for batch in batches)
    name = f"{first} (with {len(others):,} more)" if others else first
    for option in options.given().keys() & _REFUSED.keys():
        raise InputError(f"{option}= does not apply to the log {name}. {_REFUSED[option]}")
    batches = [batch for batch in batches if len(batch.used)]
    if not any(len(batch.run) for batch in batches):
        raise InputError(f"The log {name} holds no finished run.")
    rank = {algorithm: i for i, algorithm in enumerate(dict.fromkeys(batch.algorithm for batch in batches))}
    batches.sort(key=lambda batch: (rank[batch.algorithm], natural_order(batch.function), batch.dimension))
    # Whoever assigns the algorithm has taken the advice on folders that were pooled.
    return name, batches, _runs(batches, Account() if "algorithm" in (options.columns or {}) else account)


def _instances(batches: Sequence[Batch]) -> list[str]:
    """`f1 2-D` in every format, so that their logs can be compared. A number that is not enough gives way to names."""
    names, suites = defaultdict(set), defaultdict(set)
    for batch in batches:
        names[batch.function].add(batch.function_name)
        suites[batch.function].add(batch.suite)

    def label(batch: Batch) -> str:
        function = "f" * batch.function.isdigit() + batch.function
        if batch.function_name and (batch.function == "0" or len(names[batch.function] - {""}) > 1):
            function = batch.function_name
        elif len(suites[batch.function] - {""}) > 1:
            function = f"{batch.suite} {function}".strip()
        return f"{function} {batch.dimension}-D"

    return [label(batch) for batch in batches]


def _runs(batches: Sequence[Batch], account: Account) -> _Columns:
    instances, sizes = _instances(batches), [len(batch.used) for batch in batches]
    owner = np.repeat(np.arange(len(batches)), sizes)
    earlier: Counter[tuple[str, str]] = Counter()
    numbers = []
    for batch, instance, size in zip(batches, instances, sizes, strict=True):
        numbers.append(np.arange(1, size + 1) + earlier[batch.algorithm, instance])
        earlier[batch.algorithm, instance] += size
    columns: _Columns = {
        "algorithm": pd.array([batch.algorithm for batch in batches], "str").take(owner),
        "instance": pd.array(instances, "str").take(owner),
        "run": np.concatenate(numbers),
    }
    facts: dict[str, list[Any]] = {
        "function": [label.rpartition(" ")[0] for label in instances],
        "dimension": [batch.dimension for batch in batches],
    }
    if any(batch.function_name for batch in batches):
        facts["function_name"] = [batch.function_name or None for batch in batches]
    for name in dict.fromkeys(name for batch in batches for name in batch.settings):
        facts[_free(name)] = [batch.settings.get(name) for batch in batches]
    if _is_pooled(batches, instances, account):
        facts["folder"] = [batch.folder for batch in batches]
    columns |= {name: _categories(values).take(owner) for name, values in facts.items()}
    columns["instance_number"] = pd.Categorical(np.concatenate([batch.instances for batch in batches if batch.used]))
    for name in dict.fromkeys(name for batch in batches for name in batch.run_settings):
        own = (batch.run_settings.get(name, [None] * len(batch.used)) for batch in batches)
        columns[_free(name)] = pd.Categorical([value for values in own for value in values])
    columns[_DIRECTION] = np.array([batch.maximize for batch in batches])[owner]
    return columns


def _categories(values: list[Any]) -> pd.Categorical:
    """Several times sooner than pandas, whose fixed cost would be most of a small log's time."""
    codes = {value: code for code, value in enumerate(sorted(set(values) - {None}))}
    return pd.Categorical.from_codes([codes.get(value, -1) for value in values], pd.Index(list(codes)), validate=False)


def _free(name: str) -> str:
    is_taken = name in (*_TAKEN, "function_name", "instance_number") and name != "seed"
    return f"logged_{name}" if is_taken or name.startswith(tables.DIRECTION_PREFIX) else name


def _is_pooled(batches: Sequence[Batch], instances: Sequence[str], account: Account) -> bool:
    """Whether an algorithm's runs on one instance come from several folders. Warns where they seem strangers."""
    firsts: dict[tuple[str, str], Batch] = {}
    doubts, is_pooled = {}, False
    for batch, instance in zip(batches, instances, strict=True):
        first = firsts.setdefault((batch.algorithm, instance), batch)
        if first.folder == batch.folder:
            continue
        is_pooled = True
        both = f"{first.index.name} and {batch.index.name} were read as runs of one algorithm, {batch.algorithm!r}"
        differing = [
            name for name in first.settings | batch.settings if first.settings.get(name) != batch.settings.get(name)
        ]
        if differing or batch.algorithm == _NO_NAME:
            why = f"their {listing(differing)} differs" if differing else "that is the logger's default name"
            column = _free(differing[0]) if differing else "folder"
            doubts[batch.algorithm] = (
                f"{both}, but {why}. To part them, say columns={{'algorithm': ['algorithm', {column!r}]}}."
            )
        elif first.instances == batch.instances and np.array_equal(first.values, batch.values):
            doubts[batch.algorithm] = f"{both}, but they hold the very same runs. If one is a copy, leave it out."
    account.warnings += doubts.values()
    return is_pooled


def _rows(batches: Sequence[Batch]) -> tuple[np.ndarray, np.ndarray]:
    """The rows of all batches, which give them up."""
    firsts = np.cumsum([0, *(len(batch.used) for batch in batches)]).tolist()
    run = np.concatenate([batch.run + first for batch, first in zip(batches, firsts, strict=False)])
    values = np.concatenate([batch.values for batch in batches], axis=1)
    for batch in batches:
        del batch.run, batch.values
    return run, values


def _improvements(batches: Sequence[Batch], maximize: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each run's improvements, and a last row at the evaluations that it used."""
    run, (time, value) = _rows(batches)
    every, sign = np.arange(len(maximize)), np.where(maximize, -1.0, 1.0)
    used = np.concatenate([batch.used for batch in batches]).astype(float)
    np.maximum.at(used, run, time)
    ends = np.searchsorted(run, every, side="right")
    cost = np.insert(value * sign[run], ends, np.inf)
    run, time = np.insert(run, ends, every), np.insert(time, ends, used)
    cost = running_minimum(run, cost)
    # Of rows at one time, the last has the best value.
    kept = np.roll(changes(run) | changes(time), -1)
    run, time, cost = run[kept], time[kept], cost[kept]
    is_first = changes(run)
    kept = ((is_first | changes(cost)) & (cost < np.inf)) | np.roll(is_first, -1)
    run, cost = run[kept], cost[kept]
    return run, time[kept].astype(np.int64), np.where(cost < np.inf, cost * sign[run] + 0.0, np.nan)


def _spread(runs: _Columns, run: np.ndarray, own: _Columns) -> pd.DataFrame:
    """The keys, the rows' own columns, and then what holds for their whole run."""
    columns = {name: column.take(run) for name, column in runs.items() if name not in own}
    return pd.DataFrame({key: columns[key] for key in tables.KEYS} | own | columns, copy=False)
