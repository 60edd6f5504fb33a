"""Empirical scaling: how the median effort grows with the size of the instance, over the sizes measured."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from expkit._core import tables
from expkit._core.arguments import Seed, check_alpha, one_of, whole
from expkit._core.cells import MOST_NAMED
from expkit._core.columns import choose_measure
from expkit._core.errors import InputError
from expkit._core.result import Result
from expkit._core.text import confidence, count, listing, number, rough
from expkit._stats.arrays import order_within
from expkit.compare.grid import Grid, made_runs

MODELS = ("power law", "exponential")
_ENOUGH_SIZES = 5
_ENOUGH_INSTANCES = 5
# With two instances of each size, a 95% interval covers the truth only about 70% of the time.
_LEAST_INSTANCES = 3
# Slopes and errors of logarithms that differ by less are equal but for rounding.
_ROUNDING = 1e-9
_ENDS = ("", " low", " high")
_COLUMNS = [
    "sizes",
    *(f"exponent{end}" for end in _ENDS),
    "coefficient",
    *(f"rate{end}" for end in _ENDS),
    "exponential coefficient",
    *(f"{model} {error}" for error in ("residual", "held out") for model in MODELS),
    "better fit",
    *(f"trend{end}" for end in _ENDS),
]


@dataclass(frozen=True, repr=False, eq=False)
class Scaling(Result):
    """Growth laws fitted to each algorithm's medians. Made by `scaling`."""

    value: str
    size: str
    alpha: float
    # By algorithm: coefficient * size ** exponent and exponential coefficient * exp(rate * size), with their errors.
    fits: pd.DataFrame
    # By algorithm and size: instances, the share of runs finished, the median, and whether the fits use it.
    medians: pd.DataFrame
    # By algorithm, between neighbouring sizes.
    local_slopes: pd.DataFrame
    _failures: tuple[str, ...]
    # All algorithms of the table, which fix the colours, where some were left out.
    _roster: tuple[str, ...] = ()

    def predict(self, sizes: ArrayLike, algorithm: str | None = None, *, model: str = "power law") -> np.ndarray:
        """The fitted median at these sizes."""
        name = tables.choose("algorithm", algorithm, list(self.fits.index))
        if name not in self._fitted.index:
            raise InputError(f"There is no fit for {name!r}: it has fewer than two usable sizes.")
        scale = np.log if one_of("model", model, MODELS) == "power law" else np.asarray
        measured, logs = self._points[name]
        with np.errstate(over="ignore"):
            return np.exp(_line(scale(measured), logs, scale(np.asarray(sizes, dtype=float))))

    @property
    def crossovers(self) -> pd.DataFrame:
        """The size at which two power laws meet, and whether both algorithms were measured there.

        A crossing is doubtful if the intervals of the two exponents overlap.
        """
        fits = self._fitted
        exponents, points = fits["exponent"].to_numpy(), [self._points[name] for name in fits.index]
        sizes = np.array([measured[[0, -1]] for measured, _ in points])
        # Not from the coefficients: that of a very steep law underflows.
        levels = np.array([_line(np.log(measured), logs, 0.0) for measured, logs in points])
        flat, steep = np.nonzero(exponents[None] - exponents[:, None] > _ROUNDING)
        with np.errstate(over="ignore"):
            at = np.exp((levels[flat] - levels[steep]) / (exponents[steep] - exponents[flat]))
        low, high = np.maximum(sizes[flat, 0], sizes[steep, 0]), np.minimum(sizes[flat, 1], sizes[steep, 1])
        inside = (low * (1 - _ROUNDING) <= at) & (at <= high * (1 + _ROUNDING))
        pairs = {"smaller before": fits.index[steep], "smaller after": fits.index[flat]}
        doubtful = fits["exponent low"].to_numpy()[steep] <= fits["exponent high"].to_numpy()[flat]
        return pd.DataFrame({**pairs, "size": at, "within range": inside, "doubtful": doubtful}).sort_values(
            "size", ignore_index=True
        )

    @property
    def summary(self) -> str:
        parts = []
        for name, fit in self._fitted.iterrows():
            is_exponential = fit["better fit"] == "exponential"
            term, digits = ("rate", ".3g") if is_exponential else ("exponent", ".2f")
            estimate, low, high = (f"{fit[term + end]:z{digits}}" for end in _ENDS)
            law = f"exp({estimate} n)" if is_exponential else f"n^{estimate}"
            interval = "" if low == "nan" else f" ({confidence(self.alpha)} interval {low} to {high})"
            parts.append(f"{law}{interval} for {name}")
        sizes = self._used.index.get_level_values("size")
        return (
            f"For n = {self.size} from {number(sizes.min())} to {number(sizes.max())}, the median of {self.value} "
            f"grows like {listing(parts, most=MOST_NAMED, quote=False)}."
        )

    @property
    def caveats(self) -> tuple[str, ...]:
        fits, medians = self.fits, self.medians
        fitted = fits["sizes"] >= 2
        fewest = self._used["instances"].groupby("algorithm").min().reindex(fits.index)
        unbounded = np.isinf(fits[["exponent low", "exponent high"]]).any(axis=1)
        findings = [
            (~fitted, "There is no fit for {}, with fewer than two usable sizes."),
            (fits["sizes"] == 2, "Both laws pass through the two sizes of {}, so there is no error and no trend."),
            (fits["sizes"].between(3, _ENOUGH_SIZES - 1), "The fits of {} rest on fewer than five sizes; add some."),
            (
                fitted & (fewest < _LEAST_INSTANCES),
                "There are no intervals for {}: they need three instances of every size.",
            ),
            (
                fitted & fewest.between(_LEAST_INSTANCES, _ENOUGH_INSTANCES - 1),
                "The intervals of {} may be too narrow, as some size has fewer than five instances.",
            ),
            (unbounded, "The intervals of {} are unbounded: in many resamples a median is unfinished or 0."),
            (fits["better fit"] == "unclear", "For {}, the residuals and the held-out size favour different laws."),
            (fits["trend low"] > _ROUNDING, "The local slopes of {} rise with size, so the exponent may be too low."),
            (
                fits["trend high"] < -_ROUNDING,
                "The local slopes of {} fall with size, so the exponent may be too high.",
            ),
        ]
        found = ["The fits describe the measured sizes and prove nothing about complexity."]
        if not medians["used"].all():
            cells = [f"{name} at {number(size)}" for name, size in medians.index[~medians["used"]]]
            found.append(
                "Sizes are left out where the median is 0, or unknown because too few runs finished: "
                f"{listing(cells, most=MOST_NAMED, quote=False)}."
            )
        found += [
            text.format(listing(fits.index[chosen], most=MOST_NAMED, quote=False))
            for chosen, text in findings
            if chosen.any()
        ]
        return (*found, *self._crossover_caveats(), *self._failures)

    def _crossover_caveats(self) -> list[str]:
        crossovers, found = self.crossovers, []
        for inside, where in ((True, "within the measured sizes"), (False, "by extrapolation only")):
            rows = crossovers[(crossovers["within range"] == inside) & ~crossovers["doubtful"]]
            # A crossing below the first size is no news.
            rows = rows[inside | (rows["size"] > self._used.index.get_level_values("size").min())]
            pairs = [
                f"{after} falls below {before} at {rough(size)}"
                for before, after, size, *_ in rows[np.isfinite(rows["size"])].itertuples(index=False)
            ]
            if pairs:
                found.append(f"The power laws cross {where}: {listing(pairs, most=MOST_NAMED, quote=False)}.")
        return found

    def to_frame(self) -> pd.DataFrame:
        """The main columns of `fits`, by rising exponent."""
        held_out = [f"{model} held out" for model in MODELS]
        return self.fits[["sizes", *(f"exponent{end}" for end in _ENDS), "rate", *held_out, "better fit", "trend"]]

    @property
    def _used(self) -> pd.DataFrame:
        return self.medians[self.medians["used"]]

    @cached_property
    def _points(self) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """By algorithm, the sizes used and the logarithms of their medians."""
        groups = self._used.reset_index().groupby("algorithm")
        return {name: (rows["size"].to_numpy(), np.log(rows["median"].to_numpy())) for name, rows in groups}

    @property
    def _fitted(self) -> pd.DataFrame:
        return self.fits[self.fits["sizes"] >= 2]


