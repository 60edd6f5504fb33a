"""Levels of the tests and intervals of runtimes."""

from collections import defaultdict
from functools import cache
from itertools import count

import numpy as np
import pandas as pd
from scipy import stats

import expkit as ek
from tests.support.uneven import CONDITIONS, experiment

# Skewed runtimes meet their limit in one run of twelve. The others never do, so that unequal spreads leave means equal.
LIMITS = {True: 5.0, False: 60.0}


def timed(rng, condition, **design):
    design = CONDITIONS[condition] | design
    runs, limit = experiment(rng, **design), LIMITS[design.get("skewed", False)]
    cost = runs.pop("cost").to_numpy()
    solved = (cost < limit) & (runs["status"] == "ok").to_numpy()
    return runs.assign(time=np.minimum(cost, limit), solved=solved, cutoff=limit)


_DRAWS = defaultdict(count)


def seed_of(rng, condition):
    """Each row has a generator of its own, but meets the same experiments in turn, so that rows can share results."""
    return next(_DRAWS[rng]), *condition.encode()


@cache
def drawn(seed, condition, **design):
    """Drawing an experiment takes as long as testing it, so the cases share their experiments and results."""
    return timed(np.random.default_rng(seed), condition, **design)


def usual(rng, condition):
    return drawn(seed_of(rng, condition), condition)


def on_one(rng, condition):
    """One instance with 15 runs each, or 5 against 30. Its hardness is taken out, so that truths are known."""
    design = CONDITIONS[condition]
    sizes = {"unequal runs": (5, 30), "unequal spread": (30, 12)}.get(condition, (15, 15))
    return None if "interaction" in design else drawn(seed_of(rng, condition), condition, instances=1, runs=sizes)


def three(condition):
    """The condition with a third algorithm like the second."""
    design = {"runs": (5, 5)} | CONDITIONS[condition]
    return {key: (*design[key], design[key][-1]) for key in ("runs", "spreads") if key in design}


@cache
def truth(condition):
    """Of A over all instances: a time in the middle, the share solved by then, the median and the restricted mean."""
    runs = timed(np.random.default_rng(0), condition, instances=20_000).query("algorithm == 'A'")
    time = runs["time"].where(runs["solved"], runs["cutoff"])
    median = float(np.quantile(time, 0.5, method="inverted_cdf"))
    return median, float((time <= median).mean()), float(time.mean())


def covers(row, value, low="low", high="high"):
    """A limit that does not exist leaves the interval open."""
    return not (row[low] > value or row[high] < value)


def logrank(rng, condition):
    return ek.survival.logrank(usual(rng, condition)).pvalue <= 0.05


def logrank_of_three(rng, condition):
    return ek.survival.logrank(timed(rng, condition, **three(condition))).pvalue <= 0.05


def logrank_on_one(rng, condition):
    return None if (runs := on_one(rng, condition)) is None else ek.survival.logrank(runs).pvalue <= 0.05


@cache
def pair(seed, condition):
    return ek.survival.standings(drawn(seed, condition), resamples=100).pairs.iloc[0]


def lead(rng, condition):
    return pair(seed_of(rng, condition), condition)["pvalue"] <= 0.05


def lead_on_one(rng, condition):
    if (runs := on_one(rng, condition)) is None:
        return None
    return ek.survival.standings(runs).pairs["pvalue"].item() <= 0.05


def ratio(model, **options):
    def rejects(rng, condition):
        # Unequal spreads change the hazard and the mean logarithm, so the ratio is not 1.
        if condition == "unequal spread":
            return None
        return model(usual(rng, condition), **options).to_frame()["pvalue"].item() <= 0.05

    return rejects


def cox_with_unequal_runs(rng, condition):
    """Within instances, where 1 run against 10 meets an interaction."""
    if condition != "interaction":
        return None
    runs = timed(rng, "unequal runs", instances=60, interaction=1)
    return ek.survival.cox(runs, strata="instance").to_frame()["pvalue"].item() <= 0.05


