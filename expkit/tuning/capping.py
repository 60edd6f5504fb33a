"""Adaptive capping: stop a challenger's run once it is clear that it cannot keep up with the leaders."""

import math
from collections.abc import Sequence

import numpy as np

from expkit.errors import InputError
from expkit.text import count, rough
from expkit.tuning.trials import Request, Trials

_LIMIT_DIGITS = 3
# Of the cutoff. A limit near 0 would stop a run before it has begun.
_LEAST_SHARE = 1e-3


def wants_capping(trials: Trials, capping: bool | None) -> bool:
    """The user's option; None stands for whenever the goal is a runtime."""
    if capping not in (None, True, False):
        raise InputError(f"capping= is True or False, not {capping!r}.")
    if capping and trials.goal.cutoff is None:
        raise InputError("capping= shortens the time limit of runs, so give that limit as cutoff=.")
    return trials.goal.cutoff is not None and capping in (None, True)


def slack(blocks: int) -> float:
    """How many times the leaders' total a challenger may take. Runtimes scatter, but less so their sum."""
    return 1 + 1 / math.sqrt(blocks)


def capped_requests(
    trials: Trials, challengers: Sequence[int], leaders: Sequence[int], blocks: Sequence[int]
) -> list[Request]:
    """Runs on the last of `blocks`, each limited to what its challenger has left. The leaders have run on all."""
    cutoff = trials.goal.cutoff or math.inf
    left = _allowance(trials, leaders, blocks) - _totals(trials, challengers, blocks[:-1])
    limits = [_rounded_up(max(each, _LEAST_SHARE * cutoff)) for each in left]
    return [
        Request(each, blocks[-1], limit if limit < cutoff else None)
        for each, limit in zip(challengers, limits, strict=True)
    ]


def laggards(
    trials: Trials, challengers: Sequence[int], leaders: Sequence[int], blocks: Sequence[int]
) -> dict[int, str]:
    """The challengers that have overdrawn their allowance, with the reason. Every capped one is among them."""
    allowance, found = _allowance(trials, leaders, blocks), {}
    for each, total in zip(challengers, _totals(trials, challengers, blocks), strict=True):
        if total > allowance:
            took = "Its run was capped: it needs" if was_capped(trials, each, blocks[-1]) else "It needs"
            found[each] = (
                f"{took} more than {rough(allowance)} for {count(len(blocks), 'block')}, which is "
                f"{rough(slack(len(blocks)))} times what the leaders take."
            )
    return found


def was_capped(trials: Trials, configuration: int, block: int) -> bool:
    """Then its cost is the cutoff, which stands for a runtime that nobody knows."""
    return (configuration, block) in trials.censored and trials.times[configuration][block] < (trials.goal.cutoff or 0)


def _allowance(trials: Trials, leaders: Sequence[int], blocks: Sequence[int]) -> float:
    return slack(len(blocks)) * float(np.median(_totals(trials, leaders, blocks)))


def _totals(trials: Trials, configurations: Sequence[int], blocks: Sequence[int]) -> np.ndarray:
    """Of costs and not of times: a leader that pays a penalty may be beaten by one that takes longer."""
    unsolved = trials.goal.penalty * (trials.goal.cutoff or math.inf)
    return np.minimum(trials.matrix(configurations, blocks), unsolved).sum(axis=0)


def _rounded_up(limit: float) -> float:
    decimals = _LIMIT_DIGITS - 1 - math.floor(math.log10(limit))
    return round((math.floor(limit * 10.0**decimals) + 1) / 10.0**decimals, decimals)
