"""The figures of `ek.doe`."""
