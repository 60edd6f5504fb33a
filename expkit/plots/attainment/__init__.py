"""The figures of `ek.attainment`."""
