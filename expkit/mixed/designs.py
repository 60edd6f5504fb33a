"""The design of a table of runs: its factors, which of the four designs it is, and the formula that it calls for."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from math import prod

import numpy as np
import pandas as pd
from scipy import special

from expkit._core import groups, tables
from expkit._core.columns import ColumnRoles, Role, choose_measure
from expkit._core.errors import InputError
from expkit._core.outcomes import judged
from expkit._core.text import listing
from expkit.mixed.formula import Variable

# Beyond so many interactions with the instance, or levels of them on one or on all, a fit is slow.
_MOST_INTERACTIONS, _MOST_ON_ONE, _MOST_IN_ALL = 15, 200, 10_000
_MOST_LEVELS, _MOST_NUMERIC_LEVELS, _MOST_FOUND = 30, 10, 8
_CLASS_NAME = re.compile(
    r"(instance|graph|problem)?[ _.]?(class|type|family|category|size|n|dim|dimension|density|weights|vertices|nodes)",
    re.I,
)


@dataclass(frozen=True)
class InstanceDesign:
    value: str
    # The columns that together name an instance.
    instance: list[str]
    algorithm_factors: list[str]
    instance_factors: list[str]
    nested: list[str]
    # The factors that hold numbers, and how many levels each factor has.
    numeric: set[str]
    levels: dict[str, int]
    classes: int
    # The least and the most instances in a class, and runs in a cell.
    instances: tuple[int, int]
    runs: tuple[int, int]
    # The factors with one value, which are left out, and the columns that were taken as classes unasked.
    constant: list[str]
    guessed_classes: list[str]
    # What varies among the runs that count as replicates: the algorithm, or else columns that may be settings.
    pools_algorithms: bool
    pooled_settings: list[str]
    # The algorithm factors that may be classes after all. Each with the ratio of the instance's variance to that of
    # its interaction which would refute this.
    unproven: dict[str, float]

    @property
    def notation(self) -> str:
        q, r = (str(low) if low == high else f"{low}-{high}" for low, high in (self.instances, self.runs))
        return f"<{len(self.algorithm_factors) or '-'}, {q}({len(self.instance_factors) or '-'}), {r}>"

    def affordable(self, order: int) -> int:
        """The highest order, up to this one, at which all algorithm factors can interact with the instance."""
        widths = [self.levels[name] for name in self.algorithm_factors]
        most = min(_MOST_ON_ONE, _MOST_IN_ALL / (self.classes * self.instances[1]))
        for size in range(order, 1, -1):
            terms = [prod(each) for part in range(1, size + 1) for each in combinations(widths, part)]
            if len(terms) <= _MOST_INTERACTIONS and sum(terms) <= most:
                return size
        return 1

    def formula(self, order: int, random_order: int) -> str:
        factors = self.algorithm_factors + self.instance_factors
        names = [str(Variable(name, "factor" if name in self.numeric else None)) for name in factors]
        fixed = " + ".join(names) or "1"
        if len(names) > 1 and order > 1:
            fixed = " * ".join(names) if order >= len(names) else f"({fixed})^{order}"
        within = [[], *([name] for name in self.nested)]
        for size in range(1, random_order + 1):
            # With one run a cell, the interaction with all algorithm factors is the residual.
            if size < len(self.algorithm_factors) or self.runs[1] > 1 or self.nested:
                within += map(list, combinations(self.algorithm_factors, size))
        random = (":".join(str(Variable(name)) for name in self.instance + names) for names in within)
        return f"{Variable(self.value)} ~ {fixed}" + "".join(f" + (1 | {term})" for term in random)

    def possible_classes(self, variances: pd.Series) -> list[str]:
        """If the levels of a factor have instances of their own, those that share a name have little in common."""
        instance = ":".join(self.instance)
        shared = variances.get(instance, 0.0)
        error = variances.iloc[-1] if self.runs[1] == 1 else 0.0
        return [
            name
            for name, ratio in self.unproven.items()
            if ratio == np.inf or shared < ratio * variances.get(f"{instance}:{name}", error)
        ]


def design_of(
    runs: pd.DataFrame,
    value: str | None,
    factors: str | Sequence[str] | None,
    *,
    instance: str | Sequence[str],
    classes: str | Sequence[str] | None,
    nested: str | Sequence[str],
) -> InstanceDesign:
    """From the arguments of `analyze`."""
    runs = _checked_table(runs, instance)
    instance, nested = _columns(runs, "instance", instance), _columns(runs, "nested", nested)
    factors = None if factors is None else _columns(runs, "factors", factors)
    classes = None if classes is None else _columns(runs, "classes", classes)
    if not instance:
        raise InputError("instance= takes the column that names the instances.")
    if value is None:
        spare = runs.drop(columns=[*(factors or found_factors(runs, None, instance)), *(classes or ()), *nested])
        value = choose_measure(spare.assign(instance=groups.partition(runs, instance)), None)
    if len(named := _columns(runs, "value", value)) != 1:
        raise InputError(f"value= is the one column to analyse, not {value!r}. The factors come after it.")
    value = named[0]
    if factors is None:
        factors = found_factors(runs, value, instance)
    factors = list(dict.fromkeys([*factors, *(classes or ())]))
    if pd.api.types.is_numeric_dtype(runs[value]) and runs[value].hasnans:  # A failed run is part of the design.
        runs = runs[~judged(runs, value, factors, False).not_run]
    runs = runs.dropna(subset=[*instance, *factors, *nested])
    if runs.empty:
        raise InputError(f"No row has all of {listing([value, *instance, *factors, *nested])}.")
    return _design(runs, value, factors, instance=instance, classes=classes, nested=nested)


def possible_factors(runs: pd.DataFrame, roles: ColumnRoles | None = None) -> dict[str, np.ndarray]:
    """The columns with few values, as partitions."""
    roles = roles or ColumnRoles(runs)
    found = {}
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
    unit, algorithm = groups.partition(runs, instance), _algorithms(runs)
    roles = ColumnRoles(runs, instance)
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
        settings = {name: codes for name, codes in own.items() if not groups.is_within(algorithm, codes)}
        own = {"algorithm": algorithm} | settings
    return [*list(own)[:_MOST_FOUND], *list(theirs)[:_MOST_FOUND]]


def found_classes(runs: pd.DataFrame, value: str, factors: Sequence[str], label: np.ndarray) -> list[str]:
    """The columns that are named like classes, and across which the instances' labels repeat. Factors or not."""
    algorithm = _algorithms(runs)
    roles = ColumnRoles(runs.assign(instance=label))
    found = []
    for name in (name for name in runs if name != value and _CLASS_NAME.fullmatch(name)):
        if name in factors or (roles[name] is Role.SETTING and not runs[name].hasnans):
            codes = groups.partition(runs, [name])
            if not groups.is_within(label, codes) and not groups.is_within(algorithm, codes):
                found.append(name)
    return found


