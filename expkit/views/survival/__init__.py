"""Runtimes: of runs that say whether they solved their instance, and of traces through a target."""

from functools import cached_property
from typing import Any

import pandas as pd

from expkit._core import tables
from expkit._core.columns import runtime_columns
from expkit._core.text import number
from expkit.readers.pipeline import Reading
from expkit.traces.conversions import at_budget, time_to_target
from expkit.views._base.blocks import call
from expkit.views._base.report import FilteredReport
from expkit.views._base.settings import Settings, cached
from expkit.views._base.shared import ALL
from expkit.views.survival.sections import sections
from expkit.views.survival.view import RuntimeSettings, RuntimesView, TargetSettings


class SurvivalView(RuntimesView):
    title = "Runtimes"
    question = "Which solver finishes sooner, given that some runs never do?"
    settings_type = RuntimeSettings
    sections = sections("cutoff")

    @classmethod
    def misfit(cls, reading: Reading) -> str | None:
        if reading.kind == cls.kind and not runtime_columns(reading.table):
            return "Runtimes take the columns time and solved. Give the runs' time limit with cutoff= to get them."
        return super().misfit(reading)


class TargetView(RuntimesView):
    title = "Time to a target"
    question = "Which algorithm reaches a given quality sooner?"
    kind = "traces"
    settings_type = TargetSettings
    sections = sections("quality")

    @cached
    def runs(self, settings: TargetSettings) -> tuple[pd.DataFrame, str]:
        target = self._target(settings)
        return time_to_target(self.table, target), "runs = " + call("ek.time_to_target", "traces", repr(target))

    def doubts(self, settings: Any) -> list[str]:
        target = self._target(settings)
        if isinstance(target, dict) and (len(target) == 1 or settings.instance != ALL):
            target = target[self.instances[0] if len(target) == 1 else settings.instance]
        hard = f"the final value that is better than {settings.quality}% of those on their instance"
        named = hard if isinstance(target, dict) else number(target)
        own = f"Runs count with their time to reach {named}. Another target may rank them otherwise."
        return [own, *super().doubts(settings)]

    @cached
    def _target(self, settings: TargetSettings) -> float | dict[str, float]:
        if settings.target is not None:
            return settings.target
        sign = 1 - 2 * self._final[tables.DIRECTION_PREFIX + "best"].astype(float)
        instance = self._final["instance"].astype(str)
        costs = (self._final["best"] * sign).groupby(instance, sort=False)
        found = costs.quantile(1 - settings.quality / 100, interpolation="nearest") * sign.groupby(instance).first()
        # Where no run has a value, any target is missed.
        return {name: float(value) for name, value in found.fillna(0).items()}

    @cached_property
    def _final(self) -> pd.DataFrame:
        return at_budget(self.table, float(self.table["time"].max()))


class SurvivalReport(FilteredReport[SurvivalView]):
    leads = True

    def settings(self) -> Settings:
        """Slices by the ranges of a number are the comparison's."""
        is_by_ranges = self.view.columns.is_continuous(self.given.get("by"))
        return self.view.settle({**self.given, "by": None} if is_by_ranges else self.given)


class TargetReport(FilteredReport[TargetView]):
    def belongs(self) -> bool:
        """It takes a target, which somebody has to ask for."""
        return bool({"quality", "target", "cutoff"} & set(self.given))
