"""What a runs table says of its instances: features, the steps that compute them, and folds."""

import graphlib
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from pandas.api.typing import DataFrameGroupBy

from expkit._core import tables
from expkit._core.columns import ColumnRoles, Role
from expkit._core.errors import InputError
from expkit._core.status import Ending, endings
from expkit._core.text import count, listing
from expkit.readers.formats.aslib import FEATURE_COST, FEATURE_STATUS, FOLD, OUTLINE, Outline

Names = str | Sequence[str] | None

_FOLD_NAME = re.compile(r"(?i)(cv[_ .]?)?folds?([_ .]?(id|no|number))?")


@dataclass(frozen=True, eq=False)
class Facts:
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


def facts_of(runs: pd.DataFrame, instances: pd.Index, measure: str, features: Names, steps: Names) -> Facts:
    outline, labels = outline_of(runs), runs["instance"].astype("str")
    place, failed = instances.get_indexer(labels), endings(runs) >= Ending.MEMOUT
    # What a failed run recorded counts only where no other run describes the instance.
    kept = (place >= 0) & ~(failed & np.isin(place, place[~failed]))
    groups = runs[kept].groupby(place[kept])
    fold = FOLD if FOLD in runs else next((name for name in runs if _FOLD_NAME.fullmatch(str(name))), FOLD)
    offered = [name for name in runs if _may_be_feature(name) and name not in (measure, fold)]
    caveats: list[str] = []

    if features is not None:
        if steps is not None:
            raise InputError("Give features= or steps=, not both. The steps of the features are paid for.")
        names = [tables.choose("feature", name, offered) for name in dict.fromkeys(tables.as_list(features))]
        # Of the steps that provide a feature, a default one or else the first is paid for.
        order = [step for step in (*outline.default_steps, *outline.provides) if step in outline.provides]
        sources = {name: step for step in reversed(order) for name in outline.provides[step]}
        used = _with_required(outline, [sources[name] for name in names if name in sources])
    elif outline.provides or steps is not None:
        wanted = outline.default_steps if steps is None else tables.as_list(steps)
        used = _with_required(outline, [tables.choose("step", step, list(outline.provides)) for step in wanted])
        names = list(dict.fromkeys(name for step in used for name in outline.provides[step] if name in offered))
    else:
        (names, caveats), used = _evident_features(runs[place >= 0], groups, offered), []
    if changing := [name for name in (*names, fold) if name in runs and groups[name].nunique().max() > 1]:
        raise InputError(
            f"{listing(changing)} differs between the runs on one instance, so it does not describe instances. "
            "Leave it out, or give each instance one value."
        )
    if partial := [name for name in names if _is_partial(groups, name)]:
        caveats.append(
            f"Only some runs on an instance have {listing(partial, most=8)}. A feature that comes from the runs "
            "themselves flatters every selector."
        )
    if not outline.provides:
        prefixes = (FEATURE_COST + "_", FEATURE_STATUS + "_")
        used = list(dict.fromkeys(name.removeprefix(p) for name in runs for p in prefixes if str(name).startswith(p)))
    cost, presolved = np.zeros(len(instances)), np.zeros(len(instances), dtype=bool)
    for suffix in ["", *(f"_{step}" for step in used)] if names else []:
        if (name := FEATURE_COST + suffix) in runs:
            if not tables.is_number_column(runs[name]) or not runs[name].dropna().between(0, np.inf, "left").all():
                raise InputError(f"Column {name!r} is the time that features take: numbers, 0 or more.")
            own = groups[name].mean().to_numpy(float, na_value=np.nan)
            if lacking := int((np.isnan(own) & ~presolved).sum()):
                caveats.append(f"{name!r} is missing for {count(lacking, 'instance')}, and counts as 0 there.")
            cost += np.where(presolved | np.isnan(own), 0, own)
        if (name := FEATURE_STATUS + suffix) in runs:
            presolved |= groups[name].first().astype("str").str.lower().isin(["presolved"]).to_numpy()
    table = groups[names].first().set_axis(instances) if names else pd.DataFrame(index=instances)
    folds = groups[fold].first().set_axis(instances).rename(FOLD) if fold in runs else None
    return Facts(table, cost, presolved, folds, tuple(used), tuple(caveats))


def _evident_features(runs: pd.DataFrame, groups: DataFrameGroupBy, offered: list[str]) -> tuple[list[str], list[str]]:
    """The numbers that tell instances apart and are the same in all runs on one, and the caveats on that choice."""
    roles = ColumnRoles(runs)
    described = [name for name in offered if roles[name] is Role.FEATURE]
    # What one solver alone reports, or only the solved runs, is an outcome however constant it looks.
    numbers = [name for name in offered if pd.api.types.is_numeric_dtype(runs[name])]
    partial = [name for name in numbers if _is_partial(groups, name) and groups[name].nunique().max() < 2]
    names = [name for name in described if name in numbers and name not in partial]
    words = [name for name in described if name not in numbers and not _is_partial(groups, name)]
    notes = (
        (
            names,
            "The features are the numbers that are constant on each instance: {}. If one is known only after solving, "
            "name the others with features=.",
        ),
        (partial, "Not taken as features, since only some runs on an instance have them: {}."),
        (words, "Text is a feature only if named with features=, so these are not: {}."),
    )
    return names, [text.format(listing(own, most=8)) for own, text in notes if own]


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
