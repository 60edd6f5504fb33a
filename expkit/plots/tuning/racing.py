"""A race among configurations: its course, and the standings after one block."""

import textwrap
from collections.abc import Sequence

import numpy as np

from expkit._core.arguments import whole
from expkit._core.errors import InputError
from expkit._core.text import p_value, rough
from expkit.plots._base import draw, theme
from expkit.plots._base.axes import axis, named_ticks
from expkit.plots._base.layouts import figure
from expkit.plots._base.registry import plot
from expkit.plots._base.theme import Spec
from expkit.tuning.racing.elimination_tests import Stage
from expkit.tuning.racing.frace import Race

BLUE, RED, GREEN, _, AMBER = theme.PALETTE[:5]
_MOST_NAMED = 45
_MOST_TICKS = 24
_FATES = {
    "in": ("still in", BLUE, "triangle-right"),
    "test": ("dropped by the test", RED, "x"),
    "slow": ("dropped without a test", theme.PALETTE[3], "square"),
    "missing": ("its next run was never made", AMBER, "diamond"),
}
_TESTS = {"friedman": "Friedman", "wilcoxon": "Wilcoxon"}


@plot
def race_course(race: Race, *, step: int | None = None) -> Spec:
    """A lane for each candidate, along the blocks that it ran on, up to `step`. Its end tells why it left."""
    shown = enumerate(race.stages[: _step(race, step)], 1)
    ends = {
        race.candidates[each]: (at, stage.fate(place)) for at, stage in shown for place, each in enumerate(stage.alive)
    }
    names = [name for name in race.to_frame().index if name in ends]
    is_named = len(names) <= _MOST_NAMED
    x = np.array([ends[name][0] for name in names], float)
    y = np.arange(len(names), dtype=float)
    fates = np.array([ends[name][1] for name in names])
    reasons = dict(race.eliminations[["candidate", "reason"]].to_numpy().tolist())
    height = len(names) * (26 if len(names) <= 12 else 15 if len(names) <= 24 else 12) if is_named else 520
    width = float(np.clip(0.45 * height / len(names), 0.6, 7))
    data = []
    for fate, (words, colour, symbol) in _FATES.items():
        if not (own := np.flatnonzero(fates == fate)).size:
            continue
        faded = theme.translucent(colour if fate == "in" else theme.GREY, 0.55)
        path = draw.segments(0.5, x[own]), draw.segments(y[own], y[own])
        data.append(draw.line(*path, faded, width, hoverinfo="skip", legendgroup=fate))
        texts = [_hover(names[each], "It is still in." if fate == "in" else reasons[names[each]]) for each in own]
        key: Spec = {"name": words, "legendgroup": fate, "hovertext": texts, "hoverinfo": "text"}
        data.append(draw.markers(x[own], y[own], colour, 9 if is_named else 6, symbol=symbol, **key))
    notes = []
    for at in np.unique(x[fates == "test"]) if is_named or len(np.unique(x)) <= 12 else ():
        own = y[(x == at) & (fates == "test")]
        words = (f"{len(own)} leave: " if len(own) > 1 else "") + _evidence(race.stages[int(at) - 1])
        if is_named or len(own) * height / len(names) >= 10:
            notes.append(draw.note(words, at, own.mean(), xanchor="left", xshift=8, font={"size": 11}))
    rows = named_ticks(names, 28) if is_named else {"showticklabels": False}
    rows |= {"showgrid": False, "ticks": "", "ticklabelstandoff": 4, "tickfont": {"size": 11}}
    title = None if is_named else f"{len(names):,} candidates, by how long they lasted"
    yaxis = axis(title, range=[len(names) - 0.3 + len(names) / 80, -0.7 - len(names) / 80], **rows)
    return figure(data, _block_axis(race.stages), yaxis, max(height, 110) + 130, annotations=notes)


def _block_axis(stages: Sequence[Stage]) -> Spec:
    # Room for the last note, and the same at every step.
    end = max([1.02 * len(stages) + 0.3, *(1.27 * at for at, s in enumerate(stages, 1) if s.verdict.worse.any())])
    span = {"range": [0.5, end], "showgrid": True}
    if len(stages) <= _MOST_TICKS:
        blocks = [f"{at} ({theme.label(s.block, 16)})" for at, s in enumerate(stages, 1)]
        span |= {"tickvals": list(range(1, len(stages) + 1)), "ticktext": blocks}
        span["tickangle"] = 0 if max(map(len, blocks)) * len(blocks) <= 100 else -40
    else:
        span["tickvals"] = list(range(0, len(stages) + 1, 5 * (len(stages) // 80 + 1)))
    return axis("block (instance)" if len(stages) <= _MOST_TICKS else "block", tickfont={"size": 11}, **span)


@plot
def race_standings(race: Race, *, step: int | None = None) -> Spec:
    """The rank sums or means of those that ran on block `step`, and the line past which the test drops them."""
    step = _step(race, step)
    stage = race.stages[step - 1]
    by_rank = race.rule.by_rank
    verdict = stage.verdict
    order = stage.verdict.order
    scores = verdict.scores[order] * (1 if by_rank else race.sign)
    names = np.array([theme.label(race.candidates[each], 20) for each in stage.alive[order]])
    fates = np.array([stage.fate(place) for place in order])
    x = np.arange(len(order), dtype=float)
    limit = verdict.scores.min() + verdict.critical_difference
    if np.isfinite(limit):
        fates = np.where((fates == "in") & (scores > limit), "elite", fates)
    data = []
    for fate, (words, colour, symbol) in (_FATES | {"elite": ("protected elite", GREEN, "star")}).items():
        if (own := fates == fate).any():
            size = 9 if len(x) < 60 else 5
            symbol = "circle" if fate == "in" else symbol
            hover = {"hovertext": names[own].tolist(), "hoverinfo": "text+y"}
            data.append(draw.markers(x[own], scores[own], colour, size, symbol=symbol, name=words, **hover))
    span = np.array([-0.6 - len(x) / 100, len(x) - 0.4 + len(x) / 100])
    if np.isfinite(limit):
        words = f"best + critical difference ({rough(verdict.critical_difference)})"
        data.append(draw.guide(span, np.full(2, limit), 1.4, name=words))
    ticks = {"tickvals": x, "ticktext": names.tolist()} if len(x) <= _MOST_NAMED else {"showticklabels": False}
    xaxis = axis("candidates, the best first", range=span.tolist(), showgrid=False, ticks="", **ticks)
    yaxis = axis(f"{'rank sum' if by_rank else 'mean'} after block {step}")
    return figure(data, xaxis | {"tickfont": {"size": 11}}, yaxis, 320)


def _step(race: Race, step: int | None) -> int:
    if step is not None and whole("step", step) > len(race.stages):
        raise InputError(f"step= is {step}, but the race has {len(race.stages)}.")
    return step or len(race.stages)


def _evidence(stage: Stage) -> str:
    verdict = stage.verdict
    if verdict.test == "dominance":
        return "never better"
    return f"{_TESTS[verdict.test]}, {p_value(verdict.pvalue)}" if verdict.test in _TESTS else "t-test"


def _hover(name: str, reason: str) -> str:
    return "<br>".join([f"<b>{theme.label(name)}</b>", *(theme.label(line, 80) for line in textwrap.wrap(reason, 60))])
