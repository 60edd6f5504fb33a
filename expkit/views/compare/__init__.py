"""Comparisons of runs; of fronts, through an indicator; and of traces, through a budget or a target."""

from typing import ClassVar

import pandas as pd

from expkit._core import tables
from expkit._core.columns import runtime_columns
from expkit._core.outcomes import outcomes_of
from expkit._core.text import count, listing
from expkit._stats.transforms import TRANSFORMATIONS
from expkit.mixed.fitting import TRANSFORMATIONS as OF_MIXED_MODELS
from expkit.views._base.blocks import Block, Sentence
from expkit.views._base.controls import Settings
from expkit.views._base.filters import FILTERS, VALUE
from expkit.views.compare.budget import BudgetView
from expkit.views.compare.data import ComparisonView
from expkit.views.compare.indicator import IndicatorView
from expkit.views.compare.layout import CONTROLS, TARGET, sections

__all__ = ["BudgetView", "IndicatorView", "RunsView"]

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
        others = [name for name in self.column_roles.measures if name != settings["value"]]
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
            if not table[value].hasnans:
                return table, ""
            outcomes = outcomes_of(table, value, False)
            has_values = table["instance"].isin(table["instance"][outcomes.valid].unique()).to_numpy()
            # Where every run failed, that is the result.
            lacking = tables.names(table[outcomes.not_run & ~has_values], "instance")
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
