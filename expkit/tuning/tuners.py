"""Tune a target from start to end."""

import os
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from expkit._core.arguments import Seed, whole
from expkit._core.errors import InputError
from expkit._core.text import listing
from expkit.experiment import plans
from expkit.experiment.calls import Target
from expkit.experiment.logs import log_path
from expkit.experiment.run_all import Progress
from expkit.experiment.session import Experiment
from expkit.tuning import held_out as validation
from expkit.tuning.driver import Campaign
from expkit.tuning.goals import Goal
from expkit.tuning.result import Tuning, tuning_result
from expkit.tuning.setups import Setup
from expkit.tuning.trials import Trials


def tune(
    target: Target | Sequence[Any],
    space: Any,
    instances: Any = None,
    budget: int | None = None,
    *,
    method: str = "guided",
    value: str | None = None,
    maximize: bool | None = None,
    initial: Any = None,
    held_out: Any = None,
    deterministic: bool = False,
    shuffle: bool = True,
    cutoff: float | None = None,
    penalty: float = 1,
    time_budget: float | None = None,
    out: str | os.PathLike[str] | None = None,
    workers: int | None = None,
    client: Any = None,
    timeout: float | None = None,
    rng: Seed = None,
    progress: bool | None = None,
    accept_edits: bool = False,
    **options: Any,
) -> Tuning:
    """Find the configuration with the best expected cost over the instances. See docs/tuning.md.

    target, instances, out, workers, client, timeout, rng, progress, accept_edits: as in `ek.experiment.run`.
    space: a `Space`, or a dict from name to parameter, `(low, high)` or list of levels.
    budget: the most runs to make; 1,000 unless there is a `time_budget`.
    method: "guided", "iterated", "race", "spo", "sko" or "revac". Further keywords are the method's options.
    value: the measure to tune, if the target returns several and none is `cost`.
    initial: configurations to try first, such as the solver's defaults.
    held_out: instances on which the winner and `initial` run afterwards, beyond the budget; or a number of runs with
        fresh seeds on the training instances.
    deterministic: the seed makes no difference, so no configuration runs twice on an instance.
    shuffle: take the instances in random order.
    cutoff: the cost is a runtime with this limit. The target finds each run's limit in `configuration["cutoff"]`.
    penalty: an unsolved run costs this many times the cutoff.
    time_budget: the most time to spend, as the target reports it in `time`, or else in seconds.
    """
    goal = Goal(value, maximize, cutoff, penalty)
    choices = {"deterministic": deterministic, "shuffle": shuffle, "time_budget": time_budget}
    setup = Setup(space, instances, budget, method, goal, options, initial=initial, **choices)  # type: ignore[arg-type]
    tests, blocks = _held_out(held_out, setup.instances)
    log = _held_out_log(log_path(out)) if out is not None and blocks else None
    runner: dict[str, Any] = {"workers": workers, "client": client, "timeout": timeout, "accept_edits": accept_edits}
    with Experiment(target, out=out, rng=rng, settings=setup.settings(), **runner) as experiment:
        campaign = setup.start(experiment.records.seed)
        total = None if budget is None and time_budget else setup.budget
        with Progress(total, len(experiment.records.runs), progress) as bar:
            campaign.execute(experiment, target, bar.advance)
    if not (elites := campaign.elites()):
        said = next(iter(campaign.records.runs.values()), {}).get("message", "no cost")
        warnings.warn(f"Every run failed. The first gave: {said}", RuntimeWarning, stacklevel=2)
    if not elites or not blocks:
        return tuning_result(campaign, setup.method)
    chosen = list(dict.fromkeys([elites[0], *campaign.trials.initial]))
    check = _check(campaign, chosen, tests, blocks)
    with (
        Experiment(target, out=log, rng=check.records.seed, **runner) as experiment,
        Progress(check.trials.budget, len(experiment.records.runs), progress) as bar,
    ):
        check.execute(experiment, target, bar.advance)
    return tuning_result(
        campaign, setup.method, validation.held_out_result(check, chosen, tests is not setup.instances)
    )


def _held_out(given: Any, training: dict[str, Any]) -> tuple[dict[str, Any], int]:
    """The instances, and the number of blocks."""
    if given is None or isinstance(given, int | np.integer):
        return training, 0 if given is None else whole("held_out", given)
    instances = plans.named_instances(given)
    shared = [name for name in instances if name in training]
    if seen := [name for name in shared if plans.digest(instances[name]) == plans.digest(training[name])]:
        raise InputError(
            f"The held-out instances include {listing(seen, most=3)}, on which the tuner trains. Leave them out; for "
            "fresh seeds on the training instances, give held_out= a number of runs."
        )
    return instances, len(instances)


def _held_out_log(out: Path) -> Path:
    log = out.with_stem(f"{out.stem}.held-out")
    if log.exists() and not out.exists():
        raise InputError(f"{log} is left from a tuning whose log is gone. Delete it, or give out= another name.")
    return log


def _check(campaign: Campaign, chosen: list[int], instances: dict[str, Any], blocks: int) -> Campaign:
    tuned = campaign.trials
    names = tuned.instances if instances is campaign.instances else list(instances)
    trials = Trials(tuned.cube, replace(tuned.goal), names, blocks * len(chosen), tuned.rng)
    for configuration, point in zip(tuned.configurations, tuned.points, strict=True):
        trials.number(configuration, point)
    # Another master seed gives other seeds on the same instances.
    return Campaign(trials, validation.search(trials, chosen, blocks), instances, campaign.records.seed + 1)
