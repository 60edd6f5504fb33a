"""Drives a method: hands out the runs that it wants, within the budget, and keeps their records."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import ThreadpoolController

from expkit._core.text import count, number
from expkit.experiment import plans
from expkit.experiment.calls import Outcome
from expkit.experiment.plans import Task
from expkit.experiment.session import Experiment
from expkit.experiment.target_runners import TargetRunner
from expkit.readers.formats.experiment_log import Records, runs_table
from expkit.tuning.trials import Request, Search, Trials, name_of

# A target that never works is broken, but much of a space may be.
_MOST_FAILURES_AT_FIRST = 100


class Campaign:
    def __init__(self, trials: Trials, search: Search, instances: Mapping[str, Any], seed: int) -> None:
        self.trials, self.instances = trials, instances
        self.records = Records(seed, None, instances={name: {} for name in instances})
        self.stopped: str | None = None
        self._search = search
        self._waiting: list[Request] = []
        self._runner: TargetRunner | None = None
        self._has_worked = False
        self._leader: int | None = None
        self._threads = ThreadpoolController()
        self._advance()

    def wanted(self) -> list[Request]:
        """The runs that may start now; none once the tuning has stopped."""
        trials = self.trials
        batch = self._waiting[: trials.budget - trials.used]
        if trials.time_budget is None:
            return batch
        if trials.goal.cutoff is None:  # Nothing bounds a run, so approach the end in ever smaller batches.
            return batch[: max(trials.left // 4, 1) if trials.used else 1] * (trials.used_time < trials.time_budget)
        longest = np.cumsum([self._cutoff(each) for each in batch])
        return batch[: np.searchsorted(longest, trials.time_budget - trials.used_time, side="right")]

    def task(self, request: Request) -> Task:
        trials = self.trials
        given: dict[str, Any] = {".ID.": request.configuration + 1} if self._runner else {}
        if trials.goal.cutoff is not None:
            given["cutoff"] = self._cutoff(request)
        labels = {"iteration": trials.iteration, "block": request.block + 1}
        return Task(name_of(request.configuration), *trials.block(request.block), given=given, labels=labels)

    def finish(self, requests: Sequence[Request], runs: Sequence[dict[str, Any]]) -> None:
        """Take the records of the first runs that were wanted."""
        trials = self.trials
        for request, run in zip(requests, runs, strict=True):
            trials.record(request, run)
            values = plans.logged_values(trials.configurations[request.configuration])
            self.records.configurations.setdefault(run["algorithm"], values)
            self.records.add(run)
            self._has_worked |= math.isfinite(trials.costs[request.configuration][request.block])
        del self._waiting[: len(requests)]
        self._advance()

    def execute(
        self, experiment: Experiment, target: object, advance: Callable[[Outcome], object], until: float = math.inf
    ) -> None:
        """Run the target until the tuning stops or has used `until` runs."""
        trials, declared = self.trials, set[int]()
        self.records.timeout = experiment.records.timeout
        self._runner = target if isinstance(target, TargetRunner) else None
        given = {} if trials.goal.cutoff is None else {"cutoff": trials.goal.cutoff}
        experiment.expect(trials.cube.space.parameters, trials.cube.names, given)
        experiment.declare({}, self.instances)
        offset = trials.used  # The experiment numbers its own runs from 1.

        def checked(run: Outcome) -> None:
            advance(run)
            replace(trials.goal).cost(run)  # A measure that is missing should not wait for the end of the batch.

        while trials.used < until and (batch := self.wanted()):
            end = min(until, trials.budget if self._has_worked else _MOST_FAILURES_AT_FIRST)
            batch = batch[: int(end) - trials.used]
            new = sorted({each.configuration for each in batch} - declared)
            experiment.declare({name_of(each): trials.configurations[each] for each in new}, {})
            declared.update(new)
            runs = experiment.execute([self.task(each) for each in batch], checked)
            self.finish(batch, [run | {"order": run["order"] + offset} for run in runs])
            # Not among the settings, so that a log outlasts a wrong or missing value=.
            logged = next(iter(experiment.records.incumbents.values()), None)
            if logged and self._has_worked and logged["value"] != trials.goal.name:
                experiment.refuse_if([f"its value is {logged['value']!r}, not {trials.goal.name!r}"])
            if leader := self.records.incumbents.get(trials.used):
                experiment.name_incumbent(leader)

    def table(self) -> pd.DataFrame:
        return runs_table(self.records, sorted(self.records.runs.values(), key=lambda run: run["order"]))

    def failures(self) -> list[str]:
        """What is known of each run that has no cost."""
        goal = self.trials.goal
        failed = (run for run in self.records.runs.values() if math.isinf(goal.cost(run)))
        return [run.get("message") or f"{goal.name} = {run.get('measures', {}).get(goal.name)}" for run in failed]

    def elites(self) -> list[int]:
        """The method's choice; before it has made one, those with the fewest failures, most runs and least mean."""
        costs = self.trials.costs
        if chosen := [each for each in self.trials.elites if any(map(math.isfinite, costs[each].values()))]:
            return chosen
        finite = {each: [cost for cost in known.values() if math.isfinite(cost)] for each, known in enumerate(costs)}
        order = {each: (len(costs[each]) - len(ok), -len(ok), np.mean(ok)) for each, ok in finite.items() if ok}
        return sorted(order, key=order.__getitem__)[:1]

    def _cutoff(self, request: Request) -> float:
        """The limit as the target will get it, so that a budget of time counts what can really be spent."""
        cutoff = request.cutoff or self.trials.goal.cutoff or math.inf
        return (self._runner and self._runner.bound(cutoff)) or cutoff

    def _advance(self) -> None:
        trials = self.trials
        if not self._waiting:
            # One thread makes sums repeatable, which resuming needs, and leaves the cores to the workers.
            with self._threads.limit(limits=1):
                try:
                    self._waiting = next(self._search)
                except StopIteration as end:
                    self.stopped = end.value
        if self.stopped is None and not self.wanted():
            spent = count(trials.budget, "run") if trials.used >= trials.budget else number(trials.time_budget or 0)
            self.stopped = f"the {'time ' * (trials.used < trials.budget)}budget of {spent} is spent"
        if not self._has_worked and trials.used and (self.stopped or trials.used >= _MOST_FAILURES_AT_FIRST):
            self.stopped = f"none of {count(trials.used, 'run')} gave a cost"
        if self.stopped is not None:
            self._waiting = []
        if (trials.elites or self.stopped) and (elites := self.elites()) and elites[0] != self._leader:
            self._leader = elites[0]
            leader = {"record": "incumbent", "runs": trials.used, "algorithm": name_of(elites[0])}
            self.records.add(leader | {"value": trials.goal.name, "maximize": bool(trials.goal.maximize)})
