"""Instance features: which columns they are, what they cost, their encoding, and their principal components."""

import graphlib
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from pandas.api.typing import DataFrameGroupBy

from expkit._core import tables
from expkit._core.columns import ColumnRoles, Role
from expkit._core.errors import InputError
from expkit._core.status import Ending, endings
from expkit._core.text import listing
from expkit.readers.formats.aslib import FEATURE_COST, FEATURE_STATUS, FOLD, OUTLINE, Outline
from expkit.selection import _text

Names = str | Sequence[str] | None

COMPONENTS = ("component 1", "component 2")
_FOLD_NAME = re.compile(r"(?i)(cv[_ .]?)?folds?([_ .]?(id|no|number))?")
_MOST_LEVELS = 30
# Below every rank, so that a tree can split off the instances on which a feature could not be computed.
_MISSING = -0.25


@dataclass(frozen=True, eq=False)
class InstanceFacts:
    features: pd.DataFrame
    cost: np.ndarray
    presolved: np.ndarray
    folds: pd.Series | None
    steps: tuple[str, ...]
    caveats: tuple[str, ...]


def outline_of(runs: pd.DataFrame) -> Outline:
    texts = runs[OUTLINE].dropna().unique() if OUTLINE in runs else []
    if len(texts) > 1:
        raise InputError(f"The table holds {len(texts)} ASlib scenarios. Select within one at a time.")
    return Outline.of(texts[0]) if len(texts) else Outline()


def facts_of(runs: pd.DataFrame, instances: pd.Index, measure: str, features: Names, steps: Names) -> InstanceFacts:
    """What a runs table says of its instances."""
    outline = outline_of(runs)
    place = instances.get_indexer(runs["instance"].astype("str"))
    # What a failed run recorded counts only where no other run describes the instance.
    failed = endings(runs) >= Ending.MEMOUT
    kept = (place >= 0) & ~(failed & np.isin(place, place[~failed]))
    groups = runs[kept].groupby(place[kept])
    fold = FOLD if FOLD in runs else next((name for name in runs if _FOLD_NAME.fullmatch(str(name))), FOLD)
    offered = [name for name in runs if _may_be_feature(name) and name not in (measure, fold)]
    if features is None and steps is None and not outline.provides:
        names, caveats = _evident_features(runs[place >= 0], groups, offered)
    else:
        names, used = _stated_features(outline, offered, features, steps)
        caveats = []
    if changing := [name for name in (*names, fold) if name in runs and groups[name].nunique().max() > 1]:
        raise InputError(
            f"{listing(changing)} differs between the runs on one instance, so it does not describe instances. "
            "Leave it out, or give each instance one value."
        )
    if not outline.provides:
        prefixes = (FEATURE_COST + "_", FEATURE_STATUS + "_")
        used = list(dict.fromkeys(name.removeprefix(p) for name in runs for p in prefixes if str(name).startswith(p)))
    cost, presolved, lacking = _costs(runs, groups, ["", *(f"_{step}" for step in used)] if names else [])
    caveats += _text.gaps_in_features([name for name in names if _is_partial(groups, name)], lacking)
    table = groups[names].first().set_axis(instances) if names else pd.DataFrame(index=instances)
    folds = groups[fold].first().set_axis(instances).rename(FOLD) if fold in runs else None
    return InstanceFacts(table, cost, presolved, folds, tuple(used), tuple(caveats))


def _stated_features(
    outline: Outline, offered: list[str], features: Names, steps: Names
) -> tuple[list[str], list[str]]:
    """The features that the caller or an ASlib scenario names, and the steps that compute them."""
    if features is None:
        wanted = outline.default_steps if steps is None else tables.as_list(steps)
        used = _with_required(outline, [tables.choose("step", step, list(outline.provides)) for step in wanted])
        return list(dict.fromkeys(name for step in used for name in outline.provides[step] if name in offered)), used
    if steps is not None:
        raise InputError("Give features= or steps=, not both. The steps of the features are paid for.")
    names = [tables.choose("feature", name, offered) for name in dict.fromkeys(tables.as_list(features))]
    # Of the steps that provide a feature, a default one or else the first is paid for.
    order = [step for step in (*outline.default_steps, *outline.provides) if step in outline.provides]
    sources = {name: step for step in reversed(order) for name in outline.provides[step]}
    return names, _with_required(outline, [sources[name] for name in names if name in sources])


def _evident_features(runs: pd.DataFrame, groups: DataFrameGroupBy, offered: list[str]) -> tuple[list[str], list[str]]:
    """The numbers that tell instances apart and are the same in all runs on one, and the caveats on that choice."""
    roles = ColumnRoles(runs)
    described = [name for name in offered if roles[name] is Role.FEATURE]
    # What one solver alone reports, or only the solved runs, is an outcome however constant it looks.
    numbers = [name for name in offered if pd.api.types.is_numeric_dtype(runs[name])]
    partial = [name for name in numbers if _is_partial(groups, name) and groups[name].nunique().max() < 2]
    names = [name for name in described if name in numbers and name not in partial]
    words = [name for name in described if name not in numbers and not _is_partial(groups, name)]
    return names, list(_text.choice_of_features(names, partial, words))


