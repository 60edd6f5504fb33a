"""Run sheets go out, are filled in as people do, and come back."""

import json
import warnings

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st

import expkit as ek
from expkit import doe
from expkit._core.errors import InputWarning
from expkit.doe import Factor
from tests.support import paths

VERSION_1 = paths.STORED / "version-1.csv"
FACTORS = {
    "ants": Factor(1, 50, integer=True),
    "rho": Factor(0.001, 2, log=True),
    "shift": Factor(-1.5, 1),
    "update": Factor(levels=["best so far", "élite"]),
}
SHEET = doe.fractional_factorial(FACTORS, 8, centre_points=1).run_sheet("error", replicates=2, rng=1)


def filled():
    table = SHEET.to_frame()
    return table.assign(error=table["shift"] * 2 + table["run"] / 8)


@pytest.fixture
def path(tmp_path):
    SHEET.save(tmp_path / "runs.csv")
    return tmp_path / "runs.csv"


def test_every_run_is_there_once_in_an_order_that_the_seed_repeats():
    sheet = SHEET.design.run_sheet(["error", "time"], replicates=3)
    table = sheet.to_frame()
    assert list(table) == ["order", "point", "run", *FACTORS, "error", "time"]
    assert len(table.drop_duplicates(["point", "run"])) == len(table) == 30
    assert not table["run"].is_monotonic_increasing
    assert table.equals(SHEET.design.run_sheet(["error", "time"], replicates=3, rng=sheet.seed).to_frame())


def test_common_seeds_differ_between_replicates_and_between_copies_of_a_point():
    design = doe.full_factorial({"a": (0, 1), "b": (0, 1)}, centre_points=3)
    seeds = design.run_sheet(replicates=2, common_seeds=True, rng=1).to_frame().pivot(index="point", columns="run")
    assert seeds["seed"].loc[:5].nunique().tolist() == [1, 1]
    assert seeds["seed"].loc[5:].stack().nunique() == 6
    assert "one centre point" in design.run_sheet(common_seeds=True).caveats[1]


def test_what_comes_back_is_a_runs_table_for_the_surface(path):
    filled().to_csv(path, index=False)
    runs = doe.read_sheet(path)
    assert list(runs) == ["algorithm", "instance", "run", "order", *FACTORS, "error"]
    pd.testing.assert_frame_equal(runs.iloc[:, 2:], filled().drop(columns="point"), check_like=True)
    fit = doe.response_surface(runs, "error", doe.read_design(path).factors, model=["shift"])
    assert fit.press < 0.1


SAVED = {
    "semicolons": lambda table: table.to_csv(index=False, sep=";", decimal=",").encode("cp1252"),
    "sorted": lambda table: table.sort_values("ants").iloc[:, ::-1].to_csv(index=False).encode(),
    "upper case": lambda table: table.to_csv(index=False).upper().encode(),
    "title and gaps": lambda table: ("Run 3 of May\n\n" + table.to_csv(index=False, lineterminator="\n\n")).encode(),
    "shown digits": lambda table: table.to_csv(index=False, sep="\t", float_format="%.6g").encode("utf-16"),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_sheet_as_people_save_it_gives_the_same_table(path, way):
    filled().to_csv(path, index=False)
    expected = doe.read_sheet(path)
    path.write_bytes(SAVED[way](filled()))
    pd.testing.assert_frame_equal(doe.read_sheet(path), expected, check_exact=True)


def test_a_workbook_is_filled_in_and_gains_columns(tmp_path):
    SHEET.save(path := tmp_path / "runs.xlsx")
    book = openpyxl.load_workbook(path)
    book.active["I1"], book.active["I3"] = "remark", "fan was loud"
    for row, value in enumerate(filled()["error"], 2):
        book.active.cell(row, 8, value)
    book.save(path)
    runs = doe.read_sheet(path)
    assert (runs["error"].tolist(), runs["remark"][1]) == (filled()["error"].tolist(), "fan was loud")


def test_edits_and_gaps_are_kept_and_reported(path):
    table = filled()
    planned = table.loc[0, "ants"]
    table.loc[0, "ants"], table.loc[2, "error"] = 45, np.nan
    path.write_text(table.iloc[:-1].to_csv(index=False) + "mean,,,,,,,3.5\n", "utf-8")
    with pytest.warns(InputWarning) as caught:
        runs = doe.read_sheet(path)
    text = " ".join(str(each.message) for each in caught)
    for part in (f"line 2: ants is 45, not {planned}", "1 of 19 runs (line 4)", "lacks 1 of the 20", "over line 21"):
        assert part in text
    assert (runs["ants"][0], runs["error"].isna().sum(), len(runs)) == (45, 1, 19)


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("error", "timeout", "line 2: 'error' is 'timeout'"),
        ("update", "worst", "expected one of 'best so far' and 'élite'"),
        ("rho", 0, "above 0"),
        ("ants", "", "'ants' is empty"),
        ("point", 11, "1 to 10"),
        ("run", 3 - SHEET.to_frame()["run"][0], "there twice"),
    ],
)
def test_a_wrong_cell_is_named(path, column, value, message):
    table = filled().astype(object)
    table.loc[0, column] = value
    table.to_csv(path, index=False)
    with pytest.raises(ek.InputError, match=message):
        doe.read_sheet(path)


