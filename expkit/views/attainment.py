"""The view of attainment surfaces, differences, goals and slices."""

from typing import Any

import numpy as np

from expkit import tables
from expkit.attainment import EAF, eaf
from expkit.attainment.runs import level_of
from expkit.errors import InputError
from expkit.plots import theme
from expkit.plots.differences import STYLES, attainment_difference
from expkit.plots.surfaces import attainment_slice, attainment_surfaces
from expkit.readers.options import Options
from expkit.readers.reading import Reading, read
from expkit.readers.sources import Input
from expkit.text import listing
from expkit.views.base import Section, View
from expkit.views.blocks import Block, Sentence, call, caveats, figure, table
from expkit.views.controls import Choice, Choices, Path, Point, Scale, Settings, Slider, Span, Toggle

_PERCENT = Scale(0, 100, 1)
_PLANE = ("instance", "x", "y")


class AttainmentView(View):
    title = "Attainment surfaces"
    kind = "fronts"
    chapters = "instance"

    @classmethod
    def misfit(cls, reading: Reading) -> str | None:
        objectives = tables.measures(reading.table)
        if reading.kind == cls.kind and len(objectives) < 2:
            return f"Attainment surfaces take two objectives, but the data has only {listing(objectives)}."
        return super().misfit(reading)

    def result(self, settings: Settings) -> EAF:
        options = self._eaf_options(settings)
        return self.cached(("eaf", repr(options)), lambda: eaf(self.table, **options))

    def prelude(self, settings: Settings) -> list[str]:
        lines = ["eaf = " + call("ek.attainment.eaf", "fronts", **self._eaf_options(settings))]
        if settings["reference"]:
            lines.append(f"reference = ek.read_fronts({settings['reference']!r})")
            if columns := self._reference_columns(settings):
                lines.append(f"reference = reference[{columns!r}].to_numpy()")
        return lines

    def inputs(self, settings: Settings) -> tuple[Input, ...]:
        return self._reference(settings).inputs if settings["reference"] else ()

    def colours(self, settings: Settings) -> dict[str, str]:
        return theme.colours(self.result(settings)._roster, settings["algorithms"])

    def _eaf_options(self, settings: Settings) -> dict[str, Any]:
        instance = {} if self._instances(settings) == [tables.UNNAMED] else {"instance": settings["instance"]}
        return instance | {"objectives": [settings["x"], settings["y"]]}

    def _reference(self, settings: Settings) -> Reading:
        path = settings["reference"]
        return self.cached(("reference", path), lambda: read([path], "fronts", Options()))

    def _reference_columns(self, settings: Settings) -> list[str]:
        """The reference file's columns for the two axes, by position; none if it has the objectives' names."""
        own, theirs = self._objectives(settings), tables.measures(self._reference(settings).table)
        if {settings["x"], settings["y"]} <= set(theirs):
            return []
        if len(own) != len(theirs):
            raise InputError(
                f"The reference set has the columns {listing(theirs)}, but the objectives are {listing(own)}."
            )
        return [theirs[own.index(settings[axis])] for axis in "xy"]

    def _plane(self, settings: Settings) -> dict[str, Any]:
        """The options that every figure of the plane shares."""
        reference = None
        if settings["reference"]:
            axes = [settings["x"], settings["y"]]
            points = self._reference(settings).table[self._reference_columns(settings) or axes]
            reference = points.set_axis(axes, axis=1)
        return {"reference": reference} | {name: settings[name] for name in ("goal", "log_x", "log_y")}

    # What can be chosen.

    def _instances(self, settings: Settings) -> list[str]:
        return self.cached("instances", lambda: tables.names(self.table, "instance"))

    def _objectives(self, settings: Settings) -> list[str]:
        return self.cached("objectives", lambda: tables.measures(self.table))

    def _algorithms(self, settings: Settings) -> list[str]:
        return list(self.result(settings).algorithms)

    def _comparable(self, settings: Settings) -> list[str]:
        return settings["algorithms"] if len(settings["algorithms"]) > 1 else self._algorithms(settings)

    def _slice_scale(self, settings: Settings) -> Scale:
        result = self.result(settings)
        values = result._space.flip(result._extent)[:, result.objectives.index(settings["slice"])]
        return Scale.covering(values.min(), values.max()) if len(values) else Scale(0, 1, 1, False)

    def _middle_slice(self, settings: Settings) -> float:
        """Near the median point, where most runs have something to show."""
        result, scale = self.result(settings), self._slice_scale(settings)
        axis = result.objectives.index(settings["slice"])

        def median() -> float:
            values = np.concatenate([runs.points[:, axis] for runs in result._runs.values()])
            return float(np.median(values) * result._space.signs[axis]) if len(values) else 0.0

        return scale.nearest(self.cached(("median", axis, *(settings[name] for name in _PLANE)), median))

    # What is shown.

    def _surfaces(self, settings: Settings) -> list[Block]:
        result, level, (low, high) = self.result(settings), settings["level"], settings["band"]
        chosen = settings["algorithms"]
        sizes = sorted({result.n_runs[name] for name in chosen})
        needed = listing((f"{level_of(level, size)} of {size}" for size in sizes), most=4, quote=False)
        text = f"Each line bounds the goals that at least {needed} runs attain ({result._space.context})."
        plot = figure(
            attainment_surfaces,
            result,
            "eaf",
            percentiles=level,
            algorithms=None if chosen == list(result.algorithms[: len(theme.PALETTE)]) else chosen,
            band=(low, high) if low < high else None,
            raw_runs=settings["raw_runs"],
            **self._plane(settings),
        )
        doubts = self.cached(("caveats", result, *chosen), lambda: result._caveats(chosen))
        notes = [Sentence(doubt, "caveat") for doubt in doubts]
        if ignored := [name for name in self._objectives(settings) if name not in result.objectives]:
            notes.append(Sentence(f"This is a projection that ignores {listing(ignored, quote=False)}.", "caveat"))
        return [Sentence(text), plot, *notes]

    def _difference(self, settings: Settings) -> list[Block]:
        result, a, b = self.result(settings), settings["a"], settings["b"]
        if b is None:
            return []
        difference = self.cached(("difference", result, a, b), lambda: result.difference(a, b))
        return [
            Sentence(difference.summary, code=f"difference = eaf.difference({a!r}, {b!r})"),
            figure(
                attainment_difference,
                difference,
                "difference",
                style=settings["style"],
                **self._plane(settings),
            ),
            table(difference, "largest_differences"),
            *caveats(difference),
        ]

    def _slice(self, settings: Settings) -> list[Block]:
        objective, value, chosen = settings["slice"], settings["slice_at"], settings["algorithms"]
        cut = self.result(settings).slice(objective, value, algorithms=chosen)
        log = settings["log_y" if objective == settings["x"] else "log_x"]
        return [
            Sentence(
                cut.summary,
                code="cut = " + call("eaf.slice", repr(objective), repr(value), algorithms=chosen),
            ),
            figure(attainment_slice, cut, "cut", log_x=log),
            table(cut, "slice"),
            *caveats(cut),
        ]

    def _goal(self, settings: Settings) -> list[Block]:
        goal, chosen = settings["goal"], settings["algorithms"]
        if goal is None:
            return []
        attained = self.result(settings).at(goal, algorithms=chosen)
        code = "goal = " + call("eaf.at", repr(goal), algorithms=chosen)
        return [Sentence(attained.summary, code=code), table(attained, "goal")]

    controls = (
        Choice(name="instance", label="Instance", help="The instance to show.", domain=_instances),
        Choice(
            name="x",
            label="Horizontal axis",
            help="The objective on the horizontal axis.",
            domain=_objectives,
        ),
        Choice(
            name="y",
            label="Vertical axis",
            help="The objective on the vertical axis.",
            domain=lambda view, settings: [name for name in view._objectives(settings) if name != settings["x"]],
        ),
        Toggle(name="log_x", label="Log x", help="A logarithmic horizontal axis.", resets_with=("x",)),
        Toggle(name="log_y", label="Log y", help="A logarithmic vertical axis.", resets_with=("y",)),
        Path(
            name="reference",
            label="Reference set",
            help="A file of points to mark.",
            resets_with=("instance",),
        ),
        Choices(
            name="algorithms",
            label="Algorithms",
            help="The algorithms in colour, separated by commas; the others are grey.",
            domain=_algorithms,
            default=lambda view, settings: view._algorithms(settings)[: len(theme.PALETTE)],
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
            default=(0, 100),
            unit="%",
        ),
        Toggle(name="raw_runs", label="Raw runs", help="Draw each run's own front."),
        Choice(name="a", label="Algorithm", help="The first algorithm of the difference.", domain=_comparable),
        Choice(
            name="b",
            label="Rival",
            help="The second algorithm of the difference.",
            domain=lambda view, settings: [name for name in view._comparable(settings) if name != settings["a"]],
        ),
        Choice(
            name="style",
            label="Style",
            help="The difference as one map, as two panels, or both functions in full.",
            domain=lambda view, settings: STYLES,
        ),
        Choice(
            name="slice",
            label="Fixed objective",
            help="The objective that the slice holds to a value.",
            domain=lambda view, settings: [settings["x"], settings["y"]],
        ),
        Slider(
            name="slice_at",
            label="Limit",
            help="The value at which to slice.",
            domain=_slice_scale,
            default=_middle_slice,
            resets_with=(*_PLANE, "slice"),
            report_steps=30,
        ),
        Point(
            name="goal",
            label="Goal",
            help="A goal to look up, such as 12.5,300.",
            domain=lambda view, settings: view.result(settings).objectives,
            resets_with=_PLANE,
        ),
    )

    sections = (
        Section("Surfaces", _surfaces, ("level", "band", "raw_runs"), offline=("level",)),
        Section(
            "Difference",
            _difference,
            ("a", "b", "style"),
            offline=("a", "b", "style"),
            prompt="A difference takes two algorithms, and this instance has one.",
        ),
        Section("Slice", _slice, ("slice", "slice_at"), offline=("slice", "slice_at")),
        Section(
            "Goal",
            _goal,
            ("goal",),
            is_pinned=True,
            prompt="Click a goal in the plane of objectives, or type one, to see which runs attain it.",
        ),
    )
