"""The syntax of the R expressions that irace's files hold, parsed with R's precedence. Nothing is run."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from expkit._core.errors import InputError

MOST_CHARACTERS = 20_000
MOST_DEPTH = 100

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


@dataclass(frozen=True)
class Node:
    """A `number`, a `text`, a `name`, or a `call` of the operator or function `value`."""

    kind: str
    value: str
    operands: tuple["Node", ...] = ()
    depth: int = 0

    def walk(self) -> Iterator["Node"]:
        yield self
        for operand in self.operands:
            yield from operand.walk()

    def calls(self, *functions: str) -> bool:
        return self.kind == "call" and self.value in functions


def parse(text: str) -> Node:
    if len(text) > MOST_CHARACTERS:
        raise InputError(f"An expression has at most {MOST_CHARACTERS:,} characters, but this has {len(text):,}.")
    parser = _Parser(text)
    tree = parser.expression(0, 0)
    parser.expect("")
    return tree


def unquoted(token: str) -> str:
    def meaning(escape: re.Match[str]) -> str:
        if escape[1] not in _ESCAPES:
            raise InputError(f"{escape[0]} in {token} has no meaning. Write a backslash twice.")
        return _ESCAPES[escape[1]]

    return re.sub(r"\\(.)", meaning, token[1:-1])


class _Parser:
    def __init__(self, text: str) -> None:
        tokens = _TOKEN.finditer(text)
        found = [(str(each.lastgroup), _SYNONYMS.get(each[0], each["unclosed"] or each[0])) for each in tokens]
        self.left = [("end", ""), *reversed(found)]

    @property
    def next(self) -> str:
        return self.left[-1][1]

    def expect(self, token: str) -> None:
        if self.next != token:
            raise self.surprise(repr(token) if token else "an operator or the end")
        self.left.pop()

    def surprise(self, wanted: str) -> InputError:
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
            raise self.surprise("a value")
        self.left.pop()
        if kind == "number":
            return Node(kind, token.removesuffix("L"))
        if kind == "text":
            return Node(kind, unquoted(token))
        if token == "(":
            inner = self.expression(0, depth)
            self.expect(")")
            return inner
        if kind == "sign":
            return _call(token, self.expression(_NOT if token == "!" else _SIGN, depth))
        if token == "not" and self.left[-1][0] == "name":
            raise InputError("Write ! for 'not'.")
        if self.next != "(":
            return Node(kind, token.strip("`"))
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
