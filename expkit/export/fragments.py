"""A view as HTML whose controls work without a kernel, because every position is drawn beforehand."""

from collections.abc import Iterator, Sequence
from html import escape
from itertools import islice
from typing import Any

from expkit._core.questions import Question
from expkit.export.serialization import Packer, block_html
from expkit.views._base.blocks import Block, Sentence
from expkit.views._base.controls import Action, Choice, Number, Settings, Slider
from expkit.views._base.view import Section, State, View, Watched

# A section with more combinations than this fixes its last controls, and says so.
MOST_VARIANTS = 250


def blocks_html(blocks: Sequence[Block]) -> str:
    packer = Packer()
    return _group(packer, [_panel(blocks)], [{"controls": [], "variants": [[[], packer.blocks(blocks)]], "start": 0}])


def view_html(
    view: View, settings: Settings, *, most_steps: int = 100, without: Sequence[str] = (), level: int = 3
) -> str:
    """The sections of a view under headings of `level`, but for the titles in `without`.

    A slider has at most `most_steps` steps.
    """
    state = view.settle(settings)
    view.ask(state.settings)
    packer = Packer()
    parts, panels = [], []
    errors: list[Sentence] = []
    for section in view.sections:
        watched = Watched(state.settings)
        blocks = view.draw(section, watched) if section.title not in without and section.applies(view) else []
        # What keeps several sections from being drawn is said once.
        if not blocks or (isinstance(blocks[0], Sentence) and blocks[0] in errors):
            continue
        errors += [block for block in blocks if isinstance(block, Sentence) and block.tone == "error"]
        offline = [name for name in section.offline if name in section.controls or _can_move(view, state, name)]
        for amount in range(len(offline), -1, -1):
            live = offline[:amount]
            states = list(islice(_combinations(view, state, live, most_steps), MOST_VARIANTS + 1))
            if len(states) <= MOST_VARIANTS:
                break
        controls = [view.control(name) for name in live]
        labels = [[control.show(each.settings[control.name]) for control in controls] for each in states]
        start = [[each.settings[name] for name in live] for each in states].index(
            [state.settings[name] for name in live]
        )
        variants = [
            [shown, packer.blocks(blocks if i == start else _variant(view, section, each.settings))]
            for i, (shown, each) in enumerate(zip(labels, states, strict=True))
        ]
        inputs = [{"name": each.name, "label": each.label, "isSlider": isinstance(each, Slider)} for each in controls]
        panels.append({"controls": inputs, "variants": variants, "start": start})
        fixed = _fixed(view, [*section.controls, *_moving_elsewhere(view, state, watched)], state, live)
        parts.append(f"<h{level}>{escape(section.title)}</h{level}>{_panel(blocks)}{fixed}")
    return _group(packer, parts, panels)


def _variant(view: View, section: Section, settings: Settings) -> list[Block]:
    """A further measure may raise a question that the report's own does not. It stands in place of the verdict."""
    try:
        view.ask(settings)
        return view.draw(section, settings)
    except Question as question:
        return [Sentence(str(question), "caveat")]


def _combinations(view: View, state: State, names: Sequence[str], most_steps: int) -> Iterator[State]:
    if not names:
        yield state
        return
    name, later = names[0], names[1:]
    for value in view.control(name).steps(state.settings[name], state.domains[name], most_steps):
        changed = state
        if value != state.settings[name]:
            kept = {key: held for key, held in state.settings.items() if name not in view.control(key).resets_with}
            changed = view.settle(kept | {name: value}, strict=False)
        yield from _combinations(view, changed, later, most_steps)


def _moving_elsewhere(view: View, state: State, watched: Watched) -> list[str]:
    """The settings that a section read, and that the reader can change in another."""
    movable = {name for section in view.sections for name in section.offline}
    return [name for name in watched.read if name in movable and _can_move(view, state, name)]


def _can_move(view: View, state: State, name: str) -> bool:
    return len(view.control(name).steps(state.settings[name], state.domains[name], 2)) > 1


def _fixed(view: View, names: Sequence[str], state: State, live: Sequence[str]) -> str:
    controls = [view.control(name) for name in dict.fromkeys(names) if name not in live]
    controls = [each for each in controls if not isinstance(each, Action) and each.applies(view, state.settings)]
    controls = [each for each in controls if not isinstance(each, Number) or state.settings[each.name] is not None]
    shown = "; ".join(f"{each.label.lower()}: {each.show(state.settings[each.name])}" for each in controls)
    notes = [f"Fixed here: {shown}."] * bool(shown)
    for each in map(view.control, live):
        if (
            isinstance(each, Choice)
            and each.report_most
            and (total := len(state.domains[each.name])) > each.report_most
        ):
            notes.append(f"{each.label} lists the first {each.report_most} of {total:,}.")
    return f'<p class="ek-note">{escape(" ".join(notes))}</p>' if notes else ""


def _panel(blocks: Sequence[Block]) -> str:
    """The text stands in the page itself, so that it can be read and searched without scripts."""
    return f'<div class="ek-panel">{"".join(map(block_html, blocks))}</div>'


def _group(packer: Packer, parts: Sequence[str], panels: list[dict[str, Any]]) -> str:
    data = f'<script type="application/x-expkit">{packer.compressed(panels)}</script>'
    return f'<div class="ek ek-group">{"".join(parts)}{data}</div>'
