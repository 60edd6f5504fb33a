"""Fitting and checking response surfaces, against R, statsmodels and refitting."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given, settings, strategies as st
from pytest import approx
from scipy import stats
from statsmodels.stats.anova import anova_lm

import expkit as ek
from expkit.doe import response_surface
from tests.support.comparing import warns_of
from tests.support.surface_cases import ANTS, BBD, CCD, CMA, EXPECTED, SQUARE, common_seeds, crossed, exact, log_error

R = EXPECTED["ccd"]
QUADRATIC = "y ~ a + b + a:b + I(a**2) + I(b**2)"
NAMES = {"a": "ants", "b": "beta", "c": "rho", "(Intercept)": "(intercept)"}


def our_name(term):
    if term.startswith("I("):
        return NAMES[term[2]] + "^2"
    return ":".join(NAMES.get(part, part) for part in term.split(":"))


@pytest.mark.parametrize(
    ("fit", "expected"),
    [
        (log_error, R["quadratic"]),
        (lambda: log_error().backward(), R["backward_log_error"]),
        (lambda: response_surface(CCD, "time", ANTS).backward(), R["backward_time"]),
        (lambda: response_surface(BBD, "logy", CMA, model=[*CMA, "NPARENTS:NU"]), EXPECTED["bbd"]["fig_15_13"]),
    ],
)
def test_fits_and_backward_selection_match_r(fit, expected):
    surface, table = fit(), pd.DataFrame(expected["coef"]).set_index("term").rename(index=our_name)
    ours = surface.to_frame()[["coefficient", "standard_error", "statistic", "pvalue"]]
    assert set(ours.index) == set(table.index)
    np.testing.assert_allclose(ours.loc[table.index], table, rtol=1e-6)
    found = [
        surface.residual_sd,
        surface.residual_df,
        surface.r_squared,
        surface.adjusted_r_squared,
        surface.press,
        surface.predicted_r_squared,
    ]
    assert found == approx([expected[key] for key in ("sigma", "df", "r2", "adj_r2", "press", "pred_r2")])


def test_orders_and_lack_of_fit_match_r():
    table = log_error().orders()
    for column, key in (("sum of squares", "Sum Sq"), ("statistic", "F value"), ("pvalue", "Pr(>F)")):
        np.testing.assert_allclose(table[column], [row[key] for row in R["sequential_anova"][:3]], rtol=1e-6)
    for order, expected in zip(table.index, R["lack_of_fit"].values(), strict=True):
        found = log_error(model=order).lack_of_fit().to_frame().iloc[0]
        np.testing.assert_allclose(
            found, [expected[key] for key in ("ss_lof", "ss_pe", "df_lof", "df_pe", "F", "p")], rtol=1e-6
        )
        assert table["lack of fit pvalue"][order] == approx(expected["p"])
    assert warns_of(log_error(model="linear"), "lacks fit")


def test_the_automatic_order_is_the_highest_that_adds_something():
    assert len(log_error(model="auto").terms) == 9
    assert len(response_surface(CCD, "time", ANTS, model="auto").terms) == 6
    assert exact(lambda a, b: a + b, model="auto").terms == ["a", "b"]
    cube = response_surface(CCD[(CCD.ants != 30) & (CCD.beta != 4)], "time", ANTS, model="auto")
    assert cube.orders().note["quadratic"] == "cannot be estimated"


def test_stepwise_follows_the_book():
    found = response_surface(BBD, "logy", CMA, model="linear").stepwise(scope="interactions", keep="linear")
    assert list(found.steps.change) == ["start", "add NPARENTS:NU", "add DAMPS:CS", "add NU:CS"]
    expected = pd.DataFrame(EXPECTED["bbd"]["step_aic"])[["Resid. Df", "Resid. Dev", "AIC"]]
    np.testing.assert_allclose(found.steps[["residual df", "rss", "aic"]], expected, rtol=1e-6)
    assert found.residual_sd**2 * found.residual_df == approx(40.64548)
    assert warns_of(found, "optimistic")


def test_stepwise_adds_no_aliased_term_and_stops_at_a_perfect_fit():
    runs = crossed(a=[-1, 1], b=[-1, 1], c=[-1, 1], run=[1, 2]).eval("d = a * b * c")
    runs["y"] = runs.eval("a + b + c + d + 3 * a * b") + np.random.default_rng(0).normal(0, 0.1, 16)
    terms = response_surface(runs, "y", list("abcd"), model="linear").stepwise().terms
    assert ("a:b" in terms) != ("c:d" in terms)
    assert not any("^" in term for term in terms)
    assert exact(lambda a, b: a + b + a * b, model="linear").stepwise().terms == ["a", "b", "a:b"]


def test_selection_may_leave_no_term():
    runs = crossed(a=[-1, 0, 1], b=[-1, 0, 1], y=[1, 3])
    empty = response_surface(runs, "y", SQUARE).backward()
    assert "no terms" in empty.summary
    assert empty.predict({"a": 1, "b": 0}).predicted[0] == approx(2)
    assert empty.press == approx(18 * (18 / 17) ** 2)


def test_diagnostics_and_ranking_match_r():
    ours = log_error().diagnostics()[["leverage", "studentised", "cook"]]
    np.testing.assert_allclose(ours, pd.DataFrame(R["diagnostics"]).drop(columns="run"), rtol=1e-6)
    ranked = log_error().backward().anova()["sum of squares"]
    assert list(ranked.index) == [our_name(term) for term in R["partial_ss_log_error"]]
    assert list(ranked) == approx(list(R["partial_ss_log_error"].values()))
    assert list(log_error(CCD.assign(order=35 - CCD.run)).diagnostics().order) == list(range(34, 0, -1))


def test_box_cox_matches_r_in_any_unit():
    for unit in (1, 1e9):
        found = response_surface(CCD.assign(error=CCD.error * unit), "error", ANTS).box_cox()
        assert [found.power, *found.interval] == approx([R["boxcox"]["lambda"], *R["boxcox"]["ci95"]], abs=1e-3)
    assert response_surface(CCD, "error", ANTS, transformation="box-cox").press == approx(0.505007, abs=1e-6)
    assert response_surface(CCD, "time", ANTS, transformation="box-cox").power == 1


@pytest.mark.parametrize(
    ("name", "back"), [("log", np.exp), ("square root", np.square), ("inverse", lambda z: -1 / (z - 9)), (2, np.sqrt)]
)
def test_predictions_come_back_in_the_response_s_units(name, back):
    surface = exact(lambda a, b: back(4 + a - b) - 7, transformation=name, shift=7, model="linear")
    assert surface.predict({"a": 0.3, "b": -0.4}).predicted[0] == approx(back(4.7) - 7)
    assert surface.optimum().best == {"a": -1, "b": 1}


def test_the_prediction_interval_matches_r():
    found = log_error().predict({"ants": 40, "beta": 2.5, "rho": 0.6})
    assert list(np.log(found[["predicted", "low", "high"]].iloc[0])) == approx(R["prediction"]["fit_lower_upper"])
    assert list(log_error().predict({"ants": [50, 51], "beta": 7, "rho": 0.9}).extrapolated) == [False, True]


def test_outliers_are_flagged_and_deleted_only_on_request():
    spoilt = CCD.assign(error=CCD.error * np.where(CCD.index == 5, 3, 1))
    surface = log_error(spoilt)
    assert list(surface.outliers().index) == [5]
    assert surface.residual_df == 24
    cleaned = surface.without_outliers()
    assert list(cleaned.coefficients) == approx(list(log_error(CCD.drop(5)).coefficients))
    assert list(cleaned.to_frame()["with outliers"]) == approx(list(surface.coefficients))
    assert warns_of(cleaned, "rows: 5")
    assert log_error().outliers().empty


def test_curvature_is_the_textbook_contrast():
    runs = pd.DataFrame({"a": [-1, -1, 1, 1, 0, 0, 0], "b": [-1, 1, -1, 1, 0, 0, 0], "y": [3, 5, 6, 10, 4, 4.2, 3.8]})
    found = response_surface(runs, "y", SQUARE, model="linear").curvature()
    assert found.statistic == approx(4 * 3 / 7 * (6 - 4) ** 2 / 0.04)
    assert "2 below" in found.summary
    rounded = runs.assign(a=runs.a.map({-1: 1, 0: 6, 1: 10}))
    factors = SQUARE | {"a": ek.doe.Factor(1, 10, integer=True)}
    assert response_surface(rounded, "y", factors, model="linear").curvature().pvalue < 0.01
    assert "no centre point" in response_surface(runs[:4], "y", SQUARE, model="linear").curvature().summary


def test_unbalanced_blocks_and_categories_match_statsmodels():
    rng = np.random.default_rng(1)
    runs = common_seeds(rng).sample(45, random_state=1).assign(kind=rng.choice(list("pqr"), 45))
    surface = response_surface(runs, "y", SQUARE | {"kind": list("pqr")}, model=["a", "b", "a^2", "kind", "a:kind"])
    theirs = smf.ols("y ~ a * C(kind, Sum) + b + I(a**2) + C(seed, Sum)", runs).fit()
    assert surface.block == ("seed",)
    assert warns_of(surface, "common random numbers")
    for ours, name in (("(intercept)", "Intercept"), ("a", "a"), ("kind[q]", "C(kind, Sum)[S.q]")):
        assert list(surface.to_frame().loc[ours])[:2] == approx([theirs.params[name], theirs.bse[name]])
    for ours, name in (("kind", "C(kind, Sum)"), ("a:kind", "a:C(kind, Sum)")):
        assert surface.anova().pvalue[ours] == approx(anova_lm(theirs, typ=3)["PR(>F)"][name])
    influence = theirs.get_influence()
    assert surface.press == approx(influence.ess_press)
    np.testing.assert_allclose(surface.diagnostics().cook, influence.cooks_distance[0])
    surface = response_surface(runs, "y", SQUARE)
    cells = smf.ols("y ~ C(3 * a + b) + C(seed)", runs).fit()
    expected = cells.compare_f_test(smf.ols(QUADRATIC + " + C(seed)", runs).fit())
    assert (surface.lack_of_fit().statistic, surface.lack_of_fit().pvalue) == approx(expected[:2])


@pytest.mark.parametrize(
    ("block", "seeds", "extra"), [(False, 3, ""), ("run", 3, " + C(run)"), ("run", 9, " + C(run)")]
)
def test_press_by_point_equals_refitting(block, seeds, extra):
    runs = common_seeds(np.random.default_rng(2), seeds).iloc[2:]
    runs = pd.concat([runs, runs[-2:].assign(y=[0.0, 1.0])], ignore_index=True)
    errors = [
        own.y - smf.ols(QUADRATIC + extra, runs.drop(own.index)).fit().predict(own)
        for _, own in runs.groupby(["a", "b"])
    ]
    assert response_surface(runs, "y", SQUARE, block=block).press_by_point == approx((pd.concat(errors) ** 2).sum())


def test_intervals_of_a_blocked_fit_cover_runs_with_new_seeds():
    rng, chances = np.random.default_rng(3), []
    for _ in range(60):
        found = response_surface(common_seeds(rng), "y", SQUARE, alpha=0.2).predict({"a": 0, "b": 0})
        chances.append(np.diff(stats.norm.cdf([found.low[0], found.high[0]], 1, np.hypot(2, 0.3))))
    assert np.mean(chances) == approx(0.8, abs=0.05)


def test_what_is_not_blocked_is_said():
    runs = common_seeds(np.random.default_rng(4))
    assert warns_of(response_surface(runs, "y", SQUARE, block=False), "share their seed")
    assert not warns_of(response_surface(runs, "y", SQUARE, block="run"), "share their")
    assert warns_of(response_surface(runs[runs.seed == 0], "y", SQUARE), "same seed")
    own_seeds = runs.assign(seed=range(len(runs)))
    assert response_surface(own_seeds, "y", SQUARE).block == ()
    assert response_surface(own_seeds.assign(instance=runs.run), "y", SQUARE).block == ("instance",)
    feature = own_seeds.assign(instance=runs.a)
    assert warns_of(response_surface(feature, "y", SQUARE), "would absorb a and a^2")
    with pytest.raises(ek.InputError, match=r"blocks \('instance'\) are aliased with a and a\^2"):
        response_surface(feature, "y", SQUARE, block="instance")


def test_centre_points_with_seeds_of_their_own_leave_press_intact():
    runs = common_seeds(np.random.default_rng(6), 2)
    extra = pd.concat(
        [runs, crossed(a=[0], b=[0], seed=range(10, 30)).eval("y = seed / 10").assign(run=0, instance="one")]
    )
    plain, surface = response_surface(runs, "y", SQUARE), response_surface(extra, "y", SQUARE)
    assert (surface.press, surface.press_by_point) == approx((plain.press, plain.press_by_point))
    assert warns_of(surface, "PRESS: 20 runs")
    assert not warns_of(response_surface(extra, "y", SQUARE, block="run"), "share their")


def test_a_repeated_seed_is_no_replicate():
    runs = common_seeds(np.random.default_rng(5))
    doubled = response_surface(pd.concat([runs, runs.query("a == 0 and b == 0")]), "y", SQUARE)
    assert doubled.residual_sd == approx(response_surface(runs, "y", SQUARE).residual_sd)
    assert warns_of(doubled, "copies: 6 runs")


def test_failures_constants_and_guessed_ranges_are_named():
    runs = CCD.assign(status="ok", q0=0.9)
    runs.loc[0, ["status", "error"]], runs.loc[1, "error"], runs.loc[2, "status"] = ("error", np.nan), np.inf, "timeout"
    surface = response_surface(runs, "error", [*ANTS, "q0"], transformation="log")
    assert surface.press == approx(log_error(CCD[2:]).press)
    assert surface.summary.startswith("2 of 34 runs failed")
    for words in ("model: 'q0'", "taken from the data"):
        assert warns_of(surface, words)
    assert surface.optimum().best["q0"] == 0.9


def test_fits_without_error_explain_themselves():
    saturated = response_surface(
        crossed(a=[-1, 1], b=[-1, 1]).assign(y=[1, 2, 4, 9]), "y", SQUARE, model="interactions"
    )
    assert list(saturated.coefficients) == approx([4, 2.5, 1.5, 1])
    assert saturated.press is None
    flat = exact(lambda a, b: 0 * a + 0.1)
    assert "No difference" in flat.summary
    for surface, why in ((saturated, "saturated"), (exact(lambda a, b: 1e6 + a * b / 3), "perfect"), (flat, "perfect")):
        assert warns_of(surface, why)
        assert "pvalue" not in [*surface.to_frame(), *surface.anova()]
        assert "nan" not in surface._repr_html_().lower()
        assert "cannot be tested" in surface.lack_of_fit().summary
        for refused in (surface.backward, surface.diagnostics):
            with pytest.raises(ek.InputError):
                refused()


def test_lenth_s_margins():
    # For 15 effects, Lenth (1989) gives margins of 2.57 and 5.22 pseudo standard errors.
    runs = crossed(a=[-1, 1], b=[-1, 1], c=[-1, 1], d=[-1, 1])
    terms = [tuple(name for bit, name in enumerate("abcd") if mask >> bit & 1) for mask in range(1, 16)]
    effects = np.array([*range(1, 14), -50, 60])
    runs["y"] = sum(effect / 2 * runs[list(term)].prod(axis=1) for effect, term in zip(effects, terms, strict=True))
    table = response_surface(runs, "y", list("abcd"), model=terms).effects()
    assert list(table.effect) == approx(effects[::-1])
    assert list(table.iloc[0, 1:3] / (1.5 * 7)) == approx([2.57, 5.22], abs=0.005)
    assert table.active.sum() == 2


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (CCD[CCD.ants != 30].query("beta != 4"), {}, r"ants\^2 is aliased with \(intercept\)"),
        (CCD.assign(rho=CCD.ants / 50 - 0.1), {"model": "linear"}, "rho is aliased with ants"),
        (CCD.assign(error=CCD.error - CCD.error.min()), {"transformation": "log"}, "shift="),
        (CCD.assign(error="n/a"), {}, "Row 0: error is 'n/a'"),
        (CCD.assign(error=np.nan), {}, "No run has"),
        (CCD.assign(beta=CCD.beta.where(CCD.index != 3)), {}, "Row 3: beta"),
        (CCD.drop(columns="rho"), {}, "no column 'rho'"),
        (CCD, {"transformation": "cube"}, "box-cox"),
        (CCD, {"block": "day"}, "'day'"),
        (CCD, {"block": "run"}, "blocks"),
    ],
)
def test_bad_input_is_named(data, options, message):
    with pytest.raises(ek.InputError, match=message):
        response_surface(data, "error", ANTS, **options)


@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.floats(1e-6, 1e6), st.floats(1, 50))
def test_row_order_units_and_ranges_change_no_conclusion(seed, unit, widening):
    plain = response_surface(CCD, "time", ANTS)
    runs = CCD.sample(frac=1, random_state=seed).assign(time=-unit * CCD.time)
    other = response_surface(runs, "time", ANTS | {"ants": (10, 50 * widening)}, maximize=True)
    assert other.press == approx(plain.press * unit**2)
    assert other.lack_of_fit().pvalue == approx(plain.lack_of_fit().pvalue)
    assert list(other.stationary_point) == approx(list(plain.stationary_point), rel=1e-5)
