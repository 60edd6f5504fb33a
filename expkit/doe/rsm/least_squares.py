"""Least squares with blocks on a transformed response, its error terms, and its prediction intervals.

Block means are subtracted, so blocks cost no columns. The matrix has a row for each design point, and the runs pass
through a QR decomposition in chunks. statsmodels' `OLS` on the centred runs gives the same slopes, but keeps several
copies of a row for each run: on 500,000 runs and 65 terms it takes over 6 s and about 1 GB, against 0.7 s and 32 MB.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import linalg, sparse, special

from expkit._core import groups
from expkit._core.arguments import finite, one_of
from expkit._core.errors import InputError
from expkit._core.text import count, listing, number
from expkit._stats.cluster_errors import Clusters, ErrorTerm
from expkit._stats.intervals import clear_skewness, lean, t_critical, welch_df
from expkit._stats.transforms import from_power, to_power
from expkit.doe.designs.terms import Term, aliased_terms, label, model_matrix, require_estimable, width
from expkit.doe.observations import Observations

ResponseTransformation = Literal["none", "log", "square root", "inverse", "box-cox"]
TRANSFORMATIONS: tuple[ResponseTransformation, ...] = get_args(ResponseTransformation)
_POWERS = {"none": 1.0, "log": 0.0, "square root": 0.5, "inverse": -1.0}
_CHUNK = 4096
_MOST_COLUMNS = 1000
_MOST_ENTRIES = 150_000_000
# The spread is uneven if a test shows it, and the fitted sd at one design point is so many times that at another.
_SPREAD_LEVEL = 0.01
_UNEVEN_SPREAD = 1.5
_LEAST_SPREAD_DF = 10


@dataclass(frozen=True)
class PowerScale:
    """`to_power` of the response plus a shift. It rises with the response, so better stays better."""

    power: float = 1.0
    shift: float = 0.0

    @property
    def logarithmic(self) -> bool:
        """Whether a logarithmic axis suits the response."""
        return self.power <= 0 and not self.shift

    def forward(self, values: ArrayLike, name: str) -> np.ndarray:
        shifted = np.asarray(values, dtype=float) + self.shift
        if self.power == 1:
            return shifted
        if (shifted < 0).any() or (self.power <= 0 and (shifted == 0).any()):
            raise InputError(
                f"This transformation needs values above 0, but {self._shifted(name)} goes down to "
                f"{number(shifted.min())}. Add a constant to the response with shift=."
            )
        with np.errstate(over="ignore"):
            found = to_power(shifted, self.power)
        if abs(found).max() > 1e150:
            raise InputError(f"{self.label(name)} is too large to compute with. Choose a power nearer to 0.")
        return found

    def back(self, values: np.ndarray) -> np.ndarray:
        """A value that no response maps to becomes the nearest end of the response's range."""
        return (values if self.power == 1 else from_power(values, self.power)) - self.shift

    def label(self, name: str) -> str:
        inner = self._shifted(name)
        wrapped = f"({inner})" if self.shift else inner
        named = {1.0: inner, 0.0: f"ln({inner})", 0.5: f"sqrt({inner})", -1.0: f"-1/{wrapped}"}
        return named.get(self.power, f"{'-' if self.power < 0 else ''}{wrapped}^{number(self.power)}")

    def _shifted(self, name: str) -> str:
        return f"{name} {'-' if self.shift < 0 else '+'} {number(abs(self.shift))}" if self.shift else name


def transformation_power(transformation: ResponseTransformation | float | None) -> float | None:
    """None stands for a power that Box-Cox is to choose."""
    if transformation is None:
        return 1.0
    if isinstance(transformation, str):
        return _POWERS.get(one_of("transformation", transformation, TRANSFORMATIONS))
    power = finite("transformation", transformation)
    return power if abs(power) > 1e-6 else 0.0


