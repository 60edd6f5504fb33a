"""Procedures that choose their next runs from the results so far."""
