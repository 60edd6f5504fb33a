"""What a mixed model leaves of the runs, and what that says against it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import special

from expkit._core import groups
from expkit._core.result import Result
from expkit._core.text import count, listing, percent
from expkit.mixed.estimation import Estimation
from expkit.mixed.formula import Variable

_FEW_VALUES, _COMMON_SHARE = 10, 0.3
# Student's t with 6 df has this kurtosis, and the exponential distribution twice this skewness.
_HEAVY_KURTOSIS, _HEAVY_SKEWNESS = 3.0, 1.0
_UNEVEN_SPREAD = 1.5
_ADVICE = "Try transformation='log', 'square root' or 'box-cox'."


@dataclass(frozen=True, repr=False, eq=False)
class Diagnostics(Result):
    """Made by `MixedModel.diagnostics`. Conditional values use the predicted random effects; marginal ones do not."""

    _estimation: Estimation
    _response: str

    @cached_property
    def residuals(self) -> pd.DataFrame:
        """A row for each run that was fitted, under its label in the table."""
        estimation, sample = self._estimation, self._estimation.sample
        marginal = (estimation.blocks.basis @ estimation.estimates)[sample.row]
        effects = zip(estimation.likelihood.effects(), sample.random.values(), strict=True)
        conditional = marginal + sum(effect[levels] for effect, levels in effects)
        columns = {}
        for kind, fitted in (("conditional", conditional[sample.cell]), ("marginal", marginal[sample.cell])):
            columns[f"{kind} fit"] = fitted + estimation.offset
            columns[f"{kind} residual"] = sample.response - estimation.offset - fitted
        return pd.DataFrame(columns, sample.index)

    @property
    def summary(self) -> str:
        if self.caveats:
            return f"The residuals of {self._response} raise {count(len(self.caveats), 'doubt')} about the model."
        return f"The residuals of {self._response} show no skew, heavy tails, uneven spread or lack of fit."

    @cached_property
    def caveats(self) -> tuple[str, ...]:
        checks = (self._discreteness, self._determinism, self._tails, self._spread, self._lack_of_fit)
        return tuple(filter(None, (check() for check in checks)))

    def to_frame(self) -> pd.DataFrame:
        """The shape of both kinds of residuals. A normal distribution has no skewness and no excess kurtosis."""
        columns = self.residuals[["conditional residual", "marginal residual"]]
        unit = columns / columns.std()
        shape = {"sd": columns.std(), "skewness": unit.skew().round(2), "excess kurtosis": unit.kurt().round(2)}
        return pd.DataFrame(shape).rename_axis("kind")

    def _discreteness(self) -> str:
        counts = pd.Series(self._estimation.sample.response).value_counts()
        if len(counts) < _FEW_VALUES and counts.sum() >= 2 * len(counts):
            return (
                f"{self._response} takes only {len(counts)} distinct values, so normal errors are a rough model of it."
            )
        if (share := counts.iloc[0] / counts.sum()) > _COMMON_SHARE and counts.sum() >= 20:
            return (
                f"{self._response} is {counts.index[0]:g} in {percent(share)} of the runs, as at a floor or a ceiling."
            )
        return ""

    def _determinism(self) -> str:
        """The levels whose replicates never differ, where those of others nearly always do."""
        sample = self._estimation.sample
        member = sample.response[groups.members(sample.cell)]
        varies, is_repeated = np.bincount(sample.cell, sample.response != member[sample.cell]) > 0, sample.sizes > 1
        for name in sample.fixed.factors:
            factor = sample.factors[name]
            is_fixed = (np.bincount(factor.values, varies) == 0) & (np.bincount(factor.values, is_repeated) > 1)
            if is_fixed.any() and (others := varies[is_repeated & ~is_fixed[factor.values]]).sum() > len(others) / 2:
                levels = listing(np.array(factor.levels)[is_fixed], most=4, quote=False)
                return (
                    f"Repeated runs never differ where {name} is {levels}, but the model gives all runs one variance. "
                    "Check the findings on a table with one mean for each cell."
                )
        return ""

    def _tails(self) -> str:
        _, skewness, kurtosis = self.to_frame().iloc[0]
        # Three standard errors, so that small samples raise no false alarm.
        chance = 3 * np.sqrt(6 / len(self.residuals))
        faults = {
            f"are skewed (skewness {skewness:.1f})": abs(skewness) > max(_HEAVY_SKEWNESS, chance),
            f"have heavy tails (excess kurtosis {kurtosis:.1f})": kurtosis > max(_HEAVY_KURTOSIS, 2 * chance),
        }
        found = [text for text, applies in faults.items() if applies]
        return f"The residuals {' and '.join(found)}. {_ADVICE}" if found else ""

    def _spread(self) -> str:
        fit, residual = self.residuals[["conditional fit", "conditional residual"]].to_numpy().T
        low, high = (residual[part] for part in (fit <= np.quantile(fit, 1 / 3), fit >= np.quantile(fit, 2 / 3)))
        size, (least, most) = min(len(low), len(high)), sorted([low.std(), high.std()])
        # The log of the ratio has a standard error of about 1 / sqrt(size).
        if size < 25 or most <= max(_UNEVEN_SPREAD, np.exp(3.5 / np.sqrt(size))) * least:
            return ""
        return (
            f"Runs vary much {'more' if high.std() > low.std() else 'less'} where {self._response} is large. {_ADVICE}"
        )

    def _lack_of_fit(self) -> str:
        """Whether cells stray further from the model than their own replicates explain."""
        estimation, sample = self._estimation, self._estimation.sample
        (_, squares, df), pure_df = estimation.blocks.as_fixed(), len(sample.cell) - len(sample.row)
        if not sample.random or not 0 < pure_df < df:
            return ""
        f = (squares - estimation.within) / (df - pure_df) / (estimation.within / pure_df)
        if special.fdtrc(df - pure_df, pure_df, f) > 0.001:
            return ""
        term, levels = next(iter(sample.random.items()))
        varying = {name: each.values for name, each in sample.factors.items()}
        varying |= {each.column: own.values[sample.row] for each, own in sample.fixed.predictors.items()}
        finer = [*term, *(Variable(name) for name, own in varying.items() if not groups.is_within(levels, own))]
        return (
            f"Cells stray from the model more than their replicates explain (F = {f:.3g}), so tests against the "
            f"residual find too much. The term (1 | {':'.join(map(str, finer))}) would allow for it."
        )
