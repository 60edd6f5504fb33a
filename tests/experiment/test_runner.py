"""Plans, seeds, measures and the table, all in this process."""

import hashlib
import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st
from scipy import sparse, stats

import expkit as ek
from expkit._core import tables
from expkit.experiment.digests import digest
from expkit.experiment.seeds import run_seed

KEYS = list(tables.KEYS)
TWO = {"small": {"size": 1}, "large": {"size": 50}}


def run(*arguments, **options):
    return ek.experiment.run(*arguments, **{"workers": 0, "rng": 1} | options)


def noisy(configuration, instance, seed):
    return configuration.get("size", 0) + np.random.default_rng(seed).normal()


def seeds(table):
    return table.set_index(KEYS)["seed"].to_dict()


def test_each_row_is_the_call_that_it_describes():
    design = pd.DataFrame({"size": [1, 2], "rate": [0.5, 1.0], "mode": ["a", None], "fast": [True, False]})
    calls = []

    def target(configuration, instance, seed):
        calls.append((configuration, instance, seed))
        return len(calls)

    table = run(target, design, [10, 20, 30], runs=2)
    assert len(table) == len(calls) == 12 and not table.duplicated(KEYS).any()
    assert table["order"].tolist() == table["cost"].tolist() != sorted(table["cost"])
    for row in table.itertuples():
        configuration, instance, seed = calls[row.order - 1]
        assert (configuration["size"], str(instance), seed) == (row.size, row.instance, row.seed)
        kinds = {"size": int, "rate": float, "fast": bool} | ({"mode": str} if row.size == 1 else {})
        assert {name: type(value) for name, value in configuration.items()} == kinds
        assert type(seed) is int
    assert table["algorithm"].iloc[0] == "size=1, rate=0.5, mode=a, fast=True"


def test_seeds_are_common_and_independent_of_the_order_of_listing():
    instances = ["a", np.arange(3), np.arange(4), (1, 2)]
    table = run(noisy, TWO, instances, runs=3)
    assert (table.groupby(["instance", "run"])["seed"].nunique() == 1).all()
    assert table["seed"].nunique() == 12
    assert seeds(run(noisy, dict(reversed(TWO.items())), instances[::-1], runs=3)) == seeds(table)
    assert seeds(run(noisy, {"large": {}}, instances[2:], runs=2)).items() < seeds(table).items()
    assert not set(run(noisy, TWO, instances, runs=3, rng=2)["seed"]) & set(table["seed"])
    assert seeds(run(noisy, TWO, rng=None)) != seeds(run(noisy, TWO, rng=None))
    assert seeds(run(noisy, TWO, rng=np.random.default_rng(1))) == seeds(run(noisy, TWO, rng=np.random.default_rng(1)))


@pytest.mark.parametrize("names", [{}, {"algorithm": list("abcde")}])
def test_centre_points_get_seeds_of_their_own(names):
    table = run(noisy, pd.DataFrame({**names, "size": [-1, 0, 0, 1, 0]}), runs=2)
    assert len(table) == 10 and not table.duplicated(KEYS).any()
    by_size = table.groupby("size")["seed"].agg(set)
    assert len(by_size[0]) == 6 and by_size[-1] == by_size[1] < by_size[0]


def test_seeds_are_distinct_and_spread_over_31_bits():
    found = np.array([run_seed(0, "a", number) for number in range(1, 150_001)])
    assert len(set(found)) == len(found) and found.min() >= 0 and found.max() < 2**31
    assert stats.kstest(found / 2**31, "uniform").pvalue > 0.001
    assert abs(np.corrcoef(found[1:], found[:-1])[0, 1]) < 0.02


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from([0.1, 0.1 + 1e-12, 1 / 3, 2.0, 1e300]), min_size=1, max_size=5), st.randoms())
def test_a_design_is_the_same_experiment_in_any_order(values, random):
    shuffled = random.sample(values, len(values))
    first, second = (run(noisy, pd.DataFrame({"x": each})) for each in (values, shuffled))
    assert seeds(first) == seeds(second)
    assert first["algorithm"].nunique() == len(set(values)) and sorted(first["x"]) == sorted(values)


