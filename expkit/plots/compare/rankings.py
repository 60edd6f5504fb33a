"""Who is ahead: the critical difference diagram, intervals and ranks by slice; and the algorithms two by two."""

from collections.abc import Sequence
from typing import Literal, get_args

import numpy as np
from scipy import optimize

from expkit._core.arguments import one_of
from expkit._core.errors import InputError
from expkit._core.text import listing, rough
from expkit.compare import Comparison, SlicedComparison
from expkit.compare._text import correction_words
from expkit.compare.verdicts import least_difference
from expkit.plots._base import draw, series, theme
from expkit.plots._base.axes import UPRIGHT_LABELS, ZERO_LINE, axis, colour_bar, named_ticks
from expkit.plots._base.draw import thinned
from expkit.plots._base.layouts import BESIDE, figure, row_figure, stacked_rows
from expkit.plots._base.registry import plot
from expkit.plots._base.series import assign_colours
from expkit.plots._base.theme import Spec

# In pixels.
_ROW, _FAN, _BAR_GAP, _LETTER, _CAPITAL = 22, 24, 13, 7.4, 10
_MOST_SLICES_AS_LINES = 24
Numbers = Literal["pvalue", "effect"]
NUMBERS: tuple[Numbers, ...] = get_args(Numbers)
# Pale enough for dark text on either theme.
_LOSES, _EVEN, _WINS = "#E8975A", "#F4F4F4", "#5FA8D3"
_MOST_WITH_NUMBERS, _MOST_NAMED, _MOST_BARS = 14, 60, 1000


def colours_of(result: Comparison) -> dict[str, str]:
    """The best get the colours, where there are not enough for all."""
    return series.colours(result.roster, result.ranked)


def measure_axis(result: Comparison, prefix: str = "") -> str:
    return theme.label(prefix + result.costs.measure, 70)


