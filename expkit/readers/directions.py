"""The direction that a title, or the name of a worksheet or file, gives to a measure without a telling name."""

from collections.abc import Sequence

import pandas as pd

from expkit import tables
from expkit._core.columns import found_measures
from expkit._core.directions import word_for_a_gain
from expkit._core.vocabulary import is_neutral_name
from expkit.readers.grid import Grid


def with_direction(table: pd.DataFrame, grids: Sequence[Grid], notes: list[str]) -> pd.DataFrame:
    """The runs, with their one measure maximised if a heading says that it is a gain."""
    if (sign := _in_headings(grids)) and (name := undirected_measure(table)) and is_neutral_name(name):
        notes.append(f"{name!r} is maximised, since {sign}")
        return table.assign(**{tables.DIRECTION_PREFIX + name: True})
    return table


def undirected_measure(table: pd.DataFrame) -> str | None:
    """The one measure of a runs table, if it is no runtime and has no stated direction."""
    if "solved" in table:
        return None
    found = [name for name in found_measures(table) if name not in tables.CLOCKS]
    return found[0] if len(found) == 1 and tables.DIRECTION_PREFIX + found[0] not in table else None


def _in_headings(grids: Sequence[Grid]) -> str | None:
    """A file's name counts only if every file has the word: else it names an algorithm."""
    for grid in grids:
        if word := word_for_a_gain(grid.title):
            return f"the title in {grid.name} says {word!r}"
    words = [word_for_a_gain(grid.name.rpartition("/")[2]) for grid in grids]
    return f"the file's name says {words[0]!r}" if all(words) else None
