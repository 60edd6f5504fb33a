"""Robust tabu search for the symmetric QAP, compiled."""

import numpy as np

from expkit._core.jit import compiled


@compiled
def price_swaps(flow: np.ndarray, apart: np.ndarray, change: np.ndarray, r: int) -> None:
    """Compute afresh how the cost changes if facility r trades places with each other one."""
    for s in range(len(flow)):
        total = 2 * flow[r, s] * apart[r, s]  # Cancels the terms k = r and k = s below.
        for k in range(len(flow)):
            total += (flow[r, k] - flow[s, k]) * (apart[s, k] - apart[r, k])
        change[r, s] = change[s, r] = 2 * total


@compiled
def robust_tabu_search(flow: np.ndarray, distances: np.ndarray, start: np.ndarray, tenures: np.ndarray) -> np.ndarray:
    """The best assignment seen in one step per row of `tenures`.

    A step makes the best swap that is not tabu. It is tabu if both facilities return to places that
    they left within their tenure. It is taken regardless if it beats the best so far, or if it sends
    a facility to a place that it has not held for a long time.
    """
    n = len(start)
    at, best_at = start.copy(), start.copy()
    apart = np.ascontiguousarray(distances[at][:, at])  # The distances between facilities, not places.
    change = np.zeros((n, n), dtype=np.int64)
    for i in range(n):
        price_swaps(flow, apart, change, i)
    tabu_until = np.zeros((n, n), dtype=np.int64)
    long_time = 5 * n * n
    cost = best_cost = 0  # Relative to the start.
    for step in range(1, len(tenures) + 1):
        r, s, least, is_forced = -1, -1, np.iinfo(np.int64).max, False
        for i in range(n):
            for j in range(i + 1, n):
                if change[i, j] >= least and step <= long_time:
                    continue
                free_since = min(tabu_until[i, at[j]], tabu_until[j, at[i]])
                forced = cost + change[i, j] < best_cost or free_since < step - long_time
                is_allowed = forced or (free_since < step and not is_forced)
                if is_allowed and (change[i, j] < least or forced != is_forced):
                    r, s, least, is_forced = i, j, change[i, j], forced
        if r < 0:
            continue
        cost += least
        tabu_until[r, at[r]] = step + tenures[step - 1, 0]
        tabu_until[s, at[s]] = step + tenures[step - 1, 1]
        at[r], at[s] = at[s], at[r]
        if cost < best_cost:
            best_cost, best_at = cost, at.copy()
        for k in range(n):
            apart[r, k], apart[s, k] = apart[s, k], apart[r, k]
        for k in range(n):
            apart[k, r], apart[k, s] = apart[k, s], apart[k, r]
        flows, nearer = flow[r] - flow[s], apart[s] - apart[r]
        for i in range(n):
            for j in range(n):
                change[i, j] += 2 * (flows[i] - flows[j]) * (nearer[i] - nearer[j])
        price_swaps(flow, apart, change, r)
        price_swaps(flow, apart, change, s)
    return best_at
