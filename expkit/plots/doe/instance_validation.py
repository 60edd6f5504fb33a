"""The validation of instances, as a grid of panels."""

from collections.abc import Callable
from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd

from expkit._core.arguments import one_of
from expkit._core.errors import InputError
from expkit._core.text import number
from expkit.doe.instance_validation.checks import CHECKS, TARGET, position_scores
from expkit.doe.instance_validation.validation import InstanceValidation
from expkit.plots._base import draw, theme
from expkit.plots._base.axes import axis, log_scale, named_ticks
from expkit.plots._base.draw import thinned
from expkit.plots._base.layouts import Panel, grid
from expkit.plots._base.registry import plot
from expkit.plots._base.theme import Spec

Check = Literal["target", "drift", "position", "correlation", "coverage", "real"]
_SOUND, _FLAWED = theme.PALETTE[:2]
_MOST_PANELS, _MOST_POINTS, _MOST_NAMED, _MOST_CLASSES = 18, 600, 12, 60
_BINS = 6


@plot
def instance_checks(result: InstanceValidation, *, check: Check | None = None) -> Spec:
    """A panel for each check and measure, the flawed ones first and in orange.

    check: only "target", "drift", "position", "correlation", "coverage" or "real".
    """
    wanted = list(_DRAWERS) if check is None else [one_of("check", check, list(_DRAWERS))]
    findings = result.to_frame().query("check in @wanted")
    if findings.empty:
        needs = "; ".join(f"{name} needs {CHECKS[name]}" for name in wanted)
        raise InputError(f"There is nothing to draw: {needs}.")
    subjects = findings["subject"].mask(findings["check"] == "correlation", "")
    verdicts = findings.groupby([findings["check"], subjects], sort=False)["flagged"].any().reset_index()
    shown = verdicts.sort_values("flagged", ascending=False, kind="stable").head(_MOST_PANELS).to_numpy()
    panels = []
    for name, subject, is_flawed in shown:
        panel = _DRAWERS[name](result, subject, _FLAWED if is_flawed else _SOUND)
        if is_flawed:
            panel = replace(panel, title=f"<b>Flawed:</b> {panel.title}", title_look={"font": {"color": _FLAWED}})
        panels.append(panel)
    notes = []
    if len(verdicts) > len(shown):
        text = f"{len(shown)} of {len(verdicts)} panels; check= chooses others"
        notes.append(draw.note(text, 1, 1, xref="paper", yref="paper", yshift=40))
    return grid(panels, 180, gap=100, annotations=notes, showlegend=False)


def _axis(title: str | None, **settings: object) -> Spec:
    small = {"text": title, "standoff": 4, "font": {"size": 12}}
    return axis(None, tickfont={"size": 11}, **settings) | {"title": small}


def _targets(result: InstanceValidation, measure: str, colour: str) -> Panel:
    own = pd.DataFrame(result.targets.loc[measure])
    misses = (own["realised"] - own["target"]).to_numpy()
    worst = np.sort(np.argsort(-abs(misses))[:_MOST_CLASSES])
    own, misses = own.iloc[worst], misses[worst]
    bars = draw.error_bars(own["realised"].to_numpy(), own["low"].to_numpy(), own["high"].to_numpy(), colour)
    labels = [theme.label(name) for name in own.index]
    trace = draw.markers(np.arange(len(own)), misses, colour, error_y=bars, text=labels, hover="%{text}<br>%{y:.3~g}")
    names = [name if name == "all" else number(float(f"{target:.3g}")) for name, target in own["target"].items()]
    ticks = named_ticks(list(map(str, names)), 12) if len(own) <= _MOST_NAMED else {"showticklabels": False}
    xaxis = _axis("target of each class", showgrid=False, range=[-0.5, len(own) - 0.5], **ticks)
    return Panel([trace], xaxis, _axis("mean less target"), f"{theme.label(measure, 18)} on target", has_zero_line=True)


def _drift(result: InstanceValidation, measure: str, colour: str) -> Panel:
    table = result.table
    values = pd.Series(table.values(measure))
    has_target = TARGET + measure in table.rows
    centres = table.values(TARGET + measure) if has_target else values.groupby(table.rows["class"]).transform("mean")
    points = pd.DataFrame({"x": table.values("size"), "y": values - centres}).dropna().sort_values("x")
    means = points.groupby(points["x"].rank(pct=True).mul(_BINS * 2).round()).mean()
    some = points.iloc[thinned(len(points), _MOST_POINTS)]
    traces = [
        draw.markers(some["x"], some["y"], theme.FAINT, 4, hoverinfo="x+y"),
        draw.line(means["x"], means["y"], colour, mode="lines+markers", hoverinfo="x+y"),
    ]
    xaxis = _axis("size", **log_scale(points["x"].min(), points["x"].max(), 0.06))
    yaxis = _axis("value less target" if has_target else "value less class mean")
    return Panel(traces, xaxis, yaxis, f"{theme.label(measure, 18)} by size", has_zero_line=True)


