"""The definitions, written out with no regard for speed, and tables to try them on."""

from fractions import Fraction
from itertools import product

import numpy as np
import pandas as pd
from hypothesis import strategies as st

GRID = range(6)


def run_sets(objectives=2, most_runs=5, most_points=5):
    """Runs on a small grid: full of ties and dominated points, and some empty."""
    point = st.tuples(*[st.sampled_from(GRID)] * objectives)
    return st.lists(st.lists(point, max_size=most_points), min_size=1, max_size=most_runs)


def fronts(objectives=2, **algorithms):
    empty = [(float("nan"),) * objectives]
    rows = [
        (name, "i", number, *point)
        for name, runs in algorithms.items()
        for number, run in enumerate(runs, 1)
        for point in run or empty
    ]
    return pd.DataFrame(rows, columns=["algorithm", "instance", "run", *(f"f{i + 1}" for i in range(objectives))])


def goals(objectives=2):
    return list(product(GRID, repeat=objectives))


def covers(point, goal):
    return all(a <= b for a, b in zip(point, goal, strict=True))


def attaining(runs, goal):
    return [number for number, run in enumerate(runs, 1) if any(covers(point, goal) for point in run)]


def attained(runs, objectives=2):
    """A row for each run, and a column for each goal."""
    grid = np.array(goals(objectives))
    return np.array([(np.reshape(run, (-1, 1, objectives)) <= grid).all(axis=2).any(axis=0) for run in runs])


def share(runs, goal):
    return Fraction(len(attaining(runs, goal)), len(runs))


def surface(runs, level, objectives=2):
    attained = [goal for goal in goals(objectives) if len(attaining(runs, goal)) >= level]
    return [list(goal) for goal in attained if not any(other != goal and covers(other, goal) for other in attained)]
