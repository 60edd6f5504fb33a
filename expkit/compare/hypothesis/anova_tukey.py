"""F, t and Tukey tests, with the error term of the design."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from expkit._core.errors import InputError
from expkit._stats import studentized_range
from expkit._stats.arrays import batches, ratio, ratio_or
from expkit._stats.intervals import welch_df
from expkit._stats.pvalues import Alternative, log_labellings, t_pvalues
from expkit.compare.costs import Blocks, Costs
from expkit.compare.hypothesis.outcomes import NO_VARIANCE, Overall, Pairs, Pairwise


@dataclass(frozen=True)
class Anova:
    """The linear model of a design."""

    name: str
    # For each algorithm: its mean, less a common constant, and its number of values.
    effects: np.ndarray
    sizes: np.ndarray
    fitted: np.ndarray
    residuals: np.ndarray
    # Of each residual.
    algorithm: np.ndarray
    instance: np.ndarray
    df: int
    # The values in each cell of a pair, and the number of instances.
    cell_sizes: np.ndarray
    instances: int

    @property
    def error_variance(self) -> float:
        return float(self.residuals @ self.residuals) / self.df

    def chance(self, cell_sizes: np.ndarray) -> np.ndarray:
        """Of one given labelling of the runs."""
        return np.exp(-self.instances * log_labellings(cell_sizes))


@dataclass(frozen=True)
class Differences:
    """The mean differences of pairs."""

    name: str
    mean: np.ndarray
    standard_error: np.ndarray
    df: np.ndarray
    chance: np.ndarray
    # For Tukey's intervals, the number of algorithms.
    groups: int = 0

    def margin(self, alpha: float) -> np.ndarray:
        if self.groups:
            return (
                studentized_range.critical_value(alpha, self.groups, float(self.df[0]))
                * self.standard_error
                / np.sqrt(2)
            )
        return np.where(self.df > 0, special.stdtrit(self.df, 1 - alpha / 2) * self.standard_error, np.inf)

    def test(self, alternative: Alternative = "two-sided") -> Pairwise:
        t = np.where(self.df > 0, ratio(self.mean, self.standard_error), 0)
        pvalues = t_pvalues(t, np.maximum(self.df, 1), self.chance, alternative)
        statistic = t
        if self.groups:
            statistic = abs(t) * np.sqrt(2)
            ranged = studentized_range.survival(statistic, self.groups, self.df[0])
            pvalues = np.where(np.isinf(t), np.minimum(1, pvalues * math.comb(self.groups, 2)), ranged)
        caveats = (NO_VARIANCE,) * bool(np.isinf(t).any())
        return Pairwise(self.name, statistic, np.where(self.df > 0, pvalues, 1), t, df=self.df, caveats=caveats)


def anova(data: Costs | Blocks) -> Anova:
    if isinstance(data, Costs):
        means, sizes = data.means.cost[0, :, 0], data.sizes[0]
        df = len(data.cost) - len(sizes)
        if not df:
            raise InputError("Each algorithm has one run, so a parametric test has no error variance to go by.")
        fitted = data.cell_means(data.cost)[0][data.algorithm]
        residuals, labels = data.cost - fitted, (data.algorithm, data.instance)
        return Anova("one-way F test", means - means[0], sizes, fitted, residuals, *labels, df, sizes, 1)
    b, k, r = data.cost.shape
    within = data.cost - data.cost.mean(axis=(1, 2), keepdims=True)
    effects = (data.cost - data.cost[:, :1, :1]).mean(axis=(0, 2))
    residuals = within - within.mean(axis=2 if r > 1 else 0, keepdims=True)
    if abs(residuals).max() <= 1e-15 * data.scale.max():
        residuals = residuals * 0
    name, df = ("two-way F test", b * k * (r - 1)) if r > 1 else ("blocked F test", (b - 1) * (k - 1))
    instance, algorithm, _ = np.indices((b, k, r)).reshape(3, -1)
    fitted, sizes = (data.cost - residuals).ravel(), np.full(k, b * r)
    return Anova(name, effects, sizes, fitted, residuals.ravel(), algorithm, instance, df, np.full(k, r), b)


def f_test(model: Anova) -> Overall:
    k = len(model.sizes)
    between = model.sizes @ (model.effects - np.average(model.effects, weights=model.sizes)) ** 2
    statistic = float(ratio(between / (k - 1), model.error_variance))
    effect = ("partial eta squared", float(ratio(between, between + model.error_variance * model.df)))
    if math.isinf(statistic):
        # Algorithms with equally many runs can trade places.
        orders = math.prod(map(math.factorial, np.unique(model.cell_sizes, return_counts=True)[1]))
        pvalue = min(1.0, math.exp(math.log(orders) - model.instances * log_labellings(model.cell_sizes)))
        return Overall(model.name, statistic, pvalue, (k - 1, model.df), effect, (NO_VARIANCE,))
    return Overall(model.name, statistic, special.fdtrc(k - 1, model.df, statistic), (k - 1, model.df), effect)


def welch_f_test(costs: Costs) -> Overall:
    sizes, means, k = costs.sizes[0], costs.means.cost[0, :, 0], len(costs.algorithms)
    if not costs.cell_variances.all():
        raise InputError("Welch's F test weighs by variances, so every sample must vary. Try kruskal_wallis.")
    weights = sizes / costs.cell_variances[0]
    spread = ((1 - weights / weights.sum()) ** 2 / (sizes - 1)).sum() / (k**2 - 1)
    between = weights @ (means - np.average(means, weights=weights)) ** 2
    statistic, df = between / (k - 1) / (1 + 2 * (k - 2) * spread), (k - 1, 1 / (3 * spread))
    return Overall("Welch F test", statistic, special.fdtrc(*df, statistic), df)


def tukey(model: Anova, pairs: Pairs) -> Differences:
    error = np.sqrt(model.error_variance * (1 / model.sizes[pairs]).sum(axis=1))
    mean, df = model.effects[pairs[:, 0]] - model.effects[pairs[:, 1]], np.full(len(pairs), model.df)
    return Differences("Tukey test", mean, error, df, model.chance(model.cell_sizes[pairs]), len(model.sizes))


def differences(data: Costs | Blocks, pairs: Pairs, *, pooled: bool = False) -> Differences:
    """Each pair's difference, judged by the runs of those two alone, on the instances where both have a mean."""
    if isinstance(data, Costs):
        return _independent(data, pairs, pooled)
    b, _, r = data.cost.shape
    means, scale = data.cost.mean(axis=2).T, data.scale.max(axis=(0, 2))
    mean, error, n = np.empty((3, len(pairs)))
    for rows in batches(len(pairs), b):
        each = means[pairs[rows, 0]] - means[pairs[rows, 1]]
        n[rows] = (~np.isnan(each)).sum(axis=1)
        mean[rows] = ratio_or(np.nansum(each, axis=1), n[rows])
        error[rows] = np.sqrt(ratio_or(np.nansum((each - mean[rows, None]) ** 2, axis=1), n[rows] * (n[rows] - 1)))
    name, df = "paired t test", np.maximum(n - 1, 0)
    if r > 1:
        name, df = "t test", 2 * n * (r - 1)
        error = np.sqrt(data.cost.var(axis=2, ddof=1).mean(axis=0)[pairs].sum(axis=1) / (b * r))
    # What is left of a constant difference is rounding noise.
    error[error <= 1e-16 * np.minimum(scale[pairs].max(axis=1), 1e4 * abs(mean))] = 0
    chance = np.exp(-n * log_labellings(np.array([r, r])))
    return Differences(name, mean, error, df, chance)


