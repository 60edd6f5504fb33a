"""The view of extreme values: how far one algorithm can get on one instance."""

from dataclasses import replace
from functools import cached_property
from typing import Any

from expkit import plots
from expkit._core.directions import maximised_rows
from expkit._core.errors import InputError
from expkit._core.result import Result
from expkit.extremes import GevFit, endpoint
from expkit.extremes.gev_fit import fit_whole
from expkit.extremes.gpd import ESTIMATORS, INTERVALS, SHORTEST_TAIL, Endpoint, TailOptions, fit_tail, usual_tail
from expkit.extremes.sample import CostSample, sample_of
from expkit.readers.pipeline import Reading
from expkit.views._base.blocks import Block, Sentence, call, caveats, changed, figure, table
from expkit.views._base.controls import Action, Choice, Option, Scale, Slider
from expkit.views._base.filters import AS_STATED, LARGER, SMALLER, FilteredView
from expkit.views._base.report import ReportPolicy
from expkit.views._base.settings import Settings, cached
from expkit.views._base.shared import ALPHA, BETTER, INSTANCE, SEED, VALUE
from expkit.views._base.view import Section

# With fewer runs of one algorithm on one instance, the view is not offered.
_ENOUGH_RUNS = 30
_CELL = ("value", "instance", "algorithm", "better")
_NO_TAIL = "The best value repeats, so no tail is fitted."


class ExtremesSettings(Settings):
    value = VALUE
    instance = replace(INSTANCE, domain=lambda view, _: list(view.cells))
    algorithm = Choice(
        label="Algorithm",
        help="The algorithm whose extreme values are fitted.",
        domain=lambda view, settings: view.cells[settings.instance],
        applies=lambda view, _: len(view.algorithms) > 1,
    )
    better = BETTER
    tail = Slider(
        label="Best runs",
        help="To how many of the best runs extreme values are fitted.",
        domain=lambda view, settings: view.tails(settings)[0],
        default=lambda view, settings: view.tails(settings)[1],
        resets_with=_CELL,
        report_steps=25,
    )
    estimator = Option(
        label="Estimator",
        help="Of the endpoint of extreme values: auto, likelihood, moment or smith.",
        domain=ESTIMATORS,
        is_advanced=True,
    )
    interval = Option(
        label="Interval",
        help="For the endpoint of extreme values: adjusted, two-point or profile.",
        domain=INTERVALS,
        is_advanced=True,
    )
    alpha = replace(ALPHA, is_advanced=True)
    seed = replace(SEED, is_advanced=True)
    fit_test = Action(
        label="Test the fit",
        help="Test whether an extreme value distribution fits all runs.",
        resets_with=_CELL,
    )


def _endpoint(view: "ExtremesView", settings: ExtremesSettings) -> list[Block]:
    result = view.result(settings)
    drawn = figure(plots.tail_fit, result, "endpoint")
    return [Sentence(result.summary), drawn, table(result, "endpoint"), *caveats(result)]


def _threshold(view: "ExtremesView", settings: ExtremesSettings) -> list[Block]:
    text = "Few runs give a noisy fit, and many a biased one. Move the dashed line to where the curves are level."
    result = view.result(settings)
    return [figure(plots.threshold_stability, result, "endpoint"), Sentence(text, "note")] if result.tail else []


def _quantiles(view: "ExtremesView", settings: ExtremesSettings) -> list[Block]:
    text = "Where the model suits the best runs, they follow the line. If they bend away from it, fit fewer."
    result = view.result(settings)
    return [figure(plots.tail_quantiles, result, "endpoint"), Sentence(text, "note")] if result.tail else []


def _all_runs(view: "ExtremesView", settings: ExtremesSettings) -> list[Block]:
    fit = view.whole(settings)
    text = "One distribution for all runs suits random search. For other algorithms, trust the fit to the best runs."
    blocks: list[Block] = [Sentence(fit.summary, code=f"whole = {view.code('gev', settings)}")]
    if settings.fit_test:
        test = view.fit_test(settings)
        code = call("whole.goodness_of_fit", alpha=settings.alpha, rng=settings.seed)
        blocks.append(Sentence(test.summary, code=code))
        blocks += caveats(each for each in test.caveats if each not in fit.caveats)
    drawn = figure(plots.tail_quantiles, fit, "whole")
    return [*blocks, drawn, table(fit, "gev"), Sentence(text, "note"), *caveats(fit)]


