"""What is said of a race: its outcome, and why each loser left."""

import math
from collections.abc import Sequence

from expkit._core.text import count, listing, number, p_value, rough
from expkit.tuning.racing.elimination_tests import Stage

_T_TESTS = {"t": "paired t-test", "t-holm": "paired t-test, Holm", "t-bonferroni": "paired t-test, Bonferroni"}


def race_summary(survivors: Sequence[str], candidates: int, stages: Sequence[Stage]) -> str:
    best, *rivals = survivors
    spent = f"{count(len(stages), 'block')} and {count(stages[-1].runs, 'run')}"
    field = count(candidates, "candidate")
    if not rivals:
        return f"{best!r} wins among {field}, after {spent}."
    return (
        f"{best!r} leads among {field} after {spent}, but the race has not separated it from {listing(rivals, most=4)}."
    )


def evidence_caveat(blocks: int, first_test: int) -> str:
    if blocks < first_test:
        return f"No test was made, since the first needs {first_test} blocks. The order may be luck."
    return "The tests are repeated on growing data, so their p-values are no evidence for a paper."


def elimination_reason(stage: Stage, place: int, blocks: int, names: Sequence[str], sign: int) -> str:
    """Why the candidate at this `place` among the living left, after so many `blocks`."""
    if dismissal := stage.dismissed.get(stage.alive[place]):
        return dismissal.reason
    verdict = stage.verdict
    span = count(blocks, "block")
    best = repr(names[stage.alive[verdict.best]])
    own, lead = verdict.scores[[place, verdict.best]]
    if verdict.pvalues is not None:
        digits = next((d for d in range(3, 15) if rough(own, d) != rough(lead, d)), 3)
        means = f"{rough(sign * own, digits)}, against {rough(sign * lead, digits)} for {best}"
        if not (pvalue := verdict.pvalues[place]):
            return f"Its mean over {span} is {means}, and it is better on none of them."
        return f"Its mean over {span} is {means} ({_T_TESTS[verdict.test]}, {p_value(pvalue)})."
    if verdict.test == "dominance":
        if math.isclose(own, lead):
            return f"It ties with {best} on all {span}, and comes later in the list."
        return f"It is better than {best} on none of {span}, and worse on {number(own - lead)}."
    if verdict.test == "wilcoxon":
        return f"It is worse than {best} over {span} (Wilcoxon signed-rank test, {p_value(verdict.pvalue)})."
    return (
        f"Its rank sum over {span}, {number(own)}, trails the {number(lead)} of {best} by more than the critical "
        f"difference, {rough(verdict.critical_difference)} (Friedman test, {p_value(verdict.pvalue)})."
    )


def few_left(alive: int) -> str:
    return "one candidate is left" if alive == 1 else f"only {alive:,} candidates are left"


def unsolved_caveats(runs: int) -> list[str]:
    return [f"Unsolved runs ({runs:,}) count as the longest cutoff on their instance."] if runs else []


def failure_caveats(runs: int) -> list[str]:
    return [f"Failed runs ({runs:,}) count as worse than any other on their block."] if runs else []
