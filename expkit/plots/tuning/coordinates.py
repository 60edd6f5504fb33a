"""The configurations of a tuning in parallel coordinates."""

import numpy as np

from expkit._core.arguments import finite
from expkit._core.text import number, rough
from expkit.plots import theme
from expkit.plots._base import draw
from expkit.plots._base.axes import axis, named_ticks
from expkit.plots._base.draw import thinned
from expkit.plots._base.layouts import figure
from expkit.plots.registry import plot
from expkit.plots.theme import Spec
from expkit.plots.tuning.history import BLUE, MOST_AXES, MOST_LEVEL_TICKS, RED, hover_texts, short_name, winner_name
from expkit.tuning.analysis.dimensions import Dimension
from expkit.tuning.analysis.history import History, Names, Source, history_of

_MOST_LINES = 400
_INACTIVE = -0.13


@plot
def tuning_configurations(
    runs: Source,
    *,
    value: str | None = None,
    parameters: Names = None,
    maximize: bool | None = None,
    log: Names = None,
    best: float = 10,
) -> Spec:
    """Parallel coordinates: a line for each configuration, with the `best` percent in colour."""
    history = history_of(runs, value, parameters, maximize, log)
    axes, ranking = [*history.varied[:MOST_AXES], _outcome(history)], history.ranking
    top = int(np.clip(np.ceil(len(ranking) * finite("best", best, 0) / 100), 1, len(ranking)))
    heights = np.column_stack([_heights(each, ranking) for each in axes])
    data = []
    for rank, (words, own, colour, opacity) in enumerate(
        (("the others", ranking[top:], theme.GREY, 0.3), (f"the best {number(best)}%", ranking[1:top], BLUE, 0.75))
    ):
        if len(shown := own[thinned(len(own), _MOST_LINES)]):
            part = f" ({len(shown):,} of {len(own):,} drawn)" if len(shown) < len(own) else ""
            strength = round(min(opacity * float(np.clip(8 / np.sqrt(len(shown)), 0.35, 2)), 0.8), 2)
            faded = theme.translucent(colour, strength)
            data.append(draw.profiles(heights[shown], faded, 1, legendgroup=words, hoverinfo="skip"))
            data.append(draw.key(words + part, colour, legendgroup=words, legendrank=9 - rank))
    if len(named := ranking[1:top][:_MOST_LINES]):
        x = np.full(len(named), len(axes) - 1.0)
        data.append(draw.markers(x, heights[named, -1], BLUE, 5, **hover_texts(history, named)))
    name = f"{winner_name(history)}, {theme.label(history.names[ranking[0]], 30)}"
    hover = {"hovertext": hover_texts(history, ranking[:1])["hovertext"][0], "hoverinfo": "text"}
    data.append(draw.profiles(heights[ranking[:1]], RED, 2.5, mode="lines+markers", name=name, legendrank=1, **hover))
    look = {"xanchor": "right", "xshift": -2, "borderpad": 1, "bgcolor": "rgba(255,255,255,0.8)", "font": {"size": 11}}
    notes = [draw.note(text, place, height, **look) for place, each in enumerate(axes) for height, text in _ticks(each)]
    ticks = named_ticks([short_name(each.name) for each in axes], 20) | {"showline": False, "ticks": ""}
    xaxis = axis(None, range=[-0.55, len(axes) - 0.8], gridcolor=theme.GREY, fixedrange=True, **ticks)
    low = 0 if all(each.active.all() for each in axes) else _INACTIVE
    yaxis = axis(None, range=[low - 0.06, 1.05], visible=False, fixedrange=True)
    return figure(data, xaxis, yaxis, 460, annotations=notes, margin={"l": 20, "r": 20, "b": 40})


def _outcome(history: History) -> Dimension:
    estimates = history.estimates
    if not np.ptp(estimates):
        return Dimension(history.value, np.zeros(len(estimates)), (rough(estimates[0]),))
    return Dimension(history.value, estimates, is_log=bool(0 < 10 * estimates.min() < estimates.max()))


def _heights(dimension: Dimension, ranking: np.ndarray) -> np.ndarray:
    """Lines through one level are fanned out a little around the best, so that its share shows."""
    places = dimension.places()
    fan = ((np.argsort(ranking) * 0.618 + 0.5) % 1 - 0.5) * min(0.05, 0.4 / max(len(dimension.levels), 1))
    return np.where(dimension.active, places + fan * bool(dimension.levels), _INACTIVE + fan)


def _ticks(dimension: Dimension) -> list[tuple[float, str]]:
    if dimension.levels:
        values = thinned(len(dimension.levels), MOST_LEVEL_TICKS)
        texts = [theme.label(dimension.levels[each], 14) for each in values]
    else:
        values = _round_values(np.nanmin(dimension.values), np.nanmax(dimension.values), dimension.is_log)
        texts = [number(float(f"{each:.12g}")) for each in values]
    ticks = list(zip(dimension.places(values).tolist(), texts, strict=True))
    return ticks if dimension.active.all() else [*ticks, (_INACTIVE, "<i>inactive</i>")]


def _round_values(low: float, high: float, is_log: bool) -> np.ndarray:
    """Three to seven, from just below `low` to just above `high`."""
    if is_log and high > 10 * low:
        first, last = np.log10([low, high])
        powers = np.arange(np.floor(first), last + 1, (last - first) // 7 + 1)
        values = np.outer(10.0**powers, (1, 3) if last - first < 3 else (1,)).ravel()
        return values[np.abs(np.log10(values) - (first + last) / 2) <= 0.53 * (last - first)]
    power = 10.0 ** np.floor(np.log10((high - low) / 3))
    step = max(factor * power for factor in (1, 2, 5) if factor * power <= (high - low) / 3 * (1 + 1e-9))
    slack = 0 if is_log else 0.03 * (high - low)
    return step * np.arange(np.ceil((low - slack) / step), np.floor((high + slack) / step) + 1)
