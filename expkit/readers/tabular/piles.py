"""Runs that sit at one largest time: the trace of a limit, or of a penalty, that nothing else marks."""

import re

import numpy as np

from expkit._core.status import SLACK
from expkit._core.vocabulary import plain

_PENALTIES = (10, 2)
# Solved runs in the upper half of a limit: enough to ask whether it is one, and enough to be sure.
_FEW_WITNESSES = 8
_MANY_WITNESSES = 50


def pile_of(times: np.ndarray, *, are_times: bool) -> tuple[float, np.ndarray] | None:
    """The value at which many runs sit, and which those are. Values that may be scores must look like times."""
    top = np.max(times, where=np.isfinite(times), initial=0)
    piled = (times >= top * (1 - SLACK)) & (times <= top)
    size = np.count_nonzero(piled)
    if size < max(3, len(times) / 50):
        return None
    rest = times[times < top * (1 - SLACK)]
    if len(np.unique(rest[:: len(rest) // 1000 + 1])) < 5 or rest.min() < 0:
        return None
    if size <= max(np.count_nonzero(rest >= 0.8 * top), 2 * np.count_nonzero(rest == rest.max())):
        return None
    middle = float(np.median(times[piled]))
    is_exact = 2 * np.count_nonzero(times == middle) > size
    value = middle if is_exact else float(f"{middle:.2g}")
    if abs(value - middle) > value * SLACK / 4:
        return None
    if not are_times:
        is_scale = value < 10 or value == 100 or (value <= 1000 and bool((rest % 1 == 0).all()))
        if is_scale or value != float(f"{value:.3g}") or np.median(rest) > value / 4:
            return None
    return value, piled & (times >= (value if is_exact else value * (1 - SLACK / 10)))


def likely_limit(value: float, solved_times: np.ndarray, name: str) -> tuple[float, bool]:
    """The limit for which `value` stands, and whether that is sure. Solved runs end just short of a limit."""
    longest = solved_times.max(initial=0)
    if (score := re.match(r"par([1-9]\d*)", plain(name))) and longest <= (limit := value / int(score[1])) * (1 + SLACK):
        return limit, True
    for limit in (value / factor for factor in _PENALTIES):
        witnesses = np.count_nonzero(solved_times > limit / 2)
        if 0.9 * limit <= longest <= limit * (1 + SLACK) and witnesses >= _FEW_WITNESSES:
            # A long tail of many runs does not end by itself at a half or a tenth of the largest time.
            is_cut_off = witnesses >= _MANY_WITNESSES and longest >= limit * (1 - SLACK)
            return limit, bool(is_cut_off and np.median(solved_times) < limit / 4)
    return value, True


def as_option(value: float) -> str:
    """A number as it is given to an option."""
    return f"{value:.12g}"
