"""How a view enters a report, where nobody is there to choose."""

from collections.abc import Sequence
from typing import Any, ClassVar, Generic, TypeVar

from expkit.views._base.blocks import Block, Sentence
from expkit.views._base.columns import is_beside_runtimes
from expkit.views._base.filters import FilteredView
from expkit.views._base.settings import Given, Settings
from expkit.views._base.view import View

OwnView = TypeVar("OwnView", bound=View)
OwnFilteredView = TypeVar("OwnFilteredView", bound=FilteredView)
# Of more numeric features than this, a report picks none unasked.
_MANY_FEATURES = 12


class ReportPolicy(Generic[OwnView]):
    """By default a view that suits the data is one chapter, at the settings that were `given`."""

    # Puts the chapter before the others.
    leads: ClassVar[bool] = False
    # For a report that would be empty: how to ask for a view that it has only on request.
    on_request: ClassVar[str] = ""
    # The title of a report that opens with this chapter. By default it names the algorithms.
    title: ClassVar[str] = ""
    # Whether the chapter takes the algorithms for the points of a design.
    is_of_a_design: ClassVar[bool] = False

    def __init__(self, view: OwnView, given: Given) -> None:
        self.view = view
        self.given = given

    def belongs(self) -> bool:
        return True

    def gives_way(self, others: Sequence["ReportPolicy"]) -> bool:
        """Whether the other views that belong in the report make this one needless."""
        return False

    def repeats_for(self) -> str | None:
        """The control for each of whose values there is a chapter, unless one was given."""
        return None

    def settings(self) -> Settings:
        return self.view.settle(self.given)

    def preface(self, settings: Settings) -> list[Block]:
        """What the chapter says of the choices that were made for the reader."""
        return []

    def unreported(self) -> tuple[str, ...]:
        """The titles of the sections that say nothing until somebody chooses their settings."""
        return ()


class FilteredReport(ReportPolicy[OwnFilteredView]):
    """For a view of one measure, which may be sliced by the instances' features."""

    def measure(self) -> str | None:
        """The measure of the chapter. None for censored runtimes, which have a chapter of their own."""
        view, value = self.view, self.given.get("value")
        if "value" in self.given or not view.runtime_columns:
            return None if value in view.runtime_columns else value or view.measures()[0]
        others = [name for name in view.column_roles.measures if name not in view.runtime_columns]
        return next((name for name in others if is_beside_runtimes(view.table, name)), None)

    def with_measure(self) -> dict[str, Any]:
        return {**self.given, "value": self.measure() or self.given.get("value")}

    def unreported(self) -> tuple[str, ...]:
        """The first few of a hundred features are no better a choice than any others."""
        picking = [each for each in self.view.sections if {"by", "regression"} & set(each.controls)]
        titles = tuple(each.title for each in picking if not set(each.controls) & set(self.given))
        return titles if titles and len(self.view.columns.numbers) > _MANY_FEATURES else ()

    def preface(self, settings: Settings) -> list[Block]:
        advice = {"Slices": "For slices by one, add --by.", "Features": "For a regression on some, add --features."}
        if not (titles := self.unreported()):
            return []
        text = f"{len(self.view.columns.numbers):,} numeric features vary between the instances."
        return [Sentence(" ".join([text, *(advice[title] for title in titles if title in advice)]), "note")]
