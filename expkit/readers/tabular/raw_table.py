"""What a format makes of a file: named columns whose roles and types are still open."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa

from expkit._core.errors import InputError
from expkit._core.tables import Kind

# The name of a first column under an empty header cell, where R and pandas put row names.
ROW_NAMES = "row"


class StoredNumber(str):
    """The digits of a cell that its format stores as a number, so that no decimal mark is in doubt."""


@dataclass
class Grid:
    name: str
    format: str
    # Text, unless the format has types. The index numbers the records, for `locate`.
    cells: pd.DataFrame
    locate: Callable[[int], str]
    has_header: bool = True
    separator: str | None = None
    # Per row, how many blank or comment gaps lie above it.
    gaps: np.ndarray | None = None
    # Columns that are text even where they look like numbers.
    text_columns: frozenset[str] = frozenset()
    # What stands above the table, and the name of its worksheet or R object.
    title: str = ""
    # What was passed over, for the account of what was read.
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    # By position, the columns as they were before they became text, where the format has types.
    originals: dict[int, pd.Series] = field(default_factory=dict)
    # The roles that pattern= found in the file's path.
    from_path: dict[str, str] = field(default_factory=dict)
    # The table of a kind, where the format itself fixes roles and types.
    typed: Callable[[Kind], pd.DataFrame] | None = None
    # What the format holds, where it says so.
    kind: Kind | None = None

    def where(self, record: int) -> str:
        return f"{self.name}, {self.locate(record)}"


def name_columns(source: str, header: Sequence[str], cells: pd.DataFrame) -> pd.DataFrame:
    """Put the header on the cells, without the columns that have neither name nor content."""
    columns: dict[str, pd.Series] = {}
    for position, (label, (_, column)) in enumerate(zip(header, cells.items(), strict=True)):
        name = " ".join(label.split())
        if not name:
            if (column.isna() | (column == "")).all():
                continue
            name = f"column {position + 1}" if columns or ROW_NAMES in header else ROW_NAMES
        if name in columns:
            raise InputError(f"{source}: two columns are called {name!r}. Rename one of them.")
        columns[name] = column
    return pd.DataFrame(columns, index=cells.index, copy=False)


def tidy_rows(cells: pd.DataFrame, header: Sequence[str] | None) -> tuple[pd.DataFrame, np.ndarray]:
    """Trim the text, and drop empty rows and repeats of the header. Also counts the gaps so made."""
    cells = pd.DataFrame({name: _trimmed(column) for name, column in cells.items()}, copy=False)
    dropped = np.zeros(len(cells), dtype=bool)
    for model in ([""] * cells.shape[1], header or ()):
        rows = np.arange(len(cells) if model else 0)
        for position, text in enumerate(model):
            if len(rows):
                column = cells.iloc[:, position]
                rows = rows[((column if position == 0 else column.iloc[rows]) == text).to_numpy()]
        dropped[rows] = True
    kept = cells[~dropped] if dropped.any() else cells
    if kept.empty or kept.index[-1] - kept.index[0] == len(kept) - 1:
        return kept, np.zeros(len(kept), dtype=np.int64)
    records = kept.index.to_numpy()
    return kept, np.cumsum(np.diff(records, prepend=records[:1]) > 1)


def drop_comments(grid: Grid) -> None:
    """A row that was commented out has as many cells as the others. `#1` is a name, unless `1` is one too."""
    if grid.cells.empty:
        return
    first = grid.cells.iloc[:, 0]
    data = ~(first.str.startswith("# ") | ((first == "#") & (grid.separator == " "))).to_numpy()
    marked = first[data & first.str.startswith("#")]
    if (twins := marked.str[1:].isin(first.unique())).any():
        data &= ~first.isin(marked[twins]).to_numpy()
        grid.notes.append(f"rows that start with {marked[twins].iloc[0]!r} are comments")
    if grid.gaps is not None:
        grid.gaps = (grid.gaps + np.cumsum(~data))[data]
    grid.cells = grid.cells[data]


def _trimmed(column: pd.Series) -> pd.Series:
    """Most columns are printable ASCII without a space, which their bytes show far sooner than trimming."""
    buffers = (chunk.buffers()[2] for chunk in pa.chunked_array(column).chunks)
    is_bare = all(np.frombuffer(buffer, np.int8).min() > ord(" ") for buffer in buffers if buffer)
    return column if is_bare else column.str.strip()
