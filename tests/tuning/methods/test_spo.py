"""Expected improvement, the surrogates, the variants of SPO, and SKO."""

import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st
from scipy import integrate, stats

import expkit as ek
from expkit.tuning import Integer, Space, Tuner, expected_improvement
from expkit.tuning._cost_scale import standing
from expkit.tuning.methods.spo import Intensifier
from expkit.tuning.space.encoding import Cube
from expkit.tuning.surrogates.acquisition import log_improvement
from expkit.tuning.surrogates.models import MODELS, TrainingData, surrogate
from expkit.tuning.trials import Trials, TuningGoal
from tests.support.tuning_problems import INSTANCES, P5, P10, smooth, smooth_regret

SQUARE = {"x": (0, 1), "y": (0, 1)}
TUNERS = {
    "plus": {"method": "spo"},
    "0.3": {"method": "spo", "variant": "0.3", "model": "linear", "criterion": "exp"},
    "0.4": {"method": "spo", "variant": 0.4, "statistic": "median", "criterion": "augmented"},
    "sko": {"method": "sko", "batch": 8},
    "revac": {"method": "revac"},
}
every_tuner = pytest.mark.parametrize("options", TUNERS.values(), ids=TUNERS)


def tune(target, space, instances=None, budget=60, **options):
    return ek.tuning.tune(target, space, instances, budget, **{"workers": 0, "rng": 1} | options)


def bowl(c, instance, seed):
    return (c["x"] - 0.7) ** 2 + (c["y"] - 0.2) ** 2 + 0.01 * np.random.default_rng([seed, int(c["x"] * 1e6)]).random()


def test_the_criteria_have_their_known_values():
    found = [expected_improvement(0.5, 0.8, 1.2, criterion=each) for each in ("ei", "ei2", "exp")]
    assert found == pytest.approx([0.78409313, 1.06676154, 0.15222973], abs=5e-9)
    assert expected_improvement(0.5, 0.8, 1.2, criterion="augmented", noise=0.6) == pytest.approx(0.4 * found[0])
    certain = {"ei": [2, 0, 0], "augmented": [2, 0, 0], "ei2": [4, 0, 0], "exp": [3 - math.e, 0, 0]}
    for criterion, gains in certain.items():
        assert expected_improvement([1, 3, 4], 0, 3, criterion=criterion) == pytest.approx(gains)


@pytest.mark.parametrize("std", [1e-9, 1e-3, 1, 6])
@pytest.mark.parametrize("u", [-3000, -40, -4.01, -3.99, -1, 0, 2, 9])
def test_the_criteria_match_quadrature_far_into_the_tail(u, std):
    # The integrand is over the gain in deviations, with the density at the threshold taken out.
    end = u + 12 if u > -4 else 50 / -u
    gains = {"ei": lambda z: std * z, "ei2": lambda z: (std * z) ** 2, "exp": lambda z: -math.expm1(-std * z)}
    for criterion, gain in gains.items():
        area = integrate.quad(lambda z, gain=gain: gain(z) * math.exp(u * z - z * z / 2), 0, end, epsabs=0)[0]
        found = log_improvement(np.array(-u * std), np.array(float(std)), 0, criterion, 0)
        assert found == pytest.approx(math.log(area) + stats.norm.logpdf(u), abs=1e-7)


@pytest.mark.parametrize("model", MODELS)
def test_a_surrogate_learns_categories_and_conditions(model):
    cube, rng = Cube(P10.rules), np.random.default_rng(0)
    points = cube.uniform(400, rng)
    truth = np.array([smooth_regret(each) for each in cube.decode(points)])
    fitted = surrogate(model, cube, rng).fit(points[:150], truth[:150], np.ones(150), True)
    means, stds = fitted.predict(points[150:])
    assert np.corrcoef(means, truth[150:])[0, 1] > {"kriging": 0.95, "linear": 0.85, "forest": 0.7}[model]
    assert np.mean(np.abs(means - truth[150:]) < 3 * stds) > 0.7


def test_hard_instances_are_not_held_against_a_configuration():
    configurations, instances = np.array([0, 0, 0, 1, 2]), np.array([0, 1, 2, 2, 0])
    costs = np.array([2.0, 1.0, 3.0])[configurations] * np.array([1, 10, 1000])[instances]
    levelled = TrainingData(configurations, instances, costs, log=True).level().costs("mean")
    assert levelled / levelled[1] == pytest.approx([2, 1, 3], rel=1e-3)


@given(st.lists(st.integers(-5, 5), min_size=1, max_size=9))
def test_a_standing_is_the_statistic_unless_failures_reach_it(costs):
    assert standing(costs, "mean") == pytest.approx((0, np.mean(costs)))
    assert standing([*costs, math.inf], "mean") > standing([9], "mean")
    if math.isfinite(median := np.median([*costs, math.inf])):
        assert standing([*costs, math.inf], "median") == (0, median)


