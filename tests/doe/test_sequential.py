import itertools

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from scipy import optimize, stats

import expkit as ek
from expkit.doe.sequential.constrained import interior_direction, unexplained_slope

SQUARE = {"a": (0, 1), "b": (0, 1)}


def screen(coefficients, size, extra=lambda setting, seed: 0, **options):
    def target(setting, instance, seed):
        return sum(value * setting[f"x{place}"] for place, value in coefficients.items()) + extra(setting, seed)

    factors = {f"x{place}": (-1, 1) for place in range(1, size + 1)}
    return ek.doe.sequential_bifurcation(target, factors, **{"threshold": 1, "rng": 1} | options)


def noise(setting, seed):
    return np.random.default_rng([seed, *(int(1e6 * (value + 1)) for value in setting.values())]).normal()


def test_three_of_128_factors_are_found_with_16_points():
    found = screen({68: 1, 113: 1, 120: 1}, 128)
    assert found.to_frame()["effect"].to_dict() == {"x68": 2, "x113": 2, "x120": 2}
    assert len(found.runs) == 16
    assert found.stopped == "no group is left to split"
    bars = {trace.name: trace for trace in ek.plots.bifurcation_groups(found).data}
    assert sorted(bars["important"].base) == [66.5, 111.5, 118.5]


@settings(max_examples=8)
@given(st.lists(st.sampled_from([0, 0, 0.3, 2, -3]), min_size=1, max_size=7), st.booleans())
def test_bifurcation_finds_exactly_the_large_effects(values, mirror):
    coefficients = dict(enumerate(values, 1))
    decreasing = [f"x{place}" for place, value in coefficients.items() if value < 0]
    found = screen(coefficients, len(values), decreasing=decreasing, mirror=mirror)
    expected = {f"x{place}": 2 * abs(value) for place, value in coefficients.items() if abs(value) > 0.5}
    assert found.to_frame()["effect"].to_dict() == pytest.approx(expected)


def test_mirrors_cancel_an_interaction_that_hides_a_factor():
    def product(setting, seed):
        return setting["x2"] * setting["x7"]

    plain, mirrored = (screen({2: 1, 7: 3}, 8, product, mirror=mirror) for mirror in (False, True))
    assert plain.important == ("x7",)
    assert mirrored.to_frame()["effect"].to_dict() == {"x7": 6, "x2": 2}
    assert len(mirrored.runs) == 2 + 2 * 5


@pytest.mark.parametrize(("instances", "unit"), [(["p"], "seed"), (list("pqrstu"), "instance")])
def test_noisy_groups_get_a_paired_t_test(instances, unit):
    found = screen({1: 4}, 2, noise, runs=6, instances=instances)
    costs = found.runs.pivot_table(index=unit, columns="algorithm", values="cost")
    test = stats.ttest_rel(costs["point 2"], costs["point 1"], alternative="greater")
    assert len(costs) == 6
    assert found.groups["low"][0] == pytest.approx(test.confidence_interval().low)
    assert found.important == ("x1",)


def test_bifurcation_explains_budgets_signs_noise_and_failures():
    early = screen({3: 5, 12: 1}, 16, budget=4)
    assert len(early.runs) == 4
    assert "x9 to x16 and x1 to x4, exceeds 10" in early.caveats[0]
    assert "x3 to x4 is clearly negative" in repr(screen({1: 5, 4: -2}, 4))
    assert "Raise runs=" in repr(screen({1: 0.5}, 2, noise, runs=2))
    broken = screen({1: 5}, 2, lambda setting, seed: 1 / (setting["x1"] + setting["x2"] != 0))
    assert "Nothing is known of x1 and x2" in repr(broken)
    assert list(broken.runs["status"]) == ["ok", "ok", "error"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"budget": 5, "runs": 3}, "start alone takes 6 runs"),
        ({"extra": lambda setting, seed: 1 / 0}, "ZeroDivisionError"),
        ({"decreasing": ["y"]}, "names 'y'"),
        ({"response": "error"}, "no measure 'error'"),
    ],
)
def test_bifurcation_refusals(options, words):
    with pytest.raises(ek.InputError, match=words):
        screen({1: 1}, 2, **options)


def test_the_direction_of_the_generalised_search():
    normals, slacks = np.vstack([[1, -1], -np.eye(2), np.eye(2)]), np.full(5, 0.5)
    direction = interior_direction(np.array([1, 2]), normals, slacks)
    assert direction == pytest.approx([-0.15625, -0.21875])
    scale = np.array([10, 1])
    assert interior_direction(np.array([1, 2]) / scale, normals / scale, slacks) == pytest.approx(direction * scale)


def test_the_kkt_residual_is_the_distance_from_the_cone():
    slope = np.array([3.0, 4])
    assert unexplained_slope(slope, -np.eye(2)) == 0
    assert unexplained_slope(slope, np.array([[-1.0, 0]])) == pytest.approx(4)
    assert unexplained_slope(slope, np.eye(2)) == unexplained_slope(slope, np.empty((0, 2))) == 5