@dataclass(frozen=True, eq=False)
class ModelColumns:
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

    def only(self, terms: Sequence[Term]) -> "ModelColumns":
        if tuple(terms) == self.terms:
            return self
        places = self.places(terms)
        owners = np.array([terms.index(self.terms[owner]) for owner in self.owners[places]], dtype=int)
        triangle = _square(self.triangle[:, places])
        return ModelColumns(
            self.seen, tuple(terms), self.matrix[:, places], owners, self.block_means[:, places], triangle
        )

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


def columns_of(seen: Observations, terms: Sequence[Term]) -> ModelColumns:
    size, points = width(seen.factors, terms) - 1, len(seen.points)
    if size > _MOST_COLUMNS or size * points > _MOST_ENTRIES:
        raise InputError(
            f"A model of {count(size + 1, 'coefficient')} on {count(points, 'design point')} is too large: the limits "
            f"are {_MOST_COLUMNS:,} coefficients, and {_MOST_ENTRIES:,} for the product. Choose a smaller model=."
        )
    matrix = np.empty((points, size))
    for part in _chunks(points):
        own, owners = model_matrix(seen.factors, seen.points[part], terms)
        matrix[part] = own[:, 1:]
    block_means = sparse.csr_array((1 / seen.block_sizes[seen.blocks], (seen.blocks, seen.cells))) @ matrix
    triangle = np.zeros((size, size))
    for part in _chunks(len(seen.cells)):
        triangle = _square(np.vstack([triangle, matrix[seen.cells[part]] - block_means[seen.blocks[part]]]))
    return ModelColumns(seen, tuple(terms), matrix, owners[1:], block_means, triangle)


