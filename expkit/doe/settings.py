"""Settings of the factors: as users give them, as configurations, and in sentences."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from expkit._core.errors import InputError
from expkit._core.result import Result
from expkit._core.text import listing, rough
from expkit.doe.designs.factors import Factor, Factors

Settings = Mapping[str, Any]
Points: TypeAlias = pd.DataFrame | pd.Series | Settings | Result


def as_table(points: object) -> pd.DataFrame:
    """From a table, a design, or a dict or Series with one value or a list for each factor."""
    if isinstance(points, pd.Series | Mapping):
        given = dict(points.items())
        try:
            points = pd.DataFrame(given if any(np.ndim(value) for value in given.values()) else [given])
        except ValueError:
            raise InputError("Give each factor one value, or lists of the same length.") from None
    elif isinstance(points, Result):
        points = points.to_frame()
    if not isinstance(points, pd.DataFrame) or not len(points):
        raise InputError("Give settings as a dict, a design, or a table with a column for each factor and some rows.")
    return points


def setting_at(table: pd.DataFrame, row: int = 0) -> dict[str, Any]:
    """A row as a configuration, in which integers stay integers."""
    return {str(name): value for name, value in table.iloc[[row]].to_dict("records")[0].items()}


def setting_text(setting: Settings, factors: Factors | None = None) -> str:
    """With `factors`, a range that is narrow for its size gets the digits that tell its values apart."""

    def shown(value: Any, factor: Factor) -> object:
        if not isinstance(value, float):
            return value
        shared = int(np.log10(max(abs(factor.low) / (factor.high - factor.low), 1)))
        return f"{value:,.{min(3 + shared, 15)}g}" if shared > 1 else rough(value, 3 + shared)

    parts = (f"{name} = {shown(value, (factors or {}).get(name, Factor()))}" for name, value in setting.items())
    return listing(parts, quote=False)
