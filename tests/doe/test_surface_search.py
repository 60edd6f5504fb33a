"""Optima, paths, desirability and confirmation of response surfaces, and their figures."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given, settings, strategies as st
from pytest import approx

import expkit as ek
from expkit.doe import Factor, desirability, response_surface
from expkit.plots.doe import effects, response_surfaces
from tests.support.surface_cases import (
    ANTS,
    BBD,
    CCD,
    CMA,
    EXPECTED,
    REFERENCE,
    SQUARE,
    crossed,
    exact,
    in_natural_units,
    log_error,
)

R = EXPECTED["ccd"]


def test_canonical_analysis_matches_r():
    surface = log_error()
    found = surface.canonical()
    assert (found.kind, found.is_inside) == ("minimum", True)
    assert list(found.eigenvalues) == approx(R["canonical"]["eigenvalues"])
    assert np.log(found.predicted) == approx(R["canonical"]["yhat"])
    expected = dict(zip(ANTS, in_natural_units(R["canonical"]["stationary"]), strict=True))
    assert surface.stationary_point.to_dict() == approx(expected)
    assert surface.optimum().best == approx(expected, rel=1e-5)


def test_kinds_of_stationary_point():
    assert exact(lambda a, b: a * b).canonical().kind == "saddle"
    far = exact(lambda a, b: -((a - 3) ** 2) - b**2).canonical()
    assert (far.kind, far.is_inside, far.point.a) == ("maximum", False, approx(3))
    assert "outside the design" in far.caveats[0]
    assert "unstable" in exact(lambda a, b: a**2 + b**2 / 100).canonical().caveats[0]
    for formula, message in ((lambda a, b: a**2 + b, "ridge.*'b'"), (lambda a, b: a + b, "plane")):
        with pytest.raises(ek.InputError, match=message):
            _ = exact(formula).stationary_point


def test_logarithmic_integer_and_categorical_factors():
    runs = crossed(a=[1, 10, 100], n=[0, 4, 10], kind=list("pqr"))
    runs["y"] = (np.log(runs.a / 20)) ** 2 + (runs.n - 3.4) ** 2 + runs.kind.map({"p": 1, "q": 0, "r": 2})
    factors = {"a": Factor(1, 100, log=True), "n": Factor(0, 10, integer=True), "kind": list("pqr")}
    surface = response_surface(runs, "y", factors)
    assert surface.stationary_point.to_dict() == {"a": approx(20), "n": approx(3.4), "kind": "q"}
    assert surface.optimum().best == {"a": approx(20, rel=1e-5), "n": 3, "kind": "q"}
    assert isinstance(surface.optimum().best["n"], int)
    assert surface.optimum(fixed={"kind": "r", "n": 5}).predicted == approx(2 + 1.6**2)
    assert set(surface.steepest_descent().kind) == {"q"}


def test_the_ridge_matches_r():
    found, expected = log_error().ridge([0.25, 0.5, 1]), pd.DataFrame(R["ridge_descent"])
    np.testing.assert_allclose(found.coded, expected[list("abc")], rtol=1e-6)
    np.testing.assert_allclose(np.log(found.predictions.predicted), expected.yhat, rtol=1e-6)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.integers(-2, 2), min_size=5, max_size=5), st.booleans())
def test_ridge_and_optimum_are_not_beaten_by_brute_force(weights, maximize):
    def formula(a, b):
        return sum(weight * column for weight, column in zip(weights, (a, b, a * b, a**2, b**2), strict=True))

    surface, sign = exact(formula, maximize=maximize), -1 if maximize else 1
    (point,), angles = surface.ridge([0.8]).coded.to_numpy(), np.linspace(0, 2 * np.pi, 2000)
    assert np.hypot(*point) == approx(0.8)
    assert sign * formula(*point) <= (sign * formula(0.8 * np.cos(angles), 0.8 * np.sin(angles))).min() + 1e-9
    assert sign * surface.optimum().predicted <= (sign * formula(*np.mgrid[-1:1:41j, -1:1:41j])).min() + 1e-9


def test_the_hard_case_of_the_ridge():
    assert list(exact(lambda a, b: a + a**2 - b**2).ridge([1]).coded.abs().iloc[0]) == approx([0.25, 15**0.5 / 4])


def test_steepest_descent_follows_the_book():
    surface = response_surface(BBD, "logy", CMA, model="linear")
    path, printed = surface.steepest_descent(), pd.read_csv(REFERENCE / "book_path.csv")
    np.testing.assert_allclose(path, pd.DataFrame(EXPECTED["bbd"]["path"]), rtol=1e-6)
    assert (abs(path - printed[list(CMA)]) / [1, 0.01, 0.01, 0.01]).max().max() < 0.5001
    uphill = response_surface(BBD, "logy", CMA, model="linear", maximize=True).steepest_descent()
    np.testing.assert_allclose(uphill.diff()[1:], -path.diff()[1:])
    further = surface.steepest_descent(20, reach=2, limits={"DAMPS": (0, 1)})
    np.testing.assert_allclose(further[:11], path)
    assert further.DAMPS.max() == 1
    drawn = response_surfaces.descent_path.spec(surface, path, path.assign(logy=printed.y)[::-1])
    assert list(drawn["data"][-1]["x"]) == [7]


@pytest.mark.parametrize("reach", [1, 10])
def test_the_adapted_direction_does_not_depend_on_the_ranges(reach):
    runs = pd.DataFrame({"a": [-1, 1, -1, -1, 1], "b": [-1, -1, 1, 1, 1], "y": [10, 14, 9, 8, 12.5]})
    path = response_surface(runs, "y", SQUARE | {"a": (-reach, reach)}, model="linear").steepest_descent(adapted=True)
    assert list(path.iloc[0]) == approx([-0.2, 0.2])
    assert np.ptp(path.a) / np.ptp(path.b) == approx(10.2 / 5.2)
    assert path.a[10] == approx(-1) if reach == 1 else path.b[10] == approx(1)


def test_desirability_matches_r():
    found = desirability([log_error().backward(), response_surface(CCD, "time", ANTS).backward()])
    assert found.value == approx(R["desirability"]["D"])
    assert list(found.best.values()) == approx(in_natural_units(R["desirability"]["x"]), rel=1e-3)
    assert list(found.goals.loc["error"])[:3] == approx([CCD.error.min(), -np.inf, CCD.error.max()])


def test_desirability_weighs_and_bends():
    pair = [exact(lambda a, b: a, response="cost"), exact(lambda a, b: a, response="gain", maximize=True)]
    # ((1 - a) / 2)^p ((1 + a) / 2)^q peaks at a = (q - p) / (q + p).
    assert desirability(pair, weights={"gain": 3}).best["a"] == approx(0.5, abs=1e-4)
    assert desirability(pair, exponents={"cost": 4}).best["a"] == approx(-0.6, abs=1e-4)
    assert desirability(pair, fixed={"a": 0.6}).value == approx(0.4)
    assert desirability(pair[0], targets={"cost": 0.3}, limits={"cost": (0, 1)}).best["a"] == approx(0.3, abs=1e-4)
    missed = desirability(pair, limits={"cost": -0.5, "gain": 0.5})
    assert missed.value == 0
    assert "No settings" in missed.summary
    for options in ({"targets": {"cost": 2}}, {"weights": {"gain": 0}}, {"limits": {"time": 1}}, {"fixed": {"c": 1}}):
        with pytest.raises(ek.InputError):
            desirability(pair, **options)


def test_desirability_finds_a_small_feasible_region_and_a_crease():
    bowl = exact(lambda a, b: (a - 0.31) ** 2 + (b + 0.47) ** 2)
    assert desirability(bowl, targets={"y": 0}, limits={"y": 1e-5}).value == approx(1, abs=1e-3)
    # The sum is held to its target, a + b = 0.24, and along that line the bowl is lowest at a = 0.51.
    total = exact(lambda a, b: a + b, response="total", maximize=True)
    found = desirability([bowl, total], targets={"total": 0.24, "y": 0}, limits={"total": 0})
    assert found.best == approx({"a": 0.51, "b": -0.27}, abs=2e-3)


def test_near_ties_are_other_roundings_and_levels():
    runs = crossed(n=[0, 5, 10], kind=list("pqr"))
    runs["y"] = (runs.n - 3.45) ** 2 + runs.kind.map({"p": 0.2, "q": 0, "r": 9})
    surface = response_surface(runs, "y", {"n": Factor(0, 10, integer=True), "kind": list("pqr")})
    found = desirability(surface, targets={"y": 0})
    assert found.configurations.to_numpy().tolist() == [[3, "q"], [4, "q"], [3, "p"], [4, "p"]]
    assert list(found.predict(found.configurations).desirability) == approx(list(found.to_frame().desirability))


def test_confirmation_uses_the_intervals_of_means():
    surface = response_surface(CCD, "time", ANTS, model="linear")
    new = crossed(ants=[15, 30, 45], beta=[2], rho=[0.3], run=[1, 2, 3, 4])
    theirs = smf.ols("time ~ ants + beta + rho", CCD).fit()
    frame = theirs.get_prediction(new).summary_frame()
    single, of_mean = frame.obs_ci_upper - frame["mean"], frame.mean_ci_upper - frame["mean"]
    margins = np.sqrt(of_mean**2 + (single**2 - of_mean**2) / 4)
    found = surface.confirm(new.assign(time=frame["mean"] + margins * np.repeat([1.01, -0.99, -0.5], 4)))
    assert list(found.predictions.high) == approx(list((frame["mean"] + margins)[::4]))
    assert [found.coverage, found.run_coverage, found.conservative, found.trend] == approx([2 / 3, 1, 2 / 3, 1])
    assert surface.confirm(new[:4].assign(time=20)).trend is None


def test_the_added_variable_plot_shows_both_remainders():
    runs = CCD[3:].eval("a = (ants - 30) / 20").eval("b = (beta - 4) / 3")
    points = effects.added_variable.spec(response_surface(runs, "time", SQUARE, model="interactions"), terms=["a"])[
        "data"
    ][0]
    for axis, column in (("x", "a"), ("y", "time")):
        np.testing.assert_allclose(points[axis], smf.ols(f"{column} ~ b + I(a * b)", runs).fit().resid)


def test_effect_plots_of_a_factorial_show_the_observed_means():
    runs = crossed(a=[-1, 1], b=[-1, 1], c=[-1, 1]).assign(y=[3, 1, 4, 1, 5, 9, 2, 6])
    surface = response_surface(runs, "y", list("abc"), model="interactions")
    means, curve = effects.main_effects.spec(surface, factors=["b"])["data"]
    assert list(means["y"]) == list(curve["y"][[0, -1]]) == approx(list(runs.groupby("b").y.mean()))
    lines = effects.factor_interactions.spec(surface, terms=["a:c"])["data"]
    np.testing.assert_allclose([line["y"][[0, -1]] for line in lines], runs.pivot_table("y", "c", "a"))
    largest = effects.half_normal.spec(surface)["data"][2]
    assert (largest["text"][-1], largest["x"][-1]) == ("a", approx(5.5 - 2.25))


def test_contours_are_predictions_at_the_held_values():
    surface = response_surface(CCD, "error", ANTS | {"ants": Factor(10, 50, log=True)}, transformation="log")
    spec = response_surfaces.surface_contours.spec(surface, "ants", "rho", at={"beta": 2})
    field, _, star = spec["data"]
    expected = surface.predict({"ants": field["x"][7], "rho": field["y"][30], "beta": 2}).predicted[0]
    assert field["customdata"][30][7] == approx(expected)
    assert spec["layout"]["xaxis"]["type"] == "log"
    assert star["x"][0] == approx(surface.optimum().best["ants"])


def test_every_figure_keeps_names_as_text():
    names = {"ants": "<b>$n$", "error": "<b>e"}
    runs = CCD.rename(columns=names)
    surface = response_surface(runs, "<b>e", ["<b>$n$", "beta", "rho"], transformation="log")
    of_surfaces = "half_normal ranked_terms main_effects factor_interactions added_variable surface_diagnostics"
    figures = [getattr(ek.plots, name)(surface) for name in of_surfaces.split()]
    figures += [
        ek.plots.surface_contours(surface),
        ek.plots.surface_contours(desirability(surface), "beta", "rho"),
        ek.plots.box_cox_profile(surface.box_cox()),
        ek.plots.confirmation_intervals(surface.confirm(runs)),
        ek.plots.ridge_path(surface.ridge()),
        ek.plots.descent_path(surface, surface.steepest_descent()),
    ]
    for text in (str(figure.to_dict()) for figure in figures):
        assert "&lt;b&gt;" in text
        assert "<b>" not in text


def test_diagnostics_of_many_runs_are_thinned_but_keep_the_outlier():
    rng = np.random.default_rng(0)
    runs = pd.DataFrame(rng.uniform(-1, 1, (20_000, 3)), columns=list("aby"))
    runs.loc[12_345, "y"] = 9
    surface = response_surface(runs, "y", SQUARE, model="linear")
    np.testing.assert_allclose(surface.coefficients, smf.ols("y ~ a + b", runs).fit().params)
    traces = response_surfaces.surface_diagnostics.spec(surface)["data"]
    assert max(len(trace["x"]) for trace in traces) < 2000
    assert next(trace["text"] for trace in traces if trace.get("name") == "outlier") == ["row 12345"]
