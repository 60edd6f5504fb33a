"""Tests of attainment functions. Their null is one distribution, which unequal spreads and interactions break."""

import numpy as np

import expkit as ek
from expkit.attainment import multistage_test, pairwise_tests, permutation_test
from tests.support.uneven import CONDITIONS, experiment

_FALSE_NULLS = ("unequal spread", "interaction")
_POINTS = 3


def _runs(rng, condition, algorithms=2, instances=1):
    settings = CONDITIONS[condition]
    # One run against ten could never be significant.
    runs = (4, 16, 8) if "runs" in settings else (8, 8, 8)
    return experiment(rng, **{**settings, "instances": instances, "runs": runs[:algorithms]})


def _fronts(rng, condition, **size):
    table = _runs(rng, condition, **size)
    table = table.loc[table.index.repeat(_POINTS)].reset_index(drop=True)
    cost = table.pop("cost")
    place = rng.integers(3, size=len(table)) if condition == "ties" else rng.random(len(table))
    return table.assign(f1=cost + place, f2=cost - place)


def _where_null(test):
    return lambda rng, condition: None if condition in _FALSE_NULLS else bool(test(rng, condition))


def _first_order(rng, condition):
    return permutation_test(_fronts(rng, condition), permutations=999, rng=rng).winners


def _multistage(rng, condition):
    return multistage_test(_fronts(rng, condition), permutations=399, rng=rng).rejected_order


def _pairs(rng, condition):
    tests = pairwise_tests(_fronts(rng, condition, algorithms=3), permutations=599, rng=rng)
    return (tests.to_frame()["significantly ahead"] != "neither").any()


def _unequal_budgets(rng, condition):
    """One search, logged to time 10 and to time 40."""
    runs = _runs(rng, condition)
    traces = runs.loc[runs.index.repeat(40)].reset_index(drop=True)
    noise = rng.normal(size=len(traces))
    traces = traces.assign(
        time=np.tile(np.arange(1, 41), len(runs)),
        best=traces.pop("cost") + (np.round(3 * noise) if condition == "ties" else 3 * noise),
    )
    traces = traces[(traces["algorithm"] == "B") | (traces["time"] <= 10)]
    return permutation_test(ek.traces_to_fronts(traces), permutations=999, rng=rng).winners


TESTS = {
    "permutation test": _where_null(_first_order),
    "orders 1 and 2": _where_null(_multistage),
    "any of 3 pairs": _where_null(_pairs),
    "traces with unequal budgets": _where_null(_unequal_budgets),
}
INTERVALS = {}
