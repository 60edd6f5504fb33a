"""The chapters of a report: one for each view, or for each of its instances."""

from collections.abc import Sequence
from dataclasses import dataclass

from expkit._core.errors import InputError, Question
from expkit._core.tables import UNNAMED
from expkit._core.text import listing
from expkit.views import report_policy
from expkit.views._base.blocks import Sentence
from expkit.views._base.controls import Choices
from expkit.views._base.report import ReportPolicy
from expkit.views._base.settings import Given, Settings
from expkit.views._base.view import Section, View

MOST_CHAPTERS = 24


@dataclass(frozen=True)
class Chapter:
    heading: str
    policy: ReportPolicy
    settings: Settings

    @property
    def view(self) -> View:
        return self.policy.view

    def sections(self) -> list[Section]:
        without = self.policy.unreported()
        return [each for each in self.view.sections if each.title not in without and each.applies(self.view)]

    def verdicts(self) -> list[str]:
        """The conclusions of the sections that have one, or else what the first section says."""
        sections = self.sections()
        for chosen in ([each for each in sections if each.concludes], sections[:1]):
            blocks = [block for section in chosen for block in self.view.draw(section, self.settings)]
            if texts := [each.text for each in blocks if isinstance(each, Sentence) and each.tone == "verdict"]:
                return list(dict.fromkeys(texts))
        return []


def chapters_of(views: Sequence[tuple[View, Given]]) -> tuple[list[Chapter], list[Sentence]]:
    """The chapters, and a caveat for those past the limit."""
    if not any({"value", "response"} & set(given) for _, given in views):
        for view, given in views:  # Else a view might stay out of the report for want of an answer.
            view.ask(given)
    belonging = [policy for view, given in views if (policy := report_policy(view, given)).belongs()]
    wanted = [policy for policy in belonging if not policy.gives_way(belonging)]
    chapters, caveats = [], []
    for policy in sorted(wanted, key=lambda policy: not policy.leads):
        view, key = policy.view, policy.repeats_for()
        own, left_out = _settings(policy)
        if left_out:
            text = f"The first {len(own)} are shown; left out are {listing(left_out)}."
            caveats.append(Sentence(f"{text} Ask for one with --{key}.", "caveat"))
        for settings in own:
            view.ask(settings)
            name = settings[key] if key else UNNAMED
            chapters.append(Chapter(view.title if name == UNNAMED else f"{view.title}: {name}", policy, settings))
    return chapters, caveats


def _settings(policy: ReportPolicy) -> tuple[list[Settings], list[str]]:
    """The settings of each chapter, and the chapters past the limit."""
    view, given, key = policy.view, policy.given, policy.repeats_for()
    if key is None or key in given:
        return [policy.settings()], []
    values = view.settle({}).domains[key]
    chapters: list[Settings] = []
    errors = []
    for value in values[:MOST_CHAPTERS]:
        try:
            chapters.append(report_policy(view, {**given, key: value}).settings())
        except Question:
            raise
        except InputError as error:
            # An algorithm may be missing on some instances. That is no reason to refuse the others.
            errors.append(error)
            domains = view.settle({key: value}).domains
            present = {
                name: [item for item in held if item in domains[name]]
                for name, held in given.items()
                if isinstance(view.controls()[name], Choices)
            }
            chapters.append(view.settle({**given, **present, key: value}, strict=False))
    if len(errors) == len(chapters):
        raise errors[0]
    return chapters, values[MOST_CHAPTERS:]
