"""Which way is better: signs that a table's measure is a gain, and what verdicts say of the direction."""

import numpy as np
import pandas as pd
import pytest

import expkit as ek
from expkit._core import tables
from expkit._core.outcomes import outcomes_of
from expkit.readers.options import Options
from expkit.readers.pipeline import read
from expkit.views import account
from tests.support.asking import noted

WIDE = "instance,A,B\np,10,20\nq,30,40\n"
LEVELS = np.linspace(0.55, 0.98, 12)[:, None] + [0, -0.02, 0.01]


def wide(values):
    return pd.DataFrame(values, columns=list("ABC")).rename_axis("instance")


def reading(*sources, **options):
    return read(sources, "runs", Options(**options))


@pytest.mark.parametrize(
    ("name", "text", "sign"),
    [
        ("testAccuracy.csv", WIDE, "the file's name says 'accuracy'"),
        ("results.csv", f"Mean reward by task\n\n{WIDE}", "the title in results.csv says 'reward'"),
        ("results.csv", f"# Set size, maximised\n{WIDE}", "the title in results.csv says 'maximised'"),
    ],
    ids=["file", "title", "comment"],
)
def test_a_heading_that_says_gain_states_the_direction(write, name, text, sign):
    runs, notes = noted(path := write(text, name), wide=True)
    assert runs["maximize_value"].all() and sign in notes
    assert not ek.read_runs(path, wide=True, maximize=False)["maximize_value"].any()


def test_a_name_that_says_gain_needs_no_word():
    runs = ek.read_runs(wide(LEVELS).melt(ignore_index=False, var_name="algorithm", value_name="accuracy"))
    assert ek.compare.analyze(runs).ranking.index[0] == "C"


@pytest.mark.parametrize("values", [LEVELS, np.minimum(130 * LEVELS, 100)])
def test_values_alone_are_left_for_the_analysis_to_ask(values):
    with pytest.raises(ek.InputError, match="Is larger or smaller 'value' better"):
        ek.compare.analyze(noted(wide(values))[0])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("results.csv", wide(1 - LEVELS).to_csv()),
        ("results.csv", wide(1000 * LEVELS).to_csv()),
        ("results.csv", wide(LEVELS / LEVELS.max(axis=1, keepdims=True) * [1, 0.8, 1] ** LEVELS).to_csv()),
        ("results.csv", wide(np.random.default_rng(0).random((40, 3))).to_csv()),
        ("results.csv", wide(LEVELS[-4:]).to_csv()),
        ("accuracy_loss.csv", WIDE),
        ("accelerated.csv", WIDE),
        ("accuracy.csv", "algorithm,instance,cost\nA,p,1\nB,p,2\n"),
        ("results.csv", wide(LEVELS).melt(ignore_index=False, var_name="algorithm", value_name="gap").to_csv()),
    ],
    ids=["errors", "costs", "ratios", "uniform", "few", "loss", "part of a word", "named cost", "named gap"],
)
def test_costs_raise_no_doubt(write, name, text):
    runs, _ = noted(write(text, name), wide="algorithm" not in text)
    assert not outcomes_of(runs, runs.columns[3]).maximised.any()


def test_a_file_named_after_its_algorithm_is_no_sign(write):
    files = [write("instance,value\np,1\nq,2\n", f"{name}.csv") for name in ("HV-EA", "GA")]
    assert "maximize_value" not in noted(*files)[0]


def test_the_summary_admits_a_guess(write):
    hint = "value minimised. The data state no direction; if larger is better, say maximize=True."
    assert account.summary(reading(write(WIDE), wide=True)).endswith(hint)
    assert account.summary(reading(write(WIDE), wide=True, maximize=False)).endswith("value minimised.")
    assert account.summary(reading(write("algorithm,cost\nA,1\nB,2\n"))).endswith("cost minimised.")


@pytest.mark.parametrize("name", ["tables/gh_2008.csv", "rdata/data_gh_2008.RData", "rdata/data_gh_2010.RData"])
def test_the_real_accuracies(shared, name):
    runs = ek.read_runs(shared / name)
    with pytest.raises(ek.InputError, match="look like accuracies"):
        ek.compare.analyze(runs)


@pytest.mark.parametrize(("name", "is_wide"), [("comparison", True), ("experiment", False)])
def test_the_real_set_sizes_look_like_any_cost(shared, name, is_wide):
    found = reading(shared / f"tables/rgg_complete_{name}.out", wide=is_wide, columns={"instance": ["Size", "Radius"]})
    assert not found.warnings and "say maximize=True" in account.summary(found)


def test_slices_say_each_direction():
    runs = pd.MultiIndex.from_product([["A", "B"], list("pqrs"), [1, 2]], names=tables.KEYS).to_frame(index=False)
    is_gain = runs["instance"] < "r"
    runs = runs.assign(value=np.arange(16), maximize_value=is_gain, kind=np.where(is_gain, "pack", "tour"))
    summary = ek.compare.analyze(runs, "value", by="kind").summary
    assert "value maximised for pack; value minimised for tour)." in summary
    assert "; value maximised)." in ek.compare.analyze(runs, "value", by="kind", maximize=True).summary


def test_the_title_on_a_worksheet_is_a_sign(tmp_path):
    rows = [["Test accuracy", "", ""], ["instance", "A", "B"], ["a", 0.5, 0.6], ["b", 0.4, 0.3]]
    pd.DataFrame(rows).to_excel(tmp_path / "table.xlsx", header=False, index=False)
    assert ek.read_runs(tmp_path / "table.xlsx", wide=True)["maximize_value"].all()


def test_a_direction_follows_its_measure_to_the_shared_spelling(write):
    files = write("instance,gain\ni,1\n", "a.csv"), write("instance,Gain,maximize_Gain\ni,2,true\n", "b.csv")
    assert ek.read_runs(*files)["maximize_gain"].any()
