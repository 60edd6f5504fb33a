"""Configurations that users write, held against the space."""

import math
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from expkit._core.errors import InputError
from expkit._core.text import listing
from expkit.tuning.irace.r_values import Vector, text_of
from expkit.tuning.space.axes import scalars, vector
from expkit.tuning.space.conditions import Rules
from expkit.tuning.space.parameters import LARGEST_REAL, Choice, Integer, Parameter


def value_of(name: str, parameter: Parameter, given: Any) -> float:
    """A number, a level's place, or NaN for no value."""
    given = given.item() if isinstance(given, np.generic) else given
    if given is None or given is pd.NA or (isinstance(given, float) and math.isnan(given)):
        return math.nan
    if isinstance(parameter, Choice):
        with suppress(ValueError):
            return parameter.levels.index(given)
        # The levels of a file are text, but 2 is a natural way to write "2".
        if isinstance(given, str | int | float) and text_of(given) in (texts := list(map(text_of, parameter.levels))):
            return texts.index(text_of(given))
        raise InputError(f"{name} is {given!r}, but its levels are {listing(parameter.levels)}.")
    is_number = isinstance(given, int | float) and not isinstance(given, bool) and abs(given) <= LARGEST_REAL
    if not is_number or (isinstance(parameter, Integer) and given % 1):
        raise InputError(f"{name} is {given!r}, but must be a {'whole ' * isinstance(parameter, Integer)}number.")
    return float(given)


@np.errstate(all="ignore")
def checked(rules: Rules, configuration: Mapping[str, Any], *, lenient: bool = False) -> dict[str, Any]:
    """`lenient` drops the values of inactive parameters, which are otherwise a fault."""
    if not isinstance(configuration, Mapping | pd.Series):
        raise InputError(f"a configuration maps names to values, as in {{'ants': 25}}, not {configuration!r}.")
    if unknown := [name for name in dict(configuration) if name not in rules.parameters]:
        raise InputError(f"there is no parameter {listing(unknown)}. The parameters are {listing(rules.parameters)}.")
    columns: dict[str, Vector] = {}
    found = {}
    for name in rules.order:
        values = _values(rules, name, configuration.get(name), columns, lenient)
        columns[name] = vector(rules.parameters[name], values)
        found[name] = scalars(rules.parameters[name], values)[0]
    for rule in rules.forbidden:
        if rule.holds(columns)[0]:
            raise InputError(f"it is forbidden by {rule.text}.")
    return {name: found[name] for name in rules.parameters if found[name] is not None}


def _values(rules: Rules, name: str, given: Any, columns: Mapping[str, Vector], lenient: bool) -> np.ndarray:
    parameter = rules.parameters[name]
    is_active = rules.active(name, columns)[0]
    value = value_of(name, parameter, given if is_active or not lenient else None)
    is_fixed = isinstance(parameter, Choice) and len(parameter.levels) == 1
    if not is_active:
        if math.isnan(value) or is_fixed:
            return np.array([np.nan])
        needs = [parameter.when] if parameter.when else []
        needs += [f"{used} has a value" for used in rules.bounding(name)]
        raise InputError(f"{name} is {given!r}, but exists only when {listing(needs, quote=False)}. Give it no value.")
    if is_fixed:
        return np.zeros(1)
    if math.isnan(value):
        raise InputError(f"{name} has no value.")
    axis = rules.axis(name, columns)
    if not (axis.is_usable[0] and axis.low[0] <= value <= axis.high[0]):
        raise InputError(f"{name} is {given!r}, outside its range of {axis.low[0]:.15g} to {axis.high[0]:.15g}.")
    return axis.kept(np.array([value])) if axis.is_real else np.array([value])
