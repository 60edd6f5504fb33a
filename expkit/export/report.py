"""The report on some data: the findings, then the seven parts of an experiment report."""

import re
from collections import Counter
from collections.abc import Sequence
from html import escape

import pandas as pd

from expkit._core.tables import names
from expkit._core.text import count, listing
from expkit.export.chapters import Chapter, chapters_of
from expkit.export.fragments import blocks_html, view_html
from expkit.export.notes import PARTS, Notes
from expkit.export.page import page, with_contents
from expkit.readers.pipeline import Reading
from expkit.views import VIEWS, account
from expkit.views._base.blocks import Sentence
from expkit.views._base.columns import is_tuned
from expkit.views._base.settings import Given, Settings
from expkit.views._base.view import View

# Beyond this many rows or chapters, sliders take coarser steps to keep the file small.
_MANY_ROWS, _MANY_CHAPTERS = 1_000_000, 4
_MOST_IN_A_TITLE, _LONGEST_TITLE = 5, 80
_MOST_FINDINGS_OF_A_VIEW = 4
# The test and its level, with which a verdict ends.
_FINE_PRINT = re.compile(r" \((?:[^()]|\([^()]*\))*\)\.$")


def report(
    reading: Reading, views: Sequence[tuple[View, Given]], title: str | None = None, notes: Notes | None = None
) -> str:
    notes = notes or Notes()
    chapters, caveats = chapters_of(views)
    verdicts, results = [], []
    per_view = Counter(chapter.view for chapter in chapters)
    for number, chapter in enumerate(chapters, 1):
        verdicts.append(chapter.verdicts())  # Now, while the view's cache has room for what follows.
        is_large = len(reading.table) > _MANY_ROWS or per_view[chapter.view] > _MANY_CHAPTERS
        results.append(_chapter_html(chapter, number, most_steps=20 if is_large else 100))
    # The author's text stands before the kit's, but a discussion follows the verdicts that it discusses.
    parts = dict.fromkeys(PARTS, "") | notes.parts
    parts["Set-up"] += blocks_html([*account.design(reading), *account.details(reading)])
    parts["Results"] += "".join(results)
    parts["Discussion"] = _verdicts_html(chapters, verdicts) + parts["Discussion"]
    contents, body = with_contents("".join(f"<h2>{escape(name)}</h2>{html}" for name, html in parts.items() if html))
    scope = [Sentence(account.summary(reading), "note"), *account.doubts(reading), *caveats]
    findings = _findings_html(chapters, verdicts) if chapters else blocks_html([_nothing_fits(reading)])
    title = title or notes.title or _title(reading, chapters)
    options = [
        (name, "a DataFrame" if isinstance(value, pd.DataFrame) else repr(value))
        for name, value in reading.options.given().items()
    ]
    return page(
        title,
        f"<h1>{escape(title)}</h1>{notes.abstract}<h2>Findings</h2>{findings}{blocks_html(scope)}{contents}{body}",
        inputs=[
            *reading.inputs,
            *(file for each in chapters for file in each.view.inputs(each.settings)),
            *notes.inputs,
        ],
        settings=[
            ("read as", reading.kind),
            *options,
            *((each.heading, describe(each.view, each.settings)) for each in chapters),
        ],
        seed=listing(sorted({each.settings["seed"] for each in chapters if "seed" in each.settings}), quote=False),
        style=notes.style,
    )


def describe(view: View, settings: Settings) -> str:
    shown = [each for each in settings.controls.values() if each.applies(view, settings)]
    return "; ".join(f"{each.name}: {each.show(settings[each.name])}" for each in shown)


def _chapter_html(chapter: Chapter, number: int, most_steps: int) -> str:
    preface = chapter.policy.preface(chapter.settings)
    sections = view_html(
        chapter.view, chapter.settings, most_steps=most_steps, without=chapter.policy.unreported(), level=4
    )
    return (
        f'<h3 id="chapter-{number}">{escape(chapter.heading)}</h3>{blocks_html(preface) if preface else ""}{sections}'
    )


def _findings_html(chapters: Sequence[Chapter], verdicts: Sequence[list[str]]) -> str:
    items, seen = [], Counter[View]()
    for number, (chapter, own) in enumerate(zip(chapters, verdicts, strict=True), 1):
        seen[chapter.view] += bool(own)
        if own and seen[chapter.view] <= _MOST_FINDINGS_OF_A_VIEW:
            cut = fine.start() if (fine := _FINE_PRINT.search(own[0])) else len(own[0])
            text = f"{escape(own[0][:cut])}<small>{escape(own[0][cut:])}</small>"
            items.append(f'<li><a href="#chapter-{number}">{escape(chapter.heading)}</a>{text}</li>')
    further = sum(max(0, amount - _MOST_FINDINGS_OF_A_VIEW) for amount in seen.values())
    more = f" The verdicts of {count(further, 'more chapter')} are under Discussion." if further else ""
    note = f"Each finding's caveats are in its chapter.{more}" if items else "No analysis came to a verdict."
    return f'<ul class="ek-findings">{"".join(items)}</ul><p class="ek-note">{note}</p>'


def _verdicts_html(chapters: Sequence[Chapter], verdicts: Sequence[list[str]]) -> str:
    entries = "".join(
        f'<dt><a href="#chapter-{number}">{escape(chapter.heading)}</a></dt>'
        + "".join(f"<dd>{escape(text)}</dd>" for text in own)
        for number, (chapter, own) in enumerate(zip(chapters, verdicts, strict=True), 1)
        if own
    )
    lead = "The verdicts, at the settings with which the report opens. They are not corrected for one another."
    return f'<p class="ek-note">{lead}</p><dl class="ek-verdicts">{entries}</dl>' if entries else ""


def _nothing_fits(reading: Reading) -> Sentence:
    if reading.kind == "runs" and len(reading.table) == 1:
        text = "There is only one run, whose values are below. An analysis takes several: read their files together."
        return Sentence(text, "note")
    reasons = dict.fromkeys(
        view.misfit(reading) or policy.on_request for view, policy in VIEWS.items() if view.kind == reading.kind
    )
    text = f"No analysis fits these {reading.kind}, so this report shows what was read."
    return Sentence(" ".join([text, *filter(None, reasons)]), "note")


def _title(reading: Reading, chapters: Sequence[Chapter]) -> str:
    if is_tuned(reading):
        return "Results of a tuning"
    if chapters and chapters[0].policy.title:
        return chapters[0].policy.title
    algorithms = names(reading.table, "algorithm")
    named = listing(algorithms, quote=False)
    if len(algorithms) == 1 or (len(algorithms) <= _MOST_IN_A_TITLE and len(named) <= _LONGEST_TITLE):
        return f"Results of {named}"
    instances = reading.table["instance"].nunique()
    title = f"Results of {count(len(algorithms), 'algorithm')}"
    return f"{title} on {instances:,} instances" if instances > 1 else title
