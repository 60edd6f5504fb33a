"""A comparison in words."""

from typing import TYPE_CHECKING

import numpy as np

from expkit._core.outcomes import failure_counts
from expkit._core.tables import UNNAMED
from expkit._core.text import confidence, count, listing, p_value, rough
from expkit.compare.hypothesis import dispatch

if TYPE_CHECKING:
    from expkit.compare.comparison import Comparison

CORRECTED = {"holm": " with Holm's correction", "bonferroni": " with Bonferroni's correction", "none": " uncorrected"}


def summary(result: "Comparison") -> str:
    costs = result.costs
    tail = f"{result.test}: {p_value(result.pvalue)}; level {result.alpha:g}; {costs.context}"
    if is_all_tied(result):
        alike = "tie, as failed runs do" if costs.failed.any() else f"have the same {costs.measure}"
        return " ".join([f"No difference observed: all runs on an instance {alike} ({tail}).", *costs.omissions])
    text = ", ".join(filter(None, (_scope(result), f"{finding(result)}; {_effect(result)}")))
    if result._has_few_instances and result._on_each_instance:
        text = f"{by_finding(result._on_each_instance, 'on')}; {text}"
    elif _scope(result) or not result._beats.any():  # Otherwise it starts with a name.
        text = text[0].upper() + text[1:]
    sentences = [lost_runs(result), f"{text} ({tail}).", _too_few(result), _untested(result), *costs.omissions]
    return " ".join(filter(None, sentences))


def lost_runs(result: "Comparison") -> str:
    """What a reader must know before a winner by the mean."""
    costs = result.costs
    if result._is_by_rank or not (lost := np.isnan(costs.counted)).any():
        return ""
    return f"{failure_counts(costs.algorithms, costs.algorithm, lost)} failed, and the means leave them out."


def _too_few(result: "Comparison") -> str:
    if not result._is_hopeless.all():
        return ""
    scope = " over the class" if result._has_few_instances else ""
    return f"At this size no pair can be significant{scope}. {remedy(result)}"


def remedy(result: "Comparison") -> str:
    """For a comparison that is too small for any pair."""
    wanted = _units(result)
    if result._tests.pairwise.method.endswith("permutations"):
        wanted = "permutations"
    against_control = result._least_pvalues.min() * (len(result._order) - 1)
    would_control_do = result._method.control is None and against_control <= result.alpha
    return f"It takes more {wanted}, or a control." if would_control_do else f"It takes more {wanted}."


def _units(result: "Comparison") -> str:
    return "runs" if result.question == "instances" else "instances"


def _untested(result: "Comparison") -> str:
    names = np.array(result.costs.algorithms)[result._is_untested]
    sentences = [f"{_some(names)} ran too few instances for any verdict."] if len(names) else []
    first = result._order[0]
    if len(unmet := np.array(result.costs.algorithms)[(result._meetings[first] == 0) & ~result._is_untested]):
        sentences.append(f"{result.ranked[0]} shares no instance with {_some(unmet)}, so they are not compared.")
    return " ".join(sentences)


def is_all_tied(result: "Comparison") -> bool:
    costs = result.costs.uncut or result.costs
    return bool(costs.tie_group[-1] + 1 == len(costs.instances))


