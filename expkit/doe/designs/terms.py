"""The terms of a polynomial model, its matrix, and whether a design can estimate it."""

from collections.abc import Sequence
from itertools import combinations, combinations_with_replacement

import numpy as np
import pandas as pd

from expkit._core.errors import InputError
from expkit._core.text import count, listing
from expkit.doe.designs.factors import Factors

# The factors that are multiplied, in the factors' order: ("a",), ("a", "b") or ("a", "a"). The intercept is ().
Term = tuple[str, ...]
ORDERS = ("linear", "interactions", "quadratic")
INTERCEPT = "(intercept)"
# A column with less than this share of its length outside the span of the others is aliased.
_ALIASED = 1e-8


def label(term: Term) -> str:
    """`a`, `a:b` or `a^2`."""
    parts = (name + f"^{term.count(name)}" * (term.count(name) > 1) for name in dict.fromkeys(term))
    return ":".join(parts) or INTERCEPT


def terms_of(factors: Factors, model: str | Sequence[str | Term], option: str = "model") -> list[Term]:
    """The terms of one of ORDERS, or of a list of labels or tuples, without the intercept. Labels are never code."""
    names = list(factors)
    if not (model.lower() in ORDERS if isinstance(model, str) else np.iterable(model)):
        raise InputError(f"{option}= is {model!r}. Give {listing(ORDERS)}, or a list of terms such as ['a', 'a:b'].")
    if isinstance(model, str):
        squares = [(name, name) for name in names if not factors[name].levels]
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
    basis, kept, named = np.empty((len(triangle), 0)), [], [*terms, ()]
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
    more = f"; and {len(parts) - 12} more" * (len(parts) > 12)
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
