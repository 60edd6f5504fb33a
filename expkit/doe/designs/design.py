"""A design: the points at which to run, and what they can tell apart."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from expkit._core.arguments import Seed, whole
from expkit._core.errors import InputError
from expkit._core.result import Result
from expkit._core.text import count, listing
from expkit.doe.designs.aliases import (
    Regular,
    bounded_matrix,
    chain_text,
    column_labels,
    effects,
    regular_structure,
    resolution_by_rank,
    width,
    word_lengths,
)
from expkit.doe.designs.factors import Factors, natural
from expkit.doe.designs.power import DesignPower, power_of
from expkit.doe.designs.terms import Term, label, require_estimable, terms_of

if TYPE_CHECKING:
    from expkit.doe.designs.run_sheet import RunSheet

Model = str | Sequence[str | Term]
HYPERCUBE = "Latin hypercube"
_MOST_PAIRED_RUNS = 4096
_MEANINGS = {
    2: "some main effects cannot be told apart",
    3: "main effects are free of each other, but not of two-factor interactions",
    4: "main effects are free of two-factor interactions, but those are aliased with each other",
    5: "main effects and two-factor interactions can all be told apart",
}


@dataclass(frozen=True, eq=False, repr=False)
class Design(Result):
    """The points of an experiment in standard order. `model` is what the methods assume unless told otherwise."""

    factors: Factors
    coded: pd.DataFrame
    name: str = "design"
    model: Model = "linear"
    _notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.coded)

    def to_frame(self) -> pd.DataFrame:
        """A row for each point and a column for each factor, in natural units."""
        return natural(self.factors, self.coded)

    @property
    def summary(self) -> str:
        centre = f" ({self.centre_points} at the centre)" * bool(self.centre_points and self._corners is not None)
        opening = f"A {self.name} of {count(len(self.factors), 'factor')} in {count(len(self), 'run')}{centre}"
        if self._regular and not self.generators:
            return f"{opening}: no effect is aliased with another."
        if self._corners is not None and isinstance(self.model, str):
            return f"{opening}, of resolution {roman(self.resolution)}: {_MEANINGS[min(self.resolution, 5)]}."
        if self.name.endswith(HYPERCUBE):
            return f"{opening}, which covers each range evenly."
        size = width(self.factors, self._terms(None))
        return f"{opening}, for the {size} coefficients of {model_name(self.model)}."

    @property
    def caveats(self) -> tuple[str, ...]:
        saturated = "Its model leaves no runs to estimate the error: replicate, or judge by a half-normal plot."
        return self._notes + (saturated,) * (width(self.factors, self._terms(None)) == len(self))

    @property
    def centre_points(self) -> int:
        """The number of runs with every range at its middle."""
        return int(self._at_centre.sum())

    @cached_property
    def resolution(self) -> int:
        """The shortest word of a regular fraction, from the matrix itself.

        A full two-level factorial has no words: it gives one more than its factors, and at least 5. Any other design
        gives 5 if it can estimate all two-factor interactions, 4 if it can estimate the main effects despite them,
        3 if only without them, and else 2.
        """
        if self._regular is None:
            return resolution_by_rank(self.factors, self._points if self._corners is None else self._corners)
        lengths = (length for length, words in enumerate(self.word_length_pattern, 1) if words)
        return next(lengths, max(len(self.factors) + 1, 5))

    @property
    def word_length_pattern(self) -> pd.Series:
        """The number of words by length. In a design that is not regular, partial aliases count in part."""
        corners = self._two_level("A word-length pattern")
        if self._regular is None and len(corners) > _MOST_PAIRED_RUNS:
            raise InputError(f"Unless a design is regular, its pattern takes at most {_MOST_PAIRED_RUNS:,} runs.")
        words = word_lengths(corners, regular=self._regular is not None)
        return pd.Series(words, index=pd.RangeIndex(1, len(words) + 1, name="length"), name="words")

    @property
    def generators(self) -> dict[str, str]:
        """The added factors of a regular fraction, as in `{"d": "a:b", "e": "-a:c"}`. Other designs have none."""
        return self._regular.generators() if self._regular else {}

    def aliases(self, order: int = 2) -> pd.DataFrame:
        """What the estimate of each effect also holds, among the interactions of up to `order` factors."""
        if self._regular:
            found = self._regular.chains(whole("order", order)).items()
            chains = {label(first): [(sign, label(term)) for sign, term in rest] for first, rest in found}
        else:
            rows = self.alias_matrix(order=order).iloc[1:].iterrows()
            chains = {str(name): list(zip(row[row != 0], row.index[row != 0], strict=True)) for name, row in rows}
        texts = [chain_text(parts) or "nothing" for parts in chains.values()]
        return pd.DataFrame({"aliased with": texts}, index=pd.Index(list(chains), name="effect"))

    def alias_matrix(self, model: Model | None = None, *, order: int = 2) -> pd.DataFrame:
        """How much of each interaction that the model omits (columns) enters each of its coefficients (rows)."""
        terms, (fitted, owners) = self._terms(model), self._estimable(model)
        known = set(terms)
        others = [term for term in effects(list(self.factors), whole("order", order)) if term not in known]
        omitted, omitted_owners = bounded_matrix(self.factors, self._points, others)
        weights = (np.linalg.pinv(fitted) @ omitted[:, 1:]).round(12) + 0.0
        index = pd.Index(column_labels(owners, terms), name="term")
        return pd.DataFrame(weights, index=index, columns=column_labels(omitted_owners, others)[1:])

    def require_estimable(self, model: Model | None = None) -> None:
        """Raises InputError, naming the aliased terms, unless the design can estimate the model."""
        self._estimable(model)

    def d_efficiency(self, model: Model | None = None) -> float:
        """det(X'X)^(1/p) / N in coded units: 1 for an orthogonal two-level design. Compare it for one model only."""
        matrix, _ = self._estimable(model)
        return float(np.exp(np.linalg.slogdet(matrix.T @ matrix / len(matrix))[1] / matrix.shape[1]))

    def fold_over(self, factor: str | None = None) -> "Design":
        """These runs, then their mirror images. That frees all main effects, or one factor and its interactions."""
        from expkit.doe.designs.building import build, check_runs, with_highest_model

        corners = self._two_level("A fold-over")
        if factor is not None and factor not in list(self.factors):
            raise InputError(f"There is no factor {factor!r}. The choices are {listing(self.factors)}.")
        check_runs(len(self) + len(corners))
        mirrored = corners * [-1 if factor in (None, name) else 1 for name in self.factors]
        repeats = {row.tobytes() for row in mirrored} <= {row.tobytes() for row in corners}
        notes = ("The mirror images are runs that the design already has: they free no effect.",) * repeats
        name = f"folded {self.name.removeprefix('folded ')}"
        return with_highest_model(build(self.factors, np.vstack([self._points, mirrored]), name, notes=notes))

    def power(
        self,
        effect: float,
        *,
        replicates: int | None = 1,
        model: Model | None = None,
        alpha: float = 0.05,
        power: float = 0.8,
    ) -> DesignPower:
        """The chance to detect an `effect`, in standard deviations of the noise.

        With `replicates=None` it takes the fewest that give every term that `power`.
        """
        options: dict[str, Any] = {"effect": effect, "replicates": replicates, "alpha": alpha, "wanted": power}
        return power_of(self.factors, self._terms(model), self._estimable(model), **options)

    def run_sheet(
        self,
        responses: str | Sequence[str] = "response",
        *,
        replicates: int = 1,
        common_seeds: bool = False,
        rng: Seed = None,
    ) -> "RunSheet":
        """All runs in random order, with empty columns for the responses.

        With `common_seeds` the points of a replicate share a solver seed; a repeated point gets another.
        """
        from expkit.doe.designs.run_sheet import run_sheet

        return run_sheet(self, responses, replicates, common_seeds, rng)

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Writes the design as JSON, for `read_design`."""
        from expkit.doe.designs.io import design_json, write_all

        write_all({Path(path): design_json(self)}, overwrite=overwrite)

    @cached_property
    def _points(self) -> np.ndarray:
        return self.coded.to_numpy(float)

    @cached_property
    def _at_centre(self) -> np.ndarray:
        ranges = [not factor.levels for factor in self.factors.values()]
        middle = as_run(self.factors, np.zeros((1, len(ranges))))[:, ranges]
        # The middle of a range of two integers is one of its ends.
        return (self._points[:, ranges] == middle).all(axis=1) & (abs(middle) != 1).any()

    @cached_property
    def _corners(self) -> np.ndarray | None:
        """The runs off the centre, if every factor has two levels in them."""
        rest = self._points[~self._at_centre]
        two_levels = all(len(factor.levels) <= 2 for factor in self.factors.values())
        return rest if two_levels and len(rest) and (abs(rest) == 1).all() else None

    @cached_property
    def _regular(self) -> Regular | None:
        return None if self._corners is None else regular_structure(list(self.factors), self._corners)

    def _two_level(self, what: str) -> np.ndarray:
        if self._corners is None:
            raise InputError(f"{what} needs two levels of each factor, but this {self.name} has more.")
        return self._corners

    def _terms(self, model: Model | None) -> list[Term]:
        return terms_of(self.factors, self.model if model is None else model)

    def _estimable(self, model: Model | None) -> tuple[np.ndarray, np.ndarray]:
        terms = self._terms(model)
        matrix, owners = bounded_matrix(self.factors, self._points, terms)
        require_estimable(matrix, owners, terms)
        return matrix, owners


def model_name(model: Model) -> str:
    names = {"linear": "a linear model", "interactions": "a model with interactions", "quadratic": "a quadratic model"}
    return names[model.lower()] if isinstance(model, str) else "the chosen model"


def roman(resolution: int) -> str:
    return "X" * (resolution // 10) + ["", "I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX"][resolution % 10]


def as_run(factors: Factors, points: np.ndarray) -> np.ndarray:
    run = np.array(points, dtype=float) + 0.0
    for column, factor in zip(run.T, factors.values(), strict=True):
        if factor.integer:
            column[:] = np.where(abs(column) == 1, column, factor._code(factor._decode(column)))
    return run
