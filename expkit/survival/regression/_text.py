"""The summaries and caveats of models of runtimes."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from expkit._core.text import count, interval_name, listing, number, p_value, percent, rough
from expkit._stats.multitest import adjust
from expkit.survival.regression.design_matrix import DesignMatrix, Feature
from expkit.survival.regression.likelihood import MODELS, Coefficients, Model
from expkit.survival.runtimes import Runtimes
from expkit.survival.steps import StepCurve

# Solved runs above the threshold of a tail.
FEW_IN_TAIL = 30
# A lead in AIC below this decides nothing.
_CLEAR_LEAD = 2
_FEW_INSTANCES = 10
_SOLVED_PER_TERM = 10
_FEW_EFFECTIVE_RUNS = 10
_FEW_EFFECTIVE_INSTANCES = 3
_MOST_NAMED = 4
_EVEN = "Instances count equally, however many runs they have."


def ratios_summary(design: DesignMatrix, table: pd.DataFrame, quantity: str, alpha: float) -> str:
    scope = design.times.scope
    tested = np.flatnonzero(table["pvalue"].notna())
    if not len(tested):
        return f"No term has a finite effect on the {quantity} {scope}; the caveats say why."
    place = tested[table["pvalue"].to_numpy()[tested].argmin()]
    row, term = table.iloc[place], design.all_terms[place]
    effect = f"multiplies the {quantity} by {rough(row['ratio'])}"
    if term.level is None:
        effect = f"an increase of {term.name} by {number(row['per'])} {effect}"
    else:
        effect = f"{term.feature.name} {term.feature.levels[term.level]} {effect} against {row['against']}"
    opening = f"The clearest of {len(table)} effects {scope}:" if len(table) > 1 else f"In the runs {scope},"
    test = p_value(row["pvalue"])
    reading = row["reading"]
    if len(tested) > 1:  # The clearest of many is picked from the data.
        corrected = float(adjust(table["pvalue"])[place])
        test += f", corrected {p_value(corrected)}"
        reading = reading if corrected < alpha else "no clear difference"
    interval = f"{interval_name(alpha)} {rough(row['low'])} to {rough(row['high'])}"
    return f"{opening} {effect} ({interval}, {test}), which means {reading}."


def ratios_caveats(design: DesignMatrix, found: Coefficients) -> Iterator[str]:
    times = design.times
    names = np.array([term.name for term in design.terms], dtype=object)
    if found.unbounded.any():
        yield (
            f"The coefficient of {listing(names[found.unbounded])} is infinite and has no interval: it separates "
            "earlier from later runs without overlap."
        )
    if found.clustered:
        instances = len(times.instances)
        text = f"Runs share instances, so intervals and p-values take the {instances:,} instances as the sample."
        if instances < _FEW_INSTANCES:
            text += " So few instances say little about others; instance= gives the result for one."
        yield text
        if len(lonely := names[found.clustered.lonely & ~found.unbounded]):
            yield (
                f"The effect of {listing(lonely)} rests on a single instance, so its interval takes the runs as "
                "independent and does not carry over to other instances."
            )
    if not times.is_even:
        yield _EVEN
    if (solved := int(times.solved.sum())) < _SOLVED_PER_TERM * len(names):
        yield f"With {count(solved, 'solved run')} for {count(len(names), 'term')}, the intervals are rough."
    if len(names) > 1:
        yield "The table's intervals and p-values are for each term alone, without correction."


def proportionality_caveats(pvalues: pd.Series, alpha: float) -> Iterator[str]:
    adjusted = pvalues * len(pvalues)
    if len(changing := adjusted[adjusted < alpha].sort_values()):
        yield (
            f"The hazards are not proportional: the ratio of {listing(changing.index, most=6)} changes over time "
            f"({p_value(changing.iloc[0])} for the clearest, with Bonferroni's correction). It is an average that "
            "depends on the cutoff; look at the curves."
        )


def aft_assumption(model: Model) -> str:
    return (
        f"The model takes runtimes as {MODELS[model]}, with one shape throughout, and each ratio as the "
        "same whatever the other terms. Where algorithms differ in that, fit them one at a time."
    )


def fits_summary(times: Runtimes, table: pd.DataFrame, unfitted: dict[str, str]) -> str:
    if table.empty:
        return f"No distribution can be fitted: {_reasons(unfitted, 4)}."
    best = table[table["best"]]
    if len(best) > 1:
        wins = [f"{MODELS[model]} for {name}" for name, model in best.index]
        if len(best) > _MOST_NAMED:
            amounts = Counter(model for _, model in best.index).most_common()
            wins = [f"{MODELS[model]} for {count(amount, 'algorithm')}" for model, amount in amounts]
        return (
            f"{times.scope[0].upper()}{times.scope[1:]}, the model of least AIC is {listing(wins, quote=False)}; "
            f"these fits are within {best['gap'].max():.2g} of the observed shares solved."
        )
    name, model = best.index[0]
    first = best.iloc[0]
    lead = ""
    if len(table) > 1 and not times.shares_instances:  # Else the size of the lead overstates the evidence.
        others = table["aic"][~table["best"]].droplevel("algorithm").rename(MODELS)
        lead = f", {rough(others.min() - first['aic'], 2)} in AIC ahead of the {others.idxmin()}"
    beyond = " (extrapolated)" if first["median extrapolated"] else ""
    return (
        f"The {MODELS[model]} fit to {name} {times.scope} has median {rough(first['median'])}{beyond} and is within "
        f"{first['gap']:.2g} of the observed shares solved{lead}."
    )


def fits_caveats(times: Runtimes, table: pd.DataFrame, unfitted: dict[str, str], flat: Sequence[str]) -> Iterator[str]:
    gaps = {name: gap for (name, _), gap, is_best in table[["gap", "best"]].itertuples() if is_best}
    if gaps and unfitted:
        yield f"No fit: {_reasons(unfitted, 6)}."
    if flat:
        levels = (f"{name} (at {percent(1 - times.steps[name].survival[-1])})" for name in flat)
        yield (
            f"The curve flattens for {listing(levels, most=6, quote=False)}: some runs may never end, while every "
            "model here solves all in time. Do not extrapolate it."
        )
    # About the 5% point of the Kolmogorov-Smirnov distance when the parameters are estimated.
    if poor := [name for name, gap in gaps.items() if gap > max(0.05, 1.1 / len(times.members[name]) ** 0.5)]:
        misses = listing((f"{name} (by {gaps[name]:.2g})" for name in poor), most=6, quote=False)
        yield f"Even the best model misses the observed share solved for {misses}. Trust the Kaplan-Meier curve."
    if ends := {times.steps[name].known_until for name in gaps} - {np.inf}:
        end = f"{number(min(ends))} or more" if len(ends) > 1 else number(min(ends))
        yield f"Past the longest run of an algorithm ({end}), its fit is extrapolation."
    if times.shares_instances:
        yield (
            "These are distributions over the set, and the errors on show take its instances as the sample. AIC "
            "only orders the models. Choose one with instance= for the distribution over seeds."
        )
    if not times.is_even:
        yield _EVEN


def _reasons(unfitted: dict[str, str], most: int) -> str:
    return listing((f"{name} {reason}" for name, reason in unfitted.items()), most=most, quote=False)


def beran_summary(points: Sequence[str], curves: dict[tuple[str, str], StepCurve], table: pd.DataFrame) -> str:
    own = {name: steps for (point, name), steps in curves.items() if point == points[0]}
    name = min(own, key=lambda name: (own[name].quantile(0.5), own[name].survival[-1]))
    row = table.iloc[list(own).index(name)]
    where = f"At {points[0]} (the first of {len(points)} points)" if len(points) > 1 else f"At {points[0]}"
    if np.isinf(row["median"]):
        others = ", and no algorithm more" if len(own) > 1 else ""
        return (
            f"{where}, no median is reached: {name} solves an estimated {percent(row['solved'])} by "
            f"{number(row['by time'])}{others}."
        )
    others = f", the least of {len(own)} algorithms" if len(own) > 1 else ""
    return (
        f"{where}, {name} has an estimated median runtime of {rough(row['median'])}{others}, "
        f"from effectively {rough(row['effective runs'], 2)} runs."
    )


def beran_caveats(times: Runtimes, table: pd.DataFrame) -> Iterator[str]:
    is_thin = table["effective runs"] < _FEW_EFFECTIVE_RUNS
    few = f"{_FEW_EFFECTIVE_RUNS} runs"
    if len(times.instances) > 1:
        is_thin |= table["effective instances"] < _FEW_EFFECTIVE_INSTANCES
        few += f" or {_FEW_EFFECTIVE_INSTANCES} instances"
    if is_thin.any():
        yield (
            f"At {listing(table[is_thin].index.unique('point'), most=4)}, a curve rests on effectively fewer than "
            f"{few}. A larger bandwidth= or neighbours= steadies it."
        )


def outside_the_range(points: Sequence[str], feature: Feature) -> str:
    return (
        f"{listing(points, most=4)} lies outside the range of {feature.name}, {number(feature.values.min())} to "
        f"{number(feature.values.max())}. The curve is that of the nearest runs, and continues no trend."
    )


def chosen_bandwidth(times: Runtimes, bandwidth: float) -> str:
    unit = "instance" if len(times.instances) > 1 else "setting of the features"
    text = f"The bandwidth, {rough(bandwidth, 2)} standard deviations, was chosen by leaving out one {unit} at a time."
    return f"{text} So wide a kernel means that the features help little." if bandwidth > 3 else text


def tail_summary(
    times: Runtimes, aic: pd.Series, threshold: float, index: float, interval: tuple[float, float], alpha: float
) -> str:
    low, high = interval
    if (lead := aic["Pareto"] - aic.min()) > _CLEAR_LEAD:
        verdict = f"but a {aic.idxmin()} tail, which is lighter than any power, fits better by {rough(lead, 2)} in AIC"
    elif low > 2:
        verdict = "which is consistent with a finite mean and variance"
    elif high > 2:
        verdict = "which is consistent with a heavy tail of infinite variance, but also with a lighter one"
    else:
        mean = "infinite mean and " if high <= 1 else ""
        verdict = f"which is consistent with a heavy tail of {mean}infinite variance"
    return (
        f"Above {rough(threshold)}, the runtimes of {times.algorithms[0]} {times.scope} have Pareto index "
        f"{rough(index)} ({interval_name(alpha)} {rough(low)} to {rough(high)}), {verdict}."
    )


def tail_caveats(times: Runtimes, aic: pd.Series, threshold: float) -> Iterator[str]:
    above = times.time[times.solved & (times.time > threshold)]
    if len(above) < FEW_IN_TAIL:
        yield f"Only {len(above)} solved runs lie above the threshold."
    if aic["Pareto"] - aic.min() <= _CLEAR_LEAD:
        yield (
            "A log-normal or Weibull tail can mimic a power law over a short range, and here the solved runs reach "
            f"{rough(above[-1] / threshold, 2)} times the threshold. Look for a plateau of the index against the "
            "threshold."
        )
    if unsolved := int((~times.solved).sum()):
        yield (
            f"With {count(unsolved, 'unsolved run')}, the running mean is a lower bound. Runs that would never end "
            "also lower the index."
        )
