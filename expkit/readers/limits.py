"""Signs that the time given for a limit is not the one at which runs were stopped."""

import numpy as np

from expkit.readers.endings import Ending
from expkit.readers.evidence import Evidence
from expkit.readers.piles import SLACK, likely_limit, pile_of, typed
from expkit.text import count, number

# So many solved runs just short of half the cutoff, and none beyond, are hardly chance.
_WITNESSES = 8


def doubt_cutoff(found: Evidence, cutoff: float, solved: np.ndarray, doubts: list[str]) -> None:
    time, given = found.time, f"cutoff={typed(cutoff)}"
    stops = time[np.isin(found.ending, (Ending.TIMEOUT, Ending.UNSOLVED)) & (time > 0)]
    is_marked = (found.ending == Ending.TIMEOUT).any() or np.count_nonzero(stops >= stops.max(initial=0) * 0.99) > 2
    is_largest = np.max(time, where=np.isfinite(time), initial=0) == cutoff
    if (lower := found.limit < cutoff).any():
        doubts.append(
            f"{given} is above the limit that the file states for {count(lower.sum(), 'run')}, such as "
            f"{number(found.limit[lower][0])}. Those keep their own."
        )
    elif len(stops) and is_marked and stops.max() < 0.9 * cutoff:
        doubts.append(
            f"{given} is far above the runs that timed out, which stopped by {number(stops.max())}. "
            "Nothing is known of them beyond that; check the limit and its unit."
        )
    elif is_largest and (limit := likely_limit(cutoff, time[solved], found.source, _WITNESSES)) < cutoff:
        doubts.append(
            f"{given} looks like a penalty, as no solved run took more than {number(time[solved].max(initial=0))}. "
            f"If the limit was {number(limit)}, say cutoff={typed(limit)}."
        )
    pile = pile_of(time, are_times=True)
    if pile and (taken := pile[1] & solved & (found.ending < Ending.OK)).sum() > max(2, pile[1].sum() / 10):
        limit = likely_limit(pile[0], time[~pile[1] & solved], found.source)
        doubts.append(
            f"{count(taken.sum(), 'run')} sit at the largest time, about {number(pile[0])}, and count as solved, being "
            f"below {given}. If they timed out, say cutoff={typed(min(limit, time[taken].min()))}."
        )


def doubt_penalty(found: Evidence, solved: np.ndarray, doubts: list[str]) -> None:
    stops = found.time[~solved & (found.ending < Ending.MEMOUT) & np.isnan(found.limit) & np.isfinite(found.time)]
    if not len(stops) or stops.min() < stops.max() or not solved.any():
        return
    longest, is_round = found.time[solved].max(), stops[0] == float(f"{stops[0]:.4g}")
    if is_round and stops[0] >= 2 * (1 - SLACK) * longest > 0:
        limit = likely_limit(stops[0], found.time[solved], found.source)
        doubts.append(
            f"Every run that timed out has the time {number(stops[0])}, and no solved run took more than "
            f"{number(longest)}, so that may be a penalty. Give the time limit, such as cutoff={typed(limit)}."
        )
