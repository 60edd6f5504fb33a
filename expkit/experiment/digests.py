"""Hashes of content that are the same in every session, which those of pickles and reprs are not."""

import dataclasses
import hashlib
import os
import types
from collections.abc import Iterator, Mapping
from enum import Enum
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from expkit.experiment.calls import SCALARS

_DIGITS = 16


def digest(value: object) -> str:
    found = hashlib.sha256()
    for part in _parts(value):
        found.update(b"%d:" % len(part))
        found.update(part)
    return found.hexdigest()[:_DIGITS]


def file_digest(path: str | os.PathLike[str]) -> str:
    """The start of the file's SHA-256."""
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:_DIGITS]


def is_file(value: object) -> bool:
    return isinstance(value, str | os.PathLike) and os.path.isfile(value)  # noqa: PTH113 - any text may be asked


def attributes(value: Any) -> dict[str, Any]:
    """An object's public state. What is private, or cached by a property, may change while it is used."""
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)}
    state = getattr(value, "__dict__", {})
    own = {name: each for name, each in state.items() if not hasattr(getattr(type(value), name, None), "attrname")}
    return {name: each for name, each in own.items() if not name.startswith("_")} or own


def _parts(root: object) -> Iterator[bytes]:
    """Without recursion, and each object once: the nodes of a graph may all refer to each other."""
    stack = [root]
    seen: dict[int, tuple[int, object]] = {}
    while stack:
        value = stack.pop()
        if (simple := _simple(value)) is not None:
            yield simple
        elif id(value) in seen:
            yield b"again %d" % seen[id(value)][0]
        else:
            if not isinstance(value, tuple):  # Python shares equal tuples as it sees fit.
                seen[id(value)] = (len(seen), value)
            inner = _inner(value)
            yield f"{type(value).__name__} of {len(inner)}".encode()
            stack += reversed(inner)


def _simple(value: object) -> bytes | None:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, (*SCALARS, complex, range, os.PathLike)):
        return ascii(os.fspath(value) if isinstance(value, os.PathLike) else value).encode()
    if isinstance(value, bytes | bytearray):
        return bytes(value)
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        return f"{value.dtype.str}{value.shape}".encode() + value.tobytes()
    return None


def _inner(value: Any) -> list[Any]:
    """What a value is made of."""
    if isinstance(value, np.ndarray):
        return [value.shape, *value.flat]
    if isinstance(value, set | frozenset):
        return sorted(value, key=_place)
    if isinstance(value, list | tuple):
        return list(value)
    if isinstance(value, Mapping):
        return [part for pair in sorted(value.items(), key=lambda pair: _place(pair[0])) for part in pair]
    if isinstance(value, pd.DataFrame):
        return [value.index.to_numpy(), *((name, column.to_numpy()) for name, column in value.items())]
    if isinstance(value, pd.Series):
        return [value.index.to_numpy(), value.to_numpy()]
    value = getattr(value, "py_func", value)  # Compiled by numba.
    if isinstance(value, types.FunctionType):
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        return [value.__code__, value.__defaults__, *cells]
    if isinstance(value, types.CodeType):
        return [value.co_code, value.co_names, *value.co_consts]
    if isinstance(value, type | types.ModuleType | types.BuiltinFunctionType | np.ufunc):
        return [value.__name__]
    state = attributes(value)
    if state and not any(hasattr(value, name) for name in ("__len__", "__getitem__")):
        return [state]
    try:
        reduced = value.__reduce_ex__(4)
    except Exception:  # What cannot be copied, such as a lock, has no content to tell it by.
        return [state]
    if isinstance(reduced, str):
        return [reduced]
    whole = state if dataclasses.is_dataclass(value) else reduced[2:3]
    return [reduced[1], whole, *(list(items) for items in reduced[3:5] if items)]


def _place(key: object) -> bytes:
    """A sort key. Objects keep their order among themselves."""
    if isinstance(key, frozenset):
        return b",".join(sorted(map(_place, key)))
    if isinstance(key, tuple):
        return b",".join(map(_place, key))
    return _simple(key.name if isinstance(key, Enum) else key) or b""
