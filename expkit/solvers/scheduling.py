"""Jobs for one machine, with release dates, due dates and precedences."""

from dataclasses import dataclass

import numpy as np

from expkit._core.arguments import Seed, whole
from expkit.solvers.instances import Instance, between

_LONGEST = 100


@dataclass(frozen=True, eq=False, repr=False)
class Jobs(Instance):
    """A job starts no sooner than its release, and is late if it ends after it is due.

    Where `precedes[i, j]`, job i ends before j starts; i is then the lower number.
    """

    durations: np.ndarray
    releases: np.ndarray
    dues: np.ndarray
    precedes: np.ndarray

    def measures(self) -> dict[str, float]:
        jobs, work, elements = len(self.durations), self.durations.sum(), self._elements()
        return {
            "size": jobs,
            "release_window": float(2 * self.releases.mean() / work),
            "slack": float(elements["slack"].mean() / work),
            "density": float(elements["arcs at a job"].mean() / (jobs - 1)),
        }

    def _elements(self) -> dict[str, np.ndarray]:
        return {
            "duration": self.durations,
            "release": self.releases,
            "slack": self.dues - self.releases - self.durations,
            "arcs at a job": self.precedes.sum(axis=0) + self.precedes.sum(axis=1),
        }


def random_jobs(
    jobs: int, *, release_window: float = 0.5, slack: float = 0.25, density: float = 0.1, rng: Seed = None
) -> Jobs:
    """Durations uniform from 1 to 100. Dates scale with the total work, so that more jobs are not more crowded.

    release_window: releases are uniform from 0 to this share of the total work.
    slack: the mean time that a job may wait and not be late, as a share of the total work. It is uniform from 0.
    density: the chance of an arc between any two jobs, so that the first job has as many as one in the middle.
    """
    jobs, generator = whole("jobs", jobs, 2), np.random.default_rng(rng)
    targets = {
        "release_window": between("release_window", release_window, 0, 100),
        "slack": between("slack", slack, 0, 100),
        "density": between("density", density, 0, 1),
    }
    durations = generator.integers(1, _LONGEST + 1, jobs)
    spans = durations.sum() * np.array([[release_window], [2 * slack]])
    releases, waits = np.rint(spans * generator.random((2, jobs))).astype(np.int64)
    precedes = np.triu(generator.random((jobs, jobs)) < density, 1)
    return Jobs(durations, releases, releases + durations + waits, precedes, targets=targets)
