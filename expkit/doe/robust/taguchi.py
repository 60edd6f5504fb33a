"""Crossed designs and Taguchi's signal-to-noise ratios."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from expkit._core import groups
from expkit._core.arguments import one_of
from expkit._core.errors import InputError
from expkit._core.result import RoundedResult
from expkit._core.text import count, listing, rough
from expkit.doe import point_runs as grouping
from expkit.doe.designs.factors import Factors
from expkit.doe.point_runs import PointRuns
from expkit.doe.settings import as_table, setting_at, setting_text

MOST_CROSSED_POINTS = 1_000_000
_GOALS = {"smaller": "smaller is better", "larger": "larger is better", "target": "on target"}


@dataclass(frozen=True, eq=False, repr=False)
class SignalToNoise(RoundedResult):
    """A ratio in decibels for each setting of the decision factors. Higher is better, whatever the goal."""

    response: str
    factors: Factors
    goal: str
    _table: pd.DataFrame
    _caveats: tuple[str, ...]
    _lead: str

    @property
    def best(self) -> dict[str, Any]:
        return setting_at(self._table[list(self.factors)], 0)

    @property
    def summary(self) -> str:
        ratios = self._table["ratio"]
        return (
            f"{self._lead}{'Away from those runs, the' if ratios.iloc[0] < ratios.max() else 'The'} signal-to-noise "
            f"ratio of {self.response} ({_GOALS[self.goal]}) is highest at "
            f"{setting_text(self.best, self.factors)}: {rough(ratios.iloc[0])} dB, against {rough(ratios.min())} dB "
            "at the worst setting."
        )

    @property
    def caveats(self) -> tuple[str, ...]:
        return (*self._caveats, "The ratio mixes mean and spread at a fixed rate; robust_settings keeps them apart.")

    def to_frame(self) -> pd.DataFrame:
        """Each setting with its `runs`, `mean` and `ratio`, best first. Those with `failed` runs come last."""
        return self._table.copy()


def crossed_design(decisions: Any, noise: Any) -> pd.DataFrame:
    """Every point of one design with every point of the other. Each is a design or a table in natural units."""
    inner, outer = (_settings(design) for design in (decisions, noise))
    if shared := [name for name in inner if name in outer]:
        raise InputError(f"Both designs have {listing(shared)}. A factor is either a decision or noise.")
    if not 0 < (size := len(inner) * len(outer)) <= MOST_CROSSED_POINTS:
        raise InputError(f"A crossed design has 1 to {MOST_CROSSED_POINTS:,} points, not {size:,}.")
    return inner.merge(outer, how="cross")


def signal_to_noise(data: pd.DataFrame, response: str, factors: Any, *, goal: str | None = None) -> SignalToNoise:
    """The ratio over all runs at each setting of `factors`, the decision factors.

    "smaller" is -10 log₁₀ mean(y²), "larger" is -10 log₁₀ mean(y⁻²), and "target" is 10 log₁₀ (mean² / variance).
    The default is "smaller", unless the table or its name says that the response is maximised.
    """
    known = grouping.given_factors(data, response, factors)
    grouping.require_free_names(known, "runs", "mean", "ratio", "failed")
    maximize = None if goal is None else goal == "larger"
    runs, caveats = _on_shared_instances(grouping.point_runs(data, response, known, maximize, factors))
    if goal is None:
        goal = "larger" if runs.seen.maximize else "smaller"
    goal = one_of("goal", goal, list(_GOALS))
    if runs.values.min() < 0:
        raise InputError(
            f"The ratios square the response, so it must be 0 or more, but {response} goes down to "
            f"{rough(runs.values.min())}. Use it on its own scale, not as a logarithm."
        )
    region = runs.region
    lost, is_shunned = region.at(runs.coded) if region else np.zeros((2, len(runs.sizes)), dtype=bool)
    is_single = runs.sizes < 2
    if goal == "target" and (is_single[lost == 0].any() or is_single[~is_shunned].all() or not runs.means.all()):
        raise InputError("The ratio for a target needs two or more runs at every setting, and a mean above 0.")
    with np.errstate(divide="ignore", over="ignore"):
        if goal == "target":
            loss = pd.Series(runs.values).groupby(runs.point).var().to_numpy() / runs.means**2
        else:
            loss = np.bincount(runs.point, runs.values ** (2 if goal == "smaller" else -2)) / runs.sizes
        ratios = -10 * np.log10(loss)
    if np.isinf(ratios).any():
        cause = "the runs are all equal" if goal == "target" else f"{response} is 0"
        caveats += (f"The ratio is infinite where {cause}.",)
    table = runs.points.assign(runs=runs.sizes, mean=runs.means, ratio=ratios)
    if region:
        table["failed"] = lost.astype(int)
    ranked = table.iloc[np.lexsort((-ratios, is_shunned))].reset_index(drop=True)
    return SignalToNoise(response, known, goal, ranked, caveats, runs.seen.lead)


def _on_shared_instances(runs: PointRuns) -> tuple[PointRuns, tuple[str, ...]]:
    """Ratios are set against each other, so all come from the instances that every setting met, if there are any."""
    seen = runs.seen
    if seen.instances is None:
        return runs, runs.caveats
    is_rival = ~runs.region.at(runs.coded)[1] if runs.region else np.ones(len(runs.sizes), dtype=bool)
    met = groups.members(groups.crossed([runs.point, seen.instances], len(runs.point)))
    is_shared = np.bincount(seen.instances[met], is_rival[runs.point[met]]) == is_rival.sum()
    if is_shared.all() or not is_shared.any():
        return runs if runs.values.min() >= 0 else replace(runs, values=seen.values), runs.caveats
    kept = is_shared[seen.instances] | ~is_rival[runs.point]
    note = f"The ratios are of the {is_shared.sum():,} of {count(len(is_shared), 'instance')} that all settings met."
    return replace(runs, point=runs.point[kept], values=seen.values[kept]), (*seen.notes, note)


def _settings(design: Any) -> pd.DataFrame:
    table = as_table(design)
    return table if isinstance(design, pd.DataFrame) else table[list(getattr(design, "factors", table))]
