"""The ant colony system and the (1+1)-ES against plain versions of both, and exact tours against brute force."""

import runpy
import warnings
from itertools import permutations, product

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import expkit as ek
from expkit._core.samples import bundled
from expkit.solvers import ant_colony_system, lognormal_tsp, one_plus_one_es, optimal_tour


def lengths(costs, tours):
    return costs[tours, np.roll(tours, 1, axis=-1)].sum(axis=-1)


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_exact_tours_agree_with_brute_force(scale):
    for seed in range(12):
        size, rng = 3 + seed % 6, np.random.default_rng(seed)
        clustered = rng.random((size, 2)) + 5 * (np.arange(size)[:, None] % 2)
        for costs in (
            lognormal_tsp(size, sd=70, rng=rng).costs,
            np.linalg.norm(clustered[:, None] - clustered, axis=2),
        ):
            best = lengths(costs, np.array([(0, *rest) for rest in permutations(range(1, size))])).min()
            tour = optimal_tour(scale * costs)
            assert sorted(tour.cities) == list(range(size))
            assert tour.length / scale == pytest.approx(best, rel=1e-9)


def test_an_exact_tour_agrees_with_dynamic_programming():
    for seed in range(6):
        costs = lognormal_tsp(12, sd=50, rng=seed).costs
        paths = np.full((2**11, 11), np.inf)
        paths[2 ** np.arange(11), np.arange(11)] = costs[11, :11]
        for seen in range(1, 2**11):
            free = np.flatnonzero(~seen >> np.arange(11) & 1)
            paths[seen + 2**free, free] = (paths[seen, :, None] + costs[:11, free]).min(axis=0)
        assert optimal_tour(costs).length == pytest.approx((paths[-1] + costs[11, :11]).min())


def plain_colony(costs, rng, *, alpha, beta, q0, rho, rho_local, construction, placement, update, ants, candidates):
    """The textbook formulas, with the solver's order of random numbers."""
    n = len(costs)
    near = [sorted(set(range(n)) - {i}, key=lambda j, i=i: costs[i, j])[:candidates] for i in range(n)]
    greedy = [0]
    while len(greedy) < n:
        greedy.append(min(set(range(n)) - set(greedy), key=lambda j: costs[greedy[-1], j]))
    start = 1 / (n * lengths(costs, np.array(greedy)))
    tau, best, idle, iterations = np.full((n, n), start), None, 0, 0
    while idle < 5:
        firsts = [int(rng.random() * n) for _ in range(ants if placement == "random" else 1)]
        tours = [[firsts[ant % len(firsts)]] for ant in range(ants)]
        turns = list(range(ants)) * n
        for tour in (tours[ant] for ant in (turns if construction == "parallel" else sorted(turns))):
            i, j = tour[-1], tour[0]
            if len(tour) < n:
                appeal = {k: tau[i, k] ** alpha / costs[i, k] ** beta for k in range(n) if k not in tour}
                listed = [k for k in near[i] if k in appeal]
                j = max(listed or appeal, key=appeal.get)
                if listed and rng.random() >= q0:
                    totals = np.cumsum([appeal[k] for k in listed])
                    j = [k for k, total in zip(listed, totals, strict=True) if rng.random() < appeal[k] / total][-1]
                tour.append(j)
            tau[i, j] = tau[j, i] = (1 - rho_local) * tau[i, j] + rho_local * start
        winner = np.array(tours)[lengths(costs, np.array(tours)).argmin()]
        iterations, idle = iterations + 1, idle + 1
        if best is None or lengths(costs, winner) < lengths(costs, best) - 1e-9:
            best, idle = winner, 0
        tour = best if update == "best-so-far" else winner
        for i, j in zip(tour, np.roll(tour, 1), strict=True):
            tau[i, j] = tau[j, i] = (1 - rho) * tau[i, j] + rho / lengths(costs, tour)
    return lengths(costs, best), iterations


@pytest.mark.parametrize(
    ("construction", "placement", "update"),
    list(product(["parallel", "sequential"], ["random", "same"], ["best-so-far", "iteration-best"])),
)
def test_the_colony_follows_the_textbook(construction, placement, update):
    shared = {"alpha": 1.5, "beta": 2, "q0": 0.4, "rho": 0.3, "rho_local": 0.2}
    shared |= {"construction": construction, "placement": placement, "update": update}
    for seed in range(3):
        problem = lognormal_tsp(20, sd=40, rng=seed)
        run = ant_colony_system(problem, **shared, candidate_fraction=0.25, idle_iterations=5, rng=seed)
        plain = plain_colony(problem.costs, np.random.default_rng(seed), **shared, ants=4, candidates=5)
        assert (run.length, run.iterations) == pytest.approx(plain)
        assert sorted(run.cities) == list(range(20))
        assert run.length == pytest.approx(lengths(problem.costs, run.cities))


