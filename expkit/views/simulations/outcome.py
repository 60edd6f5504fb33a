"""What comes of repeating an experiment many times."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field

import numpy as np
import pandas as pd

from expkit._core.result import Result

REPEATS = 5000


@dataclass(frozen=True)
class Average:
    """A mean over the simulated experiments. That of a yes or no is a rate."""

    simulated: float
    standard_error: float  # Of the simulated value: how far another seed would move it.
    theory: float

    @classmethod
    def of(cls, values: np.ndarray, theory: float) -> "Average":
        return cls(float(values.mean()), float(values.std(ddof=1) / np.sqrt(len(values))), float(theory))

    def as_rate(self) -> str:
        return f"{rate(self.simulated)} (theory: {rate(self.theory)})"


def rate(share: float) -> str:
    if share >= 0.9995:
        return "over 99.9%"
    return "under 0.1%" if 0 < share < 0.0005 else f"{share:.1%}"


@dataclass(frozen=True, repr=False, eq=False)
class Outcome(Result):
    _summary: str
    averages: Mapping[str, Average]
    # One row for each simulated experiment.
    experiments: pd.DataFrame
    # What the figure shows besides, such as a curve of the theory.
    curves: pd.DataFrame = field(default_factory=pd.DataFrame)
    _caveats: tuple[str, ...] = ()

    probability_columns = ("simulated", "standard_error", "theory")

    @property
    def summary(self) -> str:
        return self._summary

    @property
    def caveats(self) -> tuple[str, ...]:
        return self._caveats

    def to_frame(self) -> pd.DataFrame:
        rows = [asdict(average) for average in self.averages.values()]
        return pd.DataFrame(rows, index=pd.Index(list(self.averages), name="quantity"))
