"""The summaries and caveats of attainment functions and of their tests."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from expkit._core.outcomes import failure_remarks
from expkit._core.text import count, listing, number, percent
from expkit._stats.pvalues import Alternative
from expkit.attainment.run_arrays import InstanceRuns, Label, ObjectiveSpace

_MOST_NAMED = 4


def percentage_points(share: float) -> str:
    """A difference of probabilities, in words."""
    points = round(100 * share) if 0.01 <= share <= 0.99 else float(f"{100 * share:.3g}")
    return f"{points:g} percentage point{'' if points == 1 else 's'}"


def label_ranges(labels: Sequence[Label]) -> str:
    """`1–3, 7` for runs 1, 2, 3 and 7."""
    if not all(isinstance(label, int) for label in labels):
        return ", ".join(map(str, labels))
    starts = [label for i, label in enumerate(labels) if i == 0 or labels[i - 1] != label - 1]
    ends = [label for i, label in enumerate(labels, 1) if i == len(labels) or labels[i] != label + 1]
    return ", ".join(str(a) if a == b else f"{a}–{b}" for a, b in zip(starts, ends, strict=True)) or "none"


def run_caveats(data: InstanceRuns, algorithms: Sequence[str]) -> tuple[str, ...]:
    """Failed, empty and single runs, and unequal budgets."""
    failed = [data.failed[name] for name in algorithms]
    owner = np.repeat(np.arange(len(failed)), list(map(len, failed)))
    caveats = failure_remarks(algorithms, owner, np.concatenate(failed))
    where = " in this slice" if data.space.limits else ""
    for name in algorithms:
        runs = data.run_sets[name]
        if empty := int(((np.bincount(runs.run, minlength=len(runs)) == 0) & ~data.failed[name]).sum()):
            caveats.append(f"{name}: {empty} of {count(len(runs), 'run')} without points{where}, attaining nothing.")
    if (common := data.common_budget(algorithms)) < np.inf:
        short = min(algorithms, key=data.budgets.__getitem__)
        caveats.append(f"The budget of {short} ends at time {number(common)}. Comparisons with it stop there.")
    if single := [name for name in algorithms if len(data.run_sets[name]) == 1]:
        caveats.append(f"There is only one run of {listing(single, quote=False)}, so all its levels coincide.")
    return tuple(caveats)


def caveats_at_time(data: InstanceRuns, algorithms: Sequence[str], time: float) -> tuple[str, ...]:
    """Those of the runs, and first one where a time that the user chose lies beyond the budget of some."""
    caveats = run_caveats(data, algorithms)
    if time <= (common := data.common_budget(algorithms)):
        return caveats
    short = listing((name for name in algorithms if data.budgets[name] < time), quote=False)
    return f"The budget of {short} ends before this time. Only up to {number(common)} did all have the same.", *caveats


def goal_summary(space: ObjectiveSpace, goal: Sequence[float], table: pd.DataFrame) -> str:
    start = f"The goal {space.describe_goal(goal)} is attained"
    if not table["attained"].any():
        return f"{start} by no run."
    shares = [
        f"by {name} in {row['attained']} of {count(row['runs'], 'run')} ({percent(row['probability'])})"
        for name, row in table.sort_values("probability", ascending=False, kind="stable").iterrows()
    ]
    return f"{start} {listing(shares, most=_MOST_NAMED, quote=False)}."


def slice_summary(space: ObjectiveSpace, axis: int, value: float, medians: Mapping[str, float]) -> str:
    """`axis` is held to `value`, and the medians are those of the other objective, minimised."""
    free = 1 - axis
    parts = [
        f"{number(median * space.signs[free]) if median < np.inf else 'not reached'} for {name}"
        for name, median in sorted(medians.items(), key=lambda item: item[1])
    ]
    listed = listing(parts, most=_MOST_NAMED, quote=False)
    if space.objectives == ("time", "best"):
        question = f"time to reach {space.bound(axis, value)}" if axis else f"best at time {number(value)}"
        return f"The median {question} is {listed} ({space.context})."
    return (
        f"With {space.bound(axis, value)}, the median of the best {space.objectives[free]} "
        f"({'larger' if space.maximize[free] else 'smaller'} is better) is {listed}."
    )


def outside_slice(bound: str, best: Mapping[str, np.ndarray]) -> tuple[str, ...]:
    outside = [
        f"{np.isinf(values).sum()} of {count(len(values), 'run')} of {name}"
        for name, values in best.items()
        if np.isinf(values).any()
    ]
    if not outside:
        return ()
    return (
        f"There is no point with {bound} in {listing(outside, most=_MOST_NAMED, quote=False)}. "
        "Such runs count as worse than all others; a quantile that falls among them is shown as none.",
    )


def difference_summary(space: ObjectiveSpace, largest: Mapping[str, float]) -> str:
    (leader, lead), (other, other_lead) = sorted(largest.items(), key=lambda item: -item[1])
    if lead == 0:
        return f"{leader} and {other} attain every goal equally often ({space.context})."
    first = f"{leader} attains some goals more often than {other}, by up to {percentage_points(lead)}"
    if other_lead == 0:
        return f"{first}, and no goal less often ({space.context})."
    return f"{first}; elsewhere {other} leads, by up to {percentage_points(other_lead)} ({space.context})."


def up_to(space: ObjectiveSpace, reference_point: Sequence[float]) -> str:
    """What a hypervolume was measured against."""
    return f"up to ({'; '.join(map(number, reference_point))}) ({space.context})"


def second_order_summary(
    space: ObjectiveSpace, algorithm: str, goal: Sequence[float], attained: np.ndarray, table: pd.DataFrame
) -> str:
    start = f"{algorithm} attains {space.describe_goal(goal)} in {attained.sum()} of {count(len(attained), 'run')}"
    if attained.all() or not attained.any():
        return f"{start}, so its covariance with every other goal is 0; choose a goal that only some runs attain."
    most, least = table["covariance"]
    return f"{start}; the covariance with other goals ranges from {least:.3f} to {most:.3f} ({space.context})."


def vorobev_summary(row: pd.Series, level: int, n_runs: int, reference: str) -> str:
    if not (mean := row["mean hypervolume"]):
        return f"No run of {row.name} attains any volume {reference}; choose a worse reference point."
    return (
        f"The Vorob'ev expectation of {row.name} is what {level} of {count(n_runs, 'run')} attain; "
        f"a run deviates from it by {percent(row['deviation'] / mean)} of the mean hypervolume {reference}."
    )


def significant_leads(pair: tuple[str, str], winners: Mapping[str, float], order: int, alternative: Alternative) -> str:
    goals = "goals" if order == 1 else "pairs of goals"
    leader = next(iter(winners))
    other = pair[1] if leader == pair[0] else pair[0]
    lead = percentage_points(winners[leader])
    if other in winners:
        return (
            f"Each wins somewhere: {leader} attains some {goals} more often by up to {lead}, "
            f"and {other} others by up to {percentage_points(winners[other])}"
        )
    rest = ", and is nowhere significantly behind" if alternative == "two-sided" else ""
    return f"{leader} attains some {goals} more often than {other}, by up to {lead}{rest}"


def no_significant_lead(pair: tuple[str, str], largest: float, order: int, alternative: Alternative) -> str:
    a, b = pair
    claims = {
        "two-sided": f"difference between {a} and {b}",
        "greater": f"lead of {a} over {b}",
        "less": f"lead of {b} over {a}",
    }
    within = "at any goal" if order == 1 else "in attaining pairs of goals"
    return f"There is no significant {claims[alternative]} {within}: the largest is {percentage_points(largest)}"


def too_few_labellings(pair: tuple[str, str], largest: float, is_enumerated: bool) -> str:
    return (
        f"No difference between {' and '.join(pair)} can be significant with so few {_lacking(is_enumerated)}. "
        f"The largest is {percentage_points(largest)}"
    )


def permutation_caveats(subset: str | None, least_pvalue: float, alpha: float, is_enumerated: bool) -> list[str]:
    caveats = []
    if subset:
        caveats.append(
            f"The goals are too many, so the test uses a subset, drawn without looking at the labels: {subset}. "
            "The level still holds, but a larger difference may have been missed."
        )
    if least_pvalue > alpha:
        caveats.append(
            f"With so few {_lacking(is_enumerated)}, p cannot fall below {least_pvalue:.3g}, "
            "so nothing can be significant."
        )
    return caveats


def _lacking(is_enumerated: bool) -> str:
    return "runs" if is_enumerated else "permutations"


def pairwise_summary(table: pd.DataFrame, alpha: float, contexts: Sequence[str]) -> str:
    place = int(table["statistic"].argmax())
    largest = table.iloc[place]
    return (
        f"A difference is significant for {(table['adjusted pvalue'] <= alpha).sum()} of {count(len(table), 'pair')}, "
        f"at the overall level {alpha:g} with Holm's correction; the largest is "
        f"{percentage_points(largest['statistic'])}, between {largest['a']} and {largest['b']} ({contexts[place]})."
    )
