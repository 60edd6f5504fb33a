"""Which rows of a fronts table are the points of a run's front."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from expkit._core import tables
from expkit._core.errors import InputError
from expkit._core.groups import count_of, partition
from expkit._core.outcomes import outcomes_of, void_rows
from expkit._core.status import SLACK, Ending, endings
from expkit._core.text import listing, number
from expkit._core.vocabulary import COUNTERS, without_unit

_GENERATIONS = ("generation", "generations", "gen", "ngen", "snapshot", "epoch")
_EVALUATIONS = ("evaluations", "evaluation", "evals", "fevals", "nfe", "neval", "nevals")


def objectives_of(fronts: pd.DataFrame, wanted: Sequence[str] | None = None) -> tuple[str, ...]:
    """By default the numeric columns, but for one that numbers the stages of a run."""
    available = tables.measures(fronts)
    if wanted is None:
        chosen = [name for name in available if not _is_stage(fronts, name)]
        chosen = chosen if len(chosen) > 1 else available
    else:
        chosen = tables.as_list(wanted)
    for name in chosen:
        if name not in fronts or not tables.is_number_column(fronts[name]):
            raise InputError(f"There is no numeric column {name!r}. The objectives are {listing(available)}.")
    if not chosen or len(set(chosen)) < len(chosen):
        raise InputError(f"Expected one or more distinct numeric columns as objectives, not {listing(chosen)}.")
    return tuple(chosen)


def counted_rows(
    rows: pd.DataFrame, run: np.ndarray, objectives: Sequence[str], points: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Of one instance: the rows that hold a point which counts, and by run whether it failed."""
    ending = endings(rows)
    void, failed = void_rows(ending, run)
    if (alone := (ending >= Ending.UNSOLVED) & ~void).any():
        # Only a run's single point can be a placeholder.
        alone &= np.bincount(run)[run] == 1
        for name in objectives:
            alone = alone & outcomes_of(rows, name, False).failed if alone.any() else alone
        void, failed[run[alone]] = void | alone, True
    finite = np.isfinite(points)
    if finite.all():
        return ~void, failed
    wrong = ~finite & ~(void | tables.empty_runs(rows, points))[:, None]
    if wrong.any():
        row, axis = np.argwhere(wrong)[0]
        algorithm, label = rows["algorithm"].iloc[row], rows["run"].iloc[row]
        fault = tables.bad_objective(objectives[axis], points[row, axis])
        raise InputError(f"Row {rows.index[row]} (run {label} of {algorithm!r}): {fault}")
    return finite[:, 0] & ~void, failed


def last_stage(
    rows: pd.DataFrame, run: np.ndarray, algorithm: np.ndarray, objectives: Sequence[str], counted: np.ndarray
) -> tuple[np.ndarray, str]:
    """Of a history, the rows of each run's last generation, and that choice in words. Other tables keep all rows."""
    names = [name for name in rows if name not in objectives and _is_counter(name)]
    # Evaluations are the same effort in every algorithm, and generations are not.
    for name in sorted(names, key=lambda name: without_unit(name) not in _EVALUATIONS):
        stage = np.where(counted, _numbers(rows[name]), np.nan)
        if not _is_history(name, run, stage):
            continue
        words = f"each run's last {name}"
        if without_unit(name) in _EVALUATIONS:
            reached = _latest(stage, algorithm)
            common, start = np.nanmin(reached), np.nanmax(-_latest(-stage, run))
            words = f"each run's last snapshot by {name}"
            if start <= common < (1 - SLACK) * np.nanmax(reached):
                stage = np.where(stage <= common, stage, np.nan)
                words = f"each run at the common budget of {number(common)} {name}"
        latest = _latest(stage, run)[run]
        # A run without any stage has a final front only.
        return counted & ((stage == latest) | np.isnan(latest)), words
    return counted, ""


def _is_counter(name: str) -> bool:
    return without_unit(str(name)) in (*_GENERATIONS, *_EVALUATIONS, *COUNTERS.split())


def _is_stage(fronts: pd.DataFrame, name: str) -> bool:
    if without_unit(str(name)) in _GENERATIONS:
        return True
    return _is_counter(name) and _is_history(name, partition(fronts, tables.KEYS), _numbers(fronts[name]))


def _is_history(name: str, run: np.ndarray, stage: np.ndarray) -> bool:
    """A counter with a value of its own for nearly every point says when that was found: the rows are an archive."""
    known = ~np.isnan(stage)
    stages = pd.Series(stage[known]).groupby(run[known]).nunique()
    is_grouped = without_unit(name) in _GENERATIONS or 2 * stages.sum() <= known.sum()
    return bool(is_grouped and (stages > 1).any())


def _numbers(column: pd.Series) -> np.ndarray:
    codes, found = pd.factorize(column)
    numbers = pd.to_numeric(pd.Series(np.asarray(found, dtype=object)), errors="coerce")
    return np.append(numbers.to_numpy(float, na_value=np.nan), np.nan)[codes]


def _latest(stage: np.ndarray, group: np.ndarray) -> np.ndarray:
    latest = np.full(count_of(group), np.nan)
    np.fmax.at(latest, group, stage)
    return latest
