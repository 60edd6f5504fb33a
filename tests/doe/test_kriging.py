import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st
from scipy.optimize import approx_fprime

import expkit as ek
from expkit.doe.metamodels import ordinary_kriging
from expkit.doe.metamodels.ordinary_kriging import OrdinaryKriging
from tests.support import paths

REFERENCE = paths.REFERENCE / "doe"
EXPECTED = json.loads((REFERENCE / "expected.json").read_text())["kriging"]
BOOK = pd.read_csv(REFERENCE / "book_kriging.csv").assign(w=lambda table: table["x"] / (1 - table["x"]))


def wave(size, seed=0, noise=0.0):
    rng = np.random.default_rng(seed)
    points = rng.random((size, 2))
    return points, np.sin(5 * points[:, 0]) + 0.3 * points[:, 1] + noise * rng.standard_normal(size)


def weights_at(core, point):
    """A prediction is linear in the values, so each one's weight is the prediction from it alone."""
    models = (
        OrdinaryKriging(core.points, unit, theta=core.theta, power=core.power) for unit in np.eye(len(core.points))
    )
    return np.array([model.predict(point)[0] for model in models])


@pytest.mark.parametrize(("case", "theta", "tolerance"), [("fixed", [7.25], 1e-6), ("mle", None, 1e-3)])
def test_the_books_example_matches_r(case, theta, tolerance):
    core = OrdinaryKriging(BOOK[["x"]], BOOK["w"], theta=theta)
    gaps = ((core.points - core.points.T) ** 2).reshape(-1, 1)
    found = {
        "theta": core.theta[0],
        "weights": weights_at(core, [0.57]),
        "prediction": core.predict([0.57])[0],
        "mu": core.mean,
        "sigma2": core.variance,
        "variance": core.prediction_variance([0.57])[0],
        "deviance": ordinary_kriging._deviance(gaps, core.values, core.theta, core.nugget)[0],
    }
    for name, value in EXPECTED[case].items():
        assert found[name] == pytest.approx(value, rel=tolerance), name


def test_the_books_weights_and_its_quadratic():
    model = ek.doe.kriging(BOOK, "w", {"x": (0.3, 0.7)}, theta={"x": 7.25 * 0.4**2})
    assert model.predict({"x": 0.57})["predicted"][0] == pytest.approx(1.32085, abs=1e-5)
    assert weights_at(model.process, [0.27 / 0.4]) == pytest.approx(BOOK["weight"], abs=1e-3)
    quadratic = ek.doe.response_surface(BOOK, "w", {"x": (0.3, 0.7)}).predict({"x": 0.57})
    assert np.ravel(quadratic)[0] == pytest.approx(np.polyval(EXPECTED["quadratic_ols"][::-1], 0.57))
    assert np.ravel(quadratic)[0] == pytest.approx(1.36434, abs=1e-5)


@settings(max_examples=8)
@given(st.integers(0, 999), st.sampled_from([1.0, 2.0]), st.sampled_from([1e-9, 1.0, 1e9]))
def test_it_interpolates_with_weights_that_sum_to_one(seed, power, scale):
    points, values = wave(8, seed, noise=0.3)
    core = OrdinaryKriging(points, scale * values, power=power)
    assert core.predict(points) / scale == pytest.approx(values, abs=1e-3)
    assert core.prediction_variance(points).max() < 1e-8 * core.variance
    weights = weights_at(core, [0.2, 0.9])
    assert weights.sum() == pytest.approx(1)
    assert weights @ values == pytest.approx(core.predict([0.2, 0.9])[0] / scale, abs=1e-5)


def test_the_slopes_of_the_deviance_are_its_derivatives():
    points, values = wave(12)
    gaps, at = ((points[:, None] - points) ** 2).reshape(-1, 2), np.array([3.0, 0.5, 0.05])
    numeric = approx_fprime(at, lambda each: ordinary_kriging._deviance(gaps, values, each[:2], each[2])[0])
    assert ordinary_kriging._deviance(gaps, values, at[:2], at[2])[1] == pytest.approx(numeric, rel=1e-4)


@pytest.mark.parametrize("nugget", [0.0, 0.1])
def test_leave_one_out_equals_refitting(nugget):
    points, values = wave(10)
    core = OrdinaryKriging(points, values, theta=[6, 2], nugget=nugget)
    for place, (prediction, variance) in enumerate(zip(*core.leave_one_out(), strict=True)):
        rest = OrdinaryKriging(np.delete(points, place, 0), np.delete(values, place), theta=[6, 2], nugget=nugget)
        assert prediction == pytest.approx(rest.predict(points[place])[0])
        share = rest.prediction_variance(points[place])[0] / rest.variance + nugget
        assert variance / core.variance == pytest.approx(share)


def test_a_nugget_recovers_the_noise_and_theta_ranks_the_factors():
    core = OrdinaryKriging(*wave(120, noise=0.1), nugget=None)
    assert np.sqrt(core.nugget * core.variance) == pytest.approx(0.1, rel=0.2)
    assert core.theta[0] > 10 * core.theta[1]
    points, truth = wave(200, seed=1)
    assert np.std(core.predict(points) - truth) < 0.04


