import runpy
from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from scipy.sparse.csgraph import connected_components

import expkit as ek
from expkit._core.samples import bundled
from expkit.solvers import AugmentationProblem, augment_tree, random_augmentation

KINDS = ["uniform", "geometric", "smallworld"]
WEIGHTS = ["unit", "random"]
CONSTRUCTIONS = ["lightest", "shortest", "greedy"]
NEIGHBOURHOODS = ["add", "rebuild", "repair"]
ALGORITHMS = [{"construction": c, "neighbourhood": n} for c, n in product(CONSTRUCTIONS, NEIGHBOURHOODS)]
TRIANGLE = {"tree": [(0, 1), (1, 2)], "edges": [(0, 2)], "weights": [2.5]}

problems = st.builds(
    random_augmentation,
    st.integers(3, 12),
    kind=st.sampled_from(KINDS),
    density=st.floats(0, 1),
    weights=st.sampled_from(WEIGHTS),
    rng=st.integers(0, 1000),
)


def adjacency(pairs):
    graph = np.zeros((pairs.max() + 1, pairs.max() + 1))
    graph[tuple(pairs.T)] = 1
    return graph + graph.T


def is_two_edge_connected(problem, added):
    """By the definition, with no set covering: take out each edge in turn."""
    pairs = np.vstack([problem.tree, problem.edges[added]])
    for first, second in pairs:
        graph = adjacency(pairs)
        graph[first, second] = graph[second, first] = 0
        if connected_components(graph)[0] > 1:
            return False
    return True


@pytest.fixture(scope="module")
def sample():
    return ek.read_runs(ek.sample_path("augmentation"))  # An InputWarning is an error in these tests.


@given(problems)
def test_an_instance_is_a_simple_graph_with_a_solution(problem):
    graph = adjacency(np.vstack([problem.tree, problem.edges]))
    assert graph.sum() == 2 * (len(problem.tree) + len(problem.edges)) and np.tril(graph, -1).sum() == graph.sum() / 2
    assert graph.max() == 1 and is_two_edge_connected(problem, slice(None))


def test_the_kinds_have_the_density_asked_for_and_differ_in_structure():
    made = [random_augmentation(100, kind=kind, density=0.2, rng=0) for kind in KINDS]
    uniform, geometric, small_world = graphs = [adjacency(np.vstack([each.tree, each.edges])) for each in made]
    assert [graph.sum() for graph in graphs] == [0.2 * 100 * 99] * 3
    for clustered in (geometric, small_world):
        assert np.trace(clustered @ clustered @ clustered) > 2 * np.trace(uniform @ uniform @ uniform)  # Triangles.
    assert (small_world @ small_world @ small_world).all() and not (geometric @ geometric @ geometric).all()


@given(problems, st.sampled_from(ALGORITHMS), st.integers(1, 6), st.integers(0, 1000), st.integers(0, 1000))
def test_a_solution_has_no_bridge_and_no_spare_edge_and_never_beats_the_optimum(problem, algorithm, k, steps, seed):
    found = augment_tree(problem, **algorithm, k=k, steps=steps, rng=seed)
    assert is_two_edge_connected(problem, found.added)
    assert not any(is_two_edge_connected(problem, found.added[found.added != edge]) for edge in found.added)
    assert found.weight == problem.weights[found.added].sum() >= problem.optimum


@pytest.mark.parametrize(("kind", "weights"), list(product(KINDS, WEIGHTS)))
def test_the_optimum_and_long_searches_agree_with_brute_force(kind, weights):
    problem = random_augmentation(7, kind=kind, density=0.65, weights=weights, rng=1)
    subsets = sorted(np.array(list(product([False, True], repeat=len(problem.edges)))), key=problem.weights.dot)
    least = problem.weights @ next(subset for subset in subsets if is_two_edge_connected(problem, subset))
    assert problem.optimum == least == min(augment_tree(problem, **each, rng=0).weight for each in ALGORITHMS)


