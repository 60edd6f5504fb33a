"""Make the sample data again: `python sample_data/make.py [NAME ...]`. Every file holds real runs of expkit.solvers."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from expkit import solvers

HERE = Path(__file__).parent
SEED = 2010
TSP_SIZE = 100

QAP_SIZE = 40
QAP_RUNS = 30
QAP_CORRELATIONS = {"correlation -0.75": -0.75, "correlation 0": 0.0, "correlation +0.75": 0.75}
# Weights, and iterations per weight and facility: the same effort in all.
QAP_ALGORITHMS = {"10 long searches": (10, 100), "100 short searches": (100, 10)}


def labelled(rows: pd.DataFrame, algorithm: str, instance: str, run: int) -> pd.DataFrame:
    return pd.DataFrame({"algorithm": algorithm, "instance": instance, "run": run}, index=rows.index).join(rows)


def qap_run(instance: str, algorithm: str, run: int) -> pd.DataFrame:
    i, a = list(QAP_CORRELATIONS).index(instance), list(QAP_ALGORITHMS).index(algorithm)
    problem = solvers.random_qap(QAP_SIZE, correlation=QAP_CORRELATIONS[instance], rng=np.random.default_rng([SEED, i]))
    weights, length = QAP_ALGORITHMS[algorithm]
    rng = np.random.default_rng([SEED, i, a, run])
    front = solvers.weighted_tabu_search(problem, weights=weights, iterations=length * QAP_SIZE, rng=rng)
    return labelled(front.set_axis(["cost 1", "cost 2"], axis=1), algorithm, instance, run)


def qap() -> pd.DataFrame:
    runs = range(1, QAP_RUNS + 1)
    return pd.concat(qap_run(i, a, run) for i in QAP_CORRELATIONS for a in QAP_ALGORITHMS for run in runs)


def tsp_runs(objectives: int, runs: int, algorithms: dict[str, Callable[..., pd.DataFrame]]) -> pd.DataFrame:
    distances = solvers.random_tsp(TSP_SIZE, objectives=objectives, rng=np.random.default_rng([SEED, 10, objectives]))
    return pd.concat(
        labelled(solve(distances, rng=np.random.default_rng([SEED, 10, objectives, a, run])), name, "100 cities", run)
        for a, (name, solve) in enumerate(algorithms.items())
        for run in range(1, runs + 1)
    )


def tsp(runs: int = 30) -> pd.DataFrame:
    search = partial(solvers.weighted_tsp_search, steps=39, kicks=200)
    return tsp_runs(2, runs, {name: partial(search, strategy=name) for name in ("two-phase", "restart")})


def tsp3(runs: int = 12) -> pd.DataFrame:
    search = partial(solvers.weighted_tsp_search, steps=7, kicks=180)
    return tsp_runs(3, runs, {name: partial(search, strategy=name) for name in ("two-phase", "restart")})


def traces(runs: int = 30) -> pd.DataFrame:
    search = partial(solvers.tsp_trace, searches=1000)
    return tsp_runs(1, runs, {name: partial(search, strategy=name) for name in ("iterated", "restart")})


if __name__ == "__main__":
    samples = {make.__name__: make for make in (qap, tsp, tsp3, traces)}
    for name in sys.argv[1:] or samples:
        samples[name]().to_csv(HERE / f"{name}.csv", index=False, lineterminator="\n")
