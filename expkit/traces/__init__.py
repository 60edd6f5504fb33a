"""Traces of runs: their steps, their budgets, and their conversion to runs or fronts."""
