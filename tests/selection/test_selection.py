import itertools
import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st

import expkit as ek
from expkit.readers.formats.aslib import Outline
from expkit.selection import schedules, selectors
from expkit.selection.evaluation import gain_interval
from expkit.selection.gambleta import Bandit, curves_of, race
from expkit.selection.performance import Expectation, PerformanceData
from expkit.selection.selectors import LEARNERS, METHODS
from expkit.survival.portfolios.sharing import AllocationGoal

SEEDS = st.integers(0, 10**6)


@pytest.fixture
def small_forests(monkeypatch):
    monkeypatch.setattr(selectors, "_TREES", 15)


def two_kinds(size=60, repetitions=1, seed=0):
    """`a` solves the instances with x below 0.5 and `b` the others, in about 20; `c` solves all in about 80."""
    rng, rows = np.random.default_rng(seed), []
    for i, noise in enumerate(rng.random(size) < 0.5):
        x = 0.2 + 0.6 * (i % 2)
        for run, name in itertools.product(range(repetitions), "abc"):
            time = 75 + 10 * rng.random() if name == "c" else 15 + 10 * rng.random() if "ab"[i % 2] == name else 100
            rows.append((name, f"i{i}", run, time, time < 100, 100, x, float(noise)))
    return pd.DataFrame(rows, columns=["algorithm", "instance", "run", "time", "solved", "cutoff", "x", "noise"])


def random_cases(seed, size=6, most=3):
    rng = np.random.default_rng(seed)
    runs = np.sort(rng.choice([0, 1, 2, 3, 5, 8, 10, np.inf, np.inf, np.inf], (size, 3, most)), axis=2)
    runs[np.arange(most) >= rng.integers(1, most + 1, (size, 3, 1))] = np.nan
    paid = rng.choice([0.0, 2, 11], size), rng.random(size) < 0.2
    return PerformanceData(runs, pd.DataFrame(index=range(size)), *paid, np.full(size, 10.0), np.full(size, 100.0))


def without_features(runs, limit):
    free, limits = np.zeros(len(runs)), np.full(len(runs), limit)
    return PerformanceData(runs, pd.DataFrame(), free, free > 0, limits, 10 * limits)


def draws(cases, row):
    return itertools.product(*(own[~np.isnan(own)] for own in cases.runs[row]))


def played(times, schedule, last=None, cost=0, presolved=False):
    clock = 0
    for member, budget in schedule:
        if times[member] <= budget and clock + times[member] <= 10:
            return clock + times[member]
        clock += budget
    end = np.inf if last is None else clock + cost + (0 if presolved else times[last])
    return end if end <= 10 else 100


@given(SEEDS, st.lists(st.tuples(st.integers(0, 2), st.sampled_from([1.0, 2.0, 5.0])), max_size=4))
def test_scores_equal_those_of_playing_every_draw(seed, schedule):
    cases, chosen = random_cases(seed), np.arange(6) % 3
    pairs = np.column_stack([chosen, (chosen + 1) % 3])
    found = cases.in_turn(schedule), cases.in_turn(schedule, chosen), cases.at_once(pairs, pays=True)
    for row in range(6):
        paid = cases.feature_cost[row], cases.presolved[row]
        costs = np.array(
            [
                (played(t, schedule), played(t, schedule, chosen[row], *paid), played([min(t[a], t[b])], [], 0, *paid))
                for t in draws(cases, row)
                for a, b in [pairs[row]]
            ]
        )
        assert [own.loss[row] for own in found] == pytest.approx(costs.mean(axis=0))
        assert [own.solved[row] for own in found] == pytest.approx((costs < 100).mean(axis=0))


@settings(max_examples=25)
@given(SEEDS)
def test_each_greedy_step_buys_the_most_per_second(seed):
    cases = random_cases(seed)
    budgets = schedules.budgets_of(cases)

    drawn = [np.array(list(draws(cases, row))) for row in range(6)]

    def solved(given):
        return sum(((given > 0) & (times <= given)).any(axis=1).mean() for times in drawn)

    def rate(given, longer):
        return (solved(longer) - solved(given)) / (longer - given).sum()

    growth = schedules.greedy_growth(cases, budgets)
    for now, after in itertools.zip_longest(growth, growth[1:]):
        options = [np.where(np.arange(3) == a, b, now) for a in range(3) for b in budgets if b > now[a]]
        best = max((rate(now, longer) for longer in options if longer.sum() <= 10), default=0)
        assert best == pytest.approx(0 if after is None else rate(now, after))
    schedule = schedules.greedy_schedule(cases)
    assert sum(budget for _, budget in schedule) == pytest.approx(10)
    assert cases.in_turn(schedule).loss.mean() <= cases.loss.mean(axis=0).min() + 1e-9


