"""Variance components: a model frame fitted by REML, without the terms that the data cannot tell apart."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import special

from expkit._core import groups
from expkit._core.errors import InputError
from expkit.mixed.design_matrix import ModelFrame
from expkit.mixed.formula import Term, Variable, label_of
from expkit.mixed.reml import Likelihood, ReducedBlocks, optimum

RESIDUAL = "residual"


@dataclass(frozen=True, eq=False)
class Estimation:
    """A fit, from which all tests are made. Estimates and rows of contrasts are over the blocks' basis."""

    frame: ModelFrame
    likelihood: Likelihood
    is_converged: bool
    # The blocks hold the response less `offset` and less the fit by `start`, as cell means and squares within cells.
    offset: float
    start: np.ndarray
    means: np.ndarray
    within: float
    # Whether replicates were equal and so count once; and the term that then takes the residual's place.
    is_deterministic: bool
    as_residual: Term | None

    @property
    def blocks(self) -> ReducedBlocks:
        return self.likelihood.blocks

    @property
    def terms(self) -> list[Term]:
        """The random terms that were kept, in the order of the likelihood's ratios."""
        return list(self.frame.random)

    @property
    def instance_term(self) -> Term | None:
        """The first of the random terms with the fewest columns, among those with the instance if there are any."""
        return min(self.terms, key=lambda term: (Variable("instance") not in term, len(term)), default=None)

    @property
    def algorithm_factors(self) -> list[str]:
        """The fixed factors that take several levels on one instance."""
        return self.frame.varying_within(self.instance_term) if self.instance_term else []

    @property
    def components(self) -> pd.DataFrame:
        """The variance, sd and share of each random term, and lastly of the residual."""
        fit = self.likelihood
        terms, values = self.terms, [*(fit.ratios * fit.variance), fit.variance]
        if self.as_residual:
            terms, values = [*terms, self.as_residual], [*values, 0.0]
        variances = pd.Series(values, pd.Index([*map(label_of, terms), RESIDUAL], name="term"))
        return pd.DataFrame({"variance": variances, "sd": np.sqrt(variances), "share": variances / variances.sum()})

    @property
    def estimates(self) -> np.ndarray:
        return self.start + self.likelihood.estimates

    @property
    def criterion(self) -> float:
        """Minus twice the log likelihood. REML's depends on the contrasts."""
        return self.likelihood.criterion + (self.frame.fixed.log_determinant if self.likelihood.reml else 0.0)

    @cached_property
    def to_basis(self) -> np.ndarray:
        """Takes rows over the coefficients to rows over the blocks' basis."""
        return self.frame.fixed.to_coefficients @ self.blocks.rotation

    @cached_property
    def hypotheses(self) -> dict[str, np.ndarray]:
        """The type III hypothesis of each fixed term that can be tested."""
        return {term: rows @ self.to_basis for term, rows in self.frame.fixed.hypotheses.items() if len(rows)}

    def fitted(self, estimates: np.ndarray) -> np.ndarray:
        """For each cell, less `offset` and without the random effects."""
        return (self.blocks.basis @ estimates)[self.frame.row]

    def is_too_even(self, t: int) -> bool:
        """Whether the term's mean square lies far below the one that it is pooled with, by chi-square."""
        expected, observed = self.likelihood.moments
        df = expected[-1, t] ** 2 / expected[t, t]
        return bool(special.chdtr(df, df * max(0, observed[-1, t]) / expected[-1, t]) < 0.002)

    def refitted(self, reml: bool) -> "Estimation":
        if reml == self.likelihood.reml:
            return self
        likelihood, is_converged = optimum(self.blocks, reml)
        return replace(self, likelihood=likelihood, is_converged=is_converged)


def estimate(frame: ModelFrame, reml: bool) -> Estimation:
    name = frame.response_name
    if not np.ptp(frame.response):
        raise InputError(
            f"{name} is {frame.response[0]:g} in every run, so there is nothing to explain. If all runs reach the "
            "optimum, or none gets anywhere, try another budget or other instances."
        )
    offset = float(np.median(frame.response)) if () in frame.fixed.terms else 0.0
    noise = 1e-14 * np.sqrt(frame.response @ frame.response)
    means, within = frame.reduced(frame.response - offset)
    is_deterministic = len(means) < len(frame.cell) and within <= noise**2
    if is_deterministic:
        frame, within = frame.with_one_run_a_cell(), 0.0
    if len(frame.cell) <= (amount := frame.fixed.basis.shape[1]):
        raise InputError(
            f"The {amount:,} fixed effects fit the {len(frame.cell):,} distinct runs exactly. Choose fewer."
        )
    frame, as_residual = _separable(frame, is_deterministic)
    terms = list(frame.random.values())
    columns = dict.fromkeys(each.column for term in frame.random for each in term if len(term) > 1)
    parts = [*terms, *(frame.factors[column].values for column in columns)]
    blocks = ReducedBlocks(terms, parts, frame.fixed.basis, frame.row, frame.sizes)
    # What the fixed effects explain is taken out first, or its square could drown the residual's.
    blocks.respond(means, within)
    start = Likelihood(blocks, np.where(np.isin(range(len(terms)), blocks.nested), 1e6, 0.0), True).estimates
    means = means - (blocks.basis @ start)[frame.row]
    blocks.respond(means, within)
    squares, df = blocks.as_fixed()
    if df and squares <= max(noise**2, 1e-13 * blocks.outside[-1, -1]):
        raise InputError(
            f"The terms of the model add up to {name} exactly, so no error is left to test them against: "
            "each difference is the same on every instance."
        )
    likelihood, is_converged = optimum(blocks, reml)
    return Estimation(
        frame,
        likelihood,
        is_converged,
        offset=offset,
        start=start,
        means=means,
        within=within,
        is_deterministic=is_deterministic,
        as_residual=as_residual,
    )


def _separable(frame: ModelFrame, is_deterministic: bool) -> tuple[ModelFrame, Term | None]:
    """Without the random terms that are the residual, or lie within the fixed effects."""
    kept, notes, as_residual = {}, list(frame.notes), None
    sizes, basis = frame.sizes, frame.fixed.basis
    probe = np.random.default_rng(0).normal(size=len(sizes))
    for term, levels in frame.random.items():
        values, name = probe[levels], label_of(term)
        is_residual = groups.count_of(levels) == len(frame.cell)
        if is_residual and is_deterministic:
            as_residual = term
        elif is_residual:
            notes.append(f"{name} has one run at each level, so it cannot be told from the residual, and is left out.")
        elif np.allclose((basis @ (np.bincount(frame.row, values * sizes) @ basis))[frame.row], values, atol=1e-7):
            notes.append(
                f"{name} has no more levels than the fixed effects tell apart, so it is left out. "
                "The tests then speak only of the levels that were run."
            )
        else:
            kept[term] = levels
    return replace(frame, random=kept, notes=tuple(notes)), as_residual
