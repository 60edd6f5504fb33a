"""The view of a mixed model: its controls and sections."""

from dataclasses import replace
from typing import ClassVar

from expkit._core import tables
from expkit.mixed.fitting import TRANSFORMATIONS
from expkit.mixed.inference import METHODS
from expkit.views._base.controls import ALPHA, Choice, Choices, Number, Settings, Text, Whole
from expkit.views._base.filters import BETTER, FILTERS, NONE, VALUE
from expkit.views._base.view import Section
from expkit.views.mixed import sections as draw
from expkit.views.mixed.data import AUTO, ModelView

_ORDERS = ("1", "2", "3", "4")


def _is_written_for_us(view: ModelView, settings: Settings) -> bool:
    return settings["formula"] is None


class MixedView(ModelView):
    title = "Mixed model"
    question = "Which factors matter, beyond these instances?"
    notebook = 5
    kind: ClassVar[tables.Kind] = "runs"
    controls = (
        replace(VALUE, label="Response", applies=_is_written_for_us),
        Choice(
            name="transformation",
            label="Transformation",
            help="Another scale for the values, such as log or relative error.",
            domain=lambda view, _: TRANSFORMATIONS,
        ),
        Choice(
            name="order",
            label="Interactions up to",
            help="In a mixed model, how many factors at a time may interact.",
            domain=lambda view, _: _ORDERS,
            default="2",
            applies=_is_written_for_us,
        ),
        ALPHA,
        Choices(
            name="factors",
            label="Factors",
            help="The columns whose effects a mixed model tests, separated by commas.",
            domain=ModelView.offered,
            default=ModelView.found,
            may_be_empty=True,
            resets_with=("value",),
            applies=lambda view, settings: _is_written_for_us(view, settings) and bool(view.offered(settings)),
        ),
        Choices(
            name="classes",
            label="Names repeat across",
            help="In a mixed model, the classes that each have instances of their own under the same names.",
            domain=ModelView.repeating,
            default=ModelView.classes,
            may_be_empty=True,
            resets_with=("value", "factors"),
            applies=lambda view, settings: _is_written_for_us(view, settings) and bool(view.repeating(settings)),
            is_advanced=True,
        ),
        Text(
            name="formula",
            label="Formula",
            help="A mixed model in lme4's notation, in place of the factors.",
            blank="or type your own, such as  gap ~ k + (1 | instance / k)",
        ),
        *(
            replace(
                each,
                is_advanced=each.name == "algorithms",
                applies=(lambda *_: False) if each.name == "instance" else each.applies,
            )
            for each in FILTERS
        ),
        Choice(
            name="random_order",
            label="Interactions with the instance up to",
            help="How many algorithm factors at a time may interact with the instance. With auto, each tested term.",
            domain=lambda view, _: (AUTO, "0", *_ORDERS[:3]),
            default=AUTO,
            applies=_is_written_for_us,
            is_advanced=True,
        ),
        replace(BETTER, is_advanced=True),
        Choice(
            name="df",
            label="Degrees of freedom",
            help="In a mixed model: satterthwaite or kenward-roger.",
            domain=lambda view, _: METHODS,
            is_advanced=True,
        ),
        Choice(name="factor", label="Factor", help="The factor whose means are compared.", domain=ModelView.factors),
        Choice(
            name="within",
            label="Within each",
            help="A second factor, such as a class, within whose levels the means are compared.",
            domain=lambda view, settings: [
                NONE,
                *(name for name in view.factors(settings) if name != settings["factor"]),
            ],
        ),
        Whole(name="next_runs", label="Runs for each level", help="The budget of the next experiment.", default=100),
        Number(
            name="difference",
            label="Difference that matters",
            help="What the next experiment is to detect, in the units of the response.",
            blank="half an sd",
            resets_with=("value", "transformation"),
        ),
    )
    sections = (
        Section("Effects", draw.effects, offline=("value", "df", "alpha"), concludes=True),
        Section(
            "Means",
            draw.means,
            ("factor", "within"),
            offline=("factor", "within"),
            prompt="The model has no factor whose means could be compared.",
            concludes=True,
        ),
        Section("Variances", draw.variances),
        Section("Instances", draw.instances, ("factor",)),
        Section("Instances as fixed", draw.as_fixed, prompt="This takes a factor and a random term."),
        Section("Diagnostics", draw.diagnostics),
        Section("Planning", draw.planning, ("factor", "next_runs", "difference"), offline=("factor",)),
    )
