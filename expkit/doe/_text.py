"""The summaries and caveats of metamodels, robust settings and sequential procedures."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from expkit._core.text import count, listing, number, p_value, percent, rough
from expkit.doe.designs.factors import Factors, Setting, setting_at, setting_text
from expkit.doe.observations import Observations

_RATIO_GOALS = {"smaller": "smaller is better", "larger": "larger is better", "target": "on target"}


def kriging_summary(seen: Observations, best: Setting, value: float, r_squared: float) -> str:
    return (
        f"{seen.lead}Kriging of {len(seen.points)} points predicts the {seen.extreme} {seen.response}, {rough(value)}, "
        f"at {setting_text(best, seen.factors)}; on points left out it explains {_share(r_squared)} of the variance."
    )


def kriging_caveats(runs: Observations, r_squared: float, misfit: int | None, interpolates: bool) -> Iterator[str]:
    yield from _data_caveats(runs)
    if r_squared < 0.5:
        yield "The model predicts poorly. Add points, or transform the response."
    if misfit is not None:
        where = setting_text(setting_at(runs.as_given, misfit))
        yield f"The other points miss the one at {where} by more than the standard error allows."
    if runs.is_noisy and interpolates:
        yield "The surface passes through every mean, noise included. nugget=True smooths it."
    yield "The best setting is a prediction: confirm it with new runs."


def tree_summary(seen: Observations, nodes: pd.DataFrame, leaves: pd.DataFrame, is_failing: np.ndarray) -> str:
    if len(nodes) == 1:
        return f"No split predicts {seen.response} at new points better than its mean, {rough(nodes['mean'][0])}."
    among = f"{len(leaves)} leaves"
    if is_failing.all():
        among += ", all with failed runs"
    elif is_failing.any():
        among = f"the {count((~is_failing).sum(), 'part')} of the region that the failures spare"
    left, right = nodes[nodes["parent"] == 0].to_dict("records")
    return (
        f"The first split is at {left['rule']}, with a mean {seen.response} of {rough(left['mean'])} against "
        f"{rough(right['mean'])}; the {seen.extreme} of {among}, {rough(leaves['mean'][0])}, is where "
        f"{leaves['rule'][0]}."
    )


def tree_caveats(runs: Observations, nodes: pd.DataFrame, r_squared: float) -> tuple[str, ...]:
    if len(nodes) == 1:
        return (*_data_caveats(runs), f"That does not show that no factor matters: there are {len(runs.means)} points.")
    return (
        *_data_caveats(runs),
        f"On points left out the tree explains {percent(max(r_squared, 0))} of the variance between runs. Other runs "
        "may give other splits, most of all the deep ones.",
    )


def robust_summary(seen: Observations, front: pd.DataFrame, noise: Sequence[str]) -> str:
    decisions = front[[name for name in seen.factors if name not in noise]]
    steady, best = front.iloc[0], front.iloc[-1]
    at_steady, at_best = (setting_text(setting_at(decisions, row)) for row in (0, -1))
    opening = (
        f"{seen.lead}The {seen.extreme} mean {seen.response}, {rough(best['mean'])}, is at {at_best}, with a standard "
        f"deviation of {rough(best['sd'])} over {listing(noise, quote=False)}"
    )
    if len(front) == 1:
        return f"{opening}; no setting is steadier."
    return f"{opening}; {at_steady} lowers that to {rough(steady['sd'])}, for a mean of {rough(steady['mean'])}."


def robust_caveats(response: str, r_squared: float, residual_sd: float, pvalue: float, alpha: float) -> Iterator[str]:
    yield (
        f"The model explains {percent(r_squared)} of the variance of {response}. The rest, a standard deviation of "
        f"{rough(residual_sd)}, is taken to be the same at every setting. Confirm a setting with new runs."
    )
    if pvalue > alpha:
        yield (
            f"The runs do not show that any setting changes the effect of the noise ({p_value(pvalue)}), "
            "so the differences in standard deviation may be chance."
        )


def signal_to_noise(seen: Observations, ranked: pd.DataFrame, goal: str) -> tuple[str, tuple[str, ...]]:
    ratios = ranked["ratio"]
    where = setting_text(setting_at(ranked[list(seen.factors)]), seen.factors)
    summary = (
        f"{seen.lead}{'Away from those runs, the' if ratios.iloc[0] < ratios.max() else 'The'} signal-to-noise ratio "
        f"of {seen.response} ({_RATIO_GOALS[goal]}) is highest at {where}: {rough(ratios.iloc[0])} dB, against "
        f"{rough(ratios.min())} dB at the worst setting."
    )
    caveats = []
    if np.isinf(ratios).any():
        cause = "the runs are all equal" if goal == "target" else f"{seen.response} is 0"
        caveats.append(f"The ratio is infinite where {cause}.")
    return summary, (*caveats, "The ratio mixes mean and spread at a fixed rate; robust_settings keeps them apart.")


def bifurcation_summary(response: str, factors: int, threshold: float, effects: pd.Series, runs: pd.DataFrame) -> str:
    found = [f"{name} ({rough(effect)})" for name, effect in effects.items()]
    ending = f": {listing(found, quote=False)}." if found else "."
    return (
        f"Of {count(factors, 'factor')}, {len(found) or 'none'} {'are' if len(found) > 1 else 'is'} shown to change "
        f"{response} by more than {number(threshold)}, with {count(runs['algorithm'].nunique(), 'point')} and "
        f"{count(len(runs), 'run')}{ending}"
    )


def bifurcation_caveats(groups: pd.DataFrame, stopped: str) -> Iterator[str]:
    spans = groups["first"].where(groups["first"] == groups["last"], groups["first"] + " to " + groups["last"])
    names = {verdict: listing(own, most=6, quote=False) for verdict, own in spans.groupby(groups["verdict"])}
    if "open" in names:
        yield (
            f"Stopped early: {stopped}. If the signs are right, no effect in the groups still open, {names['open']}, "
            f"exceeds {rough(groups['high'][groups['verdict'] == 'open'].max())}."
        )
    if "unclear" in names:
        yield f"Dropped although the effect may exceed the threshold: {names['unclear']}. Raise runs=."
    if "negative" in names:
        yield (
            f"The effect of {names['negative']} is clearly negative, so a sign is wrong and may hide other effects. "
            "Correct decreasing=."
        )
    if "failed" in names:
        yield f"Nothing is known of {names['failed']}, for which too few runs succeeded."


def hidden_effects(mirror: bool) -> str:
    return (
        f"A wrong sign{'' if mirror else ' or an interaction'} can hide an effect, and the tests have no overall "
        "error rate. Confirm the list with a factorial design."
    )


def sequential_summary(seen: Observations, steps: pd.DataFrame, runs: int, r_squared: float) -> str:
    errors = steps["standard_error"]
    course = ""
    if len(errors) > 1:
        course = f", whose largest standard error went from {rough(errors.iloc[0])} to {rough(errors.iloc[-1])},"
    return (
        f"{seen.lead}After {count(len(errors), 'added point')} and {count(runs, 'run')} in all, the model of "
        f"{seen.response}{course} explains {_share(r_squared)} of the variance on points left out."
    )


def constrained_summary(
    points: pd.DataFrame, response: str, limits: Mapping[str, tuple[float, float]], factors: Factors, runs: int
) -> str:
    if (path := points[points["accepted"]]).empty:
        return f"None of {count(len(points), 'point')} kept the limits on {listing(limits, quote=False)}."
    first, last = path.iloc[0], path.iloc[-1]
    others = (f"{name} {rough(last[name])} ({_limit(*ends)})" for name, ends in limits.items())
    course = "stayed at" if len(path) == 1 else f"went from {rough(first[response])} to"
    return (
        f"In {count(runs, 'run')}, mean {response} {course} {rough(last[response])}, at "
        f"{setting_text(setting_at(path[list(factors)], -1), factors)}, with {listing(others, quote=False)}."
    )


def kkt_caveats(residual: float | None) -> Iterator[str]:
    if residual is not None:
        yield (
            f"The KKT residual, the slope that no limit explains, is {percent(round(residual, 4))} of the steepest "
            "slope met. Near 0 suggests a local optimum; it is not a test."
        )


def _data_caveats(runs: Observations) -> Iterator[str]:
    yield from runs.notes
    if runs.unvaried:
        yield f"Constant in these runs, so of unknown effect: {listing(runs.unvaried, quote=False)}."


def _share(r_squared: float) -> str:
    return percent(r_squared) if r_squared > 0 else "none"


def _limit(low: float, high: float) -> str:
    ends = (("at least", low), ("at most", high))
    return ", ".join(f"{words} {number(end)}" for words, end in ends if np.isfinite(end))
