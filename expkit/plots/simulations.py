"""Figures of simulated experiments: those that stand out in orange, the others in grey, and theory in purple."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from expkit.plots import theme
from expkit.plots.theme import Spec

INTERVALS_SHOWN = 100
_LINES_SHOWN = 40
_BINS = 60
_HEIGHT = 330
_BLUE, _ORANGE, _GREEN = theme.PALETTE[:3]
_GREY = theme.translucent(theme.GREY, 0.6)
_SHARE = "share of experiments"

# Traces, the x axis and the y axis.
_Pane = tuple[list[Spec], Spec, Spec]


def wins(simulated: pd.Series, theory: pd.DataFrame) -> Spec:
    """`theory` has the `chance` of each number of wins, and whether the test then `rejects`."""
    possible, rejects = theory.index.to_numpy(), theory["rejects"].to_numpy()
    shares = np.bincount(simulated, minlength=len(possible)) / len(simulated)
    traces = [
        _bars("simulated, not rejected", possible, shares * ~rejects, _GREY, width=0.85),
        _bars("simulated, rejected", possible, shares * rejects, _ORANGE, width=0.85),
        _dots("binomial theory", possible, theory["chance"], theme.ACCENT, size=7 if len(possible) < 50 else 5),
    ]
    ticks = {"dtick": 1} if len(possible) < 15 else {}
    return _figure((traces, theme.axis("instances that A wins", range=[-0.6, possible[-1] + 0.6], **ticks), _shares()))


def means(experiments: pd.DataFrame, normal: pd.Series, single: pd.Series, runs: int) -> Spec:
    """The density of a `single` run, and the experiments' means under the `normal` density."""
    window = normal.index[0], normal.index[-1]
    one = _line("one run", single.index, single, _BLUE, fill="tozeroy", fillcolor=theme.translucent(_BLUE, 0.15))
    bars = _histogram(experiments["mean"], experiments["in_tail"], ("simulated means", "in a tail"), window)
    curve = _line("normal curve", normal.index, normal * (window[1] - window[0]) / _BINS, theme.ACCENT)
    return _figure(
        ([one], theme.axis("time of one run (s)"), theme.axis("density", rangemode="tozero", showticklabels=False)),
        ([*bars, curve], theme.axis(f"mean of {runs} (s)", range=list(window)), _shares()),
        split=0.32,
    )


def estimates(experiments: pd.DataFrame, expected: Mapping[str, float]) -> Spec:
    """A histogram of each column, and what theory expects of it."""
    edges = np.linspace(0, 2 * max(expected.values()), 101)
    shares = {name: np.histogram(values, edges)[0] / len(values) for name, values in experiments.items()}
    traces = [
        _bars(f"simulated {name}", _centres(edges), shares[name], theme.translucent(colour, 0.65), width=edges[1])
        for name, colour in zip(expected, (_BLUE, _ORANGE), strict=True)
    ]
    top = 1.08 * max(map(np.max, shares.values()))
    traces.append(_uprights("their averages, in theory", list(expected.values()), top, theme.ACCENT))
    pane = traces, theme.axis("estimate (s)", range=[0, edges[-1]]), _shares(range=[0, top])
    return _figure(pane, barmode="overlay")


def intervals(experiments: pd.DataFrame, truth: float, reach: float) -> Spec:
    """The axis shows `reach` on either side of the truth, so that intervals are seen to shrink."""
    shown = experiments.head(INTERVALS_SHOWN)
    traces = []
    for covers, name, colour in ((True, "holds the true mean", _GREY), (False, "misses it", _ORANGE)):
        own = shown[shown["covers"] == covers]
        places = own.index.to_numpy() + 1
        path = _segments(places, places), _segments(own["low"], own["high"])
        traces.append(_line(f"{name}: {len(own)}", *path, colour, width=3, legendgroup=name))
        traces.append(_dots(name, places, own["mean"], colour, size=6, legendgroup=name, showlegend=False))
    ends = [0, len(shown) + 1]
    traces.append(_line("true mean", ends, [truth, truth], theme.ACCENT))
    yaxis = theme.axis("mean run time (s)", range=[truth - reach, truth + reach])
    return _figure((traces, theme.axis("simulated experiment", range=ends, showgrid=False), yaxis))


def decisions(experiments: pd.DataFrame, critical: float, difference: float) -> Spec:
    """The t statistic without a difference and with one."""
    low, high = _window(pd.concat([experiments["t_alike"], experiments["t_apart"]]))
    window = min(low, -1.2 * critical), max(high, 1.2 * critical)
    names = ("simulated, right", "simulated, wrong")
    alike = _histogram(experiments["t_alike"], experiments["false_alarm"], names, window)
    apart = _histogram(experiments["t_apart"], experiments["miss"], names, window)
    top = max(_top(alike), _top(apart))
    limits = _uprights("critical values", [-critical, critical], top, theme.ACCENT)
    again = [trace | {"showlegend": False} for trace in (*apart, limits)]
    return _figure(
        ([*alike, limits], theme.axis("t, with no true difference", range=list(window)), _shares(range=[0, top])),
        (
            again,
            theme.axis(f"t, with a true difference of {difference:g}", range=list(window)),
            _shares(range=[0, top]),
        ),
    )


