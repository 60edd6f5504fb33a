"""How selectors do: side by side, and while learning online."""

from typing import Any

import numpy as np

from expkit._core.errors import InputError
from expkit._core.text import confidence, rough
from expkit.plots import theme
from expkit.plots._base import draw
from expkit.plots._base.axes import axis, log_scale
from expkit.plots._base.draw import thinned
from expkit.plots._base.layouts import BESIDE, figure, heading, row_figure
from expkit.plots.registry import plot
from expkit.plots.selection.scenario import colours_of, measure_axis
from expkit.plots.theme import Spec
from expkit.selection import Comparison, Evaluation, Gamble
from expkit.selection.evaluation import BASELINE

_MOST_STEPS = 1000
# An interval that reaches further left would squeeze all else into a corner.
_LEFTMOST = -1.0


@plot
def selector_gaps(result: Comparison | Evaluation) -> Spec:
    """The share of the gap between single and virtual best that each method closes, with its interval."""
    found = list(result.evaluations.values()) if isinstance(result, Comparison) else [result]
    if found[0].gap_closed is None:
        raise InputError(
            f"No algorithm beats {result.scenario.single_best_algorithm} anywhere: there is no gap to draw."
        )
    gaps = np.array([own.gap_closed for own in found], dtype=float)
    low, high = np.array([own.gap_interval for own in found], dtype=float).T
    first = min(0, gaps.min(), max(low.min(), _LEFTMOST + min(gaps.min(), 0)))
    last = max(1, gaps.max())
    room = 0.04 * (last - first)
    # Ends beyond the axis run out of the figure.
    ends = np.clip([low, high], first - 2 * room, last + 2 * room)
    trace = draw.markers(
        gaps,
        np.arange(len(found)),
        theme.ACCENT,
        10,
        error_x=draw.error_bars(gaps, ends[0], ends[1], theme.ACCENT),
        hovertext=[f"{measure_axis(own.scenario)}: {rough(own.score, 4)}" for own in found],
        hover="%{y} closes %{x:.0%}<br>%{hovertext}",
    )
    title = f"gap closed, with {confidence(found[0].alpha)} intervals"
    xaxis = axis(title, range=[first - room, last + room], tickformat=",.0%")
    rules = [draw.rule(0, dash="dot", layer="below"), draw.rule(1, dash="dash", layer="below")]
    notes = [
        draw.note_above(
            BASELINE if found[0]._hindsight else "single best", 0, xanchor="right" if first < -5 else "center"
        ),
        draw.note_above("virtual best", 1, xanchor="left" if first < -5 else "center"),
    ]
    names = [own.method for own in found]
    return row_figure([trace], names, xaxis, taller=15, shapes=rules, annotations=notes, margin={"t": 35, "r": 60})


@plot
def gamble_curve(result: Gamble) -> Spec:
    """The total cost above the virtual best as instances are played. A curve that flattens has learned."""
    history = result.history
    shown = thinned(len(history), _MOST_STEPS)
    named = f"single best ({theme.label(result.scenario.single_best_algorithm, 32)})"
    single = BASELINE if result._hindsight else named
    traces = []
    for column, name, colour, dash in (
        ("cost", "GambleTA", theme.ACCENT, None),
        ("single best", single, theme.GREY, "dot"),
    ):
        y = (history[column] - history["virtual best"]).cumsum().to_numpy()[shown]
        traces.append(draw.steps(shown + 1, y, colour, dash=dash, name=name, hover="%{y:,.4~r} after %{x} instances"))
    yaxis = axis(f"total {result.scenario.measure} above the virtual best", rangemode="tozero")
    return figure(traces, _played(result), yaxis, 400)


@plot
def gamble_allocators(result: Gamble) -> Spec:
    """The probability with which the bandit draws each time allocator."""
    shown = thinned(len(result.probabilities), _MOST_STEPS)
    # Shades of the accent, since the palette stands for algorithms.
    shades = [theme.FAINT, *(theme.translucent(theme.ACCENT, opacity) for opacity in (0.2, 0.45, 0.7, 1))]
    traces = [
        _layer(str(name), shown + 1, column.to_numpy()[shown], shade)
        for (name, column), shade in zip(result.probabilities.items(), shades, strict=True)
    ]
    return _stack(traces, _played(result), "probability of the allocator")


def eventful(result: Gamble) -> list[str]:
    """The instances that had a race: those whose shares changed most often first, and of these the latest."""
    allocations = result.history["allocations"].iloc[::-1]
    return allocations[allocations > 0].sort_values(ascending=False, kind="stable").index.tolist()


@plot
def gamble_shares(result: Gamble, *, instance: str | None = None) -> Spec:
    """Each algorithm's share of the core during one race; by default that whose shares changed most often."""
    instance = next(iter(eventful(result)), result.history.index[0]) if instance is None else str(instance)
    shares = result.shares(instance)
    if shares.empty:
        raise InputError(f"{instance!r} had no race: its features solved it, or took all the time.")
    duration = result.history["time"][instance] - result.scenario.feature_costs[instance]
    times = np.append(shares.index, max(duration, shares.index[-1]))
    colours = colours_of(result.scenario)
    layers = [(theme.label(name, 32), shares[name], colours[name]) for name in shares if name in colours]
    if others := [name for name in shares if name not in colours]:
        name = theme.label(others[0], 32) if len(others) == 1 else f"{len(others)} others"
        layers.append((name, shares[others].sum(axis=1), theme.FAINT))
    traces = [
        _layer(name, np.repeat(times, 2)[1:-1], np.repeat(own.to_numpy(), 2), colour)
        for name, own, colour in layers
        if own.any()
    ]
    scale: Spec = {"range": [0, times[-1] or 1]}
    if len(times) > 2 and times[-1] > 20 * times[1] > 0:
        scale = log_scale(times[1] / 4, times[-1])
        traces = [trace | {"x": np.maximum(trace["x"], times[1] / 4)} for trace in traces]
    winner, allocator = result.choices[instance], result.history["allocator"][instance]
    end = f"solved by {theme.label(winner, 32)}" if isinstance(winner, str) else "unsolved"
    title = heading(f"{theme.label(instance, 40)}: allocator “{allocator}”, {end}")
    return _stack(traces, axis("time after the features", **scale), "share of the core", title=title)


def _played(result: Gamble) -> Spec:
    return axis("instances played", range=[1, len(result.history)])


def _layer(name: str, x: np.ndarray, y: np.ndarray, colour: str) -> Spec:
    return draw.line(x, y, theme.GREY, 0.5, stackgroup="all", fillcolor=colour, name=name, hovertemplate="%{y:.0%}")


def _stack(traces: list[Spec], xaxis: Spec, quantity: str, **settings: Any) -> Spec:
    return figure(traces, xaxis, axis(quantity, range=[0, 1], tickformat=".0%"), 340, legend=BESIDE, **settings)
