"""Figures of procedures that choose their own runs."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from expkit._core.errors import InputError
from expkit._core.text import rough
from expkit.doe.sequential.bifurcation import Bifurcation
from expkit.doe.sequential.constraints import ConstrainedSearch
from expkit.doe.sequential.kriging import SequentialKriging
from expkit.plots._base import draw, theme
from expkit.plots._base.axes import axis
from expkit.plots._base.layouts import Panel, figure, grid
from expkit.plots._base.registry import plot
from expkit.plots._base.theme import Spec
from expkit.plots.doe.metamodels import hover_settings

BLUE, RED, GREEN = theme.PALETTE[:3]

_VERDICTS = {
    "split": ("split", theme.PALETTE[5]),
    "important": ("important", RED),
    "small": ("below the threshold", "#CCCCCC"),
    "unclear": ("unclear", theme.PALETTE[4]),
    "negative": ("wrong sign", theme.PALETTE[3]),
    "open": ("still open", GREEN),
    "failed": ("runs failed", theme.GREY),
}
_MOST_NAMED = 24


@plot
def bifurcation_groups(screening: Bifurcation) -> Spec:
    """Each group as a bar over its factors, labelled with its summed effect, and its halves below it."""
    names, groups, data = list(screening.factors), screening.groups, []
    places = {name: place for place, name in enumerate(names)}
    for verdict, (words, colour) in _VERDICTS.items():
        if (own := groups[groups["verdict"] == verdict]).empty:
            continue
        effects = ["none" if np.isnan(effect) else rough(effect) for effect in own["effect"]]
        spans = zip(own["first"], own["last"], effects, strict=True)
        bars = draw.row_bars(
            own["size"],
            colour,
            rows=own["depth"],
            base=own["first"].map(places).to_numpy() - 0.5,
            width=0.8,
            outline={"color": "white", "width": 1 if len(names) < 200 else 0},
            name=words,
            text=[text if size >= len(names) / 25 else "" for text, size in zip(effects, own["size"], strict=True)],
            hovertext=[f"{theme.label(first)} to {theme.label(last)}: {effect}" for first, last, effect in spans],
            hoverinfo="text",
            **draw.LABELS_INSIDE,
        )
        data.append(bars)
    named = names if len(names) <= _MOST_NAMED else [names[0], *screening.important[:_MOST_NAMED], names[-1]]
    ticks = {"tickvals": [places[name] for name in named], "ticktext": [theme.label(name, 20) for name in named]}
    title = f"factors; a bar gives its group's effect on {theme.label(screening.response)}"
    depth = groups["depth"].max()
    xaxis = axis(title, range=[-0.5, len(names) - 0.5], showgrid=False, **ticks)
    yaxis = axis("splits", range=[depth + 0.6, -0.6], dtick=1, showgrid=False)
    return figure(data, xaxis, yaxis, int(190 + 38 * depth), barmode="overlay")


@plot
def kriging_steps(design: SequentialKriging) -> Spec:
    """For each added point, the standard error that chose it, and how far off the prediction then was."""
    if (steps := design.to_frame()).empty:
        raise InputError(f"No point was added, because {design.stopped}.")
    x, hover = steps.index.to_numpy(), hover_settings(steps[list(design.model.factors)])
    misses = abs(steps["observed"] - steps["predicted"])
    data = [
        draw.line(x, steps["standard_error"], BLUE, mode="lines+markers", name="largest standard error", **hover),
        draw.markers(x, misses, RED, 8, symbol="diamond", name="actual error there", **hover),
    ]
    xaxis = axis("added point", dtick=len(steps) // 15 + 1)
    yaxis = axis(f"error in {theme.label(design.model.response)}", rangemode="tozero")
    return figure(data, xaxis, yaxis, 400)


@plot
def constrained_path(search: ConstrainedSearch) -> Spec:
    """The goal, and below it each limited response, at every point in the order of running."""
    points, panels = search.points, []
    kinds: list[tuple[str, pd.Series, Callable[..., Spec]]] = [
        ("feasible", points["feasible"] & ~points["accepted"], partial(draw.markers, colour=theme.FAINT, size=7)),
        ("breaks a limit", ~points["feasible"], partial(draw.markers, colour=RED, size=7, symbol="x")),
        ("best so far", points["accepted"], partial(draw.steps, colour=BLUE, mode="lines+markers")),
    ]
    ends = [0.5, len(points) + 0.5]
    for name in (search.response, *search.limits):
        traces = []
        for words, rows, trace in kinds:
            own = points[rows]
            traces.append(trace(own.index, own[name], name=words, **hover_settings(own[list(search.factors)])))
        for limit in filter(np.isfinite, search.limits.get(name, ())):
            traces.append(draw.line(ends, [limit] * 2, RED, dash="dash", name="limit"))
        panels.append(Panel(traces, axis("point", range=ends), axis(f"mean {theme.label(name, 22)}")))
    return grid(panels, 190, columns=1, gap=24, shared="x")
