"""How a single run ended, by the core's words and flags. A log holds only ok, timeout, memout and error."""

from functools import lru_cache

import pandas as pd

from expkit._core.status import STATUSES, Ending, endings_of, flag_endings
from expkit.experiment.calls import Outcome, unknown_status

_WORDS = {ending: word for word, ending in STATUSES.items()} | {Ending.ANSWERED: "ok", Ending.UNSOLVED: "timeout"}


def with_ending(outcome: Outcome) -> Outcome:
    """The target's own word stays in the message."""
    if (word := outcome["status"]) in STATUSES:
        return outcome
    if (status := _status(word)) is None:
        kept = {name: each for name, each in outcome.items() if name not in ("measures", "trace")}
        return kept | {"status": "error", "message": unknown_status(word)}
    return outcome | {"status": status, "message": ": ".join(filter(None, [word, outcome.get("message")]))}


def has_result(outcome: Outcome) -> bool:
    """Whether the run finished, or stopped at a limit with something to show, and no flag says that it is unusable."""
    measures = outcome.get("measures", {})
    is_incumbent = outcome["status"] == "timeout" and any(each is not None for each in measures.values())
    is_unusable = any(_is_failure(name, each) for name, each in measures.items() if each in (0, 1))
    return (outcome["status"] == "ok" or is_incumbent) and not is_unusable


@lru_cache(maxsize=256)
def _is_failure(name: str, flag: float) -> bool:
    told = flag_endings(pd.Series([bool(flag)], name=name))
    return told is not None and bool(told[0] >= Ending.MEMOUT)


@lru_cache(maxsize=256)
def _status(word: str) -> str | None:
    return _WORDS.get(Ending(endings_of(pd.Series([word]))[0][0]))
