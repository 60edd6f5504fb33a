"""A comparison in words."""

from typing import TYPE_CHECKING

import numpy as np

from expkit.compare import matrix
from expkit.tables import UNNAMED
from expkit.text import confidence, count, listing, p_value, rough

if TYPE_CHECKING:
    from expkit.compare.comparison import Comparison

CORRECTED = {"holm": " with Holm's correction", "bonferroni": " with Bonferroni's correction", "none": " uncorrected"}


def summary(result: "Comparison") -> str:
    costs = result._costs
    tail = f"{result.test}: {p_value(result.pvalue)}; level {result.alpha:g}; {costs.context}"
    if is_all_tied(result):
        alike = "tie, as failed runs do" if costs.failed.any() else f"have the same {costs.measure}"
        return f"No difference observed: all runs on an instance {alike} ({tail})."
    text = ", ".join(filter(None, (_scope(result), f"{finding(result)}; {_effect(result)}")))
    if result._has_few_instances:
        text = f"{by_finding(result.per_instance, 'on')}; {text}"
    elif _scope(result) or not result._beats.any():  # Otherwise it starts with a name.
        text = text[0].upper() + text[1:]
    return f"{text} ({tail})."


def is_all_tied(result: "Comparison") -> bool:
    return bool(result._costs.tie_group[-1] + 1 == len(result._costs.instances))


def finding(result: "Comparison") -> str:
    """Who is significantly ahead, as a clause."""
    names, order, beats = np.array(result._costs.algorithms, dtype=object), result._tests.order, result._beats
    if is_all_tied(result):
        return "no difference is observed"
    if not (result._adjusted <= result.alpha).any():
        overall = "the algorithms differ overall, but " * (result.pvalue <= result.alpha)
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
    first, *peers = result.best
    if not peers:
        return f"{first} is significantly better than {names[order[1]] if len(order) == 2 else 'all others'}"
    return f"{first} ranks first, but is not significantly better than {listing(peers, most=4, quote=False)}"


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
    if result._beats[i, j] or result._beats[j, i]:
        text = "{} is significantly better than {}".format(*((a, b) if result._beats[i, j] else (b, a)))
    elif result._adjusted[rows[0]] <= result.alpha:
        text = f"{a} and {b} differ, but cross"
    else:
        text = f"{a} and {b} do not differ significantly"
    how = CORRECTED.get(result._method.correction, "") if len(tests.pairs) > 1 else ""
    record = "" if result.design == matrix.ONE_INSTANCE else f"; {_record(result, i, j)}"
    return f"{text}{record} ({tests.pairwise.name}{how}: {p_value(result._adjusted[rows[0]])})."


def description(result: "Comparison") -> str:
    costs, tests, method = result._costs, result._tests, result._method
    low, high, instances = costs.sizes.min(), costs.sizes.max(), count(len(costs.instances), "instance")
    runs = count(high, "run") if low == high else f"{low:,} to {high:,} runs"
    if result.design == matrix.ONE_INSTANCE:
        design, question = f"one instance, with {runs} of each algorithm", "which is better on this instance"
    else:
        design = f"{runs} of each algorithm on each of {instances}"
        question = "which is better on these very instances"
        if result.question == "class":
            question = "which is better on the class of instances that these were drawn from"
            question += ", so each instance counts once, by its mean" if high > 1 else ""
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
    if tests.pairwise.name in ("signed-rank test", "sign test"):
        a, b = tests.pairs.T
        if zeros := (len(costs.instances) - result._wins[a, b] - result._wins[b, a]).max():
            used += f" It leaves out the instances on which a pair ties: {'up to ' * (len(a) > 1)}{zeros:,}."
    return f"Design: {design}. Question: {question}. {used}"


def _scope(result: "Comparison") -> str:
    instances = result._costs.instances
    if result.design == matrix.ONE_INSTANCE:
        return "" if instances[0] == UNNAMED else f"on {instances[0]}"
    if result.question == "class":
        return f"over the class that {'only ' * result._has_few_instances}{len(instances):,} instances stand for"
    return f"on these {len(instances):,} instances"


def _effect(result: "Comparison") -> str:
    """Of the first algorithm over the second; or between the control and its best rival."""
    tests, names = result._tests, result._costs.algorithms
    i, j = tests.pairs[0]
    if not result._is_by_rank:
        lead, margin = -tests.differences.mean[0], tests.differences.margin(result.alpha)[0]
        i, j = (i, j) if lead >= 0 else (j, i)
        bounds = f"{confidence(result.alpha)} interval {rough(abs(lead) - margin)} to {rough(abs(lead) + margin)}"
        return f"{names[i]} leads {names[j]} by {rough(abs(lead))} in the mean, {bounds}{_discord(result)}"
    if result.design != matrix.ONE_INSTANCE:
        return _record(result, i, j)
    share = result._dominance.share[i, j]
    ties = ", if a tie counts half" * bool(np.intersect1d(*(result._costs.samples[each] for each in (i, j))).size)
    return f"a run of {names[i]} beats one of {names[j]} with probability {share:.2f}{ties}"


def _discord(result: "Comparison") -> str:
    """Why the first pair's interval says otherwise than its test, if it does."""
    tests, alpha = result._tests, result.alpha
    excludes_zero = abs(tests.differences.mean[0]) > tests.differences.margin(alpha)[0]
    if excludes_zero == (result._adjusted[0] <= alpha):
        return ""
    if excludes_zero and tests.pairwise.pvalue[0] <= alpha:
        return f", which unlike the tests is not corrected for the {count(len(tests.pairs), 'pair')}"
    if result._method.family == "permutation":
        return ", which unlike the test assumes normal errors"
    return ", which has no width for lack of variance" if tests.differences.standard_error[0] == 0 else ""


def _record(result: "Comparison", i: int, j: int) -> str:
    names, won, lost = result._costs.algorithms, result._wins[i, j], result._wins[j, i]
    return f"{names[i]} beats {names[j]} on {won:,} of {len(result._costs.instances):,} instances and loses on {lost:,}"