def scaling(
    runs: pd.DataFrame,
    value: str | None = None,
    *,
    size: str,
    alpha: float = 0.05,
    resamples: int = 2000,
    rng: Seed = None,
) -> Scaling:
    """Fit a power law and an exponential to the median `value` of each algorithm against the column `size`.

    The median at a size is that of its instances' medians. A run that failed or is unsolved counts as longer than all
    others, and a size is used only where more than half the runs finish. Intervals resample instances within sizes.
    """
    tables.require_keys(runs, "read_runs")
    check_alpha(alpha)
    resamples, generator = whole("resamples", resamples, 100), np.random.default_rng(rng)
    if not isinstance(size, str):
        raise InputError(f"size= names a column, such as 'vertices', not {size!r}.")
    value = choose_measure(runs.drop(columns=size, errors="ignore") if value is None else runs, value)
    grid, outcomes, caveats = made_runs(runs, value, False)
    sizes, values = grid.per_row("size", size), outcomes.values
    for name, cells, bad in ((size, sizes, (sizes <= 0) | np.isinf(sizes)), (value, values, values < 0)):
        if bad.any():
            raise InputError(
                f"Column {name!r} holds {number(cells[bad][0])} for {grid.name_rows(bad)}. Scaling takes logarithms, "
                "so it needs positive sizes and efforts."
            )
    if np.ptp(sizes) == 0:
        raise InputError(f"Column {size!r} is {number(sizes[0])} in every row. Measure five or more sizes.")
    unfinished = outcomes.failed | outcomes.stopped
    instances = _instance_medians(grid, sizes, np.where(unfinished, np.inf, values))
    by_size = instances.groupby(["algorithm", "size"])
    medians = by_size.agg(instances=("median", "size"), finished=("finished", "mean"))
    ordered, counts = instances["median"].to_numpy(), medians["instances"].to_numpy()
    starts = np.cumsum(counts) - counts
    medians["median"] = _middle(ordered, starts, counts)
    medians["used"] = (medians["finished"] > 0.5 + _ROUNDING) & medians["median"].between(0, np.inf, "neither")

    rows, slopes = {}, {}
    codes, levels = (medians.index.get_level_values(level).to_numpy() for level in (0, 1))
    for code, name in enumerate(grid.algorithms):
        own = (codes == code) & medians["used"].to_numpy()
        rows[name] = {"sizes": int(own.sum()), "better fit": "too few sizes"}
        if own.sum() >= 2:
            resampled = _resampled_medians(ordered, starts[own], counts[own], resamples, generator)
            fit, slopes[name] = _fit(levels[own], medians["median"].to_numpy()[own], resampled, alpha)
            rows[name] |= fit
    if not slopes:
        raise InputError(
            f"No algorithm has two sizes at which more than half the runs finish with a median {value} above 0. "
            "Raise the cutoff, add sizes, or count operations if the clock is too coarse."
        )
    fits = pd.DataFrame.from_dict(rows, orient="index").reindex(columns=_COLUMNS).rename_axis("algorithm")
    fits = fits.sort_values("exponent", kind="stable", key=lambda exponents: exponents.round(9))
    local = pd.concat(slopes, names=["algorithm"]).droplevel(1)
    if unfinished.any():
        caveats.append(f"The medians take {count(int(unfinished.sum()), 'unfinished run')} as longer than all others.")
    medians = medians.rename(index=dict(enumerate(grid.algorithms)), level="algorithm")
    return Scaling(value, size, alpha, fits, medians, local, tuple(caveats))