class Script:
    """Configuration i has had `known[i]` runs, and its k-th run costs `costs[i][k]`, or the last of those."""

    def __init__(self, costs, known, runs=2, most=100):
        self.costs = costs
        self.trials = Trials(Cube(Space(SQUARE).rules), TuningGoal(), ["only"], 1000, np.random.default_rng(0))
        self.trials.add(self.trials.cube.uniform(len(costs), self.trials.rng))
        self.play(self.trials.run((each, block) for each, size in enumerate(known) for block in range(size)))
        self.rule = Intensifier(self.trials, "mean", runs, most, [0])

    def play(self, steps):
        """The batches, each as the configurations of its runs."""
        batches = []
        for batch in steps:
            for each, block, _ in batch:
                own = self.trials.costs[each]
                own[block] = self.costs[each][min(len(own), len(self.costs[each]) - 1)]
            batches.append("".join(str(each.configuration) for each in batch))
        return batches


@pytest.mark.parametrize(
    ("challenger", "known", "most", "batches", "winner"),
    [
        ([6], [10, 0], 100, ["1", "0"], 0),
        ([4], [10, 0], 100, ["1", "11", "1111", "111"], 1),
        ([5], [2, 0], 100, ["1", "1"], 1),
        ([4, 4, 4, 9], [10, 0], 100, ["1", "11", "1111", "0000000"], 0),
        ([4, 4, 4, 9], [10, 0], 12, ["1", "11", "1111", "00"], 0),
        ([6], [3, 3], 100, ["0", "1"], 0),
        ([6, 6, 6, 0], [3, 3], 100, ["0", "1"], 1),
        # Rejected at the incumbent's number of runs, it must not win for having caught up.
        ([4, 9], [2, 0], 2, ["1", "1"], 0),
    ],
)
def test_spo_plus_follows_traced_challenges(challenger, known, most, batches, winner):
    script = Script([[5], challenger], known, most=most)
    assert script.play(script.rule.challenge(1)) == batches
    assert script.rule.incumbent == winner


@pytest.mark.parametrize(
    ("doubling", "batches", "runs"),
    [
        (True, ["110", "222200", "333322", "444444222"], [4, 4, 6, 6]),
        (False, ["11", "2220", "333", "44442"], [3, 3, 4, 5]),
    ],
)
def test_the_older_variants_follow_traced_steps(doubling, batches, runs):
    script = Script([[5], [6], [4], [7], [8]], [2], most=6)
    for new, batch, expected, leader in zip([1, 2, 3, 4], batches, runs, [0, 2, 2, 2], strict=True):
        assert script.play(script.rule.repeat([new], doubling)) == [batch]
        assert (script.rule.runs, script.rule.incumbent) == (expected, leader)


def test_old_challengers_are_drawn_by_inverse_cost():
    rule = Script([[1], [2], [6], [1]], [2, 1, 1, 4], most=4).rule
    drawn = [rule.old_points(np.arange(4), np.array([1.0, 2, 6, 1])) for _ in range(1000)]
    assert {frozenset(each) for each in drawn} == {frozenset({1, 2})}
    assert np.mean([each[0] == 1 for each in drawn]) == pytest.approx(0.75, abs=0.04)


@settings(max_examples=3)
@given(st.integers(0, 1000), st.sampled_from([1, 3, 100]))
def test_in_spo_plus_no_point_has_a_block_that_the_incumbent_lacks(seed, instances):
    runs = tune(smooth, P5, range(instances), 120, method="spo", model="linear", design=6, rng=seed).runs
    blocks = {name: set() for name in runs["algorithm"]}
    for name, block, incumbent in runs[["algorithm", "block", "incumbent"]].itertuples(index=False):
        blocks[name].add(block)
        assert pd.isna(incumbent) or all(each <= blocks[incumbent] for each in blocks.values())
    assert runs["incumbent"].notna().sum() > 100


@pytest.mark.parametrize("options", [{"method": "spo"}, {"method": "sko", "batch": 25}], ids=["spo", "sko"])
def test_a_model_beats_random_search(options):
    # Random search reaches a median of 0.24 with this budget.
    assert smooth_regret(tune(smooth, P5, INSTANCES, 300, **options).best) < 0.12


def test_the_statistic_decides_between_a_steady_and_a_risky_setting():
    def target(c, instance, seed):
        return 5 if c["way"] == "steady" else 100 if instance == 0 else 1

    for statistic, way in {"mean": "steady", "median": "risky"}.items():
        options = {"method": "spo", "statistic": statistic, "repeats": 5, "deterministic": True}
        assert tune(target, {"way": ["steady", "risky"]}, range(5), **options).best == {"way": way}


