"""2-opt local search, compiled."""

import numpy as np

from expkit._core.jit import compiled


@compiled
def two_opt(distances: np.ndarray, start: np.ndarray) -> np.ndarray:
    """Reverse stretches of the tour, as they are found, until none shortens it."""
    tour, n, has_improved = start.copy(), len(start), True
    while has_improved:
        has_improved = False
        for i in range(n - 2):
            for j in range(i + 2, n):
                a, b, c, d = tour[i], tour[i + 1], tour[j], tour[j + 1 if j + 1 < n else 0]
                if distances[a, c] + distances[b, d] < distances[a, b] + distances[c, d]:
                    for k in range((j - i) // 2):
                        tour[i + 1 + k], tour[j - k] = tour[j - k], tour[i + 1 + k]
                    has_improved = True
    return tour
