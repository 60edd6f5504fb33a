"""What all runs so far say of any configuration, though each ran on few blocks and blocks differ in level and scale."""

import numpy as np
import pandas as pd

from expkit._stats.linear import treatment_effects
from expkit.tuning.racing.capping import was_capped
from expkit.tuning.surrogates.gaussian_process import MOST_POINTS, Process, most_telling
from expkit.tuning.trials import Trials

# The hyperparameters are learnt again when the runs have grown by this factor.
_GROWTH = 1.4
# The variance of a run over that of a block's level: small enough that the level is as good as free.
_LEVEL_PRECISION = 1e-3
# With more of the costs than this at or beyond zero, a logarithm does not suit them.
_MOST_ACROSS_ZERO = 0.1
# Deviations are taken at face value up to about this many standard deviations, and by their logarithm beyond.
_FACE_VALUE = 2.0
# Noise is lopsided if its ninth decile lies so many times as far from the median as its first.
_LOPSIDED = 1.5
# With fewer of the costs distinct, they are counts or cut off, and the long side of the noise is all that they tell.
_LEAST_DISTINCT = 0.9


class Beliefs:
    """`ranking` has the configurations that were run, the most promising first. `model` predicts the others."""

    def __init__(self, trials: Trials, *, by_ranks: bool) -> None:
        self._trials, self._by_ranks = trials, by_ranks
        self.model = Process(trials.cube.categorical)
        self.ranking: list[int] = []
        self._learnt_at = 0

    def update(self) -> None:
        trials = self._trials
        cells = [(each, block, cost) for each, known in enumerate(trials.costs) for block, cost in known.items()]
        numbers, blocks, costs = map(np.array, zip(*cells, strict=True))
        capped = np.array([trials.times[c][block] if was_capped(trials, c, block) else 0.0 for c, block, _ in cells])
        tried, rows = np.unique(numbers, return_inverse=True)
        points = np.array([trials.points[each] for each in tried])
        mean, doubt = self.model.predict(points) if self.ranking else np.zeros((2, len(tried)))
        # A capped run would have taken longer; twice as long, if runtimes forget how long they have lasted.
        values = _logarithms(np.where(capped > 0, 2 * capped, costs), blocks)
        doubt = np.hypot(doubt, self.model.noise)[rows]
        worked = np.isfinite(costs)
        is_continuous = len(np.unique(costs[worked])) >= _LEAST_DISTINCT * worked.sum()
        values = _comparable(values, blocks, mean[rows], doubt, capped > 0, self._by_ranks and is_continuous)

        counts = np.bincount(rows)
        kept = most_telling(np.bincount(rows, values) / counts, counts, MOST_POINTS)
        used = np.isin(rows, kept)
        own, where = (np.unique(each[used], return_inverse=True)[1] for each in (rows, blocks))
        estimates, errors, pure_error = treatment_effects(values[used], own, where, _LEVEL_PRECISION)
        if refit := trials.used >= _GROWTH * self._learnt_at:
            self._learnt_at = trials.used
        self.model.fit(points[kept], estimates, counts[kept], refit=refit, errors=errors, pure_error=pure_error)
        never_worked = np.bincount(rows, worked)[kept] == 0
        self.ranking = self._exact_first(tried[kept][np.lexsort((self.model.fitted(), never_worked))].tolist())

    def _exact_first(self, ranking: list[int]) -> list[int]:
        """Of a deterministic target, those that ran on every instance are known, and need no model among themselves."""
        costs, size = self._trials.costs, self._trials.most_blocks
        known = iter(sorted((each for each in range(len(costs)) if len(costs[each]) == size), key=self._exact))
        return [next(known) if len(costs[each]) == size else each for each in ranking]

    def _exact(self, configuration: int) -> tuple[int, float]:
        costs = np.array([*self._trials.costs[configuration].values()])
        return int(np.isinf(costs).sum()), costs[np.isfinite(costs)].sum()


