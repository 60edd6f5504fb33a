"""Portfolios, time allocation and restarts."""