def bowl(setting, instance, seed):
    """With a + 2b at least 1, the least cost is 0.2, at (0.2, 0.4)."""
    a, b = setting["a"], setting["b"]
    return {"cost": a * a + b * b, "gain": -a * a - b * b, "load": a + 2 * b}


@pytest.mark.parametrize("goal", [{}, {"response": "gain", "maximize": True}])
def test_the_generalised_search_reaches_a_known_optimum(goal):
    options = {"limits": {"load": (1, None)}, "start": {"a": 0.9, "b": 0.5}, "runs": 1} | goal
    search = ek.doe.constrained_search(bowl, SQUARE, budget=70, **options)
    assert search.best == pytest.approx({"a": 0.2, "b": 0.4}, abs=0.02)
    assert search.to_frame()["load"].min() > 1
    assert search.runs[["a", "b"]].stack().between(0, 1).all()
    short = ek.doe.constrained_search(bowl, SQUARE, budget=10, **options)
    assert len(short.runs) <= 10
    assert "budget" in short.stopped
    assert search.kkt_residual < 0.03 < 0.2 < short.kkt_residual


def test_the_generalised_search_follows_curved_limits_to_their_corner():
    def target(setting, instance, seed):
        a, b = setting["a"], setting["b"]
        cost = 5 * (a - 1) ** 2 + (b - 5) ** 2 + 4 * a * b
        return {"cost": cost, "p": (a - 3) ** 2 + b * b + a * b, "q": a * a + 3 * (b + 1.061) ** 2}

    def measures(point):
        return np.array(list(target({"a": point[0], "b": point[1]}, None, 0).values()))

    within = {"type": "ineq", "fun": lambda point: [4, 9] - measures(point)[1:]}
    exact = optimize.minimize(lambda point: measures(point)[0], [2, 0], constraints=within).x
    options = {"limits": {"p": 4, "q": 9}, "start": {"a": 2.55, "b": -0.95}, "budget": 100, "runs": 1}
    search = ek.doe.constrained_search(target, {"a": (0, 3), "b": (-2, 1)}, **options)
    assert list(search.best.values()) == pytest.approx(exact, abs=0.02)
    assert search.kkt_residual < 0.01


def test_noise_alone_moves_the_generalised_search_nowhere():
    def target(setting, instance, seed):
        return {"cost": noise(setting, seed), "load": setting["a"]}

    search, again = (ek.doe.constrained_search(target, SQUARE, limits={"load": 0.9}, budget=400, rng=2) for _ in "ab")
    assert search.best == {"a": 0.5, "b": 0.5}
    assert "significantly better" in search.stopped
    assert search.points.equals(again.points)


@pytest.mark.parametrize(
    ("factors", "options", "words"),
    [
        (SQUARE, {"limits": {"load": 1}}, "load = 1.5"),
        (SQUARE, {"limits": {"load": (2, 1)}}, "low below high"),
        (SQUARE, {"limits": {"cost": 2}}, "other responses"),
        (SQUARE, {"limits": {"load": 9}, "start": {"a": 0, "b": 0.5}}, "range of 'a'"),
        ({"a": ek.doe.Factor(0, 4, integer=True)}, {"limits": {"load": 9}}, "Use constrained_kriging"),
    ],
)
def test_constrained_refusals(factors, options, words):
    with pytest.raises(ek.InputError, match=words):
        ek.doe.constrained_search(bowl, factors, budget=99, **options)


def test_the_kriging_search_finds_the_best_integers_despite_failures():
    def target(setting, instance, seed):
        if setting["a"] > 17:
            raise RuntimeError("too large")
        return bowl(setting, instance, seed)

    factors = dict.fromkeys("ab", ek.doe.Factor(0, 20, integer=True))
    search = ek.doe.constrained_kriging(
        target, factors, limits={"load": (25, None)}, budget=60, patience=5, runs=1, rng=1
    )
    feasible = [(a * a + b * b, a, b) for a, b in itertools.product(range(18), range(21)) if a + 2 * b >= 25]
    assert tuple(search.best.values()) == min(feasible)[1:]
    assert not search.runs.duplicated(["a", "b"]).any()
    assert search.stopped == "5 rounds brought no significant gain"
    assert "Their points count as infeasible" in repr(search)
    assert ek.plots.constrained_path(search).data[2].y[-1] == min(feasible)[0]


def test_the_kriging_search_says_when_nothing_is_feasible():
    search = ek.doe.constrained_kriging(bowl, SQUARE, limits={"load": -1}, budget=10, runs=1, rng=1)
    assert search.best is None
    assert search.summary == "None of 10 points kept the limits on load."
    assert search.points["load"].idxmin() > 8
