"""Uneven experiments with a known truth, and the changes to them that must change no result."""

import numpy as np
import pandas as pd

FAILURES = ["error", "crash", "OOM", "segfault", "out_of_memory", "DNF", "exception", "invalid", "Wrong answer"]
LIMITS = ["timeout", "TIME_LIMIT", "TO", "max_iter", "Timed out"]
FINISHES = ["ok", "optimal", "Converged", "complete", "SAT"]

# Each is a true null: the algorithms are alike, in the sense that a run of one beats a run of another half the time.
CONDITIONS = {
    "even": {},
    "skew": {"skewed": True},
    "unequal spread": {"spreads": (1, 3), "runs": (10, 4)},
    "unequal runs": {"skewed": True, "runs": (1, 10)},
    "failures": {"skewed": True, "failures": 0.3},
    "ties": {"ties": True},
    "interaction": {"interaction": 1},
}


def experiment(
    rng,
    *,
    instances=20,
    runs=(5, 5),
    shifts=0,
    spreads=1,
    skewed=False,
    interaction=0,
    failures=0,
    ties=False,
    holes=0,
    units=0,
):
    """A runs table with the measure `cost`, of the algorithms A, B, ... with so many `runs` on each instance.

    `shifts`, `spreads`, `failures` and `holes` are one number or one for each algorithm. Costs are normal about 20, or
    if `skewed` log-normal. Each instance has a unit of its own, which spans so many decades as `units` says.
    """
    k = len(runs)
    shifts, spreads, failures, holes = (np.broadcast_to(each, k) for each in (shifts, spreads, failures, holes))
    instance = np.repeat(np.arange(instances), sum(runs))
    algorithm = np.tile(np.repeat(np.arange(k), runs), instances)
    cost = rng.normal(0, 0.5, instances)[instance] + shifts[algorithm] + rng.normal(0, spreads[algorithm])
    cost += rng.normal(0, interaction, (instances, k))[instance, algorithm]
    cost = np.round(cost) if ties else cost
    cost = (np.exp(cost) if skewed else 20 + cost) * 10 ** rng.uniform(0, units, instances)[instance]
    failed = rng.random(len(cost)) < failures[algorithm]
    table = pd.DataFrame(
        {
            "algorithm": np.array(list("ABCDEFGHIJKL"))[algorithm],
            "instance": np.char.add("i", instance.astype(str)),
            "run": np.tile(np.concatenate([np.arange(1, each + 1) for each in runs]), instances),
            "cost": np.where(failed, 0, cost),
            "status": np.where(failed, "error", "ok"),
        }
    )
    return table[(rng.random((instances, k)) >= holes)[instance, algorithm]].reset_index(drop=True)


def with_other_failed_values(runs, rng, value="cost"):
    junk = rng.choice([0, -1, 1e-3, 7.5, 1e9, 1e200, np.nan], len(runs))
    return runs.assign(**{value: runs[value].where(runs["status"] != "error", junk)})


def with_synonyms(runs, rng):
    words = runs["status"].to_numpy(object, copy=True)
    for word, others in (("error", FAILURES), ("timeout", LIMITS), ("ok", FINISHES)):
        rows = (runs["status"] == word).to_numpy()
        words[rows] = rng.choice(others, rows.sum())
    return runs.assign(status=words)


def with_third(runs, rng, value="cost", share=0.4):
    """With an algorithm `third` that ran on a share of the instances."""
    own = runs[runs["algorithm"] == runs["algorithm"].iloc[0]]
    names = own["instance"].unique()
    own = own[own["instance"].isin(rng.choice(names, max(1, round(share * len(names))), replace=False))]
    third = own.assign(algorithm="third", **{value: own[value] * rng.uniform(0.5, 3, len(own))})
    return pd.concat([runs, third], ignore_index=True)


def with_other_unit(runs, rng, value="cost"):
    """With one instance measured in a unit that is 1,024 times smaller, which leaves no rounding."""
    chosen = runs["instance"] == rng.choice(runs["instance"].unique())
    return runs.assign(**{value: runs[value] * np.where(chosen, 1024, 1)})


def with_lone_instance(runs, value="cost"):
    """With an instance that only one algorithm ran."""
    own = runs[(runs["algorithm"] == runs["algorithm"].iloc[0]) & (runs["instance"] == runs["instance"].iloc[0])]
    return pd.concat([runs, own.assign(instance="lone", **{value: own[value] / 1000})], ignore_index=True)


def negated(runs, value="cost"):
    return runs.assign(**{value: -runs[value], f"maximize_{value}": True})


def renamed(runs):
    """With names in the opposite order, and the dict from each new name to its old one."""
    old = {key: sorted(runs[key].unique(), reverse=True) for key in ("algorithm", "instance")}
    new = {key: {name: f"{key[0]}{place:04}" for place, name in enumerate(names)} for key, names in old.items()}
    back = {now: before for names in new.values() for before, now in names.items()}
    return runs.assign(**{key: runs[key].map(names) for key, names in new.items()}), back


def shuffled(runs, rng):
    return runs.iloc[rng.permutation(len(runs))]
