"""Crossed designs and Taguchi's signal-to-noise ratios."""

from dataclasses import dataclass, replace
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd

from expkit._core import groups
from expkit._core.arguments import one_of
from expkit._core.errors import InputError
from expkit._core.text import count, listing, rough
from expkit.doe import _text
from expkit.doe._result import NarratedResult
from expkit.doe.designs.factors import Factors, Points, as_table, require_free_names, setting_at
from expkit.doe.observations import GivenFactors, PointRuns, given_factors, point_runs

_MOST_CROSSED_POINTS = 1_000_000
RatioGoal = Literal["smaller", "larger", "target"]


@dataclass(frozen=True, eq=False, repr=False)
class SignalToNoise(NarratedResult):
    """A ratio in decibels for each setting of the decision factors. Higher is better, whatever the goal."""

    response: str
    factors: Factors
    goal: RatioGoal
    _table: pd.DataFrame

    @property
    def best(self) -> dict[str, Any]:
        return setting_at(self._table[list(self.factors)], 0)

    def to_frame(self) -> pd.DataFrame:
        """Each setting with its `runs`, `mean` and `ratio`, best first. Those with `failed` runs come last."""
        return self._table.copy()


def crossed_design(decisions: Points, noise: Points) -> pd.DataFrame:
    """Every point of one design with every point of the other. Each is a design or a table in natural units."""
    inner, outer = (_settings(design) for design in (decisions, noise))
    if shared := [name for name in inner if name in outer]:
        raise InputError(f"Both designs have {listing(shared)}. A factor is either a decision or noise.")
    if not 0 < (size := len(inner) * len(outer)) <= _MOST_CROSSED_POINTS:
        raise InputError(f"A crossed design has 1 to {_MOST_CROSSED_POINTS:,} points, not {size:,}.")
    return inner.merge(outer, how="cross")


def signal_to_noise(
    data: pd.DataFrame, response: str, factors: GivenFactors, *, goal: RatioGoal | None = None
) -> SignalToNoise:
    """The ratio over all runs at each setting of `factors`, the decision factors.

    "smaller" is -10 log₁₀ mean(y²), "larger" is -10 log₁₀ mean(y⁻²), and "target" is 10 log₁₀ (mean² / variance).
    The default is "smaller", unless the table or its name says that the response is maximised.
    """
    known = given_factors(data, response, factors)
    require_free_names(known, "runs", "mean", "ratio", "failed")
    maximize = None if goal is None else goal == "larger"
    runs = _on_shared_instances(point_runs(data, response, known, maximize, factors))
    if goal is None:
        goal = "larger" if runs.seen.maximize else "smaller"
    goal = one_of("goal", goal, get_args(RatioGoal))
    if runs.values.min() < 0:
        raise InputError(
            f"The ratios square the response, so it must be 0 or more, but {response} goes down to "
            f"{rough(runs.values.min())}. Use it on its own scale, not as a logarithm."
        )
    region = runs.seen.region
    lost, is_shunned = region.at(runs.seen.points) if region else np.zeros((2, len(runs.sizes)), dtype=bool)
    is_single = runs.sizes < 2
    if goal == "target" and (is_single[lost == 0].any() or is_single[~is_shunned].all() or not runs.means.all()):
        raise InputError("The ratio for a target needs two or more runs at every setting, and a mean above 0.")
    with np.errstate(divide="ignore", over="ignore"):
        if goal == "target":
            loss = pd.Series(runs.values).groupby(runs.point).var().to_numpy() / runs.means**2
        else:
            loss = np.bincount(runs.point, runs.values ** (2 if goal == "smaller" else -2)) / runs.sizes
        ratios = -10 * np.log10(loss)
    table = runs.seen.as_given.assign(runs=runs.sizes, mean=runs.means, ratio=ratios)
    if region:
        table["failed"] = lost.astype(int)
    ranked = table.iloc[np.lexsort((-ratios, is_shunned))].reset_index(drop=True)
    summary, caveats = _text.signal_to_noise(runs, ranked, goal)
    return SignalToNoise(response, known, goal, ranked, summary=summary, caveats=caveats)


def _on_shared_instances(runs: PointRuns) -> PointRuns:
    """Ratios are set against each other, so all come from the instances that every setting met, if there are any."""
    seen = runs.seen
    if seen.instances is None:
        return runs
    is_rival = ~runs.seen.region.at(runs.seen.points)[1] if runs.seen.region else np.ones(len(runs.sizes), dtype=bool)
    met = groups.members(groups.crossed([runs.point, seen.instances], len(runs.point)))
    is_shared = np.bincount(seen.instances[met], is_rival[runs.point[met]]) == is_rival.sum()
    if is_shared.all() or not is_shared.any():
        return runs if runs.values.min() >= 0 else replace(runs, values=seen.values)
    kept = is_shared[seen.instances] | ~is_rival[runs.point]
    note = f"The ratios are of the {is_shared.sum():,} of {count(len(is_shared), 'instance')} that all settings met."
    return replace(runs, point=runs.point[kept], values=seen.values[kept], caveats=(*seen.notes, note))


def _settings(design: Points) -> pd.DataFrame:
    table = as_table(design)
    return table if isinstance(design, pd.DataFrame) else table[list(getattr(design, "factors", table))]
