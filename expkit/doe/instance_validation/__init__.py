"""Whether generated instances are what they were meant to be."""
