"""The log: reading, resuming, refusing."""

import gzip
import json
import runpy
import shutil
import warnings
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import expkit as ek
from expkit.experiment import pools
from expkit.experiment.plans import Task
from expkit.experiment.session import Experiment
from tests.support import paths

VERSION_1 = paths.STORED / "experiment_log_v1.jsonl"
TWO = {"small": {"size": 1}, "large": {"size": 50}}
CLOCKS = ["wall_time", "cpu_time"]
calls, interrupt_at = [], []


def target(configuration, instance, seed):
    if len(calls) in interrupt_at:
        raise KeyboardInterrupt
    calls.append(seed)
    return configuration["size"] + seed % 10


@pytest.fixture
def log(tmp_path):
    calls.clear()
    interrupt_at.clear()
    return tmp_path / "runs.jsonl"


def run(log, **changes):
    usual = {"target": target, "configurations": TWO, "instances": {"a": np.arange(3), "b": 2}, "runs": 3}
    return ek.experiment.run(**usual | {"out": log, "workers": 0} | changes)


def assert_same_runs(first, second):
    assert_frame_equal(first.drop(columns=CLOCKS), second.drop(columns=CLOCKS))


@pytest.mark.parametrize(
    "measures",
    [
        {"cost": 0.1 + 0.2},
        {"cost": float("inf"), "label": "001", "flag": True, "none": None, "huge": 2**70},
        {"time": 3.5, "solved": True},
        {"time": 3.5},
        {"runtime": 1, "f1": 2, "f2": 3},
        {"gain": 2, "maximize_gain": True},
        {"solved": False},
    ],
)
def test_read_runs_gives_the_table_that_run_did(log, measures):
    odd = {"Total": {"method": "NA", "timeout": 5, "trial": (1, 2)}, " µ\n<b>\u2028": {"method": "1,5", "f": max}}
    table = run(log, target=lambda c, i, s: measures if i else 1 / 0, configurations=odd, instances=["001", 1, 0])
    assert table["status"].value_counts().to_dict() == {"ok": 12, "error": 6}
    assert_frame_equal(ek.read_runs(log), table, check_exact=True)


def test_a_log_is_read_like_other_files(log):
    table = run(log)
    packed = log.with_name("packed")
    packed.write_bytes(gzip.compress(log.read_bytes().replace(b"\n", b"\r\n")))
    assert_frame_equal(ek.read_runs(packed), table)
    assert ek.read_runs(log, maximize=["cost"])["maximize_cost"].all()
    assert set(ek.read_runs(log, columns={"algorithm": "size"})["algorithm"]) == {"1", "50"}
    other = pd.DataFrame({"algorithm": ["x"], "instance": ["a"], "run": [1], "cost": [0.5]})
    assert ek.read_runs(log, other)["cost"].tolist() == [*table["cost"], 0.5]
    with pytest.raises(ek.InputError, match="holds no traces"):
        ek.read_traces(log)


@pytest.mark.parametrize(
    "trace", [[(1, 9), (4, 7)], np.array([[1, 0.1, 9], [4, 0.2, 7]]), pd.DataFrame({"best": [9, 7], "time": [1, 4]})]
)
def test_traces_come_from_the_log(log, trace):
    assert (run(log, target=lambda c, i, s: {"trace": trace})["cost"] == 7).all()
    traces = ek.read_traces(log)
    assert traces[["time", "best"]].to_numpy().tolist() == [[1, 9], [4, 7]] * 12
    assert ek.at_budget(traces, 3)[["best", "size"]].to_numpy().tolist() == [[9, 1]] * 6 + [[9, 50]] * 6


def test_an_interrupted_experiment_resumes_without_its_seed(log):
    interrupt_at.append(5)
    with pytest.raises(KeyboardInterrupt):
        run(log)
    before, record = log.read_bytes(), ek.experiment.read_log(log)
    assert len(ek.read_runs(log)) == 5 and "5 of 12 runs" in record.caveats[0]
    interrupt_at.clear()
    table = run(log)
    assert len(calls) == 12 and log.read_bytes().startswith(before)
    finished = log.read_bytes()
    assert_frame_equal(run(log), table)
    assert len(calls) == 12 and log.read_bytes() == finished
    assert_same_runs(table, run(None, rng=record.seed))


def test_a_log_cut_off_anywhere_resumes(log):
    whole, data = run(log, rng=1), log.read_bytes()
    ends = [place for place, byte in enumerate(data) if byte == ord("\n")]
    for size in [
        0,
        5,
        60,
        *(end + step for end in (ends[0], ends[2], ends[4], ends[-2]) for step in (-9, 0, 1, 2)),
        len(data) - 1,
    ]:
        log.write_bytes(data[:size])
        recorded = sum(end <= size for end in ends[4:])
        if recorded:
            assert len(ek.read_runs(log)) == recorded
        calls.clear()
        assert_same_runs(run(log, rng=1), whole)
        assert len(calls) == 12 - recorded
        assert_same_runs(ek.read_runs(log), whole)


