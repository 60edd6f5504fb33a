"""The fixed effects: their columns on the distinct rows, what is aliased, and the contrasts that tests need."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import product

import numpy as np
from scipy import linalg

from expkit._core import groups
from expkit._core.errors import InputError
from expkit.mixed.formula import Term, Variable, label_of

MOST_COLUMNS, MOST_ENTRIES = 2000, 50_000_000
# As in lme4: a column with less than this share of its length outside those before it is aliased.
_ALIASED = 1e-7


@dataclass(frozen=True)
class Predictor:
    """A factor's level numbers, or a covariate's values."""

    values: np.ndarray
    levels: list[str] | None

    @property
    def width(self) -> int:
        return 1 if self.levels is None else len(self.levels)


@dataclass(frozen=True)
class _Coding:
    """A choice of independent columns, each a combination of the indicator columns."""

    combinations: np.ndarray
    term: np.ndarray
    names: list[str]
    # How many columns each term would have if none were aliased.
    wanted: np.ndarray
    # The weighted columns are `orthonormal @ triangle`, in the coordinates of `Fixed._compressed`.
    orthonormal: np.ndarray
    triangle: np.ndarray

    def coefficients(self, columns: np.ndarray) -> np.ndarray:
        return linalg.solve_triangular(self.triangle, self.orthonormal.T @ columns)


class Fixed:
    """Coefficients are those of sum-to-zero contrasts. Indicator columns have one for every level of every term."""

    def __init__(self, terms: tuple[Term, ...], predictors: Mapping[Variable, Predictor], weights: np.ndarray) -> None:
        self.terms, self.predictors, self.weights = terms, predictors, weights
        width = sum(np.prod([float(predictors[each].width) for each in term]) for term in terms)
        if width > MOST_COLUMNS or width * len(weights) > MOST_ENTRIES:
            raise InputError(
                f"The fixed effects have {width:,.0f} levels on {len(weights):,} distinct rows. The limits are "
                f"{MOST_COLUMNS:,} levels and {MOST_ENTRIES:,} entries. Choose fewer factors, or a lower order."
            )
        parts = {
            variable: each.values[:, None] if each.levels is None else np.equal.outer(each.values, range(each.width))
            for variable, each in predictors.items()
        }
        indicators = self._expand(parts, len(weights))
        self._compressed = np.asarray(np.linalg.qr(indicators * np.sqrt(weights)[:, None], mode="r"))
        self.coding = self._code(sum_to_zero=True)
        if not self.coding.names:
            raise InputError("The model has no fixed effect. Keep the intercept.")
        # From the coefficients of `basis` to those of the contrasts.
        self.to_coefficients = linalg.solve_triangular(self.coding.triangle, np.eye(len(self.coding.names)))
        # Orthonormal over the runs, with the span of the model.
        self.basis = indicators @ (self.coding.combinations @ self.to_coefficients)
        self.log_determinant = 2 * float(np.log(np.diag(self.coding.triangle)).sum())

    @property
    def factors(self) -> list[str]:
        return [variable.label for variable, each in self.predictors.items() if each.levels is not None]

    def variable(self, label: str) -> Variable:
        return next(variable for variable, each in self.predictors.items() if variable.label == label and each.levels)

    def levels(self, label: str) -> list[str]:
        return self.predictors[self.variable(label)].levels or []

    @cached_property
    def hypotheses(self) -> dict[str, np.ndarray]:
        """For each term, the rows of its type III hypothesis.

        Satterthwaite's degrees of freedom depend on which rows span it, so these are the ones that lmerTest takes:
        treatment contrasts, made orthogonal to those of the terms that contain it.
        """
        named = [i for i, term in enumerate(self.terms) if term]
        if len(named) < 2:
            rows = self.coding.triangle / np.diag(self.coding.triangle)[:, None]
            return {label_of(self.terms[i]): rows[self.coding.term == i] for i in named}
        treatment = self._code(sum_to_zero=False)
        rows, found = treatment.coefficients(self._compressed), {}
        for i in named:
            own = rows[treatment.term == i]
            wider = [j for j in named if j != i and self._contains(self.terms[j], self.terms[i])]
            if (others := np.isin(treatment.term, wider)).any():
                span = np.linalg.qr(rows[others].T)[0]
                own = own - own @ span @ span.T
            found[label_of(self.terms[i])] = own @ self.coding.combinations
        return found

    def marginal(self, held: Mapping[Variable, np.ndarray]) -> np.ndarray:
        """Rows of indicator weights, for the held levels. Other factors count evenly, and covariates at their mean.

        A nested factor counts evenly within the level that it lies in.
        """
        length, held = len(next(iter(held.values()), [0])), dict(held)
        for inner, (outer, home) in reversed(self._nestings.items()):
            if inner in held:
                held.setdefault(outer, home[held[inner]])
        for inner, (outer, home) in self._nestings.items():
            if inner not in held:
                total, sizes = np.zeros((length, len(self.coding.combinations))), np.bincount(home)
                for level, own in enumerate(home):
                    share = (held[outer] == own)[:, None] if outer in held else 1 / len(sizes)
                    if np.any(share):
                        both = {inner: np.full(length, level), outer: np.full(length, own)}
                        total += share / sizes[own] * self.marginal(held | both)
                return total
        parts = {}
        for variable, each in self.predictors.items():
            even = np.average(each.values, weights=self.weights) if each.levels is None else 1 / each.width
            parts[variable] = (
                np.eye(each.width)[held[variable]] if variable in held else np.full((length, each.width), even)
            )
        return self._expand(parts, length)

    def estimable(self, rows: np.ndarray) -> np.ndarray:
        """Rows of indicator weights as rows over the coefficients; missing where the data do not determine them."""
        own = rows @ self.coding.combinations
        implied = own @ self.coding.coefficients(self._compressed)
        is_known = np.isclose(implied, rows, rtol=1e-6, atol=1e-7 * max(1, abs(rows).max())).all(axis=1)
        return np.where(is_known[:, None], own, np.nan)

    @cached_property
    def _nestings(self) -> dict[Variable, tuple[Variable, np.ndarray]]:
        """For each factor within another, coarsest first: the finest such other, and its level for each of its own."""
        factors = sorted(
            (item for item in self.predictors.items() if item[1].width > 1), key=lambda item: item[1].width
        )
        return {
            inner: (outer, theirs.values[groups.members(own.values)])
            for i, (inner, own) in enumerate(factors)
            for outer, theirs in factors[:i]
            if groups.is_within(own.values, theirs.values)
        }

    def _expand(self, parts: Mapping[Variable, np.ndarray], length: int) -> np.ndarray:
        def times(left: np.ndarray, right: np.ndarray) -> np.ndarray:
            return (right[:, :, None] * left[:, None, :]).reshape(length, -1)

        blocks = [reduce(times, [parts[each] for each in term], np.ones((length, 1))) for term in self.terms]
        return np.hstack([np.empty((length, 0)), *blocks])

    def _contains(self, wide: Term, narrow: Term) -> bool:
        return set(narrow) <= set(wide) and all(self.predictors[each].levels for each in set(wide) - set(narrow))

    def _code(self, sum_to_zero: bool) -> _Coding:
        blocks, names = [np.empty((0, 0))], []
        for i, term in enumerate(self.terms):
            block: np.ndarray = np.ones((1, 1))
            labels = []
            for variable in term:
                levels, rest = self.predictors[variable].levels, tuple(each for each in term if each != variable)
                part = np.eye(self.predictors[variable].width)
                if levels and any(self._contains(earlier, rest) for earlier in self.terms[:i]):
                    part, levels = (
                        (part[:, :-1] - part[:, -1:], levels[:-1]) if sum_to_zero else (part[:, 1:], levels[1:])
                    )
                block = np.kron(part, block)
                labels.append(
                    [variable.label] if levels is None else [f"{variable.label}[{level}]" for level in levels]
                )
            blocks.append(block)
            names += [":".join(parts[::-1]) or label_of(()) for parts in product(*labels[::-1])]
        wanted = np.array([block.shape[1] for block in blocks[1:]], dtype=int)
        combinations = linalg.block_diag(*blocks)
        kept, orthonormal, triangle = _independent(self._compressed @ combinations)
        term_of = np.repeat(np.arange(len(wanted)), wanted)[kept]
        return _Coding(combinations[:, kept], term_of, [names[i] for i in kept], wanted, orthonormal, triangle)


def _independent(columns: np.ndarray) -> tuple[list[int], np.ndarray, np.ndarray]:
    """The columns that do not depend on earlier ones, and their QR factors. Pivoting would change which are kept."""
    found, lengths = np.zeros(columns.T.shape), np.linalg.norm(columns, axis=0)
    if len(lengths) <= len(columns):
        orthonormal, triangle = np.linalg.qr(columns)
        if (abs(triangle.diagonal()) > _ALIASED * lengths).all():
            signs = np.sign(triangle.diagonal())
            return list(range(len(lengths))), orthonormal * signs, triangle * signs[:, None]
    kept: list[int] = []
    for i, rest in enumerate(columns.T):
        for _ in range(2):  # Once leaves rounding errors.
            rest = rest - found[: len(kept)] @ rest @ found[: len(kept)]
        if (length := np.linalg.norm(rest)) > _ALIASED * lengths[i]:
            found[len(kept)] = rest / length
            kept.append(i)
    orthonormal = found[: len(kept)].T
    return kept, orthonormal, np.triu(orthonormal.T @ columns[:, kept])
