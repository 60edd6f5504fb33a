"""The runs that a surface is fitted to: coded, grouped into design points and blocks, with what was left out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from expkit import tables
from expkit._core.directions import directions_of
from expkit._core.failures import failed_rows
from expkit.doe.factors import Factor, Factors, coded, factors_of, natural, require_columns
from expkit.doe.settings import Points, Settings, as_table, setting_at
from expkit.errors import InputError
from expkit.text import count, listing


@dataclass(frozen=True, eq=False)
class Observations:
    table: pd.DataFrame
    response: str
    maximize: bool
    factors: Factors  # Only those that vary.
    constants: dict[str, Any]
    notes: tuple[str, ...]
    block: tuple[str, ...] = ()

    @cached_property
    def values(self) -> np.ndarray:
        return self.table[self.response].to_numpy(float)

    @cached_property
    def cells(self) -> np.ndarray:
        """For each run, its row of `points`."""
        require_columns(self.table, self.factors)
        exact = group_numbers(self.table, list(self.factors))
        points = coded(self.factors, self.table.iloc[np.unique(exact, return_index=True)[1]])
        # 0.1 + 0.2 is a replicate of 0.3.
        return group_numbers(points.round(12), list(self.factors))[exact]

    @cached_property
    def points(self) -> np.ndarray:
        """The distinct design points, coded."""
        return coded(self.factors, self._firsts).to_numpy()

    @property
    def as_given(self) -> pd.DataFrame:
        """The distinct design points, as the table has them."""
        return self._firsts.reset_index(drop=True)

    @property
    def _firsts(self) -> pd.DataFrame:
        return self.table[list(self.factors)].iloc[np.unique(self.cells, return_index=True)[1]]

    @cached_property
    def blocks(self) -> np.ndarray:
        return group_numbers(self.table, self.block)

    @cached_property
    def block_sizes(self) -> np.ndarray:
        return np.bincount(self.blocks)

    @property
    def alone(self) -> np.ndarray:
        """The runs that are a block by themselves, and so say nothing of the terms."""
        return self.block_sizes[self.blocks] == 1

    def within(self, values: np.ndarray) -> np.ndarray:
        """Each value less the mean of its block."""
        return values - (np.bincount(self.blocks, values) / self.block_sizes)[self.blocks]

    def noting(self, *notes: str) -> "Observations":
        noted = replace(self, notes=(*self.notes, *notes))
        vars(noted).update({name: value for name, value in vars(self).items() if name != "notes"})
        return noted

    def code(self, points: Points) -> pd.DataFrame:
        return coded(self.factors, as_table(points))

    def held(self, option: str, settings: Settings | pd.Series | None) -> dict[str, float]:
        """The coded values of the factors that an option holds still."""
        if not isinstance(settings, Mapping | pd.Series | None):
            raise InputError(f"{option}= maps factors to their values, not {settings!r}.")
        found = {}
        for name, value in () if settings is None else settings.items():
            if name in self.constants:
                continue
            if name not in self.factors:
                raise InputError(f"{option}= names {name!r}, but the factors are {listing(self.factors)}.")
            factor = self.factors[name]
            found[str(name)] = np.nan if np.ndim(value) else float(factor._code([value])[0])
            if not np.isfinite(found[name]):
                wanted = f"one of {listing(factor.levels)}" if factor.levels else "one number" + " above 0" * factor.log
                raise InputError(f"{option}= sets {name} to {value!r}, but it must be {wanted}.")
        return found

    def settings(self, points: np.ndarray, *, rounded: bool = True) -> pd.DataFrame:
        """Coded points in natural units, with the constant factors."""
        factors = {name: replace(each, integer=each.integer and rounded) for name, each in self.factors.items()}
        table = natural(factors, points)
        for name, value in self.constants.items():
            table[name] = value
        return table


def group_numbers(table: pd.DataFrame, columns: Sequence[str]) -> np.ndarray:
    if not columns:
        return np.zeros(len(table), dtype=int)
    keys = [pd.factorize(table[name], use_na_sentinel=False)[0] for name in columns]
    return pd.DataFrame(dict(enumerate(keys))).groupby(list(range(len(keys))), sort=False).ngroup().to_numpy()


def observe(data: pd.DataFrame, response: str, factors: Any, maximize: tables.Maximize) -> Observations:
    table, notes = usable_runs(data, response)
    from_data = isinstance(factors, str | list | tuple | pd.Index) and len(factors) > 0
    specs = {} if from_data else factors_of(factors)
    named = list(dict.fromkeys(tables.as_list(factors) if from_data else specs))
    require_columns(table, named)
    if response in named:
        raise InputError(f"{response!r} is both the response and a factor. Take it out of the factors.")
    for name in named:
        if from_data or not specs[name].levels:
            table[name] = _as_numbers(table[name])
    constant = [name for name in named if table[name].notna().all() and table[name].eq(table[name].iloc[0]).all()]
    if not (varying := [name for name in named if name not in constant]):
        raise InputError(f"No factor varies: every run with a response has the same {listing(named)}.")
    found = factors_of({name: _spanning(table[name]) if from_data else specs[name] for name in varying})
    if from_data:
        notes.append("The factors' ranges are taken from the data, and the coefficients depend on them.")
    if constant:
        notes.append(f"Constant in these runs, and so left out of the model: {listing(constant)}.")
    (larger,) = directions_of(data, [response], maximize)
    seen = Observations(table, response, larger, found, setting_at(table[constant]) if constant else {}, ())
    if "seed" in table and "seed" not in named:
        keys = [*varying, "seed", response, *(["instance"] if "instance" in table else [])]
        if (copies := table.duplicated(list(dict.fromkeys(keys))) & table["seed"].notna()).any():
            seen = replace(seen, table=table[~copies.to_numpy()])
            notes.append(
                f"Left out as copies: {count(int(copies.sum()), 'run')} with the settings, instance, seed and result "
                "of another. Only a new seed makes a replicate."
            )
    spans = zip(found, abs(seen.points).max(axis=0), np.ptp(seen.points, axis=0), strict=True)
    # No axial point lies this far out.
    if astray := [name for name, reach, span in spans if not found[name].levels and (reach > 6 or span < 0.2)]:
        notes.append(
            f"The runs of {listing(astray)} lie far outside the given range, or cover little of it. Check the units: "
            "effects and the optimum refer to that range."
        )
    if len(seen.points) > 2 and "algorithm" in table and "algorithm" not in named:
        algorithms = seen.table["algorithm"].nunique()
        # Names that merely stand for the settings never share a design point.
        is_shared = seen.table["algorithm"].groupby(seen.cells).nunique().max() > 1
        if is_shared and algorithms < len(seen.points):
            notes.append(
                f"The runs of {count(algorithms, 'algorithm')} are pooled. Select one, or make 'algorithm' a factor."
            )
    return seen.noting(*notes)


def usable_runs(data: pd.DataFrame, response: str) -> tuple[pd.DataFrame, list[str]]:
    """The rows with a finite response, and sentences that count the others and the failed runs."""
    if not isinstance(data, pd.DataFrame):
        raise InputError(f"Expected a DataFrame of runs, got {type(data).__name__}.")
    if not data.columns.is_unique:
        raise InputError(f"The table has two columns named {listing(data.columns[data.columns.duplicated()])}.")
    if not isinstance(response, str) or response not in data:
        raise InputError(f"There is no response {response!r}. The columns are {listing(data.columns)}.")
    column = data[response]
    values = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
    unread = column[np.isnan(values)].dropna()
    if len(words := unread[unread.astype(str).str.strip() != ""]):
        raise InputError(f"Row {words.index[0]}: {response} is {words.iloc[0]!r}. Enter a number, or leave it empty.")
    if not (kept := np.isfinite(values)).any():
        raise InputError(f"No run has a value of {response!r}.")
    failed, notes = failed_rows(data, response), []
    if not kept.all():
        lost = failed & ~kept
        kinds = data["status"][lost].astype(str).value_counts().items() if "status" in data else ()
        why = ", ".join(f"{amount:,} {kind}" for kind, amount in kinds)
        notes.append(
            f"Left out for lack of a finite {response}: {(~kept).sum():,} of {count(len(data), 'run')}"
            f"{f' ({why})' * bool(why)}. If bad settings caused that, the surface flatters them."
        )
    if included := int((failed & kept).sum()):
        notes.append(f"Included with the {response} recorded: {count(included, 'failed run')} of {len(data):,}.")
    table = data[kept].copy(deep=False)
    table[response] = values[kept]
    return table, notes


def shared_conditions(seen: Observations) -> tuple[str, ...]:
    """The columns, of instance and seed, whose values several design points have in common."""
    table = seen.table
    found = [name for name in ("instance", "seed") if name in table and name not in seen.factors]
    found = [name for name in found if table[name].nunique() > 1]
    # A few seeds that coincide by chance are not common seeds.
    while found and in_company(seen, group_numbers(table, found)).mean() < 0.25:
        found.pop()
    return tuple(found)


def in_company(seen: Observations, groups: np.ndarray) -> np.ndarray:
    """For each run, whether its group holds another design point too."""
    one_cell = np.empty(groups.max() + 1, dtype=int)
    one_cell[groups] = seen.cells
    return np.bincount(groups, seen.cells != one_cell[groups])[groups] > 0


def _as_numbers(column: pd.Series) -> pd.Series:
    """Numbers that were read as text. A column of the type `category` stays one."""
    if column.dtype.kind != "O" or isinstance(column.dtype, pd.CategoricalDtype):
        return column
    numbers = pd.to_numeric(column, errors="coerce")
    return numbers if numbers.notna().sum() == column.notna().sum() else column


def _spanning(column: pd.Series) -> Factor | list[Any]:
    if not tables.is_number_column(column):
        return sorted(column.dropna().unique(), key=str)
    values = column.to_numpy(float, na_value=np.nan)
    if not np.isfinite(values).all():
        raise InputError(f"Row {column.index[np.isfinite(values).argmin()]}: {column.name} has no finite value.")
    return Factor(values.min(), values.max())
