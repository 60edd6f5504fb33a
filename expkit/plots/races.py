"""Who wins races, and how racing distorts the curves of runtimes."""

from collections.abc import Sequence

import numpy as np

from expkit.plots import series, theme
from expkit.plots.theme import Spec
from expkit.survival.incidence import CompetingRisks
from expkit.survival.races import RaceBias

_MOST_STEPS = 600
_KINDS = {
    "true": ("independent runs", {"dash": "solid", "width": 2.2}),
    "raced": ("races", {"dash": "dash", "width": 2}),
    "shuffled": ("races, shuffled instances", {"dash": "dot", "width": 2}),
}


def cumulative_incidence(result: CompetingRisks, *, log: bool = True) -> Spec:
    """The share of races that each algorithm has won, with a pointwise band, beside its naive Kaplan-Meier curve."""
    times = result.survival.index.to_numpy()
    start, xaxis = _time_axis([times], log)
    traces = []
    for name, colour, legend in series.drawn(result._contests.roster, list(result.to_frame().index), None):
        curve = result.curve(algorithm=name)
        won, low, high, naive = (
            _line(times, curve[column].to_numpy(), start, name, colour, legend)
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
    traces.append(_key(f"won, with {100 * (1 - result.alpha):g}% band", {"dash": "solid"}))
    traces.append(_key("naive Kaplan-Meier", {"dash": "dash", "width": 1.5}))
    return _figure(traces, xaxis, "share of races")


def race_bias(result: RaceBias, *, log: bool = True) -> Spec:
    """Each algorithm's curve from independent runs, from races, and from races on shuffled instances."""
    start, xaxis = _time_axis([own["true"].times for own in result._curves.values()], log)
    table = result.to_frame()
    worst_first = list((table["raced"] - table["true"]).abs().sort_values(ascending=False, kind="stable").index)
    traces = []
    for name, colour, legend in series.drawn(result._times.roster, worst_first, None):
        for kind, steps in result._curves[name].items():
            line = _line(steps.times, 1 - steps.survival, start, name, colour, legend)
            if kind == "true":
                traces.append(line)
            elif colour != theme.FAINT:
                traces.append(_styled(line, _KINDS[kind][1]))
    return _figure([*traces, *(_key(*look) for look in _KINDS.values())], xaxis, "share solved")


def _time_axis(times: Sequence[np.ndarray], log: bool) -> tuple[float, Spec]:
    """Where the curves start, and the axis. On a log scale, what happens at time 0 is drawn at the left edge."""
    positive = (pooled := np.concatenate(times))[pooled > 0]
    if not log or not len(positive):
        return 0.0, theme.axis("time", rangemode="nonnegative")
    start = float(positive.min()) / 1.5
    return start, theme.axis("time (log scale)", **series.log_scale(start, float(positive.max()) * 1.1))


def _line(times: np.ndarray, shares: np.ndarray, start: float, name: str, colour: str, legend: Spec) -> Spec:
    # The first time at each of many levels, so that no jump is misplaced by thinning.
    rises = np.diff(np.ceil(shares * _MOST_STEPS), prepend=0) != 0
    rises[-1] = True
    return {
        "type": "scatter",
        "mode": "lines",
        "x": np.maximum(np.append(start, times[rises]), start),
        "y": np.append(0, shares[rises]),
        "line": {"shape": "hv", "color": colour, "width": 2.2},
        "hovertemplate": f"%{{y:.1%}} by %{{x:,.6~g}}<extra>{theme.label(name)}</extra>",
        **legend,
    }


def _styled(line: Spec, look: Spec) -> Spec:
    return line | {"line": line["line"] | look, "showlegend": False}


def _key(name: str, look: Spec) -> Spec:
    return theme.legend_entry(name, line={"color": theme.GREY, **look}, legendrank=1000)


def _figure(traces: list[Spec], xaxis: Spec, title: str) -> Spec:
    yaxis = theme.axis(title, range=[-0.02, 1.02], tickformat=".0%")
    return {"data": traces, "layout": theme.layout(xaxis=xaxis, yaxis=yaxis, legend=series.BESIDE | {"itemwidth": 40})}
