"""The sections that say who is faster: scores, curves and tests."""

import pandas as pd

from expkit._core.errors import InputError
from expkit._core.result import table_csv, table_latex
from expkit._core.text import count
from expkit.plots.survival import curves as plots
from expkit.plots.survival import par_scores as standings_plots
from expkit.survival import LogRank, Standings, kaplan_meier, logrank
from expkit.survival.printing import rounded
from expkit.views._base.blocks import Block, Sentence, Table, caveats, figure, table
from expkit.views._base.controls import Settings
from expkit.views._base.filters import NONE
from expkit.views.survival.data import RuntimesView

_MOST_PAIRS = 28


def verdict(view: RuntimesView, settings: Settings) -> list[Block]:
    if len(settings["algorithms"]) < 2:
        return []
    result, code = view.standings(settings)
    blocks: list[Block] = [Sentence(result.summary, code=code)]
    if result._has_successes:
        limit = "the cutoff" if result._times.has_one_limit else "the limit of its instance"
        penalty = f"{result.penalty:g} times {limit}" if result.penalty > 1 else limit
        key = f"{result.measure} is the mean runtime when an unsolved run counts as {penalty}."
        blocks += [figure(standings_plots.score_leads, result, "standings")]
        blocks += [Sentence(f"{key} A filled circle is a significant lead.", "note")]
    return [*blocks, *caveats(result), *_doubts(view, settings)]


def curves(view: RuntimesView, settings: Settings) -> list[Block]:
    result = view.curves(settings)[0]
    look = {"show": settings["show"], "algorithms": view.in_colour(settings, result.algorithms)}
    # On a logarithmic axis a lower cutoff only shortens the curves. A linear one zooms in.
    look |= {"log_time": False} if settings["linear_time"] else {"until": view.time_scale(settings).high}
    blocks: list[Block] = [Sentence(result.summary)]
    if settings["overlay"] == NONE:
        blocks.append(figure(plots.survival_curves, result, "curves", **look))
    else:
        fits, code = view.fits(settings)
        blocks.append(Sentence("The dashed lines are fitted distributions; see Fits for how well.", "note", code))
        model = None if settings["overlay"] == "best" else settings["overlay"]
        blocks.append(figure(plots.survival_curves, result, "curves", **look, fits=fits, model=model))
    return [*blocks, *caveats(result), *_doubts(view, settings)]


def tables(view: RuntimesView, settings: Settings) -> list[Block]:
    text = (
        "The restricted mean counts no run for more than the cutoff. The ERT is all time spent, per success: on one "
        "instance, what restarting at the cutoff until a run succeeds would take."
    )
    blocks: list[Block] = [Sentence(text, "note", "curves.to_frame()"), table(view.curves(settings)[0], "runtimes")]
    if len(settings["algorithms"]) < 2:
        return blocks
    result, code = view.standings(settings)
    units = "instances" if result._samples.is_paired else "runs"
    text = f"The scores, and how the ranking changes in {result.resamples:,} resamples of the {units}."
    blocks.append(Sentence(text if result._has_scores else "The order by the leads in pairs.", "note", code))
    if len(result.ranking) > 2 and result._has_scores:
        blocks.append(figure(standings_plots.rank_stability, result, "standings"))
    text = f"The lead in {result.measure} of a over b, and how many more it solves, each with its interval."
    hidden = ["significant"] if result._pairs_differ else ["significant", "instances"]
    listed = _pairs(result, result.pairs.drop(columns=hidden), "leads", "standings.pairs")
    return [*blocks, table(result, "standings"), Sentence(text, "note"), *listed]


def cactus(view: RuntimesView, settings: Settings) -> list[Block]:
    result = view.curves(settings)[0]
    text = "Further right is more solved, and lower is faster."
    if len(result._times.instances) > 1 and len(result.algorithms) > 1:
        text += " The virtual best takes, with hindsight, the best algorithm for each instance."
    look = {"cumulative": settings["cumulative"], "log_time": not settings["linear_time"]}
    look["algorithms"] = view.in_colour(settings, result.algorithms)
    return [figure(plots.cactus, result, "curves", **look), Sentence(text, "note")]


