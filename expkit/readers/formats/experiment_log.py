"""The log of `ek.experiment.run`, as runs and as traces."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from expkit._core import tables
from expkit._core.directions import says_gain
from expkit._core.errors import InputError
from expkit._core.text import count
from expkit.readers.formats.log_records import Records, is_log, parse
from expkit.readers.options import Options
from expkit.readers.sources import File
from expkit.readers.tabular.raw_table import DATA_FRAME, Grid, Remarks, frame_cells, frame_columns

_FORMAT_NAME = "experiment log"
Run = dict[str, Any]


def read(file: File, options: Options) -> Grid | None:
    # Names are kept to the letter, as the runner gave them: it writes them as escapes, which decoding leaves alone.
    if not is_log(text := file.text or ""):
        return None
    records = parse(file.name, text)
    if not records.runs:
        raise InputError(f"{file.name} is the log of an experiment that has finished no run yet.")
    table = runs_table(records)

    def typed(kind: tables.Kind) -> pd.DataFrame:
        return traces_table(records, file.name) if kind == "traces" else table.copy(deep=False)

    cells = frame_cells(DATA_FRAME, *frame_columns(table))
    grid = Grid(
        file.name,
        _FORMAT_NAME,
        cells,
        lambda row: f"run {row + 1}",
        remarks=Remarks(gaps(records)),
        typed=typed,
    )
    # Read as fronts, only what the target returned may be an objective.
    grid.text_columns = frozenset(table).difference(*(run.get("measures", ()) for run in records.runs.values()))
    return grid


def gaps(records: Records) -> list[str]:
    """What an interrupted experiment lacks."""
    found = []
    if records.planned is not None and len(records.runs) < records.planned:
        found.append(
            f"The experiment is unfinished: {len(records.runs):,} of {count(records.planned, 'run')} are in the log."
        )
    if records.torn is not None:
        found.append(f"Line {records.torn} was cut off, and is left out.")
    return found


def in_plan_order(records: Records) -> list[Run]:
    algorithms, instances = (
        {name: place for place, name in enumerate(names)} for names in (records.configurations, records.instances)
    )
    keys = sorted(records.runs, key=lambda key: (algorithms[key[0]], instances[key[1]], key[2]))
    return [records.runs[key] for key in keys]


def runs_table(records: Records, runs: Sequence[Run] | None = None) -> pd.DataFrame:
    """The keys, the measures, the parameters, then the runner's own columns. By default of all runs."""
    runs = in_plan_order(records) if runs is None else runs
    measures = _columns([run.get("measures", {}) for run in runs]) or {"cost": np.full(len(runs), np.nan)}
    parameters = _columns([records.configurations[run["algorithm"]] for run in runs])
    own = {name: [run[name] for run in runs] for name in (*tables.KEYS, "seed", "status")}
    table = pd.DataFrame({name: own[name] for name in tables.KEYS})
    labels = {
        name: each.astype(pd.CategoricalDtype(ordered=each.dtype != "str"))
        for name, each in _columns([run.get("labels", {}) for run in runs]).items()
    }
    if records.incumbents:
        labels["incumbent"] = _incumbents(records, runs)
        if (last := records.incumbents[max(records.incumbents)])["maximize"] or says_gain(last["value"]):
            measures[tables.DIRECTION_PREFIX + last["value"]] = pd.Series([last["maximize"]] * len(runs))
    taken = {*measures, *labels, *tables.NOT_PARAMETERS}
    columns = {
        **measures,
        **{tables.parameter_column(name, taken): column for name, column in parameters.items()},
        **labels,
        **own,
        "message": pd.Series([run.get("message") for run in runs], dtype="str"),
        **{name: np.array([run.get(name) for run in runs], dtype=float) for name in tables.CLOCKS},
        # As a category it is no measure to the analyses.
        "order": pd.Categorical([run["order"] for run in runs], ordered=True),
    }
    table = pd.DataFrame({name: columns[name] for name in (*tables.KEYS, *columns)})
    for name in [name for name in measures if name.startswith(tables.DIRECTION_PREFIX)]:
        stated = table[name].astype(float)
        table[name] = stated.groupby(table["instance"]).transform("max").fillna(stated.max()) == 1
    return _with_limits(table, records.timeout, measures)


def traces_table(records: Records, name: str) -> pd.DataFrame:
    """The traces of the runs that have one, with each run's parameters, seed and status."""
    runs = [run for run in in_plan_order(records) if run.get("trace")]
    if not runs:
        raise InputError(f"{name} holds no traces, since the target returned no 'trace'. Read it as runs.")
    rows = [row for run in runs for row in run["trace"]]
    steps = {"time": [row[0] for row in rows], "best": [row[-1] for row in rows]}
    if any(len(row) == 3 for row in rows):
        steps["seconds"] = [row[1] if len(row) == 3 else np.nan for row in rows]
    table = runs_table(records, runs)
    parameters = dict.fromkeys(key for run in runs for key in records.configurations[run["algorithm"]])
    direction = table.filter([tables.DIRECTION_PREFIX + each for each in ("best", "cost")]).iloc[:, :1]
    table = table.filter([*tables.KEYS, *(key for key in parameters if key not in steps), "seed", "status"])
    table = table.join(direction.set_axis([tables.DIRECTION_PREFIX + "best"] * direction.shape[1], axis=1))
    table = table.loc[table.index.repeat([len(run["trace"]) for run in runs])].reset_index(drop=True)
    return table.assign(**{key: np.array(values, dtype=float) for key, values in steps.items()})


def _incumbents(records: Records, runs: Sequence[Run]) -> pd.Series:
    """The tuner's best configuration once each run was in."""
    since = sorted(records.incumbents)
    names = [None, *(records.incumbents[each]["algorithm"] for each in since)]
    places = np.searchsorted(since, [run["order"] for run in runs], side="right")
    return pd.Series([names[place] for place in places], dtype="str")


def _columns(rows: Sequence[dict[str, Any]]) -> dict[str, pd.Series]:
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: _column([row.get(name) for row in rows]) for name in names}


def _column(values: list[Any]) -> pd.Series:
    kinds = set(map(type, values))
    if kinds in ({int}, {bool}):
        return pd.Series(values)
    if kinds == {bool, type(None)}:
        return pd.Series(values, dtype="boolean")
    if str not in kinds:
        return pd.Series(np.array(values, dtype=float))
    return pd.Series([None if value is None else str(value) for value in values], dtype="str")


def _with_limits(table: pd.DataFrame, timeout: float | None, measures: dict[str, Any]) -> pd.DataFrame:
    """Add the cutoff. Among runtimes, a run that failed is unsolved up to it."""
    if "solved" in table:
        table["solved"] = (table["solved"].astype(float) == 1) & (table["status"] == "ok")
        if not tables.measures(table[list(measures)]):
            table.insert(len(tables.KEYS), "time", table["wall_time"].where(table["status"] == "ok"))
    times = table["time"] if "time" in table and "solved" in table else None
    if "cutoff" in table:
        table["cutoff"] = table["cutoff"].fillna(table.groupby("instance")["cutoff"].transform("max"))
    elif timeout is not None and not (times is not None and times.max() > timeout):  # Else `time` is not in seconds.
        table["cutoff"] = float(timeout)
    if times is not None:
        limit = table["cutoff"].fillna(times.max()) if "cutoff" in table else times.max()
        table["time"] = times.mask(times.isna() & ~table["solved"], limit)
    return table
