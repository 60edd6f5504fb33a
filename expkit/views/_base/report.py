"""How a view enters a report, where nobody is there to choose."""

from collections.abc import Sequence
from typing import ClassVar, Generic, TypeVar

from expkit.views._base.blocks import Block
from expkit.views._base.settings import Given, Settings
from expkit.views._base.view import View

OwnView = TypeVar("OwnView", bound=View)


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
