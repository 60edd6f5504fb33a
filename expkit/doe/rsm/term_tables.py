"""The tables of a fit's terms: coefficients, analysis of variance, and effects with Lenth's margin."""

import numpy as np
import pandas as pd
from scipy import stats

from expkit._core.errors import InputError
from expkit._stats.intervals import t_critical
from expkit.doe.designs.terms import INTERCEPT, Term, label
from expkit.doe.rsm.least_squares import Fit


def coefficients(fit: Fit, alpha: float) -> pd.DataFrame:
    names = [INTERCEPT, *(name for term in fit.terms for name in _column_names(fit, term))]
    table = pd.DataFrame({"coefficient": fit.coefficients}, pd.Index(names, name="term"))
    if fit.exact:
        return table
    sizes, centre = fit.seen.block_sizes, np.zeros((1, len(fit.root)))
    of_intercept = fit.variance * ((1 / sizes).mean() / len(sizes) + fit.spread(centre)[0]), float(fit.df)
    if fit.disagreement:
        of_intercept = fit.disagreement.variance(centre)[0], fit.disagreement.df
    variances, df = np.column_stack([of_intercept, _slope_variances(fit, np.arange(len(fit.root)))])
    errors = np.sqrt(np.maximum(variances, fit.rounding / len(fit.values)))
    critical, statistics, lean = t_critical(alpha, df), fit.coefficients / errors, np.zeros(len(df))
    if fit.disagreement:
        lean[0] = fit.disagreement.lean(critical[0])
    below, above = (critical - lean.clip(max=0)) * errors, (critical + lean.clip(0)) * errors
    table = table.assign(standard_error=errors, **({"df": df} if fit.clusters else {}))
    table = table.assign(low=fit.coefficients - below, high=fit.coefficients + above)
    return table.assign(statistic=statistics, pvalue=2 * stats.t.sf(abs(statistics), df))


def anova(fit: Fit) -> pd.DataFrame:
    sizes, squares = np.bincount(fit.columns.owners, minlength=len(fit.terms)), fit.partial_squares
    columns = {"df": sizes, "sum of squares": squares, "share": squares / (fit.total or 1)}
    if not fit.exact:
        errors = [fit.error(fit.columns.owners == place) for place in range(len(fit.terms))]
        statistics = squares / sizes / [error.mean_square for error in errors]
        if fit.clusters:
            columns["den_df"] = np.array([error.df for error in errors])
        pvalues = [error.pvalue(*test) for error, *test in zip(errors, statistics, sizes, strict=True)]
        columns |= {"statistic": statistics, "pvalue": np.array(pvalues)}
    table = pd.DataFrame(columns, pd.Index([label(term) for term in fit.terms], name="term"))
    return table.sort_values("sum of squares", ascending=False, kind="stable")


def effects(fit: Fit, alpha: float) -> pd.DataFrame:
    """Lenth (1989). Where the design estimates some effects better than others, each margin follows its precision."""
    owners, sizes = fit.columns.owners, np.bincount(fit.columns.owners)
    places = [i for i, own in enumerate(owners) if sizes[own] == 1 and len(set(fit.terms[own])) == len(fit.terms[own])]
    if len(places) < 3:
        raise InputError(
            "Lenth's method judges effects by each other, and needs three or more main effects or interactions of "
            f"ranges and two-level categories. This model has {len(places)}."
        )
    found, errors = 2 * fit.slopes[places], np.linalg.norm(fit.root[places], axis=1)
    found = np.where(abs(found) > 1e-12 * abs(found).max(), found, 0)
    scaled = abs(found) / errors
    small = scaled[scaled < 2.5 * 1.5 * np.median(scaled)]
    pseudo_errors = errors * (1.5 * np.median(small) if len(small) else 0)
    levels = {"margin": alpha / 2, "simultaneous margin": (1 - (1 - alpha) ** (1 / len(places))) / 2}
    margins = {name: stats.t.isf(level, len(places) / 3) * pseudo_errors for name, level in levels.items()}
    is_active = abs(found) > margins["margin"]
    if fit.disagreement:  # Other effects do not show how much this one varies between the instances.
        variances, df = _slope_variances(fit, np.array(places))
        is_active &= abs(found) > 2 * t_critical(alpha, df) * np.sqrt(variances)
    index = pd.Index([label(fit.terms[owners[place]]) for place in places], name="term")
    table = pd.DataFrame({"effect": found, **margins, "active": is_active}, index)
    return table.iloc[np.argsort(-scaled, kind="stable")]


def _slope_variances(fit: Fit, places: np.ndarray) -> np.ndarray:
    """In the first row, and their degrees of freedom in the second."""
    errors = [fit.error(place) for place in places[:, None]]
    found = np.array([[error.mean_square for error in errors], [error.df for error in errors]])
    found[0] *= (fit.root[places] ** 2).sum(axis=1)
    return found


def _column_names(fit: Fit, term: Term) -> list[str]:
    """A category of three or more levels has a column for each but the first: that level less the mean of all."""
    names = [label(term)]
    for factor in term:
        if len(levels := fit.seen.factors[factor].levels) > 2:
            names = [f"{name}[{level}]" for name in names for level in levels[1:]]
    return names
