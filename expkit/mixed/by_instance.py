"""Cluster-robust F tests and paired t tests, from what each instance shows.

They stand in for the model's own tests where its pooled variances would mislead. Levene's and Bartlett's tests tell
that. Those of SciPy take raw samples, and know neither blocks nor cells.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from scipy import sparse, special

from expkit._core import groups
from expkit._stats.cluster_errors import Clusters, ErrorTerm
from expkit._stats.intervals import clear_skewness, lean
from expkit.mixed.design_matrix import ModelFrame
from expkit.mixed.estimation import Estimation
from expkit.mixed.formula import Term, columns_of, label_of

Reason = Literal["holes", "spread", "references", "pooled"]
_UNEVEN_SPREAD, _SPREAD_LEVEL = 1.5, 0.01


@dataclass(frozen=True, eq=False)
class _LeastSquares:
    """Of the cells' means. `root` takes the fixed effects to orthonormal columns."""

    root: np.ndarray
    estimates: np.ndarray
    clusters: Clusters

    def error(self, rows: np.ndarray) -> ErrorTerm | None:
        span = self.root / np.linalg.norm(self.root, axis=0)
        is_estimable = np.linalg.norm(rows - rows @ span @ span.T) <= 1e-6 * np.linalg.norm(rows)
        return self.clusters.error(rows @ self.root) if is_estimable else None


