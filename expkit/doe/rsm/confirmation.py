"""New runs against what a surface predicted for them."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import stats

from expkit._core.errors import InputError
from expkit._core.result import RoundedResult
from expkit._core.text import confidence, count, listing
from expkit.doe.observations import usable_runs
from expkit.doe.rsm.canonical import predictions
from expkit.doe.rsm.least_squares import Fit


@dataclass(frozen=True, eq=False, repr=False)
class Confirmation(RoundedResult):
    response: str
    coverage: float  # The share of settings whose mean lies in its prediction interval.
    run_coverage: float  # The same for single runs.
    conservative: float  # The share of settings that did better than predicted.
    trend: float | None  # Spearman's correlation of predicted and observed, over three or more settings.
    alpha: float
    configurations: pd.DataFrame
    predictions: pd.DataFrame
    _caveats: tuple[str, ...]
    _logarithmic: bool
    _lead: str

    @property
    def summary(self) -> str:
        amount, covered = len(self.predictions), self.predictions["covered"].sum()
        trend = "" if self.trend is None else f"; the rank correlation with the predictions is {self.trend:.2f}"
        return (
            f"{self._lead}The {confidence(self.alpha)} prediction interval holds the observed {self.response} at "
            f"{covered} of {count(amount, 'setting')}, and {round(self.conservative * amount)} did better than "
            f"predicted{trend}."
        )

    @property
    def caveats(self) -> tuple[str, ...]:
        return self._caveats

    def to_frame(self) -> pd.DataFrame:
        """A row for each setting. `observed` is its runs' mean on the model's scale, transformed back."""
        return pd.concat([self.configurations, self.predictions], axis=1)


def confirm(fit: Fit, alpha: float, new_runs: pd.DataFrame) -> Confirmation:
    if fit.exact:
        raise InputError("This fit has no error estimate, and so no prediction intervals. Compare with predict().")
    old = fit.seen
    new = replace(usable_runs(new_runs, old.response, list(old.factors), old.maximize), factors=old.factors)
    table, caveats = new.table, list(new.notes)
    values, sizes = fit.scale.forward(new.values, old.response), np.bincount(new.cells)
    centres, means = fit.at(new.points), np.bincount(new.cells, values) / sizes
    covered = abs(means - centres) <= fit.margin(new.points, alpha, sizes)
    single = abs(values - centres[new.cells]) <= fit.margin(new.points, alpha)[new.cells]
    found = predictions(fit, new.points, alpha, sizes).assign(covered=covered)
    found.insert(0, "observed", fit.scale.back(means))
    found.insert(0, "runs", sizes)
    ranked = len(sizes) > 2 and np.ptp(centres) > 0 and np.ptp(means) > 0
    if not ranked:
        caveats.append("There is no trend to judge: that takes three settings whose predictions and results vary.")
    if stats.binom.cdf(covered.sum(), len(sizes), 1 - alpha) < alpha:
        caveats.append(
            "More settings miss their interval than chance explains. Revise the model, or narrow the ranges."
        )
    if outside := int(found["extrapolated"].sum()):
        caveats.append(f"Outside the region of the fitted runs: {count(outside, 'setting')}.")
    if moved := [name for name, value in old.constants.items() if name in table and table[name].ne(value).any()]:
        caveats.append(f"Constant in the fitted runs, but different here: {listing(moved)}.")
    if "seed" in table and "seed" in old.table and table["seed"].isin(old.table["seed"].dropna()).any():
        caveats.append("Some of these runs reuse seeds of the fitted runs. New seeds make a fairer test.")
    return Confirmation(
        response=old.response,
        coverage=float(covered.mean()),
        run_coverage=float(single.mean()),
        conservative=float((fit.sign * (centres - means) > 0).mean()),
        trend=float(stats.spearmanr(centres, means).statistic) if ranked else None,
        alpha=alpha,
        configurations=new.as_given,
        predictions=found,
        _caveats=tuple(caveats),
        _logarithmic=fit.scale.logarithmic,
        _lead=new.lead,
    )
