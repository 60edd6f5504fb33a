"""Tasks too hard or too easy to tell algorithms apart."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from expkit._core import tables
from expkit._core.arguments import finite
from expkit._core.columns import choose_measure
from expkit._core.errors import InputError
from expkit._core.result import Result
from expkit._core.text import count, percent
from expkit._stats.ranks import TOLERANCE
from expkit.compare.grid import PerInstance, made_runs, successes

_INFORMATIVE = "informative"
_FEW_RUNS = 5


@dataclass(frozen=True, repr=False, eq=False)
class FloorAndCeiling(Result):
    """The instances that cannot tell the algorithms apart. Made by `floor_and_ceiling`."""

    floor: float
    ceiling: float
    # What a success is, in words; None if nothing defines one.
    success: str | None
    _table: pd.DataFrame
    _caveats: tuple[str, ...]
    probability_columns = ("lowest SR", "highest SR")

    @property
    def flagged(self) -> list[str]:
        return list(self._table.index[self._table["verdict"] != _INFORMATIVE])

    @property
    def share(self) -> float:
        """Of the instances, those flagged."""
        return len(self.flagged) / len(self._table)

    @property
    def summary(self) -> str:
        instances = count(len(self._table), "instance")
        context = f" (success is {self.success})" if self.success else ""
        if not self.flagged:
            flaws = "a floor, a ceiling or only tied values" if self.success else "only tied values"
            return f"Of {instances}, none has {flaws}{context}."
        meanings = {
            "floor": f"at the floor, where no success rate is above {100 * self.floor:g}%",
            "ceiling": f"at the ceiling, where no success rate is below {100 * self.ceiling:g}%",
            "no information": "on which all values tie",
        }
        amounts = self._table["verdict"].value_counts()
        parts = [f"{amounts[verdict]:,} {meaning}" for verdict, meaning in meanings.items() if verdict in amounts]
        return (
            f"Of {instances}, {len(self.flagged):,} ({percent(self.share)}) may hide differences: "
            f"{'; '.join(parts)}{context}."
        )

    @property
    def caveats(self) -> tuple[str, ...]:
        return self._caveats

    def to_frame(self) -> pd.DataFrame:
        return self._table.copy()


def floor_and_ceiling(
    runs: pd.DataFrame,
    value: str | None = None,
    *,
    target: PerInstance | None = None,
    maximize: tables.Maximize = None,
    floor: float = 0.05,
    ceiling: float = 0.95,
) -> FloorAndCeiling:
    """Flag the instances on which every algorithm fails, every one succeeds, or all values tie.

    A success is as in `performance`. With neither a target nor a column `solved`, only ties are flagged.
    """
    tables.require_keys(runs, "read_runs")
    if not 0 <= finite("floor", floor) < finite("ceiling", ceiling) <= 1:
        raise InputError(
            f"floor= is {floor!r} and ceiling= is {ceiling!r}. Give success rates, 0 ≤ floor < ceiling ≤ 1."
        )
    if value is None and target is None and "solved" in runs:
        value = "time" if "time" in runs else "solved"
    value = choose_measure(runs, value)
    grid, outcomes, caveats = made_runs(runs, value, maximize)
    groups = pd.Series(outcomes.costs).groupby(grid.instance)
    tied = np.isclose(groups.min(), groups.max(), rtol=TOLERANCE, atol=0)
    verdicts = np.where(tied, "no information", _INFORMATIVE)
    columns: dict[str, np.ndarray] = {}
    reached, rule = successes(grid, value, outcomes, target) or (None, None)
    if reached is None:
        caveats.append("Without target= or a column 'solved' there are no success rates, so only ties are flagged.")
    else:
        rates = grid.mean(reached)
        lowest, highest, on_top = np.nanmin(rates, axis=1), np.nanmax(rates, axis=1), (rates >= ceiling).sum(axis=1)
        verdicts = np.select([highest <= floor, lowest >= ceiling], ["floor", "ceiling"], verdicts)
        columns = {"lowest SR": lowest, "highest SR": highest, "algorithms at the ceiling": on_top}
        if varied := int(((verdicts != _INFORMATIVE) & ~tied).sum()):
            caveats.append(f"On {count(varied, 'flagged instance')}, {value} still varies and may separate algorithms.")
        if crowded := int(((verdicts == _INFORMATIVE) & (on_top > 1)).sum()):
            caveats.append(
                f"On {count(crowded, 'unflagged instance')}, two or more algorithms are at the ceiling, so success "
                "cannot tell the best apart."
            )
        if (fewest := int(grid.sizes[grid.ran].min())) < _FEW_RUNS:
            caveats.append(f"Some success rates rest on only {count(fewest, 'run')}, so a flag may be chance.")
    if (verdicts != _INFORMATIVE).any():
        caveats.append("No instance was dropped. The cure is another budget, target or set of instances.")
    if (absent := ~grid.ran).any():
        caveats.append(f"There is no run of {grid.name_cells(absent)}; verdicts speak of the algorithms that ran.")
    table = pd.DataFrame(
        {"verdict": verdicts, **columns, "all tie": tied}, index=pd.Index(grid.instances, name="instance")
    )
    return FloorAndCeiling(floor, ceiling, rule, table, tuple(caveats))