def finding(result: "Comparison") -> str:
    """Who is significantly ahead, as a clause."""
    names, order, beats = np.array(result.costs.algorithms, dtype=object), result._order, result._beats
    if is_all_tied(result):
        return "no difference is observed"
    if not (result._adjusted <= result.alpha).any():
        if result._among is not None and result._is_hopeless.all():
            return f"{names[order[0]]} ranks first, in too few {_units(result)} to tell"
        differ = result.pvalue <= result.alpha and result._among is None
        overall = "the algorithms differ overall, but " if differ else ""
        tested = "pair" if result._method.control is None else f"pair with {result._method.control}"
        return f"{overall}no {tested} differs significantly"
    if not beats.any():
        return "distributions differ, but cross"
    if (control := result._method.control) is not None:
        place = result._tests.pairs[0, 0]
        sides = {"worse": order[beats[order, place]], "better": order[beats[place, order]]}
        parts = [
            f"{word} than {listing(names[rest], most=4, quote=False)}" for word, rest in sides.items() if len(rest)
        ]
        return f"{control} is significantly {', and '.join(parts)}"
    first = order[0]
    if len(above := order[beats[order, first]]):
        return f"none is unbeaten: {names[first]} ranks first, but is significantly worse than {_some(names[above])}"
    behind, tested = order[beats[first, order]], order[1:][~result._is_untested[order[1:]]]
    if len(peers := tested[~beats[first, tested] & (result._meetings[first, tested] > 0)]):
        return f"{names[first]} ranks first, but is not significantly better than {_some(names[peers])}"
    if not len(behind):
        return f"{names[first]} ranks first, but could be tested against no other"
    rest = "all others" if len(behind) == len(order) - 1 > 1 else _some(names[behind])
    return f"{names[first]} is significantly better than {rest}"


def _some(names: np.ndarray) -> str:
    return listing(names, most=4, quote=False)


def by_finding(results: "dict[str, Comparison]", preposition: str) -> str:
    """The findings of several slices, with those that agree put together."""
    alike: dict[str, list[str]] = {}
    for name, result in results.items():
        alike.setdefault(finding(result), []).append(name)
    commonest = sorted(alike.items(), key=lambda item: -len(item[1]))
    most = 5 if len(commonest) > 6 else 6
    parts = [f"{preposition} {listing(names, most=4, quote=False)}, {text}" for text, names in commonest[:most]]
    if rest := sum(len(names) for _, names in commonest[most:]):
        parts.append(f"{rest:,} more have other verdicts")
    text = "; ".join(parts)
    return text[0].upper() + text[1:]


def pair_summary(result: "Comparison", a: str, b: str) -> str:
    (i, j), tests = result._pair(a, b), result._tests
    rows = np.flatnonzero(np.isin(tests.pairs, (i, j)).all(axis=1))
    if not len(rows):
        return f"{a} and {b} were not tested against each other, since {result._method.control} is the control."
    if not result._meetings[i, j]:
        return f"{a} and {b} were not tested against each other, since no instance has runs of both."
    if result._beats[i, j] or result._beats[j, i]:
        text = "{} is significantly better than {}".format(*((a, b) if result._beats[i, j] else (b, a)))
    elif result._adjusted[rows[0]] <= result.alpha:
        text = f"{a} and {b} differ, but cross"
    else:
        text = f"{a} and {b} do not differ significantly"
    how = CORRECTED.get(result._method.correction, "") if len(tests.pairs) > 1 else ""
    name = tests.pairwise.name if tests.pairwise.names is None else tests.pairwise.names[rows[0]]
    record = "" if result.design == dispatch.ONE_INSTANCE else f"; {_record(result, i, j)}"
    return f"{text}{record} ({name}{how}: {p_value(result._adjusted[rows[0]])})."


