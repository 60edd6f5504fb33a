"""Designs: their factors, their makers, their aliases and power, and their files."""
