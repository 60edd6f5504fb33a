"""How far the best restart cutoff of a sample can be trusted. The least of many noisy means always looks good."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from expkit._stats.bootstrap import percentile_interval
from expkit.survival.nonparametric.steps import Steps

_RESAMPLES = 999
_MOST_CUTOFFS = 200


@dataclass(frozen=True)
class Evidence:
    cutoff_interval: tuple[float, float]
    expected_interval: tuple[float, float]
    # The expected time on runs that had no part in choosing the cutoff.
    held_out: float
    pvalue: float


def evidence(
    steps: Steps, best: float, least: int, overhead: float, alpha: float, rng: np.random.Generator
) -> Evidence:
    """For unweighted `steps`, whose `best` cutoff was chosen among those with at least `least` solved runs."""
    bins = _Bins.of(steps, best)
    counts, total = bins.counts, bins.counts.sum()
    drawn = rng.multinomial(total, counts.ravel() / total, _RESAMPLES).reshape(-1, *counts.shape)
    place, expected = bins.best(drawn, least, overhead)
    # Without a solved run, a resample has no cutoff.
    cutoffs = bins.edges[place[np.isfinite(expected)]]

    # Costs and successes are summed before they are divided: a half may have no success below the cutoff.
    half = rng.binomial(counts, 0.5, drawn.shape)
    chosen = np.arange(_RESAMPLES), bins.best(half, (least + 1) // 2, overhead)[0]
    cost, success = (part[chosen].sum() for part in bins.attempts(counts - half, overhead))

    shortest, longest = _interval(cutoffs, best, alpha)
    low, high = _interval(expected, float(bins.best(counts[None], least, overhead)[1][0]), alpha)
    # The optimum may lie beyond the cutoffs that the runs can judge, and then nothing bounds it on that side.
    if shortest <= bins.edges[((np.cumsum(counts[0]) >= least) & (bins.edges > 0)).argmax()]:
        shortest = low = 0.0
    if longest >= bins.edges[counts[0] > 0][-1]:
        longest = np.inf
    held_out = float(cost / success) if success else np.inf
    return Evidence((shortest, longest), (low, high), held_out, _pvalue(steps, least, overhead, rng))


def _interval(resampled: np.ndarray, estimate: float, alpha: float) -> tuple[float, float]:
    """The percentile interval, joined with its mirror image about the estimate on a logarithmic scale.

    The least of many means is too small, and that of a resample is smaller again. Mirroring undoes both, but
    resamples show only part of that bias, so the upper end gets it once more.
    """
    low, high = map(float, percentile_interval(resampled, alpha, "inverted_cdf"))
    if not low:
        return 0.0, np.inf
    bias = max(estimate / float(np.median(resampled)), 1)
    return min(low, estimate * (estimate / high)), max(high, bias * estimate * (estimate / low))


@dataclass(frozen=True, eq=False)
class _Bins:
    """The runs between cutoffs. In a small sample each distinct time is a cutoff, and nothing is approximated."""

    edges: np.ndarray
    # Two rows: the solved and the censored runs up to each edge.
    counts: np.ndarray
    # How long before the edge the solved runs ended, on average.
    lead: np.ndarray

    @classmethod
    def of(cls, steps: Steps, best: float) -> "_Bins":
        last = np.union1d(_spread(len(steps.times)), np.searchsorted(steps.times, [best]))
        first, edges = np.append(0, last[:-1] + 1), steps.times[last]
        counts = np.add.reduceat([steps.events, steps.censored], first, axis=1).round().astype(int)
        ahead = np.repeat(edges, last - first + 1) - steps.times
        return cls(edges, counts, np.add.reduceat(steps.events * ahead, first) / np.maximum(counts[0], 1))

    def attempts(self, counts: np.ndarray, overhead: float) -> tuple[np.ndarray, np.ndarray]:
        """For each resample and cutoff, the mean cost of one attempt and its probability of success."""
        at_risk = np.cumsum(counts.sum(axis=1)[:, ::-1], axis=1)[:, ::-1]
        hazard = counts[:, 0] / np.maximum(at_risk, 1)
        survival = np.cumprod(1 - hazard, axis=1)
        before = np.hstack([np.ones((len(counts), 1)), survival[:, :-1]])
        area = np.cumsum(before * (np.diff(self.edges, prepend=0) - hazard * self.lead), axis=1)
        has_runs = at_risk[:, :1] > 0
        return (area + overhead * survival) * has_runs, 1 - survival

    def best(self, counts: np.ndarray, least: int, overhead: float) -> tuple[np.ndarray, np.ndarray]:
        """For each resample, the place of the best cutoff, and its expected time."""
        cost, success = self.attempts(counts, overhead)
        solved = np.cumsum(counts[:, 0], axis=1)
        allowed = (solved >= np.clip(solved[:, -1:], 1, least)) & (self.edges > 0)
        expected = np.divide(cost, success, out=np.full(cost.shape, np.inf), where=allowed)
        return np.where(allowed.any(axis=1), expected.argmin(axis=1), len(self.edges) - 1), expected.min(axis=1)


def _pvalue(steps: Steps, least: int, overhead: float, rng: np.random.Generator) -> float:
    """Whether any cutoff does better than it would by chance if runtimes were exponential, where none matters.

    For exponential runtimes, the shares of all running time that had been spent at each success are ordered
    uniform numbers. The statistic is the least of their tail probabilities, and its distribution is simulated.
    """
    spent = np.cumsum(steps.at_risk * np.diff(steps.times, prepend=0)) + overhead * steps.survivors
    solved = np.cumsum(steps.events).round()
    # A success that ends the experiment has spent everything, and tells nothing.
    free = solved[-1] - (steps.survivors[-1] == 0)
    places = np.flatnonzero((steps.events > 0) & (steps.times > 0) & (solved >= least) & (solved <= free))
    if not len(places):
        return 1.0
    places = places[_spread(len(places))]
    ranks = solved[places]
    observed = special.betainc(ranks, free + 1 - ranks, np.minimum(spent[places] / spent[-1], 1)).min()
    sums = np.cumsum(rng.gamma(np.diff(ranks, prepend=0, append=free + 1), size=(_RESAMPLES, len(ranks) + 1)), axis=1)
    as_low = (sums[:, :-1] / sums[:, -1:] <= special.betaincinv(ranks, free + 1 - ranks, observed)).any(axis=1)
    # Bonferroni's bound reaches below what the simulation can resolve.
    return float(min((as_low.sum() + 1) / (_RESAMPLES + 1), len(ranks) * observed))


def _spread(amount: int) -> np.ndarray:
    """All positions, or some of them, dense at both ends, where expected times change fastest."""
    if amount <= _MOST_CUTOFFS:
        return np.arange(amount)
    from_end = np.geomspace(1, amount, _MOST_CUTOFFS // 3)
    evenly = np.linspace(0, amount - 1, _MOST_CUTOFFS // 3)
    return np.unique(np.concatenate([from_end - 1, evenly, amount - from_end]).round().astype(int))