def _instance_medians(grid: Grid, sizes: np.ndarray, values: np.ndarray) -> pd.DataFrame:
    """In order of algorithm, size and median. One instance name at two sizes is two instances."""
    size_codes, levels = pd.factorize(sizes)
    cell = pd.factorize(grid.cell * len(levels) + size_codes)[0]
    order, counts = order_within(cell, values), np.bincount(cell)
    starts = np.cumsum(counts) - counts
    columns = {
        "algorithm": grid.algorithm[order[starts]],
        "size": sizes[order[starts]],
        "median": _middle(values[order], starts, counts),
        "finished": np.bincount(cell, np.isfinite(values)) / counts,
    }
    return pd.DataFrame(columns).sort_values(list(columns))


def _middle(ordered: np.ndarray, starts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    return (ordered[starts + (counts - 1) // 2] + ordered[starts + counts // 2]) / 2


def _resampled_medians(
    ordered: np.ndarray, starts: np.ndarray, counts: np.ndarray, resamples: int, rng: np.random.Generator
) -> np.ndarray | None:
    """Bootstrap medians, a column for each size; None if some size has too few instances.

    The middle draws of a resample are order statistics of uniform numbers, so they can be drawn without the rest.
    """
    if counts.min() < _LEAST_INSTANCES:
        return None
    rank, shape = (counts + 1) // 2, (resamples, len(counts))
    lower = rng.beta(rank, counts - rank + 1, shape)
    upper = np.where(counts % 2, lower, lower + (1 - lower) * rng.beta(1, counts - rank, shape))
    first, second = (ordered[starts + np.minimum((place * counts).astype(int), counts - 1)] for place in (lower, upper))
    return (first + second) / 2


def _fit(
    sizes: np.ndarray, medians: np.ndarray, resampled: np.ndarray | None, alpha: float
) -> tuple[dict[str, float | str], pd.DataFrame]:
    """One algorithm's row of `Scaling.fits`, and its local slopes."""
    x, y = np.log(sizes), np.log(medians)
    # Every slope is a weighted sum of the log medians, and so is the trend of the local ones.
    weights = {"exponent": _slope_weights(x), "rate": _slope_weights(sizes)}
    if len(sizes) > 2:
        doublings = (x[1:] + x[:-1]) / 2 / math.log(2)
        weights["trend"] = -np.diff(_slope_weights(doublings) / np.diff(x), prepend=0, append=0)

    def slopes(logs: np.ndarray) -> np.ndarray:
        # A size without weight has no say, even where its median is infinite.
        says = [np.abs(each) > _ROUNDING * np.abs(each).max() for each in weights.values()]
        sums = [logs[:, say] @ each[say] for each, say in zip(weights.values(), says, strict=True)]
        return np.column_stack([*sums, np.diff(logs) / np.diff(x)])

    estimates = np.vstack([slopes(y[None]), np.full((2, len(weights) + len(sizes) - 1), np.nan)])
    if resampled is not None:
        with np.errstate(divide="ignore", invalid="ignore"):
            draws = slopes(np.log(resampled))
        # A resample whose slope could be anything counts against both ends.
        for row, level, unknown in ((1, alpha / 2, -np.inf), (2, 1 - alpha / 2, np.inf)):
            estimates[row] = np.quantile(np.where(np.isnan(draws), unknown, draws), level, axis=0, method="nearest")
    fit: dict[str, float | str] = {
        name + end: estimates[row, column] for column, name in enumerate(weights) for row, end in enumerate(_ENDS)
    }
    with np.errstate(over="ignore"):
        fit |= {"coefficient": np.exp(_line(x, y, 0.0)), "exponential coefficient": np.exp(_line(sizes, y, 0.0))}
        if len(sizes) > 2:
            fit |= _errors(sizes, y)
    local = {f"slope{end}": estimates[row, len(weights) :] for row, end in enumerate(_ENDS)}
    return fit, pd.DataFrame({"from": sizes[:-1], "to": sizes[1:], **local})


def _errors(sizes: np.ndarray, y: np.ndarray) -> dict[str, float | str]:
    """For each law, the residual sd of log medians, and predicted over measured at the largest size, fitted without."""
    found: dict[str, float | str] = {}
    errors = []
    for model, x in zip(MODELS, (np.log(sizes), sizes), strict=True):
        residual = math.sqrt(np.sum((y - _line(x, y, x)) ** 2) / (len(x) - 2))
        miss = _line(x[:-1], y[:-1], x[-1]) - y[-1]
        found |= {f"{model} residual": residual, f"{model} held out": float(np.exp(miss))}
        errors.append([residual, abs(miss)])
    votes = int(np.sum(np.subtract(errors[0], errors[1]) > _ROUNDING))
    return found | {"better fit": ("power law", "unclear", "exponential")[votes]}


def _slope_weights(x: np.ndarray) -> np.ndarray:
    centred = x - x.mean()
    return centred / (centred @ centred)


def _line(x: np.ndarray, y: np.ndarray, at: np.ndarray | float) -> np.ndarray:
    """The least-squares line of y on x, evaluated."""
    return y.mean() + (_slope_weights(x) @ y) * (at - x.mean())
