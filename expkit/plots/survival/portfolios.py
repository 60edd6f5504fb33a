"""Portfolios and restarts: their runtime distributions, and how the shares or the cutoff matter."""

import numpy as np

from expkit._core.errors import InputError
from expkit._core.text import confidence, number, rough
from expkit.plots import series, theme
from expkit.plots.registry import plot
from expkit.plots.survival.time_axes import PIXELS, SHARE, log_axis, time_scale, visible
from expkit.plots.theme import Spec
from expkit.survival.portfolios.allocation import Allocation
from expkit.survival.portfolios.portfolio import Portfolio, share_text
from expkit.survival.portfolios.restarts import Restarts
from expkit.survival.portfolios.sharing import Distribution

_MOST_STEPS = 1000
_MOST_GREY_STEPS = 200
_PROFILE_POINTS = 101


@plot
def portfolio_curves(result: Portfolio, *, log_time: bool = True) -> Spec:
    """The share solved over time by the portfolio and by each member alone, each as far as it is known."""
    shown = [result._distribution, *result._alone.values()]
    moments = np.concatenate([own.moments[own.moments <= own.known_until] for own in shown])
    ends = [own.known_until for own in shown if own.known_until < np.inf]
    start, end, scale = time_scale(np.append(moments, ends), log_time)

    def line(own: Distribution, name: str, colour: str, width: float, dash: str = "solid") -> Spec:
        times = own.curve[0]
        most = _MOST_GREY_STEPS if colour == theme.FAINT else PIXELS
        times = _step_times(times, own.solved_by(times), start, min(end, own.known_until), log_time, most)
        return _steps(times, own.solved_by(times), name, {"color": colour, "width": width, "dash": dash})

    traces = [
        line(result._alone[name], theme.label(name), colour, 1 if colour == theme.FAINT else 1.8) | key
        for name, colour, key in series.drawn(result._times.roster, result._times.algorithms, _leading(result))
    ]
    if isinstance(result, Allocation) and result.static is not None:
        traces.append(line(result.static._distribution, "fixed shares", theme.ACCENT, 1.8, "dot") | {"legendrank": -1})
    # Above the grey lines but below the coloured ones, so that a member with the whole CPU still shows.
    behind = sum(trace["line"]["color"] == theme.FAINT for trace in traces)
    traces.insert(behind, line(result._distribution, "portfolio", theme.ACCENT, 4) | {"legendrank": -2})
    return _solved_over_time(traces, scale)


@plot
def portfolio_shares(result: Portfolio) -> Spec:
    """For two members, the goal against the share. For more, the shares; for dynamic shares, those over time."""
    if isinstance(result, Allocation) and result.static is not None:
        return _schedule(result)
    if len(result.shares) == 2 and not result.parallel:
        return _profile(result)
    used = result.shares[result.shares > 0].sort_values(ascending=False, kind="stable")
    colours = series.colours(result._times.roster, result._times.algorithms, _leading(result))
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": used.to_numpy(),
        "y": np.arange(len(used)),
        "marker": {"color": [colours.get(name, theme.FAINT) for name in used.index]},
        "text": [share_text(share) for share in used],
        "textposition": "outside",
        "cliponaxis": False,
        "hovertemplate": "%{x:.2%}<extra></extra>",
    }
    idle = len(result.shares) - len(used)
    title = "share of a CPU" + (f" ({idle} of {len(result.shares)} algorithms have none)" if idle else "")
    xaxis = theme.axis(title, tickformat=".0%", range=[0, 1.1 * float(used.max())])
    return {"data": [bars], "layout": series.rows(list(used.index), xaxis)}


def _leading(result: Portfolio) -> list[str]:
    """The members to show in colour: all if there are few, else the best alone and those with the largest shares."""
    if len(result.shares) <= len(theme.PALETTE):
        return list(result._times.algorithms)
    shares = result.schedule.max() if isinstance(result, Allocation) else result.shares
    used = shares[shares > 0].sort_values(ascending=False, kind="stable")
    return list(dict.fromkeys([result.single_best_algorithm, *used.index]))[: len(theme.PALETTE)]


