"""Expected improvement and its variants (Jones et al. 1998; Huang et al. 2006), and the search for its maximum."""

import math
from collections.abc import Callable, Collection
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from expkit._core.arguments import finite, one_of
from expkit._core.errors import InputError
from expkit.tuning.space.encoding import Cube
from expkit.tuning.surrogates.gaussian_process import REFIT_GROWTH, GaussianProcess
from expkit.tuning.surrogates.models import ModelName, TrainingData, surrogate
from expkit.tuning.trials import Trials

Criterion = Literal["ei", "ei2", "exp", "augmented"]
CRITERIA: tuple[Criterion, ...] = get_args(Criterion)

# One more new point for each fit per so many old ones, so that the fits grow with the logarithm of the budget.
_POINTS_PER_PROPOSAL = 25
_CANDIDATES = 200
_LEAST_CANDIDATES = 12
_CLIMBS = 2
_LAST_RESORT = 5000
_LEADERS = 5
# Beyond so many deviations the closed forms cancel, and a continued fraction of this depth is exact.
_TAIL, _DEPTH = 4.0, 40
# Below this gain in logs, two terms of the series of 1 - exp(-gain) lose less than the closed form.
_SMALL_GAIN = 1e-5


def expected_improvement(
    mean: ArrayLike, sd: ArrayLike, best: float, *, criterion: Criterion = "ei", noise: float = 0.0
) -> np.ndarray | float:
    """The expectation of I = max(best - cost, 0), for a cost predicted as `mean` with standard deviation `sd`.

    criterion: "ei"; "ei2" for the expectation of I squared; "exp" if `mean` and `sd` are of the cost's natural
        logarithm, while `best` is a cost; "augmented" for "ei" times 1 - noise / sqrt(sd² + noise²).
    noise: the standard deviation of one run, for "augmented".
    """
    criterion = one_of("criterion", criterion, CRITERIA)
    best = finite("best", best)
    noise = finite("noise", noise, 0)
    try:
        means, sds = np.broadcast_arrays(np.asarray(mean, float), np.asarray(sd, float))
    except (TypeError, ValueError):
        raise InputError("mean and sd are numbers, or arrays of numbers of the same shape.") from None
    if not (np.isfinite(means) & np.isfinite(sds) & (sds >= 0)).all():
        raise InputError("Every mean is a finite number, and every sd a finite number, 0 or more.")
    if noise and criterion != "augmented":
        raise InputError(f"noise= belongs to the criterion 'augmented', not to {criterion!r}.")
    if criterion == "exp" and best <= 0:
        raise InputError(f"The criterion 'exp' is for positive costs, but best is {best}.")
    gains = np.exp(log_improvement(means, sds, np.log(best) if criterion == "exp" else best, criterion, noise))
    return gains if gains.ndim else float(gains)


@np.errstate(all="ignore")
def log_improvement(mean: np.ndarray, sd: np.ndarray, best: float, criterion: Criterion, noise: float) -> np.ndarray:
    """The logarithm, which still ranks points where the criterion underflows. `best` is on the model's scale."""
    first, second = _log_moments(best - mean, sd)
    if criterion == "ei2":
        return second
    if criterion == "augmented" and noise:
        total = np.hypot(sd, noise)
        return first + 2 * np.log(sd) - np.log(total) - np.log(total + noise)
    if criterion != "exp":
        return first
    u = (best - mean) / sd
    in_tail = np.log(special.erfcx((sd - u) / np.sqrt(2)) / special.erfcx(-u / np.sqrt(2)))
    # The logarithm of the expected cost / best, given that the cost is below best.
    share = np.where(u < 0, in_tail, sd**2 / 2 + mean - best + special.log_ndtr(u - sd) - special.log_ndtr(u))
    typical = np.exp(second - first)
    gain = np.where(
        typical < _SMALL_GAIN, first + np.log1p(-typical / 2), special.log_ndtr(u) + np.log(-np.expm1(share))
    )
    return np.where(first == -np.inf, first, best + gain)


