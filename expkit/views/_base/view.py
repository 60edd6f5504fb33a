"""A view is the one place that says what an analysis shows: its controls, and its sections of blocks."""

from abc import ABC, abstractmethod
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, TypeVar

from expkit._core.errors import InputError
from expkit._core.questions import Question
from expkit._core.result import Result
from expkit._core.tables import Kind
from expkit._core.text import listing
from expkit.readers.pipeline import Reading
from expkit.readers.sources import Input
from expkit.views._base.blocks import Block, Sentence
from expkit.views._base.controls import Control, Settings

_MOST_CACHED = 128
Cached = TypeVar("Cached")


@dataclass(frozen=True)
class Section:
    title: str
    draw: Callable[[Any, Settings], list[Block]]
    # The controls shown with this section. Those of no section stand above all.
    controls: tuple[str, ...] = ()
    # Those that work in a report, where every combination is drawn beforehand.
    offline: tuple[str, ...] = ()
    # Shown below whichever tab is open, not in a tab of its own.
    is_pinned: bool = False
    # Stands in the explorer while there is nothing to draw. A report leaves the section out.
    prompt: str = ""
    applies: Callable[[Any], bool] = lambda view: True
    # False for a section that only gives a report a slider which the explorer has above all tabs.
    is_live: bool = True
    # Its verdict answers the view's question. A report's findings have the first such, and its discussion all.
    concludes: bool = False


@dataclass(frozen=True)
class State:
    """A value for every control, and what each could be."""

    settings: dict[str, Any]
    domains: dict[str, Any]


class Watched(Mapping[str, Any]):
    """Settings that note which of them a section reads."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.read: dict[str, Any] = {}

    def __getitem__(self, name: str) -> Any:
        return self.read.setdefault(name, self._settings[name])

    def __iter__(self) -> Iterator[str]:
        return iter(self._settings)

    def __len__(self) -> int:
        return len(self._settings)


class View(ABC):
    title: ClassVar[str]
    # What the view answers, and the number of the notebook that teaches it.
    question: ClassVar[str]
    notebook: ClassVar[int]
    kind: ClassVar[Kind]
    controls: ClassVar[tuple[Control, ...]]
    sections: ClassVar[tuple[Section, ...]]
    # A report repeats the view for each value of this control, unless it was given one.
    chapters: ClassVar[str | None] = None
    # Puts the view before the others in a report.
    leads_report: ClassVar[bool] = False
    # For a report that would be empty: how to ask for a view that it has only on request.
    on_request: ClassVar[str] = ""

    def __init__(self, reading: Reading) -> None:
        if reason := self.misfit(reading):
            raise InputError(reason)
        self.table = reading.table
        # What the views in one report compute once for all of them.
        self.shared: dict[Hashable, Any] = {}
        self._cache: OrderedDict[Hashable, Any] = OrderedDict()

    @classmethod
    def misfit(cls, reading: Reading) -> str | None:
        """Why this view cannot show the data, or None if it can."""
        return None if reading.kind == cls.kind else f"{cls.title} take {cls.kind}, not {reading.kind}."

    @classmethod
    def suits(cls, reading: Reading) -> bool:
        """Whether the view is offered to someone who has not asked for it."""
        return cls.misfit(reading) is None

    @abstractmethod
    def result(self, settings: Settings) -> Result:
        """The result behind the sections."""

    @abstractmethod
    def prelude(self, settings: Settings) -> list[str]:
        """The code that the blocks' code builds on. The table is in a variable named after its kind."""

    @cached_property
    def most_replicates(self) -> int:
        return int(self.table.groupby(["algorithm", "instance"], observed=True)["run"].nunique().max())

    @property
    def has_replicates(self) -> bool:
        return self.most_replicates > 1

    def inputs(self, settings: Settings) -> tuple[Input, ...]:
        """The files that settings name, for a report's record."""
        return ()

    def colours(self, settings: Settings) -> dict[str, str]:
        """The colours of the chosen algorithms."""
        return {}

    def settle(self, given: Settings, *, strict: bool = True) -> State:
        """Fill in defaults. A value that does not fit the data is refused, or if not `strict` reset."""
        known = [control.name for control in self.controls]
        if unknown := [name for name in given if name not in known]:
            raise InputError(f"There is no setting {listing(unknown)}. The settings are {listing(known, most=40)}.")
        state = State({}, {})
        for control in self.controls:
            domain = state.domains[control.name] = control.domain(self, state.settings)
            if given.get(control.name) is not None:
                try:
                    state.settings[control.name] = control.accept(given[control.name], domain)
                    continue
                except InputError:
                    if strict:
                        raise
            default = control.default(self, state.settings) if callable(control.default) else control.default
            state.settings[control.name] = control.initial(domain) if default is None else default
        return state

    def ask(self, given: Settings) -> None:
        """Raise the Question that these settings leave open, if any. It is asked of the whole table."""
        return

    def belongs_in_report(self, given: Settings) -> bool:
        return True

    def for_report(self, given: Settings) -> Settings:
        """The settings of a chapter, for which nobody is there to choose."""
        return self.settle(given).settings

    def preface(self, given: Settings, settings: Settings) -> list[Block]:
        """What a chapter says of the choices that `for_report` made."""
        return []

    def unreported(self, given: Settings) -> tuple[str, ...]:
        """The titles of the sections that say nothing until somebody chooses their settings."""
        return ()

    def draw(self, section: Section, settings: Settings) -> list[Block]:
        """Settings that do not suit one section leave the others standing. A Question leaves none."""
        try:
            return section.draw(self, settings)
        except Question:
            raise
        except InputError as error:
            return [Sentence(str(error), "error")]

    def cached(self, key: Hashable, compute: Callable[[], Cached]) -> Cached:
        if key not in self._cache:
            self._cache[key] = compute()
            if len(self._cache) > _MOST_CACHED:
                self._cache.popitem(last=False)
        self._cache.move_to_end(key)
        return self._cache[key]

    @classmethod
    def control(cls, name: str) -> Control:
        return next(control for control in cls.controls if control.name == name)
