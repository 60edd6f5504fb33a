"""What every tuning method relies on: the budget, failures, the log, ask/tell and held-out runs."""

import math
import sys
from functools import partial
from itertools import cycle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st
from scipy import stats

import expkit as ek
from expkit.tuning import methods, tuners as stepwise
from tests.support.tuning_problems import INSTANCES, P10, smooth

METHODS = list(methods.METHODS)
LINE = {"x": (0, 1)}


def endless(trials, size=4):
    """Random search on three blocks, which never looks at the budget."""
    while True:
        new = [*trials.initial, *trials.add(trials.cube.uniform(size, trials.rng))]
        yield from trials.run((each, block) for block in range(3) for each in new)
        rivals = [*trials.elites, *new]
        trials.elites = [rivals[trials.matrix(rivals, range(3)).mean(axis=0).argmin()]]
        trials.iteration += 1


@pytest.fixture(autouse=True, scope="module")
def _method():
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(methods.METHODS, "endless", endless)
        yield


def tune(target=smooth, space=P10, instances=INSTANCES, budget=60, **options):
    return ek.tuning.tune(target, space, instances, budget, **{"method": "endless", "workers": 0, "rng": 1} | options)


def made(runs):
    return runs.sort_values("order")[["algorithm", "instance", "run", "seed", "cost"]].reset_index(drop=True)


@settings(max_examples=12)
@given(st.integers(1, 50), st.integers(1, 6))
def test_a_method_cannot_overspend(budget, size):
    calls = []
    result = tune(lambda *run: calls.append(run) or smooth(*run), budget=budget, size=size)
    assert len(calls) == len(result.runs) == budget
    assert f"budget of {budget} run" in result.stopped
    assert result.best in [call[0] for call in calls]


@pytest.mark.parametrize("maximize", [False, True])
def test_the_winner_has_the_best_mean_and_the_log_knows_it(maximize, tmp_path):
    result = tune(maximize=maximize, out=tmp_path / "log")
    means = result.runs.groupby("algorithm")["cost"].mean()
    winner = means.idxmax() if maximize else means.idxmin()
    assert result.to_frame()["mean"].to_dict() == pytest.approx({winner: means[winner]})
    logged = ek.read_runs(tmp_path / "log").sort_values("order")
    assert logged["incumbent"].iloc[-1] == winner
    assert ("maximize_cost" in logged) == maximize
    assert logged["iteration"].tolist() == np.repeat([1, 2, 3, 4, 5], 12).tolist()
    assert logged.groupby("block")["seed"].nunique().tolist() == [1, 1, 1]


def test_a_cut_log_resumes_to_the_same_runs_and_refuses_other_settings(tmp_path):
    log = tmp_path / "log"
    whole = tune(out=log)
    log.write_text("".join(log.read_text().splitlines(keepends=True)[:30]))
    assert len(ek.read_runs(log)) < 30
    pd.testing.assert_frame_equal(made(tune(out=log, rng=None).runs), made(whole.runs))
    before = log.read_bytes()
    with pytest.raises(ek.InputError, match="its budget is 60, not 70"):
        tune(out=log, budget=70)
    with pytest.raises(ek.InputError, match="it is a tuner's"):
        ek.experiment.run(smooth, {"one": {}}, out=log, workers=0)
    assert log.read_bytes() == before


def test_failed_runs_lose_and_a_broken_target_stops_early():
    result = tune(lambda c, i, s: c["x"] if c["x"] > 0.5 else 1 / 0, {"x": (0, 1)})
    assert result.best["x"] == result.runs["cost"].min() > 0.5
    assert "ZeroDivisionError" in " ".join(result.caveats)
    with pytest.warns(RuntimeWarning, match="Every run failed"):
        broken = tune(lambda c, i, s: 1 / 0, budget=1000, size=200)
    assert (broken.best, len(broken.runs)) == ({}, 100)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("budget", [1, 5, 30])
def test_every_method_keeps_a_small_budget_on_one_instance_and_maximises(method, budget):
    result = tune(lambda c, i, s: {"gain": c["x"]}, LINE, None, budget, method=method, maximize=True)
    assert 0 < len(result.runs) <= budget
    assert result.value == "gain"
    assert result.best["x"] >= result.runs["gain"].median()


