"""Satisfiability (SAT): random 3-SAT, DPLL and WalkSAT, with effort counted rather than timed."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from expkit._core.arguments import Seed, whole
from expkit._core.errors import InputError
from expkit.solvers.instances import between

_MOST_VARIABLES = 10_000_000


@dataclass(frozen=True, eq=False)
class SatRun:
    """`satisfiable` is None if the run met its cutoff. If it is True, `model[v - 1]` is the value of variable v."""

    satisfiable: bool | None
    model: np.ndarray | None = field(repr=False)
    steps: int  # Visits to a clause, at most the cutoff. Unlike a time, a seed repeats it.

    @property
    def solved(self) -> bool:
        return self.satisfiable is not None


def random_3sat(variables: int, clauses: int, *, rng: Seed = None) -> np.ndarray:
    """A row for each clause, of three different variables from 1 up; a negative number is a negated variable.

    Near 4.26 clauses per variable about half of the formulas are satisfiable, and they are hardest.
    """
    variables = whole("variables", variables, 3)
    clauses = whole("clauses", clauses)
    generator = np.random.default_rng(rng)
    chosen = np.array([generator.choice(variables, 3, replace=False) for _ in range(clauses)])
    return (chosen + 1) * generator.choice([-1, 1], size=chosen.shape)


def dpll(formula: ArrayLike, *, noise: float = 0.4, cutoff: int = 10_000_000, rng: Seed = None) -> SatRun:
    """Backtracking with unit propagation, which finds a model or proves that there is none.

    Variables score by the short open clauses that hold them, with either sign. The search branches on a random one
    of those within the share `noise` of the best score, and tries a random value first.
    """
    from expkit.solvers._sat_kernels import backtrack

    indexed = _indexed(formula)
    noise, cutoff = _settings(noise, cutoff)
    found, model, steps = backtrack(indexed, noise, cutoff, np.random.default_rng(rng))
    return SatRun(None, None, cutoff) if steps > cutoff else SatRun(found, model if found else None, steps)


def walksat(formula: ArrayLike, *, noise: float = 0.5, cutoff: int = 10_000_000, rng: Seed = None) -> SatRun:
    """Local search (Selman, Kautz and Cohen, 1994), which can find a model but never shows that there is none.

    In a random false clause it flips a variable that breaks no other clause. Failing that, it flips a random one
    with probability `noise`, and else one that breaks the fewest.
    """
    from expkit.solvers._sat_kernels import walk

    indexed = _indexed(formula)
    noise, cutoff = _settings(noise, cutoff)
    model, steps = walk(indexed, noise, cutoff, np.random.default_rng(rng))
    return SatRun(None, None, cutoff) if steps > cutoff else SatRun(True, model, steps)


def _settings(noise: float, cutoff: int) -> tuple[float, int]:
    # The loops count in 64 bits.
    return between("noise", noise, 0, 1), min(whole("cutoff", cutoff), 2**62)


def _indexed(formula: ArrayLike) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """As the `Formula` of the compiled loops."""
    shape = "A formula has a row of 3 whole numbers for each clause, such as [[1, -2, 3]]"
    try:
        clauses = np.asarray(formula)
    except ValueError:
        raise InputError(f"{shape}, but its rows differ in length.") from None
    if clauses.shape[1:] != (3,) or not len(clauses) or clauses.dtype.kind not in "iu":
        raise InputError(f"{shape}. This has the shape {clauses.shape} and the type {clauses.dtype}.")
    variable = np.abs(clauses.astype(float))
    wrong = (variable == 0) | (variable > _MOST_VARIABLES) | (variable == np.roll(variable, 1, axis=1))
    if wrong.any():
        row = wrong.any(axis=1).argmax()
        raise InputError(
            f"Row {row} of the formula is {clauses[row].tolist()}. A clause holds three different variables, "
            f"numbered from 1 to {_MOST_VARIABLES:,}."
        )
    literals = np.ascontiguousarray(2 * (variable.astype(np.int64) - 1) + (clauses < 0))
    order = literals.argsort(axis=None, kind="stable")
    return literals, np.searchsorted(literals.ravel()[order], np.arange(2 * int(variable.max()) + 1)), order // 3
