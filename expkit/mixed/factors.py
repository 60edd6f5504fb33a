"""Which of a table's factors and features enter a mixed model."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from expkit._core import groups, tables
from expkit._core.columns import ColumnRoles, Role

_MOST_LEVELS, _MOST_NUMERIC_LEVELS, _MOST_FOUND = 30, 10, 8
_CLASS_NAME = re.compile(
    r"(instance|graph|problem)?[ _.]?(class|type|family|category|size|n|dim|dimension|density|weights|vertices|nodes)",
    re.I,
)


def possible_factors(runs: pd.DataFrame, roles: ColumnRoles | None = None) -> dict[str, np.ndarray]:
    """The columns with few values, as partitions."""
    found, roles = {}, roles or ColumnRoles(runs)
    for name in runs:
        most = _MOST_NUMERIC_LEVELS if tables.is_number_column(runs[name]) else _MOST_LEVELS
        start = runs[name].head(100).astype(str)
        if name in tables.CLOCKS or start.nunique() > most or roles[name] is Role.BOOKKEEPING:
            continue
        if 1 < groups.count_of(codes := groups.partition(runs, [name])) <= most:
            found[name] = codes
    return found


def found_factors(runs: pd.DataFrame, value: str | None, instance: Sequence[str] = ("instance",)) -> list[str]:
    """The components of the algorithms, or else the algorithm itself; then the classes of the instances.

    A column counts if it has few values, and splits what the earlier ones leave together without making each instance a
    class of its own.
    """
    unit, algorithm, roles = groups.partition(runs, instance), algorithms(runs), ColumnRoles(runs, instance)
    own: dict[str, np.ndarray] = {}
    theirs: dict[str, np.ndarray] = {}
    for name, codes in possible_factors(runs, roles).items():
        if name == value or runs[name].hasnans:
            continue
        if roles[name] is Role.FEATURE:
            joint = groups.crossed([*theirs.values(), codes], len(runs))
            if _splits(theirs, codes) and 2 * groups.count_of(joint) <= groups.count_of(unit):
                theirs[name] = codes
        elif roles[name] in (Role.PARAMETER, Role.SETTING) and _splits(own, codes):
            own[name] = codes
    components = groups.crossed(list(own.values()), len(runs))
    if not groups.is_within(components, algorithm) or len(own) > _MOST_FOUND:
        own = {"algorithm": algorithm} | {
            name: codes for name, codes in own.items() if not groups.is_within(algorithm, codes)
        }
    return [*list(own)[:_MOST_FOUND], *list(theirs)[:_MOST_FOUND]]


def found_classes(runs: pd.DataFrame, value: str, factors: Sequence[str], label: np.ndarray) -> list[str]:
    """The columns that are named like classes, and across which the instances' labels repeat. Factors or not."""
    found, algorithm, roles = [], algorithms(runs), ColumnRoles(runs.assign(instance=label))
    for name in (name for name in runs if name != value and _CLASS_NAME.fullmatch(name)):
        if name in factors or (roles[name] is Role.SETTING and not runs[name].hasnans):
            codes = groups.partition(runs, [name])
            if not groups.is_within(label, codes) and not groups.is_within(algorithm, codes):
                found.append(name)
    return found


def pooled_settings(runs: pd.DataFrame, cell: np.ndarray, unit: np.ndarray) -> list[str]:
    """The columns that may be settings, and yet vary among the runs that count as replicates."""
    roles = ColumnRoles(runs.assign(instance=unit))
    return [
        name
        for name, codes in possible_factors(runs, roles).items()
        if not groups.is_within(cell, codes)
        and (not tables.is_number_column(runs[name]) or runs[name].hasnans or roles[name] is Role.SETTING)
    ]


def algorithms(runs: pd.DataFrame) -> np.ndarray:
    return groups.partition(runs, ["algorithm"] if "algorithm" in runs else [])


def _splits(earlier: dict[str, np.ndarray], codes: np.ndarray) -> bool:
    """Whether the column adds something, and no earlier one is merely a coarser form of it."""
    is_new = not groups.is_within(groups.crossed(list(earlier.values()), len(codes)), codes)
    return is_new and not any(groups.is_within(codes, each) for each in earlier.values())
