"""Rank tests: Friedman, Skillings-Mack, Kruskal-Wallis, Conover, Nemenyi, Mann-Whitney, Brunner-Munzel and Wilcoxon.

The sign test is here too. All work on the ranks that `Costs` holds, and take all pairs at once. SciPy's `mannwhitneyu`
ranks each pair anew, which takes 0.58 s against 0.015 s for 50 algorithms with 2,000 runs. Its `kruskal` subtracts two
large terms, and so gives no p-value for three equal samples of 22. Its `wilcoxon` is not exact with ties, and its
`friedmanchisquare` takes no replicates.
"""

import numpy as np
from scipy import special

from expkit._stats import studentized_range
from expkit._stats.arrays import batches, ratio, ratio_or
from expkit._stats.intervals import welch_df
from expkit._stats.pvalues import Alternative, log_labellings, sided, t_pvalues
from expkit._stats.ranks import (
    EXACT_BELOW,
    conover_error,
    friedman_statistic,
    midranks,
    normal_tails,
    rank_sum_cdf,
    signed_rank_cdf,
    tie_starts,
)
from expkit.compare.costs import AnyCosts, BlockedCosts, Costs
from expkit.compare.hypothesis import NO_VARIANCE, GlobalTest, Pairs, PairTests

_NORMAL = "normal approximation with continuity correction"


def kruskal_wallis(costs: Costs) -> GlobalTest:
    sizes = costs.sizes[0]
    ranks = costs.ranks
    between = sizes @ (costs.mean_ranks - ranks.mean()) ** 2
    statistic = float(ratio(between, ranks.var(ddof=1)))
    df = len(sizes) - 1
    effect = ("epsilon squared", statistic / (len(ranks) - 1))
    return GlobalTest("Kruskal-Wallis test", statistic, special.chdtrc(df, statistic), (df,), effect)


def friedman(blocks: BlockedCosts) -> GlobalTest:
    """All runs on an instance are ranked together, so their order plays no part."""
    b, k, r = blocks.ranks.shape
    statistic = friedman_statistic(blocks.ranks)
    name, effect = ("Friedman test", "Kendall's W") if r == 1 else ("replicated Friedman test", "epsilon squared")
    return GlobalTest(
        name, statistic, special.chdtrc(k - 1, statistic), (k - 1,), (effect, statistic / (b * (k * r - 1)))
    )


def skillings_mack(blocks: BlockedCosts) -> GlobalTest:
    """Friedman's test for incomplete blocks. The variance is that of the ranks as they are, which allows for ties."""
    centred, present = _centred(blocks.ranks[..., 0])
    sizes = present.sum(axis=1)
    scores = centred * np.sqrt(12 / (sizes + 1))[:, None]
    covariance = _laplacian(present, (scores**2).sum(axis=1) / (sizes * (sizes - 1)))
    totals = scores.sum(axis=0)
    df = max(1, int(np.linalg.matrix_rank(covariance, rtol=1e-10, hermitian=True)))
    statistic = max(0.0, float(totals @ np.linalg.pinv(covariance, rtol=1e-10, hermitian=True) @ totals))
    return GlobalTest("Skillings-Mack test", statistic, special.chdtrc(df, statistic), (df,))


def adjusted_ranks(blocks: BlockedCosts) -> np.ndarray:
    """The mean ranks that all algorithms would have among all, by least squares with Skillings and Mack's weights."""
    centred, present = _centred(blocks.ranks[~np.isnan(blocks.ranks).all(axis=(1, 2)), :, 0])
    k = present.shape[1]
    weights = 1 / np.sqrt(present.sum(axis=1) + 1)
    return (k + 1) / 2 + k * _effects(weights @ centred, present, weights)


def adjusted_means(blocks: BlockedCosts) -> np.ndarray:
    """Each algorithm's mean over all instances, by least squares, if its effect adds to the instance's."""
    costs = blocks.cost[~np.isnan(blocks.cost).all(axis=(1, 2)), :, 0]
    centred, present = _centred(costs)
    effects = _effects(centred.sum(axis=0), present, 1 / present.sum(axis=1))
    return effects + np.nanmean(costs - effects, axis=1).mean()


