"""irace's scenario file, its lists of instances and its table of configurations. No R code is run."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from expkit._core.errors import InputError
from expkit._core.text import count
from expkit.readers.sources import MAX_FILES
from expkit.tuning.irace.lines import FilePath, Line, lines_of, located, shown, statements
from expkit.tuning.irace.r_syntax import QUOTED, unquoted
from expkit.tuning.irace.r_values import Scalar, number_of

_ASSIGNMENT = re.compile(r"([\w.]+)\s*(?:=|<-)\s*(.*)")
_WORDS = {"TRUE": True, "T": True, "FALSE": False, "F": False, "NA": None, "NULL": None}
_CELL = re.compile(r""""([^"]*)"|'([^']*)'|(#.*)|([^\s#]+)""")
# What irace prints beside the parameters of a configuration.
_OWN_COLUMNS = (".ID.", ".PARENT.")


class Setting(NamedTuple):
    where: str
    value: Scalar | None


def read_settings(path: FilePath) -> dict[str, Setting]:
    """As in R, the last assignment to a name counts. Names that begin with a dot are the user's own."""
    found = {}
    for where, text in statements(lines_of(path, "scenario file")):
        with located(where):
            if not (match := _ASSIGNMENT.fullmatch(text)):
                raise InputError(f"{shown(text)} is not of the form name = value, and R code is not run.")
            found[match[1]] = Setting(where, _literal(*match.groups()))
    return {name: setting for name, setting in found.items() if not name.startswith(".")}


def _literal(name: str, text: str) -> Scalar | None:
    if re.fullmatch(QUOTED, text):
        return unquoted(text)
    if text in _WORDS:
        return _WORDS[text]
    if (number := number_of(text.removesuffix("L"))) == number:
        return number
    raise InputError(
        f"{name} is {shown(text)}, but R code is not run. Write its value: a number, text in straight quotes, TRUE or "
        "FALSE."
    )


def read_instance_lines(path: FilePath) -> list[Line]:
    lines = [Line(where, text.partition("#")[0].strip()) for where, text in lines_of(path, "list of instances")]
    lines = [line for line in lines if line.text]
    if not 0 < len(lines) <= MAX_FILES:
        raise InputError(f"{path} lists {count(len(lines), 'instance')}, but must list 1 to {MAX_FILES:,}.")
    return lines


def instance_files(folder: Path) -> list[Path]:
    """All files below the folder that are not hidden, in alphabetical order."""
    found: list[Path] = []
    seen = set()
    for parent, folders, files in os.walk(folder, followlinks=True):
        # A link may lead back to a folder above it.
        if (real := os.path.realpath(parent)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        found += [Path(parent, name) for name in files if not name.startswith(".")]
        if len(found) > MAX_FILES:
            raise InputError(f"{folder} holds more than {MAX_FILES:,} files. List the instances in a file.")
    if not found:
        raise InputError(f"{folder} holds no instances.")
    return sorted(found, key=str)


def read_configurations(path: FilePath) -> list[tuple[str, dict[str, str]]]:
    """Where each row is, and its cells by name."""
    rows = [(where, _cells(text)) for where, text in lines_of(path, "file of configurations")]
    rows = [row for row in rows if row[1]]
    if len(rows) < 2:
        raise InputError(f"{path} needs a line of parameter names, and below it a line for each configuration.")
    (where, names), *rows = rows
    if sign := re.search("[,;]", " ".join(names)):
        raise InputError(f"{where}: spaces or tabs separate the columns, not {sign[0]!r}.")
    if len(set(names)) < len(names):
        raise InputError(f"{where}: {max(names, key=names.count)!r} heads two columns.")
    # R prints a table with a name before each row.
    skip = int(all(len(cells) == len(names) + 1 for _, cells in rows))
    found = []
    for where, cells in rows:
        if len(cells) - skip != len(names):
            raise InputError(
                f"{where}: there are {count(len(cells), 'value')} under {count(len(names), 'name')}. "
                "Separate them with spaces, and write NA for an inactive parameter."
            )
        row = dict(zip(names, cells[skip:], strict=True))
        found.append((where, {name: cell for name, cell in row.items() if name not in _OWN_COLUMNS}))
    return found


def _cells(text: str) -> list[str]:
    return [double + single + bare for double, single, comment, bare in _CELL.findall(text) if not comment]
