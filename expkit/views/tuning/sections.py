"""What each section of a tuning shows."""

from typing import Any

import numpy as np
import pandas as pd

from expkit._core.result import table_csv, table_latex
from expkit._core.text import count, listing, p_value, rough
from expkit.plots.registry import Plot
from expkit.plots.tuning import history as tunings
from expkit.plots.tuning import racing
from expkit.plots.tuning.coordinates import tuning_configurations
from expkit.plots.tuning.draws import tuning_samples
from expkit.tuning.analysis.history import History
from expkit.tuning.racing.result import Race
from expkit.views._base.blocks import Block, Figure, Sentence, Table, call, caveats, figure
from expkit.views._base.controls import Settings
from expkit.views.tuning.data import TuningData

_MOST_LISTED, _MOST_REASONS = 10, 6
_REFEREE = {"race_test": "test", "alpha": "alpha", "first_test": "first_test"}


def progress(view: TuningData, settings: Settings) -> list[Block]:
    history = view.history(settings)
    best, is_stated = history.ranking[0], history.stated_incumbents is not None
    values = listing(history.settings(best), most=tunings.MOST_AXES, quote=False)
    goal = f"{'largest' if history.sign < 0 else 'smallest'} {history.value}"
    verdict = (
        f"Of {count(len(history.names), 'configuration')} in {count(len(history.costs), 'run')}, "
        f"{'the tuner chose' if is_stated else f'the {goal} looks to be that of'} {history.names[best]}"
        f"{f': {values}' * bool(history.dimensions)}."
    )
    ended = int((np.isfinite(history.costs) & ~history.capped)[history.configuration == best].sum())
    verdict += f" Its mean {history.value} over {count(ended, 'run')} is {rough(history.means[best])}." if ended else ""
    note = "Each estimate uses all runs of its configuration, also later ones"
    note += ", and allows for how hard their instances were." if history.runs["instance"].nunique() > 1 else "."
    if not is_stated:
        note += " The table names no incumbent, so the line is drawn with hindsight, and distrusts few runs."
    doubts = [
        "The best was chosen for these runs, so its estimate flatters it. Test it on fresh ones.",
        *history.caveats,
    ]
    return [
        Sentence(verdict),
        _figure(tunings.tuning_incumbents, view, settings),
        Sentence(note, "note"),
        *(Sentence(text, "caveat") for text in doubts),
    ]


def race(view: TuningData, settings: Settings) -> list[Block]:
    result = view.race(settings)
    step = min(round(settings["stage"]), len(result._steps))
    options = {own: settings[name] for name, own in _REFEREE.items() if settings[name] != view.control(name).default}
    options = {"iteration": int(settings["iteration"])} | view.options(settings) | options
    code = "race = " + call("ek.tuning.replay", "runs", repr(settings["value"]), **options)
    blocks: list[Block] = [
        Sentence(_stage(result, step), code=code),
        figure(racing.race_course, result, "race", step=step),
        figure(racing.race_standings, result, "race", step=step),
    ]
    left = (
        result.eliminations[result.eliminations["step"] <= step][::-1]
        .set_index("candidate")
        .rename(columns={"step": "block"})
    )
    if len(left):
        blocks.append(Table(left.head(_MOST_REASONS), "eliminations", downloads=_whole(left)))
    if len(left) > _MOST_REASONS:
        text = f"The last of {len(left):,} to leave. For the others, point at their marks or see the CSV."
        blocks.append(Sentence(text, "note"))
    doubts = [Sentence(text, "caveat") for text in view.history(settings).doubts]
    return [*blocks, Sentence(f"In the end, {result.summary}", "note"), *caveats(result), *doubts]


