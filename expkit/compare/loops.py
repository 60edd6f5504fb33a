"""The compiled loop of comparisons. Import it late, as `jit` says."""

import numpy as np

from expkit.jit import compiled


@compiled
def shares_won(algorithm: np.ndarray, cost: np.ndarray, starts: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the variance over instances of the share of pairs of runs that the column wins over the row.

    Runs are sorted by instance and cost, and a tie counts half.
    """
    mean, squares, won = np.zeros((k, k)), np.zeros((k, k)), np.zeros((k, k))
    for instance in range(len(starts) - 1):
        before, first, stop = np.zeros(k), starts[instance], starts[instance + 1]
        won[:] = 0
        while first < stop:
            last = first
            while last < stop and cost[last] == cost[first]:
                before[algorithm[last]] += 0.5
                last += 1
            for run in range(first, last):
                row = won[algorithm[run]]
                for j in range(k):
                    row[j] += before[j]
            for run in range(first, last):
                before[algorithm[run]] += 0.5
            first = last
        for i in range(k):
            for j in range(k):
                share = won[i, j] / (before[i] * before[j])
                step = share - mean[i, j]
                mean[i, j] += step / (instance + 1)
                squares[i, j] += step * (share - mean[i, j])
    return mean, squares / (len(starts) - 2)