def test_each_construction_follows_its_own_rule():
    # On a path of two tree edges, the long edge is the heaviest, but the cheapest way to cover both.
    problem = AugmentationProblem([(0, 1), (1, 2)], [(0, 1), (1, 2), (0, 2)], [2, 2, 3])
    found = {
        construction: {augment_tree(problem, construction=construction, steps=0, rng=seed).weight for seed in range(20)}
        for construction in CONSTRUCTIONS
    }
    assert found == {"lightest": {4}, "shortest": {3, 4}, "greedy": {3}}


@pytest.mark.parametrize("algorithm", ALGORITHMS, ids=lambda algorithm: "-".join(algorithm.values()))
def test_the_seed_decides_the_run_and_more_steps_improve_it(algorithm):
    def run(seed, steps=20_000):
        found = augment_tree(random_augmentation(60, weights="unit", rng=0), **algorithm, steps=steps, rng=seed)
        return found.weight, found.steps, found.added.tolist()

    assert run(1) == run(1) != run(2)
    weights, steps, _ = zip(*(run(1, budget) for budget in (0, 20_000, 500_000)), strict=True)
    assert weights[0] >= weights[1] >= weights[2] and weights[0] > weights[2]
    assert steps[0] == 0 and 500_000 <= steps[2] < 520_000


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        (random_augmentation, {"vertices": 2}, "3 or more, not 2"),
        (random_augmentation, {"vertices": 9, "kind": "grid"}, "'grid'"),
        (random_augmentation, {"vertices": 9, "density": 1.5}, "not 1.5"),
        (random_augmentation, {"vertices": 9, "density": "dense"}, "not 'dense'"),
        (random_augmentation, {"vertices": 9, "weights": "heavy"}, "'heavy'"),
        (AugmentationProblem, TRIANGLE | {"tree": [(0, 1), (1,)]}, "differ in length"),
        (AugmentationProblem, TRIANGLE | {"tree": [(0, 1), (1, 0)]}, "to vertex 2"),
        (AugmentationProblem, TRIANGLE | {"edges": [0, 2]}, r"shape \(2,\)"),
        (AugmentationProblem, TRIANGLE | {"edges": [(0, 3)]}, "vertex 3"),
        (AugmentationProblem, TRIANGLE | {"edges": [(0, 1)]}, r"\(1, 2\) stays a bridge"),
        (AugmentationProblem, TRIANGLE | {"weights": [1, 2]}, r"shape \(2,\)"),
        (AugmentationProblem, TRIANGLE | {"weights": [np.nan]}, "not nan"),
        (AugmentationProblem, TRIANGLE | {"weights": [0]}, "not 0"),
    ],
)
def test_bad_options_for_an_instance_are_refused(function, options, message):
    with pytest.raises(ek.InputError, match=message):
        function(**options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"problem": np.eye(3)}, "not ndarray"),
        ({"construction": "exact"}, "'exact'"),
        ({"neighbourhood": "swap"}, "'swap'"),
        ({"k": 0}, "not 0"),
        ({"steps": 2.5}, "not 2.5"),
    ],
)
def test_bad_options_for_a_run_are_refused(options, message):
    with pytest.raises(ek.InputError, match=message):
        augment_tree(**{"problem": AugmentationProblem(**TRIANGLE)} | options)


@pytest.mark.parametrize(
    "instance", ["uniform-medium-random-2", "geometric-sparse-unit-1", "smallworld-dense-random-5"]
)
def test_the_sample_holds_real_runs(instance):
    made = runpy.run_path(str(bundled("sample_data") / "make.py"))["augmentation_runs"](instance)
    stored = pd.read_csv(ek.sample_path("augmentation"))
    assert stored[stored["instance"] == instance].to_dict("list") == made.to_dict("list")


def test_the_sample_is_the_full_design_and_its_gaps_vary(sample):
    assert sample.groupby(["algorithm", "instance"]).size().tolist() == [3] * 27 * 90
    assert sample.groupby(["type", "density", "weights"])["instance"].nunique().tolist() == [5] * 18
    assert sample["gap"].min() >= 0 and (sample["gap"] > 0).groupby(sample["weights"]).mean().min() > 0.9
    assert sample.groupby("instance")["gap"].nunique().min() > 2
