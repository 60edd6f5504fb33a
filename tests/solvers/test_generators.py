"""The instance generators against their definitions, and their validation on planted flaws and on sound sets."""

from dataclasses import replace
from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings, strategies as st
from scipy import stats

import expkit as ek
from expkit import solvers
from expkit.doe.instance_validation.validation import validate_instances
from expkit.solvers.instances import hash_of

GENERATORS = {
    solvers.lognormal_tsp: ("sd", [10, 70]),
    solvers.random_circles: ("radius", [0.05, 0.2]),
    solvers.random_network: ("density", [0.9, 1]),
    solvers.random_knapsack: ("correlation", [-0.8, 0, 0.5]),
    solvers.random_assignment: ("correlation", [-0.5, 0]),
    solvers.random_jobs: ("density", [0.05, 0.4]),
}


def drawn(generate, amount=15, sizes=(20, 40), seed=1, **features):
    rng = np.random.default_rng(seed)
    cells = product(sizes, product(*features.values()), range(amount))
    return [generate(size, **dict(zip(features, levels, strict=True)), rng=rng) for size, levels, _ in cells]


@pytest.mark.parametrize("generate", GENERATORS)
def test_our_generators_pass_and_a_seed_repeats_them(generate):
    feature, levels = GENERATORS[generate]
    instances = drawn(generate, **{feature: levels})
    report = validate_instances(instances, plan={"size": [20, 40], feature: levels})
    assert report.flaws == () and report.coverage.tolist() == [15] * 2 * len(levels)
    assert {"target", "drift", "position", "duplicates"} <= set(report.to_frame()["check"])
    assert generate(20, **{feature: levels[0]}, rng=1).content_hash == instances[0].content_hash
    assert len(ek.plots.instance_checks(report).data) >= 6


@pytest.mark.parametrize("items", [4, 300])
def test_the_rank_correlation_is_right_on_average_even_for_few_items(items):
    problems = drawn(solvers.random_knapsack, 1500 if items == 4 else 100, [items], correlation=[0.7])
    found = [each.measures()["correlation"] for each in problems]
    assert found[0] == pytest.approx(stats.spearmanr(problems[0].weights, problems[0].profits).statistic)
    assert np.mean(found) == pytest.approx(0.7, abs=3 * stats.sem(found))
    assert stats.kstest(np.concatenate([each.profits for each in problems]), "uniform", (0.5, 1000)).statistic < 0.025


def test_assignments_are_feasible_and_not_trivial_by_brute_force():
    choices = np.array(list(product(range(2), repeat=7)))
    problems = drawn(solvers.random_assignment, 25, [7], agents=[2], tightness=[0.85])
    for problem in problems:
        loads = np.array([(choices == agent) @ problem.weights[agent] for agent in range(2)]).T
        costs = problem.costs[choices, np.arange(7)].sum(axis=1)
        assert costs.min() < costs[(loads <= problem.capacities).all(axis=1)].min()
    assert sum(problem.rejected for problem in problems) > 0


def test_the_rejection_rate_is_the_chance_of_a_trivial_draw():
    rng = np.random.default_rng(0)
    apart = np.linalg.norm(rng.normal(0, np.sqrt(2), (50_000, 2)), axis=1)
    chance = (apart < abs(np.subtract(*rng.uniform(0, 6, (2, 50_000))))).mean()
    rejected = np.mean([each.rejected for each in drawn(solvers.random_circles, 1500, [2], radius=[3])])
    assert rejected / (1 + rejected) == pytest.approx(chance, abs=0.03)


def test_a_network_holds_the_shortest_arcs_that_do_not_cross():
    network = solvers.random_network(14, commodities=91, rng=1)
    points, arcs = network.points, []

    def cross(a, b, c, d):
        along = np.linalg.solve(np.column_stack([points[b] - points[a], points[c] - points[d]]), points[c] - points[a])
        return len({a, b, c, d}) == 4 and ((along > 0) & (along < 1)).all()

    for pair in sorted(combinations(range(14), 2), key=lambda pair: np.linalg.norm(np.subtract(*points[list(pair)]))):
        if not any(cross(*pair, *arc) for arc in arcs):
            arcs.append(list(pair))
    assert network.arcs.tolist() == arcs and (np.diff(network.costs) > 0).all()
    assert len({frozenset(pair) for pair in network.commodities}) == 91


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.integers(2, 30), st.floats(0, 2), st.floats(0, 1), st.integers(0, 99))
def test_jobs_can_each_be_on_time_and_have_no_cycle(jobs, window, density, seed):
    found = solvers.random_jobs(jobs, release_window=window, density=density, rng=seed)
    assert (found.releases + found.durations <= found.dues).all()
    assert found.releases.max() <= window * found.durations.sum() + 0.5
    assert not np.linalg.matrix_power(found.precedes, jobs).any()