@given(SEEDS)
def test_the_greedy_pair_is_the_single_best_with_its_best_partner(seed):
    cases = random_cases(seed, 12, 1)
    first, second = schedules.greedy_set(cases, 2)
    means = np.minimum(cases.loss, cases.loss[:, [first]]).mean(axis=0)
    assert cases.loss[:, first].mean() == pytest.approx(cases.loss.mean(axis=0).min())
    assert means[second] == pytest.approx(means.min())


def test_contributions_equal_those_over_all_orders():
    scenario = ek.selection.scenario(two_kinds(9, 2))
    costs, table = scenario.costs, scenario.to_frame()

    def best(names):
        return (costs[list(names)].min(axis=1) if names else costs.max(axis=1)).mean()

    for name in "abc":
        before = [order[: order.index(name)] for order in itertools.permutations("abc")]
        assert table.loc[name, "Shapley value"] == pytest.approx(np.mean([best(s) - best((*s, name)) for s in before]))
        assert table.loc[name, "marginal contribution"] == pytest.approx(best(set("abc") - {name}) - best("abc"))
    assert scenario.winners.tolist() == list("ababababa")


def test_runtimes_count_an_unsolved_run_as_the_cutoff():
    runs = two_kinds(2, 2).assign(time=[10, 100, 30, 100, 100, 50] * 2)
    scenario = ek.selection.scenario(runs.assign(solved=runs["time"] < 100))
    assert scenario.runtimes.loc["i0"].tolist() == [55, np.inf, 40]
    assert scenario.costs.loc["i0"].tolist() == [505, 1000, 40] and scenario.overview.in_words(40) == "a PAR10 of 40"
    assert ek.selection.scenario(runs.drop(columns=["solved", "cutoff"])).runtimes is None


@pytest.mark.parametrize("method", LEARNERS)
def test_selectors_find_a_plain_truth_and_pay_for_features(method, small_forests):
    runs = two_kinds(repetitions=2).drop(columns="noise").assign(feature_cost=6.0)
    result = ek.selection.evaluate(runs, method, folds=2, rng=0)
    assert result.score == pytest.approx(result.virtual_best + 6)
    assert result.gap_interval[0] < result.gap_closed < result.gap_interval[1] < 1
    assert "closes 90%" in result._repr_html_()


