"""Kriging models and regression trees."""
