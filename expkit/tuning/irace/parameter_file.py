"""The parameter files of irace 3 and 4, and irace 3's file of forbidden combinations."""

import math
import re
from dataclasses import dataclass, field

from expkit._core.errors import InputError
from expkit.tuning.irace.lines import FilePath, Line, lines_of, located, shown, statements
from expkit.tuning.irace.r_values import number_of

_FORM = 'A line is like: ants "--ants " i (5, 100) | algorithm == "as"'
_BEFORE_COMMENT = re.compile(r'(?:"[^"]*"|[^#])*+')
_SECTION = re.compile(r"\[\s*(\w*)\s*\]")
# The fields before the values, each with what is said if it is missing.
_FIELDS = (
    (re.compile(r'([\w.]+)(?:\s+|(?=")|$)'), "a name of letters, digits, . and _"),
    (re.compile(r'"([^"]*)"\s*'), 'a label in straight double quotes, which may be ""'),
    (re.compile(r"([co]|[ir](?:\s*,\s*log)?)(?:\s+|(?=\()|$)", re.IGNORECASE), "a type: c, o, i, r, i,log or r,log"),
    (re.compile(r"(\()"), "the values in parentheses"),
)
_PIECE = re.compile(r'"[^"]*"|[^"(),|]+|.')


@dataclass(frozen=True)
class Declaration:
    """One parameter. `values` are its levels, or two ends, each a number or an expression."""

    where: str
    name: str
    label: str
    kind: str
    log: bool
    values: list[str | float]
    condition: str | None


@dataclass
class ParameterFile:
    parameters: dict[str, Declaration] = field(default_factory=dict)
    forbidden: list[Line] = field(default_factory=list)
    digits: int | None = None
    doubts: list[str] = field(default_factory=list)


def read_parameters(path: FilePath, most: int) -> ParameterFile:
    found = ParameterFile()
    sections: dict[str, list[Line]] = {"": [], "forbidden": [], "global": []}
    section = sections[""]
    for line in lines_of(path, "parameter file"):
        text = _BEFORE_COMMENT.findall(line.text)[0].strip()
        if heading := _SECTION.fullmatch(text):
            if heading[1].lower() not in ("forbidden", "global"):
                raise InputError(f"{line.where}: the sections are [forbidden] and [global], not {shown(text)}.")
            section = sections[heading[1].lower()]
        elif text:
            section.append(Line(line.where, text))
    if not sections[""]:
        raise InputError(f"{path} declares no parameter. {_FORM}")
    for where, text in sections[""]:
        with located(where):
            declared = _declaration(where, text, found.doubts)
            if (first := found.parameters.setdefault(declared.name, declared)) is not declared:
                raise InputError(f"{declared.name!r} was declared before, in {first.where.rpartition(', ')[2]}.")
            if len(found.parameters) > most:
                raise InputError(f"a space has at most {most:,} parameters.")
    found.forbidden = list(statements(sections["forbidden"]))
    for where, text in statements(sections["global"]):
        setting = re.fullmatch(r"digits\s*(?:=|<-)\s*(1[0-5]|[1-9])L?", text)
        if not setting:
            raise InputError(f"{where}: [global] holds only digits = 1 to 15, not {shown(text)}.")
        found.digits = int(setting[1])
    return found


def read_forbidden(path: FilePath) -> list[Line]:
    return list(statements(lines_of(path, "file of forbidden combinations")))


def _declaration(where: str, text: str, doubts: list[str]) -> Declaration:
    fields = []
    for pattern, wanted in _FIELDS:
        if not (match := pattern.match(text)):
            raise InputError(f"expected {wanted}, but found {shown(text) if text else 'the end of the line'}. {_FORM}")
        fields.append(match[1])
        text = text[match.end() :]
    name, label, kind = fields[0], fields[1], fields[2].lower()
    is_range = kind[0] in "ir"
    items, rest = _items(text, is_range)
    if rest and not rest.startswith("|"):
        raise InputError(f"expected | before a condition, but found {shown(rest)}.")
    if rest == "|":
        raise InputError("no condition follows the |.")
    if is_range and len(items) != 2:
        raise InputError(f"the range of {name!r} has two ends, as in (0.5, 10), not {shown(','.join(items))}.")
    if len(items) == 1 and re.search(r"[\s;]", items[0]) and '"' not in items[0]:
        doubts.append(f"{where}: {name!r} is fixed at the one level {shown(items[0])}. Commas separate levels.")
    values: list[str | float] = [_end(each) if is_range else _value(each) for each in items]
    return Declaration(where, name, label, kind[0], kind.endswith("log"), values, rest[1:].strip() or None)


def _items(text: str, is_range: bool) -> tuple[list[str], str]:
    """What commas separate up to the closing parenthesis, and what follows that."""
    items, depth = [""], 0
    for piece in _PIECE.finditer(text):
        depth += (piece[0] == "(") - (piece[0] == ")")
        if piece[0] in ('"', "|"):
            break
        if depth < 0:
            items = [each.strip() for each in items]
            return items if items[-1] or len(items) == 1 else items[:-1], text[piece.end() :].strip()
        if piece[0] == "," and not (is_range and depth):
            items.append("")
        else:
            items[-1] += piece[0]
    raise InputError(f"a parenthesis or a quote is not closed in {shown('(' + text)}.")


def _value(item: str) -> str:
    if not item:
        raise InputError('a value is missing. An empty level is written "".')
    if re.fullmatch(r'"[^"]*"', item):
        return item[1:-1]
    if item.startswith('"'):
        raise InputError(f"a comma is missing in {shown(item)}.")
    if item[0] in "“”„‘’":
        raise InputError(f'{shown(item)} has typographic quotes. Write them as ".')
    return item


def _end(item: str) -> str | float:
    text = _value(item)
    return text if math.isnan(number := number_of(text)) else number
