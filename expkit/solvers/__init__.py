"""Small real optimizers and instance generators, which make the sample data."""

from expkit.solvers.qap import BiObjectiveQAP, random_qap, weighted_tabu_search

__all__ = ["BiObjectiveQAP", "random_qap", "weighted_tabu_search"]
