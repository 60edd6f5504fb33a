"""Compiled searches for attainment patterns: the sets of runs that attain some goal, a bit for each run."""

import numpy as np

from expkit._core.jit import compiled
from expkit.attainment.sweep_kernels import promote


@compiled
def swept_patterns(points: np.ndarray, run: np.ndarray, n_runs: int, most: int) -> np.ndarray:
    """The distinct patterns of three objectives, in the order of their first goals; `most` + 1 if there are more.

    Each value of the third objective gets a sweep, which looks only at goals that its points have changed.
    """
    n_words = (n_runs + 63) // 64
    found, count = np.empty((most + 1, n_words), dtype=np.uint64), 0
    slots = np.full(1 << int(np.log2(most + 1) + 2), -1, dtype=np.int32)
    sets = np.zeros((n_runs + 1, n_words), dtype=np.uint64)
    order, changed = np.arange(n_runs), np.empty(len(points), dtype=np.int64)
    for z in np.unique(points[:, 2]):
        best, before = np.full(n_runs + 1, np.inf), np.full(n_runs, np.inf)
        place = np.full(n_runs, -1)
        arrived, n_changed, first, last = 0, 0, n_runs, -1
        for i in range(len(points)):
            r, y = run[i], points[i, 1]
            if points[i, 2] < z:
                before[r] = min(before[r], y)
            if points[i, 2] <= z and (place[r] < 0 or y < best[place[r]]):
                if points[i, 2] == z and not (changed[:n_changed] == r).any():
                    changed[n_changed] = r
                    n_changed += 1
                if place[r] < 0:
                    place[r] = arrived
                    arrived += 1
                old = place[r]
                new = promote(best, order, place, r, y)
                for k in range(new, old + 1):
                    for word in range(n_words):
                        sets[k + 1, word] = sets[k, word]
                    sets[k + 1, order[k] // 64] |= np.uint64(1) << np.uint64(order[k] % 64)
                first, last = min(first, new), max(last, old)
            if last < 0 or (i + 1 < len(points) and points[i + 1, 0] == points[i, 0]):
                continue
            lowest, highest = np.inf, -np.inf
            for c in range(n_changed):
                if best[place[changed[c]]] < before[changed[c]]:
                    lowest, highest = min(lowest, best[place[changed[c]]]), max(highest, before[changed[c]])
            for k in range(first, last + 1):
                if lowest <= best[k] < highest and best[k] < best[k + 1]:
                    count = _remember(sets, k + 1, found, count, slots)
                    if count > most:
                        return found
            first, last = n_runs, -1
    return found[:count]


@compiled
def _remember(sets: np.ndarray, row: int, found: np.ndarray, count: int, slots: np.ndarray) -> int:
    """Add a set to the hash table `slots` over `found`, unless it is there. Returns the new count."""
    mixed = np.uint64(0)
    for word in range(sets.shape[1]):
        mixed = (mixed ^ sets[row, word]) * np.uint64(0x9E3779B97F4A7C15)
        mixed ^= mixed >> np.uint64(32)
    slot = np.int64(mixed & np.uint64(len(slots) - 1))
    while slots[slot] >= 0:
        word = 0
        while word < sets.shape[1] and found[slots[slot], word] == sets[row, word]:
            word += 1
        if word == sets.shape[1]:
            return count
        slot = (slot + 1) % len(slots)
    slots[slot] = count
    found[count] = sets[row]
    return count + 1


@compiled
def diagonal_patterns(ranks: np.ndarray, run: np.ndarray, n_runs: int, starts: np.ndarray) -> np.ndarray:
    """The patterns met along the diagonal through each start, where the runs join one by one."""
    found, count = np.zeros((len(starts) * n_runs, (n_runs + 63) // 64), dtype=np.uint64), 0
    never = np.iinfo(np.int64).max
    for start in starts:
        joins = np.full(n_runs, never)
        for i in range(len(ranks)):
            behind = ranks[i, 0] - start[0]
            for axis in range(1, len(start)):
                behind = max(behind, ranks[i, axis] - start[axis])
            joins[run[i]] = min(joins[run[i]], behind)
        members, order = np.zeros(found.shape[1], dtype=np.uint64), np.argsort(joins)
        for k in range(n_runs):
            r = order[k]
            members[r // 64] |= np.uint64(1) << np.uint64(r % 64)
            if joins[r] < (joins[order[k + 1]] if k + 1 < n_runs else never):
                found[count] = members
                count += 1
    return found[:count]
