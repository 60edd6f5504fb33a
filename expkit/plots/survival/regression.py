"""Models of runtimes: fitted distributions, heavy tails, ratios from a regression, and kernel curves."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from expkit._core.arguments import one_of
from expkit._core.errors import InputError
from expkit._core.text import confidence, number
from expkit.plots import series, theme
from expkit.plots.registry import plot
from expkit.plots.survival.time_axes import SHARE, log_axis, step_line, time_scale
from expkit.plots.theme import Spec
from expkit.survival.heavy_tails import HeavyTail
from expkit.survival.nonparametric.beran import Beran
from expkit.survival.regression.aft import AcceleratedFailure
from expkit.survival.regression.cox import Cox
from expkit.survival.regression.distributions import Fits
from expkit.survival.regression.likelihood import MODELS

# A title, traces and two axes.
_Panel = tuple[str, list[Spec], Spec, Spec]

_CURVE_POINTS, _MOST_DOTS, _MOST_STEPS, _MOST_PANELS = 80, 200, 500, 9
_STRAIGHT = {"exponential": "H = −ln(share unsolved)", "weibull": "ln H", "lognormal": "normal score of share solved"}


def fit_traces(
    fits: Fits, colours: dict[str, str], start: float, end: float, log: bool, model: str | None = None
) -> list[Spec]:
    """The share solved against time, dashed, and dotted where it is extrapolated. `model=None` takes each best."""
    traces, labels = [], theme.labels(fits._times.algorithms, 32)
    for name in (name for name in colours if name in fits.algorithms):
        fitted, last = fits._one(name, model), fits._last(name)
        for low, high, dash, note in (
            (start, min(last, end), "dash", ""),
            (max(start, last), end, "dot", ", extrapolated"),
        ):
            if low < high:
                # On a linear axis the curve may still rise steeply near 0.
                even = low + (high - low) * np.linspace(0, 1, _CURVE_POINTS) ** 2
                x = np.geomspace(low, high, _CURVE_POINTS) if log and low > 0 else even
                title = f"{labels[name]}, {MODELS[fitted.model]} fit{note}"
                style = {"line": {"color": colours[name], "width": 1.5, "dash": dash}, "showlegend": False}
                hover = f"{title}<br>%{{y:.1%}} by %{{x:.4~g}}<extra></extra>"
                traces.append(theme.legend_entry(title, x=x, y=fitted.solved_by(x), hovertemplate=hover, **style))
    return traces


@plot
def fit_diagnostics(fits: Fits, *, model: str | None = None, algorithms: Sequence[str] | None = None) -> Spec:
    """For each model, the Kaplan-Meier curves on the scales where that model is a straight line, with the fits."""
    if not fits.algorithms:
        raise InputError(fits.summary)
    models = fits.models if model is None else (one_of("model", model, fits.models),)
    names = fits.algorithms if algorithms is None else series.chosen(fits._times.algorithms, algorithms)
    panels: list[_Panel] = []
    labels = theme.labels(fits._times.algorithms, 32)
    for each in models:
        data, reach = [], []
        for name, colour in series.colours(fits._times.roster, names).items():
            fitted, steps = fits._one(name, each), fits._times.steps[name]
            # The middle of each step, which is finite at both ends of the curve.
            middle = (steps.survival + np.append(1, steps.survival[:-1])) / 2
            shown = np.flatnonzero(steps.events > 0)
            shown = shown[_towards_ends(len(shown), _MOST_DOTS)]
            time, hazard, ends = steps.times[shown], -np.log(middle[shown]), steps.times[shown[[0, -1]]]
            z = (np.log(ends) - fitted.location) / fitted.sigma
            y = {"exponential": hazard, "weibull": np.log(hazard), "lognormal": -special.ndtri(middle[shown])}[each]
            key = {"legendgroup": name, "showlegend": not panels}
            marker = {"color": theme.translucent(colour, 0.6), "size": 5, "symbol": series.SYMBOLS[colour]}
            line = {"x": ends, "y": np.exp(z) if each == "exponential" else z, "line": {"color": colour, "width": 1.5}}
            data.append(theme.legend_entry(labels[name], x=time, y=y, mode="markers", marker=marker, **key))
            data.append(theme.legend_entry("fit", hoverinfo="skip", **line, **key | {"showlegend": False}))
            reach += list(ends)
        scale = (
            {"nticks": 4, "tickformat": ".3~s" if max(reach) >= 1e4 else ""}
            if each == "exponential"
            else log_axis(min(reach), max(reach), len(models))
        )
        panels.append((MODELS[each], data, theme.axis("time", **scale), theme.axis(_STRAIGHT[each])))
    return _grid(panels)


@plot
def heavy_tail(result: HeavyTail) -> Spec:
    """The share unsolved on log scales with the Pareto line, the index against the threshold, and the running mean."""
    name, table, mean = result.algorithm, result.by_threshold, result.running_mean
    steps, colour = result._steps, theme.colours(result._times.roster, [name])[name]
    shown = np.flatnonzero(steps.survival > 0)
    shown = shown[_towards_ends(len(shown), _MOST_STEPS)]
    ends = np.array([result.threshold, steps.times[-1]])
    fitted = steps.survival_at(result.threshold) * (ends / result.threshold) ** -result.index
    own, accent = {"color": colour, "width": 2}, {"color": theme.ACCENT, "width": 2, "dash": "dash"}
    curve = [
        theme.legend_entry(
            theme.label(name), x=steps.times[shown], y=steps.survival[shown], line=own | {"shape": "hv"}
        ),
        theme.legend_entry("Pareto fit", x=ends, y=fitted, line=accent),
    ]
    at, (index, low, high) = table.index.to_numpy(float), table[["index", "low", "high"]].to_numpy().T
    band = {"fill": "toself", "fillcolor": theme.translucent(colour, 0.18), "line": {"width": 0}, "hoverinfo": "skip"}
    level, guide = f"{confidence(result.alpha)} interval", {"color": theme.GREY, "width": 1, "dash": "dot"}
    chosen = {"x": [result.threshold], "y": [result.index], "marker": {"color": theme.ACCENT, "size": 9}}
    plateau = [
        theme.legend_entry(level, x=np.append(at, at[::-1]), y=np.append(low, high[::-1]), **band),
        theme.legend_entry("infinite variance below", x=at[[0, -1]], y=[2, 2], line=guide, hoverinfo="skip"),
        theme.legend_entry("index", x=at, y=index, line=own, showlegend=False),
        theme.legend_entry("chosen threshold", mode="markers", **chosen),
    ]
    # The jumps are the point of this panel, so thinning keeps the largest.
    jumps = np.argsort(np.diff(mean.to_numpy()))[-_MOST_DOTS:]
    kept = mean.iloc[np.unique(np.concatenate([series.thinned(len(mean), _MOST_STEPS), jumps, jumps + 1]))]
    running = [theme.legend_entry("mean", x=kept.index.to_numpy(float), y=kept.to_numpy(), line=own, showlegend=False)]
    unsolved = theme.axis("share unsolved", **log_axis(steps.survival[shown[-1]] / 2, 1, 1))
    indices = theme.axis("Pareto index", range=[0, max(2.5, 2 * result.index, 1.1 * result.interval[1])])
    return _grid(
        [
            ("tail", curve, theme.axis("time", **log_axis(steps.times[0], steps.times[-1], 3)), unsolved),
            ("index by threshold", plateau, theme.axis("threshold", **log_axis(at[0], at[-1], 3)), indices),
            (
                "running mean",
                running,
                theme.axis("runs", nticks=4),
                theme.axis("mean time", rangemode="tozero", tickformat=".3~s" if mean.max() >= 1e4 else ""),
            ),
        ]
    )


@plot
def runtime_ratios(result: Cox | AcceleratedFailure) -> Spec:
    """A forest plot: each term's ratio with its interval."""
    table = result.to_frame()
    if table.empty:
        raise InputError("The model has no term to draw. Give several algorithms, or features=.")
    ratio, low, high = np.clip(table[["ratio", "low", "high"]].to_numpy().T, 1e-12, 1e12)
    finite = np.isfinite(table["coefficient"].to_numpy())
    named = {term: term.feature.levels[term.level] for term in result._terms if term.level is not None}
    algorithms = [level for term, level in named.items() if term.feature.name == "algorithm"]
    colours = theme.colours(result._design.times.roster, algorithms[: len(theme.PALETTE)])
    data, notes, names = [], [], []
    for place, (term, row) in enumerate(zip(result._terms, table.to_dict("records"), strict=True)):
        is_algorithm = term.feature.name == "algorithm"
        title = named[term] if is_algorithm else term.name
        names.append(f"{title} vs {row['against']}" if term in named else f"{title} + {number(row['per'])}")
        if not finite[place]:
            where = {"xref": "paper", "x": int(row["coefficient"] > 0), "y": place}
            notes.append({"text": row["reading"], "showarrow": False, "font": {"color": theme.GREY}, **where})
            continue
        colour, own = colours.get(title, theme.GREY) if is_algorithm else theme.ACCENT, slice(place, place + 1)
        hover = f"{theme.label(names[-1])}: %{{x:.3~g}} ({low[place]:.3g} to {high[place]:.3g})<extra></extra>"
        style = {
            "marker": {"color": colour, "size": 9},
            "error_x": series.bars(ratio[own], low[own], high[own], colour),
        }
        data.append(theme.legend_entry("", x=ratio[own], y=[place], mode="markers", hovertemplate=hover, **style))
    left, right = ("faster", "slower")[:: result._slower]
    title = f"← {left}   |   ratio of the {result._quantity}, with {confidence(result.alpha)} interval   |   {right} →"
    scale = series.log_scale(low[finite].min(initial=0.8), high[finite].max(initial=1.25), 0.05)
    one = {
        "type": "line",
        "x0": 1,
        "x1": 1,
        "yref": "paper",
        "y0": 0,
        "y1": 1,
        "line": {"color": theme.GREY, "width": 1},
    }
    layout = series.rows(names, theme.axis(title, **scale))
    layout["yaxis"] |= series.named_ticks(names, 48)
    return {"data": data, "layout": layout | {"shapes": [one], "annotations": notes}}


