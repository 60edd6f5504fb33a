"""The best setting under limits on other responses: by generalised response surface search, or by Kriging."""

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import optimize
from scipy.linalg import hadamard
from scipy.spatial.distance import cdist

from expkit._core.arguments import Seed, check_alpha, finite, flag, whole
from expkit._core.directions import says_gain
from expkit._core.errors import InputError
from expkit._core.result import RoundedResult
from expkit._core.text import count, listing
from expkit.doe import _text
from expkit.doe.designs.factors import (
    Factors,
    FactorSpecs,
    as_table,
    coded,
    factors_of,
    natural,
    require_free_names,
    setting_at,
    setting_text,
)
from expkit.doe.metamodels.ordinary_kriging import OrdinaryKriging, kriging_factors
from expkit.doe.sequential.kriging_design import reason_to_stop, run_first_design, space_filling
from expkit.doe.sequential.trials import PointTrials, Target, mean_bounds

# For each response an upper limit, or `(low, high)` with None for no limit.
Limits = Mapping[str, Any]
# The first step goes this share of the way to the nearest predicted boundary, and each later one half as far.
_REACH = 0.8
_STEPS = 6
_SHRINKINGS = 2
# Nearer to a boundary than this, in coded units, the direction is lost in rounding.
_NEAREST = 1e-9
_LARGEST_GRID = 5_000
_SAMPLE = 1_000


@dataclass(frozen=True, eq=False, repr=False)
class ConstrainedSearch(RoundedResult):
    """`points` has each point in the order of running, with its mean responses and whether it is `feasible`.

    `accepted` marks those that became the best so far. `kkt_residual` is the part of the goal's slope at the last of
    them that no binding limit or bound explains, as a share of the steepest slope met: near 0 at an optimum. It is
    None where no slopes were measured.
    """

    response: str
    factors: Factors
    limits: dict[str, tuple[float, float]]
    maximize: bool
    points: pd.DataFrame
    runs: pd.DataFrame
    stopped: str
    kkt_residual: float | None

    @property
    def best(self) -> dict[str, Any] | None:
        """None if no point kept the limits."""
        path = self.to_frame()
        return setting_at(path[list(self.factors)], -1) if len(path) else None

    def to_frame(self) -> pd.DataFrame:
        """The accepted points."""
        return self.points[self.points["accepted"]].drop(columns=["feasible", "accepted"])


class _LimitedGoal:
    """A response to minimise, or to maximise, while the means of others keep their limits."""

    def __init__(self, response: str, limits: Limits, maximize: bool | None, factors: Factors) -> None:
        if not isinstance(limits, Mapping) or not limits or response in limits:
            raise InputError(f"limits= maps other responses to their limits, as in {{'time': 5}}, not {limits!r}.")
        require_free_names(factors, "feasible", "accepted")
        self.limits = {name: _ends(name, given) for name, given in limits.items()}
        self.responses = [response, *limits]
        self.maximize = says_gain(response) if maximize is None else flag("maximize", maximize)
        self.sign = -1 if self.maximize else 1
        ends = np.array(list(self.limits.values()))
        own = np.eye(len(self.responses))[1:]
        rows, bounds = np.vstack([-own, own]), np.concatenate([-ends[:, 0], ends[:, 1]])
        # Every limit in the form rows @ responses ≤ bounds.
        self.rows, self._bounds = rows[np.isfinite(bounds)], bounds[np.isfinite(bounds)]

    def slacks(self, means: np.ndarray) -> np.ndarray:
        """The responses lie along the last axis. A failed run makes every slack NaN."""
        return self._bounds - means @ self.rows.T

    def is_better(self, trials: PointTrials, new: np.ndarray, old: np.ndarray, alpha: float) -> bool:
        """By a one-sided t test, paired by instance, or on one instance by seed."""
        return mean_bounds(trials.units(self.sign * (old[0] - new[0])), alpha)[0] > 0

    def result(
        self, trials: PointTrials, accepted: list[int], stopped: str, alpha: float, kkt_residual: float | None = None
    ) -> ConstrainedSearch:
        means = np.mean(trials.values, axis=2)
        points = natural(trials.factors, np.array(trials.points)).join(pd.DataFrame(means, columns=self.responses))
        points = points.assign(feasible=(self.slacks(means) >= 0).all(axis=1), accepted=points.index.isin(accepted))
        caveats = [f"Stopped because {stopped}.", *_text.kkt_caveats(kkt_residual), *trials.caveats]
        if accepted and trials.replicates > 1:
            slacks = self.slacks(trials.values[accepted[-1]].T).T
            if any(mean_bounds(trials.units(slack), alpha)[0] < 0 for slack in slacks):
                caveats.append("The mean keeps its limit by less than its error, so the true mean may break it.")
            caveats.append("The setting was chosen on these seeds, which flatters it. Confirm it with new runs.")
        points.index = pd.RangeIndex(1, len(points) + 1, name="point")
        finding = _text.constrained_summary(points, self.responses[0], self.limits, trials.factors, len(trials.runs))
        return ConstrainedSearch(
            self.responses[0],
            trials.factors,
            self.limits,
            self.maximize,
            points,
            trials.runs,
            stopped=stopped,
            kkt_residual=kkt_residual,
            summary=trials.failures("Their points count as infeasible.") + finding,
            caveats=tuple(caveats),
        )


