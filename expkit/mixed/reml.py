"""REML and maximum likelihood: the profiled criterion, its exact derivatives, and its optimum by Newton's method.

Most random terms lie within the instance, so their covariance is block diagonal. Each block is turned, by a QR
factorisation of its indicators, into as many rows as it has random levels. The other terms become penalised columns
beside the fixed effects and the response, in the matrix W = [crossed, fixed, response].

The parameters are the ratios of each variance to the residual one. In units of that, the covariance is V = H + crossed
terms, where H = I + nested terms. G[t] = Z Z' is the derivative of V by the ratio of term t, and P = inv(V) less its
projection on the fixed effects.

The MixedLM of statsmodels finds the same optimum, but takes 82 times as long on 10,945 runs and 163 times on 109,359,
and gives no F table. mixedlm takes 5 and 14 times as long (docs/performance.md).
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import combinations_with_replacement

import numpy as np
from scipy import linalg, sparse
from threadpoolctl import ThreadpoolController

from expkit._core import groups
from expkit._core.errors import InputError

# The arithmetic of one step of the optimiser, which takes some seconds at this limit, and the size of its arrays.
_MOST_WORK, _MOST_ENTRIES, _MOST_CROSSED = 1e11, 30_000_000, 2000
# A share of a squared length that only rounding leaves.
_NOISE = 1e-10
_MOST_STEPS, _LONGEST_STEP = 100, 3.0
# The gain, in the criterion, that Newton's method still expects.
_CONVERGED = 1e-13
# Small designs can have a second optimum with some variance at zero, and looking for it costs little.
_FEW_RUNS = 1000

_thread_controller = cache(ThreadpoolController)


@contextmanager
def one_thread() -> Iterator[None]:
    """On matrices this small, more threads take twice as long, or ten times on a busy machine."""
    with _thread_controller().limit(limits=1, user_api="blas"):
        yield


@dataclass
class _Batch:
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


class ReducedBlocks:
    """The data, reduced once to what the likelihood needs."""

    def __init__(
        self,
        terms: Sequence[np.ndarray],
        parts: Sequence[np.ndarray],
        basis: np.ndarray,
        row: np.ndarray,
        weights: np.ndarray,
    ) -> None:
        """All but `basis` have an entry for each cell. `parts` are partitions that could serve as the blocks."""
        self.terms, self.row, self.weights = terms, row, weights
        self.n = float(weights.sum())
        # For each term, the mean number of runs at a level.
        self.level_sizes = np.array([self.n / groups.count_of(term) for term in terms])
        block, self.nested = _best_blocks(terms, parts, basis.shape[1], len(row))
        crossed = [t for t in range(len(terms)) if t not in self.nested]
        ends = np.cumsum([0, *(groups.count_of(terms[t]) for t in crossed)]).tolist()
        self.crossed = {t: slice(start, end) for t, start, end in zip(crossed, ends, ends[1:], strict=False)}
        self.fixed = slice(ends[-1], ends[-1] + basis.shape[1])
        self.batches: list[_Batch] = []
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
        sums = self._z.T @ (means * self.weights)
        fitted = np.zeros(len(sums))
        for batch in self.batches:
            batch.projected[..., -1:] = batch.inverse.mT @ sums[batch.slots].reshape(len(batch.triangle), -1, 1)
            fitted[batch.slots] = (batch.inverse @ batch.projected[..., -1:]).ravel()
        # From the residuals themselves, since instances may differ by a million times as much as runs.
        left = means - self._z @ fitted
        products = self._spread((self._w.T @ (left * self.weights))[None])[0]
        products *= self.outside.diagonal()[:-1] != 0
        self.outside[-1] = self.outside[:, -1] = np.append(products, left**2 @ self.weights + within)

    def as_fixed(self) -> tuple[float, int]:
        """Least squares with all terms fixed: the residual squares and df."""
        vectors = self._outside_root
        explained = vectors.T @ self.outside[:-1, -1]
        rank = vectors.shape[1] + sum(np.count_nonzero(batch.inverse.diagonal(0, 1, 2)) for batch in self.batches)
        squares = float(self.outside[-1, -1] - explained @ explained)
        return squares, int(self.n - rank)

    @cached_property
    def _outside_root(self) -> np.ndarray:
        """Of the pseudo-inverse of `outside` less the response."""
        values, vectors = np.linalg.eigh(self.outside[:-1, :-1] / np.outer(self._lengths, self._lengths))
        return vectors[:, values > _NOISE] / np.sqrt(values[values > _NOISE]) / self._lengths[:, None]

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
            slots = slice(end, end + len(own) * edges[-1])
            self.batches.append(_Batch(columns, slots, triangle, inverse, projected))
            end = slots.stop
        for t, home in homes.items():
            place = np.argsort(np.argsort(home, kind="stable")) - (np.cumsum(counts[t]) - counts[t])[home]
            self.slots[t] = starts[t][home] + place

    def _reduce(self, basis: np.ndarray) -> None:
        self.basis = basis
        weighted = self._z.T.multiply(self.weights).tocsr()
        zz, zw = weighted @ self._z, self._spread(weighted @ self._w)
        outside = self._spread(self._spread(self._w.T.multiply(self.weights).tocsr() @ self._w).T)
        self._lengths = np.sqrt(outside.diagonal())
        depth = np.zeros((basis.shape[1],) * 2)
        for batch in self.batches:
            entries, size = zz[batch.slots].tocoo(), batch.triangle.shape[1]
            batch.triangle.reshape(-1, size)[entries.row, (entries.col - batch.slots.start) % size] = entries.data
            _factorise(batch)
            batch.projected[..., :-1] = batch.inverse.mT @ zw[batch.slots].reshape(len(batch.triangle), size, -1)
            for level, columns in enumerate(batch.columns.values()):
                square = _gram(batch.projected[:, columns, :-1])
                outside -= square
                depth += level * square[self.fixed, self.fixed]
        # Effects between instances are known far less well than those within. Kept apart, neither drowns the other.
        values, self.rotation = np.linalg.eigh(outside[self.fixed, self.fixed])
        inside = self.rotation[:, values < _NOISE]
        self.rotation[:, values < _NOISE] = inside @ np.linalg.eigh(inside.T @ depth @ inside)[1]
        self.basis = basis @ self.rotation
        for batch in self.batches:
            batch.projected[..., self.fixed] = batch.projected[..., self.fixed] @ self.rotation
        outside[:, self.fixed] = outside[:, self.fixed] @ self.rotation
        outside[self.fixed] = self.rotation.T @ outside[self.fixed]
        is_outside = outside.diagonal() > _NOISE * self._lengths**2
        # W'W of what lies outside the span of the nested terms.
        self.outside = np.pad(outside * np.outer(is_outside, is_outside), (0, 1))

    def _spread(self, matrix: np.ndarray | sparse.csr_array) -> np.ndarray:
        """From a column for each distinct row of the fixed effects, to one for each of their basis."""
        crossed, rows = matrix[:, : self.fixed.start], matrix[:, self.fixed.start :]
        return np.hstack([crossed if isinstance(crossed, np.ndarray) else crossed.toarray(), rows @ self.basis])


class Likelihood:
    """At given ratios. `criterion` is minus twice its log, with all other parameters at their best."""

    def __init__(self, blocks: ReducedBlocks, ratios: np.ndarray, reml: bool) -> None:
        self.blocks, self.ratios, self.reml = blocks, ratios, reml
        crossed, fixed = blocks.fixed.start, blocks.fixed
        # W' inv(H) W, as a sum of squares so that nothing cancels.
        self.products = blocks.outside.copy()
        log_determinant = 0.0
        self._whitened = []
        for batch in blocks.batches:
            own = np.concatenate([np.full(each.stop - each.start, ratios[t]) for t, each in batch.columns.items()])
            factor = np.linalg.cholesky(np.eye(len(own)) + (batch.triangle * own) @ batch.triangle.mT)
            inverse = np.linalg.inv(factor)
            self._whitened.append((inverse, inverse @ batch.projected))
            self.products += _gram(self._whitened[-1][1])
            log_determinant += 2 * np.log(factor.diagonal(0, 1, 2)).sum()
        self._scales = np.ones(fixed.stop)
        for t, columns in blocks.crossed.items():
            self._scales[columns] = np.sqrt(ratios[t])
        penalised = self.products[:-1, :-1] * np.outer(self._scales, self._scales)
        self._factor = np.linalg.cholesky(penalised + np.diag(np.arange(fixed.stop) < crossed))
        explained = linalg.solve_triangular(self._factor, self._scales * self.products[:-1, -1], lower=True)
        self.squares = float(self.products[-1, -1] - explained @ explained)
        # P y = inv(H) W `weights`.
        self.weights = np.append(-self._scales * linalg.solve_triangular(self._factor.T, explained), 1)
        self.df = blocks.n - (fixed.stop - crossed) if reml else blocks.n
        self.variance = self.squares / self.df
        log_determinant += 2 * np.log(self._factor.diagonal()[: None if reml else crossed]).sum()
        self.criterion = float(log_determinant + self.df * (1 + np.log(2 * np.pi * max(self.variance, 1e-300))))

    @property
    def estimates(self) -> np.ndarray:
        return -self.weights[self.blocks.fixed]

    @cached_property
    def covariance(self) -> np.ndarray:
        """Of the estimates, in units of the residual variance."""
        root = self._root[self.blocks.fixed]
        return root @ root.T

    @cached_property
    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        """tr(P A P B) and y'P A P B P y / variance, for A and B among the G[t] and lastly V.

        For maximum likelihood the trace has inv(V) in place of P.
        """
        traces, norms, once, twice = self._sandwiches
        root, weights = self._root, self.weights
        own = root if self.reml else root[:, : self.blocks.fixed.start]
        projected, projection = own.T @ once @ own, own @ own.T
        reached = once @ weights @ root
        expected, observed = np.empty((2, len(once) + 1, len(once) + 1))
        for (t, s), matrix in twice.items():
            expected[t, s] = expected[s, t] = (
                norms[t, s] - 2 * (projection * matrix).sum() + (projected[t] * projected[s]).sum()
            )
            observed[t, s] = observed[s, t] = weights @ matrix @ weights - reached[t] @ reached[s]
        expected[-1] = expected[:, -1] = np.append(traces - projected.trace(0, 1, 2), self.df)
        observed[-1] = observed[:, -1] = np.append(once @ weights @ weights, self.squares)
        return expected, observed / self.variance

    def derivatives(self) -> tuple[np.ndarray, np.ndarray]:
        """The gradient and the Hessian of the criterion by the ratios."""
        expected, observed = self.moments
        hessian = (2 * observed - expected)[:-1, :-1] - np.outer(observed[-1, :-1], observed[-1, :-1]) / self.df
        return (expected - observed)[-1, :-1], hessian

    @cached_property
    def slopes(self) -> np.ndarray:
        """The derivatives of `covariance` along the G[t], and lastly V."""
        return np.array([*(self._estimator.T @ self._sandwiches[2] @ self._estimator), self.covariance])

    def underestimate(self, weights: np.ndarray) -> np.ndarray:
        """Kackar and Harville's term: what estimating the ratios, with covariance `weights`, adds to `covariance`."""
        _, _, once, twice = self._sandwiches
        reached, total = self._root.T @ once @ self._estimator, np.zeros(self.covariance.shape)
        for (t, s), matrix in twice.items():
            part = weights[t, s] * (self._estimator.T @ matrix @ self._estimator - reached[t].T @ reached[s])
            total += part if t == s else part + part.T
        return total

    def residual_covariance(self) -> np.ndarray:
        """The part of `covariance` that the residual alone causes."""
        squares = sum(_gram(inverse.mT @ whitened @ self._estimator) for inverse, whitened in self._whitened)
        return self._estimator.T @ self.blocks.outside @ self._estimator + squares

    def effects(self) -> list[np.ndarray]:
        """The predicted effect of each level of each term."""
        blocks = self.blocks
        slots = [np.zeros(0), *((zw @ self.weights).ravel() for _, zw in self._by_level)]
        sums = {t: np.concatenate(slots)[own] for t, own in blocks.slots.items()}
        return [
            ratio * sums[t] if t in sums else -self.weights[blocks.crossed[t]] for t, ratio in enumerate(self.ratios)
        ]

    @cached_property
    def _root(self) -> np.ndarray:
        """P = inv(H) - inv(H) W root root' W' inv(H). Its first columns, those of crossed terms, give inv(V)."""
        inverse = linalg.solve_triangular(self._factor, np.diag(self._scales), lower=True)
        return np.pad(inverse.T, ((0, 1), (0, 0)))

    @cached_property
    def _estimator(self) -> np.ndarray:
        """The estimates are this' W' inv(H) y."""
        return self._root @ self._root[self.blocks.fixed].T

    @cached_property
    def _by_level(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each batch, Z' inv(H) Z and Z' inv(H) W."""
        found = []
        for batch, (inverse, whitened) in zip(self.blocks.batches, self._whitened, strict=True):
            half = inverse @ batch.triangle
            found.append((half.mT @ half, half.mT @ whitened))
        return found

    @cached_property
    def _sandwiches(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, dict[tuple[int, int], np.ndarray]]:
        """With A = inv(H): tr(A G[t]), tr(A G[t] A G[s]), W'A G[t] A W, and W'A G[t] A G[s] A W for each pair."""
        blocks, amount, products = self.blocks, len(self.ratios), self.products
        traces, norms, once = np.zeros(amount), np.zeros((amount, amount)), np.zeros((amount, *products.shape))
        twice: dict[tuple[int, int], np.ndarray] = {}
        for batch, (zz, zw) in zip(blocks.batches, self._by_level, strict=True):
            parts = {t: np.ascontiguousarray(zw[:, columns]) for t, columns in batch.columns.items()}
            for t, columns in batch.columns.items():
                traces[t] += zz.diagonal(0, 1, 2)[:, columns].sum()
                once[t] += _gram(parts[t])
            for t, s in combinations_with_replacement(batch.columns, 2):
                between = zz[:, batch.columns[t], batch.columns[s]]
                norms[t, s] += (between**2).sum()
                twice[t, s] = twice.get((t, s), 0) + _gram(parts[t], between @ parts[s])
        done = list(blocks.nested)
        for s, columns in blocks.crossed.items():
            traces[s], once[s] = products.diagonal()[columns].sum(), _gram(products[columns])
            done.append(s)
            for t in done:
                norms[t, s], twice[t, s] = once[t].diagonal()[columns].sum(), once[t][:, columns] @ products[columns]
        return traces, norms, once, twice


def optimum(blocks: ReducedBlocks, reml: bool) -> tuple[Likelihood, bool]:
    """The best fit, and whether the search converged."""
    best, is_converged = minimise(blocks, _starting_ratios(blocks), reml)
    for t in range(len(blocks.terms)):
        if blocks.n < _FEW_RUNS and best.ratios[t]:
            other = minimise(blocks, best.ratios, reml, without=t)[0]
            if other.criterion < best.criterion - 1e-9:
                best, is_converged = minimise(blocks, other.ratios, reml)
    return best, is_converged


def minimise(
    blocks: ReducedBlocks, ratios: np.ndarray, reml: bool, without: int | None = None
) -> tuple[Likelihood, bool]:
    """Newton's method in log(1 + size * ratio), which is bounded at zero and even for large ratios.

    The term `without` is held at zero. The flag says whether the optimum was reached.
    """
    sizes = blocks.level_sizes
    is_open = np.arange(len(ratios)) != without
    best = Likelihood(blocks, ratios * is_open, reml)
    for _ in range(_MOST_STEPS):
        place, stretch = np.log1p(sizes * best.ratios), best.ratios + 1 / sizes
        gradient, hessian = best.derivatives()
        gradient = gradient * stretch
        hessian = hessian * np.outer(stretch, stretch) + np.diag(gradient)
        is_free = is_open & ((place > 0) | (gradient < 0))
        step = _step(gradient, hessian, is_free)
        while (is_stuck := (place == 0) & (step < 0)).any():
            step = _step(gradient, hessian, is_free := is_free & ~is_stuck)
        if (gain := -gradient @ step) < _CONVERGED:
            return best, True
        step *= min(1, _LONGEST_STEP / abs(step).max())
        # Stop at the first bound, where the next step can set off along it.
        room = np.where(step < 0, place / np.maximum(-step, 1e-300), np.inf)
        for share in min(1, room.min()) * 0.3 ** np.arange(12):
            with suppress(np.linalg.LinAlgError):
                trial = Likelihood(blocks, np.where(share < room, np.expm1(place + share * step) / sizes, 0), reml)
                # So near the optimum, the criterion's rounding hides a gain that the gradient still shows.
                if trial.criterion < best.criterion or gain < 1e-7 or (share == room.min() < 1e-8):
                    break
        else:
            return best, bool(gain < 1e-3)
        best = trial
        if gain < 1e-7 and share == 1:
            return best, True
    return best, False


def _starting_ratios(blocks: ReducedBlocks) -> np.ndarray:
    """From the mean squares of the nested terms, in order."""
    squares, df = blocks.as_fixed()
    ratios = np.ones(len(blocks.terms))
    for t in blocks.nested if df and squares > 0 else ():
        own = np.concatenate([batch.projected[:, batch.columns[t], -1].ravel() for batch in blocks.batches])
        ratios[t] = max(own @ own / max(np.count_nonzero(own), 1) * df / squares - 1, 0.1) / blocks.level_sizes[t]
    return ratios


def _step(gradient: np.ndarray, hessian: np.ndarray, is_free: np.ndarray) -> np.ndarray:
    """Downhill also where the criterion curves the wrong way."""
    values, vectors = np.linalg.eigh(hessian[np.ix_(is_free, is_free)])
    step = np.zeros(len(gradient))
    step[is_free] = -vectors @ (gradient[is_free] @ vectors / np.maximum(abs(values), 1e-8))
    return step


def _gram(left: np.ndarray, right: np.ndarray | None = None) -> np.ndarray:
    """The sum over blocks of left' right."""
    rows = left.reshape(-1, left.shape[-1])
    return rows.T @ (rows if right is None else right.reshape(-1, right.shape[-1]))


def _indicators(columns: Sequence[np.ndarray], length: int, width: int) -> sparse.csr_array:
    entries = np.array(columns, dtype=np.int32).T.ravel()
    starts = np.arange(length + 1) * len(columns)
    return sparse.csr_array((np.ones(len(entries)), entries, starts), shape=(length, width))


def _factorise(batch: _Batch) -> None:
    """Cholesky's method on Z'Z, in place, passing over the levels that depend on earlier ones."""
    matrix = batch.triangle
    for j in range(matrix.shape[1]):
        rest = matrix[:, j, j:] - (matrix[:, None, :j, j] @ matrix[:, :j, j:])[:, 0]
        pivot = np.where(rest[:, :1] > _NOISE * matrix[:, j, j, None], rest[:, :1], np.inf)
        matrix[:, j, :j], matrix[:, j, j:] = 0, rest / np.sqrt(pivot)
    is_kept = matrix.diagonal(0, 1, 2)[:, None] > 0
    batch.inverse[:] = np.linalg.inv(matrix + np.eye(matrix.shape[1]) * ~is_kept) * is_kept


def _best_blocks(
    terms: Sequence[np.ndarray], parts: Sequence[np.ndarray], fixed: int, cells: int
) -> tuple[np.ndarray, list[int]]:
    """The partition that makes for the least work, and the terms within it, coarsest first."""
    if not terms:
        return np.zeros(cells, dtype=int), []
    rows = [groups.members(term) for term in terms]
    levels = list(map(len, rows))
    options = []
    for part in parts:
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
