"""Beran's estimator: the runtime distribution at given feature values, from the runs with similar ones."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from expkit._core import tables
from expkit._core.arguments import finite, whole
from expkit._core.errors import InputError
from expkit._core.formatting import significant, worded
from expkit._core.groups import count_of, crossed, members
from expkit._core.result import FormattedResult
from expkit._core.text import count, listing
from expkit.survival.regression import _text
from expkit.survival.regression.design_matrix import Feature, feature_names, features_of, on_instances, varying
from expkit.survival.runtimes import Runtimes, checked_times, plain, runtimes_of
from expkit.survival.steps import StepCurve

Points: TypeAlias = Mapping[str, Any] | Sequence[Mapping[str, Any]] | pd.DataFrame

_MOST_POINTS = 100
_NEGLIGIBLE = 1e-15
# Of the cross-validation.
_BANDWIDTHS = np.geomspace(0.05, 6.4, 15)
_MOST_HELD_OUT = 400
_MOST_TRAINING = 3000
_PERIODS = 5


@dataclass(frozen=True, eq=False, repr=False)
class Beran(FormattedResult):
    """A Kaplan-Meier curve for each algorithm at each of `points`. `bandwidth` is in standard deviations."""

    points: tuple[str, ...]
    bandwidth: float | None
    neighbours: int | None
    # By point and algorithm.
    curves: dict[tuple[str, str], StepCurve]
    times: Runtimes
    _table: pd.DataFrame

    probability_columns = ("solved",)
    column_formats: ClassVar = {
        "median": worded,
        "effective runs": significant(2),
        "effective instances": significant(2),
    }

    def solved_by(
        self, t: ArrayLike, algorithm: str | None = None, *, point: int | str | None = None
    ) -> np.ndarray | float:
        """The share solved by each time. Of several points, `point` is the position or the name of one."""
        if isinstance(point, int | np.integer) and 0 <= point < len(self.points):
            point = self.points[point]
        name = tables.choose("algorithm", algorithm, self.times.algorithms)
        steps = self.curves[tables.choose("point", point, self.points), name]
        return plain(1 - steps.survival_at(checked_times("The time", t, steps.known_until)))

    @property
    def summary(self) -> str:
        return _text.beran_summary(self.points, self.curves, self._table)

    @property
    def caveats(self) -> tuple[str, ...]:
        return (*self.times.caveats, *_text.beran_caveats(self.times, self._table))

    def to_frame(self) -> pd.DataFrame:
        return self._table.copy()


def beran(
    runs: pd.DataFrame,
    features: str | Sequence[str],
    at: Points,
    *,
    algorithms: Sequence[str] | None = None,
    bandwidth: float | None = None,
    neighbours: int | None = None,
    cutoff: float | None = None,
    instance: str | None = None,
) -> Beran:
    """Kaplan-Meier with each run weighted by how near its `features` are to `at`: a dict, a list of them or a table.

    The kernel is Gaussian in the standardised features, or takes each algorithm's `neighbours` nearest runs and those
    as near as the last. With neither option, the bandwidth is chosen by leaving out one instance at a time.
    """
    if bandwidth is not None and neighbours is not None:
        raise InputError("Give bandwidth= or neighbours=, not both.")
    if bandwidth is not None and finite("bandwidth", bandwidth, 0) < 1e-100:
        raise InputError(f"bandwidth= is {bandwidth!r}. It is a number of standard deviations above 0, such as 0.5.")
    neighbours = None if neighbours is None else whole("neighbours", neighbours)
    times = runtimes_of(runs, cutoff=cutoff, instance=instance, algorithms=algorithms)
    times, given = features_of(runs, times, feature_names(features))
    times, given = on_instances(times, given, times.tested().complete())
    times, used = varying(times, given)
    if not used:
        raise InputError(
            f"The kernel needs a feature that varies over the runs; got {listing(feature_names(features))}."
        )
    points = _points(at, given)
    for each in used:
        if outside := [name for name, point in points.items() if not each.covers(point[each.name])]:
            times = times.noting(_text.outside_the_range(outside, each))
    if bandwidth is None and neighbours is None:
        bandwidth = _cross_validated(times, used)
        times = times.noting(_text.chosen_bandwidth(times, bandwidth))
    curves, rows = {}, {}
    for label, point in points.items():
        distance = np.asarray(sum(_squared_distance(each, each.values, point[each.name]) for each in used))
        for name, own in times.members.items():
            curves[label, name], rows[label, name] = _curve(times, own, _kernel(distance[own], bandwidth, neighbours))
    table = pd.DataFrame(rows.values(), pd.MultiIndex.from_tuples(list(rows), names=["point", "algorithm"]))
    return Beran(tuple(points), bandwidth, neighbours, curves, times, table)


def _points(at: Points, features: Sequence[Feature]) -> dict[str, dict[str, float]]:
    """By a name for each point, its values."""
    names = [each.name for each in features]
    given: Any = at.to_dict("records") if isinstance(at, pd.DataFrame) else at
    if isinstance(at, Mapping):
        if set(at) - set(names):
            raise InputError(f"at= names {listing(at)}, but the features are {listing(names)}.")
        lists = {name: list(values) for name, values in at.items() if np.ndim(values)}
        if len({len(values) for values in lists.values()}) > 1:
            raise InputError(f"The lists in at= for {listing(lists)} differ in length. Give one value for each point.")
        rows = zip(*lists.values(), strict=True)
        given = [{**at, **dict(zip(lists, row, strict=True))} for row in rows] if lists else [at]
    if not isinstance(given, Sequence) or not given or not all(isinstance(point, Mapping) for point in given):
        raise InputError(f"at= is a dict with a value for {listing(names)}, a list of such dicts, or a DataFrame.")
    if len(given) > _MOST_POINTS:
        raise InputError(f"at= has {count(len(given), 'point')}; the most are {_MOST_POINTS}. Ask for fewer at a time.")
    points = {}
    for point in given:
        values = {each.name: each.read(point) for each in features}
        words = (
            f"{each.name} = {point[each.name] if each.levels else f'{values[each.name]:.12g}'}" for each in features
        )
        points[", ".join(words)] = values
    return points


def _kernel(distance: np.ndarray, bandwidth: float | None, neighbours: int | None) -> np.ndarray:
    if bandwidth is not None:
        return np.exp((distance.min() - distance) / bandwidth / bandwidth / 2)
    last = min(neighbours or 1, len(distance)) - 1
    return (distance <= np.partition(distance, last)[last] * (1 + 1e-9)).astype(float)


def _curve(times: Runtimes, own: np.ndarray, kernel: np.ndarray) -> tuple[StepCurve, dict[str, float]]:
    """With its row of the table. The effective numbers are Kish's."""
    own, kernel = own[kernel > _NEGLIGIBLE], kernel[kernel > _NEGLIGIBLE]
    weight = kernel * times.weight[own]
    steps = StepCurve.of(times.time[own], times.solved[own], weight)
    row = {"median": steps.quantile(0.5), "solved": 1 - steps.survival[-1], "by time": steps.times[-1]}
    for unit, each in (("runs", weight), ("instances", np.bincount(times.instance[own], weight))):
        row[f"effective {unit}"] = float(each.sum() ** 2 / (each @ each))
    return steps, row


