"""The tests of algorithms against R (tests/reference/comparison), SciPy, and values worked out by enumeration."""

import json
from itertools import product

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

import expkit as ek
from expkit import compare
from expkit._stats import studentized_range
from tests.support import paths

FOLDER = paths.REFERENCE / "comparison"
R = json.loads((FOLDER / "expected.json").read_text())
RUNS = {path.stem: pd.read_csv(path) for path in FOLDER.glob("*.csv")}
SINGLE = ["single", "single_ties"]
TABLE_A1 = [0.591, 1.587, 0.210, 0.158, 0.797], [0.490, 0.315, 0.641, 1.413, 0.401]


def close(expected, rel=1e-8):
    return approx(expected, rel=rel, abs=1e-13)


def samples(case, names=None):
    groups = {name: rows["cost"].to_numpy() for name, rows in RUNS[case].groupby("algorithm")}
    return [groups[name] for name in (names.split("-") if names else groups)]


def by_pair(result, column):
    return {"-".join(sorted(key)): value for *key, value in result.pairs[["a", "b", column]].to_numpy()}


def assert_as_r(test, expected):
    assert (test.statistic, test.pvalue) == close((expected["statistic"], expected["p"]))


@pytest.mark.parametrize("case", SINGLE)
def test_global_tests_on_one_instance(case):
    anova = R[case]["anova"]
    result = compare.analyze(RUNS[case], family="parametric")
    assert (result.statistic, result.pvalue) == close((anova["algorithm"]["F"], anova["algorithm"]["p"]))
    assert result.df == (anova["algorithm"]["df"], anova["Residuals"]["df"])
    assert result.design == "one instance"
    welch = compare.f_test(*samples(case), equal_variances=False)
    assert_as_r(welch, R[case]["welch_anova"])
    assert welch.df == close(R[case]["welch_anova"]["df"])
    assert_as_r(compare.kruskal_wallis(*samples(case)), R[case]["kruskal"])
    assert_as_r(compare.analyze(RUNS[case]), R[case]["kruskal"])


@pytest.mark.parametrize(("case", "pair"), list(product(SINGLE, ["A-B", "A-C", "B-C"])))
def test_pairs_on_one_instance(case, pair):
    x, y = samples(case, pair)
    assert_as_r(compare.t_test(x, y), R[case]["t_welch"][pair])
    assert_as_r(compare.t_test(x, y, equal_variances=True), R[case]["t_pooled"][pair])
    assert_as_r(compare.mann_whitney(x, y), R[case]["wilcox_default"][pair])
    assert_as_r(compare.mann_whitney(x, y, exact=False), R[case]["wilcox_normal"][pair])
    assert_as_r(compare.ks_test(x, y), R[case]["ks_exact"][pair])
    effects = compare.effect_sizes(x, y, rng=1).to_frame()
    assert effects.loc["A12", "estimate"] == close(R[case]["a12"][pair])
    assert list(effects.loc["mean difference", ["low", "high"]]) == close(R[case]["t_welch"][pair]["ci"])
    assert effects.loc["Hodges-Lehmann shift", "estimate"] == close(np.median(np.subtract.outer(x, y)))
    d = R[case]["t_pooled"][pair]["statistic"] * np.sqrt(1 / len(x) + 1 / len(y))
    assert effects.loc["Cohen's d", "estimate"] == close(d)


@pytest.mark.parametrize("case", SINGLE)
def test_holm_on_mann_whitney(case):
    assert by_pair(compare.analyze(RUNS[case]), "adjusted pvalue") == close(R[case]["pairwise_wilcox_holm"])


@pytest.mark.parametrize("case", RUNS)
def test_tukey_uses_the_error_of_the_design(case):
    result = compare.analyze(RUNS[case], family="parametric", correction="tukey", question="instances")
    assert (result.statistic, result.pvalue) == close([R[case]["anova"]["algorithm"][key] for key in "Fp"])
    for row in result.pairs.to_dict("records"):
        expected, sign = R[case]["tukey"]["-".join(sorted([row["a"], row["b"]]))], 1 if row["a"] < row["b"] else -1
        assert row["adjusted pvalue"] == close(expected["p"], 1e-6)
        assert sign * row["difference"] == close(expected["diff"])
        assert sorted([sign * row["low"], sign * row["high"]]) == close(expected["ci"], 1e-6)


