"""Is the difference between two attainment functions real?"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from expkit._core import tables
from expkit._core.arguments import Seed, check_alpha
from expkit._core.errors import InputError
from expkit._core.result import Result
from expkit._core.text import p_value
from expkit.attainment.difference import Difference, points_of
from expkit.attainment.empirical import EAF, eaf
from expkit.attainment.regions import Regions
from expkit.attainment.relabel import Relabelled, relabel

Alternative = Literal["two-sided", "greater", "less"]
PERMUTATIONS, MOST_PERMUTATIONS = 10_000, 10**8


@dataclass(frozen=True, repr=False, eq=False)
class PermutationTest(Result):
    """Made by `permutation_test`."""

    a: str
    b: str
    order: int
    alternative: Alternative
    alpha: float
    _eaf: EAF
    # Its rows are in the order of the names, so that swapping `a` and `b` changes no number.
    _relabelled: Relabelled
    probability_columns = ("statistic", "pvalue", "critical value")

    def __post_init__(self) -> None:
        check_alpha(self.alpha)

    @property
    def statistic(self) -> float:
        """The largest difference in the share of runs that attain a goal, or for order 2 a pair of goals."""
        return int(self._statistics[0]) / self._relabelled.scale

    @property
    def pvalue(self) -> float:
        return float(np.mean(self._statistics >= self._statistics[0]))

    @property
    def critical_value(self) -> float:
        """The 1 - alpha quantile of the null distribution. Larger differences are significant."""
        return self._threshold / self._relabelled.scale

    @property
    def null_distribution(self) -> np.ndarray:
        """The statistic under each labelling, the observed one first."""
        return self._statistics / self._relabelled.scale

    @property
    def is_enumerated(self) -> bool:
        """Whether every labelling was tried, so that the p-value has no sampling error."""
        return self._relabelled.is_enumerated

    @property
    def uses_all_goals(self) -> bool:
        """If not, the statistic is a lower bound. The level holds either way."""
        return self._relabelled.subset is None

    @property
    def winners(self) -> dict[str, float]:
        """The algorithms that are significantly ahead somewhere, each with its largest lead; largest first."""
        leads = sorted(self._leads.items(), key=lambda item: -int(item[1][0]))
        return {name: int(lead[0]) / self._relabelled.scale for name, lead in leads if lead[0] > self._threshold}

    @property
    def regions(self) -> pd.DataFrame:
        """The connected regions of significant goals, each side's strongest first. For order 1 and two objectives."""
        found, space = self._regions.table, self._eaf._space
        frame = pd.DataFrame({"in favour of": found["leader"], "largest lead": found["lead"]})
        frame[[f"at {name}" for name in space.objectives]] = space.flip(found[["x", "y"]])
        for name, sign, ends in zip(space.objectives, space.signs, (["left", "right"], ["bottom", "top"]), strict=True):
            frame[[f"{name} from", f"{name} to"]] = np.sort(found[ends].to_numpy() * sign + 0.0, axis=1)
        return frame.set_axis(pd.RangeIndex(1, len(frame) + 1, name="region"))

    def at_level(self, alpha: float) -> "PermutationTest":
        """The same test read at another level. Nothing is computed again."""
        return replace(self, alpha=alpha)

    @property
    def summary(self) -> str:
        goals = "goals" if self.order == 1 else "pairs of goals"
        evidence = f"({p_value(self.pvalue)}, level {self.alpha:g}; {self._eaf._space.context})"
        winners = list(self.winners.items())
        if not winners and self._least_pvalue > self.alpha:
            lacking = "runs" if self.is_enumerated else "permutations"
            return (
                f"No difference between {self.a} and {self.b} can be significant with so few {lacking}. "
                f"The largest is {points_of(self.statistic)} {evidence}."
            )
        if not winners:
            claim = f"difference between {self.a} and {self.b}"
            if self.alternative != "two-sided":
                claim = f"lead of {' over '.join((self.a, self.b)[:: 1 if self.alternative == 'greater' else -1])}"
            within = "in attaining pairs of goals" if self.order == 2 else "at any goal"
            return f"There is no significant {claim} {within}: the largest is {points_of(self.statistic)} {evidence}."
        (leader, lead), other = winners[0], self.b if winners[0][0] == self.a else self.a
        if len(winners) == 2:
            return (
                f"Each wins somewhere: {leader} attains some {goals} more often by up to {points_of(lead)}, "
                f"and {other} others by up to {points_of(winners[1][1])} {evidence}."
            )
        rest = ", and is nowhere significantly behind" if self.alternative == "two-sided" else ""
        return f"{leader} attains some {goals} more often than {other}, by up to {points_of(lead)}{rest} {evidence}."

    @property
    def caveats(self) -> tuple[str, ...]:
        caveats = list(self._eaf._caveats([self.a, self.b]))
        if subset := self._relabelled.subset:
            caveats.append(
                f"The goals are too many, so the test uses a subset, drawn without looking at the labels: {subset}. "
                "The level still holds, but a larger difference may have been missed."
            )
        if (least := self._least_pvalue) > self.alpha:
            lacking = "runs" if self.is_enumerated else "permutations"
            caveats.append(f"With so few {lacking}, p cannot fall below {least:.3g}, so nothing can be significant.")
        return tuple(caveats)

    def to_frame(self) -> pd.DataFrame:
        labellings = f"all {len(self._statistics):,}" if self.is_enumerated else f"{len(self._statistics) - 1:,} random"
        row = {"a": self.a, "b": self.b, "order": self.order, "statistic": self.statistic, "pvalue": self.pvalue}
        return pd.DataFrame([row | {"critical value": self.critical_value, "labellings": labellings}])

    @property
    def _least_pvalue(self) -> float:
        # With equal groups, a labelling and its opposite have the same two-sided statistic.
        sizes = self._eaf.n_runs
        is_mirrored = self.is_enumerated and self.alternative == "two-sided" and sizes[self.a] == sizes[self.b]
        return (1 + is_mirrored) / len(self._statistics)

    @property
    def _leads(self) -> dict[str, np.ndarray]:
        """Under each labelling, the leads that the alternative looks for."""
        leads = dict(zip(sorted([self.a, self.b]), self._relabelled.leads, strict=True))
        sides = {"two-sided": [self.a, self.b], "greater": [self.a], "less": [self.b]}[self.alternative]
        return {name: leads[name] for name in sides}

    @cached_property
    def _statistics(self) -> np.ndarray:
        return np.max(list(self._leads.values()), axis=0)

    @cached_property
    def _threshold(self) -> int:
        """The observed statistic exceeds it exactly when p <= alpha."""
        allowed = math.floor(self.alpha * len(self._statistics) + 1e-9)
        return int(np.sort(self._statistics)[::-1][min(allowed, len(self._statistics) - 1)])

    @cached_property
    def _difference(self) -> Difference:
        return self._eaf.difference(self.a, self.b)

    @cached_property
    def _regions(self) -> Regions:
        if self.order != 1:
            raise InputError("Regions of goals belong to the test of order 1; order 2 is about pairs of goals.")
        return Regions.beyond(self._difference, self._threshold, list(self._leads))


