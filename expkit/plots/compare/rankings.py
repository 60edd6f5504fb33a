"""Who is ahead, and who cannot be told apart."""

from collections.abc import Sequence

import numpy as np
from scipy import optimize

from expkit._core.text import listing, rough
from expkit.compare import Comparison, SlicedComparison
from expkit.compare._text import CORRECTED
from expkit.compare.costs import Blocks
from expkit.plots._base import draw, series, theme
from expkit.plots._base.axes import UPRIGHT_LABELS, axis, colour_bar, named_ticks
from expkit.plots._base.layouts import BESIDE, figure, row_figure
from expkit.plots._base.registry import plot
from expkit.plots._base.theme import Spec

# In pixels.
_ROW, _FAN, _BAR_GAP, _LETTER, _CAPITAL = 22, 24, 13, 7.4, 10
_MOST_SLICES_AS_LINES = 24


def colours_of(result: Comparison) -> dict[str, str]:
    """The best get the colours, where there are not enough for all."""
    return series.colours(result._roster, result.ranked)


def measure_axis(result: Comparison, prefix: str = "") -> str:
    return theme.label(prefix + result.costs.measure, 70)


def footnote(text: str, result: Comparison) -> Spec:
    """A line below a figure, with the test of pairs that it rests on."""
    tests = result._tests
    name = tests.pairwise.name if tests.pairwise.names is None else "each pair's own test"
    test = name + (CORRECTED.get(result._method.correction, "") if len(tests.pairs) > 1 else "")
    look = {"xref": "paper", "yref": "paper", "yanchor": "top", "yshift": -4, "font": {"size": 11, "color": theme.GREY}}
    return draw.note(f"{text} ({test}, level {result.alpha:g})", 0.5, 0, **look)