@pytest.mark.parametrize("method", METHODS)
def test_every_method_survives_costs_that_are_no_numbers(method):
    marks = cycle([math.inf, math.nan, -math.inf, None, {"cost": math.nan}, sys.float_info.max])
    result = tune(lambda c, i, s: c["x"] if c["x"] > 0.5 else next(marks), LINE, budget=40, method=method)
    assert result.best["x"] > 0.5
    assert f"{(result.runs['x'] <= 0.5).sum()} of {len(result.runs)} runs failed" in " ".join(result.caveats)
    with pytest.warns(RuntimeWarning, match="Every run failed"):
        assert "gave a cost" in tune(lambda c, i, s: math.inf, LINE, budget=20, method=method).stopped


@pytest.mark.parametrize("method", METHODS)
def test_every_method_resumes_to_the_same_runs(method, tmp_path):
    log = tmp_path / "log"
    again = partial(tune, lambda c, i, s: c["x"] + s % 7 / 20, LINE, budget=40, method=method, out=log)
    whole = again()
    log.write_bytes(log.read_bytes()[: log.stat().st_size * 2 // 3])
    resumed = again()
    pd.testing.assert_frame_equal(made(resumed.runs), made(whole.runs))
    assert resumed.best == whole.best


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"method": "iterated", "alpha": 5}, "alpha"),
        ({"method": "spo", "variant": "9"}, "variant"),
        ({"space": {"x": [1]}}, "nothing to tune"),
        ({"space": ek.tuning.Space(LINE, forbidden="x >= 0")}, "nearly all are forbidden"),
    ],
)
def test_a_bad_call_leaves_no_log(wrong, message, tmp_path):
    with pytest.raises(ek.InputError, match=message):
        tune(out=tmp_path / "log", **wrong)
    assert not list(tmp_path.iterdir())


def test_a_log_outlasts_a_missing_value_but_keeps_to_the_one_it_was_tuned_for(tmp_path):
    def target(c, i, s):
        return {"low": c["x"], "high": -c["x"]}

    log = tmp_path / "log"
    with pytest.raises(ek.InputError, match="Name the one to tune"):
        tune(target, LINE, out=log)
    assert len(ek.read_runs(log)) == 1
    assert tune(target, LINE, out=log, value="low").best == tune(target, LINE, value="low").best
    with pytest.raises(ek.InputError, match="its value is 'low', not 'high'"):
        tune(target, LINE, out=log, value="high")


def test_time_past_the_cutoff_is_counted_and_a_winner_that_never_finishes_is_named():
    result = tune(lambda c, i, s: {"time": 3.0}, LINE, budget=None, cutoff=1, time_budget=100)
    assert result.runs["time"].sum() < 120
    assert "ran past its cutoff" in result.caveats[1]
    assert "Raise the cutoff" in result.caveats[2]


def test_a_budget_of_time_without_a_cutoff_is_not_planned_as_a_million_runs():
    result = tune(lambda c, i, s: {"cost": c["x"], "time": 1}, LINE, budget=None, time_budget=60, method="guided")
    assert len(result.runs) <= 60
    assert result.runs["iteration"].max() > 1


def test_a_long_cutoff_leaves_time_for_the_final_race():
    def target(c, i, s):
        return 1 + c["x"] / 100 + (s + int(1e4 * c["x"])) % 7 / 10

    result = tune(target, LINE, budget=None, cutoff=100, time_budget=300, method="iterated", capping=False)
    assert result.runs["cost"].sum() <= 300
    assert "does not cover another race" in result.stopped


def test_workers_and_an_interrupt_change_no_run(tmp_path):
    def target(c, i, s):
        if c["x"] == last and not (tmp_path / "pressed").exists():
            (tmp_path / "pressed").touch()
            raise KeyboardInterrupt
        return c["x"] + s % 7 / 20

    last = None
    again = partial(tune, target, LINE, method="iterated", held_out=3)
    whole = again()
    last = whole.runs["x"].unique()[-1].item()
    with pytest.raises(KeyboardInterrupt):
        again(out=tmp_path / "log")
    resumed = again(out=tmp_path / "log", workers=2)
    pd.testing.assert_frame_equal(made(resumed.runs), made(whole.runs))
    assert resumed.held_out.interval == whole.held_out.interval


def test_a_deterministic_race_on_few_instances_takes_more_candidates():
    assert len(tune(instances=[1, 2], method="race", deterministic=True).races[0].to_frame()) == 30


def test_a_parameter_may_have_the_name_of_a_column():
    space = {"algorithm": ["as", "acs"], "time": (1, 2)}
    result = tune(lambda c, i, s: {"cost": c["time"] + (c["algorithm"] == "as"), "time": 7}, space)
    assert result.best["algorithm"] == "acs"
    assert set(result.runs["algorithm_parameter"]) == {"as", "acs"}
    assert set(result.runs["time"]) == {7}


