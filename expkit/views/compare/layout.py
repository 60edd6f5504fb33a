"""The controls and sections that all comparisons share."""

from dataclasses import replace

from expkit._stats.transforms import TRANSFORMATIONS
from expkit.compare.hypothesis import dispatch
from expkit.compare.preparation import FAILURES, MISSING
from expkit.plots.compare.pairs import NUMBERS
from expkit.views._base.controls import ALPHA, SEED, Choice, Control, Number, Settings
from expkit.views._base.filters import BETTER, CONTROL, FILTERS, MOST_SLICERS, NONE
from expkit.views._base.view import Section
from expkit.views.compare import sections as draw
from expkit.views.compare.data import ComparisonView


def _pair_tests(view: ComparisonView, settings: Settings) -> list[str]:
    if settings["family"] != "rank" or settings["correction"] == "nemenyi":
        return [NONE]
    if not view.has_several(settings):
        return ["auto", "wilcoxon", "conover"]
    return ["conover"] if settings["question"] == "instances" and view.has_replicates else list(dispatch.PAIR_TESTS)


def _sizes(view: ComparisonView) -> list[str]:
    return [name for name, values in view.columns.numbers.items() if len(values) >= 3 and values[0] > 0]


TARGET = Number(
    name="target",
    label="Target",
    help="The value that a successful run reaches.",
    blank="best known",
    resets_with=("value",),
)
CONTROLS: tuple[Control, ...] = (
    BETTER,
    Choice(
        name="transformation",
        label="Transformation",
        help="Puts the values of different instances on one scale.",
        domain=lambda view, _: TRANSFORMATIONS,
    ),
    *FILTERS,
    Choice(
        name="family",
        label="Tests",
        help="The family of tests: rank, parametric, permutation or, on one instance, ks.",
        domain=lambda view, settings: dispatch.FAMILIES[: -1 if view.has_several(settings) else None],
    ),
    Choice(
        name="correction",
        label="Correction",
        help="How p-values allow for the number of pairs.",
        domain=ComparisonView.corrections,
    ),
    ALPHA,
    CONTROL,
    Choice(
        name="question",
        label="Verdict on the",
        help="Whether the verdict is about the class of the instances, or these very instances.",
        domain=lambda view, settings: ["class"] if settings["correction"] == "nemenyi" else dispatch.QUESTIONS,
        applies=lambda view, settings: view.has_several(settings) and view.has_replicates,
        is_advanced=True,
    ),
    Choice(
        name="pair_test",
        label="Test of pairs",
        help="In the rank family: auto suits each pair's data; or wilcoxon, conover or sign.",
        domain=_pair_tests,
        applies=lambda view, settings: settings["pair_test"] != NONE,
        is_advanced=True,
    ),
    Choice(
        name="missing",
        label="Missing results",
        help="Drop what was not run, so that each pair meets where both ran; or rank it worst.",
        domain=lambda view, _: MISSING[:2],
        is_advanced=True,
    ),
    Choice(
        name="failures",
        label="Failed runs",
        help="Rank failed runs and censored times worst, or take their values as recorded.",
        domain=lambda view, _: FAILURES,
        is_advanced=True,
    ),
    replace(SEED, is_advanced=True),
    Choice(name="numbers", label="Numbers", help="What the matrix of pairs says.", domain=lambda view, _: NUMBERS),
    Choice(
        name="a",
        label="Algorithm",
        help="The first algorithm of the pair.",
        domain=lambda view, settings: settings["algorithms"],
        default=lambda view, settings: view.ranked(settings)[0],
    ),
    Choice(
        name="b",
        label="Rival",
        help="The second algorithm of the pair.",
        domain=lambda view, settings: [name for name in settings["algorithms"] if name != settings["a"]],
        default=lambda view, settings: next((name for name in view.ranked(settings) if name != settings["a"]), None),
    ),
    Number(
        name="relevant",
        label="Smallest lead that matters",
        help="In the units of the measure.",
        blank="not given",
        resets_with=("value", "transformation"),
    ),
    Choice(
        name="by",
        label="Slice by",
        help="The column whose slices get a verdict each.",
        domain=ComparisonView.slicers,
        report_most=MOST_SLICERS,
    ),
    Choice(
        name="size",
        label="Size",
        help="The column against which to fit how the measure grows.",
        domain=lambda view, _: [NONE, *_sizes(view)],
    ),
)


def sections(*of_performance: str) -> tuple[Section, ...]:
    return (
        Section("Ranking", draw.ranking, offline=("value", "alpha"), concludes=True),
        Section(
            "Pairs",
            draw.pairs,
            ("numbers",),
            offline=("value", "numbers", "alpha"),
            applies=lambda view: len(view.algorithms) > 2,
        ),
        Section("One pair", draw.one_pair, ("a", "b", "relevant"), offline=("a", "b")),
        Section(
            "Slices",
            draw.slices,
            ("by",),
            offline=("value", "by"),
            applies=lambda view: bool(view.slicers({})),
            concludes=True,
        ),
        Section("Distributions", draw.distributions),
        Section("Table", draw.paper_table, offline=("value",)),
        Section("Performance", draw.measures, of_performance),
        Section(
            "Scaling",
            draw.growth,
            ("size",),
            prompt="Choose the column with the instances' size, and a measure of effort above.",
            concludes=True,
            applies=lambda view: bool(_sizes(view)),
        ),
        Section("Checks", draw.checks),
    )
