"""The log of `ek.experiment.run`, as docs/formats.md describes it: its lines as records, runs and traces."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from expkit._core import tables
from expkit._core.directions import says_gain
from expkit._core.errors import InputError
from expkit._core.text import count
from expkit.readers.options import Options
from expkit.readers.sources import File
from expkit.readers.tabular.raw_table import DATA_FRAME, Grid, Remarks, frame_cells, frame_columns

FORMAT = "expkit experiment log"
VERSION = 1
# The algorithm, the instance and the run.
Key = tuple[str, str, int]

_SIGNATURE = re.compile(rf'\s*\{{[^\n]*?"format": ?"{FORMAT}"')
_NUMBER = (int, float)
_CELL = (str, bool, int, float, type(None))
_REQUIRED: dict[str, dict[str, Any]] = {
    "header": {"seed": int, "timeout": (*_NUMBER, type(None))},
    "session": {"started": _NUMBER, "target": dict, "versions": dict},
    "target": {"name": str, "code": str, "bound": dict, "globals": dict},
    "plan": {"configurations": dict, "instances": dict, "runs": (int, type(None))},
    "incumbent": {"runs": int, "algorithm": str, "value": str, "maximize": bool},
    "machine": {"name": str, "calibration": _NUMBER},
    "run": {
        **dict.fromkeys(("algorithm", "instance", "status", "machine"), str),
        **dict.fromkeys(("run", "seed", "order"), int),
        **dict.fromkeys(("started", "wall_time"), _NUMBER),
    },
}
_OPTIONAL_IN_RUNS: dict[str, Any] = {
    "cpu_time": _NUMBER,
    "message": str,
    "measures": dict,
    "labels": dict,
    "trace": list,
}


@dataclass
class Records:
    seed: int
    timeout: float | None
    sessions: list[dict[str, Any]] = field(default_factory=list)
    configurations: dict[str, dict[str, Any]] = field(default_factory=dict)
    instances: dict[str, dict[str, Any]] = field(default_factory=dict)
    machines: list[dict[str, Any]] = field(default_factory=list)
    runs: dict[Key, dict[str, Any]] = field(default_factory=dict)
    # A tuner's best configuration after so many runs, with the measure and direction by which it is.
    incumbents: dict[int, dict[str, Any]] = field(default_factory=dict)
    # How many runs the finished experiment has, if that is known.
    planned: int | None = None
    # The number of a last line that was cut off.
    torn: int | None = None

    def add(self, record: dict[str, Any]) -> None:
        kind = record["record"]
        if kind == "run":
            self.runs[record["algorithm"], record["instance"], record["run"]] = record
        elif kind == "incumbent":
            self.incumbents[record["runs"]] = record
        elif kind == "plan":
            self.configurations |= record["configurations"]
            self.instances |= record["instances"]
            self.planned = record["runs"]
        else:
            (self.sessions if kind == "session" else self.machines).append(record)


def is_log(text: str) -> bool:
    return _SIGNATURE.match(text[:500]) is not None


def parse(name: str, text: str) -> Records:
    """`text` is that of a log."""
    lines = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    records = None
    for number, line in lines:
        try:
            record = json.loads(line)
        except (ValueError, RecursionError):
            # An editor may have ended the line that was cut off.
            is_cut = line.count("{") > line.count("}") or number > text.count("\n")
            if records is None or number != lines[-1][0] or not is_cut:
                raise _damage(name, number, "it is not JSON") from None
            records.torn = number
            break
        if records is None:
            records = _opened(name, number, record)
        elif fault := _fault(record, records):
            raise _damage(name, number, fault)
        else:
            records.add(record)
    assert records is not None
    return records


def _opened(name: str, number: int, header: dict[str, Any]) -> Records:
    version = header.get("version")
    if isinstance(version, int) and version > VERSION:
        raise InputError(
            f"{name} is an experiment log of version {version}, and this expkit reads up to version {VERSION}. "
            "Upgrade expkit."
        )
    if fault := "its version is not known" if version != VERSION else _missing(header, _REQUIRED["header"]):
        raise _damage(name, number, fault)
    return Records(header["seed"], header["timeout"])


def _damage(name: str, number: int, fault: str) -> InputError:
    return InputError(
        f"{name}, line {number} is damaged: {fault}. Mend it; if it is a run, you may remove it and run again."
    )


def _missing(record: dict[str, Any], fields: dict[str, Any]) -> str | None:
    for name, kinds in fields.items():
        if name not in record or not isinstance(record[name], kinds):
            return f"{name!r} is missing or of the wrong type"
    return None


def _fault(record: Any, records: Records) -> str | None:
    kind = record.get("record") if isinstance(record, dict) else None
    if kind not in ("session", "plan", "machine", "run", "incumbent"):
        is_header = isinstance(record, dict) and record.get("format") == FORMAT
        return "another log starts there, and each needs its own file" if is_header else "it is no record of a log"
    if fault := _missing(record, _REQUIRED[kind]):
        return fault
    if kind == "plan" and not all(map(_is_row, [*record["configurations"].values(), *record["instances"].values()])):
        return "a configuration or instance is not a set of plain values"
    if kind == "machine" and not record["calibration"] > 0:
        return "the calibration is not a positive time"
    if kind == "incumbent" and record["algorithm"] not in records.configurations:
        return "no plan above it has its configuration"
    if kind == "session":
        settings = record.get("settings", {})
        if not isinstance(settings, dict) or not all(isinstance(each, str) for each in settings.values()):
            return "its settings are not texts"
        return _missing({"bound": {}, "globals": {}} | record["target"], _REQUIRED["target"])
    return _run_fault(record, records) if kind == "run" else None


def _run_fault(run: dict[str, Any], records: Records) -> str | None:
    if fault := _missing(run, {name: kinds for name, kinds in _OPTIONAL_IN_RUNS.items() if name in run}):
        return fault
    if run["algorithm"] not in records.configurations or run["instance"] not in records.instances:
        return "no plan above it has its configuration and instance"
    if (run["algorithm"], run["instance"], run["run"]) in records.runs:
        return "it repeats an earlier run"
    measures = run.get("measures", {})
    if not _is_row(measures) or any(isinstance(measures.get(name), str) for name in ("cost", "time", "cutoff")):
        return "a measure is not a number"
    if not _is_row(run.get("labels", {})):
        return "a label is not a plain value"
    for row in run.get("trace", ()):
        if not (isinstance(row, list) and len(row) in (2, 3) and all(isinstance(cell, _NUMBER) for cell in row)):
            return "its trace is not rows of numbers"
    return None


def _is_row(values: object) -> bool:
    return isinstance(values, dict) and all(isinstance(value, _CELL) for value in values.values())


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
