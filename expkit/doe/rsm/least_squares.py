"""Least squares with blocks. Block means are subtracted, so blocks cost no columns, and nothing is N by N."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg, sparse, special

from expkit._core.errors import InputError
from expkit._core.text import count, listing
from expkit._stats.cluster_errors import Clusters, ErrorTerm
from expkit._stats.intervals import t_critical, welch_df
from expkit.doe.designs import aliases
from expkit.doe.designs.terms import Term, aliased_terms, label, model_matrix, require_estimable
from expkit.doe.observations import Observations
from expkit.doe.rsm.error_terms import Disagreement, clusters_of
from expkit.doe.rsm.scales import Scale

_CHUNK = 4096
_MOST_COLUMNS = 1000
_MOST_ENTRIES = 150_000_000
# The spread is uneven if a test shows it, and the fitted sd at one design point is so many times that at another.
_SPREAD_LEVEL, _UNEVEN_SPREAD, _LEAST_SPREAD_DF = 0.01, 1.5, 10


@dataclass(frozen=True, eq=False)
class Columns:
    """A model's columns without the intercept, whatever the response."""

    seen: Observations
    terms: tuple[Term, ...]
    matrix: np.ndarray  # A row for each design point.
    owners: np.ndarray
    block_means: np.ndarray
    # R of the QR decomposition of the runs' rows, each less its block's mean.
    triangle: np.ndarray

    def rows(self, runs: slice | np.ndarray) -> np.ndarray:
        return self.matrix[self.seen.cells[runs]] - self.block_means[self.seen.blocks[runs]]

    def places(self, terms: Sequence[Term]) -> np.ndarray:
        return np.array([i for term in terms for i in np.flatnonzero(self.owners == self.terms.index(term))], dtype=int)

    def only(self, terms: Sequence[Term]) -> "Columns":
        if tuple(terms) == self.terms:
            return self
        places = self.places(terms)
        owners = np.array([terms.index(self.terms[owner]) for owner in self.owners[places]], dtype=int)
        triangle = _square(self.triangle[:, places])
        return Columns(self.seen, tuple(terms), self.matrix[:, places], owners, self.block_means[:, places], triangle)

    def aliased(self, terms: Sequence[Term]) -> list[Term]:
        """Those of `terms` that the blocks and the terms before them explain."""
        places = self.places(terms)
        # The first row restores the columns' lengths, against which a remainder is judged.
        top = np.sqrt(len(self.seen.cells)) * np.append(1, np.sqrt((self.block_means[:, places] ** 2).mean(axis=0)))
        geometry = np.vstack([top, np.column_stack([np.zeros(len(self.triangle)), self.triangle[:, places]])])
        return list(aliased_terms(geometry, np.append(-1, self.owners[places]), self.terms))

    def require_estimable(self) -> None:
        if not (lost := self.aliased(self.terms)):
            return
        rows = self.matrix[self.seen.cells] if len(self.seen.cells) <= 100_000 else self.matrix
        matrix = np.column_stack([np.ones(len(rows)), rows])
        require_estimable(matrix, np.append(-1, self.owners), self.terms, self.seen.lead)
        raise InputError(
            f"The design cannot estimate this model: the blocks ({listing(self.seen.block)}) are aliased with "
            f"{listing(map(label, lost), quote=False)}. Drop such terms, or pass block=False."
        )


def columns_of(seen: Observations, terms: Sequence[Term]) -> Columns:
    width, points = aliases.width(seen.factors, terms) - 1, len(seen.points)
    if width > _MOST_COLUMNS or width * points > _MOST_ENTRIES:
        raise InputError(
            f"A model of {count(width + 1, 'coefficient')} on {count(points, 'design point')} is too large: the limits "
            f"are {_MOST_COLUMNS:,} coefficients, and {_MOST_ENTRIES:,} for the product. Choose a smaller model=."
        )
    matrix = np.empty((points, width))
    for part in _chunks(points):
        own, owners = model_matrix(seen.factors, seen.points[part], terms)
        matrix[part] = own[:, 1:]
    block_means = sparse.csr_array((1 / seen.block_sizes[seen.blocks], (seen.blocks, seen.cells))) @ matrix
    triangle = np.zeros((width, width))
    for part in _chunks(len(seen.cells)):
        triangle = _square(np.vstack([triangle, matrix[seen.cells[part]] - block_means[seen.blocks[part]]]))
    return Columns(seen, tuple(terms), matrix, owners[1:], block_means, triangle)