def test_a_renamed_sheet_needs_its_design(path):
    filled().to_csv(copy := path.with_name("copy.csv"), index=False)
    with pytest.raises(ek.InputError, match=r"no .*copy\.design\.json"):
        doe.read_sheet(copy)
    for design in (path, path.with_suffix(".design.json"), SHEET, SHEET.design):
        assert doe.read_sheet(copy, design=design)["error"].tolist() == filled()["error"].tolist()
    with pytest.raises(ek.InputError, match="no column 'other'"):
        doe.read_sheet(copy, design=doe.full_factorial({"other": (0, 1)}))


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_results_are_never_overwritten_unasked(tmp_path, suffix):
    path = tmp_path / f"runs{suffix}"
    SHEET.save(path)
    SHEET.save(path)
    (filled().to_csv if suffix == ".csv" else filled().to_excel)(path, index=False)
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    other = SHEET.design.run_sheet(rng=2)
    for sheet, name in ((SHEET, path), (other, path.with_suffix(".xlsx" if suffix == ".csv" else ".csv"))):
        with pytest.raises(ek.InputError, match="exists with other content"):
            sheet.save(name)
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before
    other.save(path, overwrite=True)
    assert path.read_bytes() != before[path]


def test_a_spreadsheet_finds_no_formula(tmp_path):
    sheet = doe.full_factorial({"=a": (-2, -1), "b": ["=1+1", "@x"]}).run_sheet("+y", rng=1)
    sheet.save(tmp_path / "runs.csv")
    sheet.save(tmp_path / "runs.xlsx")
    cells = pd.read_csv(tmp_path / "runs.csv").to_dict("list")
    assert (set(cells["'=a"]), set(cells["b"]), len(cells["'+y"])) == ({-2, -1}, {"'=1+1", "'@x"}, 4)
    assert {cell.data_type for row in openpyxl.load_workbook(tmp_path / "runs.xlsx").active for cell in row} == {
        "s",
        "n",
    }


TEXTS = st.text("aA=-+@'\",;| #é1_", min_size=1, max_size=4).filter(lambda text: text == " ".join(text.split()))
LEVELS = st.sampled_from([[True, False], ["001", "1", "NA"], [0.5, -2, 8], [None, "x"], ["a", "A"], ["#N/A", "x"]])


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    names=st.lists(TEXTS, min_size=2, max_size=2, unique_by=lambda text: text.lstrip("'")),
    levels=LEVELS | st.lists(TEXTS, min_size=2, max_size=3, unique_by=lambda text: text.lstrip("'")),
    suffix=st.sampled_from([".csv", ".xlsx"]),
)
def test_names_and_levels_come_back_unchanged(tmp_path_factory, names, levels, suffix):
    sheet = doe.full_factorial({names[0]: (-0.3, 1e-7), names[1]: Factor(levels=levels)}).run_sheet(rng=1)
    sheet.save(path := tmp_path_factory.mktemp("sheet") / f"runs{suffix}")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*not filled in")
        pd.testing.assert_frame_equal(doe.read_sheet(path)[names], sheet.to_frame()[names])
    assert doe.read_design(path).factors == sheet.design.factors


def test_a_saved_design_comes_back_whole(tmp_path):
    design = doe.d_optimal(FACTORS, 9, model=["ants^2", "rho:update"], rng=1)
    design.save(tmp_path / "plan.json")
    back = doe.read_design(tmp_path / "plan.json")
    pd.testing.assert_frame_equal(back.coded, design.coded, check_exact=True)
    assert (back.factors, back.model, repr(back)) == (design.factors, design.model, repr(design))


def test_files_of_version_1_stay_readable():
    design, runs = doe.read_design(VERSION_1), doe.read_sheet(VERSION_1)
    assert (design.factors, design.resolution, design.centre_points) == (FACTORS, 4, 2)
    assert runs[["error", "time"]].iloc[[0, -1]].to_numpy().tolist() == [[-1.25, 0], [30.5, 3703.5]]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2, "factors": 0}, "version 2.*Update expkit"),
        ({"coded": [[1]]}, "damaged"),
        ({"format": 0}, "not a"),
    ],
)
def test_a_newer_or_damaged_file_is_refused(tmp_path, change, message):
    content = json.loads(VERSION_1.with_suffix(".design.json").read_bytes())
    (tmp_path / "plan.json").write_text(json.dumps(content | change))
    with pytest.raises(ek.InputError, match=message):
        doe.read_design(tmp_path / "plan.json")


def test_a_factor_cannot_take_the_name_of_a_column():
    with pytest.raises(ek.InputError, match="'run' is taken"):
        doe.full_factorial({"run": (0, 1)}).run_sheet()
