"""The reference data and small designs for the tests of response surfaces."""

import json
from itertools import product

import numpy as np
import pandas as pd

import expkit as ek
from tests.support import paths

REFERENCE = paths.REFERENCE / "doe"
EXPECTED = json.loads((REFERENCE / "expected.json").read_text())
CCD, BBD = (pd.read_csv(REFERENCE / name) for name in ("ccd_seeded.csv", "bbd_rebuilt.csv"))
ANTS = {"ants": (10, 50), "beta": (1, 7), "rho": (0.1, 0.9)}
CMA = {"NPARENTS": (2, 100), "NU": (2, 10), "DAMPS": (0.25, 0.99), "CS": (0.1, 1)}
SQUARE = {"a": (-1, 1), "b": (-1, 1)}


def log_error(data=CCD, **options):
    return ek.doe.response_surface(data, "error", ANTS, transformation="log", **options)


def in_natural_units(coded):
    return np.array([30, 4, 0.5]) + np.array([20, 3, 0.4]) * coded


def crossed(**levels):
    return pd.DataFrame(product(*levels.values()), columns=list(levels))


def exact(formula, factors=SQUARE, response="y", **options):
    """The surface of a function of a and b, without noise."""
    runs = crossed(a=[-1, 0, 1], b=[-1, 0, 1])
    return ek.doe.response_surface(runs.assign(**{response: formula(runs.a, runs.b)}), response, factors, **options)


def common_seeds(rng, seeds=6):
    """Each seed moves all its runs by much more than the noise."""
    runs = crossed(a=[-1, 0, 1], b=[-1, 0, 1], seed=range(seeds))
    noise = rng.normal(0, 2, seeds)[runs.seed] + rng.normal(0, 0.3, len(runs))
    return runs.assign(y=1 + runs.a - 0.5 * runs.b + runs.a**2 + noise, run=runs.seed, instance="one", status="ok")
