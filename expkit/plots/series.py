"""What the figures with a line or a row for each algorithm share."""

from collections.abc import Iterator, Sequence

import numpy as np

from expkit._core import tables
from expkit._core.errors import InputError
from expkit._core.text import number
from expkit.plots import theme
from expkit.plots.theme import Spec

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
    own, labels = colours(roster, names, algorithms), theme.labels(names, 32)
    grey = [name for name in names if name not in own]
    for name in grey:
        others = theme.label(name) if len(grey) == 1 else f"{len(grey)} others"
        yield (
            name,
            theme.FAINT,
            {"name": others, "legendgroup": "grey", "showlegend": name == grey[0], "legendrank": 999},
        )
    for place, name in enumerate(name for name in names if name in own):
        yield name, own[name], {"name": labels[name], "legendgroup": str(place), "legendrank": place}


def bars(centres: np.ndarray, low: np.ndarray, high: np.ndarray, colour: str) -> Spec:
    """An interval that is unbounded or missing gets no bar."""
    above, below = (np.where(np.isfinite(high - low), length, np.nan) for length in (high - centres, centres - low))
    return {"type": "data", "array": above, "arrayminus": below, "color": colour, "thickness": 1.4, "width": 3}


def named_ticks(names: Sequence[str], most: int) -> Spec:
    labels = theme.labels(names, most)
    return {"tickvals": list(range(len(names))), "ticktext": [labels[name] for name in names]}


def rows(names: Sequence[str], xaxis: Spec) -> Spec:
    """A layout with a row for each algorithm."""
    yaxis = theme.axis(None, range=[len(names) - 0.5, -0.5], **named_ticks(names, 32))
    height = 100 + len(names) * (36 if len(names) <= 10 else 19)
    margin = {"l": 70, "r": 30, "t": 20, "b": 55}
    return theme.layout(max(height, 180), xaxis=xaxis, yaxis=yaxis, showlegend=False, margin=margin)


def panels(
    traces: Sequence[list[Spec]], titles: Sequence[str | None], names: list[str], measure: str, row_height: int
) -> Spec:
    """A grid of panels, each with its own horizontal scale and a row for each of `names`."""
    amount, gap = len(traces), 62
    columns, panel = min(amount, 2 if amount == 4 else 3), max(len(names) * row_height, 70)
    height = -(-amount // columns) * (panel + gap) - gap
    data, headings, axes = [], [], {}
    for place, (own, title) in enumerate(zip(traces, titles, strict=True)):
        (row, column), suffix = divmod(place, columns), str(place + 1) if place else ""
        data += [trace | {"xaxis": f"x{suffix}", "yaxis": f"y{suffix}"} for trace in own]
        across = [column * 1.03 / columns, min(1, (column + 1) * 1.03 / columns - 0.03)]
        top, below = 1 - row * (panel + gap) / height, measure if place >= amount - columns else None
        common = {"fixedrange": amount > 1, "tickfont": {"size": 13 if amount == 1 else 11}}
        ticks = named_ticks(names, 24) | {"showticklabels": not column, "ticks": "", "showgrid": False}
        ticks["ticklabelstandoff"] = 4
        axes[f"xaxis{suffix}"] = theme.axis(below, domain=across, anchor=f"y{suffix}", nticks=7, **common)
        upright = {"domain": [max(0, top - panel / height), top], "anchor": f"x{suffix}"}
        axes[f"yaxis{suffix}"] = theme.axis(None, range=[len(names) - 0.5, -0.5], **upright, **ticks, **common)
        if title is not None:
            heading = {"text": theme.label(title, 36), "showarrow": False, "xanchor": "center", "yanchor": "bottom"}
            headings.append({"xref": "paper", "yref": "paper", "x": sum(across) / 2, "y": top, **heading})
    return {"data": data, "layout": theme.layout(height + 95, annotations=headings, showlegend=False, **axes)}


def log_scale(low: float, high: float, room: float = 0) -> Spec:
    """Ticks with whole labels: plotly's own show a bare 2 for 200."""
    first, last = float(np.log10(low)), float(np.log10(high))
    pad = room * (last - first or 1)
    scale: Spec = {"type": "log", "range": [first - pad, last + pad]}
    if last - first >= 3.5:
        return scale | {"dtick": int((last - first) // 8) + 1}
    if last - first + 2 * pad < 1:  # Within a decade, plotly's own ticks are whole.
        return scale
    ticks = [step * 10.0**power for power in range(int(np.floor(first)), int(last) + 2) for step in (1, 2, 5)]
    return scale | {"tickvals": ticks, "ticktext": [number(tick) for tick in ticks]}


def thinned(amount: int, most: int) -> np.ndarray:
    """Evenly spaced positions, the first and the last among them."""
    return np.linspace(0, amount - 1, min(amount, most)).round().astype(int)
