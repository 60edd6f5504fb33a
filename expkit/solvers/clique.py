"""A large clique, whose size bounds the colours of a graph from below."""

import numpy as np


def greedy_clique(graph: np.ndarray) -> list[int]:
    """The largest of the cliques grown from each vertex, always by the candidate joined to most other candidates."""
    best: list[int] = []
    for start in range(len(graph)):
        clique, candidates = [start], np.flatnonzero(graph[start])
        while len(candidates) and len(clique) + len(candidates) > len(best):
            vertex = int(candidates[graph[candidates][:, candidates].sum(axis=1).argmax()])
            clique.append(vertex)
            candidates = candidates[graph[vertex, candidates]]
        best = max(best, clique, key=len)
    return best