def test_files_are_named_without_their_folders_where_possible():
    paths = [Path("data", *parts) for parts in (("x", "a.tsp"), ("y", "a.tsp"), ("y", "b.tsp"))]
    assert run(noisy, {"a": {}}, paths)["instance"].tolist() == ["x/a.tsp", "y/a.tsp", "b.tsp"]


def test_bookkeeping_is_no_measure():
    table = run(
        lambda c, i, s: noisy({"size": 9 * (c["mode"] == "b")}, i, s), pd.DataFrame({"mode": ["b", "a"]}), runs=9
    )
    assert tables.measures(table) == ["cost"]
    assert list(ek.compare.analyze(table).ranking.index) == ["mode=a", "mode=b"]


@pytest.mark.parametrize(
    ("action", "status", "message"),
    [
        (lambda: 1 / 0, "error", "ZeroDivisionError: division by zero (in <lambda>, line"),
        (lambda: sys.exit(0), "error", "SystemExit: 0"),
        (lambda: bytearray(2**60), "memout", "MemoryError"),
        (lambda: None, "error", "returned None"),
        (lambda: float("nan"), "error", "returned nan"),
        (lambda: True, "error", "returned True"),
        (lambda: {}, "error", "returned {}"),
        (lambda: {"cost": "12"}, "error", "'12' for 'cost'"),
        (lambda: {"tour": np.arange(3)}, "error", "for 'tour', not a single number"),
        (lambda: {"size": 1}, "error", "also a parameter"),
        (lambda: {"seed": 1}, "error", "also a column of the runner's"),
        (lambda: {"solved": "yes"}, "error", "not true or false"),
        (lambda: {"trace": [1, 2]}, "error", "trace is not"),
        (lambda: {"status": "fine"}, "error", "status 'fine'"),
        (lambda: {"status": "memout", "message": "at depth 3"}, "memout", "at depth 3"),
    ],
)
def test_a_failure_is_a_row(action, status, message):
    table = run(lambda c, i, s: action() if c["size"] > 1 else np.float32(2), TWO)
    assert table["status"].tolist() == ["ok", status]
    assert table["cost"][0] == 2 and np.isnan(table["cost"][1])
    assert message in table["message"][1]


def test_a_target_may_hand_back_what_it_was_given():
    table = run(lambda c, i, s: {**c, "instance": i, "seed": np.int64(s), "cost": s}, TWO, [3, 4])
    assert table["cost"].equals(table["seed"]) and table["size"].tolist() == [1, 1, 50, 50]


def test_an_instance_may_refer_to_itself():
    assert run(lambda c, i, s: i["next"]["label"], TWO, [ring(3)])["cost"].tolist() == [1, 1]


def test_it_is_said_when_every_run_fails():
    with pytest.warns(RuntimeWarning, match="Every run failed.*KeyError: 'sise'"):
        assert len(run(lambda c, i, s: c["sise"], TWO)) == 2


def test_failed_runtimes_are_unsolved():
    def target(configuration, instance, seed):
        return {"time": 60 / (instance * configuration["size"]), "solved": instance > 1}

    table = run(target, {"a": {"size": 1}}, [0, 1, 2, 3])
    assert table["time"].tolist() == [60, 60, 30, 20] and table["solved"].tolist() == [False, False, True, True]
    assert ek.survival.kaplan_meier(table).solved_by(30) == 0.5
    clocked = run(lambda c, i, s: {"solved": True}, TWO)
    assert clocked["time"].equals(clocked["wall_time"])


def test_a_target_cannot_change_its_configuration():
    assert run(lambda c, i, s: c.pop("sizes").pop(), {"a": {"sizes": [1, 2]}}, runs=2)["cost"].tolist() == [2, 2]


