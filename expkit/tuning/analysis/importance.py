"""Which parameters matter: functional ANOVA of a Gaussian process that predicts a configuration's result.

Not of a forest: on a tuner's clustered runs, that credits whichever parameter happens to mark the good cluster.
"""

from copy import copy
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd
from scipy.stats import qmc
from threadpoolctl import threadpool_limits

from expkit._core.arguments import Seed
from expkit._core.errors import InputError
from expkit._core.result import Result
from expkit._core.text import count, listing, percent
from expkit.tuning.analysis.conditions import Switch, switched, switches_of
from expkit.tuning.analysis.dimensions import Dimension
from expkit.tuning.analysis.history import History, Names, history_of
from expkit.tuning.result import Tuning
from expkit.tuning.surrogates.gaussian_process import Process

_FEWEST_CONFIGURATIONS = 8
_MOST_PARAMETERS = 100
_MOST_LEVELS = 100
_MOST_FITTED = 300
_FOLDS = 5
# Predictions times parameters.
_EFFORT = 2**17
_POOR_FIT, _NO_FIT = 0.5, 0.1
_NEGLIGIBLE = 0.02


@dataclass(frozen=True, repr=False, eq=False)
class Importance(Result):
    """`to_frame()` has each parameter's share of the variation `alone`, and in `total` with its interactions.

    `r_squared` is the share of the variance between configurations that the model predicts for those it has not seen.
    """

    probability_columns: ClassVar[tuple[str, ...]] = ("alone", "total")
    value: str
    r_squared: float
    _table: pd.DataFrame
    _measure: str
    _caveats: tuple[str, ...]

    @property
    def summary(self) -> str:
        totals = self._table.loc[~self._table["constant"], "total"]
        if not totals.any():
            return f"All configurations have the same {self.value}, so no parameter matters."
        if self.r_squared < _NO_FIT:
            return f"The parameters do not predict {self.value} in these runs, so their shares may be noise."
        shares = [
            f"{name} ({percent(round(share, 2))})" for name, share in totals.head(3).items() if share >= _NEGLIGIBLE
        ]
        text = f"The variation of {self._measure} is owed most to {listing(shares or totals.index[:1], quote=False)}"
        if idle := list(totals.index[totals < _NEGLIGIBLE]):
            return (
                f"{text}; under {_NEGLIGIBLE:.0%} {'each ' * (len(idle) > 1)}to {listing(idle, most=6, quote=False)}."
            )
        return f"{text}."

    @property
    def caveats(self) -> tuple[str, ...]:
        found = list(self._caveats)
        if constant := list(self._table.index[self._table["constant"]]):
            found.append(f"Constant in these runs, so of unknown importance: {listing(constant, quote=False)}.")
        if not self._table["total"].any():
            return tuple(found)
        fit = f"The model predicts {max(self.r_squared, 0):.0%} of the variance between configurations it has not seen."
        advice = " That is poor: trust only large differences, or make more runs." * (self.r_squared < _POOR_FIT)
        ranges = (
            "The shares are of what it predicts over the ranges tried. Totals overlap, so they may exceed 100% in sum."
        )
        return (f"{fit}{advice} {ranges}", *found)

    def to_frame(self) -> pd.DataFrame:
        return self._table.copy()


def importance(
    runs: Tuning | pd.DataFrame,
    value: str | None = None,
    *,
    parameters: Names = None,
    maximize: bool | None = None,
    log: Names = None,
    rng: Seed = 1,
) -> Importance:
    """Each parameter's share of the variation in `value`. See docs/tuning-explorer.md.

    runs: the result of `tune`, or a table with a row for each run or trial and a column for each parameter.
    parameters, log: the columns of the parameters, and those on a logarithmic scale; by default told from the data.
    rng: fixed by default, since the shares describe the runs and should not change from call to call.
    """
    return importance_of(history_of(runs, value, parameters, maximize, log), rng)


def importance_of(history: History, rng: Seed) -> Importance:
    varied, generator = history.varied, np.random.default_rng(rng)
    _check_size(history, varied)
    scores, shares, r_squared = history.fit.scores[~history.only_capped], np.zeros((len(varied), 2)), 0.0
    caveats = list(history.caveats)
    if np.ptp(scores) > 1e-12 * np.abs(scores).max():
        with threadpool_limits(1):  # So that sums are repeatable.
            places = np.column_stack([each.places() for each in varied])
            switches = switches_of(places, [each.is_ordered for each in varied])
            model, r_squared = _model(history, varied, _filled(places, switches, generator), generator)
            shares = _shares(model, varied, switches, generator)
        if len(scores) > _MOST_FITTED:
            caveats.append(f"The model is of the {_MOST_FITTED} most different of {len(scores):,} configurations.")
    if conditional := [each.name for each in varied if not each.active.all()]:
        caveats.append(f"Not always active, and credited only where they are: {listing(conditional, quote=False)}.")
    everyone = pd.Index([each.name for each in history.dimensions], name="parameter")
    table = pd.DataFrame(shares, [each.name for each in varied], ["alone", "total"]).reindex(everyone, fill_value=0.0)
    table["constant"] = [each.is_constant for each in history.dimensions]
    table = table.sort_values(["constant", "total"], ascending=[True, False], kind="stable")
    measure = f"log {history.value}" if history.fit.gauge.side else history.value
    return Importance(history.value, r_squared, table, measure, tuple(caveats))


