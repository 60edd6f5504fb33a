"""What the figures with a line or a row for each algorithm share."""

from collections.abc import Iterator, Sequence

import numpy as np

from expkit import tables
from expkit.errors import InputError
from expkit.plots import theme
from expkit.plots.theme import Spec
from expkit.text import number

# A shape for each colour, for print in black and white.
_SHAPES = ("circle", "square", "diamond", "triangle-up", "triangle-down", "cross", "x", "star")
SYMBOLS = dict(zip(theme.PALETTE, _SHAPES, strict=True)) | {theme.FAINT: "circle"}
BESIDE = {"x": 1.02, "y": 1, "tracegroupgap": 0, "bgcolor": theme.CLEAR}


def chosen(names: Sequence[str], algorithms: Sequence[str]) -> list[str]:
    wanted = dict.fromkeys(tables.as_list(algorithms))
    if not wanted:
        raise InputError("algorithms= is empty. Name at least one, or leave it out.")
    return [tables.choose("algorithm", name, names) for name in wanted]


def colours(roster: Sequence[str], names: Sequence[str], algorithms: Sequence[str] | None = None) -> dict[str, str]:
    """For those asked for, or else the first, as far as there are colours."""
    return theme.colours(
        roster or names, (names if algorithms is None else chosen(names, algorithms))[: len(theme.PALETTE)]
    )


def drawn(
    roster: Sequence[str], names: Sequence[str], algorithms: Sequence[str] | None
) -> Iterator[tuple[str, str, Spec]]:
    """Each algorithm with its colour and its place in the legend. The grey ones come first, to lie behind."""
    own = colours(roster, names, algorithms)
    grey = [name for name in names if name not in own]
    for name in grey:
        others = theme.label(name) if len(grey) == 1 else f"{len(grey)} others"
        yield (
            name,
            theme.FAINT,
            {"name": others, "legendgroup": "grey", "showlegend": name == grey[0], "legendrank": 999},
        )
    for place, name in enumerate(name for name in names if name in own):
        yield name, own[name], {"name": theme.label(name, 32), "legendgroup": str(place), "legendrank": place}


def bars(centres: np.ndarray, low: np.ndarray, high: np.ndarray, colour: str) -> Spec:
    """An interval that is unbounded or missing gets no bar."""
    above, below = (np.where(np.isfinite(high - low), length, np.nan) for length in (high - centres, centres - low))
    return {"type": "data", "array": above, "arrayminus": below, "color": colour, "thickness": 1.4, "width": 3}


def named_ticks(names: Sequence[str], most: int) -> Spec:
    return {"tickvals": list(range(len(names))), "ticktext": [theme.label(name, most) for name in names]}


def rows(names: Sequence[str], xaxis: Spec) -> Spec:
    """A layout with a row for each algorithm."""
    yaxis = theme.axis(None, range=[len(names) - 0.5, -0.5], **named_ticks(names, 32))
    height = 100 + len(names) * (36 if len(names) <= 10 else 19)
    margin = {"l": 70, "r": 30, "t": 20, "b": 55}
    return theme.layout(max(height, 180), xaxis=xaxis, yaxis=yaxis, showlegend=False, margin=margin)


def log_scale(low: float, high: float, room: float = 0) -> Spec:
    """Ticks with whole labels: plotly's own show a bare 2 for 200."""
    first, last = float(np.log10(low)), float(np.log10(high))
    pad = room * (last - first or 1)
    scale: Spec = {"type": "log", "range": [first - pad, last + pad]}
    if last - first >= 3.5:
        return scale | {"dtick": int((last - first) // 8) + 1}
    if last - first < 1:
        return scale
    ticks = [step * 10.0**power for power in range(int(np.floor(first)), int(last) + 2) for step in (1, 2, 5)]
    return scale | {"tickvals": ticks, "ticktext": [number(tick) for tick in ticks]}


def thinned(amount: int, most: int) -> np.ndarray:
    """Evenly spaced positions, the first and the last among them."""
    return np.linspace(0, amount - 1, min(amount, most)).round().astype(int)
