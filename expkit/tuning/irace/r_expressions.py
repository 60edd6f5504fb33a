"""irace's conditions, forbidden lines and bounds, evaluated as R would for many configurations at once."""

import math
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import reduce

import numpy as np

from expkit._core.errors import InputError
from expkit._core.text import listing
from expkit.tuning.irace.r_syntax import Node, parse
from expkit.tuning.irace.r_values import Kind, Scalar, Vector, comparable

MOST_IN_RANGE = 10_000

# A parameter may bear one of these names, and then the name means the parameter.
CONSTANTS: dict[str, Scalar | None] = (
    dict.fromkeys(["TRUE", "T", "True"], True) | dict.fromkeys(["FALSE", "F", "False"], False)
) | {"NA": None, "Inf": math.inf, "pi": math.pi}

_Function = Callable[..., np.ndarray]
_COMPARISONS: dict[str, _Function] = {
    "==": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
}
_OF_ONE: dict[str, _Function] = {
    "+": np.positive,
    "-": np.negative,
    "round": np.rint,
    "floor": np.floor,
    "ceiling": np.ceil,
    "trunc": np.trunc,
    "abs": np.abs,
    "sqrt": np.sqrt,
    "exp": np.exp,
    "log": np.log,
    "log2": np.log2,
    "log10": np.log10,
}
_OF_TWO: dict[str, _Function] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
    "%%": np.mod,
    "%/%": lambda left, right: np.where(np.isfinite(left / right), left // right, left / right),
    "round": lambda value, digits: np.vectorize(_round, otypes=[float])(value, digits),
}
_EXTREMES: dict[str, _Function] = {"min": np.minimum, "max": np.maximum}
_OTHERS = ("as.numeric", "as.integer", "as.character", "is.na")


class Expression:
    """An expression in the parameters `known`, of which it uses `names`."""

    def __init__(self, text: str, known: Collection[str]) -> None:
        self.text = text
        self._tree = parse(text)
        used = dict.fromkeys(node.value for node in self._tree.walk() if node.kind == "name")
        self.names = tuple(name for name in used if name in known)
        if unknown := [name for name in used if name not in known and name not in CONSTANTS]:
            raise InputError(
                f"There is no parameter {unknown[0]!r}; a level needs quotes. The parameters are {listing(known)}."
            )

    def size(self) -> int:
        """The number of its terms, with each number of a range as one."""
        with np.errstate(all="ignore"):
            return sum(len(_range(node)) if node.calls(":") else 1 for node in self._tree.walk())

    def holds(self, columns: Mapping[str, Vector]) -> np.ndarray:
        """Where it is true. NA is not."""
        return np.abs(self.numbers(columns)) > 0

    def numbers(self, columns: Mapping[str, Vector]) -> np.ndarray:
        """A value for each configuration, or a single one if no parameter is used."""
        with np.errstate(all="ignore"):
            return _value(self._tree, columns).expanded().numbers("A condition or bound")

    def comparisons(self) -> Iterator[tuple[str, str, Vector]]:
        """Each parameter that is compared with a constant, with the operator and that constant."""
        for node in self._tree.walk():
            if not node.calls("%in%", *_COMPARISONS) or len(node.operands) != 2:
                continue
            for one, other in (node.operands, node.operands[::-1]):
                is_constant = not any(each.kind == "name" and each.value in self.names for each in other.walk())
                if one.kind == "name" and one.value in self.names and is_constant:
                    with np.errstate(all="ignore"):
                        members = _members(other, {})
                    yield from ((one.value, node.value, member) for member in members)


