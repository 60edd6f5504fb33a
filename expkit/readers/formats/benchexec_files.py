"""BenchExec's two files -> run sets, with their cells as text: a result in XML, and table-generator's CSV."""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass, field
from xml.parsers import expat

import pandas as pd

from expkit._core.errors import InputError
from expkit._core.text import count, listing
from expkit.readers.sources import File

_XML = re.compile(r"<!DOCTYPE\s+result\b[^>]*BenchExec|<result\s[^>]*\b(benchmarkname|toolmodule)=")
_CSV = re.compile(r'(?im)^[ \t,;]*"?tool"? *([\t,;]).*\n[\s,;]*"?run set"? *\1')
_VERDICT = r"(?i)(true|false(\(.*\))?)?"
TASK = ["task", "property", "expected"]


@dataclass
class RunSet:
    """One tool with one setting, on some tasks. Both tables are indexed alike, by the runs' order."""

    file: str
    format: str
    # The tool with its version, the benchmark and the run definition; any may be empty.
    names: tuple[str, str, str]
    # What else tells it from a run set of the same names.
    variant: str
    tasks: pd.DataFrame
    cells: pd.DataFrame
    lines: list[int]
    separator: str = ","
    time_limit: str = ""
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def run_sets(file: File) -> list[RunSet]:
    """Empty for a file of another format."""
    if file.head.startswith("<") and _XML.search(file.head):
        return [_Result(file).run_set()]
    # A row of tools may be longer than the head.
    if re.search(r'(?im)^[ \t,;]*"?tool"? *[\t,;]', file.head) and (start := _CSV.search(file.text or "", 0, 2**20)):
        return _table(file, start[1])
    return []


class _Result:
    """Expat reads no DTD and fetches nothing unless it is given a handler for that."""

    def __init__(self, file: File) -> None:
        self._file = file
        self._parser = expat.ParserCreate()
        self._open: list[str] = []
        self._root: dict[str, str] = {}
        self._tasks: list[list[str]] = []
        self._cells: list[dict[str, str]] = []
        self._lines: list[int] = []
        self._hidden: set[str] = set()

    def run_set(self) -> RunSet:
        name, text = self._file.name, (self._file.text or "").lstrip()
        if entity := re.search(r"<!ENTITY|<!ATTLIST|&(?!(amp|lt|gt|quot|apos);)\w+;", text):
            line = text.count("\n", 0, entity.start()) + 1
            raise InputError(f"{name}, line {line}: XML entities and declarations are not read. Remove {entity[0]!r}.")
        self._parser.StartElementHandler = self._start
        self._parser.EndElementHandler = lambda _: self._open.pop()
        try:
            self._parser.Parse(text, True)
        except expat.ExpatError as error:
            reason = expat.ErrorString(error.code)
            raise InputError(f"{name}, line {error.lineno}: the XML is damaged or cut off ({reason}).") from None
        if not self._tasks:
            raise InputError(f"{name} is a result of BenchExec without any run.")
        root = self._root
        # The runs of one definition are also written block by block, under the name `definition.block`.
        definition = f".{root.get('name', '')}".removesuffix(f".{root.get('block')}")[1:]
        names = (f"{root.get('tool', '')} {root.get('version', '')}".strip(), root.get("benchmarkname", ""), definition)
        tasks, cells = pd.DataFrame(self._tasks, columns=TASK), pd.DataFrame(self._cells, dtype="str").fillna("")
        found = RunSet(name, "BenchExec XML", names, root.get("options", ""), tasks, cells, self._lines)
        found.time_limit = root.get("timelimit", "")
        if hidden := sorted(self._hidden - set(cells)):
            found.notes.append(f"hidden columns not read: {listing(hidden, quote=False)}")
        if "error" in root:
            found.warnings.append(f"{name}: BenchExec marked these results as {root['error']!r}.")
        return found

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        self._open.append(tag)
        if len(self._open) == 1:
            self._root = attributes
        elif self._open[1] in ("run", "sourcefile"):  # The second is its name in early versions.
            if len(self._open) == 2:
                self._tasks.append([attributes.get(key, "") for key in ("name", "properties", "expectedVerdict")])
                self._cells.append({})
                self._lines.append(self._parser.CurrentLineNumber)
            elif title := attributes.get("title"):
                if attributes.get("hidden") == "true" and title not in ("status", "category", "cputime", "walltime"):
                    self._hidden.add(title)
                elif not self._cells[-1].get(title):
                    self._cells[-1][title] = attributes.get("value", "").strip()


def _table(file: File, separator: str) -> list[RunSet]:
    rows = _rows(file, separator)
    lines = list(rows)
    if len(rows) < 4:
        raise InputError(f"{file.name} is a table of BenchExec without any task below its three header rows.")
    tools, names, titles = (rows[line] for line in lines[:3])
    for line, row in rows.items():
        if len(row) != len(tools):
            raise InputError(
                f"{file.name}, line {line}: {count(len(row), 'value')}, where the row of tools has {len(tools)}. "
                "Complete or remove the line."
            )
    body = pd.DataFrame([rows[line] for line in lines[3:]], dtype="str")
    measured = [i for i in range(1, len(tools)) if tools[i] or names[i]]
    if not measured:
        raise InputError(f"{file.name}, line {lines[0]}: no tool is named. Generate the table again.")
    tasks = _tasks(body.iloc[:, : measured[0]], titles[0])
    # Neighbours may share tool and name; then a title that comes again starts the next.
    groups: list[dict[str, int]] = []
    for i in measured:
        if not groups or (tools[i], names[i]) != (tools[i - 1], names[i - 1]) or titles[i] in groups[-1]:
            groups.append({})
        groups[-1][titles[i]] = i
    found, seen = [], Counter[tuple[str, str, str]]()
    for group in groups:
        columns = list(group.values())
        own, cells = (tools[columns[0]], "", names[columns[0]]), body[columns].set_axis(list(group), axis=1)
        seen[own] += 1
        found.append(RunSet(file.name, "BenchExec table", own, str(seen[own]), tasks, cells, lines[3:], separator))
    return found


def _rows(file: File, separator: str) -> dict[int, list[str]]:
    """By line, from the row of tools on, without empty rows, comments and repeats of the header."""
    reader = csv.reader(io.StringIO(file.text or ""), delimiter=separator, skipinitialspace=True)
    rows: dict[int, list[str]] = {}
    header: list[list[str]] = []
    try:
        for record in reader:
            row = [cell.strip() for cell in record]
            first = next(filter(None, row), "#")
            if (rows or first.lower() == "tool") and first.split()[0] != "#" and row not in header:
                rows[reader.line_num] = row
                header += [row] * (len(header) < 3)
    except csv.Error as error:
        raise InputError(f"{file.name}, line {reader.line_num} cannot be split into cells: {error}.") from None
    margin = next((i for row in header[:1] for i, cell in enumerate(row) if cell), 0)
    return {line: row[margin:] for line, row in rows.items()}


def _tasks(columns: pd.DataFrame, folder: str) -> pd.DataFrame:
    """After the name come a property and an expected verdict, each only where the tasks differ in it."""
    tasks = pd.DataFrame({"task": columns[0], "property": "", "expected": ""})
    if folder.endswith("/"):
        tasks["task"] = (folder + columns[0]).where(columns[0] != "", "")
    for _, column in columns.iloc[:, 1:].items():
        role = "expected" if column.str.fullmatch(_VERDICT).all() else "property"
        tasks[role] = (tasks[role] + " " + column).str.strip()
    return tasks
