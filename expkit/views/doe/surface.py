"""The view of a response surface: its controls and sections."""

from dataclasses import replace
from typing import ClassVar

from expkit._core import tables
from expkit._core.errors import InputError
from expkit.doe.designs.terms import ORDERS
from expkit.doe.rsm.scales import POWERS
from expkit.views._base.controls import ALPHA, SEED, Choice, Choices, Number, Scale, Settings, Slider
from expkit.views._base.filters import BETTER, NONE
from expkit.views._base.view import Section
from expkit.views.doe import surface_sections as draw
from expkit.views.doe.surface_controls import Holds, Ranges
from expkit.views.doe.surface_data import SurfaceData

_OWN_FLAGS = {"response", "ranges", "model", "selection", "terms", "at", "also", "uncontrolled"}


def _other_responses(view: SurfaceData, settings: Settings) -> list[str]:
    return [name for name in view.roles.responses if name not in (settings["response"], *settings["factors"])]


class SurfaceView(SurfaceData):
    title = "Response surface"
    question = "How should the parameters be set?"
    notebook = 8
    kind: ClassVar[tables.Kind] = "runs"
    leads_report = True
    on_request = "For a response surface, name the response with --response."
    controls = (
        Choice(
            name="response",
            label="Response",
            help="The column to which a response surface is fitted.",
            domain=lambda view, _: view.roles.responses,
            report_most=5,
        ),
        replace(BETTER, resets_with=("response",)),
        Choice(
            name="transformation",
            label="Transformation",
            help="Another scale for the values, such as log or relative error.",
            domain=lambda view, _: (*POWERS, "box-cox"),
            default=lambda view, settings: "box-cox" if view.suits_box_cox(settings["response"]) else "none",
        ),
        Choice(
            name="model",
            label="Model",
            help="The order of a response surface: auto, linear, interactions or quadratic.",
            domain=lambda view, _: ("auto", *ORDERS),
        ),
        Choice(
            name="selection",
            label="Drop terms",
            help="How the terms of a response surface are selected: backward by p-value, or stepwise by AIC.",
            domain=lambda view, _: (NONE, "backward", "stepwise"),
        ),
        Ranges(
            name="ranges",
            label="Ranges",
            help="The factors' ranges in the design, such as ants=10:50:integer,rho=0.01:1:log.",
            blank="such as rho=0.01:1:log",
            resets_with=("ranges",),
            is_advanced=True,
        ),
        Choices(
            name="factors",
            label="Factors",
            help="The columns whose effects a mixed model or a response surface takes, separated by commas.",
            domain=SurfaceData.offered,
            default=SurfaceData.found,
        ),
        Number(
            name="shift",
            label="Shift",
            help="What is added to a response before it is transformed.",
            blank="0",
            resets_with=("response",),
            is_advanced=True,
        ),
        replace(ALPHA, is_advanced=True),
        replace(SEED, is_advanced=True),
        Choices(
            name="terms",
            label="Terms",
            help="The terms of a response surface, such as a,b,a:b,a^2.",
            domain=SurfaceData.possible_terms,
            default=SurfaceData.usual_terms,
            may_be_empty=True,
            resets_with=("response", "factors", "model", "selection"),
        ),
        Choice(name="x", label="Across", help="What the horizontal axis shows.", domain=SurfaceData.axes),
        Choice(
            name="y",
            label="Up",
            help="What the vertical axis shows.",
            domain=lambda view, settings: [name for name in view.axes(settings) if name != settings["x"]],
        ),
        Holds(
            name="at",
            label="Held at",
            help="The values of the factors off the axes of contours, such as ants=30,rho=0.5.",
            domain=SurfaceData.holdable,
            resets_with=("factors", "ranges"),
        ),
        Choices(
            name="uncontrolled",
            label="Not ours to choose",
            help="The factors, such as an instance's size, that stay as they are held while the others are optimised.",
            domain=lambda view, settings: settings["factors"],
            default=lambda view, settings: [name for name in settings["factors"] if name in view.roles.features],
            may_be_empty=True,
        ),
        Choices(
            name="also",
            label="Other responses",
            help="The responses that desirability weighs against the first, separated by commas.",
            domain=_other_responses,
            default=lambda view, settings: _other_responses(view, settings)[:1],
            may_be_empty=True,
        ),
        Slider(
            name="weight",
            label="Weight of the response",
            help="In desirability, the first response's percentage of all weight.",
            domain=lambda view, _: Scale(5, 95, 5),
            default=50,
            unit="%",
            report_values=(10, 30, 70, 90),
        ),
    )
    sections = (
        Section("Contours", draw.contours, ("x", "y", "at"), offline=("at",)),
        Section("Terms", draw.model, ("terms",), offline=("response",), concludes=True),
        Section("Effects", draw.effects),
        Section("Diagnostics", draw.diagnostics, concludes=True),
        Section("Optimum", draw.optimum, ("uncontrolled",), concludes=True),
        Section(
            "Desirability",
            draw.desirability,
            ("also", "weight", "uncontrolled", "x", "y", "at"),
            offline=("weight",),
            prompt="Choose another response to weigh against the first.",
            applies=lambda view: len(set(view.roles.responses) - set(view.roles.factors)) > 1,
        ),
        Section("Tree", draw.tree),
    )

    def belongs_in_report(self, given: Settings) -> bool:
        """Unasked, only for a designed experiment, and only if the flags that other analyses share suit it."""
        if _OWN_FLAGS & set(given) or not self.roles.is_designed:
            return bool(_OWN_FLAGS & set(given))
        try:
            self.result(self.settle(given).settings)
        except InputError:
            return False
        return True
