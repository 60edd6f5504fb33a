"""Scores as samples: differences between algorithms, paired by instance or, on one instance, between runs."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import special

from expkit.survival.bands import resample_counts
from expkit.survival.runtimes import Runtimes

SCORE, SOLVED, SPENT = range(3)


@dataclass(frozen=True, eq=False)
class Samples:
    """For each algorithm, a column for each instance or run, and the rows SCORE, SOLVED and SPENT."""

    values: list[np.ndarray]
    is_paired: bool

    @classmethod
    def of(cls, times: Runtimes, cutoff: float, penalty: float) -> "Samples":
        rows = np.array([np.where(times.solved, times.time, penalty * cutoff), times.solved, times.time])
        if len(times.instances) == 1:
            # In a fixed order, so that a seed gives the same resamples however the table is sorted.
            return cls([rows[:, own[np.argsort(rows[SCORE, own])]] for own in times.members.values()], False)
        means = np.array([np.bincount(times.cell, row).reshape(times.sizes.shape) / times.sizes for row in rows])
        return cls(list(np.ascontiguousarray(means.transpose(2, 0, 1))), True)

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
        """Of each `a` over its `b`, in the score and in the share solved: estimates, intervals and p-values."""
        moments = self._paired(a, b) if self.is_paired else self._unpaired(a, b)
        lead, variance, df, relabelling, centre, solved_variance = np.hstack(list(moments))
        has_test, error = df >= 1, np.sqrt(variance)
        reach = np.where(has_test, -special.stdtrit(np.fmax(df, 1), alpha / 2) * error, np.inf)
        varies = has_test & (error > 1e-12 * abs(lead))
        pvalue = 2 * special.stdtr(np.fmax(df, 1), -abs(lead) / np.where(varies, error, 1))
        # Without any spread a t test gives p = 0, where relabelling the values gives their true chance.
        pvalue = np.maximum(np.where(varies, pvalue, np.where(has_test & (lead != 0), relabelling, 1)), 1e-308)
        solved_reach, solved = -special.ndtri(alpha / 2) * np.sqrt(solved_variance), self.means[:, SOLVED]
        gain = solved[a] - solved[b]
        return {
            **{"lead": lead, "low": lead - reach, "high": lead + reach, "pvalue": pvalue, "solved more": gain},
            "solved low": np.clip(centre - solved_reach, -1, gain),
            "solved high": np.clip(centre + solved_reach, gain, 1),
        }

    def _paired(self, a: np.ndarray, b: np.ndarray) -> Iterator[np.ndarray]:
        """A paired t test. For successes, Bonett and Price's interval: one more instance that only each solves."""
        scores, solved = (np.array([own[row] for own in self.values]) for row in (SCORE, SOLVED))
        n, step = scores.shape[1], max(1, 200_000 // scores.shape[1])
        for part in (slice(start, start + step) for start in range(0, len(a), step)):
            lead, gain = scores[b[part]] - scores[a[part]], solved[a[part]] - solved[b[part]]
            centre, ones = gain.sum(axis=1) / (n + 2), np.ones(len(lead))
            spread = (((gain**2).sum(axis=1) + 2) / (n + 2) - centre**2) / (n + 2)
            test = lead.mean(axis=1), lead.var(axis=1, ddof=1) / n, ones * (n - 1), ones * 0.5 ** (n - 1)
            yield np.array([*test, centre, spread])

    def _unpaired(self, a: np.ndarray, b: np.ndarray) -> Iterator[np.ndarray]:
        """Welch's test. For successes, Agresti and Caffo's interval: one more success and failure for each."""
        n, means = np.array([own.shape[1] for own in self.values]), self.means
        free = np.maximum(n - 1, 1)
        error = np.array([own[SCORE].var() for own in self.values]) / free
        variance, parts = error[a] + error[b], error[a] ** 2 / free[a] + error[b] ** 2 / free[b]
        df = np.divide(variance**2, parts, out=n[a] + n[b] - 2.0, where=parts > 0) * (np.minimum(n[a], n[b]) > 1)
        rate = (means[:, SOLVED] * n + 1) / (n + 2)
        spread = rate * (1 - rate) / (n + 2)
        relabelling = np.minimum(2 / special.comb(n[a] + n[b], n[a]), 1)
        lead = means[b, SCORE] - means[a, SCORE]
        yield np.array([lead, variance, np.round(df, 9), relabelling, rate[a] - rate[b], spread[a] + spread[b]])
