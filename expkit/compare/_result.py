"""A result whose table and words are finished when it is made."""

from dataclasses import dataclass

import pandas as pd

from expkit._core.result import Result


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class StoredResult(Result):
    table: pd.DataFrame
    # A field takes the place of an abstract property only if it has a default.
    summary: str = ""
    caveats: tuple[str, ...] = ()

    def to_frame(self) -> pd.DataFrame:
        """The result's table, unrounded."""
        return self.table.copy()