def test_candidates_are_drawn_in_proportion_to_their_appeal():
    from expkit.solvers._tsp_kernels import next_city

    weights, rng = np.array([1.0, 9, 2, 4, 3]), np.random.default_rng(1)
    drawn = [next_city(np.log(weights), np.arange(5), np.arange(5) == 1, 0.5, rng)[0] for _ in range(4000)]
    assert stats.chisquare(np.bincount(drawn)[[0, 2, 3, 4]], [200, 400, 2800, 600]).pvalue > 0.01


def test_pheromone_helps_and_no_ant_beats_the_optimum():
    problem = lognormal_tsp(40, sd=50, rng=1)
    best = optimal_tour(problem).length
    guided, blind = ([ant_colony_system(problem, alpha=a, rng=seed).length for seed in range(20)] for a in (1, 0))
    assert best <= min(guided) and np.mean(guided) < min(np.mean(blind), 1.06 * best)


def test_effort_counts_the_looks_at_edges():
    run = ant_colony_system(lognormal_tsp(10, rng=1), candidate_fraction=1, ants_fraction=0.3, q0=1, rng=1)
    assert run.steps == run.iterations * (3 * (9 * 9 + 10) + 10)


@pytest.mark.parametrize("costs", [np.zeros((5, 5)), np.ones((3, 3)), lognormal_tsp(9, sd=1e4, rng=1).costs])
def test_extreme_costs_and_exponents_give_a_tour(costs):
    run = ant_colony_system(costs, alpha=500, beta=500, q0=0, rho=1, rho_local=1, ants_fraction=0, rng=1)
    assert sorted(run.cities) == list(range(len(costs))) and run.length >= optimal_tour(costs).length


@pytest.mark.parametrize(("update", "noise"), list(product(["sliding", "periodic"], [0, 0.01])))
def test_the_one_fifth_rule_follows_the_textbook(update, noise):
    rng = np.random.default_rng(1)

    def seen(point):
        return point @ point * (np.exp(noise * rng.standard_normal()) if noise else 1)

    parent, step, outcomes = np.full(4, 3.0), 0.5, []
    value = seen(parent)
    while len(outcomes) < 299:
        child = parent + step * rng.standard_normal(4)
        outcomes.append((child_value := seen(child)) <= value)
        parent, value = (child, child_value) if outcomes[-1] else (parent, value)
        if len(outcomes) >= 10 and (update == "sliding" or len(outcomes) % 10 == 0):
            step *= 1.2 ** np.sign(sum(outcomes[-10:]) - 2)
    options = {"step_size": 0.5, "factor": 1.2, "window": 10, "dimension": 4, "start": 3, "evaluations": 300}
    assert one_plus_one_es(**options, update=update, noise=noise, rng=1) == pytest.approx(
        parent @ parent, abs=0, rel=1e-6
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ant_colony_system([[0, 1, 2], [1, 0, 3], [2, 4, 0]]), r"symmetric, but entry \[1, 2\]"),
        (lambda: ant_colony_system(-np.ones((4, 4))), "0 or more"),
        (lambda: ant_colony_system(np.ones((4, 4)), candidate_fraction=20), "from 0 to 1"),
        (lambda: ant_colony_system(np.ones((4, 4)), update="best"), "best-so-far"),
        (lambda: optimal_tour("berlin52"), "square matrix"),
        (lambda: optimal_tour(np.ones((200, 200))), "at most 150"),
        (lambda: one_plus_one_es(factor=0), "above 0"),
        (lambda: one_plus_one_es(window=2.5), "whole number"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(ek.InputError, match=message):
        call()


def test_the_sample_holds_real_runs_of_a_composite_design():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        runs = ek.read_runs(ek.sample_path("ants"))
    assert len(runs) == 5 * (16 + 10 + 3) and (runs["error"] > 0).all()
    made = runpy.run_path(str(bundled("sample_data") / "make.py"))["ant_runs"](1)
    pd.testing.assert_frame_equal(made, pd.read_csv(ek.sample_path("ants")).head(len(made)))
