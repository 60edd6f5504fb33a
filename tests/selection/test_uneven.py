"""Selection with failures, holes and limits that differ, and with features that do not help."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import expkit as ek
from expkit.selection import evaluate, scenario, selectors
from tests.support import uneven
from tests.support.comparing import said, sections, texts


@pytest.fixture
def small_forests(monkeypatch):
    monkeypatch.setattr(selectors, "_TREES", 10)


def table(values, name="cost", **columns):
    """From instances by algorithms, with a feature `size`."""
    size, amount = np.shape(values)
    runs = pd.DataFrame({"algorithm": list("ABCDEF"[:amount]) * size, "run": 1, name: np.ravel(values)})
    place = np.repeat(np.arange(size), amount)
    return runs.assign(instance=np.char.add("i", place.astype(str)), size=place, **columns)


def drawn(seed):
    rng = np.random.default_rng(seed)
    runs = uneven.experiment(rng, instances=12, runs=(2, 3, 1), skewed=True, failures=0.3, holes=0.05)
    return runs.assign(size=runs["instance"].str[1:].astype(float)), rng


def with_own_limits(seed=1):
    """B is quicker where the limit is 10. Only A solves most of those whose limit is 1,000."""
    rng, limit = np.random.default_rng(seed), np.repeat([10.0, 1000], [16, 64])
    times = np.r_[rng.uniform([5, 0.5], [12, 3], (8, 2)), rng.uniform([50, 900], [300, 3000], (32, 2))].ravel()
    return table(np.minimum(times, limit).reshape(40, 2), "time", solved=times < limit, cutoff=limit)


def test_a_crash_is_worse_than_every_valid_run():
    runs = table(
        [[1, 2, 0], [5, 0, 0], [7, 4, 9]], status=["ok", "ok", "OOM", "ok", "crash", "segfault", "ok", "ok", "ok"]
    )
    found = scenario(runs)
    assert found.costs.to_numpy().tolist() == [[1, 2, 7], [5, 10, 10], [7, 4, 9]]
    assert found.summary.startswith("2 of 3 runs of C and 1 of 3 of B failed.")
    assert scenario(runs, maximize=True).costs.loc["i1"].tolist() == [5, 0, 0]


@pytest.mark.parametrize("lead", [0, 1, 1e6])
def test_an_algorithm_that_mostly_crashes_is_not_the_single_best(lead):
    fails = np.arange(40) >= 19
    costs = np.column_stack([np.where(fails, np.nan, 100 - lead), np.full(40, 100)])
    found = scenario(table(costs, status=np.where(np.isnan(costs), "error", "ok").ravel()), value="cost")
    assert found.single_best_algorithm == "B" and (found.winners[fails] == "B").all()


def test_an_empty_cell_is_no_loss_and_an_incumbent_is_a_result():
    found = scenario(
        table([[1, 2], [np.nan, 2], [np.nan, 3], [3, 5]], status=["timeout", "ok", "", "ok", "", "ok", "ok", "ok"])
    )
    assert list(found.instances) == ["i0", "i3"] and found.single_best == 2
    assert "A ran 2 of the 4 instances" in found.summary


def test_what_a_crash_wrote_for_a_feature_is_ignored():
    runs = table([[1, 2], [4, 3], [5, 0]], status=["ok"] * 5 + ["crash"])
    for junk in (np.nan, -1):
        assert scenario(runs.assign(size=[0, 0, 1, 1, 2, junk])).features["size"].tolist() == [0, 1, 2]


def test_each_instance_has_its_own_limit():
    runs = with_own_limits()
    found = scenario(runs, penalty=2)
    expected = runs["time"].where(runs["solved"], 2 * runs["cutoff"]).to_numpy().reshape(40, 2)
    assert found.costs.to_numpy() == approx(expected) and found.single_best_algorithm == "A"
    assert found.cutoff == 1000 and found.cutoffs.tolist() == [10] * 8 + [1000] * 32
    assert scenario(runs, cutoff=100).cutoffs.tolist() == [10] * 8 + [100] * 32
    assert ek.widgets.selection(runs, penalty=2).result.costs.equals(found.costs)


@pytest.mark.parametrize("method", ["regression", "survival", "gamble"])
def test_features_that_take_longer_than_an_instance_s_limit_lose_it(method, small_forests):
    found = scenario(with_own_limits().assign(feature_cost=20.0))
    costs = ek.selection.compare(found, [method], folds=2, rng=0).evaluations[method].costs
    assert (costs[:8] == 100).all() and costs[8:].median() < 1000
    assert found.data.in_turn([(0, 0.1)], np.zeros(40, dtype=int)).loss[:8].tolist() == [100] * 8


def test_some_instances_may_have_no_limit(small_forests):
    runs = with_own_limits()
    runs = runs.assign(cutoff=runs["cutoff"].where(runs["size"] < 8), solved=runs["solved"] | (runs["size"] >= 8))
    found = ek.selection.compare(runs, ["forest", "schedule", "gamble"], folds=2, rng=0).to_frame()
    assert np.isfinite(found["PAR10"]).all() and found.loc["single best", "solved"] == runs["solved"][::2].sum()


@pytest.mark.parametrize("seed", range(3))
def test_what_must_change_nothing(seed):
    runs, rng = drawn(seed)
    expected = evaluate(runs, "clustering", folds=2, rng=0)
    for changed in (
        uneven.with_other_failed_values(runs, rng),
        uneven.with_synonyms(runs, rng),
        uneven.with_lone_instance(runs),
        uneven.shuffled(runs, rng),
    ):
        found = evaluate(changed, "clustering", folds=2, rng=0)
        assert found.scenario.costs.equals(expected.scenario.costs) and found.to_frame().equals(expected.to_frame())
    other, back = uneven.renamed(uneven.negated(runs))
    costs = -scenario(other).costs.rename(index=back, columns=back)
    pd.testing.assert_frame_equal(costs, expected.scenario.costs, check_like=True)


@pytest.mark.parametrize("better", ["smaller", "larger"])
def test_summary_table_and_figures_agree(better):
    runs = table([[1, 0], [2, 0], [9, 0], [3, 4], [4, 3]], status=["ok", "error"] * 3 + ["ok"] * 4)
    explorer = ek.widgets.selection(runs, better=better)
    found, shown = explorer.result, sections(explorer)
    assert found.to_frame().index[0] == found.single_best_algorithm == "A" and "A is the single best" in found.summary
    assert "A is better on 4 instances and B on 1" in texts(shown["Pair"])
    figure = ek.plots.instance_scatter(found)
    assert figure.data[2].name == "A is better (4)" and figure.data[1].text[:3] == ("failed",) * 3


def test_the_baseline_is_the_single_best_of_the_training_folds():
    runs = table([[1, 4], [1, 2], [3, 1], [2, 1]], fold=np.repeat([1, 2], 4))
    found = evaluate(runs, "fixed", rng=0)
    assert (found.single_best, found.baseline, found.gap_closed) == (7 / 4, 11 / 4, 0)
    assert found.hindsight_gap_closed == approx(-4 / 3) and "In hindsight it is A" in said(found)
    assert found.to_frame()["gap closed"].tolist() == approx([1, 0, 4 / 7, 0])
    assert ek.selection.compare(runs, ["fixed"], rng=0).to_frame().equals(found.to_frame())


def test_all_methods_are_judged_against_one_baseline():
    runs = table(np.random.default_rng(0).lognormal(size=(30, 6)), "time", solved=True)
    found = ek.selection.compare(runs, ["fixed", "gamble"], folds=4, rng=0).evaluations
    assert found["gamble"].baseline == found["fixed"].score > found["fixed"].single_best


@pytest.mark.slow
@pytest.mark.parametrize("method", ["forest", "clustering"])
def test_equal_algorithms_and_a_useless_feature_close_no_gap(method, small_forests):
    rng = np.random.default_rng(1)
    tables = (table(rng.lognormal(3, 1, (100, 6)), "time", solved=True) for _ in range(60))
    found = [evaluate(runs, method, folds=5, rng=rng) for runs in tables]
    assert np.mean([each.gap_interval[0] <= 0 <= each.gap_interval[1] for each in found]) >= 0.9
    assert np.mean([each.gap_closed for each in found]) == approx(0, abs=0.1)


def test_a_gain_on_two_instances_is_not_clear_but_one_on_many_is(small_forests):
    def saving(amount):
        times = np.tile([10.0, 11], (60, 1))
        times[:amount, 0], times[50:, 1] = 100, 100
        return table(times, "time", solved=(times < 100).ravel(), cutoff=100).assign(
            size=lambda runs: runs["size"] < amount
        )

    few, many = (ek.selection.fit(scenario(saving(amount), "size"), rng=0) for amount in (2, 9))
    assert few.features == () and "no clear gain" in said(few) and many.pick({"size": True}) == "B"
    declined = evaluate(scenario(saving(2), "size"), folds=60, rng=0)
    assert declined.gap_closed == 0 and declined.gap_interval[1] > 0.5 and "no clear gain" in declined.summary


@pytest.mark.slow
def test_the_default_is_no_worse_than_the_single_best_on_mip(shared):
    found = ek.selection.read_scenario(shared / "aslib" / "MIP-2016")
    assert min(evaluate(found, rng=seed).hindsight_gap_closed for seed in range(1, 6)) >= 0
