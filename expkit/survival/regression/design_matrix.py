"""The design matrix: columns of a runs table as the terms of a model of runtimes.

Terms are only columns and their levels, and follow the runs that are left out, so no formula library is needed.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from expkit._core import tables
from expkit._core.arguments import finite
from expkit._core.cells import coded_with_gaps
from expkit._core.errors import InputError
from expkit._core.groups import crossed, is_within
from expkit._core.text import count, listing
from expkit.survival.runtimes import Runtimes

_MOST_TERMS = 200
_MOST_CELLS = 50_000_000
_OUTCOMES = ("time", "solved")


@dataclass(frozen=True, eq=False)
class Feature:
    """A value for each run: a number, or the position of its level."""

    name: str
    values: np.ndarray
    levels: tuple[str, ...] = ()

    def take(self, kept: np.ndarray) -> "Feature":
        return replace(self, values=self.values[kept])

    def read(self, point: Mapping[str, object]) -> float:
        """The value that `point` gives, as in `values`."""
        if self.name not in point:
            raise InputError(f"at= has no value for the feature {self.name!r}, only for {listing(point)}.")
        if not self.levels:
            return finite(self.name, point[self.name])
        return self.levels.index(tables.choose(self.name, str(point[self.name]), self.levels))

    def covers(self, value: float) -> bool:
        return bool(self.levels) or bool(self.values.min() <= value <= self.values.max())


@dataclass(frozen=True, eq=False)
class Term:
    """A numeric feature, or one level of a categorical one against its reference."""

    feature: Feature
    level: int | None = None
    reference: int = 0

    @property
    def name(self) -> str:
        return self.feature.name if self.level is None else f"{self.feature.name}: {self.feature.levels[self.level]}"

    def of(self, values: np.ndarray | float) -> np.ndarray:
        return np.asarray(values if self.level is None else values == self.level)


@dataclass(frozen=True, eq=False)
class DesignMatrix:
    """The runs that inform a regression, and a standardised column of `x` for each of `terms`."""

    times: Runtimes
    features: tuple[Feature, ...]
    stratum: np.ndarray
    terms: tuple[Term, ...]
    x: np.ndarray
    centres: np.ndarray
    scales: np.ndarray
    # The levels that have no solved run.
    hopeless: tuple[Term, ...]

    @property
    def all_terms(self) -> tuple[Term, ...]:
        """Those of the rows in a table of ratios."""
        return (*self.terms, *self.hopeless)

    def noting(self, *caveats: str) -> "DesignMatrix":
        return replace(self, times=self.times.noting(*caveats))

    @cached_property
    def weight(self) -> np.ndarray | None:
        """Gives each instance the same say. None where they have it already."""
        times = self.times
        if times.is_even:
            return None
        if not is_within(self.stratum, times.instance):
            return times.weight
        # Weights that differ within a small risk set would bias it, so an instance is weighted as a whole.
        runs = times.sizes.sum(axis=1)
        information = np.where(times.contested, runs - (times.sizes**2).sum(axis=1) / runs, runs)
        weight = 1 / information[times.instance]
        return weight / weight.mean()

    def independent(self, information: np.ndarray, size: float) -> tuple["DesignMatrix", np.ndarray]:
        """Without the terms that add nothing to those before them, and which are kept. A full term has `size`."""
        rest = information / size
        kept = np.zeros(len(self.terms), dtype=bool)
        absorbed = np.diag(rest) < 1e-10
        for place in range(len(kept)):
            kept[place] = rest[place, place] >= 1e-10
            if kept[place]:
                rest = rest - np.outer(rest[place], rest[place]) / rest[place, place]
        if kept.all():
            return self, kept
        names = np.array([term.name for term in self.terms], dtype=object)
        within = "absorbed by the strata, within which it is" if self.stratum.any() else "among the runs at risk it is"
        reasons = (absorbed, f"{within} constant"), (~kept & ~absorbed, "aliased, as it follows from earlier terms")
        notes = [f"No effect is estimated for {listing(names[own])}: {text}." for own, text in reasons if own.any()]
        terms = tuple(term for term, keep in zip(self.terms, kept, strict=True) if keep)
        found = replace(self, terms=terms, x=self.x[:, kept], centres=self.centres[kept], scales=self.scales[kept])
        return found.noting(*notes), kept


def features_of(runs: pd.DataFrame, times: Runtimes, names: Sequence[str]) -> tuple[Runtimes, list[Feature]]:
    """The runs that have a value in each of the columns, and those values."""
    choices = [name for name in runs if name not in _OUTCOMES]
    found = []
    for name in names:
        if name not in choices:
            raise InputError(f"There is no feature {name!r}. The choices are {listing(choices)}.")
        if tables.is_number_column(runs[name]):
            found.append(Feature(name, runs[name].to_numpy(float, na_value=np.nan)[times.row]))
        else:
            codes, levels = coded_with_gaps(runs[name].iloc[times.row])
            found.append(Feature(name, np.where(codes < 0, np.nan, codes), tuple(levels)))
    missing = {each.name: ~np.isfinite(each.values) for each in found if not np.isfinite(each.values).all()}
    if not missing:
        return times, found
    kept = ~np.any(list(missing.values()), axis=0)
    if not kept.any():
        raise InputError(f"No run has a finite value in each of {listing(missing)}. Fill them in, or leave one out.")
    lost = [name for name in times.algorithms if name not in times.take(kept).algorithms]
    note = (
        f"{(~kept).sum():,} of {count(len(kept), 'run')} are left out for a missing or infinite value of "
        f"{listing(missing)}{f', among them all of {listing(lost)}' if lost else ''}."
    )
    return times.take(kept).noting(note), [each.take(kept) for each in found]


def on_instances(times: Runtimes, features: Sequence[Feature], part: Runtimes) -> tuple[Runtimes, list[Feature]]:
    """A `part` of the runs that leaves out whole instances or algorithms, and its features."""
    if part is times:
        return part, list(features)
    kept = pd.Index(times.row).get_indexer(pd.Index(part.row))
    return part, [each.take(kept) for each in features]


def feature_names(features: str | Sequence[str] | None) -> list[str]:
    """The algorithm is always part of a model, so naming it changes nothing."""
    names = [] if features is None else tables.as_list(features)
    return [name for name in dict.fromkeys(names) if name != "algorithm"]


def varying(times: Runtimes, features: Sequence[Feature]) -> tuple[Runtimes, list[Feature]]:
    constant = [each.name for each in features if np.ptp(each.values) <= 1e-14 * abs(each.values).max()]
    if constant:
        times = times.noting(f"No effect is estimated for {listing(constant)}: constant over these runs.")
    return times, [each for each in features if each.name not in constant]


def design_of(
    runs: pd.DataFrame,
    times: Runtimes,
    features: str | Sequence[str],
    baseline: str | None,
    strata: str | Sequence[str] | None = None,
) -> DesignMatrix:
    """Treatment contrasts for the algorithm and for each categorical feature."""
    names = feature_names(features)
    layers = [] if strata is None else tables.as_list(strata)
    times, found = features_of(runs, times, [*names, *layers])
    # Strata by instance compare within each, so holes do no harm. Else hard instances would pass for a slow algorithm.
    tested = times.tested(baseline)
    times, found = on_instances(times, found, tested.among_rivals() if "instance" in layers else tested.complete())
    if not times.solved.any():
        raise InputError(f"None of {count(len(times.time), 'run')} is solved, so there is nothing to model.")
    stratum = crossed([pd.factorize(each.values)[0] for each in found[len(names) :]], len(times.time))
    every = [Feature("algorithm", times.algorithm, times.algorithms), *found[: len(names)]]
    references, hopeless = _levels(every, times, baseline)
    if hopeless:
        # In the limit of its infinite coefficient, a level without a solved run has no say in the other terms.
        kept = np.ones(len(stratum), dtype=bool)
        for term in hopeless:
            kept &= ~term.of(term.feature.values)
        times = times.take(kept).noting(
            f"No run is solved for {listing(term.name for term in hopeless)}, so the coefficient is infinite and has "
            f"no interval. The other terms rest on the remaining {count(int(kept.sum()), 'run')}."
        )
        every = [each.take(kept) for each in every]
        stratum = pd.factorize(stratum[kept])[0]
    times, used = varying(times, every[1:])
    terms = [term for each in (every[0], *used) for term in _terms(each, references.get(each.name, 0))]
    if len(terms) > _MOST_TERMS or len(terms) * len(stratum) > _MOST_CELLS:
        raise InputError(
            f"The model has {count(len(terms), 'term')} for {count(len(stratum), 'run')}; the most are {_MOST_TERMS} "
            f"terms, and {_MOST_CELLS:,} for terms times runs. Each level of a text column is a term. "
            "Choose fewer features or algorithms."
        )
    x = np.empty((len(stratum), len(terms)), order="F")
    centres, scales = np.empty((2, len(terms)))
    for place, term in enumerate(terms):
        column = term.of(term.feature.values)
        centres[place], scales[place] = column.mean(), column.std()
        x[:, place] = (column - centres[place]) / scales[place]
    return DesignMatrix(times, tuple(every), stratum, tuple(terms), x, centres, scales, hopeless=tuple(hopeless))


def _levels(features: Sequence[Feature], times: Runtimes, baseline: str | None) -> tuple[dict[str, int], list[Term]]:
    """The reference of each categorical feature, by default its first level with a success; and the levels without."""
    references, hopeless = {}, []
    for each in (each for each in features if each.levels):
        codes = each.values.astype(np.intp)
        successes = np.bincount(codes, times.solved, len(each.levels))
        reference = int((successes > 0).argmax())
        if each.name == "algorithm" and baseline is not None:
            reference = each.levels.index(tables.choose("algorithm", baseline, each.levels))
        if not successes[reference]:
            raise InputError(f"The baseline {baseline!r} solved no run, so no ratio to it is finite. Choose another.")
        references[each.name] = reference
        hopeless += [Term(each, int(level), reference) for level in np.unique(codes[successes[codes] == 0])]
    return references, hopeless


def _terms(feature: Feature, reference: int) -> list[Term]:
    if not feature.levels:
        return [Term(feature)]
    present = np.flatnonzero(np.bincount(feature.values.astype(np.intp)))
    return [Term(feature, int(level), reference) for level in present if level != reference]
