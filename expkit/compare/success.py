"""Success rates against the budget, and the budget at which they differ most."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from expkit import tables
from expkit._core.directions import maximised_rows
from expkit._core.failures import failed_rows, failure_caveats
from expkit.arguments import finite
from expkit.compare.grid import (
    MOST_NAMED,
    Grid,
    describe_target,
    direction_words,
    order_within,
)
from expkit.results import Result
from expkit.text import count, listing, number, percent
from expkit.traces import time_to_target


@dataclass(frozen=True, repr=False, eq=False)
class SuccessCurves(Result):
    """Each algorithm's success rate as a step function of the budget. Made by `success_curves`."""

    # The first budget with the widest gap between two success rates; None if the curves never part.
    budget: float | None
    gap: float
    # The time at which the last run stopped or succeeded.
    end: float
    success: str
    # By algorithm, the times of its steps and the rates from then on.
    _steps: Mapping[str, tuple[np.ndarray, np.ndarray]]
    _caveats: tuple[str, ...]
    # All algorithms of the table, which fix the colours, where some were left out.
    _roster: tuple[str, ...] = ()
    _shares = ("SR at the widest gap", "final SR")

    @property
    def algorithms(self) -> list[str]:
        return list(self._steps)

    def curve(self, algorithm: str | None = None) -> pd.Series:
        """The success rate from each time at which it rises. Before the first it is 0."""
        times, rates = self._steps[tables.choose("algorithm", algorithm, self.algorithms)]
        return pd.Series(rates, index=pd.Index(times, name="time"), name="SR")

    def at(self, budget: float) -> pd.Series:
        """By algorithm, the success rate within this budget."""
        budget = finite("budget", budget)
        rates = [np.append(0, rates)[np.searchsorted(times, budget, "right")] for times, rates in self._steps.values()]
        return pd.Series(rates, index=pd.Index(self.algorithms, name="algorithm"), name="SR")

    @property
    def summary(self) -> str:
        context = f"(success is {self.success})"
        if self.budget is not None:
            rates = self.at(self.budget).round(12)
            return (
                f"The success rates differ most at a budget of {number(self.budget)}: {percent(rates.max())} for "
                f"{rates.idxmax()} against {percent(rates.min())} for {rates.idxmin()} {context}."
            )
        final = round(float(self.at(self.end).iloc[0]), 12)
        if final == 0:
            return f"No run succeeds by time {number(self.end)} {context}."
        whose = f"of {self.algorithms[0]}" if len(self._steps) == 1 else "is the same for all at every budget, and"
        return f"The success rate {whose} reaches {percent(final)} by time {number(self.end)} {context}."

    @property
    def caveats(self) -> tuple[str, ...]:
        return self._caveats

    def to_frame(self) -> pd.DataFrame:
        widest = {} if self.budget is None else {"SR at the widest gap": self.at(self.budget)}
        return pd.DataFrame({**widest, "final SR": self.at(self.end)})


def success_curves(
    traces: pd.DataFrame, target: float | Mapping[str, float], *, maximize: tables.Maximize = None
) -> SuccessCurves:
    """The share of runs that reach `target` within each budget. Every instance has the same weight."""
    tables.require_keys(traces, "read_traces")
    needed = [*tables.KEYS, "time", "best", "status", tables.DIRECTION_PREFIX + "best"]
    # Categories spare the conversion from hashing the names again and again.
    slim = traces[traces.columns.intersection(needed)].astype({"algorithm": "category", "instance": "category"})
    runs = time_to_target(slim, target, maximize=maximize)
    grid = Grid(runs)
    shared, caveats = grid.shared_instances("Select the algorithms or instances to compare.")
    times, kept = grid.values("time"), shared[grid.instance]
    reached = ~failed_rows(runs, "time")
    hits = np.flatnonzero(kept & reached)
    hits = hits[order_within(grid.algorithm[hits], times[hits])]
    weights = 1 / (grid.counts.ravel()[grid.cell] * shared.sum())
    steps = {}
    edges = np.searchsorted(grid.algorithm[hits], np.arange(1, len(grid.algorithms)))
    for name, own in zip(grid.algorithms, np.split(hits, edges), strict=True):
        last = np.diff(times[own], append=np.inf) > 0
        # Rounded, so that ten tenths make exactly 1.
        steps[name] = times[own][last], np.cumsum(weights[own])[last].round(11)
    budget, gap = _widest_gap(list(steps.values()))

    if shared.sum() > 1:
        caveats.append(f"Each of the {shared.sum():,} instances has the same weight, whatever its number of runs.")
    if (early := kept & ~reached & (times < times[hits].max(initial=-np.inf))).any():
        whose = [grid.algorithms[code] for code in np.unique(grid.algorithm[early])]
        caveats.append(
            f"Without success, {count(int(early.sum()), 'run')} of {listing(whose, most=MOST_NAMED, quote=False)} "
            f"stopped before others succeeded. From time {number(times[early].min())} on, those curves may be too low."
        )
    if budget is not None:
        caveats.append("This budget was chosen by looking at the runs, so a test at it needs new ones.")
    direction = direction_words("best", maximised_rows(traces, "best", maximize))
    rule = f"reaching {describe_target(target)}, {direction}"
    return SuccessCurves(budget, gap, float(times[kept].max()), rule, steps, (*caveats, *failure_caveats(runs)))


def _widest_gap(steps: list[tuple[np.ndarray, np.ndarray]]) -> tuple[float | None, float]:
    budgets = np.unique(np.concatenate([times for times, _ in steps]))
    lowest, highest = np.ones(len(budgets)), np.zeros(len(budgets))
    for times, rates in steps:
        everywhere = np.repeat(
            np.append(0, rates), np.diff(np.searchsorted(budgets, times), prepend=0, append=len(budgets))
        )
        np.minimum(lowest, everywhere, out=lowest)
        np.maximum(highest, everywhere, out=highest)
    gaps = highest - lowest
    rounding = 1e-10
    if gaps.max(initial=0) < rounding:
        return None, 0.0
    first = np.argmax(gaps > gaps.max() - rounding)
    return float(budgets[first]), float(gaps[first])
