"""Empirical attainment functions: how often an algorithm's runs reach each goal in objective space."""

from expkit.attainment.difference import Difference
from expkit.attainment.function import EAF, eaf
from expkit.attainment.goals import GoalAttainment, Slice

__all__ = ["EAF", "Difference", "GoalAttainment", "Slice", "eaf"]