@plot
def critical_difference(result: Comparison) -> Spec:
    """Demšar's diagram. A bar joins the algorithms marked on it, among which no pair differs significantly.

    The bars come from the same tests as the verdict. In the parametric and permutation families the axis has means.
    """
    names, places, title, direction = _places(result)
    colours = colours_of(result)
    low, high = places.min(), places.max()
    data = result._tests.data
    if result._is_by_rank and isinstance(data, Blocks) and data.cost.shape[2] == 1 and len(names) <= 12:
        low, high = 1, len(names)
    pad = 0.05 * (high - low or abs(high) or 1)
    left, right = (low - pad, high + pad)[::direction]
    gap = _BAR_GAP if len(result.groups) <= 15 else 8
    top, half = _FAN + gap * len(result.groups), -(-len(names) // 2)
    # Lines that start close together fan out, so that each dot has a place of its own.
    apart = direction * (high - low + 2 * pad) * min(0.025, 0.8 / len(names)) * np.arange(len(names))
    lanes = optimize.isotonic_regression(places - apart, increasing=direction > 0).x
    lanes = np.clip(lanes, *sorted([left + (right - left) / 50, right - (right - left) / 50 - apart[-1]])) + apart
    traces, labels, short = [], [], theme.labels(names, 30)
    for i, (name, place, lane) in enumerate(zip(names, places, lanes, strict=True)):
        is_left, colour = i < half, colours.get(name, theme.GREY)
        depth, edge = top + _ROW * (0.5 + (i if is_left else len(names) - 1 - i)), left if is_left else right
        x, y = np.array([place, lane, lane, edge]), np.array([0, _FAN - 8, depth, depth])
        traces.append(draw.line(x, y, colour, 1.6 if name in colours else 0.7, hoverinfo="skip"))
        text = [short[name], f'<span style="color:{theme.GREY}">{_shown(place, places, result)}</span>']
        anchor = {"xanchor": "right", "xshift": -4} if is_left else {"xanchor": "left", "xshift": 4}
        labels.append(
            draw.note("  ".join(text[:: 1 if is_left else -1]), int(not is_left), depth, xref="paper", **anchor)
        )
    for row, members in enumerate(result.groups):
        group = sorted(members, key=names.index)
        traces.append(_group_bar(group, lanes[[names.index(name) for name in group]], row, gap, colours))
    labels.append(footnote(_key(result), result))
    widths = [_width(name[:30] + _shown(place, places, result)) for name, place in zip(names, places, strict=True)]
    margin = {"l": 25 + max(widths[:half]), "r": 25 + max(widths[half:]), "t": 60, "b": 34}
    xaxis = axis(title, range=[left, right], side="top", mirror=False, showgrid=False, fixedrange=True)
    yaxis = {"visible": False, "range": [top + _ROW * half, 0], "fixedrange": True}
    return figure(traces, xaxis, yaxis, 94 + top + _ROW * half, annotations=labels, margin=margin, showlegend=False)


def _group_bar(group: list[str], lanes: np.ndarray, row: int, gap: int, colours: dict[str, str]) -> Spec:
    outline = {"color": "white", "width": 0.8}
    dots = {"color": [colours.get(name, theme.GREY) for name in group], "size": gap * 0.7, "line": outline}
    hover = theme.label(listing(group, most=6, quote=False), 150)
    y = np.full(len(group), _FAN + gap * row)
    return draw.line(lanes, y, theme.GREY, gap * 0.3, marker=dots, meta={"group": group}, hover=hover)


def _width(text: str) -> float:
    """About how many pixels a label takes. Algorithms' names are often all capitals, which are wider."""
    return sum(_CAPITAL if letter.isupper() else _LETTER for letter in text)


@plot
def msd_intervals(result: Comparison) -> Spec:
    """Each mean or mean rank, ± half the minimal significant difference. Those that do not overlap differ.

    The test is one with a single threshold, and the axis names it. These are no confidence intervals.
    """
    test, least = result._least_difference
    names, places, title, direction = _places(result)
    colours, traces = colours_of(result), []
    for row, (name, place) in enumerate(zip(names, places, strict=True)):
        colour, hover = colours.get(name, theme.GREY), f"{theme.label(name)}: %{{x:,.6~r}}"
        traces.append(draw.estimate(row, place, place - least / 2, place + least / 2, colour, hover=hover))
    title += f" ± half the minimal significant difference ({rough(least)}; {test}, level {result.alpha:g})"
    pale = theme.translucent(colours.get(names[0], theme.GREY), 0.1)
    band = draw.shade(places[0] - least / 2, places[0] + least / 2, pale)
    return row_figure(traces, names, axis(title, autorange=True if direction > 0 else "reversed"), shapes=[band])


@plot
def ranking_by_slice(result: SlicedComparison, *, algorithms: Sequence[str] | None = None) -> Spec:
    """Mean ranks across the slices. A filled mark is not significantly behind the first of its slice.

    Ranks among single runs are scaled to those among algorithms. Many slices give a map.
    """
    slices, roster = result._corrected, next(iter(result.slices.values()))._roster
    ranks, is_best = np.full((len(roster), len(slices)), np.nan), np.zeros((len(roster), len(slices)), dtype=bool)
    rows = {name: row for row, name in enumerate(roster)}
    for column, each in enumerate(slices.values()):
        own, k = each._tests.mean_ranks, len(each.ranked)
        data = each._tests.data
        ranked = data.cost[0].size if isinstance(data, Blocks) else len(data.cost)
        ranks[[rows[name] for name in each.costs.algorithms], column] = (own - 0.5) * k / ranked + 0.5
        is_best[[rows[name] for name in each.best], column] = True
    present = np.flatnonzero(~np.isnan(ranks).all(axis=1))
    order = present[np.argsort(np.nanmean(ranks[present], axis=1), kind="stable")]
    names, ticks = [roster[row] for row in order], named_ticks(list(slices), 28)
    xaxis = axis(theme.label(result.by), range=[-0.5, len(slices) - 0.5], showgrid=False)
    if len(slices) > _MOST_SLICES_AS_LINES:
        return _rank_map(names, ranks[order], is_best[order], xaxis, ticks)
    traces = []
    for name, colour, key in series.drawn(roster, names, algorithms):
        shape = series.SYMBOLS[colour]
        marker = {
            "symbol": [shape if best else f"{shape}-open" for best in is_best[rows[name]]],
            "size": 5 if colour == theme.FAINT else 11,
            "line": {"width": 1.5, "color": colour},
        }
        x, y, hover = np.arange(len(slices)), ranks[rows[name]], f"{theme.label(name)} on %{{x}}: %{{y:.2f}}"
        traces.append(draw.line(x, y, colour, series.width(colour, 1.8), marker=marker, hover=hover, **key))
    yaxis = axis("mean rank (1 is best)", range=[len(names) + 0.3, 0.7], dtick=1 if len(names) <= 12 else None)
    return figure(traces, xaxis | ticks, yaxis, 420, legend=BESIDE)


def _rank_map(names: list[str], ranks: np.ndarray, is_best: np.ndarray, xaxis: Spec, ticks: Spec) -> Spec:
    is_legible = ranks.shape[1] <= 60
    look = {"reversescale": True, "colorbar": colour_bar("mean rank"), "hover": "%{y} on %{x}: %{z:.2f}"}
    heatmap = draw.heatmap(ranks, ends=(1, len(names)), scale="Viridis", gaps=(is_legible, 1), **look)
    y, x = np.nonzero(is_best)
    outline = {"color": "white", "width": 0.5 if is_legible else 0}
    dots = draw.markers(x, y, "#222222", 6 if is_legible else 2, outline=outline, hoverinfo="skip")
    labels = UPRIGHT_LABELS if is_legible else {"showticklabels": False, "ticks": ""}
    return row_figure([heatmap, dots], names, xaxis | ticks | labels, row_lines=False, taller=90 if is_legible else 0)


def _places(result: Comparison) -> tuple[list[str], np.ndarray, str, int]:
    """The algorithms in the order of the axis; their places on it; its name; and -1 if larger is better."""
    tests, sign = result._tests, int(result.costs.sign)
    names = [result.costs.algorithms[j] for j in tests.order]
    if result._is_by_rank:
        return names, tests.mean_ranks[tests.order], "mean rank", 1
    return names, tests.means[tests.order] * sign, measure_axis(result, "mean "), sign


def _shown(place: float, places: np.ndarray, result: Comparison) -> str:
    if result._is_by_rank:
        return f"{place:.2f}"
    return rough(place, 3 + int(np.log10(max(1, abs(places).max() / (np.ptp(places) or np.inf)))))


def _key(result: Comparison) -> str:
    control = "" if result._method.control is None else f" from {theme.label(result._method.control, 30)}"
    if not result.groups:
        return f"No bars: all differ significantly{control}"
    return f"Dots on one bar: no significant difference{control}"
