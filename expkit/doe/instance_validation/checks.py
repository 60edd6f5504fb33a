"""The checks of generated instances: tests of targets, drift, positions, correlations and real data; and counts."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import combinations, product
from math import prod
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy import stats

from expkit._core.errors import InputError
from expkit._core.tables import is_number_column
from expkit._core.text import count, listing, number, percent, rough
from expkit._stats.intervals import t_critical, welch_df
from expkit.solvers.instances import Instance, hash_of

Instances: TypeAlias = pd.DataFrame | Mapping[Any, Any] | Iterable[Any]
Describe = Callable[[Any], Mapping[str, Any]]
TARGET = "target_"
ALL = "all"
_ROLES = ("instance", "class", "size", "hash", "infeasible", "trivial", "rejected", "seed")
_MOST_MEASURES = 100
FEWEST = 5
# Each check, and what it needs.
CHECKS = {
    "target": f"target_<measure> for {FEWEST} instances",
    "drift": f"{FEWEST} instances of a class, in several sizes",
    "position": f"sequences of elements from {FEWEST} instances",
    "correlation": f"two measures that vary, for {FEWEST} instances",
    "coverage": "plan=",
    "duplicates": "a hash",
    "infeasible": "a column 'infeasible'",
    "trivial": "a column 'trivial'",
    "rejected": "a column 'rejected'",
    "real": "real=",
}
_TOO_CORRELATED = 0.8
_SCORES = ("larger", "smaller"), ("more extreme", "less extreme")
PlannedLevels = Mapping[str, Sequence[Any]]
_MOST_CELLS = 100_000


@dataclass(frozen=True, eq=False)
class InstanceTable:
    """Instances of any kind as one table: their classes, targets, measures and sequences of elements."""

    rows: pd.DataFrame
    measures: list[str]
    elements: dict[str, list[np.ndarray]]  # Of the instances that have them.
    unused: list[str]

    def values(self, column: str) -> np.ndarray:
        """NaN where there is no finite number."""
        if column not in self.rows:
            return np.full(len(self.rows), np.nan)
        found = self.rows[column].to_numpy(float, na_value=np.nan)
        return np.where(np.isfinite(found), found, np.nan)


def instance_table(instances: Instances, describe: Describe | None) -> InstanceTable:
    rows = _rows(instances, describe)
    if len(rows) < 2:
        raise InputError(f"Validation takes at least 2 instances, got {len(rows)}. Give 20 or more for each class.")
    if rows.columns.has_duplicates:
        raise InputError(f"The table has several columns called {listing(rows.columns[rows.columns.duplicated()])}.")
    targets = [name for name in rows if name.startswith(TARGET)]
    others = [name for name in rows if name not in (*_ROLES, *targets)]
    measures = [name for name in others if is_number_column(rows[name])]
    elements = {name: found for name in others if name not in measures and (found := _sequences(name, rows[name]))}
    if not (measures or elements):
        raise InputError(
            "The instances have no measure. Give a table with numeric columns, or describe=, a function from an "
            "instance to a dict such as {'size': 50, 'density': 0.31, 'target_density': 0.3}."
        )
    if len(measures) > _MOST_MEASURES:
        raise InputError(f"Validation takes at most {_MOST_MEASURES} measures, not {len(measures):,}.")
    if lost := [name for name in targets if name.removeprefix(TARGET) not in measures]:
        raise InputError(f"{listing(lost)} is the target of no measure. The numeric measures are {listing(measures)}.")
    _check_roles(rows, targets)
    rows = rows.drop(columns=list(elements))
    rows["class"] = rows["class"].map(str) if "class" in rows else _classes(rows[targets])
    return InstanceTable(rows, measures, elements, [name for name in others if name not in (*measures, *elements)])


def _rows(instances: Instances, describe: Describe | None) -> pd.DataFrame:
    if isinstance(instances, pd.DataFrame):
        named = {} if "instance" in instances else {"instance": instances.index.to_flat_index()}
        return instances.assign(**named).rename(columns=str).reset_index(drop=True)
    if isinstance(instances, str | bytes) or not isinstance(instances, Iterable):
        raise InputError(f"Instances come as a list, a dict by name or a DataFrame, not a {type(instances).__name__}.")
    pairs = instances.items() if isinstance(instances, Mapping) else enumerate(instances)
    return pd.DataFrame([{"instance": name, **_row(each, describe)} for name, each in pairs]).rename(columns=str)


def _row(instance: object, describe: Describe | None) -> dict[str, Any]:
    row: dict[str, Any] = {}
    if isinstance(instance, Instance):
        row |= instance.measures() | {TARGET + name: value for name, value in instance.targets.items()}
        row |= {f"each {name}": values for name, values in instance.elements().items()}
        row["rejected"] = instance.rejected
    if describe is not None:
        if not isinstance(described := describe(instance), Mapping):
            raise InputError(f"describe= must return a dict of measures, not a {type(described).__name__}.")
        row |= described
    if "hash" not in row:
        with suppress(TypeError, OSError):  # The report says how many have no hash.
            row["hash"] = hash_of(instance)
    return row


def _sequences(name: str, column: pd.Series) -> list[np.ndarray]:
    try:
        found = [
            np.ravel(cell).astype(float) for cell in column if isinstance(cell, np.ndarray | list | tuple | pd.Series)
        ]
    except (TypeError, ValueError):
        found = [np.array([np.nan])]
    if any(np.isnan(each).any() for each in found):
        raise InputError(f"{name!r} holds sequences of elements, but not all of those are numbers.")
    return found


def _check_roles(rows: pd.DataFrame, targets: list[str]) -> None:
    for name in (*targets, "size", "rejected"):
        if name in rows and not is_number_column(rows[name]):
            raise InputError(f"Column {name!r} must hold numbers. Names of groups belong in the column 'class'.")
    if "size" in rows and (rows["size"] <= 0).any():
        raise InputError(f"A size is above 0, but one is {number(rows['size'].min())}.")
    for name in ("infeasible", "trivial"):
        if name in rows and (wrong := [cell for cell in rows[name].dropna() if cell not in (0, 1)]):
            raise InputError(f"Column {name!r} holds True or False, not {wrong[0]!r}.")


def _classes(targets: pd.DataFrame) -> list[str]:
    """Instances with the same targets form a class."""
    varying = targets.loc[:, targets.nunique(dropna=False) > 1]
    names = [name.removeprefix(TARGET) for name in varying]
    return [
        ", ".join(f"{name} {number(value)}" for name, value in zip(names, row, strict=True) if np.isfinite(value))
        or ALL
        for row in varying.to_numpy(float, na_value=np.nan)
    ]


@dataclass(frozen=True)
class Finding:
    """A test has a p-value, and is judged along with the others. A count is its own verdict."""

    check: str
    subject: str
    text: str
    pvalue: float = np.nan
    flagged: bool = False
    group: str = ALL
    numbers: dict[str, float] = field(default_factory=dict)


def flaws(findings: Sequence[Finding]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(each.check for each in findings if each.flagged))


def strongest(findings: Sequence[Finding], check: str) -> Finding:
    return min((each for each in findings if each.check == check), key=lambda each: each.numbers["unadjusted"])


def target_findings(table: InstanceTable, alpha: float, tolerance: float) -> Iterator[Finding]:
    for measure in table.measures:
        values, targets = table.values(measure), table.values(TARGET + measure)
        for group, rows in _groups(table, ~np.isnan(values - targets), pooled=True):
            misses, target, realised = values[rows] - targets[rows], targets[rows].mean(), values[rows].mean()
            error, df = misses.std(ddof=1) / np.sqrt(len(rows)), len(rows) - 1
            half = t_critical(alpha, df) * error
            pvalue = _beyond(misses.mean(), tolerance * abs(values[rows]).mean(), error, df)
            numbers = {"target": target, "realised": realised, "low": realised - half, "high": realised + half}
            text = f"{measure} averages {rough(realised)} for a target of {rough(target)}{_within(group)}"
            yield Finding("target", measure, text, pvalue, group=group, numbers={"instances": len(rows), **numbers})


def drift_findings(table: InstanceTable, tolerance: float) -> Iterator[Finding]:
    sizes = table.values("size")
    for measure in table.measures:
        values, targets = table.values(measure), table.values(TARGET + measure)
        has_target = TARGET + measure in table.rows
        misses = values - targets if has_target else values
        less = " less its target" if has_target else ""
        for group, rows in _groups(table, ~np.isnan(misses + sizes), pooled=has_target):
            x, y = np.log(sizes[rows]) - np.log(sizes[rows]).mean(), misses[rows] - misses[rows].mean()
            if not np.ptp(x) or (leverage := 1 / len(x) + x**2 / (x @ x)).max() > 1 - 1e-9:
                continue
            # Small instances vary more, so the error is HC3, with Satterthwaite's degrees of freedom.
            slope = x @ y / (x @ x)
            parts = (x * (y - slope * x) / (1 - leverage) / (x @ x)) ** 2
            df = min(len(x) - 2, 2 * parts.sum() ** 2 / (parts @ parts)) if parts @ parts else 1
            change, error = slope * np.ptp(x), np.sqrt(parts.sum()) * np.ptp(x)
            span = f"from size {number(sizes[rows].min())} to {number(sizes[rows].max())}"
            text = f"{measure}{less} changes by {rough(change, 2)} {span}{_within(group)}"
            pvalue = _beyond(change, tolerance * abs(values[rows]).mean(), error, df)
            yield Finding("drift", measure, text, pvalue, group=group, numbers={"change": change})


def position_scores(sequences: list[np.ndarray]) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """How large and how extreme each element is within its instance, by ranks, with mean 0 and variance 1."""
    ranks = [stats.rankdata(each) - (len(each) + 1) / 2 for each in sequences if len(each) > 1]

    def standardised(scores: list[np.ndarray]) -> list[np.ndarray]:
        return [(each - each.mean()) / each.std() for each in scores if np.ptp(each)]

    return standardised(ranks), standardised([abs(each) for each in ranks])


def position_findings(table: InstanceTable) -> Iterator[Finding]:
    """Where like elements are drawn alike, each order of an instance's elements is as likely as any other."""
    for name, sequences in table.elements.items():
        tests = []
        for scores, words in zip(position_scores(sequences), _SCORES, strict=True):
            if len(scores) < FEWEST:
                continue
            for place, end in (("the first", 0), ("the last", -1)):
                total = sum(each[end] for each in scores)
                size = f"{words[int(total < 0)]} than the others, by {abs(total) / len(scores):.2f} sd of the ranks"
                tests.append((_end_bound(scores, total), f"{place} is {size}"))
            slopes = np.array([np.corrcoef(each, np.arange(len(each)))[0, 1] for each in scores])
            weights = np.sqrt([len(each) - 1 for each in scores])
            z = slopes @ weights / np.sqrt(len(scores))
            tests.append((2 * stats.norm.sf(abs(z)), f"later ones are {words[int(z < 0)]}, r = {slopes.mean():.2f}"))
        if tests:
            pvalue, text = min(tests)
            subject = name.removeprefix("each ")
            yield Finding("position", name, f"{subject}: {text}", min(1, len(tests) * pvalue))


