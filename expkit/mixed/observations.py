"""A table and a formula -> cells of runs that the model cannot tell apart, with all that was left out accounted for."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from expkit._core import groups, tables
from expkit._core.errors import InputError
from expkit._core.text import count, listing
from expkit.mixed.design_matrix import Fixed, Predictor
from expkit.mixed.formula import Formula, Term, Variable, label_of

_FUNCTIONS = {"log": np.log, "log1p": np.log1p, "sqrt": np.sqrt}
_LARGEST, _MOST_RANDOM_TERMS, _FEW_VALUES = 1e100, 20, 10


@dataclass(frozen=True, eq=False)
class Sample:
    # For each run: its label in the table, its response and its cell.
    index: pd.Index
    response: np.ndarray
    cell: np.ndarray
    # For each cell: its distinct row of the fixed effects, and the level of each column that is a factor.
    row: np.ndarray
    factors: dict[str, Predictor]
    fixed: Fixed
    random: dict[Term, np.ndarray]
    caveats: tuple[str, ...]

    @property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.cell).astype(float)

    def reduced(self, response: np.ndarray) -> tuple[np.ndarray, float]:
        """The means of the cells, and the sum of squares within them. Equal runs give exactly zero."""
        member = response[groups.members(self.cell)]
        offsets = response - member[self.cell]
        shifts = np.bincount(self.cell, offsets) / self.sizes
        return member + shifts, float(((offsets - shifts[self.cell]) ** 2).sum())

    def names(self, term: Term) -> list[str]:
        """Of the levels of a random term."""
        rows, columns = groups.members(self.random[term]), [self.factors[each.column] for each in term]
        parts = [np.array(each.levels, dtype=object)[each.values[rows]] for each in columns]
        return [":".join(names) for names in zip(*parts, strict=True)]

    def with_one_run_a_cell(self) -> "Sample":
        rows = groups.members(self.cell)
        fixed = Fixed(self.fixed.terms, self.fixed.predictors, np.bincount(self.row).astype(float))
        return replace(
            self, index=self.index[rows], response=self.response[rows], cell=np.arange(len(rows)), fixed=fixed
        )


def sample_of(formula: Formula, data: pd.DataFrame) -> Sample:
    if len(formula.random) > _MOST_RANDOM_TERMS:
        raise InputError(f"The formula has {len(formula.random)} random terms, and the limit is {_MOST_RANDOM_TERMS}.")
    caveats: list[str] = []
    data = _complete(data[formula.columns], caveats)
    response = _numbers(formula.response, data)
    variables = list(dict.fromkeys(each for term in formula.fixed for each in term))
    if len({each.label for each in variables}) < len(variables):
        raise InputError("A column stands in the formula both as a factor and by itself. Write it one way.")
    slopes = {each: _numbers(each, data) for each in variables if _is_covariate(each, data[each.column])}
    grouping = [
        each.column for term in (*formula.random, [each for each in variables if each not in slopes]) for each in term
    ]
    factors = {name: Predictor(*groups.levels_of(data[name])) for name in dict.fromkeys(grouping)}
    codes = {
        each: pd.factorize(slopes[each])[0] if each in slopes else factors[each.column].values for each in variables
    }
    for each in slopes:
        if not each.function and 2 < (amount := groups.count_of(codes[each])) <= _FEW_VALUES:
            caveats.append(
                f"{each.label} is a number, so its effect is one slope, as in lme4. For an effect of each of its "
                f"{amount} values, write {Variable(each.column, 'factor')}."
            )
    cell = groups.crossed([*(codes[each] for each in slopes), *(each.values for each in factors.values())], len(data))
    runs = groups.members(cell)
    row = groups.crossed([each[runs] for each in codes.values()], len(runs))
    rows = runs[groups.members(row)]
    predictors = {
        each: Predictor(slopes[each][rows], None)
        if each in slopes
        else Predictor(codes[each][rows], factors[each.column].levels)
        for each in variables
    }
    fixed = Fixed(formula.fixed, predictors, np.bincount(row, np.bincount(cell)))
    factors = {name: Predictor(each.values[runs], each.levels) for name, each in factors.items()}
    random: dict[Term, np.ndarray] = {}
    for term in formula.random:
        levels = groups.crossed([factors[each.column].values for each in term], len(runs))
        if twin := next((other for other, theirs in random.items() if np.array_equal(theirs, levels)), None):
            caveats.append(f"{label_of(term)} groups the runs just as {label_of(twin)} does, so it is left out.")
        else:
            random[term] = levels
    return Sample(data.index, response, cell, row, factors, fixed, random, tuple(caveats))


def _complete(data: pd.DataFrame, caveats: list[str]) -> pd.DataFrame:
    """The response, the factors and the groups lose a row together."""
    gaps = data.isna()
    if not (is_lacking := gaps.any(axis=1).to_numpy()).any():
        return data
    columns = listing(data.columns[gaps.any()], quote=False)
    if is_lacking.all():
        raise InputError(f"No row is complete: values are missing in {columns}.")
    labels = list(data.index[is_lacking])
    caveats.append(
        f"{len(labels):,} of {count(len(data), 'row')} lack a value of {columns}, and are left out: "
        f"{'row' if len(labels) == 1 else 'rows'} {listing(labels, most=8, quote=False)}."
    )
    return data[~is_lacking]


def _is_covariate(variable: Variable, column: pd.Series) -> bool:
    if variable.function in _FUNCTIONS and not tables.is_number_column(column):
        raise InputError(f"{variable} takes numbers, but the column {variable.column!r} holds none.")
    return variable.function != "factor" and tables.is_number_column(column)


def _numbers(variable: Variable, data: pd.DataFrame) -> np.ndarray:
    given = data[variable.column].to_numpy(float)
    with np.errstate(divide="ignore", invalid="ignore"):
        values = _FUNCTIONS[variable.function](given) if variable.function else given
    if (is_wild := ~(abs(values) < _LARGEST)).any():
        problem = f"which has no {variable.function}" if variable.function else "which is out of range"
        raise InputError(
            f"Row {data.index[is_wild][0]} has {variable.column} = {given[is_wild][0]:g}, {problem} "
            f"({count(is_wild.sum(), 'such row')})."
        )
    return values
