"""Comparisons: the default tests of pairs and of all algorithms, and the intervals of a pair."""

from functools import partial

from expkit.compare import analyze, performance
from tests.support.uneven import CONDITIONS, experiment


def drawn(rng, condition, algorithms=2, **options):
    settings = {"runs": (5, 5), **CONDITIONS[condition], **options}
    for name in ("runs", "spreads"):
        if name in settings:
            settings[name] = (*settings[name], *[settings[name][0]] * (algorithms - 2))
    return experiment(rng, **settings)


def on_one_instance(rng, condition, algorithms=2):
    if condition == "interaction":
        return None
    runs = {"unequal spread": (50, 10), "unequal runs": (5, 30)}.get(condition, (15, 15))
    return analyze(drawn(rng, condition, algorithms, instances=1, runs=runs))


def pair(rng, condition, **options):
    return analyze(drawn(rng, condition, **options)).pvalue <= 0.05


def overall(rng, condition, **options):
    return analyze(drawn(rng, condition, 4, **options)).pvalue <= 0.05


def single(rng, condition, algorithms):
    result = on_one_instance(rng, condition, algorithms)
    return result and result.pvalue <= 0.05


def some_instance(rng, condition):
    if condition == "interaction":
        return None
    runs = {"unequal spread": (30, 10), "unequal runs": (5, 30)}.get(condition, (15, 15))
    return analyze(drawn(rng, condition, instances=5, runs=runs), by="instance").pairs["significant"].any()


def covers(rng, condition, prefix, truth, is_single=False):
    result = on_one_instance(rng, condition) if is_single else analyze(drawn(rng, condition))
    return result and result.pairs[f"{prefix}low"][0] <= truth <= result.pairs[f"{prefix}high"][0]


def effect_covers(rng, condition, effect):
    low, high = analyze(drawn(rng, condition)).effect_sizes(rng=rng).to_frame().loc[effect, ["low", "high"]]
    return low <= 0 <= high


def success_rate(rng, condition):
    """The interval speaks of new runs on the same instances, so these are alike."""
    if condition not in ("even", "unequal runs", "failures"):
        return None
    runs = drawn(rng, condition)
    runs = runs.sample(frac=0.5, random_state=rng) if condition == "unequal runs" else runs
    runs = runs[runs["algorithm"] == "B"]
    row = performance(runs.assign(cost=rng.random(len(runs))), target=0.2).to_frame().iloc[0]
    return row["SR low"] <= 0.2 * (1 - CONDITIONS[condition].get("failures", 0)) <= row["SR high"]


TESTS = {
    "a pair on 20 instances": pair,
    "a pair on 100 instances of unlike scale": partial(pair, instances=100, units=4),
    "a pair on 10 instances, where 80% fail": partial(pair, instances=10, failures=0.8),
    "four algorithms": overall,
    "four algorithms, where 80% fail": partial(overall, failures=0.8),
    "four algorithms with holes": partial(overall, holes=(0, 0.2, 0.4, 0.6)),
    "a pair on one instance": partial(single, algorithms=2),
    "four algorithms on one instance": partial(single, algorithms=4),
    "a winner on some instance of five": some_instance,
}
INTERVALS = {
    "A12": partial(covers, prefix="a12 ", truth=0.5),
    "A12 on one instance": partial(covers, prefix="a12 ", truth=0.5, is_single=True),
    "mean difference": partial(covers, prefix="", truth=0),
    "mean difference on one instance": partial(covers, prefix="", truth=0, is_single=True),
    "Hodges-Lehmann shift": partial(effect_covers, effect="Hodges-Lehmann shift"),
    "paired d": partial(effect_covers, effect="paired d"),
    "success rate": success_rate,
}
