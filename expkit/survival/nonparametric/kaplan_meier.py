"""Runtime distributions by Kaplan-Meier and Nelson-Aalen, with their quantiles and restricted means."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from expkit._core import tables
from expkit._core.arguments import Seed, check_alpha, drawn_seed, finite, one_of
from expkit._core.errors import InputError
from expkit._core.formatting import NOT_REACHED, rounded, spans, worded
from expkit._core.result import Result
from expkit._core.status import SLACK
from expkit._core.text import count, interval_name, listing, number, percent, rough
from expkit._stats.intervals import mean_reach
from expkit._stats.multitest import adjust
from expkit.compare.analysis import MOST_ALGORITHMS
from expkit.survival.leads import pair_leads, unbeaten_first
from expkit.survival.nonparametric.bands import BANDS, band_columns
from expkit.survival.nonparametric.steps import REACHED, Steps
from expkit.survival.queries import checked_share, checked_times, plain
from expkit.survival.runtimes import Runtimes, runtimes_of


@dataclass(frozen=True, eq=False, repr=False)
class SurvivalCurves(Result):
    """Each algorithm's runtime distribution. Made by `kaplan_meier`."""

    # How the limits are found: "log-log", "plain", "simultaneous" or "instances".
    band: str
    alpha: float
    # The runs of the curves, those of the means, and all, with the instances that some algorithm lacks.
    _times: Runtimes
    _spent: Runtimes
    _all: Runtimes
    _seed: int
    _bands: dict[str, dict[str, np.ndarray]] = field(default_factory=dict)
    probability_columns = ("solved",)

    @cached_property
    def algorithms(self) -> tuple[str, ...]:
        """By their restricted mean up to `cutoff`, the fastest first.

        One that is significantly slower than another on all the instances that both ran comes behind it.
        """
        order = np.argsort(list(self._means.values()), kind="stable")
        return tuple(self._times.algorithms[place] for place in unbeaten_first(order, *self._defeats))

    @cached_property
    def cutoff(self) -> float:
        """The time up to which all curves are known."""
        return min(float(self._times.time[-1]), *(steps.known_until for steps in self._times.steps.values()))

    def solved_by(self, t: ArrayLike, algorithm: str | None = None) -> Any:
        """The share of runs that succeed within time `t`, a number or several. It is unknown past the cutoff."""
        steps = self._times.steps[tables.choose("algorithm", algorithm, self._times.algorithms)]
        return plain(1 - steps.survival_at(checked_times("The time", t, steps.known_until, SLACK)))

    def curve(self, algorithm: str | None = None) -> pd.DataFrame:
        """By time: the share unsolved (`survival`) and Nelson-Aalen's cumulative `hazard`, with their limits."""
        name = tables.choose("algorithm", algorithm, self._times.algorithms)
        steps, band = self._times.steps[name], self._band(name)
        columns = {"at risk": steps.at_risk, "events": steps.events, "survival": steps.survival}
        columns |= {key: band[key] for key in ("standard_error", "low", "high")}
        columns |= {"hazard": steps.cumulative_hazard, **{key: band[key] for key in ("hazard low", "hazard high")}}
        return pd.DataFrame(columns, index=pd.Index(steps.times, name="time"))

    def quantile(self, share: float = 0.5) -> pd.DataFrame:
        """By algorithm, the first `time` by which `share` is solved, and its interval. Infinite if not reached."""
        share, rows = checked_share("share", share), []
        for name in self.algorithms:
            steps, band = self._times.steps[name], self._band(name)
            ends = [steps.times[1 - band[side] >= share - REACHED].min(initial=np.inf) for side in ("low", "high")]
            rows.append([steps.quantile(share), min(ends[0], steps.quantile(share)), ends[1]])
        return pd.DataFrame(rows, self._index, ["time", "low", "high"])

    def restricted_mean(self, cutoff: float | None = None) -> pd.DataFrame:
        """By algorithm, the `mean` runtime when no run counts for more than `cutoff`, and its interval.

        Nor does a run count for more than the limit of its instance. `standard_error` takes the runs as independent.
        Where they share instances, the interval rests on `instance error`, which takes the instances as the sample.
        """
        cutoff = self.cutoff if cutoff is None else finite("cutoff", cutoff, 0)
        checked_times("The cutoff", cutoff, min(steps.known_until for steps in self._times.steps.values()), SLACK)
        times, rows = self._spent, []
        for name in self.algorithms:
            steps, own = times.steps[name], times.members[name]
            influence = steps.area_influence(cutoff, times.time[own], times.solved[own]) * times.weight[own]
            mean, error = float(steps.area(cutoff)), float(np.linalg.norm(influence))
            row = {"mean": mean, "standard_error": error}
            if self.band == "instances":
                influence = np.bincount(times.instance[own], influence)[np.bincount(times.instance[own]) > 0]
            error, below, above = mean_reach(influence, self.alpha)
            row |= {"instance error": error} if self.band == "instances" else {}
            rows.append(row | {"low": max(mean - below, 0), "high": min(mean + above, cutoff)})
        return pd.DataFrame(rows, self._index)

    def to_frame(self) -> pd.DataFrame:
        """By algorithm: the share solved by the cutoff, the median, the restricted mean, and the ERT."""
        times, members = self._times, [self._times.members[name] for name in self.algorithms]
        successes = np.array([times.weight[own] @ times.solved[own] for own in members])
        paid = (self._spent.members[name] for name in self.algorithms)
        spent = np.array([self._spent.weight[own] @ self._spent.time[own] for own in paid])
        median, mean = self.quantile(), self.restricted_mean()
        columns = {
            "runs": list(map(len, members)),
            "solved": [self.solved_by(self.cutoff, name) for name in self.algorithms],
            **{"median": median["time"], "median low": median["low"], "median high": median["high"]},
            **{"restricted mean": mean["mean"], "mean low": mean["low"], "mean high": mean["high"]},
            "ERT": np.divide(spent, successes, out=np.full(len(members), np.inf), where=successes > 0),
        }
        return pd.DataFrame(columns, self._index)

    @property
    def summary(self) -> str:
        return f"{self._verdict()} {self._all.untested}".rstrip()

    def _verdict(self) -> str:
        times, name, within = self._times, self.algorithms[0], number(self.cutoff)
        if not times.shared.any():
            return f"These curves cannot be compared, since no instance has runs of every algorithm: {times.holes()}."
        opening, lowest = "", min(self._means, key=self._means.__getitem__)
        if name != lowest:
            winners, losers = self._defeats
            beaten = times.algorithms.index(lowest)
            rival = min(winners[losers == beaten], key=lambda place: self.algorithms.index(times.algorithms[place]))
            met = count(int(self._all.meetings[rival, beaten]), "instance")
            opening = f"{times.algorithms[rival]} is significantly faster than {lowest} on the {met} that both ran. "
        scope = times.scope[0].upper() + times.scope[1:]
        if len(times.instances) < len(self._all.instances):
            scope = f"On the {count(len(times.instances), 'instance')} that all ran"
        if not times.solved.any():
            where = "No run" if self._all.shared.all() else f"{scope}, no run"
            return f"{opening}{where} was solved within {within}, so all that is known is that runs take longer."
        if len(times.instances) > 1:
            scope += ", each counting equally"
        median = times.steps[name].quantile(0.5)
        middle = f"half within {number(median)}" if median < np.inf else f"its median is {NOT_REACHED} by the cutoff"
        within = within if self._spent is times else "each instance's limit"
        facts = f"solves {percent(self.solved_by(self.cutoff, name))} within {within} ({middle})"
        mean = rough(self._means[name])
        if len(self.algorithms) == 1:
            return f"{scope}, {name} {facts}, and has a mean runtime up to there of {mean}."
        second = min((each for each in self.algorithms if each != name), key=self._means.__getitem__)
        if self._means[second] == self._means[name]:
            return (
                f"{opening}{scope}, {name} and {second} have the same mean runtime within {within}, so neither leads."
            )
        claim = "the lowest mean runtime up to there," if name == lowest else "a mean runtime up to there of"
        against = f"against {rough(self._means[second])} for {second}"
        return f"{opening}{scope}, {name} {facts}, and has {claim} {mean}, {against}."

    @property
    def caveats(self) -> tuple[str, ...]:
        times, found = self._times, list(self._times.caveats)
        if unsolved := int((~times.solved).sum()):
            found.append(
                f"{unsolved:,} of {count(len(times.time), 'run')} are censored. Nothing is known of them past their "
                "limit, so the curves end there, and the true means are larger than the restricted ones."
            )
        never = [name for name, steps in times.steps.items() if not steps.events.any()]
        if never and times.solved.any():
            found.append(f"No run of {listing(never)} was solved, so there is no quantile, band or finite ERT.")
        if level := [name for name, steps in times.steps.items() if _has_open_median(steps)]:
            found.append(
                f"The curve of {listing(level, most=3)} rests at exactly one half. The median is the first time that "
                "it gets there; R gives the middle of that step."
            )
        if zeros := int((times.solved & (times.time == 0)).sum()):
            found.append(f"The time of {count(zeros, 'run')} is 0, below the clock's resolution: curves start there.")
        if len(times.instances) > 1:
            found.append(self._on_sets())
        return tuple(found)

    def display_frame(self) -> pd.DataFrame:
        """Intervals in one cell, and words for what is infinite."""
        frame, interval = self.to_frame(), f"its {interval_name(self.alpha)}"
        columns = {
            "median": worded(frame["median"]),
            interval: spans(frame["median low"], frame["median high"]),
            "restricted mean": rounded(frame["restricted mean"]),
            f"{interval} ": spans(frame["mean low"], frame["mean high"]),
            "ERT": worded(frame["ERT"], "no success"),
        }
        return frame[["runs", "solved"]].assign(**columns)

    @cached_property
    def _means(self) -> dict[str, float]:
        return {name: float(steps.area(self.cutoff)) for name, steps in self._spent.steps.items()}

    @cached_property
    def _defeats(self) -> tuple[np.ndarray, np.ndarray]:
        """The winners and losers of the significant pairs, where pairs have instances that the curves lack."""
        amount = len(self._all.algorithms)
        if len(self._times.instances) == len(self._all.instances) or not 2 < amount <= MOST_ALGORITHMS:
            return np.empty(0, dtype=int), np.empty(0, dtype=int)
        a, b = np.triu_indices(amount, 1)
        leads = pair_leads(self._all, 1, a, b, self.alpha)
        winners, losers = np.where(leads["lead"] > 0, [a, b], [b, a])[:, adjust(leads["pvalue"]) <= self.alpha]
        return winners, losers

    def _on_sets(self) -> str:
        text = "These curves and the ERT describe the set of instances, not the runs on any one of them."
        if self.band == "instances":
            return f"{text} Runs share instances, so bands and intervals take whole instances as the sample."
        return text + " Runs share instances, so these bands are too narrow for the set." * self._times.shares_instances

    @property
    def _index(self) -> pd.Index:
        return pd.Index(self.algorithms, name="algorithm")

    def _band(self, name: str) -> dict[str, np.ndarray]:
        if name not in self._bands:
            self._bands[name] = band_columns(self._times, name, self.band, self.alpha, self._seed)
        return self._bands[name]


def _has_open_median(steps: Steps) -> bool:
    """Whether the curve rests at one half for so long that the convention matters."""
    first, last = steps.quantile(0.5), steps.quantile(0.5 + 3 * REACHED)
    return 1.1 * first < last < np.inf


def kaplan_meier(
    runs: pd.DataFrame,
    *,
    cutoff: float | None = None,
    instance: str | None = None,
    algorithms: Sequence[str] | None = None,
    band: str = "auto",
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


def curves_of(every: Runtimes, band: str = "auto", alpha: float = 0.05, seed: int = 0) -> SurvivalCurves:
    every = every.tested()
    times, spent = every.comparable().levelled()
    if band == "auto":
        band = "instances" if times.shares_instances else "log-log"
    elif band == "instances" and len(times.instances) == 1:
        raise InputError("band='instances' resamples instances, but there is only one.")
    return SurvivalCurves(band, alpha, times, spent, every, seed)
