"""The sections that go beyond the runs as they were: fits, features, portfolios, restarts and races."""

from expkit import survival
from expkit._core.result import Result
from expkit.plots.survival import portfolios as portfolio_plots
from expkit.plots.survival import races as race_plots
from expkit.plots.survival import regression as model_plots
from expkit.views._base.blocks import Block, Sentence, call, figure, table
from expkit.views._base.controls import Settings
from expkit.views._base.filters import NONE
from expkit.views.survival.data import RuntimesView


def fits(view: RuntimesView, settings: Settings) -> list[Block]:
    result, code = view.fits(settings)
    blocks: list[Block] = [Sentence(result.summary, code=code)]
    if result.algorithms:
        text = "Where a distribution suits the runs, they follow its straight line."
        blocks += [figure(model_plots.fit_diagnostics, result, "fits"), Sentence(text, "note"), table(result, "fits")]
    return [*blocks, *_left_out(view, settings), *_own_caveats(view, settings, result)]


def features(view: RuntimesView, settings: Settings) -> list[Block]:
    if not settings["features"]:
        return []
    model, fastest = settings["regression"], view.in_colour(settings, view.curves(settings)[0].algorithms)[0]
    options = {"features": settings["features"], "algorithms": view.modelled(settings), "baseline": fastest}
    result: survival.Cox | survival.AcceleratedFailure
    if model == "cox":
        result, code = view.analysis(survival.cox, settings, "model", **options)
    else:
        result, code = view.analysis(survival.accelerated_failure, settings, "model", model=model, **options)
    shown: list[Block] = [figure(model_plots.runtime_ratios, result, "model"), table(result, "ratios")]
    return [
        Sentence(result.summary, code=code),
        *shown,
        *_left_out(view, settings),
        *_own_caveats(view, settings, result),
    ]


def portfolio(view: RuntimesView, settings: Settings) -> list[Block]:
    if len(settings["algorithms"]) < 2:
        return []
    third = 0 if settings["third"] == NONE else settings["third_share"] / 100
    first = settings["share"] / 100 * (1 - third)
    shares = {settings["a"]: first, settings["b"]: 1 - third - first, settings["third"]: third}
    shares = {name: round(share, 9) for name, share in shares.items() if name != NONE}
    result, code = view.analysis(survival.portfolio, settings, "portfolio", shares=shares, algorithms=None)
    drawn = figure(portfolio_plots.portfolio_curves, result, "portfolio", log_time=not settings["linear_time"])
    blocks: list[Block] = [Sentence(result.summary, code=code), drawn, table(result, "portfolio")]
    if settings["best_shares"]:
        options = {"goal": settings["aim"], "algorithms": list(shares)}
        best, code = view.analysis(survival.allocate, settings, "best", **options)
        blocks += [Sentence(best.summary, code=code), figure(portfolio_plots.portfolio_shares, best, "best")]
        result = best
    return [*blocks, *_own_caveats(view, settings, result)]


def restarts(view: RuntimesView, settings: Settings) -> list[Block]:
    if settings["restart_on"] is None:
        return []
    cell = {"algorithm": settings["restarted"], "instance": settings["restart_on"]}
    result, code = view.analysis(survival.restarts, settings, "restarts", **cell)
    restart = min(settings["restart"], result.known_until)
    result, code = result.at(restart), f"{code}\nrestarts = {call('restarts.at', repr(restart))}"
    blocks: list[Block] = [Sentence(result.summary, code=code)]
    if result.best_cutoff is not None:
        blocks += [figure(portfolio_plots.restart_cutoffs, result, "restarts"), table(result, "restarts")]
    return [*blocks, *_own_caveats(view, settings, result)]


def tail(view: RuntimesView, settings: Settings) -> list[Block]:
    if settings["restart_on"] is None:
        return []
    cell = {"algorithm": settings["restarted"], "instance": settings["restart_on"]}
    result, code = view.analysis(survival.heavy_tail, settings, "tail", **cell)
    drawn = figure(model_plots.heavy_tail, result, "tail")
    return [Sentence(result.summary, code=code), drawn, *_own_caveats(view, settings, result)]


def races(view: RuntimesView, settings: Settings) -> list[Block]:
    result, code = view.analysis(survival.competing_risks, settings, "races")
    drawn = figure(race_plots.cumulative_incidence, result, "races", log_time=not settings["linear_time"])
    return [Sentence(result.summary, code=code), drawn, table(result, "races"), *_own_caveats(view, settings, result)]


def _left_out(view: RuntimesView, settings: Settings) -> list[Block]:
    modelled = len(view.modelled(settings) or settings["algorithms"])
    text = f"This is of the fastest {modelled} algorithms. Choose fewer to see others."
    return [Sentence(text, "note")] * (modelled < len(view.curves(settings)[0].algorithms))


def _own_caveats(view: RuntimesView, settings: Settings, result: Result) -> list[Block]:
    """Those on the runs themselves stand with the curves."""
    said = view.curves(settings)[0]._times.caveats
    return [Sentence(text, "caveat") for text in result.caveats if text not in said]
