"""The figures of `ek.tuning`."""
