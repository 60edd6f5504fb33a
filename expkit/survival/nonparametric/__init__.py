"""Kaplan-Meier curves and the log-rank test."""
