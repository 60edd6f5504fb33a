"""COCO logs, and the report of a suite."""

import pytest
from hypothesis import given, settings

import expkit as ek
from expkit._core import tables
from expkit.readers.options import Options
from expkit.readers.pipeline import read
from expkit.views import report_policy
from expkit.views.attainment import AnytimeView, suite
from tests.readers.formats.test_ioh import json_log, written
from tests.support.fuzzing import damaged, survives

pytestmark = pytest.mark.filterwarnings("error::expkit.InputWarning")
HEADER = "% f evaluations | g evaluations | best noise-free fitness - Fopt (7.9e+01) | measured | best measured\n"
NEW = {
    "f.info": "suite = 'bbob', funcId = 1, DIM = 2, algId = 'B'\n% note\nd/f.dat, 1:20|1.0e-09, 2:30|4.0e-01",
    "d/f.dat": f"{HEADER}1 0 +5.0e+00 0 0\n12 0 +1.0e-09 0 0\n{HEADER}1 0 +9.0e+00 0 0\n8 0 +5.0e-01 0 0\n",
    "d/f.tdat": f"{HEADER}1 0 +5.0e+00 0 0\n10 0 +4.5e+00 0 0\n{HEADER}30 0 +4.0e-01 0 0\n",
}
BIOBJECTIVE = {
    "f.info": "algorithm = 'B', indicator = 'hyp', folder = 'd'\n%\nfunction = 2, dim = 3, f.dat, 1:9|2.0e-01",
    "d/f.dat": "%\n% index = 0\n% instance = 1\n% function evaluation | indicator value | target hit\n1\t0.2\t0.25\n",
}


def overview(reading):
    return suite.by_instance(reading.table, are_distances=True)[1].frame


def test_expected_runtimes_are_those_of_cocopp(shared):
    new, old = (read([shared / "coco" / name], None, Options()) for name in ("BFGS-scipy-2019", "DIRECT-2009"))
    assert not new.warnings + old.warnings
    assert new.files[0].notes[0] == "Read 67 rows of .dat files and 227 rows of .tdat files."
    assert overview(new)[["runs", "reach 1e-8", "ERT to 1e-8"]].round(4).to_numpy().tolist() == [[15, 15, 12.9333]]
    assert "1,352 rows of .dat" in old.files[0].notes[0]
    cells = overview(old)
    assert (cells["runs"].tolist(), cells["reach 1e-8"].sum(), cells["reach 1e-8"]["f1 20-D"]) == ([5] * 12, 34, 4)
    ert = cells["ERT to 1e-8"]
    assert ert[["f1 2-D", "f1 20-D", "f3 2-D", "f3 3-D"]].tolist() == pytest.approx([429, 104791.25, 1445, 14957.2])
    assert list(ert.index[ert == float("inf")]) == ["f1 40-D", "f3 5-D", "f3 10-D", "f3 20-D", "f3 40-D"]
    view = AnytimeView(old)
    chosen = report_policy(view, {}).settings()
    assert (report_policy(view, {}).repeats_for(), chosen["log_x"], chosen["log_y"]) == (None, True, True)


def test_the_real_biobjective_archive(shared):
    reading = read([shared / "coco/MAT-DIRECT_Al-Dujaili_bbob-biobj.tgz"], "runs", Options())
    runs = reading.table
    assert reading.files[0].name.endswith(".info (with 44 more)") and not reading.warnings
    assert (len(runs), *runs[["instance", "function", "dimension"]].nunique()) == (2750, 275, 55, 5)


def test_both_data_files_count_and_each_run_is_censored_at_its_own_end(tmp_path):
    traces = ek.read_traces(written(tmp_path, NEW))
    assert ek.at_budget(traces, 10)["best"].tolist() == [4.5, 0.5]
    assert ek.time_to_target(traces, 1e-8)[["time", "solved"]].to_numpy().tolist() == [[12, True], [30, False]]
    # The first run reaches all 11 targets, the second 100, 10 and 1.
    assert "64% for B" in suite.targets_reached(traces, 2)[0].text.replace("63.6", "64")
    with pytest.raises(ek.InputError, match="maximize="):
        ek.read_traces(tmp_path, maximize=True)


def test_a_file_cut_between_rows_is_doubted(tmp_path):
    written(tmp_path, NEW | {"d/f.dat": NEW["d/f.dat"].removesuffix("8 0 +5.0e-01 0 0\n")})
    with pytest.warns(ek.InputWarning, match="line 5: the last run ends short"):
        ek.read_traces(tmp_path)


def test_logs_of_both_tools_share_their_instances(tmp_path):
    traces = ek.read_traces(written(tmp_path, NEW | json_log(folder="ioh/")))
    assert (set(traces["algorithm"]), set(traces["instance"])) == ({"A", "B"}, {"f1 2-D"})
    assert tables.measures(traces) == ["time", "best"]


@settings(max_examples=100, derandomize=True, deadline=None)
@given(damaged(NEW) | damaged(BIOBJECTIVE))
def test_damaged_logs_give_a_table_or_a_message(files):
    survives(files)
