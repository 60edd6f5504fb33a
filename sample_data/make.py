"""Make the sample data again: `python sample_data/make.py`. Every file holds real runs of expkit.solvers."""

from pathlib import Path

import numpy as np
import pandas as pd

from expkit import solvers

HERE = Path(__file__).parent
SEED = 2010

QAP_SIZE = 40
QAP_RUNS = 30
QAP_CORRELATIONS = {"correlation -0.75": -0.75, "correlation 0": 0.0, "correlation +0.75": 0.75}
# Weights, and iterations per weight and facility: the same effort in all.
QAP_ALGORITHMS = {"10 long searches": (10, 100), "100 short searches": (100, 10)}


def qap_run(instance: str, algorithm: str, run: int) -> pd.DataFrame:
    i, a = list(QAP_CORRELATIONS).index(instance), list(QAP_ALGORITHMS).index(algorithm)
    problem = solvers.random_qap(QAP_SIZE, correlation=QAP_CORRELATIONS[instance], rng=np.random.default_rng([SEED, i]))
    weights, length = QAP_ALGORITHMS[algorithm]
    rng = np.random.default_rng([SEED, i, a, run])
    front = solvers.weighted_tabu_search(problem, weights=weights, iterations=length * QAP_SIZE, rng=rng)
    keys = pd.DataFrame({"algorithm": algorithm, "instance": instance, "run": run}, index=front.index)
    return keys.join(front.set_axis(["cost 1", "cost 2"], axis=1))


def qap() -> pd.DataFrame:
    runs = range(1, QAP_RUNS + 1)
    return pd.concat(qap_run(i, a, run) for i in QAP_CORRELATIONS for a in QAP_ALGORITHMS for run in runs)


if __name__ == "__main__":
    for make in (qap,):
        make().to_csv(HERE / f"{make.__name__}.csv", index=False, lineterminator="\n")
