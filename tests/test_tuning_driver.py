"""What every tuning method relies on: the budget, failures, the log, ask/tell and held-out runs."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from tuning_problems import INSTANCES, P10, smooth

import expkit as ek
from expkit.tuning import methods, stepwise, tuners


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
    return tuners.tune(target, space, instances, budget, **{"method": "endless", "workers": 0, "rng": 1} | options)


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
        broken = tune(lambda c, i, s: 1 / 0, budget=1000)
    assert broken.best == {}
    assert len(broken.runs) < 120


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
