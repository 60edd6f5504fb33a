"""What instances share: targets, measures, a content hash, rejection sampling, checks and sparse forms."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, fields, is_dataclass, replace
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
import pandas as pd

from expkit._core.arguments import finite
from expkit._core.errors import InputError
from expkit._core.text import number

# A sparse boolean matrix. Row i is true at `items[starts[i] : starts[i + 1]]`, for the pair (starts, items).
Rows = tuple[np.ndarray, np.ndarray]

_MOST_DRAWS = 200


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Instance(ABC):
    """A generated instance, with what was asked of it."""

    targets: Mapping[str, float] = field(default_factory=dict)  # By the name of the measure.
    rejected: int = 0  # Draws that were discarded before this one.

    @abstractmethod
    def measures(self) -> dict[str, float]:
        """`size`, and features that should not change with it."""

    @abstractmethod
    def elements(self) -> dict[str, np.ndarray]:
        """Sequences of like elements, in which no position should be special."""

    @property
    def content_hash(self) -> str:
        """The same for the same numbers, however they were made."""
        return hash_of(self)

    def __repr__(self) -> str:
        shown = ", ".join(f"{name} {value:.4g}" for name, value in self.measures().items())
        return f"{type(self).__name__}: {shown}"


class Covering(NamedTuple):
    """A tree augmentation as compiled loops take it. A tree edge has the number of its end further from vertex 0."""

    paths: Rows  # The tree edges that each edge covers.
    coverers: Rows  # The edges that cover each tree edge.
    weights: np.ndarray
    parents: np.ndarray
    depths: np.ndarray


Drawn = TypeVar("Drawn", bound=Instance)


def redrawn(draw: Callable[[], Drawn], is_acceptable: Callable[[Drawn], bool], flaw: str, advice: str) -> Drawn:
    """The first acceptable draw. A repair would favour some instances over others."""
    for rejected in range(_MOST_DRAWS):
        if is_acceptable(instance := draw()):
            return replace(instance, rejected=rejected)
    raise InputError(f"{_MOST_DRAWS} draws in a row were {flaw}. {advice}")


def between(option: str, value: object, low: float, high: float) -> float:
    if not low <= (found := finite(option, value)) <= high:
        raise InputError(f"{option}= is a number from {number(low)} to {number(high)}, not {value!r}.")
    return found


def positive(option: str, value: object) -> float:
    if (found := finite(option, value)) <= 0:
        raise InputError(f"{option}= is a number above 0, not {value!r}.")
    return found


def check_entries(matrix: np.ndarray, is_wrong: np.ndarray, rule: str) -> None:
    if is_wrong.any():
        row, column = np.argwhere(is_wrong)[0]
        raise InputError(f"{rule}, but entry [{row}, {column}] is {matrix.item(row, column)!r}.")


def sparse_rows(matrix: np.ndarray) -> Rows:
    rows, items = np.nonzero(matrix)
    return np.searchsorted(rows, np.arange(len(matrix) + 1)), np.ascontiguousarray(items)


def hash_of(content: object) -> str:
    """SHA-256 of numbers, text, a file's bytes, or containers of those. Anything else raises TypeError."""
    digest = hashlib.sha256()
    for part in _parts(content):
        digest.update(len(part).to_bytes(8, "little") + part)
    return digest.hexdigest()


def _parts(content: object) -> Iterator[bytes]:
    if is_dataclass(content):
        history = {each.name for each in fields(Instance)} if isinstance(content, Instance) else set()
        content = {each.name: getattr(content, each.name) for each in fields(content) if each.name not in history}
    elif isinstance(content, pd.DataFrame | pd.Series):
        content = content.to_dict()
    if isinstance(content, Path):
        yield from (b"bytes", content.read_bytes())
    elif isinstance(content, bytes):
        yield from (b"bytes", content)
    elif content is None or isinstance(content, str | int):
        yield ascii(content).encode()
    elif isinstance(content, Mapping | set | frozenset):
        members = content.items() if isinstance(content, Mapping) else content
        yield from (b"set", "".join(sorted(map(hash_of, members))).encode())
    elif isinstance(content, np.ndarray | np.generic | float) and np.asarray(content).dtype.kind in "biuf":
        # One layout for every type and machine; adding 0 turns -0 into 0.
        yield from (str(np.shape(content)).encode(), (np.asarray(content, dtype=float) + 0.0).astype("<f8").tobytes())
    elif isinstance(content, list | tuple | np.ndarray):
        yield f"list of {len(content)}".encode()
        for each in content:
            yield from _parts(each)
    else:
        raise TypeError(f"The content of a {type(content).__name__} is unknown.")
