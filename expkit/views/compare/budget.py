"""The comparison of traces at a budget or a target."""

from dataclasses import replace
from functools import cached_property
from itertools import compress

import numpy as np
import pandas as pd

from expkit import plots
from expkit._core import tables
from expkit._core.cells import cells_of
from expkit._core.errors import InputError
from expkit._core.outcomes import outcomes_of
from expkit._core.text import number
from expkit.compare import success_curves
from expkit.traces.budgets import Budgets, budgets_of
from expkit.traces.conversions import at_budget, time_to_target
from expkit.traces.steps import steps_of
from expkit.views._base.blocks import Block, Code, Sentence, call, caveats, figure
from expkit.views._base.settings import Given, cached
from expkit.views.compare.base import BudgetSettings, ComparisonView
from expkit.views.compare.sections import sections


class BudgetView(ComparisonView[BudgetSettings]):
    title = "Comparison at a budget or target"
    question = "Which algorithm is better at one budget or target?"
    kind = "traces"
    settings_type = BudgetSettings
    sections = sections()

    @cached
    def measures(self) -> list[str]:
        """The time comes first where most instances are solved by every run, so that values tell nothing."""
        cells = self._budgets.cells
        costs = pd.Series(outcomes_of(self._at(None)[0], "best").costs).groupby(cells.instance)
        is_tied = ((costs.min() == costs.max()) & np.isfinite(costs.max())).to_numpy()[cells.contested]
        return ["time", "best"] if 2 * is_tied.sum() > len(is_tied) else ["best", "time"]

    def settle(self, given: Given, *, strict: bool = True) -> BudgetSettings:
        """Whoever gives a budget means the best value."""
        asks_budget = given.get("budget") is not None and given.get("value") is None
        return super().settle({**given, "value": "best"} if asks_budget else given, strict=strict)

    def directions(self, settings: BudgetSettings) -> list[str]:
        return super().directions(settings)[:1]

    @cached
    def runs(self, settings: BudgetSettings) -> tuple[pd.DataFrame, str]:
        if settings.value == "best":
            return self._at(self._common(settings) if settings.budget is None else settings.budget)
        target = self._target(settings)
        budget = self._common(settings)
        if budget is None and self._budgets.differ.any():
            budget = _by_instance(self._budgets)
        code = "runs = " + call("ek.time_to_target", "traces", repr(target), **({"budget": budget} if budget else {}))
        return time_to_target(self.table, target, budget=budget), code

    def success(self, settings: BudgetSettings) -> list[Block]:
        if settings.value == "best":
            return []
        cells = cells_of(self.chosen(settings)[0])
        # An algorithm that meets no other would leave no instance that all ran.
        rivals = list(compress(cells.algorithms, (cells.meetings > 0).sum(axis=0) > 1)) or list(cells.algorithms)
        kept = {"algorithm": rivals, "instance": list(cells.instances)}
        rows = self.table[self.table[list(kept)].isin(kept).all(axis=1)]
        target = self._target(settings)
        source = "traces" if len(rows) == len(self.table) else f"traces[traces[{list(kept)}].isin({kept}).all(axis=1)]"
        try:
            curves = replace(success_curves(rows, target), roster=tuple(self.algorithms))
        except InputError as error:
            return [Sentence(str(error), "note")]
        code = "curves = " + call("ek.compare.success_curves", Code(source), repr(target))
        return [
            Sentence(curves.summary, "note", code),
            figure(plots.success_over_time, curves, "curves"),
            *caveats(curves),
        ]

    def doubts(self, settings: BudgetSettings) -> list[str]:
        budgets = self._chosen_budgets(settings)
        instances = tables.names(self.rows(settings)[0], "instance")
        shown = np.isin(budgets.cells.instances, instances)
        remarks = budgets.remarks(instances)
        if settings.value == "time":
            target = "the median final value on their instance" if settings.target is None else settings.target
            own = f"Runs count with their time to reach {target}. Another target may rank them otherwise."
            if self.measures()[0] == "time":
                own = f"On most instances all runs end with the same value. {own}"
            return [*remarks, own, *super().doubts(settings)]
        if (contested := shown & budgets.cells.contested).any():
            shown = contested
        times = budgets.common[shown]
        when = f"by time {number(times.max())}"
        if (budget := settings.budget) is not None:
            when = f"by time {number(budget)}"
            remarks = []
            if (spent := times[budgets.differ[shown] & (times < budget)]).size:
                remarks = [f"Not all algorithms had this budget: some stopped at {number(spent.min())}."]
        elif times.min() < times.max():
            when = f"by their instance's budget, from {number(times.min())} to {number(times.max())}"
        own = f"Runs count with their best value {when}. Another budget may rank them otherwise."
        return [*remarks, own, *super().doubts(settings)]

    @cached_property
    def _budgets(self) -> Budgets:
        return budgets_of(steps_of(self.table))

    @cached
    def _chosen_budgets(self, settings: BudgetSettings) -> Budgets:
        return self._budgets.among(settings.algorithms)

    def _common(self, settings: BudgetSettings) -> dict[str, float] | None:
        """The common budgets, where leaving algorithms out changes them. None stands for the default ones."""
        chosen = self._chosen_budgets(settings)
        return None if np.array_equal(chosen.common, self._budgets.common) else _by_instance(chosen)

    @cached
    def _at(self, budget: float | dict[str, float] | None) -> tuple[pd.DataFrame, str]:
        code = "runs = " + call("ek.at_budget", "traces", *([] if budget is None else [repr(budget)]))
        return at_budget(self.table, budget), code

    @cached
    def _target(self, settings: BudgetSettings) -> float | dict[str, float]:
        if settings.target is not None:
            return settings.target
        final = self._at(self._common(settings))[0].groupby("instance", sort=False, observed=True)["best"]
        # Where no run has a value, any target is missed.
        return {str(name): float(value) for name, value in final.median().fillna(0).items()}


def _by_instance(budgets: Budgets) -> dict[str, float]:
    return dict(zip(budgets.cells.instances, budgets.common.tolist(), strict=True))
