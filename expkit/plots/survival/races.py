"""Who wins races, and how racing distorts the curves of runtimes."""

import numpy as np

from expkit._core.text import confidence
from expkit.plots._base import draw, series, theme
from expkit.plots._base.axes import SHARE, axis
from expkit.plots._base.layouts import BESIDE, figure
from expkit.plots._base.registry import plot
from expkit.plots._base.theme import Spec
from expkit.plots.survival.time_axes import step_line, time_scale
from expkit.survival.races import CompetingRisks, RaceBias

_KINDS: dict[str, tuple[str, Spec]] = {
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
    for name, colour, legend in series.drawn(result.roster, list(result.to_frame().index), None):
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
    traces.append(draw.key(f"won, with {confidence(result.alpha)} band"))
    traces.append(draw.key("naive Kaplan-Meier", width=1.5, dash="dash"))
    return _figure(traces, scale, "share of races")


@plot
def race_bias(result: RaceBias, *, log_time: bool = True) -> Spec:
    """Each algorithm's curve from independent runs, from races, and from races on shuffled instances."""
    start, end, scale = time_scale(result.times.time, log_time)
    table = result.to_frame()
    worst_first = list((table["raced"] - table["true"]).abs().sort_values(ascending=False, kind="stable").index)
    traces = []
    for name, colour, legend in series.drawn(result.times.roster, worst_first, None):
        for kind, steps in result.curves[name].items():
            line = _line(*step_line(steps.times, 1 - steps.survival, start, end, log_time), name, colour, legend)
            if kind == "true":
                traces.append(line)
            elif colour != theme.FAINT:
                traces.append(_styled(line, _KINDS[kind][1]))
    return _figure([*traces, *(draw.key(name, **look) for name, look in _KINDS.values())], scale, "share solved")


def _line(x: np.ndarray, y: np.ndarray, name: str, colour: str, legend: Spec) -> Spec:
    hover = f"%{{y:.1%}} by %{{x:,.6~g}}<extra>{theme.label(name)}</extra>"
    return draw.steps(x, y, colour, 2.2, hovertemplate=hover, **legend)


def _styled(line: Spec, look: Spec) -> Spec:
    return line | {"line": line["line"] | look, "showlegend": False}


def _figure(traces: list[Spec], scale: Spec, title: str) -> Spec:
    return figure(traces, axis("time", **scale), axis(title, **SHARE), legend=BESIDE | {"itemwidth": 40})
