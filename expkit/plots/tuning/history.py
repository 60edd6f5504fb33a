"""How a tuning went: its incumbents, and the importance and entropy of its parameters."""

from typing import Literal, get_args

import numpy as np

from expkit._core.arguments import one_of
from expkit._core.errors import InputError
from expkit._core.text import percent, rough
from expkit.plots import theme
from expkit.plots._base import draw
from expkit.plots._base.axes import axis, value_axis
from expkit.plots._base.draw import thinned
from expkit.plots._base.layouts import ABOVE, figure, stacked_rows
from expkit.plots.registry import plot
from expkit.plots.theme import Spec
from expkit.tuning.analysis.entropy import Entropy
from expkit.tuning.analysis.history import History, Names, Source, history_of
from expkit.tuning.analysis.importance import Importance

BLUE, RED = theme.PALETTE[:2]
LIGHT_BLUE = theme.PALETTE[5]
MOST_AXES = 16
MOST_LEVEL_TICKS = 14
_MOST_DOTS = 3000
_MOST_SHADED = 36
_MOST_BARS = 30


@plot
def tuning_incumbents(
    runs: Source, *, value: str | None = None, parameters: Names = None, maximize: bool | None = None
) -> Spec:
    """Each configuration's estimate at the time of its first run, and that of the incumbent as the runs go on."""
    history = history_of(runs, value, parameters, maximize)
    estimates, (times, leaders) = history.estimates, history.incumbents
    shown, failed = thinned(len(estimates), _MOST_DOTS), history.failures == history.counts
    capped = history.caps > 0
    part = f" ({len(shown):,} of {len(estimates):,})" if len(shown) < len(estimates) else ""
    data = []
    for words, own, colour, symbol in (
        (f"configurations{part}, larger with more runs", shown[~(failed | capped)[shown]], theme.GREY, None),
        ("capped; at the top if in every run", shown[capped[shown]], theme.PALETTE[3], "triangle-up"),
        ("every run failed", shown[failed[shown]], RED, "x"),
    ):
        if len(own):
            sizes = 3.5 + 9 * np.sqrt((history.counts[own] - history.counts.min()) / (np.ptp(history.counts) or 1))
            if len(shown) < 200 or symbol:
                sizes += 2
            look = {"symbol": symbol, "outline": {"width": 0}, "opacity": 0.55, **hover_texts(history, own)}
            data.append(draw.markers(history.first_runs[own] + 1.0, estimates[own], colour, sizes, name=words, **look))
    x, held = np.append(times, len(history.costs)).astype(float), np.append(leaders, leaders[-1])
    words = "best so far" if history.stated_incumbents is None else "incumbent"
    data.append(draw.steps(x, estimates[held], BLUE, 2.5, marker={"size": 6}, name=words, **hover_texts(history, held)))
    xaxis = axis("runs made", range=[-0.015 * len(history.costs), 1.015 * len(history.costs) + 1], showgrid=False)
    is_wide = estimates.min() > 0 and estimates.max() > 10 * estimates.min()
    yaxis = value_axis(_title(history), estimates, is_wide)
    return figure(data, xaxis, yaxis, 460, legend=ABOVE | {"y": 1.06}, margin={"t": 60}, **_iteration_marks(history))


@plot
def parameter_importance(importance: Importance) -> Spec:
    """Each parameter's share of the variation, alone and in interactions with others."""
    table = importance.to_frame().head(_MOST_BARS)
    alone, total = table["alone"].to_numpy(), table["total"].to_numpy()
    words = ["constant" if row.constant else _share(row.total) for row in table.itertuples()]
    labels = {"text": words, "constraintext": "none", **draw.LABELS_OUTSIDE}
    data = [
        draw.row_bars(alone, BLUE, name="alone", hovertemplate="%{x:.1%}"),
        draw.row_bars(total - alone, LIGHT_BLUE, name="with other parameters", hovertemplate="%{x:.1%}", **labels),
    ]
    title = f"share of the variance of {theme.label(importance._measure, 30)}"
    if total.any():
        title += f" (model R² = {max(importance.r_squared, 0):.2f})"
    xaxis = axis(title, tickformat=".0%", range=[0, 1.12 * max(total.max(), 0.1)])
    return stacked_rows(data, [short_name(name) for name in table.index], xaxis)