def test_an_experiment_can_grow(log):
    first = run(log, rng=1)
    larger = {"runs": 4, "configurations": TWO | {"z": {"size": 3}}, "instances": {"a": np.arange(3), "b": 2, "c": 3}}
    table = run(log, **larger)
    assert len(calls) == 36 and sorted(table["order"]) == list(range(1, 37))
    assert table["wall_time"][table["order"] <= 12].tolist() == first["wall_time"].tolist()
    assert_frame_equal(ek.read_runs(log), table)
    assert_same_runs(table.drop(columns="order"), run(None, rng=1, **larger).drop(columns="order"))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"rng": 2}, "master seed is 1, not 2"),
        ({"timeout": 5, "workers": 1}, "timeout is none, not 5 s"),
        ({"configurations": TWO | {"large": {"size": 51}}}, "'large', size was 50 and is now 51"),
        ({"configurations": {"small": {"size": 1}}}, "configuration 'large', which this call lacks"),
        ({"instances": {"a": np.arange(1, 4), "b": 2}}, "content of the instance 'a'"),
        ({"instances": {"b": 2}}, "instance 'a', which this call lacks"),
        ({"runs": 2}, "4 runs more than this call"),
        ({"target": lambda c, i, s: 1}, "target is 'target', not '<lambda>'"),
    ],
)
def test_another_experiment_is_refused(log, changes, message):
    run(log, rng=1)
    torn = log.read_bytes()[:-5]
    log.write_bytes(torn)
    with pytest.raises(ek.InputError, match=message):
        run(log, **changes)
    assert log.read_bytes() == torn
    assert len(run(log)) == 12


def cell(text, **names):
    """The function `f`, as a notebook's cell defines it."""
    exec(text, names)
    return names["f"]


@dataclass(frozen=True)
class Solver:
    budget: int

    def __call__(self, configuration, instance, seed):
        return self.budget


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda x: cell(f"def f(c, i, s): return {x}"), "code has changed"),
        (lambda x: cell(f"def g(): return {x}\ndef f(c, i, s): return g()"), "code has changed"),
        (lambda x: lambda c, i, s: x, "x was 1, not 2"),
        (lambda x: lambda c, i, s, budget=x: budget, "budget was 1, not 2"),
        (lambda x: partial(lambda c, i, s, budget: budget, budget=x), "budget was 1, not 2"),
        (lambda x: partial(lambda c, i, s, sizes: sizes[0], sizes=[x]), "sizes was #"),
        (lambda x: lambda c, i, s, sizes=np.array([x]): sizes[0], "sizes was #"),  # noqa: B008
        (Solver, "budget was 1, not 2"),
    ],
)
def test_an_edited_target_needs_consent(log, make, message):
    run(log, target=make(1), runs=1)
    run(log, target=make(1), runs=2)
    with pytest.raises(ek.InputError, match=f"{message}.*accept_edits"):
        run(log, target=make(2))
    assert run(log, target=make(2), accept_edits=True)["cost"].tolist() == [1, 1, 2] * 4
    assert ek.experiment.read_log(log).caveats == ("The target was edited between runs; see .sessions.",)


def test_comments_and_counters_are_no_edit_and_globals_warn(log):
    text = "def f(c, i, s):\n    global n\n    n += 1\n    return BUDGET"
    run(log, target=cell(text, BUDGET=1, n=0))
    with warnings.catch_warnings(action="error"):
        run(log, target=cell(f"# Moved.\n{text}  # Noted.", BUDGET=1, n=12))
    with pytest.warns(RuntimeWarning, match="BUDGET was 1, not 2"):
        run(log, target=cell(text, BUDGET=2, n=0))


def counting_targets():
    counts = np.zeros(1)

    def closure(configuration, instance, seed):
        counts[0] += 1
        return seed

    def collect(seen, configuration, instance, seed, tally):
        seen.append(seed)
        tally[seed] = True
        return seed

    return [closure, partial(collect, [], tally={})]


@pytest.mark.parametrize("counting", counting_targets())
def test_what_a_target_collects_is_no_edit(log, counting):
    run(log, target=counting, runs=1)
    assert (run(log, target=counting)["status"] == "ok").all()


def test_a_file_that_was_edited_after_its_import_is_noticed(log):
    file = log.with_name("solver.py")
    file.write_text("def f(c, i, s): return 1")
    imported = runpy.run_path(str(file))["f"]
    run(log, target=imported)
    file.write_text("def other(): pass\n\ndef f(c, i, s): return 1")
    run(log, target=imported)
    file.write_text("def f(c, i, s): return 22")
    with pytest.raises(ek.InputError, match="code has changed"):
        run(log, target=imported)


