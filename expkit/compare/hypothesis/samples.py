"""The tests one by one, on plain samples: `t_test`, `mann_whitney`, `friedman`, `binomial_test` and the others.

They run the code of `analyze`, so that both treat ties and a lack of variance alike. SciPy does the two that `analyze`
has no use for. `alternative="less"` always means that the first sample is the smaller.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats

from expkit._core.arguments import Seed, finite, one_of, whole
from expkit._core.errors import InputError
from expkit._core.result import Result
from expkit._core.text import count, listing, p_value, percent, rough
from expkit._stats.pvalues import ALTERNATIVES, SMALLEST_P, Alternative
from expkit._stats.ranks import TOLERANCE
from expkit.compare.costs import AnyCosts, BlockedCosts, Costs
from expkit.compare.hypothesis import ONE_PAIR, GlobalTest, PairTests, anova_tukey, permutation, rank_tests
from expkit.compare.hypothesis.permutation import Sampling

Distribution = Literal["normal", "lognormal", "exponential", "weibull"]
_DISTRIBUTIONS = {
    "normal": (stats.norm, {}),
    "lognormal": (stats.lognorm, {"loc": 0}),
    "exponential": (stats.expon, {"loc": 0}),
    "weibull": (stats.weibull_min, {"loc": 0}),
}


@dataclass(frozen=True, repr=False, eq=False)
class HypothesisTest(Result):
    """Made by the single tests, such as `sign_test`."""

    test: str
    statistic: float
    pvalue: float
    df: tuple[float, ...]
    # How the p-value was found, where there is a choice.
    method: str
    alternative: str
    # What was observed, in words.
    finding: str
    caveats: tuple[str, ...] = ()
    probability_columns = ("pvalue",)

    @property
    def summary(self) -> str:
        side = "" if self.alternative == "two-sided" else f"alternative: {self.alternative}"
        how = "; ".join(filter(None, (side, self.method)))
        return f"{self.finding}: {p_value(self.pvalue)} by the {self.test}{f' ({how})' if how else ''}."

    def to_frame(self) -> pd.DataFrame:
        df = dict(zip(("df",) if len(self.df) == 1 else ("num_df", "den_df"), self.df, strict=False))
        row = {"statistic": self.statistic, **df, "pvalue": self.pvalue}
        return pd.DataFrame(row, index=pd.Index([self.test], name="test"))


def t_test(
    x: ArrayLike,
    y: ArrayLike,
    *,
    paired: bool = False,
    equal_variances: bool = False,
    alternative: Alternative = "two-sided",
) -> HypothesisTest:
    """Welch's test of two means; or the pooled or the paired one."""
    data = checked_samples([x, y], paired)
    differences = anova_tukey.differences(data, ONE_PAIR, pooled=equal_variances)
    return _of_pair(differences.test(_side(alternative)), data, alternative)


def mann_whitney(
    x: ArrayLike, y: ArrayLike, *, alternative: Alternative = "two-sided", exact: bool = True
) -> HypothesisTest:
    """Exact for samples under 50 without ties, unless `exact` is false."""
    data = _independent([x, y])
    return _of_pair(rank_tests.mann_whitney(data, ONE_PAIR, _side(alternative), exact), data, alternative)


def signed_rank(
    x: ArrayLike, y: ArrayLike, *, alternative: Alternative = "two-sided", exact: bool = True
) -> HypothesisTest:
    """Wilcoxon's test of paired values. Exact, with ties too, below 50 nonzero differences, unless `exact` is false."""
    data = _paired([x, y])
    return _of_pair(rank_tests.signed_rank(data, ONE_PAIR, _side(alternative), exact), data, alternative)


def sign_test(x: ArrayLike, y: ArrayLike, *, alternative: Alternative = "two-sided") -> HypothesisTest:
    """Whether x is the smaller of a pair as often as y. The statistic counts the pairs in which it is."""
    data = _paired([x, y])
    return _of_pair(rank_tests.sign(data.wins, ONE_PAIR, _side(alternative)), data, alternative)