def _positions(result: InstanceValidation, name: str, colour: str) -> Panel:
    traces = []
    for scores, dash in zip(position_scores(result.table.elements[name]), ("solid", "dot"), strict=True):
        if not scores:
            continue
        # The ends stand alone, since that is where a generator's last touches go.
        bins = [np.r_[0, 1 + np.arange(len(each) - 2) * _BINS // max(len(each) - 2, 1), _BINS + 1] for each in scores]
        groups = pd.Series(np.concatenate(scores)).groupby(np.concatenate(bins))
        means, half = groups.mean().to_numpy(), 2 / np.sqrt(groups.size().to_numpy())
        marker = {"symbol": "circle" if dash == "solid" else "circle-open"}
        x = groups.size().index.to_numpy() + (0.08 if dash == "dot" else -0.08)
        bars = draw.error_bars(means, means - half, means + half, theme.FAINT)
        traces.append(draw.line(x, means, colour, dash=dash, marker=marker, error_y=bars, hoverinfo="y"))
    xaxis = _axis("position", tickvals=[0, (_BINS + 1) / 2, _BINS + 1], ticktext=["first", "middle", "last"])
    title = f"{theme.label(name.removeprefix('each '), 18)} by position"
    return Panel(traces, xaxis, _axis("large ● and extreme ○ (sd)"), title, has_zero_line=True)


def _heatmap(title: str, cells: pd.DataFrame, digits: str, ends: tuple[float, float], scale: object) -> Panel:
    trace = draw.heatmap(cells.to_numpy(float), ends, scale, gaps=(1, 1), showscale=False, hoverinfo="x+y+z")
    trace |= {"texttemplate": f"%{{z:{digits}}}"} if max(cells.shape) <= 8 else {}
    axes = []
    for index in (cells.columns, cells.index):
        names = [", ".join(map(str, each)) if isinstance(each, tuple) else str(each) for each in index]
        ticks = named_ticks(names, 11) if len(names) <= _MOST_NAMED else {"showticklabels": False}
        label = theme.label(", ".join(str(name) for name in index.names if name is not None), 28)
        axes.append(_axis(label or None, showgrid=False, **ticks))
    return Panel([trace], axes[0], axes[1] | {"autorange": "reversed"}, title)


def _correlations(result: InstanceValidation, _: str, colour: str) -> Panel:
    scale = [[0, colour], [0.5, "#F2F2F2"], [1, colour]]
    return _heatmap("correlations", result.correlations, ".2f", (-1, 1), scale)


def _coverage(result: InstanceValidation, _: str, colour: str) -> Panel:
    counts = pd.Series(result.coverage)
    cells = counts.unstack(0, sort=False) if counts.index.nlevels > 1 else counts.to_frame().T
    most = max(int(counts.max()), 1)
    scale = [[0, _FLAWED], [0.5 / most, "#F2F2F2"], [1, _SOUND]]
    return _heatmap("instances in the plan", cells, "d", (0, most), scale)


def _real(result: InstanceValidation, measure: str, colour: str) -> Panel:
    traces = []
    for table, name, own, dash in (
        (result.table, "synthetic", colour, None),
        (result.real, "real", theme.GREY, "dot"),
    ):
        if table is not None:
            values = np.sort(pd.Series(table.values(measure)).dropna())
            kept = thinned(len(values), _MOST_POINTS)
            x, y = np.r_[values[0], values[kept]], np.r_[0, kept + 1] / len(values)
            traces.append(draw.steps(x, y, own, dash=dash, name=name))
    both = np.concatenate([trace["x"] for trace in traces])
    pad = 0.05 * (np.ptp(both) or 1)
    xaxis = _axis(theme.label(measure, 28), range=[float(both.min() - pad), float(both.max() + pad)])
    return Panel(traces, xaxis, _axis("share of instances"), "synthetic and real (dotted)")


_DRAWERS: dict[Check, Callable[..., Panel]] = {
    "target": _targets,
    "drift": _drift,
    "position": _positions,
    "correlation": _correlations,
    "coverage": _coverage,
    "real": _real,
}