def power(curves: pd.DataFrame, experiments: pd.DataFrame, instances: int, difference: float) -> Spec:
    """Power over the number of instances, and the differences that experiments with so many `instances` report."""
    left = [
        _line("theory", curves.index, curves["theory"], theme.ACCENT),
        _dots("simulated", curves.index, curves["simulated"], theme.GREY, size=6),
        _dots("chosen", [instances], [curves.at[instances, "simulated"]], _ORANGE, size=12, showlegend=False),
    ]
    window = _window(experiments["difference"])
    right = _histogram(experiments["difference"], experiments["rejects"], ("not rejected", "rejected"), window)
    top = _top(right)
    right.append(_uprights("true difference", [difference], top, theme.ACCENT))
    return _figure(
        (left, theme.axis("instances", range=[0, curves.index[-1] + 2]), _shares("power", range=[0, 1.04])),
        (right, theme.axis(f"mean difference on {instances} instances", range=list(window)), _shares(range=[0, top])),
    )


def corrections(theory: pd.DataFrame, tests: int, alarms: Mapping[str, float], found: Mapping[str, float]) -> Spec:
    """For each correction, the chance of any false alarm, and the share of real differences found, if there are any."""
    colours = dict(zip(alarms, (_ORANGE, _BLUE, _GREEN), strict=True))
    left = [_line(f"{name}, theory", theory.index, curve, colours[name]) for name, curve in theory.items()]
    # Holm's mark is a ring, since it often lies on Bonferroni's.
    looks = zip(alarms.items(), ("circle", "circle", "circle-open"), (11, 9, 15), strict=True)
    for (name, share), symbol, size in looks:
        left.append(_dots(f"{name}, simulated", [tests], [share], colours[name], size=size, symbol=symbol))
    xaxis = theme.axis("tests of no difference", range=[-1, theory.index[-1] + 2])
    pane = left, xaxis, _shares("any false alarm", range=[-0.02, 1.04])
    if not found:
        return _figure(pane)
    right = [
        _bars(name, [place], [share], colours[name], showlegend=False, texttemplate="%{y:.1%}", textposition="outside")
        for place, (name, share) in enumerate(found.items())
    ]
    names = theme.axis("correction", tickvals=list(range(len(found))), ticktext=list(found), showgrid=False)
    return _figure(pane, (right, names, _shares("real differences found", range=[0, 1.1])), split=0.6)


def severity(experiments: pd.DataFrame, curve: pd.Series, claim: float, observed: float, simulated: float) -> Spec:
    """The experiments under a claim that is just false, and the severity of every claim."""
    low, high = _window(experiments["difference"])
    window = min(low, observed - 0.05), max(high, observed + 0.05)
    left = _histogram(experiments["difference"], experiments["shows_less"], ("shows more", "shows less"), window)
    top = _top(left)
    left.append(_uprights("observed", [observed], top, _BLUE))
    right = [
        _line("theory", curve.index, curve, theme.ACCENT),
        _dots("simulated", [claim], [simulated], _ORANGE, size=12),
        _uprights("observed", [observed], 1.04, _BLUE) | {"showlegend": False},
    ]
    claims = theme.axis("claim: the difference exceeds", range=[curve.index[0], curve.index[-1]])
    return _figure(
        (left, theme.axis(f"mean difference, if it truly is {claim:g}", range=list(window)), _shares(range=[0, top])),
        (right, claims, _shares("severity", range=[-0.04, 1.04])),
    )


def slopes(experiments: pd.DataFrame, times: pd.DataFrame, exponent: float, tested: float) -> Spec:
    """`times` has the `first` experiment's times and the `truth`, by size. Intercepts are at the least size."""
    sizes, some = times.index.to_numpy(), experiments.head(_LINES_SHOWN)
    starts = np.exp(some["intercept"])
    ends = starts * (sizes[-1] / sizes[0]) ** some["slope"]
    fan = _segments(np.full(len(some), sizes[0]), np.full(len(some), sizes[-1])), _segments(starts, ends)
    left = [
        _line(f"{len(some)} simulated fits", *fan, theme.FAINT, width=1),
        _line("truth", sizes, times["truth"], theme.ACCENT),
        _dots("runs of the first", sizes, times["first"], _BLUE, size=7),
    ]
    window = _window(experiments["slope"])
    right = _histogram(
        experiments["slope"], experiments["rejects"], ("not rejected", f"exponent {tested:g} rejected"), window
    )
    top = _top(right)
    right.append(_uprights("truth", [exponent], top, theme.ACCENT) | {"showlegend": False})
    return _figure(
        (
            left,
            theme.axis("instance size", type="log", exponentformat="none", minorloglabels="complete", dtick="D2"),
            theme.axis("run time (s)", type="log", dtick=1, exponentformat="none"),
        ),
        (right, theme.axis("fitted slope", range=list(window)), _shares(range=[0, top])),
    )


