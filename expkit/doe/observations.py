"""The runs that a surface is fitted to: coded, grouped into design points and blocks, with what was left out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from expkit._core import tables
from expkit._core.errors import InputError
from expkit._core.groups import partition, varies
from expkit._core.outcomes import judged
from expkit._core.text import count, listing
from expkit.doe.designs.factors import (
    Factor,
    Factors,
    coded,
    factors_of,
    is_geometric,
    log_note,
    natural,
    require_columns,
)
from expkit.doe.rsm.failures import FailedRegion, Failures
from expkit.doe.settings import Points, Settings, as_table, setting_at


@dataclass(frozen=True, eq=False)
class Observations:
    table: pd.DataFrame
    response: str
    maximize: bool
    factors: Factors  # Only those that vary.
    constants: dict[str, Any]
    notes: tuple[str, ...]
    block: tuple[str, ...] = ()
    failures: Failures | None = None
    # Whether all terms are tested against the residual, as if the instances and the runs' spread were all alike.
    is_pooled: bool = False

    @cached_property
    def region(self) -> FailedRegion | None:
        return self.failures.region(self.factors, self.constants) if self.failures else None

    @cached_property
    def lead(self) -> str:
        """What a summary says of failed runs before it names a setting."""
        return self.failures.sentences(self.factors) if self.failures else ""

    @cached_property
    def instances(self) -> np.ndarray | None:
        """Each run's instance, where these are a sample: there are several, and some have several runs."""
        if self.is_pooled or "instance" not in self.table or "instance" in self.factors:
            return None
        found = self.blocks if self.block == ("instance",) else partition(self.table, ["instance"])
        return found if 0 < found.max() < len(found) - 1 else None

    @cached_property
    def values(self) -> np.ndarray:
        return self.table[self.response].to_numpy(float)

    @cached_property
    def cells(self) -> np.ndarray:
        """For each run, its row of `points`."""
        require_columns(self.table, self.factors)
        exact = partition(self.table, list(self.factors))
        points = coded(self.factors, self.table.iloc[np.unique(exact, return_index=True)[1]])
        # 0.1 + 0.2 is a replicate of 0.3.
        return partition(points.round(12), list(self.factors))[exact]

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
        return partition(self.table, self.block)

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

    def changed(self, **fields: Any) -> "Observations":
        """The same runs and factors, whose design points are not found anew."""
        new = replace(self, **fields)
        vars(new).update({name: vars(self)[name] for name in ("cells", "points") if name in vars(self)})
        return new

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


def observe(data: pd.DataFrame, response: str, factors: Any, maximize: tables.Maximize) -> Observations:
    from_data = isinstance(factors, str | list | tuple | pd.Index) and len(factors) > 0
    specs = {} if from_data else factors_of(factors)
    named = list(dict.fromkeys(tables.as_list(factors) if from_data else specs))
    usable = usable_runs(data, response, named, maximize)
    table, notes, failures = usable.table, list(usable.notes), usable.failures
    require_columns(table, named)
    if response in named:
        raise InputError(f"{response!r} is both the response and a factor. Take it out of the factors.")
    for name in named:
        if from_data or not specs[name].levels:
            table[name] = _as_numbers(table[name])
        elif failures:
            specs[name] = _with_valid_levels(specs[name], table[name], failures.made[name])
    constant = [name for name in named if table[name].notna().all() and table[name].eq(table[name].iloc[0]).all()]
    if not (varying := [name for name in named if name not in constant]):
        lead = failures.sentences(dict.fromkeys(named, Factor())) if failures else ""
        raise InputError(f"{lead}No factor varies: every run with a response has the same {listing(named)}.")
    found = factors_of({name: _spanning(table[name], data[name]) if from_data else specs[name] for name in varying})
    if from_data and (logarithmic := [name for name in found if found[name].log]):
        notes.append(log_note(logarithmic))
    if from_data:
        notes.append("The factors' ranges are taken from the data, and the coefficients depend on them.")
    if constant:
        notes.append(f"Constant in these runs, and so left out of the model: {listing(constant)}.")
    constants = setting_at(table[constant]) if constant else {}
    seen = Observations(table, response, usable.maximize, found, constants, (), failures=failures)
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
    return seen.changed(notes=tuple(notes))


