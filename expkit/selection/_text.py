"""The summaries and caveats of algorithm selection."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from expkit._core.cells import Cells
from expkit._core.outcomes import failure_counts
from expkit._core.status import SLACK
from expkit._core.text import count, interval_name, listing, number, rough
from expkit.selection.performance import PerformanceData, Schedule

BEST_OF_SEVERAL = (
    "The best of several methods is flattered by having been picked. The intervals of its leads are widened for all "
    "pairs of methods (Bonferroni)."
)
# Instances whose values differ by more than this factor hardly share a scale.
_SCALES = 100
# With fewer instances than this behind most of the gap, resamples miss what other instances might bring.
_FEW_DECISIVE = 15


@dataclass(frozen=True)
class Overview:
    """What sentences say of a scenario."""

    preface: tuple[str, ...]
    instances: int
    measure: str
    is_timed: bool
    maximize: bool
    single_best_algorithm: str
    single_best: float
    virtual_best: float

    def in_words(self, score: float) -> str:
        """A mean cost, as in `a PAR10 of 25,589`."""
        if self.is_timed:
            return f"a {'mean time' if self.measure == 'time' else self.measure} of {rough(score, 4)}"
        return f"a mean {self.measure} ({'larger' if self.maximize else 'smaller'} is better) of {rough(score, 4)}"

    def prefaced(self, text: str) -> str:
        return " ".join([*self.preface, text])


def scenario_summary(overview: Overview, table: pd.DataFrame, *, has_gap: bool) -> str:
    opening = overview.prefaced(f"Over {count(overview.instances, 'instance')}, {overview.single_best_algorithm}")
    if not has_gap:
        direction = f" (larger {overview.measure} is better)" if overview.maximize else ""
        return f"{opening} is beaten on none{direction}, so selection has nothing to gain."
    lost = table["marginal contribution"]
    needed = f"; it would lose most without {lost.idxmax()} ({rough(lost.max())})" if lost.max() > 0 else ""
    return (
        f"{opening} is the single best of {len(table)} algorithms, with {overview.in_words(overview.single_best)}, "
        f"and the virtual best has {rough(overview.virtual_best, 4)}{needed}."
    )


def holes(cells: Cells) -> tuple[str, ...]:
    return () if cells.shared.all() else (f"Only instances that all algorithms ran count: {cells.holes()}.",)


def failures(cells: Cells, failed: np.ndarray, *, hopeless: int) -> Iterator[str]:
    if hopeless:
        yield f"Left out: {count(hopeless, 'instance')} on which every run failed."
    if failed.any():
        yield f"{failure_counts(cells.algorithms, cells.algorithm, failed)} failed."


def quality_caveats(value: str, left_out: list[str], sizes: np.ndarray, failure_margin: float | None) -> Iterator[str]:
    if left_out:
        yield f"Left out, for lack of some algorithm's runs or of any value: {listing(left_out, most=5)}."
    if failure_margin is not None:
        yield (
            f"A failed run counts as {rough(failure_margin)} worse than the worst valid run on its instance. No "
            "success gains more than that over another."
        )
    if sizes.max() > _SCALES * np.quantile(sizes, 0.25) > 0:
        yield (
            f"Values of {value} reach {rough(sizes.max())} on one instance and {rough(sizes.min())} on another, so a "
            "few instances decide the means. A relative measure gives all a say."
        )


def performance_caveats(data: PerformanceData) -> Iterator[str]:
    if hopeless := int((data.solved.max(axis=1) == 0).sum()):
        yield f"No algorithm solves {count(hopeless, 'instance')}, which stay in every score."
    if data.limit > data.limits.min() * (1 + SLACK):
        yield "Limits differ between instances. An unsolved run pays by the limit of its own instance."
    if data.counts.max() > 1:
        yield "Costs are means over repetitions. Where those are few, luck flatters the virtual best."


def choice_of_features(taken: list[str], partial: list[str], words: list[str]) -> Iterator[str]:
    if taken:
        yield (
            f"The features are the numbers that are constant on each instance: {listing(taken, most=8)}. If one is "
            "known only after solving, name the others with features=."
        )
    if partial:
        yield f"Not taken as features, since only some runs on an instance have them: {listing(partial, most=8)}."
    if words:
        yield f"Text is a feature only if named with features=, so these are not: {listing(words, most=8)}."


def gaps_in_features(partial: list[str], lacking_costs: dict[str, int]) -> Iterator[str]:
    if partial:
        yield (
            f"Only some runs on an instance have {listing(partial, most=8)}. A feature that comes from the runs "
            "themselves flatters every selector."
        )
    for name, amount in lacking_costs.items():
        if amount:
            yield f"{name!r} is missing for {count(amount, 'instance')}, and counts as 0 there."


def unpaid_features(value: str, *, has_ends: bool) -> str:
    advice = "" if has_ends else " If it is a runtime, give the time limit with cutoff=."
    return f"The features' stated time is not paid, since {value!r} is taken as a quality.{advice}"


def feature_time(data: PerformanceData) -> str:
    if cost := data.feature_cost.mean():
        return f"Features take {rough(cost)} on average, which selectors pay and the single and virtual best do not."
    return "No time is stated for the features, so they count as free."


def selector_summary(
    overview: Overview, method: str, names: Sequence[str], *, schedule: Schedule, fixed: Sequence[int], features: int
) -> str:
    turns = [f"{names[member]} for {number(time)}" if time < np.inf else names[member] for member, time in schedule]
    parts = [f"runs {listing(turns, quote=False)}{' in turn' if turns[1:] else ''}"] if turns else []
    if features:
        parts.append(f"picks among {len(names)} algorithms by {count(features, 'feature')}")
    elif fixed:
        parts.append(f"always runs {listing((names[member] for member in fixed), quote=False)}")
    fitted = count(overview.instances, "instance")
    return overview.prefaced(f"Fitted to {fitted}, method {method!r} {', and then '.join(parts)}.")


def span(low: float, high: float) -> str:
    return f"{low:z.0%} to {high:z.0%}"


def summary_without_gap(overview: Overview, method: str, score: float) -> str:
    name = overview.single_best_algorithm
    return overview.prefaced(
        f"No algorithm beats {name} on any instance, so {method!r} has no gap to close. "
        f"Over {count(overview.instances, 'instance')} it has {overview.in_words(score)}, against "
        f"{rough(overview.single_best, 4)} for {name}."
    )


def same_as_baseline(method: str, *, has_declined: bool) -> str:
    reason = ", since the features show no clear gain" if has_declined else ""
    return f"{method!r} does the same as the single best{reason}."


def gap_verdict(method: str, gap: float, interval: tuple[float, float], alpha: float) -> str:
    change = f"closes {gap:.0%} of the gap" if gap >= 0 else f"widens the gap by {-gap:.0%}"
    share = f"{interval_name(alpha)} of the share closed: {span(*interval)}"
    doubt = ", which may be chance" if interval[0] <= 0 <= interval[1] else ""
    return f"{method!r} {change} to the virtual best ({share}){doubt}."


def gap_summary(overview: Overview, verdict: str, score: float, baseline: float, *, folds_agree: bool) -> str:
    rival = f", {overview.single_best_algorithm}," if folds_agree else " of the training folds"
    return overview.prefaced(
        f"{verdict} Over {count(overview.instances, 'instance')} it has {overview.in_words(score)}. "
        f"The single best{rival} has {rough(baseline, 4)}, and the virtual best {rough(overview.virtual_best, 4)}."
    )


def method_caveats(method: str, cores: int, *, declined: int, folds: int) -> Iterator[str]:
    if declined:
        yield f"In {declined} of {folds} folds the features showed no clear gain, so {method!r} used none."
    if cores > 1:
        yield f"The method has {cores} cores, and the single and virtual best have one."


def gap_caveats(overview: Overview, gaps: np.ndarray, *, folds_agree: bool) -> Iterator[str]:
    if not folds_agree:
        yield (
            f"The training folds disagree on the single best. In hindsight it is {overview.single_best_algorithm}, "
            f"with {rough(overview.single_best, 4)}."
        )
    shares = np.cumsum(np.sort(gaps)[::-1]) / gaps.sum()
    if (decisive := int(np.searchsorted(shares, 0.9)) + 1) < _FEW_DECISIVE:
        yield f"Nine tenths of the gap lie in {count(decisive, 'instance')}, so the interval is rough."


def lead_verdict(leads: pd.DataFrame) -> str:
    close = leads.index[leads["lead low"] <= 0]
    verdict = f"its lead over {listing(close)} may be chance" if len(close) else "it is clearly ahead of the others"
    return f"That is the best of {len(leads) + 1} methods; {verdict}."


def gamble_caveats(data: PerformanceData) -> Iterator[str]:
    yield "The score includes all learning, and depends on the order of the instances."
    yield "Losers of a race enter the curves as censored, which makes them look slower than they are."
    if len(data.features.columns):
        yield feature_time(data)
