"""The views of fronts and of traces: their controls and sections."""

from dataclasses import replace
from typing import ClassVar

from expkit._core import tables
from expkit.plots import theme
from expkit.plots.attainment.difference import STYLES
from expkit.plots.attainment.moments import QUANTITIES
from expkit.plots.attainment.surfaces import default_band
from expkit.readers.formats import coco
from expkit.readers.pipeline import Reading
from expkit.traces.conversions import traces_to_fronts
from expkit.views._base.blocks import Block, Sentence
from expkit.views._base.controls import (
    ALGORITHMS_HELP,
    ALPHA,
    SEED,
    Action,
    Choice,
    Choices,
    Control,
    Path,
    Point,
    Scale,
    Settings,
    Slider,
    Span,
    Toggle,
)
from expkit.views._base.view import Section
from expkit.views.attainment import sections as draw
from expkit.views.attainment import suite
from expkit.views.attainment.data import PLANE, FrontsView

_PERCENT = Scale(0, 100, 1)
# In a report of traces: the instances that get a chapter each, a test each, and a place in a list.
_MOST_CHAPTERS, _MOST_TESTED, _MOST_IN_A_LIST = 4, 24, 150


def _has_third(view: FrontsView, settings: Settings | None = None) -> bool:
    return len(view.objectives) > 2


def _band(view: FrontsView, settings: Settings) -> tuple[int, int]:
    return (25, 75) if view.kind == "traces" else default_band(view.whole(settings), settings["algorithms"])


class AttainmentView(FrontsView):
    title = "Attainment surfaces"
    question = "Which algorithm attains which trade-offs?"
    notebook = 1
    kind: ClassVar[tables.Kind] = "fronts"

    controls: ClassVar[tuple[Control, ...]] = (
        Choice(
            name="instance",
            label="Instance",
            help="The instance to show.",
            domain=lambda view, _: view.instances,
            default=lambda view, _: view.contested[0],
            applies=lambda view, _: len(view.instances) > 1,
        ),
        Choice(
            name="x",
            label="Horizontal axis",
            help="The objective on the horizontal axis.",
            domain=lambda view, _: view.objectives,
        ),
        Choice(
            name="y",
            label="Vertical axis",
            help="The objective on the vertical axis.",
            domain=lambda view, settings: view.objectives_but(settings["x"]),
        ),
        Toggle(name="log_x", label="Log x", help="A logarithmic horizontal axis.", resets_with=("x",)),
        Toggle(name="log_y", label="Log y", help="A logarithmic vertical axis.", resets_with=("y",)),
        Path(name="reference", label="Reference set", help="A file of points to mark.", resets_with=("instance",)),
        Choice(
            name="z",
            label="Sliced objective",
            help="With three or more objectives, the one that is held to a limit.",
            domain=lambda view, settings: view.objectives_but(settings["x"], settings["y"]),
            applies=_has_third,
        ),
        Slider(
            name="z_at",
            label="Its limit",
            help="The value at which the third objective is sliced.",
            domain=lambda view, settings: view.scale(settings, settings["z"]),
            default=lambda view, settings: view.middle(settings, settings["z"]),
            resets_with=("instance", "z"),
            report_steps=20,
            applies=_has_third,
        ),
        Choices(
            name="algorithms",
            label="Algorithms",
            help=ALGORITHMS_HELP,
            domain=FrontsView.algorithms,
            default=lambda view, settings: view.algorithms(settings)[: len(theme.PALETTE)],
        ),
        Slider(
            name="level",
            label="Level",
            help="The percentage of runs that attain the surface; 0 is the best and 100 the worst.",
            domain=lambda view, settings: _PERCENT,
            default=50,
            unit="%",
        ),
        Span(
            name="band",
            label="Band",
            help="Two levels to shade between, such as 25,75.",
            domain=lambda view, settings: _PERCENT,
            default=_band,
            unit="%",
        ),
        Toggle(name="raw_runs", label="Raw runs", help="Draw each run's own front."),
        Choice(name="a", label="Algorithm", help="The first algorithm of the pair.", domain=FrontsView.comparable),
        Choice(
            name="b",
            label="Rival",
            help="The second algorithm of the pair.",
            domain=lambda view, settings: [name for name in view.comparable(settings) if name != settings["a"]],
        ),
        ALPHA,
        Choice(
            name="style",
            label="Style",
            help="The difference as one map, as two panels, or both functions in full.",
            domain=lambda view, settings: STYLES,
        ),
        SEED,
        Action(
            name="all_pairs",
            label="Test all pairs",
            help="Test every pair of the chosen algorithms on all objectives, with Holm's correction.",
            default=FrontsView.are_pairs_quick,
            resets_with=("instance", "algorithms", "seed"),
        ),
        Action(
            name="multistage",
            label="Test orders 1 and 2",
            help="Test the pair on all objectives, on single goals and then on pairs of goals.",
            resets_with=("instance", "a", "b", "seed"),
        ),
        Choice(name="map", label="Map", help="What the second-order map shows.", domain=lambda view, _: QUANTITIES),
        Choice(
            name="slice",
            label="Fixed objective",
            help="The objective that the slice holds to a value: for traces, time for a budget or best for a target.",
            domain=lambda view, settings: [settings["x"], settings["y"]],
        ),
        Slider(
            name="slice_at",
            label="Limit",
            help="The value at which to slice.",
            domain=lambda view, settings: view.scale(settings, settings["slice"]),
            default=lambda view, settings: view.middle(settings, settings["slice"]),
            resets_with=(*PLANE, "slice"),
            report_steps=30,
        ),
        Point(
            name="goal",
            label="Goal",
            help="A goal to look up, such as 12.5,300.",
            domain=lambda view, settings: (settings["x"], settings["y"]),
            resets_with=PLANE,
        ),
    )

    sections: ClassVar[tuple[Section, ...]] = (
        Section("Surfaces", draw.surfaces, ("level", "band", "raw_runs"), offline=("level",)),
        Section("Through the third objective", draw.surfaces, offline=("z_at",), applies=_has_third, is_live=False),
        Section("All objectives", draw.all_objectives, ("level",), applies=_has_third),
        Section(
            "Difference",
            draw.difference,
            ("a", "b", "style", "alpha"),
            offline=("a", "b", "alpha", "style"),
            prompt="A difference takes two algorithms, and this instance has one.",
            concludes=True,
        ),
        Section(
            "More tests",
            draw.more_tests,
            ("all_pairs", "a", "b", "multistage", "alpha", "seed"),
            offline=("alpha",),
            prompt="With two or more algorithms, press a button. These tests use all objectives and can take a while.",
            concludes=True,
        ),
        Section("Second order", draw.second_order, ("a", "map"), offline=("a", "map")),
        Section("Slice", draw.slice_, ("slice", "slice_at"), offline=("slice", "slice_at")),
        Section(
            "Goal",
            draw.goal,
            ("goal",),
            is_pinned=True,
            prompt="Click a goal in the plane of objectives, or type one, to see which runs attain it.",
        ),
    )

    def unreported(self, given: Settings) -> tuple[str, ...]:
        """Single runs have no levels and vary with nothing, and a slice of the only one is a single step."""
        if self.has_replicates:
            return ()
        is_alone = self.table["algorithm"].nunique() == 1 and not {"slice", "slice_at"} & set(given)
        return ("Second order", *["Slice"] * is_alone, *["Surfaces"] * _has_third(self))


