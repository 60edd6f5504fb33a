"""Search under limits with a Kriging model of each response, for integer factors."""

import itertools
import math
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from expkit._core.arguments import Seed, check_alpha, whole
from expkit._core.text import count
from expkit.doe.designs.factors import FactorSpecs
from expkit.doe.metamodels.kriging import kriging_factors, misfit
from expkit.doe.metamodels.kriging_core import KrigingCore
from expkit.doe.sequential.constraints import ConstrainedSearch, Goal, Limits
from expkit.doe.sequential.kriging import reason_to_stop, run_first_design, space_filling
from expkit.doe.sequential.trials import Target, Trials

_LARGEST_GRID = 5_000
_SAMPLE = 1_000


def constrained_kriging(
    target: Target,
    factors: FactorSpecs,
    *,
    limits: Limits,
    budget: int,
    initial_points: int | None = None,
    patience: int = 30,
    response: str = "cost",
    maximize: bool | None = None,
    instances: Any = None,
    runs: int = 5,
    alpha: float = 0.05,
    workers: int = 0,
    rng: Seed = None,
) -> ConstrainedSearch:
    """A global search for the best mean response while other means keep their `limits`. It needs no feasible start.

    After a Latin hypercube of `initial_points`, each round runs the new point that the models predict to be best, or
    one beside a point that they miss in cross-validation. It ends after `patience` rounds of the first kind without a
    significant gain, or after `budget` runs.
    """
    check_alpha(alpha)
    known, patience = kriging_factors(factors), whole("patience", patience)
    goal = Goal(response, limits, maximize, known)
    trials = Trials(
        target, known, goal.responses, instances=instances, runs=runs, budget=budget, workers=workers, rng=rng
    )
    run_first_design(trials, initial_points)
    grid, idle, repaired = _grid(trials), 0, False
    accepted = _records(trials, goal)
    reference = accepted[-1] if accepted else None
    while idle < patience:
        points, values = np.array(trials.points), np.array(trials.values)
        candidates = trials.fresh(_sample(trials, accepted) if grid is None else grid)
        if stopped := reason_to_stop(trials, candidates):
            return goal.result(trials, accepted, stopped, alpha)
        if (usable := np.isfinite(values).all(axis=(1, 2))).sum() < 3:
            return goal.result(trials, accepted, "fewer than 3 points are free of failed runs", alpha)
        # The models know nothing of failures, so keep away from where they happened.
        is_safe = usable[cdist(candidates, points).argmin(axis=1)]
        candidates, points = candidates[is_safe] if is_safe.any() else candidates, points[usable]
        models = [
            KrigingCore((points + 1) / 2, own.mean(axis=1), nugget=None if np.ptp(own, axis=1).any() else 0.0)
            for own in values[usable].transpose(1, 0, 2)
        ]
        # Repairs take at most every other round, or a response with a jump would use up the budget.
        missed = [] if repaired else [place for model in models if (place := misfit(model, alpha)) is not None]
        if repaired := bool(missed):
            neighbour = points[np.argsort(cdist(points[missed[:1]], points)[0])[1]]
            choice = cdist([(points[missed[0]] + neighbour) / 2], candidates).argmin()
        else:
            # Every other round gives the limits the benefit of the doubt, or a point right on one could be missed.
            choice, idle = _most_promising(models, goal, candidates, 2 * (idle % 2)), idle + 1
        trials.run(candidates[choice])
        accepted = _records(trials, goal)
        if accepted and (
            reference is None or goal.is_better(trials, trials.values[accepted[-1]], trials.values[reference], alpha)
        ):
            reference, idle = accepted[-1], 0
    return goal.result(trials, accepted, f"{count(patience, 'round')} brought no significant gain", alpha)


def _most_promising(models: list[KrigingCore], goal: Goal, candidates: np.ndarray, doubt: float) -> np.intp:
    """The best of those predicted to be feasible within `doubt` standard errors, or else the nearest to that."""
    predictions = np.column_stack([model.predict((candidates + 1) / 2) for model in models])
    scales = abs(goal.rows) @ [model.values.std() or 1 for model in models]
    errors = np.column_stack([model.prediction_variance((candidates + 1) / 2) ** 0.5 for model in models])
    excess = (-(goal.slacks(predictions) + doubt * errors @ abs(goal.rows.T)) / scales).clip(0).sum(axis=1)
    return np.lexsort((goal.sign * predictions[:, 0], excess))[0]


def _records(trials: Trials, goal: Goal) -> list[int]:
    """The feasible points that beat all before them."""
    means = np.mean(trials.values, axis=2)
    scores = np.where((goal.slacks(means) >= 0).all(axis=1), goal.sign * means[:, 0], np.inf)
    return np.flatnonzero(scores < np.minimum.accumulate(np.append(np.inf, scores[:-1]))).tolist()


def _grid(trials: Trials) -> np.ndarray | None:
    """Every setting, if they are few."""
    factors = trials.factors.values()
    sizes = [len(each.levels) or (each.high - each.low + 1 if each.integer else math.inf) for each in factors]
    if math.prod(sizes) > _LARGEST_GRID:
        return None
    axes = [each._code(list(each.levels) or np.arange(each.low, each.high + 1)) for each in factors]
    return trials.snapped(np.array(list(itertools.product(*axes))))


def _sample(trials: Trials, accepted: list[int]) -> np.ndarray:
    """Points all over the region, and at many distances from the best so far."""
    everywhere = space_filling(trials, _SAMPLE)
    if not accepted:
        return everywhere
    moves = trials.rng.standard_normal(everywhere.shape) * np.geomspace(0.005, 0.5, _SAMPLE)[:, None]
    return np.vstack([everywhere, trials.snapped((trials.points[accepted[-1]] + moves).clip(-1, 1))])
