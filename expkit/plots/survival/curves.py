"""Runtime distributions with their bands, and cactus plots."""

from collections.abc import Sequence
from typing import Literal, get_args

import numpy as np

from expkit._core.arguments import one_of
from expkit._core.text import confidence, number
from expkit.plots._base import draw, series, theme
from expkit.plots._base.axes import SHARE, axis, log_scale
from expkit.plots._base.draw import thinned
from expkit.plots._base.layouts import BESIDE, figure
from expkit.plots._base.registry import plot
from expkit.plots._base.theme import Spec
from expkit.plots.survival.regression import fit_traces
from expkit.plots.survival.time_axes import PIXELS, time_scale, visible
from expkit.survival.nonparametric.kaplan_meier import SurvivalCurves
from expkit.survival.regression.likelihood import Model
from expkit.survival.regression.parametric import Fits

Shown = Literal["solved", "unsolved", "hazard"]
SHOWN: tuple[Shown, ...] = get_args(Shown)
_TITLES = {"solved": "share solved", "unsolved": "share unsolved", "hazard": "cumulative hazard"}
# More bands than this hide each other.
_MOST_BANDS = 4
# The steps of grey curves and of bands, which take most of the time to draw.
_COARSE = 120


@plot
def survival_curves(
    curves: SurvivalCurves,
    *,
    show: Shown = "solved",
    algorithms: Sequence[str] | None = None,
    bands: bool = True,
    fits: Fits | None = None,
    model: Model | None = None,
    log_time: bool = True,
    until: float | None = None,
) -> Spec:
    """The share "solved" or "unsolved", or the cumulative "hazard", against time. `algorithms` are in colour.

    The first four of those have bands. A tick on a curve marks runs that were censored early. `fits` adds dashed
    lines: of `model`, or else of each algorithm's best. `until` is the end of the time axis.
    """
    show = one_of("show", show, SHOWN)
    times = curves.times
    start, end, scale = time_scale(times.time, log_time, until)
    drawn = _drawn(curves, algorithms)
    colours = {name: colour for name, colour, _ in drawn if colour != theme.FAINT}
    banded = list(colours)[:_MOST_BANDS] if bands else []
    fills, lines, grey = [], [], {}
    form = ":.3g" if show == "hazard" else ":.1%"
    for name, colour, key in drawn:
        steps = times.steps[name]
        heights = steps.cumulative_hazard if show == "hazard" else _facing(steps.survival, show)
        kept = visible(steps.times, heights, start, end, log_time, _COARSE if colour == theme.FAINT else PIXELS)
        x = np.append(start, np.maximum(steps.times[kept], start))
        y = np.append(float(show == "unsolved"), heights[kept])
        if colour == theme.FAINT:
            grey[name] = x, y
            continue
        lines.append(draw.steps(x, y, colour, 2.2, hover=f"{theme.label(name)}: %{{y{form}}} at %{{x:,}}", **key))
        unlisted: Spec = key | {"showlegend": False, "hoverinfo": "skip"}
        # At the common end of all curves, ticks would say nothing.
        if len(stops := np.flatnonzero((steps.censored > 0) & (steps.times < times.time[-1]))):
            stops = stops[thinned(len(stops), 40)]
            x = np.maximum(steps.times[stops], start)
            lines.append(draw.markers(x, heights[stops], colour, 9, symbol="line-ns-open", **unlisted))
        if name in banded:
            band = curves.band_columns(name)
            kept = visible(steps.times, heights, start, end, log_time, _COARSE)
            sides = ("hazard low", "hazard high") if show == "hazard" else ("low", "high")
            low, high = (_facing(band[side][kept], show) for side in sides)
            fills.append(_fill(np.maximum(steps.times[kept], start), low, high, colour) | unlisted)
    if grey:
        lines[:0] = _as_one_line(grey, form, drawn[0][2])
    if fits is not None:
        for trace in fit_traces(fits, colours, start, end, log_time, model):
            unsolved = np.maximum(1 - trace["y"], 1e-300)
            heights = -np.log(unsolved) if show == "hazard" else _facing(unsolved, show)
            lines.append(trace | {"y": heights} | ({} if show == "solved" else {"hovertemplate": "%{y:.3g}"}))
    kind = {"instances": ", over instances", "simultaneous": ", simultaneous"}.get(curves.band, "")
    title = _TITLES[show] + (f" ({confidence(curves.alpha)} bands{kind})" if banded else "")
    yaxis = axis(title, rangemode="tozero") if show == "hazard" else axis(title, **SHARE)
    return figure(fills + lines, axis("time", **scale), yaxis, 460, **_legend(len(drawn)))