def correlations(table: InstanceTable) -> pd.DataFrame:
    values = pd.DataFrame({name: table.values(name) for name in table.measures})
    # Rounding errors are no variation.
    return values.loc[:, values.std() > 1e-12 * values.abs().max()].corr(min_periods=FEWEST)


def correlation_findings(table: InstanceTable) -> Iterator[Finding]:
    matrix = correlations(table)
    for first, second in combinations(matrix, 2):
        if not np.isnan(r := matrix[first][second]):
            amount = np.isfinite(table.values(first) + table.values(second)).sum()
            z = (np.arctanh(min(abs(r), 1 - 1e-15)) - np.arctanh(_TOO_CORRELATED)) * np.sqrt(amount - 3)
            text = f"{first} and {second} have a correlation of {r:.2f}"
            yield Finding("correlation", f"{first}, {second}", text, stats.norm.sf(z))


def real_findings(table: InstanceTable, real: InstanceTable) -> Iterator[Finding]:
    for measure in (name for name in table.measures if name in real.measures):
        ours, theirs = (values[~np.isnan(values)] for values in (table.values(measure), real.values(measure)))
        if min(len(ours), len(theirs)) < 2:
            continue
        ks = stats.ks_2samp(ours, theirs)
        means = (ours.mean(), theirs.mean())
        parts = np.array([each.var(ddof=1) / len(each) for each in (ours, theirs)])
        df = float(welch_df(parts, [len(ours) - 1, len(theirs) - 1]))
        welch = _beyond(means[0] - means[1], 1e-12 * abs(means[0]), np.sqrt(parts.sum()), df)
        numbers = {"synthetic": means[0], "real": means[1], "welch pvalue": welch}
        numbers |= {"ks distance": ks.statistic, "ks pvalue": ks.pvalue}
        text = f"{measure} averages {rough(means[0])} against {rough(means[1])} in real instances"
        pvalue = min(1, 2 * min(welch, ks.pvalue))
        yield Finding("real", measure, f"{text}, at a KS distance of {ks.statistic:.2f}", pvalue, numbers=numbers)


