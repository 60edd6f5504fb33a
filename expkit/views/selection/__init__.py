"""The view of algorithm selection: its controls and sections."""

from dataclasses import replace
from typing import ClassVar

from expkit._core import tables
from expkit._core.columns import found_measures, runtime_columns
from expkit._core.errors import InputError
from expkit.readers.formats.aslib_description import FEATURE_COST, FOLD, OUTLINE
from expkit.readers.pipeline import Reading
from expkit.views._base.columns import Columns
from expkit.views._base.controls import ALPHA, SEED, Action, Choice, Settings
from expkit.views._base.filters import ALL, BETTER, FILTERS, VALUE
from expkit.views._base.view import Section
from expkit.views.selection import sections as draw
from expkit.views.selection.data import PairChoice, SelectionData
from expkit.views.survival import SurvivalView

# With fewer instances there is little to learn from; a report that nobody steers asks for more.
_FEWEST_OFFERED, _FEWEST_REPORTED = 30, 100
_OWN_SETTINGS = {"map_x", "map_y", "all_selectors", "play", "played"}
_shared = SurvivalView.control
_SCENARIO = ("value", "better", "cutoff", "penalty", "features", "alpha", "seed", *(each.name for each in FILTERS))


class SelectionView(SelectionData):
    """Opens any runs of several algorithms on several instances, and offers itself where those have features."""

    title = "Algorithm selection"
    question = "Which algorithm for which instance?"
    notebook = 12
    kind: ClassVar[tables.Kind] = "runs"
    controls = (
        replace(VALUE, applies=lambda view, _: len(view.measures()) > 1),
        replace(BETTER, applies=lambda view, settings: not view.is_timed(settings)),
        replace(_shared("cutoff"), applies=SelectionData.is_timed),
        replace(_shared("penalty"), default="10", applies=SelectionData.is_timed),
        # One instance is no scenario, but its flag has to keep this chapter out of a report.
        *(
            replace(each, applies=lambda view, _: False)
            if each.name == "instance"
            else replace(each, is_advanced=each.name != "algorithms")
            for each in FILTERS
        ),
        replace(
            _shared("features"),
            help="The columns that a regression of runtimes or a selector takes, separated by commas.",
            domain=SelectionData.offered_features,
            default=SelectionData.usual_features,
            resets_with=("value",),
            applies=lambda view, settings: bool(view.offered_features(settings)),
            is_advanced=True,
        ),
        replace(ALPHA, is_advanced=True),
        replace(SEED, is_advanced=True),
        PairChoice(name="a", label="First", help=_shared("a").help, domain=SelectionData.contenders),
        PairChoice(
            name="b",
            label="Second",
            help=_shared("b").help,
            domain=lambda view, settings: view.contenders(settings, but=settings["a"]),
            default=SelectionData.partner,
        ),
        Choice(
            name="map_x",
            label="Across",
            help="The feature across a map of winners, or 'component 1'.",
            domain=SelectionData.axes,
        ),
        Choice(
            name="map_y",
            label="Up",
            help="The feature up a map of winners, or 'component 2'.",
            domain=lambda view, settings: [name for name in view.axes(settings) if name != settings["map_x"]],
        ),
        Action(
            name="all_selectors",
            label="Compare all selectors",
            help="Cross-validate the slow selectors too, which can take a minute.",
            resets_with=_SCENARIO,
        ),
        Action(name="play", label="Play GambleTA", help="Learn online to share a core.", resets_with=_SCENARIO),
        Choice(
            name="played",
            label="Instance played",
            help="The instance on which GambleTA's shares are shown.",
            domain=SelectionData.played,
            applies=lambda view, settings: settings["play"],
        ),
    )
    sections = (
        Section("Algorithms", draw.algorithms, offline=("cutoff",), concludes=True),
        Section("Pair", draw.pair, ("a", "b"), ("a", "b")),
        Section(
            "Winners",
            draw.winners,
            ("map_x", "map_y"),
            prompt="A map takes features that differ between instances. Choose some under More settings.",
        ),
        Section(
            "Selectors",
            draw.selectors,
            ("all_selectors",),
            prompt="With so many runs, every method takes a while.",
            concludes=True,
        ),
        Section(
            "Online",
            draw.online,
            ("play", "played"),
            prompt="GambleTA meets the instances one by one, and learns how to share a core among the algorithms.",
            applies=lambda view: bool(runtime_columns(view.table)),
        ),
    )

    @classmethod
    def misfit(cls, reading: Reading) -> str | None:
        if reading.kind == cls.kind and reading.table[["algorithm", "instance"]].nunique().min() < 2:
            return "Algorithm selection takes two algorithms or more, on two instances or more."
        return super().misfit(reading)

    @classmethod
    def suits(cls, reading: Reading) -> bool:
        table = reading.table
        if not super().suits(reading) or OUTLINE in table:
            return super().suits(reading)
        if table["instance"].nunique() < _FEWEST_OFFERED:
            return False
        numbers = [name for name in Columns.of(table, []).numbers if name != FOLD and not name.startswith(FEATURE_COST)]
        return bool(set(numbers) - set(found_measures(table)))

    def belongs_in_report(self, given: Settings) -> bool:
        """Unasked, only with enough instances, and only if the flags that other analyses share suit it."""
        if _OWN_SETTINGS & set(given):
            return True
        if given.get("instance", ALL) != ALL or (OUTLINE not in self.table and len(self.instances) < _FEWEST_REPORTED):
            return False
        try:
            self.scenario(self.settle(given).settings)
        except InputError:
            return False
        return True
