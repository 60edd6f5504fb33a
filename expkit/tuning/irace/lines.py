"""irace's text files as numbered lines and R statements, so that each fault can say where it is."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from expkit._core.errors import InputError
from expkit.readers.sources import File, size_text
from expkit.tuning.irace.r_syntax import MOST_CHARACTERS, QUOTED

MOST_BYTES = 2**24
MOST_LINES = 200_000
FilePath = str | os.PathLike[str]

_PIECE = re.compile(rf"""{QUOTED}|#.*|[^"'#;(){{}}]+|["'].*|.""")
_OPEN_ENDS = tuple("&|=<>!+-*/%,^")


class Line(NamedTuple):
    where: str
    text: str


def lines_of(path: FilePath, what: str) -> list[Line]:
    """The lines that are not empty, with their comments."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"The {what} is given by its path, not {path!r}.")
    try:
        with Path(path).expanduser().open("rb") as file:
            data = file.read(MOST_BYTES + 1)
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"The {what} {path} cannot be read: {getattr(error, 'strerror', None) or error}.") from None
    if len(data) > MOST_BYTES:
        raise InputError(f"The {what} {path} is larger than the limit of {size_text(MOST_BYTES)}.")
    if (text := File(str(path), data, named=True).text) is None or "\0" in text:
        raise InputError(f"The {what} {path} is not text. Save it as UTF-8.")
    if text.count("\n") > MOST_LINES:
        raise InputError(f"The {what} {path} has more than the limit of {MOST_LINES:,} lines.")
    lines = [Line(f"{path}, line {i}", line.strip()) for i, line in enumerate(text.split("\n"), 1) if line.strip()]
    if long := next((line for line in lines if len(line.text) > MOST_CHARACTERS), None):
        raise InputError(f"{long.where}: a line has at most {MOST_CHARACTERS:,} characters, not {len(long.text):,}.")
    return lines


def statements(lines: Iterable[Line]) -> Iterator[Line]:
    """Without comments. As in R, `;` ends a statement, and an open bracket or an operator carries it on."""
    start, text, depth = "", "", 0
    for line in lines:
        for piece in [*_PIECE.findall(line.text), "\n"]:
            is_open = piece == "\n" and text.rstrip().endswith(_OPEN_ENDS)
            if piece in ";\n" and depth <= 0 and not is_open:
                if text.strip():
                    yield Line(start, text.strip())
                text, depth = "", 0
            elif not piece.startswith("#"):
                start = start if text else line.where
                text = text.rstrip() + " " if piece == "\n" else text + piece
                depth += (piece in ("(", "{")) - (piece in (")", "}"))
        if len(text) > MOST_CHARACTERS:
            raise InputError(f"{start}: this statement does not end within {MOST_CHARACTERS:,} characters.")
    if text.strip():
        yield Line(start, text.strip())


@contextmanager
def located(where: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{where}: {error}") from None


def shown(text: str) -> str:
    return repr(text if len(text) <= 60 else text[:60] + "...")
