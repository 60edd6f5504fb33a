"""Kaplan-Meier curves, the log-rank test and Beran's estimator."""
