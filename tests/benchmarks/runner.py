"""The runner's overhead and its use of two cores: `python tests/benchmarks/runner.py [NAME ...]`."""

import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from run import row, seconds

import expkit as ek


def overhead(folder):
    configurations = {f"size {size}": {"size": size} for size in range(10)}
    start = time.perf_counter()
    runs = ek.experiment.run(lambda c, i, s: s, configurations, range(100), 100, out=folder / "log", progress=False)
    taken = time.perf_counter() - start
    assert len(runs) == 100_000 and runs["cost"].equals(runs["seed"])
    row("100,000 trivial runs, with the default workers and a log", f"{taken / 100:.2f} ms a run", "under 2 ms")
    row("Reading that log", f"{seconds(partial(ek.read_runs, folder / 'log'), repeats=1)[0]:.1f} s")


def throughput(folder):
    def busy(configuration, instance, seed):
        for _ in range(400_000):
            seed = seed * 48271 % 2147483647
        return seed

    run = partial(ek.experiment.run, busy, {"busy": {}}, runs=40, progress=False)
    here, one, two = seconds(*(partial(run, workers=workers) for workers in (0, 1, 2)), repeats=2)
    measured = f"{one / two:.2f} times the throughput of one worker, {here / two:.2f} times that of a plain loop"
    row(f"Two workers, on 40 runs of {here / 40:.2f} s that keep a core busy", measured, "1.7")


if __name__ == "__main__":
    for name in sys.argv[1:] or ("overhead", "throughput"):
        with tempfile.TemporaryDirectory() as scratch:
            {"overhead": overhead, "throughput": throughput}[name](Path(scratch))
