"""Excel workbooks (xlsx)."""

import io
import warnings
from typing import Any

import pandas as pd

from expkit.errors import InputError
from expkit.readers.grid import Grid, name_columns, tidy_rows
from expkit.readers.header import SAMPLE_ROWS, find_layout, is_number
from expkit.readers.options import Options
from expkit.readers.sources import File, as_typed, is_workbook
from expkit.tables import choose
from expkit.text import listing

MAX_CELLS = 20_000_000


def read(file: File, options: Options) -> Grid | None:
    if not is_workbook(file.data):
        return None
    sheets = _sheets(file, options.sheet)
    grids = {title: grid for title, rows in sheets.items() if (grid := _grid(file.name, title, rows))}
    if len(grids) > 1:
        raise InputError(f"{file.name} has tables on the sheets {listing(grids)}. Choose one with sheet=.")
    for title, grid in grids.items():
        if len(sheets) > 1:
            grid.notes.append(f"sheet {title!r}; the others hold no table")
        return grid
    return None


def _sheets(file: File, wanted: str | None) -> dict[str, list[list[str]]]:
    import openpyxl

    try:
        with warnings.catch_warnings(action="ignore"):  # About styles and extensions, which we do not read.
            book = openpyxl.load_workbook(io.BytesIO(file.data), read_only=True, data_only=True)
            titles = [sheet.title for sheet in book.worksheets]
            if wanted is not None:
                titles = [choose("sheet", wanted, titles)]
            return {title: _rows(file.name, book[title]) for title in titles}
    except InputError:
        raise
    except Exception as error:  # openpyxl has no one error for a damaged file.
        raise InputError(f"{file.name} is a damaged workbook ({error}). Save it again.") from None


def _rows(name: str, sheet: Any) -> list[list[str]]:
    sheet.reset_dimensions()  # Some programs declare a wrong size, which would cut the table short.
    rows, width = [], 1
    for values in sheet.iter_rows(values_only=True):
        row = ["" if value is None else as_typed(str(value)).strip() for value in values]
        while row and not row[-1]:
            row.pop()
        rows.append(row)
        width = max(width, len(row))
        if width * len(rows) > MAX_CELLS:
            raise InputError(f"{name} spans more than {MAX_CELLS:,} cells, which is the limit. Save it as CSV.")
    return [row + [""] * (width - len(row)) for row in rows]


def _grid(name: str, title: str, rows: list[list[str]]) -> Grid | None:
    sample = [(number, row) for number, row in enumerate(rows[:SAMPLE_ROWS], 1) if any(row)]
    layout = find_layout(sample)
    if layout is None:
        return None
    start = layout.line if layout.header else layout.line - 1
    if not layout.certain and sum(any(map(is_number, row)) for row in rows[start:][:SAMPLE_ROWS]) < 2:
        return None  # Notes with a number in them.
    cells = pd.DataFrame(rows[start:], index=range(start, len(rows)), columns=range(layout.width), dtype="str")
    cells, gaps = tidy_rows(cells, layout.header)
    cells = name_columns(name, layout.header or [""] * layout.width, cells)
    if not layout.header:
        cells.columns = [f"f{i + 1}" for i in range(cells.shape[1])]
    return Grid(
        name,
        "xlsx",
        cells,
        lambda record: f"sheet {title!r}, row {record + 1}",
        has_header=layout.header is not None,
        gaps=gaps,
    )
