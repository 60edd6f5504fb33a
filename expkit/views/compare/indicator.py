"""The comparison of fronts through an indicator."""

from dataclasses import replace

import pandas as pd

from expkit._core.text import listing
from expkit.attainment.quality_indicators import quick_indicators
from expkit.views._base.blocks import call
from expkit.views._base.controls import Settings
from expkit.views._base.filters import LARGER, SMALLER, VALUE
from expkit.views.attainment.data import indicator_runs
from expkit.views.compare.data import ComparisonView
from expkit.views.compare.layout import CONTROLS, TARGET, sections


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
        if len(references) > 1 and (scopes := {each.split("; ", 3)[3] for each in references if each.count("; ") > 2}):
            doubts.append(f"The fronts are those of {listing(sorted(scopes), most=2, quote=False)}.")
        if "hypervolume" not in self.measures():
            doubts.append("With so many objectives and points the hypervolume could take hours, so it is not offered.")
        return [*doubts, *super().doubts(settings)]
