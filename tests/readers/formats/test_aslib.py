import shutil

import pytest
from hypothesis import given

import expkit as ek
from expkit._core.columns import found_measures
from tests.support.fuzzing import damaged, survives


def arff(attributes, rows):
    head = "".join(f"@ATTRIBUTE {each}\n" for each in ["instance_id STRING", "repetition NUMERIC", *attributes])
    return f"% Ours.\n@RELATION tiny\n{head}@DATA\n" + "".join(f"{row}\n" for row in rows.split())


RUNS, TOLD = "algorithm_runs.arff", "description.txt"
STEPS = ["base", "probe", "extra"]
FILES = {
    TOLD: """scenario_id: tiny
performance_measures: [PAR10, score]
maximize: [false, true]
performance_type: [runtime, solution_quality]
algorithm_cutoff_time: 100
algorithm_cutoff_memory: ?
default_steps: probe
feature_steps:
  base: {provides: &first [size]}
  probe: {provides: [time], requires: [base]}
  extra: {provides: [kind]}
features_deterministic: *first
""",
    RUNS: arff(
        ["algorithm STRING", "PAR10 NUMERIC", "score NUMERIC", "runstatus {ok , timeout, memout, crash}"],
        "001,1,NA,5,0.5,ok 001,2,NA,7,0.7,ok 001,1,b,1000,0.1,timeout 1,1,NA,3,?,crash 1,1,b,100,0.9,ok",
    ),
    "feature_values.arff": arff(["size INTEGER", "time REAL", "kind {x,y}"], "1,1,4,?,x 001,1,2,1,y 001,2,3,2,y"),
    "feature_costs.arff": arff([f"{step} NUMERIC" for step in STEPS], "001,1,1,2,4 1,1,8,16,32"),
    "feature_runstatus.arff": arff([f"{s} {{ok,presolved}}" for s in STEPS], "001,1,ok,ok,ok 1,1,presolved,ok,ok"),
    "cv.arff": arff(["fold NUMERIC"], "001,1,1 1,1,2 001,2,2 1,2,1"),
    "readme.txt": "Made up.",
}


@pytest.fixture
def folder(write):
    def written(name=None, old="", new="", only=FILES):
        assert name is None or old in FILES[name]
        paths = [write(FILES[n].replace(old, new) if n == name else FILES[n], f"tiny/{n}") for n in only]
        return paths[0].parent

    return written


def test_a_scenario_becomes_runs(folder):
    runs = ek.read_runs(folder())
    assert runs["instance"].tolist() == ["001"] * 3 + ["1"] * 2 and runs["algorithm"].iloc[0] == "NA"
    assert runs["run"].tolist() == [1, 2, 1, 1, 1]
    assert runs["time"].tolist() == [5, 7, 100, 3, 100]
    assert runs["solved"].tolist() == [True, True, False, False, True]
    assert runs["status"].tolist() == ["ok", "ok", "timeout", "error", "ok"]
    assert runs["maximize_score"].all() and (runs["cutoff"] == 100).all()
    assert runs.loc[0, ["size", "instance_time", "kind", "fold"]].tolist() == [2.5, 1.5, "y", 1]
    assert set(found_measures(runs)) == {"time", "score"}


def test_steps_are_paid_for_with_those_they_require_until_one_presolves(folder):
    runs = ek.read_runs(folder())
    scenario = ek.selection.scenario(runs.iloc[::-1])
    assert scenario.steps == ("base", "probe") and list(scenario.features) == ["size", "instance_time"]
    assert scenario.feature_costs.to_dict() == {"001": 3, "1": 8}
    assert scenario.presolved.to_dict() == {"001": False, "1": True}
    assert ek.selection.scenario(runs, steps="extra").feature_costs.tolist() == [4, 32]
    assert ek.selection.scenario(runs, "size").feature_costs.tolist() == [1, 8]
    assert ek.selection.scenario(runs, value="score").virtual_best == pytest.approx(0.75)


def test_the_runs_file_an_archive_and_windows_text_give_the_same(folder, tmp_path):
    path = folder()
    runs = ek.read_runs(path)
    for source in (path / RUNS, path / "*", shutil.make_archive(tmp_path / "packed", "zip", path)):
        assert ek.read_runs(source).equals(runs)
    for name, text in FILES.items():
        (path / name).write_bytes(text.replace("@ATTRIBUTE ", "@attribute\t").replace("\n", "\r\n").encode("utf-8-sig"))
    assert ek.read_runs(path).equals(runs)


