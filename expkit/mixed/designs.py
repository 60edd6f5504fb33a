"""Which of the four designs a table of runs is, and the formula that it calls for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from math import prod

import numpy as np
import pandas as pd
from scipy import special

from expkit._core import groups, tables
from expkit._core.arguments import whole
from expkit._core.columns import choose_measure
from expkit._core.errors import InputError
from expkit._core.outcomes import judged
from expkit._core.text import count, listing
from expkit.mixed.factors import algorithms, found_classes, found_factors, pooled_settings
from expkit.mixed.fitting import fit_by_instance
from expkit.mixed.formula import Variable
from expkit.mixed.model import MixedModel

# Beyond so many interactions with the instance, or levels of them on one or on all, a fit is slow.
_MOST_INTERACTIONS, _MOST_LEVELS, _MOST_IN_ALL = 15, 200, 10_000


@dataclass(frozen=True)
class Design:
    value: str
    # The columns that together name an instance.
    instance: list[str]
    algorithm_factors: list[str]
    instance_factors: list[str]
    nested: list[str]
    is_numeric: dict[str, bool]
    levels: dict[str, int]
    # The least and the most instances in a class, and runs in a cell.
    instances: tuple[int, int]
    runs: tuple[int, int]
    classes: int
    notes: list[str]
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
        most = min(_MOST_LEVELS, _MOST_IN_ALL / (self.classes * self.instances[1]))
        for size in range(order, 1, -1):
            terms = [prod(each) for part in range(1, size + 1) for each in combinations(widths, part)]
            if len(terms) <= _MOST_INTERACTIONS and sum(terms) <= most:
                return size
        return 1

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

    def description(self, random_order: int) -> str:
        def amount(span: tuple[int, int], noun: str) -> str:
            return count(span[1], noun) if span[0] == span[1] else f"{span[0]:,} to {span[1]:,} {noun}s"

        own, theirs = (listing(names, quote=False) for names in (self.algorithm_factors, self.instance_factors))
        runs = amount(self.runs, "run")
        runs += {0: "", 1: f" of each level of {own}"}.get(
            len(self.algorithm_factors), f" of each combination of {own}"
        )
        where = amount(self.instances, "instance")
        where += f" from each of {self.classes:,} classes by {theirs}" if self.instance_factors else ""
        tested = []
        if self.algorithm_factors:
            against = "how its effect varies between instances" if random_order else "the residual"
            tested.append(f"an algorithm factor is tested against {against}")
        if self.instance_factors:
            tested.append("an instance factor is tested against how instances vary within a class")
        how = ", and ".join(tested) or "the variance splits into that between instances and that between runs"
        reading = f"These are a random sample, so {how}."
        if self.instances[1] == 1:
            reading = "So nothing shows how the instances of a class vary."
        elif not tested and self.runs[1] == 1:
            reading = "So the variance between instances cannot be told from that between runs."
        return f"The design is {self.notation}: {runs} on each of {where}. {reading}"

    def doubts(self, variances: pd.Series) -> list[str]:
        """If the levels of a factor have instances of their own, those that share a name have little in common."""
        instance = ":".join(self.instance)
        shared, error = variances.get(instance, 0.0), variances.iloc[-1] * (self.runs[1] == 1)
        names = [
            name
            for name, ratio in self.unproven.items()
            if ratio == np.inf or shared < ratio * variances.get(f"{instance}:{name}", error)
        ]
        text = (
            f"All levels of {listing(names, quote=False)} are taken to have met the same instances. If it is a class, "
            f"across which only the instances' names repeat, say so as in classes={names[-1:]}."
        )
        return [text] * bool(names)


def analyze(
    runs: pd.DataFrame,
    value: str | None = None,
    factors: str | Sequence[str] | None = None,
    *,
    order: int = 2,
    random_order: int | None = None,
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
    random_order: how many algorithm factors at a time may interact with the instance. By default `order`, so that
        each tested term has its own error.
    instance: the column or columns that name an instance.
    classes: factors in whose levels the instances' names repeat, as seeds 1 to 5 may in every class.
    nested: columns with a further random level within the instance, such as its permutations.

    The other options are those of `fit`.
    """
    design = design_of(runs, value, factors, instance, classes, nested)
    order = whole("order", order)
    depth = design.affordable(order) if random_order is None else whole("random_order", random_order, 0)
    model = fit_by_instance(design.formula(order, depth), runs, design.instance, reml, transformation, maximize, alpha)
    by_instance = model._by_instance if depth else None
    if by_instance and random_order is None and depth < min(order, len(design.algorithm_factors)):
        by_instance = replace(by_instance, is_short=True)
    notes = (*design.notes, *design.doubts(model.variances), *model._notes)
    return replace(
        model, design=design.notation, description=design.description(depth), _notes=notes, _by_instance=by_instance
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
    if runs.columns.has_duplicates:
        raise InputError(
            f"The table has two columns called {runs.columns[runs.columns.duplicated()][0]!r}. Rename one."
        )
    if (
        instance == "instance"
        and "seed" in runs
        and ("instance" not in runs or (runs["instance"] == tables.UNNAMED).all())
    ):
        raise InputError("No column names the instances. If the seed does, say so with instance='seed'.")
    instance, nested = _columns(runs, "instance", instance), _columns(runs, "nested", nested)
    given = None if factors is None else _columns(runs, "factors", factors)
    is_sure = classes is not None
    classes = None if classes is None else _columns(runs, "classes", classes)
    if not instance:
        raise InputError("instance= takes the column that names the instances.")
    if value is None:
        spare = runs.drop(columns=[*(given or found_factors(runs, None, instance)), *(classes or ()), *nested])
        value = choose_measure(spare.assign(instance=groups.partition(runs, instance)), None)
    if len(named := _columns(runs, "value", value)) != 1:
        raise InputError(f"value= is the one column to analyse, not {value!r}. The factors come after it.")
    value = named[0]
    factors = list(
        dict.fromkeys([*(found_factors(runs, value, instance) if given is None else given), *(classes or ())])
    )
    if pd.api.types.is_numeric_dtype(runs[value]) and runs[value].hasnans:  # A failed run is part of the design.
        runs = runs[~judged(runs, value, factors, False).not_run]
    runs = runs.dropna(subset=[*instance, *factors, *nested])
    if runs.empty:
        raise InputError(f"No row has all of {listing([value, *instance, *factors, *nested])}.")
    notes, codes = [], {name: groups.partition(runs, [name]) for name in factors}
    if constant := [name for name in factors if not codes[name].any()]:
        notes.append(f"There is only one value of {listing(constant, quote=False)}, so it is left out.")
    factors, label = [name for name in factors if name not in constant], groups.partition(runs, instance)
    algorithm = algorithms(runs)
    if classes is None:
        classes = found_classes(runs, value, factors, label)
        if classes:
            notes.append(
                f"The instances' names repeat across {listing(classes, quote=False)}, and are taken as different "
                "instances there. If they are the same ones, say so with classes=[]."
            )
    instance = [*(name for name in classes if not groups.is_within(label, groups.partition(runs, [name]))), *instance]
    unit = groups.partition(runs, instance)
    if groups.count_of(unit) < 2:
        raise InputError("A mixed model takes two or more instances, and there is one. ek.compare.analyze takes that.")
    of_instances = [name for name in factors if groups.is_within(unit, codes[name])]
    of_algorithms = [name for name in factors if name not in of_instances]
    kind = groups.crossed([codes[name] for name in of_instances], len(runs))
    cell = groups.crossed([unit, *(codes[name] for name in of_algorithms)], len(runs))
    instances, sizes = np.bincount(kind[groups.members(unit)]), np.bincount(cell)
    if not groups.is_within(cell, algorithm):
        notes.append("Algorithms that these factors do not tell apart are pooled, as if their runs were replicates.")
    elif pooled := pooled_settings(runs.drop(columns=[value, *nested]), cell, unit):
        notes.append(
            f"Runs that differ in {listing(pooled, quote=False)} are pooled, as if they were replicates. "
            "If that is a setting and no result, make it a factor."
        )
    if sizes.max() == 1 and len(of_algorithms) == 1:
        notes.append(
            f"With one run a cell, instance:{of_algorithms[0]} cannot be told from the residual, and is left out."
        )
    is_numeric = {name: tables.is_number_column(runs[name]) for name in factors}
    in_class, in_cell = [(int(each.min()), int(each.max())) for each in (instances, sizes)]
    if len(sizes) < groups.count_of(unit) * groups.count_of(groups.partition(runs, of_algorithms)):
        in_cell = (0, in_cell[1])
    # Beside several algorithms, a column that does not describe them is always in doubt.
    unproven = {
        name: np.inf if algorithm.any() else _chance_ratio(groups.count_of(unit), groups.count_of(codes[name]))
        for name in of_algorithms
        if not is_sure and not groups.is_within(algorithm, codes[name])
    }
    roles = (value, instance, of_algorithms, of_instances, nested)
    levels = {name: groups.count_of(codes[name]) for name in factors}
    return Design(*roles, is_numeric, levels, in_class, in_cell, len(instances), notes, unproven)


def _chance_ratio(instances: int, levels: int) -> float:
    """What a variance of zero is estimated at once in twenty, in units of the interaction's."""
    return float(special.fdtri(instances - 1, (levels - 1) * (instances - 1), 0.95) - 1) / levels


def _columns(runs: pd.DataFrame, option: str, names: str | Sequence[str]) -> list[str]:
    wanted = list(dict.fromkeys(map(str, names if pd.api.types.is_list_like(names) else [names])))
    if unknown := [name for name in wanted if name not in runs]:
        raise InputError(f"{option}= names {listing(unknown)}, but the columns are {listing(runs.columns, most=30)}.")
    return wanted
