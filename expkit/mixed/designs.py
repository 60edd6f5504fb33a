"""Which of the four designs a table of runs is, and the formula that it calls for."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import pandas as pd

from expkit import tables
from expkit.arguments import whole
from expkit.errors import InputError
from expkit.mixed import groups
from expkit.mixed.fitting import fit
from expkit.mixed.formula import Variable
from expkit.mixed.model import MixedModel
from expkit.text import count, listing

_MOST_LEVELS, _MOST_NUMERIC_LEVELS, _MOST_FOUND = 30, 10, 8
_CLASS_NAME = re.compile(
    r"(instance|graph|problem)?[ _.]?(class|type|family|category|size|n|dim|dimension|density|weights|vertices|nodes)",
    re.I,
)
_NO_FACTORS = (*tables.KEYS, *tables.RESERVED, "reference", "stopped_early")


@dataclass(frozen=True)
class Design:
    value: str
    # The columns that together name an instance.
    instance: list[str]
    algorithm_factors: list[str]
    instance_factors: list[str]
    nested: list[str]
    is_numeric: dict[str, bool]
    # The least and the most instances in a class, and runs in a cell.
    instances: tuple[int, int]
    runs: tuple[int, int]
    classes: int
    notes: list[str]

    @property
    def notation(self) -> str:
        q, r = (str(low) if low == high else f"{low}-{high}" for low, high in (self.instances, self.runs))
        return f"<{len(self.algorithm_factors) or '-'}, {q}({len(self.instance_factors) or '-'}), {r}>"

    def formula(self, order: int, random_order: int) -> str:
        names = [
            str(Variable(name, "factor" * self.is_numeric[name]))
            for name in self.algorithm_factors + self.instance_factors
        ]
        fixed = " + ".join(names) or "1"
        if len(names) > 1 < order:
            fixed = " * ".join(names) if order >= len(names) else f"({fixed})^{order}"
        within = [[], *([name] for name in self.nested)]
        for size in range(1, random_order + 1):
            # With one run a cell, the interaction with all algorithm factors is the residual.
            if size < len(self.algorithm_factors) or self.runs[1] > 1 or self.nested:
                within += map(list, combinations(self.algorithm_factors, size))
        random = (":".join(str(Variable(name)) for name in self.instance + names) for names in within)
        return f"{Variable(self.value)} ~ {fixed}" + "".join(f" + (1 | {term})" for term in random)

    def description(self) -> str:
        def amount(span: tuple[int, int], noun: str) -> str:
            return count(span[1], noun) if span[0] == span[1] else f"{span[0]:,} to {span[1]:,} {noun}s"

        own, theirs = (listing(names, quote=False) for names in (self.algorithm_factors, self.instance_factors))
        runs = amount(self.runs, "run")
        runs += {0: "", 1: f" of each level of {own}"}.get(
            len(self.algorithm_factors), f" of each combination of {own}"
        )
        where = amount(self.instances, "instance")
        where += f" from each of {self.classes:,} classes by {theirs}" if self.instance_factors else ""
        tested = ["an algorithm factor is tested against how its effect varies between instances"] * bool(
            self.algorithm_factors
        )
        tested += ["an instance factor is tested against how instances vary within a class"] * bool(
            self.instance_factors
        )
        how = ", and ".join(tested) or "the variance splits into that between instances and that between runs"
        return f"The design is {self.notation}: {runs} on each of {where}. These are a random sample, so {how}."


def analyze(
    runs: pd.DataFrame,
    value: str | None = None,
    factors: str | Sequence[str] | None = None,
    *,
    order: int = 2,
    random_order: int = 1,
    instance: str | Sequence[str] = "instance",
    classes: str | Sequence[str] | None = None,
    nested: str | Sequence[str] = (),
    reml: bool = True,
    transformation: str = "none",
    maximize: tables.Maximize = None,
    alpha: float = 0.05,
) -> MixedModel:
    """Read the design from the runs, write its formula, and fit it. The instances are a random sample.

    factors: the columns whose effects are tested, all as categories. One that is constant on each instance is an
        instance factor, any other an algorithm factor. By default those that the table seems to have.
    order: of the interactions among the factors.
    random_order: how many algorithm factors at a time may interact with the instance.
    instance: the column or columns that name an instance.
    classes: factors in whose levels the instances' names repeat, as seeds 1 to 5 may in every class.
    nested: columns with a further random level within the instance, such as its permutations.

    The other options are those of `fit`.
    """
    design = design_of(runs, value, factors, instance, classes, nested)
    formula = design.formula(whole("order", order), whole("random_order", random_order, 0))
    model = fit(formula, runs, reml=reml, transformation=transformation, maximize=maximize, alpha=alpha)
    return replace(
        model, design=design.notation, description=design.description(), _notes=(*design.notes, *model._notes)
    )


def design_of(
    runs: pd.DataFrame,
    value: str | None,
    factors: str | Sequence[str] | None,
    instance: str | Sequence[str] = "instance",
    classes: str | Sequence[str] | None = None,
    nested: str | Sequence[str] = (),
) -> Design:
    if not isinstance(runs, pd.DataFrame) or runs.empty:
        raise InputError("Expected a DataFrame with a row for each run, such as ek.read_runs gives.")
    runs = runs.rename(columns=str)
    if (
        instance == "instance"
        and "seed" in runs
        and ("instance" not in runs or (runs["instance"] == tables.UNNAMED).all())
    ):
        raise InputError("No column names the instances. If the seed does, say so with instance='seed'.")
    instance, nested = _columns(runs, "instance", instance), _columns(runs, "nested", nested)
    given = None if factors is None else _columns(runs, "factors", factors)
    classes = None if classes is None else _columns(runs, "classes", classes)
    if not instance:
        raise InputError("instance= takes the column that names the instances.")
    if value is None:
        spare = runs.drop(columns=[*(given or found_factors(runs, None, instance)), *(classes or ()), *nested])
        value = tables.choose_measure(spare.assign(instance=_partition(runs, instance)), None)
    value = _columns(runs, "value", value)[0]
    factors = list(
        dict.fromkeys([*(found_factors(runs, value, instance) if given is None else given), *(classes or ())])
    )
    runs = runs.dropna(subset=[value, *instance, *factors, *nested])
    if runs.empty:
        raise InputError(f"No row has all of {listing([value, *instance, *factors, *nested])}.")
    notes, codes = [], {name: _partition(runs, [name]) for name in factors}
    if constant := [name for name in factors if not codes[name].any()]:
        notes.append(f"There is only one value of {listing(constant, quote=False)}, so it is left out.")
    factors, label = [name for name in factors if name not in constant], _partition(runs, instance)
    algorithm = _partition(runs, ["algorithm"]) if "algorithm" in runs else label * 0
    varying = [name for name in factors if not groups.is_within(label, codes[name])]
    if classes is None:
        classes = [
            name for name in varying if _CLASS_NAME.fullmatch(name) and not groups.is_within(algorithm, codes[name])
        ]
        if classes:
            notes.append(
                f"The instances' names repeat across {listing(classes, quote=False)}, and are taken as different "
                "instances there. If they are the same ones, say so with classes=[]."
            )
    instance = [*(name for name in classes if name in varying), *instance]
    unit = _partition(runs, instance)
    if groups.count_of(unit) < 2:
        raise InputError("A mixed model takes two or more instances, and there is one. ek.compare.analyze takes that.")
    of_instances = [name for name in factors if groups.is_within(unit, codes[name])]
    of_algorithms = [name for name in factors if name not in of_instances]
    kind = groups.crossed([codes[name] for name in of_instances], len(runs))
    cell = groups.crossed([unit, *(codes[name] for name in of_algorithms)], len(runs))
    instances, sizes = np.bincount(kind[groups.members(unit)]), np.bincount(cell)
    if not groups.is_within(cell, algorithm):
        notes.append("Algorithms that these factors do not tell apart are pooled, as if their runs were replicates.")
    if sizes.max() == 1 and len(of_algorithms) == 1:
        notes.append(
            f"With one run a cell, instance:{of_algorithms[0]} cannot be told from the residual, and is left out."
        )
    is_numeric = {name: tables.is_number_column(runs[name]) for name in factors}
    in_class, in_cell = [(int(each.min()), int(each.max())) for each in (instances, sizes)]
    return Design(
        value, instance, of_algorithms, of_instances, nested, is_numeric, in_class, in_cell, len(instances), notes
    )


def possible_factors(runs: pd.DataFrame) -> dict[str, np.ndarray]:
    """The columns with few values, as partitions."""
    found = {}
    for name in runs.columns.difference(_NO_FACTORS, sort=False):
        codes = _partition(runs, [name])
        most = _MOST_NUMERIC_LEVELS if tables.is_number_column(runs[name]) else _MOST_LEVELS
        if 1 < groups.count_of(codes) <= most and not name.startswith(tables.DIRECTION_PREFIX):
            found[name] = codes
    return found


def found_factors(runs: pd.DataFrame, value: str | None, instance: Sequence[str] = ("instance",)) -> list[str]:
    """The components of the algorithms, or else the algorithm itself; then the classes of the instances.

    A column counts if it has few values, and splits what the earlier ones leave together without making each instance a
    class of its own. Results are told from settings by not being the same for each algorithm or each instance.
    """
    unit = _partition(runs, instance)
    algorithm = _partition(runs, ["algorithm"]) if "algorithm" in runs else unit * 0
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
    if pd.api.types.is_numeric_dtype(column):  # It could be a result, so it must be beyond doubt.
        return bool(np.mean(counts.min(axis=1) == counts.max(axis=1)) >= 0.8)
    return bool(np.mean(counts > 0) >= 0.8 and counts.sum(axis=0).max() <= 1.5 * counts.sum(axis=0).min())


def _partition(runs: pd.DataFrame, names: Sequence[str]) -> np.ndarray:
    return groups.crossed([pd.factorize(runs[name], use_na_sentinel=False)[0] for name in names], len(runs))


def _columns(runs: pd.DataFrame, option: str, names: str | Sequence[str]) -> list[str]:
    wanted = list(dict.fromkeys(map(str, tables.as_list(names))))
    if unknown := [name for name in wanted if name not in runs]:
        raise InputError(f"{option}= names {listing(unknown)}, but the columns are {listing(runs.columns, most=30)}.")
    return wanted