def _design(
    runs: pd.DataFrame,
    value: str,
    factors: list[str],
    *,
    instance: list[str],
    classes: list[str] | None,
    nested: list[str],
) -> InstanceDesign:
    codes = {name: own for name in factors if (own := groups.partition(runs, [name])).any()}
    label = groups.partition(runs, instance)
    guessed = found_classes(runs, value, list(codes), label) if classes is None else []
    repeating = [name for name in classes or guessed if not groups.is_within(label, groups.partition(runs, [name]))]
    unit = groups.partition(runs, [*repeating, *instance])
    if (units := groups.count_of(unit)) < 2:
        raise InputError("A mixed model takes two or more instances, and there is one. ek.compare.analyze takes that.")
    of_instances = [name for name in codes if groups.is_within(unit, codes[name])]
    of_algorithms = [name for name in codes if name not in of_instances]
    kind = groups.crossed([codes[name] for name in of_instances], len(runs))
    cell = groups.crossed([unit, *(codes[name] for name in of_algorithms)], len(runs))
    in_class, in_cell = np.bincount(kind[groups.members(unit)]), np.bincount(cell)
    has_holes = len(in_cell) < units * groups.count_of(groups.partition(runs, of_algorithms))
    algorithm = _algorithms(runs)
    pools_algorithms = not groups.is_within(cell, algorithm)
    # Beside several algorithms, a column that does not describe them is always in doubt.
    unproven = {
        name: np.inf if algorithm.any() else _chance_ratio(units, groups.count_of(codes[name]))
        for name in of_algorithms
        if classes is None and not groups.is_within(algorithm, codes[name])
    }
    return InstanceDesign(
        value=value,
        instance=[*repeating, *instance],
        algorithm_factors=of_algorithms,
        instance_factors=of_instances,
        nested=nested,
        numeric={name for name in codes if tables.is_number_column(runs[name])},
        levels={name: groups.count_of(own) for name, own in codes.items()},
        classes=len(in_class),
        instances=(int(in_class.min()), int(in_class.max())),
        runs=(0 if has_holes else int(in_cell.min()), int(in_cell.max())),
        constant=[name for name in factors if name not in codes],
        guessed_classes=guessed,
        pools_algorithms=pools_algorithms,
        pooled_settings=[] if pools_algorithms else _pooled_settings(runs.drop(columns=[value, *nested]), cell, unit),
        unproven=unproven,
    )


