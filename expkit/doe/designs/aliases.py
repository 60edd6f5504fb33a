"""What a design confounds, read from its matrix."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from math import comb

import numpy as np

from expkit._core.errors import InputError
from expkit.doe.designs.factors import Factors
from expkit.doe.designs.terms import Term, label, model_matrix, terms_of

MOST_CELLS = 20_000_000
MOST_EFFECTS = 50_000


@dataclass(frozen=True)
class Regular:
    """A regular two-level design: each column is a sign times the product of the base columns in its bit mask."""

    base: list[str]
    masks: dict[str, int]
    signs: dict[str, int]

    def generators(self) -> dict[str, str]:
        return {
            name: "-" * (self.signs[name] < 0) + ":".join(each for i, each in enumerate(self.base) if mask >> i & 1)
            for name, mask in self.masks.items()
            if name not in self.base
        }

    def chains(self, order: int) -> dict[Term, list[tuple[float, Term]]]:
        """The first effect of each chain, up to two factors, with the others and their signs."""
        groups = defaultdict(list)
        for term in [(), *effects(list(self.masks), order)]:
            mask, sign = 0, 1
            for name in term:
                mask, sign = mask ^ self.masks[name], sign * self.signs[name]
            groups[mask].append((sign, term))
        return {
            first: [(sign * other, term) for other, term in rest]
            for (sign, first), *rest in groups.values()
            if len(first) <= 2 and (first or rest)
        }


def effects(names: Sequence[str], order: int) -> list[Term]:
    """The main effects and the interactions of up to `order` factors."""
    sizes = range(1, min(order, len(names)) + 1)
    if (amount := sum(comb(len(names), size) for size in sizes)) > MOST_EFFECTS:
        raise InputError(f"Up to order={order} there are {amount:,} effects; the limit is {MOST_EFFECTS:,}. Lower it.")
    return [term for size in sizes for term in combinations(names, size)]


def width(factors: Factors, terms: Sequence[Term]) -> int:
    """The number of coefficients, with the intercept."""
    own = {name: max(len(factor.levels) - 1, 1) for name, factor in factors.items()}
    return 1 + sum(int(np.prod([own[name] for name in term], dtype=float)) for term in terms)


def bounded_matrix(factors: Factors, points: np.ndarray, terms: Sequence[Term]) -> tuple[np.ndarray, np.ndarray]:
    if (columns := width(factors, terms)) * len(points) > MOST_CELLS:
        raise InputError(
            f"{columns:,} coefficients on {len(points):,} runs are too many: the limit is {MOST_CELLS:,} cells. "
            "Take fewer terms."
        )
    return model_matrix(factors, points, terms)


def regular_structure(names: Sequence[str], corners: np.ndarray) -> Regular | None:
    """Gaussian elimination over GF(2), a column being one long integer. None if the design is not regular."""
    changed = corners != corners[0]
    base: list[int] = []
    pivots: list[tuple[int, int]] = []
    masks, signs = {}, {}
    for place, name in enumerate(names):
        bits, mask = int.from_bytes(np.packbits(changed[:, place]).tobytes()), 0
        for pivot, pivot_mask in pivots:
            if bits ^ pivot < bits:
                bits, mask = bits ^ pivot, mask ^ pivot_mask
        if bits:
            pivots.append((bits, mask | 1 << len(base)))
            mask = 1 << len(base)
            base.append(place)
        if 1 << len(base) > len(corners):
            return None
        masks[name] = mask
        signs[name] = int(corners[0, [place, *(each for i, each in enumerate(base) if mask >> i & 1)]].prod())
    repeats = np.bincount(changed[:, base] @ (1 << np.arange(len(base))), minlength=1 << len(base))
    return Regular([names[place] for place in base], masks, signs) if repeats.min() == repeats.max() else None


def word_lengths(corners: np.ndarray, *, regular: bool) -> list[float]:
    """The words of length 1, 2, ..., by the MacWilliams identity; generalised as in Xu and Wu (2001) if not regular."""
    size = corners.shape[1]
    # From every run of a regular design the others look the same.
    origins = corners[:1] if regular else corners
    distances = np.bincount(np.rint((size - origins @ corners.T) / 2).astype(int).ravel())
    totals = [0] * size
    for distance in np.flatnonzero(distances).tolist():
        before, krawtchouk = 0, 1
        for j in range(size):
            before, krawtchouk = krawtchouk, ((size - 2 * distance) * krawtchouk - (size - j + 1) * before) // (j + 1)
            totals[j] += int(distances[distance]) * krawtchouk
    pairs = len(origins) * len(corners)
    return [total // pairs if regular else total / pairs for total in totals]


def resolution_by_rank(factors: Factors, points: np.ndarray) -> int:
    """5 if interactions can be estimated, 4 if main effects can despite them, 3 if only without them, else 2."""
    matrix, owners = bounded_matrix(factors, points, terms_of(factors, "interactions"))
    main, rank = (owners >= 0) & (owners < len(factors)), np.linalg.matrix_rank
    if (whole := rank(matrix)) == matrix.shape[1]:
        return 5
    if whole == main.sum() + rank(matrix[:, ~main]):
        return 4
    return 3 if rank(matrix[:, owners < len(factors)]) == main.sum() + 1 else 2


def column_labels(owners: np.ndarray, terms: Sequence[Term]) -> list[str]:
    """A term of several columns has them numbered."""
    named, sizes = [(), *terms], np.bincount(owners + 1)
    return [
        label(term) + f"[{i + 1}]" * int(size > 1) for term, size in zip(named, sizes, strict=True) for i in range(size)
    ]


def chain_text(parts: Sequence[tuple[float, str]]) -> str:
    """`b:c - d:e + 0.33 a:b`."""
    words = [
        f"{'-' if weight < 0 else '+'} {f'{abs(weight):.2g} ' * (round(abs(weight), 9) != 1)}{name}"
        for weight, name in parts
    ]
    return " ".join(words).removeprefix("+ ")
