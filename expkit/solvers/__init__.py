"""Small real optimizers and instance generators, which make the sample data."""

from expkit.solvers.augmentation import Augmentation, AugmentationProblem, augment_tree, random_augmentation
from expkit.solvers.colouring import GraphColouring, colour_graph, random_graph
from expkit.solvers.continuous import evolution_strategy, one_plus_one_es, random_search, rosenbrock, sphere
from expkit.solvers.generators import (
    Circles,
    GeneralisedAssignment,
    Jobs,
    Knapsack,
    PlanarNetwork,
    random_assignment,
    random_circles,
    random_jobs,
    random_knapsack,
    random_network,
)
from expkit.solvers.qap import BiObjectiveQAP, random_qap, weighted_tabu_search
from expkit.solvers.sat import SatRun, dpll, random_3sat, walksat
from expkit.solvers.tsp import (
    AntTour,
    SymmetricTSP,
    Tour,
    ant_colony_system,
    lognormal_tsp,
    optimal_tour,
    random_tsp,
    tsp_trace,
    weighted_tsp_search,
)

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
