"""The hot loop of schedules: their exact expected cost, with a run of each algorithm drawn independently."""

import numpy as np

from expkit._core.jit import compiled


@compiled
def replay(
    runs: np.ndarray,
    counts: np.ndarray,
    members: np.ndarray,
    budgets: np.ndarray,
    chosen: np.ndarray,
    feature_cost: np.ndarray,
    presolved: np.ndarray,
    cutoffs: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """For each instance: the time of success weighted by its probability, and the probability of none.

    An algorithm that gets a second turn repeats the same run from its start, so only a longer turn can succeed.
    """
    spent, unsolved = np.zeros(len(runs)), np.ones(len(runs))
    for i in range(len(runs)):
        clock, cutoff = 0.0, cutoffs[i]
        for step in range(len(members) + (chosen[i] >= 0)):
            if step < len(members):
                member, budget = members[step], budgets[step]
            else:
                member, budget = chosen[i], np.inf
                clock += feature_cost[i]
                if presolved[i] and clock <= cutoff:
                    spent[i] += unsolved[i] * clock
                    unsolved[i] = 0
                    break
            tried = -1.0
            for earlier in range(step):
                if members[earlier] == member:
                    tried = max(tried, budgets[earlier])
            left, found, total = 0, 0, 0.0
            for repetition in range(counts[i, member]):
                time = runs[i, member, repetition]
                if time > tried:
                    left += 1
                    if time <= budget and clock + time <= cutoff and time < np.inf:
                        found += 1
                        total += clock + time
            if found:
                spent[i] += unsolved[i] * total / left
                unsolved[i] *= 1 - found / left
            if unsolved[i] == 0:
                break
            clock += budget
    return spent, unsolved
