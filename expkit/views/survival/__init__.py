"""Runtimes: of runs that say whether they solved their instance, and of traces through a target."""

from typing import ClassVar

import pandas as pd

from expkit._core import tables
from expkit._core.columns import runtime_columns
from expkit._core.text import number
from expkit.readers.pipeline import Reading
from expkit.traces.conversions import at_budget, time_to_target
from expkit.views._base.blocks import call
from expkit.views._base.controls import Number, Scale, Settings, Slider
from expkit.views._base.filters import ALL
from expkit.views.survival.data import RuntimesView
from expkit.views.survival.layout import CONTROLS, sections


class SurvivalView(RuntimesView):
    title = "Runtimes"
    question = "Which solver finishes sooner, given that some runs never do?"
    notebook = 6
    kind: ClassVar[tables.Kind] = "runs"
    controls = CONTROLS
    sections = sections("cutoff")
    leads_report = True

    @classmethod
    def misfit(cls, reading: Reading) -> str | None:
        if reading.kind == cls.kind and not runtime_columns(reading.table):
            return "Runtimes take the columns time and solved. Give the runs' time limit with cutoff= to get them."
        return super().misfit(reading)

    def for_report(self, given: Settings) -> Settings:
        """Slices by the ranges of a number are the comparison's."""
        return super().for_report({**given, "by": None} if self.columns.is_continuous(given.get("by")) else given)


class TargetView(RuntimesView):
    title = "Time to a target"
    question = "Which algorithm reaches a given quality sooner?"
    notebook = 6
    kind = "traces"
    controls = (
        Slider(
            name="quality",
            label="Target quality",
            help="Each instance's target among the final values of its runs, from the worst (0) to the best (100).",
            domain=lambda view, _: Scale(0, 100, 1),
            default=50,
            unit="%",
            report_values=(0, 25, 50, 75, 90, 100),
            applies=lambda view, settings: settings["target"] is None,
        ),
        Number(
            name="target",
            label="Target",
            help="The value that a successful run reaches.",
            blank="or type a value",
            resets_with=("target",),
        ),
        *CONTROLS,
    )
    sections = sections("quality")

    def belongs_in_report(self, given: Settings) -> bool:
        """It takes a target, which somebody has to ask for."""
        return bool({"quality", "target", "cutoff"} & set(given))

    def runs(self, settings: Settings) -> tuple[pd.DataFrame, str]:
        target = self._target(settings)
        code = "runs = " + call("ek.time_to_target", "traces", repr(target))
        return self.cached(code, lambda: time_to_target(self.table, target)), code

    def doubts(self, settings: Settings) -> list[str]:
        target = self._target(settings)
        if isinstance(target, dict) and (len(target) == 1 or settings["instance"] != ALL):
            target = target[self.instances[0] if len(target) == 1 else settings["instance"]]
        hard = f"the final value that is better than {settings['quality']}% of those on their instance"
        named = hard if isinstance(target, dict) else number(target)
        own = f"Runs count with their time to reach {named}. Another target may rank them otherwise."
        return [own, *super().doubts(settings)]

    def _target(self, settings: Settings) -> float | dict[str, float]:
        def targets() -> dict[str, float]:
            final = self.cached("final", lambda: at_budget(self.table, float(self.table["time"].max())))
            sign = 1 - 2 * final[tables.DIRECTION_PREFIX + "best"].astype(float)
            instance = final["instance"].astype(str)
            costs = (final["best"] * sign).groupby(instance, sort=False)
            found = (
                costs.quantile(1 - settings["quality"] / 100, interpolation="nearest") * sign.groupby(instance).first()
            )
            # Where no run has a value, any target is missed.
            return {name: float(value) for name, value in found.fillna(0).items()}

        return (
            self.cached(("targets", settings["quality"]), targets) if settings["target"] is None else settings["target"]
        )