def test_a_generator_resumes_though_it_has_moved_on(log):
    rng = np.random.default_rng(1)
    table = run(log, rng=rng)
    for same in (rng, np.random.default_rng(1)):
        assert_frame_equal(run(log, rng=same), table)
    for other in (np.random.default_rng(2), rng.spawn(1)[0]):
        with pytest.raises(ek.InputError, match="master seed"):
            run(log, rng=other)


@pytest.mark.parametrize("content", [b"algorithm,cost\na,1\n", b'{"cost": 1}', b"\x80\x04K\x01.", b"notes"])
def test_a_file_that_is_no_log_is_left_alone(log, content):
    log.write_bytes(content)
    with pytest.raises(ek.InputError, match="not an experiment log"):
        run(log)
    assert log.read_bytes() == content and not calls


@pytest.mark.parametrize(
    ("line", "edit", "message"),
    [
        (6, lambda text: text[:40], "line 6 is damaged: it is not JSON"),
        (6, lambda text: text.replace('"seed"', '"sed"'), "line 6 is damaged: 'seed'"),
        (6, lambda text: text.replace('"instance":"', '"instance":"x'), "line 6 is damaged: no plan"),
        (16, lambda text: text + ",", "line 16 is damaged: it is not JSON"),
        (6, lambda text: "[]", "line 6 is damaged"),
        (6, lambda text: f"{text}\n{text}", "line 7 is damaged: it repeats"),
        (1, lambda text: f"{text}\n{text}", "line 2 is damaged: another log"),
        (1, lambda text: text.replace('"version":1', '"version":2'), "version 2.*Upgrade"),
    ],
)
def test_damage_names_its_line(log, line, edit, message):
    run(log)
    lines = log.read_text().split("\n")
    lines[line - 1] = edit(lines[line - 1])
    log.write_text("\n".join(lines))
    for action in (run, ek.read_runs, ek.experiment.read_log):
        with pytest.raises(ek.InputError, match=message):
            action(log)
    assert log.read_text() == "\n".join(lines)


def test_two_writers_are_refused(log):
    with Experiment(target, out=log, workers=0), pytest.raises(ek.InputError, match="being written"):
        run(log)
    assert len(run(log)) == 12


def test_batches_that_depend_on_results_resume(log):
    def search():
        with Experiment(target, out=log, workers=0) as experiment:
            sizes = [1]
            for step in range(6):
                name = str(step)
                experiment.declare({name: {"size": sizes[-1]}}, {"a": None})
                done = experiment.execute([Task(name, "a", 1), Task(name, "a", 2)])
                sizes.append(sum(each["measures"]["cost"] for each in done))
            return sizes

    interrupt_at.append(7)
    with pytest.raises(KeyboardInterrupt):
        search()
    interrupt_at.clear()
    assert search()[1:] == ek.read_runs(log).groupby("algorithm")["cost"].sum().tolist()
    assert len(calls) == 12


def test_times_are_rescaled_by_each_machines_calibration(log, monkeypatch):
    here = pools.this_machine()
    assert 1e-5 < here["calibration"] < 1
    for runs, name, seconds in ((1, "fast", 0.002), (2, "slow", 0.006)):
        monkeypatch.setattr(pools, "this_machine", partial(dict, here, name=name, calibration=seconds))
        run(log, target=lambda c, i, s: {"time": 6}, runs=runs, notes=f"on {name}")
    record = ek.experiment.read_log(log)
    assert record.runs["machine"].tolist() == ["fast", "slow"] * 4 and "factor of 3" in record.caveats[0]
    assert np.allclose(record.rescaled()["wall_time"], record.runs["wall_time"] * np.tile([1, 1 / 3], 4), atol=0)
    assert np.allclose(record.rescaled("slow", columns=["time"])["time"], [18, 6] * 4)
    assert np.allclose(record.rescaled(0.001, columns=["time"])["time"], [3, 1] * 4)
    assert record.sessions["notes"].tolist() == ["on fast", "on slow"]
    assert record.sessions["versions"][0]["numpy"] == np.__version__


def test_a_log_of_version_1_is_read_and_extended(log):
    table = ek.read_runs(VERSION_1)
    written = [json.loads(line) for line in VERSION_1.read_text().splitlines()[4:]]
    assert sorted(table["cost"].dropna()) == sorted(each["measures"]["cost"] for each in written if "measures" in each)
    assert table["status"].value_counts().to_dict() == {"ok": 6, "error": 2}
    assert len(ek.read_traces(VERSION_1)) == 12
    assert "8 runs of 2 configurations on 2 instances" in ek.experiment.read_log(VERSION_1).summary
    shutil.copy(VERSION_1, log)
    instances = {"a": np.arange(3.0), "b": {"size": 2}}
    larger = run(log, instances=instances, accept_edits=True)
    assert len(calls) == 4
    assert larger["seed"].tolist() == run(None, instances=instances, rng=7)["seed"].tolist()