def _footnote(text: str, result: Comparison) -> Spec:
    """A line below a figure, with the test of pairs that it rests on."""
    pairwise = result.tests.pairwise
    test = (pairwise.name if pairwise.names is None else "each pair's own test") + correction_words(result)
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
    if result.method.is_by_rank and result.question == "class" and len(names) <= 12:
        low, high = 1, len(names)
    pad = 0.05 * (high - low or abs(high) or 1)
    left, right = (low - pad, high + pad)[::direction]
    gap = _BAR_GAP if len(result.groups) <= 15 else 8
    top = _FAN + gap * len(result.groups)
    half = -(-len(names) // 2)
    # Lines that start close together fan out, so that each dot has a place of its own.
    apart = direction * (high - low + 2 * pad) * min(0.025, 0.8 / len(names)) * np.arange(len(names))
    lanes = optimize.isotonic_regression(places - apart, increasing=direction > 0).x
    lanes = np.clip(lanes, *sorted([left + (right - left) / 50, right - (right - left) / 50 - apart[-1]])) + apart
    traces = []
    labels = []
    short = theme.labels(names, 30)
    for i, (name, place, lane) in enumerate(zip(names, places, lanes, strict=True)):
        is_left = i < half
        colour = colours.get(name, theme.GREY)
        depth = top + _ROW * (0.5 + (i if is_left else len(names) - 1 - i))
        edge = left if is_left else right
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
    labels.append(_footnote(_key(result), result))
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
    test, least = least_difference(result)
    names, places, title, direction = _places(result)
    colours = colours_of(result)
    traces = []
    for row, (name, place) in enumerate(zip(names, places, strict=True)):
        colour = colours.get(name, theme.GREY)
        hover = f"{theme.label(name)}: %{{x:,.6~r}}"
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
    slices = result.corrected
    roster = next(iter(result.slices.values())).roster
    ranks = np.full((len(roster), len(slices)), np.nan)
    is_best = np.zeros((len(roster), len(slices)), dtype=bool)
    rows = {name: row for row, name in enumerate(roster)}
    for column, each in enumerate(slices.values()):
        ranks[[rows[name] for name in each.costs.algorithms], column] = each.tests.ranks_among_algorithms
        is_best[[rows[name] for name in each.best], column] = True
    present = np.flatnonzero(~np.isnan(ranks).all(axis=1))
    order = present[np.argsort(np.nanmean(ranks[present], axis=1), kind="stable")]
    names = [roster[row] for row in order]
    ticks = named_ticks(list(slices), 28)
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
        x = np.arange(len(slices))
        y = ranks[rows[name]]
        hover = f"{theme.label(name)} on %{{x}}: %{{y:.2f}}"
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
    tests = result.tests
    sign = int(result.costs.sign)
    names = [result.costs.algorithms[j] for j in tests.order]
    if result.method.is_by_rank:
        return names, tests.mean_ranks[tests.order], "mean rank", 1
    return names, tests.means[tests.order] * sign, measure_axis(result, "mean "), sign


def _shown(place: float, places: np.ndarray, result: Comparison) -> str:
    if result.method.is_by_rank:
        return f"{place:.2f}"
    return rough(place, 3 + int(np.log10(max(1, abs(places).max() / (np.ptp(places) or np.inf)))))


def _key(result: Comparison) -> str:
    control = "" if result.method.control is None else f" from {theme.label(result.method.control, 30)}"
    if not result.groups:
        return f"No bars: all differ significantly{control}"
    return f"Dots on one bar: no significant difference{control}"


@plot
def pair_matrix(result: Comparison, *, numbers: Numbers = "pvalue") -> Spec:
    """Colour is A12, the chance that a run of the row beats one of the column. Significant pairs are bold, or dotted.

    numbers: what the cells say, the adjusted `"pvalue"` or the `"effect"`.
    """
    numbers = one_of("numbers", numbers, NUMBERS)
    names = result.ranked
    k = len(names)
    ranked = np.ix_(result.order, result.order)
    pvalues = np.where(result.meetings, result.adjusted_matrix, np.nan)[ranked]
    shares = np.where(np.isnan(pvalues), np.nan, result.tests.head_to_head.a12[0][ranked])
    heatmap = draw.heatmap(
        shares,
        ends=(0, 1),
        scale=[[0, _LOSES], [0.5, _EVEN], [1, _WINS]],
        gaps=(k <= _MOST_NAMED, k <= _MOST_NAMED),
        customdata=list(pvalues),
        colorbar=colour_bar("chance that the row wins (A12)"),
        hoverongaps=False,
        hover="%{y} against %{x}<br>A12 = %{z:.2f}, adjusted p = %{customdata:.2~g}",
    )
    if k <= _MOST_WITH_NUMBERS:
        y, x = np.nonzero(~np.isnan(pvalues))
        texts = [_cell(p, share, numbers, result.alpha) for p, share in zip(pvalues[y, x], shares[y, x], strict=True)]
        marks = draw.texts(x, y, texts, {"color": "#222222", "size": 13 if k <= 9 else 11})
    else:
        y, x = np.nonzero(pvalues <= result.alpha)
        marks = draw.markers(x, y, "#222222", max(1, min(5, 150 / k)), hoverinfo="skip")
    side = {"showgrid": False, "showline": False, "ticks": "", "tickfont": {"size": 13 if k <= 20 else 9}}
    side |= {"showticklabels": k <= _MOST_NAMED, **named_ticks(names, 24)}
    xaxis = axis(None, range=[-0.5, k - 0.5], side="top", **side)
    yaxis = axis(None, range=[k - 0.5, -0.5], ticklabelstandoff=6, **side)
    said = "adjusted p-values" if numbers == "pvalue" else "A12"
    key = f"Numbers: {said}. A star" if k <= _MOST_WITH_NUMBERS else "A dot"
    notes = [_footnote(f"{key}: a significant difference", result)]
    settings = {"showlegend": False, "meta": {"pairs": names}, "margin": {"t": 30, "b": 30}, "annotations": notes}
    return figure([heatmap, marks], xaxis, yaxis, min(775, max(275, 95 + 42 * k)), **settings)


@plot
def win_tie_loss(result: Comparison, *, algorithm: str | None = None) -> Spec:
    """On how many shared instances `algorithm`, by default the control or the first, is ahead of each other one."""
    names = result.costs.algorithms
    total = len(result.costs.instances)
    if total == 1:
        raise InputError("Wins and losses are counted over instances, and there is only one.")
    own = result.choose_pair(result.method.control if algorithm is None else algorithm, None)[0]
    others = result.order[result.order != own]
    won, lost = result.wins[own, others], result.wins[others, own]
    parts = (
        ("wins", won, _WINS),
        ("ties", result.meetings[own, others] - won - lost, "#CCCCCC"),
        ("loses", lost, _LOSES),
    )
    traces = [
        draw.row_bars(
            counts,
            colour,
            name=f"{theme.labels(names, 30)[names[own]]} {verb}" if verb == "wins" else verb,
            text=[str(amount or "") for amount in counts],
            textfont={"color": "#222222"},
            hover=f"{verb} against %{{y}} on %{{x}} instances",
            **draw.LABELS_INSIDE,
        )
        for verb, counts, colour in parts
    ]
    return stacked_rows(traces, [names[j] for j in others], axis("instances", range=[0, total], showgrid=False))


@plot
def pair_differences(result: Comparison, *, a: str | None = None, b: str | None = None) -> Spec:
    """The mean of `a` less that of `b` on each instance that both ran, from a's best instance to its worst.

    Where runs failed or are unequal in number, rank tests go by the chance to win, and so do the bars.
    """
    costs = result.costs
    i, j = result.choose_pair(a, b)
    a, b = costs.algorithms[i], costs.algorithms[j]
    if result.method.is_by_rank and not result.tests.head_to_head.is_even[i, j]:
        excess, sign = -result.tests.head_to_head.edges(i, j), -1.0
        title = f"chance that {theme.label(a, 20)} wins,<br>less one half"
    else:
        excess, sign = costs.means.table[:, i] - costs.means.table[:, j], costs.sign
        title = f"{' − '.join(theme.labels([a, b], 20).values())}<br>{measure_axis(result)}"
    instances = np.array(costs.instances)[~np.isnan(excess)].tolist()
    excess = excess[~np.isnan(excess)]
    if not instances:
        raise InputError(f"No instance has results of both {a} and {b}.")
    places = thinned(len(excess), _MOST_BARS)
    order = np.argsort(excess, kind="stable")[places]
    colours = colours_of(result)
    if a not in colours or b not in colours:
        colours = assign_colours(result.roster, [a, b])
    traces = [
        draw.bars(
            places[side] + 1,
            excess[order[side]] * sign,
            colours[name],
            outline={"width": 0},
            width=0.8 if len(excess) <= 150 else len(excess) / len(places),
            name=f"{theme.labels([a, b], 30)[name]} is better",
            hovertext=[theme.label(instances[each]) for each in order[side]],
            hover="%{hovertext}: %{y:,.4~r}",
        )
        for name, side in ((a, excess[order] < 0), (b, excess[order] > 0))
    ]
    ticks: Spec = {}
    if len(excess) <= _MOST_NAMED:
        ticks = named_ticks([instances[each] for each in order], 24) | UPRIGHT_LABELS | {"tickvals": places + 1}
    xaxis = axis("instance", range=[0.3, len(excess) + 0.7], showgrid=False, **ticks)
    return figure(traces, xaxis, axis(title, **ZERO_LINE), 420 if ticks else 340, barmode="overlay")


def _cell(pvalue: float, share: float, numbers: Numbers, alpha: float) -> str:
    text = f"{share:.2f}" if numbers == "effect" else "&lt;0.001" if pvalue < 0.001 else f"{pvalue:.3f}"
    return f"<b>{text}*</b>" if pvalue <= alpha else text
