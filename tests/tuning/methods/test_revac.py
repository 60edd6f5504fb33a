"""REVAC, and entropy as relevance."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from scipy import stats

import expkit as ek
from expkit.tuning import Categorical, Integer, Real, Space, Tuner, entropy
from expkit.tuning.analysis.entropy import smoothed_entropy
from expkit.tuning.methods import revac
from tests.support.tuning_problems import INSTANCES, P5, own_rng

DUMMIES = [f"dummy{each}" for each in range(20)]
SPACE = {"sharp": (0, 1), "mild": Integer(1, 50)} | dict.fromkeys(DUMMIES, (0, 1))


def target(c, instance, seed):
    noise = 0.02 * own_rng(c, instance, seed).standard_normal()
    return (1 + instance % 7) * (1 + 4 * abs(c["sharp"] - 0.3) + abs(c["mild"] - 40) / 50 + noise)


@pytest.fixture(scope="module")
def tuned():
    return ek.tuning.tune(target, SPACE, INSTANCES, 500, method="revac", repeats=1, batch=5, workers=0, rng=1)


@pytest.fixture(scope="module")
def found(tuned):
    return entropy(tuned, operators={"both": ["sharp", "mild"], "idle": DUMMIES[:2]}, rng=1)


def design(**columns):
    size = len(next(iter(columns.values())))
    return pd.DataFrame(
        {"algorithm": [f"c{each}" for each in range(size)], "instance": "i", "run": 1, "cost": np.arange(size) + 1.0}
    ).assign(**columns)


def test_the_estimator_has_its_known_values():
    rng = np.random.default_rng(0)
    assert smoothed_entropy((np.arange(50) + 0.5) / 50, 5) == pytest.approx(0, abs=1e-12)
    assert smoothed_entropy(rng.random((50, 2000)), 5).mean() == pytest.approx(-0.07, abs=0.01)
    assert smoothed_entropy(rng.uniform(0.45, 0.55, (50, 2000)), 5).mean() == pytest.approx(-2.38, abs=0.02)
    assert smoothed_entropy(rng.uniform(0, 0.1, 100_000), 50) == pytest.approx(-3.32, abs=0.02)


@pytest.mark.parametrize("law", [stats.beta(2, 5), stats.beta(30, 30), stats.triang(1)])
def test_the_estimator_agrees_with_scipy_on_large_samples(law):
    values = law.rvs(20_000, random_state=1)
    assert smoothed_entropy(values, 20) == pytest.approx(stats.differential_entropy(values, base=2), abs=0.04)


def test_a_child_lies_between_the_neighbours_of_a_parent():
    drawn = revac.children(np.array([[0.6], [0.1], [0.2]]), 1, 20_000, np.random.default_rng(0))[:, 0]

    def share_below(x):
        spans = [stats.uniform(low, high - low) for low, high in [(-0.1, 0.2), (0.1, 0.6), (0.2, 1.4)]]
        return np.mean([each.cdf(x) - each.cdf(-x) + each.sf(2 - x) for each in spans], axis=0)

    assert stats.kstest(drawn, share_below).pvalue > 0.01


@given(st.integers(1, 10**6))
def test_the_sizes_scale_to_those_of_the_book(configurations):
    sizes = revac.sizes_for(configurations, None, None, None)
    assert sizes.width <= sizes.parents < sizes.population
    assert (sizes == (100, 50, 5)) == (configurations >= 1000)


def test_the_oldest_leaves_even_if_it_is_the_best(monkeypatch):
    seen, breed = [], revac.children
    monkeypatch.setattr(
        revac, "children", lambda parents, *rest, **more: seen.append(parents) or breed(parents, *rest, **more)
    )
    tuner = Tuner({"x": (0, 1)}, budget=50, method="revac", population=4, parents=2, width=1, repeats=1, rng=1)
    for costs in ([1, 3, 2, 4], [5], [0]):
        tuner.ask()
        tuner.tell(costs)
    x = tuner.result.runs["x"].to_numpy()
    assert pytest.approx(x[[[0, 2], [2, 1], [5, 2]]], abs=1e-5) == np.hstack(seen).T


def test_revac_finds_the_optimum_and_reruns_its_finalists(tuned):
    assert tuned.best["sharp"] == pytest.approx(0.3, abs=0.02)
    assert tuned.to_frame()["runs"].iloc[0] > 5
    assert "1 of the 100 instances" in " ".join(tuned.caveats)


def test_revac_refuses_levels_and_avoids_what_is_forbidden():
    with pytest.raises(ek.InputError, match="not 'op' and 'ls'"):
        Tuner(P5, method="revac")
    with pytest.raises(ek.InputError, match="width ≤ parents ≤ population"):
        Tuner(SPACE, method="revac", population=10, parents=11)
    space = Space({"a": (0, 1), "b": Real(0, 1), "c": Integer(1, 9, when="a > 0.2")}, forbidden="a > b")
    result = ek.tuning.tune(lambda c, i, s: c["b"] - c["a"], space, budget=80, method="revac", workers=0, rng=1)
    assert (result.runs["a"] <= result.runs["b"]).all()
    assert "active, and so estimated from fewer values: 'c'" in " ".join(entropy(result).caveats)


def test_relevant_parameters_are_told_from_dummies(found):
    table = found.to_frame()
    assert list(table.index[:2]) == ["sharp", "mild"]
    assert table.loc[["sharp", "mild", "both"], "relevant"].all()
    assert table.loc[DUMMIES, "relevant"].sum() <= 3
    # The dummies that are bred afterwards drift like those that took part.
    idle = table.loc[DUMMIES, "entropy"]
    assert idle.mean() - 3 * idle.std() < table.loc["sharp", "drift"] < idle.mean() - idle.std()
    assert found.course["both"].tolist() == pytest.approx((found.course["sharp"] + found.course["mild"]).tolist())
    assert found.performance.iloc[-1] < found.performance.iloc[0]
    assert found.summary.startswith("'sharp' has the lowest entropy")


def test_a_shuffled_and_negated_table_gives_the_same_course(tuned, found):
    runs = tuned.runs.sample(frac=1, random_state=1).assign(cost=lambda table: -table["cost"])
    again = entropy(runs, SPACE, maximize=True, population=50)
    pd.testing.assert_frame_equal(again.course, found.course[list(SPACE)])
    assert again.performance.tolist() == pytest.approx((-found.performance).tolist())


def test_levels_and_whole_numbers_count_by_their_share_of_the_range():
    table = entropy(design(size=[10, 100, 100]), {"size": Categorical([10, 100])}, population=3, parents=3).to_frame()
    assert table.loc["size", "entropy"] == pytest.approx(0.918 - 1, abs=1e-3)
    space = {"even": Integer(1, 4), "one": Integer(1, 4), "log": Integer(1, 15, log=True)}
    runs = design(even=[1, 2, 3, 4] * 100, one=[1] * 400, log=[1] * 400)
    bits = entropy(runs, space, population=400, parents=400, width=1).course.iloc[0]
    assert bits.tolist() == pytest.approx([0, -2, -2], abs=0.03)


@pytest.mark.parametrize(
    ("space", "options", "message"),
    [
        (None, {}, "depends on the ranges"),
        ({"y": (0, 1)}, {}, "no column for the parameter 'y'"),
        ({"x": (0, 0.5)}, {}, "outside the space"),
        ({"x": (0, 1)}, {"population": 50}, "at least 50 configurations"),
        ({"x": (0, 1)}, {"operators": {"move": ["x", "z"]}}, "tuned parameters are 'x'"),
        ({"x": (0, 1)}, {"operators": {"x": ["x"]}}, "name of a parameter"),
    ],
)
def test_bad_input_is_named(space, options, message):
    with pytest.raises(ek.InputError, match=message):
        entropy(design(x=np.linspace(0, 1, 20)), space, **options)


def test_the_figure_draws_the_course(found):
    over_time = ek.plots.entropy_curves(found)
    assert list(over_time.data[0].y) == found.course["sharp"].tolist()
    assert sum(trace.showlegend is not False for trace in over_time.data) == 9
    both, idle = ek.plots.entropy_curves(found, against="performance", operators=True).data
    assert (both.name, idle.name) == ("both", "idle")
    assert (np.diff(both.x) < 0).all() and both.x[-1] == found.performance.min()
