"""The model frame and its design matrix: runs as cells, contrasts, aliased columns and type III hypotheses.

Runs that the model cannot tell apart share a cell, and cells with the same fixed effects share a row. The matrices of
patsy and formulaic have a row for each run, keep aliased columns, and give no hypotheses.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import chain, product

import numpy as np
import pandas as pd
from scipy import linalg

from expkit._core import groups, tables
from expkit._core.errors import InputError
from expkit._core.text import count, listing
from expkit.mixed.formula import Formula, Term, Variable, label_of

_MOST_COLUMNS, _MOST_ENTRIES, _MOST_RANDOM_TERMS = 2000, 50_000_000, 20
# As in lme4: a column with less than this share of its length outside those before it is aliased.
_ALIASED = 1e-7
_FUNCTIONS = {"log": np.log, "log1p": np.log1p, "sqrt": np.sqrt}
_LARGEST_VALUE = 1e100
# A covariate with no more values than this may have been meant as a factor.
_FEW_VALUES = 10


@dataclass(frozen=True)
class Predictor:
    """A factor's level numbers and their names, or a covariate's values and no levels."""

    values: np.ndarray
    levels: list[str]

    @property
    def width(self) -> int:
        return len(self.levels) or 1


@dataclass(frozen=True)
class _Coding:
    """A choice of independent columns, each a combination of the indicator columns."""

    combinations: np.ndarray
    term: np.ndarray
    names: list[str]
    # How many columns each term would have if none were aliased.
    wanted: np.ndarray
    # The weighted columns are `orthonormal @ triangle`, in the coordinates of `DesignMatrix._compressed`.
    orthonormal: np.ndarray
    triangle: np.ndarray

    def coefficients(self, columns: np.ndarray) -> np.ndarray:
        return linalg.solve_triangular(self.triangle, self.orthonormal.T @ columns)


class DesignMatrix:
    """Coefficients are those of sum-to-zero contrasts. Indicator columns have one for every level of every term."""

    def __init__(self, terms: tuple[Term, ...], predictors: Mapping[Variable, Predictor], weights: np.ndarray) -> None:
        self.terms, self.predictors, self.weights = terms, predictors, weights
        width = sum(np.prod([float(predictors[each].width) for each in term]) for term in terms)
        if width > _MOST_COLUMNS or width * len(weights) > _MOST_ENTRIES:
            raise InputError(
                f"The fixed effects have {width:,.0f} levels on {len(weights):,} distinct rows. The limits are "
                f"{_MOST_COLUMNS:,} levels and {_MOST_ENTRIES:,} entries. Choose fewer factors, or a lower order."
            )
        parts = {
            variable: np.equal.outer(each.values, range(each.width)) if each.levels else each.values[:, None]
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
        return [variable.label for variable, each in self.predictors.items() if each.levels]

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
        rows = treatment.coefficients(self._compressed)
        found = {}
        for i in named:
            own = rows[treatment.term == i]
            wider = [j for j in named if j != i and self._contains(self.terms[j], self.terms[i])]
            if (others := np.isin(treatment.term, wider)).any():
                span = np.linalg.qr(rows[others].T)[0]
                own = own - own @ span @ span.T
            found[label_of(self.terms[i])] = own @ self.coding.combinations
        return found

    def marginal(self, held: Mapping[str, np.ndarray]) -> np.ndarray:
        """Rows of indicator weights, for the held levels. Other factors count evenly, and covariates at their mean.

        A nested factor counts evenly within the level that it lies in.
        """
        held = dict(held)
        length = len(next(iter(held.values())))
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
            even = 1 / each.width if each.levels else np.average(each.values, weights=self.weights)
            levels = held.get(variable.label)
            parts[variable] = np.full((length, each.width), even) if levels is None else np.eye(each.width)[levels]
        return self._expand(parts, length)

    def estimable(self, rows: np.ndarray) -> np.ndarray:
        """Rows of indicator weights as rows over the coefficients; missing where the data do not determine them."""
        own = rows @ self.coding.combinations
        implied = own @ self.coding.coefficients(self._compressed)
        is_known = np.isclose(implied, rows, rtol=1e-6, atol=1e-7 * max(1, abs(rows).max())).all(axis=1)
        return np.where(is_known[:, None], own, np.nan)

    @cached_property
    def _nestings(self) -> dict[str, tuple[str, np.ndarray]]:
        """For each factor within another, coarsest first: the finest such other, and its level for each of its own."""
        factors = [(variable.label, each) for variable, each in self.predictors.items() if each.width > 1]
        factors.sort(key=lambda item: item[1].width)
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

    def _contrasts(self, i: int, sum_to_zero: bool) -> tuple[np.ndarray, list[str]]:
        """Those of a term, with names. As in R, a factor keeps all levels unless the rest of the term came before."""
        block: np.ndarray = np.ones((1, 1))
        labels = []
        for variable in self.terms[i]:
            own = self.predictors[variable]
            part, names = np.eye(own.width), [f"{variable.label}[{level}]" for level in own.levels] or [variable.label]
            rest = tuple(each for each in self.terms[i] if each != variable)
            if own.levels and any(self._contains(earlier, rest) for earlier in self.terms[:i]):
                part, names = (part[:, :-1] - part[:, -1:], names[:-1]) if sum_to_zero else (part[:, 1:], names[1:])
            block = np.kron(part, block)
            labels.append(names)
        return block, [":".join(parts[::-1]) or label_of(()) for parts in product(*labels[::-1])]

    def _code(self, sum_to_zero: bool) -> _Coding:
        contrasts = [self._contrasts(i, sum_to_zero) for i in range(len(self.terms))]
        names = [name for _, own in contrasts for name in own]
        wanted = np.array([len(own) for _, own in contrasts], dtype=int)
        combinations = linalg.block_diag(np.empty((0, 0)), *(block for block, _ in contrasts))
        kept, orthonormal, triangle = _independent(self._compressed @ combinations)
        term_of = np.repeat(np.arange(len(wanted)), wanted)[kept]
        return _Coding(combinations[:, kept], term_of, [names[i] for i in kept], wanted, orthonormal, triangle)


@dataclass(frozen=True, eq=False)
class LevelFailures:
    """An entry for each run that was made, whether or not it is fitted."""

    factors: pd.DataFrame
    instance: np.ndarray
    # Those that are left out, and those that count as their limit.
    lost: np.ndarray
    censored: np.ndarray


@dataclass(frozen=True, eq=False)
class ModelFrame:
    """The runs that a formula is fitted to, with all that was left out accounted for."""

    # For each run: its label in the table, its response and its cell.
    index: pd.Index
    response: np.ndarray
    cell: np.ndarray
    # For each cell: its row of the design matrix, and its level of each column that is a factor and each random term.
    row: np.ndarray
    factors: dict[str, Predictor]
    random: dict[Term, np.ndarray]
    fixed: DesignMatrix
    # With its transformation.
    response_name: str
    # What was left out or changed on the way, in sentences.
    notes: tuple[str, ...]
    is_maximised: bool = False
    failures: LevelFailures | None = None

    @property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.cell).astype(float)

    def reduced(self, response: np.ndarray) -> tuple[np.ndarray, float]:
        """The means of the cells, and the sum of squares within them. Equal runs give exactly zero."""
        member = response[groups.members(self.cell)]
        offsets = response - member[self.cell]
        shifts = np.bincount(self.cell, offsets) / self.sizes
        return member + shifts, float(((offsets - shifts[self.cell]) ** 2).sum())

    def varying_within(self, term: Term) -> list[str]:
        """The fixed factors that take several levels on one level of a random term."""
        levels = self.random[term]
        return [name for name in self.fixed.factors if not groups.is_within(levels, self.factors[name].values)]

    def level_names(self, term: Term) -> list[str]:
        rows = groups.members(self.random[term])
        columns = [self.factors[each.column] for each in term]
        parts = [np.array(each.levels, dtype=object)[each.values[rows]] for each in columns]
        return [":".join(names) for names in zip(*parts, strict=True)]

    def with_one_run_a_cell(self) -> "ModelFrame":
        rows = groups.members(self.cell)
        fixed = DesignMatrix(self.fixed.terms, self.fixed.predictors, np.bincount(self.row).astype(float))
        return replace(
            self, index=self.index[rows], response=self.response[rows], cell=np.arange(len(rows)), fixed=fixed
        )


def model_frame(formula: Formula, data: pd.DataFrame) -> ModelFrame:
    if len(formula.random) > _MOST_RANDOM_TERMS:
        raise InputError(f"The formula has {len(formula.random)} random terms, and the limit is {_MOST_RANDOM_TERMS}.")
    data, notes = _complete_rows(data[formula.columns])
    response = _numbers(formula.response, data)
    variables = list(dict.fromkeys(each for term in formula.fixed for each in term))
    if len({each.label for each in variables}) < len(variables):
        raise InputError("A column stands in the formula both as a factor and by itself. Write it one way.")
    slopes = {each: _numbers(each, data) for each in variables if _is_covariate(each, data[each.column])}
    grouping = [each.column for each in chain(*formula.random, (each for each in variables if each not in slopes))]
    factors = {name: Predictor(*groups.levels_of(data[name])) for name in dict.fromkeys(grouping)}
    predictors = {each: Predictor(slopes[each], []) if each in slopes else factors[each.column] for each in variables}
    codes = {each: own.values if own.levels else pd.factorize(own.values)[0] for each, own in predictors.items()}
    for each in slopes:
        if not each.function and 2 < (amount := groups.count_of(codes[each])) <= _FEW_VALUES:
            notes.append(
                f"{each.label} is a number, so its effect is one slope, as in lme4. For an effect of each of its "
                f"{amount} values, write {Variable(each.column, 'factor')}."
            )
    cell = groups.crossed([*(codes[each] for each in slopes), *(each.values for each in factors.values())], len(data))
    runs = groups.members(cell)
    row = groups.crossed([each[runs] for each in codes.values()], len(runs))
    rows = runs[groups.members(row)]
    predictors = {each: replace(own, values=own.values[rows]) for each, own in predictors.items()}
    fixed = DesignMatrix(formula.fixed, predictors, np.bincount(row, np.bincount(cell)))
    factors = {name: replace(own, values=own.values[runs]) for name, own in factors.items()}
    random: dict[Term, np.ndarray] = {}
    for term in formula.random:
        levels = groups.crossed([factors[each.column].values for each in term], len(runs))
        if twin := next((other for other, theirs in random.items() if np.array_equal(theirs, levels)), None):
            notes.append(f"{label_of(term)} groups the runs just as {label_of(twin)} does, so it is left out.")
        else:
            random[term] = levels
    return ModelFrame(
        data.index, response, cell, row, factors, random, fixed, response_name=formula.response.label, notes=(*notes,)
    )


def _complete_rows(data: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """The response, the factors and the groups lose a row together."""
    gaps = data.isna()
    if not (is_lacking := gaps.any(axis=1).to_numpy()).any():
        return data, []
    columns = listing(data.columns[gaps.any()], quote=False)
    if is_lacking.all():
        raise InputError(f"No row is complete: values are missing in {columns}.")
    labels = list(data.index[is_lacking])
    note = (
        f"{len(labels):,} of {count(len(data), 'row')} lack a value of {columns}, and are left out: "
        f"{'row' if len(labels) == 1 else 'rows'} {listing(labels, most=8, quote=False)}."
    )
    return data[~is_lacking], [note]


def _is_covariate(variable: Variable, column: pd.Series) -> bool:
    if variable.function in _FUNCTIONS and not tables.is_number_column(column):
        raise InputError(f"{variable} takes numbers, but the column {variable.column!r} holds none.")
    return variable.function != "factor" and tables.is_number_column(column)


def _numbers(variable: Variable, data: pd.DataFrame) -> np.ndarray:
    given = data[variable.column].to_numpy(float)
    with np.errstate(divide="ignore", invalid="ignore"):
        values = _FUNCTIONS[variable.function](given) if variable.function else given
    if (is_wild := ~(abs(values) < _LARGEST_VALUE)).any():
        problem = f"which has no {variable.function}" if variable.function else "which is out of range"
        raise InputError(
            f"Row {data.index[is_wild][0]} has {variable.column} = {given[is_wild][0]:g}, {problem} "
            f"({count(is_wild.sum(), 'such row')})."
        )
    return values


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
