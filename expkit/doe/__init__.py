"""Design of experiments: plans, response surfaces, and sequential search."""

from expkit.doe.factors import Factor

__all__ = ["Factor"]
