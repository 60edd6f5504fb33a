"""One look for every figure.

A figure is first built as a spec: plotly's own dict form, with NumPy arrays. Specs skip plotly's
validation, which would cost more than a slider step may take.
"""

from collections import Counter
from collections.abc import Sequence
from html import escape
from itertools import count
from typing import Any

from expkit._core.text import natural_order
from expkit.attainment import EAF

Spec = dict[str, Any]

# Okabe and Ito's colours without black and yellow, which vanish on one of the two themes; then two of Tol's.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#999933", "#AA4499")
GREY = "#808080"
FAINT = "rgba(128,128,128,0.4)"
# For what is no algorithm: an observed statistic, a known front.
ACCENT = "#9467BD"
CLEAR = "rgba(0,0,0,0)"


def colours(roster: Sequence[str], chosen: Sequence[str]) -> dict[str, str]:
    """A colour for each chosen algorithm, by its place among all names, so that it is the same everywhere.

    Past the palette's size, a chosen algorithm whose colour is taken gets the next free one.
    """
    found: dict[str, str] = {}
    wanted = set(chosen)
    for place, name in enumerate(sorted(roster, key=natural_order)):
        if name in wanted:
            turn = [PALETTE[(place + step) % len(PALETTE)] for step in range(len(PALETTE))]
            found[name] = next((colour for colour in turn if colour not in found.values()), turn[0])
    return found


def in_colour(eaf: EAF, algorithms: Sequence[str] | None) -> list[str]:
    """The algorithms asked for; by default as many as there are colours."""
    return eaf._some(eaf.algorithms[: len(PALETTE)] if algorithms is None else algorithms)


def translucent(colour: str, opacity: float) -> str:
    red, green, blue = bytes.fromhex(colour[1:])
    return f"rgba({red},{green},{blue},{opacity})"


def label(text: str, most: int = 60) -> str:
    """Users' text, which plotly must not take for markup, a formula or a template."""
    return escape(_shortened(text, most, most // 2), quote=False).replace("$", "&#36;").replace("%{", "&#37;{")


def labels(names: Sequence[str], most: int) -> dict[str, str]:
    """A label for each name. Those that would look alike are cut elsewhere, or failing that less."""
    short = {name: _shortened(name, most, most // 2) for name in names}
    for text, times in Counter(short.values()).items():
        if times > 1:
            alike = [name for name in short if short[name] == text]
            others = set(short.values()) - {text}
            cuts = ((n, kept) for n in count(most) for kept in (n - 1, n * 3 // 4, n // 4, 0))
            for size, head in cuts:
                cut = {name: _shortened(name, size, head) for name in alike}
                if len(set(cut.values()) - others) == len(alike) or size > max(map(len, alike)):
                    break
            short |= cut
    return {name: label(text, len(text)) for name, text in short.items()}


def _shortened(text: str, most: int, head: int) -> str:
    return text if len(text) <= most else f"{text[:head]}…{text[len(text) - (most - head - 1) :]}"
