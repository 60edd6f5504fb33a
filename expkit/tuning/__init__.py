"""Tuning: races, model-based search, and the relevance of parameters."""
