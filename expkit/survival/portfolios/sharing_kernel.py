"""The hot loop of portfolios: the product of the members' survival curves, instance by instance."""

import numpy as np

from expkit._core.jit import compiled


@compiled
def successes(
    starts: np.ndarray,
    times: np.ndarray,
    factors: np.ndarray,
    known: np.ndarray,
    weight: np.ndarray,
    shares: np.ndarray,
    horizons: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
    """Up to each instance's horizon: unsorted moments of success, their masses, its rest, and where the data end."""
    members = len(shares)
    active = np.flatnonzero(shares)
    moments, masses = np.empty(len(times)), np.empty(len(times))
    place, due = np.empty(len(active), np.int64), np.empty(len(active))
    found, rest, known_until = 0, np.zeros(len(weight)), np.inf
    for instance in range(len(weight)):
        unsolved, end = weight[instance], np.inf
        for slot in range(len(active)):
            member = active[slot]
            cell = instance * members + member
            place[slot] = starts[cell]
            due[slot] = times[starts[cell]] / shares[member] if starts[cell] < starts[cell + 1] else np.inf
            end = min(end, known[instance, member] / shares[member])
        while unsolved > 0:
            slot = 0
            for other in range(1, len(active)):
                if due[other] < due[slot]:
                    slot = other
            if due[slot] == np.inf or due[slot] > min(end, horizons[instance]):
                break
            member, step = active[slot], place[slot]
            moments[found], masses[found] = due[slot], unsolved * (1 - factors[step])
            found += 1
            unsolved *= factors[step]
            place[slot] += 1
            more = step + 1 < starts[instance * members + member + 1]
            due[slot] = times[step + 1] / shares[member] if more else np.inf
        if unsolved > 0:
            rest[instance] = unsolved
            known_until = min(known_until, end)
    return moments[:found], masses[:found], rest, known_until
