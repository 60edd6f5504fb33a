"""Small real optimizers and instance generators, which make the sample data."""

from expkit.solvers.augmentation import AugmentationProblem, augment_tree, random_augmentation
from expkit.solvers.colouring import GraphColouring, colour_graph
from expkit.solvers.continuous import evolution_strategy, random_search, rosenbrock, sphere
from expkit.solvers.graphs import random_graph
from expkit.solvers.one_fifth import one_plus_one_es
from expkit.solvers.qap import BiObjectiveQAP, random_qap, weighted_tabu_search
from expkit.solvers.sat import SatRun, dpll, random_3sat, walksat
from expkit.solvers.tsp import random_tsp, tsp_trace, weighted_tsp_search

__all__ = [
    "AugmentationProblem",
    "BiObjectiveQAP",
    "GraphColouring",
    "SatRun",
    "augment_tree",
    "colour_graph",
    "dpll",
    "evolution_strategy",
    "one_plus_one_es",
    "random_3sat",
    "random_augmentation",
    "random_graph",
    "random_qap",
    "random_search",
    "random_tsp",
    "rosenbrock",
    "sphere",
    "tsp_trace",
    "walksat",
    "weighted_tabu_search",
    "weighted_tsp_search",
]