@dataclass(frozen=True, eq=False)
class Fit:
    """Sums of squares are those within blocks, and predictions are for the average block."""

    columns: Columns
    scale: Scale

    @property
    def seen(self) -> Observations:
        return self.columns.seen

    @property
    def terms(self) -> tuple[Term, ...]:
        return self.columns.terms

    @property
    def name(self) -> str:
        return self.scale.label(self.seen.response)

    @property
    def sign(self) -> int:
        """Times this, smaller is better."""
        return -1 if self.seen.maximize else 1

    @cached_property
    def values(self) -> np.ndarray:
        return self.scale.forward(self.seen.values, self.seen.response)

    @cached_property
    def root(self) -> np.ndarray:
        """The slopes' covariance is σ² root root'."""
        triangle = self.columns.triangle
        return linalg.solve_triangular(triangle, np.eye(len(triangle))) if len(triangle) else triangle

    def regress(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The slopes and the residuals of any response."""
        seen, matrix = self.seen, self.columns.matrix
        slopes, residuals = np.zeros(matrix.shape[1]), seen.within(values)
        # The second round wins back the digits that the seminormal equations lose (Björck 1987).
        for _ in range(2):
            step = self.root @ (self.root.T @ (np.bincount(seen.cells, residuals) @ matrix))
            slopes, residuals = slopes + step, seen.within(residuals - (matrix @ step)[seen.cells])
        return slopes, residuals

    @cached_property
    def _solution(self) -> tuple[np.ndarray, np.ndarray]:
        return self.regress(self.values)

    @property
    def slopes(self) -> np.ndarray:
        return np.zeros(len(self.root)) if self.total <= self.rounding else self._solution[0]

    @property
    def residuals(self) -> np.ndarray:
        return self._solution[1]

    @cached_property
    def block_levels(self) -> np.ndarray:
        means = np.bincount(self.seen.blocks, self.values) / self.seen.block_sizes
        return means - self.columns.block_means @ self.slopes

    @cached_property
    def coefficients(self) -> np.ndarray:
        return np.append(self.block_levels.mean(), self.slopes)

    @property
    def df(self) -> int:
        return len(self.values) - len(self.seen.block_sizes) - len(self.root)

    @cached_property
    def rss(self) -> float:
        return float(self.residuals @ self.residuals)

    @cached_property
    def total(self) -> float:
        return float((self.seen.within(self.values) ** 2).sum())

    @cached_property
    def rounding(self) -> float:
        """A sum of squares up to this is rounding error."""
        return 1e-22 * self.total + 1e-28 * float(self.values @ self.values)

    @property
    def exact(self) -> bool:
        return self.df == 0 or self.rss <= self.rounding

    @property
    def variance(self) -> float:
        return np.nan if self.exact else self.rss / self.df

    @cached_property
    def leverage(self) -> np.ndarray:
        parts = [((self.columns.rows(part) @ self.root) ** 2).sum(axis=1) for part in _chunks(len(self.values))]
        found = np.concatenate(parts) + 1 / self.seen.block_sizes[self.seen.blocks]
        return np.where(found > 1 - 1e-9, 1, found)

    @cached_property
    def partial_squares(self) -> np.ndarray:
        """For each term, the rise of the residual sum of squares if it alone is dropped."""
        owned = (self.columns.owners == place for place in range(len(self.terms)))
        return np.array([partial_square(self.slopes[own], self.root[own]) for own in owned])

    @cached_property
    def spread_model(self) -> tuple[float, np.ndarray] | None:
        """The level and the slopes of the runs' standard deviation, where Glejser's test shows that it varies."""
        if self.seen.is_pooled or self.exact or self.df < _LEAST_SPREAD_DF or not self.terms:
            return None
        # Among many runs leverage is small, and costly to find.
        free = 1 - self.leverage if len(self.values) < 100 * len(self.root) else np.ones(len(self.values))
        sizes = abs(self.residuals) * np.sqrt(np.pi / 2 / np.where(free > 0, free, np.inf))
        sizes[free == 0] = sizes[free > 0].mean()
        slopes, rest = self.regress(sizes)
        explained = float(((self.columns.triangle @ slopes) ** 2).sum())
        level = float(sizes.mean() - self.columns.block_means.mean(axis=0) @ slopes)
        fitted = level + self.columns.matrix @ slopes
        limit = special.fdtri(len(slopes), self.df, 1 - _SPREAD_LEVEL) * (rest @ rest) / self.df
        is_uneven = explained / len(slopes) > limit and fitted.max() > _UNEVEN_SPREAD * fitted.min()
        return (level, slopes) if is_uneven else None

    @cached_property
    def clusters(self) -> Clusters | None:
        return clusters_of(self, self.columns, self.root, self.residuals)

    @cached_property
    def disagreement(self) -> Disagreement | None:
        if self.seen.instances is None or self.clusters is None:
            return None
        found = Disagreement(self, self.seen.instances, self.clusters)
        return found if found.df > 0.5 else None

    def error(self, places: np.ndarray) -> ErrorTerm:
        """What the slopes at these places are tested against."""
        return self.error_along(self.root[places])

    def error_along(self, contrasts: np.ndarray) -> ErrorTerm:
        """The contrasts are over the orthonormal columns."""
        return (self.clusters and self.clusters.error(contrasts)) or ErrorTerm(self.variance, self.df)

    def at(self, points: np.ndarray) -> np.ndarray:
        return model_matrix(self.seen.factors, points, self.terms)[0] @ self.coefficients

    def spread(self, rows: np.ndarray) -> np.ndarray:
        """The variance, in units of σ², that the slopes give to predictions at rows of the model matrix."""
        return (((rows - self.columns.block_means.mean(axis=0)) @ self.root) ** 2).sum(axis=1)

    def margin(self, points: np.ndarray, alpha: float, runs: int | np.ndarray = 1) -> np.ndarray:
        """Half the prediction interval for the mean of new runs; with blocks, each run is in a new one."""
        rows = model_matrix(self.seen.factors, points, self.terms)[0][:, 1:]
        if self.exact:
            return np.full(len(rows), np.nan)
        margin = self._pooled_margin(rows, alpha, runs)
        if (found := self.disagreement) is None:
            return margin
        of_mean, amount = found.variance(rows), len(found.clusters.scores)
        between, inside = of_mean, self.variance / runs
        if self.seen.block:
            # A new instance has a surface of its own. Those of the fitted ones vary by their runs' errors too.
            between = of_mean * (1 + amount / runs)
            inside = inside * np.maximum(1 - amount * (1 / len(self.values) + self.spread(rows)), 0)
        df = welch_df([between, inside], [found.df, self.df if self.seen.block else found.df])
        return np.maximum(margin, t_critical(alpha, df) * np.sqrt(between + inside))

    def _pooled_margin(self, rows: np.ndarray, alpha: float, runs: int | np.ndarray) -> np.ndarray:
        """As if all blocks had one surface. Where runs vary more than on average, it is their variance that counts."""
        spread, sizes, variance = self.spread(rows), self.seen.block_sizes, np.full(len(rows), self.variance)
        if self.spread_model:
            variance = np.maximum(variance, (self.spread_model[0] + rows @ self.spread_model[1]).clip(0) ** 2)
        plain = variance * (1 / runs + (1 / sizes).mean() / len(sizes) + spread)
        margin = t_critical(alpha, self.df) * np.sqrt(plain)
        if len(sizes) == 1:
            return margin
        between = self.block_levels.var(ddof=1) * (1 / runs + 1 / len(sizes))
        inside = variance * ((1 - (1 / sizes).mean()) / runs + spread)
        df = welch_df([between, inside], [len(sizes) - 1, self.df])
        return np.maximum(margin, t_critical(alpha, df) * np.sqrt(between + inside))


def partial_square(slopes: np.ndarray, root: np.ndarray) -> float:
    return float(slopes @ np.linalg.solve(root @ root.T, slopes))


def _chunks(length: int) -> Iterator[slice]:
    return (slice(start, start + _CHUNK) for start in range(0, length, _CHUNK))


def _square(matrix: np.ndarray) -> np.ndarray:
    return np.asarray(np.linalg.qr(matrix, mode="r")) if matrix.shape[1] else np.zeros((0, 0))
