"""Comparisons of runs; of fronts, through an indicator; and of traces, through a budget or a target."""

from dataclasses import replace
from functools import cached_property
from typing import ClassVar

import pandas as pd

from expkit import tables
from expkit._core.columns import runtime_columns
from expkit._core.failures import failed_rows
from expkit.attainment.quality import quick_indicators
from expkit.compare import success_curves
from expkit.compare.transformations import TRANSFORMATIONS
from expkit.mixed.fitting import TRANSFORMATIONS as OF_MIXED_MODELS
from expkit.plots.performance import success_over_time
from expkit.text import count, listing, number
from expkit.traces import at_budget, time_to_target
from expkit.views.attainment.data import indicator_runs
from expkit.views.blocks import Block, Code, Sentence, call, caveats, figure
from expkit.views.columns import is_setting
from expkit.views.comparison.data import ComparisonView
from expkit.views.comparison.layout import CONTROLS, TARGET, sections
from expkit.views.controls import Number, Settings
from expkit.views.filters import FILTERS, LARGER, SMALLER, VALUE

_SHARED_WITH_RUNTIMES = {"value", "alpha", "control", "seed", "a", "b", "by", *(each.name for each in FILTERS)}


class RunsView(ComparisonView):
    title = "Comparison"
    question = "Which algorithm is better, and by how much?"
    notebook = 4
    kind: ClassVar[tables.Kind] = "runs"
    controls = (VALUE, *CONTROLS, TARGET)
    sections = sections("target")

    def belongs_in_report(self, given: Settings) -> bool:
        """Of censored runtimes, only where a setting asks for this very analysis."""
        is_asked_for = bool(set(given) - _SHARED_WITH_RUNTIMES) or self.columns.is_continuous(given.get("by"))
        return is_asked_for or self.reported_measure(given) is not None

    def for_report(self, given: Settings) -> Settings:
        given = self.with_reported_measure(given)
        return super().for_report({**given, "transformation": None} if self._is_foreign(given) else given)

    def preface(self, given: Settings, settings: Settings) -> list[Block]:
        text = f"The transformation {given.get('transformation')} serves the mixed model. This is of the raw values."
        blocks: list[Block] = [Sentence(text, "caveat")] * self._is_foreign(given)
        others = [name for name in self.measures() if name != settings["value"] and not is_setting(self.table, name)]
        if others and "value" not in given and not runtime_columns(self.table):
            also = f"The table also has {listing(others, quote=False)}: choose under Measure, or add --value."
            text = f"This is of {settings['value']}. {also}"
            blocks.append(Sentence(text, "note"))
        return [*blocks, *super().preface(given, settings)]

    def runs(self, settings: Settings) -> tuple[pd.DataFrame, str]:
        """Without the instances that have no such measure, as satisfaction problems have no objective."""
        value = settings["value"]

        def measured() -> tuple[pd.DataFrame, str]:
            table = self.table
            empty = table[table.groupby("instance", observed=True)[value].transform("count") == 0]
            # Where every run failed, that is the result.
            lacking = tables.names(empty[~failed_rows(empty, value)], "instance") if len(empty) else []
            if len(lacking) in (0, len(self.instances)):
                return table, ""
            return table[~table["instance"].isin(lacking)], f"runs = runs[~runs['instance'].isin({lacking!r})]"

        return self.cached(("measured", value), measured)

    def doubts(self, settings: Settings) -> list[str]:
        lacking = len(self.instances) - self.runs(settings)[0]["instance"].nunique()
        text = (
            f"Left out: {count(lacking, 'instance')} on which even finished runs have no value of {settings['value']}."
        )
        return [text] * (lacking > 0) + super().doubts(settings)

    def _is_foreign(self, given: Settings) -> bool:
        return given.get("transformation") in set(OF_MIXED_MODELS) - set(TRANSFORMATIONS)


