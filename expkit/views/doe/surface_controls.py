"""Controls whose value has an entry for each factor."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from expkit._core.errors import InputError
from expkit._core.text import listing
from expkit.doe.designs.factors import Factor, Factors, factors_of
from expkit.readers.options import split_names
from expkit.views._base.controls import Control, Slider, Text

_STOPS = 21


@dataclass(frozen=True)
class Holdable:
    # The most telling first.
    factors: Factors
    # Those that need no value, being on the axes.
    free: tuple[str, ...]

    def stops(self, amount: int = _STOPS) -> dict[str, list[Any]]:
        """Evenly spaced values of each factor that is held."""
        return {name: _stops(factor, amount) for name, factor in self.factors.items() if name not in self.free}


class Holds(Slider):
    """A value for each factor that is off the axes. A report's slider moves the first of them."""

    def accept(self, value: Any, domain: Holdable) -> dict[str, Any]:  # type: ignore[override]
        given = _entries(self, value, "ants=30,rho=0.5")
        if unknown := [name for name in given if name not in domain.factors]:
            raise InputError(f"{self.name} names {listing(unknown)}, but the factors are {listing(domain.factors)}.")
        held = self.initial(domain)
        for name in held.keys() & given.keys():
            factor = domain.factors[name]
            if not np.isfinite(coded := factor._code([given[name]])).all():
                wanted = f"one of {listing(factor.levels)}" if factor.levels else "a number in its range"
                raise InputError(f"{self.name} sets {name} to {given[name]!r}, but it must be {wanted}.")
            held[name] = factor._decode(coded).tolist()[0] if factor.levels or factor.integer else float(given[name])
        return held

    def initial(self, domain: Holdable) -> dict[str, Any]:
        return {name: stops[(len(stops) - 1) // 2] for name, stops in domain.stops().items()}

    def show(self, value: Any) -> str:
        return ", ".join(f"{name} = {shown(each)}" for name, each in value.items()) or "nothing"

    def steps(self, value: Any, domain: Holdable, most: int) -> Sequence[Any]:  # type: ignore[override]
        name = next(iter(value), None)
        if name is None:
            return [value]
        stops = {value[name], *domain.stops(5)[name]}
        return [value | {name: each} for each in sorted(stops, key=lambda each: domain.factors[name]._code([each])[0])]


class Ranges(Text):
    """Factors as they were designed, typed as `ants=10:50:integer, rho=0.01:1:log`."""

    def accept(self, value: Any, domain: None) -> Any:
        given = _entries(self, getattr(value, "factors", value), "ants=10:50, rho=0.01:1:log")
        typed = {name: _typed(name, each) if isinstance(each, str) else each for name, each in given.items()}
        return factors_of(typed) if typed else None

    def show(self, value: Any) -> str:
        ranges = {name: each for name, each in (value or {}).items() if not each.levels}
        return ", ".join(
            f"{name}={each.low:.12g}:{each.high:.12g}{':log' * each.log}{':integer' * each.integer}"
            for name, each in ranges.items()
        )


def shown(value: object) -> str:
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def _entries(control: Control, value: Any, example: str) -> dict[str, Any]:
    if isinstance(value, Mapping):
        return dict(value)
    pairs = [item.rpartition("=") for item in split_names(value)] if isinstance(value, str) else [("", "", "")]
    if not all(equals for _, equals, _ in pairs):
        raise InputError(f"{control.name} is written like {example}, not {value!r}.")
    return {name.strip(): text.strip() for name, _, text in pairs}


def _typed(name: str, text: str) -> Factor:
    parts = [part.strip().lower() for part in text.split(":")]
    try:
        low, high = map(float, parts[:2])
    except ValueError:
        raise InputError(f"The range of {name} is written like 10:50, not {text!r}.") from None
    if unknown := [word for word in parts[2:] if word not in ("log", "integer")]:
        raise InputError(f"The range of {name} may end in :log or :integer, not {listing(unknown)}.")
    return Factor(low, high, log="log" in parts, integer="integer" in parts)


def _stops(factor: Factor, amount: int) -> list[Any]:
    if factor.levels:
        return list(factor.levels)
    values = factor._decode(np.linspace(-1, 1, amount)).tolist()
    if factor.log and not factor.integer:
        values[1:-1] = [float(f"{each:.3g}") for each in values[1:-1]]
    return list(dict.fromkeys(values))
