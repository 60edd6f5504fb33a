"""Cox's proportional hazards model: how algorithms and features change the rate at which runs succeed.

`PHReg` of statsmodels gives the same estimates, but takes 4.1 s against 0.14 s on 20,000 runs.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
import pandas as pd
from scipy import stats

from expkit._core.arguments import check_alpha, one_of
from expkit._core.errors import InputError
from expkit._core.groups import is_within
from expkit._core.text import listing
from expkit.survival.regression import _text
from expkit.survival.regression.design_matrix import DesignMatrix, design_of
from expkit.survival.regression.likelihood import (
    Clustered,
    Coefficients,
    Derivatives,
    cluster_sums,
    clustered,
    newton,
    unbounded,
)
from expkit.survival.regression.ratios import Ratios, in_clusters, noting_crossings
from expkit.survival.runtimes import runtimes_of
from expkit.survival.steps import StepCurve

Ties = Literal["efron", "breslow"]
_FEW_STRATA = 10
_BALANCED = "Algorithms have unequal numbers of runs, so each success is weighted by the runs still at risk (Gehan)."


@dataclass(frozen=True, eq=False, repr=False)
class Cox(Ratios):
    """Hazard ratios: above 1 is faster."""

    null_log_likelihood: float
    # By term, the p-value of a test that its ratio is the same at all times. Terms that allow no test are left out.
    proportionality: pd.Series

    quantity = "rate of solving"
    slower = -1

    @property
    def caveats(self) -> tuple[str, ...]:
        return (*_text.proportionality_caveats(self.proportionality, self.alpha), *super().caveats)


class _PartialLikelihood:
    """Runs are ordered by stratum and then by falling time, so that the sum over a risk set is a running sum."""

    def __init__(self, design: DesignMatrix, ties: Ties) -> None:
        times = design.times
        self.order = np.lexsort((times.solved, -times.time, design.stratum))
        self.stratum, self.time = design.stratum[self.order], times.time[self.order]
        self.starts = np.flatnonzero(np.diff(self.stratum, prepend=-1))
        # One row for each term: running sums are fastest along rows.
        self.x = np.take(design.x.T, self.order, axis=1)
        self.x -= (np.add.reduceat(self.x, self.starts, axis=1) / np.bincount(self.stratum))[:, self.stratum]
        self.events = np.flatnonzero(times.solved[self.order])
        new = (np.diff(self.time[self.events], prepend=-1) != 0) | (np.diff(self.stratum[self.events], prepend=-1) != 0)
        # Events at one time of one stratum form a tie, whose risk set ends with its last event.
        first = np.flatnonzero(new)
        self.tie = np.cumsum(new) - 1
        self.sizes = np.bincount(self.tie)
        self.ends = self.events[first + self.sizes - 1]
        # Efron: the share of its tie that has left before each event.
        self.left = np.zeros(len(new))
        if ties == "efron":
            self.left = (np.arange(len(new)) - first[self.tie]) / self.sizes[self.tie]
        self.weight = np.ones(len(self.order)) if design.weight is None else design.weight[self.order]
        # As in R, each event of a tie takes their mean weight into the denominator.
        self.event_weight = self.weight[self.events]
        self.tie_weight = self._tie_means(self.event_weight)
        self._strata = pd.Categorical(self.stratum)

    def count_meetings(self) -> None:
        """Gehan's weights: an event counts by the share of its stratum at risk, and so by the runs that it beats.

        Unweighted, a lone run among many loses more where it is slow than it gains where it is fast.
        """
        share = self._at_risk(np.ones(len(self.time))) / np.bincount(self.stratum)[self.stratum[self.events]]
        share /= share.mean()
        self.event_weight, self.tie_weight = self.event_weight * self._tie_means(share), self.tie_weight * share

    def evaluate(self, coefficients: np.ndarray) -> Derivatives:
        """Also moves the sums on which the other methods draw to these coefficients."""
        predictor = coefficients @ self.x
        predictor -= np.maximum.reduceat(predictor, self.starts)[self.stratum]
        self.risk = self.weight * np.exp(predictor)
        self.total = self._at_risk(self.risk)
        self.means = np.empty((len(self.x), len(self.events)))
        for mean, row in zip(self.means, self.x, strict=True):
            mean[:] = self._at_risk(self.risk * row) / self.total
        self.expected = self._accrued(1.0)
        value = self.event_weight @ predictor[self.events] - self.tie_weight @ np.log(self.total)
        residuals = -self.expected
        residuals[self.events] += self.event_weight
        return value, self.x @ residuals, self.information(1.0, self.expected)

    def information(self, weight: np.ndarray | float, expected: np.ndarray | None = None) -> np.ndarray:
        """The sum over the events of the covariance within the risk set, times a `weight` that is not negative."""
        rows = self.x * np.sqrt(np.maximum(self._accrued(weight) if expected is None else expected, 0))
        means = self.means * np.sqrt(weight * self.tie_weight)
        return rows @ rows.T - means @ means.T

    def scores(self, weight: np.ndarray | float) -> np.ndarray:
        """Each run's part in the score, when every event has a `weight`: runs by terms."""
        found, own_weight = self.x * -self._accrued(weight), weight * self.event_weight
        for own, row, mean in zip(found, self.x, self.means, strict=True):
            own += self._accrued(weight * mean)
            own[self.events] += own_weight * (row[self.events] - self._tie_means(mean))
        return found.T

    def clustered(self, scores: np.ndarray, cluster: np.ndarray, covariance: np.ndarray) -> Clustered:
        """Leverages are those of the Poisson model in which each stratum's baseline is known but for a factor."""
        expected, residuals = np.maximum(self.expected, 0), -self.expected
        residuals[self.events] += self.event_weight
        totals = np.maximum(np.add.reduceat(expected, self.starts), 1e-300)
        centres = np.add.reduceat(self.x * expected, self.starts, axis=1) / totals
        # Many strata are mostly instances, whose own factor adds nothing to the leverage of a term.
        factors = self.stratum == np.arange(len(self.starts) if len(self.starts) <= _FEW_STRATA else 0)[:, None]
        roots = np.vstack([self.x - centres[:, self.stratum], factors]) * np.sqrt(expected)
        effects = np.pad(covariance, ((0, 0), (0, len(factors))))
        return clustered(np.vstack([scores.T, factors * residuals]).T, roots.T, cluster, effects)

    def _by_tie(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.tie, values)

    def _tie_means(self, values: np.ndarray) -> np.ndarray:
        return (self._by_tie(values) / self.sizes)[self.tie]

    def _running(self, values: np.ndarray, direction: int) -> np.ndarray:
        if len(self.starts) == 1:
            return np.cumsum(values[::direction])[::direction]
        # One sum through all strata would lose a small risk set in the rounding of those before it.
        groups = pd.Series(values[::direction], copy=False).groupby(self._strata[::direction], observed=False)
        return groups.cumsum().to_numpy()[::direction]

    def _at_risk(self, values: np.ndarray) -> np.ndarray:
        """For each event, the sum over its risk set."""
        sums = self._running(values, 1)[self.ends][self.tie]
        return sums - self.left * self._by_tie(values[self.events])[self.tie] if self.left.any() else sums

    def _accrued(self, values: np.ndarray | float) -> np.ndarray:
        """For each run, the sum of the events' `values` times its chance to have been that event."""
        shares = values * self.tie_weight / self.total
        placed = np.zeros(len(self.risk))
        placed[self.ends] = self._by_tie(shares)
        sums = self._running(placed, -1).copy()
        if self.left.any():
            sums[self.events] -= self._by_tie(self.left * shares)[self.tie]
        return self.risk * sums