def _value(node: Node, columns: Mapping[str, Vector]) -> Vector:
    if node.kind == "name":
        return columns[node.value] if node.value in columns else Vector.of([CONSTANTS[node.value]])
    if node.kind != "call":
        return Vector.of([float(node.value) if node.kind == "number" else node.value])
    if node.calls("%in%") and len(node.operands) == 2:
        operands = [_value(node.operands[0], columns), *_members(node.operands[1], columns)]
    elif node.calls(*_EXTREMES):
        operands = [member for each in node.operands for member in _members(each, columns)]
    elif node.calls("c", ":") and len(node.operands) != 1:
        raise InputError("A list of values stands only after %in%, or in min() or max().")
    else:
        operands = [_value(each, columns) for each in node.operands]
    varying = [each for each in operands if each.codes is not None or len(each.data) != 1]
    # What depends on one parameter's levels is worked out once for each level.
    codes = varying[0].codes if len(varying) == 1 else None
    if codes is None:
        operands = [each.expanded() for each in operands]
    kind, data = _apply(node.value, operands)
    return Vector(kind, data if kind is Kind.TEXT else data.astype(float), codes)


def _members(node: Node, columns: Mapping[str, Vector]) -> list[Vector]:
    if node.calls("c"):
        members = [member for each in node.operands for member in _members(each, columns)]
        if len(members) > MOST_IN_RANGE:
            raise InputError(f"A list holds at most {MOST_IN_RANGE:,} values.")
        kind = max((each.kind for each in members), default=Kind.LOGICAL)
        return [Vector(kind, each.texts() if kind is Kind.TEXT else each.data, each.codes) for each in members]
    if not node.calls(":"):
        return [_value(node, columns)]
    return [Vector.of([each]) for each in _range(node).tolist()]


def _range(node: Node) -> np.ndarray:
    if any(each.kind == "name" for each in node.walk()) or len(node.operands) != 2:
        raise InputError("The ends of a range such as 1:5 are plain numbers.")
    first, last = (float(_value(each, {}).as_numeric()[0]) for each in node.operands)
    if not abs(last - first) < MOST_IN_RANGE:
        raise InputError(f"A range such as 1:5 holds at most {MOST_IN_RANGE:,} numbers.")
    return first + np.copysign(np.arange(int(abs(last - first) + 1e-10) + 1), last - first)


def _apply(function: str, operands: list[Vector]) -> tuple[Kind, np.ndarray]:
    if function in _COMPARISONS:
        left, right = comparable(*operands)
        return Kind.LOGICAL, np.where(np.isnan(left) | np.isnan(right), np.nan, _COMPARISONS[function](left, right))
    if function == "%in%":
        left, *members = comparable(*operands)
        matches = ((left == each) | (np.isnan(left) & np.isnan(each)) for each in members)
        return Kind.LOGICAL, reduce(np.logical_or, matches, np.zeros(len(left), bool))
    if function in _OTHERS and len(operands) == 1:
        if function == "as.character":
            return Kind.TEXT, operands[0].texts()
        if function == "is.na":
            return Kind.LOGICAL, operands[0].missing
        return Kind.NUMBER, (np.trunc if function == "as.integer" else np.positive)(operands[0].as_numeric())
    if function in ("!", "&", "|"):
        # With NA as one half, "and" is the least of its operands and "or" the greatest.
        truths = [np.where(np.isnan(x := each.numbers(function)), 0.5, x != 0) for each in operands]
        truth = 1 - truths[0] if function == "!" else reduce(_EXTREMES["min" if function == "&" else "max"], truths)
        return Kind.LOGICAL, np.where(truth == 0.5, np.nan, truth)
    if function in _EXTREMES and operands:
        return Kind.NUMBER, reduce(_EXTREMES[function], (each.numbers(function) for each in operands))
    if arithmetic := {1: _OF_ONE, 2: _OF_TWO}.get(len(operands), {}).get(function):
        return Kind.NUMBER, arithmetic(*(each.numbers(function) for each in operands))
    if function == "c":
        return operands[0].kind, operands[0].data
    known = [name for name in (*_EXTREMES, *_OF_ONE, *_OTHERS) if name[0].isalpha()]
    if function in known:
        raise InputError(f"{function}() cannot take {len(operands)} arguments here.")
    raise InputError(f"{function}() is not supported. The functions are {listing(known, most=20, quote=False)}.")


def _round(value: float, digits: float) -> float:
    return math.nan if math.isnan(digits) else round(float(value), math.floor(min(max(digits, -300), 300) + 0.5))
