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
from expkit._core.text import listing
from expkit.doe import _text
from expkit.doe.designs.factors import Factors, FactorSpecs, factors_of
from expkit.doe.sequential.trials import PointTrials, Target, mean_bounds

_MOST_FACTORS = 2_000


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
    _important: pd.DataFrame

    @property
    def important(self) -> tuple[str, ...]:
        """Largest effect first."""
        return tuple(self._important.index)

    def to_frame(self) -> pd.DataFrame:
        return self._important.copy()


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
    known = factors_of(factors)
    threshold = finite("threshold", threshold, 0)
    names = list(known)
    signs = _signs(known, tables.as_list(decreasing))
    trials = PointTrials(
        target, known, [response], instances=instances, runs=runs, budget=budget, workers=workers, rng=rng
    )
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

    groups = [tested(0, len(names), 0)]
    stopped = "no group is left to split"
    while waiting := [group for group in groups if group["verdict"] == "open"]:
        group = max(waiting, key=lambda group: group["effect"])
        start, size, depth = group["start"], group["size"], group["depth"] + 1
        cut = start + 2 ** ((size - 1).bit_length() - 1)
        if not trials.affords(1 + bool(mirror)):
            stopped = trials.spent
            break
        group["verdict"] = "split"
        groups += [tested(start, cut, depth), tested(cut, start + size, depth)]
    table = pd.DataFrame(groups).drop(columns="start")
    found = table[table["verdict"] == "important"].sort_values("effect", ascending=False, kind="stable")
    found = found.set_index("first").rename_axis("factor")[["effect", "low", "high"]]
    lead = trials.failures("Each is left out together with the runs that it is compared with.")
    summary = lead + _text.bifurcation_summary(response, len(known), threshold, found["effect"], trials.runs)
    caveats = (*_text.bifurcation_caveats(table, stopped), *trials.caveats, _text.hidden_effects(mirror))
    return Bifurcation(response, known, threshold, table, trials.runs, stopped, found, summary=summary, caveats=caveats)


def _verdict(low: float, high: float, threshold: float, rounding: float, size: int) -> str:
    if low > threshold + rounding:
        return "open" if size > 1 else "important"
    if high < -rounding:
        return "negative"
    return "unclear" if high > threshold + rounding else "small"


def _signs(factors: Factors, decreasing: list[str]) -> np.ndarray:
    if len(factors) > _MOST_FACTORS:
        raise InputError(f"Bifurcation takes up to {_MOST_FACTORS:,} factors, not {len(factors):,}.")
    if unknown := [name for name in decreasing if name not in factors]:
        raise InputError(f"decreasing= names {listing(unknown)}, but the factors are {listing(factors)}.")
    if many := [name for name, factor in factors.items() if len(factor.levels) > 2]:
        raise InputError(f"Bifurcation compares two levels. Choose two for {listing(many)}.")
    return np.array([-1.0 if name in decreasing else 1.0 for name in factors])
