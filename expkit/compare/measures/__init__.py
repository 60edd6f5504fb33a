"""Measures of performance: success, effort, the best of n runs, and scaling."""
