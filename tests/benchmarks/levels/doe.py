"""Response surfaces on a 3 by 3 grid where no factor has an effect. The high end of `a` is the unlike algorithm."""

from functools import cache
from itertools import count

import numpy as np

import expkit as ek
from tests.support.uneven import CONDITIONS, experiment

FACTORS = {"a": (-1, 1), "b": (-1, 1)}
PLACES = {name: place for place, name in enumerate("ABCDEFGHI")}


def drawn(rng, condition, instances):
    options = {"runs": (5, 5)} | CONDITIONS[condition]
    options |= {key: np.repeat(options[key], [6, 3]) for key in ("runs", "spreads") if key in options}
    runs = experiment(rng, instances=instances, **options | {"interaction": 0})
    place, instance = runs["algorithm"].map(PLACES), runs["instance"].str[1:].astype(int)
    runs = runs.assign(a=place // 3 - 1, b=place % 3 - 1).drop(columns="algorithm")
    # Each instance has a slope, a curvature and a lack of fit of its own.
    slope, bend, twist = rng.normal(0, options.get("interaction", 0), (3, instances))[:, instance]
    return runs.assign(cost=runs["cost"] + slope * runs["a"] + (bend + twist * runs["b"]) * runs["a"] ** 2)


@cache
def of_instances(seed, condition):
    rng = np.random.default_rng(seed)
    runs = drawn(rng, condition, 11)
    is_new = runs["instance"] == "i10"
    surface = ek.doe.response_surface(runs[~is_new], "cost", FACTORS)
    new = runs[is_new & (runs["status"] == "ok")].sample(1, random_state=rng)
    predicted, terms = surface.predict(new).iloc[0], surface.to_frame()
    truth = np.exp(0.625) if CONDITIONS[condition].get("skewed") else 20
    return {
        "slope": terms["pvalue"]["a"] <= 0.05,
        "square": terms["pvalue"]["a^2"] <= 0.05,
        "lack of fit": surface.lack_of_fit().pvalue <= 0.05,
        "curvature": surface.curvature().pvalue <= 0.05,
        "intercept": terms["low"].iloc[0] <= truth <= terms["high"].iloc[0],
        "run": predicted["low"] <= new["cost"].iloc[0] <= predicted["high"],
    }


@cache
def of_one(seed, condition):
    if condition in ("interaction", "ties", "failures"):
        return dict.fromkeys(["slope", "product"])
    pvalues = ek.doe.response_surface(drawn(np.random.default_rng(seed), condition, 1), "cost", FACTORS).anova()
    return {"slope": pvalues["pvalue"]["a"] <= 0.05, "product": pvalues["pvalue"]["a:b"] <= 0.05}


def case(results, key):
    """Fits are slow, so the rows that read one kind of fit count through the same seeds."""
    seeds = {condition: count(1000 * place**2) for place, condition in enumerate(CONDITIONS)}
    return lambda _, condition: results(next(seeds[condition]), condition)[key]


TESTS = {
    "slope, 10 instances": case(of_instances, "slope"),
    "square, 10 instances": case(of_instances, "square"),
    "lack of fit, 10 instances": case(of_instances, "lack of fit"),
    "curvature, 10 instances": case(of_instances, "curvature"),
    "slope, one instance": case(of_one, "slope"),
    "interaction, one instance": case(of_one, "product"),
}
INTERVALS = {"intercept": case(of_instances, "intercept"), "a run on a new instance": case(of_instances, "run")}