def test_a_lower_cutoff_cuts_the_runs(folder):
    assert ek.read_runs(folder(), cutoff=6)["solved"].tolist() == [True, False, False, False, False]


def test_accuracies_are_no_runtimes(folder):
    path = folder(TOLD, "[runtime,", "[solution_quality,")
    assert "solved" not in ek.read_runs(path)
    with pytest.raises(ek.InputError, match="cutoff= does not apply"):
        ek.read_runs(path, cutoff=5)


def test_runs_without_a_description_need_the_cutoff(folder):
    with pytest.raises(ek.InputError, match="cutoff="):
        ek.read_runs(folder(only=[RUNS]))
    assert ek.read_runs(folder(only=[RUNS]), cutoff=100)["time"].max() == 100


@pytest.mark.parametrize("name", [TOLD, "cv.arff", "feature_values.arff"])
def test_a_part_alone_is_no_table(folder, name):
    with pytest.raises(ek.InputError, match="part of an ASlib scenario"):
        ek.read_runs(folder() / name)


BOMB = "a0: &a0 {x: 1}\n" + "".join(f"a{i + 1}: &a{i + 1} {{<<: [*a{i}, *a{i}]}}\n" for i in range(40))


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        (RUNS, "100,0.9,ok\n", "10", "line 14: expected 6 values"),
        (RUNS, "5,0.5", "five,0.5", "line 10: expected a number"),
        (RUNS, "5,0.5", "?,0.5", "line 10: the run is ok"),
        (RUNS, "001,2", "001,1", "line 11: an earlier line"),
        (RUNS, "?,crash", "?,lost", "line 13: expected one of"),
        (TOLD, "time: 100", "time: '?'", "Give cutoff="),
        (TOLD, "[PAR10,", "[PAR2,", "names the measure 'PAR2'"),
        (TOLD, "steps: probe", "steps: none", "refers to the step 'none'"),
        (TOLD, "scenario_id: tiny\n", BOMB, "no merge key"),
        (TOLD, "tiny", "!!python/name:os.getcwd", "not valid YAML"),
    ],
)
def test_damage_is_named(folder, name, old, new, message):
    with pytest.raises(ek.InputError, match=message):
        ek.read_runs(folder(name, old, new))


def test_runs_cut_off_between_lines_give_a_warning(folder):
    with pytest.warns(ek.InputWarning, match="lacks the runs of some algorithms"):
        ek.read_runs(folder(RUNS, "1,1,b,100,0.9,ok\n", ""))


@given(damaged(FILES))
def test_damaged_scenarios_give_a_table_or_a_message(files):
    survives(files)


@pytest.mark.parametrize(
    ("name", "facts"),
    [
        ("SAT11-HAND", (296, 15, 4440, 1745, 2695, 0, 77, 5000, 115, 1810)),
        ("QBF-2011", (1368, 5, 6840, 3096, 2024, 1720, 314, 3600, 46, 0)),
        ("MIP-2016", (218, 5, 1090, 872, 218, 0, 0, 7200, 143, 0)),
        ("CSP-Minizinc-Obj-2016", (100, 22, 2200, 1822, 378, 0, 0, 1200, 95, 506)),
    ],
)
def test_real_scenarios(shared, name, facts):
    runs = ek.read_runs(shared / "aslib" / name)
    features = runs.drop_duplicates("instance").loc[:, "status":"fold"].iloc[:, 1:-1]
    ends = [(runs["status"] == word).sum() for word in ("ok", "timeout", "memout")]
    unsolved = (~runs.groupby("instance")["solved"].any()).sum()
    sizes = len(features), runs["algorithm"].nunique(), len(runs)
    assert (*sizes, *ends, unsolved, runs["time"].max(), features.shape[1], features.isna().sum().sum()) == facts
    assert runs["fold"].nunique() == 10 and (runs["run"] == 1).all()
    assert found_measures(runs) == ["obj"] * name.startswith("CSP") + ["time"]
    assert (runs.filter(like="feature_cost").empty and runs["time"].min() == 0) == (name == "QBF-2011")


def test_several_scenarios_are_not_pooled(shared):
    with pytest.raises(ek.InputError, match="4 ASlib scenarios"):
        ek.read_runs(shared / "aslib")
