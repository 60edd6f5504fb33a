"""Races, cumulative incidence and the bias of racing, against R, a numerical jackknife and simulated truth."""

import json

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import pytest
from hypothesis import given, settings, strategies as st

import expkit as ek
from expkit._core.errors import InputWarning
from expkit.plots.survival import races as plots
from expkit.survival import competing_risks, race, race_bias
from expkit.survival.runtimes import runtimes_of
from tests.support import paths

REFERENCE = paths.REFERENCE / "survival"


def table(times, limit=np.inf):
    """Runs from an array of algorithms by instances by runs."""
    times = np.asarray(times, dtype=float)
    algorithm, instance, run = np.indices(times.shape).reshape(3, -1)
    names = {"algorithm": np.array(list("ABCDEFGHIJ"))[algorithm], "instance": instance.astype(str), "run": run + 1}
    return pd.DataFrame(names | {"time": np.minimum(times, limit).ravel(), "solved": (times <= limit).ravel()})


def linked(instances, runs=1):
    rng = np.random.default_rng(0)
    hardness = rng.normal(size=(instances, 1))
    return table([np.exp(mean + hardness + rng.normal(0, 0.5, (instances, runs))) for mean in (3.4, 3.6)])


def test_incidence_its_error_and_the_naive_curve_match_r():
    expected = json.loads((REFERENCE / "expected.json").read_text())["race"]
    races = pd.read_csv(REFERENCE / "race.csv")
    result = competing_risks(races)
    for k, name in enumerate("12"):
        curve = result.curve(algorithm=name).asof(np.array(expected["time"], dtype=float))
        for column, key in (("incidence", "cuminc"), ("standard_error", "cuminc_se_survfit"), ("naive", "naive_cdf")):
            assert curve[column].tolist() == pytest.approx(expected[key][k], rel=1e-10)
        assert result.incidence(40, algorithm=name) == pytest.approx(expected["cuminc"][k][3])
    gaps = races.assign(winner=races["cause"].replace(0, np.nan)).drop(columns="cause")
    pd.testing.assert_frame_equal(competing_risks(gaps, cause="winner").to_frame(), result.to_frame())
    assert f"1 wins {(races['cause'] == 1).mean():.0%} of 120 races" in result.summary
    assert "too low" in result.caveats[0] and len(result.caveats) == 1


def test_errors_with_shared_instances_are_the_jackknife_over_instances():
    rng = np.random.default_rng(1)
    time, cause, group = rng.integers(0, 9, 60), rng.integers(0, 3, 60), rng.integers(0, 7, 60)

    def estimate(weight):
        left, rows = 1.0, []
        for t in np.unique(time):
            first, second = (weight[(time == t) & (cause == k)].sum() / weight[time >= t].sum() for k in (1, 2))
            rows.append((left * first, first))
            left *= 1 - first - second
        return np.cumsum(rows, axis=0)

    weight = 1 / np.bincount(group)[group]
    slopes = [(estimate(weight * (1 + 1e-7 * (group == g))) - estimate(weight))[:, 0] / 1e-7 for g in range(7)]
    curve = competing_risks(pd.DataFrame({"time": time, "cause": cause, "instance": group})).curve(algorithm="1")
    assert curve[["incidence", "hazard"]].to_numpy() == pytest.approx(estimate(weight))
    assert curve["standard_error"].to_numpy() == pytest.approx(np.linalg.norm(slopes, axis=0), rel=1e-5)