def test_the_progress_bar_counts_runs_and_failures(capsys):
    run(lambda c, i, s: 1 / i, TWO, [0, 1])
    assert not capsys.readouterr().err
    run(lambda c, i, s: 1 / i, TWO, [0, 1], progress=True)
    shown = capsys.readouterr().err
    assert "4/4" in shown and "2 failed" in shown


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"target": "./solver {instance}"}, "list of arguments, never a string"),
        ({"target": lambda configuration: 1}, r"target\(configuration, instance, seed\)"),
        ({"target": 3}, "function, or a command"),
        ({"target": ["no-such-solver"]}, "was not found"),
        ({"target": [sys.executable, "{sise}"]}, r"placeholder \{sise\}.*'size'"),
        ({"target": [sys.executable]}, "'size' varies"),
        ({"target": [sys.executable, "{size}"], "instances": [1, 2]}, r"no \{instance\}"),
        ({"target": [sys.executable, "{size}"], "configurations": {"a": {"size": None}}}, "'size' has no value"),
        ({"configurations": {"size": 3}}, "not a dict of parameters"),
        ({"configurations": {}}, "no configurations"),
        ({"configurations": {"a": {"seed": 1}}}, "called 'seed'"),
        ({"configurations": {"a": {"cost": 1}}}, "called 'cost'"),
        ({"configurations": pd.DataFrame({"algorithm": ["a", "a"], "x": [1, 2]})}, "Two different"),
        ({"instances": "a.tsp"}, "in a list"),
        ({"instances": []}, "no instances"),
        ({"instances": [1, "1"]}, "Several instances are called '1'"),
        ({"runs": 0}, "runs="),
        ({"runs": 10**9}, "the limit is"),
        ({"timeout": 1}, "needs workers=1"),
        ({"timeout": 0, "workers": 1}, "above 0"),
        ({"client": object()}, "Leave out workers="),
        ({"client": object(), "workers": None}, "dask.distributed.Client"),
    ],
)
def test_bad_input_is_refused(changes, message):
    with pytest.raises(ek.InputError, match=message):
        run(**{"target": noisy, "configurations": TWO} | changes)


@dataclass
class Graph:
    edges: np.ndarray

    @cached_property
    def degree(self):
        return self.edges.sum()


def ring(size):
    nodes = [{"label": label} for label in range(size)]
    for node, other in zip(nodes, nodes[1:] + nodes[:1], strict=True):
        node["next"] = other
    return nodes[0]


@pytest.mark.parametrize(
    "make",
    [
        lambda x: np.r_[np.zeros(5000), x, np.zeros(5000)],
        lambda x: Graph(np.array([x])),
        lambda x: pd.DataFrame({"a": ["u", str(x)]}),
        lambda x: sparse.csr_array(np.eye(2) * x),
        lambda x: {"k": {"a", x}},
        lambda x: ring(3000 + x),
        lambda x: lambda y: x + y,
        np.random.default_rng,
    ],
)
def test_hashes_follow_content(make):
    assert digest(make(1)) == digest(make(1)) != digest(make(2))


def test_hashes_ignore_caches_and_the_order_of_keys(tmp_path):
    used = Graph(np.arange(3))
    assert used.degree == 3 and digest(used) == digest(Graph(np.arange(3)))
    assert digest({"a": 1, "b": 2}) == digest({"b": 2, "a": 1})
    edges = [frozenset({node, node + 1}) for node in range(50)]
    assert digest(set(edges)) == digest({*reversed(edges)})
    (tmp_path / "a.tsp").write_bytes(b"abc")
    run(noisy, TWO, [tmp_path / "a.tsp"], out=tmp_path / "log")
    found = ek.experiment.read_log(tmp_path / "log").instances
    assert found.loc["a.tsp", "hash"] == hashlib.sha256(b"abc").hexdigest()[:16]
