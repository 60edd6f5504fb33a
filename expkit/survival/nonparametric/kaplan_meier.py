"""Kaplan-Meier and Nelson-Aalen curves of runtimes, with confidence bands, quantiles and restricted means."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal, get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse, special, stats

from expkit._core import tables
from expkit._core.arguments import Seed, check_alpha, drawn_seed, finite, one_of
from expkit._core.errors import InputError
from expkit._core.formatting import rounded, spans, worded
from expkit._core.result import Result
from expkit._core.status import SLACK
from expkit._core.text import interval_name
from expkit._stats.arrays import ratio_or
from expkit._stats.bootstrap import MOST_DRAWS_AT_ONCE, resample_counts
from expkit._stats.intervals import mean_reach, t_critical
from expkit._stats.multitest import adjust
from expkit.compare.analysis import MOST_ALGORITHMS
from expkit.survival import _text
from expkit.survival.comparisons import family, pair_leads, unbeaten_first
from expkit.survival.runtimes import Runtimes, checked_share, checked_times, plain, runtimes_of
from expkit.survival.steps import REACHED, StepCurve

Band = Literal["auto", "log-log", "plain", "simultaneous", "instances"]
BANDS: tuple[Band, ...] = get_args(Band)
_RESAMPLES = 1000
# Resampled curves are exact at this many times, and at as many of the commonest limits.
_KNOTS = 150


@dataclass(frozen=True, eq=False, repr=False)
class SurvivalCurves(Result):
    """Each algorithm's runtime distribution. Made by `kaplan_meier`."""

    # By their restricted mean up to `cutoff`, the fastest first. One that is significantly slower than another on all
    # the instances that both ran comes behind it.
    algorithms: tuple[str, ...]
    # The time up to which all curves are known.
    cutoff: float
    # How the limits are found; never "auto".
    band: Band
    alpha: float
    # The runs of the curves, those of the means, and all, with the instances that some algorithm lacks.
    times: Runtimes
    _spent: Runtimes
    _all: Runtimes
    _means: dict[str, float]
    # Where the algorithm of the lowest mean is not the first: one that beats it, and itself.
    _upset: tuple[str, str] | None
    _seed: int
    _bands: dict[str, dict[str, np.ndarray]] = field(default_factory=dict)

    probability_columns = ("solved",)

    @property
    def has_one_limit(self) -> bool:
        """False where each instance has its own."""
        return self._spent is self.times

    def solved_by(self, t: ArrayLike, algorithm: str | None = None) -> np.ndarray | float:
        """The share of runs that succeed within time `t`, a number or several. It is unknown past the cutoff."""
        steps = self.times.steps[tables.choose("algorithm", algorithm, self.times.algorithms)]
        return plain(1 - steps.survival_at(checked_times("The time", t, steps.known_until, SLACK)))

    def curve(self, algorithm: str | None = None) -> pd.DataFrame:
        """By time: the share unsolved (`survival`) and Nelson-Aalen's cumulative `hazard`, with their limits."""
        name = tables.choose("algorithm", algorithm, self.times.algorithms)
        steps, band = self.times.steps[name], self.band_columns(name)
        columns = {"at risk": steps.at_risk, "events": steps.events, "survival": steps.survival}
        columns |= {key: band[key] for key in ("standard_error", "low", "high")}
        columns["hazard"] = steps.cumulative_hazard
        return pd.DataFrame(columns | band, index=pd.Index(steps.times, name="time"))

    def quantile(self, share: float = 0.5) -> pd.DataFrame:
        """By algorithm, the first `time` by which `share` is solved, and its interval. Infinite if not reached."""
        share = checked_share("share", share)
        rows = []
        for name in self.algorithms:
            steps, band = self.times.steps[name], self.band_columns(name)
            ends = [steps.times[1 - band[side] >= share - REACHED].min(initial=np.inf) for side in ("low", "high")]
            rows.append([steps.quantile(share), min(ends[0], steps.quantile(share)), ends[1]])
        return pd.DataFrame(rows, self._index, ["time", "low", "high"])

    def restricted_mean(self, cutoff: float | None = None) -> pd.DataFrame:
        """By algorithm, the `mean` runtime when no run counts for more than `cutoff`, and its interval.

        Nor does a run count for more than the limit of its instance. `standard_error` takes the runs as independent.
        Where they share instances, the interval rests on `instance error`, which takes the instances as the sample.
        """
        cutoff = self.cutoff if cutoff is None else finite("cutoff", cutoff, 0)
        checked_times("The cutoff", cutoff, min(steps.known_until for steps in self.times.steps.values()), SLACK)
        times = self._spent
        rows = []
        for name in self.algorithms:
            steps, own = times.steps[name], times.members[name]
            influence = steps.area_influence(cutoff, times.time[own], times.solved[own]) * times.weight[own]
            mean, error = float(steps.area(cutoff)), float(np.linalg.norm(influence))
            row = {"mean": mean, "standard_error": error}
            if self.band == "instances":
                influence = np.bincount(times.instance[own], influence)[np.bincount(times.instance[own]) > 0]
            error, below, above = mean_reach(influence, self.alpha)
            if self.band == "instances":
                row["instance error"] = error
            rows.append(row | {"low": max(mean - below, 0), "high": min(mean + above, cutoff)})
        return pd.DataFrame(rows, self._index)

    def band_columns(self, algorithm: str) -> dict[str, np.ndarray]:
        """The errors and limits of `curve`, as arrays."""
        if algorithm not in self._bands:
            self._bands[algorithm] = _band_columns(self.times, algorithm, self.band, self.alpha, self._seed)
        return self._bands[algorithm]

    def virtual_best(self) -> np.ndarray:
        """Positions in `times`: on each instance, the runs of the algorithm that solves it most often, then fastest."""
        times = self.times
        failures, spent = (times.total(values) / np.maximum(times.sizes, 1) for values in (~times.solved, times.time))
        best = np.lexsort((spent, failures, ~times.ran), axis=1)[:, 0]
        return np.flatnonzero(times.algorithm == best[times.instance])

    def to_frame(self) -> pd.DataFrame:
        """By algorithm: the share solved by the cutoff, the median, the restricted mean, and the ERT."""
        members = [self.times.members[name] for name in self.algorithms]
        successes = np.array([self.times.weight[own] @ self.times.solved[own] for own in members])
        paid = (self._spent.members[name] for name in self.algorithms)
        spent = np.array([self._spent.weight[own] @ self._spent.time[own] for own in paid])
        median, mean = self.quantile(), self.restricted_mean()
        columns = {
            "runs": list(map(len, members)),
            "solved": [self.solved_by(self.cutoff, name) for name in self.algorithms],
            "median": median["time"],
            "median low": median["low"],
            "median high": median["high"],
            "restricted mean": mean["mean"],
            "mean low": mean["low"],
            "mean high": mean["high"],
            "ERT": ratio_or(spent, successes, np.inf),
        }
        return pd.DataFrame(columns, self._index)

    def display_frame(self) -> pd.DataFrame:
        """Intervals in one cell, and words for what is infinite."""
        frame = self.to_frame()
        interval = f"its {interval_name(self.alpha)}"
        columns = {
            "median": worded(frame["median"]),
            interval: spans(frame["median low"], frame["median high"]),
            "restricted mean": rounded(frame["restricted mean"]),
            f"{interval} ": spans(frame["mean low"], frame["mean high"]),
            "ERT": worded(frame["ERT"], "no success"),
        }
        return frame[["runs", "solved"]].assign(**columns)

    @property
    def summary(self) -> str:
        verdict = _text.curves_verdict(self.times, self._all, self._means, self.cutoff, self._upset, self.has_one_limit)
        return _text.with_untested(verdict, self._all)

    @property
    def caveats(self) -> tuple[str, ...]:
        return (*self.times.caveats, *_text.curves_caveats(self.times, resamples_instances=self.band == "instances"))

    @property
    def _index(self) -> pd.Index:
        return pd.Index(self.algorithms, name="algorithm")


