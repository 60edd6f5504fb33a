"""What a tuning found."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from expkit._core.result import Result
from expkit._core.tables import parameter_column
from expkit._core.text import count, number
from expkit.tuning.driver import Campaign
from expkit.tuning.held_out import HeldOut
from expkit.tuning.racing.result import Race
from expkit.tuning.space.space import Space
from expkit.tuning.trials import name_of

_FEW_RUNS = 5


@dataclass(frozen=True, repr=False, eq=False)
class Tuning(Result):
    """`best` holds the winner's active parameters, and is empty if no run worked. `to_frame()` lists the elites.

    `value` names the column of `runs` that was tuned. `stopped` says why the tuning ended, and is None until then.
    """

    best: dict[str, Any]
    runs: pd.DataFrame
    value: str
    stopped: str | None
    method: str
    space: Space
    races: tuple[Race, ...]
    held_out: HeldOut | None
    _elites: pd.DataFrame
    _maximize: bool
    _caveats: tuple[str, ...]

    @property
    def summary(self) -> str:
        tried = f"{count(self.runs['algorithm'].nunique(), 'configuration')} in {count(len(self.runs), 'run')}"
        if self._elites.empty:
            return f"Of {tried}, none works."
        values = (f"{name}={number(each) if isinstance(each, float) else each}" for name, each in self.best.items())
        goal = f"{'largest' if self._maximize else 'smallest'} {self.value}"
        text = f"Of {tried}, the best ({goal}) is {self._elites.index[0]}: {', '.join(values)}."
        return text + (f" {self.held_out.summary}" if self.held_out else "")

    @property
    def caveats(self) -> tuple[str, ...]:
        found = [f"It stopped because {self.stopped}." if self.stopped else "It has not stopped yet.", *self._caveats]
        if self._elites.empty:
            return (*found, "A log keeps failed runs too, so delete it once the target is mended.")
        if (runs := self._elites["runs"].iloc[0]) < _FEW_RUNS and self.runs["algorithm"].nunique() > 1:
            found.append(f"The winner had only {count(runs, 'run')}, so it may owe its place to luck.")
        if self.held_out is None:
            return (
                *found,
                "The winner was chosen for these runs, so its mean flatters it. held_out= gives a fair one.",
            )
        return (*found, *self.held_out.caveats)

    def to_frame(self) -> pd.DataFrame:
        return self._elites.copy()


def tuning_result(campaign: Campaign, method: str, held_out: HeldOut | None = None) -> Tuning:
    trials, elites = campaign.trials, campaign.elites()
    goal, space = trials.goal, trials.cube.space
    rows = [trials.configurations[each] for each in elites]
    index = pd.Index(map(name_of, elites), name="algorithm", dtype="str")
    table = pd.DataFrame(rows, index=index, columns=list(space.parameters), dtype=object)
    table = table.rename(columns=lambda name: parameter_column(parameter_column(name), ("runs", "mean")))
    table["runs"] = [len(trials.costs[each]) for each in elites]
    # Only on the same blocks do means compare.
    worked = [{block for block, cost in trials.costs[each].items() if math.isfinite(cost)} for each in elites]
    shared = set.intersection(*worked) if worked else set()
    table["mean"] = [
        goal.sign * np.mean([trials.costs[each][block] for block in sorted(shared or own)])
        for each, own in zip(elites, worked, strict=True)
    ]
    caveats = [*trials.caveats, *_run_caveats(campaign, elites)]
    if len(elites) > 1 and shared != worked[0]:
        where = f"the {count(len(shared), 'block')} that all elites share" if shared else "different blocks"
        caveats.append(f"The means are over {where}.")
    return Tuning(
        best=dict(rows[0]) if rows else {},
        runs=campaign.table(),
        value=goal.name,
        stopped=campaign.stopped,
        method=method,
        space=space,
        races=tuple(trials.races),
        held_out=held_out,
        _elites=table,
        _maximize=bool(goal.maximize),
        _caveats=tuple(caveats),
    )


def _run_caveats(campaign: Campaign, elites: list[int]) -> Iterator[str]:
    trials, goal = campaign.trials, campaign.trials.goal
    if failures := campaign.failures():
        yield (
            f"{len(failures):,} of {count(trials.used, 'run')} failed, and a failure counts as worse than any cost. "
            f"The first gave: {failures[0]}"
        )
    if trials.time_budget is not None and trials.used_time > trials.time_budget * (1 + 1e-9):
        why = "the target ran past its cutoff" if goal.cutoff else "no cutoff bounds a run"
        yield f"The runs took {number(trials.used_time)} of a time budget of {number(trials.time_budget)}, as {why}."
    for winner in elites[:1]:
        costs = trials.costs[winner]
        if failed := sum(map(math.isinf, costs.values())):
            yield f"The winner failed in {failed:,} of its {count(len(costs), 'run')}, which its mean leaves out."
        if goal.cutoff and all((winner, block) in trials.censored for block in costs):
            yield "No run of the winner ended before its cutoff, so the choice means nothing. Raise the cutoff."
