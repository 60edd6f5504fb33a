"""The importance of parameters, against functions whose shares of the variance are known."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st
from pytest import approx

import expkit as ek
from expkit.tuning import importance
from expkit.tuning.analysis.importance import switched, switches_of
from tests.support.tuning_problems import INSTANCES, P5, P10, smooth, smooth_regret, timed


def uniform(size, names="abc", seed=1):
    return pd.DataFrame(np.random.default_rng(seed).random((size, len(names))), columns=list(names))


def true_totals(space, cost, size=3000):
    """Jansen's estimator on the function itself, in which an inactive parameter has no effect."""
    rng = np.random.default_rng(1)

    def column(parameter):
        if hasattr(parameter, "levels"):
            return rng.choice(parameter.levels, size)
        if parameter.log:
            return np.exp(rng.uniform(np.log(parameter.low), np.log(parameter.high), size))
        return rng.uniform(parameter.low, parameter.high, size)

    def values(columns):
        return np.array([cost(dict(zip(columns, row, strict=True))) for row in zip(*columns.values(), strict=True)])

    first, second = ({name: column(each) for name, each in space.parameters.items()} for _ in range(2))
    base = values(first)
    return {name: np.mean((values(first | {name: second[name]}) - base) ** 2) / 2 / base.var() for name in first}


def test_the_terms_of_a_sum_have_their_shares_of_the_variance():
    runs = uniform(60, "abcz")
    found = importance(runs.assign(cost=3 * runs.a + 2 * runs.b + runs.c - 3))
    for column in ("alone", "total"):
        assert found.to_frame()[column].to_dict() == approx({"a": 9 / 14, "b": 4 / 14, "c": 1 / 14, "z": 0}, abs=0.02)
    assert found.r_squared > 0.99 and found.summary.endswith("under 2% to z.")


def test_ishigami_s_third_parameter_acts_only_with_the_first():
    x = (uniform(200) * 2 - 1) * np.pi
    found = importance(x.assign(cost=np.sin(x.a) * (1 + 0.1 * x.c**4) + 7 * np.sin(x.b) ** 2)).to_frame()
    assert found["alone"].to_dict() == approx({"a": 0.314, "b": 0.442, "c": 0}, abs=0.05)
    assert found["total"].to_dict() == approx({"a": 0.558, "b": 0.442, "c": 0.244}, abs=0.06)


def test_a_tuner_s_clustered_runs_give_the_shares_of_the_whole_space():
    tuning = ek.tuning.tune(smooth, P10, INSTANCES, 800, method="iterated", workers=0, rng=1, progress=False)
    totals = importance(tuning).to_frame()["total"]
    truth = true_totals(P10, lambda c: np.log(2 + smooth_regret(c)))
    assert totals.to_dict() == approx(truth, abs=0.07)
    assert totals["z"] < 0.01
    assert totals["ls"] > 0.04  # Nearly all of it by switching `depth` on.


def test_capped_runs_do_not_drown_the_effects():
    options = {"method": "iterated", "cutoff": 60, "workers": 0, "rng": 1, "progress": False}
    found = importance(ek.tuning.tune(timed, P5, INSTANCES, 500, **options))
    assert found.r_squared > 0.6 and list(found.to_frame().index[:2]) == ["a", "b"]
    assert any(text.startswith("Capped runs") for text in found.caveats)


def test_a_parameter_that_only_marks_the_hard_instances_gets_no_credit():
    configurations = uniform(60, "az").assign(algorithm=[f"c{each}" for each in range(60)])
    runs = configurations.merge(pd.DataFrame({"instance": range(10)}), how="cross")
    runs = runs[(runs["instance"] - 9 * runs["z"]).abs() < 2]
    noise = np.random.default_rng(2).lognormal(0, 0.05, len(runs))
    totals = importance(runs.assign(cost=2.0 ** runs["instance"] * (1 + runs["a"]) * noise)).to_frame()["total"]
    assert totals["a"] > 0.9 and totals["z"] < 0.1


def test_noise_and_constants_are_called_so():
    runs = uniform(40).assign(fixed=3)
    found = importance(runs.assign(cost=np.random.default_rng(5).normal(size=40)))
    assert "do not predict" in found.summary and "unknown importance: fixed" in found.caveats[-1]
    assert "no parameter matters" in importance(runs.assign(cost=1.0)).summary


@settings(max_examples=4)
@given(st.integers(0, 99), st.floats(0.01, 100))
def test_shares_are_ordered_and_ignore_the_unit_and_the_direction(seed, unit):
    runs = uniform(20, seed=seed)
    cost = 1 + runs.a * runs.b + runs.c**2
    plain = importance(runs.assign(cost=cost)).to_frame()
    turned = importance(runs.assign(cost=-unit * cost), maximize=True).to_frame()
    assert plain["alone"].between(0, plain["total"]).all() and plain["total"].max() <= 1
    assert turned["total"].to_dict() == approx(plain["total"].to_dict(), abs=0.01)


def test_switches_are_told_from_the_gaps():
    places = uniform(200, "abcde").to_numpy(copy=True)
    places[:, 1] = np.floor(places[:, 1] * 3) / 3
    whole = places.copy()
    places[places[:, 0] < 0.3, 1] = np.nan
    places[~(places[:, 1] == 1 / 3), 2] = np.nan
    gaps = np.isnan(places)
    places[::7, 4] = np.nan  # For no reason.
    found = switches_of(places, [True, False, True, True, True])
    assert [(each.parent, each.child) for each in found] == [(0, 1), (1, 2)]
    assert (np.isnan(switched(whole, found)) == gaps).all()


@pytest.mark.parametrize(
    ("size", "options", "message"),
    [
        (5, {}, "8 configurations or more, not 5"),
        (20, {"parameters": ["q"]}, "no parameter 'q'"),
        (20, {"value": "q"}, "no measure 'q'"),
        (20, {"log": ["b"]}, "cannot be logarithmic"),
    ],
)
def test_what_cannot_be_answered_is_refused(size, options, message):
    runs = uniform(size) - 0.5
    with pytest.raises(ek.InputError, match=message):
        importance(runs.assign(cost=runs.a), **options)
