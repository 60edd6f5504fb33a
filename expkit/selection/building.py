"""A runs table, or the files of one, as a scenario."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from expkit._core import tables
from expkit._core.arguments import finite
from expkit._core.cells import Cells, cells_of
from expkit._core.columns import choose_measure, is_runtime
from expkit._core.directions import maximised_rows
from expkit._core.errors import InputError
from expkit._core.outcomes import failure_counts, outcomes_of
from expkit._core.text import count, listing, rough
from expkit.readers import read_runs
from expkit.readers.pipeline import Source
from expkit.selection.cases import Cases
from expkit.selection.facts import Names, facts_of, outline_of
from expkit.selection.scenarios import Scenario
from expkit.survival.runtimes import runtimes_of

MOST_CELLS = 20_000_000
# Instances whose values differ by more than this factor hardly share a scale.
_SCALES = 100


@dataclass(frozen=True, eq=False)
class _Losses:
    """The runs on the instances that all algorithms ran."""

    cells: Cells
    # Of each run; infinite if it is unsolved or failed.
    loss: np.ndarray
    # Sentences that come before a winner is named.
    preface: tuple[str, ...]
    caveats: tuple[str, ...]
    # By instance: of runtimes the limit, and of a quality what a failure costs.
    limits: np.ndarray | None = None
    failure_cost: np.ndarray | None = None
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
    penalty: an unsolved run costs this many times the cutoff of its instance.
    """
    tables.require_keys(runs, "read_runs")
    if not runs.columns.is_unique:
        raise InputError(f"Two columns are called {runs.columns[runs.columns.duplicated()][0]!r}. Rename one of them.")
    outline, has_ends = outline_of(runs), "solved" in runs or cutoff is not None
    if value is None and outline.measure in runs:
        value = outline.measure
    value = "time" if value is None and has_ends and "time" in runs else choose_measure(runs, value)
    has_ends |= "cutoff" in runs and value == "time"
    if has_ends and is_runtime(runs, value):
        if maximised_rows(runs, value, maximize).any():
            raise InputError("maximize= does not apply to runtimes. Leave it out, or name a quality with value=.")
        found = _runtimes(runs, cutoff, algorithms)
        has_limit = found.limits is not None and np.isfinite(found.limits).any()
        measure = f"PAR{finite('penalty', penalty, 1):g}" if has_limit else "time"
    elif cutoff is not None or penalty != 10:
        raise InputError(f"cutoff= and penalty= apply to runtimes in the column 'time', but the measure is {value!r}.")
    else:
        found, measure = _qualities(runs, value, maximize, algorithms), value
    cells = found.cells
    for kind, names in (("algorithm", cells.algorithms), ("instance", cells.instances)):
        if len(names) < 2:
            lack = f"Selection needs two {kind}s or more, but there is only {listing(names)}."
            raise InputError(" ".join([lack, *found.preface]))
    facts = facts_of(runs, pd.Index(cells.instances, name="instance"), value, features, steps)
    is_timed = found.limits is not None
    cost, presolved = facts.cost if is_timed else np.zeros(len(facts.cost)), facts.presolved & is_timed
    cases = Cases(
        _stacked(cells, found.loss), facts.features, cost, presolved, found.limits, float(penalty), found.failure_cost
    )
    caveats = (*found.caveats, *facts.caveats)
    if not is_timed and facts.cost.any():
        advice = "" if has_ends else " If it is a runtime, give the time limit with cutoff=."
        caveats += (f"The features' stated time is not paid, since {value!r} is taken as a quality.{advice}",)
    return Scenario(
        outline.name, cells.algorithms, measure, found.maximize, facts.folds, facts.steps, cases, found.preface, caveats
    )


def as_scenario(source: Scenario | pd.DataFrame) -> Scenario:
    if not isinstance(source, Scenario | pd.DataFrame):
        raise InputError(
            f"Expected a scenario or a runs table, got {type(source).__name__}. Use ek.selection.read_scenario(path)."
        )
    return source if isinstance(source, Scenario) else scenario(source)


