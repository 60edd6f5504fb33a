"""Controls as data. The live widgets, a report's sliders and the command line's flags derive from these."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from expkit._core.errors import InputError
from expkit._core.tables import as_list, choose
from expkit._core.text import listing, number
from expkit.readers.options import split_names

Settings = Mapping[str, Any]


@dataclass(frozen=True, kw_only=True)
class Control(ABC):
    name: str
    label: str
    help: str
    # What can be chosen. Like a callable default, it is given the view and the settings declared before it.
    domain: Callable[[Any, Settings], Any] = lambda view, settings: None
    default: Any = None
    # The settings whose change makes this one's value meaningless. New data does so too.
    resets_with: tuple[str, ...] = ()
    # Whether the view's data and the settings give this control a use.
    applies: Callable[[Any, Settings], bool] = lambda view, settings: True
    # Puts a shared control behind "More settings".
    is_advanced: bool = False

    @abstractmethod
    def accept(self, value: Any, domain: Any) -> Any:
        """The value in its usual form, or InputError."""

    def initial(self, domain: Any) -> Any:
        """The value where no default is declared."""
        return None

    def parse(self, text: str) -> Any:
        """A value as typed on the command line."""
        return text

    def show(self, value: Any) -> str:
        return "none" if value is None else str(value)

    def steps(self, value: Any, domain: Any, most: int) -> Sequence[Any]:
        """The values to offer where there is no kernel, the present one among them."""
        return [value]

    def _numbers(self, values: Any, amount: int) -> tuple[float, ...]:
        try:
            numbers = tuple(map(float, values.split(",") if isinstance(values, str) else values))
        except (TypeError, ValueError):
            numbers = ()
        if len(numbers) != amount or not all(map(math.isfinite, numbers)):
            wanted = "a number" if amount == 1 else f"{amount} numbers, separated by commas"
            raise InputError(f"{self.name} must be {wanted}, not {values[0] if amount == 1 else values!r}.")
        return tuple(int(value) if value.is_integer() and abs(value) < 1e15 else value for value in numbers)


@dataclass(frozen=True, kw_only=True)
class Choice(Control):
    """One of several names."""

    # A report offers at most this many of them, and the chosen one.
    report_most: int | None = None

    def accept(self, value: Any, domain: Sequence[str]) -> str:
        return choose(self.label.lower(), value, domain)

    def initial(self, domain: Sequence[str]) -> str | None:
        return domain[0] if domain else None

    def steps(self, value: Any, domain: Sequence[str], most: int) -> Sequence[Any]:
        if self.report_most and len(domain) > self.report_most:
            return list(dict.fromkeys([*domain[: self.report_most], value]))
        return domain or [value]


@dataclass(frozen=True, kw_only=True)
class Choices(Control):
    """Some of several names."""

    may_be_empty: bool = False

    def accept(self, value: Any, domain: Sequence[str]) -> list[str]:
        if not as_list(value) and not self.may_be_empty:
            raise InputError(f"Choose at least one of {listing(domain)}.")
        return [choose(self.label.lower().removesuffix("s"), name, domain) for name in dict.fromkeys(as_list(value))]

    def parse(self, text: str) -> list[str]:
        return split_names(text)

    def show(self, value: Any) -> str:
        return ", ".join(value)


class Toggle(Control):
    def accept(self, value: Any, domain: None) -> bool:
        return bool(value)

    def initial(self, domain: None) -> bool:
        return False

    def show(self, value: Any) -> str:
        return "yes" if value else "no"


class Action(Toggle):
    """A button for heavy work. Its result stays until one of `resets_with` changes."""


class Whole(Control):
    """A whole number, zero or more."""

    def accept(self, value: Any, domain: None) -> int:
        if not str(value).strip().isdecimal():
            raise InputError(f"{self.name} must be a whole number, not {value!r}.")
        return int(value)


@dataclass(frozen=True, kw_only=True)
class Number(Control):
    """A typed number, or None."""

    # What None stands for.
    blank: str

    def accept(self, value: Any, domain: None) -> float:
        return self._numbers([value], 1)[0]

    def show(self, value: Any) -> str:
        return self.blank if value is None else str(value)


@dataclass(frozen=True)
class Scale:
    low: float
    high: float
    step: float
    # Whether values outside are wrong, or merely off the slider.
    is_strict: bool = True

    @classmethod
    def covering(cls, low: float, high: float) -> "Scale":
        """One to a few hundred round steps."""
        rough = high / 100 - low / 100 or abs(low) / 100 or 1.0
        if max(abs(low), abs(high)) > 1e300:
            raise InputError("Values beyond ±1e300 cannot be shown. Remove the points that mark failures so.")
        power = 10.0 ** math.floor(math.log10(rough))
        step = max(factor * power for factor in (1, 2, 5) if factor * power <= rough * (1 + 1e-9))
        return cls(tidy(math.floor(low / step) * step), tidy((math.floor(high / step) + 1) * step), step, False)

    def nearest(self, value: float) -> float:
        return tidy(self.low + round((value - self.low) / self.step) * self.step)


def tidy(value: float) -> float:
    """Without the noise that multiples of 0.1 pick up."""
    return float(f"{value:.14g}")


@dataclass(frozen=True, kw_only=True)
class Slider(Control):
    unit: str = ""
    # A report offers at most this many positions.
    report_steps: int = 100
    # Or just these.
    report_values: tuple[float, ...] = ()

    def accept(self, value: Any, domain: Scale) -> Any:
        return self._within([value], 1, domain)[0]

    def show(self, value: Any) -> str:
        return number(value) + self.unit

    def steps(self, value: Any, domain: Scale, most: int) -> Sequence[Any]:
        if self.report_values:
            return sorted({value, *self.report_values})
        total = round((domain.high - domain.low) / domain.step)
        stride = math.ceil(total / min(most, self.report_steps))
        return sorted({value, *(tidy(domain.low + i * domain.step) for i in (*range(0, total, stride), total))})

    def _within(self, values: Any, amount: int, scale: Scale) -> tuple[float, ...]:
        numbers = self._numbers(values, amount)
        for value in numbers:
            if scale.is_strict and not scale.low <= value <= scale.high:
                raise InputError(f"{self.name} must be from {scale.low:g} to {scale.high:g}, not {value:g}.")
        return tuple(value if isinstance(value, int) else tidy(value) for value in numbers)


class LogSlider(Slider):
    """A positive number that spans decades. Its scale's step is one of the logarithm, counted down from the top."""

    def accept(self, value: Any, domain: Scale) -> Any:
        if (value := super().accept(value, domain)) <= 0:
            raise InputError(f"{self.name} must be above 0, not {value:g}.")
        return value

    def steps(self, value: Any, domain: Scale, most: int) -> Sequence[Any]:
        powers = range(math.floor(math.log10(domain.low)), math.ceil(math.log10(domain.high)))
        values = [tidy(digit * 10.0**power) for power in powers for digit in (1, 2, 5)]
        values = [each for each in values if domain.low <= each < domain.high][::-1]
        stride = max(1, math.ceil(len(values) / min(most, self.report_steps)))
        return sorted({value, domain.high, *values[::stride]})

    @staticmethod
    def scale(low: float, high: float) -> Scale:
        return Scale(min(low, high / 10), high, 0.025, is_strict=False)


