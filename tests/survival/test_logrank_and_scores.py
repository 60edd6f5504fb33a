import itertools
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st
from scipy import stats
from statsmodels.duration.survfunc import survdiff

import expkit as ek
from expkit.survival import kaplan_meier, logrank, standings
from tests.support import paths
from tests.support.comparing import runs_of

REFERENCE = paths.REFERENCE / "survival"
EXPECTED = json.loads((REFERENCE / "expected.json").read_text())["logrank"]
RUNS = pd.read_csv(REFERENCE / "runs.csv")


def timed(times, cutoff=np.inf):
    """From an array of instances by algorithms by runs."""
    runs = runs_of(times)
    return runs.assign(time=runs["cost"].clip(upper=cutoff), solved=runs["cost"] <= cutoff).drop(columns="cost")


@pytest.mark.parametrize("case", EXPECTED)
def test_the_logrank_test_matches_r(case):
    options = {"algorithms": list(case.split("_")[0]), "rho": int("rho" in case), "cluster": False}
    test, expected = logrank(RUNS, "instance" if "strata" in case else None, **options), EXPECTED[case]
    assert (test.statistic, test.df, test.pvalue) == pytest.approx((expected["chisq"], expected["df"], expected["p"]))
    counts = test.to_frame().sort_index()
    np.testing.assert_allclose(counts[["observed", "expected"]].T, [expected["observed"], expected["expected"]])
    np.testing.assert_allclose(test.covariance, expected["var"])


@settings(max_examples=25)
@given(st.integers(0, 10**6), st.sampled_from([0, 1]))
def test_each_pair_is_tested_as_if_the_others_were_not_there(seed, rho):
    rng = np.random.default_rng(seed)
    runs = timed(rng.integers(0, 6, (2, 3, 4))).assign(solved=rng.random(24) < 0.7).sample(frac=0.8, random_state=seed)
    for pair in logrank(runs, rho=rho).pairs.itertuples():
        alone = logrank(runs, algorithms=[pair.a, pair.b], rho=rho)
        assert pair.statistic == pytest.approx(alone.statistic, abs=1e-9)
        assert alone.to_frame().eval("observed - expected")[pair.a] >= -1e-9


def test_other_strata_agree_with_statsmodels():
    runs = RUNS.assign(large=RUNS["size"] > 2, odd=RUNS["run"] % 2)
    theirs = survdiff(runs["time"], runs["solved"], runs["algorithm"], strata=runs["large"] * 2 + runs["odd"])
    test = logrank(runs, ["large", "odd"])
    assert test.statistic == pytest.approx(theirs[0])
    assert any("strata='instance'" in caveat for caveat in test.caveats)
    with pytest.raises(ek.InputError, match="strata= names 'nothing'"):
        logrank(runs, "nothing")


def test_with_one_run_each_the_stratified_test_is_a_sign_test():
    times = np.random.default_rng(1).exponential(size=(50, 2, 1))
    wins = int((times[:, 0] < times[:, 1]).sum())
    assert logrank(timed(times)).statistic == pytest.approx((2 * wins - 50) ** 2 / 50)


def test_without_anything_to_compare_there_is_no_test():
    never, apart = logrank(timed(np.full((3, 2, 2), 9), 5)), logrank(RUNS.assign(instance=range(len(RUNS))))
    assert (never.statistic, never.pvalue, never.summary) == (0, 1, "There is no test, since no run was solved.")
    assert apart.summary.startswith("There is no test: no run within each instance")
    assert "no winner" in standings(timed(np.full((3, 2, 2), 9), 5)).summary
    with pytest.raises(ek.InputError, match="from 2 to"):
        logrank(RUNS, algorithms=["A"])


@pytest.mark.parametrize("analysis", [logrank, standings])
def test_the_result_says_which_pairs_the_correction_covers(analysis):
    everyone, against = analysis(RUNS), analysis(RUNS, control="C")
    assert "covers all 3 pairs" in " ".join(everyone.caveats)
    assert "covers the 2 pairs with C" in " ".join(against.caveats)
    for result, pairs in ((everyone, 3), (against, 2)):
        assert result.pairs["adjusted pvalue"].min() == pytest.approx(result.pairs["pvalue"].min() * pairs)


