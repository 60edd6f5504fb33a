"""Signs that larger is better in a table that states no direction."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from expkit import tables
from expkit._core.columns import found_measures
from expkit._core.vocabulary import is_neutral_name
from expkit.readers.grid import Grid
from expkit.text import number

# Not "success" or "solved", which in a title speak of the runs as often as of the measure.
_GAINS = r"accurac(y|ies)|acc|auc|auroc|hypervolumes?|hv|profits?|rewards?|throughput|maximi[sz](ed?|ation|ing)"
_COSTS = r"(run)?times?|seconds|costs?|errors?|loss|gaps?|regret|diff(erence)?|neg(at(ed|ive))?|minimi[sz]\w+|ranks?"
_FEWEST_INSTANCES = 8


def doubt_direction(table: pd.DataFrame, grids: Sequence[Grid], warnings: list[str]) -> None:
    """Of a runs table with one measure, whose ranking a wrong direction would turn upside down."""
    if (name := undirected_measure(table)) is None:
        return
    sign = _word_for_a_gain(name)
    if sign is None and is_neutral_name(name):
        sign = _in_headings(grids) or _in_values(table, name)
    if sign:
        warnings.append(
            f"Smaller {name!r} is taken as better, but {sign}. If larger is better, say maximize=True; "
            "to confirm that it is not, say maximize=False."
        )


def undirected_measure(table: pd.DataFrame) -> str | None:
    """The one measure of a runs table, if it is no runtime and has no stated direction."""
    if "solved" in table:
        return None
    found = [name for name in found_measures(table) if name not in tables.CLOCKS]
    return found[0] if len(found) == 1 and tables.DIRECTION_PREFIX + found[0] not in table else None


def _words(text: str, pattern: str) -> list[str]:
    words = re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).casefold())
    return [word for word in words if re.fullmatch(pattern, word)]


def _word_for_a_gain(text: str, where: str = "its name") -> str | None:
    gains = _words(text, _GAINS)
    return f"{where} says {gains[0]!r}" if gains and not _words(text, _COSTS) else None


def _in_headings(grids: Sequence[Grid]) -> str | None:
    """A file's name counts only if every file has the word: else it names an algorithm."""
    titles = (_word_for_a_gain(grid.title, f"the title in {grid.name}") for grid in grids)
    names = [_word_for_a_gain(grid.name.rpartition("/")[2], "the file's name") for grid in grids]
    return next(filter(None, titles), None) or (names[0] if all(names) else None)


def _in_values(table: pd.DataFrame, name: str) -> str | None:
    """Accuracies crowd below 1 or 100 on instances of unlike difficulty, whereas errors and gaps crowd above 0."""
    values = table[name].dropna()
    if values.empty or values.min() < 0 or table["instance"].nunique() < _FEWEST_INSTANCES:
        return None
    top = 1 if values.max() <= 1 else 100
    levels = values.groupby(table["instance"], observed=True).median().to_numpy(float)
    if not 0.95 * top <= values.max() <= top or np.median(levels) < 0.7 * top or np.ptp(levels) < 0.1 * top:
        return None
    # A ratio to the worst algorithm also ends at the top, but does so on every instance.
    if (values.groupby(table["instance"], observed=True).max() == top).all():
        return None
    return f"the values look like accuracies: none is above {top}, and their median is {number(values.median())}"
