import json
import math

import numpy as np
import plotly.graph_objects as go
import pytest
from hypothesis import given, strategies as st
from pytest import approx
from scipy import stats

from expkit._core.errors import InputError
from expkit.compare import power, sample_size, severity, split_budget
from expkit.plots import power_curve, severity_curve
from tests.support import paths

R = json.loads((paths.REFERENCE / "comparison/expected.json").read_text())["scalar"]["power"]


def test_t_and_f_agree_with_r():
    two, paired = sample_size("t", difference=0.5), sample_size("paired t", difference=5, sd=10)
    assert (two.n, paired.n) == (64, 34)
    assert (two.unrounded_n, paired.unrounded_n) == approx((R["n_two_sample_d05"], R["n_paired_d05"]), rel=1e-6)
    assert "64 runs of each algorithm" in two.summary and "34 instances" in paired.summary
    assert power("t", n=20, difference=0.5).power == approx(R["two_sample_n20_d05"], rel=1e-8)
    one_tail = power("t", n=20, difference=0.5, alpha=0.025, alternative="greater")
    assert one_tail.power == approx(R["two_sample_n20_d05_r_default"], rel=1e-8)
    # Means at -d/2, 0, 0 and d/2 have Cohen's f = d / sqrt(8).
    f_test = power("F", n=20, difference=0.25 * math.sqrt(8), algorithms=4)
    assert f_test.power == approx(R["anova_k4_n20_f025"], rel=1e-8)


@pytest.mark.parametrize("test", ["t", "paired t", "f"])
def test_power_runs_from_alpha_to_one(test):
    assert power(test, n=12, difference=0).power == approx(0.05)
    for n, difference in [(200, 3), (10**7, 3), (5, 1e9)]:
        assert power(test, n=n, difference=difference).power == approx(1)
    assert sample_size(test, difference=1000).n == 2


@given(st.sampled_from(["t", "paired t", "f"]), st.floats(0.01, 5), st.floats(0.2, 0.99), st.integers(2, 6))
def test_the_sample_size_is_the_first_with_enough_power(test, difference, wanted, algorithms):
    plan = sample_size(test, power=wanted, difference=difference, algorithms=algorithms)
    assert plan.power >= wanted
    assert plan.n == 2 or plan.at(plan.n - 1) < wanted


def test_all_pairs_share_alpha():
    plan = power("t", n=30, difference=0.8, algorithms=5)
    assert plan.power == approx(power("t", n=30, difference=0.8, alpha=0.005).power)
    assert "10 pairs" in plan.caveats[0]


@pytest.mark.parametrize("test", ["t", "sign", "signed rank", "mann-whitney"])
def test_sides_mirror_each_other(test):
    options = {"n": 20, "simulations": 400, "rng": 1}
    right = power(test, difference=0.6, alternative="greater", **options)
    assert right.power == approx(power(test, difference=-0.6, alternative="less", **options).power)
    wrong = power(test, difference=-0.6, alternative="greater", **options)
    assert wrong.power < 0.01 < 0.5 < right.power
    assert "does not test" in wrong.caveats[0]


def test_the_sign_test_loses_power_and_regains_it():
    plan = sample_size("sign", p_win=0.7, alternative="greater")
    assert (plan.n, plan.holds_from) == (37, 42)
    assert (plan.power, plan.at(38)) == approx((0.8071, 0.7745), abs=5e-5)
    assert "at n = 38" in plan.caveats[1] and "from n = 42" in plan.caveats[1]
    assert "no number of wins" in power("sign", n=5, p_win=1).caveats[1]
    assert sample_size("sign", p_win=1).n == 6


@pytest.mark.parametrize("n", [6, 11, 20])
def test_sign_power_is_the_chance_that_the_binomial_test_rejects(n):
    rejected = [wins for wins in range(n + 1) if stats.binomtest(wins, n).pvalue <= 0.05]
    assert power("sign", n=n, p_win=0.6).power == approx(stats.binom.pmf(rejected, n, 0.6).sum())