@settings(max_examples=25)
@given(st.integers(0, 10**6), st.sampled_from([1, 2, 10]))
def test_par_is_the_restricted_mean_plus_the_penalty_for_what_is_unsolved(seed, penalty):
    rng = np.random.default_rng(seed)
    runs = timed(rng.integers(0, 14, (3, 2, 4)), 10).drop(index=rng.integers(24))
    result, curves = standings(runs, penalty=penalty, cutoff=10, resamples=100), kaplan_meier(runs)
    for name, mean in curves.restricted_mean(10)["mean"].items():
        expected = mean + (penalty - 1) * 10 * (1 - curves.solved_by(10, name))
        assert result.ranking.loc[name, f"PAR{penalty}"] == pytest.approx(expected)
    assert result.ranking["first"].sum() == pytest.approx(1)


def test_leads_are_paired_over_instances_and_unpaired_on_one():
    times = np.random.default_rng(2).lognormal(1, 1, (12, 3, 5))
    scores = np.where(times <= 8, times, 16)
    for pair in standings(timed(times, 8)).pairs.itertuples():
        test = stats.ttest_rel(*(scores[:, "abc".index(name)].mean(axis=1) for name in (pair.b, pair.a)))
        assert (pair.pvalue, pair.low, pair.high) == pytest.approx((test.pvalue, *test.confidence_interval()))
    for pair in standings(timed(times, 8), instance="i3", cutoff=8).pairs.itertuples():
        test = stats.ttest_ind(*(scores[2, "abc".index(name)] for name in (pair.b, pair.a)), equal_var=False)
        assert (pair.pvalue, pair.low, pair.high) == pytest.approx((test.pvalue, *test.confidence_interval()))


def test_the_share_first_is_that_of_all_resamples():
    times = np.array([[1, 4, 2], [6, 2, 5], [3, 3, 9], [8, 9, 1]], dtype=float)
    totals = np.array([times[list(drawn)].sum(axis=0) for drawn in itertools.product(range(4), repeat=4)])
    is_first = totals == totals.min(axis=1, keepdims=True)
    found = standings(timed(times[..., None]), resamples=20_000, rng=1).ranking["first"].sort_index()
    np.testing.assert_allclose(found, (is_first / is_first.sum(axis=1, keepdims=True)).mean(axis=0), atol=0.012)


@pytest.mark.parametrize("shape", [(40, 2, 1), (1, 2, 40)])
def test_intervals_cover_a_known_lead(shape):
    rng, hits = np.random.default_rng(3), np.zeros(3)
    means = np.array([1.0, 1.6])
    unsolved = np.exp(-2 / means)
    par2 = means * (1 - unsolved) + 2 * unsolved
    keys = timed(np.zeros(shape))
    for _ in range(200):
        time = rng.exponential(means[:, None], shape).ravel()
        result = standings(keys.assign(time=time, solved=True), cutoff=2, resamples=200, rng=rng)
        pair = result.pairs.iloc[0]
        sign = 1 if pair["a"] == "a" else -1
        more = sign * np.diff(unsolved).item() * shape[0]
        low, high = result.ranking.loc["a", ["ERT low", "ERT high"]] if shape[0] == 1 else (0, 0)
        lead = sign * np.diff(par2).item()
        hits += [
            pair["low"] <= lead <= pair["high"],
            pair["solved low"] <= more <= pair["solved high"],
            low <= 1 <= high,
        ]
    assert (abs(hits[: 2 if shape[0] > 1 else 3] / 200 - 0.95) <= 0.045).all()


def test_mixed_limits_are_cut_to_the_smallest_of_their_instance_openly():
    result = standings(RUNS)
    assert result.limits.tolist() == [150, 150, 150, 150, 60, 60] and result.cutoff == 150
    assert "On 2 instances the runs had different limits" in result.caveats[0]
    limit = RUNS["instance"].map(result.limits)
    scores = RUNS["time"].where((RUNS["solved"] == 1) & (RUNS["time"] <= limit), 2 * limit)
    np.testing.assert_allclose(result.ranking["PAR2"].sort_index(), scores.groupby(RUNS["algorithm"]).mean())


