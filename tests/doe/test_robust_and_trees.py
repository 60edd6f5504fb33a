import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeRegressor
from statsmodels.formula.api import ols

import expkit as ek
from tests.support import paths

CCD = pd.read_csv(paths.REFERENCE / "doe" / "ccd_seeded.csv")
CCD["log_error"] = np.log(CCD["error"])
RANGES = {"ants": (10, 50), "beta": (1, 7), "rho": (0.1, 0.9)}
PAIR = {"d": (-1, 1), "e": (-1, 1)}


def crossed(noise=0.0, size=5):
    data = ek.doe.crossed_design(*(pd.DataFrame({name: np.linspace(-1, 1, size)}) for name in "de"))
    errors = noise * np.random.default_rng(1).standard_normal(len(data))
    return data.assign(y=10 + 2 * data["d"] + data["d"] ** 2 + (1 + 2 * data["d"]) * data["e"] + errors)


@pytest.mark.parametrize("sign", [1, -1])
def test_the_robust_setting_under_a_limit(sign):
    data = crossed().assign(y=lambda table: sign * table["y"])
    options = {"noise_covariance": [[1]], "maximize": sign < 0, "simulations": 20, "rng": 1}
    robust = ek.doe.robust_settings(data, "y", PAIR, noise="e", **options)
    for limit, place, mean in ((1, -1, 9), (0.5, -0.75, 9.0625)):
        assert robust.setting(limit)["d"] == pytest.approx(place, abs=1e-5)
        assert robust.predict(robust.setting(limit))["mean"][0] == pytest.approx(sign * mean)
    front = robust.front
    assert len(front) > 90
    assert sign * front["mean"].to_numpy() == pytest.approx(9 + (1 - front["sd"].to_numpy()) ** 2 / 4, abs=1e-5)
    assert ek.plots.robust_front(robust).data[1].x[[0, -1]] == pytest.approx([0, 1], abs=1e-3)


def test_moments_and_intervals_match_a_regression():
    data = crossed(0.3, 9)
    robust = ek.doe.robust_settings(data, "y", PAIR, noise="e", noise_mean=[0.2], simulations=400, rng=1)
    fit, row = ols("y ~ d * e + I(d**2)", data).fit(), robust.front.iloc[40]
    expected = fit.get_prediction(pd.DataFrame({"d": [row["d"]], "e": 0.2})).summary_frame().iloc[0]
    assert row["mean"] == pytest.approx(expected["mean"])
    assert row["sd"] ** 2 == pytest.approx((fit.params["e"] + fit.params["d:e"] * row["d"]) ** 2 / 3 + fit.scale)
    assert row["mean high"] - row["mean low"] == pytest.approx(3.92 * expected["mean_se"], rel=0.15)
    assert row["sd low"] < row["sd"] < row["sd high"]
    assert robust._search.model.interaction_pvalue() == pytest.approx(fit.pvalues["d:e"], rel=1e-6, abs=0)
    least = robust.simulated_fronts.groupby("simulation")["sd"].min()
    assert least.std() == pytest.approx(np.sqrt(fit.scale / 2 / fit.df_resid), rel=0.15)
    with pytest.raises(ek.InputError, match=r"The least is 0\.2"):
        robust.setting(0.1)


def test_the_front_of_integers_and_categories_equals_brute_force():
    decisions = {"n": ek.doe.Factor(0, 6, integer=True), "kind": ["p", "q", "r"]}
    grid = pd.DataFrame({"n": range(7)}).merge(pd.DataFrame({"kind": list("pqr")}), how="cross")
    data = ek.doe.crossed_design(grid, ek.doe.latin_hypercube({"e": (0, 1)}, 3, rng=1))
    data["y"] = (data["n"] - 4.7) ** 2 + (data["kind"] == "q") + (data["n"] + 2.5 * (data["kind"] != "q")) * data["e"]
    data["y"] += 3 * (data["kind"] == "r") + (data["kind"] == "q")
    robust = ek.doe.robust_settings(data, "y", decisions | {"e": (0, 1)}, noise=["e"], simulations=20, rng=1)
    scores = robust.predict(grid).to_numpy().round(9)
    kept = grid[[not ((scores <= own).all(axis=1) & (scores < own).any(axis=1)).any() for own in scores]]
    assert set(zip(robust.front["n"], robust.front["kind"], strict=True)) == set(kept.itertuples(index=False))


def test_without_interactions_no_setting_is_steadier():
    data = crossed().assign(y=lambda table: table["d"] ** 2 + table["e"])
    robust = ek.doe.robust_settings(data, "y", PAIR, noise="e", simulations=20, rng=1)
    assert robust.summary.endswith("no setting is steadier.")
    assert "do not show that any setting changes" in robust.caveats[-1]


