"""Confidence bands for a survival curve: from independent runs, or from resamples of whole instances."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
from scipy import sparse, special, stats

from expkit._stats.bootstrap import MOST_DRAWS_AT_ONCE, resample_counts
from expkit._stats.intervals import t_critical
from expkit.survival.nonparametric.steps import Steps
from expkit.survival.runtimes import Runtimes

BANDS = ("auto", "log-log", "plain", "simultaneous", "instances")
_RESAMPLES = 1000
# Resampled curves are exact at this many times, and at as many of the commonest limits.
_KNOTS = 150


def band_columns(times: Runtimes, algorithm: str, band: str, alpha: float, seed: int) -> dict[str, np.ndarray]:
    """The limits of the share unsolved and of the cumulative hazard, missing where they do not exist."""
    steps, own = times.steps[algorithm], times.members[algorithm]
    spread, critical = np.sqrt(steps.log_variance), -special.ndtri(alpha / 2)
    hazard_reach = critical * np.sqrt(steps.hazard_variance)
    if band == "instances":
        instances = int((times.sizes[:, times.algorithms.index(algorithm)] > 0).sum())
        critical = t_critical(alpha, instances - 1)
        widening = _widening(times, algorithm, seed) if instances > 1 else np.nan
        spread, hazard_reach = spread * widening, critical * widening * np.sqrt(steps.hazard_variance)
    reach = critical * spread
    if band == "simultaneous":  # Hall and Wellner's.
        reach = hazard_reach = stats.kstwobign.isf(alpha) * (1 + len(own) * spread**2) / np.sqrt(len(own))
    survival, hazard = np.where(steps.survival > 0, steps.survival, np.nan), steps.cumulative_hazard
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        if band == "plain":
            low, high = (np.clip(survival * (1 + side * reach), 0, 1) for side in (-1, 1))
        else:
            power = np.exp(reach / -np.log(survival))
            low, high = (np.where(survival < 1, survival**each, np.nan) for each in (power, 1 / power))
        factor = np.exp(hazard_reach / hazard)
        hazards = {"hazard low": hazard / factor, "hazard high": hazard * factor}
    return {"standard_error": survival * spread, "low": low, "high": high, **hazards}


def _widening(times: Runtimes, algorithm: str, seed: int) -> np.ndarray | float:
    """At each time, the spread of the curve over resamples of instances, relative to that of independent runs."""
    steps, own = times.steps[algorithm], times.members[algorithm]
    knots = _knots(steps)
    place = np.searchsorted(steps.times, times.time[own])
    piece = np.searchsorted(knots, place)
    instance = np.unique(times.instance[own], return_inverse=True)[1]
    instances, solved = instance.max() + 1, times.solved[own]
    # A run that is censored between two knots was at risk for about half of that piece.
    parts = (solved, ~solved & (knots[piece] > place), ~solved)
    sums = [
        sparse.csr_array((times.weight[own][part], (piece[part], instance[part])), (len(knots), instances))
        for part in parts
    ]
    curves = []
    for drawn in _draws(instances, seed) if instances * _RESAMPLES > MOST_DRAWS_AT_ONCE else _kept(instances, seed):
        events, halves, censored = (each @ drawn for each in sums)
        at_risk = np.cumsum((events + censored)[::-1], axis=0)[::-1] - halves / 2
        curves.append(np.cumprod(1 - events / np.maximum(at_risk, 1e-300), axis=0))
    # Resampling understates a variance by the factor (n - 1) / n.
    resampled = np.hstack(curves).std(axis=1, ddof=1) * np.sqrt(instances / (instances - 1))
    independent = (steps.survival * np.sqrt(steps.log_variance))[knots]
    if not (usable := independent > 0).any():
        return 1.0
    return np.interp(np.arange(len(steps.times)), knots[usable], resampled[usable] / independent[usable])


def _draws(instances: int, seed: int) -> Iterator[np.ndarray]:
    return (counts.T.copy() for counts in resample_counts(instances, _RESAMPLES, np.random.default_rng(seed)))


@lru_cache(maxsize=1)  # All algorithms meet the same resamples.
def _kept(instances: int, seed: int) -> list[np.ndarray]:
    return list(_draws(instances, seed))


def _knots(steps: Steps) -> np.ndarray:
    """Places among the times: evenly spread, and where most runs are censored."""
    spread = np.linspace(0, len(steps.times) - 1, _KNOTS).round().astype(int)
    limits = np.argsort(steps.censored)[-_KNOTS:]
    return np.union1d(spread, limits[steps.censored[limits] > 0])
