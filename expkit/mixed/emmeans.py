"""Marginal means, and Tukey's comparisons of them."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import interpolate, special

from expkit._core.errors import InputError
from expkit._core.formatting import rounded_to_error, table_html
from expkit._core.result import Result
from expkit._core.text import listing
from expkit._stats import studentized_range
from expkit._stats.intervals import t_critical
from expkit._stats.pvalues import SMALLEST_P
from expkit.mixed.failures import fails_more
from expkit.mixed.inference import NAMES, Inference

if TYPE_CHECKING:
    from expkit.mixed.model import MixedModel

_MOST_PAIRS = 20_000
# Below this, Tukey's critical value is in the millions, and soon beyond a float.
_LEAST_DF = 0.2
_TUKEY, _PAIRED, _WELCH = "Tukey", "paired t", "Welch"
_TOO_FEW = "the data leave next to no degrees of freedom. Run them all on more instances."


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
    _margins: np.ndarray
    _response: str
    _is_maximised: bool
    _summary: str
    _caveats: tuple[str, ...]
    probability_columns = ("pvalue",)

    @property
    def summary(self) -> str:
        return self._summary

    @property
    def caveats(self) -> tuple[str, ...]:
        return self._caveats

    def to_frame(self) -> pd.DataFrame:
        """The means, each with its own confidence interval."""
        return self._table.copy()

    def display_frame(self) -> pd.DataFrame:
        return rounded_to_error(self._table)

    def _html_tables(self) -> list[str]:
        return [table_html(rounded_to_error(each), self.probability_columns) for each in (self._table, self.pairs)]


def marginal_means(model: "MixedModel", inference: Inference, factor: str, by: str | None) -> MarginalMeans:
    estimation, alpha, fixed = model._estimation, model.alpha, model._estimation.sample.fixed
    levels, panels = fixed.levels(factor), [""] if by is None else fixed.levels(by)
    (a, b), k = np.triu_indices(len(levels), 1), len(levels)
    lead = model._failures.sentences(factor) if model._failures else ""
    if k == 1:
        raise InputError(
            f"{lead}Only {levels[0]} has valid runs to fit, so there are no levels of {factor} to compare."
        )
    if len(a) * len(panels) > _MOST_PAIRS:
        raise InputError(f"Means are compared in 1 to {_MOST_PAIRS:,} pairs, but these make {len(a) * len(panels):,}.")
    panel, level = np.divmod(np.arange(len(panels) * k), k)
    rows = fixed.marginal({fixed.variable(factor): level} | ({} if by is None else {fixed.variable(by): panel}))
    mean, error, df = inference.each(contrasts := fixed.estimable(rows) @ estimation.to_basis)
    if model._by_instance:
        error, df = model._by_instance.errors(contrasts, error, df)
    mean, critical = mean + estimation.offset, special.stdtrit(df, 1 - alpha / 2)
    lean = model._by_instance.lean(factor, by, critical) if model._by_instance else np.zeros(len(mean))
    low, high = mean - (critical - lean.clip(max=0)) * error, mean + (critical + lean.clip(0)) * error
    index = (
        pd.Index(levels, name=factor)
        if by is None
        else pd.MultiIndex.from_product([panels, levels], names=[by, factor])
    )
    table = pd.DataFrame({"mean": mean, "standard_error": error, "df": df, "low": low, "high": high}, index)
    is_failing = np.zeros((len(panels), k), dtype=bool)
    if model._failures and model._failures.lost.any():
        tallies = [model._failures.tally(factor, levels, None if by is None else (by, name)) for name in panels]
        is_failing = np.array([fails_more(made, lost, alpha) for made, lost in tallies])
        table["runs"], table["failed"] = np.hstack([np.sum(each, axis=1) for each in tallies]).astype(int)
    first, second = ((np.arange(len(panels))[:, None] * k + side).ravel() for side in (a, b))
    pairs = _pairs(model, inference, fixed.estimable(rows[first] - rows[second]) @ estimation.to_basis, factor, by)
    difference, pvalue, df = (pairs[name].to_numpy() for name in ("difference", "pvalue", "df"))
    if np.isnan(mean).all() and np.isnan(difference).all():
        raise InputError(
            f"No marginal mean of {factor} is determined, since some combinations of the factors were not run. "
            "Choose a lower order of interactions, or fewer factors."
        )
    if (is_untestable := df < _LEAST_DF).all():
        raise InputError(f"{lead}The levels of {factor} cannot be compared: {_TOO_FEW}")
    pairs.insert(0, "a", np.array(levels)[level[first]])
    pairs.insert(1, "b", np.array(levels)[level[second]])
    if by is not None:
        pairs.index = pd.Index(np.array(panels)[panel[first]], name=by)
    widths = (pairs["high"].to_numpy() - difference).reshape(len(panels), -1)
    margins = np.concatenate([_shares_of(each, a, b, k) for each in widths])
    sign, beats = -1 if model._is_maximised else 1, np.zeros((len(mean), k), dtype=bool)
    beats[first, level[second]] = (pvalue <= alpha) & (sign * difference < 0)
    beats[second, level[first]] = (pvalue <= alpha) & (sign * difference > 0)
    # Differences may be determined where the means are not.
    costs = mean.reshape(-1, k).copy()
    is_blank = np.isnan(costs).all(axis=1) & ~np.isnan(difference.reshape(len(panels), -1)[:, : k - 1]).any(axis=1)
    costs[is_blank] = np.pad(-difference.reshape(len(panels), -1)[is_blank, : k - 1], ((0, 0), (1, 0)))
    findings = [
        _finding(levels, sign * costs[i], beats[panel == i], is_failing[i], sign < 0) for i in range(len(panels))
    ]
    alike = {text: [name for name, own in zip(panels, findings, strict=True) if own == text] for text in findings}
    text = "; ".join(
        own if by is None else f"with {by} {listing(names, most=4, quote=False)}, {own}" for own, names in alike.items()
    )
    measure = f"{model.response} maximised" if model._is_maximised else model.response
    summary = f"{lead}Of the levels of {factor}, {text} ({measure}; {_tests(pairs, inference)}, level {alpha:g})."
    caveats = list(_caveats(model, factor, by))
    if (lacking := np.isnan(mean)).any():
        names = listing((":".join(np.atleast_1d(each)) for each in index[lacking]), most=6)
        caveats.append(f"The mean of {names} is not determined, since some combinations were not run.")
    if is_untestable.any():
        caveats.append(f"There is no test for {is_untestable.sum():,} of the pairs: {_TOO_FEW}")
    is_apart = abs(mean[first] - mean[second]) >= margins[first] + margins[second]
    if wrong := int((is_apart != (pvalue <= alpha))[~is_untestable & ~lacking[first] & ~lacking[second]].sum()):
        caveats.append(f"The data are uneven, and for {wrong} of the pairs the plot's overlap differs from the test.")
    return MarginalMeans(
        factor, by, alpha, pairs, table, margins, model.response, model._is_maximised, summary, tuple(caveats)
    )


def _pairs(model: "MixedModel", inference: Inference, rows: np.ndarray, factor: str, by: str | None) -> pd.DataFrame:
    """Tukey's comparisons. They need one variance, so a pair with an error of its own gets Šidák's correction."""
    k, alpha, own = model._estimation.sample.factors[factor].width, model.alpha, model._by_instance
    difference, pooled, df = inference.each(rows)
    error, instances = pooled, np.full(len(df), np.nan)
    if own and (paired := own.paired(factor, by)) is not None:
        instances = paired[3]
        difference = np.where(instances > 0, paired[0], difference)
        # Differences that are equal on all instances show no error of their own.
        is_known = paired[1] > 1e-9 * np.nan_to_num(pooled)
        error, df = np.where(is_known, paired[1], pooled), np.where(is_known, paired[2], df)
        error, df = np.where(instances < 2, np.nan, error), np.where(instances < 2, 0, df)
    elif own:
        error, df = own.errors(rows, pooled, df)
    is_own, tested = (error != pooled) & ~np.isnan(difference), np.where(df < _LEAST_DF, np.nan, df)
    pvalue, critical = _tukey(abs(difference) / error, np.where(is_own, np.nan, tested), k, alpha)
    family, single = k * (k - 1) / 2, 2 * special.stdtr(tested, -abs(difference) / error)
    pvalue = np.where(is_own, np.maximum(-special.expm1(family * special.log1p(-single)), SMALLEST_P), pvalue)
    margin = error * np.where(is_own, t_critical(1 - (1 - alpha) ** (1 / family), tested), critical)
    columns = {"difference": difference, "standard_error": error, "df": df, "low": difference - margin}
    table = pd.DataFrame(columns | {"high": difference + margin, "pvalue": pvalue, "significant": pvalue <= alpha})
    if not is_own.any():
        return table
    tests = np.where(is_own, np.where(np.isnan(instances), _WELCH, _PAIRED), _TUKEY)
    return table.assign(test=tests, instances=pd.array(instances, dtype="Int64"))


def _tests(pairs: pd.DataFrame, inference: Inference) -> str:
    names = {_TUKEY: f"Tukey, {NAMES[inference.method]} df", _WELCH: "Welch's t tests with Šidák's correction"}
    if "test" not in pairs:
        return names[_TUKEY]
    if len(shared := pairs["instances"][pairs["test"] == _PAIRED]):
        amount = f"{shared.min():,} to {shared.max():,}" if shared.min() < shared.max() else f"{shared.min():,}"
        names[_PAIRED] = f"paired t tests on {amount} shared instances with Šidák's correction"
    return ", and ".join(text for test, text in names.items() if (pairs["test"] == test).any())


def _tukey(t: np.ndarray, df: np.ndarray, groups: int, alpha: float) -> tuple[np.ndarray, np.ndarray]:
    """The p-values, and the critical values of t."""
    pvalues, df = np.full(len(t), np.nan), np.array([float(f"{each:.8g}") for each in df])
    distinct = np.unique(df[~np.isnan(df)])
    for each in distinct:
        pvalues[df == each] = studentized_range.survival(t[df == each] * np.sqrt(2), groups, each)
    if len(distinct) > 8:  # Each takes a search, and they are smooth in 1 / df.
        nodes = np.interp(np.cos(np.linspace(0, np.pi, 8)), [-1, 1], 1 / distinct[[-1, 0]])
        known = np.log([studentized_range.critical_value(alpha, groups, 1 / node) for node in nodes])
        critical = np.exp(interpolate.barycentric_interpolate(nodes, known, 1 / df, rng=0))
    else:
        critical = np.array(
            [np.nan if np.isnan(each) else studentized_range.critical_value(alpha, groups, each) for each in df]
        )
    return np.maximum(pvalues, SMALLEST_P), critical / np.sqrt(2)


def _shares_of(margins: np.ndarray, a: np.ndarray, b: np.ndarray, k: int) -> np.ndarray:
    """A width for each level, so that those of a pair add up to its margin, by least squares."""
    table = np.full((k, k), np.nan)
    table[a, b] = table[b, a] = margins
    is_known = ~np.isnan(table)
    return np.maximum(np.linalg.lstsq(is_known + np.diag(is_known.sum(axis=1)), np.nansum(table, axis=1))[0], 0)


def _finding(
    levels: list[str], costs: np.ndarray, beats: np.ndarray, is_failing: np.ndarray, is_maximised: bool
) -> str:
    """`beats[i, j]` says whether level i is significantly better than level j."""
    order = [i for i in np.argsort(costs) if not np.isnan(costs[i])]
    if not order and not beats.any():
        return "no mean is determined"
    # What fails more is flattered by the runs that it has left.
    reliable = [i for i in order if not is_failing[i]]
    if len(order) > 1 and is_failing[order[0]]:
        ahead = [levels[i] for i in (order[: order.index(reliable[0])] if reliable else order)]
        doubt = f"{listing(ahead, most=4, quote=False)} {'fail' if ahead[1:] else 'fails'} more often"
        if len(reliable) < 2:
            rival = f" than {levels[reliable[0]]}" if reliable else ""
            return f"{doubt}{rival}, so the means of the valid runs show no winner"
        return f"{doubt} and cannot be called best; of the others, {_leader(levels, reliable, beats, is_maximised)}"
    if len(order) < 2 and beats.any():
        return "some differ significantly"
    return _leader(levels, order, beats, is_maximised, is_failing)


def _leader(
    levels: list[str], order: list[int], beats: np.ndarray, is_maximised: bool, is_failing: np.ndarray | None = None
) -> str:
    among = beats[np.ix_(order, order)]
    if not among.any():
        return "no two differ significantly"
    is_barred = among.any(axis=0) if is_failing is None else among.any(axis=0) | is_failing[order]
    if is_barred.all():
        return "some differ significantly, but none is ahead of all others"
    best = order[is_barred.argmin()]
    lead = f"{levels[best]} has the {'highest' if is_maximised else 'lowest'} mean"
    if best != order[0]:
        lead += " of those that no other beats"
    others = [i for i in order if i != best]
    if peers := [levels[i] for i in others if not beats[best, i]]:
        return f"{lead}, but does not differ significantly from {listing(peers, most=4, quote=False)}"
    rest = "all others" if 2 < len(order) == len(levels) else listing([levels[i] for i in others], most=4, quote=False)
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
