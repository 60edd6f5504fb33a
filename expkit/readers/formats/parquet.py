"""Parquet files."""

import re
import warnings
from pathlib import PurePosixPath
from urllib.parse import unquote

import pandas as pd
import pyarrow as pa

from expkit._core.errors import InputError
from expkit._core.text import listing
from expkit.readers.formats import dataframe
from expkit.readers.options import Options
from expkit.readers.sources import MAX_UNPACKED_BYTES, File, size_text
from expkit.readers.tabular.raw_table import Grid

# A few bytes can stand for any number of equal cells, so the bytes alone bound nothing.
MAX_CELLS = 100_000_000


def read(file: File, options: Options) -> Grid | None:
    # A text table's first column may be called PAR10.
    if not re.match(rb"PAR1[\x00-\x08\x0e-\x1f]", file.data) and not file.data[:4] == file.data[-4:] == b"PAR1":
        return None
    try:
        with warnings.catch_warnings(action="ignore"):  # About pandas' metadata of other versions.
            frame, left_out = _frame(file)
    except InputError:
        raise
    except Exception as error:  # pyarrow and pandas have no one error for a damaged file.
        raise InputError(f"{file.name} is a damaged or incomplete Parquet file ({error}). Write it again.") from None
    # A partitioned data set keeps some columns in the names of its folders.
    for folder in PurePosixPath(file.name).parts[:-1]:
        if (match := re.fullmatch(r"(\w+)=([^=]+)", folder)) and match[1] not in frame:
            frame[match[1]] = "" if match[2] == "__HIVE_DEFAULT_PARTITION__" else unquote(match[2])
    grid = dataframe.stored(file.name, "Parquet", frame)
    if left_out:
        grid.remarks.warn(f"{file.name}: {listing(left_out)} was not read, since a cell holds a list or bytes.")
    return grid


def _frame(file: File) -> tuple[pd.DataFrame, list[str]]:
    """With the names of the columns that were left out."""
    import pyarrow.parquet

    source = pyarrow.parquet.ParquetFile(pa.BufferReader(file.data))
    groups = [source.metadata.row_group(each) for each in range(source.num_row_groups)]
    cells = sum(group.num_rows * group.num_columns for group in groups)
    size = sum(group.total_byte_size for group in groups)
    if cells > MAX_CELLS or size > MAX_UNPACKED_BYTES:
        raise InputError(
            f"{file.name} holds {cells:,} cells in {size_text(size)}. The limits are {MAX_CELLS:,} cells and "
            f"{size_text(MAX_UNPACKED_BYTES)}. Read the part that you need with pandas, and pass the DataFrame."
        )
    leaves = [leaf for field in source.schema_arrow for leaf in _leaves(field)]
    left_out = [leaf.name for leaf in leaves if not _is_plain(leaf.type)]
    table = source.read([leaf.name for leaf in leaves if _is_plain(leaf.type)] if left_out else None)
    table.validate(full=True)
    while any(pa.types.is_struct(field.type) for field in table.schema):
        table = table.flatten()
    # Whole numbers with gaps would become floats, which cannot hold a seed of 64 bits.
    return table.to_pandas(integer_object_nulls=True), left_out


def _leaves(field: pa.Field) -> list[pa.Field]:
    return [leaf for inner in field.flatten() for leaf in _leaves(inner)] if pa.types.is_struct(field.type) else [field]


def _is_plain(kind: pa.DataType) -> bool:
    return not (pa.types.is_nested(kind) or pa.types.is_binary(kind) or pa.types.is_large_binary(kind))