def configurations(view: TuningData, settings: Settings) -> list[Block]:
    history = view.history(settings, with_scales=True)
    drawn = _figure(tuning_configurations, view, settings, with_scales=True, best=settings["best_percent"])
    columns = {each.name: [each.text(own) for own in history.ranking] for each in history.dimensions}
    ranked = pd.DataFrame(columns, pd.Index(np.array(history.names)[history.ranking], name="configuration"))
    estimates = np.where(history.only_capped, np.nan, history.estimates)
    for name, values in (("estimate", estimates), (f"mean {history.value}", history.means), ("runs", history.counts)):
        ranked.insert(0, name, values[history.ranking], allow_duplicates=True)
    shown = ranked.head(_MOST_LISTED).map(
        lambda cell: "–" if pd.isna(cell) else rough(cell, 4) if isinstance(cell, float) else cell
    )
    text = "Where the coloured lines bunch, good results need those values, or the tuner merely settled there."
    listed = Table(shown, "configurations", downloads=_whole(ranked))
    order = (
        "The estimate allows for the instances that each one met. After the best, they are ordered by it, taken as two "
        "standard errors worse. The CSV has all."
    )
    return [drawn, Sentence(text, "note"), *_left_out(history), listed, Sentence(order, "note")]


def sampling(view: TuningData, settings: Settings) -> list[Block]:
    text = (
        "A parameter that matters narrows early. One that does not may narrow too, because children resemble their "
        "parents: see Importance."
    )
    drawn = _figure(tuning_samples, view, settings, with_scales=True)
    return [drawn, Sentence(text, "note"), *_left_out(view.history(settings))]


def importance(view: TuningData, settings: Settings) -> list[Block]:
    result, options = view.importance(settings), view.options(settings, with_scales=True)
    options |= {} if settings["seed"] == 1 else {"rng": settings["seed"]}
    code = "importance = " + call("ek.tuning.importance", "runs", repr(settings["value"]), **options)
    drawn = figure(tunings.parameter_importance, result, "importance")
    shares = Table(result.to_frame()[["alone", "total"]].round(3), "importance", result.probability_columns)
    return [Sentence(result.summary, code=code), drawn, *caveats(result), shares]


def _figure(plot: Plot[...], view: TuningData, settings: Settings, *, with_scales: bool = False, **own: Any) -> Figure:
    """Drawn from the history at hand, where the code starts from the table."""
    options = view.options(settings, with_scales=with_scales)
    code = call(f"ek.plots.{plot.__name__}", "runs", value=settings["value"], **options, **own) + ".show()"
    return Figure(plot.spec(view.history(settings, with_scales=with_scales), **own), plot.__name__, code)


def _stage(result: Race, step: int) -> str:
    stage = result._steps[step - 1]
    verdict, alive = stage.verdict, len(stage.alive)
    text = f"Block {step} of {len(result._steps)} ({stage.block}): {count(alive, 'candidate')} ran"
    text += f", and {result._names[stage.alive[verdict.best]]} leads. "
    dropped = int(verdict.worse.sum()) - len(stage.others)
    if verdict.test == "none":
        text += "No test is due."
    else:
        name = {"friedman": "Friedman's test", "wilcoxon": "Wilcoxon's test", "dominance": "Dominance"}
        evidence = f" ({p_value(verdict.pvalue)})" * (verdict.test in ("friedman", "wilcoxon"))
        text += f"{name.get(verdict.test, 'The t-test')}{evidence} drops {dropped or 'nobody'}."
    return text + f" Dropped without a test: {len(stage.others):,}." * bool(stage.others)


def _whole(frame: pd.DataFrame) -> dict[str, str]:
    return {"csv": table_csv(frame), "tex": table_latex(frame.head(5 * _MOST_LISTED))}


def _left_out(history: History) -> list[Block]:
    constant = [each.name for each in history.dimensions if each.is_constant]
    beyond = [each.name for each in history.varied[tunings.MOST_AXES :]]
    reasons = {"Constant, and not drawn": constant, "Not drawn for lack of room; choose under Parameters": beyond}
    return [Sentence(f"{why}: {listing(names, quote=False)}.", "note") for why, names in reasons.items() if names]
