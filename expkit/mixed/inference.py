"""Tests of a fit: type III F tests with the df of Satterthwaite or of Kenward and Roger, and tests of variances."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Literal, get_args

import numpy as np
import pandas as pd
from scipy import sparse, special
from scipy.sparse import csgraph

from expkit._core import groups
from expkit._core.errors import InputError
from expkit._stats.pvalues import SMALLEST_P
from expkit.mixed.by_instance import ByInstance
from expkit.mixed.estimation import Estimation
from expkit.mixed.reml import Likelihood, ReducedBlocks, minimise, one_thread

DfMethod = Literal["satterthwaite", "kenward-roger"]
DF_METHODS: tuple[DfMethod, ...] = get_args(DfMethod)
_F_COLUMNS = ["statistic", "num_df", "den_df", "pvalue"]
_FTest = tuple[float, float, float, float]


@dataclass(frozen=True)
class Inference:
    """Its rows of contrasts are over the columns of the blocks' basis."""

    method: DfMethod
    estimates: np.ndarray
    covariance: np.ndarray
    # With Kenward and Roger's allowance for the estimated variances.
    adjusted: np.ndarray
    # The derivatives of `covariance` by the variance parameters, and the covariance of those.
    slopes: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, estimation: Estimation, method: DfMethod) -> "Inference":
        if method == "kenward-roger":
            estimation = estimation.refitted(reml=True)
        fit, estimates = estimation.likelihood, estimation.estimates
        expected, observed = fit.moments
        covariance = fit.variance * fit.covariance
        if method == "kenward-roger":
            weights = 2 * _inverse(expected)
            adjusted = covariance + 2 * fit.variance * fit.underestimate(weights)
            return cls(method, estimates, covariance, adjusted, fit.variance * fit.slopes, weights)
        # As in lmerTest, the curvature is the observed one, and a variance at zero counts as known.
        is_free = np.append(fit.ratios > 0, True)
        weights = 2 * _inverse((2 * observed - expected)[np.ix_(is_free, is_free)])
        return cls(method, estimates, covariance, covariance, fit.variance * fit.slopes[is_free], weights)

    def estimate(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The estimate, standard error and degrees of freedom of each row."""
        slopes = (rows @ self.slopes * rows).sum(-1) / (rows @ self.covariance * rows).sum(-1)
        df = 2 / (self.weights @ slopes * slopes).sum(axis=0)
        return rows @ self.estimates, np.sqrt((rows @ self.adjusted * rows).sum(-1)), df

    def f_test(self, rows: np.ndarray) -> _FTest:
        """Of the hypothesis that all rows are zero."""
        q = len(rows)
        values, vectors = np.linalg.eigh(rows @ self.covariance @ rows.T)
        rows = (vectors / np.sqrt(values)).T @ rows
        statistic = _wald(rows @ self.estimates, rows @ self.adjusted @ rows.T)
        if self.method == "kenward-roger":
            scale, df = _kenward_roger(rows @ self.slopes @ rows.T, self.weights)
            return _f_test(scale * statistic, q, df)
        dfs = self.estimate(rows)[2]
        if np.ptp(dfs) <= 1e-6 * dfs.max():
            return _f_test(statistic, q, dfs.mean())
        # The F distribution with the mean of the squared t values; below 2 df they have none.
        return _f_test(statistic, q, 2 if dfs.min() <= 2 else 2 + q / (1 / (dfs - 2)).sum())


def coefficients(estimation: Estimation, by_instance: ByInstance | None, alpha: float) -> pd.DataFrame:
    estimate, error, df = Inference.of(estimation, "satterthwaite").estimate(estimation.to_basis)
    if by_instance:
        error, df = by_instance.errors(estimation.to_basis, error, df)
    estimate[0] += estimation.offset
    margin = special.stdtrit(df, 1 - alpha / 2) * error
    t = estimate / error
    table = pd.DataFrame(
        {"estimate": estimate, "standard_error": error, "df": df, "low": estimate - margin, "high": estimate + margin},
        pd.Index(estimation.frame.fixed.coding.names, name="coefficient"),
    )
    return table.assign(statistic=t, pvalue=np.maximum(2 * special.stdtr(df, -abs(t)), SMALLEST_P))


@one_thread()
def anova(estimation: Estimation, by_instance: ByInstance | None, method: DfMethod) -> pd.DataFrame:
    inference = Inference.of(estimation, method)
    tests: dict[str, _FTest] = {}
    for term, rows in estimation.hypotheses.items():
        if by_instance and term in by_instance.term_tests:
            f, error = by_instance.term_tests[term]
            tests[term] = f, len(rows), error.df, max(error.pvalue(f, len(rows)), SMALLEST_P)
        else:
            tests[term] = inference.f_test(rows)
    return _f_table(tests)


def anova_as_fixed(estimation: Estimation) -> pd.DataFrame:
    """The F table of least squares, with every random term taken as fixed."""
    blocks = estimation.blocks
    squares, df = blocks.as_fixed()
    if not df:
        raise InputError("With the random terms taken as fixed, no degrees of freedom are left for the error.")
    # Fixed effects are random ones of unbounded variance. Crossed terms bear less before rounding sets in.
    ratio = (1e4 if blocks.crossed else 1e8) / blocks.n
    limit = Likelihood(blocks, np.array([ratio * groups.count_of(term) for term in blocks.terms]), reml=True)
    estimates = estimation.start + limit.estimates
    covariance = limit.residual_covariance() * squares / df
    tests = {
        term: _f_test(_wald(rows @ estimates, rows @ covariance @ rows.T), len(rows), df)
        for term, rows in estimation.hypotheses.items()
    }
    return _f_table(tests)


@one_thread()
def variance_tests(estimation: Estimation, by_instance: ByInstance | None, ratio: float) -> pd.DataFrame:
    """Whether each variance is at most `ratio` times the residual one."""
    fit, blocks = estimation.likelihood, estimation.blocks
    exact = _exact_tests(blocks, estimation.means, estimation.within)
    if ratio and (len(estimation.terms) > 1 or not exact):
        raise InputError("The test of a ratio takes a balanced design with one random term.")
    rows = []
    for t, term in enumerate(estimation.terms):
        fewer = by_instance.box_factor(term) if by_instance else 1.0
        if by_instance and (own := by_instance.interaction_test(term)):
            f, num_df, den_df = own
            rows.append(("approximate F", *_f_test(f, num_df / fewer, den_df / fewer)))
        elif t in exact:
            f, num_df, den_df = exact[t]
            test = _f_test(f / (1 + blocks.level_sizes[t] * ratio), num_df / fewer, den_df / fewer)
            rows.append(("exact F" if fewer == 1 else "approximate F", *test))
        else:
            without = minimise(blocks, fit.ratios, fit.reml, without=t)[0] if fit.ratios[t] else fit
            statistic = max(0.0, without.criterion - fit.criterion) / fewer
            # Zero is on the boundary, where half of the estimates end up.
            pvalue = max(special.chdtrc(1, statistic) / 2, SMALLEST_P) if statistic else 1.0
            rows.append(("likelihood ratio", statistic, 1, np.nan, pvalue))
    components = estimation.components
    tests = pd.DataFrame(rows, columns=["test", *_F_COLUMNS]).reindex(range(len(components)))
    return pd.concat([components, tests.set_axis(components.index)], axis=1)


def _f_test(statistic: float, num_df: float, den_df: float) -> _FTest:
    return statistic, num_df, float(den_df), max(special.fdtrc(num_df, den_df, statistic), SMALLEST_P)


def _f_table(tests: Mapping[str, _FTest]) -> pd.DataFrame:
    return pd.DataFrame(list(tests.values()), pd.Index(list(tests), name="term"), _F_COLUMNS)


def _wald(estimates: np.ndarray, covariance: np.ndarray) -> float:
    return float(estimates @ np.linalg.solve(covariance, estimates)) / len(estimates)


def _kenward_roger(slopes: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """The scale of F and its degrees of freedom, from the slopes of contrasts whose covariance is the identity."""
    q, traces = slopes.shape[1], slopes.trace(0, 1, 2)
    a1, a2 = traces @ weights @ traces, np.einsum("ij,iab,jab", weights, slopes, slopes)
    # One error stratum: the test is exact, and the general form 0 / 0 at 2 or 4 df.
    if np.isclose(a1, q * a2, rtol=1e-9):
        return 1.0, float(2 * q / a2)
    b, g = (a1 + 6 * a2) / (2 * q), ((q + 1) * a1 - (q + 4) * a2) / ((q + 2) * a2)
    c1, c2, c3 = np.array([g, q - g, q + 2 - g]) / (3 * q + 2 * (1 - g))
    df = 4 + (q + 2) / (((1 - a2 / q) / (1 - c2 * b)) ** 2 * (1 + c1 * b) / (1 - c3 * b) - 1)
    scale = 1.0 if abs(df - 2) < 0.01 else df * (1 - a2 / q) / (df - 2)
    return (float(scale), float(df)) if scale > 0 and df > 0 else (np.nan, np.nan)


def _inverse(information: np.ndarray) -> np.ndarray:
    """Over the directions that the data determine. The parameters' scales may differ by many powers of ten."""
    scales = np.sqrt(abs(information.diagonal()))
    values, vectors = np.linalg.eigh(information / np.outer(scales, scales))
    vectors = vectors[:, values > 1e-10] / scales[:, None]
    return vectors / values[values > 1e-10] @ vectors.T


def _exact_tests(blocks: ReducedBlocks, means: np.ndarray, within: float) -> dict[int, tuple[float, int, int]]:
    """F and its df for each term whose mean square differs from another, in expectation, by only its own variance.

    That takes balance: each term's levels have equally many runs, and averaging over any two terms, or over a term and
    fitting the fixed effects, can be done in either order. One random vector tells that.
    """
    terms, weights = blocks.terms, blocks.weights
    if any(np.ptp(np.bincount(term, weights)) for term in terms):
        return {}

    def project(t: int, values: np.ndarray) -> np.ndarray:
        """On a term, or with -1 on the fixed effects."""
        if t >= 0:
            return groups.means(terms[t], values, weights)[terms[t]]
        return (blocks.basis @ (np.bincount(blocks.row, values * weights) @ blocks.basis))[blocks.row]

    def is_nothing(values: np.ndarray) -> bool:
        return bool(abs(values).max() < 1e-9)

    probe = np.random.default_rng(0).normal(size=len(weights))
    order = sorted(range(len(terms)), key=lambda t: groups.count_of(terms[t]))
    probed = {t: project(t, probe) for t in (-1, *order)}
    if not all(is_nothing(project(t, probed[s]) - project(s, probed[t])) for t, s in combinations(probed, 2)):
        return {}
    dfs = _dimensions(blocks, order)
    left, probe = means - project(-1, means), probe - probed[-1]
    # By the terms whose variance enters its expectation: the stratum's term, mean square and df.
    strata: dict[frozenset[int], tuple[int | None, float, int]] = {}
    for t in order:
        own, trace = project(t, left), project(t, probe)
        left, probe = left - own, probe - trace
        holders = frozenset(s for s in order if is_nothing(project(s, trace) - trace))
        if dfs[t] and all(is_nothing(project(s, trace)) for s in order if s not in holders):
            strata[holders] = (t, own**2 @ weights / dfs[t], dfs[t])
    if df := int(blocks.n) - blocks.basis.shape[1] - sum(dfs.values()):
        strata[frozenset()] = (None, (left**2 @ weights + within) / df, df)
    tests = {}
    for holders, (term, square, df) in strata.items():
        if term is not None and (below := strata.get(holders - {term})) and below[1] > 0:
            tests[term] = square / below[1], df, below[2]
    return tests


def _dimensions(blocks: ReducedBlocks, order: list[int]) -> dict[int, int]:
    """What each term adds to the rank of the fixed effects and the terms before it, by inclusion and exclusion."""
    found: dict[int, int] = {}
    # The projection on the terms so far, as a signed sum of averages over partitions.
    spanned: dict[bytes, tuple[np.ndarray, int]] = {}
    for t in order:
        own = blocks.terms[t]
        added = [(own, 1), *((_joined(part, own), -sign) for part, sign in spanned.values() if sign)]
        found[t] = round(sum(sign * _rank_beside_fixed(blocks, part) for part, sign in added))
        for part, sign in added:
            key = groups.crossed([part], len(part)).tobytes()
            spanned[key] = (part, sign + spanned.get(key, (part, 0))[1])
    return found


def _joined(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The finest partition that both lie within."""
    size = groups.count_of(a) + groups.count_of(b)
    links = sparse.coo_array((np.ones(len(a)), (a, b + groups.count_of(a))), shape=(size, size))
    return csgraph.connected_components(links, directed=False)[1][a]


def _rank_beside_fixed(blocks: ReducedBlocks, part: np.ndarray) -> float:
    sums = sparse.csr_array((blocks.weights, (part, blocks.row))) @ blocks.basis
    return groups.count_of(part) - float((sums**2).sum(axis=1) @ (1 / np.bincount(part, blocks.weights)))
