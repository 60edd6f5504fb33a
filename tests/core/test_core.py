"""How runs ended, what they count for, which way is better, and the questions that settle what is open."""

import pickle

import numpy as np
import pandas as pd
import pytest

import expkit as ek
from expkit._core.errors import Question
from expkit._core.outcomes import outcomes_of
from tests.support.comparing import runs_of

nan = np.nan


def judged(values, name="cost", **columns):
    table = pd.DataFrame({"algorithm": "a", "instance": "i", name: values, **columns})
    found = outcomes_of(table, name)
    return [
        None if blank else "failed" if lost else value
        for value, lost, blank in zip(found.values, found.failed, found.not_run, strict=True)
    ]


@pytest.mark.parametrize("word", ["ok", "OPTIMAL", "Converged", "SAT", "UNSAT", "completed", "no error", "", None])
def test_a_finished_run_counts(word):
    for name in ("cost", "seconds"):
        assert judged([5, 3], name, status=["ok", word]) == [5, 3]


@pytest.mark.parametrize(
    "word", ["timeout", "TIME_LIMIT", "TO", "max_iter", "feasible", "Node limit reached", "maxfev"]
)
def test_a_stopped_run_counts_with_its_quality_and_not_with_its_time(word):
    assert judged([5, 3, nan], status=["ok", word, word]) == [5, 3, "failed"]
    assert judged([5, 3], "seconds", status=["ok", word]) == [5, "failed"]


@pytest.mark.parametrize(
    "word", ["crash", "OOM", "MO", "DNF", "Wrong answer", "infeasible", "ValueError: x", "Killed (9)", "no solution"]
)
def test_a_failed_run_never_counts(word):
    assert judged([5, 3, nan], status=["ok", word, word]) == [5, "failed", "failed"]


@pytest.mark.parametrize("name", ["termination_status", "cplex_status", "SolveStatus", "stop_reason", "Result"])
def test_a_status_goes_by_many_names(name):
    assert judged([5, 0], **{name: ["integer optimal solution", "crash"]}) == [5, "failed"]
    assert judged([5, 0], expected_status=["ok", "crash"]) == [5, 0]


def test_exit_codes_tell_of_failures_and_are_no_measure():
    assert judged([5, 4, 3, 2, 1], exit_code=[0, 20, 139, -9, nan]) == [5, 4, "failed", "failed", 1]
    runs = runs_of(np.arange(1, 17).reshape(8, 2, 1)).assign(returncode=[3, 0] * 8)
    assert winners(runs) == [["a"], ["a"], ["b"]]


def test_minus_one_among_large_values_is_no_result():
    assert judged([900, -1, 1100]) == [900, "failed", 1100]
    assert judged([2, -1, 1]) == [2, -1, 1] and judged([900, -1, -40]) == [900, -1, -40]


def test_a_status_of_their_own_says_more_than_a_lack_of_success():
    assert judged([5, 3], success=[True, False], status=["converged", "max_iter"]) == [5, 3]
    assert judged([5, 3], success=[True, False], status="ok") == [5, "failed"]


def test_an_empty_cell_is_no_run_and_an_infinite_one_a_failure():
    assert judged([5, nan, np.inf]) == [5, None, "failed"]


@pytest.mark.parametrize("flag", ["found", "Feasible", "is_valid", "success"])
@pytest.mark.parametrize("words", [(True, False), ("yes", "no"), (1, 0)])
def test_a_false_flag_is_a_failure(flag, words):
    assert judged([5, 3], **{flag: words}) == [5, "failed"]


def test_a_missed_target_leaves_the_value():
    assert judged([0.1, 3], success=[True, False]) == judged([0.1, 3], solved=[True, False]) == [0.1, 3]


def test_feasible_is_a_finish_where_nothing_is_proved():
    assert judged([5, 3], "seconds", status=["feasible", "infeasible"]) == [5, "failed"]


def test_placeholders_are_told_from_incumbents():
    status = ["ok", "ok", "timeout", "timeout"]
    for number in (0, -1, 1e9, 99999):
        assert judged([5, 6, number, number], status=status) == [5, 6, "failed", "failed"]
    assert judged([5, 6, 0, 7], status=status) == [5, 6, 0, 7]
    assert judged([0, 6, 0, 0], status=status) == [0, 6, 0, 0]
    assert judged([5, 6, 0, 0], "gap", status=status, algorithm=list("aabb")) == [5, 6, 0, 0]
    assert judged([5, 6, 0, 0], "gap", status=status) == [5, 6, "failed", "failed"]


def test_errors_below_a_suites_precision_tie():
    assert judged([1e-14, 0, 1], "error", instance="F7") == [1e-8, 1e-8, 1]
    assert judged([1e-14, 0, 1], "error", instance="sphere") == [1e-14, 0, 1]
    assert judged([1e-5, 1], "best", tie_below=1e-3) == [1e-3, 1]


@pytest.mark.parametrize(
    ("name", "best"),
    [
        ("accuracy", "b"),
        ("Acc (%)", "b"),
        ("successRate", "b"),
        ("profit", "b"),
        ("f1_macro", "b"),
        ("episode_return", "b"),
        ("f1", "a"),
        ("best_found", "a"),
        ("accuracy_loss", "a"),
        ("hv_gap", "a"),
    ],
)
def test_a_name_says_which_way_is_better(name, best):
    runs = runs_of(np.arange(16).reshape(8, 2, 1)).rename(columns={"cost": name})
    result = ek.compare.analyze(runs)
    assert result.best == [best] and f"{name} {'maximised' if best == 'b' else 'minimised'}" in result.summary
    assert ek.compare.analyze(runs, maximize=False).best == ["a"]


def winners(runs):
    """For each answer to the question that the analysis asks, as pasted from its message."""
    with pytest.raises(Question) as asked:
        ek.compare.analyze(ek.read_runs(runs))
    question = pickle.loads(pickle.dumps(asked.value))
    assert all(answer.code in str(question) for answer in question.answers)
    return [ek.compare.analyze(ek.read_runs(runs, **answer.options)).best for answer in question.answers]


def test_an_unknown_word_is_a_question_unless_all_runs_have_it():
    runs = runs_of(np.arange(1, 17).reshape(8, 2, 1))
    assert ek.compare.analyze(runs.assign(status="stalled")).best == ["a"]
    stalled = runs.assign(status=["stalled", "ok"] * 8)
    assert winners(stalled) == [["a"], ["a"], ["b"]]
    assert ek.compare.analyze(stalled, statuses={"Stalled": "error"}).best == ["b"]
    with pytest.raises(ek.InputError, match="'ok', 'timeout' or 'error'"):
        ek.read_runs(stalled, statuses={"stalled": "bad"})


@pytest.mark.parametrize("name", ["score", "test_score", "purity", "R2"])
def test_values_that_look_like_a_gain_are_a_question(name):
    runs = runs_of(np.linspace(0.7, 0.99, 20).reshape(10, 2, 1)).rename(columns={"cost": name})
    assert winners(runs) == [["b"], ["a"]]


def test_names_that_differ_by_case_are_a_question():
    runs = runs_of(np.arange(24).reshape(8, 3, 1), ["GA", "ga", "SA"])
    with pytest.raises(Question, match="Are 'GA' and 'ga' one algorithm") as asked:
        ek.compare.analyze(runs, by="instance")
    apart = ek.read_runs(runs, **asked.value.answers[1].options)
    assert list(ek.compare.analyze(apart).ranking.index) == ["GA", "ga (2)", "SA"]
