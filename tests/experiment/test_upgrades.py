"""A log outlives changes to the code of expkit."""

import re
import warnings
from functools import partial, wraps

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import expkit as ek
from expkit import solvers
from expkit.experiment.digests import digest

ONES = np.ones((3, 3)) - np.eye(3)


@pytest.mark.parametrize(
    ("instance", "logged"),
    [
        (solvers.Knapsack(ONES, ONES, 1), "a5ea334966a32bc9"),
        (solvers.GeneralisedAssignment(ONES, ONES, ONES), "00eebdb968d2ea13"),
        (solvers.Jobs(ONES, ONES, ONES, ONES), "06635970c094d9d2"),
        (solvers.Circles(ONES, ONES), "d21344e2460606a2"),
        (solvers.PlanarNetwork(ONES, ONES, ONES), "5bc279c806e0d302"),
        (solvers.SymmetricTSP(ONES), "d475c196dfef5553"),
        (solvers.BiObjectiveQAP(ONES, np.array([ONES, ONES])), "679f50ce562bc0c5"),
        (solvers.AugmentationProblem([[0, 1], [1, 2]], [[0, 2]], [1.0]), "59a7c5db9e152716"),
    ],
    ids=lambda each: type(each).__name__,
)
def test_generated_instances_keep_the_hashes_that_logs_hold(instance, logged):
    assert digest(instance) == logged


def evaluate(configuration, instance, seed, function=None):
    return (function or configuration.get("function") or instance)([seed % 7, 2])


def holding(function, factor=1):
    def target(configuration, instance, seed):
        return factor * function([seed % 7, 2])

    return target


def searching(configuration, instance, seed, search=solvers.evolution_strategy):
    return search(solvers.sphere, [1, 1], step_size=1, generations=2, rng=seed)


# The ways in which a call can hold a function.
CALLS = {
    "closure": lambda f: {"target": holding(f)},
    "lambda": lambda f: {"target": lambda c, i, s: f([s % 7, 2])},
    "partial": lambda f: {"target": partial(evaluate, function=f)},
    "configuration": lambda f: {"configurations": {"a": {"function": partial(f)}}},
    "row": lambda f: {"configurations": pd.DataFrame({"function": [f], "share": [1 / 3]})},
    "instance": lambda f: {"instances": {"f": f}},
    "nameless instance": lambda f: {"instances": [partial(f)]},
}
each_call = pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)


@pytest.fixture
def log(tmp_path):
    return tmp_path / "runs.jsonl"


def run(log, runs, **changes):
    usual = {"target": evaluate, "configurations": {"a": {}}, "runs": runs, "out": log, "workers": 0, "rng": 1}
    return ek.experiment.run(**usual | changes)


def make_early(log):
    """As the log would be if the functions of expkit had been hashed by their code."""
    text = log.read_text().replace(',"expkit_functions":"by name"', "")
    log.write_text(re.sub(r'(?<=["#])k(?=[0-9a-f]{7})', "0", text))


@each_call
def test_the_code_of_a_solver_may_change(log, call, monkeypatch):
    run(log, 1, **call(solvers.sphere))
    monkeypatch.setattr(solvers.sphere, "__code__", (lambda points: 1.0).__code__)
    with warnings.catch_warnings(action="error"):
        assert run(log, 2, **call(solvers.sphere))["cost"][1] == 1


@each_call
@pytest.mark.parametrize("first", [solvers.rosenbrock, lambda points: 1.0, wraps(solvers.sphere)(lambda points: 1.0)])
def test_another_function_is_refused(log, call, first):
    run(log, 1, **call(first))
    with pytest.raises(ek.InputError, match="different experiment"):
        run(log, 2, **call(solvers.sphere))


@each_call
def test_an_early_log_resumes_with_a_warning(log, call):
    run(log, 1, **call(solvers.sphere))
    make_early(log)
    before = ek.read_runs(log)
    with pytest.warns(RuntimeWarning, match="would go unnoticed"):
        table = run(log, 2, **call(solvers.sphere))
    assert table["status"].tolist() == ["ok", "ok"]
    assert_frame_equal(table.drop(columns="order")[:1], before.drop(columns="order"))
    assert not ek.experiment.read_log(log).caveats


def test_an_early_log_may_hold_the_defaults_of_a_solver(log):
    run(log, 1, target=searching)
    make_early(log)
    log.write_text(log.read_text().replace('"bound":{}', '"bound":{"offspring":"1"}'))
    with pytest.warns(RuntimeWarning, match="would go unnoticed"):
        run(log, 2, target=searching)
    with warnings.catch_warnings(action="error"):
        run(log, 3, target=searching)


def test_an_early_log_still_notices_other_values(log):
    run(log, 1, target=holding(solvers.sphere), configurations={"a": {"function": solvers.sphere}})
    make_early(log)
    with pytest.raises(ek.InputError, match="factor was 1, not 2"):
        run(log, 2, target=holding(solvers.sphere, 2), configurations={"a": {"function": solvers.sphere}})
    with pytest.warns(RuntimeWarning), pytest.raises(ek.InputError, match="function was 'sphere #"):
        run(log, 2, target=holding(solvers.sphere), configurations={"a": {"function": solvers.rosenbrock}})
