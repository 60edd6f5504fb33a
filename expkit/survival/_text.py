"""The summaries and caveats of survival curves, the log-rank test, PAR scores and races."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from scipy import special

from expkit._core.formatting import NOT_REACHED
from expkit._core.groups import count_of
from expkit._core.text import count, interval_name, listing, number, p_value, percent, rough
from expkit.survival.comparisons import SCORE, ParScores, Stratified, family
from expkit.survival.runtimes import Runtimes
from expkit.survival.steps import REACHED, StepCurve

_FEW_SUCCESSES = 5
_FEW_UNITS = 15
_FEW_LEFT = 10


def with_untested(verdict: str, times: Runtimes) -> str:
    return f"{verdict} {times.untested}".rstrip()


def curves_verdict(
    times: Runtimes,
    every: Runtimes,
    means: dict[str, float],
    cutoff: float,
    upset: tuple[str, str] | None,
    has_one_limit: bool,
) -> str:
    """`means` begin with the leader. In an `upset`, the first algorithm beats the second, which has the lowest mean."""
    if not times.shared.any():
        return f"These curves cannot be compared, since no instance has runs of every algorithm: {times.holes()}."
    opening = ""
    if upset is not None:
        met = count(int(every.meetings[tuple(map(times.algorithms.index, upset))]), "instance")
        opening = f"{upset[0]} is significantly faster than {upset[1]} on the {met} that both ran. "
    scope = _capitalised(times.scope)
    if len(times.instances) < len(every.instances):
        scope = f"On the {count(len(times.instances), 'instance')} that all ran"
    if not times.solved.any():
        where = "No run" if every.shared.all() else f"{scope}, no run"
        return f"{opening}{where} was solved within {number(cutoff)}, so all that is known is that runs take longer."
    if len(times.instances) > 1:
        scope += ", each counting equally"
    name, *others = means
    median = times.steps[name].quantile(0.5)
    middle = f"half within {number(median)}" if median < np.inf else f"its median is {NOT_REACHED} by the cutoff"
    within = number(cutoff) if has_one_limit else "each instance's limit"
    facts = f"solves {percent(1 - float(times.steps[name].survival_at(cutoff)))} within {within} ({middle})"
    if not others:
        return f"{scope}, {name} {facts}, and has a mean runtime up to there of {rough(means[name])}."
    second = min(others, key=means.__getitem__)
    if means[second] == means[name]:
        return f"{opening}{scope}, {name} and {second} have the same mean runtime within {within}, so neither leads."
    claim = "a mean runtime up to there of" if upset else "the lowest mean runtime up to there,"
    against = f"against {rough(means[second])} for {second}"
    return f"{opening}{scope}, {name} {facts}, and has {claim} {rough(means[name])}, {against}."


def curves_caveats(times: Runtimes, resamples_instances: bool) -> Iterator[str]:
    if unsolved := int((~times.solved).sum()):
        yield (
            f"{unsolved:,} of {count(len(times.time), 'run')} are censored. Nothing is known of them past their "
            "limit, so the curves end there, and the true means are larger than the restricted ones."
        )
    never = [name for name, steps in times.steps.items() if not steps.events.any()]
    if never and times.solved.any():
        yield f"No run of {listing(never)} was solved, so there is no quantile, band or finite ERT."
    if level := [name for name, steps in times.steps.items() if _has_open_median(steps)]:
        yield (
            f"The curve of {listing(level, most=3)} rests at exactly one half. The median is the first time that "
            "it gets there; R gives the middle of that step."
        )
    if zeros := int((times.solved & (times.time == 0)).sum()):
        yield f"The time of {count(zeros, 'run')} is 0, below the clock's resolution: curves start there."
    if len(times.instances) > 1:
        text = "These curves and the ERT describe the set of instances, not the runs on any one of them."
        if resamples_instances:
            text += " Runs share instances, so bands and intervals take whole instances as the sample."
        elif times.shares_instances:
            text += " Runs share instances, so these bands are too narrow for the set."
        yield text


def _has_open_median(steps: StepCurve) -> bool:
    """Whether the curve rests at one half for so long that the convention matters."""
    first, last = steps.quantile(0.5), steps.quantile(0.5 + 3 * REACHED)
    return 1.1 * first < last < np.inf


def chi_squared(statistic: float, df: int, pvalue: float) -> str:
    return f"χ² = {statistic:,.4g} on {df} df, {p_value(pvalue)}"


def no_logrank_test(runs: Stratified, counts: pd.DataFrame) -> str:
    if not runs.times.solved.any():
        return "There is no test, since no run was solved."
    if runs.counts_wins and counts["observed"].any():
        return "No algorithm is faster more often: on every instance each wins as often as it loses."
    return f"There is no test: no run{_within(runs)} finished while one of another algorithm went on."


def logrank_verdict(
    runs: Stratified, counts: pd.DataFrame, pairs: pd.DataFrame, test: str, pvalue: float, alpha: float
) -> str:
    name = counts.index[0]
    instances = count(len(runs.times.instances), "instance")
    scope = f", clustered by {instances}" if runs.is_clustered else _within(runs)
    if runs.has_unequal_runs:
        scope = ", for unequal numbers of runs"
    test = f"log-rank test{scope}: {test}"
    unit = "wins" if runs.counts_wins else "successes"
    size = f"{counts['ratio'].iloc[0]:.3g} times the {unit} expected if all were equally fast"
    clear = pairs[pairs["significant"]]
    if len(beaten := clear["b"][clear["a"] == name]):
        return f"{name} is faster more often than {listing(beaten, most=3, quote=False)}, with {size} ({test})."
    if pvalue <= alpha or len(clear):
        return f"{name} leads with {size} ({test}). It is not shown to be faster more often than any one rival."
    text = f"No algorithm is shown to be faster more often ({test}); {name} leads with {size}."
    # The statistic of a clustered pair is at most its number of instances.
    if runs.is_clustered and special.chdtrc(1, runs.times.meetings.max()) * len(pairs) > alpha:
        text += f" With {instances} no pair could be significant. Run more, or choose one with instance=."
    return text


def logrank_caveats(runs: Stratified, counts: pd.DataFrame, df: int, control: str | None) -> Iterator[str]:
    times = runs.times
    yield (
        "The test counts who finishes first, not by how much, and it is weak where curves cross. For the better "
        "score, see the paired differences in PAR."
    )
    if len(times.algorithms) > 2:
        yield f"The pairs' correction (Holm) covers {_covered(times.algorithms, control)}."
    if len(times.instances) > 1 and "instance" not in runs.strata:
        yield "Runs on different instances are compared as if independent. Pair them with strata='instance'."
    elif times.shares_instances and not runs.is_clustered:
        yield "Repeated runs make this a verdict on these very instances, not on others like them."
    if runs.stratum.any() and not times.ran.all():
        yield f"{times.holes()}. Each pair is tested on those that both ran."
    if df < len(times.algorithms) - 1:
        yield "Some algorithms never ran beside the others, so the test has fewer degrees of freedom."
    if not runs.rho and not runs.counts_wins and counts["expected"].min() < _FEW_SUCCESSES:
        yield f"With under {_FEW_SUCCESSES} expected successes for an algorithm, the p-value is rough."


def _within(runs: Stratified) -> str:
    return f" within each {listing(runs.strata, quote=False)}" if runs.stratum.any() else ""


def _covered(names: Sequence[str], control: str | None) -> str:
    pairs = count(len(family(names, control)[0]), "pair")
    return f"all {pairs}" if control is None else f"the {pairs} with {control}, if that was chosen beforehand"


def standings_verdict(scores: ParScores, ranking: pd.DataFrame) -> str:
    if not scores.has_successes:
        return f"No run was solved within {number(scores.cutoff)}, so there is no winner."
    if scores.pairs_differ:
        return _verdict_by_pairs(scores)
    times, winner = scores.times, scores.names[0]
    best, pair = ranking.iloc[0], scores.winners_pairs.iloc[0]
    limit = f"the cutoff at {number(scores.cutoff)}" if times.limit < np.inf else "every run solved"
    limit = limit if times.has_one_limit else "each instance's own limit"
    setting = f"{_capitalised(times.scope)} and with {limit},"
    lowest = f"the lowest {scores.measure} ({rough(best[scores.measure], 4)})"
    if abs(pair["lead"]) <= 1e-12 * best[scores.measure]:
        return f"{setting} {winner} and {pair['b']} tie for {lowest}."
    if np.isinf(pair["high"]):
        return f"{setting} {winner} has {lowest}, but a single run cannot show whether its lead is real."
    verdict = "not significant after correction" if pair["pvalue"] <= scores.alpha else "not significant"
    lead = (
        f"its lead of {rough(pair['lead'])} over {pair['b']} is {'significant' if pair['significant'] else verdict} "
        f"({interval_name(scores.alpha)} {rough(pair['low'])} to {rough(pair['high'])}, "
        f"{_pvalues(pair, len(scores.pairs) * scores.slices)})"
    )
    unit = "instances" if scores.samples.is_paired else "runs"
    more, low, high = (
        f"{value:+z,.1f}".removesuffix(".0") if scores.samples.is_paired else f"{value:+z.0%}"
        for value in pair[["solved more", "solved low", "solved high"]]
    )
    solved = f"the difference in solved {unit} is {more} ({low} to {high})"
    stable = f"it stays first in {percent(best['first'])} of resamples of the {unit}"
    link = "and" if pair["significant"] else "but"
    return f"{setting} {winner} has {lowest}, {link} {lead}; {solved}, and {stable}."


def _verdict_by_pairs(scores: ParScores) -> str:
    """Where the pairs know more than the scores, they give the verdict."""
    times, pairs = scores.times, scores.winners_pairs
    pair = pairs.iloc[0]
    text = f"{scores.names[0]} ranks first"
    if len(beaten := pairs["b"][pairs["significant"] & (pairs["lead"] > 0)]):
        text += f", and is significantly ahead of {listing(beaten, most=4, quote=False)}"
    if not pair["significant"]:
        text += f", but not of {pair['b']}" if len(beaten) else f", but is not significantly ahead of {pair['b']}"
    elif pair["lead"] < 0:
        text += f", but {pair['b']} beats it significantly, and no algorithm is unbeaten"
    text += f". On the {count(pair['instances'], 'instance')} that it shares with {pair['b']}, its {scores.measure} "
    text += f"is {'lower' if pair['lead'] >= 0 else 'higher'} by {rough(abs(pair['lead']))}"
    if np.isfinite(pair["high"]):
        text += f" (corrected {p_value(pair['adjusted pvalue'])})"
    if not scores.has_scores:
        return f"{text}. No instance has runs of every algorithm, so only pairs are compared."
    means = scores.samples.means[:, SCORE]
    limit = f" within {number(scores.cutoff)}" if times.has_one_limit and times.limit < np.inf else ""
    return (
        f"{text}. On the {count(len(times.instances), 'instance')} that all ran, "
        f"{times.algorithms[means.argmin()]} has the lowest {scores.measure}{limit} ({rough(means.min(), 4)})."
    )


def standings_caveats(scores: ParScores, logrank: pd.DataFrame) -> Iterator[str]:
    """`logrank` holds the pairs of that test."""
    if scores.pairs_differ:
        yield "Each pair is tested on all instances that both ran, and at the limits that both had."
    if len(scores.names) > 2:
        beaten = scores.winners_pairs["significant"]
        yield (
            f"{scores.names[0]} is significantly ahead of {beaten.sum()} of {count(len(beaten), 'tested rival')}. "
            f"The correction (Holm) covers {_covered(scores.names, scores.control)}; intervals are not corrected."
        )
    if text := _disagreement(scores, logrank):
        yield text
    if not scores.pairs_differ and (others := scores.winners_by_penalty()):
        wins = (f"by PAR{penalty} {name} wins" for penalty, name in others.items())
        yield f"The winner depends on the penalty: {listing(wins, quote=False)}."
    if (units := min(own.shape[1] for own in scores.samples.values)) < _FEW_UNITS:
        few = count(units, "instance" if scores.samples.is_paired else "run")
        yield f"Runtimes are skewed, so with only {few} the intervals and resamples are rough."


def _disagreement(scores: ParScores, tests: pd.DataFrame) -> str | None:
    """Where the log-rank test and the score tell different stories about the winner."""
    winner, nearest = scores.names[0], scores.winners_pairs.iloc[0]
    faster = tests[tests["pvalue"] <= scores.alpha].set_index(["a", "b"])
    rivals = [name for name in scores.names if (name, winner) in faster.index]
    if not rivals and (nearest["significant"] or (winner, nearest["b"]) not in faster.index):
        return None
    a, b = (rivals[0], winner) if rivals else (winner, nearest["b"])
    place = f", in place {scores.names.index(a) + 1}," if rivals else ""
    text = (
        f"By the log-rank test {a}{place} is faster more often than {b} ({_pvalues(faster.loc[(a, b)], len(tests))}). "
        f"That test counts who finishes first, while {scores.measure} adds up by how much, timeouts above all."
    )
    first, second = (scores.samples.values[scores.times.algorithms.index(name)][SCORE] for name in (a, b))
    if scores.samples.is_paired and not scores.pairs_differ and (first < second).any() and (first > second).any():
        won, lost = (second - first)[first < second], (first - second)[first > second]
        text += (
            f" {a} is ahead on {count(len(won), 'instance')}, by {rough(won.mean())} on average, and behind on "
            f"{len(lost):,}, by {rough(lost.mean())}."
        )
    if rivals[1:]:
        text += f" The same holds for {listing(rivals[1:], most=3, quote=False)}."
    return text


def _pvalues(pair: pd.Series | pd.DataFrame, tests: int) -> str:
    text = p_value(pair["pvalue"])
    return f"{text}, corrected {p_value(pair['adjusted pvalue'])}" if tests > 1 else text


def competing_risks_summary(table: pd.DataFrame, steps: StepCurve, races: int, alpha: float) -> str:
    """`steps` are of the time until a race is won."""
    end = rough(steps.times[-1])
    if not steps.events.any():
        return f"None of {count(races, 'race')} was won by time {end}, so every incidence is 0."
    won, low, high = map(percent, table[["incidence", "low", "high"]].iloc[0])
    second = f" and {table.index[1]} {percent(table['incidence'].iloc[1])}" if len(table) > 1 else ""
    return (
        f"By time {end}, {table.index[0]} wins {won} of {count(races, 'race')} "
        f"({interval_name(alpha)} {low} to {high}){second}; {percent(steps.survival[-1])} are undecided."
    )


def competing_risks_caveats(table: pd.DataFrame, group: np.ndarray, shuffled: bool) -> Iterator[str]:
    if shuffled:
        yield (
            "Rivals ran on different instances, so a win says little about who is faster on one instance. If their "
            "orders were random, the naive curves do estimate each algorithm's own runtimes."
        )
    else:
        yield (
            "An incidence depends on the rivals, and is not what an algorithm would solve alone. Nor is the naive "
            "curve: where rivals find the same instances hard it is too low, and races cannot show by how much. "
            "Use independent runs, or give each algorithm its own order of instances."
        )
    if (groups := count_of(group)) < len(group):
        yield f"Each of the {groups:,} instances counts equally, and the errors allow for shared instances."
    if table["incidence"].round(12).isin([0, 1]).any():
        yield "An incidence of 0 or 1 has no estimate of its error, so its interval is a single point."


def race_bias_summary(times: Runtimes, table: pd.DataFrame, races: int) -> str:
    opening = f"In {count(races, 'race')} {times.scope}"
    if not times.solved.any():
        return f"{opening} no run was solved, so none was stopped and there is no bias."
    name = str((table["raced"] - table["true"]).abs().idxmax())
    time, true, raced, shuffled = table.loc[name, ["time", "true", "raced", "shuffled"]]
    return (
        f"{opening}, the curve of {name} is the furthest off: it solves {percent(true)} by time {rough(time)}, "
        f"but races suggest {percent(raced)} ({_points(raced - true)}), and races on shuffled instances "
        f"{percent(shuffled)} ({_points(shuffled - true)})."
    )


def race_bias_caveats(times: Runtimes, table: pd.DataFrame, curves: dict[str, dict[str, StepCurve]]) -> Iterator[str]:
    yield (
        "Each algorithm is judged at the time by which it has solved half of all that it solves, or where its "
        "races end. The bias at other times may be larger. Gaps include chance, and there is one shuffle."
    )
    if len(times.instances) == 1:
        yield "On one instance independent runs have nothing in common, so any gap is chance."
    thin = [
        name
        for name, time in zip(table.index, table["time"], strict=True)
        if any(steps.at_risk[steps.times >= time].max(initial=0) < _FEW_LEFT for steps in curves[name].values())
    ]
    if thin:
        yield f"Fewer than {_FEW_LEFT} raced runs of {listing(thin)} last until then, so chance is large."


def _points(gap: float) -> str:
    return f"{round(100 * gap, 1) + 0.0:+.1f} points"


def _capitalised(text: str) -> str:
    return text[0].upper() + text[1:]
