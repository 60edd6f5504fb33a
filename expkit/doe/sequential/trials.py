"""Runs of a target for procedures that choose their next points from the results so far."""

import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from expkit import experiment
from expkit._core.arguments import Seed, whole
from expkit._core.columns import choose_measure
from expkit._core.errors import InputError
from expkit._core.outcomes import judged
from expkit._core.status import Ending, endings
from expkit._core.text import count
from expkit.doe.designs.factors import Factors, natural, require_free_names, snapped
from expkit.experiment.plans import named_instances

Target = Callable[[dict[str, Any], Any, int], Any]


class PointTrials:
    """Runs each point once, on all instances and replicates, with the same seeds at every point.

    `points` holds the coded points in the order of running. `values` has for each a row for each response and a
    column for each replicate, with NaN for a failed run. An effort that met its limit counts as that limit.
    """

    def __init__(
        self,
        target: Target,
        factors: Factors,
        responses: Sequence[str],
        *,
        instances: Any,
        runs: int,
        budget: int | None,
        workers: int,
        rng: Seed,
    ) -> None:
        require_free_names(factors, "stage", *responses)
        self.factors = factors
        self.responses = list(responses)
        self.rng = np.random.default_rng(rng)
        self._instances = named_instances(instances)
        self.replicates = len(self._instances) * whole("runs", runs)
        self.budget = None if budget is None else whole("budget", budget)
        seed = int(self.rng.integers(2**53))
        self._run = partial(experiment.run, target, runs=runs, workers=workers, rng=seed, progress=False)
        self.points: list[np.ndarray] = []
        self.values: list[np.ndarray] = []
        self._places: dict[tuple[float, ...], int] = {}
        self._batches: list[pd.DataFrame] = []
        self._instance = np.zeros(self.replicates, dtype=int)  # Of each replicate.

    @property
    def runs(self) -> pd.DataFrame:
        """`stage` counts the batches from 0. As categories, it and `order` are no measures to the analyses."""
        ordered = pd.CategoricalDtype(ordered=True)
        return pd.concat(self._batches, ignore_index=True).astype({"order": ordered, "stage": ordered})

    @property
    def spent(self) -> str:
        return f"the budget of {count(self.budget or 0, 'run')} allows no further step"

    @property
    def caveats(self) -> tuple[str, ...]:
        return ("With one run at each point the target is taken as free of noise.",) if self.replicates == 1 else ()

    def affords(self, points: int) -> bool:
        return self.budget is None or (len(self.points) + points) * self.replicates <= self.budget

    def require(self, points: int) -> None:
        if not self.affords(points):
            raise InputError(
                f"budget= is {self.budget}, but the start alone takes {points * self.replicates:,} runs: "
                f"{count(points, 'point')} with {count(self.replicates, 'run')} each."
            )

    def snapped(self, points: np.ndarray) -> np.ndarray:
        """Rounded too, so that a point that was run is known again."""
        return snapped(self.factors, points).round(12) + 0.0

    def fresh(self, points: np.ndarray) -> np.ndarray:
        """The distinct ones among snapped points that have not been run."""
        keys = [key for key in dict.fromkeys(map(tuple, points)) if key not in self._places]
        return np.array(keys).reshape(-1, len(self.factors))

    def run(self, points: np.ndarray) -> np.ndarray:
        """The values at coded points: point by response by replicate."""
        snapped = self.snapped(points)
        asked = dict(zip(map(tuple, snapped), np.atleast_2d(points), strict=True))
        if len(new := self.fresh(snapped)):
            table = natural(self.factors, np.array([asked[tuple(point)] for point in new]))
            names = [f"point {len(self.points) + row + 1}" for row in range(len(new))]
            configurations = dict(zip(names, table.to_dict("records"), strict=True))
            with warnings.catch_warnings():
                # One batch may well fail as a whole. The result counts the failures.
                warnings.filterwarnings("ignore", "Every run failed")
                batch = self._run(configurations, self._instances)
            values = self._measures(batch)
            order = batch["order"].astype(int) + len(self.points) * self.replicates
            self._batches.append(batch.assign(order=order, stage=len(self._batches)))
            self._instance = pd.factorize(batch["instance"][batch["algorithm"] == names[0]])[0]
            for name, point in zip(names, new, strict=True):
                self._places[tuple(point)] = len(self.points)
                self.points.append(point)
                self.values.append(values[:, (batch["algorithm"] == name).to_numpy()])
        return np.array([self.values[self._places[tuple(point)]] for point in snapped])

    def units(self, values: np.ndarray) -> np.ndarray:
        """The independent units among a value for each replicate: the instances' means, if there are several."""
        if not self._instance.any():
            return values
        return pd.Series(values).groupby(self._instance).mean().to_numpy()

    def failures(self, consequence: str) -> str:
        """To stand before a verdict."""
        failed = np.isnan(self.values).any(axis=1)
        if not failed.any():
            return ""
        return f"{failed.sum():,} of {count(failed.size, 'run')} failed or gave no finite value. {consequence} "

    def _measures(self, batch: pd.DataFrame) -> np.ndarray:
        """Only the first batch may raise: later, that would lose the runs so far."""
        if not self._batches and (ending := endings(batch[["status"]])).min() >= Ending.UNSOLVED:
            has_incumbent = batch.reindex(columns=self.responses)[ending < Ending.MEMOUT].notna().any(axis=None)
            if not has_incumbent:
                cause = batch["message"].fillna(batch["status"]).iloc[0]
                raise InputError(f"All {len(batch)} first runs of the target failed. The first ended with: {cause}")
        if not self._batches:
            for name in self.responses:
                choose_measure(batch, name)
        measures = batch.reindex(columns=self.responses).apply(pd.to_numeric, errors="coerce")
        batch = batch.assign(**{name: measures[name] for name in measures})
        instance = pd.factorize(batch["instance"])[0]
        chosen = [*self.factors, *self.responses]
        values = np.array(
            [judged(batch, name, chosen, False).at_common_limits(instance).counted for name in self.responses]
        )
        return np.where(np.isfinite(values), values, np.nan)


def mean_bounds(values: np.ndarray, alpha: float) -> tuple[float, float, float]:
    """The mean of the finite values, between its one-sided t bounds. A single value is taken as exact."""
    values = values[np.isfinite(values)]
    size, mean = len(values), float(values.mean())
    margin = stats.t.isf(alpha, size - 1) * values.std(ddof=1) / np.sqrt(size) if size > 1 else 0
    return mean - margin, mean, mean + margin
