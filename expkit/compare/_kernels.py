"""The compiled loop of comparisons. Import it late, as `jit` says."""

import numpy as np

from expkit._core.jit import compiled


@compiled
def edge_sums(
    algorithm: np.ndarray, cost: np.ndarray, starts: np.ndarray, has_equal_runs: np.ndarray, k: int, kept: int
) -> tuple[np.ndarray, np.ndarray]:
    """Sums, over the instances that both ran, of d = A12 - 1/2 of each row's algorithm over each later column's.

    Runs are sorted by instance and cost, and a tie counts half. The sums are of d, of its square, of wins, of losses,
    of d's variance under relabelling, and of the instances with ties among unequal runs. The second array holds the
    first `kept` values of d that are not zero.
    """
    sums, first_edges = np.zeros((k, k, 6)), np.zeros((k, k, kept))
    lost, cubes, group = np.zeros((k, k)), np.zeros((k, k)), np.zeros(k)
    for instance in range(len(starts) - 1):
        before, tied, first, stop = np.zeros(k), np.zeros(k), starts[instance], starts[instance + 1]
        lost[:] = 0
        cubes[:] = 0
        while first < stop:
            last = first
            while last < stop and cost[last] == cost[first]:
                before[algorithm[last]] += 0.5
                last += 1
            for run in range(first, last):
                row = lost[algorithm[run]]
                for j in range(k):
                    row[j] += before[j]
            for run in range(first, last):
                before[algorithm[run]] += 0.5
            if last - first > 1 and not has_equal_runs[instance]:
                group[:] = 0
                for run in range(first, last):
                    group[algorithm[run]] += 1
                for member in np.flatnonzero(group):
                    tied[member] += group[member]
                    for j in range(k):
                        cubes[member, j] += group[member] * group[j] ** 2
            first = last
        for i in range(k):
            for j in range(i + 1, k):
                meetings = before[i] * before[j]
                if meetings == 0:
                    continue
                own, edge = sums[i, j], (meetings / 2 - lost[i, j]) / meetings
                place = int(own[2] + own[3])
                if edge != 0 and place < kept:
                    first_edges[i, j, place] = edge
                own[0] += edge
                own[1] += edge * edge
                own[2] += edge > 0
                own[3] += edge < 0
                if before[i] == before[j]:
                    own[4] += edge * edge
                    continue
                runs = before[i] + before[j]
                ties = cubes[i, i] + cubes[j, j] + 3 * (cubes[i, j] + cubes[j, i]) - tied[i] - tied[j]
                own[4] += (runs + 1 - ties / (runs * (runs - 1))) / (12 * meetings)
                own[5] += ties > 0
    return sums, first_edges
