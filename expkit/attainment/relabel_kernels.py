"""Compiled loops of the permutation test. `weights` has a row per run and a column per labelling.

Both raise `high` and lower `low` to each labelling's extreme total weight of the runs that attain a
goal. The innermost loops run over labellings and add small integers, so they vectorise.
"""

import numpy as np

from expkit._core.jit import compiled
from expkit.attainment.sweep_kernels import promote


@compiled
def swept_extremes(
    points: np.ndarray, run: np.ndarray, subsets: np.ndarray, weights: np.ndarray, high: np.ndarray, low: np.ndarray
) -> None:
    """Over all goals of two objectives, counting in turn only the runs in each row of `subsets`."""
    n_runs, width = weights.shape
    sums = np.zeros((n_runs + 1, width), dtype=weights.dtype)  # Of the first 0, 1, 2, ... runs in the order.
    order = np.arange(n_runs)
    for subset in subsets:
        best, place = np.full(n_runs + 1, np.inf), np.full(n_runs, -1)
        arrived, first, last = 0, n_runs, -1
        for i in range(len(points)):
            r, y = run[i], points[i, 1]
            ends_x = i + 1 == len(points) or points[i + 1, 0] > points[i, 0]
            if subset[r] and (place[r] < 0 or y < best[place[r]]):
                is_new = place[r] < 0
                if is_new:
                    place[r] = arrived
                    arrived += 1
                old = place[r]
                # The prefix that ends at the old place keeps its runs, but may come out of a tie.
                end = old if is_new or best[old] == best[old + 1] else old - 1
                new = promote(best, order, place, r, y)
                is_alone = ends_x and last < 0
                for k in range(end, new - 1, -1):
                    if is_alone and best[k] < best[k + 1]:
                        for j in range(width):
                            sums[k + 1, j] = sums[k, j] + weights[r, j]
                            total = sums[k + 1, j]
                            high[j], low[j] = max(high[j], total), min(low[j], total)
                    else:
                        for j in range(width):
                            sums[k + 1, j] = sums[k, j] + weights[r, j]
                if not is_alone:
                    first, last = min(first, new), max(last, old)
            if ends_x and last >= 0:
                for k in range(first, last + 1):
                    if best[k] < best[k + 1]:
                        for j in range(width):
                            high[j], low[j] = max(high[j], sums[k + 1, j]), min(low[j], sums[k + 1, j])
                first, last = n_runs, -1


@compiled
def listed_extremes(patterns: np.ndarray, weights: np.ndarray, high: np.ndarray, low: np.ndarray) -> None:
    """Over listed sets of runs, a bit for each run. Sets that begin alike share their partial sums."""
    n_runs, width = weights.shape
    n_bytes = patterns.shape[1]
    by_byte = np.zeros((n_bytes, 256, width), dtype=weights.dtype)
    for r in range(n_runs):
        bit = 1 << (r % 8)
        for value in range(bit):
            for j in range(width):
                by_byte[r // 8, bit + value, j] = by_byte[r // 8, value, j] + weights[r, j]
    sums = np.zeros((n_bytes + 1, width), dtype=weights.dtype)
    for p in range(len(patterns)):
        shared = 0
        while p > 0 and shared < n_bytes and patterns[p, shared] == patterns[p - 1, shared]:
            shared += 1
        for byte in range(shared, n_bytes):
            value = patterns[p, byte]
            for j in range(width):
                sums[byte + 1, j] = sums[byte, j] + by_byte[byte, value, j]
        for j in range(width):
            high[j], low[j] = max(high[j], sums[n_bytes, j]), min(low[j], sums[n_bytes, j])
