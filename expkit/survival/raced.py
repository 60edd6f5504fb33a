"""Telling whether a table of runs comes from races."""

import numpy as np
import pandas as pd

from expkit._core.status import SLACK
from expkit.survival.runtimes import Runtimes

_LOOKED_AT = 200


def noting_races(runs: pd.DataFrame, times: Runtimes) -> Runtimes:
    text = (
        "These runs seem to have raced: losers stop when a rival succeeds. An instance is easy or hard for all, so "
        "curves and scores from races are biased. Use ek.survival.competing_risks, or runs that are not stopped."
    )
    return times.noting(text) if looks_raced(runs, times) else times


def looks_raced(runs: pd.DataFrame, times: Runtimes) -> bool:
    """Whether most early stops among `times` came exactly when a rival succeeded on that instance.

    Rivals have the same `race`, or else the same `run`. They are sought in `runs`, since `times` may leave them out.
    """
    if times.solved.all() or "algorithm" not in runs or "solved" not in runs:
        return False
    # The table's own times: a loser that was logged as killed has been moved to the limit in `times`.
    time, rows = runs["time"].to_numpy(float, na_value=np.nan), times.row[~times.solved]
    # Where no limit is stated, a pile of losers may have been taken for it.
    limit = times.limit if "cutoff" in runs else times.time[-1]
    rows = rows[time[rows] < limit * (1 - SLACK)]
    rows, solved = rows[:: max(-(-len(rows) // _LOOKED_AT), 1)], runs["solved"].to_numpy(bool)
    # The times alone settle most tables, and far more quickly.
    if not len(rows) or np.isin(time[rows], time[solved]).mean() <= 0.5:
        return False
    keys = [key for key in ("race" if "race" in runs else "run", "time", "instance") if key in runs]
    stops = runs.iloc[rows][[*keys, "algorithm"]].reset_index(drop=True)
    rivals = np.flatnonzero(solved & runs[keys[0]].isin(stops[keys[0]]).to_numpy())
    for key in keys[1:]:
        if len(rivals) > 20 * _LOOKED_AT:  # Only to keep the merge small.
            rivals = rivals[runs[key].iloc[rivals].isin(stops[key]).to_numpy()]
    met = stops.reset_index().merge(runs.iloc[rivals][stops.columns].drop_duplicates(), on=keys)
    return bool(met["index"][met["algorithm_x"] != met["algorithm_y"]].nunique() > len(stops) / 2)
