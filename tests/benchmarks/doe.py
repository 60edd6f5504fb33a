"""Fractions of minimum aberration against pydoe's search: `python tests/benchmarks/doe.py`."""

import time

import pandas as pd
import pydoe
from run import ROOT, row, seconds

import expkit as ek
from expkit.doe.designs import factorial

# The whole search is far longer, so its start gives a lower bound.
ATTEMPTS = 1000


def fraction(size, runs):
    """From nothing: the catalogue is read again each time."""
    factorial.best_columns.cache_clear()
    factorial._catalogue.cache_clear()
    design = ek.doe.fractional_factorial({f"x{i}": (0, 1) for i in range(size)}, runs)
    return design.to_frame(), design.resolution


if __name__ == "__main__":
    catalogue = pd.read_csv(ROOT / "tests" / "reference" / "doe" / "min_aberration.csv")
    sizes = list(zip(catalogue["factors"], catalogue["runs"], strict=True))
    slowest = max(seconds(*(lambda size=size: fraction(*size) for size in sizes), repeats=3))
    start = time.perf_counter()
    pydoe.fracfact_opt(9, 3, max_attempts=ATTEMPTS)
    peer = time.perf_counter() - start
    measured = f"over {peer / slowest:,.0f} times ({1000 * slowest:.1f} ms; {peer:.1f} s for {ATTEMPTS:,} candidates)"
    row(f"Slowest of {len(sizes)} catalogued fractions, against `pydoe.fracfact_opt` on 2^(9-3)", measured, "100 times")