def _centred(table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """About each row's mean, and 0 in the holes; and where there are none."""
    return np.nan_to_num(table - np.nanmean(table, axis=1, keepdims=True)), ~np.isnan(table)


def _laplacian(present: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Of the graph in which each instance joins all pairs that ran it, with its weight."""
    links = (present * weights[:, None]).T @ present
    return np.diag(links.sum(axis=1)) - links


def _effects(totals: np.ndarray, present: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.linalg.pinv(_laplacian(present, weights), rtol=1e-10, hermitian=True) @ totals


def are_unequal(sizes: np.ndarray) -> np.ndarray:
    """Whether numbers of runs, along the last axis, differ by more than a fifth."""
    return 5 * sizes.max(axis=-1) > 6 * sizes.min(axis=-1)


def rank_error(data: AnyCosts) -> tuple[float, int]:
    """The variance of a rank about its algorithm's mean rank, as Conover has it, and its degrees of freedom."""
    if isinstance(data, BlockedCosts):
        return conover_error(data.ranks)
    residuals = data.ranks - data.mean_ranks[data.algorithm]
    df = max(len(residuals) - len(data.algorithms), 1)
    return float((residuals**2).sum()) / df, df


def conover(data: AnyCosts, pairs: Pairs) -> PairTests:
    if isinstance(data, Costs):
        sizes = data.sizes[0]
        chance = np.exp(-log_labellings(sizes[pairs]))
    else:
        b, k, r = data.ranks.shape
        sizes = np.full(k, b * r)
        chance = np.exp(-b * log_labellings(np.array([r, r])))
    means = data.mean_ranks
    variance, df = rank_error(data)
    t = ratio(means[pairs[:, 0]] - means[pairs[:, 1]], np.sqrt(variance * (1 / sizes[pairs]).sum(axis=1)))
    caveats = (NO_VARIANCE,) if np.isinf(t).any() else ()
    return PairTests("Conover test", t, t_pvalues(t, df, chance, "two-sided"), t, caveats=caveats)


def mean_rank_error(blocks: BlockedCosts) -> float:
    """The standard deviation of a mean rank in Nemenyi's test."""
    b, k, _ = blocks.ranks.shape
    return float(np.sqrt(k * (k + 1) / (12 * b)))


def nemenyi(blocks: BlockedCosts, pairs: Pairs) -> PairTests:
    means = blocks.mean_ranks
    k = len(means)
    error = mean_rank_error(blocks)
    q = (means[pairs[:, 0]] - means[pairs[:, 1]]) / error
    smallest = float(studentized_range.survival(np.array((k - 1) / error), k, np.inf))
    return PairTests("Nemenyi test", abs(q), studentized_range.survival(abs(q), k, np.inf), q, smallest=smallest)


def mann_whitney(costs: Costs, pairs: Pairs, alternative: Alternative = "two-sided", exact: bool = True) -> PairTests:
    """The statistic is R's W: in how many pairs of runs the first algorithm's is the larger."""
    k = len(costs.algorithms)
    group = costs.tie_group
    larger, cubes = np.empty((2, k, k))
    # The runs are in the order of their algorithms, so that each one's sum is that of a stretch.
    groups = group[costs.by_cell]
    starts = np.cumsum(costs.sizes[0]) - costs.sizes[0]
    for j, own in enumerate(np.split(groups, starts[1:])):
        counts = np.bincount(own, minlength=group[-1] + 1)
        larger[:, j] = np.add.reduceat((2 * np.cumsum(counts) - counts)[groups], starts) / 2
        cubes[:, j] = np.add.reduceat(np.square(counts, dtype=float)[groups], starts)
    a, b = pairs.T
    n, m = costs.sizes[0][pairs].T.astype(float)
    tied = cubes[a, a] + cubes[b, b] + 3 * (cubes[a, b] + cubes[b, a]) - (n + m)
    u = larger[a, b]
    total = n + m
    variance = n * m / 12 * np.maximum(0, total + 1 - tied / (total * (total - 1)))
    less, greater = normal_tails(u - n * m / 2, variance)
    # On few runs with ties the approximation can fall below what any labelling gives.
    chance = np.exp(-log_labellings(costs.sizes[0][pairs]))
    if exact:
        less, greater = np.maximum(less, chance), np.maximum(greater, chance)
    is_exact = exact & (tied == 0) & (np.maximum(n, m) < EXACT_BELOW)
    for sizes in set(zip(n[is_exact].tolist(), m[is_exact].tolist(), strict=True)):
        rows = is_exact & (n == sizes[0]) & (m == sizes[1])
        at_most = rank_sum_cdf(*sorted(map(int, sizes)))
        less[rows], greater[rows] = at_most[u[rows].astype(int)], at_most[(n * m - u)[rows].astype(int)]
    pvalues = sided(less, greater, alternative)
    smallest = sided(chance, chance, alternative)
    return PairTests("Mann-Whitney test", u, pvalues, u - n * m / 2, method_of(is_exact), smallest)


def brunner_munzel(costs: Costs, pairs: Pairs) -> PairTests:
    """Whether A12 is 1/2, whatever the spreads. The statistic is positive where the first algorithm is the larger."""
    share, parts = placements(costs)
    a, b = pairs.T
    variance = parts[a, b] + parts[b, a]
    sizes = costs.sizes[0]
    t = ratio(0.5 - share[a, b], np.sqrt(variance))
    df = welch_df([parts[a, b], parts[b, a]], [sizes[b] - 1, sizes[a] - 1], otherwise=1)
    # In the tail, where corrections for many tests look, t rejects two to three times too often. The logit does not.
    own = share[a, b].clip(1e-15, 1 - 1e-15)
    by_logit = 2 * special.ndtr(-abs(ratio(special.logit(own) * own * (1 - own), np.sqrt(variance))))
    pvalues = np.maximum(t_pvalues(t, df, 0.0, "two-sided"), by_logit)
    return PairTests("Brunner-Munzel test", t, pvalues, t, "t or logit approximation", df=df)


def placements(costs: Costs) -> tuple[np.ndarray, np.ndarray]:
    """On one instance: A12 of each row's algorithm over each column's, and the part of its variance from the column."""
    sizes = costs.sizes[0]
    group = costs.tie_group
    share, variance = np.empty((2, len(sizes), len(sizes)))
    for j, size in enumerate(sizes):
        counts = np.bincount(group[costs.algorithm == j], minlength=group[-1] + 1)
        ahead = (np.cumsum(counts) - counts / 2)[group]
        share[j] = np.bincount(costs.algorithm, ahead) / (size * sizes)
        squares = np.bincount(costs.algorithm, (ahead / size - share[j][costs.algorithm]) ** 2)
        variance[j] = np.where(squares > 1e-20, squares, 0) / (sizes * np.maximum(sizes - 1, 1))
    return share, variance


def signed_rank(
    blocks: BlockedCosts,
    pairs: Pairs,
    alternative: Alternative = "two-sided",
    exact: bool = True,
    *,
    relative: bool = False,
    lost: np.ndarray | None = None,
) -> PairTests:
    """The statistic is the rank sum of the positive differences. Zero and missing differences are dropped.

    `relative` ones are (a - b) / (|a| + |b|), which units cannot move. Where the shares of runs that are `lost` to the
    means differ, the difference is larger than all others.
    """
    cost = np.ascontiguousarray(blocks.table.T)
    slack = blocks.scale[..., 0].T * blocks.tolerance
    positive, n, less, greater = np.empty((4, len(pairs)))
    for rows in batches(len(pairs), cost.shape[1]):
        a, b = pairs[rows].T
        differences = cost[a] - cost[b]
        noise = np.maximum(slack[a], slack[b])
        if relative:
            size = abs(cost[a]) + abs(cost[b])
            differences, noise = ratio_or(differences, size, 0), ratio_or(noise, size, 0)
        differences[np.isnan(differences)] = 0
        if lost is not None:
            more = (lost[:, a] - lost[:, b]).T
            differences = np.select([more > 0, more < 0], [np.inf, -np.inf], differences)
        order = np.argsort(abs(differences))
        differences = np.take_along_axis(differences, order, 1)
        is_zero = differences == 0
        noise = np.take_along_axis(noise, order, 1)
        is_first = tie_starts(abs(differences), noise) | np.diff(is_zero, prepend=True)
        ranks = np.where(is_zero, 0, midranks(is_first) - is_zero.sum(axis=1, keepdims=True))
        positive[rows] = (ranks * (differences > 0)).sum(axis=1)
        n[rows] = (~is_zero).sum(axis=1)
        total = n[rows] * (n[rows] + 1) / 2
        less[rows], greater[rows] = normal_tails(positive[rows] - total / 2, (ranks**2).sum(axis=1) / 4)
        for i in np.flatnonzero(exact & (n[rows] < EXACT_BELOW)):
            at_most = signed_rank_cdf(tuple((2 * ranks[i, ~is_zero[i]]).astype(int).tolist()))
            doubled = int(2 * positive[rows.start + i])
            less[rows.start + i], greater[rows.start + i] = at_most[doubled], at_most[-1 - doubled]
    pvalues = sided(less, greater, alternative)
    smallest = sided(0.5**n, 0.5**n, alternative)
    method = method_of(exact & (n < EXACT_BELOW))
    name = "signed-rank test of relative differences" if relative else "signed-rank test"
    return PairTests(name, positive, pvalues, positive - n * (n + 1) / 4, method, smallest)


def sign(table: np.ndarray, pairs: Pairs, alternative: Alternative = "two-sided") -> PairTests:
    """Of the wins of each row's algorithm over each column's, which are the statistic. Ties are dropped."""
    a, b = pairs.T
    won, lost = table[a, b], table[b, a]
    n = won + lost
    pvalues = sided(special.bdtr(lost, n, 0.5), special.bdtr(won, n, 0.5), alternative)
    return PairTests("sign test", won, pvalues, lost - won, "exact", sided(0.5**n, 0.5**n, alternative))


def method_of(is_exact: np.ndarray, otherwise: str = _NORMAL) -> str:
    if is_exact.all():
        return "exact"
    return f"exact for {is_exact.sum():,} of the pairs, else {otherwise}" if is_exact.any() else otherwise
