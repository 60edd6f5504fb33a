"""The configurations among which a tuner chooses."""

import warnings
from collections.abc import Iterable, Mapping
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from expkit._core.arguments import Seed, whole
from expkit._core.errors import InputError, InputWarning
from expkit._core.formatting import NO_MATH, table_html
from expkit.doe.designs.factors import Factor
from expkit.experiment.target_runners import switches
from expkit.tuning.space.conditions import Rules, located
from expkit.tuning.space.encoding import Cube
from expkit.tuning.space.parameters import Categorical, Choice, Integer, Parameter, Real

MOST_PARAMETERS = 2_000
MOST_DIGITS = 15


class Space:
    """Parameters by name, less the `forbidden` combinations, such as "alpha == 0 & beta == 0".

    `(low, high)` stands for a `Real`, and a list for a `Categorical`. Reals are drawn with `digits` decimal places,
    or else to about a millionth of their range.
    """

    def __init__(
        self, parameters: Mapping[str, Any], *, forbidden: str | Iterable[str] = (), digits: int | None = None
    ) -> None:
        if not isinstance(parameters, Mapping) or not parameters:
            raise InputError(
                f"A space maps names to parameters, as in {{'ants': Integer(5, 100)}}, not {parameters!r}."
            )
        if len(parameters) > MOST_PARAMETERS:
            raise InputError(f"A space has at most {MOST_PARAMETERS:,} parameters, not {len(parameters):,}.")
        lines = tuple(forbidden) if isinstance(forbidden, Iterable) and not isinstance(forbidden, str) else (forbidden,)
        if not all(isinstance(line, str) for line in lines):
            raise InputError(f"forbidden= holds conditions as text, such as 'a > b', not {forbidden!r}.")
        if digits is not None and (digits := whole("digits", digits)) > MOST_DIGITS:
            raise InputError(f"digits= is at most {MOST_DIGITS}, not {digits}.")
        self._rules = Rules({name: _parameter(name, given) for name, given in parameters.items()}, lines, digits)
        for _, doubt in self._rules.doubts:
            warnings.warn(doubt, InputWarning, stacklevel=2)

    @property
    def rules(self) -> Rules:
        """Its conditions, bounds and forbidden combinations, parsed. A property, since logs hash the attributes."""
        return self._rules

    @property
    def parameters(self) -> dict[str, Parameter]:
        return dict(self._rules.parameters)

    @property
    def forbidden(self) -> tuple[str, ...]:
        return tuple(each.text for each in self._rules.forbidden)

    @property
    def digits(self) -> int | None:
        return self._rules.digits

    def sample(self, n: int, *, rng: Seed = None) -> pd.DataFrame:
        """`n` random configurations, one a row. An inactive parameter has a missing value."""
        cube = Cube(self._rules)
        return cube.frame(cube.decode(cube.uniform(whole("n", n), np.random.default_rng(rng))))

    def switches(self, configuration: Mapping[str, Any]) -> str:
        """The configuration as a command line, such as "--ants 25 --rho 0.5". Without a label, `--name ` is taken."""
        labels = {name: f"--{name} " if each.label is None else each.label for name, each in self.parameters.items()}
        return switches(labels, self._rules.checked(configuration, "This configuration"))

    def to_frame(self) -> pd.DataFrame:
        """A row for each parameter."""
        rows = [
            (name, _kind(each), _domain(each), each.when or "", each.label or "")
            for name, each in self.parameters.items()
        ]
        return pd.DataFrame(rows, columns=["parameter", "type", "values", "when", "label"]).set_index("parameter")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Space) and repr(self) == repr(other)

    def __hash__(self) -> int:
        return hash(repr(self))

    def __repr__(self) -> str:
        rows = "".join(f"    {name!r}: {each!r},\n" for name, each in self.parameters.items())
        forbidden = f", forbidden={list(self.forbidden)!r}" if self.forbidden else ""
        digits = f", digits={self.digits}" if self.digits else ""
        return f"Space({{\n{rows}}}{forbidden}{digits})"

    def _repr_html_(self) -> str:
        table = self.to_frame()
        notes = [f"Forbidden: <code>{escape(line)}</code>" for line in self.forbidden]
        notes += [f"Decimal places of reals: {self.digits}."] if self.digits else []
        paragraphs = "".join(f"<p>{note}</p>" for note in notes)
        return f'<div class="{NO_MATH}">{table_html(table.loc[:, (table != "").any()])}{paragraphs}</div>'


SpaceLike = Space | Mapping[str, Any]


def space_of(given: SpaceLike) -> Space:
    return given if isinstance(given, Space) else Space(given)


def _parameter(name: object, given: Any) -> Parameter:
    if not isinstance(name, str) or not name.strip():
        raise InputError(f"A parameter's name is text, not {name!r}.")
    if isinstance(given, Parameter):
        return given
    with located(f"Parameter {name!r}"):
        if isinstance(given, Factor):
            ranged = Integer if given.integer else Real
            return Categorical(given.levels) if given.levels else ranged(given.low, given.high, log=given.log)
        if not isinstance(given, list | tuple | range | np.ndarray):
            raise InputError(f"give a Real, Integer, Ordinal or Categorical, (low, high) or a list, not {given!r}.")
        are_numbers = all(isinstance(each, int | float | np.number) and not isinstance(each, bool) for each in given)
        if len(given) != 2 or not are_numbers:
            return Categorical(list(given))
        if not isinstance(given, tuple):
            pair = f"{given[0]}, {given[1]}"
            raise InputError(f"[{pair}] may be a range or two levels. Write Real({pair}) or Categorical([{pair}]).")
        return Real(*given)


def _kind(parameter: Parameter) -> str:
    kind = type(parameter).__name__.lower()
    if isinstance(parameter, Choice):
        return kind if len(parameter.levels) > 1 else "fixed"
    return f"{kind}, log" if parameter.log else kind


def _domain(parameter: Parameter) -> str:
    if isinstance(parameter, Choice):
        return ", ".join(repr(each) if each == "" or "," in str(each) else str(each) for each in parameter.levels)
    return f"{parameter.low} to {parameter.high}"