def test_a_budget_of_time_holds():
    result = tune(lambda c, i, s: min(20 * c["x"], c["cutoff"]), {"x": (0, 1)}, budget=None, cutoff=10, time_budget=200)
    assert 190 < result.runs["cost"].sum() <= 200
    assert "time budget" in result.stopped


def test_held_out_runs_give_a_t_interval():
    held_out = tune(held_out=range(101, 121)).held_out
    costs = held_out.runs["cost"]
    assert set(held_out.runs["instance"]) == set(map(str, range(101, 121)))
    assert held_out.interval == pytest.approx(tuple(stats.ttest_1samp(costs, 0).confidence_interval()))
    with pytest.raises(ek.InputError, match="on which the tuner trains"):
        tune(held_out=[1, 200])


def test_ask_and_tell_make_the_runs_of_tune():
    tuner = stepwise.Tuner(P10, INSTANCES, 60, method="endless", rng=1)
    while not tuner.done:
        rows = tuner.ask().to_dict("records")
        values = [{name: row[name] for name in P10.parameters if pd.notna(row[name])} for row in rows]
        tuner.tell([smooth(each, int(row["instance"]), row["seed"]) for each, row in zip(values, rows, strict=True)])
    pd.testing.assert_frame_equal(made(tuner.result.runs), made(tune().runs))


def test_new_configurations_lie_in_a_narrowed_region():
    tuner = stepwise.Tuner(P10, INSTANCES, 60, method="endless", rng=1)
    tuner.run(smooth, 6, workers=0)
    tuner.narrow({"a": (1, 2), "op": ["A", "D"]})
    later = tuner.run(smooth, workers=0).runs.iloc[12:]
    assert later["a"].between(1, 2).all()
    assert set(later["op"]) == {"A", "D"}


def test_a_held_out_log_without_its_tuning_is_refused_before_any_run(tmp_path):
    tune(out=tmp_path / "log.jsonl", budget=12, held_out=3)
    (tmp_path / "log.jsonl").unlink()
    with pytest.raises(ek.InputError, match=r"log\.held-out\.jsonl is left from"):
        tune(out=tmp_path / "log.jsonl", budget=12, held_out=3)
    assert not (tmp_path / "log.jsonl").exists()


def test_a_held_out_log_is_noticed_in_the_home_folder_too(tmp_path, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    (tmp_path / "log.held-out.jsonl").touch()
    with pytest.raises(ek.InputError, match="is left from"):
        tune(out="~/log.jsonl", budget=12, held_out=3)


@pytest.mark.parametrize("out", [True, "."])
def test_a_log_that_is_no_file_is_refused_with_held_out_runs_too(out):
    with pytest.raises(ek.InputError, match=r"path of the log|is not a file"):
        tune(out=out, held_out=3)


# Its cost is the first argument, and its message all the others.
ECHO = [sys.executable, "-Sc", 'import sys; print(\'{"cost": %s, "message": "%s"}\' % (sys.argv[1], sys.argv[2:]))']
DEEP = {"x": (0, 1), "fixed": ["a"], "depth": ek.tuning.Integer(1, 9, when="x > 0.5")}


@pytest.mark.parametrize("workers", [0, 1])
def test_a_command_is_tuned(workers):
    command = [*ECHO, "{x}", "--depth={depth}", "{instance}", "{cutoff}"]
    result = tune(command, DEEP, ["a", "b"], 12, cutoff=5, initial={"x": 0.25}, held_out=2, workers=workers)
    runs = result.runs
    assert runs["cost"].tolist() == runs["x"].tolist() and 0 < runs["depth"].count() < len(runs)
    for run in runs.itertuples():
        assert run.message == str([f"--depth={run.depth:.0f}"] * (run.x > 0.5) + [run.instance, "5.0"])
    assert result.held_out.mean == result.best["x"]


@pytest.mark.parametrize(
    ("arguments", "space", "message"),
    [
        (["{x}", "{y}"], LINE, r"placeholder \{y\}.*'x'"),
        (["{x}", "{cutoff}"], LINE, r"placeholder \{cutoff\}"),
        (["{x}"], DEEP, "'depth' varies"),
        (["{seed}"], {"seed": (0, 1)}, "Rename the parameter"),
    ],
)
def test_a_command_that_does_not_fit_the_space_is_refused(arguments, space, message):
    with pytest.raises(ek.InputError, match=message):
        tune([*ECHO, *arguments], space, None)
