"""What each section of a comparison shows."""

from dataclasses import replace
from typing import Any

import pandas as pd

from expkit import plots
from expkit._core.errors import InputError
from expkit._core.formatting import MOST_HTML_ROWS, table_csv, table_latex
from expkit._core.tables import is_number_column
from expkit._core.text import count
from expkit._stats.transforms import best_known_column
from expkit.compare import _text, floor_and_ceiling, performance, scaling
from expkit.compare.costs import ONE_INSTANCE, ONE_RUN
from expkit.plots._base import theme
from expkit.plots.compare.distributions import MOST_PANELS
from expkit.views._base.blocks import Block, Sentence, Table, call, caveats, figure, or_note, table
from expkit.views._base.settings import cached
from expkit.views._base.shared import NONE
from expkit.views._base.view import Section
from expkit.views.compare.base import CompareSettings, ComparisonView

_RESULT = "comparison"
_FILLED = "A filled mark is not significantly behind the first in its column."
_PAIR_COLUMNS = ["a", "b", "difference", "a12", "wins", "ties", "losses", "pvalue", "adjusted pvalue", "better"]


def ranking(view: ComparisonView, settings: CompareSettings) -> list[Block]:
    result = view.result(settings)
    blocks: list[Block] = [Sentence(result.summary, code=f"print({_RESULT}.summary)")]
    if result.has_few_instances:
        each = view.sliced(settings, "instance")
        code = "on_each = " + view.analysis_code(settings, by="instance")
        blocks += [
            Sentence(_FILLED, "note", code),
            figure(plots.ranking_by_slice, each, "on_each"),
            table(each, "instances"),
        ]
        blocks.append(Sentence("Over the class of the instances:", "note"))
    blocks += [figure(plots.critical_difference, result, _RESULT), table(result, "ranking")]
    if settings.correction in ("tukey", "nemenyi"):
        blocks += or_note(figure, plots.msd_intervals, result, _RESULT)
    return [*blocks, Sentence(result.description, "note"), *caveats(result), *caveats(view.doubts(settings))]


def pairs(view: ComparisonView, settings: CompareSettings) -> list[Block]:
    result = view.result(settings)
    frame = result.pairs
    shown = frame[[name for name in _PAIR_COLUMNS if name in frame]]
    if frame["test"].nunique() > 1:
        shown = shown.assign(test=frame["test"])
    picks = frame[["a", "b"]].head(MOST_HTML_ROWS).to_dict("records")
    listed = Table(shown, "pairs", result.probability_columns, code=f"{_RESULT}.pairs", picks=picks)
    text = f"Significant at level {result.alpha:g}: {frame['significant'].sum():,} of {count(len(frame), 'pair')}."
    drawn = [figure(plots.pair_matrix, result, _RESULT, numbers=settings.numbers)]
    if result.design != ONE_INSTANCE:
        drawn.append(figure(plots.win_tie_loss, result, _RESULT))
    hint = Sentence("A click on a cell or a row opens that pair, if One pair offers it.", "note")
    return [Sentence(text), hint, *drawn, listed]


def one_pair(view: ComparisonView, settings: CompareSettings) -> list[Block]:
    result = view.result(settings)
    a, b, seed = settings.a, settings.b, settings.seed
    if result.design == ONE_INSTANCE:
        drawn = or_note(figure, plots.ecdfs, result, _RESULT, algorithms=[a, b])
    else:
        drawn = or_note(figure, plots.pair_differences, result, _RESULT, a=a, b=b)
    code = call(f"{_RESULT}.effect_sizes", repr(a), repr(b), rng=seed)
    blocks: list[Block] = [Sentence(_text.pair_summary(result, a, b)), *drawn]
    try:
        effects = result.effect_sizes(a, b, rng=seed)
    except InputError as error:
        return [*blocks, Sentence(str(error), "note")]
    shown = effects.to_frame().map(lambda value: float(f"{value:.4g}"))
    downloads = {"csv": table_csv(effects.to_frame()), "tex": table_latex(shown)}
    blocks += [
        Sentence(effects.summary, "note", code),
        Table(shown, "effect_sizes", downloads=downloads),
        *caveats(effects),
    ]
    # The side was not named beforehand, so it gets half of the level.
    halved = result.alpha / 2
    try:
        severity = result.at_level(halved).severity(a, b, relevant=settings.relevant)
    except InputError as error:
        return [*blocks, Sentence(str(error), "note")]
    code = "severity = " + call(
        f"{_RESULT}.at_level({halved!r}).severity", repr(a), repr(b), relevant=settings.relevant
    )
    lead = f"The lead of {a} in the mean, by an uncorrected t test with {halved:g} on each side: {severity.summary}"
    return [*blocks, Sentence(lead, "note", code), figure(plots.severity_curve, severity, "severity")]


def slices(view: ComparisonView, settings: CompareSettings) -> list[Block]:
    result = view.sliced(settings, settings.by)
    return [
        Sentence(result.summary, code="sliced = " + view.analysis_code(settings, by=settings.by)),
        *caveats(result)[:1],
        figure(plots.ranking_by_slice, result, "sliced"),
        Sentence(_FILLED, "note"),
        table(result, "slices"),
        *caveats(result)[1:],
    ]