def test_a_hash_depends_on_the_content_alone(tmp_path):
    problem = solvers.random_knapsack(5, rng=1)
    assert replace(problem, weights=problem.weights * 1.0, rejected=3, targets={}).content_hash == problem.content_hash
    assert replace(problem, capacity=problem.capacity + 1).content_hash != problem.content_hash
    (tmp_path / "a").write_bytes(b"ab")
    assert hash_of(tmp_path / "a") == hash_of(b"ab") and hash_of({"a": 1, "b": 2}) == hash_of({"b": 2, "a": 1})
    different = [np.zeros((2, 3)), np.zeros((3, 2)), [[1], [2, 3]], [[1, 2], [3]], ["a", "b"], "ab", 2**70, 2**70 + 1]
    assert len(set(map(hash_of, different))) == len(different)


def of_costs(costs):
    return {"size": len(costs), "mean": costs.mean(), "target_mean": 50, "cost": costs}


def test_a_last_value_that_is_set_to_hit_the_mean_shows():
    sets = np.random.default_rng(1).uniform(0, 100, (40, 30))
    assert validate_instances(sets, describe=of_costs).flaws == ()
    sets[:, -1] += 30 * (50 - sets.mean(axis=1))
    report = validate_instances(sets, describe=of_costs)
    assert report.flaws == ("position",) and "the last is more extreme" in report.summary


def test_precedences_that_thin_out_along_the_jobs_show():
    rng = np.random.default_rng(1)
    graphs = [np.eye(20)[[rng.integers(job) for job in range(1, 20)]] for _ in range(20)]  # An earlier job for each.
    report = validate_instances(graphs, describe=lambda graph: {"successors": graph.sum(axis=0)})
    assert report.flaws == ("position",) and "later ones are smaller" in report.summary


def test_a_repair_that_keeps_one_solution_feasible_shows():
    formulas = [solvers.random_3sat(30, 120, rng=seed) for seed in range(20)]

    def describe(formula):
        return {"positive": (formula > 0).mean(), "target_positive": 0.5}

    assert validate_instances(formulas, describe=describe).flaws == ()
    for formula in formulas:
        formula[(formula < 0).all(axis=1), 0] *= -1
    assert validate_instances(formulas, describe=describe).flaws == ("target",)


def test_a_capacity_that_is_always_half_leaves_the_plan_empty():
    report = validate_instances(drawn(solvers.random_knapsack), plan={"tightness": [0.25, 0.5, 0.75], "size": [20]})
    assert report.flaws == ("coverage",) and report.coverage.tolist() == [0, 15, 0]
    assert "Outside the plan: 15 instances." in report.caveats


def test_a_capacity_that_does_not_grow_drifts():
    fixed = [replace(each, capacity=5000, targets={}) for each in drawn(solvers.random_knapsack)]
    assert validate_instances(fixed).flaws == ("drift",)


def test_classes_that_differ_only_by_scale_show():
    scaled = [solvers.lognormal_tsp(20, mean=10**i, sd=0.3 * 10**i, rng=9 * j + i) for i in (1, 2) for j in range(10)]
    assert validate_instances(scaled).flaws == ("correlation",)


def test_rounded_distances_differ_from_real_ones():
    rng = np.random.default_rng(1)
    ours, real = rng.exponential(2, (2, 30, 50))

    def describe(distances):
        return {"distinct": len(set(distances)) / len(distances), "mean": distances.mean()}

    assert validate_instances(ours, describe=describe, real=real).flaws == ()
    report = validate_instances(ours.round(), describe=describe, real=real)
    assert report.to_frame().query("flagged")[["check", "subject"]].to_numpy().tolist() == [["real", "distinct"]]
    means, row = (ours.round().mean(axis=1), real.mean(axis=1)), report.against_real.loc["mean"]
    assert row["welch pvalue"] == pytest.approx(stats.ttest_ind(*means, equal_var=False).pvalue)
    assert row["ks distance"] == stats.ks_2samp(*means).statistic


