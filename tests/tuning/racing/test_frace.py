"""A race's tests against irace and SciPy, and its replay on tables as people have them."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats

import expkit as ek
from expkit._stats.ranks import ranked
from expkit.tuning import race
from expkit.tuning.racing.elimination_tests import TESTS, EliminationRule
from tests.support import paths

REFERENCE = paths.REFERENCE / "racing"
EXPECTED = json.loads((REFERENCE / "expected.json").read_text())["races"]
COSTS = arrays(float, st.tuples(st.integers(1, 12), st.integers(2, 6)), elements=st.integers(0, 4), fill=st.nothing())


@pytest.fixture
def table():
    return pd.read_csv(REFERENCE / "continuous.csv")


def long(table):
    runs = table.rename_axis("instance").reset_index().melt("instance", var_name="algorithm", value_name="cost")
    return runs.assign(run=1)


@pytest.mark.parametrize("name", EXPECTED)
def test_a_race_follows_irace_step_for_step(name):
    result, expected = race(pd.read_csv(REFERENCE / name)), EXPECTED[name]
    assert (result.runs_used, len(result.steps)) == (expected["evaluations"], len(expected["steps"]))
    for number, step in enumerate(expected["steps"], 1):
        row, standings = result.steps.loc[number], result.standings.query(f"step == {number}").set_index("candidate")
        assert row["test"] == step["test"].split("_")[0]
        wanted = np.array([step[key] for key in ("statistic", "p_value", "critical_difference")], float)
        np.testing.assert_allclose(row[["statistic", "pvalue", "critical difference"]].astype(float), wanted, rtol=1e-9)
        assert standings["rank sum"].to_dict() == step["rank_sums"]
        assert standings.index[standings["survives"]].tolist() == step["survivors"]
    assert result.best == expected["steps"][-1]["best"]


def test_of_two_one_that_is_never_better_goes_without_a_test():
    result = race(pd.DataFrame({"slow": [2, 3, 4, 5, 6, 0], "fast": [2, 3, 4, 5, 5, 9]}))
    assert (result.survivors, result.steps["test"].iloc[-1]) == (("fast",), "dominance")
    assert result.eliminations["reason"].item() == "It is better than 'fast' on none of 5 blocks, and worse on 1."
    twins = race(pd.DataFrame({"b": range(9), "a": range(9)}))
    assert twins.survivors == ("b",)
    assert "ties with 'b'" in twins.eliminations["reason"].item()


def test_full_ties_drop_nobody_and_full_agreement_all_but_one():
    assert len(race(pd.DataFrame(np.ones((8, 3)))).survivors) == 3
    agreed = race(pd.DataFrame(np.tile([2, 1, 3], (8, 1))))
    assert (agreed.survivors, agreed.steps["critical difference"].iloc[-1]) == (("1",), 0)


@pytest.mark.parametrize("test", TESTS[1:])
@pytest.mark.parametrize("scale", [1, 1e200, 1e-200])
def test_t_tests_agree_with_scipy(test, scale):
    costs = np.random.default_rng(2).normal([0.9, 0, 0.5, 1.2, 0.2], 1, (25, 5))
    best = costs.mean(axis=0).argmin()
    raw = np.array([1 if j == best else stats.ttest_rel(costs[:, j], costs[:, best]).pvalue for j in range(5)])
    holm = [max(min(1, q * (raw >= q).sum()) for q in raw[raw <= p]) for p in raw]
    wanted = {"t": raw, "t-bonferroni": np.minimum(5 * raw, 1), "t-holm": np.array(holm)}[test]
    verdict = EliminationRule(test).judge(costs * scale)
    np.testing.assert_allclose(verdict.pvalues, wanted)
    assert verdict.worse.tolist() == (wanted < 0.05).tolist()
    assert 0 < verdict.worse.sum() < 4


@pytest.mark.parametrize(("blocks", "digits"), [(12, 9), (49, 9), (50, 9), (30, 0)])
def test_wilcoxon_agrees_with_scipy(blocks, digits):
    costs = np.random.default_rng(blocks).normal([0.5, 0], 1, (blocks, 2)).round(digits)
    method = "exact" if blocks < 50 and digits else "asymptotic"
    assert EliminationRule().judge(costs).pvalue == pytest.approx(
        stats.wilcoxon(*costs.T, method=method, correction=True)[1]
    )


def test_ranks_favour_the_usual_winner_and_t_tests_the_best_mean():
    gamble = np.tile([9, 9, 9, 9, 9, 9, 9, 9, 9, 200], 60)
    table = pd.DataFrame({"gamble": gamble, "steady": 10, "slow": 50})
    assert race(table, first_test=200).survivors == ("gamble",)
    assert race(table, test="t", first_test=200).survivors == ("steady",)


@given(COSTS)
def test_ranks_and_friedman_agree_with_scipy(costs):
    np.testing.assert_array_equal(ranked(costs), stats.rankdata(costs, axis=1))
    if costs.shape[1] > 2 and len(costs) > 1 and np.ptp(costs, axis=1).any():
        assert EliminationRule(first_test=2).judge(costs).pvalue == pytest.approx(
            stats.friedmanchisquare(*costs.T).pvalue
        )


@settings(max_examples=40)
@given(COSTS, st.sampled_from(TESTS), st.integers(1, 3))
def test_every_candidate_is_accounted_for_whatever_the_direction_and_unit(costs, test, each_test):
    table = pd.DataFrame(np.where(costs == 4, np.inf, costs))
    table.iloc[0, 0] = 0
    options = {"test": test, "alpha": 0.3, "first_test": 2, "each_test": each_test}
    result = race(table, **options)
    assert sorted(result.to_frame().index) == list(map(str, table.columns))
    assert result.to_frame()["blocks"].sum() == result.runs_used
    assert ((result.eliminations["step"] - 2) % each_test == 0).all()
    assert not result.eliminations["reason"].str.contains("nan").any()
    mirrored = race(-8 * table, maximize=True, **options)
    assert (mirrored.survivors, mirrored.runs_used) == (result.survivors, result.runs_used)


def test_a_short_budget_or_table_gives_survivors_and_the_reason(table):
    poor = race(table, budget=45)
    assert poor.runs_used <= 45 < poor.runs_used + len(poor.survivors) + 1
    assert "budget of 45 runs" in poor.stopped
    short = race(table[:3])
    assert (len(short.survivors), short.runs_used) == (8, 24)
    assert short.best == table[:3].rank(axis=1).sum().idxmin()
    assert "no more blocks" in short.stopped
    assert "No test was made" in short.caveats[-1]


def test_a_runs_table_races_as_its_matrix_does(table):
    runs = long(table)
    pd.testing.assert_frame_equal(race(runs).standings, race(table).standings)
    shuffled = runs.assign(block=runs["instance"]).sample(frac=1, random_state=1)
    assert race(shuffled).steps["alive"].tolist() == race(table).steps["alive"].tolist()


def test_a_failed_run_loses_its_block_and_a_missing_one_is_explained(table):
    runs = long(table).assign(status="ok")
    runs.loc[runs["algorithm"] == "c2", ["cost", "status"]] = [0, "error"]
    assert race(runs).to_frame().index[-1] == "c2"
    table.loc[3, "c2"] = np.nan
    assert race(table).standings.equals(race(table.drop(3)).standings)
    assert "left out: '3'" in " ".join(race(table).caveats)
    table.loc[2:, "c2"] = np.nan
    assert "no test rejected it" in race(table).to_frame().loc["c2", "outcome"]


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda t: t[["c1"]], {}, "two candidates or more"),
        (lambda t: t[:0], {}, "no results"),
        (lambda t: t.assign(note="x"), {}, "'note' cannot"),
        (lambda t: t * np.inf, {}, "Every run failed"),
        (lambda t: long(t).iloc[[0, 0, 40]], {}, "twice"),
        (lambda t: long(t).iloc[[0, 40]], {}, "cannot race"),
        (lambda t: t, {"test": "anova"}, "choices are"),
        (lambda t: t, {"alpha": 95}, "between 0 and 1"),
        (lambda t: t, {"first_test": 1}, "2 or more"),
        (lambda t: t, {"budget": 7}, "8 or more"),
    ],
)
def test_bad_input_is_named(table, change, options, message):
    with pytest.raises(ek.InputError, match=message):
        race(change(table), **options)