@pytest.mark.parametrize(
    ("data", "options", "words"),
    [
        (crossed(size=2), {"noise": "e"}, r"d\^2 is aliased"),
        (crossed(), {"noise": ["d", "e"]}, "some but not all"),
        (crossed(), {"noise": "f"}, "some but not all"),
        (crossed(), {"noise": "e", "noise_covariance": [[-1]]}, "covariance matrix"),
    ],
)
def test_robust_refusals(data, options, words):
    with pytest.raises(ek.InputError, match=words):
        ek.doe.robust_settings(data, "y", PAIR, **options)


@pytest.mark.parametrize(("goal", "ratio"), [("smaller", -6.6901), ("larger", 3.4323), ("target", 6.0206)])
def test_signal_to_noise_ratios(goal, ratio):
    data = pd.DataFrame({"d": [0, 0, 0, 1, 1], "y": [1, 2, 3, 5, 20]})
    ratios = ek.doe.signal_to_noise(data, "y", ["d"], goal=goal)
    assert ratios.to_frame().set_index("d")["ratio"][0] == pytest.approx(ratio, abs=1e-4)
    assert ratios.best == {"d": int(goal == "larger")}
    assert ek.plots.signal_to_noise_ratios(ratios).data[0].x[0] == ratios.to_frame()["ratio"].max()
    with pytest.raises(ek.InputError, match="0 or more"):
        ek.doe.signal_to_noise(data - 2, "y", ["d"], goal=goal)


def test_the_first_split_of_the_reference_data():
    tree = ek.doe.regression_tree(CCD, "log_error", RANGES, rng=1)
    halves = tree.nodes[tree.nodes["parent"] == 0]
    assert list(halves["rule"]) == ["ants ≤ 40", "ants > 40"]
    assert list(halves["runs"]) == [24, 10]
    assert list(halves["mean"]) == pytest.approx([1.36052, 2.69504], abs=1e-5)
    on_runs = DecisionTreeRegressor(min_samples_leaf=5, max_leaf_nodes=len(tree.to_frame()))
    inputs = CCD[list(RANGES)]
    assert tree.predict(CCD)["predicted"].to_numpy() == pytest.approx(
        on_runs.fit(inputs, CCD["log_error"]).predict(inputs)
    )


@pytest.mark.parametrize("scale", [1, 1e-12])
def test_a_tree_recovers_rules_importances_and_constants(scale):
    rng = np.random.default_rng(1)
    data = pd.DataFrame({"rate": 10.0 ** rng.integers(-11, -7, 300), "idle": rng.random(300), "fixed": 3})
    data["<b>"] = rng.choice(["p", "q", "r"], 300)
    parts = {"rate": 4 * (data["rate"] > 3e-10), "<b>": 2 * (data["<b>"] == "q")}
    data["y"] = scale * sum(parts.values())
    factors = {"idle": (0, 1), "fixed": (0, 5), "<b>": list("pqr"), "rate": ek.doe.Factor(1e-11, 1e-8, log=True)}
    tree = ek.doe.regression_tree(data, "y", factors, folds=4, rng=1)
    assert tree.to_frame()["mean"].to_numpy() / scale == pytest.approx([0, 2, 4, 6], abs=1e-9)
    assert tree.to_frame()["rule"][0] == "rate ≤ 3.162e-10 and <b> ≠ q"
    # Shuffling an additive part adds twice its variance to the error.
    shares = {name: 2 * part.var() / (data["y"] / scale).var() for name, part in parts.items()}
    assert tree.importance["importance"].to_dict() == pytest.approx(shares | {"idle": 0, "fixed": 0}, rel=0.1)
    assert list(tree.importance.query("constant").index) == ["fixed"]
    assert "constant" in ek.plots.tree_importance(tree).data[0].text
    boxes = [box.text for box in ek.plots.tree_diagram(tree).layout.annotations]
    assert len(boxes) == 7
    assert boxes[2].startswith("<b>&lt;b&gt; ≠ q</b>")


def test_replicates_do_not_pass_for_predictions():
    rng = np.random.default_rng(3)
    points = pd.DataFrame(rng.random((60, 3)), columns=["a", "b", "y"]).assign(kind="p")
    data = pd.concat([points] * 10)
    tree, again = (ek.doe.regression_tree(data, "y", ["a", "b", "kind"], folds=5, rng=1) for _ in "ab")
    assert tree.summary.startswith("No split predicts y")
    assert tree.importance.equals(again.importance)
    assert "Constant in these runs, so of unknown effect: kind." in tree.caveats
