"""The validation of instances, as a grid of panels."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from expkit._core.arguments import one_of
from expkit._core.errors import InputError
from expkit._core.text import number
from expkit.doe.instance_validation.significance import position_scores
from expkit.doe.instance_validation.table import TARGET
from expkit.doe.instance_validation.validation import CHECKS, InstanceValidation
from expkit.plots import series, theme
from expkit.plots.registry import plot
from expkit.plots.theme import Spec

_SOUND, _FLAWED = theme.PALETTE[:2]
_MOST_PANELS, _MOST_POINTS, _MOST_NAMED, _MOST_CLASSES = 18, 600, 12, 60
_PANEL, _GAP = 170, 100
_BINS = 6


@dataclass(frozen=True)
class _Panel:
    title: str
    traces: list[Spec]
    xaxis: Spec
    yaxis: Spec
    has_zero_line: bool = field(default=False, kw_only=True)


@plot
def instance_checks(result: InstanceValidation, *, check: str | None = None) -> Spec:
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
    columns = min(len(shown), 2 if len(shown) == 4 else 3)
    height, width = -(-len(shown) // columns) * (_PANEL + _GAP) - _GAP, 1.1 / columns
    data, notes, lines, axes = [], [], [], {}
    for place, (name, subject, is_flawed) in enumerate(shown):
        panel = _DRAWERS[name](result, subject, _FLAWED if is_flawed else _SOUND)
        (row, column), suffix = divmod(place, columns), str(place + 1) if place else ""
        x, y, top = f"x{suffix}", f"y{suffix}", 1 - row * (_PANEL + _GAP) / height
        across = [column * width, min(1, (column + 1) * width - 0.1)]
        data += [trace | {"xaxis": x, "yaxis": y} for trace in panel.traces]
        axes[f"xaxis{suffix}"] = panel.xaxis | {"domain": across, "anchor": y}
        axes[f"yaxis{suffix}"] = panel.yaxis | {"domain": [max(0, top - _PANEL / height), top], "anchor": x}
        text = f"<b>Flawed:</b> {panel.title}" if is_flawed else panel.title
        look = {
            "showarrow": False,
            "xanchor": "center",
            "yanchor": "bottom",
            "font": {"color": _FLAWED} if is_flawed else {},
        }
        notes.append({"xref": "paper", "yref": "paper", "x": sum(across) / 2, "y": top, "text": text, **look})
        if panel.has_zero_line:
            ends = {"xref": f"{x} domain", "x0": 0, "x1": 1, "yref": y, "y0": 0, "y1": 0}
            lines.append({"type": "line", "line": {"color": theme.GREY, "width": 1}, **ends})
    if len(verdicts) > len(shown):
        text = f"{len(shown)} of {len(verdicts)} panels; check= chooses others"
        notes.append({"xref": "paper", "yref": "paper", "x": 1, "y": 1, "yshift": 40, "text": text, "showarrow": False})
    return {
        "data": data,
        "layout": theme.layout(height + 120, annotations=notes, shapes=lines, showlegend=False, **axes),
    }


def _axis(title: str | None, **settings: object) -> Spec:
    heading = {"text": title, "standoff": 4, "font": {"size": 12}}
    return theme.axis(None, tickfont={"size": 11}, **settings) | {"title": heading}


def _targets(result: InstanceValidation, measure: str, colour: str) -> _Panel:
    own = pd.DataFrame(result.targets.loc[measure])
    misses = (own["realised"] - own["target"]).to_numpy()
    worst = np.sort(np.argsort(-abs(misses))[:_MOST_CLASSES])
    own, misses = own.iloc[worst], misses[worst]
    trace = {
        "type": "scatter",
        "mode": "markers",
        "x": np.arange(len(own)),
        "y": misses,
        "error_y": series.bars(own["realised"].to_numpy(), own["low"].to_numpy(), own["high"].to_numpy(), colour),
        "marker": {"color": colour},
        "text": [theme.label(name) for name in own.index],
        "hovertemplate": "%{text}<br>%{y:.3~g}<extra></extra>",
    }
    names = [name if name == "all" else number(float(f"{target:.3g}")) for name, target in own["target"].items()]
    ticks = series.named_ticks(list(map(str, names)), 12) if len(own) <= _MOST_NAMED else {"showticklabels": False}
    xaxis = _axis("target of each class", showgrid=False, range=[-0.5, len(own) - 0.5], **ticks)
    return _Panel(
        f"{theme.label(measure, 18)} on target", [trace], xaxis, _axis("mean less target"), has_zero_line=True
    )


def _drift(result: InstanceValidation, measure: str, colour: str) -> _Panel:
    table = result._table
    values, has_target = pd.Series(table.values(measure)), TARGET + measure in table.rows
    centres = table.values(TARGET + measure) if has_target else values.groupby(table.rows["class"]).transform("mean")
    points = pd.DataFrame({"x": table.values("size"), "y": values - centres}).dropna().sort_values("x")
    means = points.groupby(points["x"].rank(pct=True).mul(_BINS * 2).round()).mean()
    some = points.iloc[series.thinned(len(points), _MOST_POINTS)]
    traces = [
        {"type": "scatter", "x": each["x"].to_numpy(), "y": each["y"].to_numpy(), "hoverinfo": "x+y", **look}
        for each, look in (
            (some, {"mode": "markers", "marker": {"color": theme.FAINT, "size": 4}}),
            (means, {"mode": "lines+markers", "line": {"color": colour}}),
        )
    ]
    xaxis = _axis("size", **series.log_scale(points["x"].min(), points["x"].max(), 0.06))
    yaxis = _axis("value less target" if has_target else "value less class mean")
    return _Panel(f"{theme.label(measure, 18)} by size", traces, xaxis, yaxis, has_zero_line=True)


def _positions(result: InstanceValidation, name: str, colour: str) -> _Panel:
    traces = []
    for scores, dash in zip(position_scores(result._table.elements[name]), ("solid", "dot"), strict=True):
        if not scores:
            continue
        # The ends stand alone, since that is where a generator's last touches go.
        bins = [np.r_[0, 1 + np.arange(len(each) - 2) * _BINS // max(len(each) - 2, 1), _BINS + 1] for each in scores]
        groups = pd.Series(np.concatenate(scores)).groupby(np.concatenate(bins))
        means, half = groups.mean().to_numpy(), 2 / np.sqrt(groups.size().to_numpy())
        look = {
            "line": {"color": colour, "dash": dash},
            "marker": {"symbol": "circle" if dash == "solid" else "circle-open"},
        }
        x = groups.size().index.to_numpy() + (0.08 if dash == "dot" else -0.08)
        bars = series.bars(means, means - half, means + half, theme.FAINT)
        traces.append(
            {"type": "scatter", "mode": "lines+markers", "x": x, "y": means, "error_y": bars, "hoverinfo": "y", **look}
        )
    xaxis = _axis("position", tickvals=[0, (_BINS + 1) / 2, _BINS + 1], ticktext=["first", "middle", "last"])
    title = f"{theme.label(name.removeprefix('each '), 18)} by position"
    return _Panel(title, traces, xaxis, _axis("large ● and extreme ○ (sd)"), has_zero_line=True)


def _heatmap(title: str, cells: pd.DataFrame, digits: str, **look: object) -> _Panel:
    trace = {"type": "heatmap", "z": list(cells.to_numpy(float)), "showscale": False, "xgap": 1, "ygap": 1, **look}
    trace |= {"texttemplate": f"%{{z:{digits}}}"} if max(cells.shape) <= 8 else {}
    axes = []
    for index in (cells.columns, cells.index):
        names = [", ".join(map(str, each)) if isinstance(each, tuple) else str(each) for each in index]
        ticks = series.named_ticks(names, 11) if len(names) <= _MOST_NAMED else {"showticklabels": False}
        heading = theme.label(", ".join(str(name) for name in index.names if name is not None), 28)
        axes.append(_axis(heading or None, showgrid=False, **ticks))
    return _Panel(title, [trace | {"hoverinfo": "x+y+z"}], axes[0], axes[1] | {"autorange": "reversed"})


def _correlations(result: InstanceValidation, _: str, colour: str) -> _Panel:
    scale = [[0, colour], [0.5, "#F2F2F2"], [1, colour]]
    return _heatmap("correlations", result.correlations, ".2f", zmin=-1, zmax=1, colorscale=scale)


def _coverage(result: InstanceValidation, _: str, colour: str) -> _Panel:
    counts = pd.Series(result.coverage)
    cells = counts.unstack(0, sort=False) if counts.index.nlevels > 1 else counts.to_frame().T
    most = max(int(counts.max()), 1)
    scale = [[0, _FLAWED], [0.5 / most, "#F2F2F2"], [1, _SOUND]]
    return _heatmap("instances in the plan", cells, "d", zmin=0, zmax=most, colorscale=scale)


def _real(result: InstanceValidation, measure: str, colour: str) -> _Panel:
    traces = []
    for table, name, line in (
        (result._table, "synthetic", {"color": colour}),
        (result._real, "real", {"color": theme.GREY, "dash": "dot"}),
    ):
        if table is not None:
            values = np.sort(pd.Series(table.values(measure)).dropna())
            kept = series.thinned(len(values), _MOST_POINTS)
            steps = {"x": np.r_[values[0], values[kept]], "y": np.r_[0, kept + 1] / len(values)}
            traces.append({"type": "scatter", "mode": "lines", "name": name, "line": line | {"shape": "hv"}, **steps})
    both = np.concatenate([trace["x"] for trace in traces])
    pad = 0.05 * (np.ptp(both) or 1)
    xaxis = _axis(theme.label(measure, 28), range=[float(both.min() - pad), float(both.max() + pad)])
    return _Panel("synthetic and real (dotted)", traces, xaxis, _axis("share of instances"))


_DRAWERS = {
    "target": _targets,
    "drift": _drift,
    "position": _positions,
    "correlation": _correlations,
    "coverage": _coverage,
    "real": _real,
}
