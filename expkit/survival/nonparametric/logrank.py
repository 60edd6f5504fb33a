"""The log-rank test: which algorithm is faster more often?"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np
import pandas as pd
from scipy import special, stats

from expkit._core import tables
from expkit._core.arguments import check_alpha, finite
from expkit._core.errors import InputError
from expkit._core.formatting import decimals, significant
from expkit._core.result import FormattedResult
from expkit._core.text import count, listing, p_value
from expkit._stats.arrays import grouped_order
from expkit._stats.intervals import welch_df
from expkit._stats.multitest import adjust
from expkit._stats.pvalues import SMALLEST_P
from expkit.compare.analysis import MOST_ALGORITHMS
from expkit.survival.leads import unbeaten_first
from expkit.survival.runtimes import Runtimes, runtimes_of

_FEW_SUCCESSES = 5


@dataclass(frozen=True, eq=False, repr=False)
class LogRank(FormattedResult):
    """Made by `logrank`. Where there is nothing to test, the statistic is 0 and the p-value 1."""

    # The columns within whose values runs are compared.
    strata: tuple[str, ...]
    rho: float
    alpha: float
    control: str | None
    _times: Runtimes
    # Each run's stratum.
    _stratum: np.ndarray
    _cluster: bool = True
    probability_columns = ("pvalue", "adjusted pvalue")
    column_formats: ClassVar = {"observed": decimals(1), "expected": decimals(1), "ratio": significant(3)}

    @cached_property
    def is_clustered(self) -> bool:
        """Whether each instance is one observation, as it is by default where several have repeated runs."""
        is_asked = self._cluster and self.strata == ("instance",)
        return is_asked and self._times.shares_instances

    @property
    def statistic(self) -> float:
        """Chi-squared, with `df` degrees of freedom."""
        return self._test[0]

    @property
    def df(self) -> int:
        return self._test[1]

    @property
    def pvalue(self) -> float:
        return max(float(special.chdtrc(self.df, self.statistic)), SMALLEST_P) if self.df else 1.0

    def to_frame(self) -> pd.DataFrame:
        """By algorithm: its successes, and those expected if all were equally fast. Faster more often comes first.

        With clusters or unequal runs these are wins: on each instance, the share of its meetings with a rival's run.
        """
        observed, expected, _ = self._sums
        ratio = np.divide(observed, expected, out=np.ones(len(observed)), where=expected > 0)
        columns = {"runs": self._times.sizes.sum(axis=0), "observed": observed, "expected": expected, "ratio": ratio}
        frame = pd.DataFrame(columns, pd.Index(self._times.algorithms, name="algorithm"))
        clear = self.pairs[self.pairs["significant"]]
        winners, losers = (frame.index.get_indexer(clear[side]) for side in "ab")
        return frame.iloc[unbeaten_first(np.argsort(-ratio, kind="stable"), winners, losers)]

    @cached_property
    def pairs(self) -> pd.DataFrame:
        """Each pair on its own runs, with Holm's correction: `a` is faster than `b` more often."""
        names = np.array(self._times.algorithms, dtype=object)
        first, second = family(self._times.algorithms, self.control)
        excess, variance = self._pair_sums()
        a, b = np.where(excess[first, second] >= 0, [first, second], [second, first])
        has_test = variance[a, b] > 0
        statistic = np.divide(excess[a, b] ** 2, variance[a, b], out=np.zeros(len(a)), where=has_test)
        pvalue = np.maximum(special.chdtrc(1, statistic), SMALLEST_P)
        columns = {"a": names[a], "b": names[b], "statistic": statistic, "pvalue": pvalue}
        frame = pd.DataFrame(columns | {"adjusted pvalue": adjust(pvalue)})
        frame["significant"] = frame["adjusted pvalue"] <= self.alpha
        return frame.sort_values("statistic", ascending=False, kind="stable", ignore_index=True)

    @property
    def summary(self) -> str:
        return f"{self._verdict()} {self._times.untested}".rstrip()

    def _verdict(self) -> str:
        if not self._times.solved.any():
            return "There is no test, since no run was solved."
        if not self.df and self._counts_wins and self._sums[0].any():
            return "No algorithm is faster more often: on every instance each wins as often as it loses."
        if not self.df:
            return f"There is no test: no run{self._within} finished while one of another algorithm went on."
        frame, clear = self.to_frame(), self.pairs[self.pairs["significant"]]
        name, instances = frame.index[0], count(len(self._times.instances), "instance")
        scope = f", clustered by {instances}" if self.is_clustered else self._within
        scope = ", for unequal numbers of runs" if self._has_unequal_runs else scope
        test = f"log-rank test{scope}: χ² = {self.statistic:,.4g} on {self.df} df, {p_value(self.pvalue)}"
        unit = "wins" if self._counts_wins else "successes"
        size = f"{frame['ratio'].iloc[0]:.3g} times the {unit} expected if all were equally fast"
        if len(beaten := clear["b"][clear["a"] == name]):
            rivals = listing(beaten, most=3, quote=False)
            return f"{name} is faster more often than {rivals}, with {size} ({test})."
        if self.pvalue <= self.alpha or len(clear):
            return f"{name} leads with {size} ({test}). It is not shown to be faster more often than any one rival."
        text = f"No algorithm is shown to be faster more often ({test}); {name} leads with {size}."
        # The statistic of a clustered pair is at most its number of instances.
        if self.is_clustered and special.chdtrc(1, self._times.meetings.max()) * len(self.pairs) > self.alpha:
            text += f" With {instances} no pair could be significant. Run more, or choose one with instance=."
        return text

    @property
    def caveats(self) -> tuple[str, ...]:
        times, found = self._times, list(self._times.caveats)
        if not self.df:
            return tuple(found)
        found.append(
            "The test counts who finishes first, not by how much, and it is weak where curves cross. For the better "
            "score, see the paired differences in PAR."
        )
        if len(times.algorithms) > 2:
            found.append(f"The pairs' correction (Holm) covers {covered(times.algorithms, self.control)}.")
        if len(times.instances) > 1 and "instance" not in self.strata:
            found.append(
                "Runs on different instances are compared as if independent. Pair them with strata='instance'."
            )
        elif times.shares_instances and not self.is_clustered:
            found.append("Repeated runs make this a verdict on these very instances, not on others like them.")
        if self._stratum.any() and not times.ran.all():
            found.append(f"{times.holes()}. Each pair is tested on those that both ran.")
        if self.df < len(times.algorithms) - 1:
            found.append("Some algorithms never ran beside the others, so the test has fewer degrees of freedom.")
        if not self.rho and not self._counts_wins and self._sums[1].min() < _FEW_SUCCESSES:
            found.append(f"With under {_FEW_SUCCESSES} expected successes for an algorithm, the p-value is rough.")
        return tuple(found)

    def _pair_sums(self) -> tuple[np.ndarray, np.ndarray]:
        """Each algorithm's excess of successes against each other, and its variance."""
        from expkit.survival.nonparametric.logrank_kernels import pair_sums

        times = self._times
        excess, variance = self._clustered_sums[3:] if self.is_clustered else pair_sums(*self._sorted)
        is_guessed = times.guessed_from is not None and len(times.algorithms) > 2
        if not is_guessed and not self._has_unequal_runs:
            return excess, variance
        excess, variance, stratum = excess.copy(), variance.copy(), np.zeros(times.row.max() + 1, dtype=np.intp)
        stratum[times.row] = self._stratum
        for a, b in zip(*family(times.algorithms, self.control), strict=True):
            if is_guessed:
                own = times.pair(a, b, self._cluster and self.strata == ("instance",))
                alone = replace(self, control=None, _times=own, _stratum=stratum[own.row])
                lead, spread = (each[0, 1] for each in alone._pair_sums())
            elif times.sizes[0, a] != times.sizes[0, b]:
                lead, spread = _unpooled(times, a, b)
            else:
                continue
            excess[a, b], excess[b, a] = lead, -lead
            variance[a, b] = variance[b, a] = spread
        return excess, variance

    @property
    def _has_unequal_runs(self) -> bool:
        """On one instance, where a pooled variance would mistake unequal spreads for a lead."""
        is_asked = self._cluster and self.strata == ("instance",) and not self.rho
        return is_asked and len(self._times.instances) == 1 and bool(np.ptp(self._times.sizes))

    @property
    def _counts_wins(self) -> bool:
        return self.is_clustered or self._has_unequal_runs

    @property
    def _within(self) -> str:
        return f" within each {listing(self.strata, quote=False)}" if self._stratum.any() else ""

    @cached_property
    def _sorted(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, int, float]:
        times, order = self._times, grouped_order(self._stratum)
        bounds = np.append(0, np.cumsum(np.bincount(self._stratum)))
        return times.time[order], times.solved[order], times.algorithm[order], bounds, len(times.algorithms), self.rho

    @cached_property
    def _sums(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        from expkit.survival.nonparametric.logrank_kernels import global_sums

        return self._clustered_sums[:3] if self._counts_wins else global_sums(*self._sorted)

    @cached_property
    def _clustered_sums(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        from expkit.survival.nonparametric.logrank_kernels import clustered_sums

        return clustered_sums(*self._sorted)

    @cached_property
    def _test(self) -> tuple[float, int]:
        observed, expected, covariance = self._sums
        variances, axes = np.linalg.eigh(covariance)
        real = variances > 1e-11 * variances[-1]
        if self._has_unequal_runs and real.any():  # All are equal if each pair is.
            return float(special.chdtri(real.sum(), self.pairs["adjusted pvalue"].min())), int(real.sum())
        return float((((observed - expected) @ axes[:, real]) ** 2 / variances[real]).sum()), int(real.sum())


def logrank(
    runs: pd.DataFrame,
    strata: str | Sequence[str] | None = "instance",
    *,
    cutoff: float | None = None,
    instance: str | None = None,
    algorithms: Sequence[str] | None = None,
    rho: float = 0,
    cluster: bool = True,
    control: str | None = None,
    alpha: float = 0.05,
) -> LogRank:
    """Tests whether some algorithm is faster more often than the others.

    strata: runs are compared only where these columns agree; with None, all are.
    rho: weights each time by the share unsolved to this power, so 1 stresses early times.
    cluster: with repeated runs within the strata "instance", takes each instance as one observation, so that the
        verdict holds for others like them. False gives R's `survdiff`, which speaks of these very instances, and
        which on one instance pools the spreads of unequal numbers of runs.
    control: tests the others against this algorithm, in place of all pairs.
    """
    check_alpha(alpha)
    times = runtimes_of(runs, cutoff=cutoff, instance=instance, algorithms=algorithms)
    names = () if strata is None else tuple(tables.as_list(strata))
    times = times.tested(control).among_rivals() if cluster and names == ("instance",) else times
    require_rivals(times)
    control = None if control is None else tables.choose("algorithm", control, times.algorithms)
    return LogRank(names, finite("rho", rho, 0), alpha, control, times, _strata(runs, times, names), cluster)


def require_rivals(times: Runtimes) -> None:
    if not 2 <= len(times.algorithms) <= MOST_ALGORITHMS:
        raise InputError(f"A comparison takes from 2 to {MOST_ALGORITHMS} algorithms, not {len(times.algorithms):,}.")


def family(names: Sequence[str], control: str | None) -> tuple[np.ndarray, np.ndarray]:
    """The pairs that are tested, as positions among the names."""
    first, second = np.triu_indices(len(names), 1)
    kept = slice(None) if control is None else (first == names.index(control)) | (second == names.index(control))
    return first[kept], second[kept]


def covered(names: Sequence[str], control: str | None) -> str:
    pairs = count(len(family(names, control)[0]), "pair")
    return f"all {pairs}" if control is None else f"the {pairs} with {control}, if that was chosen beforehand"


def _unpooled(times: Runtimes, a: int, b: int) -> tuple[float, float]:
    """Gehan's score of two algorithms on one instance, and a variance that makes its square chi-squared.

    That is Brunner and Munzel's, or the one under relabelling where it is larger, as with few runs or a clean split.
    """
    first, second = (times.members[times.algorithms[place]] for place in (a, b))
    both = np.union1d(first, second)
    parts = _net_wins(times, first, second), _net_wins(times, second, first)
    n, m, lead = len(first), len(second), float(parts[0].mean())
    relabelled = float((_net_wins(times, both, both) ** 2).sum()) * (n + m) / (n * m * (n + m - 1))
    errors = np.array([part.var() / max(len(part) - 1, 1) for part in parts])
    if not lead or not errors.any():
        return lead, relabelled
    df = welch_df(errors, np.maximum([n - 1, m - 1], 1))
    z = stats.norm.isf(max(stats.t.sf(abs(lead) / np.sqrt(errors.sum()), df), SMALLEST_P))
    return lead, max(relabelled, float(lead / max(z, 1e-12)) ** 2)


def _net_wins(times: Runtimes, own: np.ndarray, rivals: np.ndarray) -> np.ndarray:
    """For each of the runs `own`, the share of the `rivals` that it beats, less the share that beat it."""
    time, solved = times.time[own], times.solved[own]
    finishes = times.time[rivals[times.solved[rivals]]]
    earlier, by_then = (np.searchsorted(finishes, time, side=side) for side in ("left", "right"))
    outlasting = len(rivals) - np.searchsorted(times.time[rivals], time) - (by_then - earlier)
    return np.where(solved, outlasting - earlier, -by_then) / len(rivals)


def _strata(runs: pd.DataFrame, times: Runtimes, names: tuple[str, ...]) -> np.ndarray:
    if names in ((), ("instance",)):
        return times.instance * len(names)
    if wrong := [name for name in names if name not in runs or name in ("algorithm", "time", "solved")]:
        raise InputError(f"strata= names {listing(wrong)}. It takes columns that group the runs, such as 'instance'.")
    rows = runs[list(names)].iloc[times.row]
    if (empty := rows.isna().any(axis=1)).any():
        raise InputError(f"Row {empty.idxmax()} has no value for the strata {listing(names)}. Correct or remove it.")
    return rows.groupby(list(names), sort=False, observed=True).ngroup().to_numpy()
