"""Models of runtimes: fitted distributions, heavy tails, ratios from a regression, and kernel curves."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from expkit._core.arguments import one_of
from expkit._core.errors import InputError
from expkit._core.text import confidence, number
from expkit.plots._base import draw, series, theme
from expkit.plots._base.axes import SHARE, axis, log_scale, sparse_log_scale
from expkit.plots._base.draw import thinned
from expkit.plots._base.layouts import Panel, columns_for, grid, row_figure
from expkit.plots._base.registry import plot
from expkit.plots._base.series import assign_colours
from expkit.plots._base.theme import Spec
from expkit.plots.survival.time_axes import step_line, time_scale
from expkit.survival.regression.beran import Beran
from expkit.survival.regression.cox import Cox
from expkit.survival.regression.heavy_tails import HeavyTail
from expkit.survival.regression.likelihood import MODELS, Model
from expkit.survival.regression.parametric import AcceleratedFailure, Fits

_CURVE_POINTS = 80
_MOST_DOTS = 200
_MOST_STEPS = 500
_MOST_PANELS = 9
_STRAIGHT = {"exponential": "H = −ln(share unsolved)", "weibull": "ln H", "lognormal": "normal score of share solved"}


def fit_traces(
    fits: Fits, colours: dict[str, str], start: float, end: float, log: bool, model: Model | None = None
) -> list[Spec]:
    """The share solved against time, dashed, and dotted where it is extrapolated. `model=None` takes each best."""
    traces = []
    labels = theme.labels(fits.times.algorithms, 32)
    for name in (name for name in colours if name in fits.algorithms):
        fitted = fits.fit_of(name, model)
        last = fits.times.steps[name].times[-1]
        for low, high, dash, note in (
            (start, min(last, end), "dash", ""),
            (max(start, last), end, "dot", ", extrapolated"),
        ):
            if low < high:
                # On a linear axis the curve may still rise steeply near 0.
                even = low + (high - low) * np.linspace(0, 1, _CURVE_POINTS) ** 2
                x = np.geomspace(low, high, _CURVE_POINTS) if log and low > 0 else even
                title = f"{labels[name]}, {MODELS[fitted.model]} fit{note}"
                look: Spec = {"name": title, "showlegend": False, "hover": f"{title}<br>%{{y:.1%}} by %{{x:.4~g}}"}
                traces.append(draw.line(x, fitted.solved_by(x), colours[name], 1.5, dash=dash, **look))
    return traces


@plot
def fit_diagnostics(fits: Fits, *, model: Model | None = None, algorithms: Sequence[str] | None = None) -> Spec:
    """For each model, the Kaplan-Meier curves on the scales where that model is a straight line, with the fits."""
    if not fits.algorithms:
        raise InputError(fits.summary)
    models = fits.models if model is None else (one_of("model", model, fits.models),)
    names = fits.algorithms if algorithms is None else series.chosen(fits.times.algorithms, algorithms)
    panels = []
    labels = theme.labels(fits.times.algorithms, 32)
    for each in models:
        data, reach = [], []
        for name, colour in series.colours(fits.times.roster, names).items():
            fitted, steps = fits.fit_of(name, each), fits.times.steps[name]
            # The middle of each step, which is finite at both ends of the curve.
            middle = (steps.survival + steps.survival_before) / 2
            shown = np.flatnonzero(steps.events > 0)
            shown = shown[_towards_ends(len(shown), _MOST_DOTS)]
            time = steps.times[shown]
            hazard = -np.log(middle[shown])
            ends = steps.times[shown[[0, -1]]]
            z = (np.log(ends) - fitted.location) / fitted.sigma
            y = {"exponential": hazard, "weibull": np.log(hazard), "lognormal": -special.ndtri(middle[shown])}[each]
            faded = theme.translucent(colour, 0.6)
            symbol = series.SYMBOLS[colour]
            data.append(draw.markers(time, y, faded, 5, symbol=symbol, name=labels[name], legendgroup=name))
            straight = np.exp(z) if each == "exponential" else z
            data.append(draw.line(ends, straight, colour, 1.5, hoverinfo="skip", legendgroup=name))
            reach += list(ends)
        scale = (
            {"nticks": 4, "tickformat": ".3~s" if max(reach) >= 1e4 else ""}
            if each == "exponential"
            else sparse_log_scale(min(reach), max(reach), len(models))
        )
        panels.append(Panel(data, axis("time", **scale), axis(_STRAIGHT[each]), MODELS[each]))
    return _grid(panels)


@plot
def heavy_tail(result: HeavyTail) -> Spec:
    """The share unsolved on log scales with the Pareto line, the index against the threshold, and the running mean."""
    name, table, mean = result.algorithm, result.by_threshold, result.running_mean
    steps, colour = result.times.steps[name], assign_colours(result.times.roster, [name])[name]
    shown = np.flatnonzero(steps.survival > 0)
    shown = shown[_towards_ends(len(shown), _MOST_STEPS)]
    ends = np.array([result.threshold, steps.times[-1]])
    fitted = steps.survival_at(result.threshold) * (ends / result.threshold) ** -result.index
    curve = [
        draw.steps(steps.times[shown], steps.survival[shown], colour, name=theme.label(name)),
        draw.line(ends, fitted, theme.ACCENT, dash="dash", name="Pareto fit"),
    ]
    at = table.index.to_numpy(float)
    index, low, high = table[["index", "low", "high"]].to_numpy().T
    plateau = [
        draw.band(at, low, high, colour, 0.18, name=f"{confidence(result.alpha)} interval"),
        draw.guide(at[[0, -1]], [2, 2], 1, dash="dot", name="infinite variance below"),
        draw.line(at, index, colour, name="index", showlegend=False),
        draw.markers([result.threshold], [result.index], theme.ACCENT, 9, name="chosen threshold"),
    ]
    # The jumps are the point of this panel, so thinning keeps the largest.
    jumps = np.argsort(np.diff(mean.to_numpy()))[-_MOST_DOTS:]
    kept = mean.iloc[np.unique(np.concatenate([thinned(len(mean), _MOST_STEPS), jumps, jumps + 1]))]
    running = [draw.line(kept.index.to_numpy(float), kept, colour, name="mean", showlegend=False)]
    unsolved = axis("share unsolved", **sparse_log_scale(steps.survival[shown[-1]] / 2, 1, 1))
    indices = axis("Pareto index", range=[0, max(2.5, 2 * result.index, 1.1 * result.interval[1])])
    means = axis("mean time", rangemode="tozero", tickformat=".3~s" if mean.max() >= 1e4 else "")
    panels = [
        Panel(curve, axis("time", **sparse_log_scale(steps.times[0], steps.times[-1], 3)), unsolved, "tail"),
        Panel(plateau, axis("threshold", **sparse_log_scale(at[0], at[-1], 3)), indices, "index by threshold"),
        Panel(running, axis("runs", nticks=4), means, "running mean"),
    ]
    return _grid(panels)


@plot
def runtime_ratios(result: Cox | AcceleratedFailure) -> Spec:
    """A forest plot: each term's ratio with its interval."""
    table = result.to_frame()
    if table.empty:
        raise InputError("The model has no term to draw. Give several algorithms, or features=.")
    ratio, low, high = np.clip(table[["ratio", "low", "high"]].to_numpy().T, 1e-12, 1e12)
    finite = np.isfinite(table["coefficient"].to_numpy())
    named = {term: term.feature.levels[term.level] for term in result.design.all_terms if term.level is not None}
    algorithms = [level for term, level in named.items() if term.feature.name == "algorithm"]
    colours = assign_colours(result.design.times.roster, algorithms[: len(theme.PALETTE)])
    data, notes, names = [], [], []
    for place, (term, row) in enumerate(zip(result.design.all_terms, table.to_dict("records"), strict=True)):
        is_algorithm = term.feature.name == "algorithm"
        title = named[term] if is_algorithm else term.name
        names.append(f"{title} vs {row['against']}" if term in named else f"{title} + {number(row['per'])}")
        if not finite[place]:
            side = int(row["coefficient"] > 0)
            notes.append(draw.note(row["reading"], side, place, xref="paper", font={"color": theme.GREY}))
            continue
        colour = colours.get(title, theme.GREY) if is_algorithm else theme.ACCENT
        hover = f"{theme.label(names[-1])}: %{{x:.3~g}} ({low[place]:.3g} to {high[place]:.3g})"
        data.append(draw.estimate(place, ratio[place], low[place], high[place], colour, hover=hover))
    left, right = ("faster", "slower") if result.slower > 0 else ("slower", "faster")
    title = f"← {left}   |   ratio of the {result.quantity}, with {confidence(result.alpha)} interval   |   {right} →"
    scale = log_scale(low[finite].min(initial=0.8), high[finite].max(initial=1.25), 0.05)
    return row_figure(data, names, axis(title, **scale), longest=48, shapes=[draw.rule(1, 1)], annotations=notes)


