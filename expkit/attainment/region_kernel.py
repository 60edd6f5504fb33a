"""The compiled sweep that finds the goals whose difference exceeds a threshold."""

import numpy as np

from expkit._core.jit import compiled
from expkit.attainment.sweep_kernels import promote

# The columns of a rectangle. The peak is its most extreme signed sum, and lies at (PEAK_X, PEAK_Y).
LEFT, RIGHT, BOTTOM, TOP, PEAK, PEAK_X, PEAK_Y, REGION = range(8)


@compiled
def _root(parents: list[int], item: int) -> int:
    while parents[item] != item:
        parents[item] = parents[parents[item]]
        item = parents[item]
    return item


@compiled
def _stretches(best: np.ndarray, order: np.ndarray, weights: np.ndarray, threshold: int, found: np.ndarray) -> int:
    """Climb a vertical line, and list the stretches beyond the threshold: bottom, top, peak and its height."""
    amount, total, peak, bottom, peak_y = 0, 0, 0, 0.0, 0.0
    for k in range(len(best)):
        y = best[k]
        if y < np.inf:
            total += weights[order[k]]
            if y == best[k + 1]:
                continue
        value = total if y < np.inf and abs(total) > threshold else 0
        if peak != 0 and value * peak <= 0:
            found[amount, 0], found[amount, 1], found[amount, 2], found[amount, 3] = bottom, y, peak, peak_y
            amount, peak = amount + 1, 0
        if y == np.inf:
            break
        if peak == 0:
            bottom = y
        if abs(value) > abs(peak):
            peak, peak_y = value, y
    return amount


@compiled
def rectangles_beyond(points: np.ndarray, run: np.ndarray, weights: np.ndarray, threshold: int) -> np.ndarray:
    """Disjoint rectangles that cover the goals whose weight sum is beyond ±threshold.

    Those of one sign that share an edge have the same REGION. Left and bottom edges belong to them.
    """
    n_runs = len(weights)
    best = np.full(n_runs + 1, np.inf)
    order, place = np.arange(n_runs), np.arange(n_runs)
    found, parents, stretches = np.empty((n_runs, 8)), [0][:0], np.empty((n_runs, 4))
    was_open, is_open = np.empty(n_runs, dtype=np.int64), np.empty(n_runs, dtype=np.int64)
    n_were, has_moved = 0, False
    for i in range(len(points)):
        x = points[i, 0]
        if points[i, 1] < best[place[run[i]]]:
            promote(best, order, place, run[i], points[i, 1])
            has_moved = True
        if not has_moved or (i + 1 < len(points) and points[i + 1, 0] == x):
            continue
        has_moved = False
        if len(parents) + n_runs > len(found):
            found = np.concatenate((found, found))
        for w in range(n_were):
            found[was_open[w], RIGHT] = x
        n_are = _stretches(best, order, weights, threshold, stretches)
        for s in range(n_are):
            bottom, top, peak = stretches[s, 0], stretches[s, 1], stretches[s, 2]
            own = -1  # An unchanged stretch goes on as the same rectangle.
            for w in range(n_were):
                old = was_open[w]
                if found[old, PEAK] * peak > 0 and found[old, BOTTOM] == bottom and found[old, TOP] == top:
                    own = old
            if own < 0:
                own = len(parents)
                parents.append(own)
                found[own, LEFT], found[own, BOTTOM], found[own, TOP], found[own, PEAK] = x, bottom, top, 0
                for w in range(n_were):
                    old = was_open[w]
                    if found[old, PEAK] * peak > 0 and found[old, BOTTOM] < top and bottom < found[old, TOP]:
                        parents[_root(parents, old)] = own
            if abs(peak) > abs(found[own, PEAK]):
                found[own, PEAK], found[own, PEAK_X], found[own, PEAK_Y] = peak, x, stretches[s, 3]
            found[own, RIGHT], is_open[s] = np.inf, own
        was_open, is_open, n_were = is_open, was_open, n_are
    for own in range(len(parents)):
        found[own, REGION] = _root(parents, own)
    return found[: len(parents)]
