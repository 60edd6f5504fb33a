"""The sample: the sorted costs of one algorithm on one instance, with every run accounted for."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from expkit._core import tables
from expkit._core.cells import cells_of
from expkit._core.columns import choose_measure
from expkit._core.directions import describe_directions
from expkit._core.errors import InputError
from expkit._core.outcomes import Outcomes, outcomes_of
from expkit._core.text import count, listing

FEWEST_RUNS = 10
# Only the noise of arithmetic, as in 0.1 + 0.2: good runs do differ from the tenth digit on.
_TIE = 8 * np.finfo(float).eps
_LARGEST = 1e150


@dataclass(frozen=True, eq=False)
class CostSample:
    # Of the valid runs, ascending. A maximiser's values are negated.
    costs: np.ndarray
    # What turns a cost back into a value.
    sign: float
    measure: str
    # Whose runs these are, for a sentence.
    subject: str
    failed: int
    caveats: tuple[str, ...]

    @property
    def runs(self) -> int:
        return len(self.costs) + self.failed

    @property
    def best(self) -> float:
        return self.value(self.costs[0])

    @property
    def hits(self) -> int:
        """How many runs share the best value."""
        return self.below(np.nextafter(self.costs[0], np.inf))

    @property
    def direction(self) -> str:
        return describe_directions([self.measure], [self.sign < 0])

    def below(self, cost: float) -> int:
        return int(np.searchsorted(self.costs, cost))

    def value(self, cost: float) -> float:
        return float(self.sign * cost) + 0.0  # Without a negative zero.


def sample_of(
    data: ArrayLike | pd.DataFrame,
    value: str | None,
    algorithm: str | None,
    instance: str | None,
    maximize: tables.Maximize,
) -> CostSample:
    if not isinstance(data, pd.DataFrame):
        options = {"value=": value, "algorithm=": algorithm, "instance=": instance}
        if named := [option for option, given in options.items() if given is not None]:
            raise InputError(f"{listing(named, quote=False)} can only choose from a runs table, not from plain values.")
        measure = data.name if isinstance(data, pd.Series) and isinstance(data.name, str) else "value"
        outcomes = outcomes_of(pd.DataFrame({measure: _numbers(data)}), measure, maximize)
        return _settled(outcomes, measure, "the algorithm")
    tables.require_keys(data, "read_runs")
    measure = choose_measure(data, value)
    cells = cells_of(data)
    instance = tables.choose("instance", instance, cells.instances)
    place = cells.instances.index(instance)
    present = [name for name, ran in zip(cells.algorithms, cells.ran[place], strict=True) if ran]
    algorithm = tables.choose("algorithm", algorithm, present)
    chosen = (cells.instance == place) & (cells.algorithm == cells.algorithms.index(algorithm))
    rows = data[chosen]
    if (again := rows["run"].duplicated()).any():
        raise InputError(
            f"Run {rows['run'][again].iloc[0]} of {algorithm!r} has several rows, but each run must give one value. "
            "For traces, take ek.at_budget(traces, budget) first."
        )
    subject = "the algorithm" if algorithm == tables.UNNAMED else algorithm
    if instance != tables.UNNAMED:
        subject += f" on {instance}"
    return _settled(outcomes_of(data, measure, maximize).take(chosen), measure, subject)


def _numbers(data: ArrayLike) -> np.ndarray:
    advice = "Pass one number for each run, or a table from ek.read_runs(...)."
    try:
        values = data.to_numpy(float, na_value=np.nan) if isinstance(data, pd.Series) else np.array(data, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"The values are not all numbers ({error}). {advice}") from None
    if values.ndim != 1:
        raise InputError(f"The values have the shape {values.shape}. {advice}")
    return values


def _settled(outcomes: Outcomes, measure: str, subject: str) -> CostSample:
    sign = -1.0 if outcomes.maximised.any() else 1.0
    costs = np.sort(outcomes.costs[outcomes.valid])
    if len(wild := costs[abs(costs) > _LARGEST]):
        advice = "Give a failed run the status 'error', or leave its value empty."
        raise InputError(f"A run has {measure} = {sign * wild[0]:g}, which is out of range. {advice}")
    total = count(len(outcomes.values), "run")
    caveats = []
    if blank := int(outcomes.not_run.sum()):
        caveats.append(f"No value is given for {blank:,} of {total}. They are left out.")
    if failed := int(outcomes.failed.sum()):
        caveats.append(f"{failed:,} of {total} failed or gave no result. They count as worse than any valid run.")
    if len(costs) < FEWEST_RUNS:
        lack = f"Extreme values take at least {FEWEST_RUNS} valid runs, and better 100 or more"
        raise InputError(" ".join([f"{lack}, but {subject} has {len(costs)}.", *caveats]))
    is_new = np.append(True, np.diff(costs) > _TIE * abs(costs[1:]))
    return CostSample(costs[is_new][np.cumsum(is_new) - 1], sign, measure, subject, failed, tuple(caveats))
