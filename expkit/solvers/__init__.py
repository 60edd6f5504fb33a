"""Small real optimizers and instance generators, which make the sample data."""

from expkit.solvers.ants import AntTour, ant_colony_system
from expkit.solvers.augmentation import Augmentation, AugmentationProblem, augment_tree, random_augmentation
from expkit.solvers.colouring import GraphColouring, colour_graph
from expkit.solvers.continuous import evolution_strategy, random_search, rosenbrock, sphere
from expkit.solvers.geometry import Circles, PlanarNetwork, random_circles, random_network
from expkit.solvers.graphs import random_graph
from expkit.solvers.one_fifth import one_plus_one_es
from expkit.solvers.packing import GeneralisedAssignment, Knapsack, random_assignment, random_knapsack
from expkit.solvers.qap import BiObjectiveQAP, random_qap, weighted_tabu_search
from expkit.solvers.sat import SatRun, dpll, random_3sat, walksat
from expkit.solvers.scheduling import Jobs, random_jobs
from expkit.solvers.tours import SymmetricTSP, Tour, lognormal_tsp, optimal_tour
from expkit.solvers.tsp import random_tsp, tsp_trace, weighted_tsp_search

__all__ = [
    "AntTour",
    "Augmentation",
    "AugmentationProblem",
    "BiObjectiveQAP",
    "Circles",
    "GeneralisedAssignment",
    "GraphColouring",
    "Jobs",
    "Knapsack",
    "PlanarNetwork",
    "SatRun",
    "SymmetricTSP",
    "Tour",
    "ant_colony_system",
    "augment_tree",
    "colour_graph",
    "dpll",
    "evolution_strategy",
    "lognormal_tsp",
    "one_plus_one_es",
    "optimal_tour",
    "random_3sat",
    "random_assignment",
    "random_augmentation",
    "random_circles",
    "random_graph",
    "random_jobs",
    "random_knapsack",
    "random_network",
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


def __dir__() -> list[str]:
    return list(__all__)
