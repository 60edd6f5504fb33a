"""One parameter as a coordinate from 0 to 1. Its value is a float: a number, a level's place, or NaN if inactive."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from expkit.tuning.irace.r_values import Kind, Vector
from expkit.tuning.space.parameters import LARGEST_INTEGER, LARGEST_REAL, Choice, Integer, Parameter, Real

Floats = Any  # One number or an array of them.

_DRAWN_DIGITS = 6
# Enough for what users type, and few enough to survive the way to a coordinate and back.
_KEPT_DIGITS = 12
_EXACT_POWERS_OF_TEN = 22


@dataclass(frozen=True)
class Axis:
    """A parameter with its bounds, which may differ from one configuration to the next."""

    parameter: Parameter
    low: Floats
    high: Floats
    digits: int | None

    @property
    def is_real(self) -> bool:
        return isinstance(self.parameter, Real)

    @property
    def is_log(self) -> bool:
        return not isinstance(self.parameter, Choice) and self.parameter.log

    @cached_property
    def is_usable(self) -> Floats:
        largest = LARGEST_REAL if self.is_real else LARGEST_INTEGER
        return (
            (self.low <= self.high) & (self.high <= largest) & (self.low > 0 if self.is_log else self.low >= -largest)
        )

    def share(self, values: Floats) -> Floats:
        """How far along the axis. A whole number's cell reaches from it to the next."""
        top = self.high + (not self.is_real)
        if self.is_log:
            gone, length = np.log(values / self.low), np.log(top / self.low)
        else:
            gone, length = values - self.low, top - self.low
        return np.where(length == 0, 0.5 + gone, gone / np.where(length == 0, 1, length))

    def coordinates(self, values: Floats) -> Floats:
        return self.share(values) if self.is_real else (self.share(values) + self.share(values + 1)) / 2

    def values(self, coordinates: np.ndarray) -> np.ndarray:
        top = self.high + (not self.is_real)
        raw = self.low * (top / self.low) ** coordinates if self.is_log else self.low + coordinates * (top - self.low)
        if not self.is_real:
            return _within(np.floor(raw), self.low, self.high)
        return self.kept(np.where(coordinates == 1, self.high, raw))

    def kept(self, values: np.ndarray) -> np.ndarray:
        """Real values without the digits that a coordinate cannot hold."""
        short = _rounded(values, self._kept_decimals(values))
        return np.where((values == self.low) | (values == self.high), values, _within(short, self.low, self.high))

    def on_grid(self, values: np.ndarray, least: Floats, most: Floats) -> np.ndarray:
        """The nearest values from `least` to `most` that have no more digits than are drawn; NaN if there is none."""
        values = _within(values, least, most)
        if self.is_real:
            decimals = self._drawn_decimals(values)
            short = _rounded(values, decimals)
            inwards = (short < least).astype(float) - (short > most)
            if self.digits is None:
                values = np.where((inwards != 0) | (values == least) | (values == most), self.kept(values), short)
            else:
                values = _rounded(short + inwards * 10.0**-decimals, decimals)
        return np.where((least <= values) & (values <= most), values, np.nan)

    def _kept_decimals(self, values: np.ndarray) -> Floats:
        size = values if self.is_log else np.maximum(np.abs(self.low), np.abs(self.high))
        return np.maximum(_decimals(size, _KEPT_DIGITS), self._usual_decimals(values))

    def _drawn_decimals(self, values: np.ndarray) -> Floats:
        if self.digits is None:
            return self._usual_decimals(values)
        return np.minimum(self.digits, self._kept_decimals(values))

    def _usual_decimals(self, values: np.ndarray) -> Floats:
        width = values * np.minimum(1, np.log(self.high / self.low)) if self.is_log else self.high - self.low
        return _decimals(width, _DRAWN_DIGITS)


def vector(parameter: Parameter, values: np.ndarray) -> Vector:
    """The values as conditions see them."""
    if isinstance(parameter, Choice):
        return Vector.of([*parameter.levels, None], _places(values))
    return Vector(Kind.NUMBER, values)


def scalars(parameter: Parameter, values: np.ndarray) -> list[Any]:
    """The values as targets see them, with None where inactive."""
    if isinstance(parameter, Choice):
        return np.array([*parameter.levels, None], object)[_places(values)].tolist()
    plain = int if isinstance(parameter, Integer) else float
    return [plain(each) if each == each else None for each in values.tolist()]


def _places(values: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(values), -1, values).astype(int)


def _within(values: Floats, least: Floats, most: Floats) -> np.ndarray:
    """As np.clip, which takes several times as long on a few values."""
    return np.minimum(np.maximum(values, least), most)


def _decimals(size: Floats, digits: int) -> Floats:
    return np.fmax(np.fmin(digits - 1 - np.floor(np.log10(size) + 1e-9), np.where(np.isnan(size), 0, 200)), -200)


def _rounded(values: np.ndarray, decimals: Floats) -> np.ndarray:
    scale = 10.0 ** np.abs(decimals)
    short = np.where(decimals < 0, np.rint(values / scale) * scale, np.rint(values * scale) / scale)
    if (scale > 10.0**_EXACT_POWERS_OF_TEN).any():
        decimals = np.broadcast_to(decimals, values.shape)
        for i in np.flatnonzero(np.abs(decimals) > _EXACT_POWERS_OF_TEN):
            short[i] = round(float(values[i]), int(decimals[i]))
    return short + 0.0
