"""The data frames and matrices among the objects that rdata parsed.

rdata's own converter fails on a whole workspace for one odd object, merges columns of one name, and gives dates and
64-bit integers as the doubles in which R keeps them.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

# The name of the one object in an .rds file.
NAMELESS = "(unnamed)"
_NUMBERS = ("LGL", "INT", "REAL")
_UTF8, _LATIN1 = 8, 4
_MOST_NESTED = 3


def tables_in(top: Any, *, is_workspace: bool) -> dict[str, Any]:
    """By name; those inside lists as `results$runs`."""
    named = _pairs(top) if is_workspace else {"": top}
    return {name or NAMELESS: table for outer, each in named.items() for name, table in _tables(outer, each, 0)}


def has_column_names(table: Any) -> bool:
    return table.info.type.name == "VEC" or _dimension_names(table, 1, None) is not None


def frame_of(table: Any, encoding: str | None) -> tuple[pd.DataFrame, list[str]]:
    """With the names of the columns that were left out."""
    attributes = _pairs(table.attributes)
    if table.info.type.name != "VEC":
        height, width = attributes["dim"].value
        cells = _vector(table, encoding).to_numpy().reshape((height, width), order="F")
        names = _dimension_names(table, 1, encoding) or [f"f{each + 1}" for each in range(width)]
        return pd.DataFrame(cells, _dimension_names(table, 0, encoding), names).infer_objects(), []
    header = [name or "" for name in _texts(attributes["names"], encoding)]
    columns = list(zip(header, map(_resolved, table.value), strict=True))
    plain = [(name, _vector(column, encoding)) for name, column in columns if _is_vector(column)]
    if len({len(column) for _, column in plain}) > 1:
        raise ValueError("columns differ in length")
    frame = pd.DataFrame(dict(enumerate(column for _, column in plain))).set_axis([n for n, _ in plain], axis=1)
    if attributes["row.names"].info.type.name == "STR":
        frame.index = pd.Index(_texts(attributes["row.names"], encoding), dtype="str")
    return frame, [name for name, column in columns if not _is_vector(column)]


def _tables(name: str, item: Any, depth: int) -> Iterator[tuple[str, Any]]:
    kind, attributes = item.info.type.name, _pairs(item.attributes)
    is_matrix = kind in (*_NUMBERS, "STR") and "dim" in attributes and len(attributes["dim"].value) == 2
    if is_matrix or (kind == "VEC" and "data.frame" in _classes(item)):
        yield name, item
    elif kind == "VEC" and depth < _MOST_NESTED:
        names: list[str | None] = _texts(attributes["names"]) if "names" in attributes else [None] * len(item.value)
        for place, (inner, each) in enumerate(zip(names, item.value, strict=True), 1):
            is_clear = inner and names.count(inner) == 1
            path = f"{name}${inner}".removeprefix("$") if is_clear else f"{name}[[{place}]]"
            yield from _tables(path, _resolved(each), depth + 1)


def _is_vector(item: Any) -> bool:
    """Also a matrix of one column, which `scale` leaves in a data frame."""
    shape = _pairs(item.attributes).get("dim")
    return item.info.type.name in (*_NUMBERS, "STR") and (shape is None or shape.value[0] == len(item.value))


def _vector(item: Any, encoding: str | None) -> pd.Series:
    kind, classes = item.info.type.name, _classes(item)
    if kind == "STR":
        return pd.Series(_texts(item, encoding), dtype="str")
    values, missing = np.ma.getdata(item.value), np.ma.getmaskarray(item.value)
    if "factor" in classes:
        levels = pd.Series(_texts(_pairs(item.attributes)["levels"], encoding), dtype="str")
        return levels.iloc[np.where(missing, 0, values - 1)].reset_index(drop=True).mask(missing).astype("category")
    if "integer64" in classes:
        values = values.view(np.int64)
        missing = values == np.iinfo(np.int64).min
    elif kind == "REAL":  # R's NA is a signalling NaN, on which arithmetic warns.
        values = np.where(np.isnan(values), np.nan, values)
    elif kind == "INT":
        values = values.astype(np.int64)
    column = pd.Series(values)
    if missing.any():
        column = column.astype(float if kind == "INT" else object).mask(missing)
    if "Date" in classes or "POSIXct" in classes:
        return pd.to_datetime(column * (86400.0 if "Date" in classes else 1.0), unit="s", errors="coerce")
    return column


def _dimension_names(matrix: Any, axis: int, encoding: str | None) -> list[str | None] | None:
    both = _pairs(matrix.attributes).get("dimnames")
    names = both and _resolved(both.value[axis])
    return _texts(names, encoding) if names and names.info.type.name == "STR" else None


def _classes(item: Any) -> list[str | None]:
    found = _pairs(item.attributes).get("class")
    return _texts(found) if found else []


def _pairs(item: Any) -> dict[str, Any]:
    """A pairlist, which is how R keeps attributes and the objects of a workspace."""
    found = {}
    while item is not None and item.info.type.name == "LIST":
        found[_text(_resolved(item.tag).value, None) or ""] = _resolved(item.value[0])
        item = item.value[1]
    return found


def _resolved(item: Any) -> Any:
    return item.referenced_object or item


def _texts(item: Any, encoding: str | None = None) -> list[str | None]:
    return [_text(each, encoding) for each in item.value]


def _text(item: Any, encoding: str | None) -> str | None:
    """A string that does not state its encoding has that of the session, which old files leave out."""
    if item.value is None:
        return None
    stated = "utf-8" if item.info.gp & _UTF8 else "cp1252" if item.info.gp & _LATIN1 else encoding
    try:
        return str(item.value.decode(stated or "utf-8"))
    except (UnicodeError, LookupError):
        return str(item.value.decode("cp1252", "replace"))