@plot
def kernel_curves(result: Beran) -> Spec:
    """The estimated share solved against time, with a panel for each point."""
    times = result._times
    if len(result.points) > _MOST_PANELS:
        raise InputError(f"There are {len(result.points)} points, and room for {_MOST_PANELS}. Give fewer in at=.")
    start, end, _ = time_scale(times.time, log=True)
    panels: list[_Panel] = []
    for point in result.points:
        data = []
        for name, colour, key in series.drawn(times.roster, times.algorithms, None):
            steps = result._curves[point, name].steps
            x, y = step_line(steps.times, 1 - steps.survival, start, end, log=True)
            hover = f"{theme.label(name)}<br>%{{y:.1%}} by %{{x:.4~g}}<extra></extra>"
            trace = theme.legend_entry("", x=x, y=y, line={"color": colour, "shape": "hv"}, hovertemplate=hover)
            data.append(trace | key | ({"showlegend": False} if panels else {}))
        xaxis = theme.axis("time", **log_axis(start or 0.1, end or 1, len(result.points)))
        panels.append((point, data, xaxis, theme.axis("share solved", **SHARE)))
    return _grid(panels)


def _towards_ends(amount: int, most: int) -> np.ndarray:
    """Positions that keep the first and last few, which log scales spread out."""
    if amount <= most:
        return np.arange(amount)
    near = np.geomspace(1, amount, most // 4).astype(int) - 1
    return np.unique(np.concatenate([near, series.thinned(amount, most // 2), amount - 1 - near]))


def _grid(panels: Sequence[_Panel]) -> Spec:
    """Up to three panels in a row."""
    columns = min(len(panels), 2 if len(panels) == 4 else 3)
    lines, tall, gap, between = -(-len(panels) // columns), 300, 95, 0.115
    height, width = lines * (tall + gap) - gap, (1 + between) / columns
    data, headings, axes = [], [], {}
    for place, (title, traces, xaxis, yaxis) in enumerate(panels):
        suffix, left = str(place + 1) if place else "", place % columns * width
        right, top = min(1, left + width - between), 1 - place // columns * (tall + gap) / height
        data += [trace | {"xaxis": f"x{suffix}", "yaxis": f"y{suffix}"} for trace in traces]
        axes[f"xaxis{suffix}"] = xaxis | {"domain": [left, right], "anchor": f"y{suffix}"}
        axes[f"yaxis{suffix}"] = yaxis | {"domain": [max(0, top - tall / height), top], "anchor": f"x{suffix}"}
        where = {"xref": "paper", "yref": "paper", "x": (left + right) / 2, "xanchor": "center", "yanchor": "bottom"}
        headings.append({"text": theme.label(title, 120 // columns), "showarrow": False, "y": top, **where})
    layout = theme.layout(height + 125, annotations=headings, **axes)
    layout["margin"]["t"], layout["legend"]["y"] = 70, 1 + 28 / height
    return {"data": data, "layout": layout}