def _groups(table: InstanceTable, is_usable: np.ndarray, *, pooled: bool) -> list[tuple[str, np.ndarray]]:
    usable = np.flatnonzero(is_usable)
    classes = pd.Series(usable).groupby(table.rows["class"].to_numpy()[usable], sort=False)
    groups = [(str(name), rows.to_numpy()) for name, rows in classes]
    if pooled and len(groups) > 1:
        groups.append((ALL, usable))
    return [(name, rows) for name, rows in groups if len(rows) >= FEWEST]


def _within(group: str) -> str:
    return "" if group == ALL else f" in the class {group!r}"


def _beyond(estimate: float, margin: float, error: float, df: float) -> float:
    """The p-value of a t test that the truth lies within the margin around 0."""
    if not error:
        return float(abs(estimate) <= margin)
    return float(stats.t.sf((abs(estimate) + np.array([-margin, margin])) / error, df).sum())


def _end_bound(scores: list[np.ndarray], total: float) -> float:
    """Chernoff's bound on the chance of such a sum of one score from each instance. It holds under heavy ties too."""
    flat, lengths = np.concatenate(scores) * np.sign(total), np.array([len(each) for each in scores])
    starts = lengths.cumsum() - lengths
    least = 0.0
    for tilt in abs(total) / len(scores) * np.array([0.25, 0.5, 1, 2]):
        with np.errstate(over="ignore"):
            moments = np.add.reduceat(np.exp(tilt * flat), starts) / lengths
        least = min(least, np.log(moments).sum() - tilt * abs(total))
    return min(1.0, 2 * float(np.exp(least)))