@plot
def kernel_curves(result: Beran) -> Spec:
    """The estimated share solved against time, with a panel for each point."""
    times = result.times
    if len(result.points) > _MOST_PANELS:
        raise InputError(f"There are {len(result.points)} points, and room for {_MOST_PANELS}. Give fewer in at=.")
    start, end, _ = time_scale(times.time, log=True)
    panels = []
    for point in result.points:
        data = []
        for name, colour, key in series.drawn(times.roster, times.algorithms, None):
            steps = result.curves[point, name]
            x, y = step_line(steps.times, 1 - steps.survival, start, end, log=True)
            data.append(draw.steps(x, y, colour, hover=f"{theme.label(name)}<br>%{{y:.1%}} by %{{x:.4~g}}", **key))
        xaxis = axis("time", **sparse_log_scale(start or 0.1, end or 1, len(result.points)))
        title = theme.label(point, 120 // columns_for(len(result.points)))
        panels.append(Panel(data, xaxis, axis("share solved", **SHARE), title))
    return _grid(panels)


def _towards_ends(amount: int, most: int) -> np.ndarray:
    """Positions that keep the first and last few, which log scales spread out."""
    if amount <= most:
        return np.arange(amount)
    near = np.geomspace(1, amount, most // 4).astype(int) - 1
    return np.unique(np.concatenate([near, thinned(amount, most // 2), amount - 1 - near]))


def _grid(panels: Sequence[Panel]) -> Spec:
    return grid(panels, 300, gap=95, between=0.115)
