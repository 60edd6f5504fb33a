"""Distances between feature values, and the kernel's bandwidth by cross-validation."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from expkit.survival.regression.design_matrix import Feature
from expkit.survival.runtimes import Runtimes

_BANDWIDTHS = np.geomspace(0.05, 6.4, 15)
_MOST_HELD_OUT, _MOST_TRAINING, _PERIODS = 400, 3000, 5


def squared_distance(feature: Feature, values: np.ndarray, other: np.ndarray | float) -> np.ndarray:
    """Two levels are as far apart as the two values of an evenly split, standardised feature."""
    return 4.0 * (values != other) if feature.levels else ((values - other) / feature.values.std(ddof=1)) ** 2


def cross_validated(times: Runtimes, features: Sequence[Feature]) -> float:
    """The bandwidth that best predicts, by squared error, which held-out runs at risk succeed in each period."""
    unit = times.instance
    for each in features:
        codes, distinct = pd.factorize(each.values)
        unit = pd.factorize(unit * len(distinct) + codes)[0]
    # A unit is an instance at one setting of the features. Numbered by time, they are sampled in even steps.
    amount = int(unit.max()) + 1
    sampled = np.linspace(0, amount - 1, min(amount, _MOST_TRAINING)).round().astype(int)
    place, example = np.full(amount, -1), np.empty(amount, dtype=int)
    place[sampled], example[unit] = np.arange(len(sampled)), np.arange(len(unit))
    training = example[sampled]
    events, at_risk = _periods(times, place[unit], len(sampled))
    held = np.linspace(0, len(sampled) - 1, min(len(sampled), _MOST_HELD_OUT)).round().astype(int)
    distance = np.zeros((len(held), len(training)))
    for each in features:
        distance += squared_distance(each, each.values[training[held], None], each.values[training])
    group = times.instance[training] if len(times.instances) > 1 else sampled
    distance[group[held, None] == group] = np.inf
    distance -= np.minimum(distance.min(axis=1, keepdims=True), 1e300)
    overall, losses = events.sum(axis=0) / np.maximum(at_risk.sum(axis=0), 1e-300), []
    for bandwidth in _BANDWIDTHS:
        kernel = np.exp(np.maximum(-distance / (2 * bandwidth**2), -200))
        hazard = (kernel @ events + 1e-12 * overall) / (kernel @ at_risk + 1e-12)
        losses.append(np.sum(events[held] * (1 - 2 * hazard) + at_risk[held] * hazard**2))
    # Of equally good bandwidths the widest; more units than were sampled allow a narrower one.
    best = _BANDWIDTHS[np.flatnonzero(np.array(losses) <= min(losses) * (1 + 1e-9))[-1]]
    return float(best * (len(sampled) / amount) ** (1 / (4 + len(features))))


def _periods(times: Runtimes, unit: np.ndarray, amount: int) -> tuple[np.ndarray, np.ndarray]:
    """The weight that succeeds, and that is at risk: units by each algorithm's periods. Unit -1 is left out."""
    events: list[np.ndarray] = [np.zeros(amount)]
    at_risk = events.copy()
    for members in times.members.values():
        own = members[unit[members] >= 0]
        time, solved, weight, start = times.time[own], times.solved[own], times.weight[own], -1.0
        ends = np.quantile(time[solved], np.arange(1, _PERIODS + 1) / _PERIODS) if solved.any() else []
        for end in np.unique(ends):
            succeeds = solved & (time > start) & (time <= end)
            events.append(np.bincount(unit[own], weight * succeeds, amount))
            at_risk.append(np.bincount(unit[own], weight * (succeeds | (time >= end) & (time > start)), amount))
            start = end
    return np.column_stack(events), np.column_stack(at_risk)