@every_tuner
def test_failures_and_costs_of_any_sign_are_survived(options):
    def target(c, instance, seed):
        return 1 / 0 if c["x"] < 0.3 or instance == 2 else round(bowl(c, instance, seed) - 0.1, 2) + instance

    result = tune(target, SQUARE, [0, 1, 2, 3], 100, **options, rng=2, shuffle=False)
    assert bowl(result.best, 0, 0) < 0.1
    assert (result.runs["status"] == "error").any()


@every_tuner
@pytest.mark.parametrize("deterministic", [True, False])
def test_a_tiny_space_ends(options, deterministic):
    result = tune(lambda c, i, s: abs(c["n"] - 3), {"n": Integer(1, 4)}, [1, 2], deterministic=deterministic, **options)
    assert result.best == {"n": 3}
    if deterministic:
        assert len(result.runs) <= 8
        assert "no configuration that has not been tried" in result.stopped


@pytest.mark.parametrize("variant", ["0.3", "0.4"])
def test_the_older_variants_go_on_with_old_points_when_all_are_tried(variant):
    def target(c, instance, seed):
        return c["n"] + np.random.default_rng([seed, c["n"]]).normal()

    runs = tune(target, {"n": Integer(1, 4)}, budget=100, method="spo", variant=variant).runs
    assert runs["n"].value_counts().tolist() == [10] * 4


def test_a_huge_penalty_does_not_blind_the_model():
    result = tune(lambda c, i, s: 1e9 if c["x"] < 0.2 else bowl(c, i, s) - 0.1, SQUARE, method="sko", batch=4)
    assert bowl(result.best, 0, 0) < 0.03


def test_a_wrong_tell_is_refused_and_changes_nothing():
    tuner = Tuner(SQUARE, budget=4, method="sko", design=2, rng=1)
    with pytest.raises(ek.InputError, match="before each tell"):
        tuner.tell([1, 2])
    asked = tuner.ask()
    wrong = {
        "takes a list": {1, 2},
        "got 1 result": [1],
        "index of ask": pd.Series([1, 2], ["c2", "c1"]),
        "Result 2": [{"length": 1}, "abc"],
    }
    for message, results in wrong.items():
        with pytest.raises(ek.InputError, match=message):
            tuner.tell(results)
    tuner.tell(pd.Series([2, 1], [1, 0]))
    assert tuner.result.best == pytest.approx(asked.loc[0, ["x", "y"]].to_dict())
    # The next batch is as long, so a cell that is run again would pass for its results.
    with pytest.raises(ek.InputError, match="before each tell"):
        tuner.tell([1, 2])
    assert len(tuner.ask()) == 2
    tuner.tell([1, None])
    with pytest.raises(ek.InputError, match="no more configurations"):
        tuner.narrow({"x": (0, 0.5)})


@every_tuner
def test_tiny_budgets_start_with_the_users_configuration(options):
    for budget in (1, 2, 7):
        result = tune(bowl, SQUARE, budget=budget, initial={"x": 0.7, "y": 0.2}, **options)
        assert result.runs.loc[0, ["x", "y"]].tolist() == [0.7, 0.2]
        assert result.best and len(result.runs) <= budget


@every_tuner
def test_a_budget_of_time_is_planned_for(options):
    result = tune(lambda *run: {"cost": bowl(*run), "time": 2}, SQUARE, budget=None, time_budget=120, **options)
    assert 50 <= len(result.runs) <= 60
    assert result.runs["iteration"].nunique() > 2


@every_tuner
def test_after_narrowing_new_points_keep_to_the_region(options):
    tuner = Tuner(SQUARE, budget=130, rng=3, **options)
    tuner.run(bowl, 60, workers=0)
    old = {*tuner.result.runs["algorithm"], *tuner.ask()["algorithm"]}
    tuner.narrow({"x": (0.1, 0.3)})
    while not tuner.done:
        tuner.tell([bowl(row, None, row["seed"]) for row in tuner.ask().to_dict("records")])
    new = tuner.result.runs.query("algorithm not in @old")
    assert len(new) and new["x"].between(0.1, 0.3).all()
    assert old < set(tuner.result.runs["algorithm"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"variant": "0.5"}, "variant= is '0.5'"),
        ({"model": "tree"}, "'kriging', 'forest' and 'linear'"),
        ({"repeats": 3, "max_repeats": 2}, "3 or more"),
        ({"log": "no"}, "True or False"),
        ({"criterion": "exp", "log": False}, "logarithm"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ek.InputError, match=message):
        Tuner(SQUARE, method="spo", **options)


def test_bad_predictions_are_refused():
    for arguments, options in [((0, -1, 0), {}), ((np.nan, 1, 0), {}), ((0, 1, 0), {"criterion": "exp"})]:
        with pytest.raises(ek.InputError):
            expected_improvement(*arguments, **options)
