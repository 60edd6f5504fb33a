"""A sample -> its fitted variances, without the terms that the data cannot tell apart."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from expkit._core import groups
from expkit._core.errors import InputError
from expkit.mixed.blocks import Blocks
from expkit.mixed.formula import Term, label_of
from expkit.mixed.observations import Sample
from expkit.mixed.optimum import minimise, starting_ratios
from expkit.mixed.reml import Likelihood

# Small designs can have a second optimum with some variance at zero, and looking for it costs little.
_FEW_RUNS = 1000


@dataclass(frozen=True, eq=False)
class Estimation:
    sample: Sample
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
    def blocks(self) -> Blocks:
        return self.likelihood.blocks

    @property
    def estimates(self) -> np.ndarray:
        return self.start + self.likelihood.estimates

    @property
    def criterion(self) -> float:
        """Minus twice the log likelihood. REML's depends on the contrasts."""
        return self.likelihood.criterion + self.likelihood.reml * self.sample.fixed.log_determinant

    @cached_property
    def to_basis(self) -> np.ndarray:
        """Takes rows over the coefficients to rows over the blocks' basis."""
        return self.sample.fixed.to_coefficients @ self.blocks.rotation

    def by(self, reml: bool) -> "Estimation":
        if reml == self.likelihood.reml:
            return self
        likelihood, is_converged = _search(self.blocks, reml)
        return replace(self, likelihood=likelihood, is_converged=is_converged)


def estimate(sample: Sample, name: str, reml: bool) -> Estimation:
    """`name` is that of the response."""
    if not np.ptp(sample.response):
        raise InputError(
            f"{name} is {sample.response[0]:g} in every run, so there is nothing to explain. If all runs reach the "
            "optimum, or none gets anywhere, try another budget or other instances."
        )
    offset = float(np.median(sample.response)) if () in sample.fixed.terms else 0.0
    noise = 1e-14 * np.sqrt(sample.response @ sample.response)
    means, within = sample.reduced(sample.response - offset)
    is_deterministic = len(means) < len(sample.cell) and within <= noise**2
    if is_deterministic:
        sample, within = sample.with_one_run_a_cell(), 0.0
    if len(sample.cell) <= (amount := sample.fixed.basis.shape[1]):
        raise InputError(
            f"The {amount:,} fixed effects fit the {len(sample.cell):,} distinct runs exactly. Choose fewer."
        )
    sample, as_residual = _separable(sample, is_deterministic)
    terms = list(sample.random.values())
    columns = dict.fromkeys(each.column for term in sample.random for each in term if len(term) > 1)
    parts = [*terms, *(sample.factors[column].values for column in columns)]
    blocks = Blocks(terms, parts, sample.fixed.basis, sample.row, sample.sizes)
    # What the fixed effects explain is taken out first, or its square could drown the residual's.
    blocks.respond(means, within)
    start = Likelihood(blocks, np.array([1e6 * (t in blocks.nested) for t in range(len(terms))]), True).estimates
    means = means - (blocks.basis @ start)[sample.row]
    blocks.respond(means, within)
    _, squares, df = blocks.as_fixed()
    if df and squares <= max(noise**2, 1e-13 * blocks.outside[-1, -1]):
        raise InputError(
            f"The terms of the model add up to {name} exactly, so no error is left to test them against: "
            "each difference is the same on every instance."
        )
    likelihood, is_converged = _search(blocks, reml)
    return Estimation(sample, likelihood, is_converged, offset, start, means, within, is_deterministic, as_residual)


def _search(blocks: Blocks, reml: bool) -> tuple[Likelihood, bool]:
    found = minimise(blocks, starting_ratios(blocks), reml)
    for t in range(len(blocks.terms)):
        if blocks.n < _FEW_RUNS and found[0].ratios[t]:
            other = minimise(blocks, found[0].ratios, reml, without=t)[0]
            if other.criterion < found[0].criterion - 1e-9:
                found = minimise(blocks, other.ratios, reml)
    return found


def _separable(sample: Sample, is_deterministic: bool) -> tuple[Sample, Term | None]:
    """Without the random terms that are the residual, or lie within the fixed effects."""
    kept, caveats, as_residual = {}, list(sample.caveats), None
    sizes, basis = sample.sizes, sample.fixed.basis
    probe = np.random.default_rng(0).normal(size=len(sizes))
    for term, levels in sample.random.items():
        values, name = probe[levels], label_of(term)
        if groups.count_of(levels) == len(sample.cell):
            as_residual = term if is_deterministic else None
            caveats += [
                f"{name} has one run at each level, so it cannot be told from the residual, and is left out."
            ] * (not is_deterministic)
        elif np.allclose((basis @ (np.bincount(sample.row, values * sizes) @ basis))[sample.row], values, atol=1e-7):
            caveats.append(
                f"{name} has no more levels than the fixed effects tell apart, so it is left out. "
                "The tests then speak only of the levels that were run."
            )
        else:
            kept[term] = levels
    return replace(sample, random=kept, caveats=tuple(caveats)), as_residual