@plot
def cactus(
    curves: SurvivalCurves, *, algorithms: Sequence[str] | None = None, cumulative: bool = False, log_time: bool = True
) -> Spec:
    """The time to solve so many instances, with the virtual best: on each instance the algorithm that does best.

    With `cumulative`, the times are added up. Several runs on an instance share its one step.
    """
    times = curves.times
    is_set = len(times.instances) > 1
    credit = 1 / times.sizes.ravel()[times.cell] if is_set else np.ones(len(times.time))
    start, end, scale = time_scale(times.time, log_time)
    end = max(times.time[own] @ credit[own] for own in times.members.values()) if cumulative else end

    def trace(own: np.ndarray, algorithm: str, colour: str, key: Spec) -> Spec:
        own = own[times.solved[own]]
        solved = np.cumsum(credit[own])
        time = np.cumsum(times.time[own] * credit[own]) if cumulative else times.time[own]
        kept = visible(time, solved, start, end, log_time, PIXELS)
        x, y = solved[kept], np.maximum(time[kept], start)
        hover = f"{theme.label(algorithm)}: %{{x:,.4~g}} within %{{y:,}}"
        mode = "lines+markers" if len(own) < 30 else "lines"
        return draw.line(x, y, colour, series.width(colour), mode=mode, hover=hover, **key)

    traces = [trace(times.members[name], name, colour, key) for name, colour, key in _drawn(curves, algorithms)]
    if is_set and len(curves.algorithms) > 1:
        name = "virtual best"
        traces.append(trace(curves.virtual_best(), name, theme.ACCENT, {"name": name, "dash": "dash"}))
    most = len(times.instances) if is_set else int(times.sizes.max())
    if cumulative:
        scale = log_scale(start, max(end, start * 2), 0.02) if "type" in scale else {"rangemode": "tozero"}
    elif not times.solved.all():
        name = "cutoff" if curves.has_one_limit else "largest limit"
        traces.append(draw.threshold(f"{name}, {number(end)}", [0, most], [end, end], dash="dot"))
    xaxis = axis(f"{'instances' if is_set else 'runs'} solved", range=[0, most * 1.01])
    yaxis = axis("cumulative time" if cumulative else "time for each", **scale)
    return figure(traces, xaxis, yaxis, 460, **_legend(len(traces) - 2))


def _drawn(curves: SurvivalCurves, algorithms: Sequence[str] | None) -> list[tuple[str, str, Spec]]:
    """With `algorithms`, the order does not depend on the results, so that a slider only moves the lines."""
    first = curves.algorithms if algorithms is None else series.chosen(curves.algorithms, algorithms)
    names = list(dict.fromkeys([*first, *curves.times.algorithms]))
    return list(series.drawn(curves.times.roster, names, algorithms))


def _facing(survival: np.ndarray, show: Shown) -> np.ndarray:
    return 1 - survival if show == "solved" else survival


def _as_one_line(curves: dict[str, tuple[np.ndarray, np.ndarray]], form: str, key: Spec) -> list[Spec]:
    """plotly's time goes by the trace. The end of each curve tells its name."""
    x, y = (np.concatenate([np.append(each[i], np.nan) for each in curves.values()]) for i in (0, 1))
    ends = np.flatnonzero(np.isnan(x)) - 1
    names: Spec = {
        "hovertext": list(map(theme.label, curves)),
        "hover": f"%{{hovertext}}: %{{y{form}}}",
        "showlegend": False,
    }
    return [
        draw.steps(x, y, theme.FAINT, 1, hoverinfo="skip", **key),
        draw.markers(x[ends], y[ends], theme.FAINT, 3, **key | names),
    ]


def _fill(times: np.ndarray, low: np.ndarray, high: np.ndarray, colour: str) -> Spec:
    """Each pair of limits holds until the next time. There are none before the first success, or at 100%."""
    has_limits = np.flatnonzero(np.isfinite(low + high))
    x = np.column_stack([times, np.append(times[1:], times[-1])])[has_limits].ravel()
    return draw.band(x, np.repeat(low[has_limits], 2), np.repeat(high[has_limits], 2), colour)


def _legend(algorithms: int) -> Spec:
    return {"legend": BESIDE, "margin": {"t": 20}} if algorithms > 4 else {}
