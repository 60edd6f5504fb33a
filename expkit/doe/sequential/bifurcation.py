"""Sequential bifurcation: the few factors that matter among many, by halving groups."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from expkit._core import tables
from expkit._core.arguments import Seed, check_alpha, finite
from expkit._core.errors import InputError
from expkit._core.result import RoundedResult
from expkit._core.text import count, listing, number, rough
from expkit.doe.designs.factors import Factors, FactorSpecs, factors_of
from expkit.doe.sequential.trials import Target, Trials, mean_bounds, untested_caveats

MOST_FACTORS = 2_000


@dataclass(frozen=True, eq=False, repr=False)
class Bifurcation(RoundedResult):
    """The factors whose effect, the change in the response from one end of the range to the other, is large.

    `groups` has a row for each group in the order of testing: its `first` and `last` factor, `size`, `depth`, summed
    `effect` between one-sided bounds `low` and `high`, and `verdict`: split, important, small, unclear (the bounds
    hold the threshold), negative, open (the budget ended) or failed (too few runs succeeded).
    """

    response: str
    factors: Factors
    threshold: float
    groups: pd.DataFrame
    runs: pd.DataFrame
    stopped: str
    _caveats: tuple[str, ...]
    _lead: str

    @property
    def important(self) -> tuple[str, ...]:
        """Largest effect first."""
        return tuple(self.to_frame().index)

    @property
    def summary(self) -> str:
        effects = [f"{name} ({rough(effect)})" for name, effect in self.to_frame()["effect"].items()]
        return (
            f"{self._lead}Of {count(len(self.factors), 'factor')}, {len(effects) or 'none'} "
            f"{'are' if len(effects) > 1 else 'is'} "
            f"shown to change {self.response} by more than {number(self.threshold)}, with "
            f"{count(self.runs['algorithm'].nunique(), 'point')} and {count(len(self.runs), 'run')}"
            + (f": {listing(effects, quote=False)}." if effects else ".")
        )

    @property
    def caveats(self) -> tuple[str, ...]:
        found = []
        if len(rest := self._judged("open")):
            found.append(
                f"Stopped early: {self.stopped}. If the signs are right, no effect in the groups still open, "
                f"{_names(rest)}, exceeds {rough(rest['high'].max())}."
            )
        if len(unclear := self._judged("unclear")):
            found.append(f"Dropped although the effect may exceed the threshold: {_names(unclear)}. Raise runs=.")
        if len(negative := self._judged("negative")):
            found.append(
                f"The effect of {_names(negative)} is clearly negative, so a sign is wrong and may hide other "
                "effects. Correct decreasing=."
            )
        if len(failed := self._judged("failed")):
            found.append(f"Nothing is known of {_names(failed)}, for which too few runs succeeded.")
        return (*found, *self._caveats)

    def to_frame(self) -> pd.DataFrame:
        found = self._judged("important").sort_values("effect", ascending=False, kind="stable")
        return found.set_index("first").rename_axis("factor")[["effect", "low", "high"]]

    def _judged(self, verdict: str) -> pd.DataFrame:
        return self.groups[self.groups["verdict"] == verdict]


def sequential_bifurcation(
    target: Target,
    factors: FactorSpecs,
    *,
    threshold: float,
    decreasing: str | Sequence[str] = (),
    mirror: bool = False,
    response: str = "cost",
    instances: Any = None,
    runs: int = 1,
    budget: int | None = None,
    alpha: float = 0.05,
    workers: int = 0,
    rng: Seed = None,
) -> Bifurcation:
    """Finds the factors that change the response by more than `threshold` across their range.

    The signs must be known: raising a factor never lowers the response, or, for those in `decreasing`, never raises
    it. `mirror` doubles the points so that two-factor interactions cancel. `budget` is a number of runs.
    """
    check_alpha(alpha)
    known, threshold = factors_of(factors), finite("threshold", threshold, 0)
    names, signs = list(known), _signs(known, tables.as_list(decreasing))
    trials = Trials(target, known, [response], instances=instances, runs=runs, budget=budget, workers=workers, rng=rng)
    trials.require(2)

    def points(*cuts: int) -> np.ndarray:
        """The factors before each cut at their worse end, and then the mirror images."""
        own = np.array([np.where(np.arange(len(names)) < cut, signs, -signs) for cut in cuts])
        return np.vstack([own, -own]) if mirror else own

    def tested(start: int, end: int, depth: int) -> dict[str, Any]:
        values = trials.run(points(start, end))[:, 0]
        rises = values[1] - values[0]
        if mirror:
            rises = (rises + values[2] - values[3]) / 2
        low = effect = high = np.nan
        verdict = "failed"
        if np.isfinite(rises := trials.units(rises)).sum() >= min(trials.replicates, 2):
            low, effect, high = mean_bounds(rises, alpha)
            # Differences of floats are not exactly 0 where nothing has an effect.
            verdict = _verdict(low, high, threshold, 1e-12 * np.nanmax(abs(values)), end - start)
        place = {"start": start, "first": names[start], "last": names[end - 1], "size": end - start, "depth": depth}
        return place | {"effect": effect, "low": low, "high": high, "verdict": verdict}

    groups, stopped = [tested(0, len(names), 0)], "no group is left to split"
    while waiting := [group for group in groups if group["verdict"] == "open"]:
        group = max(waiting, key=lambda group: group["effect"])
        start, size, depth = group["start"], group["size"], group["depth"] + 1
        cut = start + 2 ** ((size - 1).bit_length() - 1)
        if not trials.affords(1 + bool(mirror)):
            stopped = trials.spent
            break
        group["verdict"] = "split"
        groups += [tested(start, cut, depth), tested(cut, start + size, depth)]
    caveats = (
        *untested_caveats(trials),
        f"A wrong sign{'' if mirror else ' or an interaction'} can hide an effect, and the tests have no overall "
        "error rate. Confirm the list with a factorial design.",
    )
    table = pd.DataFrame(groups).drop(columns="start")
    lead = trials.failures("Each is left out together with the runs that it is compared with.")
    return Bifurcation(response, known, threshold, table, trials.runs, stopped, caveats, lead)


def _verdict(low: float, high: float, threshold: float, rounding: float, size: int) -> str:
    if low > threshold + rounding:
        return "open" if size > 1 else "important"
    if high < -rounding:
        return "negative"
    return "unclear" if high > threshold + rounding else "small"


def _signs(factors: Factors, decreasing: list[str]) -> np.ndarray:
    if len(factors) > MOST_FACTORS:
        raise InputError(f"Bifurcation takes up to {MOST_FACTORS:,} factors, not {len(factors):,}.")
    if unknown := [name for name in decreasing if name not in factors]:
        raise InputError(f"decreasing= names {listing(unknown)}, but the factors are {listing(factors)}.")
    if many := [name for name, factor in factors.items() if len(factor.levels) > 2]:
        raise InputError(f"Bifurcation compares two levels. Choose two for {listing(many)}.")
    return np.array([-1.0 if name in decreasing else 1.0 for name in factors])


def _names(groups: pd.DataFrame) -> str:
    spans = zip(groups["first"], groups["last"], strict=True)
    return listing((first if first == last else f"{first} to {last}" for first, last in spans), most=6, quote=False)
