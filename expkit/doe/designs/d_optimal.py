"""D-optimal designs, by coordinate exchange."""

from itertools import accumulate, product

import numpy as np

from expkit._core.arguments import Seed, whole
from expkit._core.errors import InputError
from expkit._core.text import count
from expkit.doe.designs.aliases import width
from expkit.doe.designs.building import build, check_runs, design_factors
from expkit.doe.designs.design import Design, Model
from expkit.doe.designs.factors import Factor, Factors, FactorSpecs
from expkit.doe.designs.terms import Term, model_matrix, terms_of

MOST_COEFFICIENTS, MOST_OPTIMAL_RUNS = 200, 1000
_SPARE_RUNS = 5
_MOST_PASSES = 50
# A pass over the runs that raises the D-efficiency by less than this share is the last.
_LEAST_GAIN = 5e-4
# Makes a singular start invertible.
_RIDGE = 1e-6


def d_optimal(
    factors: FactorSpecs,
    runs: int | None = None,
    *,
    model: Model = "quadratic",
    starts: int | None = None,
    rng: Seed = None,
) -> Design:
    """The runs with the largest det(X'X) that a search finds for `model`: by default five more than its coefficients.

    It takes up to 200 coefficients and 1,000 runs. By default it tries 20 random `starts`, or fewer if they are slow.
    """
    found = design_factors(factors)
    terms = terms_of(found, model)
    size = width(found, terms)
    if not 1 < size <= MOST_COEFFICIENTS:
        raise InputError(f"The model has {count(size, 'coefficient')}, but d_optimal takes 2 to {MOST_COEFFICIENTS}.")
    runs = check_runs(size + _SPARE_RUNS if runs is None else whole("runs", runs), MOST_OPTIMAL_RUNS)
    if runs < size:
        raise InputError(f"The model has {size} coefficients, so it needs at least {size} runs, not {runs}.")
    starts = min(20, max(2, 100_000 // (runs * size))) if starts is None else whole("starts", starts)
    exchange, rng = _Exchange(found, terms), np.random.default_rng(rng)
    _, best = max((exchange.climb(runs, rng) for _ in range(starts)), key=lambda result: result[0])
    points = exchange.values[best[np.lexsort(best.T)]]
    note = f"This is the best of {count(starts, 'random start')}, and not proven optimal."
    design = build(found, points, "D-optimal design", model if isinstance(model, str) else terms, [note])
    design.require_estimable()
    return design


class _Exchange:
    """The levels of all factors are numbered in one sequence, and a run is a level for each factor."""

    def __init__(self, factors: Factors, terms: list[Term]) -> None:
        levels = [_levels(factor, max(term.count(name) for term in terms)) for name, factor in factors.items()]
        self.values = np.concatenate(levels)
        self._sizes = np.array([len(each) for each in levels])
        self._owners = np.repeat(np.arange(len(levels)), self._sizes)
        # A run's features are its main-effect columns, and each column of the model multiplies a few of those.
        own = [
            model_matrix({name: factor}, values[:, None], [(name,)])[0][:, 1:]
            for (name, factor), values in zip(factors.items(), levels, strict=True)
        ]
        ends = list(accumulate((block.shape[1] for block in own), initial=1))
        places = {name: range(ends[i], ends[i + 1]) for i, name in enumerate(factors)}
        self._features = np.zeros((len(self.values), ends[-1]))
        for i, block in enumerate(own):
            self._features[self._owners == i, ends[i] : ends[i + 1]] = block
        self._features[self._owners == 0, 0] = 1
        degree = max(map(len, terms))
        columns = [parts for term in [(), *terms] for parts in product(*(places[name] for name in term))]
        self._parts = np.array([parts + (0,) * (degree - len(parts)) for parts in columns]).T

    def climb(self, runs: int, rng: np.random.Generator) -> tuple[float, np.ndarray]:
        """From a random design, change single levels while that gains. Gives log det(X'X) and the design."""
        design = rng.integers(self._sizes, size=(runs, len(self._sizes))) + self._sizes.cumsum() - self._sizes
        matrix = self._rows(self._features[design].sum(axis=1))
        ridge = _RIDGE * np.eye(matrix.shape[1])
        for _ in range(_MOST_PASSES):
            inverse, gain = np.linalg.inv(matrix.T @ matrix + ridge), 0.0
            for run, old in zip(design, matrix, strict=True):
                held = self._features[run]
                rows = self._rows(held.sum(axis=0) - held[self._owners] + self._features)
                scaled = rows @ inverse
                ratios = (1 + (scaled * rows).sum(axis=1)) * (1 - old @ inverse @ old) + (scaled @ old) ** 2
                if ratios[level := ratios.argmax()] > 1 + 1e-6 and level not in run:
                    for row, sign in ((rows[level], 1), (old, -1)):
                        direction = inverse @ row
                        inverse -= np.outer(direction, direction / (sign + row @ direction))
                    run[self._owners[level]], old[:] = level, rows[level]
                    gain += np.log(ratios[level]) / len(old)
            if gain < _LEAST_GAIN:
                break
        return float(np.linalg.slogdet(matrix.T @ matrix + ridge)[1]), design

    def _rows(self, features: np.ndarray) -> np.ndarray:
        return features[:, self._parts].prod(axis=1)


def _levels(factor: Factor, degree: int) -> np.ndarray:
    levels = np.linspace(-1, 1, len(factor.levels) or {0: 2, 1: 2, 2: 3}.get(degree, 4 * degree + 1))
    return np.unique(factor._code(factor._decode(levels)).round(14)) if factor.integer else levels
