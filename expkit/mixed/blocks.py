"""The data, reduced once to what the likelihood needs.

Most random terms lie within the instance, so their covariance is block diagonal. Each block is turned, by a QR
factorisation of its indicators, into as many rows as it has random levels. The other terms become penalised columns
beside the fixed effects and the response, in the matrix W = [crossed, fixed, response].
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from expkit._core import groups
from expkit._core.errors import InputError

# The arithmetic of one step of the optimiser, which takes some seconds at this limit, and the size of its arrays.
_MOST_WORK, _MOST_ENTRIES, _MOST_CROSSED = 1e11, 30_000_000, 2000
# A share of a squared length that only rounding leaves.
NOISE = 1e-10


@dataclass
class Batch:
    """Blocks of about one size, padded to the same shape."""

    # Where each nested term's levels stand.
    columns: dict[int, slice]
    # Its place among the padded levels of all batches.
    slots: slice
    # The upper triangular R of the indicators Z = QR, with a row of zeros for each dependent level; and its inverse.
    triangle: np.ndarray
    inverse: np.ndarray
    # Q'W.
    projected: np.ndarray


class Blocks:
    def __init__(
        self,
        terms: Sequence[np.ndarray],
        parts: Sequence[np.ndarray],
        basis: np.ndarray,
        row: np.ndarray,
        weights: np.ndarray,
    ) -> None:
        """All but `basis` have an entry for each cell. `parts` are partitions that could serve as the blocks."""
        self.terms, self.weights, self.row, self.n = terms, weights, row, float(weights.sum())
        block, self.nested = _best_blocks(terms, parts, basis.shape[1], len(row))
        crossed = [t for t in range(len(terms)) if t not in self.nested]
        ends = np.cumsum([0, *(groups.count_of(terms[t]) for t in crossed)]).tolist()
        self.crossed = {t: slice(start, end) for t, start, end in zip(crossed, ends, ends[1:], strict=False)}
        self.fixed = slice(ends[-1], ends[-1] + basis.shape[1])
        self.batches: list[Batch] = []
        # For each nested term, the slot of each level.
        self.slots: dict[int, np.ndarray] = {}
        self._lay_out(block)
        total = self.batches[-1].slots.stop if self.batches else 0
        self._z = _indicators([self.slots[t][terms[t]] for t in self.nested], len(row), total)
        # W less the response is these indicators times `_spread`.
        chosen = [terms[t] + self.crossed[t].start for t in crossed]
        self._w = _indicators([*chosen, row + ends[-1]], len(row), ends[-1] + len(basis))
        self._reduce(basis)

    def respond(self, means: np.ndarray, within: float) -> None:
        """Make the last column that of these cell means, with the sum of squares within the cells."""
        sums, fitted = self._z.T @ (means * self.weights), np.zeros(self._z.shape[1])
        for batch in self.batches:
            batch.projected[..., -1:] = batch.inverse.mT @ sums[batch.slots].reshape(len(batch.triangle), -1, 1)
            fitted[batch.slots] = (batch.inverse @ batch.projected[..., -1:]).ravel()
        # From the residuals themselves, since instances may differ by a million times as much as runs.
        left = means - self._z @ fitted
        products = self._spread((self._w.T @ (left * self.weights))[None])[0] * self.outside.diagonal()[:-1].astype(
            bool
        )
        self.outside[-1] = self.outside[:, -1] = np.append(products, left**2 @ self.weights + within)

    def as_fixed(self) -> tuple[np.ndarray, float, int]:
        """Least squares with all terms fixed: some coefficients of the fixed effects, the residual squares and df."""
        vectors = self._outside_root
        explained = vectors.T @ self.outside[:-1, -1]
        rank = vectors.shape[1] + sum(np.count_nonzero(batch.inverse.diagonal(0, 1, 2)) for batch in self.batches)
        squares = float(self.outside[-1, -1] - explained @ explained)
        return (vectors @ explained)[self.fixed], squares, int(self.n - rank)

    @cached_property
    def _outside_root(self) -> np.ndarray:
        """Of the pseudo-inverse of `outside` less the response."""
        matrix, lengths = self.outside[:-1, :-1], self._lengths
        values, vectors = np.linalg.eigh(matrix / np.outer(lengths, lengths))
        return vectors[:, values > NOISE] / np.sqrt(values[values > NOISE]) / lengths[:, None]

    def _lay_out(self, block: np.ndarray) -> None:
        homes = {t: block[groups.members(self.terms[t])] for t in self.nested}
        if not homes:
            return
        counts = {t: np.bincount(home) for t, home in homes.items()}
        sizes = np.ceil(np.log(np.sum(list(counts.values()), axis=0)) / np.log(1.5))
        starts, end = {t: np.zeros(len(sizes), dtype=int) for t in homes}, 0
        for size in np.unique(sizes):
            own = np.flatnonzero(sizes == size)
            edges = np.cumsum([0, *(counts[t][own].max() for t in homes)]).tolist()
            columns = {t: slice(*edges[i : i + 2]) for i, t in enumerate(homes)}
            for t in homes:
                starts[t][own] = end + edges[-1] * np.arange(len(own)) + columns[t].start
            triangle, inverse = np.zeros((2, len(own), edges[-1], edges[-1]))
            projected = np.zeros((len(own), edges[-1], self.fixed.stop + 1))
            self.batches.append(
                Batch(columns, slice(end, end := end + len(own) * edges[-1]), triangle, inverse, projected)
            )
        for t, home in homes.items():
            place = np.argsort(np.argsort(home, kind="stable")) - (np.cumsum(counts[t]) - counts[t])[home]
            self.slots[t] = starts[t][home] + place

    def _reduce(self, basis: np.ndarray) -> None:
        self.basis, weighted = basis, self._z.T.multiply(self.weights).tocsr()
        zz, zw = weighted @ self._z, self._spread(weighted @ self._w)
        whole = self._spread(self._spread(self._w.T.multiply(self.weights).tocsr() @ self._w).T)
        self._lengths, outside = np.sqrt(whole.diagonal()), whole.copy()
        depth = np.zeros((basis.shape[1],) * 2)
        for batch in self.batches:
            entries, size = zz[batch.slots].tocoo(), batch.triangle.shape[1]
            batch.triangle.reshape(-1, size)[entries.row, (entries.col - batch.slots.start) % size] = entries.data
            _factorise(batch)
            batch.projected[..., :-1] = batch.inverse.mT @ zw[batch.slots].reshape(len(batch.triangle), size, -1)
            for level, columns in enumerate(batch.columns.values()):
                square = gram(batch.projected[:, columns, :-1])
                outside, depth = outside - square, depth + level * square[self.fixed, self.fixed]
        # Effects between instances are known far less well than those within. Kept apart, neither drowns the other.
        values, self.rotation = np.linalg.eigh(outside[self.fixed, self.fixed])
        inside = self.rotation[:, values < NOISE]
        self.rotation[:, values < NOISE] = inside @ np.linalg.eigh(inside.T @ depth @ inside)[1]
        self.basis = basis @ self.rotation
        for batch in self.batches:
            batch.projected[..., self.fixed] = batch.projected[..., self.fixed] @ self.rotation
        outside[:, self.fixed] = outside[:, self.fixed] @ self.rotation
        outside[self.fixed] = self.rotation.T @ outside[self.fixed]
        is_outside = outside.diagonal() > NOISE * self._lengths**2
        # W'W of what lies outside the span of the nested terms.
        self.outside = np.pad(outside * np.outer(is_outside, is_outside), (0, 1))

    def _spread(self, matrix: np.ndarray | sparse.csr_array) -> np.ndarray:
        """From a column for each distinct row of the fixed effects, to one for each of their basis."""
        crossed, rows = matrix[:, : self.fixed.start], matrix[:, self.fixed.start :]
        return np.hstack([crossed if isinstance(crossed, np.ndarray) else crossed.toarray(), rows @ self.basis])


def gram(left: np.ndarray, right: np.ndarray | None = None) -> np.ndarray:
    """The sum over blocks of left' right."""
    rows = left.reshape(-1, left.shape[-1])
    return rows.T @ (rows if right is None else right.reshape(-1, right.shape[-1]))