def _log_toggle(axis: str) -> Control:
    return replace(
        AttainmentView.control(f"log_{axis}"),
        default=lambda view, settings: view.spans_decades(settings, settings[axis]),
        resets_with=("instance", axis),
    )


def _overview(view: "AnytimeView", settings: Settings) -> list[Block]:
    return view.cached("overview", lambda: suite.by_instance(view.traces, are_distances=view.are_distances))


def _targets_reached(view: "AnytimeView", settings: Settings) -> list[Block]:
    dimensions = sorted(view.traces["dimension"].dropna().unique().tolist())
    return view.cached(
        "reached",
        lambda: [block for dimension in dimensions for block in suite.targets_reached(view.traces, dimension)],
    )


class AnytimeView(AttainmentView):
    """A trace is a front in time and quality, so the same sections serve, under the names of this field."""

    title = "Anytime attainment"
    question = "Which algorithm is ahead at which time?"
    notebook = 2
    kind = "traces"
    controls = tuple(
        _log_toggle(control.name[-1])
        if control.name in ("log_x", "log_y")
        else replace(control, report_most=_MOST_IN_A_LIST)
        if isinstance(control, Choice) and control.name == "instance"
        else control
        for control in AttainmentView.controls
    )
    sections = (
        *(
            replace(each, title={"Surfaces": "Convergence", "Slice": "Budget or target"}.get(each.title, each.title))
            for each in AttainmentView.sections
        ),
        Section("Targets reached", _targets_reached, applies=lambda view: view.are_distances),
        Section("All instances", _overview, applies=lambda view: view.are_distances or view.is_suite),
    )

    def __init__(self, reading: Reading) -> None:
        super().__init__(reading)
        self.traces, self.table = reading.table, traces_to_fronts(reading.table)
        self.objectives = tables.measures(self.table)
        is_coco = any(file.format == coco.FORMAT for file in reading.files)
        self.are_distances = is_coco and "dimension" in self.traces and self.traces["dimension"].notna().all()
        self.is_suite = len(self.instances) > (1 if self.are_distances else _MOST_CHAPTERS)
        if self.is_suite:
            # A report of a whole suite has one chapter, whose figures have a list of the instances.
            listed = ("Convergence", "Difference")[: 1 + (len(self.instances) <= _MOST_TESTED)]
            sections = [
                replace(each, offline=("instance",)) if each.title in listed else each for each in self.sections
            ]
            vars(self).update(chapters=None, sections=tuple(sections))

    def prelude(self, settings: Settings) -> list[str]:
        return ["fronts = ek.traces_to_fronts(traces)", *super().prelude(settings)]

    def preface(self, given: Settings, settings: Settings) -> list[Block]:
        if not self.is_suite:
            return []
        text = f"Figures without a list of instances are of {settings['instance']}. Ask for another with --instance."
        return [Sentence(text, "note")]

    def spans_decades(self, settings: Settings, objective: str) -> bool:
        """Whether a linear axis would press most of the points against its edge."""
        low, middle, high = self._quantiles(settings, objective)
        counts_evaluations = objective == "time" and low == 1
        return low > 0 and high >= 100 * low and (high >= 10 * middle or counts_evaluations)
