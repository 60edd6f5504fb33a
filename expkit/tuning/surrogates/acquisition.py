"""Where SPO and SKO run next: the first design, and the points that a fitted model favours."""

import math
from collections.abc import Callable, Collection, Generator
from typing import Any

import numpy as np

from expkit.tuning.evidence import Evidence
from expkit.tuning.space.encoding import Cube
from expkit.tuning.surrogates.expected_improvement import log_improvement
from expkit.tuning.surrogates.models import surrogate
from expkit.tuning.trials import Request, Trials

NO_NEW_POINT = "it found no configuration that has not been tried"
_POINTS_PER_PARAMETER = 10
# One more new point for each fit per so many old ones, so that the fits grow with the logarithm of the budget.
_POINTS_PER_PROPOSAL = 25
_GROWTH_BETWEEN_REFITS = 1.4
_CANDIDATES, _LEAST_CANDIDATES, _CLIMBS = 200, 12, 2
_LAST_RESORT = 5000
_LEADERS = 5
# A worst value that lies so many times the range of all others above them is a penalty, not a measurement.
_PENALTY_GAP = 100


def planned_runs(trials: Trials) -> Generator[list[Request], None, int]:
    """The budget in runs. For a budget of time, it takes a run to tell."""
    if trials.time_budget is not None and not trials.used:
        yield from trials.run([((trials.initial or trials.add(trials.cube.uniform(1, trials.rng)))[0], 0)])
    return trials.used + trials.left


def first_design(trials: Trials, size: int | None, runs: int) -> Generator[list[Request], None, list[int]]:
    """The user's configurations, and a Latin hypercube that by default takes at most half of the budget."""
    planned = yield from planned_runs(trials)
    size = size or max(min(_POINTS_PER_PARAMETER * trials.cube.size, planned // (2 * runs) - len(trials.initial)), 2)
    trials.add(trials.cube.latin(min(size, trials.budget), trials.rng))
    return list(range(len(trials.points)))


def evidence_of(trials: Trials, log: bool) -> Evidence:
    """A penalty such as 1e9 is drawn in, or the model would see no difference between the other runs."""
    evidence = Evidence.of(trials, log)
    real = np.unique(evidence.values[evidence.worked])
    if len(real) > 2 and real[-1] - real[-2] > _PENALTY_GAP * (span := real[-2] - real[0]):
        evidence.values = np.minimum(evidence.values, real[-2] + span)
    return evidence


class Adviser:
    def __init__(self, trials: Trials, model: str, criterion: str, batch: int | None) -> None:
        self._trials, self._criterion, self._batch = trials, criterion, batch
        self.model = surrogate(model, trials.cube, trials.rng)
        self._refit_at = 0.0

    def fit(self, evidence: Evidence, values: np.ndarray, noisy: bool, **options: Any) -> None:
        trials = self._trials
        if refit := trials.used >= self._refit_at:
            self._refit_at = trials.used * _GROWTH_BETWEEN_REFITS
        self.model.fit(self.points(evidence), values, evidence.counts, noisy, refit, **options)

    def points(self, evidence: Evidence) -> np.ndarray:
        return np.array(self._trials.points)[evidence.numbers]

    def propose(self, evidence: Evidence, values: np.ndarray, best: float, taken: Collection[int]) -> np.ndarray:
        """Promising points in the region, none of them `taken`. The search starts near those of least `values`."""
        trials = self._trials
        criterion = "ei" if self._criterion == "exp" and not evidence.is_log else self._criterion
        closed = set(_keys(np.array(trials.points)[list(taken)]))

        def score(points: np.ndarray) -> np.ndarray:
            gains = log_improvement(*self.model.predict(points), best, criterion, self.model.noise)
            return np.where([key in closed for key in _keys(points)], -np.inf, np.maximum(gains, -1e300))

        size = min(self._batch or 1 + len(values) // _POINTS_PER_PROPOSAL, max(trials.left, 1))
        leaders = self.points(evidence)[np.argsort(values, kind="stable")[:_LEADERS]]
        found = _climb(trials.cube, trials.rng, score, leaders, size)
        if not len(found):
            found = trials.cube.uniform(_LAST_RESORT, trials.rng)
        fresh = {key: point for key, point in zip(_keys(found), found, strict=True) if key not in closed}
        return np.array(list(fresh.values())[:size]).reshape(-1, trials.cube.size)


def _climb(
    cube: Cube, rng: np.random.Generator, score: Callable[[np.ndarray], np.ndarray], leaders: np.ndarray, size: int
) -> np.ndarray:
    """The ends of `size` short searches. Being independent, they spread a batch over the promising places."""
    each, searches = max(_CANDIDATES // size, _LEAST_CANDIDATES), np.arange(size)
    best, scores = np.empty((size, cube.size)), np.full(size, -np.inf)
    centres = leaders[rng.integers(len(leaders), size=size * each)]
    for climb in range(1 + _CLIMBS):
        anywhere = cube.uniform(size * each, rng)
        points, allowed = cube.snap(_near(cube, rng, centres, anywhere))
        is_uniform = ~allowed | (np.arange(len(points)) % 2 == 0) & (climb == 0)
        points[is_uniform] = anywhere[is_uniform]
        found = score(points).reshape(size, each)
        winners = found.argmax(axis=1)
        better = found[searches, winners] >= scores
        best[better] = points.reshape(size, each, -1)[searches, winners][better]
        scores, centres = np.maximum(scores, found.max(axis=1)), np.repeat(best, each, axis=0)
    return best[scores > -np.inf]


def _near(cube: Cube, rng: np.random.Generator, centres: np.ndarray, anywhere: np.ndarray) -> np.ndarray:
    """Steps of many lengths, with a coordinate drawn anew now and then, and wherever the centre has none."""
    width = cube.high - cube.low
    lengths = np.exp(rng.uniform(math.log(0.01), math.log(0.3), (len(centres), 1)))
    moved = centres + lengths * width * ~cube.categorical * rng.standard_normal(centres.shape)
    drawn = np.where(np.isnan(anywhere), cube.low + width * rng.random(centres.shape), anywhere)
    return np.where(np.isnan(centres) | (rng.random(centres.shape) < 0.5 / cube.size), drawn, moved)


def _keys(points: np.ndarray) -> list[bytes]:
    return [row.tobytes() for row in np.nan_to_num(points, nan=-1).round(12) + 0.0]