def coverage(table: InstanceTable, plan: PlannedLevels) -> pd.Series:
    """The number of instances in each cell of the plan."""
    is_lists = isinstance(plan, Mapping) and all(np.ndim(each) == 1 and len(each) for each in plan.values())
    if not is_lists or not plan:
        raise InputError(f"plan= maps features to their levels, as in {{'size': [50, 100]}}, not {plan!r}.")
    levels = {name: list(dict.fromkeys(each)) for name, each in plan.items()}
    shape = [len(each) for each in levels.values()]
    if prod(shape) > _MOST_CELLS:
        raise InputError(f"A plan has at most {_MOST_CELLS:,} cells, not {prod(shape):,}.")
    places = np.array([_places(table, name, each) for name, each in levels.items()])
    counts = np.zeros(shape, dtype=int)
    np.add.at(counts, tuple(places[:, (places >= 0).all(axis=0)]), 1)
    index = pd.MultiIndex.from_tuples(list(product(*levels.values())), names=list(levels))
    return pd.Series(counts.ravel(), index=index, name="instances")


def coverage_finding(cells: pd.Series) -> Finding:
    empty = cells.index[cells == 0]
    text = f"each of the {count(len(cells), 'planned cell')} has at least {count(cells.min(), 'instance')}"
    if len(empty):
        example = ", ".join(f"{name} {level}" for name, level in zip(empty.names, empty[0], strict=True))
        text = f"there is no instance in {len(empty):,} of the {count(len(cells), 'planned cell')}, such as {example}"
    return Finding("coverage", ", ".join(map(str, cells.index.names)), text, flagged=bool(len(empty)))


def count_findings(table: InstanceTable) -> Iterator[Finding]:
    known = {name: table.rows[name].dropna() for name in table.rows if table.rows[name].notna().any()}
    if (hashes := known.get("hash")) is not None:
        repeats = hashes[hashes.duplicated()]
        text = f"all {len(hashes):,} hashes differ"
        if len(repeats):
            twins = listing(table.rows.loc[hashes.index[hashes == repeats.iloc[0]], "instance"], most=3)
            text = f"{len(repeats):,} of {len(hashes):,} instances repeat an earlier one; {twins} are the same"
        yield Finding("duplicates", "hash", text, flagged=bool(len(repeats)))
    for name in ("infeasible", "trivial"):
        if name in known:
            amount, total = int(known[name].astype(bool).sum()), len(known[name])
            text = f"{amount:,} of {total:,} instances ({percent(amount / total)}) are {name}"
            yield Finding(name, name, text, flagged=amount > 0)
    if (rejected := known.get("rejected")) is not None:
        amount, total = int(rejected.sum()), int(rejected.sum()) + len(rejected)
        text = f"{amount:,} of {total:,} draws ({percent(amount / total)}) were discarded"
        yield Finding("rejected", "rejected", text, flagged=amount > total / 2)


def _places(table: InstanceTable, name: str, levels: list[Any]) -> np.ndarray:
    """Each instance's level, or -1. A measure without a target counts for the nearest level."""
    if name not in table.rows:
        raise InputError(f"plan= names {name!r}, but the instances have {listing(table.rows.columns)}.")
    if not is_number_column(table.rows[name]):
        places = {str(level): place for place, level in enumerate(levels)}
        return np.array([places.get(str(cell), -1) for cell in table.rows[name]])
    if np.array(levels).dtype.kind not in "iuf":
        raise InputError(f"{name!r} is a number, but plan= gives it the levels {listing(levels)}.")
    column = TARGET + name if TARGET + name in table.rows else name
    values = table.values(column)
    nearest = abs(values[:, None] - levels).argmin(axis=1)
    is_at = ~np.isnan(values) if column in table.measures else np.isclose(values, np.take(levels, nearest), atol=0)
    return np.where(is_at, nearest, -1)
