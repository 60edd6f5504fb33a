"""Mixed models, on 20 instances. The algorithms' means are equal in every condition."""

from functools import cache
from itertools import count

import numpy as np

import expkit as ek
from tests.support.uneven import CONDITIONS, experiment


def drawn(seed, condition, algorithms, **more):
    """The condition's two kinds of algorithm, in turn."""
    options = {"runs": (5, 5)} | CONDITIONS[condition]
    options |= {key: np.resize(options[key], algorithms) for key in ("runs", "spreads") if key in options}
    return experiment(np.random.default_rng(seed), **options, **more)


@cache
def of_algorithms(seed, condition):
    """Three algorithms, of which every other time the last has run on about half of the instances."""
    model = ek.mixed.analyze(drawn(seed, condition, 3, holes=(0, 0, seed % 2 / 2)), "cost", "algorithm", classes=[])
    means, truth = model.means(), np.exp(0.625) if CONDITIONS[condition].get("skewed") else 20
    return {
        "F": model.anova()["pvalue"].iloc[0] <= 0.05,
        "variance": None if condition == "interaction" else model.variance_tests()["pvalue"].iloc[1] <= 0.05,
        "pairs": means.pairs["significant"].any(),
        "mean": means.to_frame()["low"]["B"] <= truth <= means.to_frame()["high"]["B"],
    }


@cache
def of_components(seed, condition):
    if condition not in ("unequal spread", "interaction"):  # The other rows cover the rest, at half the cost.
        return dict.fromkeys(["q", "p:q", "kind"])
    runs = drawn(seed, condition, 4)
    runs = runs.assign(p=runs["algorithm"].isin(["A", "B"]), q=runs["algorithm"].isin(["A", "C"]))
    runs["kind"] = runs["instance"].str[1:].astype(int) < 7
    return ek.mixed.analyze(runs, "cost", ["p", "q", "kind"], classes=[]).anova()["pvalue"] <= 0.05


def own_references(rng, condition):
    # With unequal runs or spread, the best and the worst run are mostly of one algorithm, and the null is false.
    if condition != "interaction":
        return None
    model = ek.mixed.analyze(drawn(rng.integers(2**32), condition, 2), "cost", transformation="invariant error")
    return model.anova()["pvalue"].iloc[0] <= 0.05


def case(results, key):
    """Fits are slow, so the rows that read one kind of fit count through the same seeds."""
    seeds = {condition: count(1000 * place**2) for place, condition in enumerate(CONDITIONS)}
    return lambda _, condition: results(next(seeds[condition]), condition)[key]


TESTS = {
    "F test of the algorithm": case(of_algorithms, "F"),
    "any pair of three": case(of_algorithms, "pairs"),
    "variance of the interaction": case(of_algorithms, "variance"),
    "component": case(of_components, "q"),
    "interaction of two components": case(of_components, "p:q"),
    "class of instances": case(of_components, "kind"),
    "errors with references from the runs": own_references,
}
INTERVALS = {"marginal mean": case(of_algorithms, "mean")}
