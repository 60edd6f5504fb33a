"""Mixed models against dense algebra and known truths, and on awkward data."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st
from pytest import approx
from scipy import optimize, stats

import expkit as ek
from expkit._core.errors import InputError
from expkit.mixed import analyze, fit, plan, power
from expkit.mixed.formula import Variable, label_of, parse
from tests.support.comparing import said
from tests.support.dense_model import Dense

PAIR = "y ~ k + (1 | instance) + (1 | instance:k)"


def runs_of(instances=6, levels=3, runs=3, *, sd=(2, 1, 0.5), effect=1.0, kept=1.0, seed=0):
    rng = np.random.default_rng(seed)
    instance, k, _ = np.indices((instances, levels, runs)).reshape(3, -1)
    y = effect * k + rng.normal(0, sd[0], instances)[instance] + rng.normal(0, sd[1], (instances, levels))[instance, k]
    table = {"instance": [f"i{i}" for i in instance], "k": [f"k{j}" for j in k], "y": rng.normal(y, sd[2])}
    table |= {"type": np.where(instance % 2, "odd", "even"), "machine": rng.integers(4, size=len(y))}
    return pd.DataFrame(table)[rng.random(len(y)) < kept]


@settings(max_examples=30)
@given(
    st.integers(0, 10**6),
    st.sampled_from(
        [
            ["instance"],
            ["instance", "instance:k"],
            ["machine", "instance"],
            ["instance:k", "instance:machine"],
            ["type", "instance", "instance:k", "machine"],
        ]
    ),
    st.booleans(),
)
def test_unbalanced_fits_agree_with_dense_algebra(seed, terms, reml):
    runs = runs_of(8, 2, 4, kept=0.8, seed=seed)
    runs["y"] += runs["machine"] * (seed % 2)
    model = fit("y ~ k" + "".join(f" + (1 | {term})" for term in terms), runs, reml=reml)
    groups = [runs[term.split(":")].astype(str).sum(axis=1) for term in terms]
    dense = Dense(runs["y"], np.column_stack([np.ones(len(runs)), np.where(runs["k"] == "k0", 1, -1)]), groups)
    variances, criterion = model.variances.to_numpy(), model.reml_criterion if reml else -2 * model.log_likelihood
    assert criterion == approx(dense.criterion(variances, reml), abs=1e-8)
    assert criterion <= optimize.minimize(lambda sd: dense.criterion(sd**2, reml), np.ones(len(variances))).fun + 1e-7
    inverse, covariance, estimates = dense.fit(variances)
    assert approx(np.array([estimates, covariance.diagonal() ** 0.5])) == model.coefficients.iloc[:, :2].to_numpy().T
    residuals = variances[-1] * inverse @ (dense.y - dense.x @ estimates)
    assert model.diagnostics().residuals["conditional residual"].to_numpy() == approx(residuals, abs=1e-8)
    if reml:
        satterthwaite, df, error = dense.tests(variances, 1)
        assert model.anova().loc["k", "den_df"] == approx(satterthwaite, rel=1e-5)
        assert list(model.anova("kenward-roger").iloc[0, :3]) == approx([(estimates[1] / error) ** 2, 1, df], rel=1e-6)


def test_four_pairs_have_three_degrees_of_freedom():
    runs = pd.DataFrame({"instance": np.repeat([1, 2, 3, 4], 2), "algorithm": ["a", "b"] * 4})
    model = analyze(runs.assign(y=[10, 11, 20, 23, 30, 30.5, 40, 42.5]))
    for method in ("satterthwaite", "kenward-roger"):
        assert list(model.anova(method).loc["algorithm", ["den_df", "pvalue"]]) == [approx(3), approx(0.060, abs=5e-4)]
    assert "instance:algorithm cannot be told from the residual" in said(model)


def test_a_missing_value_takes_its_whole_row():
    runs = runs_of()
    runs.loc[4, "y"], runs.loc[9, "k"], runs.loc[20, "instance"] = np.nan, None, None
    for model in (fit(PAIR, runs), analyze(runs, "y", "k")):
        assert model.reml_criterion == approx(fit(PAIR, runs.dropna()).reml_criterion)
        assert "3 of 54 rows lack a value of y, k and instance, and are left out: rows 4, 9 and 20" in said(model)
        assert list(model.diagnostics().residuals.index) == list(runs.dropna().index)


def test_a_variance_at_zero_is_named_and_the_fit_usable():
    runs = runs_of(sd=(0, 0, 1))
    runs["y"] -= 0.5 * runs.groupby("instance")["y"].transform("mean")
    model = fit("y ~ k + (1 | instance)", runs)
    assert model.is_singular and model.variances["instance"] == 0
    assert "variance of instance is estimated at zero" in said(model) and "usable" in said(model)
    assert model.anova()["pvalue"]["k"] == approx(stats.f_oneway(*runs.groupby("k")["y"].agg(list)).pvalue, rel=1e-6)


def test_deterministic_algorithms_count_once():
    runs = runs_of(sd=(2, 1, 0), kept=0.9)
    model, once = fit(PAIR, runs), fit("y ~ k + (1 | instance)", runs.drop_duplicates(["instance", "k"]))
    pd.testing.assert_frame_equal(model.anova(), once.anova())
    assert list(model.variances) == approx([*once.variances, 0])
    assert "deterministic" in said(model)
    one = runs[runs["k"] == "k0"]
    alone = analyze(one, "y", [])
    assert alone.variances.to_dict() == approx({"instance": one.groupby("instance")["y"].first().var(), "residual": 0})
    assert alone.coefficients["df"].iloc[0] == approx(5)


@pytest.mark.parametrize("spread", [1e3, 1e6, 1e8])
def test_instances_far_apart_leave_the_test_exact(spread):
    runs = runs_of(sd=(spread, 1, 0.5))
    expected = ek.compare.f_test(*runs.pivot_table("y", "k", "instance").to_numpy(), paired=True)
    for method in ("satterthwaite", "kenward-roger"):
        ours = fit(PAIR, runs).anova(method).loc["k"]
        assert list(ours[:3]) == approx([expected.statistic, 2, 10], rel=1e-5)
    gapped = [fit(PAIR + " + type", runs_of(sd=(each, 1, 0.5), kept=0.6)).anova().loc["k"] for each in (1e4, spread)]
    assert list(gapped[1]) == approx(list(gapped[0]), rel=1e-2 if spread < 1e4 else 1e-3)


def test_a_huge_effect_leaves_the_variances_alone():
    assert list(fit(PAIR, runs_of(effect=1e9, kept=0.7)).variances) == approx(
        list(fit(PAIR, runs_of(kept=0.7)).variances), rel=1e-4
    )


def test_an_aliased_factor_is_named_and_left_out():
    runs = runs_of().assign(twin=lambda runs: runs["k"] + "!", same="x")
    model = fit(PAIR + " + twin + same + (1 | type:instance)", runs)
    pd.testing.assert_frame_equal(model.anova(), fit(PAIR, runs).anova(), rtol=1e-6)
    for words in ("twin is aliased", "only one value of same", "type:instance groups the runs just as instance does"):
        assert words in said(model)
    assert "instance has no more levels than the fixed effects" in said(fit(PAIR + " + instance", runs))


def test_an_empty_cell_costs_a_degree_of_freedom_and_a_mean():
    runs = runs_of().query("k != 'k1' or type != 'odd'")
    model = fit(PAIR + " + k * type", runs)
    assert model.anova()["num_df"].to_dict() == {"k": 2, "type": 1, "k:type": 1}
    assert "only a part of k:type (1 of 2 df)" in said(model)
    means = model.means("k")
    assert list(means.to_frame()["mean"].isna()) == [False, True, False]
    assert "The mean of 'k1' is not determined" in said(means)
    cells = model.means("k", by="type").to_frame()["mean"].dropna()
    assert cells.to_dict() == approx(runs.groupby(["type", "k"])["y"].mean().to_dict())


def test_a_nested_factor_is_averaged_over():
    runs = runs_of(kept=0.7)
    nested, crossed = (fit(f"y ~ type {sign} k + (1 | instance)", runs).anova().loc["type"] for sign in "/*")
    assert list(nested) == approx(list(crossed))


def test_crossed_balanced_terms_get_exact_tests():
    runs = runs_of(5, 4, 2)
    tests = fit("y ~ (1 | instance) + (1 | k) + (1 | instance:k)", runs).variance_tests()
    cells = runs.pivot_table("y", "k", "instance").to_numpy()
    for term, samples in (("k", cells), ("instance", cells.T)):
        expected = ek.compare.f_test(*samples, paired=True)
        assert list(tests.loc[term].iloc[3:]) == [
            "exact F",
            approx(expected.statistic),
            *expected.df,
            approx(expected.pvalue),
        ]


def test_unbalanced_variances_get_half_a_likelihood_ratio():
    runs = runs_of(kept=0.8)
    ratio = fit("y ~ k + (1 | instance)", runs).reml_criterion - fit(PAIR, runs).reml_criterion
    row = fit(PAIR, runs).variance_tests().loc["instance:k"]
    assert (row["test"], row["pvalue"]) == ("likelihood ratio", approx(stats.chi2.sf(ratio, 1) / 2, rel=1e-6, abs=0))


def test_instances_as_fixed_is_least_squares():
    import statsmodels.formula.api as smf
    from statsmodels.stats.anova import anova_lm

    runs = runs_of(runs=6, kept=0.7)
    expected = anova_lm(smf.ols("y ~ C(k, Sum) * C(instance, Sum)", runs).fit(), typ=3)
    ours = fit(PAIR, runs).instances_as_fixed().loc["k", ["statistic if fixed", "den_df if fixed"]]
    assert list(ours) == approx([expected.loc["C(k, Sum)", "F"], expected.loc["Residual", "df"]], rel=1e-6)


@pytest.mark.slow
def test_levels_and_power_by_simulation():
    def rejections(**design):
        tables = [fit(PAIR, runs_of(sd=(2, 1, 1), seed=seed, **design)).instances_as_fixed() for seed in range(200)]
        return (pd.concat(tables)[["pvalue", "pvalue if fixed"]] <= 0.1).sum()

    def is_likely(count, chance):
        return stats.binomtest(count, 200, chance).pvalue > 0.002

    random, fixed = rejections(effect=0, kept=0.8)
    assert is_likely(random, 0.1) and fixed > 60
    assert is_likely(rejections(effect=0.7)["pvalue"], power(6, 3, var_instance=1, difference=1.4, levels=3, alpha=0.1))


def test_a_plan_prefers_instances_unless_they_cost():
    truth = {"var_instance": 0.2, "var_run": 1, "difference": 0.5}
    assert (plan(60, **truth).instances, plan(60, **truth).runs) == (60, 1)
    costly = plan(300, instance_cost=10, **truth)
    assert costly.power == max(power(300 // (r + 10), r, **truth) for r in range(1, 141)) and costly.runs > 1
    unpaired = ek.compare.power("t", n=9, difference=0.5, sd=np.sqrt(0.2 + 1 / 4)).power
    assert power(9, 4, classes=True, **truth) == approx(unpaired)
    pilot = fit(PAIR + " + type", runs_of())
    instance, interaction, error = pilot.variances
    for factor, own in (
        ("k", {"var_instance": interaction, "levels": 3}),
        ("type", {"var_instance": instance + interaction, "classes": True}),
    ):
        assert pilot.plan(30, factor=factor, difference=1).power == plan(30, var_run=error, difference=1, **own).power


def test_box_cox_finds_the_scale_and_diagnostics_ask_for_it():
    runs = runs_of(10, 3, 8, sd=(1, 0.3, 0.5))
    assert fit(PAIR, runs).caveats == ()
    skewed = runs.assign(y=np.exp(runs["y"]))
    assert "heavy tails" in said(fit(PAIR, skewed)) and "much more where y is large" in said(fit(PAIR, skewed))
    for model in (fit(PAIR, skewed, transformation="box-cox"), fit(PAIR.replace("y", "log(y)", 1), skewed)):
        assert model.reml_criterion == approx(fit(PAIR, runs).reml_criterion)
    assert "only 3 distinct values" in said(fit(PAIR, runs.assign(y=runs["y"].round().clip(0, 2))))
    assert "The term (1 | instance:k) would allow" in said(fit("y ~ k + (1 | instance)", runs_of()))


def test_many_pairs_of_unbalanced_means():
    pairs = fit(PAIR, runs_of(5, 7, 2, kept=0.6)).means().pairs
    assert pairs["df"].nunique() > 8
    for row in pairs.iloc[::7].itertuples():
        q = np.array([abs(row.difference), row.high - row.difference]) / row.standard_error * np.sqrt(2)
        assert [row.pvalue, 0.05] == approx(list(stats.studentized_range.sf(q, 7, row.df)), rel=1e-5)


def test_memory_grows_with_the_runs_and_not_their_square():
    runs = runs_of(2000, 5, 3, kept=0.9)
    tracemalloc.start()
    fit(PAIR + " + (1 | machine)", runs).anova("kenward-roger")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2000 * len(runs)


@pytest.mark.parametrize(
    ("right", "fixed", "random"),
    [
        ("a * b + (1|c)", "intercept a b a:b", "c"),
        ("(a + b + c)^2 - a:c", "intercept a b c a:b b:c", ""),
        ("a:b + b:a + a + (1 | a/b/c) + (1 | b:a)", "intercept a a:b", "a a:b a:b:c"),
        ("0 + (a + b) / c", "a b a:b:c", ""),
        ("-1 + factor(a) * log(b)", "a log(b) a:log(b)", ""),
        ("(1 || a)", "intercept", "a"),
    ],
)
def test_formulas_expand_as_in_r(right, fixed, random):
    formula = parse(f"y ~ {right}", "yabc")
    assert [" ".join(map(label_of, terms)) for terms in (formula.fixed, formula.random)] == [fixed, random]


@given(st.text(min_size=1, max_size=8).filter(lambda name: name != "y"))
def test_any_name_can_be_written(name):
    assert parse(f"y ~ {Variable(name)}", ["y", name]).fixed == ((), (Variable(name),))


@given(st.lists(st.sampled_from([*"~+-*/:^|()`01 2", "y", "k", "log", "y ~ ", "(1|"]), max_size=12).map("".join))
def test_any_text_is_a_formula_or_an_input_error(text):
    try:
        assert parse(f"y ~ {text}", ["y", "k"]).response.column == "y"
    except InputError as error:
        assert str(error).endswith(".")


def test_names_are_only_names(tmp_path):
    code = f"__import__('pathlib').Path({str(tmp_path / 'ran')!r}).touch()"
    runs, expected = runs_of(), fit(PAIR, runs_of()).reml_criterion
    plain = runs.rename(columns={"y": "best.cost", "k": "größe des zugs", "instance": "my graph"})
    assert fit("best.cost ~ größe des zugs + (1 | my graph / `größe des zugs`)", plain).reml_criterion == expected
    assert analyze(runs.rename(columns={"y": "gap (%)", "k": code}), "gap (%)", [code]).reml_criterion == expected
    with pytest.raises(InputError, match="calls '__import__'"):
        fit(f"y ~ {code}", runs)
    assert not (tmp_path / "ran").exists()


def test_a_number_is_a_slope_in_a_formula_and_a_category_in_analyze():
    runs = runs_of().assign(k=lambda runs: runs["k"].str[1].astype(int))
    assert fit(PAIR, runs).anova()["num_df"]["k"] == 1 and "write factor(k)" in said(fit(PAIR, runs))
    assert analyze(runs, "y", "k").reml_criterion == approx(fit(PAIR, runs_of()).reml_criterion)


def test_factors_are_found_and_results_are_not():
    runs = ek.read_runs(ek.sample_path("augmentation"))
    model = analyze(runs.assign(moves=np.random.default_rng(0).integers(3, size=len(runs))), "gap", order=1)
    assert list(model.anova().index) == ["construction", "neighbourhood", "k", "type", "density", "weights"]
    assert model.design == "<3, 5(3), 3>"
    assert "are pooled" in said(analyze(runs, "gap", "k"))
    colouring = ek.read_runs(ek.sample_path("colouring"), instances=ek.sample_path("colouring_instances"))
    assert list(analyze(colouring, "colours", order=1).anova().index) == ["algorithm", "class", "vertices"]


def test_names_that_repeat_across_classes_are_other_instances():
    runs = runs_of(8)
    repeated = runs.assign(instance=runs["instance"].str[1].astype(int) // 2)
    model = analyze(repeated, "y", ["k", "type"])
    pd.testing.assert_frame_equal(model.anova(), analyze(runs, "y", ["k", "type"]).anova())
    assert "names repeat across type" in said(model)
    assert analyze(repeated, "y", ["k", "type"], classes=[]).design == "<2, 4(-), 3>"
    assert "(1 | instance:machine)" in analyze(runs, "y", "k", nested="machine").formula


@pytest.mark.parametrize(
    ("formula", "changes", "message"),
    [
        (PAIR, {"y": 7.5}, "y is 7.5 in every run"),
        (PAIR, {"y": lambda runs: runs["k"].str[1].astype(int) + 0.1 * runs["instance"].str[1].astype(int)}, "exactly"),
        (PAIR, {"y": np.nan}, "No row is complete"),
        (PAIR, {"y": lambda runs: runs["y"].where(runs.index != 3, -np.inf)}, "Row 3 has y = -inf"),
        ("k ~ (1 | instance)", {}, "holds text"),
        ("log(y) ~ (1 | instance)", {}, "which has no log"),
        ("y ~ k + (k | instance)", {}, "Random slopes are not supported"),
        ("y ~ k + (1 + k | instance)", {}, "Random slopes are not supported"),
        ("y ~ K + (1 | instance)", {}, "no column 'K'"),
        ("y ~ k + (1 | instance", {}, r"nothing where it needs '\)'"),
        ("y ~ a-b", {"a-b": 1}, "in backticks: `a-b`"),
        ("y ~ y + k", {}, "both sides"),
        ("y ~ id", {"id": lambda runs: runs.index.astype(str)}, "fit the 54 distinct runs exactly"),
        ("y ~ a:b", dict.fromkeys("ab", lambda runs: runs.index.astype(str)), "The limits are 2,000 levels"),
    ],
)
def test_bad_input_is_explained(formula, changes, message):
    with pytest.raises(InputError, match=message):
        fit(formula, runs_of().assign(**changes))


def test_too_many_crossed_levels_are_refused():
    rng = np.random.default_rng(0)
    runs = pd.DataFrame({"a": rng.integers(2100, size=30_000), "b": rng.integers(2100, size=30_000)})
    with pytest.raises(InputError, match="too large"):
        fit("y ~ (1 | a) + (1 | b)", runs.assign(y=rng.normal(size=len(runs))))
