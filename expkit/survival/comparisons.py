"""What comparisons of algorithms rest on: pairs, strata, and leads in PAR by the paired t test or Welch's."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement

import numpy as np
import pandas as pd
from scipy import special

from expkit._core.errors import InputError
from expkit._stats.arrays import grouped_order
from expkit._stats.bootstrap import resample_counts
from expkit._stats.intervals import t_critical, welch_df
from expkit.compare.analysis import MOST_ALGORITHMS
from expkit.survival.runtimes import Runtimes

SCORE, SOLVED, SPENT = range(3)


@dataclass(frozen=True, eq=False)
class Stratified:
    """Runs as the log-rank test compares them."""

    times: Runtimes
    # The columns within whose values runs are compared, and each run's stratum.
    strata: tuple[str, ...]
    stratum: np.ndarray
    rho: float
    # Whether the verdict is to hold for other instances like these.
    by_instance: bool

    @property
    def is_clustered(self) -> bool:
        """Whether each instance is one observation, since several have repeated runs."""
        return self.by_instance and self.times.shares_instances

    @property
    def has_unequal_runs(self) -> bool:
        """On one instance, where a pooled variance would mistake unequal spreads for a lead."""
        return self.by_instance and not self.rho and len(self.times.instances) == 1 and self.times.has_unlike_sizes

    @property
    def counts_wins(self) -> bool:
        return self.is_clustered or self.has_unequal_runs

    @cached_property
    def kernel_arguments(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, int, float]:
        times = self.times
        order = grouped_order(self.stratum)
        bounds = np.append(0, np.cumsum(np.bincount(self.stratum)))
        return times.time[order], times.solved[order], times.algorithm[order], bounds, len(times.algorithms), self.rho


@dataclass(frozen=True, eq=False)
class ScoreSamples:
    """For each algorithm, a column for each instance or run, and the rows SCORE, SOLVED and SPENT. A hole is NaN."""

    values: list[np.ndarray]
    is_paired: bool
    # Where paired algorithms differ in their runs: each cell's size, and the sum of squares within it.
    cells: tuple[np.ndarray, np.ndarray] | None = None

    @classmethod
    def of(cls, times: Runtimes, penalty: float, is_paired: bool) -> "ScoreSamples":
        """Of runs that are within their limits."""
        scores = np.where(times.solved, times.time, penalty * times.run_limits)
        rows = np.array([scores, times.solved, times.time])
        if not is_paired:
            # In a fixed order, so that a seed gives the same resamples however the table is sorted.
            return cls([rows[:, own[np.argsort(rows[SCORE, own])]] for own in times.members.values()], False)
        means = np.array([times.total(row) / np.where(times.ran, times.sizes, np.nan) for row in rows])
        cells = None
        if times.has_unlike_sizes:
            cells = times.sizes.T, times.total((scores - means[SCORE].ravel()[times.cell]) ** 2).T
        return cls(list(np.ascontiguousarray(means.transpose(2, 0, 1))), True, cells)

    @cached_property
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
        has_test = df >= 1
        error = np.sqrt(variance)
        reach = np.where(has_test, t_critical(alpha, np.fmax(df, 1)) * error, np.inf)
        varies = has_test & (error > 1e-12 * abs(lead))
        pvalue = 2 * special.stdtr(np.fmax(df, 1), -abs(lead) / np.where(varies, error, 1))
        # Without any spread a t test gives p = 0, where relabelling the values gives their true chance.
        pvalue = np.maximum(np.where(varies, pvalue, np.where(has_test & (lead != 0), relabelling, 1)), 1e-308)
        solved_reach = -special.ndtri(alpha / 2) * np.sqrt(solved_variance)
        return {
            "lead": lead,
            "low": lead - reach,
            "high": lead + reach,
            "pvalue": pvalue,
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
        first, second = self.cells[0][[a, b]]
        squares = self.cells[1][a] + self.cells[1][b]
        both, product = first + second, first * second
        variance = (squares * both / np.maximum(product, 1) + lead**2) / np.maximum(both - 1, 1)
        return variance.sum(axis=1, where=(first != second) & (product > 0))

    def _unpaired(self, a: np.ndarray, b: np.ndarray) -> Iterator[np.ndarray]:
        """Welch's test. For successes, Agresti and Caffo's interval: one more success and failure for each."""
        n = np.array([own.shape[1] for own in self.values])
        means = self.means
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


@dataclass(frozen=True, eq=False, repr=False)
class ParScores:
    """Algorithms in order, with the scores and the pairs that put them there."""

    penalty: float
    alpha: float
    control: str | None
    # How many such analyses the corrected p-values allow for.
    slices: int
    # The `lead` in score of `a`, the earlier in the ranking, over `b`, and how many more it solves, each with its
    # uncorrected interval. A pair is compared on the `instances` that both ran, at their own limits.
    pairs: pd.DataFrame
    # Whether some pair has more instances or other limits than all have in common.
    pairs_differ: bool
    # Positions among the algorithms, the winner's first.
    order: np.ndarray
    # The runs that the scores rest on, and those for the pairs, which include instances that some algorithm lacks.
    times: Runtimes
    every: Runtimes
    samples: ScoreSamples

    @property
    def measure(self) -> str:
        """The name of the score and of its column, such as PAR2."""
        return f"PAR{self.penalty:g}"

    @property
    def cutoff(self) -> float:
        """The time limit; the largest, where limits differ between instances."""
        return self.times.limit if self.times.limit < np.inf else float(self.times.time[-1])

    @property
    def names(self) -> list[str]:
        return [self.times.algorithms[place] for place in self.order]

    @property
    def has_scores(self) -> bool:
        """Scores take an instance that all ran. Without one there are only pairs."""
        return bool(self.every.shared.any())

    @property
    def has_successes(self) -> bool:
        return bool((self.every if self.pairs_differ else self.times).solved.any())

    @cached_property
    def winners_pairs(self) -> pd.DataFrame:
        """The winner against each rival that it met; all if it met none."""
        own = self.pairs[self.pairs["a"] == self.names[0]]
        return own[own["instances"] > 0] if own["instances"].any() else own

    def winners_by_penalty(self) -> dict[int, str]:
        """The usual penalties by which another algorithm would win, and that algorithm."""
        times = self.times
        unsolved = np.where(times.solved, 0, times.run_limits) * times.weight
        lost = np.bincount(times.algorithm, unsolved) / times.sizes.sum(axis=0)
        scores = {k: self.samples.means[:, SCORE] + (k - self.penalty) * lost for k in (1, 2, 10)}
        first = self.order[0]
        return {k: times.algorithms[own.argmin()] for k, own in scores.items() if own.min() < own[first] * (1 - 1e-9)}


def require_rivals(times: Runtimes) -> None:
    if not 2 <= len(times.algorithms) <= MOST_ALGORITHMS:
        raise InputError(f"A comparison takes from 2 to {MOST_ALGORITHMS} algorithms, not {len(times.algorithms):,}.")


def family(names: Sequence[str], control: str | None) -> tuple[np.ndarray, np.ndarray]:
    """The pairs that are tested, as positions among the names."""
    first, second = np.triu_indices(len(names), 1)
    kept = slice(None) if control is None else (first == names.index(control)) | (second == names.index(control))
    return first[kept], second[kept]


def pair_leads(times: Runtimes, penalty: float, a: np.ndarray, b: np.ndarray, alpha: float) -> dict[str, np.ndarray]:
    """`ScoreSamples.leads` with each pair on its own instances and at its own limits, so that no third has a say."""
    is_paired = len(times.instances) > 1
    found: dict[str, np.ndarray] = {}
    for pairs, members, own in _by_limits(times, a, b):
        samples = ScoreSamples.of(own.cut(own.limits), penalty, is_paired)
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
    if not times.has_unlike_limits:
        yield np.arange(len(a)), np.arange(len(times.algorithms)), times
        return
    # Algorithms with the same limits on all instances are of one kind.
    limits, kind = np.unique(times.cell_limits.T, axis=0, return_inverse=True)
    for first, second in combinations_with_replacement(range(len(limits)), 2):
        pairs = np.flatnonzero(((kind[a] == first) & (kind[b] == second)) | ((kind[a] == second) & (kind[b] == first)))
        if len(pairs):
            members = np.union1d(a[pairs], b[pairs])
            yield pairs, members, times.take(np.isin(times.algorithm, members))


def unbeaten_first(order: np.ndarray, winners: np.ndarray, losers: np.ndarray) -> np.ndarray:
    """The order, but with each algorithm behind those that beat it, as far as no circle prevents it."""
    beats = np.zeros((len(order), len(order)), dtype=int)
    beats[winners, losers] = 1
    left = list(order)
    defeats = beats.sum(axis=0)
    found = []
    while left:
        found.append(left.pop(int(np.argmin(defeats[left]))))
        defeats -= beats[found[-1]]
    return np.array(found)
