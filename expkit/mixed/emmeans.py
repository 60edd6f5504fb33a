"""Marginal means and Tukey's comparisons of them, as in R's emmeans; Šidák's where a pair has an error of its own."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import interpolate, special

from expkit._core import groups
from expkit._core.errors import InputError
from expkit._core.formatting import rounded_to_error, table_html
from expkit._core.result import Result
from expkit._stats import studentized_range
from expkit._stats.intervals import t_critical
from expkit._stats.pvalues import SMALLEST_P
from expkit.mixed import _text
from expkit.mixed.by_instance import ByInstance
from expkit.mixed.design_matrix import LevelFailures
from expkit.mixed.estimation import Estimation
from expkit.mixed.inference import DfMethod, Inference

_MOST_PAIRS = 20_000
# Below this, Tukey's critical value is in the millions, and soon beyond a float.
_LEAST_DF = 0.2
# A failure rate that is so much higher counts even in a sample too small to prove it.
_CLEAR_EXCESS = 0.2


@dataclass(frozen=True, repr=False, eq=False)
class MarginalMeans(Result):
    """Made by `MixedModel.means`."""

    factor: str
    by: str | None
    alpha: float
    # A row for each pair of levels, within each level of `by`: a less b, with its interval and p-value for all pairs
    # together. On uneven data `test` names each pair's test, and `instances` counts those that a paired one is on.
    pairs: pd.DataFrame
    _table: pd.DataFrame
    # For each mean, half the width of an interval that overlaps another just if their difference is not significant.
    margins: np.ndarray
    response: str
    is_maximised: bool
    summary: str = ""
    caveats: tuple[str, ...] = ()
    probability_columns = ("pvalue",)

    def to_frame(self) -> pd.DataFrame:
        """The means, each with its own confidence interval."""
        return self._table.copy()

    def display_frame(self) -> pd.DataFrame:
        return rounded_to_error(self._table)

    def _html_tables(self) -> list[str]:
        return [table_html(rounded_to_error(each), self.probability_columns) for each in (self._table, self.pairs)]


class _ReferenceGrid:
    """The means to estimate: one for each level of the factor, in a panel for each level of `by`."""

    def __init__(self, estimation: Estimation, factor: str, by: str | None) -> None:
        self.estimation, self.factor, self.by = estimation, factor, by
        frame = estimation.frame
        self.levels = frame.factors[factor].levels
        self.panels = [""] if by is None else frame.factors[by].levels
        k = len(self.levels)
        if k == 1:
            raise InputError(
                f"{_text.failures_of(frame.failures, factor)}Only {self.levels[0]} has valid runs to fit, "
                f"so there are no levels of {factor} to compare."
            )
        if (amount := k * (k - 1) // 2 * len(self.panels)) > _MOST_PAIRS:
            raise InputError(f"Means are compared in 1 to {_MOST_PAIRS:,} pairs, but these make {amount:,}.")
        # For each mean its panel and level, and for each pair its two means.
        self.panel, self.level = np.divmod(np.arange(len(self.panels) * k), k)
        starts = np.arange(len(self.panels))[:, None] * k
        self.first, self.second = ((starts + side).ravel() for side in np.triu_indices(k, 1))
        rows = frame.fixed.marginal({factor: self.level} | ({} if by is None else {by: self.panel}))
        # The contrasts of the means and of their differences.
        self.means = frame.fixed.estimable(rows) @ estimation.to_basis
        self.differences = frame.fixed.estimable(rows[self.first] - rows[self.second]) @ estimation.to_basis

    def by_panel(self, values: pd.Series) -> np.ndarray:
        """A column of the means or of the pairs, with a row for each panel."""
        return values.to_numpy(copy=True).reshape(len(self.panels), -1)


def marginal_means(
    estimation: Estimation,
    by_instance: ByInstance | None,
    factor: str,
    by: str | None,
    *,
    method: DfMethod,
    alpha: float,
    term_pvalues: pd.Series,
) -> MarginalMeans:
    frame = estimation.frame
    grid = _ReferenceGrid(estimation, factor, by)
    inference = Inference.of(estimation, method)
    table = _means(grid, inference, by_instance, alpha)
    pairs = _pairs(grid, inference, by_instance, alpha)
    if table["mean"].isna().all() and pairs["difference"].isna().all():
        raise InputError(
            f"No marginal mean of {factor} is determined, since some combinations of the factors were not run. "
            "Choose a lower order of interactions, or fewer factors."
        )
    if (is_untested := pairs["df"].to_numpy() < _LEAST_DF).all():
        lead = _text.failures_of(frame.failures, factor)
        raise InputError(f"{lead}The levels of {factor} cannot be compared: {_text.TOO_FEW_DF}")
    is_failing = np.zeros((len(grid.panels), len(grid.levels)), dtype=bool)
    if frame.failures and frame.failures.lost.any():
        tallies = [_tally(frame.failures, grid, panel) for panel in grid.panels]
        is_failing = np.array([_fails_more(made, lost, alpha) for made, lost in tallies])
        table["runs"], table["failed"] = np.hstack([np.sum(each, axis=1) for each in tallies]).astype(int)
    widths = grid.by_panel(pairs["high"] - pairs["difference"])
    margins = np.concatenate([_shares_of(each, len(grid.levels)) for each in widths])
    means = table["mean"].to_numpy()
    gaps = abs(means[grid.first] - means[grid.second])
    is_apart = gaps >= margins[grid.first] + margins[grid.second]
    is_misshown = (is_apart != pairs["significant"].to_numpy()) & ~is_untested & ~np.isnan(gaps)
    findings = _findings(grid, table, pairs, is_failing)
    return MarginalMeans(
        factor,
        by,
        alpha,
        pairs,
        table,
        margins=margins,
        response=frame.response_name,
        is_maximised=frame.is_maximised,
        summary=_text.means_summary(frame, factor, by, findings, _text.tests_of(pairs, method), alpha),
        caveats=(
            *_text.interaction_caveats(frame.fixed, factor, by, term_pvalues.index[term_pvalues <= alpha]),
            *_text.pair_caveats(table["mean"], untested=is_untested.sum(), misshown=is_misshown.sum()),
        ),
    )


def _means(grid: _ReferenceGrid, inference: Inference, by_instance: ByInstance | None, alpha: float) -> pd.DataFrame:
    mean, error, df = inference.estimate(grid.means)
    mean += grid.estimation.offset
    if by_instance:
        error, df = by_instance.errors(grid.means, error, df)
    critical = special.stdtrit(df, 1 - alpha / 2)
    lean = by_instance.lean(grid.factor, grid.by, critical) if by_instance else np.zeros(len(mean))
    low, high = mean - (critical - lean.clip(max=0)) * error, mean + (critical + lean.clip(0)) * error
    index = pd.Index(grid.levels, name=grid.factor)
    if grid.by is not None:
        index = pd.MultiIndex.from_product([grid.panels, grid.levels], names=[grid.by, grid.factor])
    return pd.DataFrame({"mean": mean, "standard_error": error, "df": df, "low": low, "high": high}, index)


def _pairs(grid: _ReferenceGrid, inference: Inference, by_instance: ByInstance | None, alpha: float) -> pd.DataFrame:
    """Tukey's comparisons. They need one variance, so a pair with an error of its own gets Šidák's correction."""
    difference, pooled, df = inference.estimate(grid.differences)
    error, instances = pooled, np.full(len(df), np.nan)
    if by_instance and (paired := by_instance.paired(grid.factor, grid.by)) is not None:
        own_difference, own_error, own_df, instances = paired
        difference = np.where(instances > 0, own_difference, difference)
        # Differences that are equal on all instances show no error of their own.
        is_known = own_error > 1e-9 * np.nan_to_num(pooled)
        error = np.select([instances < 2, is_known], [np.nan, own_error], pooled)
        df = np.select([instances < 2, is_known], [0, own_df], df)
    elif by_instance:
        error, df = by_instance.errors(grid.differences, pooled, df)
    is_own = (error != pooled) & ~np.isnan(difference)
    t, usable_df = abs(difference) / error, np.where(df < _LEAST_DF, np.nan, df)
    tukey = _tukey(t, np.where(is_own, np.nan, usable_df), len(grid.levels), alpha)
    pvalue, critical = np.where(is_own, _sidak(t, usable_df, len(grid.levels), alpha), tukey)
    a, b = np.array(grid.levels)[grid.level[[grid.first, grid.second]]]
    table = pd.DataFrame({"a": a, "b": b, "difference": difference, "standard_error": error, "df": df})
    table["low"], table["high"] = difference - error * critical, difference + error * critical
    table["pvalue"] = np.maximum(pvalue, SMALLEST_P)
    table["significant"] = table["pvalue"] <= alpha
    if is_own.any():
        table["test"] = np.where(is_own, np.where(np.isnan(instances), "Welch", "paired t"), "Tukey")
        table["instances"] = pd.array(instances, dtype="Int64")
    if grid.by is not None:
        table.index = pd.Index(np.array(grid.panels)[grid.panel[grid.first]], name=grid.by)
    return table


def _tukey(t: np.ndarray, df: np.ndarray, k: int, alpha: float) -> tuple[np.ndarray, np.ndarray]:
    """The p-values, and the critical values of t, among k means."""
    df = np.array([float(f"{each:.8g}") for each in df])
    distinct = np.unique(df[~np.isnan(df)])
    pvalues, critical = np.full((2, len(t)), np.nan)
    for each in distinct:
        pvalues[df == each] = studentized_range.survival(t[df == each] * np.sqrt(2), k, each)
    if len(distinct) > 8:  # Each takes a search, and they are smooth in 1 / df.
        nodes = np.interp(np.cos(np.linspace(0, np.pi, 8)), [-1, 1], 1 / distinct[[-1, 0]])
        known = np.log([studentized_range.critical_value(alpha, k, 1 / node) for node in nodes])
        critical = np.exp(interpolate.barycentric_interpolate(nodes, known, 1 / df, rng=0))
    else:
        for each in distinct:
            critical[df == each] = studentized_range.critical_value(alpha, k, each)
    return pvalues, critical / np.sqrt(2)


def _sidak(t: np.ndarray, df: np.ndarray, k: int, alpha: float) -> tuple[np.ndarray, np.ndarray]:
    """The same from single t tests."""
    family = k * (k - 1) / 2
    pvalues = -special.expm1(family * special.log1p(-2 * special.stdtr(df, -t)))
    return pvalues, t_critical(1 - (1 - alpha) ** (1 / family), df)


def _shares_of(margins: np.ndarray, k: int) -> np.ndarray:
    """A width for each level, so that those of a pair add up to its margin, by least squares."""
    a, b = np.triu_indices(k, 1)
    table = np.full((k, k), np.nan)
    table[a, b] = table[b, a] = margins
    is_known = ~np.isnan(table)
    return np.maximum(np.linalg.lstsq(is_known + np.diag(is_known.sum(axis=1)), np.nansum(table, axis=1))[0], 0)


def _findings(grid: _ReferenceGrid, table: pd.DataFrame, pairs: pd.DataFrame, is_failing: np.ndarray) -> dict[str, str]:
    """Which level is best in each panel."""
    k, is_maximised = len(grid.levels), grid.estimation.frame.is_maximised
    sign = -1 if is_maximised else 1
    excess = sign * pairs["difference"].where(pairs["significant"]).to_numpy()
    beats = np.zeros((len(table), k), dtype=bool)
    beats[grid.first, grid.level[grid.second]] = excess < 0
    beats[grid.second, grid.level[grid.first]] = excess > 0
    # Differences may be determined where the means are not.
    means, from_first = grid.by_panel(table["mean"]), -grid.by_panel(pairs["difference"])[:, : k - 1]
    is_blank = np.isnan(means).all(axis=1) & ~np.isnan(from_first).any(axis=1)
    means[is_blank] = np.pad(from_first[is_blank], ((0, 0), (1, 0)))
    return {
        panel: _text.finding(grid.levels, sign * means[i], beats[grid.panel == i], is_failing[i], is_maximised)
        for i, panel in enumerate(grid.panels)
    }


def _tally(failures: LevelFailures, grid: _ReferenceGrid, panel: str) -> tuple[np.ndarray, np.ndarray]:
    """The runs made and lost in a panel, as instances by levels."""
    level, names = groups.levels_of(failures.factors[grid.factor])
    level = pd.Index(grid.levels).get_indexer(pd.Index(names))[level]
    rows = level >= 0
    if grid.by is not None:
        panels, names = groups.levels_of(failures.factors[grid.by])
        rows &= panels == names.index(panel)
    instances, k = groups.count_of(failures.instance), len(grid.levels)
    cell = (failures.instance * k + level)[rows]
    made, lost = (np.bincount(cell, each, instances * k).reshape(-1, k) for each in (None, failures.lost[rows]))
    return made, lost


def _fails_more(made: np.ndarray, lost: np.ndarray, alpha: float) -> np.ndarray:
    """Which levels fail more often than some other on the instances that both ran, by Mantel and Haenszel's test."""
    found = np.zeros(made.shape[1], dtype=bool)
    rates = lost / np.maximum(made, 1)
    for j in np.flatnonzero(lost.any(axis=0)):
        total = np.maximum(made[:, [j]] + made, 2)
        weights, pooled = made[:, [j]] * made / total, (lost[:, [j]] + lost) / total
        excess = (weights * (rates[:, [j]] - rates)).sum(axis=0)
        spread = np.sqrt((weights * pooled * (1 - pooled) * total / (total - 1)).sum(axis=0))
        is_shown = excess - 0.5 > -special.ndtri(alpha / max(len(found) - 1, 1)) * spread
        found[j] = (is_shown | ((excess > 0) & (excess >= _CLEAR_EXCESS * weights.sum(axis=0) - 1e-9))).any()
    return found
