"""Algorithms two by two."""

from typing import Literal, get_args

import numpy as np

from expkit._core.arguments import one_of
from expkit._core.errors import InputError
from expkit.compare import Comparison
from expkit.plots._base import draw, theme
from expkit.plots._base.axes import UPRIGHT_LABELS, ZERO_LINE, axis, colour_bar, named_ticks
from expkit.plots._base.draw import thinned
from expkit.plots._base.layouts import figure, stacked_rows
from expkit.plots._base.registry import plot
from expkit.plots._base.series import assign_colours
from expkit.plots._base.theme import Spec
from expkit.plots.compare.rankings import colours_of, footnote, measure_axis

Numbers = Literal["pvalue", "effect"]
NUMBERS = get_args(Numbers)
# Pale enough for dark text on either theme.
_LOSES, _EVEN, _WINS = "#E8975A", "#F4F4F4", "#5FA8D3"
_MOST_WITH_NUMBERS, _MOST_NAMED, _MOST_BARS = 14, 60, 1000


@plot
def pair_matrix(result: Comparison, *, numbers: Numbers = "pvalue") -> Spec:
    """Colour is A12, the chance that a run of the row beats one of the column. Significant pairs are bold, or dotted.

    numbers: what the cells say, the adjusted `"pvalue"` or the `"effect"`.
    """
    one_of("numbers", numbers, NUMBERS)
    names, tests = result.ranked, result._tests
    k, ranked, (a, b) = len(names), np.ix_(result._order, result._order), tests.pairs.T
    pvalues = np.full((k, k), np.nan)
    pvalues[a, b] = pvalues[b, a] = np.where(result._meetings[a, b], result._adjusted, np.nan)
    pvalues = pvalues[ranked]
    shares = np.where(np.isnan(pvalues), np.nan, result._dominance.share[ranked])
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
    notes = [footnote(f"{key}: a significant difference", result)]
    settings = {"showlegend": False, "meta": {"pairs": names}, "margin": {"t": 30, "b": 30}, "annotations": notes}
    return figure([heatmap, marks], xaxis, yaxis, min(775, max(275, 95 + 42 * k)), **settings)


@plot
def win_tie_loss(result: Comparison, *, algorithm: str | None = None) -> Spec:
    """On how many shared instances `algorithm`, by default the control or the first, is ahead of each other one."""
    names, total = result.costs.algorithms, len(result.costs.instances)
    if total == 1:
        raise InputError("Wins and losses are counted over instances, and there is only one.")
    own = result._pair(result._method.control if algorithm is None else algorithm, None)[0]
    others = result._order[result._order != own]
    won, lost = result._wins[own, others], result._wins[others, own]
    parts = (
        ("wins", won, _WINS),
        ("ties", result._meetings[own, others] - won - lost, "#CCCCCC"),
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
    costs, (i, j) = result.costs, result._pair(a, b)
    a, b = costs.algorithms[i], costs.algorithms[j]
    if result._is_by_rank and not result._tests.duels.is_even[i, j]:
        excess, sign = -result._tests.duels.edges(i, j), -1.0
        title = f"chance that {theme.label(a, 20)} wins,<br>less one half"
    else:
        excess, sign = costs.means.cost[:, i, 0] - costs.means.cost[:, j, 0], costs.sign
        title = f"{' − '.join(theme.labels([a, b], 20).values())}<br>{measure_axis(result)}"
    instances, excess = np.array(costs.instances)[~np.isnan(excess)].tolist(), excess[~np.isnan(excess)]
    if not instances:
        raise InputError(f"No instance has results of both {a} and {b}.")
    places = thinned(len(excess), _MOST_BARS)
    order, colours = np.argsort(excess, kind="stable")[places], colours_of(result)
    if a not in colours or b not in colours:
        colours = assign_colours(result._roster, [a, b])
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


def _cell(pvalue: float, share: float, numbers: str, alpha: float) -> str:
    text = f"{share:.2f}" if numbers == "effect" else "&lt;0.001" if pvalue < 0.001 else f"{pvalue:.3f}"
    return f"<b>{text}*</b>" if pvalue <= alpha else text
