"""The R expressions of conditions, bounds and forbidden combinations: their values, syntax and evaluation.

They are parsed with R's precedence, and evaluated as R would for many configurations at once. No R code is run.
"""

import math
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import reduce
from typing import Literal

import numpy as np

from expkit._core.errors import InputError
from expkit._core.text import listing

Scalar = str | bool | int | float
_NUMBER = re.compile(r"\s*[-+]?(?:(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|Inf)\s*")

MOST_CHARACTERS = 20_000
MOST_DEPTH = 100
MOST_IN_RANGE = 10_000

QUOTED = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
_TOKEN = re.compile(
    rf"""(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?L?)
    |(?P<name>(?:[^\W\d]|\.)[\w.]*|`[^`]+`)
    |(?P<text>{QUOTED})
    |(?P<unclosed>["']).*
    |(?P<sign>%[^%\s]*%|<-|[=!<>]=|&&|\|\||\*\*|\S)""",
    re.VERBOSE,
)
_NOT, _COMPARISON, _SIGN = 3, 4, 9
_STRENGTH = (
    {"|": 1, "&": 2}
    | dict.fromkeys(["==", "!=", "<", "<=", ">", ">="], _COMPARISON)
    | {"+": 5, "-": 5, "*": 6, "/": 6, "%in%": 7, "%%": 7, "%/%": 7, ":": 8, "^": 10}
)
_SYNONYMS = {"&&": "&", "||": "|", "**": "^"}
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"} | {sign: sign for sign in "\\\"'` "}
_HINTS = {
    "=": "Write == to compare.",
    "<-": "Write '< -' to compare with a negative number.",
    "and": "Write & for 'and'.",
    "or": "Write | for 'or'.",
    "in": "Write x %in% c('a', 'b').",
    "[": "Write a list as c('a', 'b').",
    '"': "The quote is not closed.",
    "'": "The quote is not closed.",
}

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


class Kind(IntEnum):
    """Where two kinds meet, both become the later one."""

    LOGICAL = 0
    NUMBER = 1
    TEXT = 2


@dataclass(frozen=True)
class Vector:
    """R's vector: floats with NaN for NA, or text with None. With `codes`, the values are `data[codes]`."""

    kind: Kind
    data: np.ndarray
    codes: np.ndarray | None = None

    @classmethod
    def of(cls, values: Sequence[Scalar | None], codes: np.ndarray | None = None) -> "Vector":
        if any(isinstance(each, str) for each in values):
            return cls(Kind.TEXT, np.array([None if each is None else text_of(each) for each in values], object), codes)
        is_logical = all(each is None or isinstance(each, bool) for each in values)
        return cls(Kind.LOGICAL if is_logical else Kind.NUMBER, np.array(values, float), codes)

    @property
    def missing(self) -> np.ndarray:
        return np.array([each is None for each in self.data], bool) if self.kind is Kind.TEXT else np.isnan(self.data)

    def expanded(self) -> "Vector":
        return self if self.codes is None else Vector(self.kind, self.data[self.codes])

    def numbers(self, user: str) -> np.ndarray:
        if self.kind is Kind.TEXT:
            raise InputError(f"{user} takes no text. Compare it with ==, or turn it into a number with as.numeric().")
        return self.data

    def texts(self) -> np.ndarray:
        if self.kind is Kind.TEXT:
            return self.data
        plain = bool if self.kind is Kind.LOGICAL else float
        return np.array([None if math.isnan(each) else text_of(plain(each)) for each in self.data], object)

    def as_numeric(self) -> np.ndarray:
        return np.array([number_of(each or "") for each in self.data], float) if self.kind is Kind.TEXT else self.data


def number_of(text: str) -> float:
    """NaN where R would read no number."""
    return float(text) if _NUMBER.fullmatch(text) else math.nan


def text_of(value: Scalar) -> str:
    """As R writes it: 15 digits, and an exponent where that is shorter."""
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return str(value).upper()
    if math.isinf(value):
        return "Inf" if value > 0 else "-Inf"
    value = float(f"{value:.15g}") + 0.0
    return min(np.format_float_positional(value, trim="-"), np.format_float_scientific(value, trim="-"), key=len)


def comparable(*vectors: Vector) -> list[np.ndarray]:
    """Numbers that compare as the values do. Text is in alphabetical order, a small letter before its capital."""
    if all(each.kind is not Kind.TEXT for each in vectors):
        return [each.data for each in vectors]
    texts = [each.texts() for each in vectors]
    words = sorted(set().union(*texts) - {None}, key=lambda word: (word.casefold(), word.swapcase(), word))
    ranks = {word: rank for rank, word in enumerate(words)}
    return [np.array([ranks.get(word, np.nan) for word in each], float) for each in texts]


