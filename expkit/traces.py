"""Traces -> runs or fronts, so that one file feeds every analysis."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from expkit import tables
from expkit._core.directions import directions_of
from expkit.errors import InputError

_KEYS = list(tables.KEYS)
_DIRECTION = tables.DIRECTION_PREFIX + "best"


def at_budget(
    traces: pd.DataFrame, budget: float | Mapping[str, float], *, maximize: tables.Maximize = None
) -> pd.DataFrame:
    """A runs table of the `best` value that each run had at time `budget`, which may be a dict by instance.

    It is missing for a run that had none yet. A run that stopped sooner keeps its last value, and has
    `stopped_early` set.
    """
    steps, _ = _steps(traces, maximize)
    limit = _per_row(steps, "budget", budget)
    steps = steps.assign(best=steps["best"].where(steps["time"] <= limit), stopped_early=steps["time"] < limit)
    runs = steps.groupby(_KEYS, sort=False, observed=True)[["best", "stopped_early", _DIRECTION]].last()
    return tables.with_run_columns(runs.reset_index(), traces, skip=["time", "best"])


def time_to_target(
    traces: pd.DataFrame, target: float | Mapping[str, float], *, maximize: tables.Maximize = None
) -> pd.DataFrame:
    """A runs table of the `time` at which each run first reached `target`, which may be a dict by instance.

    A run that never did has `solved` false, and is censored at the time it stopped.
    """
    steps, sign = _steps(traces, maximize)
    solved = steps["best"] * sign <= _per_row(steps, "target", target) * sign
    groups = steps.assign(solved=solved, hit=steps["time"].where(solved)).groupby(_KEYS, sort=False, observed=True)
    runs = pd.DataFrame({"time": groups["hit"].first().fillna(groups["time"].last()), "solved": groups["solved"].any()})
    return tables.with_run_columns(runs.reset_index(), traces, skip=["best"])


def traces_to_fronts(traces: pd.DataFrame, *, maximize: tables.Maximize = None) -> pd.DataFrame:
    """Fronts with the objectives `time` and `best`, whose EAF is the anytime EAF.

    Each run keeps its improvements and its last row. A run that never had a value is empty.
    """
    steps, _ = _steps(traces, maximize)
    before = steps.groupby(_KEYS, sort=False, observed=True)["best"].shift()
    is_last = ~steps.duplicated(_KEYS, keep="last")
    fronts = steps[is_last | (steps["best"].notna() & (steps["best"] != before))]
    fronts = fronts.assign(time=fronts["time"].where(fronts["best"].notna())).reset_index(drop=True)
    fronts = tables.with_run_columns(fronts, traces, skip=[])
    extras = [name for name in tables.measures(fronts) if name not in ("time", "best")]
    return fronts.astype(dict.fromkeys(extras, "category"))


def _steps(traces: pd.DataFrame, maximize: tables.Maximize) -> tuple[pd.DataFrame, np.ndarray]:
    """The rows in order of time with the best value so far, and -1 for each row where that is maximised."""
    tables.require_keys(traces, "read_traces")
    for name in ("time", "best"):
        if name not in traces or not tables.is_number_column(traces[name]):
            raise InputError(f"Traces need a numeric column {name!r}. Pass the table through ek.read_traces(...).")
    if (missing := traces[[*_KEYS, "time"]].isna().any(axis=1)).any():
        raise InputError(f"Row {missing.idxmax()} lacks its algorithm, instance, run or time. Correct or remove it.")
    by_instance = traces.groupby("instance", sort=False, observed=True)
    up = {name: directions_of(rows, ["best"], maximize)[0] for name, rows in by_instance}
    run = traces.groupby(_KEYS, sort=False, observed=True).ngroup().to_numpy()
    order = np.lexsort((traces["time"], run))
    steps = traces.iloc[order][[*_KEYS, "time", "best"]].astype({"time": float, "best": float}).reset_index(drop=True)
    steps[_DIRECTION] = steps["instance"].map(up).astype(bool)
    sign = np.where(steps[_DIRECTION], -1.0, 1.0)
    # A log may hold the current value, and an infinite one before the first feasible solution.
    lowest = (steps["best"] * sign).fillna(np.inf).groupby(run[order]).cummin()
    return steps.assign(best=lowest.where(lowest < np.inf) * sign + 0.0), sign


def _per_row(steps: pd.DataFrame, option: str, value: float | Mapping[str, float]) -> pd.Series:
    values = {name: tables.for_instance(option, value, name) for name in steps["instance"].unique()}
    for each in values.values():
        if not isinstance(each, int | float | np.number) or np.isnan(each):
            raise InputError(f"The {option} is a number, or a dict from instance to number, not {each!r}.")
    return steps["instance"].map(values).astype(float)
