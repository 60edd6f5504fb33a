"""The files of a design: JSON with a format version, and run sheets as CSV or xlsx. No file is replaced unasked."""

import io
import json
import os
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from expkit._core.errors import InputError
from expkit._core.formatting import table_csv
from expkit.doe.designs.factors import Factor, Factors, coded_table, design_factors
from expkit.doe.designs.terms import Model, terms_of
from expkit.readers.sources import is_workbook

FORMAT, VERSION = "expkit design", 1
SUFFIX = ".design.json"


class StoredDesign(NamedTuple):
    """The fields of a design."""

    factors: Factors
    coded: pd.DataFrame
    name: str
    model: Model
    notes: tuple[str, ...]


def design_path(sheet: Path) -> Path:
    return sheet.with_name(sheet.stem + SUFFIX)


def design_json(design: StoredDesign, sheet: Mapping[str, object] | None) -> bytes:
    for name, factor in design.factors.items():
        if odd := [level for level in factor.levels if not isinstance(level, str | int | float | None)]:
            raise InputError(f"The level {odd[0]!r} of {name!r} cannot be saved. Use text or numbers for levels.")
    content = {
        "format": FORMAT,
        "version": VERSION,
        "name": design.name,
        "model": design.model if isinstance(design.model, str) else terms_of(design.factors, design.model),
        "factors": {name: asdict(factor) for name, factor in design.factors.items()},
        "caveats": design.notes,
        "coded": design.coded.to_numpy().tolist(),
        "sheet": sheet,
    }
    lines = (f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in content.items())
    return ("{\n" + ",\n".join(lines) + "\n}\n").encode()


def read_stored(path: str | os.PathLike[str]) -> tuple[StoredDesign, list[str], int]:
    """The design, and the responses and replicates of its run sheet: none and 0 if it has no sheet."""
    file = _located(Path(path).expanduser())
    try:
        content = json.loads(file.read_bytes())
        if content["format"] != FORMAT:
            raise ValueError(f"its format is {content['format']!r}")
        version = content["version"]
        if version <= VERSION:
            design = _design(content)
            if (sheet := content["sheet"]) is None:
                return design, [], 0
            return design, list(map(str, sheet["responses"])), int(sheet["replicates"])
    except OSError as error:
        raise InputError(f"{file} cannot be read: {error.strerror}.") from None
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else str(error).removesuffix(".")
        raise InputError(f"{file} is not a saved design, or is damaged ({cause}). Save the design again.") from None
    raise InputError(f"{file} has format version {version}, but this expkit reads up to {VERSION}. Update expkit.")


def sheet_content(table: pd.DataFrame, suffix: str) -> bytes:
    if suffix.lower() == ".csv":
        # The byte order mark makes Excel read UTF-8.
        return table_csv(table).encode("utf-8-sig")
    if suffix.lower() == ".xlsx":
        return _workbook(table)
    raise InputError(f"A run sheet's name ends in .csv or .xlsx, not {suffix!r}.")


def write_all(contents: Mapping[Path, bytes], *, overwrite: bool) -> None:
    """Writes all files, or none if one exists with other content."""
    try:
        found = {path: path.expanduser() for path in contents}
        old = [] if overwrite else [path for path in contents if found[path].exists()]
        for path in old:
            if _cells(found[path].read_bytes()) != _cells(contents[path]):
                raise InputError(
                    f"{path} exists with other content, which may be results or their plan. Choose another name, "
                    "or say overwrite=True."
                )
        for path in (path for path in contents if path not in old):
            found[path].write_bytes(contents[path])
    except OSError as error:
        raise InputError(f"{error.filename} cannot be written: {error.strerror}.") from None


def _located(path: Path) -> Path:
    if path.suffix.lower() == ".json" or not path.name:
        return path
    if (beside := design_path(path)).exists():
        return beside
    if path.is_file():
        with path.open("rb") as file:
            if file.read(1) == b"{":
                return path
    raise InputError(
        f"There is no {beside}, the design that was saved with {path.name}. Put it beside the sheet, or give its "
        "path: as design= to read_sheet, or to read_design."
    )


def _design(content: dict[str, Any]) -> StoredDesign:
    factors = design_factors({name: Factor(**fields) for name, fields in content["factors"].items()})
    points, model = np.array(content["coded"], dtype=float), content["model"]
    if points.shape[1:] != (len(factors),) or not np.isfinite(points).all():
        raise ValueError("its points do not fit its factors")
    terms = terms_of(factors, model)
    table = coded_table(factors, points)
    notes = tuple(map(str, content["caveats"]))
    return StoredDesign(factors, table, str(content["name"]), model if isinstance(model, str) else terms, notes)


def _workbook(table: pd.DataFrame) -> bytes:
    import openpyxl
    from openpyxl.styles import Font
    from openpyxl.utils.exceptions import IllegalCharacterError

    book = openpyxl.Workbook()
    sheet = book.active
    sheet.title, sheet.freeze_panes = "runs", "A2"
    for row, values in enumerate([table.columns, *table.itertuples(index=False, name=None)], 1):
        for column, value in enumerate(values, 1):
            try:
                cell = sheet.cell(row, column, None if value == "" else value)
            except IllegalCharacterError:
                raise InputError(f"A workbook cannot hold the control character in {value!r}. Remove it.") from None
            if cell.data_type in "fe":
                cell.data_type, cell.quotePrefix = "s", True
    for cell in sheet[1]:
        cell.font = Font(bold=True)
        sheet.column_dimensions[cell.column_letter].width = max(12, len(cell.value) + 3)
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


def _cells(data: bytes) -> object:
    """Equal workbooks differ in their bytes, which hold the time of writing."""
    if not is_workbook(data):
        return data
    import openpyxl

    try:
        return [list(sheet.values) for sheet in openpyxl.load_workbook(io.BytesIO(data))]
    except Exception:  # openpyxl has no one error for a damaged file.
        return data
