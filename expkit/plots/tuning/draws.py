"""Where a tuner drew its configurations, iteration by iteration."""

import numpy as np

from expkit._core.text import percent
from expkit.plots import theme
from expkit.plots._base import draw
from expkit.plots._base.axes import axis, named_ticks, value_axis
from expkit.plots._base.draw import thinned
from expkit.plots._base.layouts import Panel, columns_for, grid
from expkit.plots.registry import plot
from expkit.plots.theme import Spec
from expkit.plots.tuning.history import BLUE, LIGHT_BLUE, MOST_AXES, MOST_LEVEL_TICKS, RED, short_name, winner_name
from expkit.tuning.analysis.dimensions import Dimension
from expkit.tuning.analysis.history import History, Names, Source, history_of

_MOST_DRAWS = 750
_MOST_PERIODS = 12


@plot
def tuning_samples(
    runs: Source, *, value: str | None = None, parameters: Names = None, maximize: bool | None = None, log: Names = None
) -> Spec:
    """For each parameter, the values of the configurations that were new in each iteration."""
    history = history_of(runs, value, parameters, maximize, log)
    period, labels, title = _periods(history)
    ticks = {"tickvals": list(range(len(labels))), "ticktext": labels, "tickfont": {"size": 11}}
    varied, panels = history.varied[:MOST_AXES], []
    across = [-0.6, len(labels) - 0.4]
    # Beside the axis, a name would be pushed into the next panel by long levels.
    title_look = {"x": 0, "xanchor": "left", "font": {"size": 14}}
    for place, each in enumerate(varied):
        below = title if place >= len(varied) - columns_for(len(varied)) else None
        xaxis = axis(below, range=across, showgrid=False, fixedrange=True, **ticks)
        if each.levels:
            levels = named_ticks(each.levels, 14) if len(each.levels) <= MOST_LEVEL_TICKS else {}
            yaxis = axis(None, range=[-0.6, len(each.levels) - 0.4], showticklabels=bool(levels), **levels)
        else:
            yaxis = value_axis("", each.values, each.is_log)
        traces = _bubbles(each, period) if each.levels else _spread(each, period)
        if not np.isnan(chosen := each.values[history.ranking[0]]):
            name = winner_name(history)
            traces.append(draw.line(across, [chosen] * 2, RED, 1.4, dash="dash", name=name, hoverinfo="y"))
        yaxis |= {"fixedrange": True, "tickfont": {"size": 11}}
        panels.append(Panel(traces, xaxis, yaxis, theme.label(short_name(each.name), 30), title_look=title_look))
    return grid(panels, 140)


def _periods(history: History) -> tuple[np.ndarray, list[str], str]:
    """For each configuration its period, the periods' labels, and what they are. Many iterations are joined."""
    if history.iterations is None or not np.ptp(history.iterations):
        born, title = np.arange(1, len(history.names) + 1), "configuration"
        most = int(np.clip(len(born) // 10, 1, 4))
    else:
        born, title, most = history.iterations[history.first_runs], "iteration", _MOST_PERIODS
    steps, place = np.unique(born, return_inverse=True)
    if len(steps) > most:
        most = min(most, 6)
    # The first iteration is the initial design, however large, and stays alone.
    alone = int(title == "iteration" and len(steps) > most)
    parts = np.array_split(steps[alone:], min(most, len(steps)) - alone)
    if alone:
        parts = [steps[:1], *parts]
    labels = [f"{part[0]}–{part[-1]}" if len(part) > 1 else str(part[0]) for part in parts]
    return np.repeat(np.arange(len(parts)), [len(part) for part in parts])[place], labels, title


def _spread(dimension: Dimension, period: np.ndarray) -> list[Spec]:
    values, period = dimension.values[dimension.active], period[dimension.active]
    present, shown = np.unique(period), thinned(len(values), _MOST_DRAWS)
    low, middle, high = np.transpose([np.percentile(values[period == each], [25, 50, 75]) for each in present])
    across = period[shown] + (shown * 0.618 % 1 - 0.5) * 0.5
    return [
        draw.markers(across, values[shown], "rgba(128,128,128,0.5)", 3, name="drawn", hoverinfo="y"),
        draw.band(present, low, high, BLUE, name="middle half"),
        draw.line(present, middle, BLUE, name="median", mode="lines+markers", hoverinfo="y"),
    ]


def _bubbles(dimension: Dimension, period: np.ndarray) -> list[Spec]:
    period, values = period[dimension.active], dimension.values[dimension.active]
    (x, y), counts = np.unique([period, values], axis=1, return_counts=True)
    shares = counts / np.bincount(period)[x.astype(int)]
    widest = min(26, 220 / (period.max() + 1), 140 / len(dimension.levels))
    sizes = np.maximum(widest * np.sqrt(shares), 2)
    hover: Spec = {"name": "share of a level, as area", "hovertext": list(map(percent, shares)), "hoverinfo": "text"}
    return [draw.markers(x, y, LIGHT_BLUE, sizes, outline={"width": 0}, opacity=1, **hover)]