@pytest.mark.parametrize("pair", R["design_a"]["sign"])
def test_paired_tests(pair):
    x, y = samples("design_a", pair)
    assert_as_r(compare.t_test(x, y, paired=True), R["design_a"]["t_paired"][pair])
    assert_as_r(compare.signed_rank(x, y, exact=False), R["design_a"]["signed_rank"][pair])
    assert compare.signed_rank(x, y).pvalue == close(R["design_a"]["signed_rank_exact_p"][pair])
    assert_as_r(compare.sign_test(x, y), R["design_a"]["sign"][pair])


def test_one_run_on_each_instance():
    runs, expected = RUNS["design_a"], R["design_a"]
    default = compare.analyze(runs)
    assert_as_r(default, expected["friedman"])
    assert_as_r(compare.friedman(*samples("design_a")), expected["friedman"])
    assert by_pair(default, "pvalue") == close(expected["signed_rank_exact_p"])
    assert default.ranking["mean rank"].to_dict() == close(expected["nemenyi"]["mean_ranks"])
    assert default.effect_size == ("Kendall's W", approx(0.435780, abs=1e-6))
    assert by_pair(compare.analyze(runs, pair_test="conover"), "pvalue") == close(expected["conover"]["p_unadjusted"])
    nemenyi = compare.analyze(runs, correction="nemenyi")
    assert by_pair(nemenyi, "adjusted pvalue") == close(expected["nemenyi"]["p"], 1e-6)
    assert nemenyi.minimal_significant_difference == close(expected["nemenyi"]["cd"], 1e-6)
    parametric = compare.analyze(runs, family="parametric")
    assert parametric.minimal_significant_difference == approx(2.523697, abs=1e-6)
    assert parametric.effect_size == ("partial eta squared", approx(0.467632, abs=1e-6))
    normal = [each["p"] for each in expected["signed_rank"].values()]
    assert compare.adjust(normal) == close(list(expected["pairwise_signed_rank_holm"].values()))


def test_replicates_answer_two_questions():
    runs, expected = RUNS["design_b"], R["design_b"]
    assert_as_r(compare.analyze(runs), expected["friedman_on_cell_means"])
    assert compare.analyze(runs, family="parametric").pvalue == close(expected["anova_on_cell_means"]["algorithm"]["p"])
    fixed = compare.analyze(runs, question="instances")
    assert_as_r(fixed, expected["friedman_replicated"])
    assert by_pair(fixed, "pvalue") == close(expected["conover"]["p_unadjusted"])
    synchronized = compare.analyze(runs, question="instances", family="permutation", rng=1)
    assert by_pair(synchronized, "pvalue") == close(expected["synchronized_exact_p"])
    assert "these very instances" in fixed.description
    assert "class of instances" in compare.analyze(runs).description


def test_scalars():
    expected = R["scalar"]
    assert_as_r(compare.binomial_test(7, 10, alternative="greater"), expected["sign_7_of_10_greater"])
    assert_as_r(compare.binomial_test(874, 1000, 0.9, alternative="less"), expected["binom_874_of_1000_p09_less"])
    assert_as_r(compare.binomial_test(874, 1000, 0.9), expected["binom_874_of_1000_p09_two_sided"])
    assert "85.2% to 89.3%" in compare.binomial_test(874, 1000, 0.9).summary
    for n, needed in enumerate(expected["sign_min_wins_n10_to_20"], 10):
        p = [compare.sign_test(np.arange(n) >= won, [0.5] * n, alternative="less").pvalue for won in range(n + 1)]
        assert np.argmax(np.array(p) <= 0.05) == needed
    pooled = compare.t_test(*TABLE_A1, equal_variances=True, alternative="less")
    assert_as_r(pooled, expected["table_a1_t_pooled_less"])
    permuted = compare.permutation_test(*TABLE_A1, alternative="less")
    assert permuted.pvalue == close(expected["table_a1_permutation_less_p"])
    for method in ("holm", "bonferroni"):
        assert compare.adjust(expected["adjust"]["p"], method) == close(expected["adjust"][method])


