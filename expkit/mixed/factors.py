"""Which columns of a table of runs are factors, as opposed to results."""

import re
from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd
from scipy import special

from expkit import tables
from expkit._core import groups

_MOST_LEVELS, _MOST_NUMERIC_LEVELS, _MOST_FOUND = 30, 10, 8
_CLASS_NAME = re.compile(
    r"(instance|graph|problem)?[ _.]?(class|type|family|category|size|n|dim|dimension|density|weights|vertices|nodes)",
    re.I,
)
_NO_FACTORS = (*tables.KEYS, *tables.RESERVED, "reference", "stopped_early")


def possible_factors(runs: pd.DataFrame) -> dict[str, np.ndarray]:
    """The columns with few values, as partitions."""
    found = {}
    for name in runs.columns.difference(_NO_FACTORS, sort=False):
        most = _MOST_NUMERIC_LEVELS if tables.is_number_column(runs[name]) else _MOST_LEVELS
        start = runs[name].head(100)
        if name.startswith(tables.DIRECTION_PREFIX) or not all(isinstance(each, Hashable) for each in start):
            continue
        if start.nunique() <= most and 1 < groups.count_of(codes := groups.partition(runs, [name])) <= most:
            found[name] = codes
    return found


def found_factors(runs: pd.DataFrame, value: str | None, instance: Sequence[str] = ("instance",)) -> list[str]:
    """The components of the algorithms, or else the algorithm itself; then the classes of the instances.

    A column counts if it has few values, and splits what the earlier ones leave together without making each instance a
    class of its own. Results are told from settings by not being the same for each algorithm or each instance.
    """
    unit, algorithm = groups.partition(runs, instance), algorithms(runs)
    own: dict[str, np.ndarray] = {}
    theirs: dict[str, np.ndarray] = {}
    for name, codes in possible_factors(runs).items():
        if name in (*instance, value) or runs[name].hasnans:
            continue
        if groups.is_within(unit, codes):
            joint = groups.crossed([*theirs.values(), codes], len(runs))
            if _splits(theirs, codes) and 2 * groups.count_of(joint) <= groups.count_of(unit):
                theirs[name] = codes
        elif _splits(own, codes) and (groups.is_within(algorithm, codes) or _is_set(codes, unit, runs[name])):
            own[name] = codes
    components = groups.crossed(list(own.values()), len(runs))
    if not groups.is_within(components, algorithm) or len(own) > _MOST_FOUND:
        own = {"algorithm": algorithm} | {
            name: codes for name, codes in own.items() if not groups.is_within(algorithm, codes)
        }
    return [*list(own)[:_MOST_FOUND], *list(theirs)[:_MOST_FOUND]]


def found_classes(runs: pd.DataFrame, value: str, factors: Sequence[str], label: np.ndarray) -> list[str]:
    """The columns that are named like classes, and across which the instances' labels repeat. Factors or not."""
    found, algorithm = [], algorithms(runs)
    named = [name for name in runs if name != value and _CLASS_NAME.fullmatch(name)]
    for name in (name for name in named if name in factors or name in possible_factors(runs[[name]])):
        codes = groups.partition(runs, [name])
        is_varying = not groups.is_within(label, codes) and not groups.is_within(algorithm, codes)
        if is_varying and (name in factors or (not runs[name].hasnans and _is_set(codes, label, runs[name]))):
            found.append(name)
    return found


def pooled_settings(runs: pd.DataFrame, cell: np.ndarray, unit: np.ndarray) -> list[str]:
    """The columns that may be settings, and yet vary among the runs that count as replicates."""
    return [
        name
        for name, codes in possible_factors(runs).items()
        if not groups.is_within(cell, codes)
        and (not tables.is_number_column(runs[name]) or runs[name].hasnans or _is_set(codes, unit, runs[name]))
    ]


def algorithms(runs: pd.DataFrame) -> np.ndarray:
    return groups.partition(runs, ["algorithm"] * ("algorithm" in runs))


def _splits(earlier: dict[str, np.ndarray], codes: np.ndarray) -> bool:
    """Whether the column adds something, and no earlier one is merely a coarser form of it."""
    is_new = not groups.is_within(groups.crossed(list(earlier.values()), len(codes)), codes)
    return is_new and not any(groups.is_within(codes, each) for each in earlier.values())


def _is_set(codes: np.ndarray, unit: np.ndarray, column: pd.Series) -> bool:
    """Whether the experimenter chose the column's values: nearly all instances have each about equally often."""
    counts = np.bincount(
        unit * groups.count_of(codes) + codes, minlength=groups.count_of(unit) * groups.count_of(codes)
    )
    counts = counts.reshape(groups.count_of(unit), -1)
    if pd.api.types.is_numeric_dtype(column):
        # It could be a result, so the counts must be equal, or where runs were lost far more even than by chance.
        even = counts.mean(axis=1, keepdims=True)
        chance = special.chdtr(counts.size - len(counts), ((counts - even) ** 2 / even).sum())
        return bool(np.mean(counts.min(axis=1) == counts.max(axis=1)) >= 0.8 or chance < 1e-3)
    return bool(np.mean(counts > 0) >= 0.8 and counts.sum(axis=0).max() <= 1.5 * counts.sum(axis=0).min())
