"""The comparison of traces at a budget or a target."""

from dataclasses import replace
from functools import cached_property

import pandas as pd

from expkit import tables
from expkit.compare import success_curves
from expkit.plots.performance import success_over_time
from expkit.text import number
from expkit.traces import at_budget, time_to_target
from expkit.views.blocks import Block, Code, Sentence, call, caveats, figure
from expkit.views.comparison.data import ComparisonView
from expkit.views.comparison.layout import CONTROLS, TARGET, sections
from expkit.views.controls import Number, Settings
from expkit.views.filters import VALUE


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
