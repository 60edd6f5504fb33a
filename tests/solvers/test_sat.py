"""The SAT solvers against brute force, and their sample."""

import runpy
import warnings
from itertools import product

import numpy as np
import pandas as pd
import pytest

import expkit as ek
from expkit._core.samples import bundled
from expkit.solvers import dpll, random_3sat, walksat


def satisfies(models, formula):
    return (np.asarray(models)[..., np.abs(formula) - 1] == (formula > 0)).any(axis=-1).all(axis=-1)


@pytest.mark.parametrize("noise", [0, 0.4, 1])
def test_verdicts_agree_with_brute_force(noise):
    verdicts = []
    for seed in range(150):
        variables = 3 + seed % 8
        formula = random_3sat(variables, 5 * variables, rng=seed)
        verdicts.append(truth := satisfies(list(product([False, True], repeat=variables)), formula).any())
        complete, local = dpll(formula, noise=noise, rng=seed), walksat(formula, cutoff=100_000, rng=seed)
        assert complete.satisfiable == truth and complete.solved
        if truth:
            assert satisfies([complete.model, local.model], formula).all()
        else:
            assert (complete.model, local.model, local.satisfiable, local.steps) == (None, None, None, 100_000)
    assert 30 < sum(verdicts) < 120


@pytest.mark.parametrize("solve", [dpll, walksat])
def test_a_seed_repeats_a_run_and_the_cutoff_only_stops_it(solve):
    formula = random_3sat(80, 310, rng=1)
    first = solve(formula, rng=2)
    again, short = (solve(formula, cutoff=first.steps - less, rng=2) for less in (0, 1))
    assert satisfies(first.model, formula)
    assert again.steps == first.steps and (again.model == first.model).all()
    assert not short.solved and short.steps == first.steps - 1
    assert len({solve(formula, rng=seed).steps for seed in range(10)}) > 5


def test_random_clauses_are_uniform():
    literals, amounts = np.unique(formula := random_3sat(5, 4000, rng=0), return_counts=True)
    assert literals.tolist() == [-5, -4, -3, -2, -1, 1, 2, 3, 4, 5] and amounts == pytest.approx(1200, rel=0.1)
    assert np.diff(np.sort(np.abs(formula))).all()


@pytest.mark.parametrize("solve", [dpll, walksat])
@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ([[1, 2, 3], [1, 2]], {}, "differ in length"),
        ([], {}, "shape"),
        ([[1.5, 2, 3]], {}, "whole numbers"),
        ([[1, 2, 3], [0, 1, 2]], {}, "Row 1"),
        ([[1, 2, -1]], {}, "three different"),
        ([[1, 2, 10**12]], {}, "numbered from 1"),
        ([[1, 2, 3]], {"noise": 1.5}, "noise="),
        ([[1, 2, 3]], {"cutoff": 0}, "cutoff="),
    ],
)
def test_bad_input_is_explained(solve, formula, options, message):
    with pytest.raises(ek.InputError, match=message):
        solve(formula, **options)


@pytest.mark.parametrize("instance", ["sat-125-3", "unsat-100-10"])
def test_the_sample_holds_real_runs(instance):
    made = runpy.run_path(str(bundled("sample_data") / "make.py"))["sat_runs"](instance, runs=2)
    stored = pd.read_csv(ek.sample_path("sat")).query("instance == @instance and run <= 2")
    assert stored.to_dict("list") == made.to_dict("list")


def test_in_the_sample_local_search_is_faster_but_solves_only_half():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        runs = ek.read_runs(ek.sample_path("sat"))
    assert runs.groupby(["algorithm", "instance"]).size().tolist() == [50] * 120
    solved = runs.groupby("algorithm")["solved"].mean()
    assert solved["DPLL"] > 0.95 and 0.48 < solved["WalkSAT"] <= 0.5
    medians = runs[runs["class"] == "satisfiable"].pivot_table("time", "instance", "algorithm", aggfunc="median")
    assert (medians["WalkSAT"] < medians["DPLL"]).mean() > 0.7