def as_eaf(
    fronts: pd.DataFrame | EAF, instance: str | None, objectives: Sequence[str] | None, maximize: tables.Maximize
) -> EAF:
    if not isinstance(fronts, EAF):
        return eaf(fronts, instance=instance, objectives=objectives, maximize=maximize)
    if instance is not None or objectives is not None or maximize is not None:
        raise InputError(
            "An EAF has its instance, objectives and directions already. Leave them out, or pass the table."
        )
    return fronts


def permutation_test(
    fronts: pd.DataFrame | EAF,
    a: str | None = None,
    b: str | None = None,
    *,
    order: int = 1,
    alternative: Alternative = "two-sided",
    permutations: int = PERMUTATIONS,
    alpha: float = 0.05,
    rng: Seed = None,
    instance: str | None = None,
    objectives: Sequence[str] | None = None,
    maximize: tables.Maximize = None,
) -> PermutationTest:
    """Test whether two algorithms attain every goal equally often (Grunert da Fonseca and Fonseca, 2010).

    The statistic is the largest difference between the two EAFs, and the null distribution comes from
    relabelling whole runs. With one objective this is the Kolmogorov-Smirnov test. Traces are compared up to the budget
    that the two had in common.

    fronts: a table, with the options of `eaf`; or an EAF.
    order: 2 compares how often a run attains two goals together.
    alternative: "greater" if `a` attains some goal more often than `b`, "less" for the reverse.
    permutations: the number of random labellings. If no more exist, all are tried and p is exact.
    """
    result = as_eaf(fronts, instance, objectives, maximize)
    a, b = result._pair(a, b)
    result = result._at_common_budget([a, b])
    tables.choose("alternative", alternative, ["two-sided", "greater", "less"])
    check_alpha(alpha)
    if order not in (1, 2):
        raise InputError(f"order is 1 or 2, not {order!r}.")
    if not isinstance(permutations, int | np.integer) or not 1 <= permutations <= MOST_PERMUTATIONS:
        raise InputError(f"permutations is a whole number from 1 to {MOST_PERMUTATIONS:,}, not {permutations!r}.")
    first, second = (result._runs[name] for name in sorted([a, b]))
    relabelled = relabel(first, second, order, int(permutations), np.random.default_rng(rng))
    return PermutationTest(a, b, order, alternative, alpha, result, relabelled)