def _runtimes(runs: pd.DataFrame, cutoff: float | None, algorithms: Sequence[str] | None) -> _Losses:
    everywhere = runtimes_of(runs, cutoff=cutoff, algorithms=algorithms)
    times = everywhere.complete().within_limits()
    loss = np.where(times.solved, times.time, np.inf)
    return _Losses(times, loss, _holes(everywhere), times.caveats, times.limits)


def _qualities(runs: pd.DataFrame, value: str, maximize: tables.Maximize, algorithms: Sequence[str] | None) -> _Losses:
    cells, outcomes = cells_of(runs), outcomes_of(runs, value, maximize)
    if outcomes.maximised.any() != outcomes.maximised.all():
        raise InputError(f"{value!r} is maximised on some instances only, so its mean says nothing. Rescale it first.")
    loss, made = outcomes.costs, ~outcomes.not_run
    if np.isneginf(loss).any():
        raise InputError(f"Row {runs.index[np.isneginf(loss).argmax()]}: {value!r} is infinitely good. Correct it.")
    if algorithms is not None:
        wanted = [tables.choose("algorithm", name, cells.algorithms) for name in tables.as_list(algorithms)]
        made &= np.isin(cells.algorithms, wanted)[cells.algorithm]
    if not (made & outcomes.valid).any():
        raise InputError(f"No run of the chosen algorithms has a valid {value!r}.")
    cells, loss = cells.kept(made), loss[made]
    shared, preface = cells.require_shared(), [*_holes(cells)]
    has_value = cells.total(np.isfinite(loss)).any(axis=1)
    if not (kept := shared & has_value).any():
        raise InputError(f"No instance has runs of all algorithms and a value of {value!r}. Choose with algorithms=.")
    if hopeless := int((shared & ~has_value).sum()):
        preface.append(f"Left out: {count(hopeless, 'instance')} on which every run failed.")
    caveats = []
    if lacking := [cells.instances[place] for place in np.flatnonzero(~kept)]:
        caveats.append(f"Left out, for lack of some algorithm's runs or of any value: {listing(lacking, most=5)}.")
    cells, loss = cells.kept(kept[cells.instance]), loss[kept[cells.instance]]
    valid = pd.Series(np.where(np.isinf(loss), np.nan, loss)).groupby(cells.instance)
    best, worst = valid.min().to_numpy(), valid.max().to_numpy()
    sizes = np.maximum(abs(best), abs(worst))
    # No success gains more than this, so an algorithm that fails on most instances loses to one that never does.
    margin = (worst - best).max() or sizes.max() or 1.0
    if np.isinf(loss).any():
        preface.append(f"{failure_counts(cells.algorithms, cells.algorithm, np.isinf(loss))} failed.")
        caveats.append(
            f"A failed run counts as {rough(margin)} worse than the worst valid run on its instance. No success gains "
            "more than that over another."
        )
    if sizes.max() > _SCALES * np.quantile(sizes, 0.25) > 0:
        caveats.append(
            f"Values of {value} reach {rough(sizes.max())} on one instance and {rough(sizes.min())} on another, so a "
            "few instances decide the means. A relative measure gives all a say."
        )
    is_up = bool(outcomes.maximised.all())
    return _Losses(cells, loss, tuple(preface), tuple(caveats), failure_cost=worst + margin, maximize=is_up)


def _holes(cells: Cells) -> tuple[str, ...]:
    return () if cells.shared.all() else (f"Only instances that all algorithms ran count: {cells.holes()}.",)


def _stacked(cells: Cells, loss: np.ndarray) -> np.ndarray:
    cell = cells.cell
    order = np.lexsort((loss, cell))
    repetition = np.arange(len(cell)) - np.searchsorted(cell[order], cell[order])
    shape = *cells.shape, int(repetition.max()) + 1
    if shape[0] * shape[1] * shape[2] > MOST_CELLS:
        raise InputError(
            f"There are {shape[0]:,} instances, {shape[1]:,} algorithms and up to {shape[2]:,} repetitions; the limit "
            f"for their product is {MOST_CELLS:,}. Take a sample of the runs."
        )
    runs = np.full(shape, np.nan)
    runs[cells.instance[order], cells.algorithm[order], repetition] = loss[order]
    return runs
