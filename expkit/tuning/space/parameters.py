"""The four kinds of parameter."""

import math
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import KW_ONLY, dataclass, fields
from typing import Any

import numpy as np

from expkit._core.arguments import finite, flag
from expkit._core.errors import InputError
from expkit._core.text import listing, number
from expkit.tuning.irace.r_values import text_of

# Beyond this, a float between 0 and 1 cannot tell neighbouring whole numbers apart.
LARGEST_INTEGER = 10**13
LARGEST_REAL = 1e150


@dataclass(frozen=True, repr=False)
class _Parameter:
    _: KW_ONLY
    when: str | None = None
    label: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.when, str | None):
            raise InputError(f"when= is a condition as text, such as \"ls == 'on'\", not {self.when!r}.")
        if not isinstance(self.label, str | None):
            raise InputError(f"label= is a switch as text, such as '--ants ', not {self.label!r}.")

    def __repr__(self) -> str:
        values = [(each, getattr(self, each.name)) for each in fields(self)]
        plain = [repr(list(value) if isinstance(value, tuple) else value) for each, value in values if not each.kw_only]
        named = [f"{each.name}={value!r}" for each, value in values if each.kw_only and value != each.default]
        return f"{type(self).__name__}({', '.join(plain + sorted(named, key=lambda text: text[:3] != 'log'))})"


@dataclass(frozen=True, repr=False)
class Range(_Parameter):
    low: float | str
    high: float | str
    _: KW_ONLY
    log: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        flag("log", self.log)
        for name in ("low", "high"):
            if not isinstance(end := getattr(self, name), str):
                object.__setattr__(self, name, self._end(name, end))
        if not isinstance(self.low, str) and not isinstance(self.high, str) and self.low >= self.high:
            raise InputError(
                f"The range is {number(self.low)} to {number(self.high)}, but low must be below high. "
                "A fixed parameter is a category of one level."
            )

    def _end(self, name: str, given: object) -> float:
        largest = LARGEST_INTEGER if isinstance(self, Integer) else LARGEST_REAL
        given = given.item() if isinstance(given, np.generic) else given
        if isinstance(given, int | float) and abs(given) > largest:
            raise InputError(
                f"The ends of the range lie between -{largest:.0e} and {largest:.0e}, but {name} does not."
            )
        end = finite(name, given)
        if self.log and end < 1 / LARGEST_REAL:
            raise InputError(f"A logarithmic range lies above 0, but {name} is {number(end)}.")
        if isinstance(self, Integer) and not end.is_integer():
            raise InputError(f"An integer range has whole ends, but {name} is {end}.")
        return int(end) if end.is_integer() and abs(end) <= LARGEST_INTEGER else end


@dataclass(frozen=True, repr=False)
class Choice(_Parameter):
    levels: Sequence[Any]

    def __post_init__(self) -> None:
        super().__post_init__()
        # A set has no order that lasts from one session to the next.
        if isinstance(self.levels, str | bytes | Set | Mapping) or not isinstance(self.levels, Iterable):
            raise InputError(f"The levels are a list, such as ['on', 'off'], not {self.levels!r}.")
        levels = tuple(each.item() if isinstance(each, np.generic) else each for each in self.levels)
        for level in levels:
            if not isinstance(level, str | int | float) or (isinstance(level, float) and not math.isfinite(level)):
                raise InputError(
                    f"A level is text, a finite number, True or False, not {level!r}. "
                    "Give it a name, and look that up in the target."
                )
        if not 0 < len(levels) == len(set(levels)) == len(set(map(text_of, levels))):
            raise InputError(f"There must be one or more levels, all distinct, but they are {listing(levels)}.")
        object.__setattr__(self, "levels", levels)


@dataclass(frozen=True, repr=False)
class Real(Range):
    """A number from `low` to `high`, which may be expressions in other parameters, such as "size / 2".

    With `log`, equal steps are equal ratios. The parameter exists only `when` a condition holds, such as
    "ls == 'on'". `label` is its switch on a command line, such as "--rho ".
    """


@dataclass(frozen=True, repr=False)
class Integer(Range):
    """A whole number from `low` to `high`, both included. The other arguments are those of `Real`."""


@dataclass(frozen=True, repr=False)
class Ordinal(Choice):
    """One of `levels`, where neighbours are alike. `when` and `label` are those of `Real`."""


@dataclass(frozen=True, repr=False)
class Categorical(Choice):
    """One of `levels`, in no order; a single level fixes the parameter. `when` and `label` are those of `Real`."""


Parameter = Real | Integer | Ordinal | Categorical
