"""Simulate the level of every default test and the coverage of every interval.

`python tests/benchmarks/levels [--samples N] [ANALYSIS ...]` prints the tables of docs/levels.md. Each module beside
this one lists its `TESTS` and `INTERVALS` by name. A test is a function of a generator and a condition of
`uneven.CONDITIONS`, which draws one experiment and says whether its true null was rejected at level 0.05. An interval
says whether its 95% interval covered the truth. Either returns None for a condition that does not apply to it.
"""

import argparse
import importlib
import sys
from pathlib import Path

import numpy as np

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parents[2]))

from tests.support.uneven import CONDITIONS  # noqa: E402

ANALYSES = sorted(path.stem for path in HERE.glob("[!_]*.py"))


def share(name, case, condition, samples):
    rng = np.random.default_rng(list(f"{name} {condition}".encode()))
    if (first := case(rng, condition)) is None:
        return None
    return np.mean([first, *(case(rng, condition) for _ in range(samples - 1))])


def is_off(found, kind, samples):
    """Whether a share misses its bound by more than two standard errors of the simulation."""
    bound, errors = (0.075, found) if kind == "TESTS" else (0.08, 1 - found)
    return errors > bound + 2 * np.sqrt(bound * (1 - bound) / samples)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("analyses", nargs="*", default=ANALYSES)
    parser.add_argument("--samples", type=int, default=400)
    asked = parser.parse_args()
    misses = 0
    for kind, title in (("TESTS", "true nulls rejected, %"), ("INTERVALS", "truth covered, %")):
        print(f"\n| {title} | {' | '.join(CONDITIONS)} |\n|---{'|--:' * len(CONDITIONS)}|")
        for analysis in asked.analyses:
            for name, case in getattr(importlib.import_module(analysis), kind, {}).items():
                cells = []
                for condition in CONDITIONS:
                    found = share(name, case, condition, asked.samples)
                    is_miss = found is not None and is_off(found, kind, asked.samples)
                    misses += is_miss
                    cells.append("" if found is None else ("**{:.1f}**" if is_miss else "{:.1f}").format(100 * found))
                print(f"| {analysis}: {name} | {' | '.join(cells)} |", flush=True)
    return int(misses > 0)


if __name__ == "__main__":
    sys.exit(main())
