"""Tune in steps, with a look at the results and a narrower region in between."""

import math
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import replace
from typing import Any

import pandas as pd

from expkit._core.arguments import Seed, whole
from expkit._core.errors import InputError
from expkit._core.tables import parameter_column
from expkit._core.text import count
from expkit.experiment import calls, seeds
from expkit.experiment.run_all import Progress
from expkit.experiment.session import Experiment, run_record
from expkit.tuning.goals import Goal
from expkit.tuning.result import Tuning, tuning_result
from expkit.tuning.setups import Setup


class Tuner:
    """`tune` in steps: `ask` and `tell`, or `run`; look at `result`, `narrow` the region, and go on.

    The arguments are those of `tune`. See docs/model-based-tuning.md.
    """

    def __init__(
        self,
        space: Any,
        instances: Any = None,
        budget: int | None = None,
        *,
        method: str = "guided",
        value: str | None = None,
        maximize: bool | None = None,
        initial: Any = None,
        deterministic: bool = False,
        rng: Seed = None,
        **options: Any,
    ) -> None:
        goal = Goal(value, maximize)
        self._setup = Setup(
            space, instances, budget, method, goal, options, initial=initial, deterministic=deterministic
        )
        seed = seeds.master_seed(rng)
        self._campaign = self._setup.start(seeds.fresh_seed() if seed is None else seed)
        # The runs made when `ask` was last called. Costs told twice would go to configurations that never ran.
        self._asked_at: int | None = None

    @property
    def done(self) -> bool:
        return self._campaign.stopped is not None

    @property
    def result(self) -> Tuning:
        if not self._campaign.trials.used:
            raise InputError("There is no run yet. Call run(target), or ask() and tell().")
        return tuning_result(self._campaign, self._setup.method)

    def ask(self) -> pd.DataFrame:
        """The runs to make next, a row each; none once the tuner is done. An inactive parameter is missing."""
        campaign = self._campaign
        batch, self._asked_at = campaign.wanted(), campaign.trials.used
        tasks = [campaign.task(each) for each in batch]
        keys = [(*task[:3], seeds.run_seed(campaign.records.seed, task.instance, task.run)) for task in tasks]
        values = self._setup.cube.frame(campaign.trials.configurations[each.configuration] for each in batch)
        table = pd.DataFrame(keys, columns=["algorithm", "instance", "run", "seed"])
        return table.join(values.rename(columns=parameter_column))

    def tell(self, results: Iterable[Any]) -> None:
        """What a target would return, for each row of `ask()` in order. None or NaN is a failed run."""
        campaign = self._campaign
        if not (batch := campaign.wanted()):
            raise InputError(f"The tuner wants no more runs: {campaign.stopped}.")
        if self._asked_at != campaign.trials.used:
            raise InputError("No runs are waiting for results. Call ask() before each tell().")
        if isinstance(results, str | bytes | Set | Mapping | pd.DataFrame) or not isinstance(results, Iterable):
            raise InputError("tell() takes a list with a cost, or a dict of measures, for each row of ask().")
        if isinstance(results, pd.Series) and len(results) == len(batch):
            if set(results.index) != set(range(len(batch))):
                raise InputError(
                    "The Series does not have the index of ask(), so its order is in doubt. Give a list in the order "
                    "of the rows."
                )
            results = results.sort_index()  # The column of a table that was sorted since.
        results = list(results)
        if len(results) != len(batch):
            raise InputError(f"ask() gave {count(len(batch), 'run')}, but tell() got {count(len(results), 'result')}.")
        runs, goal = [], replace(campaign.trials.goal)
        for place, (request, result) in enumerate(zip(batch, results, strict=True)):
            task = campaign.task(request)
            seed = seeds.run_seed(campaign.records.seed, task.instance, task.run)
            runs.append(run_record(task, seed, campaign.trials.used + place + 1, _outcome(result, place)))
            goal.cost(runs[-1])  # Refuses a wrong measure before anything is kept.
        campaign.finish(batch, runs)

    def run(
        self,
        target: calls.Target | Sequence[Any],
        runs: int | None = None,
        *,
        workers: int | None = None,
        client: Any = None,
        timeout: float | None = None,
        progress: bool | None = None,
    ) -> Tuning:
        """Make so many more runs, or all that are left, as `tune` would."""
        campaign, trials = self._campaign, self._campaign.trials
        until = trials.budget if runs is None else min(trials.used + whole("runs", runs), trials.budget)
        with (
            Experiment(
                target, workers=workers, client=client, timeout=timeout, rng=campaign.records.seed
            ) as experiment,
            Progress(until, trials.used, progress) as bar,
        ):
            campaign.execute(experiment, target, bar.advance, until)
        return self.result

    def narrow(self, ranges: Mapping[str, Any]) -> None:
        """Draw new configurations only from `{name: (low, high) or levels}`. Those drawn so far stay in the race."""
        if self.done:
            raise InputError(f"The tuner draws no more configurations: {self._campaign.stopped}.")
        self._campaign.trials.cube = self._campaign.trials.cube.narrowed(ranges)


def _outcome(result: Any, place: int) -> calls.Outcome:
    if result is None or result is pd.NA or (isinstance(calls.plain(result), float) and math.isnan(result)):
        return {"status": "error", "message": "Told as failed."}
    try:
        return calls.outcome_of(result, {})
    except calls.RunError as error:
        raise InputError(f"Result {place + 1} is not what a target returns. {error}") from None
