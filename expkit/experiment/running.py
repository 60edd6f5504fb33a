"""Every configuration on every instance, some number of times."""

from typing import Any

import numpy as np
import pandas as pd

from expkit.arguments import Seed, whole
from expkit.experiment import plans, seeds
from expkit.experiment.calls import Target, call
from expkit.readers.experiment_log import runs_table
from expkit.readers.log_records import Records


def run(
    target: Target,
    configurations: Any,
    instances: Any = None,
    runs: int = 1,
    *,
    workers: int | None = None,
    rng: Seed = None,
    progress: bool | None = None,
) -> pd.DataFrame:
    """A runs table of `target(configuration, instance, seed)`, which returns a cost or a dict of measures."""
    plan = plans.plan(configurations, instances, whole("runs", runs))
    master = seeds.master_seed(rng)
    records = Records(seeds.fresh_seed() if master is None else master, None)
    records.configurations = {name: plans.logged_values(each) for name, each in plan.configurations.items()}
    records.instances = {name: {} for name in plan.instances}
    tasks = sorted(plan.tasks)
    for order, place in enumerate(np.random.default_rng(records.seed).permutation(len(tasks)), 1):
        task = tasks[place]
        seed = seeds.run_seed(records.seed, task.instance, task.run, task.stream)
        outcome = call(target, dict(plan.configurations[task.algorithm]), plan.instances[task.instance], seed)
        records.add({"record": "run", **task._asdict(), "seed": seed, "order": order, **outcome})
    return runs_table(records)