@cache
def optimum(sigma, tick):
    """The best cutoff and its expected time, for log-normal runtimes that are rounded up to a `tick`."""
    cutoffs = tick * np.arange(1, round(5 / tick))
    unsolved = stats.lognorm.sf(cutoffs, sigma)
    expected = tick * np.cumsum(np.append(1, unsolved[:-1])) / (1 - unsolved + 1e-300)
    return cutoffs[expected.argmin()], expected.min()


@cache
def restarts_cover(seed, condition):
    """For the best cutoff and its expected time. Under skew the optimum lies among the shortest 2% of the runs."""
    rng, sigma, tick = np.random.default_rng(seed), 2.5 if condition == "skew" else 1.5, 1e-5
    tick = 0.125 if condition == "ties" else tick
    time = tick * np.ceil(rng.lognormal(0, sigma, 100) / tick)
    # The failures are timeouts, a third of the runs.
    limit = 2.0 if condition == "failures" else np.inf
    runs = pd.DataFrame({"time": np.minimum(time, limit), "solved": time <= limit})
    found = ek.survival.restarts(runs, rng=rng)
    intervals = found.cutoff_interval, found.expected_interval
    return [low <= value <= high for (low, high), value in zip(intervals, optimum(sigma, tick), strict=True)]


def of_restarts(place):
    def covered(rng, condition):
        if condition not in ("even", "skew", "failures", "ties"):
            return None
        return restarts_cover(seed_of(rng, condition), condition)[place]

    return covered


def restarts(rng, condition):
    """Exponential runtimes, for which restarts change nothing."""
    if condition not in ("skew", "ties"):
        return None
    runs = experiment(rng, instances=1, runs=(40,)).assign(time=rng.exponential(10, 40), solved=True)
    return ek.survival.restarts(runs.assign(time=np.ceil(runs["time"])) if condition == "ties" else runs, rng=rng).helps


def solved_more(rng, condition):
    return covers(pair(seed_of(rng, condition), condition), 0, "solved low", "solved high")


@cache
def curve_covers(seed, condition):
    """For the share solved, the median and the restricted mean."""
    time, share, mean = truth(condition)
    curves = ek.survival.kaplan_meier(runs := drawn(seed, condition), algorithms=["A"], rng=seed)
    curve = curves.curve().loc[:time]
    return (
        curve.empty or covers(curve.iloc[-1], 1 - share),
        covers(curves.quantile().iloc[0], time),
        covers(curves.restricted_mean(runs["cutoff"].iloc[0]).iloc[0], mean),
    )


def of_curves(place):
    return lambda rng, condition: curve_covers(seed_of(rng, condition), condition)[place]


def incidence(rng, condition):
    """Each of two like algorithms wins half of the races that are decided."""
    if condition == "failures":
        return None
    runs = usual(rng, condition).assign(solved=True, status="ok")
    runs = runs[runs["run"] <= runs.groupby("algorithm")["run"].max().min()]
    return covers(ek.survival.competing_risks(runs).curve("A").iloc[-1], 0.5)


def pareto_index(rng, condition):
    if condition != "skew":
        return None
    runs = experiment(rng, instances=1, runs=(100,)).assign(time=1 + rng.pareto(1.5, 100), solved=True)
    low, high = ek.survival.heavy_tail(runs, cutoff=20).interval
    return low <= 1.5 <= high


TESTS = {
    "log-rank": logrank,
    "log-rank, three algorithms": logrank_of_three,
    "log-rank, one instance": logrank_on_one,
    "lead in PAR2": lead,
    "lead in PAR2, one instance": lead_on_one,
    "Cox": ratio(ek.survival.cox),
    "Cox, strata by instance": ratio(ek.survival.cox, strata="instance"),
    "Cox, strata by instance, 1 run against 10": cox_with_unequal_runs,
    "accelerated failure time": ratio(ek.survival.accelerated_failure),
    "restarts help": restarts,
}
INTERVALS = {
    "more instances solved": solved_more,
    "share solved": of_curves(0),
    "median runtime": of_curves(1),
    "restricted mean": of_curves(2),
    "incidence": incidence,
    "Pareto index": pareto_index,
    "best restart cutoff": of_restarts(0),
    "expected time with restarts": of_restarts(1),
}