def cox(
    runs: pd.DataFrame,
    features: str | Sequence[str] = (),
    *,
    algorithms: Sequence[str] | None = None,
    strata: str | Sequence[str] | None = None,
    ties: Ties = "efron",
    balance: bool = True,
    baseline: str | None = None,
    cutoff: float | None = None,
    instance: str | None = None,
    alpha: float = 0.05,
) -> Cox:
    """The hazard ratio of each algorithm against `baseline`, and of each of the columns `features`.

    Each combination of the columns `strata` has its own baseline hazard. `ties` is "efron" or "breslow".

    balance: with strata by instance and algorithms that have unequal numbers of runs, weighs each success by the
        runs still at risk, so that those numbers favour neither. False gives R's `coxph`.
    """
    check_alpha(alpha)
    ties = one_of("ties", ties, get_args(Ties))
    times = runtimes_of(runs, cutoff=cutoff, instance=instance, algorithms=algorithms)
    design = design_of(runs, times, features, baseline, strata)
    partial = _PartialLikelihood(design, ties)
    times = design.times
    if balance and times.has_unlike_sizes and len(times.instances) > 1 and is_within(design.stratum, times.instance):
        partial.count_meetings()
        design = design.noting(_BALANCED)
    null, _, information = partial.evaluate(np.zeros(len(design.terms)))
    design, kept = design.independent(information, len(partial.events))
    if not design.terms and not design.hopeless:
        advice = "Cox's model needs a term: give several algorithms, or features= that vary within the strata."
        raise InputError(" ".join([advice, *design.times.caveats]))
    if not design.terms:
        nothing = Coefficients(np.empty(0), np.empty(0), np.empty(0, dtype=bool), None)
        return Cox(float(null), alpha, design, nothing, float(null), pd.Series(dtype=float))
    partial.x = partial.x if kept.all() else partial.x[kept]
    best = newton(partial.evaluate, np.zeros(len(design.terms)))
    if not best.converged:
        raise InputError(
            "Cox's model has no maximum here: some combination of "
            f"{listing(term.name for term in design.terms)} puts the runs in order of time without fail. "
            "Leave out features that are measured during the run, or use ek.survival.accelerated_failure."
        )
    partial.evaluate(best.parameters)
    cluster = times.instance[partial.order]
    groups = scores = None
    if in_clusters(times):
        scores = partial.scores(1.0)
        groups = partial.clustered(scores, cluster, best.covariance)
    infinite = unbounded(best.drift, design.x)
    estimates = Coefficients(best.parameters, np.sqrt(abs(np.diag(best.covariance))), infinite, groups)
    pvalues = _proportionality(partial, design, best.covariance, scores, cluster)
    tests = pd.Series(pvalues, index=pd.Index([term.name for term in design.terms], name="term"), name="pvalue")
    untestable = infinite if groups is None else infinite | groups.lonely
    design = noting_crossings(design)
    return Cox(best.log_likelihood, alpha, design, estimates, float(null), tests[~untestable].dropna())


def _proportionality(
    partial: _PartialLikelihood,
    design: DesignMatrix,
    covariance: np.ndarray,
    scores: np.ndarray | None,
    cluster: np.ndarray,
) -> np.ndarray:
    """The score test of R's `cox.zph`: does a coefficient change with the share of all runs that is solved?"""
    steps = StepCurve.of(design.times.time, design.times.solved)
    clock = 1 - steps.survival_before[np.searchsorted(steps.times, partial.time[partial.events])]
    mixed, square = partial.information(clock), np.diag(partial.information(clock**2))
    explained = covariance @ mixed
    variance = square - (mixed * explained).sum(axis=0)
    testable = variance > 1e-9 * len(clock)
    if scores is None:
        score = (partial.x[:, partial.events] - partial.means) @ clock
        return stats.chi2.sf(score**2 / np.where(testable, variance, np.nan), 1)
    sums = cluster_sums(partial.scores(clock), cluster) - cluster_sums(scores, cluster) @ explained
    spread = sums.std(axis=0, ddof=1) / np.sqrt(len(sums))
    return 2 * stats.t.sf(abs(sums.mean(axis=0)) / np.where(testable & (spread > 0), spread, np.nan), len(sums) - 1)
