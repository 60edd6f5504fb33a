"""The view of extreme values: how far one algorithm can get on one instance."""

from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar

from expkit._core import tables
from expkit._core.directions import maximised_rows
from expkit._core.errors import InputError
from expkit.extremes.gev_fit import fit_whole
from expkit.extremes.peaks_over_threshold import (
    ESTIMATORS,
    INTERVALS,
    SHORTEST_TAIL,
    Endpoint,
    Recipe,
    fit_tail,
    usual_tail,
)
from expkit.extremes.sample import Sample, sample_of
from expkit.plots import extremes as plots
from expkit.readers.pipeline import Reading
from expkit.views._base.blocks import Block, Sentence, call, caveats, figure, table
from expkit.views._base.controls import ALPHA, SEED, Action, Choice, Scale, Settings, Slider
from expkit.views._base.filters import AS_STATED, BETTER, LARGER, SMALLER, VALUE, FilteredView
from expkit.views._base.view import Section

# With fewer runs of one algorithm on one instance, the view is not offered.
_ENOUGH_RUNS = 30
_CELL = ("value", "instance", "algorithm", "better")
_OWN_FLAGS = ("algorithm", "tail", "estimator", "interval", "fit_test")


def _endpoint(view: "ExtremesView", settings: Settings) -> list[Block]:
    result = view.result(settings)
    drawn = figure(plots.tail_fit, result, "endpoint")
    return [Sentence(result.summary), drawn, table(result, "endpoint"), *caveats(result)]


def _threshold(view: "ExtremesView", settings: Settings) -> list[Block]:
    text = "Few runs give a noisy fit, and many a biased one. Move the dashed line to where the curves are level."
    result = view.result(settings)
    return [figure(plots.threshold_stability, result, "endpoint"), Sentence(text, "note")] if result.tail else []


def _quantiles(view: "ExtremesView", settings: Settings) -> list[Block]:
    text = "Where the model suits the best runs, they follow the line. If they bend away from it, fit fewer."
    result = view.result(settings)
    return [figure(plots.tail_quantiles, result, "endpoint"), Sentence(text, "note")] if result.tail else []


def _all_runs(view: "ExtremesView", settings: Settings) -> list[Block]:
    sample = view.sample(settings)
    fit = view.cached(("whole", sample), lambda: fit_whole(sample))
    text = "One distribution for all runs suits random search. For other algorithms, trust the fit to the best runs."
    blocks: list[Block] = [Sentence(fit.summary, code=f"whole = {view.code('gev', settings)}")]
    if settings["fit_test"]:
        options = {"alpha": settings["alpha"], "rng": settings["seed"]}
        test = view.cached((fit, *options.values()), lambda: fit.goodness_of_fit(**options))
        blocks.append(Sentence(test.summary, code=call("whole.goodness_of_fit", **options)))
        blocks += [Sentence(each, "caveat") for each in test.caveats if each not in fit.caveats]
    drawn = figure(plots.tail_quantiles, fit, "whole")
    return [*blocks, drawn, table(fit, "gev"), Sentence(text, "note"), *caveats(fit)]


