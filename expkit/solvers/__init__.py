"""Small real optimizers and instance generators, which make the sample data."""

from expkit.solvers.colouring import GraphColouring, colour_graph
from expkit.solvers.graphs import random_graph
from expkit.solvers.qap import BiObjectiveQAP, random_qap, weighted_tabu_search
from expkit.solvers.tsp import random_tsp, tsp_trace, weighted_tsp_search

__all__ = [
    "BiObjectiveQAP",
    "GraphColouring",
    "colour_graph",
    "random_graph",
    "random_qap",
    "random_tsp",
    "tsp_trace",
    "weighted_tabu_search",
    "weighted_tsp_search",
]