def faster(view: RuntimesView, settings: Settings) -> list[Block]:
    if len(settings["algorithms"]) < 2:
        return []
    result, code = view.analysis(logrank, settings, "test", control=view.control_of(settings))
    blocks: list[Block] = [Sentence(result.summary, code=code), *caveats(result)]
    if not result.df:
        return blocks
    pairs = result.pairs.rename(columns={"a": "faster more often", "b": "than"})
    text = f"Significant at level {result.alpha:g}: {pairs['significant'].sum():,} of {count(len(pairs), 'pair')}."
    listed = [Sentence(text, "note"), *_pairs(result, pairs, "logrank_pairs", "test.pairs")]
    return [*blocks, table(result, "logrank"), *listed * (len(pairs) > 1)]


def slices(view: RuntimesView, settings: Settings) -> list[Block]:
    part = settings["part"]
    result, code = view.analysis(kaplan_meier, settings, "part", part)
    look = {"algorithms": view.in_colour(settings, result.algorithms), "log_time": not settings["linear_time"]}
    drawn = figure(plots.survival_curves, result, "part", **look)
    if len(result.algorithms) < 2:
        return [Sentence(f"Where {settings['by']} is {part}. {result.summary}", code=code), drawn]
    scores, scores_code = view.standings(settings, part)
    frame = _overview(view, settings)
    doubt = Sentence(f"The p-values are corrected for the pairs, and for all {count(scores.slices, 'slice')}.", "note")
    lead = Sentence(f"Where {settings['by']} is {part}. {scores.summary}", code=f"{code}\n{scores_code}")
    overview = Table(frame, "slices", ("adjusted pvalue",), picks=[{"part": each} for each in frame.index])
    return [lead, drawn, overview, doubt]


def _pairs(result: Standings | LogRank, pairs: pd.DataFrame, name: str, code: str) -> list[Block]:
    """Of many pairs, those of the first algorithm. The downloads have all, unrounded."""
    shown, notes = pairs, []
    if len(pairs) > _MOST_PAIRS and result.control is None:
        first = result.to_frame().index[0]
        shown = pairs[(pairs.iloc[:, :2] == first).any(axis=1)]
        notes = [Sentence(f"These are the pairs with {first}. The downloads have all {len(pairs):,}.", "note")]
    estimates = [column for column in shown.select_dtypes(float) if column not in result.probability_columns]
    shown = shown.assign(**{column: rounded(shown[column], 3) for column in estimates})
    downloads = {"csv": table_csv(pairs), "tex": table_latex(pairs, result.probability_columns)}
    return [Table(shown, name, result.probability_columns, code=code, downloads=downloads), *notes]


def _doubts(view: RuntimesView, settings: Settings) -> list[Block]:
    return [Sentence(text, "caveat") for text in view.doubts(settings)]


def _overview(view: RuntimesView, settings: Settings) -> pd.DataFrame:
    """The first two of every slice."""

    def rows() -> pd.DataFrame:
        found = {}
        for part in view.slices(settings):
            try:
                result = view.standings(settings, part)[0]
            except InputError:  # The slice says why, once chosen.
                continue
            pair, is_won = result._own_pairs.iloc[0], result._has_successes
            names = {"first": pair["a"], "second": pair["b"]} if is_won else {"first": "none solved", "second": ""}
            found[part] = names | dict(pair[["lead", "low", "high", "adjusted pvalue"]])
        return pd.DataFrame.from_dict(found, orient="index").rename_axis(settings["by"])

    chosen = (repr(settings[name]) for name in ("by", "algorithms", "cutoff", "penalty", "alpha", "control"))
    return view.cached(("overview", *view.rows(settings)[1], *chosen), rows)
