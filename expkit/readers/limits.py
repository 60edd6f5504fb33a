"""Signs of the time at which runs were stopped, where no limit is given or another one."""

import numpy as np
import pandas as pd

from expkit import tables
from expkit._core.status import SLACK, Ending
from expkit._core.vocabulary import is_neutral_name
from expkit.readers.evidence import Evidence
from expkit.readers.piles import likely_limit, pile_of, typed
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


def scattered_limit(found: Evidence, doubts: list[str]) -> float | None:
    """The round limit about which a clock scattered the timeouts, where none is stated."""
    stops = found.time[(found.ending == Ending.TIMEOUT) & np.isfinite(found.time)]
    if len(stops) < _WITNESSES or not np.isnan(found.limit).all() or not 0 < stops.min() < stops.max():
        return None
    limit = float(f"{np.median(stops):.2g}")
    longest = found.time[found.ending < Ending.UNSOLVED].max(initial=0)
    if not np.allclose(stops, limit, rtol=SLACK / 4, atol=0) or not longest <= limit:
        return None
    doubts.append(
        f"No time limit is stated. The timeouts stop at about {number(limit)}, which was taken as the "
        f"limit. Confirm it with cutoff={typed(limit)}."
    )
    return limit


def unmarked_timeouts(
    table: pd.DataFrame, found: Evidence, has_other_outcomes: bool, doubts: list[str]
) -> tuple[float, np.ndarray] | None:
    """The likely limit and the runs at it, if many sit at one largest time and are to be read as timeouts."""
    if (pile := pile_of(found.time, are_times=found.is_named)) is None:
        return None
    value, piled = pile
    # Under a fixed budget, an algorithm uses all of it every time.
    algorithm, names = pd.factorize(table["algorithm"])
    if not np.bincount(algorithm[found.time < 0.8 * value], minlength=len(names))[algorithm[piled]].any():
        return None
    # Traces end at their budget, and one algorithm's other measures may say how its runs ended.
    if "best" in table or (len(names) == 1 and has_other_outcomes):
        return None
    rest = found.time[~piled & np.isfinite(found.time)]
    limit = likely_limit(value, rest, found.source)
    penalty = f", which looks like a penalty of {value / limit:.0f} times the limit" if value > 1.5 * limit else ""
    seen = (
        f"{piled.sum():,} of {count(len(piled), 'run')} sit at the largest {found.source!r}, {number(value)}{penalty}."
    )
    # Runtimes spread up to their limit, whereas costs lie far below the value that stands for no solution.
    are_times = found.is_named or np.count_nonzero(rest > limit / 2) >= _WITNESSES
    if tables.DIRECTION_PREFIX + found.source in table and is_neutral_name(found.source):
        return None
    # Scores with a ceiling pile up as times do. Only a penalty, with its gap above the limit, tells the two apart.
    if is_neutral_name(found.source) and not penalty:
        doubts.append(
            f"{seen} Nothing marks them as timeouts, so the numbers stay as they are, and smaller is better. "
            f"For scores with a ceiling, say maximize=True; for runtimes, cutoff={typed(limit)}."
        )
        return None
    if has_other_outcomes or not are_times or np.isnan(found.time).any():
        doubts.append(
            f"{seen} Nothing marks them as timeouts. If they are, give the time limit, probably cutoff={typed(limit)}."
        )
        return None
    if tables.DIRECTION_PREFIX + found.source in table:
        return None
    doubts.append(
        f"{seen} They were read as timeouts. Confirm the time limit with cutoff={typed(limit)}, or give another; "
        "to keep the numbers as they are, say maximize=False"
        + ("." if found.is_named else ", or maximize=True for scores with a ceiling.")
    )
    return limit, piled
