"""Figures of procedures that choose their own runs."""

import numpy as np

from expkit._core.errors import InputError
from expkit._core.text import rough
from expkit.doe.sequential.bifurcation import Bifurcation
from expkit.doe.sequential.constraints import ConstrainedSearch
from expkit.doe.sequential.kriging import SequentialKriging
from expkit.plots import theme
from expkit.plots.doe.metamodels import hover_settings
from expkit.plots.registry import plot
from expkit.plots.theme import Spec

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
        bars = {
            "type": "bar",
            "orientation": "h",
            "base": own["first"].map(places).to_numpy() - 0.5,
            "x": own["size"].to_numpy(),
            "y": own["depth"].to_numpy(),
            "width": 0.8,
            "marker": {"color": colour, "line": {"color": "white", "width": 1 if len(names) < 200 else 0}},
            "name": words,
        }
        labels = {
            "text": [text if size >= len(names) / 25 else "" for text, size in zip(effects, own["size"], strict=True)],
            "textposition": "inside",
            "insidetextanchor": "middle",
            "textangle": 0,
            "hovertext": [f"{theme.label(first)} to {theme.label(last)}: {effect}" for first, last, effect in spans],
            "hoverinfo": "text",
        }
        data.append(bars | labels)
    named = names if len(names) <= _MOST_NAMED else [names[0], *screening.important[:_MOST_NAMED], names[-1]]
    ticks = {"tickvals": [places[name] for name in named], "ticktext": [theme.label(name, 20) for name in named]}
    title, depth = (
        f"factors; a bar gives its group's effect on {theme.label(screening.response)}",
        groups["depth"].max(),
    )
    xaxis = theme.axis(title, range=[-0.5, len(names) - 0.5], showgrid=False, **ticks)
    yaxis = theme.axis("splits", range=[depth + 0.6, -0.6], dtick=1, showgrid=False)
    return {"data": data, "layout": theme.layout(int(190 + 38 * depth), xaxis=xaxis, yaxis=yaxis, barmode="overlay")}


@plot
def kriging_steps(design: SequentialKriging) -> Spec:
    """For each added point, the standard error that chose it, and how far off the prediction then was."""
    if (steps := design.to_frame()).empty:
        raise InputError(f"No point was added, because {design.stopped}.")
    common = {"type": "scatter", "x": steps.index.to_numpy(), **hover_settings(steps[list(design.model.factors)])}
    expected = {"y": steps["standard_error"].to_numpy(), "mode": "lines+markers", "line": {"color": BLUE}}
    misses = abs(steps["observed"] - steps["predicted"]).to_numpy()
    actual = {"y": misses, "mode": "markers", "marker": {"color": RED, "symbol": "diamond", "size": 8}}
    data = [common | expected | {"name": "largest standard error"}, common | actual | {"name": "actual error there"}]
    xaxis = theme.axis("added point", dtick=len(steps) // 15 + 1)
    yaxis = theme.axis(f"error in {theme.label(design.model.response)}", rangemode="tozero")
    return {"data": data, "layout": theme.layout(400, xaxis=xaxis, yaxis=yaxis)}


@plot
def constrained_path(search: ConstrainedSearch) -> Spec:
    """The goal, and below it each limited response, at every point in the order of running."""
    points, responses = search.points, [search.response, *search.limits]
    kinds: list[tuple[str, np.ndarray, Spec]] = [
        ("feasible", points["feasible"] & ~points["accepted"], {"marker": {"color": theme.FAINT, "size": 7}}),
        ("breaks a limit", ~points["feasible"], {"marker": {"color": RED, "symbol": "x", "size": 7}}),
        ("best so far", points["accepted"], {"mode": "lines+markers", "line": {"color": BLUE, "shape": "hv"}}),
    ]
    data, axes, share = [], {}, 1.05 / len(responses)
    ends = np.array([0.5, len(points) + 0.5])
    for place, name in enumerate(responses):
        suffix = str(place + 1) if place else ""
        own = {
            "type": "scatter",
            "mode": "markers",
            "xaxis": f"x{suffix}",
            "yaxis": f"y{suffix}",
            "showlegend": not place,
        }
        for words, rows, look in kinds:
            where = {"x": points.index[rows].to_numpy(), "y": points.loc[rows, name].to_numpy()}
            hover = hover_settings(points.loc[rows, list(search.factors)])
            data.append(own | where | look | hover | {"name": words, "legendgroup": words})
        for order, limit in enumerate(filter(np.isfinite, search.limits.get(name, ()))):
            line = theme.legend_entry("limit", x=ends, y=np.full(2, limit), line={"color": RED, "dash": "dash"})
            data.append(own | line | {"showlegend": place == 1 and not order, "legendgroup": "limit"})
        domain = [max(0, 1.05 - (place + 1) * share), 1 - place * share]
        axes[f"yaxis{suffix}"] = theme.axis(f"mean {theme.label(name, 22)}", domain=domain, anchor=f"x{suffix}")
        is_last = name == responses[-1]
        across = {"anchor": f"y{suffix}", "range": ends.tolist(), "showticklabels": is_last}
        axes[f"xaxis{suffix}"] = theme.axis("point" if is_last else None, **across, matches="x" if place else None)
    return {"data": data, "layout": theme.layout(100 + 200 * len(responses), **axes)}
