"""What ties a space's parameters together: conditions, bounds that depend on others, and forbidden combinations."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from graphlib import CycleError, TopologicalSorter

import numpy as np

from expkit._core.errors import InputError
from expkit._core.text import listing
from expkit.tuning.irace.r_expressions import Expression
from expkit.tuning.irace.r_values import Kind, Vector, comparable
from expkit.tuning.space.axes import Axis, vector
from expkit.tuning.space.parameters import Choice, Integer, Ordinal, Parameter

MOST_FORBIDDEN = 5_000
MOST_TERMS = 100_000
Columns = Mapping[str, Vector]


class RuleError(InputError):
    """A fault in a parameter (`subject` is its name) or in a forbidden line (`subject` is its place)."""

    subject: str | int = ""


class Rules:
    """`order` has each parameter after those that it depends on. `doubts` have a subject, as errors do."""

    def __init__(self, parameters: Mapping[str, Parameter], forbidden: Sequence[str], digits: int | None) -> None:
        self.parameters, self.digits = parameters, digits
        self._blank = {name: vector(each, np.full(1, np.nan)) for name, each in parameters.items()}
        self._levels = {name: (set(each.texts()), set(each.as_numeric())) for name, each in self._blank.items()}
        self._terms = 0
        self._axes: dict[str, Axis] = {}
        self.doubts: list[tuple[str | int, str]] = []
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
        if len(forbidden) > MOST_FORBIDDEN:
            with _blaming(MOST_FORBIDDEN, "Too many forbidden combinations"):
                raise InputError(f"the limit is {MOST_FORBIDDEN:,}.")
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
        if name in self._axes:
            return self._axes[name]
        low, high = (
            end.numbers(columns) if isinstance(end, Expression) else np.array([end]) for end in self._bounds[name]
        )
        if isinstance(self.parameters[name], Integer):
            low, high = np.trunc(low), np.trunc(high)
        axis = Axis(self.parameters[name], low, high, self.digits)
        return axis if self.bounding(name) else self._axes.setdefault(name, axis)

    def active(self, name: str, columns: Columns) -> np.ndarray:
        active = self.conditions[name].holds(columns) if name in self.conditions else np.ones(1, bool)
        for used in self.bounding(name):
            active = active & ~columns[used].expanded().missing
        return active

    def _expression(self, text: str, subject: str | int, what: str) -> Expression:
        what = f"{what}, {text if len(text) <= 200 else text[:200] + '...'}"
        with _blaming(subject, what):
            expression = Expression(text, self.parameters)
            self._terms += expression.size()
            if self._terms > MOST_TERMS:
                raise InputError(f"the expressions of a space hold at most {MOST_TERMS:,} terms in all.")
            # Types do not depend on values, so one trial finds every misuse.
            expression.numbers({name: self._blank[name] for name in expression.names})
            if doubt := next(filter(None, (self._doubt(*each) for each in expression.comparisons())), None):
                self.doubts.append((subject, f"{what}: {doubt}"))
        return expression

    def _doubt(self, name: str, sign: str, constant: Vector) -> str | None:
        """No fault, since people take levels out of a space and leave its conditions alone."""
        parameter, is_equality = self.parameters[name], sign in ("==", "!=", "%in%")
        if constant.missing[0]:
            return None
        text, number = constant.texts()[0], constant.as_numeric()[0]
        if not isinstance(parameter, Choice):
            return f"{name!r} is a number, and never {text!r}." if np.isnan(number) else None
        if is_equality:
            texts, numbers = self._levels[name]
            if text in texts if Kind.TEXT in (constant.kind, self._blank[name].kind) else number in numbers:
                return None
            hint = " Levels are text, so write it in quotes." * (number in numbers)
            return f"{name!r} has no level {text!r}, only {listing(parameter.levels)}.{hint}"
        levels, wanted = comparable(self._blank[name], constant)
        if self._blank[name].kind is not Kind.TEXT:
            return None
        if np.isnan(number):
            is_odd = isinstance(parameter, Ordinal) and (np.diff(np.sign(levels[:-1] - wanted)) < 0).any()
            return f"the levels of {name!r} compare in alphabetical order. Use %in%." if is_odd else None
        is_odd = (np.abs(np.sign(levels - wanted) - np.sign(self._blank[name].as_numeric() - number)) > 0).any()
        return (
            f"the levels of {name!r} compare as text, where '10' < '5'. Write as.numeric({name})." if is_odd else None
        )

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
                if not np.allclose(ends, [axis.low[0], axis.high[0]], rtol=0.01, atol=0):
                    reach = f"with digits = {self.digits}, it only takes values from {ends[0]:g} to {ends[1]:g}"
                    self.doubts.append((name, f"Parameter {name!r}: {reach}. Raise digits."))


@contextmanager
def _blaming(subject: str | int, what: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        blamed = RuleError(f"{what}: {error}")
        blamed.subject = subject
        raise blamed from None
