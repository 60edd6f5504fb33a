"""Runs tables for the tests of comparisons."""

from functools import cache

import numpy as np
import pandas as pd

import expkit as ek


def runs_of(costs, names="abcdefghijklmnopqrstuvwxyz"):
    """From an array of instances by algorithms by runs."""
    costs = np.asarray(costs, dtype=float)
    instance, algorithm, run = np.indices(costs.shape).reshape(3, -1)
    labels = {"algorithm": np.array(list(names))[algorithm], "instance": [f"i{i + 1}" for i in instance]}
    return pd.DataFrame({**labels, "run": run + 1, "cost": costs.ravel()})


@cache
def colouring():
    return ek.read_runs(ek.sample_path("colouring"), instances=ek.sample_path("colouring_instances"))