def test_the_core_survives_twins_and_equal_values():
    points, values = wave(8)
    twins = OrdinaryKriging(np.vstack([points, points[0] + 1e-12]), np.append(values, values[0]))
    assert twins.predict(points) == pytest.approx(values, abs=1e-3)
    level = OrdinaryKriging(points, np.full(8, 0.1))
    assert (level.predict([0.5, 0.5]), level.prediction_variance([0.5, 0.5])) == (0.1, 0)


def replicated(noise):
    x = np.repeat(np.linspace(0, 1, 6), len(noise) // 6)
    return pd.DataFrame({"x": x, "y": np.sin(4 * x) + noise})


def test_at_a_design_point_the_bootstrap_gives_the_variance_of_its_mean():
    data = replicated(np.random.default_rng(1).normal(0, 0.2, 48))
    model = ek.doe.kriging(data, "y", {"x": (0, 1)})
    found = model.bootstrap_variance({"x": 0.4}, resamples=150, rng=1)[0]
    assert found == pytest.approx(data["y"][16:24].var(ddof=0) / 8, rel=0.2)
    assert model.predict({"x": 0.4})["standard_error"][0] < 1e-3


def test_common_seeds_are_resampled_together():
    shifts = np.tile([0.0, 1, 3, 4], 6)
    data = replicated(shifts).assign(seed=shifts.astype(int))
    points = pd.DataFrame({"x": [0.1, 0.4, 0.75]})
    joint = ek.doe.kriging(data, "y", {"x": (0, 1)}).bootstrap_variance(points, resamples=20, rng=1)
    apart = ek.doe.kriging(data.drop(columns="seed"), "y", {"x": (0, 1)}).bootstrap_variance(
        points, resamples=20, rng=1
    )
    # A seed shifts the whole curve, so every prediction moves alike.
    assert np.ptp(joint) < 1e-4 < np.ptp(apart)


def test_the_best_setting_follows_direction_integers_and_constants():
    data = pd.DataFrame(
        [(n, x, 3, (n - 6) ** 2 + 9 * (x - 0.3) ** 2) for n in (1, 3, 5, 8, 9) for x in (0, 0.4, 0.7, 1)]
    )
    data.columns = ["n", "x", "c", "y"]
    factors = {"n": ek.doe.Factor(1, 9, integer=True), "x": (0, 1), "c": (0, 10)}
    model = ek.doe.kriging(data, "y", factors)
    assert model.best == {"n": 6, "x": pytest.approx(0.3, abs=0.02), "c": 3}
    assert model.theta["c"] == 0
    assert "Constant in these runs, so of unknown effect: c." in model.caveats
    assert ek.doe.kriging(data, "y", factors, maximize=True).best == {"n": 1, "x": 1, "c": 3}
    curve = ek.plots.kriging_slices(model, at={"x": 0.4}).data[1]
    assert curve.y == pytest.approx((np.arange(1, 10) - 6) ** 2 + 0.09, abs=0.1)
    assert ek.plots.kriging_validation(model).data[1].y == pytest.approx(model.cross_validation()["predicted"])


@pytest.mark.parametrize(
    ("data", "factors", "words"),
    [
        (BOOK.head(2), {"x": (0, 1)}, "3 to 500 distinct points, not 2"),
        (pd.DataFrame({"x": range(501), "w": range(501)}), ["x"], "not 501"),
        (BOOK.assign(w=2), {"x": (0, 1)}, "2 in every run"),
        (BOOK, {"x": ["p", "q", "r"]}, "more than two levels"),
    ],
)
def test_refusals(data, factors, words):
    with pytest.raises(ek.InputError, match=words):
        ek.doe.kriging(data, "w", factors)


def test_the_bootstrap_is_refused_without_noise():
    with pytest.raises(ek.InputError, match="replicates that differ"):
        ek.doe.kriging(BOOK, "w", ["x"]).bootstrap_variance({"x": 0.5})


def test_the_sequential_design_goes_where_the_noise_is():
    def target(setting, instance, seed):
        return setting["x"] + setting["x"] ** 4 * np.random.default_rng(seed).normal()

    design = ek.doe.sequential_kriging(target, {"x": (0, 1)}, budget=43, initial_points=5, resamples=15, rng=1)
    assert len(design.runs) == 40
    assert design.runs["seed"].nunique() == 5
    assert sorted(design.runs["order"]) == list(range(1, 41))
    assert (design.to_frame()["x"] > 0.7).all()
    assert "budget of 43 runs" in design.stopped
    assert ek.plots.kriging_steps(design).data[0].y == pytest.approx(design.to_frame()["standard_error"])


def test_without_noise_the_design_fills_gaps_and_ends_when_no_point_is_left():
    factors = {"n": ek.doe.Factor(1, 7, integer=True)}
    design = ek.doe.sequential_kriging(lambda c, i, s: c["n"] ** 2, factors, budget=99, initial_points=3, runs=1, rng=1)
    assert sorted(design.runs["n"]) == list(range(1, 8))
    assert design.stopped == "every candidate has been run"
    assert "plug-in variance" in repr(design)