def distributions(view: ComparisonView, settings: CompareSettings) -> list[Block]:
    result = view.result(settings)
    total = len(result.costs.instances)
    blocks: list[Block] = []
    if len(result.ranked) > len(theme.PALETTE):
        blocks.append(Sentence(f"The best {len(theme.PALETTE)} are in colour. Choose fewer to see others.", "note"))
    if result.design != ONE_RUN:
        text = f"Quartiles of the {'valid runs' if result.costs.failed.any() else 'runs'}"
        if total > MOST_PANELS:
            text += f" on each instance, for {MOST_PANELS} of the {total:,}. Filter to see others"
        elif total > 1:
            text += " on each instance"
        blocks += [Sentence(f"{text}.", "note"), figure(plots.instance_distributions, result, _RESULT)]
    if not (costs := result.costs).ran.all():
        shared = int(costs.without_sparse().shared.sum())
        text = f"The curves are of the {count(shared, 'instance')} that their algorithms all ran."
        blocks.append(Sentence(f"{text} {costs.sparse_words(costs.sparse)}" if costs.sparse.any() else text, "note"))
        if not shared:
            return blocks
    if total > 1:
        text = "On how many instances each algorithm comes this close to the best. Higher is better."
        blocks += [Sentence(text, "note"), figure(plots.performance_profiles, result, _RESULT)]
    text = "How many runs reach each value. Higher is better."
    if total > 1:
        text += " Runs on all instances are pooled, which is most telling after a transformation."
    return [*blocks, Sentence(text, "note"), figure(plots.ecdfs, result, _RESULT)]


@cached
def paper_table(view: ComparisonView, settings: CompareSettings) -> list[Block]:
    result = view.result(settings).results_table()
    downloads = {"csv": table_csv(result.to_frame()), "tex": result.to_latex()}
    code = f"print({_RESULT}.results_table().to_latex())"
    listed = Table(result.printed, "results", code=code, marks=result.printed_marks, downloads=downloads)
    return [Sentence(result.summary, "note"), listed]


def checks(view: ComparisonView, settings: CompareSettings) -> list[Block]:
    comparison = view.result(settings)
    try:
        result = comparison.assumptions()
    except InputError as error:
        return [Sentence(str(error), "note")]
    needed = "" if settings.family == "parametric" else "These matter for the parametric family. "
    blocks: list[Block] = [Sentence(needed + result.summary, code=f"checks = {_RESULT}.assumptions()")]
    if result.to_frame().empty:
        return blocks
    return [*blocks, figure(plots.residuals, result, "checks"), table(result, "assumptions"), *caveats(result)]


def measures(view: ComparisonView, settings: CompareSettings) -> list[Block]:
    rows, source = view.chosen(settings)
    value = settings.value
    options = view.direction(settings)
    if view.kind != "traces":
        target = _known_everywhere(rows, value) if settings.target is None else settings.target
        options |= {} if target is None else {"target": target}
    more: dict[str, Any] = {"alpha": settings.alpha}
    try:
        result = performance(rows, value, **more, **options)
    except InputError:  # Directions differ, or no instance has all algorithms.
        more["per_instance"] = True
        result = performance(rows, value, **more, **options)
    result = replace(result, roster=tuple(view.algorithms))
    code = "measures = " + call("ek.compare.performance", source, repr(value), **more, **options)
    blocks: list[Block] = [Sentence(result.summary, code=code), table(result, "performance"), *caveats(result)]
    if result.success is not None:
        limits = floor_and_ceiling(rows, value, **options)
        code = call("ek.compare.floor_and_ceiling", source, repr(value), **options)
        blocks += [figure(plots.success_rates, result, "measures"), Sentence(limits.summary, "note", code)]
    return [*blocks, *view.success(settings)]


def growth(view: ComparisonView, settings: CompareSettings) -> list[Block]:
    if settings.size == NONE:
        return []
    rows, source = view.chosen(settings)
    options: dict[str, Any] = {"size": settings.size, "alpha": settings.alpha, "rng": settings.seed}
    result = replace(scaling(rows, settings.value, **options), roster=tuple(view.algorithms))
    code = "growth = " + call("ek.compare.scaling", source, repr(settings.value), **options)
    drawn = [figure(plot, result, "growth") for plot in (plots.scaling_fits, plots.local_slopes)]
    return [Sentence(result.summary, code=code), *drawn, table(result, "scaling"), *caveats(result)]


def _known_everywhere(rows: pd.DataFrame, value: str) -> str | None:
    """The column of best known values, if it can serve as a target."""
    name = best_known_column(rows, value)
    return name if name and is_number_column(rows[name]) and rows[name].notna().all() else None


def sections(*of_performance: str) -> tuple[Section, ...]:
    return (
        Section("Ranking", ranking, offline=("value", "alpha"), concludes=True),
        Section(
            "Pairs",
            pairs,
            ("numbers",),
            offline=("value", "numbers", "alpha"),
            applies=lambda view: len(view.algorithms) > 2,
        ),
        Section("One pair", one_pair, ("a", "b", "relevant"), offline=("a", "b")),
        Section(
            "Slices", slices, ("by",), offline=("value", "by"), applies=lambda view: bool(view.slicers), concludes=True
        ),
        Section("Distributions", distributions),
        Section("Table", paper_table, offline=("value",)),
        Section("Performance", measures, of_performance),
        Section(
            "Scaling",
            growth,
            ("size",),
            prompt="Choose the column with the instances' size, and a measure of effort above.",
            concludes=True,
            applies=lambda view: bool(view.sizes),
        ),
        Section("Checks", checks),
    )
