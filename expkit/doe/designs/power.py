"""The power of a design: the chance that the F test of each term detects an effect of a given size."""

from bisect import bisect_left
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import combinations
from typing import ClassVar

import numpy as np
import pandas as pd
from scipy import stats

from expkit._core.arguments import check_alpha, finite, whole
from expkit._core.errors import InputError
from expkit._core.result import Result
from expkit._core.text import count, number, percent
from expkit.doe.designs.factors import Factor, Factors
from expkit.doe.designs.terms import Term, label

MOST_REPLICATES = 1_000_000
_MOST_LEVEL_PAIRS = 100_000
_KINDS = ("main effects", "interactions", "squares")


@dataclass(frozen=True, eq=False, repr=False)
class DesignPower(Result):
    """The power of each term's F test, where the term's effect is `effect` standard deviations of the noise."""

    effect: float
    alpha: float
    wanted: float
    _terms: tuple[Term, ...]
    # For each term its degrees of freedom, and the noncentrality that one replicate gives an effect of 1.
    _df: np.ndarray
    _noncentrality: np.ndarray
    _points: int
    replicates: int = 1
    probability_columns: ClassVar = ("power",)

    @property
    def power(self) -> float:
        """That of the weakest term."""
        return float(self._at(self.replicates).min())

    @property
    def runs(self) -> int:
        return self._points * self.replicates

    @cached_property
    def replicates_needed(self) -> int | None:
        """The fewest that give every term the wanted power, or None if that takes over a million."""
        choices = range(self._fewest, MOST_REPLICATES + 1)
        place = bisect_left(choices, True, key=lambda replicates: self._at(replicates).min() >= self.wanted)
        return choices[place] if place < len(choices) else None

    def curve(self) -> pd.DataFrame:
        """By replicates, the power of the weakest of the main effects, of the interactions and of the squares."""
        top = max(6, self.replicates + 1, round(1.3 * (self.replicates_needed or 0)))
        steps = sorted({self.replicates, *np.linspace(self._fewest, top, min(top, 60)).round().astype(int).tolist()})
        powers = np.array([self._at(replicates) for replicates in steps])
        kinds = np.array([(len(term) > 1) + (len(set(term)) < len(term)) for term in self._terms])
        columns = {_KINDS[kind]: powers[:, kinds == kind].min(axis=1) for kind in np.unique(kinds)}
        return pd.DataFrame(columns, index=pd.Index(steps, name="replicates"))

    @property
    def summary(self) -> str:
        powers = self._at(self.replicates)
        needed = self.replicates_needed
        low, high = ("over 99%" if value > 0.995 else percent(value) for value in (powers.min(), powers.max()))
        chance = low if low == high else f"{low} (for {label(self._terms[powers.argmin()])}) to {high}"
        cost = f"{count(needed, 'replicate')} ({needed * self._points:,} runs)" if needed else "over a million of them"
        return (
            f"With {count(self.replicates, 'replicate')} ({self.runs:,} runs), an effect of {number(self.effect)} "
            f"standard deviation{'' if self.effect == 1 else 's'} is detected with a chance of {chance} at "
            f"alpha = {self.alpha:g}; a power of {percent(self.wanted)} for every term takes {cost}."
        )

    @property
    def caveats(self) -> tuple[str, ...]:
        levels = "For a category, two levels differ by the effect and the others lie midway: the hardest case."
        size = (
            "An effect is twice a coded coefficient: for a main effect, the change from low to high. Take the standard "
            "deviation from a pilot, on the scale of the analysis."
        )
        return (size, levels) if (self._df > 1).any() else (size,)

    def to_frame(self) -> pd.DataFrame:
        columns = {"df": self._df, "error df": self._error_df(self.replicates), "power": self._at(self.replicates)}
        return pd.DataFrame(columns, index=pd.Index([label(term) for term in self._terms], name="term"))

    @property
    def _fewest(self) -> int:
        return 1 if self._error_df(1) else 2

    def _error_df(self, replicates: int) -> int:
        return self._points * replicates - int(self._df.sum()) - 1

    def _at(self, replicates: int) -> np.ndarray:
        error_df = self._error_df(replicates)
        # Beyond these bounds the distribution's series fails, and the power is alpha or 1.
        noncentrality = (self._noncentrality * replicates * min(self.effect, 1e9) ** 2).clip(1e-12, 1e9)
        return stats.ncf.sf(stats.f.isf(self.alpha, self._df, error_df), self._df, error_df, noncentrality)


def power_of(
    factors: Factors,
    terms: list[Term],
    columns: tuple[np.ndarray, np.ndarray],
    *,
    effect: float,
    replicates: int | None,
    alpha: float,
    wanted: float,
) -> DesignPower:
    """`columns` is the model matrix, with the term of each column."""
    check_alpha(alpha)
    if finite("effect", effect) <= 0:
        raise InputError(f"effect= is a size above 0, in standard deviations of the noise, not {effect!r}.")
    if not alpha < finite("power", wanted) < 1:
        raise InputError(f"power= lies between alpha and 1, such as 0.8, not {wanted!r}.")
    if not terms:
        raise InputError("The model has no terms, so there is nothing to detect.")
    matrix, owners = columns
    covariance = np.linalg.inv(matrix.T @ matrix)
    noncentrality = []
    for place, term in enumerate(terms):
        patterns = [_patterns(factors[name]) for name in term]
        if np.prod([len(each) for each in patterns], dtype=float) > _MOST_LEVEL_PAIRS:
            raise InputError(f"The term {label(term)} has too many levels for its power to be computed. Leave it out.")
        coefficients = reduce(np.kron, patterns) / 2
        own = np.flatnonzero(owners == place)
        precision = np.linalg.inv(covariance[np.ix_(own, own)])
        noncentrality.append(((coefficients @ precision) * coefficients).sum(axis=1).min())
    df = np.bincount(owners[1:])
    plan = DesignPower(
        float(effect), alpha, wanted, tuple(terms), _df=df, _noncentrality=np.array(noncentrality), _points=len(matrix)
    )
    if replicates is None:
        if (replicates := plan.replicates_needed) is None:
            raise InputError(f"An effect of {effect:g} takes over {MOST_REPLICATES:,} replicates. Aim at a larger one.")
    elif whole("replicates", replicates) == 1 and len(matrix) == len(owners):
        raise InputError(
            f"The model has as many coefficients as the design has runs ({len(matrix)}), so with one replicate there "
            "is no estimate of the error and no test. Take 2 or more replicates, or fewer terms."
        )
    return replace(plan, replicates=int(replicates))


def _patterns(factor: Factor) -> np.ndarray:
    """The coefficients that put one level at 1, one at -1 and the others at 0."""
    unit = np.eye(max(len(factor.levels), 2))
    return np.array([(high - low)[1:] for low, high in combinations(unit, 2)])
