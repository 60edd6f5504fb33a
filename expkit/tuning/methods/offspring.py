"""How iterated F-Race draws new configurations around its elites (López-Ibáñez et al. 2016)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import spatial, special

from expkit.tuning.space.encoding import Cube
from expkit.tuning.trials import Trials

_FIRST_SPREAD = 0.5
# In cells. One child in ten still leaves its parent's whole number or ordinal level.
_LEAST_SPREAD = 0.3
_TWINS_WITHIN = 1e-4
_ROUNDS = 5
_LEAST_DRAWS = 200


@dataclass(frozen=True)
class Model:
    """A normal for each numeric coordinate, uniform where `centre` is NaN, and chances for each categorical one."""

    centre: np.ndarray
    spread: np.ndarray
    chances: dict[int, np.ndarray]

    @classmethod
    def uniform(cls, cube: Cube) -> "Model":
        chances = {int(j): np.full(cube.cells[j], 1 / cube.cells[j]) for j in np.flatnonzero(cube.categorical)}
        return cls(np.full(cube.size, np.nan), np.full(cube.size, _FIRST_SPREAD), chances)

    def focused(self, point: np.ndarray, children: int, rate: float, most: float) -> "Model":
        """Closer around `point`. What is inactive there keeps what it inherited."""
        active, chances = ~np.isnan(point), dict(self.chances)
        for j, old in self.chances.items():
            if active[j]:
                new = np.minimum(old * (1 - rate) + rate * (np.arange(len(old)) == int(point[j] * len(old))), most)
                chances[j] = new / new.sum()
        spread = np.where(active, self.spread * children ** (-1 / len(point)), self.spread)
        return Model(np.where(active, point, self.centre), spread, chances)

    def widened(self, children: int) -> "Model":
        """The soft restart."""
        step = children ** (1 / len(self.spread))
        raised = {j: 0.9 * old + 0.1 * old.max() for j, old in self.chances.items()}
        spread = np.minimum(self.spread * step**2, _FIRST_SPREAD / step)
        return replace(self, spread=spread, chances={j: new / new.sum() for j, new in raised.items()})

    def draw(self, cube: Cube, n: int, rng: np.random.Generator) -> np.ndarray:
        """Points in the cube's region, not yet snapped. The normals are truncated: clipping would crowd the bounds."""
        shares, centre = rng.random((n, cube.size)), np.clip(self.centre, cube.low, cube.high)
        spread = np.maximum(self.spread, np.where(cube.cells > 0, _LEAST_SPREAD / np.maximum(cube.cells, 1), 1e-12))
        low, high = special.ndtr((cube.low - centre) / spread), special.ndtr((cube.high - centre) / spread)
        near = centre + spread * special.ndtri(low + shares * (high - low))
        points = np.where(np.isnan(centre), cube.low + shares * (cube.high - cube.low), near)
        for j, chances in self.chances.items():
            levels = (np.arange(len(chances)) + 0.5) / len(chances)
            steps = ((chances + 1e-12) * ((cube.low[j] < levels) & (levels < cube.high[j]))).cumsum()
            points[:, j] = levels[np.searchsorted(steps, shares[:, j] * steps[-1], side="right")]
        return points


class Lineage:
    """Each configuration's model, which it inherits from its parent. It gives no configuration twice."""

    def __init__(self, trials: Trials, *, elitist: bool = True, soft_restart: bool = True) -> None:
        self._trials, self._restarts = trials, soft_restart
        self._founder = Model.uniform(trials.cube)
        self._most_chance = 0.2 ** (1 / trials.cube.size) if elitist else 1.0
        self.models: dict[int, Model] = {}

    def children(self, elites: Sequence[int], n: int, rate: float) -> list[int]:
        """Up to `n` new configurations; fewer if the space runs out. Categories follow the elites at `rate`."""
        trials, found = self._trials, list[int]()
        for each in elites:
            model = self.models.get(each, self._founder)
            self.models[each] = model.focused(trials.points[each], n, rate, self._most_chance)
        for attempt in range(_ROUNDS):
            if len(found) == n:
                break
            points, parents = self._draw(elites, n * 2**attempt)
            if not attempt and self._restarts and (crowded := self._crowded(elites, points, parents)):
                self.models |= {each: self.models[each].widened(n) for each in crowded}
                points, parents = self._draw(elites, n)
            for child, place in _new_among(trials, points, n - len(found)).items():
                self.models[child] = self.models[parents[place]]
                found.append(child)
        return found + newcomers(trials, n - len(found), trials.cube.uniform)

    def _draw(self, elites: Sequence[int], n: int) -> tuple[np.ndarray, list[int]]:
        cube, rng = self._trials.cube, self._trials.rng
        weights = np.arange(len(elites), 0, -1)
        parents, points = rng.choice(elites, n, p=weights / weights.sum()), np.empty((n, cube.size))
        for each in elites:
            points[parents == each] = self.models[each].draw(cube, int((parents == each).sum()), rng)
        snapped, allowed = cube.snap(points)
        return snapped[allowed], parents[allowed].tolist()

    def _crowded(self, elites: Sequence[int], points: np.ndarray, parents: list[int]) -> list[int]:
        """The elites whose families hold a candidate that is all but equal to another."""
        field = np.nan_to_num(np.vstack([*(self._trials.points[each] for each in elites), points]), nan=-1)
        gaps = spatial.KDTree(field).query(field, k=[2], p=np.inf, distance_upper_bound=_TWINS_WITHIN)[0][:, 0]
        return np.unique(np.array([*elites, *parents])[np.isfinite(gaps)]).tolist()


def newcomers(trials: Trials, n: int, sample: Callable[[int, np.random.Generator], np.ndarray]) -> list[int]:
    """Up to `n` configurations from one of the cube's samplers that were not added before."""
    found: list[int] = []
    for attempt in range(_ROUNDS):
        if missing := n - len(found):
            found += _new_among(trials, sample(max(2 * n, _LEAST_DRAWS) if attempt else n, trials.rng), missing)
    return found


def _new_among(trials: Trials, points: np.ndarray, most: int) -> dict[int, int]:
    """Add the first `most` new points. The result maps their numbers to their rows."""
    found: dict[int, int] = {}
    for place, configuration in enumerate(trials.cube.decode(points) if len(points) else []):
        known = len(trials.configurations)
        if len(found) < most and trials.number(configuration, points[place]) == known:
            found[known] = place
    return found