def kaplan_meier(
    runs: pd.DataFrame,
    *,
    cutoff: float | None = None,
    instance: str | None = None,
    algorithms: Sequence[str] | None = None,
    band: Band = "auto",
    alpha: float = 0.05,
    rng: Seed = None,
) -> SurvivalCurves:
    """Each algorithm's runtime distribution, from the columns `time` and `solved`. Every instance counts equally.

    The curves are of the instances that all `algorithms` ran, and each instance has its own limit.
    An algorithm with too few instances for any verdict is left out, and the summary names it.

    cutoff: cuts the runs short, as a lower time limit would have.
    band: "log-log" or "plain" at each time, "simultaneous" for the whole curve, or "instances", which resamples
        whole instances. "auto" is the last where runs share instances, and else the first.
    """
    check_alpha(alpha)
    band = one_of("band", band, BANDS)
    times = runtimes_of(runs, cutoff=cutoff, instance=instance, algorithms=algorithms)
    return curves_of(times, band, alpha, drawn_seed(rng))


def curves_of(every: Runtimes, band: Band = "auto", alpha: float = 0.05, seed: int = 0) -> SurvivalCurves:
    every = every.tested()
    times, spent = every.comparable().levelled()
    if band == "auto":
        band = "instances" if times.shares_instances else "log-log"
    elif band == "instances" and len(times.instances) == 1:
        raise InputError("band='instances' resamples instances, but there is only one.")
    names = times.algorithms
    cutoff = min(float(times.time[-1]), *(steps.known_until for steps in times.steps.values()))
    means = [float(steps.area(cutoff)) for steps in spent.steps.values()]
    by_mean = np.argsort(means, kind="stable")
    winners, losers = _defeats(every, times, alpha)
    order = unbeaten_first(by_mean, winners, losers)
    upset = None
    if order[0] != (lowest := by_mean[0]):
        upset = names[order[np.isin(order, winners[losers == lowest])][0]], names[lowest]
    return SurvivalCurves(
        algorithms=tuple(names[place] for place in order),
        cutoff=cutoff,
        band=band,
        alpha=alpha,
        times=times,
        _spent=spent,
        _all=every,
        _means={names[place]: means[place] for place in order},
        _upset=upset,
        _seed=seed,
    )


