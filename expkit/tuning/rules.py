"""What ties a space's parameters together: conditions, bounds that depend on others, and forbidden combinations."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from graphlib import CycleError, TopologicalSorter

import numpy as np

from expkit.errors import InputError
from expkit.readers.r_expressions import Expression
from expkit.readers.r_values import Kind, Vector, comparable
from expkit.text import listing
from expkit.tuning.axes import Axis, vector
from expkit.tuning.parameters import Choice, Integer, Parameter

Columns = Mapping[str, Vector]


class RuleError(InputError):
    """A fault in a parameter (`subject` is its name) or in a forbidden line (`subject` is its place)."""

    subject: str | int = ""


class Rules:
    """`order` has each parameter after those that it depends on."""

    def __init__(self, parameters: Mapping[str, Parameter], forbidden: Sequence[str], digits: int | None) -> None:
        self.parameters, self.digits = parameters, digits
        self._blank = {name: vector(each, np.full(1, np.nan)) for name, each in parameters.items()}
        self.conditions: dict[str, Expression] = {}
        self._bounds: dict[str, list[Expression | float]] = {}
        for name, each in parameters.items():
            if each.when is not None:
                self.conditions[name] = self._expression(each.when, name, f"The condition of {name!r}")
            ends = (0, len(each.levels) - 1) if isinstance(each, Choice) else (each.low, each.high)
            self._bounds[name] = [
                self._expression(end, name, f"The bound of {name!r}") if isinstance(end, str) else float(end)
                for end in ends
            ]
            self._check_range(name)
        self.forbidden = [self._expression(text, i, "The forbidden combination") for i, text in enumerate(forbidden)]
        try:
            self.order = list(TopologicalSorter({name: self.parents(name) for name in parameters}).static_order())
        except CycleError as error:
            first, *others = error.args[1][::-1]
            chain = ", which depends on ".join(map(repr, others))
            with _blaming(first, "The parameters form a cycle"):
                raise InputError(f"{first!r} depends on {chain}.") from None

    def parents(self, name: str) -> list[str]:
        return [*(self.conditions[name].names if name in self.conditions else ()), *self.bounding(name)]

    def bounding(self, name: str) -> list[str]:
        """The parameters that the bounds of this one use."""
        return [used for end in self._bounds[name] if isinstance(end, Expression) for used in end.names]

    def axis(self, name: str, columns: Columns) -> Axis:
        low, high = (
            end.numbers(columns) if isinstance(end, Expression) else np.array([end]) for end in self._bounds[name]
        )
        if isinstance(self.parameters[name], Integer):
            low, high = np.trunc(low), np.trunc(high)
        return Axis(self.parameters[name], low, high, self.digits)

    def active(self, name: str, columns: Columns) -> np.ndarray:
        active = self.conditions[name].holds(columns) if name in self.conditions else np.ones(1, bool)
        for used in self.bounding(name):
            active = active & ~columns[used].expanded().missing
        return active

    def _expression(self, text: str, subject: str | int, what: str) -> Expression:
        with _blaming(subject, f"{what}, {text if len(text) <= 200 else text[:200] + '...'}"):
            expression = Expression(text, self.parameters)
            # Types do not depend on values, so one trial finds every misuse.
            expression.numbers({name: self._blank[name] for name in expression.names})
            for name, sign, constant in expression.comparisons():
                self._check_level(name, sign, constant)
        return expression

    def _check_level(self, name: str, sign: str, constant: Vector) -> None:
        parameter = self.parameters[name]
        if sign not in ("==", "!=", "%in%") or constant.missing[0]:
            return
        if isinstance(parameter, Choice):
            levels, wanted = comparable(self._blank[name], constant)
            if wanted[0] not in levels:
                raise InputError(f"{name!r} has no level {constant.texts()[0]!r}, only {listing(parameter.levels)}.")
        elif constant.kind is Kind.TEXT and np.isnan(constant.as_numeric()[0]):
            raise InputError(f"{name!r} is a number, and never {constant.texts()[0]!r}.")

    def _check_range(self, name: str) -> None:
        if self.bounding(name):
            return
        with _blaming(name, f"Parameter {name!r}"), np.errstate(all="ignore"):
            axis = self.axis(name, {})
            if not axis.is_usable[0]:
                raise InputError(f"its range, {axis.low[0]:g} to {axis.high[0]:g}, cannot be used.")
            if axis.is_real and self.digits is not None:
                ends = axis.on_grid(np.concatenate([axis.low, axis.high]), axis.low, axis.high)
                if not ends[0] < ends[1]:
                    raise InputError(
                        f"with digits = {self.digits}, its range holds fewer than two values. Raise digits."
                    )


@contextmanager
def _blaming(subject: str | int, what: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        blamed = RuleError(f"{what}: {error}")
        blamed.subject = subject
        raise blamed from None
