"""Excel workbooks (xlsx)."""

import io
import warnings
from typing import Any

import pandas as pd

from expkit._core.errors import InputError
from expkit._core.tables import choose
from expkit._core.text import listing
from expkit._core.vocabulary import ROLE_WORDS, plain
from expkit.readers.options import Options
from expkit.readers.sources import File, as_typed, is_workbook
from expkit.readers.tabular.header import SAMPLE_ROWS, find_table, is_number
from expkit.readers.tabular.raw_table import Grid, StoredNumber, bare_names, drop_comments, name_columns, tidy_rows

MAX_CELLS = 20_000_000


def read(file: File, options: Options) -> Grid | None:
    if not is_workbook(file.data):
        return None
    found = sheets(file, options.sheet)
    grids = {title: grid for title, rows in found.items() if (grid := _grid(file.name, title, rows, options))}
    # Notes with a number in them look like a table of one row, so those count only where there is no better.
    grids = {title: grid for title, grid in grids.items() if _is_plainly_a_table(grid)} or {
        title: grid for title, grid in grids.items() if grid.has_header
    }
    if len(grids) > 1:
        raise InputError(f"{file.name} has tables on the sheets {listing(grids)}. Choose one with sheet=.")
    for title, grid in grids.items():
        if len(found) > 1:
            grid.remarks.note(f"sheet {title!r}; the others hold no table")
        return grid
    return None


def sheets(file: File, wanted: str | None) -> dict[str, list[list[str]]]:
    import openpyxl

    try:
        with warnings.catch_warnings(action="ignore"):  # About styles and extensions, which we do not read.
            book = openpyxl.load_workbook(io.BytesIO(file.data), read_only=True, data_only=True)
            titles = [sheet.title for sheet in book.worksheets]
            if wanted is not None:
                titles = [choose("sheet", wanted, titles)]
            return {title: _rows(file, book[title]) for title in titles}
    except InputError:
        raise
    except Exception as error:  # openpyxl has no one error for a damaged file.
        raise InputError(f"{file.name} is a damaged workbook ({error}). Save it again.") from None


def _rows(file: File, sheet: Any) -> list[list[str]]:
    from openpyxl.cell.read_only import EMPTY_CELL

    sheet.reset_dimensions()  # Some programs declare a wrong size, which would cut the table short.
    rows = []
    width = 1
    valueless: set[str] = set()
    for cells in sheet.iter_rows():
        row = [_text(cell.value) for cell in cells]
        # A formula whose result is empty text has another type.
        valueless.update(c.coordinate for c in cells if c.value is None and c is not EMPTY_CELL and c.data_type == "n")
        while row and not row[-1]:
            row.pop()
        rows.append(row)
        width = max(width, len(row))
        if width * len(rows) > MAX_CELLS:
            raise InputError(f"{file.name} spans more than {MAX_CELLS:,} cells, which is the limit. Save it as CSV.")
    if valueless:
        _refuse_formulas(file, sheet.title, valueless)
    return [row + [""] * (width - len(row)) for row in rows]


def _text(value: object) -> str:
    if isinstance(value, float):
        return StoredNumber(value)
    return "" if value is None else as_typed(str(value)).strip()


def _refuse_formulas(file: File, title: str, valueless: set[str]) -> None:
    """Programs write formulas without working them out, and such a cell reads as empty."""
    import openpyxl

    sheet = openpyxl.load_workbook(io.BytesIO(file.data), read_only=True)[title]
    sheet.reset_dimensions()
    for cells in sheet.iter_rows():
        for cell in cells:
            if cell.data_type == "f" and cell.coordinate in valueless:
                raise InputError(
                    f"{file.name}, sheet {title!r}, cell {cell.coordinate} is a formula without a saved value. "
                    "Open and save the workbook in a spreadsheet program, or choose another sheet with sheet=."
                )


def _is_plainly_a_table(grid: Grid) -> bool:
    if any(plain(name) in ROLE_WORDS for name in grid.cells):
        return True
    return sum(any(map(is_number, row)) for row in grid.cells.head(SAMPLE_ROWS).to_numpy()) > 1


def _grid(name: str, title: str, rows: list[list[str]], options: Options) -> Grid | None:
    sample = [(number, row) for number, row in enumerate(rows[:SAMPLE_ROWS], 1) if any(row)]
    start = find_table(sample, options.wide)
    if start is None:
        return None
    first = start.line if start.header else start.line - 1
    originals = pd.DataFrame(rows[first:], index=range(first, len(rows)), columns=range(start.width), dtype=object)
    cells, gaps = tidy_rows(originals.astype("str"), start.header)
    header = start.header or [""] * start.width
    cells, originals = (name_columns(name, header, frame) for frame in (cells, originals.loc[cells.index]))
    if not start.header:
        cells.columns = bare_names(cells.shape[1])
    grid = Grid(
        name,
        "xlsx",
        cells,
        lambda record: f"sheet {title!r}, row {record + 1}",
        has_header=start.header is not None,
        gaps=gaps,
        title=" ".join([title, *(cell for row in rows[: start.line - 1] for cell in row)]),
        originals=dict(enumerate(column for _, column in originals.items())),
    )
    drop_comments(grid)
    return grid
