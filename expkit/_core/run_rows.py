"""Which rows count, where a run spans many of them, as in fronts and traces."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from expkit._core.groups import count_of
from expkit._core.outcomes import failure_counts
from expkit._core.status import Ending, stated_endings, status_column


def without_unmade(table: pd.DataFrame, columns: Sequence[str]) -> pd.DataFrame:
    """Without the rows that have no value and a status such as `skipped`: they are no empty runs, and no losses."""
    if (name := status_column(table)) is None or not (blank := table[list(columns)].isna().all(axis=1)).any():
        return table
    is_unmade = blank & table[name].notna() & (table[name] != "") & (stated_endings(table) == Ending.UNSAID)
    return table if is_unmade.all() or not is_unmade.any() else table[~is_unmade]


def void_rows(ending: np.ndarray, run: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From the ending in each row: the rows whose values do not count, and by run whether it failed.

    A row that tells of a failure speaks for its run, unless another says that all is well: then it is one
    infeasible point or one failed trial.
    """
    void = ending >= Ending.MEMOUT
    failed = np.zeros(count_of(run), dtype=bool)
    if void.any():
        failed[run[void]] = True
        failed[run[(ending >= Ending.OK) & ~void]] = False
        void |= failed[run]
    return void, failed


def failure_remarks(algorithms: Sequence[str], algorithm: np.ndarray, failed: np.ndarray) -> list[str]:
    """A sentence on the failed runs, if there are any. The arrays are by run."""
    if not failed.any():
        return []
    return [
        f"{failure_counts(algorithms, algorithm, failed)} failed. A failed run attains nothing, whatever it recorded."
    ]
