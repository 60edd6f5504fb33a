"""Surrogate models of the cost: the default method's, and the Kriging, random forest and linear models of SPO.

Each works on the unit cube, and predicts a mean with its standard deviation.
"""

from typing import Literal, Self, get_args

import numpy as np
import pandas as pd

from expkit._core import groups
from expkit._stats import linear
from expkit.tuning._cost_scale import Statistic, complete_standing, guided_values, spo_values
from expkit.tuning.space.encoding import Cube
from expkit.tuning.surrogates.gaussian_process import MOST_POINTS, REFIT_GROWTH, GaussianProcess, most_informative
from expkit.tuning.trials import Trials

ModelName = Literal["kriging", "forest", "linear"]
MODELS: tuple[ModelName, ...] = get_args(ModelName)
_TREES = 16
_POINTS_PER_TERM = 2
_MOST_TERMS = 300
# The variance of a run over that of a block's level: small enough that the level is as good as free.
_LEVEL_PRECISION = 1e-3


class Forest:
    """A random forest. The deviation is that between the trees."""

    def __init__(self, cube: Cube, rng: np.random.Generator) -> None:
        self._cube = cube
        self._rng = rng
        self.noise = 0.0

    def fit(self, points: np.ndarray, values: np.ndarray, counts: np.ndarray, noisy: bool) -> Self:
        from sklearn.ensemble import RandomForestRegressor

        self._centre, self._scale = values.mean(), values.std() or 1.0
        seed = int(self._rng.integers(2**32))
        leaf = 3 if noisy else 1
        forest = RandomForestRegressor(_TREES, max_features=5 / 6, min_samples_leaf=leaf, random_state=seed)
        # As weights, the runs of an incumbent would crowd the other points out of the bootstrap samples.
        self._trees = forest.fit(_columns(self._cube, points), (values - self._centre) / self._scale).estimators_
        self.noise = float(np.sqrt(np.mean(counts * (values - self.predict(points)[0]) ** 2))) if noisy else 0.0
        return self

    def predict(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        columns = np.ascontiguousarray(_columns(self._cube, points), np.float32)
        votes = np.array([tree.predict(columns, check_input=False) for tree in self._trees])
        return self._centre + self._scale * votes.mean(axis=0), self._scale * votes.std(axis=0)


class Linear:
    """Bayesian ridge regression on the parameters, and on their squares and products once the points allow."""

    def __init__(self, cube: Cube) -> None:
        self._cube = cube
        self.noise = 0.0

    def fit(self, points: np.ndarray, values: np.ndarray, counts: np.ndarray, noisy: bool) -> Self:
        from sklearn.linear_model import BayesianRidge

        self._centre, self._scale = values.mean(), values.std() or 1.0
        self._room = min(len(points) // _POINTS_PER_TERM, _MOST_TERMS)
        # Unweighted, since the lack of fit does not shrink with a point's runs.
        self._ridge = BayesianRidge(fit_intercept=False).fit(self._terms(points), (values - self._centre) / self._scale)
        self.noise = float(self._scale / np.sqrt(self._ridge.alpha_)) if noisy else 0.0
        return self

    def predict(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        terms = self._terms(points)
        variances = np.maximum((terms @ self._ridge.sigma_ * terms).sum(axis=1), 0)
        return self._centre + self._scale * (terms @ self._ridge.coef_), self._scale * np.sqrt(variances)

    def _terms(self, points: np.ndarray) -> np.ndarray:
        terms = np.column_stack([np.ones(len(points)), _columns(self._cube, points)])
        numbers = _coded(points[:, ~self._cube.categorical])
        size = numbers.shape[1]
        for left, right in (np.diag_indices(size), np.triu_indices(size, 1)):
            if terms.shape[1] + len(left) > self._room:
                break
            terms = np.column_stack([terms, numbers[:, left] * numbers[:, right]])
        return terms


def surrogate(model: ModelName, cube: Cube, rng: np.random.Generator) -> GaussianProcess | Forest | Linear:
    if model == "kriging":
        return GaussianProcess(cube.categorical)
    return Forest(cube, rng) if model == "forest" else Linear(cube)


def _coded(numbers: np.ndarray) -> np.ndarray:
    return np.nan_to_num(2 * numbers - 1)


def _columns(cube: Cube, points: np.ndarray) -> np.ndarray:
    """Numbers from -1 to 1, an indicator for each level, and one for each parameter that can be inactive."""
    conditional = [cube.parameters[name].when is not None for name in cube.names]
    places = np.floor(points * cube.cells)
    levels = [places[:, [j]] == np.arange(cube.cells[j]) for j in np.flatnonzero(cube.categorical)]
    return np.column_stack([_coded(points[:, ~cube.categorical]), *levels, np.isnan(points[:, conditional])])


class CostModel:
    """What all runs say of any configuration, though each ran on few blocks and blocks differ in level and scale.

    `ranking` has the configurations that were run, the most promising first. `process` predicts the others.
    """

    def __init__(self, trials: Trials, *, by_rank: bool) -> None:
        self._trials, self._by_rank = trials, by_rank
        self.process = GaussianProcess(trials.cube.categorical)
        self.ranking: list[int] = []
        self._refit_at = 0.0

    def update(self) -> None:
        trials = self._trials
        numbers, blocks, costs = trials.observations()
        runs = zip(numbers.tolist(), blocks.tolist(), strict=True)
        caps = np.array([trials.times[each][block] if trials.was_capped(each, block) else 0.0 for each, block in runs])
        tried, rows, counts = np.unique(numbers, return_inverse=True, return_counts=True)
        points = np.array(trials.points)[tried]
        mean, sd = self.process.predict(points) if self.ranking else np.zeros((2, len(tried)))
        sd = np.hypot(sd, self.process.noise)
        values = guided_values(costs, blocks, caps, mean[rows], sd[rows], by_rank=self._by_rank)

        kept = most_informative(np.bincount(rows, values) / counts, counts, MOST_POINTS)
        used = np.isin(rows, kept)
        own, where = (np.unique(each[used], return_inverse=True)[1] for each in (rows, blocks))
        estimates, errors, pure_error = linear.treatment_effects(values[used], own, where, _LEVEL_PRECISION)
        if refit := trials.used >= self._refit_at:
            self._refit_at = REFIT_GROWTH * trials.used
        self.process.fit(points[kept], estimates, counts[kept], refit=refit, errors=errors, pure_error=pure_error)
        never_worked = np.bincount(rows, np.isfinite(costs))[kept] == 0
        ranking = tried[kept][np.lexsort((self.process.fitted(), never_worked))].tolist()

        # Of a deterministic target, those that ran on every instance are known, and need no model among themselves.
        complete = [each for each in tried.tolist() if not trials.can_run(each)]
        known = iter(sorted(complete, key=lambda each: complete_standing(trials.costs[each].values())))
        self.ranking = [each if trials.can_run(each) else next(known) for each in ranking]


class TrainingData:
    """Runs as SPO and SKO model them. `numbers` are the configurations, and `owners` each run's place among them."""

    def __init__(self, configurations: np.ndarray, instances: np.ndarray, costs: np.ndarray, log: bool) -> None:
        self.numbers, self.owners, self.counts = np.unique(configurations, return_inverse=True, return_counts=True)
        self._instances = np.unique(instances, return_inverse=True)[1]
        self.values, self.scale = spo_values(costs, log)

    @classmethod
    def of(cls, trials: Trials, log: bool) -> Self:
        configurations, blocks, costs = trials.observations()
        return cls(configurations, blocks % len(trials.instances), costs, log)

    def level(self, predicted: np.ndarray | None = None) -> Self:
        """Take out how hard each instance is, as configurations with several runs show, or else a model's residuals."""
        if not (instances := self._instances).any():
            return self
        if predicted is None:
            unit = self.values.std() or 1.0
            effects = unit * linear.block_effects(self.values / unit, self.owners, instances)
        else:
            effects = groups.means(instances, self.values - predicted[self.owners])
        self.values = self.values - (effects[instances] - effects[instances].mean())
        return self

    def means(self) -> np.ndarray:
        """Of each configuration, on the scale of `values`."""
        return np.bincount(self.owners, self.values) / self.counts

    def pure_error(self) -> tuple[float, float]:
        """The sum of squares between the runs of the same configuration, and its degrees of freedom."""
        return float((groups.centred(self.owners, self.values) ** 2).sum()), len(self.values) - len(self.numbers)

    def costs(self, statistic: Statistic) -> np.ndarray:
        """The statistic of each configuration, in the units of the cost."""
        return pd.Series(self.scale.costs(self.values)).groupby(self.owners).agg(statistic).to_numpy()
