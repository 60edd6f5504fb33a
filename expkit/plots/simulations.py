"""Figures of simulated experiments: those that stand out in orange, the others in grey, and theory in purple."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from expkit.plots._base import draw, theme
from expkit.plots._base.axes import axis
from expkit.plots._base.layouts import ABOVE, Panel, grid
from expkit.plots._base.theme import Spec

INTERVALS_SHOWN = 100
_LINES_SHOWN = 40
_BINS = 60
_BOLD = 2.5
_BLUE, _ORANGE, _GREEN = theme.PALETTE[:3]
_GREY = theme.translucent(theme.GREY, 0.6)
_SHARE = "share of experiments"


def wins(simulated: pd.Series, theory: pd.DataFrame) -> Spec:
    """`theory` has the `chance` of each number of wins, and whether the test then `rejects`."""
    possible, rejects = theory.index.to_numpy(), theory["rejects"].to_numpy()
    shares = np.bincount(simulated, minlength=len(possible)) / len(simulated)
    traces = [
        draw.bars(possible, shares * ~rejects, _GREY, name="simulated, not rejected", width=0.85),
        draw.bars(possible, shares * rejects, _ORANGE, name="simulated, rejected", width=0.85),
        draw.markers(possible, theory["chance"], theme.ACCENT, 7 if len(possible) < 50 else 5, name="binomial theory"),
    ]
    ticks = {"dtick": 1} if len(possible) < 15 else {}
    return _figure(Panel(traces, axis("instances that A wins", range=[-0.6, possible[-1] + 0.6], **ticks), _shares()))


def means(experiments: pd.DataFrame, normal: pd.Series, single: pd.Series, runs: int) -> Spec:
    """The density of a `single` run, and the experiments' means under the `normal` density."""
    window = normal.index[0], normal.index[-1]
    one = draw.line(
        single.index, single, _BLUE, _BOLD, name="one run", fill="tozeroy", fillcolor=theme.translucent(_BLUE, 0.15)
    )
    bars = _histogram(experiments["mean"], experiments["in_tail"], ("simulated means", "in a tail"), window)
    curve = draw.line(normal.index, normal * (window[1] - window[0]) / _BINS, theme.ACCENT, _BOLD, name="normal curve")
    return _figure(
        Panel([one], axis("time of one run (s)"), axis("density", rangemode="tozero", showticklabels=False)),
        Panel([*bars, curve], axis(f"mean of {runs} (s)", range=list(window)), _shares()),
        split=0.32,
    )


def estimates(experiments: pd.DataFrame, expected: Mapping[str, float]) -> Spec:
    """A histogram of each column, and what theory expects of it."""
    edges = np.linspace(0, 2 * max(expected.values()), 101)
    shares = {name: np.histogram(values, edges)[0] / len(values) for name, values in experiments.items()}
    traces = [
        draw.bars(
            _centres(edges), shares[name], theme.translucent(colour, 0.65), name=f"simulated {name}", width=edges[1]
        )
        for name, colour in zip(expected, (_BLUE, _ORANGE), strict=True)
    ]
    top = 1.08 * max(map(np.max, shares.values()))
    traces.append(_uprights("their averages, in theory", list(expected.values()), top, theme.ACCENT))
    return _figure(
        Panel(traces, axis("estimate (s)", range=[0, edges[-1]]), _shares(range=[0, top])), barmode="overlay"
    )


def intervals(experiments: pd.DataFrame, truth: float, reach: float) -> Spec:
    """The axis shows `reach` on either side of the truth, so that intervals are seen to shrink."""
    shown = experiments.head(INTERVALS_SHOWN)
    traces = []
    for covers, name, colour in ((True, "holds the true mean", _GREY), (False, "misses it", _ORANGE)):
        own = shown[shown["covers"] == covers]
        places = own.index.to_numpy() + 1
        x, y = draw.segments(places, places), draw.segments(own["low"], own["high"])
        traces.append(draw.line(x, y, colour, 3, name=f"{name}: {len(own)}", legendgroup=name))
        traces.append(draw.markers(places, own["mean"], colour, 6, name=name, legendgroup=name, showlegend=False))
    ends = [0, len(shown) + 1]
    traces.append(draw.line(ends, [truth, truth], theme.ACCENT, _BOLD, name="true mean"))
    yaxis = axis("mean run time (s)", range=[truth - reach, truth + reach])
    return _figure(Panel(traces, axis("simulated experiment", range=ends, showgrid=False), yaxis))