def _logarithms(costs: np.ndarray, blocks: np.ndarray) -> np.ndarray:
    """Of costs that keep to one side of zero, or nearly, so that an instance's size adds and does not multiply."""
    worked = costs[np.isfinite(costs)]
    across = min(np.mean(worked <= 0), np.mean(worked >= 0)) if len(worked) else 1
    if across > _MOST_ACROSS_ZERO:
        return costs / (np.abs(worked).max(initial=0) or 1)
    if not across:
        return np.where(np.isinf(costs), costs, np.sign(costs) * np.log(np.abs(costs)))
    sizes = _by_block(np.where(np.isinf(costs) | (costs == 0), np.nan, np.abs(costs)), blocks, "median")
    return np.arcsinh(costs / (np.nan_to_num(sizes, nan=1) * across / _MOST_ACROSS_ZERO))


def _comparable(
    values: np.ndarray, blocks: np.ndarray, expected: np.ndarray, doubt: np.ndarray, capped: np.ndarray, mirror: bool
) -> np.ndarray:
    """Values on one scale for all blocks, with outliers drawn in and failures behind all else."""
    if (failed := np.isinf(values)).all():
        return np.zeros(len(values))
    values = np.where(failed, np.nan, values)
    values = values / _block_scales(values, blocks, expected, doubt)
    values -= _by_block(values - expected, blocks, "median")
    # How bad the bad ones are matters little, and must not set the model's scale.
    good, poor = np.nanquantile(values, [0.05, 0.75])
    width = poor - good or np.nanstd(values) or 1.0
    values = np.minimum(values, poor) + _drawn_in(np.maximum(values - poor, 0), width)
    surprises = np.where(capped, np.maximum(values - expected, 0), values - expected)
    usual = np.maximum(doubt, 1.5 * np.nanmedian(np.abs(surprises)) or width)
    surprises = _drawn_in(surprises, _FACE_VALUE * np.maximum(usual, _spreads(values, blocks) / 2))
    if mirror and doubt.all():
        surprises[~failed] = _mirrored((surprises / doubt)[~failed]) * doubt[~failed]
    values = expected + surprises
    return np.where(failed, max(np.nanquantile(values, 0.95), poor + width), values)


def _mirrored(surprises: np.ndarray) -> np.ndarray:
    """Where bad luck goes much further than good luck, it is cut to the size of good luck that is as rare.

    Such noise has a sharp lower edge, which places a configuration far better than its long tail does.
    """
    low, middle, high = np.quantile(surprises, [0.1, 0.5, 0.9])
    if high - middle < _LOPSIDED * (middle - low):
        return surprises
    opposites = np.sort(surprises)[::-1][surprises.argsort().argsort()]
    return np.where(surprises > middle, np.minimum(surprises, 2 * middle - opposites), surprises)


def _block_scales(values: np.ndarray, blocks: np.ndarray, expected: np.ndarray, doubt: np.ndarray) -> np.ndarray:
    """How much more each block spreads than its configurations explain, as far as that is more than chance."""
    spreads, sizes = _spreads(values, blocks), _by_block(values, blocks, "count")
    explained = np.sqrt(
        _spreads(np.where(np.isnan(values), np.nan, expected), blocks) ** 2 + _by_block(doubt, blocks) ** 2
    )
    if not (known := spreads > 0).any():
        return np.ones(len(values))
    logs = np.log(spreads[known] / (explained[known] if explained[known].all() else 1))
    logs -= logs.mean()
    chance = 2 / (sizes[known] - 1)
    real = max(np.average(logs**2 - chance, weights=1 / chance), 0)
    scales = np.ones(len(values))
    scales[known] = np.exp(logs * real / (real + chance))
    return scales


def _spreads(values: np.ndarray, blocks: np.ndarray) -> np.ndarray:
    """Like a standard deviation, but from the mean root of deviations, which neither outliers nor ties upset."""
    return 1.5 * _by_block(np.sqrt(np.abs(values - _by_block(values, blocks, "median"))), blocks) ** 2


def _by_block(values: np.ndarray, blocks: np.ndarray, statistic: str = "mean") -> np.ndarray:
    return pd.Series(values).groupby(blocks).transform(statistic).to_numpy(float)


def _drawn_in(deviations: np.ndarray, width: np.ndarray | float) -> np.ndarray:
    return width * np.arcsinh(deviations / width)