class ExtremesView(FilteredView[ExtremesSettings]):
    title = "Extreme values"
    question = "How much better could more runs get?"
    notebook = 7
    settings_type = ExtremesSettings
    sections = (
        Section("Endpoint", _endpoint, offline=("value", "tail")),
        Section("Threshold", _threshold, offline=("tail",), prompt=_NO_TAIL),
        Section("Quantiles", _quantiles, offline=("tail",), prompt=_NO_TAIL),
        Section("All runs", _all_runs, ("fit_test",)),
    )

    @classmethod
    def misfit(cls, reading: Reading) -> str | None:
        if reading.kind == cls.kind:
            most = reading.table.groupby(["instance", "algorithm"], observed=True).size().max()
            if most < _ENOUGH_RUNS:
                return f"Extreme values take {_ENOUGH_RUNS} runs of one algorithm on one instance, not {most}."
        return super().misfit(reading)

    @cached_property
    def cells(self) -> dict[str, list[str]]:
        """By instance, the algorithms that have enough runs."""
        sizes = self.table.groupby(["instance", "algorithm"], observed=True, sort=False).size()
        found: dict[str, list[str]] = {}
        for instance, algorithm in sizes.index[sizes >= _ENOUGH_RUNS]:
            found.setdefault(str(instance), []).append(str(algorithm))
        return found

    @cached
    def directions(self, settings: ExtremesSettings) -> list[str]:
        """That of the table first."""
        if (of_all := super().directions(settings))[0] != AS_STATED:
            return of_all
        rows = (self.table["instance"].astype(str) == settings.instance).to_numpy()
        is_maximised = maximised_rows(self.table, settings.value, None)[rows].any()
        return [LARGER, SMALLER] if is_maximised else [SMALLER, LARGER]

    @cached
    def sample(self, settings: ExtremesSettings) -> CostSample:
        return sample_of(self.table, settings.value, settings.algorithm, settings.instance, settings.better == LARGER)

    def tails(self, settings: ExtremesSettings) -> tuple[Scale, int]:
        """The slider's scale and default."""
        try:
            sample = self.sample(settings)
        except InputError:  # The sections say why.
            return Scale(SHORTEST_TAIL, _ENOUGH_RUNS, 1), SHORTEST_TAIL
        return Scale(SHORTEST_TAIL, len(sample.costs) - 1, 1), usual_tail(sample)

    @cached
    def result(self, settings: ExtremesSettings) -> Endpoint:
        options = TailOptions(settings.estimator, settings.interval, settings.alpha)
        return fit_tail(self.sample(settings), options, round(settings.tail))

    @cached
    def whole(self, settings: ExtremesSettings) -> GevFit:
        return fit_whole(self.sample(settings))

    @cached
    def fit_test(self, settings: ExtremesSettings) -> Result:
        return self.whole(settings).goodness_of_fit(alpha=settings.alpha, rng=settings.seed)

    def prelude(self, settings: ExtremesSettings) -> list[str]:
        options = changed(endpoint, {name: settings[name] for name in ("estimator", "interval", "alpha")})
        return [f"endpoint = {self.code('endpoint', settings, tail=round(settings.tail), **options)}"]

    def code(self, function: str, settings: ExtremesSettings, **options: Any) -> str:
        cell = {"algorithm": settings.algorithm, "instance": settings.instance, **self.direction(settings)}
        return call(f"ek.extremes.{function}", "runs", repr(settings.value), **cell, **options)


class ExtremesReport(ReportPolicy[ExtremesView]):
    on_request = "For the best value that an algorithm can reach, add --estimator auto."

    def belongs(self) -> bool:
        """It is about one algorithm on one instance, which somebody has to ask for."""
        return bool({"algorithm", "tail", "estimator", "interval", "fit_test"} & set(self.given))

    def settings(self) -> Settings:
        """An algorithm that is named alone is shown on the first instance that it has enough runs on."""
        named = self.given.get("algorithm")
        home = next((instance for instance, algorithms in self.view.cells.items() if named in algorithms), None)
        return self.view.settle({"instance": home, **self.given})

    def preface(self, settings: Settings) -> list[Block]:
        if sum(map(len, self.view.cells.values())) == 1 or {"algorithm", "instance"} <= set(self.given):
            return []
        text = "This is about one algorithm on one instance. Choose others with --algorithm and --instance."
        return [Sentence(text, "note")]
