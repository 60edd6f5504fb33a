import numpy as np
import pytest
from pytest import approx
from scipy import stats

from expkit._stats import bootstrap, intervals


def test_the_critical_value_is_scipys():
    df = np.array([1, 2.5, 30, np.inf])
    assert intervals.t_critical(0.1, df) == approx(stats.t.isf(0.05, df))


@pytest.mark.parametrize("unit", [1, 1e-200, 1e200])
def test_welchs_degrees_of_freedom_are_scipys_in_any_unit(unit):
    rng = np.random.default_rng(1)
    x, y = rng.normal(size=7), rng.normal(scale=3, size=12)
    variances = [unit * stats.sem(each) ** 2 for each in (x, y)]
    assert intervals.welch_df(variances, [6, 11]) == approx(stats.ttest_ind(x, y, equal_var=False).df)


def test_welch_falls_back_where_nothing_varies():
    assert intervals.welch_df(np.array([[0, 1], [0, 0]]), [3, 4], otherwise=7) == approx([7, 3])


@pytest.mark.parametrize("wins", [0, 3, 10])
def test_wilsons_interval_is_scipys(wins):
    assert intervals.wilson(wins / 10, 10, 0.1) == approx(stats.binomtest(wins, 10).proportion_ci(0.9, "wilson"))


def test_the_interval_of_a_mean_is_students_but_for_the_long_tail():
    values = np.random.default_rng(1).exponential(size=30)
    error, below, above = intervals.mean_reach((values - values.mean()) / 30, 0.05)
    assert error == approx(stats.sem(values))
    assert values.mean() - below == approx(stats.ttest_1samp(values, 0).confidence_interval().low)
    assert above > below


def test_only_clear_skewness_counts():
    rng = np.random.default_rng(1)
    values = rng.exponential(size=200)
    assert intervals.clear_skewness(values) == approx(stats.skew(values))
    assert intervals.clear_skewness(rng.normal(size=200)) == 0


def test_counts_are_those_of_the_drawn_units_in_any_batches(monkeypatch):
    monkeypatch.setattr(bootstrap, "MOST_DRAWS_AT_ONCE", 24)
    counts = np.vstack(list(bootstrap.resample_counts(6, 10, np.random.default_rng(1))))
    drawn = np.random.default_rng(1).integers(6, size=(10, 6))
    np.testing.assert_array_equal(counts, [np.bincount(row, minlength=6) for row in drawn])


def test_the_percentile_interval_is_scipys():
    values = np.random.default_rng(1).normal(size=(3, 20))
    found = stats.bootstrap([values], np.mean, n_resamples=200, axis=1, method="percentile", rng=1)
    expected = np.array(found.confidence_interval)
    assert bootstrap.percentile_interval(found.bootstrap_distribution.T, 0.05) == approx(expected)
