"""Where in the region runs failed, so that no such setting is recommended."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import special
from scipy.spatial import KDTree

from expkit._core import groups
from expkit._core.errors import InputError
from expkit._core.text import count
from expkit.doe.designs.factors import Factors, indicator_columns, natural, setting_at, setting_text

# Nearer than this, in coded units, two settings are one.
_SAME = 0.1
# Of each of two tests that failures depend on the setting.
_LEVEL = 0.025
_STARTS = 6
# From coded points, one in each row, to a number for each. Smaller is better.
Loss = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False)
class PointFailures:
    """`made` has a row for each run that was made. Of the `failed` ones, the `censored` count as their limit."""

    made: pd.DataFrame
    failed: np.ndarray
    censored: np.ndarray
    # The factors that were asked for. A model drops one of which a single level has valid runs.
    varied: tuple[str, ...]

    def sentences(self, factors: Factors) -> str:
        """To stand before a verdict."""
        fates = {
            "failed{}, and only valid runs count. ": self.failed & ~self.censored,
            "did not finish{}. Each counts as its limit. ": self.censored,
        }
        point = groups.partition(self.made, [name for name in {*factors, *self.varied} if name in self.made])
        text = ""
        for fate, rows in fates.items():
            if not rows.any():
                continue
            places = len(np.unique(point[rows]))
            where = f" at {places:,} of {count(groups.count_of(point), 'setting')}"
            if places == 1 and len(factors) <= 4:
                where = f" at {setting_text(setting_at(self.made[list(factors)][rows]), factors)}"
            text += f"{rows.sum():,} of {count(len(rows), 'run')} {fate.format(where)}"
        return text

    def region(self, factors: Factors, constants: dict[str, object]) -> "FailedRegion":
        points = np.column_stack([factor.encode(self.made[name]) for name, factor in factors.items()])
        # Other levels and constants are never recommended, and an instance on which all runs fail blames no setting.
        kept = np.isfinite(points).all(axis=1)
        for name, value in constants.items():
            kept &= self.made[name].astype(str).eq(str(value)).to_numpy() | self.made[name].eq(value).to_numpy()
        if "instance" in self.made and "instance" not in factors:
            instance = groups.partition(self.made, ["instance"])
            is_shared = groups.varies(instance, groups.partition(self.made, list(factors)))
            kept &= ~(is_shared & (np.bincount(instance, ~self.failed) == 0))[instance]
        point = groups.partition(pd.DataFrame(points[kept].round(12), columns=list(factors)), list(factors))
        made, lost = np.bincount(point), np.bincount(point, self.failed[kept])
        return FailedRegion(factors, points[kept][groups.members(point)], made, lost)


@dataclass(frozen=True, eq=False)
class FailedRegion:
    """The coded design points, with the runs made and lost at each."""

    factors: Factors
    points: np.ndarray
    made: np.ndarray
    lost: np.ndarray

    @cached_property
    def shunned(self) -> np.ndarray:
        """The design points with failed runs. If most have some, those that have more than the rest."""
        if np.mean(self.lost > 0) <= 0.5:
            return self.lost > 0
        is_above = self.lost / self.made > self.lost.sum() / self.made.sum()
        return (self.lost == self.made) | (is_above & self._depends_on_setting)

    @property
    def blamed(self) -> np.ndarray:
        """Of those, the ones whose failures are more than chance, and so speak of their surroundings too."""
        return self.shunned & ((self.lost == self.made) | self._depends_on_setting)

    @property
    def sound(self) -> np.ndarray:
        """The design points that are not shunned."""
        return self.points[~self.shunned]

    def holds(self, points: np.ndarray) -> np.ndarray:
        """Whether each point is a shunned one, or nearest to a blamed one."""
        if not self.shunned.any():
            return np.zeros(len(points), dtype=bool)
        to_sound, to_shunned = self._distances(~self.shunned, points), self.clearance(points)
        is_same = to_shunned <= np.minimum(_SAME, to_sound)
        return is_same | (self._distances(self.blamed, points) <= self._distances(~self.blamed, points))

    def at(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The runs lost at each of these design points, and whether it is shunned."""
        places = KDTree(self.points).query(points)[1]
        return self.lost[places], self.shunned[places]

    def clearance(self, points: np.ndarray) -> np.ndarray:
        """The distance to the nearest shunned point."""
        return self._distances(self.shunned, points)

    @cached_property
    def _depends_on_setting(self) -> bool:
        """By chi-square tests of the failure rates: that they differ at all, and that they follow the factors."""
        if not 0 < (rate := self.lost.sum() / self.made.sum()) < 1 or len(self.made) < 2:
            return False
        scores = (self.lost - rate * self.made) / np.sqrt(self.made * rate * (1 - rate))
        spread = self._spread_out(self.points)
        columns = np.column_stack([np.ones(len(scores)), spread, spread**2]) * np.sqrt(self.made)[:, None]
        slopes, _, rank, _ = np.linalg.lstsq(columns, scores)
        tests = (len(scores) - 1, scores @ scores), (rank - 1, scores @ columns @ slopes)
        return any(special.chdtrc(*each) < _LEVEL for each in tests)

    def _distances(self, chosen: np.ndarray, points: np.ndarray) -> np.ndarray:
        if not chosen.any():
            return np.full(len(points), np.inf)
        return np.asarray(KDTree(self._spread_out(self.points[chosen])).query(self._spread_out(points))[0])

    def _spread_out(self, points: np.ndarray) -> np.ndarray:
        """Any two levels of a category lie as far apart as the ends of a range."""
        return indicator_columns(self.factors, points, np.sqrt(2))


def best_first(loss: Loss, points: np.ndarray | list[np.ndarray]) -> np.ndarray:
    points = np.asarray(points)
    return points[np.argsort(loss(points), kind="stable")]


def clear_of_failures(
    loss: Loss, found: np.ndarray, regions: Sequence[FailedRegion | None], held: dict[str, float]
) -> tuple[np.ndarray, list[str]]:
    """The points that lie clear of failed runs, best first, and what to say if the best of all does not.

    Nothing tells where between a sound design point and a failed one the failures begin. So the search then starts
    from the sound ones, and moves no nearer to a failure than they are.
    """
    known = [region for region in regions if region]

    def clear(points: np.ndarray) -> np.ndarray:
        for region in known:
            points = points[~region.holds(points)]
        return points

    if len(clear(found[:1])):
        return clear(found), []
    starts = np.vstack([region.sound for region in known]).clip(-1, 1)
    for place, name in enumerate(known[0].factors):
        starts[:, place] = held.get(name, starts[:, place])
    starts = clear(starts)
    kept = list(clear(found))
    for point in best_first(loss, starts)[:_STARTS] if len(starts) else ():
        room = [region.clearance(point[None])[0] - 1e-9 for region in known]
        for place in range(len(point)):
            both = np.array([point, np.where(np.arange(len(point)) == place, found[0], point)])
            if all(region.clearance(both[1:])[0] >= least for region, least in zip(known, room, strict=True)):
                both = clear(both)
                point = both[loss(both).argmin()]
        kept.append(point)
    if not kept:
        raise InputError("Runs failed at or close by every setting that is left to choose. Hold fewer factors still.")
    where = setting_text(setting_at(natural(known[0].factors, found[0])), known[0].factors)
    return best_first(loss, kept), [f"The model predicts better at {where}, but runs failed there or close by."]