def _share(share: float) -> str:
    return "< 1%" if 0 < share < 0.01 else percent(round(share, 2))


def winner_name(history: History) -> str:
    return "the best" if history.stated_incumbents is None else "the tuner's choice"


def short_name(name: str) -> str:
    return name.removeprefix("params_").removesuffix("_parameter") or name


def _title(history: History) -> str:
    name = theme.label(history.value, 30)
    return f"{name} on an average instance" if history.runs["instance"].nunique() > 1 else name


def hover_texts(history: History, configurations: np.ndarray) -> Spec:
    def text(each: int) -> str:
        value = "no result" if np.isnan(history.means[each]) else rough(history.estimates[each], 4)
        head = f"<b>{theme.label(history.names[each])}</b>: {value}"
        runs = f"runs: {history.counts[each]:,}"
        if history.failures[each]:
            runs += f", failed: {history.failures[each]}"
        return "<br>".join([head, runs, *map(theme.label, history.settings(each)[:MOST_AXES])])

    return {"hovertext": [text(each) for each in configurations], "hoverinfo": "text"}


def _iteration_marks(history: History) -> Spec:
    """Every other iteration is shaded."""
    if history.iterations is None:
        return {}
    starts = np.flatnonzero(np.diff(history.iterations, prepend=history.iterations[0] - 1))
    if not 1 < len(starts) <= _MOST_SHADED:
        return {}
    spans = list(zip(starts + 0.5, np.append(starts[1:], len(history.costs)) + 0.5, strict=True))
    shapes = [draw.shade(low, high, "rgba(128,128,128,0.08)") for low, high in spans[1::2]]
    font = {"size": 11, "color": theme.GREY}
    notes = [
        draw.note_above(f"{'' if start else 'iteration '}{history.iterations[start]}", (low + high) / 2, font=font)
        for start, (low, high) in zip(starts, spans, strict=True)
        if high - low > len(history.costs) / (60 if start else 14)
    ]
    return {"shapes": shapes, "annotations": notes}


Against = Literal["runs", "performance"]


@plot
def entropy_curves(entropy: Entropy, *, against: Against = "runs", operators: bool = False) -> Spec:
    """The entropy of each parameter, or operator, over the "runs" or at the first stage to reach each "performance"."""
    by_runs = one_of("against", against, get_args(Against)) == "runs"
    table, performance = entropy.to_frame(), entropy.performance.to_numpy()
    names = list(table.index[table["kind"] == ("operator" if operators else "parameter")])
    if not names:
        raise InputError("There are no operators. Name them in entropy(..., operators=).")
    record = np.minimum.accumulate(-performance if entropy._maximize else performance)
    stages = by_runs | (np.diff(record, prepend=np.inf) < 0)
    x = (entropy.course.index.to_numpy() if by_runs else performance)[stages]
    colours = theme.colours(names, names[: len(theme.PALETTE)])
    mode, data = "lines" if by_runs and len(x) > 1 else "lines+markers", []
    for name in names:
        y, colour = entropy.course[name].to_numpy()[stages], colours.get(name, theme.FAINT)
        data.append(draw.line(x, y, colour, mode=mode, name=theme.label(name, 30), showlegend=name in colours))
    if entropy._drift is not None and not operators:
        name = "1 in 20 idle parameters drifts below"
        data.append(draw.line(x, entropy._drift[stages], theme.GREY, dash="dash", name=name))
    title = "runs" if by_runs else f"{theme.label(str(entropy.performance.name))} of the worst parent (better →)"
    xaxis = axis(title, autorange=True if by_runs or entropy._maximize else "reversed")
    return figure(data, xaxis, axis("entropy (bits)"), 420)
