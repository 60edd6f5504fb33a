"""Races as competing risks."""
