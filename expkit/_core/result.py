"""What every result offers: a summary, caveats and a table."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from html import escape
from typing import ClassVar

import pandas as pd

from expkit._core.formatting import NO_MATH, ColumnFormat, rounded_to_spread, table_html, table_latex


class Result(ABC):
    """A conclusion, its caveats and its table, all from the same numbers."""

    # The table's columns that hold probabilities, which are shown to three digits.
    probability_columns: ClassVar[tuple[str, ...]] = ()

    @property
    @abstractmethod
    def summary(self) -> str:
        """The conclusion in one plain sentence."""

    @property
    @abstractmethod
    def caveats(self) -> tuple[str, ...]:
        """What a reader should know before trusting the summary."""

    @abstractmethod
    def to_frame(self) -> pd.DataFrame:
        """The result's table, unrounded."""

    def to_latex(self) -> str:
        """The table as a LaTeX tabular, for the booktabs package."""
        return table_latex(self.display_frame(), self.probability_columns)

    def display_frame(self) -> pd.DataFrame:
        """The table as readers see it, where that takes words or joins columns."""
        return self.to_frame()

    def __repr__(self) -> str:
        return "\n".join([f"{type(self).__name__}: {self.summary}", *self.caveats])

    def _preamble(self) -> dict[str, str]:
        """The paragraphs between the summary and the tables, by their tone."""
        return {}

    def _html_tables(self) -> list[str]:
        return [table_html(self.display_frame(), self.probability_columns)]

    def _repr_html_(self) -> str:
        lead = "".join(_paragraph(*each) for each in {"verdict": self.summary, **self._preamble()}.items())
        caveats = "".join(_paragraph("caveat", caveat) for caveat in self.caveats)
        return f'<div class="{NO_MATH}">{lead}{"<br>".join(self._html_tables())}{caveats}</div>'


class FormattedResult(Result):
    """A result that declares how some of its columns are shown."""

    column_formats: ClassVar[Mapping[str, ColumnFormat]]

    def display_frame(self) -> pd.DataFrame:
        frame = self.to_frame()
        return frame.assign(**{name: shown(frame[name]) for name, shown in self.column_formats.items()})


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class NarratedResult(Result):
    """A result whose sentences are written when it is computed."""

    # Only a field with a default can take the place of an abstract property.
    summary: str = ""
    caveats: tuple[str, ...] = ()


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class StoredResult(NarratedResult):
    """One whose table is finished too."""

    table: pd.DataFrame

    def to_frame(self) -> pd.DataFrame:
        """The result's table, unrounded."""
        return self.table.copy()


class RoundedResult(NarratedResult):
    """One whose table holds estimates, all of which are shown to about four digits."""

    def display_frame(self) -> pd.DataFrame:
        return rounded_to_spread(self.to_frame(), self.probability_columns)


def _paragraph(tone: str, text: str) -> str:
    return f'<p class="ek-{tone}">{escape(text)}</p>' if text else ""
