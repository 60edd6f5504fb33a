"""Which columns of a runs table are the factors of an experiment, and which its responses."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from expkit._core import tables
from expkit._core.column_names import PLACES, Plainness, names_a_result, plainness
from expkit._core.columns import ColumnRoles, Role
from expkit._core.text import natural_order
from expkit.doe.designs.factors import Factor

_MOST_LEVELS, _MOST_FACTORS = 12, 20


@dataclass(frozen=True)
class Roles:
    # Every column that could be a factor, with the range or the levels that it has.
    candidates: dict[str, Factor]
    # Those that look chosen, not measured.
    factors: list[str]
    # Of these, the features of instances.
    features: list[str]
    # The numeric columns, the likeliest response first.
    responses: list[str]
    # Whether the algorithms are settings of two or more numeric parameters.
    is_designed: bool

    @property
    def is_usable(self) -> bool:
        return any(not self.candidates[name].levels and name != self.responses[0] for name in self.factors)

    @classmethod
    def of(cls, table: pd.DataFrame) -> "Roles":
        if {"order", "point"} <= set(table):  # A run sheet, whose points are what is compared.
            table = table.assign(algorithm=table["point"]).drop(columns="point")
        table = table.drop(columns=[name for name in table if name in PLACES or table[name].isna().all()])
        roles = ColumnRoles(table)
        responses = list(dict.fromkeys([*roles.measures, *roles.numbers]))
        if len(responses) < 2:
            return cls({}, [], [], responses, False)
        names = [name for name in table if roles[name] is not Role.BOOKKEEPING and name not in tables.CLOCKS]
        candidates = {name: factor for name in names if (factor := _spanning(table[name]))}
        factors = [name for name in candidates if roles[name] is not Role.MEASURE and name != responses[0]]
        parameters = [name for name in factors if roles[name] is Role.PARAMETER]
        if roles.is_list_of_trials and not parameters and len(factors) < 2:  # As in a hypercube.
            factors = [name for name in candidates if name in factors or (name != responses[0] and _may_be_set(name))]
        features = [name for name in factors if roles[name] is Role.FEATURE and not roles.is_guess(name)]
        varied = [name for name in parameters if not candidates[name].levels]
        is_designed = len(varied) >= 2 and table["algorithm"].nunique() > len(parameters) + 1
        responses.sort(key=factors.__contains__)
        return cls(candidates, factors[:_MOST_FACTORS], features, responses, is_designed)


def _may_be_set(name: str) -> bool:
    """A name such as `tabu_length` leaves it open."""
    return not names_a_result(name) or plainness(name) == Plainness.QUALIFIED


def _spanning(column: pd.Series) -> Factor | None:
    if column.isna().any():
        return None
    if tables.is_number_column(column):
        low, high = float(column.min()), float(column.max())
        is_whole = pd.api.types.is_integer_dtype(column) and column.nunique() > 2 and high - low >= 10
        return Factor(low, high, integer=bool(is_whole)) if -np.inf < low < high < np.inf else None
    levels = sorted(column.unique().tolist(), key=lambda level: natural_order(str(level)))[: _MOST_LEVELS + 1]
    return Factor(levels=levels) if 2 <= len(set(map(str, levels))) == len(levels) <= _MOST_LEVELS else None