@dataclass(frozen=True, eq=False)
class Fit:
    """Sums of squares are those within blocks, and predictions are for the average block."""

    columns: ModelColumns
    scale: PowerScale

    @property
    def seen(self) -> Observations:
        return self.columns.seen

    @property
    def terms(self) -> tuple[Term, ...]:
        return self.columns.terms

    @property
    def name(self) -> str:
        return self.scale.label(self.seen.response)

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
        return groups.means(self.seen.blocks, self.values) - self.columns.block_means @ self.slopes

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

    @property
    def factor_squares(self) -> dict[str, float]:
        """For each factor, the partial sums of squares of the terms that it is in, added up."""
        sizes = list(zip(self.terms, self.partial_squares, strict=True))
        return {name: sum(size for term, size in sizes if name in term) for name in self.seen.factors}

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
        """None where the residual is the error of every term."""
        return self.clusters_for(self.columns, self.root, self.residuals)

    def clusters_for(self, columns: ModelColumns, root: np.ndarray, residuals: np.ndarray) -> Clusters | None:
        """For any model of these runs: the instances, or else single runs if their spread varies."""
        seen = self.seen
        if self.exact or not (seen.instances is not None or self.spread_model):
            return None
        cluster = np.arange(len(residuals)) if seen.instances is None else seen.instances
        return Clusters(columns.matrix @ root, seen.cells, seen.blocks, cluster, residuals)

    @cached_property
    def disagreement(self) -> "Disagreement | None":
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

    def rows_at(self, points: np.ndarray) -> np.ndarray:
        """Of the model matrix, without the intercept."""
        return model_matrix(self.seen.factors, points, self.terms)[0][:, 1:]

    def predictions(self, points: np.ndarray, alpha: float, runs: int | np.ndarray = 1) -> pd.DataFrame:
        """In the response's own units."""
        centres, margins = self.at(points), self.margin(points, alpha, runs)
        ends = {"predicted": centres, "low": centres - margins, "high": centres + margins}
        table = pd.DataFrame({name: self.scale.back(values) for name, values in ends.items()})
        return table.assign(extrapolated=self.extrapolated(points))

    def extrapolated(self, points: np.ndarray) -> np.ndarray:
        """Beyond a factor's values in the runs, or much less certain than any design point, as in an empty corner."""
        design = self.seen.points
        beyond = ((points < design.min(axis=0) - 1e-9) | (points > design.max(axis=0) + 1e-9)).any(axis=1)
        known = self.spread(self.columns.matrix[:: len(design) // 20_000 + 1]).max()
        return beyond | (self.spread(self.rows_at(points)) > 1.5 * known)

    def spread(self, rows: np.ndarray) -> np.ndarray:
        """The variance, in units of σ², that the slopes give to predictions at rows of the model matrix."""
        return (((rows - self.columns.block_means.mean(axis=0)) @ self.root) ** 2).sum(axis=1)

    def margin(self, points: np.ndarray, alpha: float, runs: int | np.ndarray = 1) -> np.ndarray:
        """Half the prediction interval for the mean of new runs; with blocks, each run is in a new one."""
        rows = self.rows_at(points)
        if self.exact:
            return np.full(len(rows), np.nan)
        margin = self._pooled_margin(rows, alpha, runs)
        if (found := self.disagreement) is None:
            return margin
        of_mean = found.variance(rows)
        amount = len(found.clusters.scores)
        between, inside = of_mean, self.variance / runs
        if self.seen.block:
            # A new instance has a surface of its own. Those of the fitted ones vary by their runs' errors too.
            between = of_mean * (1 + amount / runs)
            inside = inside * np.maximum(1 - amount * (1 / len(self.values) + self.spread(rows)), 0)
        df = welch_df([between, inside], [found.df, self.df if self.seen.block else found.df])
        return np.maximum(margin, t_critical(alpha, df) * np.sqrt(between + inside))

    def _pooled_margin(self, rows: np.ndarray, alpha: float, runs: int | np.ndarray) -> np.ndarray:
        """As if all blocks had one surface. Where runs vary more than on average, it is their variance that counts."""
        spread = self.spread(rows)
        sizes = self.seen.block_sizes
        variance = np.full(len(rows), self.variance)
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


@dataclass(frozen=True, eq=False)
class Disagreement:
    """How the fitted surface varies between the instances."""

    fit: Fit
    instances: np.ndarray
    clusters: Clusters

    @cached_property
    def df(self) -> float:
        """The instances, less what the terms fit of their means."""
        if self.fit.seen.block:
            return groups.count_of(self.instances) - 1
        sums = self.clusters.sums(np.ones(len(self.instances)))
        return len(sums) - 1 - float((sums**2).sum(axis=1) @ (1 / np.bincount(self.instances)))

    def variance(self, rows: np.ndarray) -> np.ndarray:
        """Of the predictions at rows of the model matrix."""
        turned = (rows - self.fit.columns.block_means.mean(axis=0)) @ self.fit.root
        return ((np.column_stack([np.ones(len(rows)), turned]) @ self._pulls.T) ** 2).sum(axis=1)

    def lean(self, critical: np.ndarray) -> np.ndarray:
        """Of the mean level's interval. The instances are too few to show their skewness, so the runs' stands in."""
        # Means are less skewed than runs, so that of the exponential distribution is taken as the most.
        skewness = float(np.clip(clear_skewness(self._about_mean), -2, 2))
        return lean(skewness, critical, groups.count_of(self.instances))

    @cached_property
    def _about_mean(self) -> np.ndarray:
        fit = self.fit
        return fit.residuals + (fit.block_levels - fit.block_levels.mean())[fit.seen.blocks]

    @cached_property
    def _pulls(self) -> np.ndarray:
        """A root of the covariance of the mean level and the orthonormal estimates."""
        seen = self.fit.seen
        levels = np.bincount(self.instances, self._about_mean / seen.block_sizes[seen.blocks]) / len(seen.block_sizes)
        pulls = np.column_stack([levels, self.clusters.scores]) * np.sqrt(len(levels) / self.df)
        return np.asarray(np.linalg.qr(pulls, mode="r"))


def unused_factors(fits: Sequence[Fit]) -> list[str]:
    """Those in no term of any of these fits."""
    return [name for name in fits[0].seen.factors if not any(name in term for fit in fits for term in fit.terms)]
