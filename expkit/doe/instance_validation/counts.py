"""What can be counted in a set of instances: empty cells of the plan, duplicates, and useless or discarded draws."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from math import prod
from typing import Any

import numpy as np
import pandas as pd

from expkit._core.errors import InputError
from expkit._core.tables import is_number_column
from expkit._core.text import count, listing, percent
from expkit.doe.instance_validation.significance import Finding
from expkit.doe.instance_validation.table import TARGET, InstanceTable

Plan = Mapping[str, Sequence[Any]]
_MOST_CELLS = 100_000


def coverage(table: InstanceTable, plan: Plan) -> pd.Series:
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
        repeats, text = hashes[hashes.duplicated()], f"all {len(hashes):,} hashes differ"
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