def _profile(result: Portfolio) -> Spec:
    goal, present = result._goal, float(result.shares.iloc[0])
    labels = theme.labels(list(result.shares.index), 32)
    first, second = labels.values()
    shares = np.union1d(np.linspace(0, 1, _PROFILE_POINTS), [present])
    values = np.array([goal.value(result._curves.run(np.array([share, 1 - share]))) for share in shares])
    values[np.isinf(values)] = np.nan
    style = ".1%" if goal.kind == "contract" else ",.4~r"
    hover = f"%{{y:{style}}} at %{{x:.1%}}<extra></extra>"
    line = {"color": theme.ACCENT}
    traces = [theme.legend_entry("any share", x=shares, y=values, line=line, showlegend=False, hovertemplate=hover)]
    colours = series.colours(result._times.roster, result._times.algorithms)
    for name, share in zip(result.shares.index[::-1], (0.0, 1.0), strict=True):
        traces.append(_point(share, values[-int(share)], f"{labels[name]} alone", colours[name], hover))
    traces.append(_point(present, values[shares == present][0], "portfolio", theme.ACCENT, hover, "diamond"))
    titles = {
        "mean": "mean time" + (f", cut at {result._limit}" if goal.limit < np.inf else ""),
        "contract": f"solved within {number(goal.level)}",
        "quantile": f"time until {100 * goal.level:g}% is solved",
    }
    yaxis = theme.axis(titles[goal.kind], **({"tickformat": ".1~%"} if goal.kind == "contract" else {}))
    xaxis = theme.axis(f"share of {first} ({second} has the rest)", **SHARE)
    return {"data": traces, "layout": theme.layout(380, xaxis=xaxis, yaxis=yaxis)}


def _schedule(result: Allocation) -> Spec:
    begins, used = result.schedule.index.to_numpy(), result.schedule.loc[:, result.schedule.any()]
    last = result.cutoff if result.cutoff < np.inf else result._distribution.moments.max()
    start, end, _ = time_scale(np.append(begins, (last or 1) * np.array([1 if len(begins) > 1 else 0.01, 1])), log=True)
    corners = np.repeat(np.concatenate([[start], begins[1:], [end]]), 2)[1:-1]
    traces = [
        {
            "type": "scatter",
            "mode": "lines",
            "x": corners,
            "y": np.repeat(used[name].to_numpy(), 2),
            "stackgroup": "shares",
            "line": {"width": 0, "color": colour},
            "fillcolor": colour,
            "hovertemplate": f"{theme.label(name)}: %{{y:.1%}}<extra></extra>",
            **key,
        }
        for name, colour, key in series.drawn(
            result._times.roster, list(used), [name for name in _leading(result) if name in used] or None
        )
    ]
    xaxis = theme.axis("time without success", **series.log_scale(start, end))
    yaxis = theme.axis("share of the CPU", range=[0, 1], tickformat=".0%")
    return {"data": traces, "layout": theme.layout(380, xaxis=xaxis, yaxis=yaxis, legend=series.BESIDE)}


@plot
def restart_cutoffs(result: Restarts) -> Spec:
    """The expected time against the restart cutoff, beside no restarts and Luby's sequence."""
    if result.best_cutoff is None or result.cutoff_interval is None:
        raise InputError(f"There are no cutoffs to draw. {result.summary}")
    events = result.by_cutoff.index.to_numpy()
    marked = {"best": result.best_cutoff} if result._has_optimum else {}
    marked |= {} if result._chosen is None else {"chosen": result._chosen}
    start = min([events[0], *marked.values()]) / 1.5
    end = min(max([result._steps.times[-1], *marked.values()]) * 1.2, result.known_until)
    if len(events) > _MOST_STEPS:
        events = events[np.unique(np.geomspace(1, len(events), _MOST_STEPS).round().astype(int)) - 1]
    # The expected time rises between successes, and drops at each.
    between = np.geomspace(events[0], end, 100)[1:-1]
    cutoffs = np.unique(np.concatenate([events, np.nextafter(events[1:], 0), between, [result.best_cutoff, end]]))
    expected, hover = result._expected(cutoffs), "%{y:,.4~r} at %{x:,.4~r}<extra></extra>"
    line = {"color": theme.ACCENT, "width": 2}
    traces = [theme.legend_entry("fixed cutoff", x=cutoffs, y=expected, line=line, hovertemplate=hover)]
    plain = "no restarts" if result.known_until == np.inf else "no restarts (at least)"
    levels = (
        (plain, result.mean, _colour(result), "dash"),
        (f"Luby, unit {rough(result.unit)}", result.luby_mean, theme.GREY, "dot"),
    )
    for name, level, colour, dash in levels:
        line = {"color": colour, "width": 1.6, "dash": dash}
        traces.append(theme.legend_entry(name, x=[start, end], y=[level] * 2, line=line, hoverinfo="name+y"))
    heights = [expected.min(), expected.max(), result.mean, result.luby_mean]
    for name, cutoff in marked.items():
        height, symbol = float(result._expected(cutoff)), "diamond" if name == "best" else "circle-open"
        if height < np.inf:
            traces.append(_point(cutoff, height, f"{name}: {rough(cutoff)}", theme.ACCENT, hover, symbol))
            heights.append(height)
        else:
            upright = {"x": [cutoff] * 2, "y": [min(heights), max(heights)], "line": {"color": theme.GREY, "width": 1}}
            traces.append(theme.legend_entry(f"{name}: {rough(cutoff)}, never succeeds", **upright))
    band = {"type": "rect", "yref": "paper", "y0": 0, "y1": 1, "layer": "below", "line": {"width": 0}}
    band |= {"x0": max(result.cutoff_interval[0], start), "x1": min(result.cutoff_interval[1], end)}
    title = "restart cutoff" + f" (shaded: {confidence(result.alpha)} interval of the best)" * result._has_optimum
    axes = {
        "xaxis": theme.axis(title, **series.log_scale(start, end, room=0.01)),
        "yaxis": theme.axis("expected time", **log_axis(min(heights) / 1.1, max(heights) * 1.1)),
    }
    shapes = [band | {"fillcolor": theme.translucent(theme.ACCENT, 0.12)}] * result._has_optimum
    return {"data": traces, "layout": theme.layout(420, shapes=shapes, **axes)}