def _check_size(history: History, varied: list[Dimension]) -> None:
    if (known := int((~history.only_capped).sum())) < _FEWEST_CONFIGURATIONS:
        raise InputError(
            f"Importance takes results of {_FEWEST_CONFIGURATIONS} configurations or more, not {known}. "
            "For a small factorial experiment, see ek.mixed.analyze."
        )
    if len(varied) > _MOST_PARAMETERS:
        raise InputError(
            f"At most {_MOST_PARAMETERS} parameters can vary, not {len(varied):,}. Choose with parameters=."
        )
    for each in varied:
        if not each.is_ordered and len(each.levels) > _MOST_LEVELS:
            raise InputError(
                f"{each.name!r} holds {count(len(each.levels), 'different text')}, and a parameter at most "
                f"{_MOST_LEVELS}. Make it numbers, or name the others with parameters=."
            )


def _filled(places: np.ndarray, switches: list[Switch], rng: np.random.Generator) -> np.ndarray:
    """Where no switch says why a parameter is inactive, it gets a value at random, which has no effect there."""
    places = places.copy()
    for column in np.delete(np.arange(places.shape[1]), [each.child for each in switches]):
        idle = np.isnan(places[:, column])
        places[idle, column] = rng.choice(places[~idle, column], idle.sum())
    return places


def _far_apart(places: np.ndarray) -> np.ndarray:
    """Each next one is the farthest from those so far, since a tuner's late configurations tell much the same."""
    if len(places) <= _MOST_FITTED:
        return np.arange(len(places))
    kept, gaps = [0], np.full(len(places), np.inf)
    while len(kept) < _MOST_FITTED:
        gaps = np.minimum(gaps, np.abs(places - places[kept[-1]]).sum(axis=1))
        gaps[kept[-1]] = -1
        kept.append(int(gaps.argmax()))
    return np.sort(kept)


def _model(
    history: History, varied: list[Dimension], places: np.ndarray, rng: np.random.Generator
) -> tuple[Process, float]:
    """With the share of the variance that it predicts in cross-validation."""
    known = np.flatnonzero(~history.only_capped)
    kept = known[_far_apart(np.nan_to_num(places[known], nan=0.5))]
    scores = history.fit.scores - history.fit.scores[known].mean()
    points, values, errors = places[kept], scores[kept] / np.abs(scores).max(), history.fit.covariance(kept)
    model = Process(np.array([not each.is_ordered for each in varied])).fit(points, values, errors=errors)
    misses, folds = np.empty(len(kept)), rng.permutation(len(kept)) % _FOLDS
    for held in folds == np.arange(_FOLDS)[:, None]:
        partial = copy(model).fit(points[~held], values[~held], refit=False, errors=errors[np.ix_(~held, ~held)])
        misses[held] = values[held] - partial.mean(points[held])
    return model, float(1 - misses.var() / values.var()) if values.var() else 0.0


def _shares(model: Process, varied: list[Dimension], switches: list[Switch], rng: np.random.Generator) -> np.ndarray:
    """Sobol's first-order and total indices, by the estimators of Saltelli et al. (2010)."""
    size = len(varied)
    power = int(np.clip(np.log2(_EFFORT / (size * (size + 2))), 7, 11))
    levels = np.array([len(each.levels) for each in varied] * 2)
    drawn = qmc.Sobol(2 * size, rng=rng).random_base2(power)
    first, second = np.hsplit(np.where(levels, (np.floor(drawn * levels) + 0.5) / np.maximum(levels, 1), drawn), 2)
    points = [first, second, *(np.where(np.arange(size) == each, second, first) for each in range(size))]
    predicted = np.array([model.mean(switched(each, switches)) for each in points])
    predicted -= predicted[:2].mean()
    changes, variance = predicted[2:] - predicted[0], predicted[:2].var() or 1.0
    total = np.minimum((changes**2).mean(axis=1) / 2 / variance, 1)
    return np.column_stack([np.clip((predicted[1] * changes).mean(axis=1) / variance, 0, total), total])