@dataclass(frozen=True, eq=False)
class ByInstance:
    """Arrays have an entry for each cell, and rows of contrasts are over the blocks' basis."""

    estimation: Estimation
    term: Term
    # Whether the formula lacks interactions with the instance that its tests need.
    is_short: bool = False

    @cached_property
    def reasons(self) -> tuple[Reason, ...]:
        """Why the model's own tests do not do."""
        found: dict[Reason, bool | np.bool_] = {
            "holes": self._is_incomplete.any(),
            "spread": any(map(self._spread_differs, self._frame.fixed.factors)),
            "references": self.has_own_references,
            "pooled": self.is_short or (len(self._varying) > 1 and not self.estimation.likelihood.ratios.all()),
        }
        return tuple(reason for reason, holds in found.items() if holds)

    @cached_property
    def has_own_references(self) -> bool:
        """The runs on an instance then correlate negatively, which a variance cannot express."""
        t = self.estimation.terms.index(self.term)
        if not self._varying or self.estimation.likelihood.ratios[t]:
            return False
        for sign in (1, -1):
            ends = np.full(groups.count_of(self._instance), np.inf)
            np.minimum.at(ends, self._instance[self._frame.cell], sign * self._frame.response)
            if np.unique(ends, return_counts=True)[1].max() > len(ends) / 2:
                return True
        return self.estimation.is_too_even(t)

    @property
    def spares_residual(self) -> bool:
        """Whether each term of algorithm factors has its own interaction with the instance, to be tested against."""
        random = [columns_of(term) - columns_of(self.term) for term in self._frame.random]
        parts = [columns_of(term).intersection(self._varying) for term in self._frame.fixed.terms]
        return all(part in random for part in parts)

    @cached_property
    def term_tests(self) -> dict[str, tuple[float, ErrorTerm]]:
        """The F statistic and the error of each term whose test by the model does not stand."""
        terms = {label_of(term): term for term in self._frame.fixed.terms}
        tests = {}
        for name, rows in self.estimation.hypotheses.items():
            is_within = any(each.label in self._varying for each in terms[name])
            if not (self.reasons if is_within else "spread" in self.reasons):
                continue
            fit = self._within if is_within else self._between
            if error := fit.error(rows):
                effects = np.linalg.qr((rows @ fit.root).T)[0].T @ fit.estimates
                tests[name] = float(np.mean(effects**2) / error.mean_square), error
        return tests

    def errors(self, rows: np.ndarray, standard_errors: np.ndarray, df: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For means, and for differences between classes: the model's errors, or if spreads differ each row's own."""
        standard_errors, df = standard_errors.copy(), df.copy()
        for i in np.flatnonzero(~np.isnan(df)) if "spread" in self.reasons else ():
            if error := self._between.error(rows[[i]]):
                standard_errors[i] = np.sqrt(error.mean_square) * np.linalg.norm(rows[i] @ self._between.root)
                df[i] = error.df
        return standard_errors, df

    def lean(self, factor: str, by: str | None, critical: np.ndarray) -> np.ndarray:
        """How many standard errors further each mean's interval reaches into a long tail."""
        own = self._frame.factors[factor]
        if not (skewness := clear_skewness(self._marginal)):
            return np.zeros(len(critical))
        row = own.values + (0 if by is None else own.width * self._frame.factors[by].values)
        return lean(skewness, critical, self._instances_of(row, len(critical)).clip(1))

    def paired(self, factor: str, by: str | None) -> np.ndarray | None:
        """The difference, its standard error and df, and the shared instances, of each pair in each level of `by`.

        All four are missing where the model's own test stands.
        """
        if factor not in self._varying or not self.reasons:
            return None
        own = self._frame.factors[factor]
        panel = np.zeros(len(own.values), dtype=int) if by is None else self._frame.factors[by].values
        found = []
        for each in range(groups.count_of(panel)):
            pairs = self._differences(factor, np.flatnonzero(panel == each))
            if self.reasons == ("holes",):
                a, b = np.triu_indices(own.width, 1)
                has_holes = np.bincount(own.values, self._is_incomplete) > 0
                pairs[:, ~has_holes[a] & ~has_holes[b]] = np.nan
            found.append(pairs)
        return np.hstack(found)

    def interaction_test(self, term: Term) -> tuple[float, float, float] | None:
        """F and Satterthwaite's two df for the term with a level for each cell, if algorithms' runs vary unequally.

        The cells' scatter about the model is set against what each algorithm's own replicates lead one to expect.
        """
        random, variant = self._frame.random, self._variant
        if len(random) != 2 or term == self.term or groups.count_of(random[term]) < len(variant):
            return None
        squares, df = self._pure_error(variant)
        if (df > 0).sum() < 2 or not squares.any():
            return None
        pooled = squares.sum() / df.sum()
        variances = np.where(df > 0, squares / np.maximum(df, 1), pooled)
        is_uneven = variances.max() > _UNEVEN_SPREAD**2 * variances.min()
        if not is_uneven or not _variances_differ(variances[df > 0], df[df > 0]):
            return None
        counts = np.bincount(self._instance)
        if (free := len(variant) - len(counts) - len(self._within.estimates)) < 1:
            return None
        own, width = variances[variant] / self._frame.sizes, counts[self._instance]
        scale = free / (len(variant) - len(counts))
        parts = np.bincount(variant, own * (1 - 1 / width)) * scale
        # The squared norm of the covariance of each instance's centred cells.
        norm = own**2 @ (1 - 2 / width) + ((np.bincount(self._instance, own) / counts) ** 2).sum()
        den_df = parts.sum() ** 2 / (parts**2 / np.where(df > 0, df, df.sum())).sum()
        scatter = (self._within.clusters.residuals**2).sum()
        return float(scatter / parts.sum()), parts.sum() ** 2 / (norm * scale), den_df

    def box_factor(self, term: Term) -> float:
        """Box's factor, by which fewer instances carry the test of an interaction, as runs vary far more on some."""
        if term == self.term:
            return 1.0
        squares, df = self._pure_error(self._instance)
        if (df > 0).sum() < 2 or not squares.any():
            return 1.0
        variances, df = squares[df > 0] / df[df > 0], df[df > 0]
        if not _variances_differ(variances, df):
            return 1.0
        # The square of a variance's estimate is too large by 2 / df of itself.
        return max(1.0, float(np.mean(variances**2 / (1 + 2 / df)) / variances.mean() ** 2))

    @property
    def _frame(self) -> ModelFrame:
        return self.estimation.frame

    @property
    def _instance(self) -> np.ndarray:
        return self._frame.random[self.term]

    @cached_property
    def _values(self) -> np.ndarray:
        """The cells' means."""
        return self.estimation.means + self.estimation.fitted(self.estimation.start)

    @cached_property
    def _marginal(self) -> np.ndarray:
        """The cells' means less the fixed effects."""
        return self._values - self.estimation.fitted(self.estimation.estimates)

    @cached_property
    def _varying(self) -> list[str]:
        """The algorithm factors."""
        return self._frame.varying_within(self.term)

    @cached_property
    def _variant(self) -> np.ndarray:
        """The cell's algorithm, as far as the factors tell."""
        return self._crossed(self._varying)

    @cached_property
    def _is_incomplete(self) -> np.ndarray:
        """Whether the cell's algorithm lacks some instance."""
        return (self._instances_of(self._variant) < groups.count_of(self._instance))[self._variant]

    def _instances_of(self, group: np.ndarray, amount: int = 0) -> np.ndarray:
        """On how many each group of cells was run."""
        met = groups.members(groups.crossed([group, self._instance], len(group)))
        return np.bincount(group[met], minlength=amount)

    def _crossed(self, names: list[str]) -> np.ndarray:
        return groups.crossed([self._frame.factors[name].values for name in names], len(self._instance))

    def _pure_error(self, group: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The squares of the runs about their cells' means, and their df, in each group of cells."""
        frame = self._frame
        deviations = groups.centred(frame.cell, frame.response)
        return np.bincount(group[frame.cell], deviations**2), np.bincount(group, frame.sizes - 1)

    def _spread_differs(self, factor: str) -> bool:
        """By Levene's test of the cells about the fixed effects, and about their instances."""
        marginal, level = self._marginal, self._frame.factors[factor].values
        part = groups.crossed([self._instance, level], len(level))
        instance, level = (each[groups.members(part)] for each in (self._instance, level))
        counts = np.bincount(level)
        is_varying = factor in self._varying
        num_df = len(counts) - 1
        den_df = len(level) - len(counts) - (groups.count_of(instance) - 1 if is_varying else 0)
        for residuals in (marginal, groups.centred(self._instance, marginal)) if min(num_df, den_df) > 0 else ():
            sizes = groups.means(part, abs(residuals))
            typical = np.bincount(level, sizes) / counts
            if typical.max() <= max(_UNEVEN_SPREAD * typical.min(), 1e-9 * abs(marginal).max()):
                continue
            sizes = groups.centred(instance, sizes) if is_varying else sizes - sizes.mean()
            fitted = (np.bincount(level, sizes) / counts)[level]
            limit = special.fdtri(num_df, den_df, 1 - _SPREAD_LEVEL)
            if fitted @ fitted / num_df > limit * ((sizes - fitted) ** 2).sum() / den_df:
                return True
        return False

    @cached_property
    def _within(self) -> _LeastSquares:
        return self._least_squares(self._instance)

    @cached_property
    def _between(self) -> _LeastSquares:
        return self._least_squares(None)

    def _least_squares(self, block: np.ndarray | None) -> _LeastSquares:
        basis, row, values = self.estimation.blocks.basis, self._frame.row, self._values
        products = basis.T * np.bincount(row) @ basis
        least = 1e-10 * products.diagonal().max()
        if block is not None:
            sums = sparse.csr_array((np.bincount(block)[block] ** -0.5, (block, row))) @ basis
            products, values = products - sums.T @ sums, groups.centred(self._instance, values)
        squares, vectors = np.linalg.eigh(products)
        root = vectors[:, squares > least] / np.sqrt(squares[squares > least])
        rows = basis @ root
        estimates = np.bincount(row, values) @ rows
        residuals = values - (rows @ estimates)[row]
        residuals = residuals if block is None else groups.centred(self._instance, residuals)
        return _LeastSquares(root, estimates, Clusters(rows, row, block, self._instance, residuals))

    def _differences(self, factor: str, cells: np.ndarray) -> np.ndarray:
        """Two levels meet where the instance and the other algorithm factors are the same."""
        frame = self._frame
        own = frame.factors[factor]
        others = [
            name
            for name in self._varying
            if not groups.is_within(own.values, theirs := frame.factors[name].values)
            and not groups.is_within(theirs, own.values)
        ]
        # Marginal means weigh evenly the classes that the factor interacts with.
        terms = [{each.label for each in term} for term in frame.fixed.terms]
        classes = [name for name in frame.fixed.factors if name not in self._varying and {name, factor} in terms]
        instance, kind, other, level = (
            each[cells] for each in (self._instance, self._crossed(classes), self._crossed(others), own.values)
        )
        instance = groups.crossed([instance], len(cells))
        place = groups.crossed([instance, other], len(cells))
        table = np.full((groups.count_of(place), own.width), np.nan)
        part = groups.crossed([place, level], len(cells))
        firsts = groups.members(part)
        table[place[firsts], level[firsts]] = groups.means(part, self._values[cells])
        home, kind = instance[groups.members(place)], kind[groups.members(instance)]
        ran = (_means(table, home)[1] > 0).astype(float)
        found = [_t_parts(_means(table[:, [a]] - table[:, a + 1 :], home)[0], kind) for a in range(own.width - 1)]
        pairs, met = np.hstack(found), (ran.T @ ran)[np.triu_indices(own.width, 1)]
        # As in a fractional design, where only the model can tell the factors apart.
        pairs[:, (pairs[3] < 2) & (met >= 2)] = np.nan
        return pairs


def by_instance_of(estimation: Estimation, instance: list[str]) -> ByInstance | None:
    """If the instance is random, all else that is random lies within it, and the fixed effects are factors."""
    frame = estimation.frame
    term = next((term for term in frame.random if columns_of(term) == set(instance)), None)
    if term is None or len(frame.fixed.factors) < len(frame.fixed.predictors):
        return None
    is_nested = all(groups.is_within(levels, frame.random[term]) for levels in frame.random.values())
    return ByInstance(estimation, term) if is_nested else None


def _means(table: np.ndarray, group: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of each column in each group of rows, and how many values each is of."""
    rows = sparse.csr_array((np.ones(len(group)), (group, np.arange(len(group)))))
    counts = rows @ (~np.isnan(table)).astype(float)
    return rows @ np.nan_to_num(table) / np.where(counts > 0, counts, np.nan), counts


def _t_parts(differences: np.ndarray, kind: np.ndarray) -> np.ndarray:
    """For each column: the mean over the classes, its standard error, Welch's df, and the instances."""
    means, counts = _means(differences, kind)
    classes = np.where(counts.any(axis=0), (counts > 0).sum(axis=0), np.nan)
    df = np.where(counts > 1, counts - 1, np.nan)
    parts = _means((differences - means[kind]) ** 2, kind)[0] / df
    variance = np.nansum(parts, axis=0)
    with np.errstate(invalid="ignore"):
        welch = 1 / np.nansum((parts / variance) ** 2 / df, axis=0).clip(1e-300)
    found = np.array([np.nansum(means, axis=0) / classes, np.sqrt(variance) / classes, welch, counts.sum(axis=0)])
    if kind.any() and (is_thin := (counts == 1).any(axis=0)).any():
        found[:, is_thin] = _t_parts(differences[:, is_thin], np.zeros_like(kind))
    return found


def _variances_differ(variances: np.ndarray, df: np.ndarray) -> bool:
    """By Bartlett's test."""
    pooled = np.average(variances, weights=df)
    statistic = df @ np.log(pooled / np.maximum(variances, 1e-12 * pooled))
    return bool(special.chdtrc(len(df) - 1, statistic) <= _SPREAD_LEVEL)
