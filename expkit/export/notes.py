"""The author's own parts of a report, from a Markdown file."""

import hashlib
import re
from dataclasses import dataclass, field
from html import unescape
from pathlib import Path

from expkit._core.errors import InputError
from expkit._core.text import listing
from expkit.readers.sources import File, Input

# The seven parts of an experiment report, with the headings that stand for each.
PARTS = {
    "Research question": r"(research )?questions?",
    "Pre-experimental planning": r"(pre-? ?experimental )?planning",
    "Task": r"tasks?|hypothes[ei]s",
    "Set-up": r"(experimental )?set-? ?up",
    "Results": r"results?( ?(/|and|&) ?visuali[sz]ations?)?",
    "Observations": r"observations?",
    "Discussion": r"discussion",
}
MOST_BYTES = 1_000_000
_HEADING = re.compile(r"<h(\d)>(.*?)</h\1>", re.DOTALL)


@dataclass
class Notes:
    """All but the title is HTML."""

    title: str | None = None
    # What stands before the first part.
    abstract: str = ""
    # By heading. Those that are not among the seven, such as references, end the report.
    parts: dict[str, str] = field(default_factory=dict)
    style: str = ""
    inputs: tuple[Input, ...] = ()


def read_notes(path: Path) -> Notes:
    from expkit.export.markdown import CODE_STYLE, markdown_html  # nbconvert is slow to import.

    if not path.is_file():
        raise InputError(f"There is no file {path} of notes. It is Markdown, with headings such as '## Task'.")
    if path.stat().st_size > MOST_BYTES:
        raise InputError(f"{path.name} is larger than {MOST_BYTES:,} bytes, the most that notes may have.")
    file = File(path.name, path, named=True)
    if file.text is None:
        raise InputError(f"{path.name} is not text. Save the notes as Markdown.")
    html = markdown_html(file.text, str(path.parent), keeps_markup=False)
    if lost := re.findall(r'<img src="(?!data:)([^"]*)', html):
        raise InputError(f"{path.name} shows {listing(map(unescape, lost))}. An image must be in its folder or below.")
    headings = list(_HEADING.finditer(html))
    levels = [int(each[1]) for each in headings if _part(each[2])]
    if not levels:
        raise InputError(f"{path.name} has none of the headings {listing(PARTS)}. Write them as in '## Task'.")
    level = min(levels)
    notes = Notes(style=CODE_STYLE, inputs=(Input(path.name, len(file.data), hashlib.sha256(file.data).hexdigest()),))
    starts, begin = [each for each in headings if int(each[1]) <= level], 0
    if starts[0].start() == 0 and starts[0][1] == "1" and not _part(starts[0][2]):
        first = starts.pop(0)
        notes.title, begin = _plain(first[2]), first.end()
    notes.abstract = _below(html[begin : starts[0].start()], level)
    for start, end in zip(starts, [*(each.start() for each in starts[1:]), len(html)], strict=True):
        name = _part(start[2]) or _plain(start[2])
        notes.parts[name] = notes.parts.get(name, "") + _below(html[start.end() : end], level)
    return notes


def _plain(html: str) -> str:
    return unescape(re.sub(r"<[^>]*>", "", html))


def _part(heading: str) -> str | None:
    words = _plain(heading).strip().lstrip("0123456789.) ").rstrip(":. ")
    return next((name for name, pattern in PARTS.items() if re.fullmatch(pattern, words, re.IGNORECASE)), None)


def _below(html: str, level: int) -> str:
    """With the headings that stood below `level` now below a part's."""

    def moved(heading: re.Match[str]) -> str:
        depth = min(6, 2 + int(heading[1]) - level)
        return f"<h{depth}>{heading[2]}</h{depth}>"

    return _HEADING.sub(moved, html).strip()