def f_test(*samples: ArrayLike, paired: bool = False, equal_variances: bool = True) -> HypothesisTest:
    """The analysis of variance: one-way, Welch's, or with paired samples blocked by instance."""
    data = checked_samples(samples, paired)
    if equal_variances or isinstance(data, BlockedCosts):
        return _of_all(anova_tukey.f_test(anova_tukey.anova(data)), data)
    return _of_all(anova_tukey.welch_f_test(data), data)


def kruskal_wallis(*samples: ArrayLike) -> HypothesisTest:
    """Whether independent samples differ in their ranks."""
    data = _independent(samples)
    return _of_all(rank_tests.kruskal_wallis(data), data)


def friedman(*samples: ArrayLike) -> HypothesisTest:
    """Whether samples with one value for each instance differ in their ranks within instances."""
    data = _paired(samples)
    return _of_all(rank_tests.friedman(data), data)


def permutation_test(
    *samples: ArrayLike,
    paired: bool = False,
    alternative: Alternative = "two-sided",
    permutations: int = 10_000,
    rng: Seed = None,
) -> HypothesisTest:
    """Whether means differ: pooled, or with paired samples permuted within each instance."""
    data = checked_samples(samples, paired)
    alternative = _side(alternative, len(samples))
    sampling = Sampling.of(permutations, rng)
    if len(samples) == 2:
        return _of_pair(permutation.of_two_means(data, ONE_PAIR, sampling, alternative), data, alternative)
    return _of_all(permutation.of_all_means(data, sampling), data)


def ks_test(
    *samples: ArrayLike, alternative: Alternative = "two-sided", permutations: int = 10_000, rng: Seed = None
) -> HypothesisTest:
    """Kolmogorov-Smirnov for two samples, exact with ties too; Birnbaum-Hall, by permutation, for more."""
    data = _independent(samples)
    alternative = _side(alternative, len(samples))
    if len(samples) == 2:
        test = _of_pair(permutation.kolmogorov_smirnov(data, ONE_PAIR, alternative), data, alternative)
    else:
        test = _of_all(permutation.birnbaum_hall(data, Sampling.of(permutations, rng)), data)
    return replace(test, finding=f"The distribution functions are up to {test.statistic:.3g} apart")


def goodness_of_fit(
    x: ArrayLike, distribution: Distribution = "normal", *, resamples: int = 999, rng: Seed = None
) -> HypothesisTest:
    """Kolmogorov-Smirnov against a fitted normal, lognormal, exponential or Weibull, refitted on each resample."""
    values = _numbers(x, "x")
    family, known = _DISTRIBUTIONS[one_of("distribution", distribution, list(_DISTRIBUTIONS))]
    if len(np.unique(values)) < 3 or (known and values.min() <= 0):
        raise InputError(f"A {distribution} fit takes three or more distinct{' positive' if known else ''} values.")
    resamples = whole("resamples", resamples)
    fit = stats.goodness_of_fit(family, values, known_params=known, statistic="ks", n_mc_samples=resamples, rng=rng)
    finding = f"The sample is up to {fit.statistic:.3g} from the fitted {distribution} distribution function"
    method = f"{resamples:,} refitted resamples"
    return HypothesisTest("Kolmogorov-Smirnov test", fit.statistic, fit.pvalue, (), method, "two-sided", finding)


def binomial_test(
    successes: int, trials: int, rate: float = 0.5, *, alternative: Alternative = "two-sided"
) -> HypothesisTest:
    """Whether the success rate is `rate`. Two-sided, it adds all outcomes that are no likelier than the one seen."""
    if whole("successes", successes, 0) > whole("trials", trials) or not 0 <= finite("rate", rate) <= 1:
        raise InputError(f"There cannot be {successes} successes in {count(trials, 'trial')} at a rate of {rate!r}.")
    pvalue = stats.binomtest(successes, trials, rate, _side(alternative)).pvalue
    low, high = stats.binomtest(successes, trials).proportion_ci(method="wilson")
    finding = (
        f"{successes:,} of {trials:,} succeed ({successes / trials:.1%}, 95% Wilson interval {low:.1%} to {high:.1%}), "
        f"against a rate of {percent(rate)}"
    )
    return HypothesisTest("binomial test", successes, pvalue, (), "exact", _side(alternative), finding)


