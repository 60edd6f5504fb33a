"""Tables and factors as they come in practice."""

import numpy as np
import pandas as pd
import pytest

import expkit as ek
from expkit.doe import response_surface
from tests.support import paths
from tests.support.comparing import sections, texts

FACTORS = {"ants": (10, 50), "beta": (1, 7), "rho": (0.1, 0.9)}
CCD = pd.read_csv(paths.REFERENCE / "doe" / "ccd_seeded.csv")
LAST_BITS = CCD.assign(rho=CCD["rho"] * (1 + 2e-16 * (CCD.index % 3)))


@pytest.mark.parametrize(("table", "factors"), [(CCD.astype(str), list(FACTORS)), (LAST_BITS, FACTORS)])
def test_text_and_last_bits_change_no_number(table, factors):
    surface = response_surface(table, "error", factors, transformation="log")
    assert (surface.press, surface.lack_of_fit().statistic) == pytest.approx((0.505007, 1.205751), abs=1e-6)


def test_a_narrow_range_keeps_its_digits_and_a_perfect_fit_has_no_press():
    design = ek.doe.central_composite({"a": (1000.01, 1000.07), "b": (1 / 3, 2 / 3)})
    runs = design.to_frame().eval("y = ((a - 1000.05) * 8) ** 2 + (b - 0.4) ** 2")
    assert (runs["b"].min(), runs["b"].max()) == (1 / 3, 2 / 3)
    surface = response_surface(runs, "y", design)
    assert "a = 1,000.05 and b = 0.4" in surface.optimum().summary
    assert surface.press == surface.press_by_point == 0


def test_ranges_in_other_units_and_ambiguous_names_are_pointed_out():
    assert "'ants' lie far outside" in response_surface(CCD, "time", FACTORS | {"ants": (-1, 1)}).caveats[0]
    with pytest.raises(ek.InputError, match="name of a product"):
        response_surface(CCD.rename(columns={"rho": "ants:beta"}), "time", ["ants", "beta", "ants:beta"])


def test_every_model_takes_a_design_for_its_factors_and_its_points():
    design = ek.doe.box_behnken(FACTORS)
    for fit in (response_surface, ek.doe.kriging, ek.doe.regression_tree):
        model = fit(CCD, "time", design)
        assert list(model.predict(design)["predicted"]) == list(
            model.predict(design.to_frame().to_dict("list"))["predicted"]
        )
    assert list(ek.doe.robust_settings(CCD, "time", design, noise="rho", simulations=20).factors) == ["ants", "beta"]


def test_only_the_shown_table_is_rounded():
    surface = response_surface(CCD, "time", FACTORS)
    exact = surface.coefficients["ants"]
    assert f" {exact:.4g} &" in surface.to_latex() and exact != float(f"{exact:.4g}")


@pytest.mark.parametrize("replicates", [1, 3])
def test_the_explorer_takes_a_filled_sheet(tmp_path, replicates):
    sheet = ek.doe.fractional_factorial(FACTORS, runs=4).run_sheet(["error", "time"], replicates=replicates, rng=1)
    error, time = np.random.default_rng(1).uniform(1, 2, (2, 4 * replicates))
    sheet.to_frame().assign(error=error, time=time).to_csv(tmp_path / "runs.csv", index=False)
    explorer = ek.widgets.surface(tmp_path / "runs.csv")
    assert [explorer.settings[key] for key in ("response", "factors", "also")] == ["error", list(FACTORS), ["time"]]
    assert not texts(sections(explorer)["Contours"], "error")


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: ek.doe.Factor(1, 10, levels=3), "levels= is a list"),
        (lambda: ek.doe.Factor(1, 10, log=10), "log= is True or False"),
        (lambda: ek.doe.d_optimal(FACTORS, model=2), "model= is 2"),
        (lambda: response_surface(CCD, "time", FACTORS).backward(keep="ants"), "keep= is 'ants'"),
        (lambda: ek.doe.kriging(CCD, "time", FACTORS, nugget=0.1), "nugget= is True or False"),
        (lambda: ek.doe.sequential_kriging(print, FACTORS, budget=100, nugget=0.1), "nugget= is True or False"),
    ],
)
def test_an_option_of_the_wrong_kind_is_named(call, words):
    with pytest.raises(ek.InputError, match=words):
        call()


def test_the_signal_to_noise_ratio_takes_the_direction_of_the_table():
    data = pd.DataFrame({"d": [0, 0, 1, 1], "y": [1, 2, 5, 6], "maximize_y": True})
    assert ek.doe.signal_to_noise(data, "y", ["d"]).best == {"d": 1}
    assert ek.doe.signal_to_noise(data, "y", ["d"], goal="smaller").best == {"d": 0}


@pytest.mark.parametrize("levels", [[None, "x"], [5, None, 10]])
def test_a_level_may_be_none(levels):
    def target(configuration, instance, seed):
        return configuration["b"] + (configuration.get("a") is not None)

    design = ek.doe.full_factorial({"a": levels, "b": (0, 1)})
    assert list(map(repr, design.to_frame()["a"])) == list(map(repr, levels * 2))
    runs = ek.experiment.run(target, design, None, workers=0, progress=False, rng=1)
    assert response_surface(runs, "cost", design, model="linear").optimum().best == {"a": None, "b": 0}
    if len(levels) == 2:
        assert set(ek.doe.sequential_bifurcation(target, design, threshold=0.5).important) == {"a", "b"}
