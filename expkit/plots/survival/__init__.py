"""The figures of `ek.survival`."""