@pytest.mark.parametrize("p_win", [0.56, 0.65, 0.3, 0.9])
@pytest.mark.parametrize("wanted", [0.1, 0.8, 0.99])
def test_the_search_for_the_sign_test_misses_no_crossing(p_win, wanted):
    plan = sample_size("sign", p_win=p_win, power=wanted)
    sizes = np.arange(1, 2000)
    needed = stats.binom.ppf(0.975, sizes, 0.5)
    enough = stats.binom.sf(needed, sizes, p_win) + stats.binom.sf(needed, sizes, 1 - p_win) >= wanted
    assert (plan.n, plan.holds_from) == (sizes[enough][0], sizes[~enough][-1] + 1)


@pytest.mark.parametrize(("test", "parametric"), [("signed rank", "paired t"), ("mann-whitney", "t")])
@pytest.mark.parametrize("difference", [0.5, -0.05])
def test_rank_tests_have_their_known_efficiency(test, parametric, difference):
    plan = sample_size(test, difference=difference, simulations=2000, rng=1)
    assert plan.n == approx(sample_size(parametric, difference=difference).n * math.pi / 3, rel=0.07)
    assert any("extrapolated" in caveat for caveat in plan.caveats) == (plan.n > 200)


@pytest.mark.parametrize("test", ["signed rank", "mann-whitney"])
def test_a_pilot_gives_the_power_of_its_distribution(test):
    first, second = np.random.default_rng(1).laplace(size=(2, 3000, 60))
    truth = (
        stats.wilcoxon(first + 0.5, axis=1) if test == "signed rank" else stats.mannwhitneyu(first.T + 0.5, second.T)
    )
    pilot = 100 + stats.laplace.ppf((np.arange(200) + 0.5) / 200)
    plan = power(test, n=60, difference=0.5, pilot=pilot, rng=2)
    assert plan.power == approx(np.mean(truth.pvalue <= 0.05), abs=0.035)
    assert plan.power == power(test, n=60, difference=0.5, pilot=pilot[::-1], rng=2).power
    # Neither the skew of a small pilot nor its few values may pass for an effect.
    assert power(test, n=150, difference=1e-6, pilot=[1, 2, 4, 8, 30], rng=3).power == approx(0.05, abs=0.02)


def test_a_tied_pilot_is_flagged():
    plan = power("mann-whitney", n=10, difference=1, pilot=[20, 20, 20, 21, 21, 22], simulations=200, rng=1)
    assert "83% are tied" in plan.caveats[-1]


