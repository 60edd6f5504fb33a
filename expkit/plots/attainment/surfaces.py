"""Attainment surfaces, and slices through them."""

from collections.abc import Sequence

import numpy as np

from expkit._core.errors import InputError
from expkit.attainment import EAF, Slice
from expkit.attainment.run_arrays import Goal, Runs, level_of
from expkit.plots import theme
from expkit.plots._base import draw
from expkit.plots._base.axes import axis
from expkit.plots._base.layouts import figure
from expkit.plots.attainment.plane import Plane, Range, Reference, objective_axis, padded_range
from expkit.plots.registry import plot
from expkit.plots.theme import Spec

_DASHES = ("dot", "dash", "dashdot", "longdash", "longdashdot")


def level_name(percentile: float) -> str:
    return {0: "best", 50: "median", 100: "worst"}.get(percentile, f"{percentile:g}%")  # type: ignore[call-overload]


def default_band(eaf: EAF, algorithms: Sequence[str]) -> tuple[int, int]:
    """The outermost levels that can be compared between these algorithms."""
    return (0, 100) if len({eaf.n_runs[name] for name in algorithms}) == 1 else (25, 75)


@plot
def attainment_surfaces(
    eaf: EAF,
    *,
    percentiles: float | Sequence[float] | None = None,
    algorithms: Sequence[str] | None = None,
    band: tuple[float, float] | None = None,
    raw_runs: bool = False,
    reference: Reference = None,
    goal: Goal | None = None,
    log_x: bool = False,
    log_y: bool = False,
    range_x: Range = None,
    range_y: Range = None,
) -> Spec:
    """Attainment surfaces: by default the best, median and worst of each algorithm.

    percentiles: the levels to draw; 0 is the best surface and 100 the worst. Those two drift apart as runs are
        added, so with unequal numbers of runs the default is the quartiles.
    algorithms: those drawn in colour, by default the first eight. The others get one grey surface.
    band: two percentiles to shade between, such as the quartiles `(25, 75)`.
    raw_runs: also draw each run's own front.
    reference: points to mark, such as a known front.
    goal: one goal to mark.
    range_x, range_y: the window; by default it holds the points of all algorithms.
    """
    plane = Plane.of(eaf, reference, (log_x, log_y), (range_x, range_y))
    chosen = theme.in_colour(eaf, algorithms)
    if percentiles is None:
        low, high = default_band(eaf, chosen)
        percentiles = (low, 50, high)
    levels = np.atleast_1d(percentiles).tolist()
    if not levels or (band is not None and np.shape(band) != (2,)):
        raise InputError(f"Expected at least one percentile and a band of two, got {percentiles!r} and {band!r}.")
    colours = theme.colours(eaf._roster, chosen)
    for level in levels:
        level_of(level, 1)
    main = min(levels, key=lambda level: abs(level - 50))
    dashes = {level: _DASHES[i % len(_DASHES)] for i, level in enumerate(level for level in levels if level != main)}
    dashes[main] = "solid"

    def surface(name: str, percentile: float, colour: str, width: float, /, **more: object) -> Spec:
        runs = eaf._runs[name]
        needed = level_of(percentile, len(runs))
        hover = f"{theme.label(name)}: at least {needed} of {len(runs)} runs"
        meta = {"algorithm": name, "percentile": percentile}
        return plane.line(plane.path(runs.surface(needed), _end(eaf, name)), hover, colour, width, meta=meta, **more)

    others = [name for name in eaf.algorithms if name not in chosen]
    behind = [surface(name, main, theme.FAINT, 1, legendgroup="others") for name in others]
    lines = []
    for name in chosen:
        colour, group = colours[name], f"algorithm {eaf.algorithms.index(name)}"
        if band is not None:
            edge, fill = theme.translucent(colour, 0.45), theme.translucent(colour, min(0.14, 0.45 / len(chosen)))
            shade = {"fill": "tonexty", "hoveron": "points", "fillcolor": fill}
            behind.append(surface(name, min(band), edge, 0.8, legendgroup=group))
            behind.append(surface(name, max(band), edge, 0.8, legendgroup=group, **shade))
        if raw_runs:
            behind.append(_raw_runs(plane, eaf._runs[name], _end(eaf, name), colour, group))
        for level in levels:
            key = {"name": theme.label(name), "legendgroup": group, "showlegend": level == main}
            lines.append(surface(name, level, colour, 2.2 if level == main else 1.3, dash=dashes[level], **key))
    keys = [draw.key(level_name(level), width=1.5, dash=dashes[level]) for level in levels]
    if band is not None:
        keys.append(draw.key(f"{level_name(min(band))} to {level_name(max(band))}", "rgba(128,128,128,0.25)", 10))
    if others:
        keys.append(draw.key("other algorithms", theme.FAINT, 1, legendgroup="others"))
    return plane.figure([*behind, *lines, *keys, *plane.marks(goal)])


@plot
def convergence(
    eaf: EAF,
    *,
    band: tuple[float, float] = (25, 75),
    algorithms: Sequence[str] | None = None,
    log_x: bool = False,
    log_y: bool = False,
) -> Spec:
    """The median best value over time, in a band of two percentiles, for an EAF of `traces_to_fronts`."""
    return attainment_surfaces.spec(eaf, percentiles=50, band=band, algorithms=algorithms, log_x=log_x, log_y=log_y)


def _end(eaf: EAF, algorithm: str) -> float:
    """A line ends at its algorithm's budget, if others went on."""
    budget = eaf._budgets.get(algorithm, np.inf)
    return budget if budget < max(eaf._budgets.values(), default=0) else np.inf


def _raw_runs(plane: Plane, runs: Runs, end: float, colour: str, group: str) -> Spec:
    """All runs in one trace, with gaps between them."""
    gap = np.full((1, 2), np.nan)
    path = np.concatenate([part for front in runs.fronts for part in (plane.path(front, end), gap)])
    return plane.line(path, None, theme.translucent(colour, 0.3), 0.6, legendgroup=group, meta={"raw_runs": len(runs)})


@plot
def attainment_slice(slice: Slice, *, log_x: bool = False, range_x: Range = None) -> Spec:
    """The distribution of one objective over runs, with the other held to a value.

    A curve that stays below 100% has runs without any point inside the limit.
    """
    eaf, free = slice._eaf, 1 - slice._axis
    sign = eaf._space.signs[free]
    reached = np.concatenate(list(slice._best.values()))
    reached = reached[np.isfinite(reached)]
    limits = padded_range(slice.other, (reached if len(reached) else eaf._extent[:, free]) * sign, log_x, range_x)
    start, end = sorted(sign * limit for limit in limits)
    colours = theme.colours(eaf._roster, list(slice._best))
    traces = []
    for name, best in slice._best.items():
        values, counts = np.unique(best[np.isfinite(best)], return_counts=True)
        shares = np.r_[0, counts.cumsum(), counts.sum()] / len(best)
        x = np.r_[values.min(initial=start), values, values.max(initial=end)] * sign
        label = theme.label(name)
        hover = f"{label}<br>%{{y:.0%}} of runs reach %{{x:,.8~r}}"
        traces.append(draw.steps(x, shares, colours[name], 2.2, name=label, meta={"algorithm": name}, hover=hover))
    held = theme.label(eaf._space.bound(slice._axis, slice.value), 40)
    yaxis = axis(f"runs that reach it with {held}", range=[-0.03, 1.03], tickformat=".0%")
    return figure(traces, objective_axis(slice.other, eaf.maximize[free], limits, log_x), yaxis, 400)