class IndicatorView(ComparisonView):
    title = "Comparison by indicator"
    question = "Which algorithm's fronts are better as a whole?"
    notebook = 4
    kind = "fronts"
    controls = (VALUE, *CONTROLS, replace(TARGET, blank="none"))
    sections = sections("target")
    leads_report = True

    def measures(self) -> list[str]:
        return self.cached("indicators", lambda: quick_indicators(self.table))

    def directions(self, settings: Settings) -> list[str]:
        return [LARGER if settings["value"] == "hypervolume" else SMALLER]

    def runs(self, settings: Settings) -> tuple[pd.DataFrame, str]:
        names = [settings["value"]]
        code = "runs = " + call("ek.attainment.indicators", "fronts", names=names)
        return indicator_runs(self, settings["value"]), code

    def doubts(self, settings: Settings) -> list[str]:
        references = self.rows(settings)[0]["reference"].unique()
        own = f"The reference is: {references[0]}."
        if len(references) > 1:
            own = "Each instance has its own reference and scale, taken from all runs on it."
        doubts = [f"An indicator reduces a front to one number; the attainment surfaces show where runs differ. {own}"]
        if "hypervolume" not in self.measures():
            doubts.append("With so many objectives and points the hypervolume could take hours, so it is not offered.")
        return [*doubts, *super().doubts(settings)]


class BudgetView(ComparisonView):
    title = "Comparison at a budget or target"
    question = "Which algorithm is better at one budget or target?"
    notebook = 4
    kind = "traces"
    controls = (
        replace(VALUE, help="What to compare; for traces, best at a budget or time to a target."),
        Number(
            name="budget",
            label="Budget",
            help="The time at which traces are compared.",
            blank="the end",
            applies=lambda view, settings: settings["value"] == "best",
            resets_with=("value",),
        ),
        replace(TARGET, blank="median final value", applies=lambda view, settings: settings["value"] == "time"),
        *CONTROLS,
    )
    sections = sections()

    def measures(self) -> list[str]:
        return ["best", "time"]

    def directions(self, settings: Settings) -> list[str]:
        return super().directions(settings)[:1]

    def runs(self, settings: Settings) -> tuple[pd.DataFrame, str]:
        if settings["value"] == "best":
            return self._at(self._end if settings["budget"] is None else settings["budget"])
        target = self._target(settings)
        code = "runs = " + call("ek.time_to_target", "traces", repr(target))
        return self.cached(code, lambda: time_to_target(self.table, target)), code

    def success(self, settings: Settings) -> list[Block]:
        if settings["value"] == "best":
            return []
        kept = {"algorithm": settings["algorithms"], "instance": tables.names(self.rows(settings)[0], "instance")}
        rows, target = self.table[self.table[list(kept)].isin(kept).all(axis=1)], self._target(settings)
        source = "traces" if len(rows) == len(self.table) else f"traces[traces[{list(kept)}].isin({kept}).all(axis=1)]"
        curves = replace(success_curves(rows, target), _roster=tuple(self.algorithms))
        code = "curves = " + call("ek.compare.success_curves", Code(source), repr(target))
        return [Sentence(curves.summary, "note", code), figure(success_over_time, curves, "curves"), *caveats(curves)]

    def doubts(self, settings: Settings) -> list[str]:
        if settings["value"] == "best":
            budget = self._end if settings["budget"] is None else settings["budget"]
            own = f"Runs count with their best value by time {number(budget)}. Another budget may rank them otherwise."
        else:
            target = "the median final value on their instance" if settings["target"] is None else settings["target"]
            own = f"Runs count with their time to reach {target}. Another target may rank them otherwise."
        return [own, *super().doubts(settings)]

    @cached_property
    def _end(self) -> float:
        return float(self.table["time"].max())

    def _at(self, budget: float) -> tuple[pd.DataFrame, str]:
        code = "runs = " + call("ek.at_budget", "traces", repr(budget))
        return self.cached(code, lambda: at_budget(self.table, budget)), code

    def _target(self, settings: Settings) -> float | dict[str, float]:
        def medians() -> dict[str, float]:
            final = self._at(self._end)[0].groupby("instance", sort=False, observed=True)["best"]
            # Where no run has a value, any target is missed.
            return {str(name): float(value) for name, value in final.median().fillna(0).items()}

        return self.cached("medians", medians) if settings["target"] is None else settings["target"]
