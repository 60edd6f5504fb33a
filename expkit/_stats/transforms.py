"""Transformations of a response: powers and Box-Cox, and the errors on which different instances can be pooled.

SciPy and statsmodels choose Box-Cox's power for one sample. Here the callers choose it, for the residuals of a model.
"""

from collections.abc import Mapping
from typing import Literal, TypeAlias, get_args

import numpy as np
import pandas as pd

from expkit._core import tables
from expkit._core.columns import found_measures
from expkit._core.errors import InputError
from expkit._core.text import count, listing
from expkit._core.vocabulary import plain

Transformation = Literal["none", "relative error", "invariant error", "standard score", "rank", "log"]
TRANSFORMATIONS: tuple[Transformation, ...] = get_args(Transformation)
ERRORS = ("relative error", "invariant error")
# A number, a number for each instance, or the name of a column.
Reference: TypeAlias = float | Mapping[str, float] | pd.Series | str | None

# The square of e to this power is still finite.
_LARGEST_LOG = 300
_BEST_KNOWN = ("bestknown", "bestknownvalue", "bestknownsolution", "bks", "bkv", "optimum", "optimal", "opt")


def to_power(values: np.ndarray, power: float) -> np.ndarray:
    """ln y at power 0, else y to the power, negated if that is below 0. So the order of the values stays.

    Box and Cox's (y^λ - 1)/λ gives the same tests and predictions, but loses the digits of small y^λ.
    """
    return np.sign(power) * values**power if power else np.log(values)


def from_power(values: np.ndarray, power: float) -> np.ndarray:
    """The inverse of `to_power`. A value that nothing maps to becomes the nearest end of the range."""
    with np.errstate(over="ignore", divide="ignore"):
        return abs(np.maximum(np.sign(power) * values, 0)) ** (1 / power) if power else np.exp(values)


def box_cox(logs: np.ndarray, power: float) -> np.ndarray:
    """(y^λ - 1)/λ from ln y, with y in units of its geometric mean.

    All powers then have the same Jacobian, so that the likelihoods of their fits can be compared.
    """
    logs = logs - logs.mean()
    return np.expm1(np.minimum(power * logs, _LARGEST_LOG)) / power if power else logs


def best_known_column(runs: pd.DataFrame, value: str) -> str | None:
    """Such a column belongs to the first measure, unless its name says otherwise."""
    names = {plain(str(name)): name for name in runs if name != value and _is_numeric(runs[name])}
    own = [names[key] for word in _BEST_KNOWN if (key := word + plain(value)) in names]
    general = [names[word] for word in _BEST_KNOWN if word in names]
    if own or not general:
        return next(iter(own), None)
    return general[0] if [name for name in found_measures(runs) if name != "time"][:1] in ([], [value]) else None


def per_instance(option: str, given: Reference, runs: pd.DataFrame, codes: np.ndarray, names: list[str]) -> np.ndarray:
    """A reference value for each instance; missing where its column has none."""
    if isinstance(given, str):
        if given not in runs or not _is_numeric(runs[given]):
            raise InputError(
                f"{option}= names {given!r}, but the numeric columns are {listing(tables.measures(runs))}."
            )
        by_instance = pd.Series(runs[given].astype(float).to_numpy()).groupby(codes)
        if (varies := by_instance.max() > by_instance.min()).any():
            raise InputError(f"Column {given!r} has several values on the instance {names[varies.idxmax()]!r}.")
        return by_instance.max().to_numpy()
    if isinstance(given, pd.Series | Mapping):
        given = {str(key): item for key, item in given.items()}
    values = [tables.for_instance(option, given, name) for name in names]
    if not all(isinstance(each, int | float | np.number) and not np.isinf(each) for each in values):
        raise InputError(f"{option}= is a number, a dict from instance to number, or a column's name, not {given!r}.")
    return np.array(values, dtype=float)


def divisors(method: str, best: np.ndarray, worst: np.ndarray, has_errors: np.ndarray, names: list[str]) -> np.ndarray:
    """What each instance's errors are divided by. Costs come with smaller as better."""
    unit = abs(best) if method == "relative error" else worst - best
    if (undefined := (unit <= 0) & has_errors).any():
        where = f"{count(undefined.sum(), 'instance')} ({listing(np.array(names)[undefined], most=4)})"
        if method == "relative error":
            raise InputError(
                f"The relative error is undefined on {where}, whose best value is 0. Try the invariant one."
            )
        raise InputError(f"The invariant error is undefined on {where}, where worst= is no worse than the best value.")
    return np.where(unit > 0, unit, 1.0)


def _is_numeric(column: pd.Series) -> bool:
    values = column.cat.categories.to_series() if isinstance(column.dtype, pd.CategoricalDtype) else column
    return tables.is_number_column(values)
