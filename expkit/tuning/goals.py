"""What a tuner minimises: the record of a run -> its cost."""

import math
from dataclasses import dataclass
from typing import Any

import pandas as pd

from expkit._core.arguments import finite, optional_flag
from expkit._core.directions import says_gain
from expkit._core.errors import InputError
from expkit._core.outcomes import is_effort, is_sentinel
from expkit._core.tables import DIRECTION_PREFIX
from expkit._core.text import listing
from expkit.experiment.session import has_result

# Solvers mark a failure with the largest float, whose sums and squares would overflow.
LARGEST_COST = 1e150


@dataclass
class Goal:
    """With a `cutoff` the measure is a runtime. `value` and `maximize` are settled by the first run that works."""

    value: str | None = None
    maximize: bool | None = None
    cutoff: float | None = None
    penalty: float = 1
    _is_settled: bool = False

    def __post_init__(self) -> None:
        self.penalty = finite("penalty", self.penalty, 1)
        self.maximize = optional_flag("maximize", self.maximize)
        if self.cutoff is not None:
            self.cutoff = finite("cutoff", self.cutoff, 0)
            if not self.cutoff:
                raise InputError("cutoff= is a time above 0, or None.")
            if self.maximize:
                raise InputError("With cutoff= the goal is a short runtime, so leave out maximize=.")

    @property
    def name(self) -> str:
        return self.value or "cost"

    @property
    def sign(self) -> int:
        return -1 if self.maximize else 1

    def cost(self, record: dict[str, Any]) -> float:
        """Smaller is better, and a failure is infinite."""
        measures = record.get("measures", {})
        if not has_result(record) or (record["status"] != "ok" and not self._has_incumbent(measures)):
            return self.penalty * self.cutoff if self.cutoff and record["status"] == "timeout" else math.inf
        value = measures.get(self._measure(measures))
        is_number = isinstance(value, int | float) and abs(value) <= LARGEST_COST
        if self.cutoff is not None and self.is_cut(record):
            return self.cutoff * (self.penalty if measures["cutoff"] >= self.cutoff else 1)
        if not is_number:
            return math.inf
        if measures.get("solved") is False and self.value == "time":
            return self.penalty * (measures.get("cutoff") or value)
        return self.sign * float(value)

    def time(self, record: dict[str, Any]) -> float:
        """What the run took, by the target's own clock if it has one."""
        measures = record.get("measures", {})
        stated = measures.get("time", measures.get(self.value) if self.cutoff else None)
        if not isinstance(stated, int | float) or not 0 <= stated < math.inf:
            stated = measures["cutoff"] if self.cutoff and record["status"] != "error" else record.get("wall_time", 0)
        return min(stated, measures["cutoff"]) if self.cutoff else stated

    def overrun(self, record: dict[str, Any]) -> float:
        """By how much the target's `time` lies past the cutoff that it was given."""
        measures = record.get("measures", {})
        stated = measures.get("time")
        is_late = self.cutoff and isinstance(stated, int | float) and measures["cutoff"] < stated < math.inf
        return stated - measures["cutoff"] if is_late else 0

    def is_cut(self, record: dict[str, Any]) -> bool:
        """Whether the run was stopped by its cutoff, and so its time is a lower bound."""
        if self.cutoff is None or record["status"] != "ok":
            return record["status"] == "timeout"
        measures = record["measures"]
        return not measures.get("solved", self.time(record) < measures["cutoff"])

    def _has_incumbent(self, measures: dict[str, Any]) -> bool:
        """Whether a run that met its limit has a quality, and no mere placeholder such as 0."""
        found = [name for name, each in measures.items() if type(each) in (int, float) and not is_sentinel(each)]
        found = [name for name in found if name != "cutoff" and not is_effort(pd.DataFrame(), name)]
        if self.cutoff is not None or not found or (self.value is not None and self.value not in found):
            return False
        return self._measure(measures) in found

    def _measure(self, measures: dict[str, Any]) -> str:
        if self.value is None:
            numbers = [name for name, each in measures.items() if type(each) in (int, float) and name != "cutoff"]
            named = [name for name in ("cost", "time") if name in measures] or numbers
            if not named or (len(named) > 1 and named[0] != "cost"):
                raise InputError(f"The target returns {listing(measures)}. Name the one to tune with value=.")
            self.value = named[0]
        elif self.value not in measures and not self._is_settled:
            raise InputError(f"value= is {self.value!r}, but the target returns {listing(measures)}.")
        if self.maximize is None:
            self.maximize = bool(measures.get(DIRECTION_PREFIX + self.value, not self.cutoff and says_gain(self.value)))
        self._is_settled = True
        return self.value
