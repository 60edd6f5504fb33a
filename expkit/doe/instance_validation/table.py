"""Instances of any kind as one table: their classes, targets, measures and sequences of elements."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from expkit._core.errors import InputError
from expkit._core.tables import is_number_column
from expkit._core.text import listing, number
from expkit.solvers.instances import Instance, hash_of

Instances: TypeAlias = pd.DataFrame | Mapping[Any, Any] | Iterable[Any]
Describe = Callable[[Any], Mapping[str, Any]]
TARGET = "target_"
ALL = "all"
_ROLES = ("instance", "class", "size", "hash", "infeasible", "trivial", "rejected", "seed")
_MOST_MEASURES = 100


@dataclass(frozen=True, eq=False)
class InstanceTable:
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
