import runpy
from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st

import expkit as ek
from expkit._core.samples import bundled
from expkit.solvers import colour_graph, random_graph

SEARCHES = ["iterated-greedy", "tabu", "annealing"]
METHODS = ["greedy", "dsatur", "rlf", *SEARCHES]
TRIANGLE = ~np.eye(3, dtype=bool)


@st.composite
def graphs(draw):
    size = draw(st.integers(1, 12))
    upper = np.triu(np.reshape(draw(st.lists(st.booleans(), min_size=size**2, max_size=size**2)), (size, size)), 1)
    return upper | upper.T


def chromatic_number(graph):
    first, second = np.nonzero(graph)
    for colours in range(1, len(graph) + 1):
        every = np.array(list(product(range(colours), repeat=len(graph))))
        if (every[:, first] != every[:, second]).all(axis=1).any():
            return colours
    raise AssertionError("A colour for each vertex always works.")


def queens(side):
    row, column = np.divmod(np.arange(side**2), side)
    down, across = abs(row[:, None] - row), abs(column[:, None] - column)
    return ((down == 0) | (across == 0) | (down == across)) & (down + across > 0)


@pytest.fixture(scope="module")
def make():
    return runpy.run_path(str(bundled("sample_data") / "make.py"))


@pytest.fixture(scope="module")
def sample():
    return ek.read_runs(ek.sample_path("colouring"))  # An InputWarning is an error in these tests.


@pytest.mark.parametrize("kind", ["uniform", "geometric", "planted", "hubs"])
def test_a_graph_is_simple_and_has_the_density_asked_for(kind):
    graph = random_graph(40, kind=kind, density=0.3, colours=4 if kind == "planted" else None, rng=0)
    assert graph.dtype == bool and (graph == graph.T).all() and not graph.diagonal().any()
    assert graph.sum() == 0.3 * 40 * 39


def test_the_kinds_differ_in_structure():
    uniform, geometric, hubs = (
        random_graph(100, kind=kind, density=0.1, rng=0).astype(int) for kind in ("uniform", "geometric", "hubs")
    )
    assert np.trace(geometric @ geometric @ geometric) > 4 * np.trace(uniform @ uniform @ uniform)  # Triangles.
    assert hubs.sum(axis=0).max() > 2 * uniform.sum(axis=0).max()


@pytest.mark.parametrize("method", METHODS)
@given(graph=graphs(), seed=st.integers(0, 1000), iterations=st.integers(1, 30))
def test_a_colouring_is_proper_and_uses_every_colour_it_counts(method, graph, seed, iterations):
    found = colour_graph(graph, method=method, iterations=iterations, rng=seed)
    assert not (graph & (found.colouring[:, None] == found.colouring)).any()
    assert set(found.colouring) == set(range(found.colours))


@given(graphs())
def test_a_clique_is_joined_throughout_and_cannot_grow(make, graph):
    clique = make["greedy_clique"](graph)
    assert all(graph[pair] for pair in combinations(clique, 2)) and not graph[clique].all(axis=0).any()


@pytest.mark.parametrize("seed", range(5))
def test_searches_agree_with_brute_force(seed):
    graph = random_graph(8, density=0.5, rng=seed)
    found = {
        colour_graph(graph, method=method, iterations=50, rng=run).colours for method in SEARCHES for run in range(9)
    }
    assert found == {chromatic_number(graph)}


@pytest.mark.parametrize("method", ["dsatur", "rlf"])
def test_dsatur_and_rlf_are_exact_on_bipartite_graphs_where_greedy_is_not(method):
    for seed in range(5):
        graph = random_graph(60, kind="planted", colours=2, density=0.08, rng=seed)
        assert colour_graph(graph, method=method, rng=seed).colours == 2
        assert colour_graph(graph, method="greedy", rng=seed).colours > 2


@pytest.mark.parametrize("method", SEARCHES)
def test_searches_reach_known_chromatic_numbers(make, method):
    planted = random_graph(120, kind="planted", colours=5, density=0.3, rng=0)
    assert len(make["greedy_clique"](planted)) == 5
    for graph in (planted, queens(5)):
        assert colour_graph(graph, method=method, rng=0).colours == 5
        assert colour_graph(graph, method="greedy", rng=0).colours > 5


@pytest.mark.parametrize("method", METHODS)
def test_the_seed_decides_the_run(method):
    graph = random_graph(40, rng=0)
    first, again = (colour_graph(graph, method=method, iterations=20, rng=1) for _ in range(2))
    assert (first.colouring.tolist(), first.steps) == (again.colouring.tolist(), again.steps)
    assert len({tuple(colour_graph(graph, method=method, iterations=20, rng=seed).colouring) for seed in range(9)}) > 1


@pytest.mark.parametrize("method", SEARCHES)
def test_the_searches_spend_the_same_budget(method):
    graph = random_graph(60, rng=0)
    steps = colour_graph(graph, method=method, iterations=100, rng=0).steps
    assert 100 <= steps / (60 + graph.sum()) < 102


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"vertices": 0}, "not 0"),
        ({"kind": "grid"}, "'grid'"),
        ({"density": 1.5}, "not 1.5"),
        ({"density": "high"}, "not 'high'"),
        ({"colours": 3}, "is 3, but only"),
        ({"kind": "planted"}, "colours=.* not None"),
        ({"kind": "planted", "colours": 2, "density": 0.8}, "needs 36 edges.* room for 25"),
    ],
)
def test_bad_options_for_a_graph_are_refused(options, message):
    with pytest.raises(ek.InputError, match=message):
        random_graph(**{"vertices": 10} | options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "exact"}, "'exact'"),
        ({"iterations": 2.5}, "not 2.5"),
        ({"graph": np.zeros((2, 3))}, r"\(2, 3\)"),
        ({"graph": np.zeros((0, 0))}, r"\(0, 0\)"),
        ({"graph": [[0, 1], [1]]}, "differ in length"),
        ({"graph": 2 * TRIANGLE}, r"\[0, 1\] is 2"),
        ({"graph": np.ones((2, 2))}, "itself"),
        ({"graph": np.triu(TRIANGLE)}, "symmetric"),
    ],
)
def test_bad_options_for_a_run_are_refused(options, message):
    with pytest.raises(ek.InputError, match=message):
        colour_graph(**{"graph": TRIANGLE, "method": "tabu"} | options)


@pytest.mark.parametrize("instance", ["uniform-25-2", "geometric-50-2", "planted-25-1", "hubs-25-1"])
def test_the_sample_holds_real_runs(make, instance):
    for name, made in [
        ("colouring", make["colouring_runs"](instance)),
        ("colouring_instances", pd.DataFrame([make["graph_facts"](instance)])),
    ]:
        stored = pd.read_csv(ek.sample_path(name))
        assert stored[stored["instance"] == instance].to_dict("list") == made.to_dict("list")


def test_the_sample_is_complete_and_respects_its_bounds(sample):
    assert sample.groupby(["algorithm", "instance"]).size().tolist() == [10] * 6 * 40
    facts = pd.read_csv(ek.sample_path("colouring_instances"), index_col="instance")
    fewest = sample.groupby("instance")["colours"].min()[facts.index]
    assert (facts["lower_bound"] <= facts["best_known"]).all() and (facts["best_known"] <= fewest).all()


def test_the_ranking_in_the_sample_depends_on_the_class(sample):
    means = sample.pivot_table(index=["class", "instance"], columns="algorithm", values="colours")
    ranks = means.rank(axis=1).groupby("class").mean()
    lead = ranks["DSATUR"] - ranks["Tabu search"]
    assert lead["uniform"] > 1 and lead["hubs"] < -1