def usable_runs(data: pd.DataFrame, response: str, factors: Sequence[str], maximize: tables.Maximize) -> Observations:
    """The rows with a value that counts in a mean, as yet without factors."""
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
    if column.dtype.kind not in "fiub":
        data = data.assign(**{response: values})
    outcomes = judged(data, response, factors, maximize)
    if outcomes.maximised.any() and not outcomes.maximised.all():
        raise InputError(f"{response} is maximised on some instances and minimised on others. Fit them apart.")
    if outcomes.failed.any():
        # A limit that is itself a factor is not to be cut to the least.
        limited = [name for name in ("instance", "cutoff") if name in data and (name == "instance" or name in factors)]
        values = outcomes.at_common_limits(partition(data, limited)).counted
    else:
        values = outcomes.values
    if not (kept := np.isfinite(values)).any() or not outcomes.valid.any():
        failed = f": {outcomes.failed.sum():,} of {count(len(data), 'run')} failed" if outcomes.failed.any() else ""
        raise InputError(f"No run has a valid value of {response!r}{failed}.")
    made, failures, notes = kept | outcomes.failed, None, []
    if outcomes.failed.any():
        failures = Failures(data[made], outcomes.failed[made], (outcomes.failed & kept)[made], tuple(factors))
    if not made.all():
        notes.append(f"Left out for lack of a finite {response}: {(~made).sum():,} of {count(len(data), 'run')}.")
    table = data[kept].copy(deep=False)
    table[response] = values[kept]
    return Observations(table, response, bool(outcomes.maximised.any()), {}, {}, tuple(notes), failures=failures)


def shared_conditions(seen: Observations) -> tuple[str, ...]:
    """The columns, of instance and seed, whose values several design points have in common."""
    table = seen.table
    found = [name for name in ("instance", "seed") if name in table and name not in seen.factors]
    found = [name for name in found if table[name].nunique() > 1]
    # A few seeds that coincide by chance are not common seeds.
    while found and in_company(seen, partition(table, found)).mean() < 0.25:
        found.pop()
    return tuple(found)


def in_company(seen: Observations, groups: np.ndarray) -> np.ndarray:
    """For each run, whether its group holds another design point too."""
    return varies(groups, seen.cells)[groups]


def _as_numbers(column: pd.Series) -> pd.Series:
    """Numbers that were read as text. A column of the type `category` stays one."""
    if column.dtype.kind != "O" or isinstance(column.dtype, pd.CategoricalDtype):
        return column
    numbers = pd.to_numeric(column, errors="coerce")
    return numbers if numbers.notna().sum() == column.notna().sum() else column


def _with_valid_levels(factor: Factor, valid: pd.Series, made: pd.Series) -> Factor:
    """Without the levels at which all runs failed."""
    levels = factor._code(list(factor.levels))
    is_lost = np.isin(levels, factor._code(made)) & ~np.isin(levels, factor._code(valid))
    kept = [level for level, lost in zip(factor.levels, is_lost, strict=True) if not lost]
    return Factor(levels=kept) if len(kept) > 1 else factor


def _spanning(column: pd.Series, planned: pd.Series) -> Factor | list[Any]:
    """The range is that of the valid runs, and the scale that of all."""
    if not tables.is_number_column(column):
        return sorted(column.dropna().unique(), key=str)
    values = column.to_numpy(float, na_value=np.nan)
    if not np.isfinite(values).all():
        raise InputError(f"Row {column.index[np.isfinite(values).argmin()]}: {column.name} has no finite value.")
    levels = pd.to_numeric(pd.Series(planned.unique()), errors="coerce").dropna()
    return Factor(values.min(), values.max(), log=is_geometric(levels))