def _squared_distance(feature: Feature, values: np.ndarray, other: np.ndarray | float) -> np.ndarray:
    """Two levels are as far apart as the two values of an evenly split, standardised feature."""
    return 4.0 * (values != other) if feature.levels else ((values - other) / feature.values.std(ddof=1)) ** 2


def _cross_validated(times: Runtimes, features: Sequence[Feature]) -> float:
    """The bandwidth that best predicts, by squared error, which held-out runs at risk succeed in each period."""
    # A unit is an instance at one setting of the features. Numbered by time, they are sampled in even steps.
    unit = crossed([times.instance, *(pd.factorize(each.values)[0] for each in features)], len(times.time))
    amount = count_of(unit)
    sampled = np.linspace(0, amount - 1, min(amount, _MOST_TRAINING)).round().astype(int)
    place = np.full(amount, -1)
    place[sampled] = np.arange(len(sampled))
    training = members(unit)[sampled]
    events, at_risk = _periods(times, place[unit], len(sampled))
    held = np.linspace(0, len(sampled) - 1, min(len(sampled), _MOST_HELD_OUT)).round().astype(int)
    distance = np.zeros((len(held), len(training)))
    for each in features:
        distance += _squared_distance(each, each.values[training[held], None], each.values[training])
    group = times.instance[training] if len(times.instances) > 1 else sampled
    distance[group[held, None] == group] = np.inf
    distance -= np.minimum(distance.min(axis=1, keepdims=True), 1e300)
    overall = events.sum(axis=0) / np.maximum(at_risk.sum(axis=0), 1e-300)
    losses = []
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
    for every in times.members.values():
        own = every[unit[every] >= 0]
        time = times.time[own]
        solved = times.solved[own]
        weight = times.weight[own]
        start = -1.0
        ends = np.quantile(time[solved], np.arange(1, _PERIODS + 1) / _PERIODS) if solved.any() else []
        for end in np.unique(ends):
            succeeds = solved & (time > start) & (time <= end)
            events.append(np.bincount(unit[own], weight * succeeds, amount))
            at_risk.append(np.bincount(unit[own], weight * (succeeds | (time >= end) & (time > start)), amount))
            start = end
    return np.column_stack(events), np.column_stack(at_risk)
