"""Counts of failed runs by their status."""

import numpy as np
import pandas as pd

from expkit._core.columns import is_runtime
from expkit._core.status import Ending, endings_of
from expkit.tables import KEYS


def failed_rows(runs: pd.DataFrame, value: str) -> np.ndarray:
    """The runs that did not finish: by their status, and for a runtime also by `solved`."""
    failed = failed_by_status(runs)
    return failed | unsolved_rows(runs) if is_runtime(runs, value) else failed


def failed_by_status(runs: pd.DataFrame) -> np.ndarray:
    return endings_of(runs["status"])[0] > Ending.UNSOLVED if "status" in runs else np.zeros(len(runs), dtype=bool)


def unsolved_rows(runs: pd.DataFrame) -> np.ndarray:
    return runs["solved"].astype(float).to_numpy() == 0 if "solved" in runs else np.zeros(len(runs), dtype=bool)


def failure_caveats(table: pd.DataFrame) -> tuple[str, ...]:
    """A count of the runs whose status is neither ok nor another word for it, such as `complete` or `SAT`."""
    if "status" not in table:
        return ()
    status = table["status"].astype("str").str.lower()
    failed = table.assign(status=status)[
        ~np.isin(endings_of(status)[0], (Ending.UNSAID, Ending.OK, Ending.ANSWERED))
    ].drop_duplicates(list(KEYS))
    if failed.empty:
        return ()
    kinds = ", ".join(f"{amount} {name}" for name, amount in failed["status"].value_counts().items())
    total = len(table.drop_duplicates(list(KEYS)))
    return (f"{len(failed)} of {total} runs have a status other than ok ({kinds}); they are included.",)