def _costs(
    runs: pd.DataFrame, groups: DataFrameGroupBy, suffixes: list[str]
) -> tuple[np.ndarray, np.ndarray, dict[str, int]]:
    """By instance, the time of the steps until one solves it and whether one does; by column, how many lack a time."""
    cost = np.zeros(groups.ngroups)
    presolved = np.zeros(groups.ngroups, dtype=bool)
    lacking = {}
    for suffix in suffixes:
        if (name := FEATURE_COST + suffix) in runs:
            if not tables.is_number_column(runs[name]) or not runs[name].dropna().between(0, np.inf, "left").all():
                raise InputError(f"Column {name!r} is the time that features take: numbers, 0 or more.")
            own = groups[name].mean().to_numpy(float, na_value=np.nan)
            lacking[name] = int((np.isnan(own) & ~presolved).sum())
            cost += np.where(presolved | np.isnan(own), 0, own)
        if (name := FEATURE_STATUS + suffix) in runs:
            presolved |= groups[name].first().astype("str").str.lower().isin(["presolved"]).to_numpy()
    return cost, presolved, lacking


def _is_partial(groups: DataFrameGroupBy, name: str) -> bool:
    known = groups[name].count()
    return bool(((known > 0) & (known < groups.size())).any())


def _may_be_feature(name: object) -> bool:
    if not isinstance(name, str) or name in (*tables.KEYS, *tables.RESERVED, FOLD, OUTLINE):
        return False
    return not name.startswith((tables.DIRECTION_PREFIX, FEATURE_COST, FEATURE_STATUS))


def _with_required(outline: Outline, steps: Sequence[str]) -> list[str]:
    """Each step after those that it requires, and otherwise in the given order."""
    needs: dict[str, list[str]] = {}
    waiting = list(steps)
    for step in waiting:
        if step not in needs:
            needs[step] = [name for name in outline.requires.get(step, []) if name in outline.provides]
            waiting += needs[step]
    try:
        graphlib.TopologicalSorter(needs).prepare()
    except graphlib.CycleError as error:
        raise InputError(f"The feature steps {listing(error.args[1][:-1])} require each other.") from None
    ordered: dict[str, None] = {}
    stack = list(reversed(steps))
    while stack:
        if before := [name for name in needs[stack[-1]] if name not in ordered]:
            stack += reversed(before)
        else:
            ordered[stack.pop()] = None
    return list(ordered)


class Encoder:
    """Numbers become their rank between 0 and 1, since features span many magnitudes; words get a column each.

    The scales are learned from the training instances alone.
    """

    def __init__(self, features: pd.DataFrame) -> None:
        self._codes = {name: _code(column) for name, column in features.items()}
        columns = self._all(features)
        self._varying = np.ptp(columns, axis=0) > 0
        self.training = columns[:, self._varying]

    def __call__(self, features: pd.DataFrame) -> np.ndarray:
        return self._all(features)[:, self._varying]

    def _all(self, features: pd.DataFrame) -> np.ndarray:
        columns = [code(features[name]) for name, code in self._codes.items()]
        return np.hstack([np.empty((len(features), 0)), *columns]).astype(np.float32)


def _code(training: pd.Series) -> Callable[[pd.Series], np.ndarray]:
    if not pd.api.types.is_numeric_dtype(training):
        commonest = training.dropna().astype("str").value_counts().sort_index().nlargest(_MOST_LEVELS).index
        return lambda column: column.astype("str").to_numpy(object)[:, None] == commonest.to_numpy(object)
    known = _numbers(training)
    values, amounts = np.unique(known[~np.isnan(known)], return_counts=True)
    ranks = (np.cumsum(amounts) - amounts / 2) / max(amounts.sum(), 1)
    missing = _MISSING if np.isnan(known).any() else 0.5

    def ranked(column: pd.Series) -> np.ndarray:
        numbers = _numbers(column)
        found = np.interp(numbers, values, ranks) if len(values) else missing
        return np.where(np.isnan(numbers), missing, found)[:, None]

    return ranked


def _numbers(column: pd.Series) -> np.ndarray:
    if not pd.api.types.is_numeric_dtype(column):
        numbers = pd.to_numeric(column.astype(object), errors="coerce")
        if (wrong := (numbers.isna() & column.notna()).to_numpy()).any():
            raise InputError(
                f"The feature {column.name!r} is {column.iloc[wrong.argmax()]!r} for {column.index[wrong.argmax()]!r}. "
                "Give a number, or leave the value missing."
            )
        column = numbers
    return np.clip(column.to_numpy(float, na_value=np.nan), -1e300, 1e300)


def map_axes(features: pd.DataFrame) -> list[str]:
    """What a map of the instances can have on an axis, the two defaults first."""
    varying = features.loc[:, features.nunique(dropna=False) > 1]
    numeric = [name for name in varying if pd.api.types.is_numeric_dtype(varying[name])]
    components = [name for name in COMPONENTS if name not in numeric] if len(varying.columns) else []
    return [*numeric, *components] if len(numeric) == len(varying.columns) <= 2 else [*components, *numeric]


def principal_component(features: pd.DataFrame, place: int) -> tuple[np.ndarray, float]:
    """Of the encoded features: each instance's score, and the share of the variance, which is 0 if none is left."""
    ranks = Encoder(features).training.astype(float)
    left, sizes, right = np.linalg.svd(ranks - ranks.mean(axis=0), full_matrices=False)
    if place >= len(sizes) or sizes[place] <= 1e-6 * sizes[0]:
        return np.zeros(len(features)), 0.0
    # The sign is arbitrary, and must not depend on the machine.
    sign = np.sign(right[place, abs(right[place]).round(6).argmax()])
    return sign * left[:, place] * sizes[place], sizes[place] ** 2 / np.square(sizes).sum()