def decisions(experiments: pd.DataFrame, critical: float, difference: float) -> Spec:
    """The t statistic without a difference and with one."""
    low, high = _window(pd.concat([experiments["t_alike"], experiments["t_apart"]]))
    window = min(low, -1.2 * critical), max(high, 1.2 * critical)
    names = ("simulated, right", "simulated, wrong")
    alike = _histogram(experiments["t_alike"], experiments["false_alarm"], names, window)
    apart = _histogram(experiments["t_apart"], experiments["miss"], names, window)
    top = max(_top(alike), _top(apart))
    limits = _uprights("critical values", [-critical, critical], top, theme.ACCENT)
    return _figure(
        _histogram_panel([*alike, limits], "t, with no true difference", window, top),
        _histogram_panel([*apart, limits], f"t, with a true difference of {difference:g}", window, top),
    )


def power(curves: pd.DataFrame, experiments: pd.DataFrame, instances: int, difference: float) -> Spec:
    """Power over the number of instances, and the differences that experiments with so many `instances` report."""
    left = [
        draw.line(curves.index, curves["theory"], theme.ACCENT, _BOLD, name="theory"),
        draw.markers(curves.index, curves["simulated"], theme.GREY, 6, name="simulated"),
        draw.markers([instances], [curves.at[instances, "simulated"]], _ORANGE, 12, name="chosen", showlegend=False),
    ]
    window = _window(experiments["difference"])
    right = _histogram(experiments["difference"], experiments["rejects"], ("not rejected", "rejected"), window)
    top = _top(right)
    right.append(_uprights("true difference", [difference], top, theme.ACCENT))
    return _figure(
        Panel(left, axis("instances", range=[0, curves.index[-1] + 2]), _shares("power", range=[0, 1.04])),
        _histogram_panel(right, f"mean difference on {instances} instances", window, top),
    )


def corrections(theory: pd.DataFrame, tests: int, alarms: Mapping[str, float], found: Mapping[str, float]) -> Spec:
    """For each correction, the chance of any false alarm, and the share of real differences found, if there are any."""
    colours = dict(zip(alarms, (_ORANGE, _BLUE, _GREEN), strict=True))
    left = [
        draw.line(theory.index, curve, colours[name], _BOLD, name=f"{name}, theory") for name, curve in theory.items()
    ]
    # Holm's mark is a ring, since it often lies on Bonferroni's.
    looks = zip(alarms.items(), ("circle", "circle", "circle-open"), (11, 9, 15), strict=True)
    for (name, share), symbol, size in looks:
        outline = {"width": 2 if "open" in symbol else 0}
        left.append(
            draw.markers(
                [tests], [share], colours[name], size, name=f"{name}, simulated", symbol=symbol, outline=outline
            )
        )
    xaxis = axis("tests of no difference", range=[-1, theory.index[-1] + 2])
    panel = Panel(left, xaxis, _shares("any false alarm", range=[-0.02, 1.04]))
    if not found:
        return _figure(panel)
    right = [
        draw.bars(
            [place],
            [share],
            colours[name],
            name=name,
            showlegend=False,
            texttemplate="%{y:.1%}",
            textposition="outside",
        )
        for place, (name, share) in enumerate(found.items())
    ]
    names = axis("correction", tickvals=list(range(len(found))), ticktext=list(found), showgrid=False)
    return _figure(panel, Panel(right, names, _shares("real differences found", range=[0, 1.1])), split=0.6)


def severity(experiments: pd.DataFrame, curve: pd.Series, claim: float, observed: float, simulated: float) -> Spec:
    """The experiments under a claim that is just false, and the severity of every claim."""
    low, high = _window(experiments["difference"])
    window = min(low, observed - 0.05), max(high, observed + 0.05)
    left = _histogram(experiments["difference"], experiments["shows_less"], ("shows more", "shows less"), window)
    top = _top(left)
    left.append(_uprights("observed", [observed], top, _BLUE))
    right = [
        draw.line(curve.index, curve, theme.ACCENT, _BOLD, name="theory"),
        draw.markers([claim], [simulated], _ORANGE, 12, name="simulated"),
        _uprights("observed", [observed], 1.04, _BLUE),
    ]
    claims = axis("claim: the difference exceeds", range=[curve.index[0], curve.index[-1]])
    return _figure(
        _histogram_panel(left, f"mean difference, if it truly is {claim:g}", window, top),
        Panel(right, claims, _shares("severity", range=[-0.04, 1.04])),
    )