def test_intervals_cover_where_races_share_instances():
    rng, covered = np.random.default_rng(2), []
    for _ in range(200):
        cause = 1 + (rng.random((40, 10)) < rng.random((40, 1))).ravel()
        races = pd.DataFrame({"time": rng.random(400), "cause": cause, "instance": np.arange(400) // 10})
        low, high = competing_risks(races, alpha=0.1).curve(algorithm="1").asof(0.8)[["low", "high"]]
        covered.append(low < 0.4 < high)
    assert 0.84 < np.mean(covered) < 0.95


@settings(max_examples=30)
@given(st.lists(st.integers(0, 6), min_size=18, max_size=18), st.booleans())
def test_survival_and_incidences_add_up_to_one(times, shuffle):
    result = competing_risks(race(table(np.reshape(times, (3, 3, 2)), limit=4), shuffle=shuffle, rng=0))
    curves = [result.curve(algorithm=name) for name in "ABC"]
    assert (result.survival + sum(curve["incidence"] for curve in curves)).to_numpy() == pytest.approx(1)
    for curve in curves:
        assert curve.notna().all(axis=None)
        assert (curve["incidence"] <= curve[["naive", "high"]].min(axis=1) + 1e-12).all()
        assert (curve["low"] <= curve["incidence"]).all()


def test_losers_stop_at_the_winners_time_and_ties_are_shared():
    runs = table([[[1, 5, 20, 20]], [[3, 5, 7, 20]]], limit=10)
    runs["status"] = np.where(runs["solved"], "ok", "timeout")
    raced = race(runs.sample(frac=1, random_state=0))
    assert raced["time"].tolist() == [1, 1, 5, 5, 7, 7, 10, 10] and raced["race"].tolist() == [1, 1, 2, 2, 3, 3, 4, 4]
    assert raced["solved"].tolist() == [True, False, True, True, False, True, False, False]
    assert runtimes_of(raced).time.tolist() == raced["time"].tolist() and runtimes_of(raced).limit == 10
    assert race(runs, cutoff=6)[["time", "cutoff"]].max().tolist() == [6, 6]
    result = competing_risks(raced)
    assert result.to_frame()["wins"].tolist() == [1.5, 1.5] and result.incidence(5, algorithm="B") == 0.125
    assert result.caveats[1:] == ("1 of 4 races ended in a tie; the winners share such a race equally.",)
    whole = competing_risks(runs)
    pd.testing.assert_frame_equal(whole.to_frame(), result.to_frame())
    assert "succeeded after the winner" in whole.caveats[-1]
    with pytest.raises(ek.InputError, match="nothing is known past 10"):
        result.incidence(11, algorithm="A")


def test_a_cutoff_and_an_instance_choose_among_races():
    runs = linked(5, 8)
    expected = competing_risks(race(runs, cutoff=30, instance="3")).to_frame()
    pd.testing.assert_frame_equal(competing_risks(race(runs), cutoff=30, instance="3").to_frame(), expected)
    causes = pd.DataFrame({"time": [1, 2, 9], "cause": list("ABA")})
    assert competing_risks(causes, cutoff=5).to_frame()["wins"].tolist() == [1, 1]


def test_races_may_be_numbered_on_each_instance():
    raced = race(linked(5, 4))
    for other in (raced.assign(race=raced["run"]), raced.drop(columns="race")):
        pd.testing.assert_frame_equal(competing_risks(other).to_frame(), competing_risks(raced).to_frame())


def test_runs_without_a_rival_are_left_out_openly():
    runs = linked(3, 3).query("algorithm == 'A' or instance == '0' or (instance == '1' and run == 2)")
    with pytest.warns(InputWarning, match="5 of 13 runs lack a rival.*'1' and '2'"):
        raced = race(runs)
    assert raced["instance"].tolist() == list("00000011") and raced["run"].tolist()[-2:] == [1, 2]
    assert raced["time"].iloc[-1] == runs.query("instance == '1'").groupby("algorithm")["time"].first().min()
    assert "5 of 13 runs" in race_bias(runs).caveats[0]


def test_shuffling_uses_every_run_once_and_a_seed_repeats_it():
    runs = linked(30, 2)
    raced = race(runs, shuffle=True, rng=3)
    assert len(raced.merge(runs, on=["algorithm", "instance", "run"], validate="1:1")) == 120
    assert (raced.groupby("race")["instance"].nunique() == 2).mean() > 0.8
    pd.testing.assert_frame_equal(raced, race(runs, shuffle=True, rng=3))
    assert "different instances" in competing_risks(raced).caveats[0]


def test_racing_biases_the_curve_and_shuffling_cures_it():
    runs = linked(20_000)
    result = race_bias(runs, rng=1)
    time, *shares = result.to_frame().loc["A"]
    assert time == pytest.approx(np.exp(3.4), rel=0.03) and shares == pytest.approx([0.5, 0.405, 0.5], abs=0.012)
    assert competing_risks(race(runs)).curve(algorithm="A")["naive"].asof(time) == pytest.approx(shares[1])
    worst = result.to_frame().loc["B"]
    assert "curve of B" in result.summary and f"{100 * (worst['raced'] - 0.5):.1f} points" in result.summary


def test_races_are_told_from_independent_runs():
    def verdict(runs, **options):
        return runtimes_of(runs, **options).is_raced

    runs, rng = linked(50, 10), np.random.default_rng(4)
    raced, coarse = race(runs), table(rng.integers(1, 9, (2, 5, 100)))
    killed = raced.assign(status=np.where(raced["solved"], "ok", "killed"))
    assert all(map(verdict, [raced, raced.drop(columns="race"), killed, race(coarse)]))
    assert verdict(raced, algorithms=["B"]) and verdict(raced, cutoff=20)
    stopped = coarse.assign(solved=rng.random(1000) < 0.6)
    assert not any(map(verdict, [runs, stopped, race(runs, shuffle=True, rng=0)])) and not verdict(runs, cutoff=20)


def test_results_without_any_success_are_explained():
    runs = table(np.full((2, 3, 1), 9), limit=5)
    assert "None of 3 races" in competing_risks(runs).summary and "no run was solved" in race_bias(runs).summary


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda runs: race(runs, algorithms=["A"]), "at least two"),
        (lambda runs: race(runs.assign(instance=runs["algorithm"])), "No instance has"),
        (lambda runs: race_bias(race(runs)), "raced already"),
        (lambda runs: race_bias(runs).solved_by(1e9, algorithm="B"), "or less"),
        (lambda runs: competing_risks(runs.assign(race=1)), "two runs in one race"),
        (lambda runs: competing_risks(runs.assign(race=runs.index)), "No two runs"),
        (lambda runs: competing_risks(runs, cause="winner"), "no column 'winner'"),
        (lambda runs: competing_risks(runs, cause="time"), "at most 200"),
        (lambda runs: competing_risks(runs.assign(winner=0), cause="winner"), "no winner"),
    ],
)
def test_bad_input_is_explained(call, message):
    with pytest.raises(ek.InputError, match=message):
        call(linked(50, 3))


def test_figures_are_small_and_bear_zero_times_and_markup():
    runs = linked(3000).replace({"algorithm": {"A": "<b>{A}"}})
    runs.loc[:299, "time"] = 0
    for spec in (plots.cumulative_incidence.spec(competing_risks(runs)), plots.race_bias.spec(race_bias(runs, rng=0))):
        lines = [trace for trace in go.Figure(spec).data if trace.x[0] is not None]
        assert all(line.x.min() > 0 and len(line.x) < 700 and "<b>" not in line.name for line in lines)
        (first,) = (line for line in lines if "{A}" in line.name and line.showlegend is not False)
        assert first.x[1] == first.x[0] and first.y[1] == pytest.approx(0.1)
    assert "type" not in plots.race_bias.spec(race_bias(table(np.zeros((2, 2, 1)))))["layout"]["xaxis"]