def interior_direction(slope: np.ndarray, normals: np.ndarray, slacks: np.ndarray) -> np.ndarray:
    """Descent that bends away from near boundaries. `normals` has a row for each limit and each bound."""
    scaled = np.linalg.pinv(normals / slacks[:, None])
    return -scaled @ (scaled.T @ slope)


def unexplained_slope(slope: np.ndarray, binding: np.ndarray) -> float:
    """How far -slope is from the cone of the binding limits' gradients: 0 where the KKT conditions hold."""
    return float(optimize.nnls(binding.T, -slope)[1] if len(binding) else np.linalg.norm(slope))


def _ends(name: str, given: Any) -> tuple[float, float]:
    pair = given if isinstance(given, tuple | list) and len(given) == 2 else (None, given)
    low, high = (
        endless if end is None else finite(f"limits[{name!r}]", end)
        for end, endless in zip(pair, (-np.inf, np.inf), strict=True)
    )
    if low >= high or np.isinf([low, high]).all():
        raise InputError(
            f"The limit of {name!r} is {given!r}. Give an upper limit, or (low, high) with low below high."
        )
    return low, high


def constrained_search(
    target: Target,
    factors: FactorSpecs,
    *,
    limits: Limits,
    budget: int,
    start: Mapping[str, float] | None = None,
    width: float = 0.1,
    response: str = "cost",
    maximize: bool | None = None,
    instances: Any = None,
    runs: int = 5,
    alpha: float = 0.05,
    workers: int = 0,
    rng: Seed = None,
) -> ConstrainedSearch:
    """A local search over real factors for the best mean response, while other means keep their `limits`.

    `start`, by default the centre, must lie strictly inside the limits and ranges. Slopes come from a resolution III
    design that spans `width` of each range. `budget` is a number of runs.
    """
    check_alpha(alpha)
    known = factors_of(factors)
    here = _start(known, start)
    goal = _LimitedGoal(response, limits, maximize, known)
    if not 0 < finite("width", width) <= 1:
        raise InputError(f"width= is a share of each range, above 0 and at most 1, not {width!r}.")
    trials = PointTrials(
        target, known, goal.responses, instances=instances, runs=runs, budget=budget, workers=workers, rng=rng
    )
    design = hadamard(2 ** len(known).bit_length())[:, 1 : len(known) + 1]
    trials.require(1 + len(design))
    values = trials.run(here)[0]
    if not (goal.slacks(means := values.mean(axis=1)) > 0).all():
        seen = setting_text(dict(zip(goal.responses, means, strict=True)))
        cause = "runs failed there" if np.isnan(means).any() else f"it gives {seen}"
        raise InputError(f"The start must lie strictly inside the limits, but {cause}. Give another start=.")

    accepted = [0]
    steepest = 0.0
    shrinkings = 0
    bounds = np.vstack([-np.eye(len(known)), np.eye(len(known))])
    while True:
        slopes = _slopes(trials, here.clip(width - 1, 1 - width) + width * design)
        if slopes is None:
            return goal.result(trials, accepted, "too many runs failed around the last point", alpha)
        slope, normals = goal.sign * slopes[0], np.vstack([goal.rows @ slopes, bounds])
        slacks = np.concatenate([goal.slacks(values.mean(axis=1)), 1 - bounds @ here])
        steepest = max(steepest, float(np.linalg.norm(slope)))
        # A boundary binds if it passes through the local design.
        residual = unexplained_slope(slope, normals[slacks <= width * abs(normals).sum(axis=1)]) / (steepest or 1)
        slacks = np.maximum(slacks, _NEAREST * np.linalg.norm(normals, axis=1))
        direction = interior_direction(slope, normals, slacks)
        nearness = (normals @ direction / slacks).max()

        line = [here + _REACH / nearness / 2**step * direction for step in range(_STEPS) if nearness > 0]
        if moves := dict(_line_search(trials, goal, line, values, alpha / _STEPS, reserve=1 + len(design))):
            accepted += moves
            here, values = moves[accepted[-1]], trials.values[accepted[-1]]
            continue
        if not trials.affords(1 + len(design)):
            return goal.result(trials, accepted, trials.spent, alpha, residual)
        if shrinkings == _SHRINKINGS:
            return goal.result(trials, accepted, "no step was both feasible and significantly better", alpha, residual)
        width = width / 2
        shrinkings = shrinkings + 1


def _line_search(
    trials: PointTrials, goal: _LimitedGoal, line: list[np.ndarray], before: np.ndarray, alpha: float, *, reserve: int
) -> Iterator[tuple[int, np.ndarray]]:
    """The feasible points that significantly beat the values `before`, each better than the last, with their places."""
    best = before
    for point in line:
        # Keep enough for the slopes at the new point, and so for its KKT residual.
        if not trials.affords(reserve):
            return
        place = len(trials.points)
        new = trials.run(point)[0]
        inside = len(trials.points) > place and (goal.slacks(new.mean(axis=1)) > 0).all()
        is_best = goal.sign * (new[0].mean() - best[0].mean()) < 0
        if inside and is_best and goal.is_better(trials, new, before, alpha):
            best = new
            yield place, point
        elif best is not before:
            return


