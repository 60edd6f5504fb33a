"""JSON Lines: one object a line. Nested objects become columns such as `params.size`."""

import json
import re
from collections.abc import Iterator
from typing import Any

import pandas as pd

from expkit.errors import InputError
from expkit.readers.grid import Grid, name_columns
from expkit.readers.options import Options
from expkit.readers.sources import File


def read(file: File, options: Options) -> Grid | None:
    text = file.text
    if not text or not re.match(r'\s*\{[ \t]*".*:', text):
        return None
    # Numbers stay as written, so that they take the same path as the cells of a CSV file.
    decoder = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str)
    records = {}
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            try:
                record = decoder.decode(line)
                if not isinstance(record, dict):
                    raise ValueError("not an object")
                records[number] = dict(_flatten(record, ""))
            except (ValueError, RecursionError) as error:
                raise InputError(
                    f"{file.name}, line {number}: {line[:80]!r} is not a JSON object "
                    f"({getattr(error, 'msg', error)}). Mend or remove the line."
                ) from None
    try:
        cells = pd.DataFrame(list(records.values()), index=list(records), dtype="str").fillna("")
    except UnicodeError as error:
        raise InputError(f"{file.name} holds text that is not valid Unicode ({error}).") from None
    cells = name_columns(file.name, list(cells.columns), cells)
    return Grid(file.name, "JSON Lines", cells, lambda number: f"line {number}")


def _flatten(record: dict[str, Any], prefix: str) -> Iterator[tuple[str, str]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{key}.")
        elif isinstance(value, str):
            yield prefix + key, value.strip()
        else:
            yield prefix + key, "" if value is None else json.dumps(value).replace('"', "")
