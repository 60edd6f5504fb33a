"""Several selection methods on the same folds, with Bonferroni intervals for the lead of the best."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, get_args

import numpy as np
import pandas as pd

from expkit._core import tables
from expkit._core.arguments import Seed, drawn_seed, one_of
from expkit._core.errors import InputError
from expkit._core.result import Result
from expkit.selection import _text
from expkit.selection.evaluation import Evaluation, evaluate, gain_interval, printed
from expkit.selection.gambleta import gamble
from expkit.selection.scenarios import Scenario, as_scenario
from expkit.selection.selectors import LEARNERS, METHODS, TIMED, Method, checked_options

Compared = Literal[Method, "gamble"]
_COMPARED: tuple[Compared, ...] = get_args(Compared)
# With more algorithms, the forests for all pairs take minutes.
_QUICK_PAIRWISE = 8


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Result):
    """Methods side by side. Made by `compare`."""

    scenario: Scenario
    # By method, best first.
    evaluations: dict[str, Evaluation]
    # The caveats on the choice of methods.
    notes: tuple[str, ...]

    def to_frame(self) -> pd.DataFrame:
        """`lead low` and `lead high` bound how much more of the gap the first method closes than this one."""
        ends = self._best.to_frame()
        rows = [own.to_frame().iloc[[1]] for own in self.evaluations.values()]
        frame = pd.concat([ends.iloc[:1], *rows, ends.iloc[2:]])
        return frame.join(self._leads) if len(self._leads) else frame

    @property
    def summary(self) -> str:
        return self._best.summary if self._leads.empty else f"{self._best.summary} {_text.lead_verdict(self._leads)}"

    @property
    def caveats(self) -> tuple[str, ...]:
        notes = [*self.notes, *(note for own in self.evaluations.values() for note in own.caveats)]
        if len(self._leads):
            notes.append(_text.BEST_OF_SEVERAL)
        return tuple(dict.fromkeys(notes))

    def display_frame(self) -> pd.DataFrame:
        frame = printed(self.to_frame(), self._best.alpha)
        leads = {name: _text.span(*ends) for name, ends in self._leads.iterrows()}
        return frame.assign(**{"behind the best by": [leads.get(name, "") for name in frame.index]}) if leads else frame

    @property
    def _best(self) -> Evaluation:
        return next(iter(self.evaluations.values()))

    @cached_property  # On demand, as is each method's own interval.
    def _leads(self) -> pd.DataFrame:
        return _lead_intervals(*self.evaluations.values())


def _lead_intervals(best: Evaluation, *others: Evaluation) -> pd.DataFrame:
    alpha = best.alpha / max(math.comb(len(others) + 1, 2), 1)
    found = {}
    for own in others if best.scenario.has_gap else ():  # Either method might have made the rare good or bad pick.
        ahead, behind = gain_interval(best, own.expected.loss, alpha), gain_interval(own, best.expected.loss, alpha)
        found[own.method] = min(ahead[0], -behind[1]), max(ahead[1], -behind[0])
    return pd.DataFrame(list(found.values()), list(found), ["lead low", "lead high"])


def compare(
    scenario: Scenario | pd.DataFrame,
    methods: Sequence[Compared] | None = None,
    *,
    folds: int | None = None,
    alpha: float = 0.05,
    rng: Seed = None,
) -> Comparison:
    """Evaluates `methods` on the same folds: those of `evaluate`, and "gamble". By default the quick ones."""
    scenario = as_scenario(scenario)
    notes = []
    if methods is None:
        idle = [] if scenario.is_timed else [*TIMED]
        if scenario.data.features.columns.empty:
            idle += LEARNERS
        if "pairwise" not in idle and len(scenario.algorithms) > _QUICK_PAIRWISE:
            idle.append("pairwise")
            notes.append(f"'pairwise' is slow for {len(scenario.algorithms)} algorithms. Name it to include it.")
        methods = [name for name in METHODS if name not in idle]
    names = list(dict.fromkeys(one_of("methods", name, _COMPARED) for name in tables.as_list(methods)))
    if not names:
        raise InputError("methods= is empty. Name at least one, or leave it out.")
    for name in names:
        if name != "gamble":  # Refuse before the first long fit.
            checked_options(scenario, name)
    seed = int(rng) if isinstance(rng, int | np.integer) else drawn_seed(rng)
    found = [
        gamble(scenario, folds=folds, alpha=alpha, rng=seed)
        if name == "gamble"
        else evaluate(scenario, name, folds=folds, alpha=alpha, rng=seed)
        for name in names
    ]
    found.sort(key=lambda own: own.expected.loss.mean())
    return Comparison(scenario, {own.method: own for own in found}, tuple(notes))
