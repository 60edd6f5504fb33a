"""Models of the cost on the unit cube. Each is fitted like a `Process`, and predicts a mean and its deviation."""

from typing import Self

import numpy as np

from expkit.tuning.space.encoding import Cube
from expkit.tuning.surrogates.gaussian_process import Process

MODELS = ("kriging", "forest", "linear")
_TREES = 16
_POINTS_PER_TERM = 2
_MOST_TERMS = 300


class Forest:
    """The deviation is that between the trees."""

    def __init__(self, cube: Cube, rng: np.random.Generator) -> None:
        self._cube, self._rng, self.noise = cube, rng, 0.0

    def fit(self, points: np.ndarray, values: np.ndarray, counts: np.ndarray, noisy: bool, refit: bool) -> Self:
        from sklearn.ensemble import RandomForestRegressor

        self._centre, self._scale = values.mean(), values.std() or 1.0
        seed = int(self._rng.integers(2**32))
        forest = RandomForestRegressor(_TREES, max_features=5 / 6, min_samples_leaf=1 + 2 * noisy, random_state=seed)
        # As weights, the runs of an incumbent would crowd the other points out of the bootstrap samples.
        self._trees = forest.fit(_columns(self._cube, points), (values - self._centre) / self._scale).estimators_
        self.noise = noisy * float(np.sqrt(np.mean(counts * (values - self.predict(points)[0]) ** 2)))
        return self

    def predict(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        columns = np.ascontiguousarray(_columns(self._cube, points), np.float32)
        votes = np.array([tree.predict(columns, check_input=False) for tree in self._trees])
        return self._centre + self._scale * votes.mean(axis=0), self._scale * votes.std(axis=0)


class Linear:
    """Bayesian ridge regression on the parameters, and on their squares and products once the points allow."""

    def __init__(self, cube: Cube) -> None:
        self._cube, self.noise = cube, 0.0

    def fit(self, points: np.ndarray, values: np.ndarray, counts: np.ndarray, noisy: bool, refit: bool) -> Self:
        from sklearn.linear_model import BayesianRidge

        self._centre, self._scale = values.mean(), values.std() or 1.0
        self._room = min(len(points) // _POINTS_PER_TERM, _MOST_TERMS)
        # Unweighted, since the lack of fit does not shrink with a point's runs.
        self._ridge = BayesianRidge(fit_intercept=False).fit(self._terms(points), (values - self._centre) / self._scale)
        self.noise = noisy * float(self._scale / np.sqrt(self._ridge.alpha_))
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


Surrogate = Process | Forest | Linear


def surrogate(model: str, cube: Cube, rng: np.random.Generator) -> Surrogate:
    return Process(cube.categorical) if model == "kriging" else Forest(cube, rng) if model == "forest" else Linear(cube)


def _coded(numbers: np.ndarray) -> np.ndarray:
    return np.nan_to_num(2 * numbers - 1)


def _columns(cube: Cube, points: np.ndarray) -> np.ndarray:
    """Numbers from -1 to 1, an indicator for each level, and one for each parameter that can be inactive."""
    conditional = [cube.space.parameters[name].when is not None for name in cube.names]
    places = np.floor(points * cube.cells)
    levels = [places[:, [j]] == np.arange(cube.cells[j]) for j in np.flatnonzero(cube.categorical)]
    return np.column_stack([_coded(points[:, ~cube.categorical]), *levels, np.isnan(points[:, conditional])])