@plot
def restart_curves(result: Restarts, *, log_time: bool = True) -> Spec:
    """The probability of success over time, without restarts and with them."""
    steps, cutoff = result._steps, result.restart
    start, end, scale = time_scale(steps.times if cutoff is None else np.append(steps.times, cutoff), log_time)
    times = _step_times(steps.times, 1 - steps.survival, start, min(end, result.known_until), log_time)
    line = {"color": _colour(result), "width": 2}
    traces = [_steps(times, 1 - steps.survival_at(times), f"{theme.label(result.algorithm, 32)}, no restarts", line)]
    if cutoff is not None:
        period, within = cutoff + result.overhead, times[(times > start) & (times <= cutoff)]
        # Every step of as many attempts as fit into a small figure, and a fine grid beyond them.
        attempts = np.arange(max(1, 2 * _MOST_STEPS // (len(within) + 1)))[:, None] * period
        grid = (np.geomspace if start else np.linspace)(start, end, _MOST_STEPS)
        times = np.union1d(attempts + np.append(0, within), grid)
        times = _step_times(times, np.asarray(result.solved_by(times)), start, end, log_time)
        line = {"color": theme.ACCENT, "width": 4}
        traces.insert(0, _steps(times, np.asarray(result.solved_by(times)), f"restarts at {rough(cutoff)}", line))
    return _solved_over_time(traces, scale)


def _colour(result: Restarts) -> str:
    return series.colours(result._times.roster, [result.algorithm])[result.algorithm]


def _step_times(
    times: np.ndarray, solved: np.ndarray, start: float, end: float, log: bool, most: int = PIXELS
) -> np.ndarray:
    """The ends of a curve, and its visible steps between them."""
    inside = (times > start) & (times < end)
    times = times[inside][visible(times[inside], solved[inside], start, end, log, most)]
    return np.unique(np.concatenate([[start], times, [max(start, end)]]))


def _steps(times: np.ndarray, solved: np.ndarray, name: str, line: Spec) -> Spec:
    hover = f"{name}: %{{y:.1%}} within %{{x:,.4~r}}<extra></extra>"
    return theme.legend_entry(name, x=times, y=solved, line=line | {"shape": "hv"}, hovertemplate=hover)


def _point(x: float, y: float, name: str, colour: str, hover: str, symbol: str = "circle") -> Spec:
    marker = {"color": colour, "size": 12, "symbol": symbol, "line": {"color": "white", "width": 1}}
    if symbol.endswith("open"):
        marker |= {"size": 16, "line": {"width": 2.5}}
    return theme.legend_entry(
        name, x=np.array([x]), y=np.array([y]), mode="markers", marker=marker, hovertemplate=hover
    )


def _solved_over_time(traces: list[Spec], scale: Spec) -> Spec:
    axes = {"xaxis": theme.axis("time", **scale), "yaxis": theme.axis("share solved", **SHARE)}
    beside = {"legend": series.BESIDE} if len(traces) > 5 else {}
    return {"data": traces, "layout": theme.layout(420, **axes, **beside)}
