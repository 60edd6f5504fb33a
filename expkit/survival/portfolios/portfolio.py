"""Several algorithms at once on each instance, until the first succeeds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from expkit._core import tables
from expkit._core.arguments import finite
from expkit._core.errors import InputError
from expkit._core.formatting import rounded, worded
from expkit._core.result import Result
from expkit._core.status import SLACK
from expkit._core.text import count, listing, number, percent, rough
from expkit.survival.portfolios.allocators import Goal
from expkit.survival.portfolios.sharing import Distribution, MemberCurves
from expkit.survival.queries import ROUNDING, checked_share, checked_times, plain
from expkit.survival.runtimes import Runtimes, runtimes_of

_MOST_NAMED = 4


@dataclass(frozen=True, eq=False, repr=False)
class Portfolio(Result):
    """The runtime distribution of a portfolio, beside that of each member alone. Every instance counts equally."""

    # Of one CPU, by algorithm; all 1 if `parallel`.
    shares: pd.Series
    parallel: bool
    _times: Runtimes
    _curves: MemberCurves
    _goal: Goal
    _distribution: Distribution

    probability_columns = ("CPU share", "solved", "solved by deadline")

    @property
    def cutoff(self) -> float:
        """Up to which means are taken. The largest limit of an instance; infinite if every run was solved."""
        return self._goal.limit

    @property
    def known_until(self) -> float:
        """When a member has used up the time that its runs were given, on an instance that may be unsolved."""
        return self._distribution.known_until

    @property
    def mean(self) -> float:
        """The mean time, with no run counting for more than `cutoff`."""
        return self._distribution.mean(self.cutoff)

    @property
    def single_best_algorithm(self) -> str:
        """The member that does best alone."""
        sign = -1 if self._goal.kind == "contract" else 1
        ranks = {name: (sign * self._goal.value(own), own.mean(self.cutoff)) for name, own in self._alone.items()}
        return min(ranks, key=ranks.__getitem__)

    def solved_by(self, t: ArrayLike, algorithm: str | None = None) -> Any:
        """The probability that the portfolio, or `algorithm` alone, has succeeded by time `t`."""
        distribution = self._of(algorithm)
        return plain(distribution.solved_by(checked_times("The time", t, distribution.known_until)))

    def quantile(self, share: float = 0.5, algorithm: str | None = None) -> float:
        """The first time by which `share` is solved. Infinite if that is not reached as far as the data go."""
        return self._of(algorithm).quantile(checked_share("share", share))

    def to_frame(self) -> pd.DataFrame:
        rows = self._rows() + [(name, self.shares[name], own) for name, own in self._alone.items()]
        return pd.DataFrame(
            [{"CPU share": share, **self._measures(own)} for _, share, own in rows],
            index=pd.Index([name for name, _, _ in rows], name="algorithm"),
        )

    @property
    def summary(self) -> str:
        if not len(self._curves.times):
            return f"No run was solved within {number(self.cutoff)}, so no portfolio of these algorithms succeeds."
        best = self.single_best_algorithm
        own, alone = self._goal.value(self._distribution), self._goal.value(self._alone[best])
        opening = f"{self._description()}, the portfolio {self._achievement(own)} {self._times.scope}"
        if np.isclose(own, alone, rtol=ROUNDING, atol=0):
            return f"{opening}, the same as {best} alone."
        if self._goal.kind == "contract":
            return f"{opening}, against {percent(alone)} for {best}, the best member alone."
        if alone == np.inf:
            return f"{opening}, which no member does alone within the cutoff."
        change = f"{percent(abs(own / alone - 1))} {'less' if own < alone else 'more'} than" if alone else "against"
        return f"{opening}, {change} {rough(alone)} for {best}, the best member alone."

    @property
    def caveats(self) -> tuple[str, ...]:
        notes = list(self._times.caveats)
        if self.parallel and len(self.shares) > 1:
            notes.append(f"Times are elapsed times; the portfolio uses {len(self.shares)} times as much CPU time.")
        if self.cutoff < np.inf and (unsolved := self._distribution.unsolved_at(self.cutoff)):
            notes.append(
                f"The portfolio leaves {share_text(unsolved)} unsolved at {self._limit}, so its unrestricted "
                "mean is larger."
            )
        if self._is_mixed:
            notes.append("Members are taken to run independently, with no cost of switching or of sharing memory.")
        return tuple(notes)

    def display_frame(self) -> pd.DataFrame:
        frame = self.to_frame()
        times = [name for name in frame if name not in self.probability_columns]
        return frame.assign(
            **{name: rounded(frame[name]) if np.isfinite(frame[name]).all() else worded(frame[name]) for name in times}
        )

    @property
    def _limit(self) -> str:
        return number(self.cutoff) if self._times.has_one_limit else "each instance's limit"

    @property
    def _is_mixed(self) -> bool:
        return bool(np.count_nonzero(self.shares) > 1)

    @cached_property
    def _alone(self) -> dict[str, Distribution]:
        return dict(zip(self._times.algorithms, map(self._curves.run, np.eye(len(self.shares))), strict=True))

    def _of(self, algorithm: str | None) -> Distribution:
        if algorithm is None:
            return self._distribution
        return self._alone[tables.choose("algorithm", algorithm, self._times.algorithms)]

    def _rows(self) -> list[tuple[str, float, Distribution]]:
        return [("(portfolio)", float(len(self.shares)) if self.parallel else 1.0, self._distribution)]

    def _measures(self, own: Distribution) -> dict[str, float]:
        measures = {
            "restricted mean" if self.cutoff < np.inf else "mean": own.mean(self.cutoff),
            "solved": float(own.solved_by(self.cutoff)),
            "median": own.quantile(0.5),
        }
        if self._goal.kind == "mean":
            return measures
        name = "solved by deadline" if self._goal.kind == "contract" else f"{100 * self._goal.level:g}% quantile"
        name = "median" if name == "50% quantile" else name
        return {name: self._goal.value(own)} | measures

    def _description(self) -> str:
        used = self.shares[self.shares > 0].sort_values(ascending=False, kind="stable")
        if self.parallel:
            return f"With a CPU for each of {listing(used.index, most=_MOST_NAMED, quote=False)}"
        if len(used) > _MOST_NAMED and used.nunique() == 1:
            return f"With equal shares of the CPU for {len(used)} algorithms"
        parts = [f"{name} ({share_text(share)})" for name, share in used.items()]
        return f"With the CPU given to {listing(parts, most=_MOST_NAMED, quote=False)}"

    def _achievement(self, value: float) -> str:
        if self._goal.kind == "contract":
            return f"solves {percent(value)} within {number(self._goal.level)}"
        if self._goal.kind == "quantile":
            share = f"{100 * self._goal.level:g}%"
            return f"solves {share} within {rough(value)}" if value < np.inf else f"does not reach {share} solved"
        cut = f" (cut at {self._limit})" if self.cutoff < np.inf else ""
        return f"has a mean time of {rough(value)}{cut}"


def portfolio(
    runs: pd.DataFrame,
    shares: Mapping[str, float] | None = None,
    *,
    algorithms: Sequence[str] | None = None,
    parallel: bool = False,
    cutoff: float | None = None,
    instance: str | None = None,
) -> Portfolio:
    """The runtime distribution of algorithms that share one CPU, equally or by `shares`, or have one each.

    The members' survival curves are multiplied on each instance, and the products are averaged. With one run per
    instance this replays the runs: the portfolio's time is the least of time / share.
    """
    given = None if shares is None else _checked_shares(shares, parallel)
    members = list(given) if algorithms is None and given else algorithms
    times, curves = member_curves(runtimes_of(runs, cutoff=cutoff, instance=instance, algorithms=members), members)
    amounts = np.ones(len(times.algorithms))
    if given is not None:
        for name in given:
            tables.choose("algorithm", name, times.algorithms)
        amounts = np.array([given.get(name, 0.0) for name in times.algorithms])
        if not np.isclose(amounts.sum(), 1):
            times = times.noting(f"The shares added up to {number(amounts.sum())}, and were scaled to one CPU.")
    amounts = amounts if parallel else amounts / amounts.sum()
    return Portfolio(
        named_shares(times, amounts), parallel, times, curves, Goal("mean", times.limit), curves.run(amounts)
    )


def member_curves(times: Runtimes, members: Sequence[str] | None) -> tuple[Runtimes, MemberCurves]:
    """The runs on the instances that every member has, and their curves, which reach at least to the limit."""
    if absent := [
        name for name in tables.as_list([] if members is None else members) if str(name) not in times.algorithms
    ]:
        raise InputError(f"There is no run of {listing(absent)} on the chosen instance.")
    times = times.complete()
    curves = MemberCurves.of(times)
    if early := int((curves.known < times.limits[:, None] * (1 - SLACK)).sum()):
        times = times.noting(
            f"In {count(early, 'case')} a member's longest run on an instance stopped unsolved before the limit. "
            "The member is taken not to succeed there later, which may understate the portfolio."
        )
    limits = None if times.has_one_limit else times.limits
    return times, replace(curves, known=np.maximum(curves.known, times.limit), limits=limits)


def named_shares(times: Runtimes, shares: np.ndarray) -> pd.Series:
    return pd.Series(shares, index=pd.Index(times.algorithms, name="algorithm"), name="share")


def share_text(share: float) -> str:
    return percent(float(f"{share:.2g}") if share < 0.5 else share)


def _checked_shares(shares: object, parallel: bool) -> dict[str, float]:
    if parallel:
        raise InputError("With parallel=True each member has a whole CPU. Leave shares out, and give algorithms=.")
    if not isinstance(shares, Mapping | pd.Series):
        raise InputError(f"shares is a dict from algorithm to share, such as {{'a': 0.9, 'b': 0.1}}, not {shares!r}.")
    given = {str(name): finite(f"shares[{name!r}]", share, 0) for name, share in shares.items()}
    if not sum(given.values()):
        raise InputError("No algorithm has a share above 0. Give the CPU to at least one.")
    return given