@given(st.integers(1, 60), st.integers(1, 70), st.floats(0, 9), st.floats(0.1, 9))
def test_no_split_beats_the_one_found(budget, most, var_instance, var_run):
    split = split_budget(budget, var_instance=var_instance, var_run=var_run, instances=most)
    splits = [(b, r) for b in range(1, most + 1) for r in range(1, budget // b + 1)]
    assert (split.instances, split.runs) in splits
    assert split.standard_error**2 == approx(min(var_instance / b + var_run / (b * r) for b, r in splits))


def test_one_run_on_each_instance_is_best():
    assert "1 run on each of 100 instances" in split_budget(100, var_instance=0.1, var_run=9).summary


def test_severity_of_the_textbook_example():
    hundred = severity(0.1, 0.1, n=100)
    pvalues = [hundred.with_size(n).pvalue for n in (5, 10, 100, 1000)]
    assert pvalues == approx([0.4115, 0.3759, 0.1587, 0.000783], rel=5e-4)
    assert hundred.at(0.25) == approx(0.0668072, rel=1e-6)
    assert hundred.with_size(1000).at(0.25) == approx(1.05e-6, rel=1e-3)
    assert hundred.critical_difference == approx(0.1645, abs=5e-5)
    assert severity(0.1, math.sqrt(2 / 1000)).pvalue == approx(0.0127, abs=5e-5)
    assert "not significant" in hundred.summary and "at most 0.264" in hundred.summary
    assert "exceeds 0.048" in hundred.with_size(1000).summary


def test_severity_agrees_with_the_t_test():
    values = np.random.default_rng(1).normal(1, 1, 8)
    result = severity(values.mean(), stats.sem(values), df=7, n=8, alpha=0.1)
    test = stats.ttest_1samp(values, 0.3, alternative="greater")
    assert result.observed_significance(0.3) == approx(test.pvalue)
    assert result.lower_bound == approx(test.confidence_interval(0.9).low)
    assert result.at([result.lower_bound, values.mean(), result.upper_bound]) == approx([0.9, 0.5, 0.1])
    assert (result.with_size(20).df, severity(1, 1, df=14, n=8).with_size(20).df) == (19, 38)


@pytest.mark.parametrize(("relevant", "words"), [(0.5, "is warranted"), (1, "remains open"), (2, "is ruled out")])
def test_a_significant_difference_need_not_be_relevant(relevant, words):
    assert words in severity(1, 0.2, relevant=relevant).summary


@pytest.mark.parametrize(("difference", "pvalue"), [(2, 0), (0, 1), (-2, 1)])
def test_no_spread_is_explained(difference, pvalue):
    result = severity(difference, 0)
    assert result.pvalue == pvalue
    assert "cannot be judged" in result.summary and "did not vary" in result.caveats[0]
    assert result.to_frame().notna().all(axis=None)
    assert np.isfinite(go.Figure(severity_curve.spec(result)).data[0].y).all()


def test_the_power_curve_shows_the_plan():
    plan = sample_size("sign", p_win=0.7, alternative="greater")
    line, wanted, first, lasting = go.Figure(power_curve.spec(plan)).data
    assert dict(zip(line.x, line.y, strict=True))[38] == plan.at(38)
    assert (wanted.y[0], first.x[0], lasting.x[0]) == (0.8, 37, 42)


def test_severity_curves_overlay_other_sizes():
    result = severity(0.1, 0.1, n=100, relevant=0.25)
    for flipped in (False, True):
        spec = severity_curve.spec(result, sizes=[1000, 100, 10], observed_significance=flipped)
        lines = go.Figure(spec).data[:3]
        assert [line.name for line in lines] == ["n = 100", "n = 10", "n = 1,000"]
        expected = stats.norm.cdf((0.1 - lines[2].x) * math.sqrt(1000))
        assert lines[2].y == approx(1 - expected if flipped else expected, abs=1e-12)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: power("z", n=5, difference=1), "'paired t'"),
        (lambda: power("t", n=1, difference=1), "2 or more"),
        (lambda: power("t", n=5), "Give difference="),
        (lambda: power("t", n=5, difference=math.nan), "not nan"),
        (lambda: power("t", n=5, difference="1"), "not '1'"),
        (lambda: power("t", n=5, difference=1, sd=0), "above 0"),
        (lambda: power("t", n=5, p_win=0.7), "'sign'"),
        (lambda: power("sign", n=5, p_win=70), "not 70"),
        (lambda: power("f", n=5, difference=1, alternative="less"), "no sides"),
        (lambda: power("t", n=5, difference=1, pilot=[1, 2, 3, 4, 5]), "pilot="),
        (lambda: power("signed rank", n=5, difference=1, pilot=[3] * 6), "not all equal"),
        (lambda: power("signed rank", n=5, difference=1, pilot=["a"] * 6), "does not hold numbers"),
        (lambda: sample_size("t", difference=0), "No sample size"),
        (lambda: sample_size("sign", p_win=0.7, alternative="less"), "p_win=0.7"),
        (lambda: sample_size("t", difference=1, power=80), "not 80"),
        (lambda: sample_size("t", difference=1e-9), "larger effect"),
        (lambda: split_budget(10, var_instance=-1, var_run=1), "0 or more"),
        (lambda: severity(1, -1), "standard_error="),
        (lambda: severity(1, 1, df=0), "df="),
        (lambda: severity(1, 1).at("big"), "'big'"),
        (lambda: severity_curve.spec(severity(1, 1), sizes=[10]), "Give n="),
        (lambda: severity_curve.spec(severity(1, 1, n=5), sizes=10), "a list"),
    ],
)
def test_bad_input_says_what_to_do(call, words):
    with pytest.raises(InputError, match=words):
        call()
