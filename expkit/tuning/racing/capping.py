"""Adaptive capping: stop a challenger's run once it is clear that it cannot keep up with the leaders."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from expkit._core.arguments import optional_flag
from expkit._core.errors import InputError
from expkit._core.text import count, rough
from expkit.tuning.trials import Request, Trials

_LIMIT_DIGITS = 3
# Of the cutoff. A limit near 0 would stop a run before it has begun.
_LEAST_SHARE = 1e-3


def wants_capping(trials: Trials, capping: bool | None) -> bool:
    """The user's option; None stands for whenever the goal is a runtime."""
    if optional_flag("capping", capping) and trials.goal.cutoff is None:
        raise InputError("capping= shortens the time limit of runs, so give that limit as cutoff=.")
    return trials.goal.cutoff is not None and capping in (None, True)


@dataclass(frozen=True)
class Pace:
    """What the leaders allow a challenger on `blocks`, all of which they have run on.

    That is their median total, plus a share `margin` of it that shrinks with the blocks as the scatter of a mean does.
    """

    trials: Trials
    leaders: Sequence[int]
    blocks: Sequence[int]
    margin: float = 0

    @property
    def allowance(self) -> float:
        return self._slack * float(np.median(self._totals(self.leaders, self.blocks)))

    def requests(self, challengers: Sequence[int]) -> list[Request]:
        """Runs on the last block, each limited to what its challenger has left."""
        cutoff = self.trials.goal.cutoff or math.inf
        left = self.allowance - self._totals(challengers, self.blocks[:-1])
        limits = [_rounded_up(max(each, _LEAST_SHARE * cutoff)) for each in left]
        return [
            Request(each, self.blocks[-1], limit if limit < cutoff else None)
            for each, limit in zip(challengers, limits, strict=True)
        ]

    def laggards(self, challengers: Sequence[int]) -> dict[int, str]:
        """Those that have overdrawn the allowance, with the reason. Every capped one is among them."""
        allowance = self.allowance
        factor = f"{rough(self._slack)} times " if self.margin else ""
        reason = f"needs more than {rough(allowance)} for {count(len(self.blocks), 'block')}, "
        reason += f"which is {factor}what the leaders take."
        return {
            each: f"{'Its run was capped: it' if was_capped(self.trials, each, self.blocks[-1]) else 'It'} {reason}"
            for each, total in zip(challengers, self._totals(challengers, self.blocks), strict=True)
            if total > allowance
        }

    @property
    def _slack(self) -> float:
        return 1 + self.margin / math.sqrt(len(self.blocks))

    def _totals(self, configurations: Sequence[int], blocks: Sequence[int]) -> np.ndarray:
        """Of costs and not of times: a leader that pays a penalty may be beaten by one that takes longer."""
        goal = self.trials.goal
        return np.minimum(self.trials.matrix(configurations, blocks), goal.penalty * (goal.cutoff or 0)).sum(axis=0)


def was_capped(trials: Trials, configuration: int, block: int) -> bool:
    """Then its cost is the cutoff, which stands for a runtime that nobody knows."""
    return (configuration, block) in trials.censored and trials.times[configuration][block] < (trials.goal.cutoff or 0)


def _rounded_up(limit: float) -> float:
    decimals = _LIMIT_DIGITS - 1 - math.floor(math.log10(limit))
    return round((math.floor(limit * 10.0**decimals) + 1) / 10.0**decimals, decimals)