def _log_moments(gap: np.ndarray, sd: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of I and of I squared."""
    u = np.where(sd > 0, gap / sd, np.where(gap > 0, np.inf, -np.inf))
    below, density = special.ndtr(u), sd * np.exp(-u * u / 2) / np.sqrt(2 * np.pi)
    first = gap * below + density
    second = gap * first + sd**2 * below
    # The ratio of the k-th moment to the one before is k / (-u + the next such ratio).
    ratio = np.zeros_like(u)
    for k in range(_DEPTH, 1, -1):
        ratio = k / (ratio - u)
    far = special.log_ndtr(u) + np.log(sd / (ratio - u))
    return np.where(u < -_TAIL, far, np.log(first)), np.where(u < -_TAIL, far + np.log(sd * ratio), np.log(second))


class Acquisition:
    """Fits a surrogate, and proposes the points at which a criterion of improvement is largest."""

    def __init__(self, trials: Trials, model: ModelName, criterion: Criterion, batch: int | None) -> None:
        self._trials, self._criterion, self._batch = trials, criterion, batch
        self.model = surrogate(model, trials.cube, trials.rng)
        self._refit_at = 0.0

    def fit(
        self, data: TrainingData, values: np.ndarray, noisy: bool, pure_error: tuple[float, float] = (0, 0)
    ) -> None:
        if not isinstance(self.model, GaussianProcess):
            self.model.fit(self.points(data), values, data.counts, noisy)
            return
        if refit := self._trials.used >= self._refit_at:
            self._refit_at = REFIT_GROWTH * self._trials.used
        self.model.fit(self.points(data), values, data.counts, noisy, refit=refit, pure_error=pure_error)

    def points(self, data: TrainingData) -> np.ndarray:
        return np.array(self._trials.points)[data.numbers]

    def propose(self, data: TrainingData, values: np.ndarray, best: float, taken: Collection[int]) -> np.ndarray:
        """Promising points in the region, none of them `taken`. The search starts near those of least `values`."""
        trials = self._trials
        criterion = "ei" if self._criterion == "exp" and not data.scale.is_log else self._criterion
        closed = set(_keys(np.array(trials.points)[list(taken)]))

        def score(points: np.ndarray) -> np.ndarray:
            gains = log_improvement(*self.model.predict(points), best, criterion, self.model.noise)
            return np.where([key in closed for key in _keys(points)], -np.inf, np.maximum(gains, -1e300))

        size = min(self._batch or 1 + len(values) // _POINTS_PER_PROPOSAL, max(trials.left, 1))
        leaders = self.points(data)[np.argsort(values, kind="stable")[:_LEADERS]]
        found = _local_searches(trials.cube, trials.rng, score, leaders, size)
        if not len(found):
            found = trials.cube.uniform(_LAST_RESORT, trials.rng)
        fresh = {key: point for key, point in zip(_keys(found), found, strict=True) if key not in closed}
        return np.array(list(fresh.values())[:size]).reshape(-1, trials.cube.size)


def _local_searches(
    cube: Cube, rng: np.random.Generator, score: Callable[[np.ndarray], np.ndarray], leaders: np.ndarray, size: int
) -> np.ndarray:
    """The ends of `size` short searches. Being independent, they spread a batch over the promising places."""
    each = max(_CANDIDATES // size, _LEAST_CANDIDATES)
    searches = np.arange(size)
    best = np.empty((size, cube.size))
    scores = np.full(size, -np.inf)
    centres = leaders[rng.integers(len(leaders), size=size * each)]
    for climb in range(1 + _CLIMBS):
        anywhere = cube.uniform(size * each, rng)
        points, allowed = cube.snap(_neighbours(cube, rng, centres, anywhere))
        is_uniform = ~allowed | (np.arange(len(points)) % 2 == 0) & (climb == 0)
        points[is_uniform] = anywhere[is_uniform]
        found = score(points).reshape(size, each)
        winners = found.argmax(axis=1)
        better = found[searches, winners] >= scores
        best[better] = points.reshape(size, each, -1)[searches, winners][better]
        scores = np.maximum(scores, found.max(axis=1))
        centres = np.repeat(best, each, axis=0)
    return best[scores > -np.inf]


def _neighbours(cube: Cube, rng: np.random.Generator, centres: np.ndarray, anywhere: np.ndarray) -> np.ndarray:
    """Steps of many lengths, with a coordinate drawn anew now and then, and wherever the centre has none."""
    lengths = np.exp(rng.uniform(math.log(0.01), math.log(0.3), (len(centres), 1)))
    moved = centres + lengths * (cube.high - cube.low) * ~cube.categorical * rng.standard_normal(centres.shape)
    drawn = np.where(np.isnan(anywhere), cube.scaled(rng.random(centres.shape)), anywhere)
    return np.where(np.isnan(centres) | (rng.random(centres.shape) < 0.5 / cube.size), drawn, moved)


def _keys(points: np.ndarray) -> list[bytes]:
    return [row.tobytes() for row in np.nan_to_num(points, nan=-1).round(12) + 0.0]
