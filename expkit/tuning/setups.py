"""What users say of a tuning, checked before any run."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from expkit._core.arguments import finite, whole
from expkit._core.errors import InputError
from expkit.experiment import plans
from expkit.experiment.digests import digest
from expkit.tuning.driver import Campaign
from expkit.tuning.goals import Goal
from expkit.tuning.methods.registry import method_named
from expkit.tuning.space.encoding import Cube
from expkit.tuning.space.space import space_of
from expkit.tuning.trials import Trials

MOST_RUNS = 1_000_000
_USUAL_BUDGET = 1000


class Setup:
    def __init__(
        self,
        space: Any,
        instances: Any,
        budget: int | None,
        method: str,
        goal: Goal,
        options: Mapping[str, Any],
        *,
        initial: Any = None,
        deterministic: bool = False,
        shuffle: bool = True,
        time_budget: float | None = None,
    ) -> None:
        self._search = method_named(method, options)
        self.method, self.goal, self._options = method.lower(), goal, dict(options)
        self.cube = Cube(space_of(space))
        if not self.cube.size:
            raise InputError("Every parameter is fixed, so there is nothing to tune.")
        if goal.cutoff is not None and "cutoff" in self.cube.space.parameters:
            raise InputError("With cutoff= the target finds its limit under 'cutoff', so rename that parameter.")
        self.instances = plans.named_instances(instances)
        self.time_budget = None if time_budget is None else finite("time_budget", time_budget, goal.cutoff or 1e-9)
        usual = _USUAL_BUDGET if time_budget is None else MOST_RUNS
        self.budget = usual if budget is None else whole("budget", budget)
        if self.budget > MOST_RUNS:
            raise InputError(f"budget= is {self.budget:,} runs, and the limit is {MOST_RUNS:,}.")
        rows = enumerate(_rows(initial), 1)
        self._initial = [self.cube.checked(row, f"Initial configuration {place}") for place, row in rows]
        self._deterministic, self._shuffle = bool(deterministic), bool(shuffle)
        # A method checks its options as it chooses its first runs. That must come before a log is opened.
        self.start(0)

    def settings(self) -> dict[str, str]:
        """All that decides which runs are made, as a log keeps it."""
        goal = self.goal
        plain = {"method": self.method, "budget": self.budget, "time_budget": self.time_budget, **self._options}
        plain |= {"maximize": goal.maximize, "cutoff": goal.cutoff, "penalty": goal.penalty}
        plain |= {"deterministic": self._deterministic, "shuffle": self._shuffle}
        long = {"space": repr(self.cube.space), "list of instances": list(self.instances), "initial": self._initial}
        return {name: repr(plans.plain(each)) for name, each in plain.items() if each is not None} | {
            name: f"#{digest(each)[:12]}" for name, each in long.items()
        }

    def start(self, seed: int) -> Campaign:
        rng = np.random.default_rng(seed)
        names = list(self.instances)
        names = [names[place] for place in rng.permutation(len(names))] if self._shuffle else names
        goal, is_exact = replace(self.goal), self._deterministic
        trials = Trials(self.cube, goal, names, self.budget, rng, deterministic=is_exact, time_budget=self.time_budget)
        numbers = (trials.number(each, self.cube.encode([each])[0]) for each in self._initial)
        trials.initial = list(dict.fromkeys(numbers))
        return Campaign(trials, self._search(trials, **self._options), self.instances, seed)


def _rows(initial: Any) -> list[Mapping[str, Any]]:
    if initial is None or isinstance(initial, Mapping):
        return [] if initial is None else [initial]
    if isinstance(initial, pd.DataFrame) or hasattr(initial, "to_frame"):
        return (initial if isinstance(initial, pd.DataFrame) else initial.to_frame()).to_dict("records")
    if not isinstance(initial, list | tuple) or not all(isinstance(each, Mapping) for each in initial):
        raise InputError("initial= is a configuration as a dict, a list of them, or a table with a row for each.")
    return list(initial)
