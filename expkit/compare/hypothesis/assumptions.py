"""Whether the errors are normal and equally spread, as parametric tests assume."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import stats

from expkit._core.result import Result
from expkit._core.text import listing
from expkit.compare.hypothesis.anova_tukey import Anova

# Shapiro and Wilk's p-value is unreliable beyond this many values.
_MOST_FOR_SHAPIRO = 5000


@dataclass(frozen=True, repr=False, eq=False)
class Assumptions(Result):
    """Made by `Comparison.assumptions`."""

    _model: Anova
    _sign: float
    _measure: str
    alpha: float
    probability_columns = ("pvalue",)

    @property
    def residuals(self) -> np.ndarray:
        return self._model.residuals * self._sign

    @property
    def fitted(self) -> np.ndarray:
        return self._model.fitted * self._sign

    @property
    def doubted(self) -> list[str]:
        """The assumptions that a test rejects."""
        return list(self._checks.index[self._checks["pvalue"] <= self.alpha])

    @property
    def summary(self) -> str:
        if self._checks.empty:
            return "The residuals are too few, or all zero, so the assumptions cannot be checked."
        if not self.doubted:
            return f"The residuals of the {self._model.name} fit its assumptions at level {self.alpha:g}."
        return f"The residuals of the {self._model.name} speak against {listing(self.doubted, quote=False)}."

    @property
    def caveats(self) -> tuple[str, ...]:
        return ("These tests miss much in few runs and find trifles in many, so judge by the plots too.",)

    def to_frame(self) -> pd.DataFrame:
        return self._checks.copy()

    @cached_property
    def _checks(self) -> pd.DataFrame:
        model, rows = self._model, {}
        if len(model.residuals) > 3 and model.residuals.any():
            residuals = model.residuals / abs(model.residuals).max()
            is_small = len(residuals) <= _MOST_FOR_SHAPIRO
            name, test = ("Shapiro-Wilk", stats.shapiro) if is_small else ("D'Agostino-Pearson", stats.normaltest)
            rows["normal errors"] = (name, *test(residuals))
            for what, labels in (("algorithms", model.algorithm), ("instances", model.instance)):
                groups = [each.to_numpy() for _, each in pd.Series(residuals).groupby(labels) if len(each) > 2]
                if len(groups) > 1:
                    with np.errstate(invalid="ignore", divide="ignore"):
                        rows[f"equal spread across {what}"] = ("Fligner-Killeen", *stats.fligner(*groups))
        table = pd.DataFrame.from_dict(rows, orient="index", columns=["test", "statistic", "pvalue"])
        return table.dropna().rename_axis("assumption")
