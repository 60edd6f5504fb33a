"""Checks of the arguments that many analyses share."""

import math
from collections.abc import Sequence
from typing import TypeVar, cast

import numpy as np

from expkit._core.errors import InputError
from expkit._core.text import listing, number

Seed = np.random.Generator | int | None
Choice = TypeVar("Choice", bound=str)


def check_alpha(alpha: float) -> None:
    if not isinstance(alpha, float | np.floating) or not 0 < alpha < 1:
        raise InputError(f"alpha is a number between 0 and 1, such as 0.05, not {alpha!r}.")


def one_of(option: str, value: object, choices: Sequence[Choice]) -> Choice:
    """The choice that `value` names, in any letter case. It has their type, such as a `Literal`."""
    if not isinstance(value, str) or value.lower() not in choices:
        raise InputError(f"{option}= is {value!r}. The choices are {listing(choices)}.")
    return cast(Choice, value.lower())


def flag(option: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{option}= is True or False, not {value!r}.")
    return bool(value)


def optional_flag(option: str, value: object) -> bool | None:
    return None if value is None else flag(option, value)


def whole(option: str, value: object, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < least:
        raise InputError(f"{option}= is a whole number, {least} or more, not {value!r}.")
    return int(value)


def finite(option: str, value: object, least: float = -math.inf) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float | np.integer | np.floating):
        raise InputError(f"{option}= is a number, not {value!r}.")
    if not math.isfinite(value) or value < least:
        bound = f", {number(least)} or more" if least > -math.inf else ""
        raise InputError(f"{option}= is a finite number{bound}, not {value!r}.")
    return float(value)


def drawn_seed(rng: Seed) -> int:
    """A seed for a result to keep, so that its resamples are the same whenever they are drawn."""
    return int(np.random.default_rng(rng).integers(2**63))
