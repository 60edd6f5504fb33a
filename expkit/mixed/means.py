"""Marginal means, and Tukey's comparisons of them."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import interpolate, special

from expkit.compare import studentized
from expkit.compare.outcomes import SMALLEST_P
from expkit.errors import InputError
from expkit.mixed.display import rounded
from expkit.mixed.inference import NAMES, Inference
from expkit.results import Result, table_html
from expkit.text import listing

if TYPE_CHECKING:
    from expkit.mixed.model import MixedModel

_MOST_PAIRS = 20_000
# Below this, Tukey's critical value is in the millions, and soon beyond a float.
_LEAST_DF = 0.2
_TOO_FEW = "the data leave next to no degrees of freedom. Run them all on more instances."


@dataclass(frozen=True, repr=False, eq=False)
class MarginalMeans(Result):
    """Made by `MixedModel.means`."""

    factor: str
    by: str | None
    alpha: float
    # A row for each pair of levels, within each level of `by`: a less b, with Tukey's interval and p-value.
    pairs: pd.DataFrame
    _table: pd.DataFrame
    # For each mean, half the width of an interval that overlaps another just if their difference is not significant.
    _margins: np.ndarray
    _response: str
    _is_maximised: bool
    _summary: str
    _caveats: tuple[str, ...]
    _shares = ("pvalue",)

    @property
    def summary(self) -> str:
        return self._summary

    @property
    def caveats(self) -> tuple[str, ...]:
        return self._caveats

    def to_frame(self) -> pd.DataFrame:
        """The means, each with its own confidence interval."""
        return self._table.copy()

    def _printed(self) -> pd.DataFrame:
        return rounded(self._table)

    def _html_tables(self) -> list[str]:
        return [table_html(rounded(each), self._shares) for each in (self._table, self.pairs)]


def marginal_means(model: "MixedModel", inference: Inference, factor: str, by: str | None) -> MarginalMeans:
    estimation, alpha, fixed = model._estimation, model.alpha, model._estimation.sample.fixed
    levels, panels = fixed.levels(factor), [""] if by is None else fixed.levels(by)
    (a, b), k = np.triu_indices(len(levels), 1), len(levels)
    if not 0 < len(a) * len(panels) <= _MOST_PAIRS:
        raise InputError(f"Means are compared in 1 to {_MOST_PAIRS:,} pairs, but these make {len(a) * len(panels):,}.")
    panel, level = np.divmod(np.arange(len(panels) * k), k)
    rows = fixed.marginal({fixed.variable(factor): level} | ({} if by is None else {fixed.variable(by): panel}))
    mean, error, df = inference.each(fixed.estimable(rows) @ estimation.to_basis)
    mean, margin = mean + estimation.offset, special.stdtrit(df, 1 - alpha / 2) * error
    index = (
        pd.Index(levels, name=factor)
        if by is None
        else pd.MultiIndex.from_product([panels, levels], names=[by, factor])
    )
    table = pd.DataFrame(
        {"mean": mean, "standard_error": error, "df": df, "low": mean - margin, "high": mean + margin}, index
    )
    first, second = ((np.arange(len(panels))[:, None] * k + side).ravel() for side in (a, b))
    difference, error, df = inference.each(fixed.estimable(rows[first] - rows[second]) @ estimation.to_basis)
    if np.isnan(mean).all() and np.isnan(difference).all():
        raise InputError(
            f"No marginal mean of {factor} is determined, since some combinations of the factors were not run. "
            "Choose a lower order of interactions, or fewer factors."
        )
    is_untestable = df < _LEAST_DF
    if is_untestable.all():
        raise InputError(f"The levels of {factor} cannot be compared: {_TOO_FEW}")
    pvalue, margin = _tukey(abs(difference) / error, np.where(is_untestable, np.nan, df), k, alpha)
    margin *= error
    columns = {"a": np.array(levels)[level[first]], "b": np.array(levels)[level[second]], "difference": difference}
    columns |= {"standard_error": error, "df": df, "low": difference - margin, "high": difference + margin}
    columns |= {"pvalue": pvalue, "significant": pvalue <= alpha}
    pairs = pd.DataFrame(columns, None if by is None else pd.Index(np.array(panels)[panel[first]], name=by))
    margins = np.concatenate([_shares_of(each, a, b, k) for each in margin.reshape(len(panels), -1)])
    is_different = np.zeros((len(mean), k), dtype=bool)
    is_different[first, level[second]] = is_different[second, level[first]] = pvalue <= alpha
    # Differences may be determined where the means are not.
    costs, sign = mean.reshape(-1, k).copy(), -1 if model._is_maximised else 1
    is_blank = np.isnan(costs).all(axis=1) & ~np.isnan(difference.reshape(len(panels), -1)[:, : k - 1]).any(axis=1)
    costs[is_blank] = np.pad(-difference.reshape(len(panels), -1)[is_blank, : k - 1], ((0, 0), (1, 0)))
    findings = [_finding(levels, sign * costs[i], is_different[panel == i], sign < 0) for i in range(len(panels))]
    alike = {text: [name for name, own in zip(panels, findings, strict=True) if own == text] for text in findings}
    text = "; ".join(
        own if by is None else f"with {by} {listing(names, most=4, quote=False)}, {own}" for own, names in alike.items()
    )
    summary = (
        f"Of the levels of {factor}, {text} ({model.response}; Tukey, {NAMES[inference.method]} df, level {alpha:g})."
    )
    caveats = list(_caveats(model, factor, by))
    if (lacking := np.isnan(mean)).any():
        names = listing((":".join(np.atleast_1d(each)) for each in index[lacking]), most=6)
        caveats.append(f"The mean of {names} is not determined, since some combinations were not run.")
    if is_untestable.any():
        caveats.append(f"There is no test for {is_untestable.sum():,} of the pairs: {_TOO_FEW}")
    if wrong := int(((abs(difference) >= margins[first] + margins[second]) != (pvalue <= alpha))[~is_untestable].sum()):
        caveats.append(
            f"The data are unbalanced, and for {wrong} of the pairs the plot's overlap differs from the test."
        )
    return MarginalMeans(
        factor, by, alpha, pairs, table, margins, model.response, model._is_maximised, summary, tuple(caveats)
    )


def _tukey(t: np.ndarray, df: np.ndarray, groups: int, alpha: float) -> tuple[np.ndarray, np.ndarray]:
    """The p-values, and the critical values of t."""
    pvalues, df = np.full(len(t), np.nan), np.array([float(f"{each:.8g}") for each in df])
    distinct = np.unique(df[~np.isnan(df)])
    for each in distinct:
        pvalues[df == each] = studentized.survival(t[df == each] * np.sqrt(2), groups, each)
    if len(distinct) > 8:  # Each takes a search, and they are smooth in 1 / df.
        nodes = np.interp(np.cos(np.linspace(0, np.pi, 8)), [-1, 1], 1 / distinct[[-1, 0]])
        known = np.log([studentized.critical_value(alpha, groups, 1 / node) for node in nodes])
        critical = np.exp(interpolate.barycentric_interpolate(nodes, known, 1 / df, rng=0))
    else:
        critical = np.array(
            [np.nan if np.isnan(each) else studentized.critical_value(alpha, groups, each) for each in df]
        )
    return np.maximum(pvalues, SMALLEST_P), critical / np.sqrt(2)


def _shares_of(margins: np.ndarray, a: np.ndarray, b: np.ndarray, k: int) -> np.ndarray:
    """A width for each level, so that those of a pair add up to its margin, by least squares."""
    table = np.full((k, k), np.nan)
    table[a, b] = table[b, a] = margins
    is_known = ~np.isnan(table)
    return np.maximum(np.linalg.lstsq(is_known + np.diag(is_known.sum(axis=1)), np.nansum(table, axis=1))[0], 0)


def _finding(levels: list[str], costs: np.ndarray, is_different: np.ndarray, is_maximised: bool) -> str:
    if not is_different.any():
        return "no mean is determined" if np.isnan(costs).all() else "no two differ significantly"
    if len(order := [i for i in np.argsort(costs) if not np.isnan(costs[i])]) < 2:
        return "some differ significantly"
    peers = [levels[i] for i in order[1:] if not is_different[order[0], i]]
    lead = f"{levels[order[0]]} has the {'highest' if is_maximised else 'lowest'} mean"
    if peers:
        return f"{lead}, but does not differ significantly from {listing(peers, most=4, quote=False)}"
    rest = (
        "all others" if 2 < len(order) == len(levels) else listing([levels[i] for i in order[1:]], most=4, quote=False)
    )
    return f"{lead}, and differs significantly from {rest}"


def _caveats(model: "MixedModel", factor: str, by: str | None) -> list[str]:
    terms = [[each.label for each in term] for term in model._estimation.sample.fixed.terms]
    caveats, pvalues = [], model.anova()["pvalue"]
    if by is not None and not any({factor, by} <= set(term) for term in terms):
        caveats.append(
            f"The model has no interaction of {factor} and {by}, so the differences are the same throughout."
        )
    partners = [
        name
        for term in terms
        if factor in term and pvalues.get(":".join(term), 1) <= model.alpha
        for name in term
        if name not in (factor, by)
    ]
    if partners:
        names = listing(dict.fromkeys(partners), quote=False)
        caveats.append(f"The effect of {factor} depends on {names}. These means average over that, evenly.")
    return caveats