def test_a_reused_seed_useless_instances_and_waste_are_counted():
    instances = {f"k{i}": solvers.random_knapsack(20, rng=i % 18) for i in range(20)}
    assert "2 of 20 instances repeat an earlier one; 'k0' and 'k18'" in validate_instances(instances).summary
    table = pd.DataFrame({"x": range(4), "infeasible": [1, 0, 0, 0], "trivial": False, "rejected": 3})
    report = validate_instances(table)
    assert report.flaws == ("infeasible", "rejected") and "(25%)" in report.summary and "(75%)" in report.summary


def own_table(rng, amount=36):
    size = np.resize([10, 40, 160], amount)
    target = np.repeat([0.2, 0.5], amount // 2)
    table = pd.DataFrame({"size": size, "target_density": target, "density": rng.binomial(size, target) / size})
    return table.assign(skew=rng.gamma(4, size=amount), degrees=[rng.poisson(0.3, 12) for _ in range(amount)])


def test_sound_tables_rarely_raise_an_alarm():
    rng = np.random.default_rng(1)
    assert sum(bool(validate_instances(own_table(rng)).flaws) for _ in range(60)) <= 5


def test_intervals_and_drift_agree_with_scipy_and_statsmodels():
    table = own_table(np.random.default_rng(2)).query("target_density == 0.5")
    report = validate_instances(table, alpha=0.1, tolerance=0)
    test = stats.ttest_1samp(table["density"], 0.5)
    assert report.targets[["low", "high"]].iloc[0].tolist() == pytest.approx(list(test.confidence_interval(0.9)))
    assert report._worst("target").numbers["unadjusted"] == pytest.approx(test.pvalue)
    fit = sm.OLS(table["density"], sm.add_constant(np.log(table["size"]))).fit(cov_type="HC3")
    drift = next(each.numbers for each in report._findings if each.check == "drift")
    assert drift["change"] == pytest.approx(fit.params["size"] * np.log(16))
    assert fit.pvalues["size"] < drift["unadjusted"] < 2 * stats.t.sf(abs(fit.tvalues["size"]), 2)


def test_gaps_are_named_and_text_stays_text():
    table = own_table(np.random.default_rng(1)).rename(columns={"skew": "<b>$x$"}).assign(note="a")
    table.loc[0, "density"] = np.inf
    report = validate_instances(table.assign(**{"class": "<i>"}), plan={"<b>$x$": [1, 5]}, real=table)
    assert "density for 1 instance" in repr(report) and "'note'" in repr(report) and "duplicates (needs" in repr(report)
    figure = ek.plots.instance_checks(report)
    assert "<i>" not in report._repr_html_() and "<b>$" not in str(figure.to_dict())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: solvers.random_knapsack(10, tightness=1e-9), "200 draws in a row were trivial"),
        (lambda: solvers.random_knapsack(10, correlation=2), "from -1 to 1"),
        (lambda: solvers.random_assignment(20, tightness=0.05), "Below a tightness of about 0.33"),
        (lambda: solvers.random_network(4), "too few for 10 commodities"),
        (lambda: validate_instances([np.eye(2), np.eye(3)]), "describe="),
        (lambda: validate_instances("folder"), "a list, a dict"),
        (lambda: validate_instances([1, 2], describe=float), "must return a dict"),
        (lambda: validate_instances(pd.DataFrame({"a": [1, 2], "target_b": 1})), "target of no measure"),
        (lambda: validate_instances(pd.DataFrame({"a": [1, 2], "trivial": "no"})), "True or False"),
        (lambda: validate_instances(pd.DataFrame({"a": [1, 2]})), "No check applies"),
        (lambda: validate_instances(pd.DataFrame({"a": [1, 2]}), plan={"b": [1]}), "plan= names 'b'"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(ek.InputError, match=message):
        call()