class Span(Slider):
    """A low and a high value."""

    def accept(self, value: Any, domain: Scale) -> Any:
        return tuple(sorted(self._within(value, 2, domain)))

    def show(self, value: Any) -> str:
        return f"{number(value[0])} to {number(value[1])}{self.unit}"

    def steps(self, value: Any, domain: Scale, most: int) -> Sequence[Any]:
        return [value]


class Point(Control):
    """A value for each of the domain's names, or None. A click on a figure sets it."""

    def accept(self, value: Any, domain: Sequence[str]) -> tuple[float, ...] | None:
        return None if value is None else self._numbers(value, len(domain))

    def show(self, value: Any) -> str:
        return "none" if value is None else ", ".join(map(str, value))


@dataclass(frozen=True, kw_only=True)
class Text(Control):
    """A typed line, or None."""

    # What the empty field says.
    blank: str

    def accept(self, value: Any, domain: None) -> str | None:
        return str(value).strip() or None if value else None


@dataclass(frozen=True, kw_only=True)
class Path(Text):
    """A file to read."""

    blank: str = "path of a file"


# Views that share a setting's name share its flag on the command line.
ALGORITHMS_HELP = "The algorithms to show and compare, separated by commas. Among surfaces the others are grey."
ALPHA = Slider(
    name="alpha",
    label="Alpha",
    help="The level of the tests.",
    domain=lambda view, settings: Scale(0.001, 0.2, 0.001),
    default=0.05,
    report_values=(0.001, 0.01, 0.05, 0.1),
)
SEED = Whole(name="seed", label="Seed", help="The seed of permutations and resamples.", default=1)
