"""Schedules of restarts: what one attempt costs, and Luby's sequence."""

import numpy as np
from numpy.typing import ArrayLike

from expkit._core.arguments import whole
from expkit._core.errors import InputError
from expkit.survival.nonparametric.steps import Steps

MOST_LUBY_TERMS = 10_000_000


def attempts(steps: Steps, cutoffs: ArrayLike, overhead: float) -> tuple[np.ndarray, np.ndarray]:
    """The mean cost of one attempt, and its probability of failure."""
    failure = steps.survival_at(cutoffs)
    return steps.area(cutoffs) + overhead * failure, failure


def luby(n: int) -> np.ndarray:
    """The first `n` terms of the universal restart sequence of Luby, Sinclair and Zuckerman: 1, 1, 2, 1, 1, 2, 4."""
    if whole("n", n, 0) > MOST_LUBY_TERMS:
        raise InputError(f"n= is {n:,}, but at most {MOST_LUBY_TERMS:,} terms are given.")
    terms = np.ones(1, dtype=int)
    while len(terms) < n:
        terms = np.concatenate([terms, terms, [2 * terms[-1]]])
    return terms[:n]


def luby_mean(steps: Steps, unit: float, overhead: float) -> float:
    """The expected time with Luby's cutoffs, none longer than the runs can judge."""
    # The sequence so far is repeated, and then a cutoff twice the longest follows.
    mean, unsolved, cutoff = 0.0, 1.0, unit
    while unsolved > 0 and steps.events.any():
        cost, failure = map(float, attempts(steps, min(cutoff, steps.known_until), overhead))
        mean, unsolved = mean * (1 + unsolved) + unsolved**2 * cost, unsolved**2 * failure
        cutoff *= 2
    return np.inf if unsolved else mean