@pytest.mark.parametrize("method", METHODS)
def test_nothing_is_learned_from_the_test_fold(method, small_forests):
    rng = np.random.default_rng(1)
    runs = two_kinds(40).assign(fold=np.repeat(np.arange(40) // 20, 3), solved=True)
    runs["time"] = np.exp(rng.uniform(-3, 4.5, 120)) / (1 + 20 * (runs["time"] < 30))
    poisoned, kept = runs.copy(), [f"i{i}" for i in range(5)]
    rows = (runs["fold"] == 0) & ~runs["instance"].isin(kept)
    poisoned.loc[rows, ["time", "x", "noise"]] *= [0, 1e6, np.nan]
    poisoned.loc[rows & (runs["algorithm"] != "c"), "time"] = 99
    options = {"presolver": method in LEARNERS, "rng": 3}
    clean, dirty = (ek.selection.evaluate(table, method, **options) for table in (runs, poisoned))
    assert clean.costs[kept].equals(dirty.costs[kept]) and clean.choices[kept].equals(dirty.choices[kept])
    assert not clean.costs[clean.folds == 1].equals(dirty.costs[dirty.folds == 1])


def test_direction_unit_and_row_order_do_not_matter(small_forests):
    runs = two_kinds().drop(columns=["solved", "cutoff"]).rename(columns={"time": "cost"})
    down = ek.selection.evaluate(runs, folds=2, rng=0)
    flipped = runs.assign(cost=runs["cost"] * -(2.0**-40), maximize_cost=True).iloc[::-1]
    up = ek.selection.evaluate(flipped, folds=2, rng=0)
    assert up.choices.equals(down.choices) and up.gap_closed == pytest.approx(down.gap_closed)
    assert up.virtual_best >= up.score > up.single_best and "larger is better" in up.summary


def test_the_default_skips_features_that_cost_more_than_they_bring(small_forests):
    selector = ek.selection.fit(two_kinds().assign(feature_cost=70.0), rng=0)
    assert selector.features == () and selector.pick({}) == "c"


def test_a_presolver_saves_the_features_on_easy_instances(small_forests):
    runs = two_kinds().assign(feature_cost=30.0)
    runs.loc[(runs["algorithm"] == "a") & runs["solved"], "time"] = 0.9
    assert ek.selection.fit(runs, rng=0).schedule.values.tolist() == [["a", 1.0]]


def test_picks_go_by_name(small_forests):
    runs = two_kinds()
    selector = ek.selection.fit(runs, rng=0)
    assert selector.pick(pd.DataFrame({"noise": [np.nan, 0.5], "x": [0.1, np.inf]})).tolist() == ["a", "b"]
    assert selector.pick({"x": 0.9, "noise": None}) == "b" and len(selector.pick(runs)) == 60
    assert ek.selection.fit(runs, "regression", cores=2, rng=0).pick({"x": 0.1, "noise": 0}) == ("a", "c")
    assert "picks among 3" in selector._repr_html_()
    for instance, message in (({"x": 1}, "each of 'noise'"), ({"x": "big", "noise": 0}, "'x' is 'big'")):
        with pytest.raises(ek.InputError, match=message):
            selector.pick(instance)
    words = ek.selection.scenario(runs.assign(kind=np.where(runs["x"] < 0.5, "low", "high")), "kind")
    assert ek.selection.fit(words, rng=0).pick({"kind": "high"}) == "b"


def test_methods_side_by_side_share_their_folds(small_forests):
    both = ek.selection.compare(two_kinds(), ["fixed", "forest"], folds=2, rng=np.random.default_rng(0))
    forest, fixed = both.evaluations.values()
    assert forest.method == "forest" and forest.folds.equals(fixed.folds)
    assert both.to_frame().loc["fixed", "lead low"] > 0.25 and "clearly ahead" in both._repr_html_()


def test_outcomes_folds_and_constants_are_no_features(write):
    runs = two_kinds(8).drop(columns="noise")
    side = runs.groupby("instance")[["x"]].first().assign(CV_Fold=[1, 2] * 4, one=1, empty=np.nan, kind=list("uv") * 4)
    runs["flips"] = runs["time"].where(runs["algorithm"] == "a")
    runs["optimum"] = runs["x"].where(runs["solved"])
    files = write(runs.drop(columns="x").to_csv(index=False), "runs.csv"), write(side.to_csv(), "side.csv")
    scenario = ek.selection.read_scenario(files[0], instances=files[1])
    assert list(scenario.features) == ["x"] and scenario.folds.tolist() == [1, 2] * 4
    assert "have them: 'flips' and 'optimum'" in scenario.caveats[1] and "not: 'kind'" in scenario.caveats[2]
    assert list(ek.selection.scenario(runs.assign(tour=[[1, 2]] * len(runs))).features) == ["x"]
    assert "flatters every selector" in ek.selection.scenario(runs, "flips").caveats[0]


def test_what_a_quality_leaves_unpaid_is_said():
    runs = two_kinds(4).assign(feature_cost=1.0)
    assert "stated time is not paid" in " ".join(ek.selection.scenario(runs.drop(columns=["solved", "cutoff"])).caveats)


def test_a_step_follows_what_it_requires_and_otherwise_keeps_its_place():
    outline = Outline(provides={name: [] for name in "abcd"}, requires={"b": ["a"], "d": ["b"]})
    runs = two_kinds(4).assign(aslib=outline.to_text())
    assert ek.selection.scenario(runs, steps=["d", "c"]).steps == ("a", "b", "d", "c")


def test_a_duel_goes_to_the_rare_large_lead_and_not_to_the_many_small_ones():
    runs = np.tile([[[1.0], [2.0]]], (20, 1, 1))
    runs[:3, 0] = np.inf
    cases, x = without_features(runs, 10.0), np.zeros((20, 1), np.float32)
    assert selectors.pairwise(x, cases, 0)(x[:1]).tolist() == [[1, 0]]


def test_out_of_bag_predictions_know_nothing_of_their_instance(small_forests):
    rng = np.random.default_rng(0)
    cases = without_features(rng.random((300, 2, 1)), np.inf)
    model, held_out = selectors.forest(x := rng.random((300, 3), np.float32), cases, 0)
    seen, unseen = (np.mean(own.argmin(1) == cases.loss.argmin(1)) for own in (model(x), held_out))
    assert seen > 0.8 and unseen == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("wrong", [0, 4])
def test_the_interval_of_a_share_of_right_picks_is_jeffreys_with_twice_the_variance(wrong):
    """Each instance has a gap of 1 to close; with a rival that closes none, the lead is a proportion."""
    rows = [(name, f"i{i}", 1, float((name == "a") == (i < 20))) for name in "ab" for i in range(40)]
    runs = pd.DataFrame(rows, columns=["algorithm", "instance", "run", "cost"])
    result = ek.selection.evaluate(runs, "fixed", folds=2, rng=0)
    result = replace(result, choices=result.scenario.winners, expected=Expectation(1.0 * (np.arange(40) < wrong), None))
    vars(result)["gaps"] = np.ones(40)
    rng = np.random.default_rng(1)
    right, bad = (rng.gamma(amount / 2, 2, 10**5) + rng.gamma(0.5, 1, 10**5) for amount in (40 - wrong, wrong))
    expected = np.quantile(right / (right + bad), [0.025, 0.975])
    assert gain_interval(result, np.ones(40), 0.05) == pytest.approx(expected, abs=0.01)


def test_no_gap_is_explained():
    result = ek.selection.compare(two_kinds(6).assign(time=0.0, solved=True), ["schedule", "fixed", "gamble"], rng=0)
    assert result.evaluations["fixed"].gap_closed is None and "no gap to close" in result._repr_html_()


def test_runs_without_a_limit_are_never_penalised(small_forests):
    runs = two_kinds(20).drop(columns="cutoff").assign(solved=True, feature_cost=50.0)
    result = ek.selection.compare(runs, ["forest", "survival", "schedule", "gamble"], folds=2, rng=0)
    assert result.to_frame()["solved"].eq(20).all() and result.to_frame()["time"].max() < 200


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda runs: runs.drop(columns=["x", "noise"]), {}, "needs features"),
        (lambda runs: runs[runs["algorithm"] == "a"], {}, "two algorithms"),
        (lambda runs: runs.assign(fold=1), {}, "one fold"),
        (lambda runs: runs.assign(fold=range(len(runs))), {}, "differs between the runs"),
        (lambda runs: runs.assign(feature_cost=-1), {}, "0 or more"),
        (lambda runs: runs.assign(feature_cost=np.inf), {}, "0 or more"),
        (lambda runs: runs, {"cores": 4}, "only 3 algorithms"),
        (lambda runs: runs, {"risk": 2}, "belongs to method='survival'"),
    ],
)
def test_bad_input_is_named(change, options, message):
    with pytest.raises(ek.InputError, match=message):
        ek.selection.evaluate(change(two_kinds(6)), **options)


