"""Optuna's `study.trials_dataframe()`, as CSV or from any format that holds a DataFrame."""

import re
from dataclasses import replace

import pandas as pd

from expkit._core.errors import InputError
from expkit._core.tables import KEYS, UNNAMED, Kind
from expkit._core.text import count, listing
from expkit._core.vocabulary import aliases, plain
from expkit.readers.options import Options
from expkit.readers.tabular.cells import CellReader, parameter_values
from expkit.readers.tabular.raw_table import DATA_FRAME, ROW_NAMES, Grid
from expkit.readers.tabular.roles import algorithm_names

FORMAT = "Optuna's trials"
# Before the name of a value that a trial had when it was stopped.
_UNFINISHED = "unfinished_"
_STATES = ("COMPLETE", "PRUNED", "FAIL", "RUNNING", "WAITING")
_KEY_WORDS = {word for key in KEYS for word in (key, *aliases("runs")[key]) if not word.startswith("trial")}
_VALUE = re.compile(r"value|values?_.+")


def recognise(grid: Grid, options: Options) -> Grid:
    """As a study, if it has the columns of one. A table to which keys were added is the user's own."""
    # Studies are saved as DataFrames or as text.
    if grid.typed is not None or not (grid.is_frame or grid.separator):
        return grid
    names = list(grid.cells)
    values = [name for name in names if _VALUE.fullmatch(name)]
    has_parameters = any(name.startswith("params_") for name in names)
    if not (values and {"number", "state"} <= set(names)) or grid.cells.empty:
        return grid
    if not has_parameters or _KEY_WORDS & set(map(plain, names)):
        has_value = pd.to_numeric(grid.cells[values[0]], errors="coerce").notna()
        if pruned := int((has_value & (grid.cells["state"] == "PRUNED")).sum()):
            grid.remarks.note(f"a plain table, in which {count(pruned, 'PRUNED trial')} stopped early with a value")
        return grid
    decimal = None if grid.is_frame else options.decimal
    trials = _trials(grid, CellReader(grid, decimal, grid.remarks.warnings), values)
    study = UNNAMED if grid.format == DATA_FRAME else algorithm_names([grid.name])[0]
    grid.remarks.note("no direction is stored, so maximize= says where larger is better")
    if stopped := [name for name in trials if name.startswith(_UNFINISHED)]:
        grid.remarks.note(f"the values of trials that are not COMPLETE are in {listing(stopped)}")

    def typed(kind: Kind) -> pd.DataFrame:
        if kind == "runs":
            return trials.assign(algorithm="trial " + trials["number"].astype("str"), instance=study, run=1)
        if kind == "traces" or len(values) < 2:
            raise InputError(f"{grid.name} holds {FORMAT} with {count(len(values), 'objective')}. Read it as runs.")
        return _points(grid.name, trials, values).assign(algorithm=study, instance=UNNAMED, run=1)

    if len(values) > 1 and (unfinished := int((trials["state"] != "COMPLETE").sum())):
        grid.remarks.note(f"as fronts, {count(unfinished, 'trial')} without final values are no points")
    return replace(grid, format=FORMAT, typed=typed, kind="runs")


def _trials(grid: Grid, cells: CellReader, values: list[str]) -> pd.DataFrame:
    states = cells.labels(["state"], "state").str.upper().str.removeprefix("TRIALSTATE.")
    if (odd := ~states.isin(_STATES)).any():
        raise InputError(
            f"{grid.where(odd.idxmax())}: the state is {states[odd].iloc[0][:40]!r}, expected one of "
            f"{listing(_STATES, quote=False)}. Is the file cut short?"
        )
    numbers = cells.run_labels(["number"])
    is_complete = states == "COMPLETE"
    if (again := numbers.duplicated()).any():
        raise InputError(
            f"{grid.where(again.idxmax())}: a second trial has the number {numbers[again].iloc[0]}. "
            "Give each study a file of its own, or add a column 'instance' that names the study."
        )
    found = {name: cells.numbers(name).astype(float) for name in values}
    for name, column in found.items():
        if (lacking := is_complete & column.isna()).any():
            raise InputError(f"{grid.where(lacking.idxmax())}: the trial is COMPLETE, but has no {name!r}.")
    columns = {name: column.where(is_complete) for name, column in found.items()}
    columns |= {name: parameter_values(cells, name) for name in grid.cells if name.startswith("params_")}
    columns |= {"number": numbers, "state": states}
    columns |= {_UNFINISHED + name: own.mask(is_complete) for name, own in found.items() if own[~is_complete].count()}
    for name in grid.cells:
        if name == "duration" and (seconds := _seconds(cells.text(name))) is not None:
            columns["wall_time"] = seconds
        elif name not in columns and name != ROW_NAMES:
            columns[name] = cells.text(name) if name.startswith("system_attrs_") else parameter_values(cells, name)
    return pd.DataFrame(columns)


def _seconds(durations: pd.Series) -> pd.Series | None:
    """None unless they are written as pandas does, since a bare number has no unit."""
    if not durations.dropna().str.fullmatch(r"\d{1,4} days? \d\d:\d\d:\d\d(\.\d{1,9})?").all():
        return None
    return pd.to_timedelta(durations, errors="coerce").dt.total_seconds()


def _points(name: str, trials: pd.DataFrame, values: list[str]) -> pd.DataFrame:
    points = trials[trials["state"] == "COMPLETE"].drop(
        columns=[_UNFINISHED + each for each in values], errors="ignore"
    )
    if points.empty:
        raise InputError(f"{name} has no COMPLETE trial, so it has no front.")
    if (endless := points[values].abs().eq(float("inf")).any(axis=1)).any():
        raise InputError(
            f"{name}: trial {points.loc[endless, 'number'].iloc[0]} has an infinite value, which no front can hold. "
            "Remove it, or read the file as runs."
        )
    return points.astype({each: "category" for each in points if each not in (*values, "wall_time")})
