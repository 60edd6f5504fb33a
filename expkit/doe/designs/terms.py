"""The terms of a polynomial model, its matrix, and their aliases: chains, word lengths and resolution."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, combinations_with_replacement
from math import comb
from typing import Literal, get_args

import numpy as np
import pandas as pd

from expkit._core.errors import InputError
from expkit._core.text import count, listing
from expkit.doe.designs.factors import Factors, ranges_of

# The factors that are multiplied, in the factors' order: ("a",), ("a", "b") or ("a", "a"). The intercept is ().
Term = tuple[str, ...]
Order = Literal["linear", "interactions", "quadratic"]
ORDERS: tuple[Order, ...] = get_args(Order)
# One of ORDERS in any letter case, or the terms as labels or tuples.
Model = str | Sequence[str | Term]
INTERCEPT = "(intercept)"
# A column with less than this share of its length outside the span of the others is aliased.
_ALIASED = 1e-8
_MOST_CELLS = 20_000_000
_MOST_EFFECTS = 50_000


def label(term: Term) -> str:
    """`a`, `a:b` or `a^2`."""
    parts = (f"{name}^{term.count(name)}" if term.count(name) > 1 else name for name in dict.fromkeys(term))
    return ":".join(parts) or INTERCEPT


def model_name(model: Model) -> str:
    names = {"linear": "a linear model", "interactions": "a model with interactions", "quadratic": "a quadratic model"}
    return names[model.lower()] if isinstance(model, str) else "the chosen model"


def terms_of(factors: Factors, model: Model, option: str = "model") -> list[Term]:
    """The terms of one of ORDERS, or of a list of labels or tuples, without the intercept. Labels are never code."""
    names = list(factors)
    if not (model.lower() in ORDERS if isinstance(model, str) else np.iterable(model)):
        raise InputError(f"{option}= is {model!r}. Give {listing(ORDERS)}, or a list of terms such as ['a', 'a:b'].")
    if isinstance(model, str):
        squares = [(name, name) for name in ranges_of(factors)]
        orders: list[list[Term]] = [[(name,) for name in names], list(combinations(names, 2)), list(squares)]
        return [term for order in orders[: ORDERS.index(model.lower()) + 1] for term in order]
    terms = list(dict.fromkeys(_term(names, each) for each in model))
    if wrong := [term for term in terms if any(factors[name].levels and term.count(name) > 1 for name in term)]:
        raise InputError(f"A category has no square, so there is no term {listing(map(label, wrong))}.")
    return terms


def require_distinct_labels(factors: Factors) -> None:
    for name in (name for name in factors if ":" in name or "^" in name):
        if any(label(term) == name for term in combinations_with_replacement(factors, 2)):
            raise InputError(f"The factor {name!r} has the name of a product of other factors. Rename it.")


def model_matrix(
    factors: Factors, points: pd.DataFrame | np.ndarray, terms: Sequence[Term]
) -> tuple[np.ndarray, np.ndarray]:
    """The matrix for coded points, the intercept first, and each column's term: its place, or -1 for the intercept.

    A category has sum-to-zero contrasts, in which the first level is -1; with two levels that is the coded column.
    """
    values = points[list(factors)].to_numpy(float) if isinstance(points, pd.DataFrame) else np.atleast_2d(points)
    own = {}
    for (name, factor), column in zip(factors.items(), values.T, strict=True):
        others = len(factor.levels) - 1
        contrasts = np.vstack([-np.ones(others), np.eye(others)]) if others > 1 else None
        own[name] = column[:, None] if contrasts is None else contrasts[np.rint((column + 1) * others / 2).astype(int)]
    blocks = []
    for term in [(), *terms]:
        block = np.ones((len(values), 1))
        for name in term:
            block = (block[:, :, None] * own[name][:, None, :]).reshape(len(values), -1)
        blocks.append(block)
    return np.hstack(blocks), np.repeat(np.arange(-1, len(terms)), [block.shape[1] for block in blocks])


def aliased_terms(matrix: np.ndarray, owners: np.ndarray, terms: Sequence[Term]) -> dict[Term, list[Term]]:
    """Each term that the columns before it explain, with the terms of those columns."""
    # The triangle has the columns' geometry, whatever the number of runs.
    triangle = np.asarray(np.linalg.qr(matrix, mode="r"))
    lengths = np.linalg.norm(triangle, axis=0)
    basis = np.empty((len(triangle), 0))
    kept = []
    named = [*terms, ()]
    found: dict[Term, list[Term]] = {}
    for place, column in enumerate(triangle.T):
        rest = column - basis @ (basis.T @ column)
        rest -= basis @ (basis.T @ rest)
        if (length := np.linalg.norm(rest)) > _ALIASED * lengths[place]:
            basis = np.column_stack([basis, rest / length])
            kept.append(place)
            continue
        weights = np.linalg.lstsq(triangle[:, kept], column)[0] * lengths[kept]
        partners = [named[owner] for owner in owners[kept][abs(weights) > 1e-6 * lengths[place]]]
        term = named[owners[place]]
        found[term] = [each for each in dict.fromkeys([*found.get(term, []), *partners]) if each != term]
    return found


def require_estimable(matrix: np.ndarray, owners: np.ndarray, terms: Sequence[Term], lead: str = "") -> None:
    """`lead` tells of failed runs, which may be the cause."""
    if not (found := aliased_terms(matrix, owners, terms)):
        return
    parts = [
        f"{label(term)} is aliased with {listing(map(label, partners), most=4, quote=False)}"
        if partners
        else f"{label(term)} does not vary enough"
        for term, partners in found.items()
    ]
    more = f"; and {len(parts) - 12} more" if len(parts) > 12 else ""
    raise InputError(
        f"{lead}The design cannot estimate this model: {'; '.join(parts[:12])}{more}. "
        f"The model has {matrix.shape[1]} coefficients for {count(len(matrix), 'run')}. "
        "Drop such terms, or add runs that tell them apart."
    )


def _term(names: list[str], given: str | Term) -> Term:
    if isinstance(given, str):
        # A name may itself hold a colon, so whole labels are tried first.
        short = {label(term): term for size in (2, 1) for term in combinations_with_replacement(names, size)}
        parts = short.get(given.strip()) or [
            name for part in given.split(":") for name in short.get(part.strip(), [part])
        ]
    else:
        parts = list(given)
    if not parts or any(part not in names for part in parts):
        raise InputError(f"There is no term {given!r}. Terms are written a, a:b or a^2, for {listing(names)}.")
    return tuple(sorted(parts, key=names.index))


@dataclass(frozen=True)
class RegularFraction:
    """A regular two-level design: each column is a sign times the product of the base columns in its bit mask."""

    base: list[str]
    masks: dict[str, int]
    signs: dict[str, int]

    def generators(self) -> dict[str, str]:
        return {
            name: ("-" if self.signs[name] < 0 else "")
            + ":".join(each for i, each in enumerate(self.base) if mask >> i & 1)
            for name, mask in self.masks.items()
            if name not in self.base
        }

    def chains(self, order: int) -> dict[Term, list[tuple[float, Term]]]:
        """The first effect of each chain, up to two factors, with the others and their signs."""
        groups = defaultdict(list)
        for term in [(), *effects_up_to(list(self.masks), order)]:
            mask, sign = 0, 1
            for name in term:
                mask, sign = mask ^ self.masks[name], sign * self.signs[name]
            groups[mask].append((sign, term))
        return {
            first: [(sign * other, term) for other, term in rest]
            for (sign, first), *rest in groups.values()
            if len(first) <= 2 and (first or rest)
        }


def effects_up_to(names: Sequence[str], order: int) -> list[Term]:
    """The main effects and the interactions of up to `order` factors."""
    sizes = range(1, min(order, len(names)) + 1)
    if (amount := sum(comb(len(names), size) for size in sizes)) > _MOST_EFFECTS:
        raise InputError(f"Up to order={order} there are {amount:,} effects; the limit is {_MOST_EFFECTS:,}. Lower it.")
    return [term for size in sizes for term in combinations(names, size)]


def width(factors: Factors, terms: Sequence[Term]) -> int:
    """The number of coefficients, with the intercept."""
    own = {name: max(len(factor.levels) - 1, 1) for name, factor in factors.items()}
    return 1 + sum(int(np.prod([own[name] for name in term], dtype=float)) for term in terms)


def bounded_matrix(factors: Factors, points: np.ndarray, terms: Sequence[Term]) -> tuple[np.ndarray, np.ndarray]:
    if (columns := width(factors, terms)) * len(points) > _MOST_CELLS:
        raise InputError(
            f"{columns:,} coefficients on {len(points):,} runs are too many: the limit is {_MOST_CELLS:,} cells. "
            "Take fewer terms."
        )
    return model_matrix(factors, points, terms)


def regular_structure(names: Sequence[str], corners: np.ndarray) -> RegularFraction | None:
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
    return RegularFraction([names[place] for place in base], masks, signs) if repeats.min() == repeats.max() else None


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
    main = (owners >= 0) & (owners < len(factors))
    rank = np.linalg.matrix_rank
    if (whole := rank(matrix)) == matrix.shape[1]:
        return 5
    if whole == main.sum() + rank(matrix[:, ~main]):
        return 4
    return 3 if rank(matrix[:, owners < len(factors)]) == main.sum() + 1 else 2


def column_labels(owners: np.ndarray, terms: Sequence[Term]) -> list[str]:
    """A term of several columns has them numbered."""
    named, sizes = [(), *terms], np.bincount(owners + 1)
    return [
        f"{label(term)}[{i + 1}]" if size > 1 else label(term)
        for term, size in zip(named, sizes, strict=True)
        for i in range(size)
    ]


def chain_text(parts: Sequence[tuple[float, str]]) -> str:
    """`b:c - d:e + 0.33 a:b`."""
    words = []
    for weight, name in parts:
        size = "" if round(abs(weight), 9) == 1 else f"{abs(weight):.2g} "
        words.append(f"{'-' if weight < 0 else '+'} {size}{name}")
    return " ".join(words).removeprefix("+ ")