def false_alarms(theory: pd.DataFrame, runs: int, simulated: Mapping[str, float]) -> Spec:
    """Over the number of runs, for each way to take the instances."""
    traces = []
    for (name, share), colour in zip(simulated.items(), (_ORANGE, _BLUE), strict=True):
        traces.append(_line(f"instances {name}, theory", theory.index, theory[name], colour))
        traces.append(_dots(f"{name}, simulated", [runs], [share], colour, size=12))
    return _figure((traces, theme.axis("runs on each instance"), _shares("false alarms", range=[0, 1])))


def _figure(first: _Pane, second: _Pane | None = None, *, split: float = 0.5, barmode: str = "stack") -> Spec:
    traces, xaxis, yaxis = first
    layout = theme.layout(_HEIGHT, xaxis=xaxis, yaxis=yaxis, barmode=barmode)
    layout["legend"]["traceorder"] = "normal"
    if second:
        traces = [*traces, *(trace | {"xaxis": "x2", "yaxis": "y2"} for trace in second[0])]
        xaxis["domain"] = [0, split - 0.055]
        # A figure keeps the zoom of its first axes only.
        layout["xaxis2"] = second[1] | {"domain": [split + 0.055, 1], "anchor": "y2", "fixedrange": True}
        layout["yaxis2"] = second[2] | {"anchor": "x2", "fixedrange": True}
    return {"data": traces, "layout": layout}


def _shares(title: str = _SHARE, **settings: Any) -> Spec:
    return theme.axis(title, tickformat=".1~%", **settings)


def _window(values: pd.Series) -> tuple[float, float]:
    """Leaves out the wildest values, which would squeeze the others into one bar."""
    low, high = np.quantile(values, [0.004, 0.996])
    return low - 0.1 * (high - low), high + 0.1 * (high - low)


def _histogram(values: pd.Series, marked: pd.Series, names: Sequence[str], window: tuple[float, float]) -> list[Spec]:
    """Stacked shares of all values: those outside the window are not drawn, but count."""
    edges = np.linspace(*window, _BINS + 1)
    return [
        _bars(name, _centres(edges), np.histogram(part, edges)[0] / len(values), colour, width=edges[1] - edges[0])
        for name, part, colour in zip(names, (values[~marked], values[marked]), (_GREY, _ORANGE), strict=True)
    ]


def _top(stacked: Sequence[Spec]) -> float:
    return 1.1 * float(np.sum([trace["y"] for trace in stacked], axis=0).max())


def _centres(edges: np.ndarray) -> np.ndarray:
    return (edges[:-1] + edges[1:]) / 2


def _segments(starts: ArrayLike, ends: ArrayLike) -> np.ndarray:
    """One coordinate of many separate lines in one trace."""
    return np.column_stack([starts, ends, np.full(np.shape(starts), np.nan)]).ravel()


def _trace(kind: str, name: str, x: ArrayLike, y: ArrayLike, **look: Any) -> Spec:
    points = {"x": np.asarray(x, float), "y": np.asarray(y, float)}
    return {"type": kind, "name": name, "legendgroup": name, "xhoverformat": ".3~r", **points, **look}


def _bars(name: str, x: ArrayLike, y: ArrayLike, colour: str, **look: Any) -> Spec:
    return _trace("bar", name, x, y, marker={"color": colour}, **look)


def _line(name: str, x: ArrayLike, y: ArrayLike, colour: str, *, width: float = 2.5, **look: Any) -> Spec:
    return _trace("scatter", name, x, y, mode="lines", line={"color": colour, "width": width}, **look)


def _dots(
    name: str, x: ArrayLike, y: ArrayLike, colour: str, *, size: int, symbol: str = "circle", **look: Any
) -> Spec:
    marker = {"color": colour, "size": size, "symbol": symbol, "line": {"width": 2 if "open" in symbol else 0}}
    return _trace("scatter", name, x, y, mode="markers", marker=marker, **look)


def _uprights(name: str, places: Sequence[float], top: float, colour: str) -> Spec:
    path = _segments(places, places), _segments([0] * len(places), [top] * len(places))
    return _trace("scatter", name, *path, mode="lines", line={"color": colour, "width": 2, "dash": "dash"})
