"""Ordinary tables and run sets that resemble a tool's files."""

import numpy as np
import pandas as pd
import pytest

import expkit as ek
from tests.support.asking import answers, noted

pytestmark = pytest.mark.filterwarnings("error::expkit.InputWarning")
TRIALS = "{},number,value,params_x,state\nTPE,0,3,1,COMPLETE\nRS,1,4,2,{}\n"


@pytest.mark.parametrize("gap", ["\n", "\r\n", "# next\n"])
def test_run_sets_called_fun_keep_their_runs(write, gap):
    fronts = ek.read_fronts([write(f"1 3\n2 1\n{gap}1 4\n", f"FUN{i}.dat") for i in (1, 2)])
    assert fronts.groupby("algorithm")["run"].agg(list).to_dict() == {"FUN1": [1, 1, 2], "FUN2": [1, 1, 2]}


@pytest.mark.parametrize("text", ['"run","cost"\n1,3\n', ",run,cost\n0,1,3\n"])
def test_tables_called_fun_or_var(write, text):
    runs = ek.read_runs([write(text, f"{name}.csv") for name in ("FUN1", "FUN2", "VAR1")])
    assert list(runs["algorithm"]) == ["FUN1", "FUN2", "VAR1"]


def test_a_comment_like_borgs_header_merges_no_runs(write):
    path = write("# Number of objectives: 2\n1 3\n2 1\n\n1 4\n")
    with pytest.raises(ek.InputError, match="2 sets of points"):
        ek.read_fronts(path)
    assert list(ek.read_fronts(path, snapshots=False)["run"]) == [1, 1, 2]
    with pytest.warns(ek.InputWarning, match="line 3: a blank line"):
        ek.read_fronts(write("# Objectives = 2\n1 3\n\n2 1\n#\n1 4\n#\n"), snapshots=False)
    assert list(ek.read_runs(write("# Number of variables: 30\nalgorithm,cost\nA,3\n"))["cost"]) == [3]


def test_saying_that_sets_are_runs_adds_none(write):
    path = write("#\n1 3\n#\n1 4\n#\n")
    assert ek.read_fronts(path, snapshots=False).equals(ek.read_fronts(path))


@pytest.mark.parametrize("key", ["algorithm", "Algorithm", "solver"])
def test_trials_with_an_algorithm_keep_it(write, key):
    assert list(ek.read_runs(write(TRIALS.format(key, "COMPLETE")))["algorithm"]) == ["TPE", "RS"]
    assert "1 PRUNED trial" in noted(write(TRIALS.format(key, "PRUNED")))[1]


def test_json_lines_with_a_key_of_minizinc(write):
    assert len(ek.read_runs(write('{"algorithm": "a", "all_solvers": 3, "cost": 1}\n' * 2))) == 2


def test_scores_with_a_ceiling():
    scores = np.random.default_rng(0).permutation([*500 * np.linspace(0, 0.95, 170) ** 3, *[500] * 30])
    table = pd.DataFrame({"algorithm": ["A", "B"] * 100, "value": scores})
    assert np.array_equal(ek.read_runs(table.rename(columns={"value": "score"}))["score"], scores)
    assert np.array_equal(ek.read_runs(table, maximize=True)["value"], scores)
    for source in (table, pd.DataFrame(scores.reshape(2, 100).T, columns=["A", "B"])):
        found = answers(ek.read_runs, source, match="or scores with a ceiling. 30 of 200 runs sit at")
        assert found.pop("Runtimes, limit 500")["solved"].sum() == 170
        for label, runs in found.items():
            assert np.array_equal(runs["value"], scores) and "solved" not in runs
            assert set(runs["maximize_value"]) == {label == "Larger is better"}
