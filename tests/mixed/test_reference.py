"""Mixed models against lme4, lmerTest and emmeans (tests/reference/mixed), statsmodels, and the book's figures."""

import json

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

import expkit as ek
from expkit import mixed
from tests.support import paths

FOLDER = paths.REFERENCE / "mixed"
R = json.loads((FOLDER / "expected.json").read_text())
DATA = {name: pd.read_csv(FOLDER / f"{name}.csv") for name in R}
WITH_FACTORS = [name for name in R if "tukey" in R[name]]
F_COLUMNS = ["F value", "NumDF", "DenDF", "Pr(>F)"]


def fitted(case, **options):
    return mixed.fit(R[case]["formula"], DATA[case], **options)


def table(case, name, columns):
    return pd.DataFrame(R[case][name])[columns].to_numpy()


@pytest.mark.parametrize("case", R)
def test_the_fit_is_that_of_lme4(case):
    model, expected = fitted(case), R[case]
    assert model.reml_criterion == approx(expected["reml_criterion"], abs=1e-8)
    for each in (model, fitted(case, reml=False)):
        assert each.log_likelihood == approx(expected["ml_loglik"], abs=1e-8)
    variances = {each["grp"].replace("Residual", "residual"): each["vcov"] for each in expected["variances"]}
    assert model.variances.to_dict() == approx(variances, rel=1e-5, abs=1e-12)
    assert model.is_singular == expected["singular"]
    ours = model.coefficients[["estimate", "standard_error", "df", "pvalue"]].to_numpy()
    assert ours == approx(table(case, "coefficients", ["Estimate", "Std. Error", "df", "Pr(>|t|)"]), rel=1e-4)


@pytest.mark.parametrize("method", ["satterthwaite", "kenward_roger"])
@pytest.mark.parametrize("case", WITH_FACTORS)
def test_the_f_table_is_that_of_lmertest(case, method):
    ours = fitted(case).anova(method)
    assert list(ours.index) == [row["term"] for row in R[case][f"anova_{method}"]]
    assert ours.to_numpy() == approx(table(case, f"anova_{method}", F_COLUMNS), rel=1e-4)


@pytest.mark.parametrize("case", WITH_FACTORS)
def test_means_and_comparisons_are_those_of_emmeans(case):
    means = fitted(case).means(next(iter(R[case]["marginal_means"][0])))
    expected = table(case, "marginal_means", ["emmean", "SE", "df", "lower.CL", "upper.CL"])
    assert means.to_frame().to_numpy() == approx(expected, rel=1e-4)
    assert list(means.pairs["a"] + " - " + means.pairs["b"]) == [row["contrast"] for row in R[case]["tukey"]]
    ours = means.pairs[["difference", "standard_error", "df", "low", "high", "pvalue"]].to_numpy()
    expected = table(case, "tukey", ["estimate", "SE", "df", "lower.CL", "upper.CL", "p.value"])
    assert ours == approx(expected, rel=1e-4, abs=1e-8)


@pytest.mark.parametrize("case", WITH_FACTORS)
@pytest.mark.parametrize(("scale", "offset"), [(1, 1e9), (1e-12, 0), (1e40, 0)])
def test_the_units_of_the_response_change_no_test(case, scale, offset):
    moved = mixed.fit(R[case]["formula"], DATA[case].assign(gap=DATA[case]["gap"] * scale + offset))
    for method in ("satterthwaite", "kenward-roger"):
        assert moved.anova(method).to_numpy() == approx(fitted(case).anova(method).to_numpy(), rel=1e-4)


@pytest.mark.parametrize(
    ("case", "factors", "design", "options"),
    [
        ("random", [], "<-, 6(-), 5>", {}),
        ("mixed", ["k"], "<1, 5(-), 5>", {}),
        ("nested", ["type", "weights"], "<-, 5(2), 5>", {"instance": "seed"}),
        ("general", ["k", "neigh", "type"], "<2, 6(1), 2>", {"random_order": 1}),
        ("unbalanced", ["k", "neigh", "type"], "<2, 6(1), 0-2>", {"random_order": 1}),
    ],
)
def test_analyze_writes_the_formula_of_each_design(case, factors, design, options):
    for model in (mixed.analyze(DATA[case], "gap", factors, **options), mixed.analyze(DATA[case], **options)):
        assert model.design == design
        assert model.reml_criterion == approx(R[case]["reml_criterion"], abs=1e-8)


@pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.ConvergenceWarning")
def test_statsmodels_finds_the_same_optimum():
    import statsmodels.formula.api as smf

    parts = {"k": "0 + C(k)", "neigh": "0 + C(neigh)"}
    formula = "gap ~ (C(k, Sum) + C(neigh, Sum) + C(type, Sum)) ** 2"
    theirs = smf.mixedlm(formula, DATA["unbalanced"], groups="instance", re_formula="1", vc_formula=parts).fit()
    model = fitted("unbalanced")
    assert model.reml_criterion == approx(-2 * theirs.llf, abs=1e-4)
    assert list(model.variances) == approx([theirs.cov_re.iloc[0, 0], *theirs.vcomp, theirs.scale], rel=5e-3)
    assert list(model.effects()) == approx([each.iloc[0] for each in theirs.random_effects.values()], abs=2e-3)
    assert list(model.diagnostics().residuals["conditional residual"]) == approx(list(theirs.resid), abs=2e-3)


