"""Beran's estimator: the runtime distribution at given feature values, from the runs with similar ones."""

import math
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
from expkit._core.result import FormattedResult
from expkit._core.text import count, listing, number, percent, rough
from expkit.survival.nonparametric.bandwidths import cross_validated, squared_distance
from expkit.survival.nonparametric.steps import Steps
from expkit.survival.queries import checked_times, plain
from expkit.survival.regression.design_matrix import Feature, feature_names, features_of, on_instances, varying
from expkit.survival.runtimes import Runtimes, runtimes_of

Points: TypeAlias = Mapping[str, Any] | Sequence[Mapping[str, Any]] | pd.DataFrame

_MOST_POINTS = 100
_FEW_RUNS, _FEW_INSTANCES, _NEGLIGIBLE = 10, 3, 1e-15


@dataclass(frozen=True, eq=False)
class _Curve:
    steps: Steps
    # Kish's effective numbers.
    runs: float
    instances: float


@dataclass(frozen=True, eq=False, repr=False)
class Beran(FormattedResult):
    """A Kaplan-Meier curve for each algorithm at each of `points`. `bandwidth` is in standard deviations."""

    points: tuple[str, ...]
    bandwidth: float | None
    neighbours: int | None
    _curves: dict[tuple[str, str], _Curve]
    _times: Runtimes

    probability_columns = ("solved",)
    column_formats: ClassVar = {
        "median": worded,
        "effective runs": significant(2),
        "effective instances": significant(2),
    }

    def solved_by(self, t: ArrayLike, algorithm: str | None = None, *, point: int | str | None = None) -> Any:
        """The share solved by each time. Of several points, `point` is the position or the name of one."""
        if isinstance(point, int | np.integer) and 0 <= point < len(self.points):
            point = self.points[point]
        name = tables.choose("algorithm", algorithm, self._times.algorithms)
        steps = self._curves[tables.choose("point", point, self.points), name].steps
        return plain(1 - steps.survival_at(checked_times("The time", t, steps.known_until)))

    @property
    def summary(self) -> str:
        point, names = self.points[0], self._times.algorithms
        curves = {name: self._curves[point, name].steps for name in names}
        name = min(names, key=lambda name: (curves[name].quantile(0.5), curves[name].survival[-1]))
        median, steps = curves[name].quantile(0.5), curves[name]
        where = f"At {point}{f' (the first of {len(self.points)} points)' * (len(self.points) > 1)}"
        if math.isinf(median):
            return (
                f"{where}, no median is reached: {name} solves an estimated {percent(1 - steps.survival[-1])} by "
                f"{number(steps.times[-1])}{', and no algorithm more' * (len(names) > 1)}."
            )
        return (
            f"{where}, {name} has an estimated median runtime of {rough(median)}"
            f"{f', the least of {len(names)} algorithms' * (len(names) > 1)}, "
            f"from effectively {rough(self._curves[point, name].runs, 2)} runs."
        )

    @property
    def caveats(self) -> tuple[str, ...]:
        fewest = _FEW_INSTANCES if len(self._times.instances) > 1 else 0
        thin = dict.fromkeys(
            point for (point, _), own in self._curves.items() if own.runs < _FEW_RUNS or own.instances < fewest
        )
        text = (
            f"At {listing(thin, most=4)}, a curve rests on effectively fewer than {_FEW_RUNS} runs"
            f"{f' or {fewest} instances' * bool(fewest)}. A larger bandwidth= or neighbours= steadies it."
        )
        return (*self._times.caveats, text) if thin else self._times.caveats

    def to_frame(self) -> pd.DataFrame:
        rows = [
            (own.steps.quantile(0.5), 1 - own.steps.survival[-1], own.steps.times[-1], own.runs, own.instances)
            for own in self._curves.values()
        ]
        index = pd.MultiIndex.from_tuples(list(self._curves), names=["point", "algorithm"])
        return pd.DataFrame(rows, index, ["median", "solved", "by time", "effective runs", "effective instances"])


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
            times = times.noting(
                f"{listing(outside, most=4)} lies outside the range of {each.name}, {number(each.values.min())} to "
                f"{number(each.values.max())}. The curve is that of the nearest runs, and continues no trend."
            )
    if bandwidth is None and neighbours is None:
        bandwidth = cross_validated(times, used)
        unit = "instance" if len(times.instances) > 1 else "setting of the features"
        idle = " So wide a kernel means that the features help little." * (bandwidth > 3)
        times = times.noting(
            f"The bandwidth, {rough(bandwidth, 2)} standard deviations, was chosen by leaving out one {unit} at a "
            f"time.{idle}"
        )
    curves = {}
    for label, point in points.items():
        distance = sum(squared_distance(each, each.values, point[each.name]) for each in used)
        for name, own in times.members.items():
            curves[label, name] = _curve(times, own, np.asarray(distance)[own], bandwidth, neighbours)
    return Beran(tuple(points), bandwidth, neighbours, curves, times)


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


def _curve(
    times: Runtimes, own: np.ndarray, distance: np.ndarray, bandwidth: float | None, neighbours: int | None
) -> _Curve:
    if bandwidth is None:
        last = min(neighbours or 1, len(own)) - 1
        kernel = 1.0 * (distance <= np.partition(distance, last)[last] * (1 + 1e-9))
    else:
        kernel = np.exp((distance.min() - distance) / bandwidth / bandwidth / 2)
    own, weight = own[kernel > _NEGLIGIBLE], (kernel * times.weight[own])[kernel > _NEGLIGIBLE]
    sizes = (float(each.sum() ** 2 / (each @ each)) for each in (weight, np.bincount(times.instance[own], weight)))
    return _Curve(Steps.of(times.time[own], times.solved[own], weight), *sizes)
