"""Find the header among a table's first rows, below any title."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from expkit.readers.vocabulary import ROLE_WORDS, is_measure_name, plain

SAMPLE_ROWS = 200
_MOST_TITLE_ROWS = 30
# Generous on purpose: it finds the body of a table. The cells are converted strictly later.
_NUMBER = re.compile(r"[-+−]?([.,]?\d[\d.,]*([e][-+]?\d+)?|inf|infinity|nan?)", re.IGNORECASE)
# A line of data, split at the wrong separator.
_UNSPLIT_NUMBERS = re.compile(r"[-+\d][-+\d.eE]*([,;|\s]+[-+\d][-+\d.eE]*)+[,;|]?")

Row = tuple[int, list[str]]  # Line number from 1, and trimmed cells.


@dataclass(frozen=True)
class Layout:
    header: list[str] | None
    # The line of the header, or of the first data if there is none.
    line: int
    width: int
    # Whether the header holds a role's name, which makes it more than a guess.
    certain: bool = False


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def find_layout(rows: Sequence[Row]) -> Layout | None:
    """The layout of non-empty rows, or None if they are no table."""
    numeric = [cells for _, cells in rows if any(map(is_number, cells))]
    # Later rows outvote a title, and a vote that is drawn goes to them too.
    widths = Counter(len(cells) for cells in reversed(numeric or [cells for _, cells in rows[-1:]]))
    if not widths:
        return None
    width = widths.most_common(1)[0][0]
    body = [cells for cells in numeric if len(cells) == width]
    used = [column for column in range(width) if any(cells[column] for cells in body)]
    top = rows[:_MOST_TITLE_ROWS]
    if layout := _by_roles(top, width, used):
        return layout
    layout = _by_shape(top, width, used, body) if body else None
    return layout if layout and _has_column_of_numbers(rows, layout) else None


def _has_column_of_numbers(rows: Sequence[Row], layout: Layout) -> bool:
    """Tells a table from prose or code that has a few numbers in it."""
    below = [cells for line, cells in rows if line >= layout.line + bool(layout.header)]
    regular = [cells for cells in below if len(cells) == layout.width]
    if not layout.header:
        return 2 * sum(any(map(is_number, cells)) for cells in below) > len(below)
    return any(2 * sum(map(is_number, column)) >= len(below) for column in zip(*regular, strict=True))


def _by_roles(rows: Sequence[Row], width: int, used: list[int]) -> Layout | None:
    """The row that names most roles, as long as no data lie above it."""
    best, most, data_above = None, 0, 0
    for line, cells in rows:
        filled = [cell for cell in cells if cell]
        roles = sum(plain(cell) in ROLE_WORDS for cell in filled)
        numbers = sum(map(is_number, filled))
        # A header of another width still counts if it is unmistakable, so that the error names the line.
        fits = len(filled) >= max(2, len(used) - 1) and abs(len(cells) - width) <= 1
        if roles > most and (fits or roles >= 2) and not (best and (numbers or data_above)):
            best, most = Layout(cells, line, width, certain=True), roles
        elif numbers and len(cells) == width and len(filled) >= len(used):
            data_above += 1
            if best or data_above > 3 or numbers == len(filled):
                break
    return best


def _by_shape(rows: Sequence[Row], width: int, used: list[int], body: list[list[str]]) -> Layout | None:
    """The first full row of text in the paragraph above the data."""
    header: Layout | None = None
    previous = 0
    for line, cells in rows:
        filled = [cell for cell in cells if cell]
        numbers = sum(map(is_number, filled))
        full = len(cells) in (width, width - 1) and len(filled) >= max(min(2, len(used)), len(used) - 1)
        if numbers and header is None and full and used[0] == 0 and not cells[0]:
            return Layout(cells, line, width)  # Row names, with numbers for column names.
        if numbers and (numbers == len(filled) or (len(cells) == width and full)):
            break
        if full and not numbers:
            if any(_UNSPLIT_NUMBERS.fullmatch(cell) for cell in filled):
                return None
            named = any(map(is_measure_name, filled))
            settled = header and line == previous + 1 and (not named or any(map(is_measure_name, header.header or ())))
            if not settled:
                header = Layout(cells, line, width)
        previous = line
    else:
        return None
    if header:
        return header
    return Layout(None, line, width) if _share_of_numbers(body) >= 0.75 else None


def _share_of_numbers(rows: list[list[str]]) -> float:
    cells = [cell for row in rows for cell in row if cell]
    return sum(map(is_number, cells)) / len(cells)
