"""How often the intervals of the endpoint hold the optimum: `python tests/benchmarks/extremes.py [SAMPLES]`."""

import sys

import numpy as np
from scipy import stats

import expkit as ek

DIMENSIONS = (1, 2, 4, 8, 20)
DRAWS = 200


def searches(dimension, size, rng):
    """Results of random search on the sphere, drawn from their exact distribution: the least of many chi-squares."""
    return stats.chi2.ppf(-np.expm1(np.log(rng.random(size)) / DRAWS), dimension)


def coverage(dimension, runs, samples, interval="adjusted"):
    """The shares of intervals that hold the optimum 0, and that have no end."""
    values = searches(dimension, (samples, runs), np.random.default_rng([8, dimension, runs]))
    low, high = np.transpose([ek.extremes.endpoint(each, interval=interval).interval for each in values])
    return np.mean((low <= 0) & (high >= 0)), np.isinf(low).mean()


if __name__ == "__main__":
    samples = int(sys.argv[1]) if len(sys.argv) > 1 else 2000
    print("| runs, interval |", " | ".join(f"d = {d}" for d in DIMENSIONS), "|")
    rows = [(runs, interval) for interval in ("adjusted", "two-point") for runs in (300, 100, 30)]
    for runs, interval in (*rows, (300, "profile")):
        cells = ("{:.1%} ({:.0%})".format(*coverage(d, runs, samples, interval)) for d in DIMENSIONS)
        print(f"| {runs}, {interval} |", " | ".join(cells), "|", flush=True)
