"""The chapters of a report: one for each view, or for each of its instances."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

from expkit._core.cells import cells_of
from expkit._core.errors import InputError
from expkit._core.questions import Question
from expkit._core.tables import UNNAMED
from expkit._core.text import listing
from expkit.views._base.blocks import Sentence
from expkit.views._base.controls import Choices, Settings
from expkit.views._base.view import Section, View
from expkit.views.compare import RunsView
from expkit.views.doe.surface import SurfaceView

MOST_CHAPTERS = 24


@dataclass(frozen=True)
class Chapter:
    heading: str
    view: View
    # What was asked for, and what that came to for this chapter.
    given: Settings
    settings: Settings

    def sections(self) -> list[Section]:
        without = self.view.unreported(self.given)
        return [each for each in self.view.sections if each.title not in without and each.applies(self.view)]

    def verdicts(self) -> list[str]:
        """The conclusions of the sections that have one, or else what the first section says."""
        sections = self.sections()
        for chosen in ([each for each in sections if each.concludes], sections[:1]):
            blocks = [block for section in chosen for block in self.view.draw(section, self.settings)]
            if texts := [each.text for each in blocks if isinstance(each, Sentence) and each.tone == "verdict"]:
                return list(dict.fromkeys(texts))
        return []


def chapters_of(views: Sequence[tuple[View, Settings]]) -> tuple[list[Chapter], list[Sentence]]:
    """The chapters, and a caveat for those past the limit."""
    chapters, caveats = [], []
    shared: dict[Hashable, Any] = {}
    if not any({"value", "response"} & set(given) for _, given in views):
        for view, given in views:  # Else a view might stay out of the report for want of an answer.
            view.ask(given)
    wanted = [(view, given) for view, given in views if view.belongs_in_report(given)]
    if any(isinstance(view, SurfaceView) for view, _ in wanted):
        # A design seldom runs every setting on every instance, and is none the worse for it.
        wanted = [(view, given) for view, given in wanted if given or not _cannot_compare(view)]
    for view, given in sorted(wanted, key=lambda shown: not shown[0].leads_report):
        view.shared = shared
        own, left_out = _settings(view, given)
        if left_out:
            text = f"The first {len(own)} are shown; left out are {listing(left_out)}."
            caveats.append(Sentence(f"{text} Ask for one with --{view.chapters}.", "caveat"))
        for settings in own:
            view.ask(settings)
            name = settings.get(view.chapters or "", UNNAMED)
            chapters.append(Chapter(view.title if name == UNNAMED else f"{view.title}: {name}", view, given, settings))
    return chapters, caveats


def _cannot_compare(view: View) -> bool:
    return isinstance(view, RunsView) and not cells_of(view.table).shared.any()


def _settings(view: View, given: Settings) -> tuple[list[Settings], list[str]]:
    """The settings of each chapter, and the chapters past the limit."""
    key = view.chapters
    if key is None or key in given:
        return [view.for_report(given)], []
    values = view.settle({}).domains[key]
    chapters: list[Settings] = []
    errors = []
    for value in values[:MOST_CHAPTERS]:
        try:
            chapters.append(view.for_report({**given, key: value}))
        except Question:
            raise
        except InputError as error:
            # An algorithm may be missing on some instances. That is no reason to refuse the others.
            errors.append(error)
            domains = view.settle({key: value}).domains
            present = {
                name: [item for item in held if item in domains[name]]
                for name, held in given.items()
                if isinstance(view.control(name), Choices)
            }
            chapters.append(view.settle({**given, **present, key: value}, strict=False).settings)
    if len(errors) == len(chapters):
        raise errors[0]
    return chapters, values[MOST_CHAPTERS:]
