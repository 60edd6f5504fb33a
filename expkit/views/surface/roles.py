"""Which columns of a runs table are the factors of an experiment, and which its responses."""

from dataclasses import dataclass
from itertools import dropwhile

import numpy as np
import pandas as pd

from expkit import tables
from expkit._core.groups import is_within
from expkit.doe.factors import Factor
from expkit.text import natural_order

_MOST_LEVELS, _MOST_FACTORS = 12, 20
_BOOKKEEPING = (*tables.KEYS, "seed", "status", "cutoff", "solved", "order", "message", "stage", "block")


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
        names = [name for name in table if name not in _BOOKKEEPING and not name.startswith(tables.DIRECTION_PREFIX)]
        numeric = [name for name in names if tables.is_number_column(table[name]) and table[name].notna().any()]
        if len(numeric) < 2:
            return cls({}, [], [], numeric, False)
        found = {name: _spanning(table[name]) for name in names if name not in tables.CLOCKS}
        candidates = {name: factor for name, factor in found.items() if factor}
        codes = {name: pd.factorize(table[name])[0] for name in ("algorithm", "instance", *candidates)}
        parameters, features = (
            [name for name in candidates if _follows(codes[key], codes[name])] for key in tables.KEYS[:2]
        )
        # Without repeated runs every column follows the algorithm, and only a design's few levels or the name tell.
        first = str(table["algorithm"].iloc[0])
        few = [name for name in candidates if codes[name].max() < min(_MOST_LEVELS, len(table) / 2.5)]
        parameters = parameters or list(dropwhile(lambda name: not first.startswith(f"{name}="), candidates))
        factors = [
            name for name in candidates if name in parameters or name in features or (name in few and not parameters)
        ]
        responses = sorted(
            numeric, key=lambda name: (name in factors, name in tables.CLOCKS, name != "cost", name == "time")
        )
        if responses[0] in factors or not factors:
            responses.insert(0, responses.pop(responses.index("cost" if "cost" in numeric else numeric[-1])))
        if not parameters and codes["algorithm"].max() + 1 in (1, len(table)) and len(factors) < 2:
            factors = [name for name in candidates if name not in (responses[0], "time")]  # As in a hypercube.
        varied = [name for name in parameters if not candidates[name].levels]
        is_designed = len(varied) >= 2 and codes["algorithm"].max() > len(parameters) and responses[0] not in parameters
        return cls(
            candidates, factors[:_MOST_FACTORS], [n for n in features if n not in parameters], responses, is_designed
        )


def _follows(groups: np.ndarray, codes: np.ndarray) -> bool:
    """Whether a column is constant within groups, of which some have several rows."""
    return bool(groups.max() + 1 < len(groups)) and is_within(groups, codes)


def _spanning(column: pd.Series) -> Factor | None:
    if column.isna().any():
        return None
    if tables.is_number_column(column):
        low, high = float(column.min()), float(column.max())
        is_whole = pd.api.types.is_integer_dtype(column) and column.nunique() > 2 and high - low >= 10
        return Factor(low, high, integer=bool(is_whole)) if -np.inf < low < high < np.inf else None
    levels = sorted(column.unique().tolist(), key=lambda level: natural_order(str(level)))[: _MOST_LEVELS + 1]
    return Factor(levels=levels) if 2 <= len(set(map(str, levels))) == len(levels) <= _MOST_LEVELS else None
