"""The settings of comparisons."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from expkit._stats.transforms import TRANSFORMATIONS
from expkit.compare.hypothesis import dispatch
from expkit.compare.preparation import FAILURES, MISSING
from expkit.plots.compare.pairs import NUMBERS
from expkit.views._base.controls import Choice, Number, Option
from expkit.views._base.filters import FilterSettings
from expkit.views._base.shared import ALPHA, BETTER, BY, CONTROL, NONE, SEED, TARGET, TRANSFORMATION, VALUE, A, B


def _families(view: Any, settings: "CompareSettings") -> Sequence[str]:
    return dispatch.FAMILIES[:-1] if view.has_several(settings) else dispatch.FAMILIES


def _corrections(view: Any, settings: "CompareSettings") -> list[str]:
    own = {"parametric": "tukey", "rank": "nemenyi" if view.has_several(settings) else None}.get(settings.family)
    return [name for name in dispatch.CORRECTIONS if name not in ("tukey", "nemenyi") or name == own]


def _pair_tests(view: Any, settings: "CompareSettings") -> list[str]:
    if settings.family != "rank" or settings.correction == "nemenyi":
        return [NONE]
    if not view.has_several(settings):
        return ["auto", "wilcoxon", "conover"]
    return ["conover"] if settings.question == "instances" and view.has_replicates else list(dispatch.PAIR_TESTS)


class CompareSettings(FilterSettings, first=("value", "better", "transformation")):
    value = VALUE
    better = BETTER
    transformation = replace(TRANSFORMATION, domain=TRANSFORMATIONS)
    family = Choice(
        label="Tests",
        help="The family of tests: rank, parametric, permutation or, on one instance, ks.",
        domain=_families,
    )
    correction = Choice(
        label="Correction",
        help="How p-values allow for the number of pairs.",
        domain=_corrections,
    )
    alpha = ALPHA
    control = CONTROL
    question = Choice(
        label="Verdict on the",
        help="Whether the verdict is about the class of the instances, or these very instances.",
        domain=lambda view, settings: ["class"] if settings.correction == "nemenyi" else dispatch.QUESTIONS,
        applies=lambda view, settings: view.has_several(settings) and view.has_replicates,
        is_advanced=True,
    )
    pair_test = Choice(
        label="Test of pairs",
        help="In the rank family: auto suits each pair's data; or wilcoxon, conover or sign.",
        domain=_pair_tests,
        applies=lambda view, settings: settings.pair_test != NONE,
        is_advanced=True,
    )
    missing = Option(
        label="Missing results",
        help="Drop what was not run, so that each pair meets where both ran; or rank it worst.",
        domain=MISSING[:2],
        is_advanced=True,
    )
    failures = Option(
        label="Failed runs",
        help="Rank failed runs and censored times worst, or take their values as recorded.",
        domain=FAILURES,
        is_advanced=True,
    )
    seed = replace(SEED, is_advanced=True)
    numbers = Option(label="Numbers", help="What the matrix of pairs says.", domain=NUMBERS)
    a = replace(
        A, domain=lambda view, settings: settings.algorithms, default=lambda view, settings: view.ranked(settings)[0]
    )
    b = replace(
        B,
        domain=lambda view, settings: [name for name in settings.algorithms if name != settings.a],
        default=lambda view, settings: next((name for name in view.ranked(settings) if name != settings.a), None),
    )
    relevant = Number(
        label="Smallest lead that matters",
        help="In the units of the measure.",
        blank="not given",
        resets_with=("value", "transformation"),
    )
    by = BY
    size = Choice(
        label="Size",
        help="The column against which to fit how the measure grows.",
        domain=lambda view, _: [NONE, *view.sizes],
    )
    target = TARGET


class IndicatorSettings(CompareSettings):
    target = replace(TARGET, blank="none")


class BudgetSettings(CompareSettings, first=("value", "budget", "target")):
    budget = Number(
        label="Budget",
        help="The time at which traces are compared.",
        blank="the common one",
        applies=lambda view, settings: settings.value == "best",
        resets_with=("value",),
    )
    target = replace(TARGET, blank="median final value", applies=lambda view, settings: settings.value == "time")
