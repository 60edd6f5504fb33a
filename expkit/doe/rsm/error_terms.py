"""What the terms of a surface are tested against: the instances' disagreement, or else the runs' errors."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from expkit._core import groups
from expkit._stats.cluster_errors import Clusters, ErrorTerm
from expkit._stats.intervals import clear_skewness, lean

if TYPE_CHECKING:
    from expkit.doe.rsm.least_squares import Columns, Fit

_MOST_ENTRIES = 20_000_000


def clusters_of(fit: "Fit", columns: "Columns", root: np.ndarray, residuals: np.ndarray) -> Clusters | None:
    """For a model of the same runs as `fit`. None where the residual is the error of every term."""
    seen = fit.seen
    if fit.exact or not (seen.instances is not None or fit.spread_model):
        return None
    cluster = np.arange(len(residuals)) if seen.instances is None else seen.instances
    return Clusters(columns.matrix @ root, seen.cells, seen.blocks, cluster, residuals)


@dataclass(frozen=True, eq=False)
class Disagreement:
    """How the fitted surface varies between the instances."""

    fit: "Fit"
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


def lack_of_fit_error(fit: "Fit", num_df: int) -> ErrorTerm | None:
    """How the instances disagree on where the model misses the design points. None unless they are blocks."""
    seen = fit.seen
    if seen.instances is None or not seen.block or groups.count_of(seen.instances) * len(seen.points) > _MOST_ENTRIES:
        return None
    sizes = np.bincount(seen.cells)
    rest = fit.residuals - (np.bincount(seen.cells, fit.residuals) / sizes)[seen.cells]
    scores = sparse.csr_array((rest / np.sqrt(sizes)[seen.cells], (seen.instances, seen.cells))).toarray()
    model = np.linalg.qr(np.column_stack([np.ones(len(sizes)), fit.columns.matrix]) * np.sqrt(sizes)[:, None])[0]
    # Few instances may have run a point, and each has had its part in that point's mean.
    met = sparse.csr_array((np.ones(len(rest)), (seen.instances, seen.cells))).toarray() / sizes
    if met.max() > 1 - 1e-9:
        return None
    scores /= np.sqrt(1 - met)
    scores -= scores @ model @ model.T
    return None if (scores**2).sum() <= fit.rounding else ErrorTerm.of(scores, num_df, len(scores) - 1)


def contrast_error(instances: np.ndarray, contrast: np.ndarray, residuals: np.ndarray) -> ErrorTerm | None:
    """Of one more column, which is orthogonal to the model's and to the blocks."""
    column = (contrast / np.linalg.norm(contrast))[:, None]
    return Clusters(column, np.arange(len(column)), None, instances, residuals).error(np.ones((1, 1)))