def slopes(experiments: pd.DataFrame, times: pd.DataFrame, exponent: float, tested: float) -> Spec:
    """`times` has the `first` experiment's times and the `truth`, by size. Intercepts are at the least size."""
    sizes, some = times.index.to_numpy(), experiments.head(_LINES_SHOWN)
    starts = np.exp(some["intercept"])
    ends = starts * (sizes[-1] / sizes[0]) ** some["slope"]
    x, y = np.tile(draw.segments(sizes[0], sizes[-1]), len(some)), draw.segments(starts, ends)
    left = [
        draw.line(x, y, theme.FAINT, 1, name=f"{len(some)} simulated fits"),
        draw.line(sizes, times["truth"], theme.ACCENT, _BOLD, name="truth"),
        draw.markers(sizes, times["first"], _BLUE, 7, name="runs of the first"),
    ]
    window = _window(experiments["slope"])
    right = _histogram(
        experiments["slope"], experiments["rejects"], ("not rejected", f"exponent {tested:g} rejected"), window
    )
    top = _top(right)
    right.append(_uprights("truth", [exponent], top, theme.ACCENT))
    xaxis = axis("instance size", type="log", exponentformat="none", minorloglabels="complete", dtick="D2")
    yaxis = axis("run time (s)", type="log", dtick=1, exponentformat="none")
    return _figure(Panel(left, xaxis, yaxis), _histogram_panel(right, "fitted slope", window, top))


def false_alarms(theory: pd.DataFrame, runs: int, simulated: Mapping[str, float]) -> Spec:
    """Over the number of runs, for each way to take the instances."""
    traces = []
    for (name, share), colour in zip(simulated.items(), (_ORANGE, _BLUE), strict=True):
        traces.append(draw.line(theory.index, theory[name], colour, _BOLD, name=f"instances {name}, theory"))
        traces.append(draw.markers([runs], [share], colour, 12, name=f"{name}, simulated"))
    return _figure(Panel(traces, axis("runs on each instance"), _shares("false alarms", range=[0, 1])))


def _figure(first: Panel, second: Panel | None = None, *, split: float = 0.5, barmode: str = "stack") -> Spec:
    panels = [first]
    if second:  # A figure keeps the zoom of its first axes only.
        fixed = {"fixedrange": True}
        panels.append(Panel(second.traces, second.xaxis | fixed, second.yaxis | fixed))
    drawn = grid(panels, 235, between=0.11, split=split, barmode=barmode, legend=ABOVE | {"traceorder": "normal"})
    return drawn | {"data": [trace | {"xhoverformat": ".3~r"} for trace in drawn["data"]]}


def _histogram_panel(traces: list[Spec], title: str, window: tuple[float, float], top: float) -> Panel:
    return Panel(traces, axis(title, range=list(window)), _shares(range=[0, top]))


def _shares(title: str = _SHARE, **settings: Any) -> Spec:
    return axis(title, tickformat=".1~%", **settings)


def _window(values: pd.Series) -> tuple[float, float]:
    """Leaves out the wildest values, which would squeeze the others into one bar."""
    low, high = np.quantile(values, [0.004, 0.996])
    return low - 0.1 * (high - low), high + 0.1 * (high - low)


def _histogram(values: pd.Series, marked: pd.Series, names: Sequence[str], window: tuple[float, float]) -> list[Spec]:
    """Stacked shares of all values: those outside the window are not drawn, but count."""
    edges = np.linspace(*window, _BINS + 1)
    return [
        draw.bars(
            _centres(edges), np.histogram(part, edges)[0] / len(values), colour, name=name, width=edges[1] - edges[0]
        )
        for name, part, colour in zip(names, (values[~marked], values[marked]), (_GREY, _ORANGE), strict=True)
    ]


def _top(stacked: Sequence[Spec]) -> float:
    return 1.1 * float(np.sum([trace["y"] for trace in stacked], axis=0).max())


def _centres(edges: np.ndarray) -> np.ndarray:
    return (edges[:-1] + edges[1:]) / 2


def _uprights(name: str, places: Sequence[float], top: float, colour: str) -> Spec:
    x, y = draw.segments(places, places), np.tile(draw.segments(0, top), len(places))
    return draw.line(x, y, colour, dash="dash", name=name)
