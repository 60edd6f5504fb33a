"""A comparison for each instance, class or range of a column."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from expkit._core.errors import InputError
from expkit._core.result import Result
from expkit._core.tables import is_number_column
from expkit._core.text import exact_name, listing, natural_order
from expkit._stats.multitest import adjust
from expkit.compare import _text
from expkit.compare.comparison import Comparison, corrected_together

# A numeric column with more values than this is cut at its quartiles.
MOST_LEVELS = 20


@dataclass(frozen=True, repr=False, eq=False)
class SlicedComparison(Result):
    """Made by `analyze` with `by=`. Its verdicts, tables and figure are corrected for the number of slices.

    Index it by a slice's name for that slice's `Comparison` alone, as if no other had been looked at.
    """

    slices: dict[str, Comparison]
    by: str
    # Why the other slices have no verdict.
    skipped: dict[str, str]
    # The summary's sentences on what no slice holds.
    omissions: tuple[str, ...] = ()
    probability_columns = ("pvalue", "adjusted pvalue")

    def __getitem__(self, name: object) -> Comparison:
        for key in (str(name), f"{self.by} {name}"):
            if key in self.slices:
                return self.slices[key]
        raise InputError(f"There is no slice {name!r}. The choices are {listing(self.slices)}.")

    @cached_property
    def corrected(self) -> dict[str, Comparison]:
        """The slices, with all their pairs corrected together."""
        return corrected_together(self.slices)

    @property
    def alpha(self) -> float:
        return next(iter(self.slices.values())).alpha

    @property
    def statistic(self) -> pd.Series:
        return self._series("statistic")

    @property
    def pvalue(self) -> pd.Series:
        return self._series("pvalue")

    @property
    def ranking(self) -> pd.DataFrame:
        return pd.concat({name: each.ranking for name, each in self.corrected.items()}, names=[self.by])

    @property
    def pairs(self) -> pd.DataFrame:
        return pd.concat({name: each.pairs for name, each in self.corrected.items()}, names=[self.by]).droplevel(1)

    @property
    def summary(self) -> str:
        return _text.sliced_summary(self.corrected, self.by, self.skipped, self.omissions)

    @cached_property
    def caveats(self) -> tuple[str, ...]:
        own = {name: each.caveats for name, each in self.slices.items()}
        return _text.sliced_caveats(self.slices, own, self.skipped)

    def at_level(self, alpha: float) -> "SlicedComparison":
        """The same tests, read at another level."""
        return replace(self, slices={name: each.at_level(alpha) for name, each in self.slices.items()})

    def to_frame(self) -> pd.DataFrame:
        """A row for each slice: its global p-value, the first algorithm, and those that it does not beat."""
        rows = [
            (len(each.costs.instances), each.pvalue, each.best[0], listing(each.best[1:], most=4, quote=False))
            for each in self.corrected.values()
        ]
        table = pd.DataFrame(rows, self.pvalue.index, ["instances", "pvalue", "first", "not significantly behind"])
        table.insert(2, "adjusted pvalue", adjust(table["pvalue"]))
        return table.drop(columns="instances") if self.by == "instance" else table

    def _series(self, name: str) -> pd.Series:
        values = {key: getattr(each, name) for key, each in self.slices.items()}
        return pd.Series(values, name=name).rename_axis(self.by)


def slices_of(runs: pd.DataFrame, by: Sequence[str]) -> dict[str, np.ndarray]:
    """The rows of each slice, under a name that explains itself."""
    if (unknown := [name for name in by if name not in runs or name == "algorithm"]) or not by:
        choices = listing((name for name in runs if name != "algorithm"), most=30)
        raise InputError(f"by= names {listing(unknown)}, but the choices are {choices}.")
    levels = [_levels(runs, name) for name in by]
    rows = pd.Series(np.arange(len(runs))).groupby([codes for codes, _ in levels]).indices
    return {
        ", ".join(names[code] for code, (_, names) in zip(np.atleast_1d(key), levels, strict=True)): rows[key]
        for key in sorted(rows)
    }


def _levels(runs: pd.DataFrame, name: str) -> tuple[np.ndarray, list[str]]:
    codes, found = pd.factorize(runs[name])
    values = pd.Series(list(found))
    if name != "instance" and is_number_column(values):
        keys = values.to_numpy()
        if len(values) > MOST_LEVELS:
            keys = np.searchsorted(np.quantile(keys[codes[codes >= 0]], [0.25, 0.5, 0.75], method="lower"), keys)
        places = np.unique(keys, return_inverse=True)[1]
        spans = [dict.fromkeys((part.min(), part.max())) for _, part in values.groupby(places)]
        labels = [f"{name} " + " to ".join(map(exact_name, span)) for span in spans]
    else:
        labels = sorted(set(map(str, found)), key=natural_order)
        places = pd.Index(labels).get_indexer(list(map(str, found)))
    return np.append(places, len(labels))[codes], [*labels, "(missing)"]