class ExtremesView(FilteredView):
    title = "Extreme values"
    question = "How much better could more runs get?"
    notebook = 7
    kind: ClassVar[tables.Kind] = "runs"
    on_request = "For the best value that an algorithm can reach, add --estimator auto."
    controls = (
        VALUE,
        Choice(
            name="instance",
            label="Instance",
            help="The instance to show.",
            domain=lambda view, _: list(view.cells),
            applies=lambda view, _: len(view.instances) > 1,
        ),
        Choice(
            name="algorithm",
            label="Algorithm",
            help="The algorithm whose extreme values are fitted.",
            domain=lambda view, settings: view.cells[settings["instance"]],
            applies=lambda view, _: len(view.algorithms) > 1,
        ),
        BETTER,
        Slider(
            name="tail",
            label="Best runs",
            help="To how many of the best runs extreme values are fitted.",
            domain=lambda view, settings: view.tails(settings)[0],
            default=lambda view, settings: view.tails(settings)[1],
            resets_with=_CELL,
            report_steps=25,
        ),
        Choice(
            name="estimator",
            label="Estimator",
            help="Of the endpoint of extreme values: auto, likelihood, moment or smith.",
            domain=lambda view, _: ESTIMATORS,
            is_advanced=True,
        ),
        Choice(
            name="interval",
            label="Interval",
            help="For the endpoint of extreme values: adjusted, two-point or profile.",
            domain=lambda view, _: INTERVALS,
            is_advanced=True,
        ),
        replace(ALPHA, is_advanced=True),
        replace(SEED, is_advanced=True),
        Action(
            name="fit_test",
            label="Test the fit",
            help="Test whether an extreme value distribution fits all runs.",
            resets_with=_CELL,
        ),
    )
    sections = (
        Section("Endpoint", _endpoint, offline=("value", "tail")),
        Section("Threshold", _threshold, offline=("tail",), prompt="The best value repeats, so no tail is fitted."),
        Section("Quantiles", _quantiles, offline=("tail",), prompt="The best value repeats, so no tail is fitted."),
        Section("All runs", _all_runs, ("fit_test",)),
    )

    @classmethod
    def misfit(cls, reading: Reading) -> str | None:
        if reading.kind == cls.kind:
            most = reading.table.groupby(["instance", "algorithm"], observed=True).size().max()
            if most < _ENOUGH_RUNS:
                return f"Extreme values take {_ENOUGH_RUNS} runs of one algorithm on one instance, not {most}."
        return super().misfit(reading)

    def belongs_in_report(self, given: Settings) -> bool:
        """It is about one algorithm on one instance, which somebody has to ask for."""
        return any(name in given for name in _OWN_FLAGS)

    def for_report(self, given: Settings) -> Settings:
        """An algorithm that is named alone is shown on the first instance that it has enough runs on."""
        homes = [instance for instance, algorithms in self.cells.items() if given.get("algorithm") in algorithms]
        return super().for_report({"instance": homes[0], **given} if homes else given)

    def preface(self, given: Settings, settings: Settings) -> list[Block]:
        text = "This is about one algorithm on one instance. Choose others with --algorithm and --instance."
        has_others = sum(map(len, self.cells.values())) > 1
        return [Sentence(text, "note")] * (has_others and not {"algorithm", "instance"} <= set(given))

    @cached_property
    def cells(self) -> dict[str, list[str]]:
        """By instance, the algorithms that have enough runs."""
        sizes = self.table.groupby(["instance", "algorithm"], observed=True, sort=False).size()
        found: dict[str, list[str]] = {}
        for instance, algorithm in sizes.index[sizes >= _ENOUGH_RUNS]:
            found.setdefault(str(instance), []).append(str(algorithm))
        return found

    def directions(self, settings: Settings) -> list[str]:
        """That of the table first."""
        if (of_all := super().directions(settings))[0] != AS_STATED:
            return of_all

        def stated() -> list[str]:
            rows = (self.table["instance"].astype(str) == settings["instance"]).to_numpy()
            is_maximised = maximised_rows(self.table, settings["value"], None)[rows].any()
            return [LARGER, SMALLER] if is_maximised else [SMALLER, LARGER]

        return self.cached(("directions", settings["value"], settings["instance"]), stated)

    def sample(self, settings: Settings) -> Sample:
        value, instance, algorithm, better = cell = tuple(settings[name] for name in _CELL)
        return self.cached(cell, lambda: sample_of(self.table, value, algorithm, instance, better == LARGER))

    def tails(self, settings: Settings) -> tuple[Scale, int]:
        """The slider's scale and default."""
        try:
            sample = self.sample(settings)
        except InputError:  # The sections say why.
            return Scale(SHORTEST_TAIL, _ENOUGH_RUNS, 1), SHORTEST_TAIL
        return Scale(SHORTEST_TAIL, len(sample.costs) - 1, 1), usual_tail(sample)

    def result(self, settings: Settings) -> Endpoint:
        sample, size = self.sample(settings), round(settings["tail"])
        recipe = Recipe(settings["estimator"], settings["interval"], settings["alpha"])
        return self.cached((sample, recipe, size), lambda: fit_tail(sample, recipe, size))

    def prelude(self, settings: Settings) -> list[str]:
        defaults = {"estimator": ESTIMATORS[0], "interval": INTERVALS[0], "alpha": ALPHA.default}
        options = {name: settings[name] for name, default in defaults.items() if settings[name] != default}
        return [f"endpoint = {self.code('endpoint', settings, tail=round(settings['tail']), **options)}"]

    def code(self, function: str, settings: Settings, **options: Any) -> str:
        cell = {"algorithm": settings["algorithm"], "instance": settings["instance"], **self.direction(settings)}
        return call(f"ek.extremes.{function}", "runs", repr(settings["value"]), **cell, **options)