@pytest.mark.parametrize("switch", [0, 600])
def test_the_bandit_keeps_its_regret_bound(switch):
    rng, regrets = np.random.default_rng(0), []
    losses = np.tile([0.9, 0.9, 0.1], (2000, 1))
    losses[:switch] = [0.1, 0.9, 0.5]
    for _ in range(3):
        bandit, total = Bandit(3, 1.0), 0.0
        for own in losses:
            arm = rng.choice(3, p=bandit.probabilities)
            bandit.update(arm, own[arm])
            total += own[arm]
        regrets.append(total - losses.sum(axis=0).min())
    bound = 1 + 2 * math.sqrt(math.log(3) * np.square(losses).sum())
    assert np.mean(regrets) < bound < losses.mean(axis=1).sum() - losses.sum(axis=0).min()


@given(SEEDS)
def test_a_race_spends_its_time_as_its_shares_say(seed):
    rng = np.random.default_rng(seed)
    curves = curves_of(rng.uniform(0, 30, (8, 3)), rng.integers(-1, 3, 8))
    times = rng.choice([0.5, 7, 40, np.inf], 3)
    result = race(times, 100, curves, AllocationGoal("mean", 100))
    used = np.diff([*result.begins, result.time]) @ np.array(result.shares)
    assert used == pytest.approx(result.used) and used.sum() == pytest.approx(result.time)
    assert np.flatnonzero(used >= times - 1e-9).tolist()[:1] == [result.winner] * (result.winner >= 0)


def test_gambling_learns_to_give_the_core_to_the_right_algorithm():
    result = ek.selection.gamble(two_kinds(300).drop(columns="noise"), rng=0)
    late = result.history.tail(100)
    assert late["cost"].mean() < 1.5 * late["virtual best"].mean()  # Equal shares take three times as long.
    assert result.probabilities["uniform"].iloc[-1] < 0.05
    allocations = [len(result.shares(name)) for name in result.history.index]
    assert max(allocations) > 1 and result.history["allocations"].tolist() == allocations


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "single", "virtual", "features", "cost", "least"),
    [("SAT11-HAND", 25589.268830, 13360.663939, 50, 41.23, 0.68), ("QBF-2011", 15330.170760, 8337.099349, 46, 0, 0.91)],
)
def test_published_baselines_and_the_default(shared, name, single, virtual, features, cost, least):
    result = ek.selection.evaluate(ek.selection.read_scenario(shared / "aslib" / name), rng=0)
    assert (result.single_best, result.virtual_best) == pytest.approx((single, virtual), abs=1e-6)
    assert result.scenario.features.shape[1] == features and round(result.scenario.feature_costs.mean(), 2) == cost
    assert result.hindsight_gap_closed > least
    if name == "SAT11-HAND":
        assert result.baseline == pytest.approx(26188.088, abs=1e-3)
