"""Extreme values. They take one algorithm on one instance, so conditions on several do not apply."""

from functools import partial

import numpy as np
import pandas as pd

import expkit as ek
from tests.benchmarks.extremes import searches

_APPLYING = ("even", "skew", "failures", "ties")


def _runs(values, rng, condition):
    """With crashes that record the best value of all, or rounded to a tenth of a standard deviation.

    Rounding moves the endpoint too, so rounded values are counted from there.
    """
    if condition == "ties":
        step, shift = values.std() / 10, rng.random()
        values = np.floor(values / step + shift) * step
    failed = rng.random(len(values)) < (0.3 if condition == "failures" else 0)
    runs = pd.DataFrame({"algorithm": "A", "instance": "i", "run": range(len(values))})
    return runs.assign(cost=np.where(failed, -1, values), status=np.where(failed, "error", "ok"))


def endpoint(rng, condition, runs, dimension):
    """Random search on a sphere, whose optimum is 0. Samples whose best value repeats have no interval."""
    if condition not in _APPLYING:
        return None
    while True:
        values = searches(dimension, runs, rng)
        values = np.expm1(values / values.mean()) if condition == "skew" else values
        if interval := ek.extremes.endpoint(_runs(values, rng, condition)).interval:
            return interval[0] <= 0 <= interval[1]


def goodness_of_fit(rng, condition):
    if condition not in _APPLYING:
        return None
    fit = ek.extremes.gev(_runs(rng.weibull(3 if condition == "even" else 1, 100), rng, condition))
    # With 19 resamples it rejects if none is larger. Most samples are settled by the first three.
    return all(fit.goodness_of_fit(resamples=each, rng=rng).pvalue == 1 / (each + 1) for each in (3, 16))


TESTS = {"fit of the GEV, 100 runs": goodness_of_fit}
INTERVALS = {
    f"endpoint, {runs} runs in {dimension} dimensions": partial(endpoint, runs=runs, dimension=dimension)
    for runs, dimension in ((30, 2), (30, 20), (100, 8))
}
