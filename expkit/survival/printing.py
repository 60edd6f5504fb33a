"""Estimates as the tables of runtimes print them: few digits, and words for what is infinite."""

from collections.abc import Iterable

import numpy as np

from expkit._core.text import confidence, rough, to_digits

NOT_REACHED = "not reached"


def rounded(values: Iterable[float], digits: int = 4) -> list[float]:
    """The numbers that `rough` writes, so that a table agrees with its sentence."""
    return [to_digits(value, digits) for value in values]


def worded(values: Iterable[float], infinite: str = NOT_REACHED, digits: int = 4) -> list[str]:
    return [rough(value, digits) if np.isfinite(value) else infinite for value in values]


def spans(lows: Iterable[float], highs: Iterable[float]) -> list[str]:
    def span(low: float, high: float) -> str:
        if not np.isfinite(low):
            return "none" if np.isnan(low) else "past the cutoff"
        return f"{rough(low)} to {rough(high)}" if high < np.inf else f"{rough(low)} or more"

    return list(map(span, lows, highs))


def interval_name(alpha: float) -> str:
    return f"{confidence(alpha)} interval"
