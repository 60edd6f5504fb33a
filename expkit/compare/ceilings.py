"""Tasks too hard or too easy to tell algorithms apart, and the budget at which they differ most."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from expkit import tables
from expkit._core.columns import choose_measure, is_runtime
from expkit._core.directions import maximised_rows
from expkit._core.failures import failed_rows, failure_caveats, unsolved_rows
from expkit.arguments import finite
from expkit.compare.grid import (
    MOST_NAMED,
    Grid,
    PerInstance,
    describe_target,
    direction_words,
    order_within,
    successes,
)
from expkit.compare.ties import TOLERANCE
from expkit.errors import InputError
from expkit.results import Result
from expkit.text import count, listing, number, percent
from expkit.traces import time_to_target

_INFORMATIVE = "informative"
_FEW_RUNS = 5


@dataclass(frozen=True, repr=False, eq=False)
class FloorAndCeiling(Result):
    """The instances that cannot tell the algorithms apart. Made by `floor_and_ceiling`."""

    floor: float
    ceiling: float
    # What a success is, in words; None if nothing defines one.
    success: str | None
    _table: pd.DataFrame
    _caveats: tuple[str, ...]
    _shares = ("lowest SR", "highest SR")

    @property
    def flagged(self) -> list[str]:
        return list(self._table.index[self._table["verdict"] != _INFORMATIVE])

    @property
    def share(self) -> float:
        """Of the instances, those flagged."""
        return len(self.flagged) / len(self._table)

    @property
    def summary(self) -> str:
        instances = count(len(self._table), "instance")
        context = f" (success is {self.success})" if self.success else ""
        if not self.flagged:
            flaws = "a floor, a ceiling or only tied values" if self.success else "only tied values"
            return f"Of {instances}, none has {flaws}{context}."
        meanings = {
            "floor": f"at the floor, where no success rate is above {100 * self.floor:g}%",
            "ceiling": f"at the ceiling, where no success rate is below {100 * self.ceiling:g}%",
            "no information": "on which all values tie",
        }
        amounts = self._table["verdict"].value_counts()
        parts = [f"{amounts[verdict]:,} {meaning}" for verdict, meaning in meanings.items() if verdict in amounts]
        return (
            f"Of {instances}, {len(self.flagged):,} ({percent(self.share)}) may hide differences: "
            f"{'; '.join(parts)}{context}."
        )

    @property
    def caveats(self) -> tuple[str, ...]:
        return self._caveats

    def to_frame(self) -> pd.DataFrame:
        return self._table.copy()


def floor_and_ceiling(
    runs: pd.DataFrame,
    value: str | None = None,
    *,
    target: PerInstance | None = None,
    maximize: tables.Maximize = None,
    floor: float = 0.05,
    ceiling: float = 0.95,
) -> FloorAndCeiling:
    """Flag the instances on which every algorithm fails, every one succeeds, or all values tie.

    A success is as in `performance`. With neither a target nor a column `solved`, only ties are flagged.
    """
    grid = Grid(runs)
    if not 0 <= finite("floor", floor) < finite("ceiling", ceiling) <= 1:
        raise InputError(
            f"floor= is {floor!r} and ceiling= is {ceiling!r}. Give success rates, 0 ≤ floor < ceiling ≤ 1."
        )
    if value is None and target is None and "solved" in runs:
        value = "time" if "time" in runs else "solved"
    value = choose_measure(runs, value)
    tied = _all_tie(grid, value)
    verdicts = np.where(tied, "no information", _INFORMATIVE)
    columns: dict[str, np.ndarray] = {}
    caveats = []
    reached, rule = successes(grid, value, target, maximize) or (None, None)
    if reached is None:
        caveats.append("Without target= or a column 'solved' there are no success rates, so only ties are flagged.")
    else:
        rates = grid.mean(reached)
        lowest, highest, on_top = np.nanmin(rates, axis=0), np.nanmax(rates, axis=0), (rates >= ceiling).sum(axis=0)
        verdicts = np.select([highest <= floor, lowest >= ceiling], ["floor", "ceiling"], verdicts)
        columns = {"lowest SR": lowest, "highest SR": highest, "algorithms at the ceiling": on_top}
        if varied := int(((verdicts != _INFORMATIVE) & ~tied).sum()):
            caveats.append(f"On {count(varied, 'flagged instance')}, {value} still varies and may separate algorithms.")
        if crowded := int(((verdicts == _INFORMATIVE) & (on_top > 1)).sum()):
            caveats.append(
                f"On {count(crowded, 'unflagged instance')}, two or more algorithms are at the ceiling, so success "
                "cannot tell the best apart."
            )
        if (fewest := int(grid.counts[grid.counts > 0].min())) < _FEW_RUNS:
            caveats.append(f"Some success rates rest on only {count(fewest, 'run')}, so a flag may be chance.")
    if (verdicts != _INFORMATIVE).any():
        caveats.append("No instance was dropped. The cure is another budget, target or set of instances.")
    if (absent := grid.counts == 0).any():
        caveats.append(f"There is no run of {grid.name_cells(absent)}; verdicts speak of the algorithms that ran.")
    table = pd.DataFrame(
        {"verdict": verdicts, **columns, "all tie": tied}, index=pd.Index(grid.instances, name="instance")
    )
    return FloorAndCeiling(floor, ceiling, rule, table, (*caveats, *failure_caveats(runs)))


def _all_tie(grid: Grid, value: str) -> np.ndarray:
    """By instance. Runs without a result tie with each other, wherever they stopped."""
    values = grid.values(value)
    lacking = np.isnan(values)
    if is_runtime(grid.runs, value):
        lacking |= unsolved_rows(grid.runs)
    groups = pd.Series(np.where(lacking, np.inf, values)).groupby(grid.instance)
    return np.isclose(groups.min(), groups.max(), rtol=TOLERANCE, atol=0)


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
