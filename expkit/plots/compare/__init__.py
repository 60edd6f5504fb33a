"""The figures of `ek.compare`."""
