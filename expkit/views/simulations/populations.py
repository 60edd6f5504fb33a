"""Run times of imaginary algorithms. All have the same mean, so only the shape differs."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import integrate, stats

from expkit.views.simulations.outcome import REPEATS

MEAN = 10


@dataclass(frozen=True)
class Population:
    """A mixture of scipy distributions."""

    parts: tuple[Any, ...]
    weights: tuple[float, ...] = (1.0,)

    @property
    def sd(self) -> float:
        return math.sqrt(np.dot(self.weights, [part.var() + (part.mean() - MEAN) ** 2 for part in self.parts]))

    def density(self, times: np.ndarray) -> np.ndarray:
        return np.dot(self.weights, [part.pdf(times) for part in self.parts])

    def expected_best(self, runs: int) -> float:
        """The mean of the least of so many runs: the integral of the chance that all exceed a time."""
        times = np.geomspace(1e-6, 1e6, 5000)  # No population has mass to speak of below zero.
        slower = np.dot(self.weights, [part.sf(times) for part in self.parts])
        return float(integrate.trapezoid(slower**runs, times))

    def draw(self, runs: int, rng: np.random.Generator) -> np.ndarray:
        """A row for each run, a column for each experiment."""
        times = self.parts[0].rvs((runs, REPEATS), random_state=rng)
        for part, weight, so_far in zip(self.parts[1:], self.weights[1:], np.cumsum(self.weights)[1:], strict=True):
            is_replaced = rng.random(times.shape) < weight / so_far
            times[is_replaced] = part.rvs(is_replaced.sum(), random_state=rng)
        return times


_LOG_SD = 1.25
POPULATIONS = {
    "normal": Population((stats.norm(MEAN, 2),)),
    "skewed": Population((stats.expon(scale=MEAN),)),
    "two peaks": Population((stats.norm(MEAN - 3, 1), stats.norm(MEAN + 12, 1)), (0.8, 0.2)),
    "long tail": Population((stats.lognorm(_LOG_SD, scale=MEAN * math.exp(-(_LOG_SD**2) / 2)),)),
}
