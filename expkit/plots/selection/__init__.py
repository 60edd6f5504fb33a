"""The figures of `ek.selection`."""
