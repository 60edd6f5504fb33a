"""Several methods on the same folds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from expkit._core import tables
from expkit._core.arguments import Seed, drawn_seed, one_of
from expkit._core.errors import InputError
from expkit._core.result import Result
from expkit._core.text import listing
from expkit.selection.building import as_scenario
from expkit.selection.evaluation import Evaluation, evaluate, printed, span
from expkit.selection.gambleta import gamble
from expkit.selection.scenarios import Scenario
from expkit.selection.selectors import LEARNERS, METHODS, TIMED, Recipe

# With more algorithms, the forests for all pairs take minutes.
_QUICK_PAIRWISE = 8


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Result):
    """Methods side by side. Made by `compare`."""

    scenario: Scenario
    # By method, best first.
    evaluations: dict[str, Evaluation]
    _caveats: tuple[str, ...]

    def to_frame(self) -> pd.DataFrame:
        """`lead low` and `lead high` bound how much more of the gap the first method closes than this one."""
        ends = self._best.to_frame()
        rows = [own.to_frame().iloc[[1]] for own in self.evaluations.values()]
        frame = pd.concat([ends.iloc[:1], *rows, ends.iloc[2:]])
        return frame.join(self._leads) if len(self._leads) else frame

    @property
    def summary(self) -> str:
        if self._leads.empty:
            return self._best.summary
        close = self._leads.index[self._leads["lead low"] <= 0]
        verdict = f"its lead over {listing(close)} may be chance" if len(close) else "it is clearly ahead of the others"
        return f"{self._best.summary} That is the best of {len(self.evaluations)} methods; {verdict}."

    @property
    def caveats(self) -> tuple[str, ...]:
        notes = [*self._caveats, *(note for own in self.evaluations.values() for note in own.caveats)]
        if len(self._leads):
            notes.append(
                "The best of several methods is flattered by having been picked. The intervals of its leads are "
                "widened for all pairs of methods (Bonferroni)."
            )
        return tuple(dict.fromkeys(notes))

    def display_frame(self) -> pd.DataFrame:
        frame = printed(self.to_frame(), self._best.alpha)
        leads = {name: span(*ends) for name, ends in self._leads.iterrows()}
        return frame.assign(**{"behind the best by": [leads.get(name, "") for name in frame.index]}) if leads else frame

    @property
    def _best(self) -> Evaluation:
        return next(iter(self.evaluations.values()))

    @cached_property
    def _leads(self) -> pd.DataFrame:
        best, *others = self.evaluations.values()
        alpha = best.alpha / max(math.comb(len(self.evaluations), 2), 1)
        found = {}
        for own in others:  # Either method might have made the rare good or bad pick.
            ahead, behind = best._interval(own._outcome.loss, alpha), own._interval(best._outcome.loss, alpha)
            if ahead and behind:
                found[own.method] = min(ahead[0], -behind[1]), max(ahead[1], -behind[0])
        return pd.DataFrame(list(found.values()), list(found), ["lead low", "lead high"])


def compare(
    scenario: Scenario | pd.DataFrame,
    methods: Sequence[str] | None = None,
    *,
    folds: int | None = None,
    alpha: float = 0.05,
    rng: Seed = None,
) -> Comparison:
    """Evaluates `methods` on the same folds: those of `evaluate`, and "gamble". By default the quick ones."""
    scenario, notes = as_scenario(scenario), []
    if methods is None:
        idle = [*TIMED] if scenario.cutoff is None else []
        if scenario._cases.features.columns.empty:
            idle += LEARNERS
        if "pairwise" not in idle and len(scenario.algorithms) > _QUICK_PAIRWISE:
            idle.append("pairwise")
            notes.append(f"'pairwise' is slow for {len(scenario.algorithms)} algorithms. Name it to include it.")
        methods = [name for name in METHODS if name not in idle]
    names = list(dict.fromkeys(one_of("methods", name, (*METHODS, "gamble")) for name in tables.as_list(methods)))
    if not names:
        raise InputError("methods= is empty. Name at least one, or leave it out.")
    for name in (name for name in names if name != "gamble"):  # Refuse before the first long fit.
        Recipe.of(scenario, name, None, 1, None)
    seed = int(rng) if isinstance(rng, int | np.integer) else drawn_seed(rng)
    found = [
        gamble(scenario, folds=folds, alpha=alpha, rng=seed)
        if name == "gamble"
        else evaluate(scenario, name, folds=folds, alpha=alpha, rng=seed)
        for name in names
    ]
    found.sort(key=lambda own: own._outcome.loss.mean())
    return Comparison(scenario, {own.method: own for own in found}, tuple(notes))