def _indicators(columns: Sequence[np.ndarray], length: int, width: int) -> sparse.csr_array:
    entries = np.array(columns, dtype=np.int32).T.ravel()
    return sparse.csr_array(
        (np.ones(len(entries)), entries, np.arange(length + 1) * len(columns)), shape=(length, width)
    )


def _factorise(batch: Batch) -> None:
    """Cholesky's method on Z'Z, in place, passing over the levels that depend on earlier ones."""
    matrix = batch.triangle
    for j in range(matrix.shape[1]):
        rest = matrix[:, j, j:] - (matrix[:, None, :j, j] @ matrix[:, :j, j:])[:, 0]
        pivot = np.where(rest[:, :1] > NOISE * matrix[:, j, j, None], rest[:, :1], np.inf)
        matrix[:, j, :j], matrix[:, j, j:] = 0, rest / np.sqrt(pivot)
    is_kept = matrix.diagonal(0, 1, 2)[:, None] > 0
    batch.inverse[:] = np.linalg.inv(matrix + np.eye(matrix.shape[1]) * ~is_kept) * is_kept


def _best_blocks(
    terms: Sequence[np.ndarray], parts: Sequence[np.ndarray], fixed: int, cells: int
) -> tuple[np.ndarray, list[int]]:
    """The partition that makes for the least work, and the terms within it, coarsest first."""
    levels, rows = [groups.count_of(term) for term in terms], [groups.members(term) for term in terms]
    options = [(0.0, 0.0, np.zeros(cells, dtype=int), list[int]())][: not terms]
    for part in parts if terms else ():
        nested = [t for t, term in enumerate(terms) if (part[rows[t]][term] == part).all()]
        sizes = np.sum([np.bincount(part[rows[t]]) for t in nested], axis=0, dtype=float)
        width = fixed + 1.0 + sum(levels) - sizes.sum()
        work = (sizes**2 * (sizes + width)).sum() + (sizes.sum() + width) * width**2 * len(terms)
        entries = (sizes * (sizes + width)).sum() + (width * len(terms)) ** 2 / 4
        options.append((work, entries, part, sorted(nested, key=levels.__getitem__)))
    work, entries, part, nested = min(options, key=lambda option: option[0])
    crossed = sum(levels) - sum(levels[t] for t in nested)
    if work > _MOST_WORK or entries > _MOST_ENTRIES or crossed > _MOST_CROSSED:
        raise InputError(
            f"The model is too large: {fixed:,} fixed effects, and random terms with {sum(levels):,} levels, "
            "too many of which cross each other or share an instance. Leave out a term, or choose fewer factors."
        )
    return part, nested
