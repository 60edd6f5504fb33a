"""Mixed models: means and their comparisons, variances, instances and residuals."""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import numpy as np
import pandas as pd

from expkit._core import groups, tables
from expkit._core.arguments import one_of
from expkit._core.errors import InputError
from expkit._core.text import percent
from expkit.compare import Comparison, analyze
from expkit.mixed import Diagnostics, MarginalMeans, MixedModel, Plan
from expkit.plots import series, theme
from expkit.plots.compare.distributions import instance_distributions, residual_panels
from expkit.plots.registry import plot
from expkit.plots.theme import Spec

KINDS = ("conditional", "marginal")
_MOST_PANELS, _MOST_NAMED, _MOST_DOTS = 24, 60, 2000


@plot
def paired_comparisons(means: MarginalMeans) -> Spec:
    """Each marginal mean with half of Tukey's margin on either side: intervals that do not overlap differ.

    With `by`, there is a panel for each of its levels. These are no confidence intervals of the means.
    """
    levels, panels, table = _laid_out(means)
    if len(panels) > _MOST_PANELS:
        raise InputError(f"{means.by} has {len(panels):,} levels, and the figure takes {_MOST_PANELS} panels.")
    best_first = np.argsort(np.nansum(table, axis=0) * (-1 if means._is_maximised else 1))
    colours, margins = series.colours(levels, [levels[j] for j in best_first]), means._margins.reshape(table.shape)
    # Few levels keep their own order, which may be that of a parameter.
    order = best_first if len(levels) > len(theme.PALETTE) else np.arange(len(levels))
    traces: list[list[Spec]] = [[] for _ in panels]
    for i, own in enumerate(traces):
        for row, j in enumerate(order):
            colour, mean = colours.get(levels[j], theme.GREY), table[i, [j]]
            own.append(
                {
                    "type": "scatter",
                    "mode": "markers",
                    "x": mean,
                    "y": [row],
                    "error_x": series.bars(mean, mean - margins[i, j], mean + margins[i, j], colour),
                    "marker": {"color": colour, "size": 9},
                    "hovertemplate": f"{theme.label(levels[j])}: %{{x:,.6~r}}<extra></extra>",
                }
            )
    titles = [None if means.by is None else f"{means.by}: {name}" for name in panels]
    names, measure = [_with_failures(means, levels[j]) for j in order], theme.label(f"mean {means._response}")
    figure = series.panels(traces, titles, names, measure, 32 if len(levels) <= 10 else 19)
    figure["layout"]["yaxis"]["title"]["text"] = theme.label(means.factor, 24)
    return figure


@plot
def interaction(means: MarginalMeans) -> Spec:
    """A line for each level of the factor, across the levels of `by`. Lines that are not parallel interact."""
    if means.by is None:
        raise InputError("An interaction takes two factors. Name the second with means(..., by=).")
    levels, panels, table = _laid_out(means)
    traces = [
        {
            "type": "scatter",
            "mode": "lines+markers",
            "y": table[:, levels.index(name)],
            "line": {"color": colour, "width": 1 if colour == theme.FAINT else 2},
            "marker": {"symbol": series.SYMBOLS[colour], "size": 4 if colour == theme.FAINT else 9},
            "hovertemplate": f"{theme.label(name)}, %{{x}}: %{{y:,.6~r}}<extra></extra>",
            **key,
            **({"name": theme.label(_with_failures(means, name))} if key.get("name") == theme.label(name) else {}),
        }
        for name, colour, key in series.drawn(levels, levels, None)
    ]
    ticks = series.named_ticks(panels, 28) | {"range": [-0.3, len(panels) - 0.7], "showgrid": False}
    axes = {
        "xaxis": theme.axis(theme.label(means.by), **ticks),
        "yaxis": theme.axis(theme.label(f"mean {means._response}")),
    }
    legend = series.BESIDE | {"title": {"text": theme.label(means.factor, 24)}}
    return {"data": traces, "layout": theme.layout(380, legend=legend, **axes)}


@plot
def variance_shares(model: MixedModel) -> Spec:
    """How much of the variance of a run each random term accounts for."""
    shares = model._components["share"]
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": shares.to_numpy(),
        "marker": {"color": [*[theme.PALETTE[0]] * (len(shares) - 1), theme.GREY]},
        "width": 0.65,
        "texttemplate": "%{x:.1%}",
        "textposition": "outside",
        "hoverinfo": "skip",
    }
    xaxis = theme.axis(theme.label(f"share of the variance of {model.response}", 80), tickformat=".0%")
    layout = series.rows(list(shares.index), xaxis | {"range": [0, 1.15 * shares.max()]})
    layout["yaxis"] |= series.named_ticks(list(shares.index), 48) | {"showgrid": False}
    return {"data": [bars], "layout": layout}


