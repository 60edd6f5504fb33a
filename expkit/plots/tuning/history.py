"""How a tuning went, from a `Tuning` or any table of runs with parameter columns."""

import numpy as np

from expkit._core.text import percent, rough
from expkit.plots import series, theme
from expkit.plots.doe import factor_panels
from expkit.plots.registry import plot
from expkit.plots.theme import Spec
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
    shown, failed = series.thinned(len(estimates), _MOST_DOTS), history.failures == history.counts
    capped = history.caps > 0
    part = f" ({len(shown):,} of {len(estimates):,})" * (len(shown) < len(estimates))
    data = []
    for words, own, look in (
        (f"configurations{part}, larger with more runs", shown[~(failed | capped)[shown]], {"color": theme.GREY}),
        (
            "capped; at the top if in every run",
            shown[capped[shown]],
            {"color": theme.PALETTE[3], "symbol": "triangle-up"},
        ),
        ("every run failed", shown[failed[shown]], {"color": RED, "symbol": "x"}),
    ):
        if len(own):
            sizes = 3.5 + 9 * np.sqrt((history.counts[own] - history.counts.min()) / (np.ptp(history.counts) or 1))
            marker = look | {
                "size": sizes + 2 * (len(shown) < 200 or "symbol" in look),
                "line": {"width": 0},
                "opacity": 0.55,
            }
            dots = {"x": history.first_runs[own] + 1.0, "y": estimates[own], "mode": "markers", "marker": marker}
            data.append(theme.legend_entry(words, **dots, **hover_texts(history, own)))
    held = np.append(leaders, leaders[-1])
    line = {"x": np.append(times, len(history.costs)).astype(float), "y": estimates[held], "mode": "lines+markers"}
    bold = {"line": {"color": BLUE, "shape": "hv", "width": 2.5}, "marker": {"size": 6}}
    words = "best so far" if history.stated_incumbents is None else "incumbent"
    data.append(theme.legend_entry(words, **line, **bold, **hover_texts(history, held)))
    xaxis = theme.axis("runs made", range=[-0.015 * len(history.costs), 1.015 * len(history.costs) + 1], showgrid=False)
    is_wide = estimates.min() > 0 and estimates.max() > 10 * estimates.min()
    yaxis = factor_panels.value_axis(_title(history), estimates, is_wide)
    layout = theme.layout(460, xaxis=xaxis, yaxis=yaxis, **_iteration_marks(history))
    layout["legend"]["y"], layout["margin"]["t"] = 1.06, 60
    return {"data": data, "layout": layout}


@plot
def parameter_importance(importance: Importance) -> Spec:
    """Each parameter's share of the variation, alone and in interactions with others."""
    table = importance.to_frame().head(_MOST_BARS)
    alone, total = table["alone"].to_numpy(), table["total"].to_numpy()
    words = ["constant" if row.constant else _share(row.total) for row in table.itertuples()]
    bars = {"type": "bar", "orientation": "h", "y": np.arange(len(table)), "hovertemplate": "%{x:.1%}"}
    labels = {"text": words, "textposition": "outside", "cliponaxis": False, "constraintext": "none"}
    data = [
        bars | {"name": "alone", "x": alone, "marker": {"color": BLUE}},
        bars | labels | {"name": "with other parameters", "x": total - alone, "marker": {"color": LIGHT_BLUE}},
    ]
    title = f"share of the variance of {theme.label(importance._measure, 30)}"
    title += f" (model R² = {max(importance.r_squared, 0):.2f})" * bool(total.any())
    xaxis = theme.axis(title, tickformat=".0%", range=[0, 1.12 * max(total.max(), 0.1)])
    layout = series.rows([short_name(name) for name in table.index], xaxis)
    layout["yaxis"]["showgrid"] = False
    layout |= {"barmode": "stack", "showlegend": True, "margin": layout["margin"] | {"t": 40}}
    return {"data": data, "layout": layout | {"legend": layout["legend"] | {"traceorder": "normal"}}}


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
        runs = f"runs: {history.counts[each]:,}" + f", failed: {history.failures[each]}" * bool(history.failures[each])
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
    band = {"type": "rect", "yref": "paper", "y0": 0, "y1": 1, "layer": "below", "line": {"width": 0}}
    shapes = [band | {"x0": low, "x1": high, "fillcolor": "rgba(128,128,128,0.08)"} for low, high in spans[1::2]]
    look = {"yref": "paper", "y": 1, "yanchor": "bottom", "showarrow": False, "font": {"size": 11, "color": theme.GREY}}
    notes = [
        {"x": (low + high) / 2, "text": "iteration " * (not start) + str(history.iterations[start]), **look}
        for start, (low, high) in zip(starts, spans, strict=True)
        if high - low > len(history.costs) / (60 if start else 14)
    ]
    return {"shapes": shapes, "annotations": notes}