def _checked_table(runs: pd.DataFrame, instance: str | Sequence[str]) -> pd.DataFrame:
    """With its columns' names as text."""
    if not isinstance(runs, pd.DataFrame) or runs.empty:
        raise InputError("Expected a DataFrame with a row for each run, such as ek.read_runs gives.")
    runs = runs.rename(columns=str)
    if len(twice := runs.columns[runs.columns.duplicated()]):
        raise InputError(f"The table has two columns called {twice[0]!r}. Rename one.")
    may_be_seed = instance == "instance" and "seed" in runs
    if may_be_seed and ("instance" not in runs or (runs["instance"] == tables.UNNAMED).all()):
        raise InputError("No column names the instances. If the seed does, say so with instance='seed'.")
    return runs


def _columns(runs: pd.DataFrame, option: str, names: str | Sequence[str]) -> list[str]:
    wanted = list(dict.fromkeys(map(str, names if pd.api.types.is_list_like(names) else [names])))
    if unknown := [name for name in wanted if name not in runs]:
        raise InputError(f"{option}= names {listing(unknown)}, but the columns are {listing(runs.columns, most=30)}.")
    return wanted


def _chance_ratio(instances: int, levels: int) -> float:
    """What a variance of zero is estimated at once in twenty, in units of the interaction's."""
    return float(special.fdtri(instances - 1, (levels - 1) * (instances - 1), 0.95) - 1) / levels


def _pooled_settings(runs: pd.DataFrame, cell: np.ndarray, unit: np.ndarray) -> list[str]:
    """The columns that may be settings, and yet vary among the runs that count as replicates."""
    roles = ColumnRoles(runs.assign(instance=unit))
    return [
        name
        for name, codes in possible_factors(runs, roles).items()
        if not groups.is_within(cell, codes)
        and (not tables.is_number_column(runs[name]) or runs[name].hasnans or roles[name] is Role.SETTING)
    ]


def _algorithms(runs: pd.DataFrame) -> np.ndarray:
    return groups.partition(runs, ["algorithm"] if "algorithm" in runs else [])


def _splits(earlier: dict[str, np.ndarray], codes: np.ndarray) -> bool:
    """Whether the column adds something, and no earlier one is merely a coarser form of it."""
    is_new = not groups.is_within(groups.crossed(list(earlier.values()), len(codes)), codes)
    return is_new and not any(groups.is_within(codes, each) for each in earlier.values())
