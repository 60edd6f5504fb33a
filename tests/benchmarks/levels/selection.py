"""Selection, on 40 instances. To be quick it takes two folds, forests of five trees and 500 resamples."""

from dataclasses import replace
from functools import cache
from unittest.mock import patch

import numpy as np

import expkit as ek
from expkit.selection import evaluation, selectors
from tests.support.uneven import CONDITIONS, experiment


def _scenario(seed, condition, effect, instances=40):
    """A is ahead by `effect` where the feature is 0, and B where it is 1."""
    rng = np.random.default_rng(seed)
    runs = experiment(rng, instances=instances, **CONDITIONS[condition])
    size = rng.random(instances)[runs["instance"].str[1:].astype(int)]
    cost = runs["cost"] + effect * np.where(runs["algorithm"] == "A", size, 1 - size)
    return ek.selection.scenario(runs.assign(cost=cost, size=size), "size", value="cost")


@patch.object(evaluation, "_RESAMPLES", 500)
def lead(rng, condition):
    """It rests on the interval below, which is simulated in all conditions."""
    if condition not in ("even", "unequal spread"):
        return None
    found = ek.selection.compare(_scenario(rng, condition, 0), ["clustering", "fixed"], folds=2, rng=rng)
    return "clearly ahead" in found.summary


@patch.object(evaluation, "_RESAMPLES", 500)
def gap_of_nothing(rng, condition):
    low, high = ek.selection.evaluate(_scenario(rng, condition, 0), "clustering", folds=2, rng=rng).gap_interval
    return low <= 0 <= high


@cache
def _fresh(condition):
    return _scenario(0, condition, 1, 5000).data


def _worst(cases):
    return cases.runs.max(axis=(1, 2), where=np.isfinite(cases.runs), initial=-np.inf)


@patch.object(evaluation, "_RESAMPLES", 500)
@patch.object(selectors, "_TREES", 5)
def gap_of_the_default(rng, condition):
    """The truth is what the selector, fitted to the whole sample, closes on 5,000 other instances."""
    if condition not in ("even", "skew", "failures"):
        return None
    scenario, fresh = _scenario(rng, condition, 1), _fresh(condition)
    cases, plan = scenario.data, ek.selection.fit(scenario, rng=rng).policy
    fresh = replace(fresh, forfeit=_worst(fresh) + (cases.forfeit - _worst(cases))[0])
    single, rows = fresh.loss[:, cases.order[0]], np.arange(len(fresh))
    picked = fresh.loss[rows, plan.choose(fresh.features)[:, 0]]
    low, high = ek.selection.evaluate(scenario, folds=2, rng=rng).gap_interval
    return low <= np.sum(single - picked) / np.sum(single - fresh.loss.min(axis=1)) <= high


TESTS = {"lead of one method over another": lead}
INTERVALS = {"gap closed, useless feature": gap_of_nothing, "gap closed by the default": gap_of_the_default}