def _side(alternative: str, samples: int = 2) -> Alternative:
    return one_of("alternative", alternative, ALTERNATIVES if samples == 2 else ALTERNATIVES[:1])


def _of_pair(tests: PairTests, data: AnyCosts, alternative: Alternative) -> HypothesisTest:
    x, y = data.means.table.T
    finding = f"mean of x less that of y is {rough((x - y).mean())}"
    if isinstance(data, BlockedCosts):
        won, lost = data.wins[0, 1], data.wins[1, 0]
        tied = f" and equal in {len(x) - won - lost:,}" if won + lost < len(x) else ""
        finding = f"x is smaller in {won:,} of {count(len(x), 'pair')}{tied}, and the {finding}"
    else:
        finding = f"The {finding}"
    caveats = tests.caveats
    if (smallest := float(np.max(tests.smallest))) > 0.01:
        caveats += (f"With so few values that differ, p cannot fall below {smallest:.3g}.",)
    test = _of_all(tests.only(), data, finding)
    return replace(test, method=tests.method, alternative=_side(alternative), caveats=caveats)


def _of_all(test: GlobalTest, data: AnyCosts, finding: str = "") -> HypothesisTest:
    means = data.means.table.mean(axis=0)
    finding = finding or f"The means range from {rough(means.min())} to {rough(means.max())}"
    if not np.ptp(data.cost, axis=None if isinstance(data, Costs) else 1).any():
        finding = "No difference observed"
    pvalue = max(float(test.pvalue), SMALLEST_P)
    return HypothesisTest(test.name, test.statistic, pvalue, test.df, "", "two-sided", finding, caveats=test.caveats)


def checked_samples(samples: Sequence[ArrayLike], paired: bool) -> AnyCosts:
    return _paired(samples) if paired else _independent(samples)


def _independent(samples: Sequence[ArrayLike]) -> Costs:
    return Costs.of_samples(_arrays(samples), TOLERANCE)


def _paired(samples: Sequence[ArrayLike]) -> BlockedCosts:
    """Series are paired by label, unless their labels are just the numbers of different rows."""
    series = [each for each in samples if isinstance(each, pd.Series) and each.index.is_unique]
    if series and len(series) == len(samples):
        labels = series[0].index
        odd = [label for each in series for label in labels.symmetric_difference(each.index, sort=False)]
        if not odd:
            samples = [each.reindex(labels) for each in series]
        elif labels.name or not pd.api.types.is_integer_dtype(labels.dtype):
            raise InputError(f"Paired samples need the same labels, but only some have {listing(odd, most=6)}.")
    arrays = _arrays(samples)
    if len({len(each) for each in arrays}) > 1 or len(arrays[0]) < 2:
        lengths = listing(map(len, arrays), quote=False)
        raise InputError(f"Paired samples need the same length, two or more, but theirs are {lengths}.")
    table = np.column_stack(arrays)
    return BlockedCosts.of(table, abs(table), TOLERANCE)


def _arrays(samples: Sequence[ArrayLike]) -> list[np.ndarray]:
    if len(samples) < 2:
        raise InputError(f"The test takes two or more samples, each as an argument of its own, not {len(samples)}.")
    return [_numbers(sample, f"Sample {i}") for i, sample in enumerate(samples, 1)]


def _numbers(sample: ArrayLike, name: str) -> np.ndarray:
    try:
        values = np.asarray(sample, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers: {error}.") from None
    if values.ndim != 1 or not len(values):
        raise InputError(f"{name} must be a list of one or more numbers, but its shape is {values.shape}.")
    if not np.isfinite(values).all():
        place = int(np.argmin(np.isfinite(values)))
        raise InputError(
            f"{name} has {values[place]} at position {place}. ek.compare.analyze takes missing and failed runs."
        )
    return values
