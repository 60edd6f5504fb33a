"""Empirical scaling: power laws and exponentials for the median effort against the size of the instance."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from expkit._core import tables
from expkit._core.arguments import Seed, check_alpha, one_of, whole
from expkit._core.columns import choose_measure
from expkit._core.errors import InputError
from expkit._core.result import Result
from expkit._core.text import count, number
from expkit.compare.measures import RunCells, _text, made_runs

Model = Literal["power law", "exponential"]
MODELS: tuple[Model, ...] = get_args(Model)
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
    # The caveats on runs that were left out or did not finish.
    run_caveats: tuple[str, ...]
    # All algorithms of the table, which fix the colours, where some were left out.
    roster: tuple[str, ...] = ()

    def predict(self, sizes: ArrayLike, algorithm: str | None = None, *, model: Model = "power law") -> np.ndarray:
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
        exponents = fits["exponent"].to_numpy()
        points = [self._points[name] for name in fits.index]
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
        table = pd.DataFrame({**pairs, "size": at, "within range": inside, "doubtful": doubtful})
        return table.sort_values("size", ignore_index=True)

    @property
    def summary(self) -> str:
        sizes = self._used.index.get_level_values("size")
        return (
            f"For n = {self.size} from {number(sizes.min())} to {number(sizes.max())}, the median of {self.value} "
            f"grows like {_text.growth_laws(self._fitted, self.alpha)}."
        )

    @property
    def caveats(self) -> tuple[str, ...]:
        fits = self.fits
        fewest = self._used["instances"].groupby("algorithm").min().reindex(fits.index).where(fits["sizes"] >= 2)
        doubts = {
            "no fit": fits["sizes"] < 2,
            "two sizes": fits["sizes"] == 2,
            "few sizes": fits["sizes"].between(3, _ENOUGH_SIZES - 1),
            "no intervals": fewest < _LEAST_INSTANCES,
            "few instances": fewest.between(_LEAST_INSTANCES, _ENOUGH_INSTANCES - 1),
            "unbounded": np.isinf(fits[["exponent low", "exponent high"]]).any(axis=1),
            "unclear": fits["better fit"] == "unclear",
            "rising": fits["trend low"] > _ROUNDING,
            "falling": fits["trend high"] < -_ROUNDING,
        }
        return (*_text.scaling_caveats(self.medians, doubts, self.crossovers), *self.run_caveats)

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
    resamples = whole("resamples", resamples, 100)
    generator = np.random.default_rng(rng)
    if not isinstance(size, str):
        raise InputError(f"size= names a column, such as 'vertices', not {size!r}.")
    value = choose_measure(runs.drop(columns=size, errors="ignore") if value is None else runs, value)
    grid, outcomes, caveats = made_runs(runs, value, False)
    sizes = grid.per_row("size", size)
    values = outcomes.values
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
    medians = by_size.agg(instances=("median", "size"), finished=("finished", "mean"), median=("median", "median"))
    medians["used"] = (medians["finished"] > 0.5 + _ROUNDING) & medians["median"].between(0, np.inf, "neither")

    ordered = instances["median"].to_numpy()
    counts = medians["instances"].to_numpy()
    starts = np.cumsum(counts) - counts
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


def _instance_medians(grid: RunCells, sizes: np.ndarray, values: np.ndarray) -> pd.DataFrame:
    """In order of algorithm, size and median. One instance name at two sizes is two instances."""
    columns = {"algorithm": grid.algorithm, "size": sizes, "instance": grid.instance}
    runs = pd.DataFrame({**columns, "value": values, "finished": np.isfinite(values)})
    instances = runs.groupby(list(columns)).agg(median=("value", "median"), finished=("finished", "mean"))
    return instances.reset_index().sort_values(["algorithm", "size", "median", "finished"])


def _resampled_medians(
    ordered: np.ndarray, starts: np.ndarray, counts: np.ndarray, resamples: int, rng: np.random.Generator
) -> np.ndarray | None:
    """Bootstrap medians, a column for each size; None if some size has too few instances.

    The middle draws of a resample are order statistics of uniform numbers, so they can be drawn without the rest.
    """
    if counts.min() < _LEAST_INSTANCES:
        return None
    rank = (counts + 1) // 2
    shape = (resamples, len(counts))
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