@pytest.mark.parametrize(
    ("stops", "columns", "cutoff", "limit"),
    [
        ([0.2], {}, None, 40),
        ([0.2], {}, 60, 60),
        ([0.2], {"cutoff": 60}, None, 60),
        ([0.01] * 5, {}, None, 40),
        ([0, -1], {"status": "timeout"}, 60, 60),
        ([0.2, 60], {}, 100, 60),
        ([60.01, 60.02, 66], {}, None, 60.02),
        ([3, *np.linspace(60, 60.04, 5), 130], {}, None, 60.02),
    ],
)
def test_the_limit_is_not_where_a_run_gave_up_or_overran(stops, columns, cutoff, limit):
    unsolved = pd.DataFrame({"algorithm": "b", "time": stops, "solved": False} | columns)
    runs = pd.concat([pd.DataFrame({"algorithm": "a", "time": [10, 40], "solved": True}), unsolved])
    result = standings(runs, cutoff=cutoff, resamples=100)
    assert [result.cutoff, *result.ranking["PAR2"]] == pytest.approx([limit, 25, 2 * limit])
    assert any("No limit is stated" in caveat for caveat in result.caveats) == (limit == 40)


def test_no_limit_is_invented_and_the_tables_own_is_not_exceeded():
    runs = timed([[[1], [10]], [[3], [4]]])
    assert "with every run solved" in standings(runs).summary
    assert standings(runs.drop(columns="solved").assign(cutoff=10), cutoff=20).ranking["PAR2"].tolist() == [2, 12]


def test_an_instance_that_an_algorithm_lacks_is_left_out_openly():
    result = standings(RUNS.query("algorithm != 'B' or instance != 'i2'"), cutoff=50)
    assert "1 of 6 instances lack runs of some algorithm and are left out: 'i2'" in result.caveats[0]
    assert result.ranking["PAR2"].equals(standings(RUNS.query("instance != 'i2'"), cutoff=50).ranking["PAR2"])


def test_ties_constant_leads_and_single_runs_are_explained():
    assert "a and b tie" in standings(timed(np.arange(4.0).repeat(2).reshape(4, 2, 1))).summary
    assert standings(timed([[[1], [2]], [[5], [6]], [[7], [8]]])).pairs["pvalue"].item() == 0.25
    assert "single run" in standings(timed([[[1], [2]]])).summary


def test_a_winner_that_depends_on_the_penalty_is_named():
    result = standings(timed([[[1], [7]]] * 5 + [[[99], [7]]], 10))
    assert result.ranking.index[0] == "a"
    assert "by PAR10 b wins" in " ".join(result.caveats)


def test_the_winner_of_sat_2023_is_not_significantly_better_and_not_faster_more_often(shared):
    runs = ek.read_runs(shared / "competitions" / "sat2023-results_main_detailed.csv", cutoff=5000)
    result = standings(runs, rng=1)
    winner, fourth = result.ranking.index[[0, 3]]
    assert (winner, round(result.ranking["PAR2"].iloc[0], 3)) == ("SBVA-sbva_cadical", 3274.012)
    pair = result.pairs.iloc[0]
    assert (round(pair["lead"], 1), round(pair["pvalue"], 3)) == (322.7, 0.114)
    assert (pair["low"], pair["high"]) == pytest.approx((-75, 720), abs=5)
    assert "is not significant" in result.summary
    explained = next(caveat for caveat in result.caveats if "log-rank" in caveat)
    for words in (f"{fourth}, in place 4, is faster more often", "p = 0.00056", "187 instances", "behind on 126"):
        assert words in explained
    assert "covers all 861 pairs" in " ".join(result.caveats)


def test_the_figures_show_the_tables_numbers():
    result = standings(RUNS, rng=1)
    leads = ek.plots.score_leads(result).data
    assert [trace.x[0] for trace in leads] == result.pairs[["lead", "solved more"]].head(2).to_numpy().ravel().tolist()
    assert [trace.x[0] for trace in ek.plots.rank_stability(result).data] == [1, 2, 3]
