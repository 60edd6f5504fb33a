"""Conditional and marginal residuals, and checks of them: discreteness, tails, spread and lack of fit."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from scipy import special

from expkit._core import groups
from expkit.mixed.design_matrix import ModelFrame
from expkit.mixed.estimation import Estimation
from expkit.mixed.formula import Term, Variable

_FEW_VALUES, _COMMON_SHARE = 10, 0.3
# Student's t with 6 df has this kurtosis, and the exponential distribution twice this skewness.
_HEAVY_KURTOSIS, _HEAVY_SKEWNESS = 3.0, 1.0
_UNEVEN_SPREAD = 1.5


@dataclass(frozen=True)
class ResidualFaults:
    """What speaks against the model. Each is None where the check finds nothing."""

    # How many values the response takes; and its commonest one, with its share of the runs.
    few_values: int | None
    common_value: tuple[float, float] | None
    # A factor, and its levels whose replicates never differ.
    steady_levels: tuple[str, list[str]] | None
    skewness: float | None
    kurtosis: float | None
    # How runs vary where the response is large.
    spread: Literal["more", "less"] | None
    # The F statistic, and the random term that would allow for it.
    lack_of_fit: tuple[float, Term] | None


def residuals_of(estimation: Estimation) -> pd.DataFrame:
    frame = estimation.frame
    marginal = estimation.fitted(estimation.estimates)
    effects = zip(estimation.likelihood.effects(), frame.random.values(), strict=True)
    conditional = marginal + sum(effect[levels] for effect, levels in effects)
    columns = {}
    for kind, fitted in (("conditional", conditional[frame.cell]), ("marginal", marginal[frame.cell])):
        columns[f"{kind} fit"] = fitted + estimation.offset
        columns[f"{kind} residual"] = frame.response - estimation.offset - fitted
    return pd.DataFrame(columns, frame.index)


def shape_of(residuals: pd.DataFrame) -> pd.DataFrame:
    columns = residuals[["conditional residual", "marginal residual"]]
    unit = columns / columns.std()
    shape = {"sd": columns.std(), "skewness": unit.skew().round(2), "excess kurtosis": unit.kurt().round(2)}
    return pd.DataFrame(shape).rename_axis("kind")


def faults_of(estimation: Estimation, residuals: pd.DataFrame) -> ResidualFaults:
    runs = len(residuals)
    counts = pd.Series(estimation.frame.response).value_counts()
    share = counts.iloc[0] / runs
    _, skewness, kurtosis = shape_of(residuals).iloc[0]
    # Three standard errors, so that small samples raise no false alarm.
    chance = 3 * np.sqrt(6 / runs)
    return ResidualFaults(
        few_values=len(counts) if len(counts) < _FEW_VALUES and runs >= 2 * len(counts) else None,
        common_value=(counts.index[0], share) if share > _COMMON_SHARE and runs >= 20 else None,
        steady_levels=_steady_levels(estimation.frame),
        skewness=skewness if abs(skewness) > max(_HEAVY_SKEWNESS, chance) else None,
        kurtosis=kurtosis if kurtosis > max(_HEAVY_KURTOSIS, 2 * chance) else None,
        spread=_spread(residuals),
        lack_of_fit=_lack_of_fit(estimation),
    )


def _steady_levels(frame: ModelFrame) -> tuple[str, list[str]] | None:
    """The levels whose replicates never differ, where those of others nearly always do."""
    varies, is_repeated = groups.varies(frame.cell, frame.response), frame.sizes > 1
    for name in frame.fixed.factors:
        factor = frame.factors[name]
        is_steady = (np.bincount(factor.values, varies) == 0) & (np.bincount(factor.values, is_repeated) > 1)
        others = varies[is_repeated & ~is_steady[factor.values]]
        if is_steady.any() and others.sum() > len(others) / 2:
            return name, np.array(factor.levels)[is_steady].tolist()
    return None


def _spread(residuals: pd.DataFrame) -> Literal["more", "less"] | None:
    fit, residual = residuals[["conditional fit", "conditional residual"]].to_numpy().T
    low, high = (residual[part] for part in (fit <= np.quantile(fit, 1 / 3), fit >= np.quantile(fit, 2 / 3)))
    size = min(len(low), len(high))
    least, most = sorted([low.std(), high.std()])
    # The log of the ratio has a standard error of about 1 / sqrt(size).
    if size < 25 or most <= max(_UNEVEN_SPREAD, np.exp(3.5 / np.sqrt(size))) * least:
        return None
    return "more" if high.std() > low.std() else "less"


def _lack_of_fit(estimation: Estimation) -> tuple[float, Term] | None:
    """Whether cells stray further from the model than their own replicates explain."""
    frame = estimation.frame
    squares, df = estimation.blocks.as_fixed()
    pure_df = len(frame.cell) - len(frame.row)
    if not frame.random or not 0 < pure_df < df:
        return None
    f = (squares - estimation.within) / (df - pure_df) / (estimation.within / pure_df)
    if special.fdtrc(df - pure_df, pure_df, f) > 0.001:
        return None
    term, levels = next(iter(frame.random.items()))
    columns = {name: each.values for name, each in frame.factors.items()}
    columns |= {each.column: own.values[frame.row] for each, own in frame.fixed.predictors.items()}
    return f, (*term, *(Variable(name) for name, own in columns.items() if not groups.is_within(levels, own)))
