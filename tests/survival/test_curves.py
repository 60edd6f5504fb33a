import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st
from scipy import stats

import expkit as ek
from expkit.survival import kaplan_meier
from expkit.survival.runtimes import runtimes_of
from tests.support import paths

REFERENCE = paths.REFERENCE / "survival"
EXPECTED = json.loads((REFERENCE / "expected.json").read_text())
RUNS = pd.read_csv(REFERENCE / "runs.csv")
SAMPLES = st.lists(st.tuples(st.integers(0, 12), st.booleans()), min_size=1, max_size=25)


def table(time, solved, **columns):
    return pd.DataFrame({"algorithm": "a", "instance": "i", "time": time, "solved": solved} | columns)


def close(found, expected):
    np.testing.assert_allclose(np.asarray(found, dtype=float), np.array(expected, dtype=float), rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("name", ["tiny", "A", "B", "C"])
def test_curves_quantiles_and_means_match_r(name):
    runs = pd.read_csv(REFERENCE / "tiny.csv") if name == "tiny" else RUNS[RUNS["algorithm"] == name]
    expected = EXPECTED["km_tiny"] if name == "tiny" else EXPECTED["km"][name]
    curves = kaplan_meier(runs, band="log-log")
    curve, plain = curves.curve().reset_index(), kaplan_meier(runs, band="plain").curve()
    columns = {"time": "time", "at risk": "n_risk", "events": "n_event", "survival": "surv", "standard_error": "se"}
    columns |= {"low": "loglog_lower", "high": "loglog_upper", "hazard": "nelson_aalen"}
    for ours, theirs in columns.items():
        close(curve[ours], expected[theirs])
    close(plain[["low", "high"]].T, [expected["plain_lower"], expected["plain_upper"]])
    errors = np.log(curve["hazard high"] / curve["hazard"]) * curve["hazard"] / stats.norm.isf(0.025)
    close(errors, expected["nelson_aalen_se"])
    quantiles = pd.concat([curves.quantile(share) for share in expected["probs"]]).replace(np.inf, np.nan)
    close(quantiles.T, [expected[key] for key in ("quantile_first_time", "quantile_lower", "quantile_upper")])
    mean = curves.restricted_mean(expected["tau"]).iloc[0]
    close(mean[["mean", "standard_error"]], [expected["rmean"], expected["rmean_se"]])


def test_the_standard_error_is_that_of_the_mean_not_the_spread_of_the_runs():
    curves = kaplan_meier(table([1, 2, 3, 4, 5, 5], [1, 1, 1, 1, 0, 0]))
    mean = curves.restricted_mean(5).loc["a"]
    assert (round(mean["mean"], 3), round(mean["standard_error"], 3)) == (3.333, 0.609)
    assert curves.quantile().loc["a", "time"] == 3
    assert any("first time" in caveat for caveat in curves.caveats)


def test_a_median_that_is_not_reached_is_said_and_the_curve_ends_at_the_cutoff():
    curves = kaplan_meier(table([2, 9, 9], [True, False, False]))
    assert "not reached by the cutoff" in curves.summary
    assert "not reached" in curves._repr_html_()
    assert curves.solved_by(t=9) == pytest.approx(1 / 3)
    for ask in (curves.solved_by, curves.restricted_mean):
        with pytest.raises(ek.InputError, match="nothing is known past 9"):
            ask(20)
    assert max(max(trace.x) for trace in ek.plots.survival_curves(curves).data) == 9
    assert kaplan_meier(table([2, 9], True)).solved_by([1, 2, 100]).tolist() == [0, 0.5, 1]


def test_each_instance_counts_once_however_many_runs_it_has():
    curves = kaplan_meier(table([*range(1, 11), 60], [True] * 10 + [False], instance=["x"] * 10 + ["y"]))
    assert curves.solved_by(60) == pytest.approx(0.5)
    assert "each counting equally" in curves.summary


def test_the_same_runs_give_the_same_bands_under_any_name_and_order():
    first = RUNS[RUNS["algorithm"] == "A"]
    curves = kaplan_meier(pd.concat([first, first.assign(algorithm="twin").sample(frac=1, random_state=1)]))
    assert curves.band == "instances"
    pd.testing.assert_frame_equal(curves.curve("A"), curves.curve("twin"))
    pd.testing.assert_frame_equal(kaplan_meier(RUNS, rng=3).curve("B"), kaplan_meier(RUNS[::-1], rng=3).curve("B"))


def test_the_pooled_ert_is_all_time_over_the_successes():
    assert kaplan_meier(RUNS).to_frame().loc["A", "ERT"] == pytest.approx(2680 / 56)


@settings(max_examples=40)
@given(SAMPLES)
def test_the_estimate_is_scipys(sample):
    time, solved = map(np.array, zip(*sample, strict=True))
    time = np.where(solved, time, time + 1)  # A limit is above 0.
    theirs = stats.ecdf(stats.CensoredData.right_censored(time, ~solved)).sf
    curves = kaplan_meier(table(time, solved, cutoff=np.where(solved, 13, time)))
    close(curves.curve()["survival"], theirs.probabilities)
    assert "nan" not in (repr(curves) + curves._repr_html_()).lower()


@settings(max_examples=30)
@given(SAMPLES, st.integers(1, 12))
def test_under_one_limit_the_restricted_mean_is_the_mean_of_the_cut_times(sample, cutoff):
    time = np.array([each for each, _ in sample])
    mean = kaplan_meier(table(time, True), cutoff=cutoff).restricted_mean(cutoff).iloc[0]
    cut = np.minimum(time, cutoff)
    close(mean[["mean", "standard_error"]], [cut.mean(), cut.std() / np.sqrt(len(cut))])


def test_errors_over_instances_are_those_of_the_instances_means():
    runs = RUNS[(RUNS["algorithm"] == "B") & (RUNS["run"] <= RUNS["size"] * 3)]
    means = runs["time"].clip(upper=50).groupby(runs["instance"]).mean()
    found = kaplan_meier(runs).restricted_mean(50).iloc[0]
    close(found[["mean", "instance error"]], [means.mean(), means.sem()])
    low, high = stats.ttest_1samp(means, 0).confidence_interval()
    # The t interval, widened on the side of the longer tail.
    assert stats.skew(means) < 0 and found["low"] < low
    close(found["high"], min(high, 50))
    shares = (runs["time"] <= 25).groupby(runs["instance"]).mean()
    curve = kaplan_meier(runs, rng=1).curve()
    assert curve.loc[:25, "standard_error"].iloc[-1] == pytest.approx(shares.sem(), rel=0.07)


def test_bands_over_instances_cover_where_those_of_independent_runs_do_not():
    rng, hits = np.random.default_rng(1), {"instances": 0, "log-log": 0}
    for trial in range(150):
        time = np.exp(rng.normal(size=(15, 1)) + 0.4 * rng.normal(size=(15, 12))).ravel()
        limit = rng.exponential(6, len(time))
        runs = table(np.minimum(time, limit), time <= limit, instance=np.repeat(np.arange(15), 12))
        for band in list(hits)[: 1 + (trial < 40)]:
            low, high = kaplan_meier(runs, band=band, rng=rng).curve().loc[:1.0, ["low", "high"]].iloc[-1]
            hits[band] += low <= 0.5 <= high
    assert 0.91 <= hits["instances"] / 150 <= 0.995
    assert hits["log-log"] / 40 < 0.7


def test_the_simultaneous_band_holds_the_whole_curve():
    rng, hits = np.random.default_rng(2), {"simultaneous": 0, "log-log": 0}
    for trial in range(200):
        runs = table(rng.exponential(size=100), True)
        for band in list(hits)[: 1 + (trial < 60)]:
            curve = kaplan_meier(runs, cutoff=2.5, band=band).curve().loc[0.1:]
            hits[band] += pd.Series(np.exp(-curve.index), curve.index).between(curve["low"], curve["high"]).all()
    assert hits["simultaneous"] / 200 >= 0.92
    assert hits["log-log"] / 60 < 0.8


def test_a_crash_is_unsolved_up_to_the_limit_not_an_early_stop():
    runs = table([1, 0.1, 0.2, 8, 9.99], [1, 0, 0, 1, 0], status=["ok", "memout", "Error", "ok", "TIMEOUT"], cutoff=10)
    curves = kaplan_meier(runs)
    assert curves.solved_by(10) == pytest.approx(2 / 5)
    assert "2 of 5 runs crashed" in curves.caveats[0]
    unmarked = kaplan_meier(runs.drop(columns="status"))
    assert unmarked.solved_by(10) == pytest.approx(2 / 5)
    assert "2 of 5 runs crashed, gave up" in unmarked.caveats[0]
    sample = kaplan_meier(runs.drop(columns=["status", "cutoff"]))
    assert sample.solved_by(9) == pytest.approx(2 / 3)
    assert "2 of 5 runs stopped unsolved early" in sample.caveats[0]


def test_penalised_and_late_times_are_brought_back_to_the_stated_limit():
    curves = kaplan_meier(table([1, 100, 12, np.nan], [1, 0, 1, 0], cutoff=10))
    assert curves.restricted_mean().loc["a", "mean"] == pytest.approx(31 / 4)
    assert "1 of 4 runs finished after the limit" in curves.caveats[0]
    unmarked = pd.DataFrame({"time": [1, 20, 20, 5]})
    assert kaplan_meier(unmarked, cutoff=10).restricted_mean(10)["mean"].item() == pytest.approx(26 / 4)


@pytest.mark.parametrize(
    ("runs", "words"),
    [(table([5, 5], False), "No run was solved"), (table([0, 0, 3], True), "is 0, below the clock's resolution")],
)
def test_no_success_and_zero_times_are_explained_and_drawn(runs, words):
    curves = kaplan_meier(runs)
    assert words in repr(curves)
    for figure in (ek.plots.survival_curves(curves), ek.plots.survival_curves(curves, show="hazard")):
        assert all(np.isfinite(trace.y).all() and (np.array(trace.x) > 0).all() for trace in figure.data)
    assert np.isfinite(ek.plots.cactus(curves).layout.yaxis.range).all()


@pytest.mark.parametrize(
    ("runs", "options", "words"),
    [
        (table([1, 2], True).drop(columns="solved"), {}, "no column 'solved'"),
        (table([1, -2], True), {}, "Row 1: the time is -2"),
        (table([1, np.nan], True), {}, "Row 1: the time is nan"),
        (table([1, 2], ["yes", "no"]), {}, "'solved' is yes"),
        (table([1, 2], [1, np.nan]), {}, "'solved' is nan"),
        (table(["1", "TO"], True), {}, "numeric column 'time'"),
        (table([1, 2], True, algorithm=["a", None]), {}, "Row 1 has no algorithm"),
        (table([1, 2], True, cutoff="1 h"), {}, "'cutoff' holds text"),
        (table([1, 2], True).set_index("algorithm"), {}, "reset_index"),
        (table([1, 2], True), {"algorithms": []}, "algorithms= is empty"),
        (table([1, 2], True), {"cutoff": 0}, "cutoff= is 0"),
        (table([1, 2], True), {"instance": "x"}, "no instance 'x'"),
        (table([1, 2], True), {"band": "instances"}, "only one"),
        (pd.DataFrame({"time": [1], "best": [2]}), {}, "time_to_target"),
    ],
)
def test_bad_input_names_the_cause(runs, options, words):
    with pytest.raises(ek.InputError, match=words):
        kaplan_meier(runs, **options)


def test_algorithms_under_another_column_name_are_not_pooled_silently():
    runs = table([1, 2], True, algorithm=["a", "b"]).rename(columns={"algorithm": "solver"})
    assert "differ in 'solver' are pooled" in kaplan_meier(runs).caveats[0]


@given(st.lists(st.sampled_from([-0.0, 0, 1, 1 + 2**-52, 1 + 2**-51, 1 - 2**-53, 7e300]), min_size=1, max_size=9))
def test_times_that_differ_in_their_last_bits_are_in_order(time):
    assert runtimes_of(table(time, True)).row.tolist() == np.argsort(time, kind="stable").tolist()


def test_a_call_that_needs_one_algorithm_lists_the_choices():
    with pytest.raises(ek.InputError, match="'A', 'B' and 'C'"):
        kaplan_meier(RUNS).solved_by(10)


def test_the_cactus_has_the_sorted_times_and_the_virtual_best():
    runs = table([1, 9, 4, 3, 2, 9], [1, 0, 1, 1, 1, 0], algorithm=list("aaabbb"), instance=list("xyzxyz"))
    lines = {trace.name: (list(trace.x), list(trace.y)) for trace in ek.plots.cactus(kaplan_meier(runs)).data}
    assert lines["a"] == ([1, 2], [1, 4])
    assert lines["virtual best"] == ([1, 2, 3], [1, 2, 4])
    assert lines["cutoff, 9"][1] == [9, 9]
    added = ek.plots.cactus(kaplan_meier(runs), cumulative=True)
    assert list(added.data[-1].y) == [1, 3, 7]
    assert added.layout.yaxis.title.text == "cumulative time"


@pytest.mark.parametrize("log", [True, False])
def test_a_figure_of_many_runs_is_small_and_within_a_pixel_of_the_curve(log):
    time = np.random.default_rng(3).lognormal(0, 1.5, 100_000)
    curves = kaplan_meier(table(time, True), cutoff=50)
    figure = ek.plots.survival_curves(curves, log_time=log)
    line = next(trace for trace in figure.data if trace.line.shape == "hv")
    assert len(figure.to_json()) < 100_000
    drawn = np.array(line.y)[np.searchsorted(line.x, time[time < 50], side="right") - 1]
    assert abs(drawn - curves.solved_by(time[time < 50])).max() < 0.005
