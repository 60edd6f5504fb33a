"""Who wins races, and how racing distorts the curves of runtimes."""

import numpy as np

from expkit._core.text import confidence
from expkit.plots import series, theme
from expkit.plots.registry import plot
from expkit.plots.survival.time_axes import SHARE, step_line, time_scale
from expkit.plots.theme import Spec
from expkit.survival.races.cumulative_incidence import CompetingRisks
from expkit.survival.races.replay import RaceBias

_KINDS = {
    "true": ("independent runs", {"dash": "solid", "width": 2.2}),
    "raced": ("races", {"dash": "dash", "width": 2}),
    "shuffled": ("races, shuffled instances", {"dash": "dot", "width": 2}),
}


@plot
def cumulative_incidence(result: CompetingRisks, *, log_time: bool = True) -> Spec:
    """The share of races that each algorithm has won, with a pointwise band, beside its naive Kaplan-Meier curve."""
    times = result.survival.index.to_numpy()
    start, end, scale = time_scale(times, log_time)
    traces = []
    for name, colour, legend in series.drawn(result._contests.roster, list(result.to_frame().index), None):
        curve = result.curve(algorithm=name)
        won, low, high, naive = (
            _line(*step_line(times, curve[column].to_numpy(), start, end, log_time), name, colour, legend)
            for column in ("incidence", "low", "high", "naive")
        )
        if colour != theme.FAINT:
            edge = {
                "showlegend": False,
                "hoverinfo": "skip",
                "hovertemplate": None,
                "line": {"shape": "hv", "width": 0},
            }
            traces += [low | edge, high | edge | {"fill": "tonexty", "fillcolor": theme.translucent(colour, 0.15)}]
            traces.append(_styled(naive, {"dash": "dash", "width": 1.5}))
        traces.append(won)
    traces.append(_key(f"won, with {confidence(result.alpha)} band", {"dash": "solid"}))
    traces.append(_key("naive Kaplan-Meier", {"dash": "dash", "width": 1.5}))
    return _figure(traces, scale, "share of races")


@plot
def race_bias(result: RaceBias, *, log_time: bool = True) -> Spec:
    """Each algorithm's curve from independent runs, from races, and from races on shuffled instances."""
    start, end, scale = time_scale(result._times.time, log_time)
    table = result.to_frame()
    worst_first = list((table["raced"] - table["true"]).abs().sort_values(ascending=False, kind="stable").index)
    traces = []
    for name, colour, legend in series.drawn(result._times.roster, worst_first, None):
        for kind, steps in result._curves[name].items():
            line = _line(*step_line(steps.times, 1 - steps.survival, start, end, log_time), name, colour, legend)
            if kind == "true":
                traces.append(line)
            elif colour != theme.FAINT:
                traces.append(_styled(line, _KINDS[kind][1]))
    return _figure([*traces, *(_key(*look) for look in _KINDS.values())], scale, "share solved")


def _line(x: np.ndarray, y: np.ndarray, name: str, colour: str, legend: Spec) -> Spec:
    hover = f"%{{y:.1%}} by %{{x:,.6~g}}<extra>{theme.label(name)}</extra>"
    line = {"shape": "hv", "color": colour, "width": 2.2}
    return {"type": "scatter", "mode": "lines", "x": x, "y": y, "line": line, "hovertemplate": hover, **legend}


def _styled(line: Spec, look: Spec) -> Spec:
    return line | {"line": line["line"] | look, "showlegend": False}


def _key(name: str, look: Spec) -> Spec:
    return theme.legend_entry(name, line={"color": theme.GREY, **look}, legendrank=1000)


def _figure(traces: list[Spec], scale: Spec, title: str) -> Spec:
    xaxis, yaxis = theme.axis("time", **scale), theme.axis(title, **SHARE)
    return {"data": traces, "layout": theme.layout(xaxis=xaxis, yaxis=yaxis, legend=series.BESIDE | {"itemwidth": 40})}
