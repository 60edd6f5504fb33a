"""The methods "race" and "iterated", and capping."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st

import expkit as ek
from expkit.tuning import Categorical, Integer, Ordinal, Tuner
from expkit.tuning.racing.elimination_tests import TESTS
from tests.support.tuning_problems import INSTANCES, P5, P10, own_rng, smooth, smooth_regret

METHODS = ["race", "iterated"]


def tune(target=smooth, space=P5, instances=INSTANCES, budget=300, **options):
    return ek.tuning.tune(target, space, instances, budget, **{"method": "iterated", "workers": 0, "rng": 1} | options)


def runtime(c, instance, seed):
    """Least at x = 0, and 150 times as long at x = 1."""
    noise = own_rng({"x": c["x"]}, instance, seed).normal(0, 0.2)
    return min(math.exp(5 * c["x"] + math.sin(instance) + noise), c["cutoff"])


@pytest.mark.parametrize("options", [{}, {"test": "t-holm", "each_test": 3}, {"maximize": True, "first_test": 3}])
def test_a_live_race_equals_its_replay(options):
    result = tune(method="race", candidates=12, **options)
    live, replayed = result.races[0], ek.tuning.race(result.runs, "cost", **options)
    pd.testing.assert_frame_equal(live.steps, replayed.steps)
    pd.testing.assert_frame_equal(live.to_frame(), replayed.to_frame())
    assert live.survivors == tuple(result.to_frame().index)
    assert len(live.eliminations) > 8


def test_all_runs_before_a_test_are_asked_for_at_once():
    tuner = Tuner(P5, INSTANCES, 300, method="race", candidates=20, each_test=2, rng=1)
    assert len(tuner.ask()) == 100
    tuner.tell(np.ones(100))
    assert len(tuner.ask()) == 40
    assert tuner.result.races[0].runs_used == 100


def test_a_race_takes_the_given_configurations_or_a_grid():
    given = tune(lambda c, i, s: c["x"], {"x": (0, 1)}, method="race", initial=[{"x": 0.7}, {"x": 0.2}, {"x": 0.4}])
    assert (given.best, len(given.runs)) == ({"x": 0.2}, 15)
    assert "one candidate is left" in given.stopped
    grid = tune(method="race", design="factorial", candidates=64, budget=64).runs
    assert grid[list(P5.parameters)].nunique().tolist() == [2, 2, 2, 4, 2]
    assert len(grid.drop_duplicates(list(P5.parameters))) == 64
    assert "leaves out levels of 'n' and 'op'" in " ".join(tune(method="race", design="factorial", budget=100).caveats)


@pytest.mark.parametrize("method", METHODS)
def test_too_few_runs_or_instances_for_a_test_still_give_survivors_and_a_reason(method):
    poor = tune(method=method, budget=7)
    assert (len(poor.runs), len(poor.races[0].survivors)) == (6, 2)
    assert "budget" in poor.stopped
    few = tune(method=method, instances=[1, 2], deterministic=True, budget=100)
    assert not few.runs.duplicated(["algorithm", "instance"]).any()
    assert "every instance has been run" in few.races[0].stopped
    assert "No test was made" in few.races[0].caveats[-1]
    assert few.best


@settings(max_examples=40)
@given(
    st.integers(1, 160),
    st.sampled_from([1, 3, 30]),
    st.sampled_from([{"x": (0, 1)}, {"x": Categorical([0.1, 0.5, 0.9]), "n": Integer(1, 3, when="x > 0.3")}]),
    st.sampled_from([0, 0.3]),
    st.sampled_from([{"method": "race"}, {}, {"elitist": False}, {"survivors": 1, "iterations": 3}]),
    st.sampled_from([{}, {"cutoff": 40, "capping": True, "penalty": 10}, {"cutoff": 40, "time_budget": 900}]),
    st.fixed_dictionaries(
        {"test": st.sampled_from(TESTS), "each_test": st.integers(1, 3), "deterministic": st.booleans()}
    ),
)
def test_every_run_belongs_to_a_race_and_none_is_made_twice(budget, instances, space, failing, method, goal, options):
    def target(c, instance, seed):
        if c["x"] > 0.7 and own_rng(c, instance, seed).random() < failing:
            raise ValueError
        return runtime({"cutoff": 1e9} | c, instance, seed)

    result = tune(target, space, range(instances), budget, initial={"x": 0.1}, **method, **goal, **options)
    assert len(result.runs) <= budget
    assert result.runs["cost"].sum() <= goal.get("time_budget", math.inf)
    assert not result.runs.duplicated(["algorithm", "instance", "run"]).any()
    if "time_budget" not in goal:
        assert sum(each.runs_used for each in result.races) == len(result.runs)
        assert result.races[-1].best == result.to_frame().index[0]
    for each in result.races:
        assert each.to_frame().index.is_unique
        assert len(each.survivors) + len(each.eliminations) == each.steps["alive"].iloc[0]


def test_iterating_comes_close_to_the_optimum():
    assert np.median([smooth_regret(tune(smooth, P10, budget=1000, rng=seed).best) for seed in range(5)]) < 0.45


def test_an_elite_stays_until_its_challengers_have_run_on_its_blocks():
    result = tune(budget=600)
    runs, lost = result.runs.astype({"iteration": int}), 0
    assert 590 < len(runs) <= 600
    for iteration, (before, now) in enumerate(itertools.pairwise(result.races), 2):
        known = runs[runs["iteration"] < iteration].groupby("algorithm").size()
        veterans = now.to_frame()["blocks"].filter(known.index)
        assert set(veterans.index) == set(before.survivors[:4])
        assert (veterans > known[veterans.index]).all()
        lost += len(set(veterans.index) - set(now.survivors))
    assert lost


def test_without_elitism_each_race_has_its_own_blocks():
    result = tune(elitist=False, iterations=3, budget=400)
    early = result.runs.astype({"iteration": int}).query("iteration <= 3")
    assert early.groupby("block")["iteration"].nunique().max() == 1
    assert len(result.races) <= 4
    assert result.races[0].best in result.races[1].to_frame().index


def test_a_small_space_is_tried_in_full_and_the_budget_is_not_burnt():
    space = {"size": Ordinal(["s", "m", "l"]), "flag": [False, True]}
    result = tune(lambda c, i, s: "lms".index(c["size"]) + c["flag"], space, budget=5000)
    assert result.best == {"size": "l", "flag": False}
    assert result.runs["algorithm"].nunique() == 6
    assert "no new configuration" in result.stopped
    assert len(result.runs) < 100


def test_the_search_finds_the_small_part_of_a_space_that_works():
    result = tune(lambda c, i, s: c["x"] if c["x"] > 0.9 else 1 / 0, {"x": (0, 1)})
    assert 0.9 < result.best["x"] < 0.91


def test_children_lie_in_a_region_that_leaves_their_parents_out():
    tuner = Tuner(P5, INSTANCES, 400, method="iterated", rng=1)
    old = tuner.run(smooth, 120, workers=0).runs["algorithm"].tolist() + tuner.ask()["algorithm"].tolist()
    tuner.narrow({"a": (4.5, 5), "op": ["A", "D"]})
    runs = tuner.run(smooth, workers=0).runs
    new = runs[~runs["algorithm"].isin(old)]
    assert new["a"].between(4.5, 5, inclusive="neither").all()
    assert set(new["op"]) == {"A", "D"}


def test_a_cut_log_resumes_to_the_same_capped_runs(tmp_path):
    log, options = tmp_path / "log", {"cutoff": 200, "budget": 150}
    whole = tune(runtime, {"x": (0, 1)}, out=log, **options)
    log.write_text("".join(log.read_text().splitlines(keepends=True)[:100]))
    columns = ["algorithm", "instance", "cutoff", "cost"]
    pd.testing.assert_frame_equal(tune(runtime, {"x": (0, 1)}, out=log, **options).runs[columns], whole.runs[columns])


@pytest.mark.parametrize("seed", range(3))
def test_capping_saves_time_and_keeps_the_winner(seed):
    options = {"method": "race", "initial": [{"x": x / 10} for x in range(10, -1, -1)], "cutoff": 500, "rng": seed}
    plain, capped = (tune(runtime, {"x": (0, 1)}, capping=each, **options) for each in (False, True))
    assert plain.best == capped.best == {"x": 0}
    assert capped.runs["cost"].sum() < 0.6 * plain.runs["cost"].sum()


def test_a_capped_run_is_the_last_of_its_configuration_and_never_an_elites():
    result = tune(runtime, {"x": (0, 1)}, budget=None, cutoff=500, time_budget=3000)
    runs = result.runs.sort_values("order")
    cut = runs[(runs["cost"] == runs["cutoff"]) & (runs["cutoff"] < 500)]
    assert len(cut) > 20
    assert set(cut.index) <= set(runs.drop_duplicates("algorithm", keep="last").index)
    reasons = pd.concat([each.eliminations for each in result.races]).set_index("candidate")["reason"]
    assert reasons[cut["algorithm"]].str.startswith("Its run was capped").all()
    assert result.best["x"] < 0.03


def test_a_budget_of_time_without_a_cutoff_is_shared_among_iterations():
    result = tune(lambda *run: {"cost": smooth(*run), "time": 2.0}, budget=None, time_budget=800)
    assert 380 < len(result.runs) <= 400
    assert len(result.races) >= 4


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"capping": True}, "give that limit as cutoff="),
        ({"elitist": "no"}, "True or False"),
        ({"iterations": 0}, "1 or more"),
        ({"method": "race", "design": "initial"}, "two or more"),
        ({"method": "race", "design": "grid"}, "choices are"),
        ({"method": "race", "candidates": 301}, "covers only 300 runs"),
    ],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(ek.InputError, match=message):
        tune(**options)
