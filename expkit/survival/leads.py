"""Scores as samples: differences between algorithms, paired by instance or, on one instance, between runs."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np
from scipy import special

from expkit._core.status import SLACK
from expkit._stats.bootstrap import resample_counts
from expkit._stats.intervals import t_critical, welch_df
from expkit.survival.runtimes import Runtimes

SCORE, SOLVED, SPENT = range(3)


@dataclass(frozen=True, eq=False)
class Samples:
    """For each algorithm, a column for each instance or run, and the rows SCORE, SOLVED and SPENT. A hole is NaN."""

    values: list[np.ndarray]
    is_paired: bool
    # Where paired algorithms differ in their runs: each cell's size, and the sum of squares within it.
    cells: tuple[np.ndarray, np.ndarray] | None = None

    @classmethod
    def of(cls, times: Runtimes, penalty: float, is_paired: bool) -> "Samples":
        """Of runs that are within their limits."""
        scores = np.where(times.solved, times.time, penalty * times.run_limits)
        rows = np.array([scores, times.solved, times.time])
        if not is_paired:
            # In a fixed order, so that a seed gives the same resamples however the table is sorted.
            return cls([rows[:, own[np.argsort(rows[SCORE, own])]] for own in times.members.values()], False)
        means = np.array([times.total(row) / np.where(times.ran, times.sizes, np.nan) for row in rows])
        cells = None
        if (times.ran & (times.sizes < times.sizes.max(axis=1, keepdims=True))).any():
            cells = times.sizes.T, times.total((scores - means[SCORE].ravel()[times.cell]) ** 2).T
        return cls(list(np.ascontiguousarray(means.transpose(2, 0, 1))), True, cells)

    @property
    def means(self) -> np.ndarray:
        """Algorithms by rows."""
        return np.array([own.mean(axis=1) for own in self.values])

    def resampled_means(self, resamples: int, rng: np.random.Generator) -> np.ndarray:
        """Resamples by algorithms by rows. Paired algorithms meet the same instances."""

        def means(values: np.ndarray) -> np.ndarray:
            units = values.shape[1]
            return np.vstack([counts @ values.T for counts in resample_counts(units, resamples, rng)]) / units

        joined = means(np.vstack(self.values)) if self.is_paired else np.hstack([means(own) for own in self.values])
        return joined.reshape(resamples, len(self.values), -1)

    def leads(self, a: np.ndarray, b: np.ndarray, alpha: float) -> dict[str, np.ndarray]:
        """Of each `a` over its `b`, in the score and in what is solved: estimates, intervals and p-values.

        Paired algorithms are compared on the instances that both ran, and solve a number of these. Else it is a share.
        """
        moments = self._paired(a, b) if self.is_paired else self._unpaired(a, b)
        lead, variance, df, relabelling, gain, centre, solved_variance, instances = np.hstack(list(moments))
        has_test, error = df >= 1, np.sqrt(variance)
        reach = np.where(has_test, t_critical(alpha, np.fmax(df, 1)) * error, np.inf)
        varies = has_test & (error > 1e-12 * abs(lead))
        pvalue = 2 * special.stdtr(np.fmax(df, 1), -abs(lead) / np.where(varies, error, 1))
        # Without any spread a t test gives p = 0, where relabelling the values gives their true chance.
        pvalue = np.maximum(np.where(varies, pvalue, np.where(has_test & (lead != 0), relabelling, 1)), 1e-308)
        solved_reach = -special.ndtri(alpha / 2) * np.sqrt(solved_variance)
        return {
            **{"lead": lead, "low": lead - reach, "high": lead + reach, "pvalue": pvalue},
            "solved more": (gain * instances).round(9),
            "solved low": (np.clip(centre - solved_reach, -1, gain) * instances).round(9),
            "solved high": (np.clip(centre + solved_reach, gain, 1) * instances).round(9),
            "instances": instances.astype(int),
        }

    def _paired(self, a: np.ndarray, b: np.ndarray) -> Iterator[np.ndarray]:
        """A paired t test. For successes, Bonett and Price's interval: one more instance that only each solves."""
        scores, solved = (np.array([own[row] for own in self.values]) for row in (SCORE, SOLVED))
        step = max(1, 200_000 // scores.shape[1])
        for part in (slice(start, start + step) for start in range(0, len(a), step)):
            lead, gain = scores[b[part]] - scores[a[part]], solved[a[part]] - solved[b[part]]
            holes = np.isnan(lead)
            n = holes.shape[1] - np.count_nonzero(holes, axis=1)
            lead[holes] = gain[holes] = 0
            mean, more = lead.sum(axis=1) / np.maximum(n, 1), gain.sum(axis=1)
            pooled = self._pooled_variance(a[part], b[part], lead) / np.maximum(n, 1) ** 2
            lead -= mean[:, None]
            lead[holes] = 0
            variance = np.einsum("pi,pi->p", lead, lead) / np.maximum(n * (n - 1), 1)
            # Halfway keeps the level in simulations, at less cost in power than the pooled variance itself.
            variance = np.maximum(variance, (variance + pooled) / 2)
            centre = more / (n + 2)
            spread = ((np.einsum("pi,pi->p", gain, gain) + 2) / (n + 2) - centre**2) / (n + 2)
            yield np.array([mean, variance, n - 1, 0.5 ** (n - 1), more / np.maximum(n, 1), centre, spread, n])

    def _pooled_variance(self, a: np.ndarray, b: np.ndarray, lead: np.ndarray) -> np.ndarray | float:
        """Of the summed `lead`, if runs were dealt to the two at random on the instances where their numbers differ.

        A few runs often miss the long tail that many show. They then seem both faster and steadier than they are.
        """
        if self.cells is None:
            return 0.0
        (first, second), squares = self.cells[0][[a, b]], self.cells[1][a] + self.cells[1][b]
        both, product = first + second, first * second
        variance = (squares * both / np.maximum(product, 1) + lead**2) / np.maximum(both - 1, 1)
        return variance.sum(axis=1, where=(first != second) & (product > 0))

    def _unpaired(self, a: np.ndarray, b: np.ndarray) -> Iterator[np.ndarray]:
        """Welch's test. For successes, Agresti and Caffo's interval: one more success and failure for each."""
        n, means = np.array([own.shape[1] for own in self.values]), self.means
        free = np.maximum(n - 1, 1)
        error = np.array([own[SCORE].var() for own in self.values]) / free
        variance = error[a] + error[b]
        df = welch_df([error[a], error[b]], [free[a], free[b]], otherwise=n[a] + n[b] - 2)
        df[np.minimum(n[a], n[b]) < 2] = 0
        # With unequal runs the pooled variance is a floor, for the reason given in `_pooled_variance`.
        squares = error * n * free
        pooled = (squares[a] + squares[b]) / (free[a] + free[b]) * (1 / n[a] + 1 / n[b])
        variance = np.where(n[a] == n[b], variance, np.maximum(variance, pooled))
        rate = (means[:, SOLVED] * n + 1) / (n + 2)
        spread = rate * (1 - rate) / (n + 2)
        relabelling = np.minimum(2 / special.comb(n[a] + n[b], n[a]), 1)
        lead = means[b, SCORE] - means[a, SCORE]
        successes = means[a, SOLVED] - means[b, SOLVED], rate[a] - rate[b], spread[a] + spread[b]
        yield np.array([lead, variance, np.round(df, 9), relabelling, *successes, np.ones(len(a))])


def pair_leads(times: Runtimes, penalty: float, a: np.ndarray, b: np.ndarray, alpha: float) -> dict[str, np.ndarray]:
    """`Samples.leads` with each pair on its own instances and at its own limits, so that no third has a say."""
    is_paired = len(times.instances) > 1
    found: dict[str, np.ndarray] = {}
    for pairs, members, own in _by_limits(times, a, b):
        samples = Samples.of(own.cut(own.limits), penalty, is_paired)
        ones, others = np.searchsorted(members, [a[pairs], b[pairs]])
        for name, values in samples.leads(ones, others, alpha).items():
            found.setdefault(name, np.empty(len(a), values.dtype))[pairs] = values
    return found


def _by_limits(times: Runtimes, a: np.ndarray, b: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, Runtimes]]:
    """The pairs that have the same limits, their algorithms, and the runs of those."""
    if times.guessed_from is not None:
        for pair, members in enumerate(np.sort([a, b], axis=0).T):
            yield np.array([pair]), members, times.pair(*members)
        return
    if not has_unlike_limits(times):
        yield np.arange(len(a)), np.arange(len(times.algorithms)), times
        return
    # Algorithms with the same limits on all instances are of one kind.
    limits, kind = np.unique(times.cell_limits.T, axis=0, return_inverse=True)
    for first, second in combinations_with_replacement(range(len(limits)), 2):
        pairs = np.flatnonzero(((kind[a] == first) & (kind[b] == second)) | ((kind[a] == second) & (kind[b] == first)))
        if len(pairs):
            members = np.union1d(a[pairs], b[pairs])
            yield pairs, members, times.take(np.isin(times.algorithm, members))


def has_unlike_limits(times: Runtimes) -> bool:
    """Whether algorithms had different limits on some instance."""
    if not isinstance(times.allowed, np.ndarray):
        return False
    return bool((times.ran & (times.cell_limits > times.limits[:, None] * (1 + SLACK))).any())


def unbeaten_first(order: np.ndarray, winners: np.ndarray, losers: np.ndarray) -> np.ndarray:
    """The order, but with each algorithm behind those that beat it, as far as no circle prevents it."""
    beats = np.zeros((len(order), len(order)), dtype=int)
    beats[winners, losers] = 1
    left, defeats, found = list(order), beats.sum(axis=0), []
    while left:
        found.append(left.pop(int(np.argmin(defeats[left]))))
        defeats -= beats[found[-1]]
    return np.array(found)