def description(result: "Comparison") -> str:
    costs, tests, method = result.costs, result._tests, result._method
    low, high, instances = costs.sizes[costs.ran].min(), costs.sizes.max(), count(len(costs.instances), "instance")
    runs = count(high, "run") if low == high else f"{low:,} to {high:,} runs"
    if result.design == dispatch.ONE_INSTANCE:
        design, question = f"one instance, with {runs} of each algorithm", "which is better on this instance"
    else:
        design = f"{runs} of each algorithm on {'each of' if costs.ran.all() else 'up to'} {instances}"
        question = "which is better on these very instances"
        if result.question == "class":
            question = "which is better on the class of instances that these were drawn from"
            question += ", so each instance counts once" if high > 1 else ""
    exactness = f" ({tests.pairwise.method})" if tests.pairwise.method else ""
    if len(tests.order) == 2:
        used = f"Test: {result.test}{exactness}."
    else:
        which = "all " + count(len(tests.pairs), "pair") if method.control is None else f"each against {method.control}"
        df = f" on {' and '.join(f'{each:,}' for each in result.df)} df" if result.df else ""
        effect = "" if result.effect_size is None else ", {} {:.2f}".format(*result.effect_size)
        used = (
            f"Tests: {result.test} (statistic {rough(result.statistic, 5)}{df}{effect}), then for {which} "
            f"the {tests.pairwise.name}{exactness}{CORRECTED.get(method.correction, '')}."
        )
    if tests.pairwise.name.startswith("sign"):
        a, b = tests.pairs.T
        if zeros := (result._meetings[a, b] - result._wins[a, b] - result._wins[b, a]).max():
            used += f" It leaves out the instances on which a pair ties: {'up to ' * (len(a) > 1)}{zeros:,}."
    return f"Design: {design}. Question: {question}. {used}"


def _scope(result: "Comparison") -> str:
    instances = result.costs.instances
    if result.design == dispatch.ONE_INSTANCE:
        return "" if instances[0] == UNNAMED else f"on {instances[0]}"
    if result.question == "class":
        return f"over the class that {'only ' * result._has_few_instances}{len(instances):,} instances stand for"
    return f"on these {len(instances):,} instances"


def _effect(result: "Comparison") -> str:
    """Of the first algorithm over the second; or between the control and its best rival."""
    tests, names = result._tests, result.costs.algorithms
    row = _first_pair(result)
    i, j = tests.pairs[row]
    if not result._is_by_rank and not np.isnan(lead := -tests.differences.mean[row]):
        margin = tests.differences.margin(result.alpha)[row]
        i, j = (i, j) if lead >= 0 else (j, i)
        bounds = f"{confidence(result.alpha)} interval {rough(abs(lead) - margin)} to {rough(abs(lead) + margin)}"
        return f"{names[i]} leads {names[j]} by {rough(abs(lead))} in the mean, {bounds}{_discord(result, row)}"
    if result._method.control is None and j == result._order[0]:
        i, j = j, i
    if result.design != dispatch.ONE_INSTANCE:
        return _record(result, i, j)
    share = result._dominance.share[i, j]
    ties = ", if a tie counts half" * bool(np.intersect1d(*(result.costs.samples[each] for each in (i, j))).size)
    return f"a run of {names[i]} beats one of {names[j]} with probability {share:.2f}{ties}"


def _first_pair(result: "Comparison") -> int:
    """The row of the two best algorithms that could be tested."""
    places = np.argsort(result._order)[result._tests.pairs]
    met = result._meetings[*result._tests.pairs.T]
    return int(np.lexsort((places.max(axis=1), places.min(axis=1), result._is_hopeless, met == 0))[0])


def _discord(result: "Comparison", row: int) -> str:
    """Why the first pair's interval says otherwise than its test, if it does."""
    tests, alpha = result._tests, result.alpha
    excludes_zero = abs(tests.differences.mean[row]) > tests.differences.margin(alpha)[row]
    if excludes_zero == (result._adjusted[row] <= alpha):
        return ""
    if excludes_zero and tests.pairwise.pvalue[row] <= alpha:
        return f", which unlike the tests is not corrected for the {count(len(tests.pairs), 'pair')}"
    if result._method.family == "permutation":
        return ", which unlike the test assumes normal errors"
    return ", which has no width for lack of variance" if tests.differences.standard_error[row] == 0 else ""


def _record(result: "Comparison", i: int, j: int) -> str:
    names, won, lost = result.costs.algorithms, result._wins[i, j], result._wins[j, i]
    return f"{names[i]} beats {names[j]} on {won:,} of {result._meetings[i, j]:,} instances and loses on {lost:,}"
