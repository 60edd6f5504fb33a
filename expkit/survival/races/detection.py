"""Telling whether a table of runs comes from races."""

import numpy as np
import pandas as pd

_LOOKED_AT = 200


def looks_raced(runs: pd.DataFrame, solved: np.ndarray, early: np.ndarray) -> bool:
    """Whether most of the `early` stops came exactly when a rival succeeded on that instance.

    Rivals have the same `race`, or else the same `run`.
    """
    if "algorithm" not in runs or not early.any():
        return False
    time, rows = runs["time"].to_numpy(float, na_value=np.nan), np.flatnonzero(early)
    rows = rows[:: -(-len(rows) // _LOOKED_AT)]
    # The times alone settle most tables, and far more quickly.
    if np.isin(time[rows], time[solved]).mean() <= 0.5:
        return False
    keys = [key for key in ("race" if "race" in runs else "run", "time", "instance") if key in runs]
    stops = runs.iloc[rows][[*keys, "algorithm"]].reset_index(drop=True)
    rivals = np.flatnonzero(solved & runs[keys[0]].isin(stops[keys[0]]).to_numpy())
    for key in keys[1:]:
        if len(rivals) > 20 * _LOOKED_AT:  # Only to keep the merge small.
            rivals = rivals[runs[key].iloc[rivals].isin(stops[key]).to_numpy()]
    met = stops.reset_index().merge(runs.iloc[rivals][stops.columns].drop_duplicates(), on=keys)
    return bool(met["index"][met["algorithm_x"] != met["algorithm_y"]].nunique() > len(stops) / 2)
