"""Extreme values with few, failed, stopped and rounded runs."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import expkit as ek
from expkit._core.errors import Question
from expkit.extremes import endpoint, gev, gev_fit
from tests.benchmarks.extremes import coverage, searches
from tests.support import uneven
from tests.support.comparing import said


def told(runs, algorithm="A", instance="i0"):
    fits = (fit(runs, "cost", algorithm=algorithm, instance=instance) for fit in (endpoint, gev))
    return [(said(fit), fit.to_frame().to_dict()) for fit in fits]


@pytest.mark.parametrize(("runs", "dimension"), [(30, 2), (30, 8), (30, 20), (100, 20)])
def test_the_interval_of_few_runs_covers(runs, dimension):
    assert coverage(dimension, runs, 200)[0] >= 0.93


def test_the_interval_is_open_where_a_tail_without_an_end_would_fit():
    rng = np.random.default_rng(1)
    fits = [endpoint(-rng.exponential(size=50)) for _ in range(100)]
    assert np.mean([fit.interval[0] == -math.inf for fit in fits]) >= 0.9
    assert "interval has no end" in next(fit for fit in fits if fit.estimate > -math.inf).summary
    assert coverage(2, 100, 100)[1] < 0.15


@pytest.mark.parametrize("seed", range(3))
def test_what_must_change_no_fit(seed):
    rng = np.random.default_rng(seed)
    runs = uneven.experiment(rng, instances=2, runs=(60, 15), skewed=True, failures=0.3)
    expected = told(runs)
    for changed in (
        uneven.with_other_failed_values(runs, rng),
        uneven.with_synonyms(runs, rng),
        uneven.with_third(runs, rng),
        uneven.with_lone_instance(runs),
        uneven.shuffled(runs, rng),
    ):
        assert told(changed) == expected
    other, back = uneven.renamed(uneven.negated(runs))
    new = {old: name for name, old in back.items()}
    low, high = endpoint(other, "cost", algorithm=new["A"], instance=new["i0"]).interval
    assert (-high, -low) == endpoint(runs, algorithm="A", instance="i0").interval


def test_incumbents_count_and_placeholders_do_not():
    values = searches(2, 80, np.random.default_rng(1))
    runs = pd.DataFrame({"algorithm": "A", "instance": "i0", "run": range(80), "cost": values, "status": "ok"})
    assert told(runs.assign(status="TIME_LIMIT")) == told(runs)
    stopped = runs.assign(status=["timeout"] * 20 + ["ok"] * 60, cost=np.r_[np.zeros(20), values[20:]])
    assert endpoint(stopped).best == values[20:].min() and "20 of 80 runs failed" in said(endpoint(stopped))
    with pytest.raises(Question, match="stalled"):
        endpoint(runs.assign(status=["stalled", "ok"] * 40))


def test_many_failures_do_not_make_all_valid_runs_the_tail():
    assert endpoint([*np.random.default_rng(1).random(40), *[np.inf] * 260]).tail == 20


def test_a_name_that_says_gain_is_maximised():
    values = pd.Series(np.random.default_rng(1).random(50), name="accuracy")
    assert endpoint(values).best == values.max() and "accuracy maximised" in endpoint(values).summary
    runs = values.to_frame().assign(algorithm="A", instance="i", run=range(50))
    assert ek.widgets.extremes(runs).result.best == values.max()


def test_rounding_is_no_departure_from_the_fit_but_a_second_basin_is():
    rng = np.random.default_rng(1)
    tests = [gev(np.round(5 * rng.weibull(1, 100))).goodness_of_fit(resamples=4, rng=rng) for _ in range(20)]
    assert np.mean([test.pvalue for test in tests]) == pytest.approx(0.6, abs=0.15)
    assert "rounded to steps of 1" in said(tests[0])
    mixed = np.round(np.r_[rng.normal(50, 5, 100), rng.normal(70, 2, 60)])
    assert gev(mixed).goodness_of_fit(resamples=19, rng=1).pvalue == 0.05


def test_finely_rounded_values_get_the_statistic_of_scipy():
    values = np.sort(np.round(np.random.default_rng(1).weibull(3, 300), 3))
    fit = gev(values)
    known = {"c": fit.weibull_shape, "loc": fit.endpoint, "scale": fit.weibull_scale}
    expected = stats.goodness_of_fit(stats.weibull_min, values, known_params=known, n_mc_samples=1).statistic
    found = gev_fit.rounded_statistics(values, 0.001, fit._fit, 1, np.random.default_rng(1))[0]
    assert found == pytest.approx(expected, rel=0.02) and not gev_fit.has_ties(values)
