"""The tests one by one, on plain samples. `alternative="less"` always means that the first sample is the smaller."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats

from expkit._core.arguments import Seed, check_alpha, drawn_seed, finite, one_of, whole
from expkit._core.errors import InputError
from expkit._core.result import Result
from expkit._core.text import count, listing, p_value, percent, rough
from expkit._stats.pvalues import ALTERNATIVES, SMALLEST_P, Alternative
from expkit._stats.ranks import TOLERANCE
from expkit.compare.costs import Blocks, Costs
from expkit.compare.effect_size import EffectSizes, dominance, effect_table
from expkit.compare.hypothesis import anova_tukey, kolmogorov_smirnov, rank_tests
from expkit.compare.hypothesis import permutation as permutations
from expkit.compare.hypothesis.outcomes import ONE_PAIR, Overall, Pairwise
from expkit.compare.hypothesis.pairwise import Duels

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
    _finding: str
    _caveats: tuple[str, ...] = ()
    probability_columns = ("pvalue",)

    @property
    def summary(self) -> str:
        side = "" if self.alternative == "two-sided" else f"alternative: {self.alternative}"
        how = "; ".join(filter(None, (side, self.method)))
        return f"{self._finding}: {p_value(self.pvalue)} by the {self.test}{f' ({how})' if how else ''}."

    @property
    def caveats(self) -> tuple[str, ...]:
        return self._caveats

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
    data, alternative = _data([x, y], paired), _side(alternative)
    return _of_pair(
        anova_tukey.differences(data, ONE_PAIR, pooled=equal_variances).test(alternative), data, alternative
    )


def mann_whitney(
    x: ArrayLike, y: ArrayLike, *, alternative: Alternative = "two-sided", exact: bool = True
) -> HypothesisTest:
    """Exact for samples under 50 without ties, unless `exact` is false."""
    data, alternative = _independent([x, y]), _side(alternative)
    return _of_pair(rank_tests.mann_whitney(data, ONE_PAIR, alternative, exact), data, alternative)


def signed_rank(
    x: ArrayLike, y: ArrayLike, *, alternative: Alternative = "two-sided", exact: bool = True
) -> HypothesisTest:
    """Wilcoxon's test of paired values. Exact, with ties too, below 50 nonzero differences, unless `exact` is false."""
    data, alternative = _paired([x, y]), _side(alternative)
    return _of_pair(rank_tests.signed_rank(data, ONE_PAIR, alternative, exact), data, alternative)


def sign_test(x: ArrayLike, y: ArrayLike, *, alternative: Alternative = "two-sided") -> HypothesisTest:
    """Whether x is the smaller of a pair as often as y. The statistic counts the pairs in which it is."""
    data, alternative = _paired([x, y]), _side(alternative)
    return _of_pair(rank_tests.sign(rank_tests.wins(data), ONE_PAIR, alternative), data, alternative)


def f_test(*samples: ArrayLike, paired: bool = False, equal_variances: bool = True) -> HypothesisTest:
    """The analysis of variance: one-way, Welch's, or with paired samples blocked by instance."""
    data = _data(samples, paired)
    if equal_variances or isinstance(data, Blocks):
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
    return _permuted(_data(samples, paired), _side(alternative, len(samples)), sampling(permutations, rng))


def ks_test(
    *samples: ArrayLike, alternative: Alternative = "two-sided", permutations: int = 10_000, rng: Seed = None
) -> HypothesisTest:
    """Kolmogorov-Smirnov for two samples, exact with ties too; Birnbaum-Hall, by permutation, for more."""
    data, alternative = _independent(samples), _side(alternative, len(samples))
    if len(samples) == 2:
        test = _of_pair(kolmogorov_smirnov.pairwise(data, ONE_PAIR, alternative), data, alternative)
    else:
        test = _of_all(kolmogorov_smirnov.birnbaum_hall(data, sampling(permutations, rng)), data)
    return replace(test, _finding=f"The distribution functions are up to {test.statistic:.3g} apart")


def goodness_of_fit(
    x: ArrayLike, distribution: str = "normal", *, resamples: int = 999, rng: Seed = None
) -> HypothesisTest:
    """Kolmogorov-Smirnov against a fitted normal, lognormal, exponential or Weibull, refitted on each resample."""
    values = _numbers(x, "x")
    family, known = _DISTRIBUTIONS[one_of("distribution", distribution, list(_DISTRIBUTIONS))]
    if len(np.unique(values)) < 3 or (known and values.min() <= 0):
        raise InputError(f"A {distribution} fit takes three or more distinct{' positive' if known else ''} values.")
    options: dict[str, Any] = {"statistic": "ks", "n_mc_samples": whole("resamples", resamples), "rng": rng}
    fit = stats.goodness_of_fit(family, values, known_params=known, **options)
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


