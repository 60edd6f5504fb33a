"""The largest differences between two groups of runs, under their own labels and under others."""

import math
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import combinations, islice

import numpy as np
from tqdm import tqdm

from expkit._core.text import count
from expkit.attainment import patterns
from expkit.attainment.run_arrays import Runs

_BLOCK = 1024
_ANCHORS_PER_TASK, _PATTERNS_PER_TASK = 50, 50_000

# Takes a block of labellings, and the two arrays of extremes to update.
Task = Callable[[np.ndarray, np.ndarray, np.ndarray], None]


@dataclass(frozen=True, eq=False)
class Relabelled:
    """Leads in whole units of 1 / `scale`: a row for each group, and a column per labelling, the true one first."""

    leads: np.ndarray
    scale: int
    is_enumerated: bool
    # What stood in for all goals, if anything did.
    subset: str | None


def relabel(first: Runs, second: Runs, order: int, permutations: int, rng: np.random.Generator) -> Relabelled:
    n, m = len(first), len(second)
    scale = math.lcm(n, m)
    # No sum exceeds the scale, and narrower integers fit more labellings into one instruction.
    kind = next(kind for kind in (np.int8, np.int16, np.int32, np.int64) if scale <= np.iinfo(kind).max)
    weights = np.repeat(np.array([scale // n, -scale // m], dtype=kind), [n, m])
    tasks, subset = _tasks(first.pooled_with(second), order, rng)
    is_enumerated = math.comb(n + m, n) <= permutations
    total = math.comb(n + m, n) if is_enumerated else permutations + 1
    blocks = _every_labelling(weights, n) if is_enumerated else _random_labellings(weights, total, rng)
    leads = np.zeros((2, total), dtype=kind)

    def perform(job: tuple[int, np.ndarray, Task]) -> tuple[int, np.ndarray]:
        start, block, task = job
        high, low = np.zeros((2, block.shape[1]), dtype=kind)
        task(block, high, low)
        return start, np.stack([high, -low])

    # Labellings are drawn here, in one order, so the result does not depend on the number of workers.
    numbered, workers = zip(range(0, total, _BLOCK), blocks, strict=True), worker_count()
    steps = math.ceil(total / _BLOCK) * len(tasks)
    bar = tqdm(total=steps, desc="Relabelling runs", delay=2, leave=False, bar_format="{l_bar}{bar}| {remaining} left")
    with ThreadPoolExecutor(workers) as pool, bar:
        while batch := list(islice(numbered, 2 * workers)):
            for start, found in pool.map(perform, [(*each, task) for each in batch for task in tasks]):
                part = leads[:, start : start + found.shape[1]]
                np.maximum(part, found, out=part)
                bar.update()
    return Relabelled(leads, scale, is_enumerated, subset)


def worker_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _tasks(pooled: Runs, order: int, rng: np.random.Generator) -> tuple[list[Task], str | None]:
    from expkit.attainment.relabel_kernels import listed_extremes, swept_extremes

    if not len(pooled.points):
        return [], None
    is_plane = pooled.points.shape[1] <= 2
    sweep = partial(swept_extremes, patterns.padded(pooled.points, 2), pooled.run) if is_plane else None
    if sweep and order == 1:
        return [partial(sweep, np.ones((1, len(pooled)), dtype=bool))], None
    found, is_complete = patterns.patterns(pooled, rng)
    subset = None if is_complete else f"{count(len(found), 'goal')} with distinct sets of attaining runs"
    if order == 2:
        anchors = patterns.anchors(found, rng)
        if not is_complete or len(found) > patterns.MOST_ANCHORS:
            subset = f"{'every goal' if sweep else 'a sample of goals'} paired with {len(anchors) - 1:,} anchor goals"
        if sweep:
            bits = np.unpackbits(patterns.as_bytes(anchors, len(pooled)), axis=1, count=len(pooled), bitorder="little")
            return [partial(sweep, part) for part in _parts(bits.astype(bool), _ANCHORS_PER_TASK)], subset
        found = patterns.pairs(found, anchors, rng)
    listed = patterns.as_bytes(found, len(pooled))
    listed = listed[np.lexsort(listed.T[::-1])]
    return [partial(listed_extremes, part) for part in _parts(listed, _PATTERNS_PER_TASK)], subset


def _parts(rows: np.ndarray, size: int) -> list[np.ndarray]:
    return [rows[start : start + size] for start in range(0, len(rows), size)]


def _random_labellings(weights: np.ndarray, total: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    for start in range(0, total, _BLOCK):
        block = rng.permuted(np.tile(weights, (min(_BLOCK, total - start), 1)), axis=1)
        if start == 0:
            block[0] = weights
        yield np.ascontiguousarray(block.T)


def _every_labelling(weights: np.ndarray, n: int) -> Iterator[np.ndarray]:
    choices = combinations(range(len(weights)), n)
    while chosen := list(islice(choices, _BLOCK)):
        block = np.full((len(weights), len(chosen)), weights[-1])
        np.put_along_axis(block, np.transpose(chosen), weights[0], axis=0)
        yield block
