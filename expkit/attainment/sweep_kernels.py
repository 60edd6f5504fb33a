"""Compiled sweeps over points with two objectives, sorted by the first.

A sweep keeps the runs ordered by the best second objective that each has reached so far. The runs
that attain a goal are then a prefix of that order, and a point changes only the prefixes between
its run's old and new place. The cost is proportional to the number of corners of all surfaces.
"""

import numpy as np

from expkit._core.jit import compiled


@compiled
def promote(best: np.ndarray, order: np.ndarray, place: np.ndarray, run: int, y: float) -> int:
    """Move a run that has reached `y` up the order, and return its new place."""
    at = place[run]
    while at > 0 and best[at - 1] > y:
        best[at] = best[at - 1]
        order[at] = order[at - 1]
        place[order[at]] = at
        at -= 1
    best[at], order[at], place[run] = y, run, at
    return at


@compiled
def level_corners(points: np.ndarray, run: np.ndarray, n_runs: int, level: int) -> np.ndarray:
    best = np.full(n_runs, np.inf)
    order, place = np.arange(n_runs), np.arange(n_runs)
    corners = np.empty((len(points), 2))
    found, last = 0, np.inf
    for i in range(len(points)):
        x, y = points[i, 0], points[i, 1]
        if y < best[place[run[i]]]:
            promote(best, order, place, run[i], y)
        if (i + 1 == len(points) or points[i + 1, 0] > x) and best[level - 1] < last:
            last = best[level - 1]
            corners[found, 0], corners[found, 1] = x, last
            found += 1
    return corners[:found].copy()


@compiled
def extreme_sums(points: np.ndarray, run: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The largest and the smallest total weight of the runs that attain a goal: rows of (sum, x, y)."""
    n_runs = len(weights)
    best = np.full(n_runs + 1, np.inf)
    order, place = np.arange(n_runs), np.arange(n_runs)
    sums = np.zeros(n_runs + 1, dtype=np.int64)  # Of the first 0, 1, 2, ... runs in the order.
    for k in range(n_runs):
        sums[k + 1] = sums[k] + weights[k]
    extremes = np.zeros((2, 3))
    low, high = n_runs, -1
    for i in range(len(points)):
        x, y = points[i, 0], points[i, 1]
        old = place[run[i]]
        if y < best[old]:
            new = promote(best, order, place, run[i], y)
            for k in range(new, old + 1):
                sums[k + 1] = sums[k] + weights[order[k]]
            low, high = min(low, new), max(high, old)
        if i + 1 < len(points) and points[i + 1, 0] == x:
            continue
        for k in range(low, high + 1):
            if best[k] < best[k + 1]:
                total = sums[k + 1]
                if total > extremes[0, 0] or total < extremes[1, 0]:
                    side = 0 if total > 0 else 1
                    extremes[side, 0], extremes[side, 1], extremes[side, 2] = total, x, best[k]
        low, high = n_runs, -1
    return extremes