def effect_sizes(
    x: ArrayLike, y: ArrayLike, *, paired: bool = False, alpha: float = 0.05, resamples: int = 2000, rng: Seed = None
) -> EffectSizes:
    """The mean difference, Hodges-Lehmann shift, standardised differences, A12 and Cliff's delta, with intervals."""
    check_alpha(alpha)
    data = _data([x, y], paired)
    shares = dominance(Duels(data if isinstance(data, Costs) else Costs.of_blocks(data)))
    a12 = np.array([each[0, 1] for each in (shares.share, *shares.interval(alpha))])
    table = effect_table(
        data,
        anova_tukey.differences(data, ONE_PAIR),
        a12,
        1,
        alpha,
        whole("resamples", resamples),
        np.random.default_rng(rng),
    )
    return EffectSizes(table, ("x", "y"), "the smaller wins", alpha)


def sampling(draws: int, rng: Seed) -> permutations.Sampling:
    return permutations.Sampling(whole("permutations", draws), drawn_seed(rng))


def _permuted(data: Costs | Blocks, alternative: str, draws: permutations.Sampling) -> HypothesisTest:
    if data.means.cost.shape[1] == 2:
        return _of_pair(permutations.pairwise(data, ONE_PAIR, draws, alternative), data, alternative)
    return _of_all(permutations.overall(data, draws), data)


def _side(alternative: str, samples: int = 2) -> Alternative:
    return one_of("alternative", alternative, ALTERNATIVES if samples == 2 else ALTERNATIVES[:1])


def _of_pair(tests: Pairwise, data: Costs | Blocks, alternative: str) -> HypothesisTest:
    means = data.means.cost[..., 0]
    finding, caveats = f"the mean of x less that of y is {rough((means[:, 0] - means[:, 1]).mean())}", tests.caveats
    if isinstance(data, Blocks):
        (_, won), (lost, _) = rank_tests.wins(data)
        tied = f" and equal in {len(means) - won - lost:,}" if won + lost < len(means) else ""
        finding = f"x is smaller in {won:,} of {count(len(means), 'pair')}{tied}, and {finding}"
    if (smallest := float(np.max(tests.smallest))) > 0.01:
        caveats += (f"With so few values that differ, p cannot fall below {smallest:.3g}.",)
    df = () if tests.df is None else (float(tests.df[0]),)
    test = Overall(tests.name, float(tests.statistic[0]), float(tests.pvalue[0]), df, caveats=caveats)
    finding = finding if isinstance(data, Blocks) else finding.capitalize()
    return replace(_of_all(test, data, finding), method=tests.method, alternative=alternative)


def _of_all(test: Overall, data: Costs | Blocks, finding: str = "") -> HypothesisTest:
    means = data.means.cost.mean(axis=(0, 2))
    finding = finding or f"The means range from {rough(means.min())} to {rough(means.max())}"
    if not np.ptp(data.cost, axis=None if isinstance(data, Costs) else 1).any():
        finding = "No difference observed"
    pvalue = max(float(test.pvalue), SMALLEST_P)
    return HypothesisTest(test.name, test.statistic, pvalue, test.df, "", "two-sided", finding, test.caveats)


def _data(samples: Any, paired: bool) -> Costs | Blocks:
    return _paired(samples) if paired else _independent(samples)


def _independent(samples: Any) -> Costs:
    return Costs.of_samples(_arrays(samples), TOLERANCE)


def _paired(samples: Any) -> Blocks:
    """Series are paired by label, unless their labels are just the numbers of different rows."""
    if samples and all(isinstance(each, pd.Series) and each.index.is_unique for each in samples):
        labels = samples[0].index
        odd = [label for each in samples for label in labels.symmetric_difference(each.index, sort=False)]
        if not odd:
            samples = [each.reindex(labels) for each in samples]
        elif labels.name or not pd.api.types.is_integer_dtype(labels.dtype):
            raise InputError(f"Paired samples need the same labels, but only some have {listing(odd, most=6)}.")
    arrays = _arrays(samples)
    if len({len(each) for each in arrays}) > 1 or len(arrays[0]) < 2:
        lengths = listing(map(len, arrays), quote=False)
        raise InputError(f"Paired samples need the same length, two or more, but theirs are {lengths}.")
    table = np.column_stack(arrays)
    return Blocks.of(table, abs(table), TOLERANCE)


def _arrays(samples: Any) -> list[np.ndarray]:
    if len(samples) < 2:
        raise InputError(f"The test takes two or more samples, each as an argument of its own, not {len(samples)}.")
    return [_numbers(sample, f"Sample {i}") for i, sample in enumerate(samples, 1)]


def _numbers(sample: Any, name: str) -> np.ndarray:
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
