"""A race as it went: its steps, and why each loser left. The tables are built only when they are asked for."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from expkit._core.result import Result
from expkit._core.text import count, listing, number, p_value, rough
from expkit.tuning.racing.elimination_tests import Referee, Verdict

_T_TESTS = {"t": "paired t-test", "t-holm": "paired t-test, Holm", "t-bonferroni": "paired t-test, Bonferroni"}


class Step(NamedTuple):
    """A block and what followed from it. Candidates are places in the race's list of names."""

    block: str
    alive: np.ndarray
    # Its `worse` are those that leave, which in an elitist race are not all that the test found worse.
    verdict: Verdict
    runs: int
    # The reasons of those that leave for another cause than the test.
    others: dict[int, str]


@dataclass(frozen=True, repr=False, eq=False)
class Race(Result):
    """`survivors` are ordered, the best first. `runs_saved` is against running every candidate on every block raced.

    `to_frame()` lists the candidates, from the winner to the first to leave. Steps are numbered from 1.
    """

    survivors: tuple[str, ...]
    stopped: str
    _names: Sequence[str]
    _steps: Sequence[Step]
    _referee: Referee
    _sign: int = 1
    _caveats: tuple[str, ...] = ()
    # Those that left before the first step.
    _absent: tuple[tuple[int, str], ...] = ()

    @property
    def best(self) -> str:
        return self.survivors[0]

    @property
    def runs_used(self) -> int:
        return self._steps[-1].runs

    @property
    def runs_saved(self) -> int:
        return len(self._steps[0].alive) * len(self._steps) - self.runs_used

    @cached_property
    def steps(self) -> pd.DataFrame:
        """A row for each block. `alive` ran on it, `dropped` of them left, and `runs` are those so far."""
        rows = [
            (s.block, len(s.alive), v.test, v.statistic, v.pvalue, v.critical_difference, int(v.worse.sum()), s.runs)
            for s in self._steps
            for v in [s.verdict]
        ]
        columns = ["block", "alive", "test", "statistic", "pvalue", "critical difference", "dropped", "runs"]
        return pd.DataFrame(rows, columns=columns, index=pd.RangeIndex(1, len(rows) + 1, name="step"))

    @cached_property
    def standings(self) -> pd.DataFrame:
        """A row for each step and living candidate, with its `rank sum`, or its `mean` under a t-test."""
        steps, by_rank = self._steps, self._referee.by_rank
        scores = np.concatenate([step.verdict.scores for step in steps])
        return pd.DataFrame(
            {
                "step": np.repeat(np.arange(1, len(steps) + 1), [len(step.alive) for step in steps]),
                "candidate": np.array(self._names, object)[np.concatenate([step.alive for step in steps])],
                "rank sum" if by_rank else "mean": scores if by_rank else self._sign * scores,
                "survives": ~np.concatenate([step.verdict.worse for step in steps]),
            }
        )

    @cached_property
    def eliminations(self) -> pd.DataFrame:
        """A row for each candidate that left, with the last step that it took part in."""
        rows = [(self._names[each], 0, reason) for each, reason in self._absent]
        for blocks, step in enumerate(self._steps, 1):
            for place in step.verdict.order[::-1]:
                if step.verdict.worse[place]:
                    reason = step.others.get(each := step.alive[place]) or self._reason(step, place, blocks)
                    rows.append((self._names[each], blocks, reason))
        table = pd.DataFrame(rows, columns=["candidate", "step", "reason"])
        return table.astype({"candidate": "str", "step": int, "reason": "str"})

    @property
    def summary(self) -> str:
        course = f"{count(len(self._steps), 'block')} and {count(self.runs_used, 'run')}"
        field = count(len(self._names), "candidate")
        if len(self.survivors) == 1:
            return f"{self.best!r} wins among {field}, after {course}."
        rivals = listing(self.survivors[1:], most=4)
        return f"{self.best!r} leads among {field} after {course}, but the race has not separated it from {rivals}."

    @property
    def caveats(self) -> tuple[str, ...]:
        found = [f"It stopped because {self.stopped}.", *self._caveats]
        if len(self._steps) < (needed := self._referee.first_test):
            return (*found, f"No test was made, since the first needs {needed} blocks. The order may be luck.")
        return (*found, "The tests are repeated on growing data, so their p-values are no evidence for a paper.")

    def to_frame(self) -> pd.DataFrame:
        kept = pd.DataFrame({"candidate": self.survivors, "step": len(self._steps), "reason": "It survives."})
        table = pd.concat([kept, self.eliminations[::-1]]).set_index("candidate")
        return table.rename(columns={"step": "blocks", "reason": "outcome"})

    def _reason(self, step: Step, place: int, blocks: int) -> str:
        verdict, span = step.verdict, count(blocks, "block")
        best, own, lead = repr(self._names[step.alive[verdict.best]]), *verdict.scores[[place, verdict.best]]
        if verdict.pvalues is not None:
            digits = next((d for d in range(3, 15) if rough(own, d) != rough(lead, d)), 3)
            means = f"{rough(self._sign * own, digits)}, against {rough(self._sign * lead, digits)} for {best}"
            if not (pvalue := verdict.pvalues[place]):
                return f"Its mean over {span} is {means}, and it is better on none of them."
            return f"Its mean over {span} is {means} ({_T_TESTS[verdict.test]}, {p_value(pvalue)})."
        if verdict.test == "dominance":
            if math.isclose(own, lead):
                return f"It ties with {best} on all {span}, and comes later in the list."
            return f"It is better than {best} on none of {span}, and worse on {number(own - lead)}."
        if verdict.test == "wilcoxon":
            return f"It is worse than {best} over {span} (Wilcoxon signed-rank test, {p_value(verdict.pvalue)})."
        return (
            f"Its rank sum over {span}, {number(own)}, trails the {number(lead)} of {best} by more than the critical "
            f"difference, {rough(verdict.critical_difference)} (Friedman test, {p_value(verdict.pvalue)})."
        )
