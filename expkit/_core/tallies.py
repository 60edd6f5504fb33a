"""How the runs of a table ended, in words."""

import pandas as pd

from expkit._core.status import Ending, endings
from expkit._core.tables import KEYS
from expkit._core.text import count, listing

_FATES = {
    "failed": Ending.ERROR,
    "ran out of memory": Ending.MEMOUT,
    "stopped at a limit": Ending.TIMEOUT,
    "ended unsolved": Ending.UNSOLVED,
}


def ending_caveats(table: pd.DataFrame) -> tuple[str, ...]:
    """A count of the runs that did not finish. A run with several rows ended as its last one says."""
    ending = endings(table)
    if not (ending >= Ending.UNSOLVED).any():
        return ()
    ending = ending[~table.duplicated(list(KEYS), keep="last").to_numpy()]
    amounts = {fate: int((ending == own).sum()) for fate, own in _FATES.items()}
    parts = [f"{amount:,} {fate}" for fate, amount in amounts.items() if amount]
    return (f"Of {count(len(ending), 'run')}, {listing(parts, quote=False)}.",) if parts else ()
