"""A design as a JSON file with a format version, and writing that never replaces other content unasked."""

import json
import os
from collections.abc import Callable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from expkit._core.errors import InputError
from expkit.doe.designs.building import build, design_factors
from expkit.doe.designs.design import Design
from expkit.doe.designs.factors import Factor
from expkit.doe.designs.terms import terms_of

FORMAT, VERSION = "expkit design", 1
SUFFIX = ".design.json"


def read_design(path: str | os.PathLike[str]) -> Design:
    """The design that `Design.save` wrote, or that of a saved run sheet, given the sheet's path."""
    return read_stored(path)[0]


def design_path(sheet: Path) -> Path:
    return sheet.with_name(sheet.stem + SUFFIX)


def design_json(design: Design, sheet: Mapping[str, Any] | None = None) -> bytes:
    for name, factor in design.factors.items():
        if odd := [level for level in factor.levels if not isinstance(level, str | int | float | None)]:
            raise InputError(f"The level {odd[0]!r} of {name!r} cannot be saved. Use text or numbers for levels.")
    content = {
        "format": FORMAT,
        "version": VERSION,
        "name": design.name,
        "model": design.model if isinstance(design.model, str) else design._terms(None),
        "factors": {name: asdict(factor) for name, factor in design.factors.items()},
        "caveats": design._notes,
        "coded": design.coded.to_numpy().tolist(),
        "sheet": sheet,
    }
    lines = (f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in content.items())
    return ("{\n" + ",\n".join(lines) + "\n}\n").encode()


def read_stored(path: str | os.PathLike[str]) -> tuple[Design, dict[str, Any] | None]:
    """The design, and how its run sheet was made, if it has one."""
    file = _located(Path(path).expanduser())
    try:
        content = json.loads(file.read_bytes())
        if content["format"] != FORMAT:
            raise ValueError(f"its format is {content['format']!r}")
        version = content["version"]
        if version <= VERSION:
            return _design(content), _sheet(content["sheet"])
    except OSError as error:
        raise InputError(f"{file} cannot be read: {error.strerror}.") from None
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else str(error).removesuffix(".")
        raise InputError(f"{file} is not a saved design, or is damaged ({cause}). Save the design again.") from None
    raise InputError(f"{file} has format version {version}, but this expkit reads up to {VERSION}. Update expkit.")


def write_all(
    contents: Mapping[Path, bytes], *, overwrite: bool, essence: Callable[[bytes], object] = lambda data: data
) -> None:
    """Writes all files, or none if one exists with other content. `essence` is what counts as content."""
    try:
        found = {path: path.expanduser() for path in contents}
        old = [] if overwrite else [path for path in contents if found[path].exists()]
        for path in old:
            if essence(found[path].read_bytes()) != essence(contents[path]):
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


def _design(content: dict[str, Any]) -> Design:
    factors = design_factors({name: Factor(**fields) for name, fields in content["factors"].items()})
    points, model = np.array(content["coded"], dtype=float), content["model"]
    if points.shape[1:] != (len(factors),) or not np.isfinite(points).all():
        raise ValueError("its points do not fit its factors")
    terms = terms_of(factors, model)
    table = build(factors, points, "").coded
    notes = tuple(map(str, content["caveats"]))
    return Design(factors, table, str(content["name"]), model if isinstance(model, str) else terms, notes)


def _sheet(content: dict[str, Any] | None) -> dict[str, Any] | None:
    if content is None:
        return None
    return {"responses": list(map(str, content["responses"])), "replicates": int(content["replicates"])}