def widened(found: Differences, costs: Costs, pairs: Pairs) -> Differences:
    """For pairs with unequal runs, the variance moves a quarter of the way up to that of pooled runs.

    A few skewed runs mostly miss the tail, which makes their mean and their variance too small at once, and Student's
    95% interval covers about 90%. The more numerous runs show that tail. A quarter restores the level in simulations.
    """
    if costs.has_equal_runs.all():
        return found
    sizes, pooled = np.ascontiguousarray(costs.counted_sizes.T, dtype=float), np.zeros(len(pairs))
    squares = np.ascontiguousarray(costs.cell_variances.T * (sizes - 1))
    for rows in batches(len(pairs), len(costs.instances)):
        (n, m), spread = sizes[pairs[rows].T], squares[pairs[rows].T].sum(axis=0)
        each = ratio_or(spread * (n + m), (n + m - 2) * n * m, 0)
        is_unequal = ((n != m) & (n * m > 0)).any(axis=1)
        pooled[rows] = ratio_or(each.sum(axis=1) * is_unequal, (n * m > 0).sum(axis=1) ** 2, 0)
    variance = found.standard_error**2
    return replace(found, standard_error=np.sqrt(variance + np.maximum(pooled - variance, 0) / 4))


def _independent(costs: Costs, pairs: Pairs, pooled: bool) -> Differences:
    means, n, variances = costs.means.cost[0, :, 0][pairs], costs.sizes[0][pairs], costs.cell_variances[0][pairs]
    df = np.where(n.min(axis=1) > 0, n.sum(axis=1) - 2.0, 0)
    n = np.maximum(n, 1)
    if pooled:
        variance = ratio(((n - 1) * variances).sum(axis=1), df) * (1 / n).sum(axis=1)
    else:
        parts = variances / n
        variance = parts.sum(axis=1)
        df = np.where(df > 0, welch_df(parts.T, np.maximum(n - 1, 1).T, otherwise=df), df)
    name = "pooled t test" if pooled else "Welch t test"
    return Differences(name, means[:, 0] - means[:, 1], np.sqrt(variance), df, np.exp(-log_labellings(n)))