def _start(factors: Factors, start: Mapping[str, float] | None) -> np.ndarray:
    if discrete := [name for name, factor in factors.items() if factor.integer or factor.levels]:
        raise InputError(f"Small steps need real factors, unlike {listing(discrete)}. Use constrained_kriging.")
    point = np.zeros(len(factors)) if start is None else coded(factors, as_table(start)).to_numpy()[0]
    if outside := [name for name, value in zip(factors, point, strict=True) if abs(value) > 1 - _NEAREST]:
        raise InputError(f"The start must lie strictly inside the range of {listing(outside)}.")
    return point


def _slopes(trials: PointTrials, points: np.ndarray) -> np.ndarray | None:
    """A row for each response, from the replicates that succeeded at every point."""
    values = trials.run(points)
    if not (complete := np.isfinite(values).all(axis=(0, 1))).any():
        return None
    means = values[:, :, complete].mean(axis=2)
    return np.linalg.lstsq(points - points.mean(axis=0), means - means.mean(axis=0))[0].T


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
    known = kriging_factors(factors)
    patience = whole("patience", patience)
    goal = _LimitedGoal(response, limits, maximize, known)
    trials = PointTrials(
        target, known, goal.responses, instances=instances, runs=runs, budget=budget, workers=workers, rng=rng
    )
    run_first_design(trials, initial_points)
    grid = _grid(trials)
    idle = 0
    repaired = False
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
            OrdinaryKriging((points + 1) / 2, own.mean(axis=1), nugget=None if np.ptp(own, axis=1).any() else 0.0)
            for own in values[usable].transpose(1, 0, 2)
        ]
        # Repairs take at most every other round, or a response with a jump would use up the budget.
        missed = [] if repaired else [place for model in models if (place := model.misfit(alpha)) is not None]
        if repaired := bool(missed):
            neighbour = points[np.argsort(cdist(points[missed[:1]], points)[0])[1]]
            choice = cdist([(points[missed[0]] + neighbour) / 2], candidates).argmin()
        else:
            # Every other round gives the limits the benefit of the doubt, or a point right on one could be missed.
            choice = _most_promising(models, goal, candidates, 2 * (idle % 2))
            idle = idle + 1
        trials.run(candidates[choice])
        accepted = _records(trials, goal)
        if accepted and (
            reference is None or goal.is_better(trials, trials.values[accepted[-1]], trials.values[reference], alpha)
        ):
            reference, idle = accepted[-1], 0
    return goal.result(trials, accepted, f"{count(patience, 'round')} brought no significant gain", alpha)


def _most_promising(models: list[OrdinaryKriging], goal: _LimitedGoal, candidates: np.ndarray, doubt: float) -> np.intp:
    """The best of those predicted to be feasible within `doubt` standard errors, or else the nearest to that."""
    predictions = np.column_stack([model.predict((candidates + 1) / 2) for model in models])
    scales = abs(goal.rows) @ [model.values.std() or 1 for model in models]
    errors = np.column_stack([model.prediction_variance((candidates + 1) / 2) ** 0.5 for model in models])
    excess = (-(goal.slacks(predictions) + doubt * errors @ abs(goal.rows.T)) / scales).clip(0).sum(axis=1)
    return np.lexsort((goal.sign * predictions[:, 0], excess))[0]


def _records(trials: PointTrials, goal: _LimitedGoal) -> list[int]:
    """The feasible points that beat all before them."""
    means = np.mean(trials.values, axis=2)
    scores = np.where((goal.slacks(means) >= 0).all(axis=1), goal.sign * means[:, 0], np.inf)
    return np.flatnonzero(scores < np.minimum.accumulate(np.append(np.inf, scores[:-1]))).tolist()


def _grid(trials: PointTrials) -> np.ndarray | None:
    """Every setting, if they are few."""
    factors = trials.factors.values()
    sizes = [len(each.levels) or (each.high - each.low + 1 if each.integer else math.inf) for each in factors]
    if math.prod(sizes) > _LARGEST_GRID:
        return None
    axes = [each.encode(list(each.levels) or np.arange(each.low, each.high + 1)) for each in factors]
    return trials.snapped(np.array(list(itertools.product(*axes))))


def _sample(trials: PointTrials, accepted: list[int]) -> np.ndarray:
    """Points all over the region, and at many distances from the best so far."""
    everywhere = space_filling(trials, _SAMPLE)
    if not accepted:
        return everywhere
    moves = trials.rng.standard_normal(everywhere.shape) * np.geomspace(0.005, 0.5, _SAMPLE)[:, None]
    return np.vstack([everywhere, trials.snapped((trials.points[accepted[-1]] + moves).clip(-1, 1))])