def _defeats(every: Runtimes, times: Runtimes, alpha: float) -> np.ndarray:
    """The winners and losers of the significant pairs, where pairs have instances that the curves lack."""
    if len(times.instances) == len(every.instances) or not 2 < len(every.algorithms) <= MOST_ALGORITHMS:
        return np.empty((2, 0), dtype=int)
    a, b = family(every.algorithms, None)
    leads = pair_leads(every, 1, a, b, alpha)
    return np.where(leads["lead"] > 0, [a, b], [b, a])[:, adjust(leads["pvalue"]) <= alpha]


def _band_columns(times: Runtimes, algorithm: str, band: Band, alpha: float, seed: int) -> dict[str, np.ndarray]:
    """The limits of the share unsolved and of the cumulative hazard, missing where they do not exist."""
    steps, own = times.steps[algorithm], times.members[algorithm]
    spread = np.sqrt(steps.log_variance)
    critical = -special.ndtri(alpha / 2)
    hazard_reach = critical * np.sqrt(steps.hazard_variance)
    if band == "instances":
        instances = int(times.ran[:, times.algorithms.index(algorithm)].sum())
        critical = t_critical(alpha, instances - 1)
        widening = _widening(times, algorithm, seed) if instances > 1 else np.nan
        spread, hazard_reach = spread * widening, critical * widening * np.sqrt(steps.hazard_variance)
    reach = critical * spread
    if band == "simultaneous":  # Hall and Wellner's.
        reach = hazard_reach = stats.kstwobign.isf(alpha) * (1 + len(own) * spread**2) / np.sqrt(len(own))
    survival, hazard = np.where(steps.survival > 0, steps.survival, np.nan), steps.cumulative_hazard
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        if band == "plain":
            low, high = (np.clip(survival * (1 + side * reach), 0, 1) for side in (-1, 1))
        else:
            power = np.exp(reach / -np.log(survival))
            low, high = (np.where(survival < 1, survival**each, np.nan) for each in (power, 1 / power))
        factor = np.exp(hazard_reach / hazard)
        hazards = {"hazard low": hazard / factor, "hazard high": hazard * factor}
    return {"standard_error": survival * spread, "low": low, "high": high, **hazards}


def _widening(times: Runtimes, algorithm: str, seed: int) -> np.ndarray | float:
    """At each time, the spread of the curve over resamples of instances, relative to that of independent runs."""
    steps, own = times.steps[algorithm], times.members[algorithm]
    knots = _knots(steps)
    place = np.searchsorted(steps.times, times.time[own])
    piece = np.searchsorted(knots, place)
    instance = np.unique(times.instance[own], return_inverse=True)[1]
    instances = instance.max() + 1
    solved = times.solved[own]
    # A run that is censored between two knots was at risk for about half of that piece.
    parts = (solved, ~solved & (knots[piece] > place), ~solved)
    sums = [
        sparse.csr_array((times.weight[own][part], (piece[part], instance[part])), (len(knots), instances))
        for part in parts
    ]
    curves = []
    for drawn in (
        _draws(instances, seed) if instances * _RESAMPLES > MOST_DRAWS_AT_ONCE else _kept_draws(instances, seed)
    ):
        events, halves, censored = (each @ drawn for each in sums)
        at_risk = np.cumsum((events + censored)[::-1], axis=0)[::-1] - halves / 2
        curves.append(np.cumprod(1 - events / np.maximum(at_risk, 1e-300), axis=0))
    # Resampling understates a variance by the factor (n - 1) / n.
    resampled = np.hstack(curves).std(axis=1, ddof=1) * np.sqrt(instances / (instances - 1))
    independent = (steps.survival * np.sqrt(steps.log_variance))[knots]
    if not (usable := independent > 0).any():
        return 1.0
    return np.interp(np.arange(len(steps.times)), knots[usable], resampled[usable] / independent[usable])


def _draws(instances: int, seed: int) -> Iterator[np.ndarray]:
    return (counts.T.copy() for counts in resample_counts(instances, _RESAMPLES, np.random.default_rng(seed)))


@lru_cache(maxsize=1)  # All algorithms meet the same resamples.
def _kept_draws(instances: int, seed: int) -> list[np.ndarray]:
    return list(_draws(instances, seed))


def _knots(steps: StepCurve) -> np.ndarray:
    """Places among the times: evenly spread, and where most runs are censored."""
    spread = np.linspace(0, len(steps.times) - 1, _KNOTS).round().astype(int)
    limits = np.argsort(steps.censored)[-_KNOTS:]
    return np.union1d(spread, limits[steps.censored[limits] > 0])
