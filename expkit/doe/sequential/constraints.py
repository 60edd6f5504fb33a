"""The best setting under limits on other responses: the goal, the result and its KKT residual."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import optimize

from expkit._core.arguments import finite, flag
from expkit._core.directions import says_gain
from expkit._core.errors import InputError
from expkit._core.result import RoundedResult
from expkit._core.text import count, listing, number, percent, rough
from expkit.doe import point_runs as grouping
from expkit.doe.designs.factors import Factors, natural
from expkit.doe.sequential.trials import Trials, mean_bounds, untested_caveats
from expkit.doe.settings import setting_at, setting_text

# For each response an upper limit, or `(low, high)` with None for no limit.
Limits = Mapping[str, Any]


@dataclass(frozen=True, eq=False, repr=False)
class ConstrainedSearch(RoundedResult):
    """`points` has each point in the order of running, with its mean responses and whether it is `feasible`.

    `accepted` marks those that became the best so far. `kkt_residual` is the part of the goal's slope at the last of
    them that no binding limit or bound explains, as a share of the steepest slope met: near 0 at an optimum. It is
    None where no slopes were measured.
    """

    response: str
    factors: Factors
    limits: dict[str, tuple[float, float]]
    maximize: bool
    points: pd.DataFrame
    runs: pd.DataFrame
    stopped: str
    kkt_residual: float | None
    _caveats: tuple[str, ...]
    _lead: str

    @property
    def best(self) -> dict[str, Any] | None:
        """None if no point kept the limits."""
        path = self.to_frame()
        return setting_at(path[list(self.factors)], -1) if len(path) else None

    @property
    def summary(self) -> str:
        return self._lead + self._finding

    @property
    def _finding(self) -> str:
        if self.best is None:
            return f"None of {count(len(self.points), 'point')} kept the limits on {listing(self.limits, quote=False)}."
        first, last = (self.to_frame().iloc[row] for row in (0, -1))
        others = (f"{name} {rough(last[name])} ({_limit_text(*ends)})" for name, ends in self.limits.items())
        course = "stayed at" if first.name == last.name else f"went from {rough(first[self.response])} to"
        return (
            f"In {count(len(self.runs), 'run')}, mean {self.response} {course} {rough(last[self.response])}, "
            f"at {setting_text(self.best, self.factors)}, with {listing(others, quote=False)}."
        )

    @property
    def caveats(self) -> tuple[str, ...]:
        found = [f"Stopped because {self.stopped}."]
        if self.kkt_residual is not None:
            found.append(
                f"The KKT residual, the slope that no limit explains, is {percent(round(self.kkt_residual, 4))} of "
                "the steepest slope met. Near 0 suggests a local optimum; it is not a test."
            )
        return (*found, *self._caveats)

    def to_frame(self) -> pd.DataFrame:
        """The accepted points."""
        return self.points[self.points["accepted"]].drop(columns=["feasible", "accepted"])


class Goal:
    """A response to minimise, or to maximise, while the means of others keep their limits."""

    def __init__(self, response: str, limits: Limits, maximize: bool | None, factors: Factors) -> None:
        if not isinstance(limits, Mapping) or not limits or response in limits:
            raise InputError(f"limits= maps other responses to their limits, as in {{'time': 5}}, not {limits!r}.")
        grouping.require_free_names(factors, "feasible", "accepted")
        self.limits = {name: _ends(name, given) for name, given in limits.items()}
        self.responses, self.maximize = [response, *limits], says_gain(response)
        if maximize is not None:
            self.maximize = flag("maximize", maximize)
        self.sign = -1 if self.maximize else 1
        ends = np.array(list(self.limits.values()))
        own = np.eye(len(self.responses))[1:]
        rows, bounds = np.vstack([-own, own]), np.concatenate([-ends[:, 0], ends[:, 1]])
        # Every limit in the form rows @ responses ≤ bounds.
        self.rows, self._bounds = rows[np.isfinite(bounds)], bounds[np.isfinite(bounds)]

    def slacks(self, means: np.ndarray) -> np.ndarray:
        """The responses lie along the last axis. A failed run makes every slack NaN."""
        return self._bounds - means @ self.rows.T

    def is_better(self, trials: Trials, new: np.ndarray, old: np.ndarray, alpha: float) -> bool:
        """By a one-sided t test, paired by instance, or on one instance by seed."""
        return mean_bounds(trials.units(self.sign * (old[0] - new[0])), alpha)[0] > 0

    def result(
        self, trials: Trials, accepted: list[int], stopped: str, alpha: float, kkt_residual: float | None = None
    ) -> ConstrainedSearch:
        means = np.mean(trials.values, axis=2)
        points = natural(trials.factors, np.array(trials.points)).join(pd.DataFrame(means, columns=self.responses))
        points = points.assign(feasible=(self.slacks(means) >= 0).all(axis=1), accepted=points.index.isin(accepted))
        caveats = list(untested_caveats(trials))
        if accepted and trials.replicates > 1:
            slacks = self.slacks(trials.values[accepted[-1]].T).T
            if any(mean_bounds(trials.units(slack), alpha)[0] < 0 for slack in slacks):
                caveats.append("The mean keeps its limit by less than its error, so the true mean may break it.")
            caveats.append("The setting was chosen on these seeds, which flatters it. Confirm it with new runs.")
        points.index = pd.RangeIndex(1, len(points) + 1, name="point")
        goal = self.responses[0], trials.factors, self.limits, self.maximize
        lead = trials.failures("Their points count as infeasible.")
        return ConstrainedSearch(*goal, points, trials.runs, stopped, kkt_residual, tuple(caveats), lead)


def interior_direction(slope: np.ndarray, normals: np.ndarray, slacks: np.ndarray) -> np.ndarray:
    """Descent that bends away from near boundaries. `normals` has a row for each limit and each bound."""
    scaled = np.linalg.pinv(normals / slacks[:, None])
    return -scaled @ (scaled.T @ slope)


def unexplained_slope(slope: np.ndarray, binding: np.ndarray) -> float:
    """How far -slope is from the cone of the binding limits' gradients: 0 where the KKT conditions hold."""
    return float(optimize.nnls(binding.T, -slope)[1] if len(binding) else np.linalg.norm(slope))


def _ends(name: str, given: Any) -> tuple[float, float]:
    pair = given if isinstance(given, tuple | list) and len(given) == 2 else (None, given)
    low, high = (
        endless if end is None else finite(f"limits[{name!r}]", end)
        for end, endless in zip(pair, (-np.inf, np.inf), strict=True)
    )
    if low >= high or np.isinf([low, high]).all():
        raise InputError(
            f"The limit of {name!r} is {given!r}. Give an upper limit, or (low, high) with low below high."
        )
    return low, high


def _limit_text(low: float, high: float) -> str:
    ends = (("at least", low), ("at most", high))
    return ", ".join(f"{words} {number(end)}" for words, end in ends if np.isfinite(end))
