"""Mayo's severity: after a test, how large a difference the data warrant, and how large a one they rule out."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats

from expkit._core.arguments import check_alpha, finite, whole
from expkit._core.errors import InputError
from expkit._core.result import Result
from expkit._core.text import p_value, rough


@dataclass(frozen=True, repr=False, eq=False)
class Severity(Result):
    """How well an observed difference supports claims about the true one. Made by `severity`."""

    difference: float
    standard_error: float
    df: float
    alpha: float
    n: int | None
    relevant: float | None
    probability_columns = ("severity of more", "severity of at most")

    def at(self, delta: ArrayLike) -> Any:
        """The severity of "the true difference exceeds delta", for a number or an array."""
        return self._probability(stats.t.cdf, delta)

    def observed_significance(self, delta: ArrayLike) -> Any:
        """The one-sided p-value of "the difference is delta", which is the severity of "it is at most delta"."""
        return self._probability(stats.t.sf, delta)

    @property
    def pvalue(self) -> float:
        """One-sided, against no difference."""
        return float(self.observed_significance(0))

    @property
    def is_significant(self) -> bool:
        return self.pvalue <= self.alpha

    @property
    def critical_difference(self) -> float:
        """The observed difference above which the test rejects."""
        return float(stats.t.isf(self.alpha, self.df)) * self.standard_error

    @property
    def lower_bound(self) -> float:
        """The delta that is exceeded with severity 1 - alpha: the lower one-sided confidence bound."""
        return self.difference - self.critical_difference

    @property
    def upper_bound(self) -> float:
        """The delta that is not exceeded, with severity 1 - alpha."""
        return self.difference + self.critical_difference

    def with_size(self, n: int) -> "Severity":
        """What the same difference and spread would say if they came from a sample of size `n`."""
        if self.n is None:
            raise InputError("Other sample sizes need the present one. Give n= to severity(...).")
        n = whole("n", n, 1 if self.df == math.inf else 2)
        # This keeps n - 1 for pairs, and 2n - 2 for two samples.
        df = self.df if self.df == math.inf else self.df * (n - 1) / (self.n - 1)
        return replace(self, standard_error=self.standard_error * math.sqrt(self.n / n), df=df, n=n)

    @property
    def summary(self) -> str:
        observed = f"The observed difference of {rough(self.difference)} (positive favours the claim)"
        if self.standard_error == 0:
            return f"{observed} has a standard error of 0, so its severity cannot be judged."
        verdict = "significant" if self.is_significant else "not significant"
        claim = f"exceeds {rough(self.lower_bound)}" if self.is_significant else f"is at most {rough(self.upper_bound)}"
        sentence = (
            f"{observed} is {verdict} (one-sided {p_value(self.pvalue)}); with severity {1 - self.alpha:g}, "
            f"the true difference {claim}"
        )
        if self.relevant is None:
            return f"{sentence}."
        state = "remains open"
        if self.lower_bound >= self.relevant:
            state = "is warranted"
        elif self.upper_bound <= self.relevant:
            state = "is ruled out"
        return f"{sentence}, and a relevant one, above {rough(self.relevant)}, {state}."

    @property
    def caveats(self) -> tuple[str, ...]:
        if self.standard_error == 0:
            return (
                "The values did not vary, so the curve is a step and its p-values are 0 or 1. That does not make the "
                "difference certain: look for a floor or a ceiling, or for runs that share a seed.",
            )
        if self.df == math.inf and self.n is not None and self.n < 30:
            return (f"The standard error is taken as known. If it was estimated from the {self.n} values, give df=.",)
        return ()

    def to_frame(self) -> pd.DataFrame:
        """Some values of delta, with the severity of a true difference of more, and of at most that."""
        marks = {"no difference": 0.0, "lower bound": self.lower_bound, "observed": self.difference}
        marks |= {"upper bound": self.upper_bound} | ({} if self.relevant is None else {"relevant": self.relevant})
        deltas = pd.Series(marks, name="delta").rename_axis("mark").sort_values(kind="stable")
        columns = {"severity of more": self.at(deltas), "severity of at most": self.observed_significance(deltas)}
        return deltas.to_frame().assign(**columns)

    def _probability(self, tail: Callable[[ArrayLike, float], np.ndarray], delta: ArrayLike) -> Any:
        deltas = np.asarray(delta)
        if deltas.dtype.kind not in "iuf" or np.isnan(deltas).any():
            raise InputError(f"delta is a number or an array of numbers, not {delta!r}.")
        lead = self.difference - deltas
        scores = lead / self.standard_error if self.standard_error else np.where(lead > 0, np.inf, -np.inf)
        found = tail(scores, self.df)
        return found if deltas.ndim else float(found)


def severity(
    difference: float,
    standard_error: float,
    *,
    df: float = math.inf,
    alpha: float = 0.05,
    n: int | None = None,
    relevant: float | None = None,
) -> Severity:
    """The severity curve of an observed mean `difference`, which favours the claim if it is positive.

    Give `df` if the standard error was estimated, `n` to compare with other sample sizes, and as `relevant` the
    smallest difference that matters.
    """
    check_alpha(alpha)
    df = math.inf if isinstance(df, float) and df == math.inf else finite("df", df, 1)
    return Severity(
        finite("difference", difference),
        finite("standard_error", standard_error, 0),
        df,
        alpha,
        None if n is None else whole("n", n, 1 if df == math.inf else 2),
        None if relevant is None else finite("relevant", relevant, 0),
    )