def with_squares(shape, axes, mean_square, seed):
    """Effects along `axes` that sum to zero over each of them, and have exactly this mean square."""
    values = np.random.default_rng(seed).normal(size=[size if i in axes else 1 for i, size in enumerate(shape)])
    return centred(values, axes, shape, mean_square, np.prod([shape[i] - 1 for i in axes]))


def within(shape, axis, mean_square, seed):
    """The same for a level that is nested in all axes before it."""
    values = np.random.default_rng(seed).normal(size=[*shape[: axis + 1], *[1] * (len(shape) - axis - 1)])
    return centred(values, [axis], shape, mean_square, np.prod(shape[:axis]) * (shape[axis] - 1))


def centred(values, axes, shape, mean_square, df):
    for axis in axes:
        values = values - values.mean(axis=axis, keepdims=True)
    values = np.broadcast_to(values, shape)
    return values * np.sqrt(mean_square * df / (values**2).sum())


def frame(values, *names):
    return pd.DataFrame(dict(zip(names, np.indices(values.shape).reshape(values.ndim, -1), strict=False))).assign(
        y=values.ravel()
    )


def test_the_books_random_design():
    y = 4.559 + within((6, 5), 0, 0.000173 + 5 * 4.36258, 1) + within((6, 5), 1, 0.000173, 2)
    model = mixed.analyze(frame(y, "instance"))
    assert list(model.variances) == approx([4.36258, 0.000173])
    assert list(model.coefficients.iloc[0][["standard_error", "low", "high"]]) == approx([0.853, 2.37, 6.75], abs=5e-3)
    assert "The mean of y is 4.56 (95% interval 2.37 to 6.75)" in model.summary
    f = 1 + 5 * 4.36258 / 0.000173
    assert list(model.variance_tests().iloc[0, 3:7]) == ["exact F", approx(f), 5, 24]
    assert model.variance_tests(ratio=1e4)["pvalue"].iloc[0] == approx(stats.f.sf(f / (1 + 5e4), 5, 24))


def test_the_books_mixed_design():
    shape, error = (5, 3, 5), 0.00387
    interaction = error + 5 * 0.15795
    y = np.array([-0.1786, -0.0342, 0.2128])[:, None] + within(shape, 2, error, 1)
    y = y + with_squares(shape, [0, 1], interaction, 2) + within(shape, 0, interaction + 15 * 1.23514, 3)
    model = mixed.analyze(frame(y, "instance", "k"), "y", "k")
    assert list(model.variances) == approx([1.23514, 0.15795, error])
    assert list(model.instances_as_fixed().iloc[0, :6]) == approx([1.23, 2, 8, 0.341, 253, 60], rel=4e-3)
    tests = model.variance_tests().iloc[:2, 4:7].to_numpy()
    assert tests == approx(np.array([[1 + 15 * 1.23514 / interaction, 4, 8], [interaction / error, 8, 60]]))
    half = stats.studentized_range.ppf(0.95, 3, 8) / np.sqrt(2) * np.sqrt(2 * interaction / 25) / 2
    assert [trace.error_x.array[0] for trace in ek.plots.paired_comparisons(model.means()).data] == approx([half] * 3)


def test_the_books_nested_design():
    shape = (3, 2, 5, 5)
    y = with_squares(shape, [0], 42.43 * 7, 1) + with_squares(shape, [0, 1], 3.66 * 7, 2)
    y = y + within(shape, 2, 7, 3) + within(shape, 3, 0.5, 4)
    model = mixed.analyze(frame(y, "a", "b", "instance"), "y", classes=["a", "b"])
    expected = np.array([[42.43, 2, 24, 1.32e-8], [3.66, 2, 24, 0.041]])
    assert model.anova().loc[["a", "a:b"]].to_numpy() == approx(expected, rel=5e-3)
    fixed = model.instances_as_fixed().loc["a", ["statistic if fixed", "den_df if fixed"]]
    assert list(fixed) == approx([42.43 * 7 / 0.5, 120], rel=1e-6)


def test_the_books_general_design():
    shape = (3, 3, 2, 5, 3, 3, 3, 5)
    runs = frame(within(shape, 3, 50, 1) + within(shape, 7, 1, 2), "type", "density", "weights", "seed", "c", "n", "k")
    formula = "y ~ type * density * weights + c * n * k + (1 | type:density:weights:seed)"
    dfs = mixed.fit(formula, runs.astype(dict.fromkeys(runs.columns[:-1], str))).anova()["den_df"]
    assert list(dfs[["type", "type:density:weights", "k", "c:n:k"]]) == approx([72, 72, 12_034, 12_034])


def test_the_books_power():
    powers = [mixed.power(q, r, var_instance=1) for q, r in [(5, 6), (6, 5), (10, 3)]]
    assert powers == approx([0.8109, 0.8184, 0.7837], abs=5e-5)
    best = mixed.plan(30, var_instance=1)
    assert (best.instances, best.runs, best.power) == (6, 5, powers[1])
