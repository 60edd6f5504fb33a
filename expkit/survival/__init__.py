"""Runtimes with timeouts: survival curves, scores, models, races, portfolios and restarts."""