@dataclass(frozen=True)
class Node:
    """In a call, `value` is the operator or function."""

    kind: Literal["number", "text", "name", "call"]
    value: str
    operands: tuple["Node", ...] = ()
    depth: int = 0

    def walk(self) -> Iterator["Node"]:
        yield self
        for operand in self.operands:
            yield from operand.walk()

    def calls(self, *functions: str) -> bool:
        return self.kind == "call" and self.value in functions


def unquoted(token: str) -> str:
    def meaning(escape: re.Match[str]) -> str:
        if escape[1] not in _ESCAPES:
            raise InputError(f"{escape[0]} in {token} has no meaning. Write a backslash twice.")
        return _ESCAPES[escape[1]]

    return re.sub(r"\\(.)", meaning, token[1:-1])


class _Parser:
    """Precedence climbing. `left` holds the tokens that remain, the next one last."""

    def __init__(self, text: str) -> None:
        tokens = _TOKEN.finditer(text)
        found = [(str(each.lastgroup), _SYNONYMS.get(each[0], each["unclosed"] or each[0])) for each in tokens]
        self.left = [("end", ""), *reversed(found)]

    @property
    def next(self) -> str:
        return self.left[-1][1]

    def expect(self, token: str) -> None:
        if self.next != token:
            raise self.unexpected(repr(token) if token else "an operator or the end")
        self.left.pop()

    def unexpected(self, wanted: str) -> InputError:
        found = repr(self.next) if self.next else "the end"
        return InputError(f"Expected {wanted}, but found {found}. {_HINTS.get(self.next, '')}".strip())

    def expression(self, least: int, depth: int) -> Node:
        _check_depth(depth)
        tree = self.operand(depth + 1)
        while (strength := _STRENGTH.get(self.next, -1)) >= least:
            sign = self.left.pop()[1]
            right = self.expression(strength + (sign != "^"), depth + 1)
            if strength == _COMPARISON == _STRENGTH.get(self.next):
                raise InputError("Comparisons cannot be chained. Write a < b & b < c.")
            # A long list of alternatives stays flat.
            tree = _call(sign, *(tree.operands if sign in "&|" and tree.calls(sign) else [tree]), right)
        return tree

    def operand(self, depth: int) -> Node:
        kind, token = self.left[-1]
        if kind in ("sign", "unclosed", "end") and token not in ("(", "!", "-", "+"):
            raise self.unexpected("a value")
        self.left.pop()
        if kind == "number":
            return Node("number", token.removesuffix("L"))
        if kind == "text":
            return Node("text", unquoted(token))
        if token == "(":
            inner = self.expression(0, depth)
            self.expect(")")
            return inner
        if kind == "sign":
            return _call(token, self.expression(_NOT if token == "!" else _SIGN, depth))
        if token == "not" and self.left[-1][0] == "name":
            raise InputError("Write ! for 'not'.")
        if self.next != "(":
            return Node("name", token.strip("`"))
        self.left.pop()
        operands: list[Node] = []
        while self.next not in (")", ""):
            if operands:
                self.expect(",")
            operands.append(self.expression(0, depth))
        self.expect(")")
        return _call(token, *operands)


def _call(function: str, *operands: Node) -> Node:
    depth = 1 + max((each.depth for each in operands), default=0)
    _check_depth(depth)
    return Node("call", function, operands, depth)


def _check_depth(depth: int) -> None:
    if depth > MOST_DEPTH:
        raise InputError(f"An expression is nested at most {MOST_DEPTH} deep.")


class Expression:
    """An expression in the parameters `known`, of which it uses `names`."""

    def __init__(self, text: str, known: Collection[str]) -> None:
        self.text = text
        if len(text) > MOST_CHARACTERS:
            raise InputError(f"An expression has at most {MOST_CHARACTERS:,} characters, but this has {len(text):,}.")
        parser = _Parser(text)
        self._tree = parser.expression(0, 0)
        parser.expect("")
        used = dict.fromkeys(node.value for node in self._tree.walk() if node.kind == "name")
        self.names = tuple(name for name in used if name in known)
        if unknown := [name for name in used if name not in known and name not in CONSTANTS]:
            raise InputError(
                f"There is no parameter {unknown[0]!r}; a level needs quotes. The parameters are {listing(known)}."
            )

    @np.errstate(all="ignore")
    def size(self) -> int:
        """The number of its terms, with each number of a range as one."""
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