@plot
def random_effects(model: MixedModel, *, term: str | None = None) -> Spec:
    """The predicted effect of each level of a random term, in order. They are shrunk towards zero."""
    effects = model.effects(term).sort_values(kind="stable")
    places = series.thinned(len(effects), _MOST_DOTS)
    names = list(effects.index[places])
    dots = {
        "type": "scatter",
        "mode": "markers",
        "x": places + 1,
        "y": effects.to_numpy()[places],
        "hovertext": list(map(theme.label, names)),
        "marker": {"color": theme.PALETTE[0], "size": 8 if len(names) <= _MOST_NAMED else 5},
        "hovertemplate": "%{hovertext}: %{y:,.4~r}<extra></extra>",
    }
    ticks: Spec = {}
    if len(names) <= _MOST_NAMED:
        ticks = series.named_ticks(names, 30) | {"tickvals": places + 1, "tickfont": {"size": 11}}
    xaxis = theme.axis(theme.label(f"{effects.index.name}, in order"), showgrid=False, **ticks)
    yaxis = theme.axis(
        theme.label(f"predicted effect on {model.response}", 40), zeroline=True, zerolinecolor=theme.GREY
    )
    return {"data": [dots], "layout": theme.layout(400 if ticks else 340, xaxis=xaxis, yaxis=yaxis, showlegend=False)}


def varying_factors(model: MixedModel) -> list[str]:
    """Those that take several levels on one instance."""
    sample = model._estimation.sample
    unit = None if model._instance is None else sample.random[model._instance]
    return [
        name
        for name in sample.fixed.factors
        if unit is not None and not groups.is_within(unit, sample.factors[name].values)
    ]


@plot
def instance_panels(model: MixedModel, *, factor: str | None = None, instances: Sequence[str] | None = None) -> Spec:
    """Box plots of the runs at each level of an algorithm factor, in a panel for each of up to 12 instances."""
    sample, term, choices = model._estimation.sample, model._instance, varying_factors(model)
    if term is None or not choices:
        raise InputError("The model has no factor that varies within an instance.")
    levels = sample.factors[tables.choose("factor", choices[0] if factor is None else factor, choices)]
    columns = {
        "algorithm": np.array(levels.levels, dtype=object)[levels.values[sample.cell]],
        "instance": np.array(sample.names(term), dtype=object)[sample.random[term][sample.cell]],
    }
    runs = pd.DataFrame({**columns, "run": 1, "value": sample.response})
    boxes = cast(Comparison, analyze(runs, "value", maximize=model._is_maximised))
    return instance_distributions.spec(
        replace(boxes, _costs=replace(boxes._costs, measure=model.response)), instances=instances
    )


@plot
def mixed_residuals(diagnostics: Diagnostics, *, kind: str = "conditional") -> Spec:
    """The `"conditional"` or `"marginal"` residuals against normal quantiles, and against the fitted values."""
    kind, table = one_of("kind", kind, KINDS), diagnostics.residuals
    residual, fitted = table[[f"{kind} residual", f"{kind} fit"]].to_numpy().T
    return residual_panels(residual, fitted, diagnostics._response, f"{kind} residual")


@plot
def power_by_split(plan: Plan) -> Spec:
    """The power of each split of the budget into instances and runs, with the best marked."""
    table = plan.to_frame()
    runs = table.index.to_numpy(float)
    curve = {
        "type": "scatter",
        "mode": "lines+markers",
        "x": runs,
        "y": table["power"].to_numpy(),
        "customdata": table["instances"].to_numpy(float),
        "line": {"color": theme.PALETTE[0], "width": 2},
        "showlegend": False,
        "hovertemplate": "%{customdata} instances × %{x} runs: %{y:.1%}<extra></extra>",
    }
    mark = {"mode": "markers", "marker": {"color": theme.ACCENT, "size": 13}, "hoverinfo": "skip"}
    best = theme.legend_entry(f"best: {plan.instances:,} × {plan.runs:,}", x=[plan.runs], y=[plan.power], **mark)
    xaxis = theme.axis("runs on each instance", **series.log_scale(runs[0], runs[-1], 0.04))
    yaxis = theme.axis("power", range=[0, 1.04], tickformat=".0%")
    return {"data": [curve, best], "layout": theme.layout(340, xaxis=xaxis, yaxis=yaxis)}


def _with_failures(means: MarginalMeans, level: str) -> str:
    """A mean of the valid runs is not to be read without the others."""
    table = means.to_frame()
    own = table[table.index.get_level_values(-1) == level]
    if "failed" not in own or not own["failed"].any():
        return level
    return f"{level} ({percent(round(own['failed'].sum() / own['runs'].sum(), 3))} failed)"


def _laid_out(means: MarginalMeans) -> tuple[list[str], list[str], np.ndarray]:
    """The levels, those of `by`, and the means with a row for each of the latter."""
    table = means.to_frame()
    if table["mean"].isna().all():
        raise InputError(f"No mean of {means.factor} is determined, but only the differences in .pairs.")
    levels = list(table.index.unique(-1))
    return (
        levels,
        [""] if means.by is None else list(table.index.unique(0)),
        table["mean"].to_numpy().reshape(-1, len(levels)),
    )
