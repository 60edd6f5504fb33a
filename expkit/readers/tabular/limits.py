"""The time limit that the runs show, and the one question where it is open."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from expkit._core.questions import Answer, Question
from expkit._core.status import SLACK, Ending
from expkit._core.text import count, number
from expkit.readers.tabular.evidence import Evidence
from expkit.readers.tabular.piles import likely_limit, pile_of, typed

# So many timeouts about one round number are hardly chance.
_FEWEST_SCATTERED = 8


@dataclass(frozen=True)
class Stop:
    """Runs that sit at one largest time."""

    rows: np.ndarray
    time: float
    # The time itself, or the limit for which it may be a penalty.
    limit: float
    is_sure: bool
    # Whether a word or a flag says that they timed out.
    is_marked: bool

    def describe(self, found: Evidence) -> str:
        seen = f"{self.rows.sum():,} of {count(len(self.rows), 'run')} "
        seen += "timed out at" if self.is_marked else f"sit at the largest {found.source!r},"
        return f"{seen} {number(self.time)}"


def stop_of(table: pd.DataFrame, found: Evidence) -> Stop | None:
    """Where the runs were stopped, if the file states no limit."""
    if not np.isnan(found.limit).all():
        return None
    marked = np.isin(found.ending, (Ending.TIMEOUT, Ending.UNSOLVED)) & np.isfinite(found.time) & (found.time > 0)
    pile = _marked(found, marked) if marked.any() else _unmarked(table, found)
    if pile is None:
        return None
    time, rows = pile
    solved = found.time[~rows & (found.ending < Ending.UNSOLVED) & np.isfinite(found.time)]
    return Stop(rows, time, *likely_limit(time, solved, found.source), is_marked=bool(marked.any()))


def _marked(found: Evidence, marked: np.ndarray) -> tuple[float, np.ndarray] | None:
    """The one time of all timeouts, or the round number about which a clock scattered them."""
    # A solver may give up at any time, so only the latest of those that give no reason can have met the limit.
    rows = marked & ((found.ending == Ending.TIMEOUT) | (found.time >= found.time[marked].max() * (1 - SLACK)))
    stops = found.time[rows]
    if len(stops) < 3 and not (found.ending[rows] == Ending.TIMEOUT).any():
        return None
    time = float(stops[0])
    if stops.min() < stops.max():
        time = float(f"{np.median(stops):.2g}")
        if len(stops) < _FEWEST_SCATTERED or not np.allclose(stops, time, rtol=SLACK / 4, atol=0):
            return None
    return None if (found.time[found.ending < Ending.UNSOLVED] > time).any() else (time, rows)


def _unmarked(table: pd.DataFrame, found: Evidence) -> tuple[float, np.ndarray] | None:
    # Traces end at their budget.
    if "best" in table or (pile := pile_of(found.time, are_times=found.is_named)) is None:
        return None
    time, rows = pile
    # Under a fixed budget, an algorithm uses all of it every time.
    algorithm, names = pd.factorize(table["algorithm"])
    ends_early = np.bincount(algorithm[found.time < 0.8 * time], minlength=len(names))[algorithm[rows]].any()
    return pile if ends_early and (found.ending[rows] < Ending.OK).any() else None


def contradicts(stop: Stop, cutoff: float) -> bool:
    """Whether the runs were stopped well short of the limit that was given."""
    shown = stop.limit if stop.is_sure else stop.time
    return shown < cutoff * (0.9 if stop.is_marked else 1 - SLACK)


def which_limit(stop: Stop, found: Evidence, cutoff: float | None) -> Question:
    text = f"What was the time limit? {stop.describe(found)}."
    if stop.limit < stop.time:
        text += f" That may be a penalty, since the others end just short of {number(stop.limit)}."
    limits = dict.fromkeys([stop.limit] if stop.is_sure else [stop.limit, stop.time])
    answers = [Answer(f"It was {typed(limit)}", {"cutoff": _short(limit)}) for limit in limits]
    # A stated direction says that the numbers are meant as they stand.
    as_they_are = {"maximize": {found.source: False}}
    if cutoff is not None:
        text += f" The limit given is {number(cutoff)}."
        answers.append(Answer(f"It was {typed(cutoff)}", {"cutoff": cutoff, **as_they_are}))
    elif not stop.is_marked:
        answers.append(Answer("There was none", as_they_are))
    return Question(text, answers)


def times_or_scores(stop: Stop, found: Evidence) -> Question:
    limits = dict.fromkeys([stop.limit, stop.time])
    answers = [Answer(f"Runtimes, limit {typed(limit)}", {"cutoff": _short(limit)}) for limit in limits]
    answers.append(Answer("Larger is better", {"maximize": {found.source: True}}))
    answers.append(Answer("Smaller is better", {"maximize": {found.source: False}}))
    return Question(f"Are these runtimes with a limit, or scores with a ceiling? {stop.describe(found)}.", answers)


def _short(limit: float) -> float:
    return int(limit) if float(limit).is_integer() else float(limit)
