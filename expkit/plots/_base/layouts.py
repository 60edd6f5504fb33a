"""Traces and axes become a figure: of one panel, with a row for each name, or as a grid of panels.

Further keywords are those of plotly's layout.
"""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal

from expkit.plots._base import draw, theme
from expkit.plots._base.axes import axis, named_ticks
from expkit.plots._base.theme import Spec

# Places for the legend.
ABOVE: Spec = {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom", "bgcolor": theme.CLEAR}
BESIDE: Spec = {"x": 1.02, "y": 1, "tracegroupgap": 0, "bgcolor": theme.CLEAR}
_INSIDE: Spec = {"xanchor": "left", "yanchor": "top", "tracegroupgap": 0, "bgcolor": theme.CLEAR, "font": {"size": 11}}
_MARGIN = {"l": 70, "r": 30, "t": 40, "b": 55}


def spec(data: list[Spec], height: int, *, margin: Spec | None = None, **settings: Any) -> Spec:
    """`margin` names only the sides that differ from the usual."""
    layout = {
        "template": {},
        "height": height,
        "font": {"family": "Helvetica, Arial, sans-serif", "size": 13, "color": "#222222"},
        "paper_bgcolor": "white",
        "plot_bgcolor": "white",
        "margin": _MARGIN | (margin or {}),
        "legend": dict(ABOVE),
        "showlegend": True,
        "hovermode": "closest",
        "hoverlabel": {"namelength": -1},
        # The first would upload the figure to Plotly's cloud.
        "modebar": {"remove": ["sendChartToCloud", "lasso2d", "select2d", "autoScale2d"]},
    }
    return {"data": data, "layout": layout | settings}


def figure(data: list[Spec], xaxis: Spec, yaxis: Spec, height: int = 480, **settings: Any) -> Spec:
    return spec(data, height, xaxis=xaxis, yaxis=yaxis, **settings)


def heading(text: str) -> Spec:
    """For `title=`."""
    return {"text": text, "font": {"size": 14}, "xref": "paper", "x": 0}


def row_figure(
    data: list[Spec],
    names: Sequence[str],
    xaxis: Spec,
    *,
    xaxis2: Spec | None = None,
    longest: int = 32,
    row_lines: bool = True,
    taller: int = 0,
    **settings: Any,
) -> Spec:
    """A row for each name, cut to `longest` letters. With `xaxis2`, the rows run on through a second panel.

    The height follows from the rows, and `taller` adds pixels to it.
    """
    yaxis = axis(None, range=[len(names) - 0.5, -0.5], showgrid=row_lines, **named_ticks(names, longest))
    if xaxis2 is not None:
        xaxis = xaxis | {"domain": [0, 0.54]}
        settings["xaxis2"] = xaxis2 | {"domain": [0.62, 1], "anchor": "y"}
        yaxis |= {"showline": False, "mirror": False}
    height = max(100 + len(names) * (36 if len(names) <= 10 else 19), 180) + taller
    top = 40 if settings.get("showlegend") or "title" in settings else 20
    return figure(data, xaxis, yaxis, height, **{"showlegend": False, "margin": {"t": top}} | settings)


def stacked_rows(data: list[Spec], names: Sequence[str], xaxis: Spec) -> Spec:
    """Horizontal bars end to end, with a legend in their order."""
    legend = ABOVE | {"traceorder": "normal"}
    return row_figure(data, names, xaxis, row_lines=False, barmode="stack", showlegend=True, legend=legend)


@dataclass(frozen=True)
class Panel:
    traces: list[Spec]
    xaxis: Spec
    yaxis: Spec
    title: str | None = None
    _: KW_ONLY
    # Settings of the title's annotation, whose x and y are shares of the panel.
    title_look: Spec = field(default_factory=dict)
    # A line across at 0, which the vertical axis is made to reach.
    has_zero_line: bool = False
    # In its upper left corner, in place of the figure's.
    has_legend: bool = False


def columns_for(panels: int) -> int:
    """Up to three in a row, but four make a square."""
    return 2 if panels == 4 else min(panels, 3)


def grid(
    panels: Sequence[Panel],
    height: int,
    *,
    columns: int | None = None,
    gap: int = 70,
    between: float = 0.1,
    split: float | None = None,
    shared: Literal["x", "y"] | None = None,
    **settings: Any,
) -> Spec:
    """Panels of `height` pixels, row by row. A name enters the legend once, and a click on it acts in all panels.

    gap: the pixels between rows.
    between: the room between columns, as a share of the width.
    split: where two columns of unequal width meet.
    shared: the axis whose scale is the same in all panels, and which is labelled only on the outside.
    """
    columns = min(columns or columns_for(len(panels)), len(panels))
    total = -(-len(panels) // columns) * (height + gap) - gap
    starts = [column * (1 + between) / columns for column in range(columns + 1)]
    if split is not None and columns == 2:
        starts[1] = split + between / 2
    data: list[Spec] = []
    layout: Spec = {"annotations": [], "shapes": []}
    for place, panel in enumerate(panels):
        row, column = divmod(place, columns)
        suffix = str(place + 1) if place else ""
        x, y = f"x{suffix}", f"y{suffix}"
        left, top = starts[column], 1 - row * (height + gap) / total
        axes = {
            "x": panel.xaxis | {"domain": [left, min(1, starts[column + 1] - between)], "anchor": y},
            "y": panel.yaxis | {"domain": [max(0, top - height / total), top], "anchor": x},
        }
        if shared and place:
            axes[shared]["matches"] = shared
        if shared and (column > 0 if shared == "y" else place < len(panels) - columns):
            axes[shared] |= {"title": {"text": None}, "showticklabels": False}
        layout |= {f"xaxis{suffix}": axes["x"], f"yaxis{suffix}": axes["y"]}
        where = {"xaxis": x, "yaxis": y}
        if panel.has_legend:
            where["legend"] = f"legend{place + 2}"
            layout[where["legend"]] = _INSIDE | {"x": left + 0.005, "y": top - 0.005}
        data += [trace | where for trace in panel.traces]
        if panel.title is not None:
            look = {"xref": f"{x} domain", "yref": f"{y} domain", "xanchor": "center", "yanchor": "bottom"}
            layout["annotations"].append(draw.note(panel.title, 0.5, 1, **look) | panel.title_look)
        if panel.has_zero_line:
            ends = {"xref": f"{x} domain", "x0": 0, "x1": 1, "yref": y, "y0": 0, "y1": 0}
            layout["shapes"].append({"type": "line", "line": {"color": theme.GREY, "width": 1}, **ends})
    margin = _MARGIN
    if settings.get("showlegend", True):
        _name_once(data)
        if layout["annotations"]:  # The legend goes above the titles.
            margin = margin | {"t": 70}
            layout["legend"] = ABOVE | {"y": 1 + 28 / total}
    layout["annotations"] += settings.pop("annotations", [])
    return spec(data, total + margin["t"] + margin["b"], margin=margin, **layout | settings)


def _name_once(data: list[Spec]) -> None:
    seen = set()
    for trace in data:
        if "name" in trace and trace.get("showlegend", True):
            entry = trace.get("legend"), trace["name"], trace.setdefault("legendgroup", trace["name"])
            trace["showlegend"] = entry not in seen
            seen.add(entry)


def row_grid(
    traces: Sequence[list[Spec]], titles: Sequence[str | None], names: list[str], measure: str, row_height: int
) -> Spec:
    """A grid of panels, each with its own horizontal scale and a row for each of `names`."""
    amount, columns = len(traces), columns_for(len(traces))
    common = {"fixedrange": amount > 1, "tickfont": {"size": 13 if amount == 1 else 11}}
    ticks = named_ticks(names, 24) | {"ticks": "", "showgrid": False, "ticklabelstandoff": 4}
    panels = [
        Panel(
            own,
            axis(measure if place >= amount - columns else None, nticks=7, **common),
            axis(None, range=[len(names) - 0.5, -0.5], showticklabels=not place % columns, **ticks, **common),
            None if title is None else theme.label(title, 36),
        )
        for place, (own, title) in enumerate(zip(traces, titles, strict=True))
    ]
    return grid(panels, max(len(names) * row_height, 70), gap=62, between=0.03, showlegend=False)
