"""Beyond the EAF itself: how goals go together, the bias against a known front, and a mean set."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from expkit._core.result import Result
from expkit._core.text import count, number, percent
from expkit.attainment.run_arrays import Goal, Runs, hypervolume, level_of

if TYPE_CHECKING:
    from expkit.attainment.empirical import EAF


@dataclass(frozen=True, repr=False, eq=False)
class _OfOneAlgorithm(Result):
    algorithm: str
    _eaf: "EAF"

    @property
    def caveats(self) -> tuple[str, ...]:
        return self._eaf._caveats([self.algorithm])

    @property
    def _runs(self) -> Runs:
        return self._eaf._runs[self.algorithm]

    def _row(self, values: dict[str, object]) -> pd.DataFrame:
        return pd.DataFrame([values], index=pd.Index([self.algorithm], name="algorithm"))


@dataclass(frozen=True, repr=False, eq=False)
class SecondOrder(_OfOneAlgorithm):
    """How attaining one goal goes with attaining the others. Made by `EAF.second_order`."""

    goal: tuple[float, ...]
    probability_columns = ("covariance",)

    @cached_property
    def _attained(self) -> np.ndarray:
        return self._runs.attains(self._eaf._space.goal(self.goal))

    @property
    def _covariance_weights(self) -> np.ndarray:
        """Summed over the runs that attain another goal, they give the covariance times n squared."""
        return len(self._runs) * self._attained.astype(np.int64) - self._attained.sum()

    @property
    def summary(self) -> str:
        space, attained = self._eaf._space, int(self._attained.sum())
        runs = count(len(self._runs), "run")
        start = f"{self.algorithm} attains {space.describe_goal(self.goal)} in {attained} of {runs}"
        if attained in (0, len(self._runs)):
            return f"{start}, so its covariance with every other goal is 0; choose a goal that only some runs attain."
        most, least = self.to_frame()["covariance"]
        return f"{start}; the covariance with other goals ranges from {least:.3f} to {most:.3f} ({space.context})."

    def to_frame(self) -> pd.DataFrame:
        """The goals of the highest and the lowest covariance, which lies between -1/4 and 1/4."""
        from expkit.attainment.sweep_kernels import extreme_sums

        runs, space = self._runs, self._eaf._space
        extremes = extreme_sums(runs.points, runs.run, self._covariance_weights)
        goals = np.where(extremes[:, :1] != 0, space.flip(extremes[:, 1:]), np.nan)
        frame = pd.DataFrame(goals, columns=[f"at {name}" for name in space.objectives])
        frame.insert(0, "covariance", extremes[:, 0] / len(runs) ** 2)
        return frame.set_axis(pd.Index(["highest", "lowest"], name="extreme"))


@dataclass(frozen=True, repr=False, eq=False)
class Bias(_OfOneAlgorithm):
    """How far the runs fall short of a known front. Made by `EAF.bias`."""

    reference_point: tuple[float, ...]
    _front: Runs

    def at(self, goal: Goal) -> float:
        """1 if the front attains the goal, else 0; minus the share of runs that attain it."""
        point = self._eaf._space.goal(goal)
        return float(self._front.attains(point)[0] - self._runs.attains(point).mean())

    @property
    def integral(self) -> float:
        """Up to the reference point: the front's hypervolume minus the runs' mean."""
        return self._volumes[0] - self._volumes[1]

    @cached_property
    def _volumes(self) -> tuple[float, float]:
        reference = self._eaf._space.flip(self.reference_point)
        return hypervolume(self._front.points, reference), self._runs.mean_hypervolume(reference)

    @property
    def summary(self) -> str:
        whole = self._volumes[0]
        share = f"{percent(self.integral / whole)} of" if whole else "although it is 0,"
        return (
            f"On average a run of {self.algorithm} misses {number(self.integral)}, {share} the front's hypervolume "
            f"up to {describe_point(self.reference_point)} ({self._eaf._space.context})."
        )

    @property
    def caveats(self) -> tuple[str, ...]:
        import moocore

        # A point of the front comes first, so that a run's copy of it counts as dominated.
        pooled = np.concatenate([self._front.points, self._runs.points])
        beyond = int(moocore.is_nondominated(pooled)[len(self._front.points) :].sum())
        wrong = [f"The front does not attain {count(beyond, 'point')} of the runs, so it is not the true one."]
        return (*wrong[: bool(beyond)], *super().caveats)

    def to_frame(self) -> pd.DataFrame:
        front, mean = self._volumes
        return self._row({"hypervolume of the front": front, "mean hypervolume": mean, "bias": self.integral})


@dataclass(frozen=True, repr=False, eq=False)
class Vorobev(_OfOneAlgorithm):
    """A typical attained set, and the spread round it. Made by `EAF.vorobev`."""

    reference_point: tuple[float, ...]

    @property
    def median(self) -> pd.DataFrame:
        """The corners of the region that at least half of the runs attain."""
        return self._eaf.surface(50, algorithm=self.algorithm)

    @property
    def expectation(self) -> pd.DataFrame:
        """The corners of the highest level whose hypervolume is at least the runs' mean."""
        return self._eaf.surface(self.threshold, algorithm=self.algorithm)

    @property
    def threshold(self) -> float:
        """The expectation's level, in percent."""
        return 100 * self._level / len(self._runs)

    @property
    def mean_hypervolume(self) -> float:
        return float(self._volumes.mean())

    @property
    def deviation(self) -> float:
        """The mean volume of the symmetric difference between a run's attained set and the expectation."""
        # The levels are nested, and a goal that k runs attain lies in k of them.
        return float(np.abs(self._volumes - self._volumes[self._level - 1]).mean())

    @cached_property
    def _volumes(self) -> np.ndarray:
        reference = self._eaf._space.flip(self.reference_point)
        return np.array([hypervolume(self._runs.surface(level + 1), reference) for level in range(len(self._runs))])

    @property
    def _level(self) -> int:
        # The tolerance keeps equal levels from falling below their own rounded mean.
        return int((self._volumes >= self.mean_hypervolume * (1 - 1e-12)).sum())

    @property
    def summary(self) -> str:
        reference = f"up to {describe_point(self.reference_point)} ({self._eaf._space.context})"
        if not self.mean_hypervolume:
            return f"No run of {self.algorithm} attains any volume {reference}; choose a worse reference point."
        return (
            f"The Vorob'ev expectation of {self.algorithm} is what {self._level} of {count(len(self._runs), 'run')} "
            f"attain; a run deviates from it by {percent(self.deviation / self.mean_hypervolume)} of the mean "
            f"hypervolume {reference}."
        )

    def to_frame(self) -> pd.DataFrame:
        median = self._volumes[level_of(50, len(self._runs)) - 1]
        volumes = {"mean hypervolume": self.mean_hypervolume, "hypervolume of the median": median}
        return self._row({"threshold (%)": self.threshold, **volumes, "deviation": self.deviation})


def describe_point(point: tuple[float, ...] | np.ndarray) -> str:
    return f"({'; '.join(map(number, point))})"
