"""A runs table, or the files of one, as a scenario."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from expkit import tables
from expkit._core.columns import choose_measure, is_runtime
from expkit._core.directions import maximised_rows
from expkit._core.failures import failure_caveats
from expkit.arguments import finite
from expkit.errors import InputError
from expkit.readers import read_runs
from expkit.readers.reading import Source
from expkit.selection.cases import Cases
from expkit.selection.facts import Names, facts_of, outline_of
from expkit.selection.scenarios import Scenario
from expkit.survival.runtimes import runtimes_of
from expkit.survival.scores import with_common_limit
from expkit.text import count, listing, natural_order, rough

MOST_CELLS = 20_000_000
# Instances whose values differ by more than this factor hardly share a scale.
_SCALES = 100


@dataclass(frozen=True, eq=False)
class _Losses:
    """An entry for each run. `algorithm` and `instance` index the names."""

    algorithms: tuple[str, ...]
    instances: tuple[str, ...]
    algorithm: np.ndarray
    instance: np.ndarray
    loss: np.ndarray
    caveats: tuple[str, ...]
    cutoff: float | None = None
    maximize: bool = False


def read_scenario(path: str | os.PathLike[str], *, instances: Source | None = None, **options: Any) -> Scenario:
    """The scenario in an ASlib folder or archive, or in any file of runs. The options are those of `scenario`.

    instances: a table or file with a row of features for each instance.
    """
    return scenario(read_runs(path, instances=instances, cutoff=options.get("cutoff")), **options)


def scenario(
    runs: pd.DataFrame,
    features: Names = None,
    *,
    value: str | None = None,
    maximize: tables.Maximize = None,
    cutoff: float | None = None,
    penalty: float = 10,
    steps: Names = None,
    algorithms: Sequence[str] | None = None,
) -> Scenario:
    """Each algorithm's cost on each instance, with the features from which a selector may choose.

    features: columns that describe instances. By default those of an ASlib scenario's default `steps`, or else all
        numeric ones that are constant on each instance.
    value: the measure. By default an ASlib scenario's first, or `time` where runs say whether they were solved.
    penalty: an unsolved run costs this many times the cutoff.
    """
    tables.require_keys(runs, "read_runs")
    if not runs.columns.is_unique:
        raise InputError(f"Two columns are called {runs.columns[runs.columns.duplicated()][0]!r}. Rename one of them.")
    outline, has_ends = outline_of(runs), "solved" in runs or cutoff is not None
    if value is None and outline.measure in runs:
        value = outline.measure
    value = "time" if value is None and has_ends and "time" in runs else choose_measure(runs, value)
    if has_ends and is_runtime(runs, value):
        if maximised_rows(runs, value, maximize).any():
            raise InputError("maximize= does not apply to runtimes. Leave it out, or name a quality with value=.")
        found = _runtimes(runs, cutoff, algorithms)
        measure = f"PAR{finite('penalty', penalty, 1):g}" if found.cutoff != np.inf else "time"
    elif cutoff is not None or penalty != 10:
        raise InputError(f"cutoff= and penalty= apply to runtimes in the column 'time', but the measure is {value!r}.")
    else:
        found, measure = _qualities(runs, value, maximize, algorithms), value
    for kind, names in (("algorithm", found.algorithms), ("instance", found.instances)):
        if len(names) < 2:
            raise InputError(f"Selection needs two {kind}s or more, but there is only {listing(names)}.")
    facts = facts_of(runs, pd.Index(found.instances, name="instance"), value, features, steps)
    is_timed = found.cutoff is not None
    cost, presolved = facts.cost if is_timed else np.zeros(len(facts.cost)), facts.presolved & is_timed
    cases = Cases(_stacked(found), facts.features, cost, presolved, found.cutoff, float(penalty))
    caveats = (*found.caveats, *facts.caveats)
    if not is_timed and facts.cost.any():
        advice = " If it is a runtime, give the time limit with cutoff=." * (not has_ends)
        caveats += (f"The features' stated time is not paid, since {value!r} is taken as a quality.{advice}",)
    return Scenario(outline.name, found.algorithms, measure, found.maximize, facts.folds, facts.steps, cases, caveats)


def as_scenario(source: Scenario | pd.DataFrame) -> Scenario:
    if not isinstance(source, Scenario | pd.DataFrame):
        raise InputError(
            f"Expected a scenario or a runs table, got {type(source).__name__}. Use ek.selection.read_scenario(path)."
        )
    return source if isinstance(source, Scenario) else scenario(source)


def _runtimes(runs: pd.DataFrame, cutoff: float | None, algorithms: Sequence[str] | None) -> _Losses:
    times = runtimes_of(runs, cutoff=cutoff, algorithms=algorithms).complete()
    if times.limit < np.inf:
        times, limit = with_common_limit(times, cutoff)
    else:  # Every run was solved, but features or a schedule may still pass a stated limit.
        stated = runs["cutoff"].iloc[times.row].astype(float) if "cutoff" in runs else pd.Series(dtype=float)
        limit = float(np.min(stated[stated > 0].to_numpy(), initial=np.inf))
        times = times.cut(limit)
    loss = np.where(times.solved, times.time, np.inf)
    if limit == np.inf and not times.solved.all():
        raise InputError("Some runs are unsolved, and no time limit is evident. Give it with cutoff=.")
    return _Losses(times.algorithms, times.instances, times.algorithm, times.instance, loss, times.caveats, limit)


def _qualities(runs: pd.DataFrame, value: str, maximize: tables.Maximize, algorithms: Sequence[str] | None) -> _Losses:
    if runs[["algorithm", "instance"]].isna().any(axis=None):
        raise InputError("Some rows have no algorithm or no instance. Correct or remove them.")
    is_up = maximised_rows(runs, value, maximize)
    if is_up.any() != is_up.all():
        raise InputError(f"{value!r} is maximised on some instances only, so its mean says nothing. Rescale it first.")
    values = runs[value].to_numpy(float, na_value=np.nan) * (-1 if is_up.all() else 1)
    if np.isneginf(values).any():
        raise InputError(f"Row {runs.index[np.isneginf(values).argmax()]}: {value!r} is infinitely good. Correct it.")
    rows = runs[["algorithm", "instance"]].astype("str").assign(loss=np.where(np.isinf(values), np.nan, values))
    if algorithms is not None:
        known = tables.names(rows, "algorithm")
        rows = rows[rows["algorithm"].isin([tables.choose("algorithm", a, known) for a in tables.as_list(algorithms)])]
    caveats, groups = list(failure_caveats(runs)), rows.groupby("instance")
    worst = groups["loss"].transform("max").to_numpy()
    kept = (groups["algorithm"].transform("nunique") == rows["algorithm"].nunique()).to_numpy() & ~np.isnan(worst)
    if not kept.any():
        raise InputError(f"No instance has runs of all algorithms and a value of {value!r}. Choose with algorithms=.")
    if len(lacking := rows["instance"][~kept].unique()):
        caveats.append(f"Left out, for lack of some algorithm's runs or of any value: {listing(lacking, most=5)}.")
    rows, worst = rows[kept], worst[kept]
    if missing := int(rows["loss"].isna().sum()):
        caveats.append(f"{count(missing, 'run')} without a finite {value} got the worst value on their instance.")
        by_instance = rows["loss"].groupby(rows["instance"].to_numpy())
        if free := int(((by_instance.nunique() == 1) & (by_instance.count() < by_instance.size())).sum()):
            caveats.append(
                f"On {count(free, 'instance')} that is also the best value, so failing costs nothing there. Fill in "
                "what a failure should cost."
            )
    sizes = rows["loss"].abs().groupby(rows["instance"].to_numpy()).max()
    if sizes.max() > _SCALES * sizes.quantile(0.25) > 0:
        caveats.append(
            f"Values of {value} reach {rough(sizes.max())} on one instance and {rough(sizes.min())} on another, so a "
            "few instances decide the means. A relative measure gives all a say."
        )
    keys = ("algorithm", "instance")
    names = [tuple(sorted(rows[key].unique(), key=natural_order)) for key in keys]
    algorithm, instance = (pd.Index(own).get_indexer(rows[key]) for own, key in zip(names, keys, strict=True))
    loss = np.where(rows["loss"].isna(), worst, rows["loss"])
    return _Losses(names[0], names[1], algorithm, instance, loss, tuple(caveats), maximize=bool(is_up.all()))


def _stacked(found: _Losses) -> np.ndarray:
    cell = found.instance * len(found.algorithms) + found.algorithm
    order = np.lexsort((found.loss, cell))
    repetition = np.arange(len(cell)) - np.searchsorted(cell[order], cell[order])
    shape = len(found.instances), len(found.algorithms), int(repetition.max()) + 1
    if shape[0] * shape[1] * shape[2] > MOST_CELLS:
        raise InputError(
            f"There are {shape[0]:,} instances, {shape[1]:,} algorithms and up to {shape[2]:,} repetitions; the limit "
            f"for their product is {MOST_CELLS:,}. Take a sample of the runs."
        )
    runs = np.full(shape, np.nan)
    runs[found.instance[order], found.algorithm[order], repetition] = found.loss[order]
    return runs
