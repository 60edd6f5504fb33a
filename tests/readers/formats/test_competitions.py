"""The tables of the SAT competitions and the MiniZinc challenge."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from pandas.testing import assert_frame_equal

import expkit as ek
from expkit.plots._base.theme import label
from expkit.readers.options import Options
from expkit.readers.pipeline import read
from tests.support.asking import answers, noted
from tests.support.fuzzing import damaged, survives

STAREXEC = """benchmark,solver,configuration,wallclock time,status,result
p.cnf,fast,default,1.5,complete,sat
p.cnf,slow,luby,60.1,timeout (wallclock),starexec-unknown
p.cnf,slow,plain,7,complete,starexec-unknown
"""
ARRAYS = {
    "solvers": ["a-fd", "b-free"],
    "fd_solvers": [True, False],
    "problems": ["queens", "tour", "pack"],
    "kind": ["SAT", "MIN", "MAX"],
    "instances": [[0, 3], [1], [2]],
    "benchmarks": ["8", "8", "big", "3"],
    "results": [["S ", "S ", "SC", " C"], ["UNK", "SC", "INC", "MZN"]],
    "times": [[2000, 900000, 5000, 1000], [" ", 30000, " ", " "]],
    "objectives": [[" ", 12, 7, " "], [" ", 10, 99, " "]],
}


def challenge(**changes):
    return json.dumps({"results": ARRAYS | changes}, indent=1)


def test_sat_2018_needs_no_option(shared):
    reading = read([shared / "competitions" / "sat2018-main.csv.xz"], None, Options())
    runs, (proofs,) = reading.table, reading.warnings
    assert "does not confirm the answer of 239 solved runs" in proofs
    assert set(runs["cutoff"]) == set(runs["time"][runs["status"].str.startswith("timeout")]) == {5000}
    assert (len(runs), *runs[["instance", "algorithm", "solver"]].nunique()) == (16400, 400, 41, 38)
    counts = {"complete": 8224, "timeout(wallclock)": 5066, "timeout(cpu)": 3084, "memout": 26}
    assert runs["status"].value_counts().to_dict() == counts
    assert runs["solved"].equals((runs["status"] == "complete") & (runs["result"] != "UNKNOWN"))
    assert runs["solved"].sum() == 8222
    for width in (28, 30, 32):
        assert len({label(name, width) for name in runs["algorithm"].unique()}) == 41


def test_a_solver_and_its_configuration_are_one_algorithm(write):
    runs = ek.read_runs(write(STAREXEC))
    assert dict(runs[["algorithm", "solved"]].values) == {"fast": True, "slow/luby": False, "slow/plain": False}
    joined = ek.read_runs(write(STAREXEC), columns={"algorithm": ["solver", "configuration"]})
    assert_frame_equal(joined, runs)
    for usual in ("", "Default"):
        assert ek.read_runs(write(STAREXEC.replace("default", usual)))["algorithm"].equals(runs["algorithm"])
    found = answers(ek.read_runs, write(STAREXEC), columns={"algorithm": "solver"}, match="'configuration' a part")
    assert_frame_equal(found["Part of the algorithm"], runs)
    assert set(found["Only a label"]["algorithm"]) == {"fast", "slow"}


def test_answers_that_a_checker_does_not_confirm_are_counted(write):
    rows = ["1,UNSAT,UNSAT-VERIFIED", "2,SAT,--", "3,UNSAT,memout", "60,UNKNOWN,bad proof"]
    text = "\n".join(["time,result,verifier result", *rows])
    with pytest.warns(ek.InputWarning, match=r"the answer of 1 solved run \(memout 1\)"):
        assert ek.read_runs(write(text), cutoff=60)["solved"].sum() == 3
    assert ek.read_runs(write(text.replace("memout", "verified")), cutoff=60)["solved"].sum() == 3


def test_minizinc_2013(shared):
    runs = ek.read_runs(shared / "competitions" / "minizinc2013-results.json")
    assert (len(runs), *runs[["algorithm", "instance", "problem"]].nunique()) == (2800, 28, 100, 20)
    assert runs.drop_duplicates("problem")["kind"].value_counts().to_dict() == {"MIN": 13, "MAX": 2, "SAT": 5}
    assert runs["code"].value_counts().to_dict() == {"S": 1136, "SC": 751, "C": 33, "UNK": 619, "MZN": 248, "INC": 13}
    assert set(runs["cutoff"]) == {900} and (runs["time"][runs["code"] == "S"] == 900).sum() == 810
    # With the right directions, solutions do not beat proven optima, but for one claim that the file lets stand.
    cost = runs["objective"] * np.where(runs["maximize_objective"], -1, 1)
    proven = runs["solved"] & cost.notna()
    beaten = runs[proven & (cost > cost.groupby(runs["instance"]).transform("min"))]
    assert proven.sum() == 702 and list(beaten["algorithm"] + " " + beaten["instance"]) == ["mistral-free rcpsp/15"]


def test_solved_is_found_for_satisfaction_and_proven_for_optimisation(write):
    runs = ek.read_runs(write(challenge()))
    assert list(runs["instance"]) == ["queens/8", "tour/8", "pack/big", "queens/3"] * 2
    assert list(runs["time"]) == [2, 900, 5, 1, 900, 30, 900, 900]
    assert list(runs["solved"]) == [True, False, True, True, False, True, False, False]
    assert list(runs["status"]) == ["ok"] * 4 + ["timeout", "ok", "error", "error"]
    assert runs["objective"].dropna().to_dict() == {1: 12, 2: 7, 5: 10}
    assert list(runs["maximize_objective"]) == [False, False, True, False] * 2


def test_other_years_and_copies_give_the_same_table(write):
    runs = ek.read_runs(write(challenge()))
    seconds = [[" " if time == " " else str(time // 1000) for time in row] for row in ARRAYS["times"]]
    for text in (challenge(times=seconds), json.dumps({"year": 2016} | ARRAYS), json.dumps(ARRAYS, sort_keys=True)):
        assert_frame_equal(ek.read_runs(write(text)), runs)
    assert_frame_equal(ek.read_runs(write(challenge()), cutoff=900), runs)
    assert_frame_equal(ek.read_runs(write(challenge(instances=[["0", "3"], [1.0], [2]]))), runs)


def test_a_shorter_limit_loses_later_objectives(write):
    with pytest.warns(ek.InputWarning, match="not known for 2 longer runs"):
        runs = ek.read_runs(write(challenge()), cutoff=10)
    assert runs["solved"].sum() == 3 and list(runs["objective"].dropna()) == [7] and runs["time"].max() == 10


def test_a_limit_that_no_run_shows_is_noted(write):
    path = write(challenge(times=[[2000, " ", 5000, 1000], ARRAYS["times"][1]]))
    runs, notes = noted(path)
    assert "cutoff" not in runs and "end at 30 s" in notes
    assert ek.read_runs(path, cutoff=1200)["time"].tolist().count(1200) == 4


def test_an_unknown_code_is_left_for_the_analysis_to_ask(write):
    path = write(challenge(results=[["XY", "S ", "SC", " C"], ARRAYS["results"][1]]))
    with pytest.raises(ek.InputError, match="What does the status 'XY' mean"):
        ek.compare.analyze(ek.read_runs(path), "time")
    for meaning in ("ok", "timeout", "error"):
        first = ek.read_runs(path, statuses={"XY": meaning}).iloc[0]
        assert (first["status"], first["solved"]) == (meaning, meaning == "ok")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (challenge()[:300], r"line \d+, column \d+: the JSON is damaged"),
        (challenge(times=None), "lacks the list 'times'"),
        (challenge(times=[[1, 2, 3], [1, 2, 3, 4]]), "'times' of 'a-fd' has 3 values, for 4 instances"),
        (challenge(times=[[" ", 2, 3, 4], [1, 2, 3, 4]]), "'a-fd' on 'queens/8', expected the time of a solved run"),
        (challenge(objectives=[[1, 2, 3, 4], [1, "x", 3, 4]]), "'x' for 'b-free' on 'tour/8'"),
        (challenge(instances=[[0, 1], [1], [2]]), "each of 'benchmarks' to one problem"),
        (challenge(kind=["SAT", "OPT", "MAX"]), "'OPT', expected MIN"),
    ],
    ids=range(7),
)
def test_damage_is_named(write, text, message):
    with pytest.raises(ek.InputError, match=message):
        ek.read_runs(write(text))


def test_json_lines_that_speak_of_solvers_are_left_alone(write):
    runs = ek.read_runs(write('{"algorithm": "a", "solvers": 4, "cost": 1}\n'))
    assert_frame_equal(runs[["solvers", "cost"]], pd.DataFrame({"solvers": [4], "cost": [1]}))


@given(damaged({"results.json": challenge()}) | damaged({"jobs.csv": STAREXEC}), st.sampled_from([None, 10]))
def test_damaged_files(files, cutoff):
    survives(files, cutoff=cutoff)


_SCALARS = st.sampled_from([None, True, 0, 1, -1, 2.5, 10**400, " ", "S ", "SC", "MIN", {}])


@given(st.sampled_from(sorted(ARRAYS)), st.recursive(_SCALARS, lambda inner: st.lists(inner, min_size=2, max_size=4)))
def test_arrays_of_any_shape(key, value):
    survives({"results.json": challenge(**{key: value}).encode()})