def test_enumerated_values():
    assert compare.permutation_test(*TABLE_A1, paired=True, alternative="less").pvalue == close(18 / 32)
    blocks = np.array([(1, 2, 3), (2, 4, 5), (1, 3, 2), (3, 4, 6)])
    assert compare.permutation_test(*blocks.T, paired=True).pvalue == close(42 / 1296)
    apart = compare.ks_test([1, 2, 3], [4, 5, 6], [7, 8, 9])
    assert (apart.statistic, apart.pvalue) == close((1, 384 / 1680))
    assert compare.analyze(RUNS["single_ties"], family="ks", rng=1).statistic == close(0.6)


@pytest.mark.parametrize("alternative", ["two-sided", "less", "greater"])
def test_one_sided_tests_agree_with_scipy(alternative):
    x, y = np.random.default_rng(2).normal([[0], [0.5]], 1, (2, 14))
    side = {"alternative": alternative}
    assert compare.t_test(x, y, **side).pvalue == close(stats.ttest_ind(x, y, equal_var=False, **side).pvalue)
    assert compare.mann_whitney(x, y, **side).pvalue == close(stats.mannwhitneyu(x, y, method="exact", **side).pvalue)
    assert compare.signed_rank(x, y, **side).pvalue == close(stats.wilcoxon(x, y, **side).pvalue)
    # SciPy names the side by the distribution function, which is higher for the smaller sample.
    mirrored = {"less": "greater", "greater": "less"}.get(alternative, alternative)
    assert compare.ks_test(x, y[:9], **side).pvalue == close(stats.ks_2samp(x, y[:9], mirrored).pvalue)


@pytest.mark.parametrize(("groups", "df"), [(2, 1), (3, 2), (4, 33), (10, 7), (50, 950), (50, np.inf), (300, 20)])
def test_studentized_range_agrees_with_scipy(groups, df):
    q = np.array([0.3, 2, 3.5, 5, 7])
    assert studentized_range.survival(q, groups, df) == approx(
        stats.studentized_range.sf(q, groups, df), rel=1e-6, abs=1e-10
    )


def test_far_tail_of_two_groups_is_a_t_test():
    q = np.array([10, 30, 45])
    for df in (5, 200, 50_000):
        assert studentized_range.survival(q, 2, df) == approx(2 * stats.t.sf(q / np.sqrt(2), df), rel=1e-5, abs=0)


def test_garcia_and_herrera(shared):
    result = compare.analyze(ek.read_runs(shared / "tables/gh_2008.csv", wide=True, maximize=True))
    assert result.statistic == approx(39.913, abs=1e-3)
    assert list(result.ranking["mean rank"]) == approx([2.1, 2.2, 3.1167, 3.25, 4.3333], abs=1e-4)


@pytest.mark.parametrize(("name", "wide"), [("comparison", True), ("experiment", None)])
def test_random_geometric_graphs(shared, name, wide):
    path = shared / f"tables/rgg_complete_{name}.out"
    runs = ek.read_runs(path, wide=wide, columns={"instance": ["Size", "Radius"]}, maximize=True)
    default = compare.analyze(runs)
    assert default.statistic == approx(127.139, abs=1e-3)
    assert list(default.ranking.loc[["FrogCOL", "FruitFly"], "mean"]) == approx([132.56, 105.913], abs=1e-3)
    pair = "FrogCOL-FrogMIS"
    assert by_pair(default, "pvalue")[pair] == approx(1.9e-9, rel=0.03)
    assert by_pair(compare.analyze(runs, correction="nemenyi"), "adjusted pvalue")[pair] == approx(0.66, abs=0.005)
    assert by_pair(compare.analyze(runs, pair_test="conover"), "adjusted pvalue")[pair] == approx(0.063, abs=5e-4)


def test_equal_samples_give_a_statistic_of_exactly_zero():
    values = np.arange(22) / 7
    for test in (compare.kruskal_wallis(*[values] * 3), compare.f_test(*[values] * 3, equal_variances=False)):
        assert (test.statistic, test.pvalue) == (0, 1)
